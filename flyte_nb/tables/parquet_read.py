"""A Parquet dataset: one file, a folder of parts, or a Hive-partitioned tree."""

import bisect
import itertools
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property

import pyarrow as pa

from flyte_nb.errors import UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables import parquet_facts
from flyte_nb.tables.arrow_types import is_text
from flyte_nb.tables.parquet_file import ParquetFile
from flyte_nb.tables.partitions import partition_values, with_partitions
from flyte_nb.tables.stored import (
    BATCH_ROWS,
    SAMPLE_ROWS,
    Facts,
    Piece,
    StoredTable,
    concatenate,
    in_order,
    pick,
)
from flyte_nb.wire.hints import Hints
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import checkpoint, concurrently

_FOOTERS_AT_A_GLANCE = 16
_GROUPS_KEPT = 2
_SEEK_ROWS = 16 * 1024
_GROUPS_PER_STEP = 16

Group = tuple[int, int]  # a file's index, and a row group's in that file


class ParquetTable(StoredTable):
    format = "parquet"

    def __init__(self, uri: str, members: list[Entry]) -> None:
        super().__init__(uri, members)
        self.files = [ParquetFile(member) for member in members]
        self.partitions = partition_values([member.name for member in members])
        self._recent: dict[Group, pa.Table] = {}
        self._has_all_footers = False
        self._lock = threading.Lock()
        written = self.hints.get("parts", len(members))
        if written > len(members) and members[0].uri != uri:
            raise UnreadableDataError(
                f"{uris.redacted(uri)} is incomplete: it has {len(members)} of {written} parts"
            )

    @property
    def hints(self) -> Hints:
        return {} if self.partitions else self.files[0].hints

    @cached_property
    def schema(self) -> pa.Schema:
        """As far as the first footers tell; a whole read also finds columns that come later."""
        schemas = concurrently(lambda file: file.schema, self.files[:_FOOTERS_AT_A_GLANCE])
        schema = schemas[0]
        if any(not other.equals(schema) for other in schemas):
            schema = self._unified(schemas)
        for name, values in self.partitions.items():
            if name not in schema.names:
                schema = schema.append(pa.field(name, values.type))
        return schema

    def _unified(self, schemas: list[pa.Schema]) -> pa.Schema:
        try:
            return pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise UnreadableDataError(
                f"the parts of {uris.redacted(self.uri)} do not fit together: {error}"
            ) from None

    def read_all_footers(self) -> None:
        if len(self.files) > _FOOTERS_AT_A_GLANCE and not self._has_all_footers:
            schemas = concurrently(lambda file: file.schema, self.files)
            if any(not other.equals(schemas[0]) for other in schemas):
                self.schema = self._unified([self.schema, *schemas])
            self._has_all_footers = True

    def facts(self, names: Sequence[str]) -> Facts:
        return parquet_facts.summarise(self.files, _FOOTERS_AT_A_GLANCE, self.schema, names)

    def head(self, rows: int, names: Sequence[str]) -> pa.Table:
        return super().head(rows, parquet_facts.cheap_to_preview(self.files[0], names))

    def row_count(self) -> int:
        return self._groups[1][-1]

    @cached_property
    def _groups(self) -> tuple[list[Group], list[int]]:
        """Every row group, and the row at which each starts."""
        sizes = concurrently(lambda file: file.group_rows, self.files)
        groups = [(i, group) for i, rows in enumerate(sizes) for group in range(len(rows))]
        return groups, [0, *itertools.accumulate(itertools.chain(*sizes))]

    def _roots(self, columns: Sequence[str] | None) -> list[str]:
        if columns is None or not set(columns) <= set(self.schema.names):
            self.read_all_footers()
        return super()._roots(columns)

    def _whole(self, names: list[str]) -> list[Piece]:
        self.read_all_footers()
        with progress("Reading Parquet", self.row_count(), "row") as advance:

            def read(index: int) -> Piece:
                file, tables = self.files[index], []
                groups = range(len(file.group_rows))
                for first in range(0, len(groups) or 1, _GROUPS_PER_STEP):
                    some = groups[first : first + _GROUPS_PER_STEP]
                    tables.append(file.read(self._stored(index, names), some))
                    advance(len(tables[-1]))
                return self._piece(index, concatenate(tables), names)

            return concurrently(read, range(len(self.files)))

    def _stream(self, names: list[str], rows: int) -> Iterator[Piece]:
        for index, file in enumerate(self.files):
            start = 0
            for group in range(len(file.group_rows)):
                for table in self._stream_group((index, group), names, rows):
                    checkpoint()
                    yield self._piece(index, table, names)._replace(start=start)
                    start += len(table)

    def _stream_group(self, at: Group, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        index, group = at
        file, stored = self.files[index], self._stored(index, names)
        if file.is_small(group) and file.group_rows[group] <= rows:
            return iter([file.read(stored, [group])])
        return file.stream(stored, rows, group)

    def take(self, rows: Sequence[int], names: Sequence[str]) -> pa.Table:
        groups, starts = self._groups
        wanted: dict[Group, list[int]] = {}
        for row in sorted(rows):
            position = bisect.bisect_right(starts, row) - 1
            wanted.setdefault(groups[position], []).append(row - starts[position])

        def take_from(at: Group) -> pa.Table:
            file = self.files[at[0]]
            is_remote = not uris.is_local(self.uri)
            if file.is_small(at[1]) and (len(wanted) <= _GROUPS_KEPT or is_remote):
                tables = iter([self._group(at).select(self._stored(at[0], names))])
            else:
                tables = file.stream(self._stored(at[0], names), _SEEK_ROWS, at[1])
            return self._piece(at[0], pick(tables, wanted[at]), names).table.select(names)

        return in_order(concatenate(concurrently(take_from, list(wanted))), rows)

    def sample(self, name: str) -> tuple[pa.ChunkedArray, str]:
        groups, _ = self._groups
        stride = -(-self.row_count() // SAMPLE_ROWS)
        if stride <= 1 or len(groups) < stride * 2 or name not in self.schema.names:
            return super().sample(name)
        tables = [
            self._piece(at[0], table, [name]).table
            for at in groups[stride // 2 :: stride]
            for table in itertools.islice(self._stream_group(at, [name], BATCH_ROWS), 1)
        ]
        column = concatenate(tables)[0]
        return column, f"{len(column):,} of {self.row_count():,} rows, in evenly spread blocks"

    def category_order(self, name: str) -> list[str]:
        kind = self.empty([name]).table.schema.field(name).type
        if not (pa.types.is_dictionary(kind) and kind.ordered and is_text(kind.value_type)):
            return []
        chunks = self.head(1, [name])[name].chunks
        return next((chunk.dictionary.to_pylist() for chunk in chunks if len(chunk)), [])

    def _group(self, at: Group) -> pa.Table:
        """A whole row group: one request, and the next pages are likely in it."""
        table = self._recent.get(at)
        if table is None:
            file = self.files[at[0]]
            table = file.read(file.schema.names, [at[1]])
            with self._lock:
                self._recent[at] = table
                if len(self._recent) > _GROUPS_KEPT:
                    del self._recent[next(iter(self._recent))]
        return table

    def _stored(self, index: int, names: Sequence[str]) -> list[str]:
        """What to read from a file: at least one column, or its rows would not be counted."""
        stored = self.files[index].schema.names
        present = set(stored)
        return [name for name in names if name in present] or stored[:1]

    def _piece(self, index: int, table: pa.Table, names: Sequence[str]) -> Piece:
        """One file's rows in the dataset's schema."""
        if len(self.files) == 1 and table.column_names == list(names):
            return Piece(table, self.hints)
        table = with_partitions(table, self.partitions, index)
        hints = self.files[index].hints if self.hints else {}
        for name in set(names) - set(table.column_names):
            table = table.append_column(name, pa.nulls(len(table), self.schema.field(name).type))
            hints = {}
        return Piece(table.select(names), hints)
