"""The way from an object of ours to its view, which lies in a layer above."""

import importlib
from typing import Any


class Shown:
    """Displays itself in a notebook, whether or not the extension is loaded."""

    def _repr_mimebundle_(self, **_options: object) -> Any:
        return importlib.import_module("flyte_nb.notebook.display").show(self)
