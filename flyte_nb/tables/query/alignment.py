"""Pairing the rows of two stored tables, by position or by key.

A key's columns and the rows' numbers are held whole. Other columns come a few at a time.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import text_column
from flyte_nb.tables.projection import Columns
from flyte_nb.tables.query.shown import as_shown
from flyte_nb.tables.stored import StoredTable

Numbers = NDArray[np.int64]

_CELLS_AT_ONCE = 2**22
_WINDOW_BYTES = 2**27
_NO_ROWS = np.empty(0, np.int64)


class Side:
    """A table as it is shown. `tagged` columns hold their cells as exact JSON."""

    def __init__(self, stored: StoredTable, projection: Columns, tagged: Set[str] = frozenset()):
        self.stored, self.projection, self.tagged = stored, projection, tagged
        self.table = as_shown(stored, tagged)
        columns = projection and [*self.table.index_names, *projection]
        self.schema: pa.Schema = self.table.empty(columns).table.schema
        self.width = len(self.schema) - len(self.table.index_names)


class Aligned(NamedTuple):
    """Some columns of paired rows, and the numbers of those rows on the first side."""

    before: pa.Table
    after: pa.Table
    rows: Numbers


@dataclass(frozen=True, eq=False)
class Alignment:
    """`partners` has the second side's row for each of the first's, or -1; None if by position."""

    a: Side
    b: Side
    partners: Numbers | None = None
    repeated: tuple[Numbers, Numbers] = (_NO_ROWS, _NO_ROWS)

    @classmethod
    def by_key(cls, a: Side, b: Side, key: Sequence[str], names: Sequence[str]) -> "Alignment":
        """Among rows that share a key, equal ones pair first, and the others in their order."""
        keys = concurrently(lambda side: side.table.read(key), [a, b])
        left, right, count = _codes([table[name] for table in keys] for name in key)
        counts = np.bincount(left, minlength=count), np.bincount(right, minlength=count)
        row_of = np.full(count, -1)
        row_of[right] = np.arange(len(right))
        partners = row_of[left]
        repeated = counts[0] > 1, counts[1] > 1
        if not (is_repeated := repeated[0] | repeated[1]).any():
            return cls(a, b, partners)
        old, new = np.flatnonzero(is_repeated[left]), np.flatnonzero(is_repeated[right])
        cells = ([a.table.take(old, [n])[0], b.table.take(new, [n])[0]] for n in (*key, *names))
        partners[old] = _in_order(*_codes(cells)[:2], new)
        old, new = old[partners[old] < 0], np.setdiff1d(new, partners[old], assume_unique=True)
        partners[old] = _in_order(left[old], right[new], new)
        rows = np.flatnonzero(repeated[0][left]), np.flatnonzero(repeated[1][right])
        return cls(a, b, partners, rows)

    def partners_of(self, rows: Numbers) -> Numbers:
        return rows if self.partners is None else self.partners[rows]

    def unmatched(self) -> tuple[Numbers, Numbers]:
        before, after = self.a.table.row_count(), self.b.table.row_count()
        if self.partners is None:
            return np.arange(after, before), np.arange(before, after)
        is_taken = np.zeros(after + 1, bool)  # the last is for -1
        is_taken[self.partners] = True
        return np.flatnonzero(self.partners < 0), np.flatnonzero(~is_taken[:-1])

    def column_groups(self, names: list[str]) -> list[list[str]]:
        """Few enough columns in each for `batches` to hold them whole."""
        rows = 1 if self.partners is None else self.b.table.row_count()
        width = max(1, _CELLS_AT_ONCE // max(1, rows))
        return [names[start : start + width] for start in range(0, len(names), width)]

    def batches(self, names: list[str]) -> Iterator[Aligned]:
        if self.partners is None:
            yield from _by_position(self.a, self.b, names)
            return
        for first, window in _numbered(_windows(self.b, names)):
            for start, before in _numbered(_batches(self.a, names)):
                places = self.partners[start : start + len(before)] - first
                rows = np.flatnonzero((places >= 0) & (places < len(window)))
                if len(rows) < len(before):
                    before, places = arrow_types.take(before, rows), places[rows]
                yield Aligned(before, arrow_types.take(window, places), start + rows)


def _batches(side: Side, names: list[str]) -> Iterator[pa.Table]:
    return (piece.table for piece in side.table.stream(names) if len(piece.table))


def _numbered(tables: Iterable[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    start = 0
    for table in tables:
        yield start, table
        start += len(table)


def _windows(side: Side, names: list[str]) -> Iterator[pa.Table]:
    """All the rows at once, if memory allows, and in one chunk, from which taking is quick."""
    held: list[pa.Table] = []
    size = 0

    def joined() -> pa.Table:
        columns = [pa.chunked_array([arrow_types.plain(t[n]) for t in held]) for n in names]
        held.clear()
        return pa.table(list(map(arrow_types.plain, columns)), names)

    for table in _batches(side, names):
        held.append(table)
        if (size := size + table.nbytes) > _WINDOW_BYTES:
            size = 0
            yield joined()
    if held:
        yield joined()


def _by_position(a: Side, b: Side, names: list[str]) -> Iterator[Aligned]:
    streams = _batches(a, names), _batches(b, names)
    left, right = (next(stream, None) for stream in streams)
    start = 0
    while left is not None and right is not None:
        count = min(len(left), len(right))
        yield Aligned(left[:count], right[:count], np.arange(start, start := start + count))
        left = left[count:] if len(left) > count else next(streams[0], None)
        right = right[count:] if len(right) > count else next(streams[1], None)


def in_one_type(a: pa.Array, b: pa.Array) -> tuple[pa.Array, pa.Array]:
    """As they are, if no type holds both."""
    if a.type == b.type:
        return a, b
    if arrow_types.is_text(a.type) and arrow_types.is_text(b.type):
        return a.cast(pa.large_string()), b.cast(pa.large_string())
    try:
        schemas = [pa.schema([("c", x.type)]) for x in (a, b)]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        return a.cast(common), b.cast(common)
    except pa.ArrowException:
        return a, b


def _codes(columns: Iterable[Sequence[pa.ChunkedArray]]) -> tuple[Numbers, Numbers, int]:
    """For each side, numbers that are equal where all these columns are; and a bound on them."""
    codes, count, cut = None, 0, 0
    for before, after in columns:
        pair = list(in_one_type(arrow_types.plain(before), arrow_types.plain(after)))
        if pair[0].type != pair[1].type or pair[0].type.num_fields:
            pair = [text_column(side, pa.field("", side.type)) for side in (before, after)]
        own, kinds = _encoded(pa.concat_arrays(pair))
        codes, count = (own, kinds) if codes is None else _encoded(pa.array(codes * kinds + own))
        cut = len(before)
    assert codes is not None
    return codes[:cut], codes[cut:], count


def _encoded(values: pa.Array) -> tuple[Numbers, int]:
    if pa.types.is_signed_integer(values.type) and len(values) and not values.null_count:
        low, high = pc.min_max(values).as_py().values()
        if high - low < 2 * len(values):  # as ids mostly are, which spares hashing them
            return values.to_numpy().astype(np.int64) - low, high - low + 1
    if pa.types.is_floating(values.type):  # there are many NaNs, and two zeros
        values = pc.add(values.cast(pa.float64()), 0.0)
        values = pc.if_else(pc.is_nan(values), np.nan, values)
    is_hashable = not pa.types.is_null(values.type)
    encoded = (values if is_hashable else values.cast(pa.int8())).dictionary_encode("encode")
    return encoded.indices.to_numpy().astype(np.int64), len(encoded.dictionary)


def _in_order(left: Numbers, right: Numbers, rows: Numbers) -> Numbers:
    """For the nth of the left codes that are equal, the row of the nth such right one, or -1."""
    left_order, right_order = np.argsort(left, kind="stable"), np.argsort(right, kind="stable")
    left, right = left[left_order], right[right_order]
    places = np.searchsorted(right, left) + np.arange(len(left)) - np.searchsorted(left, left)
    is_found = places < np.searchsorted(right, left, side="right")
    partners = np.full(len(left), -1)
    partners[left_order[is_found]] = rows[right_order[places[is_found]]]
    return partners
