"""Pairing the rows of two stored tables, by position or by key, in bounded memory."""

from collections.abc import Iterator, Sequence, Set
from typing import Any

import numpy as np
import pyarrow as pa

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.tables import arrow_types, duck
from flyte_nb.tables.arrow_types import value_type_text
from flyte_nb.tables.parts import BATCH_ROWS
from flyte_nb.tables.projection import Columns
from flyte_nb.tables.query.scans import ScanKey, offer_rows
from flyte_nb.tables.query.shown import as_shown
from flyte_nb.tables.stored import StoredTable


class Side:
    """A table as it is shown. `tagged` columns hold their cells as exact JSON."""

    def __init__(self, stored: StoredTable, projection: Columns, tagged: Set[str] = frozenset()):
        self.stored, self.projection, self.tagged = stored, projection, tagged
        self.table = as_shown(stored, tagged)
        columns = projection and [*self.table.index_names, *projection]
        self.schema: pa.Schema = self.table.empty(columns).table.schema
        self.width = len(self.schema) - len(self.table.index_names)


# The same rows from both sides, and the key columns (or nameless numbers) that name them.
Aligned = tuple[Sequence[Any], Sequence[Any], dict[str, Any]]


def by_position(a: Side, b: Side, names: list[str]) -> Iterator[Aligned]:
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


def by_key(a: Side, b: Side, key: list[str], names: list[str]) -> Iterator[Aligned]:
    columns = [*key, *names]
    types = [side.table.empty(columns).table.schema.types for side in (a, b)]
    keys = [f"c{index}" for index in range(len(key))]
    for name, *pair in zip(key, *types, strict=False):
        texts = set(map(value_type_text, pair))
        if len(texts) > 1 and not all(map(arrow_types.is_number, pair)):
            raise InvalidArgumentError(f"the key {name!r} has two types: {' and '.join(texts)}")
    with duck.connect(memory="1GB") as connection:
        connection.execute("SET preserve_insertion_order = false")
        for alias, side in (("a", a), ("b", b)):
            offered = list(map(ScanKey, side.table.empty(columns).table.schema))
            with offer_rows(connection, "source", side.table, offered):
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
