"""Delta Lake, for reading. ``deltalake`` replays the log, and the files are read as any Parquet."""

import os
import re
import tempfile
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from flyte_nb.errors import FlyteNbError, InvalidArgumentError, UnreadableDataError
from flyte_nb.storage import ranges, transfer, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables.formats.base import Options, TableFormat
from flyte_nb.tables.formats.parquet.file import ParquetFile
from flyte_nb.tables.layout import Files
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire.hints import Hints

_LOG_FILE = re.compile(r"_delta_log/(\d{20})\.(json|checkpoint\.[\w.-]+)")
# With any other, the files that the log names do not hold just the table's rows and columns.
_PLAIN_FEATURES = {"timestampNtz", "typeWidening", "vacuumProtocolCheck"}


class Delta(TableFormat):
    name, title = "delta", "Delta"
    is_writable = False

    def is_proved_by(self, files: Files) -> bool:
        return any(name.startswith("_delta_log/") for name in files.by_name)

    def check_whole(self, files: Files) -> None:
        """The log leaves out other writers' drafts."""
        if transfer.UNFINISHED in files.by_name:
            raise transfer.unfinished(files.uri)

    def write(self, table: pa.Table, uri: str, hints: Hints) -> None:
        raise InvalidArgumentError("Delta tables are only read; write one with deltalake")

    def open(self, files: Files, options: Options, *, glance: bool) -> StoredTable:
        schema, added, partitioned_by = _replayed(files)
        members = [_member(files, path) for path in added["path"].to_pylist()]
        partitions = {
            name: added[f"partition.{name}"].cast(schema.field(name).type).combine_chunks()
            for name in (partitioned_by if members else ())
        }
        parts = [ParquetFile(member, glance) for member in members]
        return StoredTable(files.uri, self.name, parts, members, partitions, files, schema, glance)


def _replayed(files: Files) -> tuple[pa.Schema, pa.Table, list[str]]:
    """From a local copy of the log, so that only our store, under its rules, reaches the data."""
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise _refusal(
            files, "only its log says which files count; install flyte-nb[delta]"
        ) from None
    with tempfile.TemporaryDirectory(prefix="flyte_nb_") as folder:
        os.mkdir(os.path.join(folder, "_delta_log"))

        def copy(entry: Entry) -> None:
            with open(os.path.join(folder, entry.name), "wb") as stream:
                stream.write(ranges.read_range(entry, 0, entry.size))

        ranges.at_once(copy, _needed_log(files))
        try:
            log = DeltaTable(folder)
            _check_plain(files, log)
            added = pa.table(log.get_add_actions(flatten=True))
            added = added.sort_by([("modification_time", "ascending"), ("path", "ascending")])
            return pa.schema(log.schema().to_arrow()), added, log.metadata().partition_columns
        except FlyteNbError:
            raise
        except Exception as error:  # deltalake's share no base class
            cause = str(error).partition("\n")[0].replace(folder, "")[:200]
            raise _refusal(files, f"its log cannot be read: {cause}") from None


def _needed_log(files: Files) -> list[Entry]:
    """From the last checkpoint that is one file on."""
    found = {entry: m for entry in files.entries if (m := _LOG_FILE.fullmatch(entry.name))}
    first = max((m[1] for m in found.values() if m[2] == "checkpoint.parquet"), default="")
    return [entry for entry, match in found.items() if match[1] >= first]


def _check_plain(files: Files, log: Any) -> None:
    features = set(log.protocol().reader_features or ()) - _PLAIN_FEATURES
    if log.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        features.add("columnMapping")
    if features:
        raise _refusal(files, f"it uses {', '.join(sorted(features))}; read it with deltalake")


def _member(files: Files, path: str) -> Entry:
    if entry := files.by_name.get(unquote(path)) or files.by_name.get(path):
        return entry
    raise _refusal(files, f"its log names {uris.redacted(path)}, which is not in its folder")


def _refusal(files: Files, cause: str) -> UnreadableDataError:
    return UnreadableDataError(f"{uris.redacted(files.uri)} is a Delta table, and {cause}")
