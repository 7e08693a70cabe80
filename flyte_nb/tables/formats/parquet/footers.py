"""What a Parquet footer says about its columns, without reading a row."""

import itertools
import re
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from flyte_nb.tables.parts import ColumnStatistics, TableStatistics

Leaves = dict[str, range]  # the physical columns that each named one is made of

_LARGE_FILE_BYTES = 64 * 2**20
_PREVIEW_BYTES = 3 * 2**20
_DATA_PAGE_BYTES = 256 * 1024
# These ordered all bytes and integers as signed, and let NaN into the bounds of floats.
_OLD_WRITER = re.compile(r"parquet-mr( version 1\.\d\.| \(|$)|parquet-cpp version 1\.[0-2]\.|$")


def leaves_by_column(schema: pa.Schema) -> Leaves:
    ends = itertools.accumulate((_width(field.type) for field in schema), initial=0)
    return dict(zip(schema.names, itertools.starmap(range, itertools.pairwise(ends)), strict=True))


def _width(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_width(kind.field(index).type) for index in range(kind.num_fields)) or 1


def span_of(chunk: Any) -> tuple[int, int]:
    start = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]), default=0)
    return start, start + chunk.total_compressed_size


def facts_of(footer: pq.FileMetaData, schema: pa.Schema, leaves: Leaves) -> TableStatistics:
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


def cheap_to_preview(footer: pq.FileMetaData, leaves: Leaves, size: int) -> list[str]:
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
    return int(chunk.data_page_offset - span_of(chunk)[0] + min(first_page, _DATA_PAGE_BYTES))
