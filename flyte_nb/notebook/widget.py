"""What both widgets share: the bundle, requests from the page, and a static twin."""

import os
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython import get_ipython

from flyte_nb.view.bundles import Bundle, bundle_of
from flyte_nb.view.model import Node
from flyte_nb.view.queries import Reply

_BUNDLE = Path(__file__).parent.parent / "static" / "widget.js"


class QueryWidget(anywidget.AnyWidget):
    _esm = _BUNDLE.read_text(encoding="utf-8")
    _component = traitlets.Unicode().tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.on_msg(_on_request)

    def _answer(self, request: Any) -> Reply:
        raise NotImplementedError

    def _static_view(self) -> Node:
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> Bundle | tuple[Bundle, dict[str, Any]]:
        """The static view rides along, for a notebook that is opened without this kernel."""
        static = bundle_of(self._static_view())
        if self.comm is None or _is_unattended():
            return static
        live, metadata = super()._repr_mimebundle_(**options)
        bundle: Bundle = live | static
        return (bundle, metadata) if metadata else bundle

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _is_unattended() -> bool:
    """Under nbconvert or papermill, which would keep a widget that no kernel will ever answer.

    They say so by refusing `input()`. Voilà does too, but keeps its kernel.
    """
    kernel: Any = getattr(get_ipython(), "kernel", None)
    request = kernel.get_parent() if hasattr(kernel, "get_parent") else {}
    is_batch = request.get("content", {}).get("allow_stdin") is False
    return is_batch and not os.environ.get("SERVER_SOFTWARE", "").startswith("voila")


def _on_request(widget: QueryWidget, message: Any, _buffers: object) -> None:
    if isinstance(message, dict) and "request" in message:
        widget.send({"id": message.get("id"), "reply": widget._answer(message["request"])})
