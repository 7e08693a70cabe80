"""A run that `Run.save` or `record` wrote. docs/runs.md describes the format."""

import dataclasses
import datetime as dt
import json
import re
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NotRequired, TypedDict, TypeVar

from flyte_nb import limits
from flyte_nb.errors import ChangedDataError, MissingDataError, UnreadableDataError
from flyte_nb.handles.file import File
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Steps
from flyte_nb.runs.maps import MapInputs
from flyte_nb.runs.records import ActionRecord, Binding, Bindings, Kind, Lazy, RunRecord, Status
from flyte_nb.runs.sources.folders import read_error
from flyte_nb.storage import store, uris
from flyte_nb.storage.access import Reach
from flyte_nb.tree.data_folders import RUN_DATA
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import relocate
from flyte_nb.wire.files import parse_document

T = TypeVar("T")

INDEX = "flyte_run.jsonl"
VERSION = 1
# Stands in stored Literals for the run's data folder, wherever that now is.
OWN_DATA = f"flyte://saved/{RUN_DATA}"
FILES_FOLDER = re.compile(r"files-[0-9a-f]{8}")
_FILES = {
    "inputs": "inputs.pb",
    "outputs": "outputs.pb",
    "error": "error.pb",
    "report": "report.html",
    "logs": "log.txt",
}
_DEPTH = 100
_CACHE_NOTE = re.compile(r"Its outputs came from the (local )?cache")


def file_name(number: int, part: str) -> str:
    return f"{number}-{_FILES[part]}"


class Header(TypedDict):
    flyte_nb_run: int
    name: str
    files: str  # the folder beside the index
    lines: NotRequired[int]  # how many follow
    is_recording: NotRequired[bool]  # the lines are still being added to the index in `files`
    whole: NotRequired[int]  # the entry that is the run itself; a recording does not know it
    suspicion: NotRequired[dict[str, int]]  # among failures, the lower the likelier the cause
    notes: NotRequired[list[str]]
    versions: NotRequired[dict[str, str]]
    missing: NotRequired[list[str]]  # what could not be read when it was saved


class AttemptFacts(TypedDict, total=False):
    task: str | None
    kind: Kind | None
    status: Status
    phase: str | None
    started: str | None
    ended: str | None
    stored: Sequence[float | None]
    notes: list[str]
    index: int | None
    group: str | None
    caught: bool
    reused: bool
    source: str | None  # a digest of the task's code
    input_bindings: Bindings | None
    output_bindings: Bindings | None
    hashed: bool  # a Flyte 2 action
    workflow: bool  # no action, if it is the run itself
    untaken: bool  # run locally, though in a branch that was not taken
    # True if the file is there; otherwise why it is not.
    inputs: bool | str
    outputs: bool | str
    error: bool | str
    report: bool | str
    logs: bool | str
    sliced: bool  # its inputs are a slice of its parent's
    bound: list[str] | None


class IndexEntry(AttemptFacts, total=False):
    """One attempt. A later line with the same id adds to it; one name's ids are its attempts."""

    id: int
    name: str
    parent: int | None


def index_bytes(lines: Iterable[Header | IndexEntry]) -> bytes:
    return b"".join(json.dumps(line).encode() + b"\n" for line in lines)


def header_in(index: bytes) -> Header:
    """Raises `UnreadableDataError` unless this is the start of an index that we can read."""
    try:
        header: Header = json.loads(index.lstrip().partition(b"\n")[0])
        if header["flyte_nb_run"] > VERSION:
            raise UnreadableDataError("a newer flyte-nb wrote this run; upgrade to open it")
        if FILES_FOLDER.fullmatch(header["files"]):
            return header
    except UnreadableDataError:
        raise
    except (ValueError, TypeError, LookupError, RecursionError):
        pass
    raise UnreadableDataError("it is damaged")


class SavedRun:
    """`index` is the index's content, if the caller has just written that."""

    SIGN = INDEX

    def __init__(self, uri: str, index: bytes | None = None) -> None:
        self.uri, self._index = uri, index

    def read(self) -> RunRecord:
        place = uris.join(self.uri, INDEX)
        try:
            index = self._index or store.read_bytes(place, limits.LITERAL_FILE_BYTES)
            header = header_in(index)
            # A recording's own index lies among its files.
            is_inside = uris.name_of(self.uri) == header["files"]
            files = self.uri if is_inside else uris.join(self.uri, header["files"])
            if header.get("is_recording") and not is_inside:
                index = store.read_bytes(uris.join(files, INDEX), limits.LITERAL_FILE_BYTES)
            return _Builder(self.uri, files, header, index).run()
        except UnreadableDataError as error:
            raise UnreadableDataError(f"{uris.redacted(place)}: {error.message}") from None
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            raise UnreadableDataError(f"{uris.redacted(place)} is damaged") from None


