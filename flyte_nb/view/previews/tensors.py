"""torch's modules and checkpoints, and whatever else holds tensors, known by their structure."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from flyte_nb.errors import UnreadableDataError
from flyte_nb.inert.arrays import Array
from flyte_nb.inert.files import Member
from flyte_nb.inert.machine import Call
from flyte_nb.inert.parts import Parts, opened
from flyte_nb.paths import Step, Steps
from flyte_nb.tables.lazy import cached_property
from flyte_nb.view.grids import plain_table
from flyte_nb.view.model import Node
from flyte_nb.view.previews.parts import MemberView, ObjectView
from flyte_nb.view.viewable import Rows, Viewable, add_fact, add_note
from flyte_nb.view.wording import clipped, counted

_MODULE_PARTS = ("_modules", "_parameters", "_buffers")
_INLINE_TENSORS = 12
_WALKED_PARTS = 200_000
_DEPTH = 40


def tensors_in(parts: Parts, is_alone: bool) -> Viewable | None:
    if not isinstance(parts.members, Mapping):
        return None
    if module := _as_module(parts):
        return _Tensors(module, is_alone)
    tensors = _Tensors(parts, is_alone)
    return tensors if (is_alone or "Dict" in parts.type_name) and tensors.found else None


def _entries(thing: Any) -> Mapping[Any, Any]:
    content = opened(thing)
    return content.members if isinstance(getattr(content, "members", None), Mapping) else {}


def _as_module(parts: Parts) -> Parts | None:
    """With its layers and parameters as attributes, which is how its user knows them."""
    state = parts.members
    if not (isinstance(state, Mapping) and parts.attributes.issuperset(_MODULE_PARTS)):
        return None
    own = {name: part for kind in _MODULE_PARTS for name, part in _entries(state[kind]).items()}
    own |= {name: part for name, part in state.items() if not str(name).startswith("_")}
    return Parts(parts.type_name, own, frozenset(own))


class _Tensor(NamedTuple):
    steps: Steps
    array: Array
    is_optimisers: bool


class _Tensors(ObjectView):
    """Anything with tensors inside."""

    def __init__(self, parts: Parts, is_alone: bool) -> None:
        super().__init__(parts)
        self._is_alone = is_alone
        self._room, self._stopped = _WALKED_PARTS, ""
        self._entered: dict[int, Any] = {}

    @cached_property
    def found(self) -> list[_Tensor]:
        return list(self._walk(self.parts, (), False))

    def _walk(self, parts: Parts, steps: Steps, is_optimisers: bool) -> Iterator[_Tensor]:
        is_optimisers |= isinstance(parts.members, Mapping) and "param_groups" in parts.members
        self._room -= len(parts.members)
        if self._room < 0 or len(steps) > _DEPTH:
            self._stopped = "it has too many parts"
            return
        for step, member in parts.items():
            if isinstance(member, Member | str | int | float | None) or id(member) in self._entered:
                continue
            try:
                content = opened(member)
            except UnreadableDataError as error:
                self._stopped = str(error)
                continue
            if isinstance(content, Array) and content.label != "ndarray":
                yield _Tensor((*steps, step), content, is_optimisers)
            elif isinstance(content, Parts):
                self._entered[id(member)] = member
                yield from self._walk(_as_module(content) or content, (*steps, step), is_optimisers)

    def _counts(self) -> dict[str, int]:
        """Tied weights count once. Only a module says which of its tensors are parameters."""
        marks_parameters = any(tensor.array.label == "Parameter" for tensor in self.found)
        other = "buffers" if marks_parameters else "parameters and buffers"
        counts = dict.fromkeys(["parameters", other, "optimiser state"], 0)
        for _, array, is_optimisers in {t.array.place: t for t in reversed(self.found)}.values():
            is_parameter = array.label == "Parameter"
            counts[
                "parameters" if is_parameter else "optimiser state" if is_optimisers else other
            ] += array.size
        return {kind: count for kind, count in counts.items() if count}

    def describe(self, node: Node) -> None:
        super().describe(node)
        if self.found:
            node["preview"] = ("at least " if self._stopped else "") + counted(
                len(self.found), "tensor"
            )

    def look(self, node: Node, closely: bool) -> None:
        self.name_class(node, closely)
        if not (self.found and (closely or self._is_alone)):
            return
        for kind, count in self._counts().items():
            add_fact(node, kind, ("at least " if self._stopped else "") + f"{count:,}")
        if self._stopped:
            add_note(node, f"Not all tensors are listed: {self._stopped}.")
        if not closely:
            node["table"] = plain_table(self._columns(_INLINE_TENSORS), len(self.found))

    def _columns(self, count: int | None = None) -> dict[str, list[Any]]:
        tensors = self.found[:count]
        return {
            "tensor": [clipped(".".join(map(str, t.steps)), 300) for t in tensors],
            "shape": [str(t.array.shape) for t in tensors],
            "dtype": [clipped(t.array.type_name, 40) for t in tensors],
            "values": [min(t.array.size, 2**63 - 1) for t in tensors],
        }

    def highlights(self) -> Iterable[Step]:
        """The table has the tensors, and a state dict's notes on versions interest nobody."""
        if not self._is_alone:
            return ()
        return [step for step, _ in self.parts.items() if step not in self._in_table]

    def summarised(self) -> int:
        return len(self._in_table if self._is_alone else self.parts.members)

    def shown(self, member: Any) -> Viewable:
        return MemberView(member, is_folded=isinstance(member, Call | dict) and self._is_alone)

    @cached_property
    def _in_table(self) -> set[Step]:
        tensors = {tensor.steps[0] for tensor in self.found if len(tensor.steps) == 1}
        return tensors | ({"_metadata"} & self.parts.attributes)

    def rows(self) -> Rows | None:
        if not self.found:
            return None
        import pyarrow as pa

        from flyte_nb.tables.stored import StoredTable

        return Rows(StoredTable.of(pa.table(self._columns())), lambda row: self.found[row].steps)
