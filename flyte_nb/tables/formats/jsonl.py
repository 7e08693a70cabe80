"""JSON lines: one object for each row."""

import io
import json
import re
from collections.abc import Sequence
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from flyte_nb.concurrency.progress import progress
from flyte_nb.errors import unknown_name
from flyte_nb.tables import arrow_types
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.text import DescribedText, TextFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import LoadedPart, TablePart, slices
from flyte_nb.wire.hints import Hints

_READ_OPTIONS = ("encoding", "compression", "ignore_errors")
# Arrow's parser takes neither these, as Python writes them, nor very long lines.
_NOT_FINITE = re.compile(rb"NaN[,\]}]|Infinity[,\]}]")
_WIDEST_FOR_ARROW = 2**19


class JsonLines(TextFormat):
    name, title = "jsonl", "JSON lines"
    suffixes = (".jsonl", ".ndjson")

    def holds(self, arrow_type: pa.DataType) -> bool:
        if not arrow_type.num_fields:
            return super().holds(arrow_type)
        is_list = pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type)
        members = [arrow_type.field(index).type for index in range(arrow_type.num_fields)]
        # Within them, only what JSON has by itself.
        return (is_list or pa.types.is_struct(arrow_type)) and all(
            self.holds(member) and (member.num_fields or _is_native(member)) for member in members
        )

    def write_rows(self, table: pa.Table, stream: IO[bytes]) -> Hints:
        encode, widest = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode, 0
        is_strict = True
        with progress("Writing JSON lines", len(table), "row") as advance:
            for rows in slices(table, 8192):
                written = pa.table(list(map(_as_written, rows.columns)), rows.column_names)
                lines = [f"{encode(row)}\n".encode() for row in written.to_pylist()]
                widest = max([widest, *map(len, lines)])
                stream.write(text := b"".join(lines))
                is_strict = is_strict and not _NOT_FINITE.search(text)
                advance(len(rows))
        return {"widest": widest, "strict": is_strict}

    def parse(
        self, source: Any, part: DescribedText, names: Sequence[str], first: bool
    ) -> pa.Table:
        types = {name: part.schema.field(name).type for name in names}
        parsed = [(name, arrow_types.with_leaves(t, _parsed_type)) for name, t in types.items()]
        if part.hints.get("strict") and part.hints["widest"] <= _WIDEST_FOR_ARROW:
            wanted = pyarrow.json.ParseOptions(pa.schema(parsed), False, "ignore")
            table = pyarrow.json.read_json(source, parse_options=wanted)
        else:
            rows = map(json.loads, io.BufferedReader(source))
            table = pa.Table.from_pylist(list(rows), pa.schema(parsed))
        return pa.table({name: _as_stored(table[name], kind) for name, kind in types.items()})

    def infer(self, files: Files, options: Options, *, glance: bool) -> TablePart:
        if unknown := next((name for name in options if name not in _READ_OPTIONS), None):
            raise unknown_name("read option", unknown, _READ_OPTIONS)
        from flyte_nb.tables.formats.foreign_jsonl import read_foreign  # imports DuckDB

        return LoadedPart(partial(read_foreign, self, files, options, glance))


def _is_native(kind: pa.DataType) -> bool:
    return kind == _parsed_type(kind) or arrow_types.is_text(kind)


def _parsed_type(kind: pa.DataType) -> pa.DataType:
    """Times and decimals are text, and durations are counts of their unit."""
    kind = arrow_types.plain_type(kind)
    if pa.types.is_duration(kind):
        return pa.int64()
    if pa.types.is_float16(kind):
        return pa.float32()
    is_written_as_text = pa.types.is_temporal(kind) or pa.types.is_decimal(kind)
    return pa.string() if is_written_as_text or arrow_types.is_text(kind) else kind


def _as_written(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = column.cast(kind := arrow_types.plain_type(column.type))
    if pa.types.is_timestamp(kind) and kind.tz:
        column = column.cast(pa.timestamp(kind.unit, "UTC"))  # old offsets have seconds
    return column if kind.num_fields else column.cast(_parsed_type(kind))


def _as_stored(column: pa.ChunkedArray, stored: pa.DataType) -> pa.ChunkedArray:
    """Arrow casts text to a date or a time of day only by way of a timestamp."""
    kind = arrow_types.plain_type(stored)
    if pa.types.is_time(kind):
        dated = pc.binary_join_element_wise("1970-01-01", column, " ")
        return dated.cast(pa.timestamp(kind.unit)).cast(kind)
    return column.cast(pa.timestamp("s")).cast(kind) if pa.types.is_date(kind) else column
