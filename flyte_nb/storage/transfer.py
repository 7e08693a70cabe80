"""Copying files and trees between any two locations, in bounded memory."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator

from flyte_nb.errors import InvalidArgumentError, StorageError, UnreadableDataError
from flyte_nb.storage import store, uris
from flyte_nb.storage.backends import reaching
from flyte_nb.storage.store import Entry
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import concurrently

# A tree cannot appear at once, so this file stands in it for as long as it is incomplete.
UNFINISHED = "_flyte_nb_unfinished"
_CHUNK_BYTES = 8 * 2**20


@functools.cache
def _scratch_root() -> str:
    root = tempfile.mkdtemp(prefix="flyte_nb_")
    atexit.register(_remove_scratch, root, os.getpid())
    return root


def _remove_scratch(root: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child shares it
        shutil.rmtree(root, ignore_errors=True)


def scratch_path(uri: str) -> str:
    """An unused local path with the URI's name, removed when the process ends."""
    name = uris.name_of(uri)
    return os.path.join(_scratch_root(), uuid.uuid4().hex, name if name.strip(".") else "data")


def chunks(entry: Entry) -> Iterator[bytes]:
    received = 0
    # A web server may ignore ranges, so its files are streamed.
    options = {"block_size": 0} if uris.protocol_of(entry.uri) in ("http", "https") else {}
    with store.open_read(entry.uri, **options) as stream, reaching(entry.uri):
        while chunk := stream.read(_CHUNK_BYTES):
            received += len(chunk)
            yield chunk
    store.check_unchanged(entry)
    store.check_size(entry, received)


def digest(entry: Entry) -> str:
    hasher = hashlib.sha256()
    with progress(f"Hashing {entry.name}", entry.size, "B") as advance:
        for chunk in chunks(entry):
            hasher.update(chunk)
            advance(len(chunk))
    return hasher.hexdigest()


def copy_file(source: str, destination: str) -> None:
    entry = store.info(source)
    if entry.is_dir:
        raise StorageError(f"expected a file, but {uris.redacted(source)} is a folder; use Dir")
    _copy(entry, destination)


def _copy(entry: Entry, destination: str) -> None:
    if uris.is_local(entry.uri) and not uris.is_local(destination):
        store.upload(uris.absolute(entry.uri), destination)
        return
    with (
        store.writing(destination) as stream,
        progress(f"Copying {entry.name}", entry.size, "B") as advance,
    ):
        for chunk in chunks(entry):
            stream.write(chunk)
            advance(len(chunk))


def whole_tree(uri: str) -> list[Entry]:
    """The files of a tree, unless its writer never finished."""
    if not store.info(uri).is_dir:
        raise StorageError(f"expected a folder, but {uris.redacted(uri)} is a file; use File")
    entries = store.list_tree(uri)
    if any(entry.name == UNFINISHED for entry in entries):
        raise unfinished(uri)
    return entries


def unfinished(uri: str) -> UnreadableDataError:
    return UnreadableDataError(f"{uris.redacted(uri)} is incomplete: writing it never finished")


def copy_tree(source: str, destination: str, skip: str | None = None) -> None:
    """Copy a folder's files into another. What is under `skip` stays behind."""
    entries = [e for e in whole_tree(source) if not (skip and uris.is_under(e.uri, skip))]
    targets = [_inside(destination, entry.name) for entry in entries]
    if not entries and not uris.is_local(destination):
        raise InvalidArgumentError(f"{source} is empty, and an object store has no empty folders")
    marker = uris.join(destination, UNFINISHED)
    store.write_bytes(marker, b"")
    with progress(f"Copying {uris.name_of(source)}", len(entries), "file") as advance:

        def copy_one(index: int) -> None:
            _copy(entries[index], targets[index])
            advance(1)

        concurrently(copy_one, range(len(entries)))
    if uris.is_local(source) and uris.is_local(destination):
        _copy_empty_folders(source, destination, skip)
    store.remove(marker)


def _copy_empty_folders(source: str, destination: str, skip: str | None) -> None:
    empty = [folder for folder, folders, files in os.walk(source) if not folders and not files]
    for folder in empty:
        if not (skip and uris.is_under(folder, skip)):
            os.makedirs(_inside(destination, os.path.relpath(folder, source)), exist_ok=True)


def _inside(folder: str, name: str) -> str:
    """Object keys are free text, so one may try to climb out of the destination."""
    target = uris.join(folder, name)
    escapes = ".." in name.split("/")
    if uris.is_local(folder) and not escapes:
        escapes = not uris.is_under(os.path.realpath(target), os.path.realpath(folder))
    if escapes:
        raise StorageError(f"refusing to write {name!r}, which leads outside {folder}")
    return target


def copy_any(source: str, destination: str) -> None:
    (copy_tree if store.info(source).is_dir else copy_file)(source, destination)
