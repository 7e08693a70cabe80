"""An array or a tensor: figures, a chart, a picture, and any slice of it in the grid."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import UnknownNameError
from flyte_nb.paths import Step
from flyte_nb.readers.arrays import Array, Values
from flyte_nb.readers.byte_sources import InMemory
from flyte_nb.view import charts
from flyte_nb.view.model import Detail, Node
from flyte_nb.view.viewable import GridRows, NotSearched, Viewable, add_fact, add_note
from flyte_nb.wording import clipped, value_text


class _Allowance(NamedTuple):
    whole: int  # an array of up to so many bytes is read
    sample: int  # of a larger one


_AMONG_OTHERS = _Allowance(64 * 1024, 32 * 1024)
_ALONE = _Allowance(2 * 2**20, 512 * 1024)
_CLOSELY = _Allowance(64 * 2**20, 16 * 2**20)
_GRID_BYTES = 32 * 2**20
_GRID_COLUMNS = 1000
_FIRST = 6
_AXIS = re.compile(r"(-?\d+)|(-?\d+)?:(-?\d+)?(?::(\d+)?)?")

Index = tuple[int | slice, ...]


class ArrayView(Viewable):
    """Its members are its slices, by steps such as ``'0, :, 2:5'``, and are not listed.

    A slice has `places`: for each of its axes, where its elements lie in the whole array.
    """

    def __init__(
        self, array: Array, *, is_alone: bool = False, places: list[range] | None = None
    ) -> None:
        self._array, self._is_alone, self._is_slice = array, is_alone, places is not None
        self._places = list(map(range, array.shape)) if places is None else places

    @property
    def reads(self) -> bool:
        return self._array.is_readable and not isinstance(self._array.data, InMemory)

    @property
    def says_enough(self) -> bool:
        return True

    def describe(self, node: Node) -> None:
        array = self._array
        node["kind"], node["type"] = "array", array.label
        node["preview"] = f"{clipped(array.type_name, 80)} {array.shape}"
        if not (self.reads or self._is_alone) and array.is_readable and 0 < array.size <= _FIRST:
            node["preview"] += f" = {self._first_values()}"

    def _first_values(self) -> str:
        array = self._array
        count = max(1, min(_FIRST, _AMONG_OTHERS.sample // array.width))
        texts = [_text(value) for value in array.first(count)]
        return ", ".join([*texts, "…"] if array.size > len(texts) else texts)

    def look(self, node: Node, closely: bool) -> None:
        array = self._array
        allowance = _CLOSELY if closely else _ALONE if self._is_alone else _AMONG_OTHERS
        if not array.is_readable or array.width > allowance.whole:
            add_note(node, f"The values of this {array.label} are not read.")
            return
        if not array.size or (" = " in node["preview"] and not closely):
            return
        add_fact(node, "first values" if array.size > _FIRST else "values", self._first_values())
        if array.size == 1 or not _holds_numbers(array):
            return
        assert array.data is not None
        is_whole = array.cost <= array.data.plausible(allowance.whole, _CLOSELY.sample)
        values = _as_numbers(array.sample(allowance.whole if is_whole else allowance.sample))
        remark = " (sampled)" if len(values) < array.size else ""
        if remark:
            add_note(node, f"Sampled figures are from {len(values):,} of {array.size:,} values.")
        charts.add_figures(node, values, remark)
        if array.size <= _FIRST and not (closely or self._is_alone):
            return
        drawn = [charts.histogram(values, remark)]
        if is_whole and max(array.shape) == array.size and (closely or self._is_alone):
            drawn.insert(0, curve := charts.curve(values, 300 if closely else 150))
            if curve:
                along = max(self._places, key=len)
                curve["x"] = f"{along[0]:,}", f"{along[-1]:,}"
        node["charts"] = [chart for chart in drawn if chart]
        if closely or self._is_alone:
            from flyte_nb.view.previews.heat_maps import draw

            if picture := draw(array, allowance.whole if is_whole else allowance.sample, closely):
                node["pictures"] = [picture]

    def add_details(self, detail: Detail) -> None:
        detail["isSlice"] = self._is_slice
        if not (self._array.shape and self._is_tabular):
            return
        text = index_text(self._plane)
        detail["index"] = text
        if self._array[self._plane].size < self._array.size:
            add_note(detail["node"], f"The table holds [{text}] of it.")

    @property
    def _is_tabular(self) -> bool:
        array = self._array
        return array.is_readable and array.size > 0 and array.width <= _AMONG_OTHERS.whole

    @cached_property
    def _plane(self) -> Index:
        """The last two axes, or one if its elements have fields, as far as the grid holds them."""
        array = self._array
        free = min(len(array.shape), 1 if _fields_of(array) else 2)
        fixed = (0,) * (len(array.shape) - free)
        lengths = list(array.shape[-free:])
        lengths[1:] = [min(length, _GRID_COLUMNS) for length in lengths[1:]]
        while array[(*fixed, *map(slice, lengths))].cost > _GRID_BYTES and max(lengths) > 1:
            lengths[lengths.index(max(lengths))] = -(-max(lengths) // 2)
        ends = zip(lengths, array.shape[-free:], strict=True)
        return (*fixed, *(slice(None if length == whole else length) for length, whole in ends))

    def rows(self) -> GridRows | None:
        if not (self._array.shape and self._is_tabular):
            return None
        import pyarrow as pa

        from flyte_nb.tables.stored import StoredTable

        values, places = self._array[self._plane].read(), self._places_of(self._plane)
        if names := _fields_of(self._array):
            columns = {name: values[name] for name in names}
        elif values.ndim == 1:
            columns = {"value": values}
        else:
            columns = dict(zip(map(str, places[1]), values.T, strict=True))
        table = pa.table({name: _for_arrow(column) for name, column in columns.items()})
        return GridRows(StoredTable.of(table), numbering=places[0] if self._is_slice else None)

    def _places_of(self, index: Index) -> list[range]:
        axes = zip(self._places, index, strict=False)
        return [
            *(axis[at] for axis, at in axes if isinstance(at, slice)),
            *self._places[len(index) :],
        ]

    def member(self, step: Step) -> "ArrayView":
        index = _index_in(step)
        return ArrayView(self._array[index], places=self._places_of(index))

    def stored_texts(self) -> Iterator[str]:
        raise NotSearched("array")

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._array.read()

    def reach(self, code: str, step: Step) -> str:
        return f"{code}[{index_text(_index_in(step))}]"


def _index_in(step: Step) -> Index:
    index: list[int | slice] = []
    for axis in str(step).strip("()[], ").replace(" ", "").split(","):
        if not (match := _AXIS.fullmatch(axis[:64])):
            raise UnknownNameError(f"{step!r} is not a slice such as 0, :, 10:20")
        only, *bounds = (None if part is None else int(part) for part in match.groups())
        index.append(slice(*bounds) if only is None else only)
    return tuple(index)


def index_text(index: Index) -> str:
    def spelled(at: int | slice) -> str:
        if isinstance(at, int):
            return str(at)
        parts = ("" if part is None else str(part) for part in (at.start, at.stop, at.step))
        return ":".join(parts).removesuffix(":")

    return ", ".join(map(spelled, index))


def _fields_of(array: Array) -> tuple[str, ...]:
    return () if array.stored is None else array.stored.names or ()


def _holds_numbers(array: Array) -> bool:
    return array.stored is not None and array.stored.kind in "biuf"


def _as_numbers(values: Values) -> Values:
    return values.astype("u1") if values.dtype.kind == "b" else values


def _text(value: Any) -> str:
    if isinstance(value, str | bytes):
        return value_text(value.item(), 30)  # type: ignore[union-attr]
    return clipped(charts.number_text(value) if value.dtype.kind == "f" else str(value), 60)


def _for_arrow(column: Values) -> Any:
    """What Arrow has no type for is given as text."""
    import pyarrow as pa

    if column.ndim == 1:
        try:
            return pa.array(column.astype(column.dtype.newbyteorder("=")))
        except (pa.ArrowException, UnicodeError):
            pass
    return pa.array([clipped(str(value), 10_000) for value in column], pa.string())
