"""A run that `Run.save` or `record` wrote. docs/runs.md describes the format."""

import datetime as dt
import functools
import json
import re
import typing
from collections import defaultdict
from typing import Any, NotRequired, TypedDict

from flyte_nb import limits
from flyte_nb.errors import UnreadableDataError
from flyte_nb.handles.file import HTMLPage
from flyte_nb.paths import Steps
from flyte_nb.runs.actions import Action, Status, last_of
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.maps import MapInputs
from flyte_nb.runs.parts import Reader, shared
from flyte_nb.runs.run import Contents
from flyte_nb.runs.sources.folders import read_error
from flyte_nb.storage import store, uris
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import relocate
from flyte_nb.wire.files import parse_document

SIGN = "flyte_run.jsonl"
VERSION = 1
# Stands in stored Literals for the run's data folder, wherever that now is. The folder is named as
# `tree.data_folders` expects, so each file also opens on its own.
DATA = "run_data"
OWN_DATA = f"flyte://saved/{DATA}"
_FILES = {
    "inputs": "inputs.pb",
    "outputs": "outputs.pb",
    "error": "error.pb",
    "report": "report.html",
}
FILES_FOLDER = re.compile(r"files-[0-9a-f]{8}")


def file_name(number: int, part: str) -> str:
    return f"{number}-{_FILES[part]}"


class Header(TypedDict):
    flyte_nb_run: int
    name: str
    files: str  # the folder beside the index
    whole: NotRequired[int]  # the entry that is the run itself; a recording does not know it
    suspicion: NotRequired[dict[str, int]]
    notes: NotRequired[list[str]]


class Facts(TypedDict, total=False):
    task: str | None
    status: Status
    phase: str | None
    started: str | None
    ended: str | None
    notes: list[str]
    index: int | None
    group: str | None
    caught: bool
    hashed: bool  # a Flyte 2 action
    workflow: bool  # no action, if it is the run itself
    # True if the file is there; otherwise why it is not.
    inputs: bool | str
    outputs: bool | str
    error: bool | str
    report: bool | str
    sliced: bool  # its inputs are a slice of its parent's
    bound: list[str] | None


class Entry(Facts, total=False):
    """One attempt. A later line with the same id adds to it; one name's ids are its attempts."""

    id: int
    name: str
    parent: int | None


def read(uri: str) -> Contents:
    index = uris.join(uri, SIGN)
    try:
        header, entries, notes = _parse(store.read_bytes(index, limits.LITERAL_FILE_BYTES))
        return _Builder(uris.join(uri, header["files"]), entries).contents(header, notes)
    except UnreadableDataError as error:
        raise UnreadableDataError(f"{uris.redacted(index)}: {error.message}") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise UnreadableDataError(f"{uris.redacted(index)} is damaged") from None


def _parse(data: bytes) -> tuple[Header, dict[int, Entry], list[str]]:
    first, *lines = filter(bytes.strip, data.splitlines())
    header: Header = json.loads(first)
    if header["flyte_nb_run"] > VERSION:
        raise UnreadableDataError("a newer flyte-nb wrote this run; upgrade to open it")
    if not FILES_FOLDER.fullmatch(header["files"]):
        raise ValueError
    entries: dict[int, Entry] = defaultdict(Entry)
    damaged = 0
    for line in lines:
        try:
            entry = json.loads(line)
            entries[int(entry["id"])].update(entry)
        except (ValueError, TypeError, KeyError):
            damaged += 1
    note = f"{damaged:,} of the lines in {SIGN} cannot be read, so the run may have had more."
    named = {number: entries[number] for number in sorted(entries) if "name" in entries[number]}
    return header, named, [*map(str, header.get("notes", ())), *[note] * bool(damaged)]


