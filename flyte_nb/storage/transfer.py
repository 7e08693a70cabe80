"""Copying files and trees between any two locations, in bounded memory."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import InvalidArgumentError, StorageError, UnreadableDataError
from flyte_nb.storage import s3, store, uris
from flyte_nb.storage.filesystems import storage_errors
from flyte_nb.storage.store import Entry

# A tree cannot appear at once, so this file stands in it for as long as it is incomplete.
UNFINISHED = "_flyte_nb_unfinished"
_CHUNK_BYTES = 8 * 2**20


@functools.cache
def scratch_root() -> str:
    """A local folder that is removed when the process ends."""
    root = uris.absolute(tempfile.mkdtemp(prefix="flyte_nb_"))
    atexit.register(_remove_scratch, root, os.getpid())
    return root


def _remove_scratch(root: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child shares it
        shutil.rmtree(root, ignore_errors=True)


def scratch_path(uri: str) -> str:
    """An unused local path with the URI's name, removed when the process ends."""
    name = uris.name_of(uri)
    return uris.join(scratch_root(), os.urandom(16).hex(), name if name.strip(".") else "data")


def chunks(entry: Entry) -> Iterator[bytes]:
    received = 0
    # A web server may ignore ranges, so its files are streamed.
    options = {"block_size": 0} if uris.protocol_of(entry.uri) in ("http", "https") else {}
    with store.open_read(entry.uri, **options) as stream:
        try:
            with storage_errors(entry.uri):
                while chunk := stream.read(_CHUNK_BYTES):
                    received += len(chunk)
                    yield chunk
        except StorageError:
            store.check_unchanged(entry)  # a store's own words for that are obscure
            raise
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
        store.check_unchanged(entry)
        return
    with (
        store.writing(destination) as stream,
        progress(f"Copying {entry.name}", entry.size, "B") as advance,
    ):
        for chunk in chunks(entry):
            stream.write(chunk)
            advance(len(chunk))


def files_at(uri: str) -> list[Entry]:
    """A file, or all the files of a folder."""
    entry = store.info(uri)
    return store.list_tree(uri) if entry.is_dir else [entry]


def list_finished_tree(uri: str) -> list[Entry]:
    """The files and the empty folders of a tree, unless its writer never finished."""
    if not store.info(uri).is_dir:
        raise StorageError(f"expected a folder, but {uris.redacted(uri)} is a file; use File")
    entries = store.list_tree(uri, empty_folders=True)
    if any(entry.name == UNFINISHED for entry in entries):
        raise unfinished(uri)
    return entries


def unfinished(uri: str) -> UnreadableDataError:
    return UnreadableDataError(f"{uris.redacted(uri)} is incomplete: writing it never finished")


def copy_tree(source: str, destination: str, skip: str | None = None) -> None:
    """Copy a folder's files into another. What is under `skip` stays behind."""
    leaves = [e for e in list_finished_tree(source) if not (skip and uris.is_under(e.uri, skip))]
    targets = {entry: inside(destination, entry.name) for entry in leaves}
    files = [entry for entry in leaves if not entry.is_dir]
    if not files and not uris.is_local(destination):
        raise InvalidArgumentError(f"{source} is empty, and an object store has no empty folders")
    with (
        _filling(destination) as folder,
        progress(f"Copying {uris.name_of(source)}", len(files), "file") as advance,
    ):

        def copy_one(entry: Entry) -> None:
            _copy(entry, uris.join(folder, entry.name))
            advance(1)

        concurrently(copy_one, files)
        _make_empty_folders({e.name: target for e, target in targets.items() if e.is_dir}, source)


@contextmanager
def _filling(folder: str) -> Iterator[str]:
    """Yields where to write a folder's files. Old ones stay until all the new ones are there."""
    marker = uris.join(folder, UNFINISHED)
    if not (store.exists(folder) and store.info(folder).is_dir and store.scan(folder)):
        store.write_bytes(marker, b"")
        yield folder
        store.remove(marker)
        return
    draft = uris.join(folder, store.draft_name())

    def move_in() -> None:
        store.write_bytes(marker, b"")
        concurrently(lambda file: _move(file, uris.join(folder, file.name)), _files_in(draft))
        store.remove(marker)

    try:
        yield draft
        try:
            move_in()
        except KeyboardInterrupt:  # half-way, neither version would be whole
            move_in()
            raise
    finally:
        _discard(draft)


def _move(file: Entry, destination: str) -> None:
    if uris.is_local(destination) or s3.serves(destination):
        store.move(file.uri, destination)
    else:  # Azure's own copy may still be pending when its source goes
        _copy(file, destination)


def _files_in(folder: str) -> list[Entry]:
    return store.list_tree(folder) if store.exists(folder) else []


def _discard(draft: str) -> None:
    if uris.is_local(draft):
        shutil.rmtree(uris.absolute(draft), ignore_errors=True)
        return
    with suppress(StorageError):
        for file in _files_in(draft):
            store.remove(file.uri)
        store.remove(draft)  # in a store that has real folders


def _make_empty_folders(targets: dict[str, str], source: str) -> None:
    if lost := [name for name, target in targets.items() if not uris.is_local(target)]:
        note_loss(
            f"an object store has no empty folders, so {uris.name_of(source)} loses "
            f"{', '.join(map(repr, lost[:5]))}{', …' if len(lost) > 5 else ''}; put a file in each",
        )
        return
    for target in targets.values():
        with storage_errors(target, "write"):
            os.makedirs(target, exist_ok=True)


def other_files(source: str, destination: str) -> list[str]:
    """What a destination already holds that a copy of the source would not replace."""
    if not (store.exists(destination) and store.info(destination).is_dir):
        return []
    replaced = {name for leaf in store.scan(source, recursive=True) for name in uris.lineage(leaf)}
    present = sorted(store.scan(destination, recursive=True))
    return [name for name in present if name not in replaced and name != UNFINISHED]


def inside(folder: str, name: str) -> str:
    """Object keys are free text, so one may try to climb out of the destination."""
    target = uris.join(folder, name)
    escapes = ".." in name.split("/")
    if uris.is_local(folder) and not escapes:
        escapes = not uris.is_under(uris.real(target), uris.real(folder))
    if escapes:
        raise StorageError(f"refusing to write {name!r}, which leads outside {folder}")
    return target


def copy_any(source: str, destination: str) -> None:
    (copy_tree if store.info(source).is_dir else copy_file)(source, destination)


def remove_tree(uri: str) -> None:
    """As much of it as can be removed."""
    if uris.is_local(uri):
        shutil.rmtree(uri, ignore_errors=True)
        return
    with suppress(StorageError):
        concurrently(store.remove, [entry.uri for entry in store.list_tree(uri)])
