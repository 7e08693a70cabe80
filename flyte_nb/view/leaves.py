"""Plain values and errors."""

from typing import Any

from flyte_nb import tracebacks
from flyte_nb.tree.contents import Failure
from flyte_nb.view.model import Detail, Node
from flyte_nb.view.viewable import Viewable, add_note
from flyte_nb.wording import clipped, value_text

TEXT_CHARACTERS = 32 * 1024
_TRACEBACK_CHARACTERS = 8000


class Scalar(Viewable):
    def __init__(self, value: Any) -> None:
        self._value = value

    def describe(self, node: Node) -> None:
        value = self._value
        node["type"] = node["type"] or ("None" if value is None else type(value).__name__)
        node["preview"] = value_text(value)

    def add_details(self, detail: Detail) -> None:
        detail["text"] = clipped(self.searchable() or "''", TEXT_CHARACTERS)

    def searchable(self) -> str:
        return str(self._value)

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._value


class FailureView(Viewable):
    def __init__(self, failure: Failure) -> None:
        self._failure = failure

    def describe(self, node: Node) -> None:
        failure = self._failure
        text = tracebacks.without_colours(failure.message).strip("\n")
        node["kind"], node["type"] = "error", clipped(failure.code, 100) or "error"
        said = tracebacks.headline(failure.code, failure.message)
        node["preview"] = clipped(said).removeprefix(f"{failure.code}: ")
        node["facts"] = [(label, clipped(fact)) for label, fact in failure.details if fact]
        if (excess := len(text) - _TRACEBACK_CHARACTERS) > 0:  # the end says the most
            add_note(node, f"The first {excess:,} characters are left out.")
        node["text"] = text[-_TRACEBACK_CHARACTERS:]

    def searchable(self) -> str:
        return f"{self._failure.code} {self._failure.message}"
