"""CSV: ours with its types beside it, written so that the SDKs read it as well as they can."""

from collections.abc import Sequence
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.storage import settings
from flyte_nb.storage.store import Entry
from flyte_nb.tables import arrow_types
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.text import DescribedText, TextFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import BATCH_ROWS, LoadedPart, TablePart
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire.hints import Hints
from flyte_nb.wire.targets import TARGETS

_PANDAS_NULLS = ("", "NA", "NULL", "#N/A N/A", "-1.#QNAN")
_ROWS_PER_STEP = 32 * 1024


class Csv(TextFormat):
    name, title = "csv", "CSV"
    suffixes = (".csv", ".tsv")
    keeps_index = False  # as in the SDKs

    def member(self, number: str | None = None) -> str:
        return f"{number}.csv" if number else TARGETS[settings.current().target].csv_member

    def is_portable(self, files: Files, options: Options) -> bool:
        """The SDKs read only plain CSV under their own names."""
        return bool(_sdk_members(files)) and not options

    def open(self, files: Files, options: Options, *, glance: bool) -> StoredTable:
        # A folder may hold the members of both SDKs, with the same rows.
        files.data = _sdk_members(files)[:1] or files.data
        # A task without rows may leave a part without a header.
        files.data = [entry for entry in files.data if entry.size] or files.data
        return super().open(files, options, glance=glance)

    def write_rows(self, table: pa.Table, stream: IO[bytes]) -> Hints:
        return _write_csv(table, stream)

    def parse(
        self, source: Any, part: DescribedText, names: Sequence[str], first: bool
    ) -> pa.Table:
        hints, schema = part.hints, part.schema
        return pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(
                column_names=schema.names,
                skip_rows_after_names=int(first),
                block_size=max(2**20, 2 * hints["widest"]),
            ),
            pyarrow.csv.ParseOptions(
                newlines_in_values=hints.get("multiline", True), ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types={name: _parsed_type(schema.field(name).type) for name in names},
                include_columns=names,
                null_values=[hints.get("null") or ""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=hints.get("null") is not None,
            ),
        )

    def infer(self, files: Files, options: Options, *, glance: bool) -> TablePart:
        from flyte_nb.tables.formats.foreign_csv import read_foreign

        from_sdk = bool(_sdk_members(files))
        return LoadedPart(partial(read_foreign, self, files, options, from_sdk, glance))

    def end_of_rows(self, text: bytes) -> int:
        """After an odd number of quotes a line break is inside a cell."""
        end = last = max(text.rfind(b"\n"), text.rfind(b"\r") if b"\n" not in text else -1)
        quotes = text.count(b'"', 0, end)
        while quotes % 2 and end > 0:
            end, last = text.rfind(b"\n", 0, end), end
            quotes -= text.count(b'"', max(end, 0), last)
        return end + 1


def _sdk_members(files: Files) -> list[Entry]:
    names = (target.csv_member for target in TARGETS.values() if files.is_dir)
    return [files.by_name[name] for name in names if name in files.by_name]


def _write_csv(table: pa.Table, stream: IO[bytes]) -> Hints:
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


def _parsed_type(arrow_type: pa.DataType) -> pa.DataType:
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
    column = column.cast(arrow_types.plain_type(column.type)).cast(_parsed_type(column.type))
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
