"""Reading, listing and atomically writing single objects."""

import contextlib
import datetime as dt
import math
import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import Stopped, checkpoint, concurrently, stoppable
from flyte_nb.errors import ChangedDataError, MissingDataError, StorageError, UnreadableDataError
from flyte_nb.storage import access, mappings, misses, s3, settings, uris
from flyte_nb.storage.filesystems import (
    FileSystem,
    family_of,
    filesystem,
    get_web_range,
    read_with,
    run_request,
    storage_errors,
)

# s3fs would otherwise hold ten parts of 50 MB at once.
_S3_UPLOAD = {"chunksize": 5 * 2**20, "max_concurrency": 4}
_S3_MAX_PARTS = 9000
_S3_REQUEST_BYTES = 16 * 2**20  # a larger object comes faster in several ranges at once
_SMALL_BYTES = 2**20  # what no client would fetch in several requests
DRAFT_SUFFIX = ".flyte_nb_draft"
# What fsspec's filesystems call a file's version, the most telling first.
_VERSION_KEYS = ("ETag", "generation", "etag", "Last-Modified", "mtime", "created")
_TIME_KEYS = ("LastModified", "mtime", "last_modified", "created")


class Entry(NamedTuple):
    uri: str
    name: str  # relative to the folder that was listed
    size: int
    is_dir: bool = False
    version: str = ""  # changes when the file does; empty if the store does not say


class Stat(NamedTuple):
    """What a store says of a file or a folder."""

    size: int
    written: float  # seconds since the epoch; 0 if the store does not say
    is_dir: bool = False
    version: str = ""

    def entry(self, uri: str, name: str) -> Entry:
        return Entry(uri, name, self.size, self.is_dir, self.version)


def new_folder(prefix: str | None = None) -> str:
    """A location under the raw-data prefix that nothing else will ever use."""
    chosen = settings.current()
    prefix = chosen.scratch or prefix
    if prefix is None and chosen.chosen_prefix is None:
        ignore = Path(chosen.raw_data_prefix, ".gitignore")
        if not ignore.exists():
            write_bytes(str(ignore), b"*\n")
    return uris.join(prefix or chosen.raw_data_prefix, os.urandom(16).hex())


def info(uri: str) -> Entry:
    if not uri:
        raise StorageError("the Literal has no URI")
    try:
        found = read_with(uri, _stat)
    except MissingDataError:
        misses.note_absent(uri)
        raise
    misses.note_present(uri)
    return found.entry(uri, uris.name_of(uri))


def _stat(fs: FileSystem, path: str) -> Stat:
    if "file" not in fs.protocol:
        return _remote_stat(s3.info(fs, path) if "s3" in fs.protocol else fs.info(path))
    status = os.stat(path)
    if not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
        raise OSError("it is not a regular file")  # reading a pipe or a device may never end
    return _local_stat(status)


def _local_stat(status: os.stat_result) -> Stat:
    version = f"{status.st_ino}-{status.st_mtime_ns}"
    return Stat(status.st_size, status.st_mtime, stat.S_ISDIR(status.st_mode), version)


def _remote_stat(details: dict[str, Any]) -> Stat:
    def first(keys: tuple[str, ...]) -> Any:
        value = next(filter(None, map(details.get, keys)), "")
        return value.timestamp() if isinstance(value, dt.datetime) else value

    written = first(_TIME_KEYS)
    return Stat(
        details.get("size") or 0,
        written if isinstance(written, int | float) else 0,
        details["type"] == "directory",
        str(first(_VERSION_KEYS)).strip('"'),  # a listing may leave out the quotes
    )


def check_unchanged(entry: Entry) -> None:
    """Call after reading: what was read since `entry` was made is then of one version."""
    try:
        now = info(entry.uri)
    except MissingDataError:
        raise changed(entry) from None
    if now.size != entry.size or (now.version and entry.version not in ("", now.version)):
        raise changed(entry)


