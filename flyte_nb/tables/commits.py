"""Which parts a writer has committed, where it keeps a log of that beside them."""

import json
import posixpath
import re
from collections.abc import Sequence
from urllib.parse import unquote

from flyte_nb.errors import UnreadableDataError
from flyte_nb.storage import ranges, uris
from flyte_nb.storage.store import Entry

_JOB_MARKER = re.compile(r"(?:(.*)/)?_(started|committed)_([^/.]+)")
_JOB_OF_PART = re.compile(r"-tid-(\d+)-")
_STREAM_LOG = re.compile(r"((?:.*/)?)_spark_metadata/(.*)")
_STREAM_BATCH = re.compile(r"(\d+)(\.compact)?")


def committed(uri: str, entries: Sequence[Entry], parts: Sequence[Entry]) -> list[Entry]:
    """Those of a folder's `parts` that count, by the logs among its `entries`."""
    try:
        kept = _by_streams(entries, _by_jobs(entries, parts))
        if parts and not kept:
            raise UnreadableDataError("none of its parts is committed")
    except UnreadableDataError as error:
        raise UnreadableDataError(f"{uris.redacted(uri)} is incomplete: {error}") from None
    return kept


def _by_jobs(entries: Sequence[Entry], parts: Sequence[Entry]) -> list[Entry]:
    """Databricks marks a job's start and commit in each folder, and later clears marks away."""
    markers = {e: m.groups("") for e in entries if (m := _JOB_MARKER.fullmatch(e.name))}
    commits = [entry for entry, (_, state, _) in markers.items() if state == "committed"]
    jobs = {(folder, job) for folder, _, job in markers.values()}
    added, removed = set[str](), set[str]()
    for entry, (new, old) in zip(commits, ranges.at_once(_read_commit, commits), strict=True):
        added.update(posixpath.join(markers[entry][0], name) for name in new)
        removed.update(posixpath.join(markers[entry][0], name) for name in old)
    done = {markers[entry][::2] for entry in commits}
    if torn := {job for _, job in jobs - done} & {job for _, job in done}:
        raise UnreadableDataError(f"job {min(torn)} is committed in only some of its folders")

    def counts(part: Entry) -> bool:
        folder, name = posixpath.split(part.name)
        is_marked = (job := _JOB_OF_PART.search(name)) and (folder, job[1]) in jobs
        return part.name not in removed and (part.name in added or not is_marked)

    return list(filter(counts, parts))


def _read_commit(entry: Entry) -> tuple[list[str], list[str]]:
    try:
        commit = json.loads(ranges.read_range(entry, 0, entry.size))
        return list(map(str, commit["added"])), list(map(str, commit["removed"]))
    except (ValueError, LookupError, TypeError):
        raise UnreadableDataError(f"{entry.name} is damaged") from None


def _by_streams(entries: Sequence[Entry], parts: list[Entry]) -> list[Entry]:
    """A Spark stream logs each batch's parts, and now and then compacts all earlier batches."""
    logs: dict[str, dict[int, Entry]] = {}
    for entry in entries:
        if log := _STREAM_LOG.fullmatch(entry.name):
            batches = logs.setdefault(log[1], {})
            if batch := _STREAM_BATCH.fullmatch(log[2]):
                batches[int(batch[1])] = entry
    for folder, batches in logs.items():
        first = max((n for n, e in batches.items() if e.name.endswith(".compact")), default=0)
        needed = [batches[number] for number in sorted(batches) if number >= first]
        if needed and max(batches) - first >= len(needed):
            raise UnreadableDataError(f"a batch is missing from {folder}_spark_metadata")
        added, removed = set[str](), set[str]()
        for actions in ranges.at_once(_read_batch, needed):
            for action, name in actions:
                (added if action == "add" else removed).add(folder + name)
        live = added - removed
        if missing := live - {part.name for part in parts}:
            raise UnreadableDataError(f"its log names {min(missing)}, which is not in its folder")
        parts = [part for part in parts if part.name in live or not part.name.startswith(folder)]
    return parts


def _read_batch(entry: Entry) -> list[tuple[str, str]]:
    """The log's paths are absolute and the table may have moved, so only their ends are kept."""
    table = posixpath.dirname(posixpath.dirname(entry.uri))
    try:
        version, *lines = ranges.read_range(entry, 0, entry.size).splitlines()
        records = list(map(json.loads, lines))
        if version == b"v1":
            return [(r["action"], _below_table(unquote(r["path"]), table)) for r in records]
    except (ValueError, LookupError, TypeError):
        pass
    raise UnreadableDataError(f"{entry.name} is damaged, or of an unknown version")


def _below_table(path: str, table: str) -> str:
    """A part's name with the partition folders above it."""
    *folders, name = path.split("/")
    while folders and "=" in folders[-1] and folders[-1] != posixpath.basename(table):
        name = f"{folders.pop()}/{name}"
    return name
