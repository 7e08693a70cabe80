"""One recording's files, written as things happen so that they outlast a crash."""

import collections
import contextlib
import dataclasses
import datetime as dt
import os
import shutil
import sys
import threading
from collections.abc import Iterable
from typing import Any, cast

from flyte_nb.errors import FlyteNbError
from flyte_nb.runs import saving
from flyte_nb.runs.records import RunRecord
from flyte_nb.runs.sources.saved import (
    INDEX,
    VERSION,
    AttemptFacts,
    Header,
    IndexEntry,
    SavedRun,
    index_bytes,
)
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.access import Reach
from flyte_nb.wire.documents import Document

# The SDKs keep local data in temporary folders, so a recording takes a copy, up to this size.
_COPIED_BYTES = 256 * 2**20


class Journal:
    """Keeps its index among its own files, so that it disturbs no other run in `folder`.

    Safe in any thread.
    """

    def __init__(self, folder: str, name: str) -> None:
        self.folder = folder
        self.location: str | None = None  # where `open_run` finds it
        self.first_failure: Exception | None = None
        self._files = saving.RunFiles(folder, self._is_worth_copying)
        self._header = Header(flyte_nb_run=VERSION, name=name, files=self._files.name)
        self._lines: list[bytes] = []
        self._lock = threading.RLock()
        self._names: dict[int, str] = {}
        self._taken: set[str] = set()
        self._calls = collections.Counter[int | None]()
        self._notes: dict[int, list[str]] = collections.defaultdict(list)
        self._used: set[str] = set()
        self._borrowed: set[str] = set()
        self._borrowed_reach = Reach()
        self._start = index_bytes([{**self._header, "is_recording": True}])
        store.write_bytes(uris.join(self._files.path, INDEX), self._start)

    @property
    def version(self) -> object:
        return len(self._lines), self.folder, self.location

    @property
    def is_empty(self) -> bool:
        return not self._names

    def read(self) -> RunRecord:
        with self._lock:
            record = SavedRun(self.folder, self._index()).read()
            reach = record.reach.including(self._used) | self._borrowed_reach
        return dataclasses.replace(record, reach=reach, location=self.location)

    def announce(self) -> None:
        """Makes it the run of its folder while it is still going."""
        store.write_bytes(uris.join(self.folder, INDEX), self._start)

    def publish(self) -> None:
        """Makes it the run of its folder, in place of any other."""
        earlier = saving.run_in_folder(self.folder)
        store.write_bytes(uris.join(self.folder, INDEX), self._index())
        self.location = self.folder
        saving.remove_replaced(self.folder, self._files.name, earlier)
        store.remove(uris.join(self._files.path, INDEX))

    def withdraw(self) -> None:
        """Moves its files to where they last only as long as the process."""
        os.makedirs(folder := transfer.scratch_path(self.folder))
        self._files.path = uris.absolute(shutil.move(self._files.path, folder))
        self.folder = folder

    def begin(self, number: int, entry: IndexEntry, label: str, retried: int | None) -> None:
        """`label` is a whole name, or has ``{}`` for the call's number among its siblings."""
        with self._lock:
            parent = entry.get("parent") if entry.get("parent") in self._names else None
            if retried in self._names:
                name = self._names[retried]
            else:
                name = self._new_name(parent, label, entry)
            self._names[number] = name
            self._taken.add(name)
            named = entry.copy()
            named["name"], named["parent"] = name, parent
            self.add(number, named)

    def add(self, number: int, entry: AttemptFacts) -> None:
        line = index_bytes([cast(IndexEntry, {"id": number, **entry})])
        with self._lock:
            self._lines.append(line)
            with open(uris.join(self._files.path, INDEX), "ab") as index:
                index.write(line)

    def note(self, number: int, notes: list[str]) -> None:
        with self._lock:
            self._notes[number] += notes
            self.add(number, {"notes": self._notes[number]})

    def put(self, number: int, part: str, value: Document | bytes) -> None:
        if isinstance(value, bytes):
            self._files.put_bytes(number, part, [value])
        elif left_out := self._files.put(number, part, value):
            self.note(number, list(left_out.values()))
        self.add(number, cast(Any, {part: True}))

    def borrow(self, places: Iterable[str], reach: Reach) -> None:
        """Another run's data is only referred to, and is reached no further than that run could."""
        with self._lock:
            self._borrowed.update(places)
            self._borrowed_reach |= reach

    def name_of(self, number: int) -> str:
        return self._names.get(number, "")

    def _index(self) -> bytes:
        with self._lock:
            header: Header = {**self._header, "lines": len(self._lines), "versions": _versions()}
            return b"".join([index_bytes([header]), *self._lines])

    def _new_name(self, parent: int | None, label: str, entry: IndexEntry) -> str:
        name = label.format(self._calls[parent])
        self._calls[parent] += 1
        if parent is not None and not entry.get("hashed"):
            name = f"{self._names[parent]}{'' if name[0] == '[' else '/'}{name}"
        # Two local runs of one name hash alike.
        return f"{name}-{len(self._names)}" if name in self._taken else name

    def _is_worth_copying(self, uri: str) -> bool:
        with self._lock:
            if uri in self._borrowed:
                return False
            self._used.add(uri)
        with contextlib.suppress(FlyteNbError):
            return (
                uris.is_local(uri) and sum(e.size for e in transfer.files_at(uri)) <= _COPIED_BYTES
            )
        return False


def _versions() -> dict[str, str]:
    """Of Python, and of each imported package that states one."""
    stated = {
        name: getattr(module, "__dict__", {}).get("__version__")
        for name, module in sorted(sys.modules.copy().items())
        if "." not in name and name[0] != "_" and name not in sys.stdlib_module_names
    }
    python = sys.version.split()[0]
    return {"python": python} | {name: text for name, text in stated.items() if type(text) is str}


def now() -> str:
    return dt.datetime.now(dt.UTC).isoformat()
