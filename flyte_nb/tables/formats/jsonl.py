"""JSON lines: one object for each row."""

import contextlib
import io
import json
import re
from collections.abc import Sequence
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.errors import UnreadableDataError, unknown_name
from flyte_nb.storage import uris
from flyte_nb.tables import arrow_types
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.text import DescribedText, TextFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import LoadedPart, Part, Rows, slices
from flyte_nb.wire.hints import Hints
from flyte_nb.work.progress import progress

_READ_OPTIONS = ("encoding", "compression", "ignore_errors")
# Arrow's parser takes neither these, as Python writes them, nor very long lines.
_NOT_FINITE = re.compile(rb"NaN[,\]}]|Infinity[,\]}]")
_WIDEST_FOR_ARROW = 2**19
_READER = {"format": "newline_delimited", "maximum_object_size": 2**26}
_GUESSING = {
    "records": False,  # as columns, one of two keys that differ only in case would be lost
    "sample_size": -1,
    "maximum_sample_files": -1,
    # Objects become a map only where their keys are so rare that a field for each would be a waste.
    "map_inference_threshold": 2**31,
    "field_appearance_threshold": 0.01,
}
_NARROW = {pa.decimal128(38, 0): pa.int64()}
# DuckDB takes text for these types, which rounds it and drops its zone. The rest is a field's name.
_GUESSED = re.compile(r'("[^"]*")|\b(?:DATE|UUID|TIME\w*(?: WITH TIME ZONE)?)(?=[,)\[]|$)')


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
        import pyarrow.json

        types = {name: part.schema.field(name).type for name in names}
        parsed = [(name, arrow_types.with_leaves(t, _parsed_type)) for name, t in types.items()]
        if part.hints.get("strict") and part.hints["widest"] <= _WIDEST_FOR_ARROW:
            wanted = pyarrow.json.ParseOptions(pa.schema(parsed), False, "ignore")
            table = pyarrow.json.read_json(source, parse_options=wanted)
        else:
            rows = map(json.loads, io.BufferedReader(source))
            table = pa.Table.from_pylist(list(rows), pa.schema(parsed))
        return pa.table({name: _as_stored(table[name], kind) for name, kind in types.items()})

    def infer(self, files: Files, options: Options, *, glance: bool) -> Part:
        if unknown := next((name for name in options if name not in _READ_OPTIONS), None):
            raise unknown_name("read option", unknown, _READ_OPTIONS)
        return LoadedPart(partial(self._read_foreign, files, options, glance))

    def _read_foreign(self, files: Files, options: Options, glance: bool) -> Rows:
        from flyte_nb.tables import duck
        from flyte_nb.tables.formats.inferred import local_texts

        reader = {**_READER, "ignore_errors": bool(options.get("ignore_errors"))}
        try:
            with local_texts(self, files.data, options, glance=glance) as texts:
                with texts.asking("FROM read_json", reader | _GUESSING) as found:
                    (row,) = found.types
                is_record = row.id == "struct"
                guessed = row.children if is_record else [("json", row)]
                types = {n: _GUESSED.sub(lambda m: m[1] or "VARCHAR", str(t)) for n, t in guessed}
                table = texts.query("read_json", reader | {"columns": types, "records": is_record})
        except (duck.Error, UnicodeError) as error:
            raise _refusal(files, options, error) from None
        if not (is_record or len(table)):
            return Rows(pa.table({}))
        table = pa.table(list(map(_narrowed, table.columns)), table.column_names)
        mixed = [repr(name) for name, kind in types.items() if kind == "JSON"]
        notes = [f"Values of several kinds are JSON text in {', '.join(mixed[:9])}."] * bool(mixed)
        return Rows(table, notes=notes, is_whole=texts.is_whole)


def _narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """DuckDB gives integers of both signs 128 bits, which pandas would hold as decimals."""
    with contextlib.suppress(pa.ArrowInvalid):
        return column.cast(arrow_types.with_leaves(column.type, lambda t: _NARROW.get(t, t)))
    return column


def _refusal(files: Files, options: Options, error: Exception) -> UnreadableDataError:
    cause = re.sub(r' in file ".*?",?|,? [Tt]ry .*', "", str(error).partition("\n")[0])[:300]
    if isinstance(error, UnicodeError) or "UTF-" in cause:
        encoding = options.get("encoding", "UTF-8")
        cause = f"it is not {encoding}; give fnb.DataFrame read_options={{'encoding': ...}}"
    elif twin := re.search(r'Duplicate name (".*") in struct', cause):
        cause = f"the key {twin[1]} differs from another only in case; rename one of them"
    cause = re.sub(r"at byte \d+ in line", "in or just before line", cause)  # it may count one on
    return UnreadableDataError(f"cannot read {uris.redacted(files.uri)} as JSON lines: {cause}")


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
