"""How two stored tables differ."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.tables import arrow_types
from flyte_nb.tables.arrow_types import value_type_text
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.query.alignment import Side, by_key, by_position
from flyte_nb.tables.query.shown import is_nameless
from flyte_nb.tables.stored import StoredTable
from flyte_nb.work.progress import progress

_SAMPLES_PER_COLUMN = 3


class Sample(NamedTuple):
    row: str
    column: str
    before: str | None
    after: str | None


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
    # With a key the rows may move, and a nameless index only says where they were.
    has_index = [not key and any(map(is_nameless, side.schema.names)) for side in (a, b)]
    changes = TableChanges((a.table.row_count(), b.table.row_count()))
    shared = _compare_schemas(changes, a, b, with_index=all(has_index))
    shared = [name for name in shared if name not in key]
    aligned = by_key(a, b, list(key), shared) if key else by_position(a, b, shared)
    matched = 0 if key or shared else min(changes.rows)
    with progress("Comparing", min(changes.rows), "row") as advance:
        for lefts, rights, labels in aligned:
            for name, left, right in zip(shared, lefts, rights, strict=True):
                _count(changes, name, left, right, labels, tolerance)
            matched += (count := len(next(iter(labels.values()))))
            advance(count)
    changes.unmatched = (changes.rows[0] - matched, changes.rows[1] - matched)
    alike = [name for name in shared if name not in changes.schema and name not in changes.values]
    changes.details = list(
        _pandas_details(a.table, b.table, alike, rows_agree=not (key or changes))
    )
    if has_index[0] != has_index[1] and "the index" not in changes.details:
        changes.details.append("the index")
    return changes


def _compare_schemas(changes: TableChanges, a: Side, b: Side, *, with_index: bool) -> list[str]:
    """Returns the columns that both sides have."""
    before, after = (
        {f.name: value_type_text(f.type) for f in schema if with_index or not is_nameless(f.name)}
        for schema in (a.schema, b.schema)
    )
    for name in before | after:
        if before.get(name) != after.get(name):
            changes.schema[name] = (before.get(name), after.get(name))
    shared = [name for name in before if name in after]
    changes.reordered = shared != [name for name in after if name in before]
    return shared


def _pandas_details(
    a: StoredTable, b: StoredTable, names: list[str], *, rows_agree: bool
) -> Iterator[str]:
    """What differs only in the hints. Hints about rows are compared only if `rows_agree`."""
    before, after = a.hints.get("pandas"), b.hints.get("pandas")
    # Each format keeps other things there.
    if not (before and after and a.format == b.format and len(a.members) == len(b.members)):
        return
    if before["attrs"] != after["attrs"]:
        yield "attrs"
    if rows_agree and before["index"] != after["index"]:
        yield "the index"
    for name in names:
        old, new = (hints["recipes"].get(name, {}) for hints in (before, after))
        if _dtype_family(old) != _dtype_family(new):
            yield f"column {name!r}: the pandas dtype"
        elif rows_agree and (old.get("patches") or {}) != (new.get("patches") or {}):
            yield f"column {name!r}: the Python form of some cells"


def _dtype_family(recipe: dict[str, Any]) -> object:
    """Text is ``object`` in pandas 2 and ``str`` in pandas 3, which is no change in the data."""
    match recipe.get("dtype"):
        case "object" | {"string": _, "nan": True}:
            return "object"
        case {"string": _}:
            return "string"
        case dtype:
            return dtype


def _count(
    changes: TableChanges, name: str, a: Any, b: Any, labels: dict[str, Any], tolerance: float
) -> None:
    a, b = arrow_types.plain(a), arrow_types.plain(b)
    rows = np.flatnonzero(_differs(a, b, tolerance))
    if not len(rows):
        return
    shown = rows[: max(0, _SAMPLES_PER_COLUMN - changes.values.get(name, 0))]
    changes.values[name] = changes.values.get(name, 0) + len(rows)
    for row in map(int, shown):
        parts = (f"{k}={cell_texts(v[row : row + 1])[0]}" for k, v in labels.items())
        label = ", ".join(parts).removeprefix("=")
        (before,), (after,) = cell_texts(a[row : row + 1]), cell_texts(b[row : row + 1])
        changes.samples.append(Sample(label, name, before, after))


def _differs(a: pa.Array, b: pa.Array, tolerance: float) -> Any:
    if a.equals(b):
        return np.zeros(len(a), bool)
    a, b = _in_one_type(a, b)
    if a.type.num_fields or a.type != b.type:
        pairs = zip(_cells(a), _cells(b), strict=True)
        return np.array([not is_close(x, y, tolerance) for x, y in pairs], bool)
    a, b = (arrow_types.comparable(x) if pa.types.is_float16(x.type) else x for x in (a, b))
    same = pc.equal(a, b)
    if pa.types.is_floating(a.type):
        near = pc.less_equal(pc.abs(pc.subtract(a, b)), tolerance)
        same = pc.or_(pc.or_(same, near), pc.and_(pc.is_nan(a), pc.is_nan(b)))
    both_null = pc.and_(a.is_null(), b.is_null())
    return ~pc.or_(same.fill_null(False), both_null).to_numpy(zero_copy_only=False)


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
        return cell_texts(array)


def is_close(a: Any, b: Any, tolerance: float) -> bool:
    if isinstance(a, float) and isinstance(b, float):
        return a == b or abs(a - b) <= tolerance or (math.isnan(a) and math.isnan(b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(is_close(a[k], b[k], tolerance) for k in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(is_close, a, b, itertools.repeat(tolerance)))
    return bool(a == b)
