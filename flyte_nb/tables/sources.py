"""One version of a stored file, as Arrow's readers take it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.storage import store, uris
from flyte_nb.storage.filesystems import storage_errors
from flyte_nb.storage.ranges import RangeReader
from flyte_nb.storage.store import Entry

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


@contextmanager
def opened(entry: Entry, what: str) -> Iterator[Any]:
    """A seekable stream. Leaving the block raises if the file has changed, whatever else failed.

    Args:
        what: The kind of file that it should be, for when Arrow finds it damaged.
    """
    try:
        with _open(entry) as stream:
            try:
                yield stream
            except (FlyteNbError, UnicodeError):
                raise
            except Exception as error:
                is_arrows = isinstance(error, pa.ArrowException) or type(error) is OSError
                if not is_arrows or getattr(error, "errno", None):
                    with storage_errors(entry.uri):
                        raise
                cause = uris.redacted(str(error).partition("\n")[0]).rstrip(".")[:300]
                raise UnreadableDataError(
                    f"{uris.redacted(entry.uri)} is not a whole {what} file: {cause}"
                ) from None
    except FlyteNbError:
        check_read(entry)
        raise
    check_read(entry)


def check_read(entry: Entry) -> None:
    """What was read so far is of the listed version. `RangeReader` sees to that by itself."""
    if not is_ranged(entry):
        store.check_unchanged(entry)


def is_ranged(entry: Entry) -> bool:
    """A web server may not state a size or honour a range, which fsspec copes with."""
    return not uris.is_local(entry.uri) and uris.protocol_of(entry.uri) not in ("http", "https")


def _open(entry: Entry) -> Any:
    if uris.is_local(entry.uri):
        with store.open_read(entry.uri) as stream:  # has the access checks and the short errors
            return pa.OSFile(stream.name)  # Arrow's own, which it reads without the GIL
    return RangeReader(entry) if is_ranged(entry) else store.open_read(entry.uri)


@contextmanager
def inflated(entry: Entry, what: str, compression: str | None = None) -> Iterator[IO[bytes]]:
    """A file from its start, decompressed as far as it is read."""
    compression = compression or COMPRESSIONS.get(uris.suffix_of(entry.uri))
    with opened(entry, compression or what) as source:
        stream = pa.input_stream(source, compression, buffer_size=2**18 if compression else 0)
        yield io.BufferedReader(stream)


def owned(data: memoryview) -> pa.Buffer:
    """Arrow's threads abort the process if they let go of Python's bytes while it exits."""
    sink = pa.BufferOutputStream()
    sink.write(data)
    return sink.getvalue()
