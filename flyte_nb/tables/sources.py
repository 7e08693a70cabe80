"""Stored bytes as streams for Arrow's readers."""

import contextvars
import io
from typing import Any

import pyarrow as pa

from flyte_nb.storage import store, uris
from flyte_nb.storage.store import Entry


def open_for_arrow(entry: Entry) -> Any:
    if uris.is_local(entry.uri):
        with store.open_read(entry.uri) as stream:  # has the access checks and the short errors
            return pa.OSFile(stream.name)  # Arrow's own, which it reads without the GIL
    # A web server may not state a size or honour a range, which fsspec copes with.
    is_web = uris.protocol_of(entry.uri) in ("http", "https")
    return store.open_read(entry.uri) if is_web else _Ranges(entry)


class _Ranges(io.RawIOBase):
    """One request per read and none on opening, since the listing has told the size."""

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._position = 0
        self._caller = contextvars.copy_context()  # Arrow reads from its own threads

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._entry.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start, last = self._position, self._entry.size
        end = last if size < 0 else min(start + size, last)
        data = self._caller.copy().run(store.read_range, self._entry.uri, start, end)
        self._position += len(data)
        return data
