"""What both widgets share: the bundle, requests from the page, and a static twin."""

from pathlib import Path
from typing import Any

import anywidget
import traitlets

from flyte_nb.view.model import Node
from flyte_nb.view.queries import Reply
from flyte_nb.view.rendering import Bundle, bundle_of

_BUNDLE = Path(__file__).parent.parent / "static" / "widget.js"

_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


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

    def _repr_mimebundle_(self, **_options: Any) -> Bundle:
        """The static view rides along, for a notebook that is opened without this kernel."""
        bundle = bundle_of(self._static_view())
        if self.comm is not None:
            model = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
            bundle[_WIDGET_MIME_TYPE] = model
        return bundle

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _on_request(widget: QueryWidget, message: Any, _buffers: object) -> None:
    if isinstance(message, dict) and "request" in message:
        widget.send({"id": message.get("id"), "reply": widget._answer(message["request"])})
