"""Pages of a stored table, sorted and filtered over all its rows.

DuckDB sees only the columns that decide, and answers with row numbers. The rows themselves then
come from storage as they are, so no value passes through another type system.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.tables import duck
from flyte_nb.tables.query.filters import Filter, condition
from flyte_nb.tables.query.scans import scanning
from flyte_nb.tables.stored import StoredTable

# One query finds the rows of this many positions, which serves a good while of scrolling.
_WINDOW = 1024

Filters = tuple[Filter, ...]


class Sort(NamedTuple):
    column: str
    descending: bool = False


class Page(NamedTuple):
    rows: pa.Table
    numbers: list[int]
    total: int


class Pager:
    def __init__(self, table: StoredTable) -> None:
        self.table = table
        self._count = functools.lru_cache(8)(functools.partial(_count, table))
        self._window = functools.lru_cache(8)(functools.partial(_window, table))

    def page(
        self,
        names: Sequence[str],
        offset: int,
        limit: int,
        sort: Sort | None = None,
        filters: Filters = (),
    ) -> Page:
        self.table.check_columns(names)
        total = self._count(filters) if filters else self.table.row_count()
        numbers = list(range(offset, min(offset + limit, total)))
        if sort or filters:
            numbers = [self._window(sort, filters, n // _WINDOW)[n % _WINDOW] for n in numbers]
        rows = self.table.take(numbers, names) if numbers else self.table.empty(names).table
        return Page(rows, numbers, total)


def _count(table: StoredTable, filters: Filters) -> int:
    return _select(table, "count(*)", [], filters)[0]


def _window(table: StoredTable, sort: Sort | None, filters: Filters, index: int) -> list[int]:
    tail = f"number LIMIT {_WINDOW} OFFSET {index * _WINDOW}"
    if sort is None:
        return _select(table, "number", [], filters, f"ORDER BY {tail}")
    order = []
    key = f"{'list_position(?, c0)' if order else 'c0'} {'DESC' if sort.descending else 'ASC'}"
    tail = f"ORDER BY {key} NULLS LAST, {tail}"
    return _select(table, "number", [sort.column], filters, tail, [order] if order else [])


def _select(
    table: StoredTable,
    what: str,
    first: list[str],
    filters: Filters,
    tail: str = "",
    tail_values: Sequence[object] = (),
) -> list[int]:
    columns = list(dict.fromkeys([*first, *(rule.column for rule in filters)]))
    stored = table.empty(columns).table.schema
    conditions = [
        condition(
            rule,
            f"c{columns.index(rule.column)}",
            stored.field(rule.column),
            [],
        )
        for rule in filters
    ]
    where = " AND ".join(sql for sql, _ in conditions) or "true"
    values = [*(value for _, bound in conditions for value in bound), *tail_values]
    with scanning(table, columns) as connection:
        try:
            found = connection.execute(
                f"SELECT {what} FROM t WHERE {where} {tail}", values
            ).fetchall()
        except duck.Error as error:
            raise InvalidArgumentError(str(error).partition("\n")[0]) from None
    return [number for (number,) in found]
