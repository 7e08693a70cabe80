"""What a table, an array or some records look like as a whole. The data is read once."""

import collections
import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb import limits
from flyte_nb.concurrency.threads import checkpoint
from flyte_nb.conversion.codecs import pickle_store
from flyte_nb.errors import UnreadableDataError
from flyte_nb.paths import Steps, format_path
from flyte_nb.readers.arrays import Array, Values
from flyte_nb.readers.byte_sources import ByteSource, InMemory, Stored
from flyte_nb.readers.structures import leaves, read_structure
from flyte_nb.storage import resolver, store, uris
from flyte_nb.tables import arrow_types, duck, formats
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.parts import BATCH_ROWS
from flyte_nb.tables.query.shown import as_shown
from flyte_nb.tables.stored import StoredTable
from flyte_nb.tree.contents import Fields, Items, Subtree, open_node, settled
from flyte_nb.tree.references import Reference
from flyte_nb.wire.inline_pickles import InlinePickle

FEW = 100  # values, whose counts are then kept
_COUNTED_EXACTLY = 2**14  # distinct values
_SAMPLED_ONE_IN = 64  # beyond those: by their hashes, so that repeats are in or out together
SAMPLE_ROWS = 2**15
GAPS_KEPT = 1000


@dataclass(frozen=True)
class ColumnProfile:
    """A column of a table, a field of some records, or the elements of an array.

    Of lists and structs only `nulls` is known, and the `nans` and `infs` inside them.

    Attributes:
        size: How many values there are, with the nulls.
        min: Like `max` and `mean`, of what is neither null, NaN nor infinite. A Python value.
        mean: Of numbers and booleans.
        distinct: Without null. Beyond 16,384 it may be an estimate, good to a few percent.
        counts: How often each value occurs, commonest first, if there are at most `FEW`.
            Null and NaN are left out.
        gaps: The positions of the first `GAPS_KEPT` values that are null, NaN or infinite.
        sample: Up to `SAMPLE_ROWS` values, from the same random rows in every column of a table.
    """

    type: str
    size: int
    nulls: int = 0
    nans: int = 0
    infs: int = 0
    min: Any = None
    max: Any = None
    mean: float | None = None
    distinct: int | None = None
    distinct_is_exact: bool = True
    counts: Mapping[Any, int] | None = None
    gaps: Sequence[int] = field(default=(), compare=False, repr=False)
    sample: pa.Array | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Profile:
    """A bare array, number or list of numbers has one column, whose name is empty.

    Attributes:
        rows: Of a table or a list; an array's first axis; 1 for one record, or for named arrays.
        columns: By name; in records and files of arrays, by path.
        shape: Of a bare array.
    """

    kind: Literal["table", "array", "records"]
    rows: int
    columns: Mapping[str, ColumnProfile]
    shape: tuple[int, ...] | None = None


def profile(node: Subtree) -> Profile | None:
    """Of any Literal or part of one. None for other files, and for tables in a warehouse.

    Stored data inside a record is not entered. What cannot be read raises one of our errors.
    """
    content = open_node(node)
    if not isinstance(content, Reference | InlinePickle):
        return profile_records(node)
    if table := table_in(content):
        return profile_table(table, getattr(content, "columns", None))
    arrays = arrays_in(content)
    return profile_arrays(arrays) if arrays else None


def table_in(content: Reference | InlinePickle) -> StoredTable | None:
    """The table that a dataset, a file or a folder is, as it is shown. Only footers are read."""
    stored = stored_table_in(content)
    return stored and as_shown(stored)


def stored_table_in(content: Reference | InlinePickle) -> StoredTable | None:
    if isinstance(content, InlinePickle) or content.kind in ("pickle", "array"):
        return None
    if uris.is_warehouse(uri := resolver.locate(content.uri)):
        return None
    if content.kind == "dataset":
        return formats.open_reference(content, uri)
    found = formats.recognise(uri, content.format)
    return formats.open_table(uri, found.name) if found else None


def arrays_in(content: Reference | InlinePickle) -> dict[str, Array]:
    """The arrays and tensors in a file or a pickle, by path. Nothing is unpickled."""
    span: ByteSource
    if isinstance(content, InlinePickle):
        span = InMemory(pickle_store.pickle_bytes(content))
    elif settled(content).kind in ("dir", "dataset"):
        return {}
    else:
        span = Stored(store.info(resolver.locate(content.uri)))
    try:
        found = leaves(read_structure(span))
        return {format_path(steps): x for steps, x in found if isinstance(x, Array)}
    except UnreadableDataError:
        return {}


def profile_table(
    table: StoredTable, columns: Sequence[str] | None = None, *, quick: bool = False
) -> Profile:
    """With no `columns` at all, only the footers are read.

    A `quick` profile costs little more than the reading, and has no range, mean or counts.
    """
    schema, rows = table.empty(columns).table.schema, table.row_count()
    pieces = (piece.table for piece in table.stream(columns)) if len(schema) else ()
    return Profile("table", rows, _scan(schema, pieces, rows, quick))


