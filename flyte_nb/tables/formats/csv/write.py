"""Writing CSV that the SDKs read as well as it can be read without types."""

from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from flyte_nb.tables import arrow_types
from flyte_nb.tables.parts import BATCH_ROWS
from flyte_nb.wire.hints import Hints
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import concurrently

_PANDAS_NULLS = ("", "NA", "NULL", "#N/A N/A", "-1.#QNAN")
_ROWS_PER_STEP = 32 * 1024


def write_csv(table: pa.Table, stream: IO[bytes]) -> Hints:
    text = pa.table([_as_written(column) for column in table.columns], table.column_names)
    names = pa.array(table.column_names, pa.large_string())
    hints: Hints = {
        "widest": sum(map(_widest, table.columns)) + sum(map(len, table.column_names)) * 8,
        "multiline": any(map(_may_break_lines, [*text.columns, pa.chunked_array([names])])),
    }
    if text.num_columns == 1 and text[0].null_count:
        text, hints["null"] = _without_blank_lines(text)
    elif not text.num_columns:
        text = pa.table({"": pa.nulls(0)})  # pandas refuses a file without a header
    _write_rows(text, stream)
    return hints


def parsed_type(arrow_type: pa.DataType) -> pa.DataType:
    value_type = arrow_types.plain_type(arrow_type)
    if pa.types.is_duration(value_type):
        return pa.int64()
    is_odd_decimal = pa.types.is_decimal(value_type) and not pa.types.is_decimal128(value_type)
    if arrow_types.is_text(value_type) or is_odd_decimal:
        return pa.large_string()
    return pa.float32() if pa.types.is_float16(value_type) else value_type


def _without_blank_lines(table: pa.Table) -> tuple[pa.Table, str | None]:
    """pandas skips blank lines, so a lone column's nulls are spelled in a way that it knows."""
    cells = table[0].cast(pa.large_string())
    unused = (text for text in _PANDAS_NULLS if not pc.any(pc.equal(cells, text)).as_py())
    spelling = next(unused, None)
    return pa.table([cells.fill_null(spelling)], table.column_names), spelling


def _write_rows(table: pa.Table, stream: IO[bytes]) -> None:
    def render(start: int) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=start == 0, batch_size=8192)
        pyarrow.csv.write_csv(table.slice(start, _ROWS_PER_STEP), sink, options)
        return sink.getvalue()

    with progress("Writing CSV", len(table), "row") as advance:
        for first in range(0, len(table) or 1, BATCH_ROWS):
            last = min(first + BATCH_ROWS, len(table))
            stream.writelines(concurrently(render, range(first, last or 1, _ROWS_PER_STEP)))
            advance(last - first)


def _as_written(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = column.cast(arrow_types.plain_type(column.type)).cast(parsed_type(column.type))
    if pa.types.is_floating(column.type) and pc.all(pc.equal(pc.floor(column), column)).as_py():
        # Arrow writes 2.0 as 2, and a reader without the sidecar would make the column integer.
        return pc.replace_substring_regex(column.cast(pa.string()), r"^(-?\d+)$", r"\1.0")
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return column.cast(pa.timestamp(column.type.unit, "UTC"))  # old offsets have seconds
    return column


def _may_break_lines(column: pa.ChunkedArray) -> bool:
    """Without line breaks in cells, Arrow can cut a file into blocks without parsing it."""
    chunks = column.chunks if column.type == pa.large_string() else []
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in chunks)
    return any(b"\n" in text or b"\r" in text for text in texts)


def _widest(column: pa.ChunkedArray) -> int:
    """An upper bound on a cell's bytes: Arrow's reader needs each row to fit a block."""
    if not arrow_types.is_text(arrow_types.plain_type(column.type)):
        return 100
    return 2 * (pc.max(pc.binary_length(column.cast(pa.large_string()))).as_py() or 0) + 3
