"""A dataset's files: which of them count, whether they are one finished table, and the columns
that Hive's folder names hold, as in ``year=2030``.
"""

import contextlib
import json
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from flyte_nb.concurrency.threads import bound, cached_property
from flyte_nb.errors import (
    AccessDeniedError,
    InvalidArgumentError,
    MissingDataError,
    StorageError,
    UnreadableDataError,
)
from flyte_nb.storage import access, misses, ranges, store, transfer, uris
from flyte_nb.storage.ranges import is_in_a_bucket, read_range
from flyte_nb.storage.store import Entry

_MAGIC_BYTES = 8
# Where Hadoop, Spark, Hive, Flink and we keep work that is not committed yet.
_DRAFT = re.compile(
    r"(^|/)(_temporary|__magic[^/=]*|\.spark-staging-[^/]*|\.hive-staging[^/]*)/"
    rf"|\.inprogress(\.[^/]*)?$|\._COPYING_$|(^|/){transfer.UNFINISHED}$"
)
# What stands at the top of a table, and so not in a plain folder within one.
_TOP_OF_A_TABLE = re.compile(r"/(_SUCCESS|_delta_log/.*|00000(\.\w+)?|(data)?\.csv)$")
# Their logs say which of the files count.
_UNKNOWN_KINDS = {
    "Iceberg": re.compile(r"(^|/)metadata/[^/]*\.metadata\.json(\.gz)?$"),
    "Hudi": re.compile(r"(^|/)\.hoodie/"),
    "Paimon": re.compile(r"(^|/)snapshot/snapshot-\d+$"),
    "Lance": re.compile(r"(^|/)_versions/\d+\.manifest$"),
}
_LOGS_ABOVE_PARTITIONS = {"_delta_log": "Delta", ".hoodie": "Hudi", "_spark_metadata": "Spark"}


Listing = tuple[bool, list[Entry]]  # whether it is a folder, and its files

_listings: ContextVar[dict[str, Listing] | None] = ContextVar("listings", default=None)

_JOB_MARKER = re.compile(r"(?:(.*)/)?_(started|committed)_([^/.]+)")
_JOB_OF_PART = re.compile(r"-tid-(\d+)-")
_STREAM_LOG = re.compile(r"((?:.*/)?)_spark_metadata/(.*)")
_STREAM_BATCH = re.compile(r"(\d+)(\.compact)?")

Partitions = dict[str, pa.Array]  # for each such column, its value in each part

_NULL = "__HIVE_DEFAULT_PARTITION__"
# No leading zeros: ``zip=0150`` is a code.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def listed_once(listings: dict[str, Listing]) -> AbstractContextManager[object]:
    """For one look, which may open a table in a bucket several times. It fills `listings`."""
    return bound(_listings, listings)


def _listing(uri: str) -> Listing:
    known = _listings.get() if is_in_a_bucket(uri) else None
    if known is None:
        return _listed(uri)
    access.check(uri)
    return known.get(uri) or known.setdefault(uri, _listed(uri))


def _listed(uri: str) -> Listing:
    if is_in_a_bucket(uri) and not uris.suffix_of(uri):  # to ask whether it is a folder takes two
        with suppress(MissingDataError, AccessDeniedError):
            if entries := store.list_tree(uri):
                misses.note_present(uri)
                return True, entries
    root = store.info(uri)
    return root.is_dir, store.list_tree(uri) if root.is_dir else [root]


class Files:
    """One listing of a file or a folder."""

    def __init__(self, uri: str) -> None:
        self.uri, self._listing = uri, _listing(uri)
        self.is_dir, self.entries = self._listing
        self.by_name = {entry.name: entry for entry in self.entries}
        self.data = sorted(filter(is_data, self.entries), key=_natural_order)
        if not self.is_dir:
            self.data = self.entries

    @cached_property
    def magic(self) -> bytes:
        """How the first data file begins."""
        first = _filled(self.data)[:1]
        return b"".join(read_range(e, 0, min(e.size, _MAGIC_BYTES)) for e in first)

    @property
    def are_named_alike(self) -> bool:
        """As parts are, which differ only in numbers and ids."""
        names = (uris.name_of(entry.name) for entry in self.data)
        return len({re.sub(r"[\da-f-]*\d[\da-f-]*", "", name) for name in names}) == 1

    @property
    def has_plain_folders(self) -> bool:
        return any(any(_plain_folders(entry.name)) for entry in self.data)

    @property
    def has_uncommitted(self) -> bool:
        """Known once `check_one_table` has left such parts out of `data`."""
        return self.is_dir and len(self.data) < sum(map(is_data, self.entries))

    def check_one_table(self) -> None:
        shown = uris.redacted(self.uri)
        for name in self.by_name if self.is_dir else ():
            if _DRAFT.search(name):
                raise transfer.unfinished(self.uri)
            for kind, mark in _UNKNOWN_KINDS.items():
                if found := mark.search(name):
                    table = uris.join(shown, name[: found.start()]).removesuffix("/")
                    raise UnreadableDataError(
                        f"{table} is a table of {kind}, whose log says which files count; "
                        f"read it with a library for {kind}"
                    )
            if (top := _TOP_OF_A_TABLE.search(name)) and any(
                _plain_folders(name[: top.start() + 1])
            ):
                raise self._not_one_table(f"{name[: top.start()]} is a table of its own")
        if self.is_dir:
            self.data = _filled(_committed(self.uri, self.entries, self.data))
        if not self.data:
            raise MissingDataError(f"{shown} holds no table: it is empty")
        if self.is_dir and "=" in uris.name_of(self.uri):
            _check_no_log_above(self.uri)

    def check_related(self, columns: Sequence[Collection[str]], *, may_diverge: bool) -> None:
        """Given each data file's. A table may gain columns; with `may_diverge`, each its own."""
        known = set(columns[0])
        for entry, own in zip(self.data, map(set, columns), strict=False):
            is_nested = own <= known or known <= own
            if not (is_nested or (may_diverge and own & known and self.are_named_alike)):
                cause = f"{self.data[0].name} and {entry.name} have different columns"
                raise self._not_one_table(cause)
            known |= own

    def _not_one_table(self, cause: str) -> UnreadableDataError:
        return UnreadableDataError(
            f"{uris.redacted(self.uri)} is not one table: {cause}; name one of them, or use Dir"
        )

    def check_unchanged(self) -> None:
        """One listing answers for all the files, and for any that were added."""
        if (_listings.get() or {}).get(self.uri) is self._listing:
            return
        if not self.is_dir:
            store.check_unchanged(self.entries[0])
            return
        try:
            now = set(filter(is_data, store.list_tree(self.uri)))
        except MissingDataError:
            now = set()
        if now != set(filter(is_data, self.entries)):
            raise store.changed(Entry(self.uri, "", 0))


