"""Formats of text. Our own files have their types in a sidecar; in others' they are inferred.

A rewrite first leaves its sidecar under the digest of its text, then replaces the text, and last
moves the sidecar into place. So wherever it is killed, the text itself says which is its own.
"""

import abc
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.concurrency.progress import watching
from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import TypeTransformerFailedError, UnreadableDataError
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.ranges import read_range
from flyte_nb.storage.store import Entry
from flyte_nb.tables import arrow_types
from flyte_nb.tables.formats.base import Options, TableFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import ColumnStatistics, TablePart, TableStatistics, slices
from flyte_nb.tables.sources import check_read, opened, owned
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire.hints import Hints, dump_hints, parse_hints

ORIGIN = b"flyte_nb.origin"  # in a schema: how the table was read before it was stored again
_REQUIRED_HINTS = {"rows", "schema", "nulls", "widest", "bytes"}
_BLOCK_BYTES = 8 * 2**20

_SIDECAR = "_flyte_nb.json"


class TextFormat(TableFormat):
    keeps_categories = False

    def holds(self, arrow_type: pa.DataType) -> bool:
        if isinstance(arrow_type, pa.BaseExtensionType) or pa.types.is_interval(arrow_type):
            return False
        value_type = arrow_types.plain_type(arrow_type)
        is_simple = value_type in (pa.bool_(), pa.null()) or pa.types.is_temporal(value_type)
        return is_simple or arrow_types.is_text(value_type) or arrow_types.is_number(value_type)

    def write(self, table: pa.Table, uri: str, hints: Hints) -> None:
        for name, column in zip(table.column_names, table.columns, strict=True):
            if not self.holds(column.type) or _has_far_years(column):
                culprit = "years outside 1 to 9999" if self.holds(column.type) else column.type
                raise TypeTransformerFailedError(
                    f"column {name!r}: {self.title} cannot hold {culprit}; use Parquet"
                )
        described = {
            "rows": len(table),
            "schema": arrow_types.schema_to_text(table.schema),
            "nulls": [column.null_count for column in table.columns],
        }
        _write_with_sidecar(uri, lambda stream: hints | described | self.write_rows(table, stream))

    def open(self, files: Files, options: Options, *, glance: bool) -> StoredTable:
        if found := _find_sidecars(files):
            parts = {entry: DescribedText(self, entry, sidecar) for entry, sidecar in found.items()}
            return self.assemble(files, parts, glance=glance)
        part = self.infer(files, options, glance=glance)
        return StoredTable(files.uri, self.name, [part], files.data, files=files)

    @abc.abstractmethod
    def write_rows(self, table: pa.Table, stream: IO[bytes]) -> Hints:
        """Returns what `parse` must know, and as ``widest`` a bound on a row's bytes."""

    @abc.abstractmethod
    def parse(
        self, source: Any, part: "DescribedText", names: Sequence[str], first: bool
    ) -> pa.Table:
        """Whole rows of our own, as types that cast to the stored ones. `first` begins the file."""

    @abc.abstractmethod
    def infer(self, files: Files, options: Options, *, glance: bool) -> TablePart:
        """All of somebody else's files."""

    def end_of_rows(self, text: bytes) -> int:
        """Where the last whole row ends."""
        return text.rfind(b"\n") + 1


def _has_far_years(column: pa.ChunkedArray) -> bool:
    value_type = arrow_types.plain_type(column.type)
    if not (pa.types.is_timestamp(value_type) or pa.types.is_date(value_type)):
        return False
    bounds = pa.array(pc.min_max(column.cast(value_type)).values()).drop_null()
    years = bounds.to_numpy(zero_copy_only=False).astype("datetime64[Y]").astype(int) + 1970
    return not all(1 <= year <= 9999 for year in years)


