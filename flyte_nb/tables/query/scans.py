"""Some columns of a stored table as a DuckDB relation of c0, c1, … and each row's number.

The positional names keep users' column names out of the SQL altogether.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from flyte_nb.storage import uris
from flyte_nb.tables import arrow_types, duck
from flyte_nb.tables.formats.parquet.file import ParquetFile
from flyte_nb.tables.stored import StoredTable


@contextmanager
def scanning(table: StoredTable, columns: list[str]) -> Iterator[duck.Connection]:
    """A connection in which ``t`` can be scanned once."""
    if _duckdb_reads_truly(table, columns):
        paths = [uris.absolute(member.uri) for member in table.members]
        with duck.connect(paths) as connection:
            _offer_files(connection, table, paths, columns)
            yield connection
    else:
        with duck.connect() as connection, offer_rows(connection, "t", table, columns):
            yield connection


def _duckdb_reads_truly(table: StoredTable, columns: list[str]) -> bool:
    """Its own reader is several times faster, but it expands globs and rounds times."""
    names = table.schema.names
    has_plain_paths = table.parts and all(
        isinstance(part, ParquetFile) and duck.can_open(part.entry.uri) for part in table.parts
    )
    folded = {name.lower() for name in names} - {"file_row_number", "file_index"}
    if not (has_plain_paths and len(folded) == len(names) and set(columns) <= set(names)):
        return False
    kinds = [arrow_types.plain_type(table.schema.field(name).type) for name in columns]
    is_alike = all(file.schema.equals(table.schema) for file in table.parts)
    return is_alike and all(
        pa.types.is_integer(kind)
        or arrow_types.is_text(kind)
        or kind in (pa.float32(), pa.float64(), pa.bool_())
        for kind in kinds
    )


def _offer_files(
    connection: duck.Connection, table: StoredTable, paths: list[str], columns: list[str]
) -> None:
    starts = [0, *itertools.accumulate(sum(file.group_rows) for file in table.parts)]
    start = f"{starts}[file_index::BIGINT + 1] + " if len(paths) > 1 else ""
    picked = [f"#{table.schema.names.index(name) + 1} AS c{i}" for i, name in enumerate(columns)]
    connection.execute("SET VARIABLE paths = ?", [paths])
    connection.execute(
        f"CREATE VIEW t AS SELECT {', '.join(picked)}, {start}file_row_number AS number "
        "FROM read_parquet(getvariable('paths'), hive_partitioning = false, can_have_nan = true)"
    )


@contextmanager
def offer_rows(
    connection: duck.Connection, name: str, table: StoredTable, columns: list[str]
) -> Iterator[None]:
    """Streams the columns through our own reader, which reaches any store and any format."""
    stored = table.empty(columns).table.schema
    fields = [(f"c{i}", arrow_types.comparable_type(f.type)) for i, f in enumerate(stored)]
    schema = pa.schema([*fields, ("number", pa.int64())])

    def batches() -> Iterator[pa.RecordBatch]:
        start = 0
        for piece in table.stream(columns):
            numbers = np.arange(start, start + len(piece.table), dtype=np.int64)
            arrays = [
                arrow_types.comparable(arrow_types.cast(column, field.type))
                for column, field in zip(piece.table.columns, stored, strict=True)
            ]
            yield pa.record_batch([*arrays, numbers], schema=schema)
            start += len(numbers)

    with duck.streamed(connection, name, schema, batches()):
        yield
