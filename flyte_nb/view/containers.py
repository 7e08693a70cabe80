"""Lists, maps and records. Those of numbers get a chart, and those of records a table."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import FlyteNbError
from flyte_nb.paths import Step
from flyte_nb.tree.contents import Fields, Items, find_step
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import GridRows, LazyMembers, Members, Viewable
from flyte_nb.wire import flattening
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import without_hints
from flyte_nb.wording import clipped, counted, value_text

if TYPE_CHECKING:
    from flyte_nb.view.previews.numbers import Numbers
    from flyte_nb.view.previews.records import Records

_GLIMPSED = 6
_JUDGED = 20  # by so many members, a container is taken for one of numbers or of records
_BESIDE_A_CHART = 3
_OPENED_ONE_BY_ONE = (30_000, 1_000_000)  # at a glance, and in the explorer
_UNORDERED = ("set", "frozenset")
_MAPS = ("dict", "OrderedDict", "defaultdict", "Counter")


class Container(Viewable):
    """`literal` is the one that it was opened from, if any, which may give all members at once."""

    def __init__(
        self,
        content: Items | Fields,
        open_member: Callable[[Any], Any],
        literal: Literal | None = None,
    ) -> None:
        self._content, self._open, self._literal = content, open_member, literal
        self._body: Numbers | Records | None = None

    def describe(self, node: Node) -> None:
        content = self._content
        node["kind"] = "list" if isinstance(content, Items) else "map"
        node["type"] = node["type"] or clipped(content.role, 100)
        node["preview"] = self._glimpse or counted(len(content.nodes), "item")

    def look(self, node: Node, closely: bool) -> None:
        if closely or not (self._glimpse and node["path"]):
            self._body = self._find_body(closely)
        if self._body:
            self._body.look(node, closely)

    def members(self) -> Members:
        return LazyMembers(self._steps, lambda step: self.shown(self._content.nodes[step]))

    def member(self, step: Step) -> Any:
        return self.shown(self._content.nodes[find_step(self._content, step)])

    def shown(self, member: Any) -> Any:
        """A member as a viewable, or as a part of a Literal."""
        return member

    def highlights(self) -> Iterable[Step] | None:
        if self._body is None:
            return None
        return () if self._body.summarised else self._steps[:_BESIDE_A_CHART]

    def summarised(self) -> int:
        return self._body.summarised if self._body else 0

    def rows(self) -> GridRows | None:
        body = self._body or self._find_body(closely=True)
        return body.rows() if body else None

    @cached_property
    def _steps(self) -> Sequence[Any]:
        content = self._content
        return range(len(content.nodes)) if isinstance(content, Items) else content.keys()

    def _find_body(self, closely: bool) -> "Numbers | Records | None":
        content, kind = self._content, self._content.role.rpartition(".")[2]
        is_uniform = kind in _MAPS if isinstance(content, Fields) else kind not in _UNORDERED
        if len(content.nodes) < 2 or not is_uniform or (kind == "tuple" and self._glimpse):
            return None
        first = (content.nodes[step] for step in self._steps[:_JUDGED])
        opened = list(map(self._opened, first))
        present = [thing for thing in opened if thing is not None]
        if present and all(_is_number(type(thing)) for thing in present):
            return self._numbers(closely)
        judged = present if isinstance(content, Items) else opened
        if len(judged) > 1 and all(_is_like(judged[0], thing, content) for thing in judged):
            from flyte_nb.view.previews.records import Records

            return Records(content, self._open, self._line_of)
        return None

    def _opened(self, member: Any) -> Any:
        """What would take a read, or cannot be read, stays as it is."""
        if isinstance(plain := without_hints(member), Literal) and plain.offloaded_metadata.uri:
            return member
        try:
            return member if type(member) in (int, float) else self._open(member)
        except FlyteNbError:
            return member

    def _numbers(self, closely: bool) -> "Numbers | None":
        nodes = self._content.nodes
        values = flattening.read_members(self._literal) if self._literal is not None else None
        if isinstance(values, dict):
            values = list(values.values())
        elif values is None:
            values = list(nodes) if isinstance(nodes, Sequence) else [nodes[s] for s in self._steps]
        if not (kinds := set(map(type, values))) <= {int, float, type(None)}:
            if len(values) > _OPENED_ONE_BY_ONE[closely]:
                return None
            kinds = set(map(type, values := list(map(self._opened, values))))
        if not all(map(_is_number, kinds - {type(None)})):
            return None
        from flyte_nb.view.previews.numbers import Numbers

        return Numbers(self._steps, values, kinds)

    def _line_of(self, member: Any) -> str:
        from flyte_nb.view.outline import describe  # which shows containers

        line = describe(self.shown(member), ()).node
        return (
            line["preview"]
            if line["kind"] in ("value", "list", "map")
            else f"{line['type']} {line['preview']}"
        )

    @cached_property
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


def _is_number(kind: type) -> bool:
    return kind is not bool and issubclass(kind, numbers.Real) and "timedelta" not in kind.__name__


def _is_record(thing: Any) -> bool:
    return isinstance(thing, Fields) and 0 < len(thing.nodes) <= 500 and "." not in thing.role


def _is_like(first: Any, other: Any, container: Items | Fields) -> bool:
    """A map of maps is a table only if their keys agree; otherwise it is a configuration."""
    if not (_is_record(first) and _is_record(other)):
        return False
    keys, others = set(first.nodes), set(other.nodes)
    return bool(keys & others) if isinstance(container, Items) else keys == others
