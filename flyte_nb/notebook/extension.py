"""What ``%load_ext flyte_nb`` adds and ``%unload_ext flyte_nb`` takes away."""

from typing import Any

from flyte_nb.notebook import display
from flyte_nb.notebook.magics.completion import Completer
from flyte_nb.notebook.magics.explaining import ExplainMagics
from flyte_nb.notebook.magics.places import PlaceMagics
from flyte_nb.notebook.magics.runs import RunMagics
from flyte_nb.notebook.magics.values import ValueMagics

_MAGICS = (RunMagics, ExplainMagics, ValueMagics, PlaceMagics)


def load_ipython_extension(shell: Any) -> None:
    """Add the magics, their completion and the display of Literals. IPython calls this.

    Example:
        %load_ext flyte_nb
    """
    unload_ipython_extension(shell)
    shell.register_magics(*_MAGICS)
    shell.Completer.custom_matchers.append(Completer(shell.user_ns).match)
    display.register(shell.display_formatter.mimebundle_formatter)


def unload_ipython_extension(shell: Any) -> None:
    """Take away what loading the extension added. IPython calls this.

    Example:
        %unload_ext flyte_nb
    """
    display.unregister(shell.display_formatter.mimebundle_formatter)
    matchers = shell.Completer.custom_matchers
    matchers[:] = [m for m in matchers if not isinstance(getattr(m, "__self__", None), Completer)]
    manager = shell.magics_manager
    for group in _MAGICS:
        manager.registry.pop(group.__name__, None)
        for kind, names in group.magics.items():
            for name in names:
                manager.magics[kind].pop(name, None)
