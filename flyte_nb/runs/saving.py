"""Writing a run with its data. Nothing is replaced until its successor is whole."""

import contextlib
import os
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence

from flyte_nb import limits
from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    LossyConversionWarning,
    NotFetchedError,
    StorageError,
    warn_caller,
)
from flyte_nb.handles.file import File
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import name_destination
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs import archives
from flyte_nb.runs.maps import ElementInputs
from flyte_nb.runs.records import PARTS, ActionRecord, RunRecord, RunSource, in_passing, value_of
from flyte_nb.runs.sources.saved import (
    INDEX,
    OWN_DATA,
    VERSION,
    Header,
    IndexEntry,
    SavedRun,
    file_name,
    header_in,
    index_bytes,
)
from flyte_nb.runs.sources.searching import layout_of
from flyte_nb.storage import access, resolver, store, transfer, uris
from flyte_nb.storage.filesystems import storage_errors
from flyte_nb.tree.contents import fetch_offloaded
from flyte_nb.tree.data_folders import RUN_DATA
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import relocate
from flyte_nb.wire import files
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Literal

_OTHER_ARCHIVES = (".7z", ".bz2", ".gz", ".tar", ".tgz", ".xz", ".zst")


def save_run(
    run: RunRecord,
    destination: uris.Location,
    include: Iterable[uris.Location] = (),
    *,
    logs: bool = False,
    context: bool = False,
) -> RunSource:
    """Returns just the version that was written. `context` keeps Flyte 2's custom context."""
    uri = name_destination(destination).rstrip("/")
    reach, is_zip = run.reach.including(include), archives.is_zip(uri)
    earlier = _run_in_zip(uri) if is_zip else run_in_folder(uri)
    staging = uri if uris.is_local(uri) and not is_zip else transfer.scratch_path(uri)
    files = RunFiles(staging)
    is_kept = False
    try:
        with storage_errors(uri, "write"):
            copy = _Copy(run, files, reach, logs=logs, context=context)
            index = copy.write()
        if earlier and (lost := sorted(copy.missing.keys() - set(earlier.get("missing", ())))):
            raise StorageError(
                f"{uris.redacted(uri)} holds a run, and is not replaced by one that lacks "
                f"something ({copy.missing[lost[0]]}); choose another name, or remove it first"
            )
        if is_zip:
            store.write_bytes(uris.join(staging, INDEX), index)
            archives.pack(staging, uri)
        else:
            if staging != uri and os.path.isdir(files.path):
                transfer.copy_tree(files.path, uris.join(uri, files.name))
            store.write_bytes(uris.join(uri, INDEX), index)  # only now is it the new run
        is_kept = is_zip
    finally:
        if not is_zip:
            remove_replaced(uri, files.name, earlier)
        if staging != uri and not is_kept:
            transfer.remove_tree(staging)
    if left_out := sorted(copy.left_out):
        more = f" (and {len(left_out) - 1:,} more; see the actions' notes)" if left_out[1:] else ""
        warn_caller(f"{left_out[0]}{more}", LossyConversionWarning)
    return (
        archives.ZippedRun(SavedRun(staging, index), staging, uri)
        if is_zip
        else SavedRun(uri, index)
    )


def run_in_folder(uri: str) -> Header | None:
    """The run that writing to a folder would replace. Raises if no run may be written there."""
    shown = uris.redacted(uri)
    is_file = store.exists(uri) and not store.info(uri).is_dir
    if is_file or uris.suffix_of(uri) in _OTHER_ARCHIVES or archives.zip_around(uri):
        raise InvalidArgumentError(f"{shown} is a file's name, and a run is a folder or a .zip")
    if (layout := layout_of(uri)) not in (None, SavedRun):
        raise InvalidArgumentError(
            f"{shown} holds Flyte's own files of a run, which a copy would hide"
        )
    return _header_at(uri) if layout else None


def _header_at(folder: str) -> Header:
    return header_in(store.read_bytes(uris.join(folder, INDEX), limits.LITERAL_FILE_BYTES))


def _run_in_zip(uri: str) -> Header | None:
    if not store.exists(uri):
        return None
    if store.info(uri).is_dir:
        raise InvalidArgumentError(f"{uris.redacted(uri)} is a folder, and is named like a zip")
    with contextlib.suppress(ValueError, KeyError), archives.opened(uri) as archive:
        with archive.open(INDEX) as index:
            header = header_in(index.readline(limits.LITERAL_FILE_BYTES))
        if {name.partition("/")[0] for name in archive.namelist()} <= {INDEX, header["files"]}:
            return header
    raise InvalidArgumentError(
        f"{uris.redacted(uri)} holds more than one saved run, or something else, so it is not "
        "replaced; choose another name, or remove it first"
    )


