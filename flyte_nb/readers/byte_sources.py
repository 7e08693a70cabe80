"""Runs of bytes that are read only when asked for: in a file, in memory, or compressed."""

import abc
import functools
import threading
from collections.abc import Callable
from typing import Any

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.storage.ranges import SeekableReader, read_range
from flyte_nb.storage.store import Entry

UNPACKED_BYTES = 128 * 2**20
_KEPT_BYTES = 16 * 2**20
_FIRST_READ = 2 * 1024
_REMOTE_JUMP = 64 * 1024  # a bucket is read in blocks
_LONGEST_READ = 2**20


class TooLargeError(UnreadableDataError):
    """A reader came to one of its bounds. The data may well be sound."""


class ByteSource(abc.ABC):
    # Of a compressed stream, the size is only the most that would be unpacked.
    size: int
    # The size of the compressed bytes that it comes from, if it does.
    packed_size = 0
    # What a read at a new place counts for, however little it asks.
    jump_bytes = _FIRST_READ

    @abc.abstractmethod
    def read(self, start: int, end: int) -> bytes:
        """Fewer bytes, if it ends first."""

    @property
    def is_packed(self) -> bool:
        """Whether reading any byte means unpacking all that come before it."""
        return self.packed_size > 0

    def plausible(self, limit: int, at_least: int, per_byte: int = 100) -> int:
        """`limit`, or less if this is unpacked from few bytes, so that a small file stays cheap."""
        return min(limit, max(at_least, per_byte * self.packed_size)) if self.is_packed else limit

    def exactly(self, start: int, end: int) -> bytes:
        data = self.read(start, end)
        if len(data) < end - start:
            raise cut_short()
        return data

    def length(self, limit: int) -> int:
        """Its true size, or `limit` if that is less."""
        return min(self.size, limit)

    def part(self, start: int, size: int) -> "ByteSource":
        return Subspan(self, lambda: start, size)


def cut_short() -> UnreadableDataError:
    return UnreadableDataError("the file ends too soon: it was cut short")


class InMemory(ByteSource):
    def __init__(self, data: bytes) -> None:
        self._data, self.size = data, len(data)

    def read(self, start: int, end: int) -> bytes:
        return self._data[start:end]


class Stored(ByteSource):
    def __init__(self, entry: Entry) -> None:
        self._entry, self.size = entry, entry.size
        if not uris.is_local(entry.uri):
            self.jump_bytes = _REMOTE_JUMP

    def read(self, start: int, end: int) -> bytes:
        return read_range(self._entry, start, min(end, self.size))


class Subspan(ByteSource):
    """Finding where it starts may take a read, so that waits too."""

    def __init__(self, whole: ByteSource, find_start: Callable[[], int], size: int) -> None:
        self._whole, self._start = whole, functools.cache(find_start)
        self.size, self.packed_size, self.jump_bytes = size, whole.packed_size, whole.jump_bytes

    def length(self, limit: int) -> int:
        return max(0, self._whole.length(self._start() + min(limit, self.size)) - self._start())

    def read(self, start: int, end: int) -> bytes:
        return self._whole.read(self._start() + start, self._start() + min(end, self.size))


class Unpacked(ByteSource):
    """What a decompressing stream gives. The latest is kept, and going further back starts over."""

    def __init__(
        self, source: ByteSource, unpack: Callable[["Stream"], Any], size: int = 2**62
    ) -> None:
        self._stream, self.size = functools.cache(lambda: unpack(Stream(source))), size
        self.packed_size = source.packed_size or source.size
        self._kept, self._end = bytearray(), 0
        self._lock = threading.Lock()

    def read(self, start: int, end: int) -> bytes:
        with self._lock:
            if start < self._end - len(self._kept):
                self._stream.cache_clear()
                self._kept, self._end = bytearray(), 0
            self._advance(start, min(end, self.size))
            first = self._end - len(self._kept)
            data = bytes(memoryview(self._kept)[start - first : max(start, end) - first])
            del self._kept[:-_KEPT_BYTES]
            return data

    def length(self, limit: int) -> int:
        with self._lock:
            self._advance(limit, min(limit, self.size))
            return min(self._end, limit)

    def _advance(self, keep_from: int, end: int) -> None:
        while self._end < end and (chunk := self._unpack(end - self._end)):
            self._kept += chunk
            self._end += len(chunk)
            del self._kept[: -max(_KEPT_BYTES, self._end - keep_from)]

    def _unpack(self, wanted: int) -> bytes:
        if self._end >= UNPACKED_BYTES:
            raise TooLargeError(f"only the first {UNPACKED_BYTES >> 20} MiB are ever unpacked")
        try:
            return bytes(self._stream().read(min(wanted, _LONGEST_READ)))
        except FlyteNbError:
            raise
        except Exception as error:  # each library has errors of its own
            raise UnreadableDataError(f"it cannot be unpacked: {error}") from None


class Stream(SeekableReader):
    """A span as a file. It reads ahead, but little after a jump, and no more than `allowance`."""

    def __init__(self, span: ByteSource, allowance: float = float("inf")) -> None:
        super().__init__(span.size)
        self.span, self.allowance = span, allowance
        self._buffered_at = 0
        self._buffer = b""

    def read(self, size: int | None = -1) -> bytes:
        size = self.span.size - self._position if size is None or size < 0 else size
        start = self._position - self._buffered_at
        if start < 0 or start + size > len(self._buffer):
            self._fill(size)
            start = 0
        data = self._buffer[start : start + size]
        self._position += len(data)
        return data

    def skip(self, size: int) -> ByteSource:
        """The next bytes, unread."""
        if self._position + size > self.span.size:
            raise cut_short()
        start = self._position - self._buffered_at
        self._position += size
        if start >= 0 and start + size <= len(self._buffer):
            return InMemory(self._buffer[start : start + size])
        if self.span.is_packed:
            self._spend(size)
        return self.span.part(self._position - size, size)

    def _fill(self, size: int) -> None:
        offset = self._position - self._buffered_at
        goes_on = 0 <= offset <= len(self._buffer)
        kept = self._buffer[offset:] if goes_on else b""
        ahead = min(2 * len(self._buffer), _LONGEST_READ, self.allowance) if goes_on else 0
        start = self._position + len(kept)
        end = min(max(self._position + size, start + max(int(ahead), _FIRST_READ)), self.span.size)
        self._spend(max(end - start, 0 if goes_on else self.span.jump_bytes))
        self._buffer = kept + self._caller.copy().run(self.span.read, start, end)
        self._buffered_at = self._position

    def _spend(self, size: int) -> None:
        self.allowance -= size
        if self.allowance < 0:
            raise TooLargeError("it is too large to be read for this view")
