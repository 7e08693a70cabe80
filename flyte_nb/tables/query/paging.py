"""What the grid shows of a stored table: pages of rows, and a summary of each column."""

import functools
import itertools
import math
from collections.abc import Sequence
from decimal import Decimal, localcontext
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.query.selection import Numbers, RowFilter, Selector, SortKey
from flyte_nb.tables.stored import StoredTable

__all__ = ["PageRows", "Pager", "SortKey"]

# One query finds the rows of this many positions, which serves a good while of scrolling.
_WINDOW = 1024
_BYTES_AHEAD = 16 * 2**20

Sorts = tuple[SortKey, ...]
Filters = tuple[RowFilter, ...]

SAMPLE_ROWS = 2**20
_SAMPLE_BLOCKS = 128
_BINS = 12
_TOP_VALUES = 3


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


def summarise_column(
    table: StoredTable, name: str, filters: Sequence[RowFilter] = (), search: str = ""
) -> dict[str, Any]:
    """Of the rows that the filters and the search leave. NaN counts as null.

    A bin holds what is at least its edge and below the next; the last includes its end.
    ``values`` has each of the ``top`` texts uncut, as a filter matches it.
    """
    selector = Selector(table)
    with table.still_current():
        field, total = table.empty([name]).table.field(0), selector.count(filters, search)
        if filters or search:
            numbers = selector.thinned(filters, search, min(1, SAMPLE_ROWS / (total or 1)))
            column = table.take(numbers, [name])[0]
        elif total > SAMPLE_ROWS:
            column = table.take(_spread(total), [name])[0]
        else:
            column = table.read([name])[0]
    kind = arrow_types.plain_type(column.type)
    values = arrow_types.plain(column)
    values = values.filter(pc.invert(values.is_null(nan_is_null=True)))
    summary: dict[str, Any] = {"rows": len(column), "nulls": len(column) - len(values)}
    if len(column) < total:
        summary["sampled"] = f"{len(column):,} of {total:,} rows, spread over all of them"
    if kind.num_fields or not len(values) or pa.types.is_interval(kind):
        return summary
    is_quantity = arrow_types.is_number(kind) or pa.types.is_temporal(kind)
    if is_quantity and selector.key(name).categories is None:
        return summary | _histogram(values, field)
    counts = pa.table(values.value_counts().flatten(), ["value", "count"])
    order = [("count", "descending"), ("value", "ascending")]
    top = counts.take(pc.select_k_unstable(counts, _TOP_VALUES, order))
    return summary | {
        "distinct": len(counts),
        "top": list(zip(cell_texts(top[0], field), top[1].to_pylist(), strict=True)),
        "values": cell_texts(top[0], field, longest=None),
    }


def _spread(total: int) -> Numbers:
    """A block from each stretch of the table, at a chance place, in case the rows are periodic."""
    block, stretch = SAMPLE_ROWS // _SAMPLE_BLOCKS, total // _SAMPLE_BLOCKS
    shifts = np.random.default_rng(0).integers(stretch - block + 1, size=_SAMPLE_BLOCKS)
    starts = np.arange(_SAMPLE_BLOCKS) * stretch + shifts
    return (starts[:, None] + np.arange(block)).ravel()


def _histogram(column: pa.Array, field: pa.Field) -> dict[str, Any]:
    column = column.cast(pa.date32()) if pa.types.is_date(column.type) else column
    values = column if pa.types.is_decimal(column.type) else arrow_types.comparable(column)
    if pa.types.is_floating(values.type):
        values = values.filter(pc.is_finite(values))
    if not len(values):
        return {}
    low, high = pc.min_max(values).as_py().values()
    starts = pa.array([low, *_inner_edges(low, high)], values.type)
    starts = pc.unique(starts.cast(column.type).cast(values.type))  # a short float has few values
    above = [pc.sum(pc.greater_equal(values, start)).as_py() for start in starts]
    edges = pa.concat_arrays([starts, pa.array([high], values.type)]).cast(column.type)
    texts = cell_texts(edges, field)
    bins = [count - rest for count, rest in itertools.pairwise([*above, 0])]
    return {"bins": bins, "edges": texts, "range": [texts[0], texts[-1]]}


def _inner_edges(low: Any, high: Any) -> list[Any]:
    """Ascending, above `low`, and no longer than it takes to tell them apart."""
    if isinstance(low, int):  # a few values get a bar each
        edges = [low - (low - high - 1) * bar // _BINS for bar in range(1, _BINS)]
    else:
        step = high / _BINS - low / _BINS  # in this order, the span stays finite
        digits = 1 - math.floor(math.log10(step or 1))
        if isinstance(low, Decimal):
            digits = min(digits, -int(low.as_tuple().exponent))
        with localcontext(prec=100):
            edges = [round(low + step * bar, digits) for bar in range(1, _BINS)]
    return sorted({edge for edge in edges if low < edge <= high})
