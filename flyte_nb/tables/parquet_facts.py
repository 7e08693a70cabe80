"""What Parquet footers say about a dataset, without reading a row."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from flyte_nb.tables.parquet_file import ParquetFile
from flyte_nb.tables.stored import ColumnFacts, Facts

_CHUNKS_TO_SUMMARISE = 20_000
_LARGE_FILE_BYTES = 64 * 2**20
_PREVIEW_BYTES = 3 * 2**20
_DATA_PAGE_BYTES = 256 * 1024


def summarise(
    files: Sequence[ParquetFile], limit: int, schema: pa.Schema, names: Sequence[str]
) -> Facts:
    seen = files[:limit]
    rows = sum(sum(file.group_rows) for file in seen)
    facts = Facts(rows if len(seen) == len(files) else None)
    if facts.rows is None:
        facts.notes.append(
            f"Partial facts: from the first {len(seen)} of {len(files):,} parts, "
            f"which hold {rows:,} rows."
        )
    if sum(len(file.group_rows) for file in seen) * len(names) > _CHUNKS_TO_SUMMARISE:
        facts.notes.append("Column statistics are left out: there are too many row groups.")
        return facts
    chunks: dict[str, list[Any]] = {name: [] for name in names}
    for file in seen:
        leaves = _leaves(file, names)
        for index, group_rows in enumerate(file.group_rows):
            group = file.footer.row_group(index)
            for leaf, name in leaves if group_rows else ():
                chunks[name].append(group.column(leaf))
    for name, found in chunks.items():
        facts.columns[name] = _column_facts(found, schema.field(name).type)
    may_truncate = "parquet-cpp" not in (seen[0].footer.created_by or "")
    if may_truncate and any(_is_text(c.bounds.type) for c in facts.columns.values() if c.bounds):
        facts.notes.append("For text, min and max are bounds: this writer may shorten them.")
    return facts


def _leaves(file: ParquetFile, names: Sequence[str]) -> list[tuple[int, str]]:
    """Each physical column's index, with the named column that it is part of."""
    present = set(names) & set(file.schema.names)
    leaves = [(index, leaf.path) for index, leaf in enumerate(file.footer.schema)]
    roots = [(index, path if path in present else path.partition(".")[0]) for index, path in leaves]
    return [(index, name) for index, name in roots if name in present]


def _column_facts(chunks: list[Any], arrow_type: pa.DataType) -> ColumnFacts:
    if not chunks:
        return ColumnFacts()
    facts = ColumnFacts(size=sum(chunk.total_compressed_size for chunk in chunks))
    statistics = [chunk.statistics for chunk in chunks]
    if pa.types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    is_flat = not arrow_type.num_fields and not isinstance(arrow_type, pa.BaseExtensionType)
    if not is_flat or any(s is None for s in statistics):  # `== None` crashes pyarrow 21
        return facts
    if all(s.has_null_count for s in statistics):
        facts.nulls = sum(s.null_count for s in statistics)
    filled = [s for s in statistics if s.has_min_max or s.num_values]
    if filled and all(s.has_min_max for s in filled):
        facts.bounds = _bounds(filled, arrow_type)
    return facts


def _bounds(statistics: list[Any], arrow_type: pa.DataType) -> pa.Array | None:
    if pa.types.is_float16(arrow_type) or statistics[0].physical_type == "INT96":
        return None
    if pa.types.is_temporal(arrow_type):
        # Raw, because Python's datetime has neither nanoseconds nor the year 10000.
        raw = [min(s.min_raw for s in statistics), max(s.max_raw for s in statistics)]
        stored = _stored_type(statistics[0], arrow_type)
        integers = pa.array(raw, pa.int32() if stored.bit_width == 32 else pa.int64())
        return integers.view(stored).cast(arrow_type)
    try:
        values = [min(s.min for s in statistics), max(s.max for s in statistics)]
        if pa.types.is_floating(arrow_type):
            values[0] += 0.0  # Parquet records any zero minimum as -0.0
        return pa.array(values, arrow_type) if values[0] <= values[1] else None  # not with NaN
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


def cheap_to_preview(file: ParquetFile, names: Sequence[str]) -> list[str]:
    """The columns whose first rows fit a budget. A first row costs its whole dictionary page."""
    if file.entry.size < _LARGE_FILE_BYTES or not file.group_rows:
        return list(names)
    costs = dict.fromkeys(names, 0)
    group = file.footer.row_group(0)
    for leaf, name in _leaves(file, names):
        chunk = group.column(leaf)
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        first_page = chunk.total_compressed_size * 20_000 // max(chunk.num_values, 1)
        costs[name] += chunk.data_page_offset - start + min(first_page, _DATA_PAGE_BYTES)
    spent, affordable = 0, set[str]()
    for name in sorted(names, key=costs.__getitem__):
        spent += costs[name]
        if spent <= _PREVIEW_BYTES or not affordable:
            affordable.add(name)
    return [name for name in names if name in affordable]
