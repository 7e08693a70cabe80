"""Lists, maps and records."""

from collections.abc import Callable
from typing import Any

from flyte_nb.paths import Step
from flyte_nb.tree.contents import Fields, Items, find_step
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import Lazily, Members, Viewable
from flyte_nb.view.wording import clipped, counted, value_text
from flyte_nb.wire.pb import Literal

_GLIMPSED = 6


class Container(Viewable):
    def __init__(self, content: Items | Fields, open_member: Callable[[Any], Any]) -> None:
        self._content, self._open = content, open_member

    def describe(self, node: Node) -> None:
        content = self._content
        node["kind"] = "list" if isinstance(content, Items) else "map"
        node["type"] = node["type"] or content.role
        node["preview"] = self._glimpse() or counted(len(content.nodes), "item")

    def members(self) -> Members:
        content = self._content
        steps = range(len(content.nodes)) if isinstance(content, Items) else content.keys()
        return Lazily(steps, self.member)

    def member(self, step: Step) -> Any:
        return self._content.nodes[find_step(self._content, step)]

    def _glimpse(self) -> str:
        """A short run of plain values on one line; nothing if there is more to it."""
        content = self._content
        if not 0 < len(content.nodes) <= _GLIMPSED or content.role == "Literals":
            return ""
        texts = []
        for step, member in content.members():
            if not _is_scalar(member):
                return ""
            label = "" if isinstance(content, Items) else f"{clipped(str(step), 30)}: "
            texts.append(label + value_text(self._open(member), 30))
        brackets = "[{}]" if isinstance(content, Items) else "{{{}}}"
        return clipped(brackets.format(", ".join(texts)), 100)


def _is_scalar(member: object) -> bool:
    if isinstance(member, Literal):
        return bool(member.scalar.HasField("primitive"))
    return member is None or isinstance(member, int | float | str)
