"""The rows that filters and a search leave, in the order of some sorts.

DuckDB sees only the columns that decide, and answers with row numbers. The rows themselves then
come from storage as they are, so no value passes through another type system.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.tables.query import filters as conditions
from flyte_nb.tables.query.categories import category_order
from flyte_nb.tables.query.filters import Condition, RowFilter
from flyte_nb.tables.query.scans import ScanKey, scanning
from flyte_nb.tables.stored import StoredTable

Numbers = NDArray[np.int64]

# DuckDB fills what it is given, but cannot spill the best rows so far, which may be long texts.
_MEMORY_TO_TRY = ("200MB", "2GB", "16GB")


class SortKey(NamedTuple):
    column: str
    descending: bool = False


class Selector:
    def __init__(self, table: StoredTable) -> None:
        self.table = table
        self.key = functools.cache(functools.partial(_sort_key, table))

    def count(self, filters: Sequence[RowFilter], search: str) -> int:
        if not (filters or search):
            return self.table.row_count()
        return int(self._select("count(*)", (), filters, search, "")[0])

    def numbers(
        self,
        sorts: Sequence[SortKey],
        filters: Sequence[RowFilter],
        search: str,
        window: range | None = None,
    ) -> Numbers:
        """Missing values come last, and equal rows stay in their order."""
        if not (sorts or filters or search):
            rows = range(self.table.row_count())
            rows = rows if window is None else rows[window.start : window.stop]
            return np.arange(rows.start, rows.stop, dtype=np.int64)
        limit = "" if window is None else f" LIMIT {len(window)} OFFSET {window.start}"
        return self._select("number", sorts, filters, search, f"ORDER BY {{}}number{limit}")

    def thinned(self, filters: Sequence[RowFilter], search: str, share: float) -> Numbers:
        """About that share of the rows, picked by chance but always the same."""
        chance = f"AND hash(number) <= {int(share * (2**64 - 1))}"
        return self._select("number", (), filters, search, f"{chance} ORDER BY number")

    def _select(
        self,
        what: str,
        sorts: Sequence[SortKey],
        filters: Sequence[RowFilter],
        search: str,
        tail: str,
    ) -> Numbers:
        keys: dict[tuple[str, bool, bool], ScanKey] = {}
        values: list[Any] = []

        def written(part: Condition) -> str:
            identity = (part.key.field.name, part.key.as_text, part.key.categories is None)
            keys[identity] = part.key
            values.extend(part.values)
            return part.sql.format(f"c{list(keys).index(identity)}")

        where = [written(conditions.condition(rule, self.key(rule.column))) for rule in filters]
        if search:
            fields = (f for f in self.table.schema if conditions.may_contain(f, search))
            found = [written(conditions.containing(field, search)) for field in fields]
            where.append(f"({' OR '.join(found) or 'false'})")
        order = ""
        for column, descending in sorts:
            key = written(Condition(conditions.present(self.key(column)), self.key(column), []))
            order += f"{key} {'DESC' if descending else 'ASC'} NULLS LAST, "
        sql = f"SELECT {what} FROM t WHERE {' AND '.join(where) or 'true'} {tail.format(order)}"
        return self._run(sql, values, list(keys.values()))

    def _run(self, sql: str, values: list[Any], keys: list[ScanKey]) -> Numbers:
        for memory in _MEMORY_TO_TRY:
            try:
                with scanning(self.table, keys, memory) as connection:
                    (found,) = connection.execute(sql, values).fetchnumpy().values()
                return np.asarray(found, np.int64)
            except duckdb.Error as error:
                cause = str(error).partition("\n")[0]
                if not isinstance(error, duckdb.OutOfMemoryException):
                    break
        self.table.check_unchanged()
        raise InvalidArgumentError(cause)


def _sort_key(table: StoredTable, name: str) -> ScanKey:
    return ScanKey(
        table.empty([name]).table.schema.field(name), categories=category_order(table, name)
    )
