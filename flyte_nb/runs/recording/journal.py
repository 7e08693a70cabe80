"""One recording's files, written as things happen so that they outlast a crash."""

import collections
import contextlib
import datetime as dt
import os
import threading
from typing import Any, cast

from flyte_nb.errors import FlyteNbError
from flyte_nb.runs import writing
from flyte_nb.runs.run import Contents
from flyte_nb.runs.sources import saved
from flyte_nb.runs.sources.saved import SIGN, VERSION, Entry, Facts, Header
from flyte_nb.storage import store, uris
from flyte_nb.wire.documents import Document

# The SDKs keep local data in temporary folders, so a recording takes a copy, up to this size.
_COPIED_BYTES = 256 * 2**20


class Journal:
    """Safe in any thread."""

    def __init__(self, folder: str, name: str) -> None:
        self.folder = folder
        self._files = writing.RunFiles(folder, _is_worth_copying)
        self._index = os.path.join(folder, SIGN)
        self._lock = threading.RLock()
        self._names: dict[int, str] = {}
        self._taken: set[str] = set()
        self._calls = collections.Counter[int | None]()
        self._notes: dict[int, list[str]] = collections.defaultdict(list)
        self._contents: Contents | None = None
        self.first_failure: Exception | None = None
        header = Header(flyte_nb_run=VERSION, name=name, files=self._files.name)
        store.write_bytes(self._index, writing.index_lines([header]))

    def contents(self) -> Contents:
        with self._lock:
            self._contents = self._contents or saved.read(self.folder)
            return self._contents

    def begin(self, number: int, entry: Entry, label: str, retried: int | None) -> None:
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

    def _new_name(self, parent: int | None, label: str, entry: Entry) -> str:
        name = label.format(self._calls[parent])
        self._calls[parent] += 1
        if parent is not None and not entry.get("hashed"):
            name = f"{self._names[parent]}{'' if name[0] == '[' else '/'}{name}"
        # Two local runs of one name hash alike.
        return f"{name}-{len(self._names)}" if name in self._taken else name

    def add(self, number: int, entry: Facts) -> None:
        with self._lock, open(self._index, "ab") as index:
            index.write(writing.index_lines([cast(Entry, {"id": number, **entry})]))
            self._contents = None

    def note(self, number: int, notes: list[str]) -> None:
        with self._lock:
            self._notes[number] += notes
            self.add(number, {"notes": self._notes[number]})

    def put(self, number: int, part: str, value: Document | bytes) -> None:
        if isinstance(value, bytes):
            store.write_bytes(self._files.path_of(number, part), value)
        elif left_out := self._files.put(number, part, value):
            self.note(number, left_out)
        self.add(number, cast(Any, {part: True}))


def _is_worth_copying(uri: str) -> bool:
    with contextlib.suppress(FlyteNbError):
        return uris.is_local(uri) and sum(e.size for e in writing.local_files(uri)) <= _COPIED_BYTES
    return False


def now() -> str:
    return dt.datetime.now(dt.UTC).isoformat()
