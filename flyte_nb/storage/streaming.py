"""A file as a stream that gives one version of it, or raises."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from fsspec.spec import AbstractBufferedFile

from flyte_nb.errors import StorageError
from flyte_nb.storage import store, uris
from flyte_nb.storage.ranges import read_range
from flyte_nb.storage.store import Entry
from flyte_nb.storage.store_options import family_of


@contextmanager
def reading(uri: str, **cache: Any) -> Iterator[IO[bytes]]:
    """`cache` holds fsspec's choice of read buffering."""
    entry = store.info(uri)
    if entry.is_dir:
        raise StorageError(f"cannot read {uris.redacted(uri)}: it is a folder")
    if uris.is_local(uri):
        with store.open_read(uri) as stream:
            opened = os.fstat(stream.fileno())
            yield stream
        # A file that was replaced whole is still the old one to a reader that has it open.
        if os.path.exists(stream.name) and os.path.samestat(opened, os.stat(stream.name)):
            store.check_unchanged(entry)
    elif family_of(uri) == "https":  # a web server may not state a size or honour a range
        with store.open_read(uri, **cache) as stream:
            yield stream
        store.check_unchanged(entry)
    else:
        with _OneVersion(entry, **cache) as pinned:
            yield pinned


class _OneVersion(AbstractBufferedFile):
    def __init__(self, entry: Entry, **cache: Any) -> None:
        self._entry = entry
        super().__init__(None, uris.redacted(entry.uri), size=entry.size, **cache)

    def _fetch_range(self, start: int, end: int) -> bytes:
        return read_range(self._entry, start, min(end, self._entry.size))