@dataclass(eq=False)
class DescribedText(TablePart):
    format: TextFormat
    entry: Entry
    sidecar: Entry

    @cached_property
    def hints(self) -> Hints:
        hints = parse_hints(read_range(self.sidecar, 0, self.sidecar.size))
        if not hints.keys() >= _REQUIRED_HINTS:
            raise self._damaged("its hints are damaged")
        if self.entry.size != hints["bytes"]:
            raise self._damaged(f"it has {self.entry.size:,} of {hints['bytes']:,} bytes")
        return hints

    @cached_property
    def schema(self) -> pa.Schema:
        return arrow_types.schema_from_text(self.hints["schema"])

    @property
    def group_rows(self) -> list[int]:
        return [self.hints["rows"]] if self.hints["rows"] and self.schema.names else []

    def facts(self, names: Sequence[str]) -> TableStatistics:
        nulls = dict(zip(self.schema.names, self.hints["nulls"], strict=True))
        origin = (self.schema.metadata or {}).get(ORIGIN, b"").decode()
        note = origin or f"{self.format.title} in UTF-8, with stored types."
        return TableStatistics(
            self.hints["rows"], {name: ColumnStatistics(nulls[name]) for name in names}, [note]
        )

    def read(self, names: Sequence[str], groups: Sequence[int]) -> pa.Table:
        if not (groups and uris.is_local(self.entry.uri)):
            return super().read(names, groups)
        title = self.format.title
        with (
            opened(self.entry, title) as source,
            watching(title, self.entry.size, "B", source.tell),
        ):
            table = self._parsed(source, names, first=True)
        self._check_rows(len(table))
        return table

    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        """Cut into blocks here, because Arrow's streaming readers run far ahead in threads."""
        size = min(_BLOCK_BYTES, 2**14 + self.entry.size * rows // self.hints["rows"])
        rest, count, first = b"", 0, True
        with opened(self.entry, self.format.title) as source:
            while block := source.read(size + len(rest)):
                check_read(self.entry)
                text = rest + block
                end = self.format.end_of_rows(text)
                rest = text[end:]
                if end:
                    table = self._parsed(owned(memoryview(text)[:end]), names, first=first)
                    count, first = count + len(table), False
                    yield from slices(table, rows)
        self._check_rows(count)

    def _parsed(self, source: Any, names: Sequence[str], *, first: bool) -> pa.Table:
        schema = pa.schema(map(self.schema.field, names), self.schema.metadata)
        try:
            table = self.format.parse(pa.input_stream(source), self, names, first)
            return pa.table(
                [arrow_types.cast(table[f.name], f.type) for f in schema], schema=schema
            )
        except (ValueError, pa.ArrowTypeError) as error:
            raise self._damaged(str(error)[:200]) from None

    def _check_rows(self, rows: int) -> None:
        if rows != self.hints["rows"]:
            raise self._damaged(f"it has {rows:,} of {self.hints['rows']:,} rows")

    def _damaged(self, cause: str) -> UnreadableDataError:
        return UnreadableDataError(
            f"{uris.redacted(self.entry.uri)} is incomplete or was changed: {cause}. "
            f"If you edited it, delete the {uris.name_of(self.sidecar.uri)} beside it"
        )


def _sidecar_name(member: str) -> str:
    """Parts have one each."""
    folder, name = posixpath.split(member)
    return posixpath.join(
        folder, _SIDECAR if name in ("data.csv", ".csv") else f"_{name}.{_SIDECAR[1:]}"
    )


def _find_sidecars(files: Files) -> dict[Entry, Entry]:
    """Each data file's sidecar, or nothing unless all have one."""
    interrupted = {name.rpartition(".")[0] for name in files.by_name}
    found = {}
    for member in files.data:
        name = _sidecar_name(member.name)
        pending = f"{name}.{transfer.digest(member)}" if name in interrupted else name
        if not (sidecar := files.by_name.get(pending) or files.by_name.get(name)):
            return {}
        found[member] = sidecar
    if uris.is_local(files.uri) and Files(files.uri).entries != files.entries:
        raise store.changed(files.data[0])  # a local listing takes long enough to mix versions
    return found


def _write_with_sidecar(uri: str, fill: Callable[[IO[bytes]], Hints]) -> None:
    """`fill` writes the text, and returns its hints."""
    folder, is_rewrite = uris.parent_of(uri), store.exists(uri)
    sidecar = uris.join(folder, _sidecar_name(uris.name_of(uri)))
    with store.writing(uri) as stream:
        hints = dump_hints({**fill(stream), "bytes": stream.tell()}).encode()
        stream.flush()
        first = f"{sidecar}.{transfer.digest(store.info(stream.name))}" if is_rewrite else sidecar
        store.write_bytes(first, hints)
    if is_rewrite:
        store.write_bytes(sidecar, hints)
        for entry in store.list_folder(folder):
            if entry.name.startswith(f"{uris.name_of(sidecar)}."):
                store.remove(entry.uri)
