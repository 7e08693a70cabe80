"""Runs as zip files. One that a stranger made is unpacked only within bounds."""

import contextlib
import dataclasses
import os
import shutil
import sys
import threading
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from flyte_nb.concurrency.progress import progress
from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.runs.records import RunRecord, RunSource
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.access import Reach
from flyte_nb.storage.filesystems import storage_errors

_FREE_BYTES = 256 * 2**20  # any zip may unpack to this much
_RATIO = 100  # and a larger one to this many times its own size
_MEMBERS = 1_000_000
_SMALL_BYTES = 16 * 2**20
# zipfile bounds what it inflates at once, but not what it gets from bzip2 or LZMA.
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_CHUNK_BYTES = 2**20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)

_unpacked: dict[store.Entry, str] = {}
_lock = threading.Lock()


@dataclasses.dataclass
class ZippedRun:
    """The run in a zip's unpacked `folder`, which reaches nothing outside that."""

    inner: RunSource
    folder: str
    location: str

    def read(self) -> RunRecord:
        reach = Reach().including([self.folder])
        return dataclasses.replace(self.inner.read(), reach=reach, location=self.location)


def is_zip(uri: str) -> bool:
    return uris.suffix_of(uri) == ".zip"


def zip_around(uri: str) -> str | None:
    """The zip that a location such as ``runs.zip/a7x9`` leads into."""
    for above in filter(is_zip, list(uris.lineage(uri))[1:]):
        with contextlib.suppress(FlyteNbError):
            if not store.info(above).is_dir:
                return above
    return None


def _bound(zip_bytes: int) -> int:
    return max(_FREE_BYTES, _RATIO * zip_bytes)


def pack(folder: str, destination: str) -> None:
    paths = [
        os.path.join(parent, name)
        for parent, folders, files in os.walk(folder)
        for name in sorted(files + folders)
    ]
    size = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
    with store.drafting(destination) as draft, storage_errors(destination, "write"):
        # Data that compresses too well would look like a zip bomb to `unpack`.
        for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
            with (
                zipfile.ZipFile(draft, "w", method, compresslevel=1) as archive,
                progress(f"Packing {uris.name_of(destination)}", len(paths), "file") as advance,
            ):
                for path in paths:
                    archive.write(path, os.path.relpath(path, folder))
                    advance(1)
            if size <= _bound(os.path.getsize(draft)):
                break


@contextlib.contextmanager
def opened(uri: str) -> Iterator[zipfile.ZipFile]:
    with store.open_read(uri) as stream:
        try:
            archive = zipfile.ZipFile(stream)
        except (*_DAMAGE, OSError):
            shown = uris.redacted(uri)
            raise UnreadableDataError(f"{shown} is not a zip file, or is cut short") from None
        yield archive


def has_any(uri: str, endings: list[str]) -> bool:
    """Whether a member's path ends in one of these."""
    wanted = tuple(f"/{ending}" for ending in endings)
    with contextlib.suppress(UnreadableDataError), opened(uri) as archive:
        names = archive.namelist()
        return any(f"/{name}".replace("\\", "/").endswith(wanted) for name in names)
    return False


def read_member(uri: str, name: str) -> bytes | None:
    """None unless it is there, whole and small."""
    with contextlib.suppress(KeyError, *_DAMAGE), opened(uri) as archive:
        member = archive.getinfo(name)
        if member.compress_type in _BOUNDED and member.file_size <= _SMALL_BYTES:
            with archive.open(member) as stream:
                return stream.read(_SMALL_BYTES)
    return None


def unpack(uri: str) -> str:
    """A local folder with the zip's contents, which lasts as long as the process."""
    entry = store.info(uri)
    with _lock:
        if not (entry.version and os.path.isdir(_unpacked.get(entry, ""))):
            unpack_into(folder := transfer.scratch_path(uri), entry)
            _unpacked[entry] = folder
        return _unpacked[entry]


def unpack_into(folder: str, entry: store.Entry, most_bytes: int = sys.maxsize) -> None:
    download = f"{folder}.download"
    try:
        os.makedirs(folder)
        if not uris.is_local(entry.uri):
            transfer.copy_file(entry.uri, download)
        with store.open_read(entry.uri if uris.is_local(entry.uri) else download) as stream:
            limit = min(_bound(entry.size), shutil.disk_usage(folder).free, most_bytes)
            _extract(stream, folder, limit, uris.redacted(entry.uri))
        store.check_unchanged(entry)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    finally:
        store.remove(download)


def _extract(stream: IO[bytes], folder: str, limit: int, shown: str) -> None:
    try:
        archive = zipfile.ZipFile(stream)
    except (*_DAMAGE, OSError):
        raise UnreadableDataError(f"{shown} is not a zip file, or is cut short") from None
    members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX/")]
    if any(member.compress_type not in _BOUNDED for member in members):
        raise UnreadableDataError(
            f"{shown} is not compressed in the usual way; unzip it and open the folder"
        )
    size = sum(member.file_size for member in members)  # zipfile reads no more than is declared
    if size > limit or len(members) > _MEMBERS:
        raise UnreadableDataError(
            f"{shown} would unpack to {size:,} bytes in {len(members):,} files; the limits for it "
            f"are {limit:,} and {_MEMBERS:,}. If you trust it, unzip it and open the folder"
        )
    targets = [_target(member, folder, shown) for member in members]
    with progress(f"Unpacking {uris.name_of(shown)}", size, "B") as advance:
        for member, target in zip(members, targets, strict=True):
            with storage_errors(shown, "unpack"):
                os.makedirs(
                    target if target.endswith("/") else os.path.dirname(target), 0o700, True
                )
                if not target.endswith("/"):
                    _extract_file(archive, member, target, advance)


def _target(member: zipfile.ZipInfo, folder: str, shown: str) -> str:
    # Older zips from Windows separate with backslashes.
    name = member.filename.replace("\\", "/") if member.create_system == 0 else member.filename
    steps = member.filename.replace("\\", "/").split("/")
    if not steps[0] or ".." in steps or steps[0][1:] == ":":
        raise UnreadableDataError(f"{shown} is refused: {name!r} leads outside its folder")
    return os.path.join(folder, name)


def _extract_file(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: str, advance: Callable[[int], None]
) -> None:
    """A link becomes a plain file."""
    try:
        with archive.open(member) as source, open(target, "wb") as copy:
            while chunk := source.read(_CHUNK_BYTES):
                copy.write(chunk)
                advance(len(chunk))
        written = time.mktime((*member.date_time, 0, 0, -1))  # which tells the order of actions
        os.utime(target, (written, written))
    except _DAMAGE as error:
        raise UnreadableDataError(f"cannot unpack {member.filename!r}: {error}") from None
