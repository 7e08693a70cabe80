"""DuckDB, set up to stay small and to touch nothing that it was not handed."""

import contextvars
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import duckdb
import duckdb.sqltypes
import pyarrow as pa

from flyte_nb.storage import transfer, uris

Connection: TypeAlias = duckdb.DuckDBPyConnection
Type: TypeAlias = duckdb.sqltypes.DuckDBPyType
Error = duckdb.Error
_GLOB = re.compile(r"[*?\[]|::")  # DuckDB or fsspec would interpret these in a path


def connect(readable: Sequence[str] = (), memory: str = "200MB") -> Connection:
    spill = transfer.scratch_path("spill").removesuffix("/spill")
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": memory,
            "temp_directory": spill,
            "threads": min(pa.cpu_count(), 4),  # each thread needs its share of that memory
        }
    )
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    connection.execute("SET arrow_lossless_conversion = false")
    connection.execute("SET allowed_paths = ?", [list(readable)])
    connection.execute("SET enable_external_access = false")
    return connection


def can_open(uri: str) -> bool:
    return uris.is_local(uri) and not _GLOB.search(uris.absolute(uri))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def streamed(
    connection: Connection, name: str, schema: pa.Schema, batches: Iterator[pa.RecordBatch]
) -> Iterator[None]:
    """Offer batches as a table that can be scanned once. Their errors come out as they are."""
    caller = contextvars.copy_context()  # DuckDB pulls from its own threads
    failures: list[BaseException] = []

    def pull() -> Iterator[pa.RecordBatch]:
        try:
            while (batch := caller.run(next, batches, None)) is not None:
                yield batch
        except BaseException as failure:
            failures.append(failure)

    connection.register(name, pa.RecordBatchReader.from_batches(schema, pull()))
    yield
    connection.unregister(name)
    if failures:
        raise failures[0]