def profile_arrays(arrays: Mapping[str, Array], *, quick: bool = False) -> Profile:
    columns = {path: _of_array(array, quick) for path, array in arrays.items()}
    if list(arrays) != [""]:
        return Profile("array", 1, columns)
    return Profile("array", math.prod(arrays[""].shape[:1]), columns, arrays[""].shape)


def has_plain_elements(array: Array) -> bool:
    return bool(array.is_readable and array.size and array.first(1).dtype.kind in "biufcU")


def elements_of(values: Values) -> pa.Array:
    """Complex numbers are given by their size."""
    values = abs(values) if values.dtype.kind == "c" else values
    return pa.array(values.astype(values.dtype.newbyteorder("="), copy=False))


def _of_array(array: Array, quick: bool) -> ColumnProfile:
    if not has_plain_elements(array):
        return ColumnProfile(array.type_name, array.size)
    schema = pa.schema({"": elements_of(array.first(1)).type})
    tables = (pa.table([elements_of(chunk)], schema) for chunk in array.chunks())
    return replace(_scan(schema, tables, array.size, quick)[""], type=array.type_name)


def profile_records(node: Subtree) -> Profile:
    rows, table = records_table(node)
    return Profile("records", rows, _scan(table.schema, [table], rows, quick=False))


def records_table(node: Subtree) -> tuple[int, pa.Table]:
    """With its row count. A list has a row for each member, and anything else is one row."""
    content = open_node(node)
    rows = content.nodes if isinstance(content, Items) else [node]
    cells = collections.defaultdict[Steps, list[Any]](lambda: [None] * len(rows))
    for number, row in enumerate(rows):
        for steps, value in _fields(row, ()):
            cells[steps][number] = value
    return len(rows), pa.table({format_path(at): column_of(each) for at, each in cells.items()})


def _fields(node: Subtree, steps: Steps) -> Iterator[tuple[Steps, Any]]:
    """A list is one cell."""
    content = open_node(node)
    if len(steps) > limits.WALK_DEPTH or isinstance(content, Reference | InlinePickle):
        return
    if isinstance(content, Fields):
        for step, member in content.members():
            yield from _fields(member, (*steps, step))
    elif isinstance(content, Items):
        yield steps, [v for member in content.nodes for _, v in _fields(member, (*steps, 0))]
    else:
        yield steps, content


def column_of(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, ValueError):  # of several types, or of none in Arrow
        return pa.array([None if value is None else repr(value) for value in values])


def gaps_in(values: pa.Array) -> np.ndarray[Any, np.dtype[np.intp]]:
    """The positions that are null, NaN or infinite, or that hold NaN or inf inside them."""
    if not pa.types.is_floating(values.type) and not pa.types.is_nested(values.type):
        return np.flatnonzero(values.is_null()) if values.null_count else np.empty(0, np.intp)
    return np.flatnonzero(pc.or_kleene(values.is_null(), _is_not_finite(values)))


def _is_not_finite(values: pa.Array) -> pa.Array:
    flags = np.zeros(len(values), bool)
    if pa.types.is_floating(values.type):
        return pc.invert(pc.is_finite(arrow_types.comparable(values))).fill_null(False)
    if pa.types.is_struct(values.type):
        return functools.reduce(pc.or_, map(_is_not_finite, values.flatten()), pa.array(flags))
    if arrow_types.is_list(values.type):
        owners = np.repeat(np.arange(len(values)), pc.list_value_length(values).fill_null(0))
        flags[owners[np.flatnonzero(_is_not_finite(values.flatten()))]] = True
    return pa.array(flags)


@functools.lru_cache(8)
def _sampled_rows(rows: int) -> Values:
    """Every nth row would miss whatever repeats with that period."""
    if rows <= SAMPLE_ROWS:
        return np.arange(rows)
    return np.unique(np.random.default_rng(0).integers(rows, size=SAMPLE_ROWS))


def _scan(
    schema: pa.Schema, tables: Iterable[pa.Table], rows: int, quick: bool
) -> dict[str, ColumnProfile]:
    tallies = [_Tally(column.type, _sampled_rows(rows), quick) for column in schema]
    flat = [n for n, tally in enumerate(tallies) if tally.counts is not None]

    def tallied() -> Iterator[pa.RecordBatch]:
        for table in tables:
            checkpoint()
            added = [tally.add(c) for tally, c in zip(tallies, table.columns, strict=True)]
            yield pa.record_batch({f"c{n}": added[n] for n in flat})

    estimates: Sequence[int] = ()
    if flat and rows > BATCH_ROWS:
        offered = pa.schema({f"c{n}": arrow_types.comparable_type(schema[n].type) for n in flat})
        counted = (
            f"count(DISTINCT hash({c})) FILTER (hash({c}) % {_SAMPLED_ONE_IN} = 0)"
            for c in offered.names
        )
        with duck.connect() as connection, duck.streamed(connection, "t", offered, tallied()):
            (estimates,) = connection.execute(f"SELECT {', '.join(counted)} FROM t").fetchall()
    else:
        collections.deque(tallied(), maxlen=0)
    by_position = dict(zip(flat, estimates, strict=False))
    return {
        name: tally.result(by_position.get(n))
        for n, (name, tally) in enumerate(zip(schema.names, tallies, strict=True))
    }


