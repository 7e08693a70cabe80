"""Which files make up a dataset, and opening them as one table."""

import re
from collections.abc import Mapping
from typing import Any

from flyte_nb.errors import (
    InvalidArgumentError,
    MissingDataError,
    UnreadableDataError,
)
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables.csv_format import ORIGIN, SIDECAR
from flyte_nb.tables.csv_own import OwnCsv
from flyte_nb.tables.parquet_read import ParquetTable
from flyte_nb.tables.stored import StoredTable
from flyte_nb.tree.references import Reference

SDK_CSV_MEMBERS = ("data.csv", ".csv")
_CSV_NAME = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)


def open_table(
    uri: str,
    file_format: str = "",
    read_options: Mapping[str, Any] | None = None,
    *,
    glance: bool = False,
) -> StoredTable:
    """With `glance`, a CSV that nobody described is judged by its beginning alone."""
    root = store.info(uri)
    entries = store.list_tree(uri) if root.is_dir else [root]
    file_format = file_format.lower() or _format_of(entries)
    members = _members(uri, entries, file_format) if root.is_dir else entries
    if file_format == "parquet":
        return ParquetTable(uri, members)
    if file_format != "csv":
        raise UnreadableDataError(f"the {file_format!r} format needs its own DataFrameDecoder")
    sidecar = next((entry for entry in entries if entry.name == SIDECAR), None)
    if sidecar:
        return OwnCsv(uri, members, sidecar)
    from flyte_nb.tables.csv_foreign import ForeignCsv

    from_sdk = root.is_dir and members[0].name in SDK_CSV_MEMBERS
    return ForeignCsv(uri, members, dict(read_options or {}), from_sdk=from_sdk, glance=glance)


def read_noting_dialect(uri: str, read_options: Mapping[str, Any]) -> Any:
    """A CSV file as an Arrow table that remembers how it was read."""
    table = open_table(uri, "csv", read_options)
    dialect = f"Converted from {uris.name_of(uri)}. {table.facts([]).notes[0]}"
    return table.read().replace_schema_metadata({ORIGIN: dialect})


def format_at(uri: str) -> str:
    root = store.info(uri)
    return _format_of(store.list_tree(uri) if root.is_dir else [root])


def format_of_name(uri: str) -> str:
    return "csv" if _CSV_NAME.search(uris.name_of(uri)) else "parquet"


def _format_of(entries: list[Entry]) -> str:
    names = [entry.name for entry in entries if is_data(entry) or entry.name == ".csv"]
    return "csv" if names and all(map(_CSV_NAME.search, names)) else "parquet"


def is_data(entry: Entry) -> bool:
    """Spark, Hadoop and Arrow all keep their own files under names starting with _ or a dot."""
    parts = entry.name.split("/")
    return not any(part.startswith(("_", ".")) and "=" not in part for part in parts)


def _members(uri: str, entries: list[Entry], file_format: str) -> list[Entry]:
    by_name = {entry.name: entry for entry in entries}
    if transfer.UNFINISHED in by_name or any(name.startswith("_temporary/") for name in by_name):
        raise transfer.unfinished(uri)
    if file_format == "csv":
        for name in SDK_CSV_MEMBERS:  # a folder may hold both, with the same rows
            if name in by_name:
                return [by_name[name]]
    members = sorted(filter(is_data, entries), key=_natural_order)
    if not members:
        raise MissingDataError(f"{uris.redacted(uri)} holds no {file_format} files: it is empty")
    return members


def _natural_order(entry: Entry) -> list[str | int]:
    """So that part.10 follows part.9."""
    runs = re.split(r"([0-9]+)", entry.name)
    return [int(run) if position % 2 else run for position, run in enumerate(runs)]


def check_replaceable(uri: str, member: str) -> None:
    """Other data files in a destination would be read along with the new one."""
    if not store.exists(uri):
        return
    if not store.info(uri).is_dir:
        raise InvalidArgumentError(f"{uri} is a file, and a dataset is written as a folder")
    for entry in store.list_tree(uri):
        if (is_data(entry) or entry.name == ".csv") and entry.name != member:
            raise InvalidArgumentError(
                f"{uris.redacted(uri)} already holds {entry.name}, which would be read as part "
                "of the new dataset; name an empty folder"
            )


def open_reference(reference: Reference, uri: str, *, glance: bool = False) -> StoredTable:
    return open_table(uri, reference.format, reference.read_options, glance=glance)