class _Builder:
    def __init__(self, uri: str, files: str, header: Header, index: bytes) -> None:
        self._uri, self._files, self._header = uri, files, header
        self._notes = list(map(str, header.get("notes", ())))
        self._entries = entries = self._parse(index)
        self._prefix = ""
        self._reached = 0
        self._beneath: dict[int | None, dict[str, list[int]]] = defaultdict(dict)
        for number, entry in entries.items():
            parent = entry.get("parent")
            siblings = self._beneath[parent if parent in entries else None]
            siblings.setdefault(entry["name"], []).append(number)

    def _parse(self, index: bytes) -> dict[int, IndexEntry]:
        _, *lines = filter(bytes.strip, index.splitlines())
        if len(lines) < (stated := self._header.get("lines", 0)):
            raise UnreadableDataError(f"it is cut short, after {len(lines):,} of {stated:,} lines")
        entries: dict[int, IndexEntry] = defaultdict(IndexEntry)
        damaged = 0
        for line in lines:
            try:
                entry = json.loads(line)
                entries[int(entry["id"])].update(entry)
            except (ValueError, TypeError, KeyError):
                damaged += 1
        self._is_damaged = bool(damaged)
        if damaged:
            self._notes.append(
                f"{damaged:,} of the lines in {INDEX} cannot be read, so the run may have had more."
            )
        return {number: entries[number] for number in sorted(entries) if "name" in entries[number]}

    def run(self) -> RunRecord:
        header, name = self._header, str(self._header["name"])
        tops = list(self._beneath[None].values())
        whole = header.get("whole", tops[0][-1] if len(tops) == 1 else None)
        if whole is not None and self._entries[whole].get("workflow"):
            if "whole" not in header:  # recorded as any other workflow, n0, with n0/n0 beneath it
                self._prefix = f"{self._entries[whole]['name']}/"
            root = self._action([whole], None, 0)
            actions, root = root.children, dataclasses.replace(root, name=name, children=())
        else:
            actions = self._children(None, None, 0)
            named = (a for a in actions if whole is not None and a.name == self._name(whole))
            root = next(named, None) or _together(name, actions)
        if self._reached < len(self._entries):  # some are each other's parents
            raise ValueError
        if not self._entries:
            self._notes.append(
                "No task ran. In Flyte 2, only those started by flyte.run are recorded."
            )
        ranks = header.get("suspicion", {})
        return RunRecord(
            name=name,
            root=root,
            actions=actions,
            reach=Reach().including_beneath(self._uri, [self._files]),
            location=self._uri,
            has_hashed_names=any(entry.get("hashed") for entry in self._entries.values()),
            likely_causes=sorted(ranks, key=lambda action: int(ranks[action])),
            is_partial=self._is_damaged or "listing" in header.get("missing", ()),
            notes=self._notes,
            versions={str(key): str(text) for key, text in header.get("versions", {}).items()},
        )

    def _name(self, number: int) -> str:
        return self._entries[number]["name"].removeprefix(self._prefix)

    def _children(
        self, parent: int | None, inputs: Lazy[Literals] | None, depth: int
    ) -> list[ActionRecord]:
        groups = list(self._beneath.get(parent, {}).values())
        if groups and depth > _DEPTH:
            raise UnreadableDataError(f"its actions are nested more than {_DEPTH} levels deep")
        whole = None
        if sliced := [entry for *_, last in groups if (entry := self._entries[last]).get("sliced")]:
            size = max(int(entry["index"] or 0) for entry in sliced) + 1
            is_complete = parent is not None and self._entries[parent].get("status") == "succeeded"
            whole = MapInputs(inputs, size, sliced[0].get("bound"), is_complete=is_complete)
        actions = {numbers[-1]: self._action(numbers, whole, depth) for numbers in groups}
        return [
            action
            for number, action in actions.items()
            if action.status == "failed" or not self._entries[number].get("untaken")
        ]

    def _action(self, numbers: list[int], whole: MapInputs | None, depth: int) -> ActionRecord:
        *earlier, last = (self._attempt(number, whole, depth) for number in numbers)
        if not earlier:
            return last
        attempts = Lazy(lambda: earlier)
        return dataclasses.replace(last, attempt_count=len(numbers), earlier_attempts=attempts)

    def _attempt(self, number: int, whole: MapInputs | None, depth: int) -> ActionRecord:
        entry, self._reached = self._entries[number], self._reached + 1
        status = entry.get("status", "unfinished")
        if status not in typing.get_args(Status):
            raise ValueError
        index = None if entry.get("index") is None else int(entry["index"] or 0)
        inputs = self._part(number, "inputs", self._literals)
        if whole and entry.get("sliced"):
            inputs = whole.element(index or 0)
        children = self._children(number, inputs, depth + 1)
        notes = list(map(str, entry.get("notes", ())))
        began, ended = (None if t is None else float(t) for t in entry.get("stored", (None, None)))
        return ActionRecord(
            name=self._name(number),
            status=status,
            task=_text(entry.get("task")),
            kind=_kind(entry, children),
            phase=_text(entry.get("phase")),
            started=_time(entry.get("started")),
            ended=_time(entry.get("ended")),
            stored=(began, ended),
            reused=bool(entry.get("reused", any(map(_CACHE_NOTE.match, notes)))),
            caught=bool(entry.get("caught")),
            index=index,
            group=_text(entry.get("group")),
            source_digest=_text(entry.get("source")),
            notes=notes,
            inputs=inputs,
            outputs=self._part(number, "outputs", self._literals),
            error=self._part(number, "error", read_error),
            report=self._part(number, "report", _file),
            logs=self._part(number, "logs", _file),
            input_bindings=_bindings(entry.get("input_bindings")),
            output_bindings=_bindings(entry.get("output_bindings")),
            children=children,
        )

    def _part(self, number: int, part: str, read: Callable[[str], T]) -> Lazy[T] | None:
        state = self._entries[number].get(part)

        def read_own() -> T:
            if isinstance(state, str):
                raise UnreadableDataError(state)
            try:
                return read(uris.join(self._files, file_name(number, part)))
            except MissingDataError:
                if store.exists(self._files):
                    raise
            raise ChangedDataError(
                f"this run is gone from {uris.redacted(self._uri)}: it was replaced or moved"
            )

        return Lazy(read_own) if state else None

    def _literals(self, uri: str) -> Literals:
        # Not by `load`, which would list the data folder once for each file.
        data = store.read_bytes(uri, limits.LITERAL_FILE_BYTES)
        document = parse_document(data, uris.redacted(uri))
        for literal in document.literals.values():
            relocate(literal, self._here)
        return Literals(document)

    def _here(self, reference: Reference, _path: Steps) -> str:
        if not uris.is_under(reference.uri, OWN_DATA):
            return reference.uri
        if ".." in reference.uri.split("/"):
            raise UnreadableDataError(f"{reference.uri} leads outside the saved run")
        return uris.join(self._files, RUN_DATA) + reference.uri.removeprefix(OWN_DATA)


