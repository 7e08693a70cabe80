"""Parts of one version of a file. What comes from a bucket is kept, and not fetched twice."""

import contextvars
import io
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import IO, Any, TypeVar

from cachetools import LRUCache
from fsspec.spec import AbstractBufferedFile

from flyte_nb.concurrency.threads import concurrently, wait
from flyte_nb.errors import StorageError
from flyte_nb.storage import access, store, uris
from flyte_nb.storage.filesystems import family_of
from flyte_nb.storage.store import Entry


class SeekableReader(io.RawIOBase):
    def __init__(self, size: int) -> None:
        self._size = size
        self._position = 0
        self._caller = contextvars.copy_context()  # Arrow reads from its own threads

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a position before the start")
        self._position = position
        return position


T = TypeVar("T")
R = TypeVar("R")

CACHE_BYTES = 256 * 2**20
_BLOCK_BYTES = 64 * 1024
_SMALL_FILE_BLOCKS = 4  # cheaper whole than in two requests
_BLOCKS_PER_REQUEST = 64
_REQUESTS_AT_ONCE = 48

# An entry holds its file's version, so a file that has changed has other blocks.
Block = tuple[Entry, int]

_cache = LRUCache[Block, bytes](CACHE_BYTES, getsizeof=lambda data: len(data) + 512)
_on_the_way: dict[Block, Future[None]] = {}
_confirmed = LRUCache[Entry, float](1024)  # when a store last served this version
_lock = threading.Lock()


def read_range(entry: Entry, start: int, end: int) -> bytes:
    """Bytes of the version that `entry` describes, or `ChangedDataError` if that is gone."""
    if not _is_cacheable(entry):
        return store.read_span(entry, start, end)
    wanted = _blocks_of(entry, start, end)
    found = _fetch(wanted)
    offset = start - wanted[0][1] * _BLOCK_BYTES if wanted else 0
    return b"".join(found[block] for block in wanted)[offset : offset + end - start]


def prefetch(spans: Iterable[tuple[Entry, int, int]]) -> None:
    """Fetch ranges at once that are about to be read in turn, as far as the cache can hold them."""
    blocks = (block for span in spans if _is_cacheable(span[0]) for block in _blocks_of(*span))
    _fetch(list(itertools.islice(dict.fromkeys(blocks), CACHE_BYTES // _BLOCK_BYTES // 4)))


def confirmed_since(entry: Entry, moment: float) -> bool:
    """Whether a request sent after this `time.monotonic` found the file unchanged."""
    with _lock:
        return _confirmed.get(entry._replace(name=""), 0) > moment


def at_once(read: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """For reads that mostly wait for a store's answer."""
    return concurrently(read, items, at_once=_REQUESTS_AT_ONCE)


def is_in_a_bucket(uri: str) -> bool:
    return uris.protocol_of(uri) not in ("file", "local", "memory", "http", "https")


def _is_cacheable(entry: Entry) -> bool:
    """A web server's dates are too coarse to tell versions apart."""
    return bool(entry.version) and is_in_a_bucket(entry.uri)


def _blocks_of(entry: Entry, start: int, end: int) -> list[Block]:
    access.check(entry.uri)  # the cache is shared by readers with other rights
    end, nameless = min(end, entry.size), entry._replace(name="")
    if start >= end:
        return []
    if entry.size <= _SMALL_FILE_BLOCKS * _BLOCK_BYTES:
        start, end = 0, entry.size
    return [(nameless, index) for index in range(start // _BLOCK_BYTES, -(-end // _BLOCK_BYTES))]


def _fetch(wanted: list[Block]) -> dict[Block, bytes]:
    """Requests the blocks that are neither kept nor on their way to another thread."""
    arrived = Future[None]()
    with _lock:
        found = {block: _cache[block] for block in wanted if block in _cache}
        awaited = {b: _on_the_way[b] for b in wanted if b in _on_the_way and b not in found}
        missing = sorted(block for block in wanted if block not in found and block not in awaited)
        _on_the_way.update(dict.fromkeys(missing, arrived))
    try:
        for blocks in at_once(_request_run, _runs(missing)):
            found |= blocks
    finally:
        with _lock:
            for block in missing:
                del _on_the_way[block]
        arrived.set_result(None)
    for arrival in awaited.values():
        wait(arrival)
    return found | _fetch(list(awaited)) if awaited else found


def _runs(blocks: list[Block]) -> list[list[Block]]:
    runs: list[list[Block]] = []
    for entry, index in blocks:
        if runs and runs[-1][-1] == (entry, index - 1) and len(runs[-1]) < _BLOCKS_PER_REQUEST:
            runs[-1].append((entry, index))
        else:
            runs.append([(entry, index)])
    return runs


def _request_run(run: list[Block]) -> dict[Block, bytes]:
    entry, start = run[0][0], run[0][1] * _BLOCK_BYTES
    end = min(start + len(run) * _BLOCK_BYTES, entry.size)
    sent, data = time.monotonic(), store.read_span(entry, start, end)
    store.check_size(entry._replace(size=end), start + len(data))
    blocks = {b: data[i * _BLOCK_BYTES : (i + 1) * _BLOCK_BYTES] for i, b in enumerate(run)}
    with _lock:
        _cache.update(blocks)
        _confirmed[entry] = sent
    return blocks


class RangeReader(SeekableReader):
    """One request per read and none on opening, since the listing has told the size."""

    def __init__(self, entry: Entry) -> None:
        super().__init__(entry.size)
        self._entry = entry

    def read(self, size: int = -1) -> bytes:
        start, last = self._position, self._entry.size
        end = last if size < 0 else min(start + size, last)
        data = self._caller.copy().run(read_range, self._entry, start, end)
        self._position += len(data)
        return data


@contextmanager
def reading(uri: str, **cache: Any) -> Iterator[IO[bytes]]:
    """A stream of one version of a file. `cache` holds fsspec's choice of read buffering."""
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
