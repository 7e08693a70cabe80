"""One version of a stored file, as Arrow's readers take it."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
from cachetools import LRUCache, cached

from flyte_nb.errors import FlyteNbError, StorageError, UnreadableDataError
from flyte_nb.storage import access, filesystems, store, transfer, uris
from flyte_nb.storage.filesystems import storage_errors
from flyte_nb.storage.ranges import RangeReader
from flyte_nb.storage.store import Entry

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".lz4": "lz4"}


@contextmanager
def opened(entry: Entry, what: str, *, in_order: bool = False) -> Iterator[Any]:
    """A seekable stream. Leaving the block raises if the file has changed, whatever else failed.

    Args:
        what: The kind of file that it should be, for when Arrow finds it damaged.
        in_order: It is only read from its start on, and need not be seekable.
    """
    try:
        with _open(entry, in_order) as stream:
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
                is_sound = isinstance(error, pa.ArrowNotImplementedError) or "decrypt" in cause
                fault = (
                    "uses what pyarrow cannot read" if is_sound else f"is not a whole {what} file"
                )
                raise UnreadableDataError(f"{uris.redacted(entry.uri)} {fault}: {cause}") from None
    except FlyteNbError:
        check_read(entry)
        raise
    check_read(entry)


def check_read(entry: Entry) -> None:
    """What was read so far is of the listed version. `RangeReader` sees to that by itself."""
    if not is_ranged(entry):
        store.check_unchanged(entry)


def is_ranged(entry: Entry) -> bool:
    """A web server may not state a size or honour a range."""
    return not uris.is_local(entry.uri) and uris.protocol_of(entry.uri) not in ("http", "https")


def _open(entry: Entry, in_order: bool) -> Any:
    if uris.is_local(entry.uri):
        with store.open_read(entry.uri) as stream:  # has the access checks and the short errors
            return pa.OSFile(stream.name)  # Arrow's own, which it reads without the GIL
    if is_ranged(entry):
        return RangeReader(entry)
    if in_order:
        return store.open_read(entry.uri, block_size=0)
    access.check(entry.uri)
    _, copy = _copy_if_needed(entry)
    return pa.OSFile(copy) if copy else store.open_read(entry.uri)


# A web server's dates cannot tell versions apart, so a copy serves only the very entry that it was
# made for. That is kept with it, so that no other gets its id.
@cached(LRUCache(8), key=id, lock=threading.Lock())
def _copy_if_needed(entry: Entry) -> tuple[Entry, str | None]:
    if entry.size and filesystems.sends_ranges(entry.uri):
        return entry, None
    if access.is_restricted() and not 0 < entry.size <= filesystems.MOST_BYTES_SKIPPED:
        raise StorageError(
            f"cannot read {uris.redacted(entry.uri)}: its server sends only whole files; "
            "download it first"
        )
    transfer.copy_file(entry.uri, copy := transfer.scratch_path(entry.uri))
    return entry, copy


@contextmanager
def inflated(entry: Entry, what: str, compression: str | None = None) -> Iterator[IO[bytes]]:
    """A file from its start, decompressed as far as it is read."""
    compression = compression or COMPRESSIONS.get(uris.suffix_of(entry.uri))
    with opened(entry, compression or what, in_order=True) as source:
        stream = pa.input_stream(source, compression, buffer_size=2**18 if compression else 0)
        yield io.BufferedReader(stream)


def owned(data: memoryview) -> pa.Buffer:
    """Arrow's threads abort the process if they let go of Python's bytes while it exits."""
    sink = pa.BufferOutputStream()
    sink.write(data)
    return sink.getvalue()
