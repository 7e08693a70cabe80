"""Which files make up a dataset, and whether they are all of one finished table."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar

from flyte_nb.errors import (
    AccessDeniedError,
    InvalidArgumentError,
    MissingDataError,
    StorageError,
    UnreadableDataError,
)
from flyte_nb.storage import access, misses, store, transfer, uris
from flyte_nb.storage.ranges import is_in_a_bucket, read_range
from flyte_nb.storage.store import Entry
from flyte_nb.tables import commits
from flyte_nb.tables.lazy import cached_property
from flyte_nb.work.threads import bound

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
        return b"".join(read_range(e, 0, min(e.size, _MAGIC_BYTES)) for e in self.data[:1])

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
            self.data = commits.committed(self.uri, self.entries, self.data)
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
