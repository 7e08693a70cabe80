"""How two stored tables differ, down to their cells."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flyte_nb.concurrency.progress import progress
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.query.alignment import Side, by_key, by_position
from flyte_nb.tables.query.shown import index_labels, is_json, recipes_of
from flyte_nb.values.equality import identical
from flyte_nb.values.tagged_json import untag

_INDEX = "the index"
_SAMPLES_PER_COLUMN = 3


class Sample(NamedTuple):
    row: str
    column: str
    before: str | None
    after: str | None


class _Found(NamedTuple):
    rows: int
    first: list[tuple[Any, ...]]  # each a row's number and its two texts


@dataclass
class TableChanges:
    """`schema` maps a column to its type before and after; None where it is absent."""

    rows: tuple[int, int]
    schema: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    values: dict[str, int] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    unmatched: tuple[int, int] = (0, 0)
    reordered: bool = False
    details: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any([self.schema, self.values, *self.unmatched, self.reordered, self.details])


def compare_tables(a: Side, b: Side, key: Sequence[str], tolerance: float) -> TableChanges:
    changes = TableChanges((a.table.row_count(), b.table.row_count()))
    before, after = (_types(side, with_nameless_index=not key) for side in (a, b))
    shared = [name for name in before if name in after]
    levels = {*a.table.index_names, *b.table.index_names}
    as_json, objects = _object_columns(a, b, [name for name in shared if name not in key])
    changes.schema = {
        name: (before.get(name), after.get(name))
        for name in before | after
        if before.get(name) != after.get(name) and name not in as_json
    }
    changes.reordered = [n for n in shared if n not in levels] != [
        n for n in after if n in before and n not in levels
    ]
    exact = [Side(side.stored, side.projection, objects) if objects else side for side in (a, b)]
    _compare_rows(changes, exact, list(key), [n for n in shared if n not in key], tolerance)
    changes.details += _pandas_details(a, b, [n for n in shared if n not in changes.schema], key)
    _call_it_the_index(changes, a, b, key)
    changes.details = list(dict.fromkeys(changes.details))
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


def _compare_rows(
    changes: TableChanges, sides: list[Side], key: list[str], names: list[str], tolerance: float
) -> None:
    a, b = sides
    fields = {name: (a.schema.field(name), b.schema.field(name)) for name in names}
    matched = 0 if key or names else min(changes.rows)
    with progress("Comparing", min(changes.rows), "row") as advance:
        for lefts, rights, labels in by_key(a, b, key, names) if key else by_position(a, b, names):
            for name, *pair in zip(names, lefts, rights, strict=True):
                left, right = map(arrow_types.plain, pair)
                if name in a.tagged:
                    found = _changed_objects(changes, name, left, right, tolerance)
                else:
                    found = _changed_values(left, right, fields[name], tolerance)
                _count(changes, name, found, labels)
            matched += (count := len(next(iter(labels.values()))))
            advance(count)
    changes.unmatched = (changes.rows[0] - matched, changes.rows[1] - matched)


def _changed_values(a: pa.Array, b: pa.Array, fields: Any, tolerance: float) -> _Found:
    rows = _differing_rows(a, b, tolerance)
    first = rows[:_SAMPLES_PER_COLUMN]
    texts = map(cell_texts, (a.take(first), b.take(first)), fields)
    return _Found(len(rows), list(zip(first, *texts, strict=True)))


def _changed_objects(
    changes: TableChanges, name: str, a: pa.Array, b: pa.Array, tolerance: float
) -> _Found:
    """Those that have only another form, as a tuple for a list, are a detail."""
    cells = _differing_objects(a, b, tolerance)
    rows = [row for row, (x, y) in cells.items() if not _is_close(x, y, 0)]
    if len(rows) < len(cells):
        changes.details.append(f"column {name!r}: the Python form of some cells")
    first = [(row, *map(_spelled, cells[row])) for row in rows[:_SAMPLES_PER_COLUMN]]
    return _Found(len(rows), first)


def _spelled(cell: object) -> str | None:
    text = repr(cell)
    return None if cell is None else text if len(text) <= 200 else text[:199] + "…"


def _count(changes: TableChanges, name: str, found: _Found, labels: dict[str, Any]) -> None:
    known = changes.values.get(name, 0)
    for row, before, after in found.first[: max(0, _SAMPLES_PER_COLUMN - known)]:
        parts = (f"{key}={cell_texts(cells[row : row + 1])[0]}" for key, cells in labels.items())
        changes.samples.append(Sample(", ".join(parts).removeprefix("="), name, before, after))
    if found.rows:
        changes.values[name] = known + found.rows


def _pandas_details(a: Side, b: Side, names: list[str], key: Sequence[str]) -> Iterator[str]:
    if not all("pandas" in s.table.hints or s.table.schema.pandas_metadata for s in (a, b)):
        return
    from flyte_nb.tables.pandas import traits

    for name in traits.other_dtypes(a.table, b.table, names):
        yield f"column {name!r}: the pandas dtype"
    yield from traits.other_traits(a.table, b.table, with_freq=not key)


def _call_it_the_index(changes: TableChanges, a: Side, b: Side, key: Sequence[str]) -> None:
    """Its levels were compared as columns."""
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


def _differing_rows(a: pa.Array, b: pa.Array, tolerance: float) -> NDArray[np.intp]:
    if a.equals(b):
        return np.flatnonzero([])
    a, b = _in_one_type(a, b)
    if a.type.num_fields or a.type != b.type:
        pairs = zip(_cells(a), _cells(b), strict=True)
        return np.flatnonzero([not _is_close(x, y, tolerance) for x, y in pairs])
    a, b = (arrow_types.comparable(x) if pa.types.is_float16(x.type) else x for x in (a, b))
    same = pc.equal(a, b)
    if pa.types.is_floating(a.type):
        near = pc.less_equal(pc.abs(pc.subtract(a, b)), tolerance)
        same = pc.or_(pc.or_(same, near), pc.and_(pc.is_nan(a), pc.is_nan(b)))
    both_null = pc.and_(a.is_null(), b.is_null())
    return np.flatnonzero(~pc.or_(same.fill_null(False), both_null).to_numpy(zero_copy_only=False))


def _differing_objects(a: pa.Array, b: pa.Array, tolerance: float) -> dict[int, tuple[Any, Any]]:
    """The cells by row, from columns of tagged JSON."""
    found = {}
    for row in map(int, _differing_rows(a, b, 0)):
        x, y = (untag(json.loads(side[row].as_py())) for side in (a, b))
        is_near = tolerance and _is_close(x, y, tolerance) and not _is_close(x, y, 0)
        if not (identical(x, y) or is_near):
            found[row] = x, y
    return found


def _in_one_type(a: pa.Array, b: pa.Array) -> tuple[pa.Array, pa.Array]:
    if arrow_types.is_text(a.type) and arrow_types.is_text(b.type):
        return a.cast(pa.large_string()), b.cast(pa.large_string())
    try:
        schemas = [pa.schema([("c", x.type)]) for x in (a, b)]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        return a.cast(common), b.cast(common)
    except pa.ArrowException:
        return a, b


def _cells(array: pa.Array) -> list[Any]:
    try:
        return list(array.to_pylist())
    except (OverflowError, ValueError):  # a year that Python lacks
        return cell_texts(array, longest=None)


def _is_close(a: Any, b: Any, tolerance: float) -> bool:
    """Whatever their Python forms, as a tuple and a list."""
    a, b = (x.tolist() if isinstance(x, np.ndarray) else x for x in (a, b))
    if isinstance(a, float) and isinstance(b, float):
        return a == b or abs(a - b) <= tolerance or (math.isnan(a) and math.isnan(b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_is_close(a[k], b[k], tolerance) for k in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_is_close, a, b, itertools.repeat(tolerance)))
    try:
        return a is b or bool(a == b)
    except (TypeError, ValueError, ArithmeticError):  # as beside pandas' NA
        return False