def changed(entry: Entry) -> ChangedDataError:
    return ChangedDataError(f"{uris.redacted(entry.uri)} changed while it was read; read it again")


def exists(uri: str) -> bool:
    try:
        read_with(uri, _stat)
    except FileNotFoundError:
        return False
    return True


def scan(
    uri: str, *, recursive: bool = False, names_only: bool = False, enough: float = math.inf
) -> dict[str, Stat]:
    """What a folder holds, by relative name, without drafts. Every listing is made here.

    Args:
        recursive: Every file beneath it and every empty folder. Local links are followed.
        names_only: Local files are not asked for their sizes, which takes most of the time.
        enough: S3 is asked for no more names than this. Other stores cannot be stopped.
    """

    def listed(fs: FileSystem, path: str) -> dict[str, Stat]:
        if uris.is_local(uri):
            return dict(_walk(path, "", ()) if recursive else _local_level(path, names_only))
        if s3.serves(uri):
            return _beneath(path, s3.list_objects(fs, path, recursive=recursive, enough=enough))
        if recursive:
            return _beneath(path, fs.find(path, detail=True).values())
        return _beneath(path, fs.ls(path, detail=True))

    return read_with(uri, listed)


def _undrafted(folder: str) -> list[os.DirEntry[str]]:
    return [item for item in os.scandir(folder) if not item.name.endswith(DRAFT_SUFFIX)]


def _local_level(folder: str, names_only: bool) -> Iterator[tuple[str, Stat]]:
    for item in _undrafted(folder):
        is_dangling = item.is_symlink() and not os.path.exists(item)
        if names_only:
            yield item.name, Stat(0, 0, not is_dangling and item.is_dir())
        else:
            yield item.name, _local_stat(os.stat(item, follow_symlinks=not is_dangling))


def _walk(folder: str, relative: str, ancestors: tuple[str, ...]) -> Iterator[tuple[str, Stat]]:
    real = os.path.realpath(folder)
    if real in ancestors:
        raise StorageError(f"{folder} is a link to a folder that contains it")
    access.check(folder)
    items = _undrafted(folder)
    if relative and not items:
        yield relative.removesuffix("/"), Stat(0, 0, is_dir=True)
    for item in items:
        path = uris.join(folder, item.name)
        if item.is_dir():
            yield from _walk(path, f"{relative}{item.name}/", (*ancestors, real))
            continue
        if item.is_symlink():
            access.check(path)
        with storage_errors(path):
            yield relative + item.name, _local_stat(os.stat(path))


def _beneath(path: str, listing: Iterable[dict[str, Any]]) -> dict[str, Stat]:
    """A key that ends in a slash marks a folder, which counts only if nothing is listed in it."""
    found: dict[str, Stat] = {}
    markers: list[str] = []
    for details in listing:
        key = details["name"].removeprefix(path.rstrip("/"))[1:]
        if not (name := key.rstrip("/")) or f"{DRAFT_SUFFIX}/" in f"{name}/":
            continue
        if name != key or details["type"] == "directory":
            markers.append(name)
        else:
            found[name] = _remote_stat(details)
    names = [*found, *markers] if markers else []
    parents = {folder for name in names for folder in list(uris.lineage(name))[1:]}
    taken = parents | {name for name, file in found.items() if file.size}  # a key may be both
    return found | {name: Stat(0, 0, is_dir=True) for name in markers if name not in taken}


def entries_of(uri: str, found: dict[str, Stat]) -> list[Entry]:
    """What `scan` found in a folder, sorted by name."""
    folder = uris.absolute(uri)
    return [found[name].entry(uris.join(folder, name), name) for name in sorted(found)]


def list_folder(uri: str) -> list[Entry]:
    return entries_of(uri, scan(uri))


def list_tree(uri: str, *, empty_folders: bool = False) -> list[Entry]:
    found = entries_of(uri, scan(uri, recursive=True))
    return [entry for entry in found if empty_folders or not entry.is_dir]


