"""A run's files as a tree, from one listing, and readers for those that Flyte names."""

import dataclasses
import math
import os
import re
from collections.abc import Iterable, Mapping

from google.protobuf.timestamp_pb2 import Timestamp
from google.protobuf.unknown_fields import UnknownFieldSet

from flyte_nb.concurrency.threads import checkpoint, concurrently
from flyte_nb.errors import FlyteNbError, StorageError, UnreadableDataError
from flyte_nb.handles.file import File, HTMLPage
from flyte_nb.literals import loading
from flyte_nb.literals.literals import Literals
from flyte_nb.runs.records import Lazy, Status
from flyte_nb.storage import access, store, uris
from flyte_nb.storage.filesystems import storage_errors
from flyte_nb.storage.store import Stat, list_files
from flyte_nb.wire.pb import ErrorDocument

INPUTS, OUTPUTS, ERROR = "inputs.pb", "outputs.pb", "error.pb"
_REPORTS = ("deck.html", "report.html")
_ERROR = re.compile(r"error(-[\w-]+)?\.pb")
_FLYTES_OWN = re.compile(rf"(inputs|outputs|futures)\.pb|{_ERROR.pattern}|(deck|report)\.html")
_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")
_NUMBERED_NODE = re.compile(r"d?n[0-9]")
_TIMESTAMP_FIELD = 5  # of Flyte 1's ContainerError; Flyte 2's has none
_DEPTH = 100
_MOST_ATTEMPTS = 100


@dataclasses.dataclass(slots=True)
class Folder:
    uri: str
    files: dict[str, Stat] = dataclasses.field(default_factory=dict)
    folders: dict[str, "Folder"] = dataclasses.field(default_factory=dict)
    fault: str | None = None  # why it could not be listed

    def at(self, *names: str) -> "Folder":
        """The folder beneath this one; an empty one if there is none."""
        folder = self
        for name in names:
            folder = folder.folders.get(name) or Folder(uris.join(folder.uri, name))
        return folder

    def numbered(self) -> dict[int, "Folder"]:
        found = {int(name): sub for name, sub in self.folders.items() if _NUMBER.fullmatch(name)}
        return dict(sorted(found.items()))

    def first_written(self) -> float | None:
        """When the oldest file at or beneath it was."""
        own = (float(file.written) for file in self.files.values())
        beneath = (folder.first_written() for folder in self.folders.values())
        return min((time for time in (*own, *beneath) if time is not None), default=None)

    def is_bare(self) -> bool:
        """Whether it has none of Flyte's files. A copy gathers others, such as ``.DS_Store``."""
        has_own = self.fault or any(map(_FLYTES_OWN.fullmatch, self.files))
        return not has_own and all(folder.is_bare() for folder in self.folders.values())

    def attempts(self, first: int) -> list["Folder"]:
        """Oldest first. An attempt that was killed has no folder, and gets an empty one."""
        numbers = self.numbered().keys() or [first]
        start = max(min(first, *numbers), max(numbers) - _MOST_ATTEMPTS)
        return [self.at(str(number)) for number in range(start, max(numbers) + 1)]

    def literals(self, name: str) -> Lazy[Literals] | None:
        return Lazy(lambda: read_literals(self._file(name))) if name in self.files else None

    def error(self) -> Lazy[ErrorDocument] | None:
        found = [self._file(name) for name in sorted(self.files) if _ERROR.fullmatch(name)]
        return Lazy(lambda: _earliest_error(found)) if found else None

    def report(self) -> Lazy[File] | None:
        name = next((name for name in _REPORTS if name in self.files), None)
        return Lazy(lambda: HTMLPage(self._uri_of(name))) if name else None

    def status(self) -> Status:
        """Flyte looks for an error first, too."""
        if any(map(_ERROR.fullmatch, self.files)):
            return "failed"
        return "succeeded" if OUTPUTS in self.files else "unfinished"

    def written(self, *names: str) -> float | None:
        """When the first of these files that exists was."""
        return next((float(self.files[name].written) for name in names if name in self.files), None)

    def _file(self, name: str) -> str | store.Entry:
        """What the listing knows saves a request."""
        uri = self._uri_of(name)
        return uri if uris.is_local(uri) else store.Entry(uri, name, self.files[name].size)

    def _uri_of(self, name: str) -> str:
        return uris.join(self.uri, name)