def _file(uri: str) -> File:
    store.info(uri)
    file = File(uri, format="html" if uri.endswith(".html") else "")
    file._work_on_copy()
    return file


def _kind(entry: IndexEntry, children: Sequence[ActionRecord]) -> Kind | None:
    """The first release kept no kinds, but some of them show."""
    if "kind" in entry:
        return entry["kind"] if entry["kind"] in typing.get_args(Kind) else None
    if entry.get("index") is not None:
        return "element"
    if children and children[0].kind == "element":
        return "map"
    return "workflow" if entry.get("workflow") else None


def _together(name: str, actions: Sequence[ActionRecord]) -> ActionRecord:
    """The root of a recording of several calls."""
    statuses = {action.status for action in actions}
    status: Status = "succeeded" if statuses == {"succeeded"} else "unfinished"
    ends = [action.ended for action in actions if action.ended]
    return ActionRecord(
        name=name,
        status="failed" if "failed" in statuses else status,
        started=min((action.started for action in actions if action.started), default=None),
        ended=max(ends) if ends and len(ends) == len(actions) else None,
    )


def _bindings(stored: Any) -> Bindings | None:
    if stored is None:
        return None
    bindings = {
        str(name): [Binding(tuple(place), _text(node), tuple(path)) for place, node, path in each]
        for name, each in stored.items()
    }
    hash(tuple(map(tuple, bindings.values())))  # raises if a step is a list or a map
    return bindings


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _time(text: str | None) -> dt.datetime | None:
    return dt.datetime.fromisoformat(text).astimezone(dt.UTC) if text else None