def remove_replaced(folder: str, new_files: str, earlier: Header | None) -> None:
    """Removes the files, new or earlier, that the index does not name, however the write ended."""
    try:
        current = _header_at(folder)["files"]
    except FileNotFoundError:
        current = None
    except FlyteNbError:
        return  # in doubt, both stay
    # Another process may still be adding to a recording.
    finished = [earlier["files"]] if earlier and not earlier.get("is_recording") else []
    for name in {new_files, *finished} - {current}:
        transfer.remove_tree(uris.join(folder, name))


class RunFiles:
    """A new local folder. Its name is random, so no earlier run in `parent` is disturbed.

    `wants` says whether the data at a URI is to be copied. Safe in any thread. What cannot be read
    raises one of our errors, and what cannot be written a plain `OSError`.
    """

    def __init__(self, parent: str, wants: Callable[[str], bool] = lambda _: True) -> None:
        self.name = f"files-{uuid.uuid4().hex[:8]}"
        self.path = uris.join(parent, self.name)
        self._wants = wants
        self._copies: dict[object, str] = {}
        self._locks: dict[object, threading.Lock] = {}

    def put_bytes(self, number: int, part: str, chunks: Iterable[bytes]) -> None:
        _write(uris.join(self.path, file_name(number, part)), chunks)

    def put(self, number: int, part: str, document: Document) -> dict[str, str]:
        """Store a document with its data. Returns, by place, why some had to be left out."""
        left_out = {}

        def own(reference: Reference, path: Steps) -> str:
            try:
                return self._copy_once(resolver.locate(reference.uri, path)) or reference.uri
            except NotFetchedError:
                place = uris.redacted(reference.uri)
                reason = f"{place} is out of the run's reach; name it with include="
            except FlyteNbError as error:
                reason = error.message
            left_out[format_path(path)] = f"The data of {format_path(path)} was not kept: {reason}"
            return reference.uri

        document = document.with_literals({})
        for name, literal in document.literals.items():
            _inline_offloaded(literal, limits.OFFLOAD_CHAIN)
            relocate(literal, own, (part, name))
        self.put_bytes(number, part, [files.dump_binary(document)])
        return left_out

    def _copy_once(self, source: str) -> str | None:
        if not self._wants(source):
            return None
        if uris.is_warehouse(source):
            raise StorageError(f"{uris.redacted(source)} stays in its warehouse")
        # A task may rewrite a local file that an earlier one has read.
        key = (
            (source, *self._not_ours(transfer.files_at(source)))
            if uris.is_local(source)
            else source
        )
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._copies:
                self._copies[key] = self._copy(source)
        return self._copies[key]

    def _not_ours(self, entries: list[store.Entry]) -> list[store.Entry]:
        return [entry for entry in entries if not uris.is_under(entry.uri, self.path)]

    def _copy(self, source: str) -> str:
        folder, name = uuid.uuid4().hex, uris.name_of(source)
        name = name if name.strip(".") else "data"
        destination = uris.join(self.path, RUN_DATA, folder, name)

        def copy(entry: store.Entry) -> None:
            target = transfer.inside(destination, entry.name)
            if entry.is_dir:
                os.makedirs(target, exist_ok=True)
            else:
                _write(target, transfer.chunks(entry))

        try:
            if (whole := store.info(source)).is_dir:
                leaves = self._not_ours(transfer.list_finished_tree(source))
                os.makedirs(destination)
                concurrently(copy, leaves)
            else:
                _write(destination, transfer.chunks(whole))
        except FlyteNbError:
            transfer.remove_tree(uris.parent_of(destination))
            raise
        return uris.join(OWN_DATA, folder, name)


def _write(path: str, chunks: Iterable[bytes]) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as stream:
        stream.writelines(chunks)


def _inline_offloaded(literal: Literal, depth: int) -> None:
    """An offloaded Literal's own references could not follow the run when it moves."""
    if literal.HasField("offloaded_metadata"):
        with contextlib.suppress(FlyteNbError):  # then it is reported as any missing data is
            if depth:
                literal.CopyFrom(fetch_offloaded(literal))
        depth -= 1
    members = [*literal.collection.literals, *literal.map.literals.values()]
    for member in [literal.scalar.union.value] if literal.scalar.HasField("union") else members:
        if not member.scalar.HasField("primitive"):
            _inline_offloaded(member, depth)


