"""CSV with a sidecar of hints, which brings back the types that text loses."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from flyte_nb.errors import TypeTransformerFailedError, UnreadableDataError
from flyte_nb.storage import store, uris
from flyte_nb.storage.backends import reaching
from flyte_nb.storage.store import Entry
from flyte_nb.tables import arrow_types
from flyte_nb.tables.arrow_types import cast
from flyte_nb.tables.parquet_write import check_names
from flyte_nb.tables.sources import open_for_arrow
from flyte_nb.tables.stored import BATCH_ROWS, ColumnFacts, Facts, Piece, StoredTable
from flyte_nb.wire.hints import Hints, dump_hints, parse_hints
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import checkpoint, concurrently

SIDECAR = "_flyte_nb.json"
ORIGIN = b"flyte_nb.origin"
_REQUIRED_HINTS = {"rows", "schema", "nulls", "widest", "multiline", "bytes"}
_PANDAS_NULLS = ("", "NA", "NULL", "#N/A N/A", "-1.#QNAN")
_BLOCK_BYTES = 2**20
_ROWS_PER_STEP = 32 * 1024


def fits_csv(arrow_type: pa.DataType) -> bool:
    if isinstance(arrow_type, pa.BaseExtensionType):
        return False
    value_type = arrow_types.plain_type(arrow_type)
    is_simple = value_type in (pa.bool_(), pa.null()) or pa.types.is_temporal(value_type)
    return is_simple or arrow_types.is_text(value_type) or arrow_types.is_number(value_type)


def _parsed_type(arrow_type: pa.DataType) -> pa.DataType:
    value_type = arrow_types.plain_type(arrow_type)
    if pa.types.is_duration(value_type):
        return pa.int64()
    is_odd_decimal = pa.types.is_decimal(value_type) and not pa.types.is_decimal128(value_type)
    if arrow_types.is_text(value_type) or is_odd_decimal:
        return pa.large_string()
    return pa.float32() if pa.types.is_float16(value_type) else value_type


def write_csv(table: pa.Table, folder: str, member: str, hints: Hints) -> None:
    check_names(table)
    for name, column in zip(table.column_names, table.columns, strict=True):
        _check_fits(name, column)
    hints = {
        **hints,
        "rows": len(table),
        "schema": arrow_types.schema_to_text(table.schema),
        "nulls": [column.null_count for column in table.columns],
        "widest": sum(map(_widest, table.columns)) + sum(map(len, table.column_names)) * 8,
    }
    text = pa.table([_as_written(column) for column in table.columns], table.column_names)
    names = pa.array(table.column_names, pa.large_string())
    hints["multiline"] = any(map(_may_break_lines, [*text.columns, pa.chunked_array([names])]))
    if text.num_columns == 1 and text[0].null_count:
        text, hints["null"] = _without_blank_lines(text)
    elif not text.num_columns:
        text = pa.table({"": pa.nulls(0)})  # pandas refuses a file without a header
    with store.writing(uris.join(folder, member)) as stream:
        _write_rows(text, stream)
        # The sidecar goes first: until the rows follow, the sizes disagree and reading fails.
        sidecar = dump_hints({**hints, "bytes": stream.tell()})
        stream.flush()
        store.write_bytes(uris.join(folder, SIDECAR), sidecar.encode())


def _check_fits(name: str, column: pa.ChunkedArray) -> None:
    if not fits_csv(column.type):
        culprit = str(column.type)
    elif _has_far_years(column):
        culprit = "years outside 1 to 9999"
    else:
        return
    raise TypeTransformerFailedError(f"column {name!r}: CSV cannot hold {culprit}; use Parquet")


def _has_far_years(column: pa.ChunkedArray) -> bool:
    value_type = arrow_types.plain_type(column.type)
    if not (pa.types.is_timestamp(value_type) or pa.types.is_date(value_type)):
        return False
    bounds = pa.array(pc.min_max(column.cast(value_type)).values()).drop_null()
    years = bounds.to_numpy(zero_copy_only=False).astype("datetime64[Y]").astype(int) + 1970
    return not all(1 <= year <= 9999 for year in years)


def _without_blank_lines(table: pa.Table) -> tuple[pa.Table, str | None]:
    """pandas skips blank lines, so a lone column's nulls are spelled in a way that it knows."""
    cells = table[0].cast(pa.large_string())
    unused = (text for text in _PANDAS_NULLS if not pc.any(pc.equal(cells, text)).as_py())
    spelling = next(unused, None)
    return pa.table([cells.fill_null(spelling)], table.column_names), spelling


def _write_rows(table: pa.Table, stream: Any) -> None:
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


