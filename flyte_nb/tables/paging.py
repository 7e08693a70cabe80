"""Pages of a stored table, sorted and filtered over all its rows.

DuckDB sees only the columns that decide, and answers with row numbers. The rows themselves then
come from storage as they are, so no value passes through another type system.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.tables import arrow_types, duck
from flyte_nb.tables.filters import Filter, condition
from flyte_nb.tables.stored import BATCH_ROWS, StoredTable

_SORTED_WINDOW = 2048


class Sort(NamedTuple):
    column: str
    descending: bool = False


class Page(NamedTuple):
    rows: pa.Table
    numbers: list[int]
    total: int


class Pager:
    """Remembers the last filter's matches and the last stretch of a sort. Not thread-safe."""

    def __init__(self, table: StoredTable) -> None:
        self.table = table
        self._matches: tuple[Sequence[Filter], Any] = ((), None)
        self._window: tuple[object, Any] = (None, None)

    def page(
        self,
        names: Sequence[str],
        offset: int,
        limit: int,
        sort: Sort | None = None,
        filters: Sequence[Filter] = (),
    ) -> Page:
        self.table.check_columns(names)
        matches = self._matching(filters) if filters else range(self.table.row_count())
        positions = range(offset, min(offset + limit, len(matches)))
        if sort:
            numbers = [self._sorted_row(position, sort, filters) for position in positions]
        else:
            numbers = [int(matches[position]) for position in positions]
        rows = self.table.take(numbers, names) if numbers else self.table.empty(names).table
        return Page(rows, numbers, len(matches))

    def _matching(self, filters: Sequence[Filter]) -> Any:
        if self._matches[0] != filters:
            self._matches = ((), None)  # free the old ones first
            self._matches = (filters, self._row_numbers(filters, None, ""))
        return self._matches[1]

    def _sorted_row(self, position: int, sort: Sort, filters: Sequence[Filter]) -> int:
        window, index = divmod(position, _SORTED_WINDOW)
        key = (sort, filters, window)
        if self._window[0] != key:
            order = f"ORDER BY c0 {'DESC' if sort.descending else 'ASC'} NULLS LAST, number"
            span = f"LIMIT {_SORTED_WINDOW} OFFSET {window * _SORTED_WINDOW}"
            self._window = (key, self._row_numbers(filters, sort.column, f"{order} {span}"))
        return int(self._window[1][index])

    def _row_numbers(self, filters: Sequence[Filter], first: str | None, tail: str) -> Any:
        deciding = [*([] if first is None else [first]), *(rule.column for rule in filters)]
        columns = list(dict.fromkeys(deciding))
        stored = self.table.empty(columns).table.schema
        conditions = [
            condition(rule, f"c{columns.index(rule.column)}", stored.field(rule.column).type)
            for rule in filters
        ]
        where = " AND ".join(sql for sql, _ in conditions) or "true"
        width = np.uint32 if self.table.row_count() < 2**32 else np.uint64
        with duck.connect() as connection, numbered(connection, "t", self.table, columns, width):
            try:
                result = connection.sql(
                    f"SELECT number FROM t WHERE {where} {tail}",
                    params=[value for _, values in conditions for value in values],
                )
                parts = [batch[0].to_numpy() for batch in result.to_arrow_reader(BATCH_ROWS)]
            except duck.Error as error:
                raise InvalidArgumentError(str(error).partition("\n")[0]) from None
        return np.concatenate(parts) if parts else np.empty(0, width)


def numbered(
    connection: duck.Connection, name: str, table: StoredTable, columns: list[str], width: Any
) -> Any:
    """Offers the columns to DuckDB as c0, c1, …, with each row's number."""
    stored = table.empty(columns).table.schema
    fields = [(f"c{i}", arrow_types.comparable_type(f.type)) for i, f in enumerate(stored)]
    schema = pa.schema([*fields, ("number", pa.from_numpy_dtype(width))])

    def batches() -> Iterator[pa.RecordBatch]:
        start = 0
        for piece in table.stream(columns):
            numbers = np.arange(start, start + len(piece.table), dtype=width)
            arrays = [
                arrow_types.comparable(arrow_types.cast(column, field.type))
                for column, field in zip(piece.table.columns, stored, strict=True)
            ]
            yield pa.record_batch([*arrays, numbers], schema=schema)
            start += len(numbers)

    return duck.streamed(connection, name, schema, batches())
