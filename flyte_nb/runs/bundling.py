"""Saving a run from any source, with all of its data."""

import functools
import os
import shutil
from collections.abc import Iterator, Sequence

from flyte_nb.errors import FlyteNbError, InvalidArgumentError, LossyConversionWarning, warn_caller
from flyte_nb.runs import archives, writing
from flyte_nb.runs.actions import PARTS, Action
from flyte_nb.runs.loading import name_destination
from flyte_nb.runs.maps import ElementInputs
from flyte_nb.runs.opening import open_location
from flyte_nb.runs.run import Contents, Run
from flyte_nb.runs.sources.saved import SIGN, VERSION, Entry, Header
from flyte_nb.runs.writing import RunFiles
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.backends import reaching
from flyte_nb.wire.documents import Document
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import concurrently


def save_run(run: Run, destination: uris.Location) -> Run:
    uri = name_destination(destination).rstrip("/")
    is_zip = archives.is_zip(uri)
    if not is_zip:
        writing.check_folder(uri)
    elif store.exists(uri) and store.info(uri).is_dir:
        raise InvalidArgumentError(f"{uris.redacted(uri)} is a folder, and is named like a zip")
    if uri == run._location and not is_zip and writing.files_folder_in(uri):
        return run
    in_place = uris.is_local(uri) and not is_zip
    folder = uri if in_place else transfer.scratch_path(uri)
    earlier = None if is_zip else writing.files_folder_in(uri)
    files = RunFiles(folder)
    try:
        index, left_out = _write(run._contents, files)
        if is_zip:
            store.write_bytes(os.path.join(folder, SIGN), index)
            archives.pack(folder, uri)
        else:
            if not in_place and os.path.isdir(files.path):
                transfer.copy_tree(files.path, uris.join(uri, files.name))
            store.write_bytes(uris.join(uri, SIGN), index)  # only now is it the new run
    except BaseException:
        files.discard()
        raise
    finally:
        if not in_place:
            shutil.rmtree(folder, ignore_errors=True)
    writing.remove_files_folder(earlier)
    if left_out:
        more = f" (and {len(left_out) - 1:,} more; see the actions' notes)" * (len(left_out) > 1)
        warn_caller(f"{left_out[0]}{more}", LossyConversionWarning)
    return Run(functools.cache(lambda: open_location(uri)._contents), uri)


def _write(contents: Contents, files: RunFiles) -> tuple[bytes, list[str]]:
    """The index, and what is missing from the copy."""
    concurrently(Action._recalled, list(contents.by_name.values()))
    is_apart = contents.whole not in contents.actions
    places = list(_attempts(contents.actions, contents.whole if is_apart else None))
    if is_apart:
        places.insert(0, (contents.whole, None))
    numbers = {attempt: number for number, (attempt, _) in enumerate(places)}
    left_out: list[str] = []

    with reaching(files.path, "write"), progress("Saving", len(places), "action") as advance:

        def save(place: tuple[Action, Action | None]) -> Entry:
            attempt, parent = place
            entry = _entry(attempt, numbers[attempt], numbers[parent] if parent else None)
            missing = _put_parts(attempt, entry, files)
            left_out.extend(f"{attempt.name}: {reason}" for reason in missing)
            entry["hashed"] = contents.has_hashed_names
            entry["workflow"] = is_apart and attempt is contents.whole
            advance(1)
            return entry

        entries = concurrently(save, places)
    header = Header(
        flyte_nb_run=VERSION,
        name=contents.name,
        files=files.name,
        whole=numbers[contents.whole],
        suspicion=dict(contents.suspicion),
        notes=contents.notes,
    )
    return writing.index_lines([header, *entries]), sorted(left_out)


def _attempts(
    actions: Sequence[Action], parent: Action | None
) -> Iterator[tuple[Action, Action | None]]:
    for action in actions:
        for attempt in action.attempts:
            yield attempt, parent
            yield from _attempts(attempt.children, attempt)


def _entry(attempt: Action, number: int, parent: int | None) -> Entry:
    return Entry(
        id=number,
        name=attempt.name,
        parent=parent,
        task=attempt.task,
        status=attempt.status,
        phase=attempt.phase,
        started=attempt.started.isoformat() if attempt.started else None,
        ended=attempt.ended.isoformat() if attempt.ended else None,
        notes=list(attempt._notes),
        index=attempt._index,
        group=attempt._group,
        caught=attempt._was_caught,
    )


def _put_parts(attempt: Action, entry: Entry, files: RunFiles) -> list[str]:
    """Only reading may fail and be noted. A failure to write ends the save."""
    missing = []
    for part in PARTS:
        try:
            value = getattr(attempt, part)
            if part == "report" and value is not None:
                value = store.read_bytes(value.uri)
        except FlyteNbError as error:
            entry[part] = f"{part} could not be read when the run was saved: {error}"
            missing.append(str(entry[part]))
            continue
        if isinstance(value, ElementInputs):
            entry["sliced"], entry["bound"] = (
                True,
                None if value.bound is None else list(value.bound),
            )
        elif isinstance(value, bytes):
            store.write_bytes(files.path_of(entry["id"], part), value)
            entry[part] = True
        elif value is not None:
            document = Document(error=value) if part == "error" else value._document
            without_data = files.put(entry["id"], part, document)
            entry["notes"] += without_data
            entry[part] = True
            missing += without_data
    return missing
