"""Reading one Parquet file: its rows, what its footer says, and Hive's and Spark's times."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import LossyConversionWarning, warn_caller
from flyte_nb.storage import ranges, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables.arrow_types import cast, leaves, plain, schema_from_text
from flyte_nb.tables.cell_text import TICKS_PER_SECOND
from flyte_nb.tables.parts import GROUP_BYTES, ColumnStatistics, TablePart, TableStatistics
from flyte_nb.tables.sources import check_read, opened
from flyte_nb.wire import hints as hint_format
from flyte_nb.wire.hints import Hints

_HINTS_KEY = hint_format.KEY.encode()
_SCHEMA_KEY = b"ARROW:schema"
# Small reads stop at the last page needed, however large the row group is.
_BUFFER_BYTES = 64 * 1024
_REMOTE_BUFFER_BYTES = 4 * 2**20

Leaves = dict[str, range]  # the physical columns that each named one is made of

_LARGE_FILE_BYTES = 64 * 2**20
_PREVIEW_BYTES = 3 * 2**20
_DATA_PAGE_BYTES = 256 * 1024
# These ordered all bytes and integers as signed, and let NaN into the bounds of floats.
_OLD_WRITER = re.compile(r"parquet-mr( version 1\.\d\.| \(|$)|parquet-cpp version 1\.[0-2]\.|$")

_SPARK_KEY = b"org.apache.spark.sql.parquet.row.metadata"  # Spark has only microseconds
_FIRST_GREGORIAN_DAY = -141_427  # 1582-10-15, counted from 1970


@dataclass(eq=False)
class ParquetFile(TablePart):
    entry: Entry
    glance: bool = False

    @cached_property
    def footer(self) -> pq.FileMetaData:
        with opened(self.entry, "Parquet") as source:
            return pq.read_metadata(source)

    @property
    def is_open(self) -> bool:
        return "schema" in vars(self)

    @cached_property
    def group_rows(self) -> list[int]:
        """Some writers leave the footer's own total at zero."""
        return [self.footer.row_group(i).num_rows for i in range(self.footer.num_row_groups)]

    @cached_property
    def hints(self) -> Hints:
        keys = self.footer.metadata or {}
        if _HINTS_KEY not in keys or _SCHEMA_KEY not in keys:
            return {}
        # A tool that rewrote the rows may have carried our key along, into its Arrow schema.
        written = schema_from_text(keys[_SCHEMA_KEY])
        if _HINTS_KEY in (written.metadata or {}):
            return {}
        hints = hint_format.parse_hints(keys[_HINTS_KEY])
        has_its_rows = not written.names or hints.get("rows") == sum(self.group_rows)
        return hints if has_its_rows and hints.get("names") == written.names else {}

    @cached_property
    def schema(self) -> pa.Schema:
        if self.hints:  # Parquet has no seconds, no date64 and no dictionaries but of text
            return schema_from_text(self.footer.metadata[_SCHEMA_KEY])
        with self._reader() as reader:
            schema = reader.schema_arrow
        kept = {key: value for key, value in (schema.metadata or {}).items() if key != _HINTS_KEY}
        return schema.with_metadata(kept) if kept else schema.remove_metadata()

    @cached_property
    def _julian(self) -> dict[str, list[bool]]:
        return _julian_columns(self.footer, self.schema)

    def facts(self, names: Sequence[str]) -> TableStatistics:
        facts = _facts_of(self.footer, self.schema, self._leaves_of(names))
        for name, column in facts.columns.items():
            if column.bounds and name in self._julian:
                column.bounds = _gregorian(column.bounds)
        return facts

    def is_small(self, group: int) -> bool:
        return bool(self.footer.row_group(group).total_byte_size <= GROUP_BYTES)

    def spans(self, names: Sequence[str], group: int) -> list[tuple[int, int]]:
        chunks = self.footer.row_group(group)
        leaves = self._leaves_of(names).values()
        return [_span_of(chunks.column(leaf)) for some in leaves for leaf in some]

    def read(self, names: Sequence[str], groups: Sequence[int]) -> pa.Table:
        self._fetch(names, groups)
        with self._reader() as reader:
            return self._as_written(reader.read_row_groups(groups, names), names)

    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        size = self.footer.row_group(group).total_byte_size
        rows = max(1, min(rows, self.group_rows[group] * GROUP_BYTES // (size or 1)))
        if self.is_small(group):
            self._fetch(names, [group])
        remote_buffer = min(_REMOTE_BUFFER_BYTES, GROUP_BYTES // (len(names) or 1))
        is_local = uris.is_local(self.entry.uri)
        return self._batches(names, rows, [group], _BUFFER_BYTES if is_local else remote_buffer)

    def head(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        names = _cheap_to_preview(self.footer, self._leaves_of(names), self.entry.size)
        return self._batches(names, rows, range(self.group_count), _BUFFER_BYTES)

    def _batches(
        self, names: Sequence[str], rows: int, groups: Sequence[int], buffer: int
    ) -> Iterator[pa.Table]:
        with self._reader(buffer) as reader:
            for group in groups:
                for batch in reader.iter_batches(rows, [group], names, use_threads=False):
                    check_read(self.entry)
                    yield self._as_written(pa.Table.from_batches([batch]), names)

    def _fetch(self, names: Sequence[str], groups: Sequence[int]) -> None:
        """Arrow would ask a store for one column chunk after another."""
        if not uris.is_local(self.entry.uri):
            ranges.prefetch([(self.entry, *span) for g in groups for span in self.spans(names, g)])

    @cached_property
    def _leaves(self) -> Leaves:
        return _leaves_by_column(self.schema)

    def _leaves_of(self, names: Sequence[str]) -> Leaves:
        return {name: self._leaves[name] for name in names}

    def _as_written(self, table: pa.Table, names: Sequence[str]) -> pa.Table:
        if table.column_names != list(names):
            table = table.select(names)
        if self.hints:
            for position, name in enumerate(names):
                member = self.schema.field(name)
                if table.field(position).type != member.type:
                    table = table.set_column(position, member, cast(table[name], member.type))
        for name in set(self._julian).intersection(names):
            position = table.schema.get_field_index(name)
            rebased = _rebased(plain(table[name]), iter(self._julian[name]))
            table = table.set_column(position, table.field(name), rebased)
        return table.replace_schema_metadata(self.schema.metadata)

    @cached_property
    def _int96_unit(self) -> str:
        return _exact_int96_unit(self.entry, self.footer, glance=self.glance)

    @contextmanager
    def _reader(self, buffer: int = 0) -> Iterator[pq.ParquetFile]:
        # Without reading ahead, no thread of Arrow's is left to call into Python as it exits.
        options: dict[str, Any] = {"pre_buffer": False, "buffer_size": buffer}
        options |= {"metadata": self.footer, "coerce_int96_timestamp_unit": self._int96_unit}
        with opened(self.entry, "Parquet") as source:
            yield pq.ParquetFile(source, page_checksum_verification=True, **options)


def _leaves_by_column(schema: pa.Schema) -> Leaves:
    ends = itertools.accumulate((_width(field.type) for field in schema), initial=0)
    return dict(zip(schema.names, itertools.starmap(range, itertools.pairwise(ends)), strict=True))


def _width(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_width(kind.field(index).type) for index in range(kind.num_fields)) or 1


def _span_of(chunk: Any) -> tuple[int, int]:
    start = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]), default=0)
    return start, start + chunk.total_compressed_size


def _facts_of(footer: pq.FileMetaData, schema: pa.Schema, leaves: Leaves) -> TableStatistics:
    groups = [g for g in map(footer.row_group, range(footer.num_row_groups)) if g.num_rows]
    writer = footer.created_by or ""
    facts = TableStatistics(sum(group.num_rows for group in groups))
    for name, indices in leaves.items():
        chunks = [group.column(index) for group in groups for index in indices]
        facts.columns[name] = _column_facts(chunks, schema.field(name).type, writer)
    bounded = (column.bounds.type for column in facts.columns.values() if column.bounds)
    if "parquet-cpp" not in writer and any(map(_is_text, bounded)):
        facts.notes.append("For text, min and max are bounds: this writer may shorten them.")
    return facts


def _column_facts(chunks: list[Any], arrow_type: pa.DataType, writer: str) -> ColumnStatistics:
    facts = ColumnStatistics(size=sum(chunk.total_compressed_size for chunk in chunks))
    statistics = [chunk.statistics for chunk in chunks]
    is_ordered = pa.types.is_dictionary(arrow_type) and arrow_type.ordered
    if pa.types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    is_flat = not arrow_type.num_fields and not isinstance(arrow_type, pa.BaseExtensionType)
    if not is_flat or any(s is None for s in statistics):  # `== None` crashes pyarrow 21
        return facts
    if all(s.has_null_count for s in statistics):
        facts.nulls = sum(s.null_count for s in statistics)
    filled = [s for s in statistics if s.has_min_max or s.num_values]
    if filled and all(s.has_min_max for s in filled) and not is_ordered:
        is_signed = filled[0].physical_type[:3] in ("INT", "BOO") and "uint" not in str(arrow_type)
        if is_signed or not _OLD_WRITER.match(writer):
            facts.bounds = _bounds(filled, arrow_type)
    return facts


def _bounds(statistics: list[Any], arrow_type: pa.DataType) -> pa.Array | None:
    if pa.types.is_float16(arrow_type) or statistics[0].physical_type == "INT96":
        return None
    try:
        if pa.types.is_temporal(arrow_type):
            # Raw, because Python's datetime has neither nanoseconds nor the year 10000.
            raw = [min(s.min_raw for s in statistics), max(s.max_raw for s in statistics)]
            stored = _stored_type(statistics[0], arrow_type)
            integers = pa.array(raw, pa.int32() if stored.bit_width == 32 else pa.int64())
            return integers.view(stored).cast(arrow_type)
        pairs = [(s.min, s.max) for s in statistics]
        if not all(low <= high for low, high in pairs):  # not with NaN
            return None
        values = [min(low for low, _ in pairs), max(high for _, high in pairs)]
        if pa.types.is_floating(arrow_type):
            values[0] += 0.0  # Parquet records any zero minimum as -0.0
        return pa.array(values, arrow_type)
    except (ValueError, TypeError):  # shortened in mid-character, or below a fixed width
        return None


def _stored_type(statistics: Any, arrow_type: pa.DataType) -> pa.DataType:
    if pa.types.is_date(arrow_type):
        return pa.date32()
    if pa.types.is_duration(arrow_type):
        return arrow_type
    described = str(statistics.logical_type)
    unit = "ms" if "milli" in described else "us" if "micro" in described else "ns"
    if pa.types.is_timestamp(arrow_type):
        return pa.timestamp(unit, arrow_type.tz)
    return pa.time32(unit) if unit == "ms" else pa.time64(unit)


def _is_text(arrow_type: pa.DataType) -> bool:
    return "string" in str(arrow_type) or "binary" in str(arrow_type)


def _cheap_to_preview(footer: pq.FileMetaData, leaves: Leaves, size: int) -> list[str]:
    """The columns whose first rows fit a budget. A first row costs its whole dictionary page."""
    if size < _LARGE_FILE_BYTES or not footer.num_row_groups:
        return list(leaves)
    group = footer.row_group(0)
    costs = {name: sum(_cost(group.column(i)) for i in some) for name, some in leaves.items()}
    spent, affordable = 0, set[str]()
    for name in sorted(leaves, key=costs.__getitem__):
        spent += costs[name]
        if spent <= _PREVIEW_BYTES or not affordable:
            affordable.add(name)
    return [name for name in leaves if name in affordable]


def _cost(chunk: Any) -> int:
    first_page = chunk.total_compressed_size * 20_000 // max(chunk.num_values, 1)
    return int(chunk.data_page_offset - _span_of(chunk)[0] + min(first_page, _DATA_PAGE_BYTES))


def _exact_int96_unit(entry: Entry, footer: pq.FileMetaData, *, glance: bool) -> str:
    """Arrow's nanoseconds wrap outside 1677 to 2262, so only a file that has some gets them."""
    paths = [leaf.path for leaf in footer.schema if leaf.physical_type == "INT96"]
    if not paths or _SPARK_KEY in (footer.metadata or {}):
        return "us"
    has_nanos = has_far_years = False
    with opened(entry, "Parquet") as source:
        options = {"metadata": footer, "pre_buffer": False, "buffer_size": 2**18}
        readers = [
            pq.ParquetFile(source, coerce_int96_timestamp_unit=unit, **options).iter_batches(
                1024 if glance else 2**16, columns=paths, use_threads=False
            )
            for unit in ("ns", "us")
        ]
        for batches in itertools.islice(zip(*readers, strict=True), 1 if glance else None):
            for fine, coarse in zip(*(_ticks(b.to_struct_array()) for b in batches), strict=True):
                is_far = pc.greater_equal(pc.abs(coarse), 2**63 // 1000)
                is_fine = pc.and_not(pc.not_equal(fine, pc.multiply(coarse, 1000)), is_far)
                has_far_years |= bool(pc.any(is_far).as_py())
                has_nanos |= bool(pc.any(is_fine).as_py())
    if has_nanos and has_far_years and not glance:
        loss = "has both nanoseconds and years outside 1677 to 2262; the nanoseconds are dropped"
        warn_caller(f"{uris.redacted(entry.uri)} {loss}", LossyConversionWarning)
    return "ns" if has_nanos and not has_far_years else "us"


def _ticks(array: pa.Array) -> Iterator[pa.Array]:
    times = (leaf for leaf in leaves(array) if pa.types.is_timestamp(leaf.type))
    return (leaf.cast(pa.int64()) for leaf in times)


def _julian_columns(footer: pq.FileMetaData, schema: pa.Schema) -> dict[str, list[bool]]:
    """Those whose early days Spark has written in its legacy calendar, and in which leaves."""
    marks = footer.metadata or {}
    version = marks.get(b"org.apache.spark.version", b"3")
    is_legacy = b"org.apache.spark.legacyDateTime" in marks or version.startswith(b"2.")
    # Up to Spark 3.0, one mark served for INT96 too.
    has_one_mark = version.startswith((b"2.", b"3.0."))
    has_legacy_int96 = b"org.apache.spark.legacyINT96" in marks or (is_legacy and has_one_mark)
    if not (is_legacy or has_legacy_int96):
        return {}

    def is_julian(leaf: Any) -> bool:
        if leaf.physical_type == "INT96":
            return has_legacy_int96
        logical = json.loads(leaf.logical_type.to_json())
        is_instant = logical["Type"] == "Timestamp" and logical["isAdjustedToUTC"]
        return is_legacy and bool(logical["Type"] == "Date" or is_instant)

    flags = {
        name: [is_julian(footer.schema.column(index)) for index in indices]
        for name, indices in _leaves_by_column(schema).items()
    }
    return {name: some for name, some in flags.items() if any(some)}


def _rebased(array: pa.Array, is_julian: Iterator[bool]) -> pa.Array:
    """`is_julian` answers for each leaf in turn."""
    if not array.type.num_fields:
        return _gregorian(array) if next(is_julian) else array
    if pa.types.is_struct(array.type):
        members = [_rebased(member, is_julian) for member in array.flatten()]
        mask = array.is_null() if array.null_count else None  # a map's entries may have none
        return pa.StructArray.from_arrays(members, fields=list(array.type), mask=mask)
    items = _rebased(array.values, is_julian)
    own = array.buffers()[: array.type.num_buffers]
    return pa.Array.from_buffers(array.type, len(array), own, -1, array.offset, [items])


def _gregorian(times: pa.Array) -> pa.Array:
    """Moves each Julian day to the day that has its date in the proleptic Gregorian calendar."""
    per_day = 1 if times.type == pa.date32() else 86_400 * TICKS_PER_SECOND[times.type.unit]
    ticks = times.view(pa.int32() if per_day == 1 else pa.int64())
    days = ticks.fill_null(0).to_numpy().astype("i8") // per_day
    # Years start in March here, so that a leap day is the last of one.
    years, quarter_days = np.divmod(4 * (days + 719_470) + 3, 1461)
    months, fifth_days = np.divmod(5 * (quarter_days // 4) + 2, 153)
    first = ((years - 1970) * 12 + months + 2).astype("M8[M]").astype("M8[D]").astype("i8")
    shift = np.where(days < _FIRST_GREGORIAN_DAY, first + fifth_days // 5 - days, 0)
    return pc.add(ticks, pa.array(shift * per_day, ticks.type)).view(times.type)