def _check_no_log_above(partition: str) -> None:
    """Its folder keeps the files that the table's log has removed."""
    top = uris.absolute(partition)
    while "=" in uris.name_of(top):
        top = uris.parent_of(top)
    for log, kind in _LOGS_ABOVE_PARTITIONS.items():
        with suppress(StorageError):  # one may have rights to the partition alone
            if store.exists(uris.join(top, log)):
                raise UnreadableDataError(
                    f"{uris.redacted(partition)} is a partition of a table of {kind}, whose log "
                    f"says which files count; open {uris.redacted(top)}"
                )


def is_data(entry: Entry) -> bool:
    """Spark, Hadoop and Arrow all keep their own files under names starting with _ or a dot."""
    parts = entry.name.split("/")
    is_hidden = any(part.startswith(("_", ".")) and "=" not in part for part in parts)
    # flytekit's CSV has only a suffix for a name, and Hadoop marks folders on S3 with files.
    return entry.name == ".csv" or not (is_hidden or entry.name.endswith("_$folder$"))


def _filled(parts: list[Entry]) -> list[Entry]:
    """Hive leaves a file of no bytes for a task without rows, and Spark passes over those."""
    return [part for part in parts if part.size] or parts


def _plain_folders(name: str) -> Iterator[str]:
    return (folder for folder in name.split("/")[:-1] if "=" not in folder)


def _natural_order(entry: Entry) -> list[str | int]:
    """So that part.10 follows part.9."""
    runs = re.split(r"([0-9]+)", entry.name)
    return [int(run) if position % 2 else run for position, run in enumerate(runs)]


def check_replaceable(uri: str, member: str) -> None:
    """Other data files in a destination would be read along with the new one."""
    if not store.exists(uri):
        return
    files = Files(uri)
    if not files.is_dir:
        raise InvalidArgumentError(f"{uri} is a file, and a dataset is written as a folder")
    if other := next((entry for entry in files.data if entry.name != member), None):
        raise InvalidArgumentError(
            f"{uris.redacted(uri)} already holds {other.name}, which would be read as part "
            "of the new dataset; name an empty folder"
        )


def _committed(uri: str, entries: Sequence[Entry], parts: Sequence[Entry]) -> list[Entry]:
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


def partition_values(names: Sequence[str], schema: pa.Schema) -> Partitions:
    """`schema` is a part's. In it, pandas states the types of the columns that it took out."""
    keys = [_keys_in(name) for name in names]
    stated = {c.get("field_name"): c for c in (schema.pandas_metadata or {}).get("columns", [])}
    return {
        column: _typed([found.get(column) for found in keys], stated.get(column, {}))
        for column in dict.fromkeys(column for found in keys for column in found)
    }


def _keys_in(name: str) -> dict[str, str | None]:
    folders = (folder.partition("=") for folder in name.split("/")[:-1])
    return {unquote(k): None if v == _NULL else unquote(v) for k, equals, v in folders if equals}


def _typed(values: list[str | None], stated: dict[str, Any]) -> pa.Array:
    array = pa.array(values, pa.string())
    with contextlib.suppress(pa.ArrowException, LookupError, TypeError, ValueError):
        return array.cast(_stated_type(stated))
    is_integer = all(value is None or _INTEGER.fullmatch(value) for value in values)
    return array.cast(pa.int64()) if is_integer else array


def _stated_type(stated: dict[str, Any]) -> pa.DataType:
    name, details = stated["pandas_type"], stated["metadata"] or {}
    if name.startswith("datetime"):
        unit = re.findall(r"\[(\w+)", stated["numpy_type"]) or ["us"]
        return pa.timestamp(unit[0], details.get("timezone"))
    if name == "decimal":
        return pa.decimal128(details["precision"], details["scale"])
    if name == "unicode" or stated["numpy_type"] in ("str", "string"):
        return pa.string()
    return pa.type_for_alias("date32" if name == "date" else name)
