"""Pages of a stored table, sorted and filtered over all its rows."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from flyte_nb.tables.query.filters import Filter
from flyte_nb.tables.query.selection import Selector, Sort
from flyte_nb.tables.stored import StoredTable

__all__ = ["Page", "Pager", "Sort"]

# One query finds the rows of this many positions, which serves a good while of scrolling.
_WINDOW = 1024

Sorts = tuple[Sort, ...]
Filters = tuple[Filter, ...]


class Page(NamedTuple):
    rows: pa.Table
    numbers: list[int]
    total: int


class Pager:
    """Every answer is of the version that `table` was opened at, or `ChangedDataError`."""

    def __init__(self, table: StoredTable) -> None:
        self.table = table
        self._selector = Selector(table)
        self._count = functools.lru_cache(8)(self._selector.count)
        self._numbers = functools.lru_cache(8)(self._selector.numbers)

    def page(
        self,
        names: Sequence[str],
        offset: int,
        limit: int,
        sorts: Sorts = (),
        filters: Filters = (),
        search: str = "",
    ) -> Page:
        with self.table.still_current():
            self.table.check_columns(names)
            total, numbers = self._count(filters, search), []
            for position in range(offset, min(offset + limit, total)):
                start = position - position % _WINDOW
                window = self._numbers(sorts, filters, search, range(start, start + _WINDOW))
                numbers.append(int(window[position - start]))
            return Page(self.table.take(numbers, names), numbers, total)

    def all_rows(
        self, names: Sequence[str], sorts: Sorts = (), filters: Filters = (), search: str = ""
    ) -> pa.Table:
        with self.table.still_current():
            return self.table.take(self._selector.numbers(sorts, filters, search), names)
