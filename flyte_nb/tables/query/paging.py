"""Pages of a stored table, sorted and filtered over all its rows."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from flyte_nb.tables.query.filters import RowFilter
from flyte_nb.tables.query.selection import Selector, SortKey
from flyte_nb.tables.stored import StoredTable

__all__ = ["PageRows", "Pager", "SortKey"]

# One query finds the rows of this many positions, which serves a good while of scrolling.
_WINDOW = 1024
_BYTES_AHEAD = 16 * 2**20

Sorts = tuple[SortKey, ...]
Filters = tuple[RowFilter, ...]


class PageRows(NamedTuple):
    rows: pa.Table
    numbers: list[int]
    total: int


class _Taken(NamedTuple):
    """Scattered rows cost the groups that they are in, so whoever pages on gets many at once."""

    query: object
    positions: range
    numbers: list[int]
    rows: pa.Table

    def holds(self, wanted: range) -> bool:
        return self.positions.start <= wanted.start and wanted.stop <= self.positions.stop

    @property
    def reach(self) -> int:
        """How many such rows may be kept."""
        return _BYTES_AHEAD * len(self.rows) // (int(self.rows.nbytes) or 1)


class Pager:
    """Every answer is of the version that `table` was opened at, or `ChangedDataError`."""

    def __init__(self, table: StoredTable) -> None:
        self.table = table
        self._selector = Selector(table)
        self._taken: _Taken | None = None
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
    ) -> PageRows:
        with self.table.still_current():
            self.table.check_columns(names)
            total = self._count(filters, search)
            wanted = range(min(offset, total), min(offset + limit, total))
            query = (tuple(names), sorts, filters, search)
            taken = self._taken if self._taken and self._taken.query == query else None
            if not (taken and taken.holds(wanted)):
                ahead = taken.reach if taken and (sorts or filters or search) else 0
                window_end = min(wanted.start - wanted.start % _WINDOW + _WINDOW, total)
                positions = range(
                    wanted.start, max(wanted.stop, min(wanted.start + ahead, window_end))
                )
                numbers = self._numbers_at(positions, sorts, filters, search)
                rows = self.table.take(numbers, names)
                taken = self._taken = _Taken(query, positions, numbers, rows)
            first = wanted.start - taken.positions.start
            rows = taken.rows.slice(first, len(wanted))
            return PageRows(rows, taken.numbers[first : first + len(wanted)], total)

    def _numbers_at(
        self, positions: range, sorts: Sorts, filters: Filters, search: str
    ) -> list[int]:
        numbers = []
        for position in positions:
            start = position - position % _WINDOW
            window = self._numbers(sorts, filters, search, range(start, start + _WINDOW))
            numbers.append(int(window[position - start]))
        return numbers
