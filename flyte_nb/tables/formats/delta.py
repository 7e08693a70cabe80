"""Delta Lake, for reading. ``deltalake`` replays the log, and the files are read as any Parquet."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import FlyteNbError, InvalidArgumentError, UnreadableDataError
from flyte_nb.storage import ranges, transfer, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables import arrow_types
from flyte_nb.tables.formats.base import Options, TableFormat
from flyte_nb.tables.formats.parquet.file import ParquetFile
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import TablePart
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire.hints import Hints

_LOG_FILE = re.compile(r"_delta_log/(\d{20})\.(json|checkpoint\.[\w.-]+)")
_WHOLE_CHECKPOINT = re.compile(r"checkpoint\.(parquet|[\da-f-]{36}\.(json|parquet))")
_DELETION_VECTOR = re.compile(r"(\w+/)?deletion_vector_[\da-f-]{36}\.bin")
_VARIANT = re.compile(r'[tT]ype": ?"variant"')
_KNOWN_FEATURES = {
    *("deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint", "vacuumProtocolCheck"),
    *("columnMapping", "variantShredding", "variantType"),  # as long as no column uses them
}


class _Snapshot(NamedTuple):
    schema: pa.Schema
    added: pa.Table  # a row for each data file
    partitioned_by: list[str]
    deleted: dict[Entry, NDArray[np.intp]]  # the numbers of the rows that no longer count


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
        schema, added, partitioned_by, deleted = _replayed(files)
        members = [_member(files, path) for path in added["path"].to_pylist()]
        partitions = {
            name: added[f"partition.{name}"].cast(schema.field(name).type).combine_chunks()
            for name in (partitioned_by if members else ())
        }
        whole = (ParquetFile(member, glance) for member in members)
        parts = [RemainingRows(f, deleted[f.entry]) if f.entry in deleted else f for f in whole]
        return StoredTable(files.uri, self.name, parts, members, partitions, files, schema, glance)


@dataclass(eq=False)
class RemainingRows(TablePart):
    """A file without the rows in its deletion vector. Its footer's statistics count those too."""

    file: ParquetFile
    deleted: NDArray[np.intp]

    @property
    def schema(self) -> pa.Schema:
        return self.file.schema

    @cached_property
    def group_rows(self) -> list[int]:
        ends = np.cumsum([0, *self.file.group_rows])
        return list(map(int, np.diff(ends - np.searchsorted(self.deleted, ends))))

    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        start = sum(self.file.group_rows[:group])
        for table in self.file.stream(names, rows, group):
            first, last = np.searchsorted(self.deleted, [start, start + len(table)])
            kept = np.delete(np.arange(len(table)), self.deleted[first:last] - start)
            yield arrow_types.take(table, kept)
            start += len(table)

    def spans(self, names: Sequence[str], group: int) -> list[tuple[int, int]]:
        return self.file.spans(names, group)


def _replayed(files: Files) -> _Snapshot:
    """From a local copy of the log, so that only our store, under its rules, reaches the data."""
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise _refusal(
            files, "only its log says which files count; install flyte-nb[delta]"
        ) from None
    with tempfile.TemporaryDirectory(prefix="flyte_nb_") as name:
        folder = Path(name).resolve()
        try:
            _copy_log(files, folder)
            log = DeltaTable(folder)
            _check_features(files, log)
            added = pa.table(log.get_add_actions(flatten=True))
            return _Snapshot(
                pa.schema(log.schema().to_arrow()),
                added.sort_by([("modification_time", "ascending"), ("path", "ascending")]),
                log.metadata().partition_columns,
                _deleted_rows(files, log, folder),
            )
        except FlyteNbError:
            raise
        except Exception as error:  # deltalake's share no base class
            cause = str(error).partition("\n")[0].replace(str(folder), "")[:200]
            raise _refusal(files, f"its log cannot be read: {cause}") from None


def _copied(entries: Sequence[Entry], folder: Path) -> list[Path]:
    def copy(entry: Entry) -> Path:
        (path := folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(ranges.read_range(entry, 0, entry.size))
        return path

    return ranges.at_once(copy, entries)


def _copy_log(files: Files, folder: Path) -> None:
    """From the last checkpoint that is one file on, with the sidecars that hold its actions."""
    found = {entry: m for entry in files.entries if (m := _LOG_FILE.fullmatch(entry.name))}
    first = max((m[1] for m in found.values() if _WHOLE_CHECKPOINT.fullmatch(m[2])), default="")
    copies = _copied([entry for entry, match in found.items() if match[1] >= first], folder)
    names = {name for copy in copies for name in _sidecars_named(files, copy)}
    sidecars = [_member(files, f"_delta_log/_sidecars/{name}") for name in names]
    for copy in _copied(sidecars, folder):
        _sidecars_named(files, copy)


def _sidecars_named(files: Files, log_file: Path) -> list[str]:
    """deltalake would follow any address in the log, so only names in the table's folder pass."""
    if log_file.suffix == ".json":
        actions = [json.loads(line) for line in log_file.read_bytes().splitlines() if line.strip()]
    else:
        with pq.ParquetFile(log_file) as checkpoint:
            actions = checkpoint.read(["sidecar.path", "add.deletionVector"]).to_pylist()
    for action in actions:
        vector = (action.get("add") or {}).get("deletionVector") or {}
        if vector.get("storageType") == "p":
            raise _outside(files, vector["pathOrInlineDv"])
    names = [action["sidecar"]["path"] for action in actions if action.get("sidecar")]
    if address := next((name for name in names if not re.fullmatch(r"\w[\w.-]*", name)), None):
        raise _outside(files, address)
    return names


def _check_features(files: Files, log: Any) -> None:
    listed = {name.removesuffix("-preview") for name in log.protocol().reader_features or ()}
    features = listed - _KNOWN_FEATURES
    if log.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        features.add("columnMapping")
    if _VARIANT.search(log.schema().to_json()):
        features.add("variantType")
    if features:
        raise _refusal(files, f"it uses {', '.join(sorted(features))}, which is not read")


def _deleted_rows(files: Files, log: Any, folder: Path) -> dict[Entry, NDArray[np.intp]]:
    if "deletionVectors" not in (log.protocol().reader_features or ()):
        return {}
    _copied([entry for entry in files.entries if _DELETION_VECTOR.fullmatch(entry.name)], folder)
    deleted = {}
    for batch in pa.RecordBatchReader.from_stream(log.deletion_vectors()):
        for uri, is_kept in zip(batch["filepath"], batch["selection_vector"], strict=True):
            path = uri.as_py().rpartition(f"/{folder.name}/")[2]
            deleted[_member(files, path)] = np.flatnonzero(~np.array(is_kept.values))
    return deleted


def _member(files: Files, path: str) -> Entry:
    if entry := files.by_name.get(unquote(path)) or files.by_name.get(path):
        return entry
    raise _outside(files, path)


def _outside(files: Files, path: str) -> UnreadableDataError:
    return _refusal(files, f"its log names {uris.redacted(path)}, which is not in its folder")


def _refusal(files: Files, cause: str) -> UnreadableDataError:
    return UnreadableDataError(f"{uris.redacted(files.uri)} is a Delta table, and {cause}")
