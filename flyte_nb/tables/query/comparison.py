"""How two stored tables differ, down to their cells."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import cached_property, concurrently
from flyte_nb.errors import entry_point
from flyte_nb.storage import access
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.query.alignment import Aligned, Alignment, Numbers, Side, in_one_type
from flyte_nb.tables.query.shown import MARK, index_labels, is_json, recipes_of
from flyte_nb.tables.stored import Piece
from flyte_nb.values.equality import Tolerance, identical
from flyte_nb.values.tagged_json import untag
from flyte_nb.wording import clipped

if TYPE_CHECKING:
    import pandas as pd

RowKind = Literal["changed", "added", "removed", "repeated"]

_INDEX = "the index"
_SAMPLES_PER_COLUMN = 3
_GROUPS_AT_ONCE = 3  # of columns, each of which takes its share of memory


class Sample(NamedTuple):
    """One changed cell, as text. `row` is its key, or its position.

    Example:
        >>> a, b = pd.DataFrame({"kg": [1.0]}), pd.DataFrame({"kg": [1.5]})
        >>> fnb.diff(a, b).changes[0].table.samples
        [Sample(row='0', column='kg', before='1.0', after='1.5')]
    """

    row: str
    column: str
    before: str | None
    after: str | None


@dataclass
class TableChanges:
    """How two tables differ. The ``rows_…`` methods read the tables again.

    Attributes:
        rows: How many rows there were before, and after.
        key: The columns that matched the rows; empty if their positions did.
        schema: By column, its type before and after; None where it is absent.
        values: By column, how many cells differ.
        samples: The first few of those cells.
        changed: How many of the matched rows differ.
        unmatched: How many rows were removed, and how many added.
        repeated: How many rows share their key with another, before and after.
        reordered: Whether the columns changed places.
        details: What differs outside the cells, such as pandas' index, dtypes or ``attrs``.

    Example:
        >>> a = pd.DataFrame({"id": [7, 8, 9], "kg": [1.0, 2.0, 3.0]})
        >>> b = pd.DataFrame({"id": [8, 7], "kg": [2.5, 1.0]})
        >>> table = fnb.diff(a, b, key="id").changes[0].table
        >>> table.rows_changed()
           id  kg (before)   kg
        0   8          2.0  2.5
        >>> table.rows_removed().id.tolist()
        [9]
    """

    _rows: "DifferingRows" = field(repr=False, compare=False)
    rows: tuple[int, int]
    key: list[str]
    schema: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    values: dict[str, int] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    changed: int = 0
    unmatched: tuple[int, int] = (0, 0)
    repeated: tuple[int, int] = (0, 0)
    reordered: bool = False
    details: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any([self.schema, self.values, *self.unmatched, self.reordered, self.details])

    @entry_point
    def rows_changed(self) -> "pd.DataFrame":
        """The matched rows that differ, as they are now. ``kg (before)`` has what ``kg`` was."""
        return self._rows.frame("changed")

    @entry_point
    def rows_added(self) -> "pd.DataFrame":
        """The rows that only the second table has, with any extra rows of a repeated key."""
        return self._rows.frame("added")

    @entry_point
    def rows_removed(self) -> "pd.DataFrame":
        """The rows that only the first table has."""
        return self._rows.frame("removed")

    @entry_point
    def rows_repeated(self) -> "pd.DataFrame":
        """The rows that share their key within their table, which the column ``side`` names."""
        return self._rows.frame("repeated")


class DifferingRows:
    """The rows that differ, by their numbers. They are read when they are asked for."""

    def __init__(self, alignment: Alignment, key: list[str]) -> None:
        self.alignment, self._key = alignment, key
        self.sides = alignment.a, alignment.b
        self.cells: dict[str, Numbers] = {}  # by column, the first side's rows that differ there

    @cached_property
    def changed(self) -> Numbers:
        is_changed = np.zeros(self.alignment.a.table.row_count(), bool)
        for rows in self.cells.values():
            is_changed[rows] = True
        return np.flatnonzero(is_changed)

    @contextmanager
    def reading_again(self) -> Iterator[None]:
        """These very files were within reach when they were compared."""
        a, b = (side.table for side in self.sides)
        with access.restricted_to(None), a.still_current(), b.still_current():
            yield

    def frame(self, kind: RowKind) -> "pd.DataFrame":
        from flyte_nb.tables.pandas.restore import restore_frame

        table = self.table(kind)
        shown = table.select([name for name in table.column_names if not name.startswith(MARK)])
        return restore_frame(Piece(shown, {}), self.alignment.b.table.uri)

    def table(self, kind: RowKind, limit: int | None = None) -> pa.Table:
        """With columns that mark the changed cells, and the repeated keys."""
        with self.reading_again():
            if kind == "changed":
                return self._changed(self.changed[:limit])
            if kind == "repeated":
                return self._repeated(limit)
            side = int(kind == "added")
            return self._taken(side, self.alignment.unmatched()[side][:limit])

    def _taken(self, side: int, rows: Numbers) -> pa.Table:
        names = list(dict.fromkeys([*self._key, *self.sides[side].schema.names]))
        table = self.sides[side].table.take(rows, names).replace_schema_metadata()
        return table if self._key else table.add_column(0, self._unused("row"), [rows])

    def _changed(self, rows: Numbers) -> pa.Table:
        table = self._taken(1, self.alignment.partners_of(rows))
        before = self.alignment.a.table.take(rows, list(self.cells)) if self.cells else {}
        for name, differing in self.cells.items():
            old, marks = self.name_before(name), np.isin(rows, differing)
            table = table.add_column(table.column_names.index(name), old, before[name])
            table = table.append_column(MARK + old, [marks]).append_column(MARK + name, [marks])
        return table

    def _repeated(self, limit: int | None) -> pa.Table:
        tables = []
        for side, rows in enumerate(self.alignment.repeated):
            table = self._taken(side, rows[:limit])
            label = pa.repeat(("before", "after")[side], len(table))
            tables.append(table.append_column(self._unused("side"), label))
        filled = [table for table in tables if len(table)] or tables[1:]
        try:
            return pa.concat_tables(filled, promote_options="permissive")
        except pa.ArrowException:  # a column has types that no other holds
            texts = [{n: cell_texts(t[n], None, None) for n in t.column_names} for t in filled]
            return pa.concat_tables(map(pa.table, texts), promote_options="permissive")

    def name_before(self, column: str) -> str:
        return self._unused(f"{column} (before)")

    def _unused(self, name: str) -> str:
        while any(name in side.schema.names for side in self.sides):
            name = f"({name})"
        return name

    def labels(self, rows: list[int]) -> list[str]:
        if not (self._key and rows):
            return list(map(str, rows))
        keys = self.alignment.a.table.take(rows, self._key)
        named = ([f"{name}={text}" for text in cell_texts(keys[name])] for name in self._key)
        return list(map(", ".join, zip(*named, strict=True)))


def compare_tables(a: Side, b: Side, key: list[str], tolerance: Tolerance) -> TableChanges:
    before, after = (_types(side, with_nameless_index=not key) for side in (a, b))
    shared = [name for name in before if name in after]
    names = [name for name in shared if name not in key]
    alignment = Alignment.by_key(a, b, key, names) if key else Alignment(a, b)
    changes = TableChanges(
        DifferingRows(alignment, key), (a.table.row_count(), b.table.row_count()), key
    )
    as_json, objects = _object_columns(a, b, names)
    changes.schema = {
        name: (before.get(name), after.get(name))
        for name in before | after
        if before.get(name) != after.get(name) and name not in as_json
    }
    levels = {*a.table.index_names, *b.table.index_names}
    changes.reordered = [n for n in shared if n not in levels] != [
        n for n in after if n in before and n not in levels
    ]
    exact = [Side(side.stored, side.projection, objects) if objects else side for side in (a, b)]
    _compare_cells(changes, Alignment(exact[0], exact[1], alignment.partners), names, tolerance)
    removed, added = alignment.unmatched()
    changes.unmatched = len(removed), len(added)
    changes.repeated = len(alignment.repeated[0]), len(alignment.repeated[1])
    changes.details += _pandas_details(a, b, [n for n in shared if n not in changes.schema], key)
    _report_levels_as_index(changes, a, b, key)
    changes.details = list(dict.fromkeys(changes.details))
    changes.changed = len(changes._rows.changed)
    return changes


def _types(side: Side, *, with_nameless_index: bool) -> dict[str, str | None]:
    """With a key the rows may move, and a nameless index only says where they were."""
    labels = zip(side.table.index_names, index_labels(side.stored), strict=False)
    left_out = {name for name, label in labels if label is None and not with_nameless_index}
    return {f.name: _type_text(f.type) for f in side.schema if f.name not in left_out}


def _type_text(kind: pa.DataType) -> str:
    if getattr(kind, "extension_name", "").startswith("pandas."):  # which the dtype tells
        return arrow_types.value_type_text(kind)
    return ("ordered " if getattr(kind, "ordered", False) else "") + arrow_types.type_text(kind)


def _object_columns(a: Side, b: Side, names: list[str]) -> tuple[set[str], set[str]]:
    """Those stored as JSON, and all in which equal Arrow values need not be equal cells."""
    recipes = [list(map(recipes_of, side.table.parts)) for side in (a, b)]
    as_json, objects = set(), set()
    for name in names:
        left, right = ([r[name].get("dense", r[name]) for r in rs if name in r] for rs in recipes)
        forms = {str((r["cells"], r.get("missing"))) for r in left + right if "cells" in r}
        is_patched = any(recipe.get("patches") for recipe in left + right)
        if any(map(is_json, left + right)):
            as_json.add(name)
        elif left and right and (is_patched or len(forms) > 1):
            objects.add(name)
    return as_json, as_json | objects


class _ColumnChanges:
    """What has been found in one column so far."""

    def __init__(self, name: str, alignment: Alignment, tolerance: Tolerance) -> None:
        self._name, self._tolerance = name, tolerance
        self._fields = [side.schema.field(name) for side in (alignment.a, alignment.b)]
        self._holds_objects = name in alignment.a.tagged
        self.rows: list[Numbers] = []
        self.first: list[tuple[int, str | None, str | None]] = []
        self.has_other_forms = False  # as a tuple for a list

    def add(self, batch: Aligned) -> None:
        a, b = (arrow_types.plain(side[self._name]) for side in (batch.before, batch.after))
        places = _differing_cells(a, b, self._tolerance)
        if self._holds_objects:
            places = np.array([n for n in places if self._objects_differ(a[n], b[n])], np.int64)
        if not len(places):
            return
        self.rows.append(batch.rows[places])
        if len(first := places[: _SAMPLES_PER_COLUMN - len(self.first)]):
            texts = map(self._texts, (a.take(first), b.take(first)), self._fields)
            self.first += zip(batch.rows[first].tolist(), *texts, strict=True)

    def _objects_differ(self, *cells: pa.Scalar) -> bool:
        x, y = (untag(json.loads(cell.as_py())) for cell in cells)
        if self._tolerance.same(x, y):
            return False
        is_alike = _are_alike(x, y, self._tolerance)
        self.has_other_forms |= is_alike
        return not is_alike

    def _texts(self, cells: pa.Array, field: pa.Field) -> list[str | None]:
        if not self._holds_objects:
            return cell_texts(cells, field)
        objects = (untag(json.loads(cell)) for cell in cells.to_pylist())
        return [None if cell is None else clipped(repr(cell)) for cell in objects]


def _compare_cells(
    changes: TableChanges, alignment: Alignment, names: list[str], tolerance: Tolerance
) -> None:
    columns = {name: _ColumnChanges(name, alignment, tolerance) for name in names}

    def compare(group: list[str], advance: Callable[[int], object]) -> None:
        for batch in alignment.batches(group):
            for name in group:
                columns[name].add(batch)
            advance(len(batch.rows) * len(group))

    with progress("Comparing", min(changes.rows) * len(names), "cell") as advance:
        groups = alignment.column_groups(names)
        concurrently(lambda group: compare(group, advance), groups, at_once=_GROUPS_AT_ONCE)
    sampled = [(name, *cell) for name, column in columns.items() for cell in column.first]
    labels = changes._rows.labels([row for _, row, *_ in sampled])
    for label, (name, _, before, after) in zip(labels, sampled, strict=True):
        changes.samples.append(Sample(label, name, before, after))
    for name, column in columns.items():
        if column.rows:
            changes._rows.cells[name] = np.concatenate(column.rows)
            changes.values[name] = len(changes._rows.cells[name])
        if column.has_other_forms:
            changes.details.append(f"column {name!r}: the Python form of some cells")


def _pandas_details(a: Side, b: Side, names: list[str], key: Sequence[str]) -> Iterator[str]:
    if not all("pandas" in s.table.hints or s.table.schema.pandas_metadata for s in (a, b)):
        return
    from flyte_nb.tables.pandas import traits

    for name in traits.other_dtypes(a.table, b.table, names):
        yield f"column {name!r}: the pandas dtype"
    yield from traits.other_traits(a.table, b.table, with_freq=not key)


def _report_levels_as_index(changes: TableChanges, a: Side, b: Side, key: Sequence[str]) -> None:
    """The levels of a pandas index were compared as columns."""
    levels = {*a.table.index_names, *b.table.index_names}
    labels = [index_labels(side.stored) for side in (a, b)]
    labels = [[label for label in found if label is not None or not key] for found in labels]
    is_changed = not identical(*labels)
    for name in levels:
        if any(name in s.schema.names and name not in s.table.index_names for s in (a, b)):
            continue  # it is a column on the other side
        about_it = [d for d in changes.details if d.startswith(f"column {name!r}: ")]
        changes.details = [detail for detail in changes.details if detail not in about_it]
        found = [about_it, changes.schema.pop(name, None), changes.values.pop(name, None)]
        is_changed |= any(found)
    if labels in ([[], [None]], [[None], []]):
        is_changed = not _only_counts(a if labels[0] else b)
    if is_changed:
        changes.details.insert(0, _INDEX)


def _only_counts(side: Side) -> bool:
    """Such an index equals the default one."""
    start = 0
    for piece in side.table.stream(side.table.index_names):
        numbers = np.arange(start, start := start + len(piece.table), dtype=np.int64)
        if not piece.table[0].equals(pa.chunked_array([numbers])):
            return False
    return bool(side.schema.field(side.table.index_names[0]).type == pa.int64())


def _differing_cells(a: pa.Array, b: pa.Array, tolerance: Tolerance) -> Numbers:
    if a.equals(b) and _have_same_signs(a, b):
        return np.flatnonzero([])
    a, b = in_one_type(a, b)
    if a.type.num_fields or a.type != b.type:
        pairs = zip(_cells(a), _cells(b), strict=True)
        return np.flatnonzero([not _are_alike(x, y, tolerance) for x, y in pairs])
    if pa.types.is_floating(a.type):
        same = pa.array(tolerance.same_floats(_as_numpy(a), _as_numpy(b)))  # a null is a NaN here
    else:
        same = pc.equal(a, b).fill_null(True)
    return np.flatnonzero(~_as_numpy(pc.and_(same, pc.equal(a.is_null(), b.is_null()))))


def _have_same_signs(a: pa.Array, b: pa.Array) -> bool:
    """To Arrow, 0.0 equals -0.0."""
    pairs = zip(arrow_types.leaves(a), arrow_types.leaves(b), strict=True)
    floats = (map(_as_numpy, pair) for pair in pairs if pa.types.is_floating(pair[0].type))
    return all(np.array_equal(*map(np.signbit, pair)) for pair in floats)


def _as_numpy(array: pa.Array) -> Any:
    return array.to_numpy(zero_copy_only=False)


def _cells(array: pa.Array) -> list[Any]:
    try:
        return list(array.to_pylist())
    except (OverflowError, ValueError):  # a year that Python lacks
        return cell_texts(array, longest=None)


def _are_alike(a: Any, b: Any, tolerance: Tolerance) -> bool:
    """Whatever their Python forms, as a tuple and a list."""
    a, b = (x.tolist() if isinstance(x, np.ndarray) else x for x in (a, b))
    if isinstance(a, float) and isinstance(b, float):
        return tolerance.same(float(a), float(b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_are_alike(a[k], b[k], tolerance) for k in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_are_alike, a, b, itertools.repeat(tolerance)))
    try:
        return a is b or bool(a == b)
    except (TypeError, ValueError, ArithmeticError):  # as beside pandas' NA
        return False
