"""Arrow IPC: the file format, also called Feather, and for reading the stream format too."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import TypeTransformerFailedError, UnreadableDataError
from flyte_nb.storage import store, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables.formats.base import Options, TableFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import (
    BATCH_ROWS,
    GROUP_BYTES,
    LoadedPart,
    LoadedRows,
    TablePart,
    TableStatistics,
    loaded,
    slices,
)
from flyte_nb.tables.sources import opened
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire.hints import KEY, Hints, dump_hints, parse_hints

_FILE, _FEATHER_1 = b"ARROW1", b"FEA1"


class Arrow(TableFormat):
    name, title = "arrow", "Arrow"
    suffixes = (".arrow", ".feather", ".ipc", ".arrows")
    magic = (_FILE, _FEATHER_1)

    def write(self, table: pa.Table, uri: str, hints: Hints) -> None:
        groups = [
            batch
            for rows in slices(table.unify_dictionaries(), BATCH_ROWS)
            for batch in rows.to_batches()
        ]
        # In the footer, which a tool that rewrites the rows does not carry along.
        footer = {KEY: dump_hints({**hints, "groups": list(map(len, groups))})}
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with store.writing(uri) as sink, progress("Writing Arrow", len(table), "row") as advance:
            try:
                with pa.ipc.new_file(sink, table.schema, options=options, metadata=footer) as out:
                    for batch in groups:
                        out.write_batch(batch)
                        advance(len(batch))
            except pa.ArrowException as error:
                raise TypeTransformerFailedError(
                    f"it cannot be stored as Arrow ({error})"
                ) from None

    def open(self, files: Files, options: Options, *, glance: bool) -> StoredTable:
        if files.magic.startswith(_FEATHER_1):
            raise UnreadableDataError(
                f"{uris.redacted(files.uri)} is Feather V1, which is older than Arrow's format and "
                "is not read; load it with pyarrow.feather.read_table and store that"
            )
        if _is_stream(files.magic):
            parts = {e: LoadedPart(partial(_read_stream, e, glance)) for e in files.data}
            return self.assemble(files, parts, glance=glance)
        return self.assemble(files, {e: ArrowFile(e, glance) for e in files.data}, glance=glance)


@dataclass(eq=False)
class ArrowFile(TablePart):
    entry: Entry
    glance: bool

    @cached_property
    def _footer(self) -> tuple[pa.Schema, Hints, int]:
        with self._reader([]) as reader:
            text = (reader.metadata or {}).get(KEY.encode())
            return reader.schema, parse_hints(text) if text else {}, reader.num_record_batches

    @property
    def schema(self) -> pa.Schema:
        return self._footer[0]

    @property
    def hints(self) -> Hints:
        return self._footer[1]

    @property
    def group_count(self) -> int:
        return self._footer[2]

    @cached_property
    def group_rows(self) -> list[int]:
        if "groups" in self.hints:
            return list(self.hints["groups"])
        with self._reader(self.schema.names[:1]) as reader:
            return [len(reader.get_batch(group)) for group in range(self.group_count)]

    def facts(self, names: Sequence[str]) -> TableStatistics:
        """Only the batches know their lengths."""
        is_costly = self.glance and self.entry.size > 2**20 and not self.hints
        return TableStatistics() if is_costly else super().facts(names)

    def is_small(self, group: int) -> bool:
        return self.entry.size <= GROUP_BYTES * self.group_count

    def head(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        """A batch is read whole or not at all."""
        if self.group_count and not self.is_small(0):
            return iter([pa.table({"": pa.nulls(rows)}).select([])])
        return super().head(names, rows)

    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        with self._reader(names) as reader:
            batch = _checked(reader.get_batch(group))
        return slices(pa.Table.from_batches([batch]).select(names), rows)

    @contextmanager
    def _reader(self, names: Sequence[str]) -> Iterator[pa.ipc.RecordBatchFileReader]:
        fields = [self.schema.get_field_index(name) for name in names]
        with opened(self.entry, "Arrow") as source:
            yield pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(included_fields=fields))


def _is_stream(start: bytes) -> bool:
    """A stream begins with a marker, or before Arrow 0.15 with the length of its schema."""
    return start.startswith(b"\xff\xff\xff\xff") or start[3:4] == b"\0"


def _read_stream(entry: Entry, glance: bool) -> LoadedRows:
    """A stream has no footer to find its rows by, so it is read at once."""
    with opened(entry, "Arrow") as source:
        reader = pa.ipc.open_stream(source)
        is_whole = not glance or entry.size <= 2**20
        batches = itertools.islice(map(_checked, reader), None if is_whole else 1)
        return LoadedRows(loaded(reader.schema, batches), is_whole=is_whole)


def _checked(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Arrow trusts the offsets in a file, and damaged ones would crash the process."""
    batch.validate(full=True)
    return batch
