"""A single file in any store."""

import io
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import IO, Any, Self

from flyte_nb.concurrency.loops import asynchronous, iterate_off_loop, off_loop
from flyte_nb.errors import InvalidArgumentError, entry_point
from flyte_nb.handles.blob import Blob
from flyte_nb.storage import resolver, store, transfer, uris
from flyte_nb.storage.filesystems import storage_errors
from flyte_nb.storage.uris import Location


class AsyncStream:
    """A stream whose methods are awaited and run off the event loop."""

    def __init__(self, stream: IO[Any]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]] | Any:
        member = getattr(self._stream, name)
        return asynchronous(member) if callable(member) else member

    def __aiter__(self) -> AsyncIterator[Any]:
        return iterate_off_loop(iter(self._stream))


class StreamContext:
    """Serves both ``with`` and ``async with``."""

    def __init__(self, opened: AbstractContextManager[IO[Any]]) -> None:
        self._opened = opened

    def __enter__(self) -> IO[Any]:
        return self._opened.__enter__()

    def __exit__(self, *error: Any) -> bool | None:
        return self._opened.__exit__(*error)

    async def __aenter__(self) -> AsyncStream:
        return AsyncStream(await off_loop(self.__enter__))

    async def __aexit__(self, *error: Any) -> bool | None:
        return await off_loop(self.__exit__, *error)


class File(Blob):
    """A file that travels as a blob. It is path-like, and downloads when its path is first used.

    ``File["csv"]`` puts a format in the type.

    Example:
        >>> with fnb.File("notes.txt").open("w") as stream:
        ...     print("high tide", file=stream)
        >>> Path(fnb.from_literal(fnb.to_literal(fnb.File("notes.txt")))).read_text()
        'high tide\\n'
    """

    _kind = "File"

    @classmethod
    def new_remote_file(cls, name: str | None = None, alt: str | None = None) -> Self:
        """A new location under the raw-data prefix, to `open` for writing.

        Args:
            name: The file's name.
            alt: Another bucket to use with the same prefix, or a whole other prefix.
        """
        uris.check_scheme(alt or "")
        folder = store.new_folder(alt if alt and not uris.is_relative(alt) else None)
        if alt and uris.is_relative(alt):
            scheme, _, rest = folder.partition("://")
            if not rest:
                raise InvalidArgumentError(f"alt={alt!r} names a bucket, but the prefix is local")
            folder = f"{scheme}://{alt}/{rest.partition('/')[2]}"
        if uris.is_local(folder):  # so that its path can be written to as well
            with storage_errors(folder, "write"):
                os.makedirs(uris.absolute(folder))
        default_name = ".".join(filter(None, ["data", cls._declared_format]))
        return cls._stored_at(uris.join(folder, name or default_name))

    @entry_point
    def download(self, destination: Location | None = None) -> str:
        """Fetch a remote file, or copy any file to `destination`. Returns the local path."""
        if destination is not None:
            return self._download_to(destination)
        if not (self._source or self._downloader):
            raise InvalidArgumentError(
                f"{self!r} has no remote source to download; use its path, or give a destination"
            )
        return self.__fspath__()

    def open(
        self,
        mode: str = "rb",
        cache_type: str | None = None,
        cache_options: Mapping[str, Any] | None = None,
        *,
        encoding: str = "utf-8",
        newline: str | None = None,
    ) -> StreamContext:
        """Stream the file, under ``with`` or ``async with``.

        What is written appears only when the block ends without an error. `cache_type` and
        `cache_options` choose fsspec's read buffering.
        """
        if mode.replace("b", "").replace("t", "") not in ("r", "w", "x", "a"):
            raise InvalidArgumentError(f"mode must be r, w, x or a, with b or t, not {mode!r}")

        @contextmanager
        def opened() -> Iterator[IO[Any]]:
            cache = {"cache_type": cache_type or "readahead", "cache_options": cache_options}
            with self._binary_stream(mode, cache) as stream:
                if "b" in mode:
                    yield stream
                    return
                text = io.TextIOWrapper(stream, encoding, newline=newline)
                yield text
                if not text.closed:
                    text.detach()

        return StreamContext(opened())

    def _binary_stream(self, mode: str, cache: dict[str, Any]) -> AbstractContextManager[Any]:
        from flyte_nb.storage import ranges  # which imports fsspec

        return ranges.reading(self._readable(), **cache) if "r" in mode else self._writing(mode)

    @contextmanager
    def _writing(self, mode: str) -> Iterator[IO[bytes]]:
        if self._source and uris.is_local(self._source):  # it works on a copy, which now differs
            self.path, self._source = os.fspath(self), None
        uri = resolver.destination(self if self._downloader or self._is_shared else self.uri)
        old = resolver.current_location(uri) if "a" in mode else uri
        had_data = ("w" not in mode or self.hash) and store.exists(old)
        if "x" in mode and had_data:
            raise InvalidArgumentError(f"{uris.redacted(uri)} already exists")
        with store.drafting(uri) as draft, open(draft, "wb") as stream:
            if "a" in mode and had_data:
                stream.writelines(transfer.chunks(store.info(old)))
            yield stream
        self._is_downloaded = self._downloader is not None
        if had_data:
            self.hash = None  # Flyte's cache would take the new data for the old

    def _copy(self, source: str, destination: str) -> None:
        transfer.copy_file(source, destination)


FlyteFile = File
HDF5EncodedFile = File.__class_getitem__("hdf5")
HTMLPage = File.__class_getitem__("html")
JoblibSerializedFile = File.__class_getitem__("joblib")
JPEGImageFile = File.__class_getitem__("jpeg")
PDFFile = File.__class_getitem__("pdf")
PNGImageFile = File.__class_getitem__("png")
PythonNotebook = File.__class_getitem__("ipynb")
PythonPickledFile = File.__class_getitem__("python_pickle")
SVGImageFile = File.__class_getitem__("svg")