class _Copy:
    """Only reading may fail and be noted. A failure to write ends the save."""

    def __init__(
        self, run: RunRecord, files: RunFiles, reach: access.Reach, *, logs: bool, context: bool
    ) -> None:
        self._run, self._files, self._reach, self._keeps_context = run, files, reach, context
        self._parts = [part for part in PARTS if logs or part != "logs"]
        self.missing: dict[str, str] = {}  # by place, all that the copy lacks
        self.left_out: list[str] = []  # of that, what no note has told of yet
        if run.is_partial:
            self.missing["listing"] = " ".join(run.notes) or "some of it could not be listed"

    def write(self) -> bytes:
        """Returns the index."""
        run = self._run
        is_apart = run.root not in run.actions
        places: list[tuple[ActionRecord, ActionRecord | None]]
        places = [(run.root, None)] if is_apart else []
        places += self._attempts(run.actions, run.root if is_apart else None)
        numbers = {attempt: number for number, (attempt, _) in enumerate(places)}
        with (
            access.restricted_to(self._reach),
            progress("Saving", len(places), "action") as advance,
        ):

            def save(place: tuple[ActionRecord, ActionRecord | None]) -> IndexEntry:
                attempt, parent = place
                entry = _entry(attempt, numbers[attempt], numbers[parent] if parent else None)
                entry["hashed"] = run.has_hashed_names
                entry["workflow"] = is_apart and attempt is run.root
                for part in self._parts:
                    self._put(attempt, part, entry)
                advance(1)
                return entry

            entries = concurrently(save, places)
        header = Header(
            flyte_nb_run=VERSION,
            name=run.name,
            files=self._files.name,
            lines=len(entries),
            whole=numbers[run.root],
            suspicion={name: place for place, name in enumerate(run.likely_causes)},
            notes=list(run.notes),
            versions=dict(run.versions),
            missing=sorted(self.missing),
        )
        return index_bytes([header, *entries])

    def _attempts(
        self, actions: Sequence[ActionRecord], parent: ActionRecord | None
    ) -> Iterator[tuple[ActionRecord, ActionRecord | None]]:
        def all_of(action: ActionRecord) -> list[ActionRecord]:
            try:
                return [*(value_of(action.earlier_attempts) or ()), action]
            except FlyteNbError as error:
                self._leave_out(action, "attempts", f"Its earlier attempts were not kept: {error}")
                return [action]

        for attempts in concurrently(all_of, actions):
            for attempt in attempts:
                yield attempt, parent
                yield from self._attempts(attempt.children, attempt)

    def _leave_out(self, attempt: ActionRecord, place: str, reason: str) -> None:
        self.missing[f"{attempt.name}.{place}"] = told = f"{attempt.name}: {reason}"
        self.left_out.append(told)

    def _put(self, attempt: ActionRecord, part: str, entry: IndexEntry) -> None:
        lazy, number = getattr(attempt, part), entry["id"]
        try:
            value = in_passing(lazy)
            if isinstance(value, File):
                self._files.put_bytes(number, part, transfer.chunks(store.info(value.uri)))
        except FlyteNbError as error:
            entry[part] = reason = f"{part} could not be read when the run was saved: {error}"  # type: ignore[literal-required]
            self._leave_out(attempt, part, reason)
            return
        if lazy and lazy.note:
            entry["notes"].append(lazy.note)
            self.missing[f"{attempt.name}.{part}"] = f"{attempt.name}: {lazy.note}"
        if isinstance(value, ElementInputs):
            bound = value.of_map.bound
            entry["sliced"], entry["bound"] = True, None if bound is None else list(bound)
        elif value is not None:
            entry[part] = True  # type: ignore[literal-required]
            if not isinstance(value, File):
                document = self._document(value) if part != "error" else Document(error=value)
                for place, reason in self._files.put(number, part, document).items():
                    entry["notes"].append(reason)
                    self._leave_out(attempt, place, reason)

    def _document(self, literals: Literals) -> Document:
        """Flyte 2's custom context can hold tokens."""
        if self._keeps_context or not literals._context:
            return literals._document
        return literals._document.with_context({})


def _entry(attempt: ActionRecord, number: int, parent: int | None) -> IndexEntry:
    return IndexEntry(
        id=number,
        name=attempt.name,
        parent=parent,
        task=attempt.task,
        kind=attempt.kind,
        status=attempt.status,
        phase=attempt.phase,
        started=attempt.started.isoformat() if attempt.started else None,
        ended=attempt.ended.isoformat() if attempt.ended else None,
        stored=attempt.stored,
        notes=list(attempt.notes),
        index=attempt.index,
        group=attempt.group,
        caught=attempt.caught,
        reused=attempt.reused,
        source=attempt.source_digest,
        input_bindings=attempt.input_bindings,
        output_bindings=attempt.output_bindings,
    )