def first_rows(member: Entry, size: int) -> bytes:
    """At most `size` bytes of a CSV file, ending where a row does."""
    lines = store.read_range(member.uri, 0, min(size, member.size)).split(b"\n")[:-1]
    quotes = itertools.accumulate(line.count(b'"') for line in lines)
    # After an odd number of quotes a line break is inside a cell.
    whole = max((index + 1 for index, count in enumerate(quotes) if count % 2 == 0), default=0)
    return b"".join(line + b"\n" for line in lines[:whole])


class OwnCsv(StoredTable):
    format = "csv"

    def __init__(self, uri: str, members: list[Entry], sidecar: Entry) -> None:
        super().__init__(uri, members)
        self._hints = parse_hints(store.read_bytes(sidecar.uri))
        if not self._hints.keys() >= _REQUIRED_HINTS:
            raise self._damaged("its hints are damaged")
        if members[0].size != self._hints["bytes"]:
            raise self._damaged(f"it has {members[0].size:,} of {self._hints['bytes']:,} bytes")

    @property
    def hints(self) -> Hints:
        return self._hints

    @cached_property
    def schema(self) -> pa.Schema:
        return arrow_types.schema_from_text(self.hints["schema"])

    def row_count(self) -> int:
        return int(self.hints["rows"])

    def facts(self, names: Sequence[str]) -> Facts:
        nulls = dict(zip(self.schema.names, self.hints["nulls"], strict=True))
        columns = {name: ColumnFacts(nulls[name]) for name in names}
        origin = (self.schema.metadata or {}).get(ORIGIN, b"").decode()
        dialect = origin or "Dialect: comma-separated, UTF-8, with stored types."
        return Facts(self.row_count(), columns, [dialect])

    def _whole(self, names: list[str]) -> list[Piece]:
        if not names or not self.row_count():
            return [self.empty(names)]
        with self._source() as source:
            table = pyarrow.csv.read_csv(source, **self._options(names))
        self._check_rows(len(table))
        return [Piece(self._typed(table), self.hints)]

    def _stream(self, names: list[str], rows: int) -> Iterator[Piece]:
        if not names or not self.row_count():
            return
        start = 0
        with self._source() as source:
            for batch in pyarrow.csv.open_csv(source, **self._options(names)):
                for table in (pa.table(batch.slice(at, rows)) for at in range(0, len(batch), rows)):
                    checkpoint()
                    yield Piece(self._typed(table), self.hints, start)
                    start += len(table)
        self._check_rows(start)

    def head(self, rows: int, names: Sequence[str]) -> pa.Table:
        """Arrow's streaming reader runs many blocks ahead, so it is given the beginning alone."""
        member, enough = self.members[0], self.hints["widest"] * (rows + 2)
        if member.size <= enough or not names:
            return super().head(rows, names)
        table = pyarrow.csv.read_csv(
            pa.py_buffer(first_rows(member, enough)), **self._options(names)
        )
        return self._typed(table.slice(0, rows))

    def _options(self, names: Sequence[str]) -> dict[str, Any]:
        return {
            "read_options": pyarrow.csv.ReadOptions(
                column_names=self.schema.names,
                skip_rows_after_names=1,
                block_size=max(_BLOCK_BYTES, 2 * self.hints["widest"]),
            ),
            "parse_options": pyarrow.csv.ParseOptions(
                newlines_in_values=self.hints["multiline"], ignore_empty_lines=False
            ),
            "convert_options": pyarrow.csv.ConvertOptions(
                column_types={name: _parsed_type(self.schema.field(name).type) for name in names},
                include_columns=names,
                null_values=[self.hints.get("null") or ""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=self.hints.get("null") is not None,
            ),
        }

    def _typed(self, table: pa.Table) -> pa.Table:
        schema = pa.schema(map(self.schema.field, table.column_names), self.schema.metadata)
        return pa.table([cast(table[column.name], column.type) for column in schema], schema=schema)

    @contextmanager
    def _source(self) -> Iterator[Any]:
        member = self.members[0]
        with open_for_arrow(member) as stream, reaching(member.uri):
            try:
                yield stream
            except pa.ArrowInvalid as error:
                raise self._damaged(str(error)[:200]) from None

    def _check_rows(self, rows: int) -> None:
        if rows != self.row_count():
            raise self._damaged(f"it has {rows:,} of {self.row_count():,} rows")

    def _damaged(self, cause: str) -> UnreadableDataError:
        return UnreadableDataError(
            f"{uris.redacted(self.members[0].uri)} is incomplete or was changed: {cause}. "
            f"If you edited it, delete the {SIDECAR} beside it"
        )
