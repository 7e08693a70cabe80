"""Parts of one version of a file."""

import contextvars
import io

from flyte_nb.storage import store, uris
from flyte_nb.storage.backends import FileSystem, read_with
from flyte_nb.storage.store import Entry


def read_range(entry: Entry, start: int, end: int) -> bytes:
    """Raises `ChangedDataError` if the file is no longer the one that `entry` describes."""
    if start >= end:
        return b""
    if entry.version and uris.protocol_of(entry.uri) in ("s3", "s3a"):
        return read_with(entry.uri, lambda fs, path: _if_unchanged(fs, path, entry, start, end))
    data: bytes = read_with(entry.uri, lambda fs, path: fs.cat_file(path, start=start, end=end))
    store.check_unchanged(entry)
    return data


def _if_unchanged(fs: FileSystem, path: str, entry: Entry, start: int, end: int) -> bytes:
    """S3 checks the version itself, which saves a second request."""
    from fsspec.asyn import sync

    bucket, key, _ = fs.split_path(path)
    request = {"Range": f"bytes={start}-{end - 1}", "IfMatch": f'"{entry.version}"', **fs.req_kw}

    async def get() -> bytes:
        response = await fs._call_s3("get_object", Bucket=bucket, Key=key, **request)
        async with response["Body"] as body:
            return bytes(await body.read())

    try:
        data: bytes = sync(fs.loop, get)
    except OSError:
        store.check_unchanged(entry)
        raise
    return data


class RangeReader(io.RawIOBase):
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
        data = self._caller.copy().run(read_range, self._entry, start, end)
        self._position += len(data)
        return data
