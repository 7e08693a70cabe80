"""What decides a query, as a DuckDB relation of c0, c1, … and each row's number.

The positional names keep users' column names out of the SQL altogether.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.storage import access, uris
from flyte_nb.tables import arrow_types, duck
from flyte_nb.tables.cell_text import text_column
from flyte_nb.tables.formats.parquet.file import ParquetFile
from flyte_nb.tables.stored import StoredTable

_ALIKE_IN_DUCKDB = (pa.float32(), pa.float64(), pa.bool_())
_DUCKDBS_OWN_COLUMNS = {"file_row_number", "file_index"}


class ScanKey(NamedTuple):
    """A column's values, the text that is shown for them, or their places among `categories`."""

    field: pa.Field
    as_text: bool = False
    categories: pa.Array | None = None

    def of(self, column: pa.ChunkedArray) -> pa.Array:
        if self.as_text:
            return text_column(column, self.field)
        values = arrow_types.comparable(column)
        return values if self.categories is None else pc.index_in(values, self.categories)


@contextmanager
def scanning(table: StoredTable, keys: Sequence[ScanKey], memory: str) -> Iterator[duck.Connection]:
    """A connection in which ``t`` can be scanned once."""
    if found := _for_duckdb(table, keys):
        with duck.connect(found[0], memory) as connection:
            _offer_files(connection, table, *found)
            yield connection
    else:
        with duck.connect(memory=memory) as connection, offer_rows(connection, "t", table, keys):
            yield connection


def _for_duckdb(table: StoredTable, keys: Sequence[ScanKey]) -> tuple[list[str], list[int]] | None:
    """The files and the keys' positions in them, if DuckDB's reader finds the true values there.

    It is several times faster than ours, but it expands globs, folds names and rounds times.
    """
    if not (table.parts and keys and all(map(_is_plain, keys))):
        return None
    origins = [part.origin([key.field.name for key in keys]) for part in table.parts]
    files = [part for part, _ in origins if isinstance(part, ParquetFile)]
    if len(files) < len(origins) or not all(duck.can_open(file.entry.uri) for file in files):
        return None
    schema, names = files[0].schema, origins[0][1]
    folded = {name.lower() for name in schema.names} - _DUCKDBS_OWN_COLUMNS
    if len(folded) < len(schema) or not all(file.schema.equals(schema) for file in files):
        return None
    if not set(names) <= set(schema.names):
        return None
    for file in files:
        access.check(file.entry.uri)
    return [uris.absolute(f.entry.uri) for f in files], list(map(schema.get_field_index, names))


def _is_plain(key: ScanKey) -> bool:
    kind = key.field.type.value_type if pa.types.is_dictionary(key.field.type) else key.field.type
    is_alike = pa.types.is_integer(kind) or arrow_types.is_text(kind) or kind in _ALIKE_IN_DUCKDB
    return is_alike and not key.as_text and key.categories is None


def _offer_files(
    connection: duck.Connection, table: StoredTable, paths: list[str], positions: list[int]
) -> None:
    starts = [0, *itertools.accumulate(sum(part.group_rows) for part in table.parts)]
    start = f"{starts}[file_index::BIGINT + 1] + " if len(paths) > 1 else ""
    picked = [f"#{position + 1} AS c{i}" for i, position in enumerate(positions)]
    connection.execute("SET VARIABLE paths = ?", [paths])
    connection.execute(
        f"CREATE VIEW t AS SELECT {', '.join(picked)}, {start}file_row_number AS number "
        "FROM read_parquet(getvariable('paths'), hive_partitioning = false, can_have_nan = true)"
    )


@contextmanager
def offer_rows(
    connection: duck.Connection, name: str, table: StoredTable, keys: Sequence[ScanKey]
) -> Iterator[None]:
    """Streams the keys through our own reader, which reaches any store and any format."""
    columns = [key.field.name for key in keys]

    def batch(rows: pa.Table, start: int) -> pa.RecordBatch:
        arrays = {f"c{i}": key.of(rows[key.field.name]) for i, key in enumerate(keys)}
        return pa.record_batch(arrays | {"number": np.arange(start, start + len(rows), dtype="i8")})

    def batches() -> Iterator[pa.RecordBatch]:
        start = 0
        for piece in table.stream(columns):
            yield batch(piece.table, start)
            start += len(piece.table)

    with duck.streamed(connection, name, batch(table.empty(columns).table, 0).schema, batches()):
        yield