class _Builder:
    def __init__(self, folder: str, entries: dict[int, Entry]) -> None:
        self._folder = folder
        self._entries = entries
        self._prefix = ""
        self._beneath: dict[int | None, dict[str, list[int]]] = defaultdict(dict)
        for number, entry in entries.items():
            parent = entry.get("parent")
            siblings = self._beneath[parent if parent in entries else None]
            siblings.setdefault(entry["name"], []).append(number)

    def contents(self, header: Header, notes: list[str]) -> Contents:
        name, tops = str(header["name"]), list(self._beneath[None].values())
        whole = header.get("whole", tops[0][-1] if len(tops) == 1 else None)
        if whole is not None and self._entries[whole].get("workflow"):
            if "whole" not in header:  # recorded as any other workflow, n0, with n0/n0 beneath it
                self._prefix = f"{self._entries[whole]['name']}/"
            itself = self._action([whole], None)
            actions, itself.children, itself.name = itself.children, [], name
            for action in actions:
                action.parent = None
        else:
            actions = self._children(None, None)
            named = (a for a in actions if whole is not None and a.name == self._name(whole))
            itself = next(named, None) or Action(name, _together(actions))
        if not self._entries:
            notes.append("No task ran. In Flyte 2, only those started by flyte.run are recorded.")
        is_hashed = any(entry.get("hashed") for entry in self._entries.values())
        suspicion = {key: int(place) for key, place in header.get("suspicion", {}).items()}
        return Contents(itself, actions, name, is_hashed, notes, suspicion)

    def _name(self, number: int) -> str:
        return self._entries[number]["name"].removeprefix(self._prefix)

    def _children(self, parent: int | None, inputs: Reader[Literals] | None) -> list[Action]:
        groups = list(self._beneath[parent].values())
        sliced = [entry for *_, last in groups if (entry := self._entries[last]).get("sliced")]
        size = max((int(entry["index"] or 0) + 1 for entry in sliced), default=0)
        whole = MapInputs(inputs, size, sliced[0].get("bound")) if sliced else None
        return [self._action(attempts, whole) for attempts in groups]

    def _action(self, numbers: list[int], whole: MapInputs | None) -> Action:
        task = _text(self._entries[numbers[-1]].get("task"))
        return last_of([self._attempt(number, whole) for number in numbers], task)

    def _attempt(self, number: int, whole: MapInputs | None) -> Action:
        entry = self._entries[number]
        status = entry.get("status", "unfinished")
        if status not in typing.get_args(Status):
            raise ValueError
        inputs = shared(self._reader(number, "inputs", self._literals))
        if whole and entry.get("sliced"):
            inputs = whole.reader(int(entry["index"] or 0))
        return Action(
            self._name(number),
            status,
            inputs=inputs,
            outputs=self._reader(number, "outputs", self._literals),
            error=self._reader(number, "error", read_error),
            report=self._reader(number, "report", HTMLPage),
            children=self._children(number, inputs),
            phase=_text(entry.get("phase")),
            started=_time(entry.get("started")),
            ended=_time(entry.get("ended")),
            notes=list(map(str, entry.get("notes", ()))),
            index=entry.get("index"),
            group=_text(entry.get("group")),
            was_caught=bool(entry.get("caught")),
        )

    def _reader(self, number: int, part: str, read: Any) -> Any:
        state = self._entries[number].get(part)
        if isinstance(state, str):
            return functools.partial(_refuse, state)
        path = uris.join(self._folder, file_name(number, part))
        return functools.partial(read, path) if state else None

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
        return uris.join(self._folder, DATA) + reference.uri.removeprefix(OWN_DATA)


def _together(actions: list[Action]) -> Status:
    """Of a recording of several calls."""
    statuses = {action.status for action in actions}
    if "failed" in statuses:
        return "failed"
    return "succeeded" if statuses == {"succeeded"} else "unfinished"


def _refuse(reason: str) -> None:
    raise UnreadableDataError(reason)


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _time(text: str | None) -> dt.datetime | None:
    return dt.datetime.fromisoformat(text).astimezone(dt.UTC) if text else None