def list_tree(uri: str) -> Folder:
    """All that is under a location. A local subfolder that cannot be listed says why."""
    if uris.is_local(uri):
        root = _local_tree(uris.absolute(uri), ())
        if root.fault:
            raise StorageError(root.fault)
        return root
    return _remote_tree(uri.rstrip("/"))


def _remote_tree(uri: str) -> Folder:
    root = Folder(uri)
    for path, stamp in list_files(uri).items():
        *names, name = path.split("/")
        folder = root
        if len(names) > _DEPTH:
            raise _too_deep(uri)
        for step in names:
            if step not in folder.folders:
                folder.folders[step] = Folder(uris.join(folder.uri, step))
            folder = folder.folders[step]
        if name:
            folder.files[name] = stamp
    return root


def _local_tree(path: str, ancestors: tuple[str, ...]) -> Folder:
    checkpoint()
    folder = Folder(path)
    try:
        with storage_errors(path), os.scandir(path) as items:
            for item in items:
                if not item.is_dir():
                    status = item.stat(follow_symlinks=os.path.exists(item.path))
                    folder.files[item.name] = Stat(status.st_size, status.st_mtime)
                elif len(ancestors) < _DEPTH:
                    folder.folders[item.name] = _local_branch(item, (*ancestors, path))
                else:
                    raise _too_deep(ancestors[0])
    except StorageError as error:
        folder.fault = str(error)
    return folder


def _local_branch(item: os.DirEntry[str], ancestors: tuple[str, ...]) -> Folder:
    if item.is_symlink():
        if os.path.realpath(item.path) in map(os.path.realpath, ancestors):
            return Folder(item.path)
        try:
            access.check(item.path)
        except FlyteNbError as error:
            return Folder(item.path, fault=str(error))
    return _local_tree(item.path, ancestors)


def _too_deep(uri: str) -> UnreadableDataError:
    return UnreadableDataError(f"{uris.redacted(uri)} has folders more than {_DEPTH} levels deep")


def has_true_times(stored: Iterable[tuple[float | None, float | None]]) -> bool:
    """In a copy that did not keep the files' times, some result is older than its inputs."""
    return all(start <= end for start, end in stored if start is not None and end is not None)


def faults(*folders: Folder) -> list[str]:
    return [folder.fault for folder in folders if folder.fault]


def read_literals(file: str | store.Entry) -> Literals:
    literals = loading.read_file(file)
    if literals.error is not None:
        raise UnreadableDataError(f"{_shown(file)} holds an error, and no Literals")
    return literals


def read_error(file: str | store.Entry) -> ErrorDocument:
    error = loading.read_file(file).error
    if error is None:
        raise UnreadableDataError(f"{_shown(file)} holds no error; it may be cut short")
    return error


def _shown(file: str | store.Entry) -> str:
    return uris.redacted(file if isinstance(file, str) else file.uri)


def _earliest_error(candidates: list[str | store.Entry]) -> ErrorDocument:
    """Each worker of a distributed task writes its own, and the first to fail is the cause."""
    if len(candidates) == 1:
        return read_error(candidates[0])
    return min(concurrently(read_error, candidates), key=_time_of)


def _time_of(document: ErrorDocument) -> float:
    fields = UnknownFieldSet(document.error)
    for field in map(fields.__getitem__, range(len(fields))):
        if field.field_number == _TIMESTAMP_FIELD and isinstance(field.data, bytes):
            return Timestamp.FromString(field.data).ToNanoseconds()
    return math.inf


def running_order(started: Mapping[str, float | None]) -> list[str]:
    """flytekit numbers nodes in the order of the workflow's code. Named ones go by their times."""
    names = sorted(started, key=natural_order)
    if all(map(_NUMBERED_NODE.match, names)):
        return names
    return sorted(names, key=lambda name: (started[name] is None, started[name]))


def natural_order(name: str) -> list[str | int]:
    """A key by which n2 comes before n10."""
    return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]{1,18})", name))]
