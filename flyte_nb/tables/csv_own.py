"""Reading the CSV that we wrote, with the types that its sidecar holds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.csv

from flyte_nb.errors import UnreadableDataError
from flyte_nb.storage import store, uris
from flyte_nb.storage.backends import reaching
from flyte_nb.storage.store import Entry
from flyte_nb.tables import arrow_types
from flyte_nb.tables.arrow_types import cast
from flyte_nb.tables.csv_format import ORIGIN, SIDECAR, first_rows, parsed_type
from flyte_nb.tables.sources import open_for_arrow
from flyte_nb.tables.stored import ColumnFacts, Facts, Piece, StoredTable
from flyte_nb.wire.hints import Hints, parse_hints
from flyte_nb.work.progress import watching
from flyte_nb.work.threads import checkpoint

_REQUIRED_HINTS = {"rows", "schema", "nulls", "widest", "multiline", "bytes"}
_BLOCK_BYTES = 2**20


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
        size = self.members[0].size
        with self._source() as source, watching("Reading CSV", size, "B", source.tell):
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
                column_types={name: parsed_type(self.schema.field(name).type) for name in names},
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
