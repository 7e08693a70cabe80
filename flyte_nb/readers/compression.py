"""Compressed files and zip archives. Nothing is written to disk."""

import bz2
import functools
import gzip
import io
import lzma
import struct
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, cast

import filetype

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.readers.byte_sources import ByteSource, Stream, Subspan, Unpacked

HEAD_BYTES = 2048
_ENCRYPTED = 1
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field


def _with_arrow(codec: str, stream: Stream) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(pa.PythonFile(stream, "r"), codec)


_UNPACKERS: dict[str, Callable[[Any], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": functools.partial(_with_arrow, "zstd"),
    "lz4": functools.partial(_with_arrow, "lz4"),
}
# joblib's bare streams, which `filetype` does not know. Arrow's gzip also reads zlib.
_BARE: dict[bytes, Callable[[Any], Any]] = {
    **dict.fromkeys(
        (b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"), functools.partial(_with_arrow, "gzip")
    ),
    b"\x5d\x00": lzma.open,
}


class _ZippedLzma(io.RawIOBase):
    """A zip member as an ``.lzma`` file, which has no version before its options, and a size."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._header = stream, [stream.read(9)[4:] + b"\xff" * 8]

    def read(self, size: int = -1) -> bytes:
        return self._header.pop() if self._header else self._stream.read(size)


def _open_zipped_lzma(stream: Stream) -> Any:
    return lzma.open(cast(Any, _ZippedLzma(stream)))


# For these two, `zipfile` unpacks all that a read of compressed bytes holds, however much it is.
_ZIP_UNPACKERS: dict[int | None, Callable[[Any], Any]] = {
    zipfile.ZIP_BZIP2: bz2.open,
    zipfile.ZIP_LZMA: _open_zipped_lzma,
}


def plain_suffix(name: str) -> str:
    """The suffix of a name, or the one before that of a compression: ``csv`` for ``a.csv.gz``."""
    _, *suffixes = name.lower().split(".")
    packed = {*_UNPACKERS, "zstd"}
    return next((suffix for suffix in reversed(suffixes[-2:]) if suffix not in packed), "")


def bare_start(head: bytes, length: int) -> bytes:
    """The first bytes in a bare stream. Nothing if `head` only looks like one, as text may."""
    if head[:2] not in _BARE:
        return b""
    is_zlib = head.startswith(b"x")
    unpacker = zlib.decompressobj() if is_zlib else lzma.LZMADecompressor(memlimit=2**27)
    try:
        return unpacker.decompress(head, length)
    except (zlib.error, lzma.LZMAError):
        return b""


def unpacked(span: ByteSource, head: bytes, *, bare: bool = False) -> ByteSource:
    """What a compressed span holds; any other as it is. Two bytes are all that a `bare` one has."""
    unpack = _UNPACKERS.get(filetype.guess_extension(head) if head else "")
    if found := unpack or (_BARE.get(head[:2]) if bare else None):
        return Unpacked(span, found)
    return span


def zip_members(span: ByteSource, allowance: int) -> dict[str, ByteSource]:
    """The files of an archive, whose index may take `allowance` bytes."""
    stream = Stream(span, allowance)
    try:
        archive = zipfile.ZipFile(stream)
    except FlyteNbError:
        raise
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        raise UnreadableDataError("it is not a whole zip archive") from None
    stream.allowance = float("inf")

    def member(info: zipfile.ZipInfo) -> ByteSource:
        def start() -> int:
            end = info.header_offset + _LOCAL_HEADER.size
            return end + int(sum(_LOCAL_HEADER.unpack(span.exactly(info.header_offset, end))))

        stored = Subspan(span, start, info.compress_size)
        method = None if info.flag_bits & _ENCRYPTED else info.compress_type
        if method == zipfile.ZIP_STORED:
            return stored
        unpack = _ZIP_UNPACKERS.get(method, lambda _: archive.open(info))
        return Unpacked(stored, unpack, info.file_size)

    return {info.filename: member(info) for info in archive.infolist() if not info.is_dir()}
