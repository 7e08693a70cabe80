"""What ``%load_ext flyte_nb`` adds and ``%unload_ext flyte_nb`` takes away."""

from typing import Any

from flyte_nb.notebook import display
from flyte_nb.notebook.magics import FlyteMagics


def load_ipython_extension(shell: Any) -> None:
    shell.register_magics(FlyteMagics)
    display.register(shell.display_formatter.mimebundle_formatter)


def unload_ipython_extension(shell: Any) -> None:
    display.unregister(shell.display_formatter.mimebundle_formatter)
    manager = shell.magics_manager
    for name in FlyteMagics.magics["line"]:
        manager.magics["line"].pop(name, None)
    manager.registry.pop(FlyteMagics.__name__, None)