def list_files(uri: str) -> dict[str, Stat]:
    """A recursive `scan` for files, to be made by the thousand, as for a Flyte 2 run's shards.

    From S3 they come without versions, and a folder's marker may pass for an empty file.
    """
    with progress(f"Listing {uris.name_of(uri)}", None, "file") as advance:
        if s3.serves(uri):
            files = read_with(uri, lambda fs, path: s3.list_natively(fs, path, advance))
            if files is not None:
                return {name: Stat(*facts) for name, facts in files.items()}
        return {name: item for name, item in scan(uri, recursive=True).items() if not item.is_dir}


def open_read(uri: str, **options: Any) -> IO[bytes]:
    """Open for reading. Nothing is read ahead unless `options` name a cache."""
    if uris.is_local(uri):
        if info(uri).is_dir:
            raise StorageError(f"cannot read {uri}: it is a folder")
        with storage_errors(uri):
            return open(uris.absolute(uri), "rb")
    options = {"cache_type": "none", **options}
    stream: IO[bytes] = read_with(uri, lambda fs, path: fs.open(path, "rb", **options))
    return stream


def read_bytes(file: str | Entry, limit: int | None = None) -> bytes:
    """A whole file. An entry from a listing saves a request."""
    entry = file if isinstance(file, Entry) else info(file)
    if limit is not None and entry.size > limit:
        raise UnreadableDataError(
            f"{uris.redacted(entry.uri)} has {entry.size:,} bytes; the limit is {limit >> 20} MiB"
        )
    uri, size = entry.uri, entry.size
    if not s3.serves(uri):
        if size > _SMALL_BYTES and not entry.version:
            entry = entry._replace(version=info(uri).version)
        data: bytes = read_with(uri, lambda fs, path: fs.cat_file(path))
        is_one_version = not uris.is_local(uri) and size <= _SMALL_BYTES
    elif entry.version and size > _S3_REQUEST_BYTES:
        starts = range(0, size, _S3_REQUEST_BYTES)
        spans = [(start, min(start + _S3_REQUEST_BYTES, size)) for start in starts]
        data = b"".join(concurrently(lambda span: read_span(entry, *span), spans))
        is_one_version = True
    else:
        data, is_one_version = read_with(uri, _s3_get_for(size)), True
    if not is_one_version or len(data) != size:
        check_unchanged(entry)
    check_size(entry, len(data))
    return data


def read_span(entry: Entry, start: int, end: int) -> bytes:
    """Bytes of the version that `entry` describes, or `ChangedDataError` if that is gone."""
    if start >= end:
        return b""
    checkpoint()
    is_checked_by_store = entry.version and s3.serves(entry.uri)

    def get(fs: FileSystem, path: str) -> bytes:
        if family_of(entry.uri) == "https":
            return run_request(fs, get_web_range(fs, path, start, end))
        if not is_checked_by_store:
            return bytes(fs.cat_file(path, start=start, end=end))
        try:
            return _s3_get_for(end - start)(fs, path, (start, end), entry.version)
        except OSError:
            check_unchanged(entry)  # S3's own words for that are obscure
            raise

    data = read_with(entry.uri, get)
    if not is_checked_by_store:
        check_unchanged(entry)
    return data


def _s3_get_for(size: int) -> Callable[..., bytes]:
    return s3.get_small if size <= _SMALL_BYTES else s3.get


def check_size(entry: Entry, received: int) -> None:
    if received < entry.size:
        raise StorageError(
            f"cannot read {uris.redacted(entry.uri)}: it ended after {received:,} of "
            f"{entry.size:,} bytes"
        )


def draft_name() -> str:
    """An unused name that listings leave out."""
    return f".{os.urandom(16).hex()}{DRAFT_SUFFIX}"