class _Tally:
    """One column's figures so far."""

    def __init__(self, kind: pa.DataType, sampled: Values, quick: bool) -> None:
        self._type, self._plain, self._sampled = kind, arrow_types.plain_type(kind), sampled
        self._size = self._nulls = self._nans = self._infs = 0
        self._sums: list[float] = []
        self._ends: list[pa.Array] = []
        self._gaps: list[int] = []
        self._sample = [pa.array([], self._plain)]
        is_flat = not (pa.types.is_nested(self._plain) or pa.types.is_interval(self._plain))
        self._is_counting = is_flat and not quick
        self.counts: list[pa.StructArray] | None = [] if self._is_counting else None

    def add(self, column: pa.ChunkedArray) -> pa.Array:
        """Returns the values as DuckDB can take them."""
        values, start, before = arrow_types.plain(column), self._size, self._gap_count
        self._size += len(values)
        self._nulls += values.null_count
        first, last = np.searchsorted(self._sampled, [start, self._size])
        self._sample.append(values.take(self._sampled[first:last] - start))
        added = self._summarise(values)
        if before < min(self._gap_count, GAPS_KEPT):
            self._gaps += (gaps_in(values)[: GAPS_KEPT - len(self._gaps)] + start).tolist()
        return added

    @property
    def _gap_count(self) -> int:
        return self._nulls + self._nans + self._infs

    def _summarise(self, values: pa.Array) -> pa.Array:
        if self.counts is None:
            for leaf in _inside(values):
                self._finite(arrow_types.comparable(leaf))
            return values
        values = arrow_types.comparable(values)
        finite = self._finite(values)
        self._ends.append(pa.array(pc.min_max(finite).values(), finite.type))
        if arrow_types.is_number(self._plain) or pa.types.is_boolean(self._plain):
            self._sums.append(pc.sum(finite.cast(pa.float64(), safe=False), min_count=0).as_py())
        if self._is_counting and self._size > BATCH_ROWS and self.counts:
            self.counts = [_summed(self.counts)]
            self._is_counting = len(self.counts[0]) <= _COUNTED_EXACTLY
        if self._is_counting:
            self.counts.append(values.drop_null().value_counts())
        return values

    def _finite(self, values: pa.Array) -> pa.Array:
        if not pa.types.is_floating(values.type):
            return values
        is_finite = pc.is_finite(values)
        if not is_finite.false_count:
            return values
        self._nans += (nans := pc.is_nan(values).true_count)
        self._infs += is_finite.false_count - nans
        return values.filter(is_finite)

    def result(self, sampled: int | None) -> ColumnProfile:
        known = functools.partial(
            ColumnProfile,
            arrow_types.type_text(self._type),
            *(self._size, self._nulls, self._nans, self._infs),
            gaps=self._gaps,
            sample=pa.concat_arrays(self._sample),
        )
        if self.counts is None:
            return known()
        if not self.counts:
            return known(distinct=0, counts={})
        ends = pa.concat_arrays(self._ends)
        low, high = self._python(pa.array(pc.min_max(ends).values(), ends.type))
        finite = self._size - self._nulls - self._nans - self._infs
        mean = sum(part / finite for part in self._sums) if self._sums and finite else None
        counted = _summed(self.counts)
        distinct, counts = len(counted), None
        if not self._is_counting:
            distinct = min(max(distinct, (sampled or 0) * _SAMPLED_ONE_IN), finite + self._infs)
        elif distinct <= FEW:
            values, times = counted.sort("descending", by="counts").flatten()
            pairs = zip(self._python(values), times.to_pylist(), strict=True)
            counts = {value: count for value, count in pairs if value == value}
        return known(low, high, mean, distinct, self._is_counting, counts)

    def _python(self, values: pa.Array) -> list[Any]:
        is_time = pa.types.is_temporal(self._plain)
        try:
            return list((values.cast(self._plain) if is_time else values).to_pylist())
        except (OverflowError, ValueError):  # a year that Python lacks, or text that is cut
            return cell_texts(values.cast(self._plain))


def _inside(values: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_struct(values.type):
        yield from (leaf for member in values.flatten() for leaf in _inside(member))
    elif arrow_types.is_list(values.type):
        yield from _inside(values.flatten())
    elif pa.types.is_floating(values.type):
        yield values


def _summed(counts: list[pa.StructArray]) -> pa.StructArray:
    if len(counts) == 1:
        return counts[0]
    grouped = pa.Table.from_struct_array(pa.chunked_array(counts)).group_by("values", False)
    summed = grouped.aggregate([("counts", "sum")]).select(["values", "counts_sum"])
    return summed.rename_columns(["values", "counts"]).to_struct_array().combine_chunks()
