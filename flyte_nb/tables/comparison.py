"""How two stored tables differ, by position or by key, without holding either in memory."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.tables import arrow_types, duck
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.scans import offer_rows
from flyte_nb.tables.stored import BATCH_ROWS, Columns, StoredTable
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


class Side(NamedTuple):
    table: StoredTable
    columns: Columns

    @property
    def schema(self) -> pa.Schema:
        return self.table.empty(self.columns).table.schema


# The same rows from both sides, and the key columns (or nameless numbers) that name them.
Aligned = tuple[Sequence[Any], Sequence[Any], dict[str, Any]]


def compare_tables(a: Side, b: Side, key: Sequence[str], tolerance: float) -> TableChanges:
    before, after = (
        # With a key the rows may move, and a nameless index only says where they were.
        {f.name: _type_text(f.type) for f in side.schema if not (key and _is_nameless(f.name))}
        for side in (a, b)
    )
    changes = TableChanges((a.table.row_count(), b.table.row_count()))
    for name in before | after:
        if before.get(name) != after.get(name):
            changes.schema[name] = (before.get(name), after.get(name))
    shared = [name for name in before if name in after]
    changes.reordered = shared != [name for name in after if name in before]
    shared = [name for name in shared if name not in key]
    aligned = _by_key(a, b, list(key), shared) if key else _by_position(a, b, shared)
    matched = 0 if key or shared else min(changes.rows)
    with progress("Comparing", min(changes.rows), "row") as advance:
        for lefts, rights, labels in aligned:
            for name, left, right in zip(shared, lefts, rights, strict=True):
                _count(changes, name, left, right, labels, tolerance)
            matched += (count := len(next(iter(labels.values()))))
            advance(count)
    changes.unmatched = (changes.rows[0] - matched, changes.rows[1] - matched)
    if not changes:
        changes.details = list(_pandas_details(a.table, b.table, shared, by_position=not key))
    return changes


def _pandas_details(
    a: StoredTable, b: StoredTable, names: list[str], *, by_position: bool
) -> Iterator[str]:
    """What differs only in the hints. Each format keeps other things there."""
    before, after = a.hints.get("pandas"), b.hints.get("pandas")
    if not (before and after and a.format == b.format and len(a.members) == len(b.members)):
        return
    if before["attrs"] != after["attrs"]:
        yield "attrs"
    if by_position and before["index"] != after["index"]:
        yield "the index"
    for name in names if by_position else ():
        recipes = [hints["recipes"].get(name, {}) for hints in (before, after)]
        if (recipes[0].get("patches") or {}) != (recipes[1].get("patches") or {}):
            yield f"column {name!r}: the Python form of some cells"


def _is_nameless(column: str) -> bool:
    return column.startswith("__index_level_")


def _type_text(arrow_type: pa.DataType) -> str:
    """Without the differences that are only a writer's habits."""
    text = str(arrow_types.plain_type(arrow_type)).replace("large_", "").replace("_view", "")
    return text.replace("element: ", "").replace("item: ", "")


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


def _by_position(a: Side, b: Side, names: list[str]) -> Iterator[Aligned]:
    streams = [(p.table for p in side.table.stream(names) if len(p.table)) for side in (a, b)]
    left, right = (next(stream, None) if names else None for stream in streams)
    start = 0
    while left is not None and right is not None:
        count = min(len(left), len(right))
        rows = pa.array(np.arange(start, start + count))
        yield left[:count].columns, right[:count].columns, {"": rows}
        start += count
        left = left[count:] if len(left) > count else next(streams[0], None)
        right = right[count:] if len(right) > count else next(streams[1], None)


def _by_key(a: Side, b: Side, key: list[str], names: list[str]) -> Iterator[Aligned]:
    columns = [*key, *names]
    types = [side.table.empty(columns).table.schema.types for side in (a, b)]
    keys = [f"c{index}" for index in range(len(key))]
    for name, *pair in zip(key, *types, strict=False):
        texts = set(map(_type_text, pair))
        if len(texts) > 1 and not all(map(arrow_types.is_number, pair)):
            raise InvalidArgumentError(f"the key {name!r} has two types: {' and '.join(texts)}")
    with duck.connect(memory="1GB") as connection:
        connection.execute("SET preserve_insertion_order = false")
        for alias, side in (("a", a), ("b", b)):
            with offer_rows(connection, "source", side.table, columns):
                connection.execute(f"CREATE TABLE {alias} AS FROM source")
            repeated = f"SELECT 1 FROM {alias} GROUP BY {', '.join(keys)} HAVING count(*) > 1"
            if connection.execute(f"{repeated} LIMIT 1").fetchall():
                raise InvalidArgumentError(f"the key {key} is not unique; add a column to it")
        on = " AND ".join(f"a.{name} IS NOT DISTINCT FROM b.{name}" for name in keys)
        joined = connection.sql(
            f"SELECT a.* EXCLUDE number, b.* EXCLUDE number FROM a JOIN b ON {on}"
        )
        for batch in joined.to_arrow_reader(BATCH_ROWS):
            arrays = list(map(_as_stored, batch.columns, [*types[0], *types[1]]))
            left, right = arrays[: len(columns)], arrays[len(columns) :]
            yield left[len(key) :], right[len(key) :], dict(zip(key, left, strict=False))


def _as_stored(array: pa.Array, stored: pa.DataType) -> pa.Array:
    stored = arrow_types.plain_type(stored)
    return array.cast(stored) if pa.types.is_temporal(stored) else array