@contextlib.contextmanager
def drafting(uri: str) -> Iterator[str]:
    """Yields a local path to fill. Only if the block succeeds does it become `uri`, at once."""
    local = uris.is_local(uri)
    destination = uris.real(uri)
    folder = os.path.dirname(destination) if local else tempfile.gettempdir()
    draft = os.path.join(folder, draft_name())
    try:
        with storage_errors(uri, "write"):
            os.makedirs(folder, exist_ok=True)
        yield draft
        with storage_errors(uri, "write"):
            if local:
                _replace(draft, destination)
            else:
                upload(draft, uri)
        mappings.note_written(uri)
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


def _replace(draft: str, destination: str) -> None:
    if os.path.exists(destination):
        with open(draft, "r+b") as written:  # Windows flushes only what it may write
            os.fsync(written.fileno())  # the old data goes only once the new is on disk
        os.chmod(draft, stat.S_IMODE(os.stat(destination).st_mode))
    os.replace(draft, destination)


@contextlib.contextmanager
def writing(uri: str) -> Iterator[IO[bytes]]:
    """A stream whose bytes appear at `uri` whole or not at all."""
    with drafting(uri) as draft:
        try:
            with open(draft, "wb") as stream:
                yield stream
        except OSError:
            with storage_errors(uri, "write"):
                raise


def write_bytes(uri: str, data: bytes) -> None:
    with writing(uri) as stream:
        stream.write(data)


def upload(local_path: str, uri: str) -> None:
    from fsspec.callbacks import Callback

    size = os.path.getsize(local_path)
    options = dict(_S3_UPLOAD) if s3.serves(uri) else {}
    if options:
        options["chunksize"] = max(options["chunksize"], size // _S3_MAX_PARTS)
    label = f"Uploading {uris.name_of(uri)}"
    with storage_errors(uri, "write"), stoppable(), progress(label, size, "B") as advance:
        reported = 0

        def report(_size: int, sent: int) -> None:
            nonlocal reported
            amount, reported = sent - reported, sent
            # This runs on fsspec's loop, which outlives an interrupt and stops only for an
            # ordinary exception.
            try:
                advance(amount)
            except Stopped:
                raise StorageError(f"writing {uris.redacted(uri)} was interrupted") from None

        callback = Callback(hooks={"report": report})
        callback.set_size(size)  # Azure reports nothing before a small file has arrived
        fs, path = filesystem(uri)
        if not fs.async_impl:  # object stores have no folders, and would make the bucket
            fs.makedirs(fs._parent(path), exist_ok=True)
        fs.put_file(local_path, path, callback=callback, **options)
    mappings.note_written(uri)


def move(source: str, destination: str) -> None:
    """Moves a file on a disk or within S3, without reading it."""
    with storage_errors(destination, "write"):
        if uris.is_local(source):
            target = uris.real(destination)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            _replace(source, target)
        else:
            fs, path = filesystem(source)
            fs.cp_file(path, filesystem(destination)[1])
            fs.rm_file(path)
    mappings.note_written(destination)


def remove(uri: str) -> None:
    with storage_errors(uri, "remove"), contextlib.suppress(FileNotFoundError):
        fs, path = filesystem(uri)
        if uris.is_local(uri) and os.path.isdir(path):
            os.rmdir(path)
        else:
            fs.rm_file(path)


_FIRST_NAMES = 1000


class Listing(NamedTuple):
    folders: list[str]
    files: list[str]
    # Asking after each local file would take most of the time, so those have none.
    entries: dict[str, Entry]
    is_whole: bool = True


def list_level(uri: str, *, glance: bool = False) -> Listing:
    """With `glance`, S3 is asked for only its first page of names."""
    enough = _FIRST_NAMES if glance and s3.serves(uri) else math.inf
    found = scan(uri, names_only=True, enough=enough)
    folders = [name for name, item in found.items() if item.is_dir]
    files = [name for name, item in found.items() if not item.is_dir]
    entries = [] if uris.is_local(uri) else entries_of(uri, found)
    return Listing(folders, files, {entry.name: entry for entry in entries}, len(found) < enough)
