"""A table in storage, whatever its format and however many files it has."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
from cachetools import LRUCache, cachedmethod
from numpy.typing import ArrayLike

from flyte_nb.errors import LossyConversionWarning, warn_caller
from flyte_nb.storage import ranges, store, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables import arrow_types, facts, fitting
from flyte_nb.tables.layout import Files
from flyte_nb.tables.lazy import cached_property
from flyte_nb.tables.partitions import Partitions
from flyte_nb.tables.parts import (
    BATCH_ROWS,
    LoadedPart,
    LoadedRows,
    Part,
    TableStatistics,
    concatenate,
    picked,
)
from flyte_nb.tables.projection import Columns, check_columns, projected
from flyte_nb.tables.read_ahead import ByteRange, fetching_ahead
from flyte_nb.wire.hints import Hints
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import checkpoint, concurrently

T = TypeVar("T")
R = TypeVar("R")

_PARTS_AT_A_GLANCE = 16
_GROUPS_KEPT = 2
_GROUPS_PER_STEP = 16
_SEEK_ROWS = 16 * 1024


class Piece(NamedTuple):
    """Consecutive rows of one file, with that file's hints and their offset in it."""

    table: pa.Table
    hints: Hints
    start: int = 0


class RowGroup(NamedTuple):
    part: int
    number: int  # within that part
    start: int  # its first row in the table
    rows: int


@dataclass(eq=False)
class StoredTable:
    """Parts in one schema.

    Args:
        members: The files that hold the rows.
        stated: The schema, if something other than the parts states it.
        glance: Judge by the first parts alone.
        index_names: The columns that a view shows as the index.
    """

    uri: str
    format: str
    parts: Sequence[Part]
    members: Sequence[Entry] = ()
    partitions: Partitions = field(default_factory=dict)
    files: Files | None = None
    stated: pa.Schema | None = None
    glance: bool = False
    index_names: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._recent = LRUCache[object, pa.Table](_GROUPS_KEPT)
        self._lock = threading.Lock()

    @classmethod
    def of(cls, table: pa.Table, hints: Hints | None = None) -> Self:
        """A table that is in memory."""
        return cls("the table", "memory", [LoadedPart(partial(LoadedRows, table, hints or {}))])

    def detached(self, index: int) -> "StoredTable":
        """One part in the whole table's schema, small enough to send to a worker."""
        values = {name: column.take([index]) for name, column in self.partitions.items()}
        members = self.members[index : index + 1] if len(self.members) == len(self.parts) else []
        part = replace(self.parts[index])
        return StoredTable(self.uri, self.format, [part], members, values, stated=self.schema)

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def _each(self, read: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return (concurrently if uris.is_local(self.uri) else ranges.at_once)(read, items)

    def _ask(self, question: Callable[[Part], R], parts: Sequence[Part]) -> list[R]:
        """Threads would cost more than answers that are at hand."""
        is_at_hand = all(part.is_open for part in parts)
        return list(map(question, parts)) if is_at_hand else self._each(question, parts)

    def check_unchanged(self) -> None:
        """For a reader that comes back later: raises if this is no longer what is stored."""
        if self.files:
            self.files.check_unchanged()
        else:
            self._each(store.check_unchanged, self.members)

    @contextmanager
    def still_current(self) -> Iterator[None]:
        """The block may be answered from caches, so the store is asked, unless it just was."""
        start = time.monotonic()
        yield
        if not all(ranges.confirmed_since(member, start) for member in self.members):
            self.check_unchanged()

    def warn_of_doubts(self) -> None:
        found = self._ask(lambda part: part.warnings, self.parts)
        for warning in dict.fromkeys(warning for warnings in found for warning in warnings):
            warn_caller(f"{uris.redacted(self.uri)}: {warning}", LossyConversionWarning)

    @property
    def hints(self) -> Hints:
        return {} if self.partitions or not self.parts else self.parts[0].hints

    @property
    def seen(self) -> Sequence[Part]:
        return self.parts[:_PARTS_AT_A_GLANCE] if self.glance else self.parts

    @cached_property
    def schema(self) -> pa.Schema:
        if self.stated is not None:
            return self.stated
        schemas = self._ask(lambda part: part.schema, self.seen)
        schema = fitting.common_schema(self.uri, schemas, self.files)
        for name, values in self.partitions.items():
            if name not in schema.names:
                schema = schema.append(pa.field(name, values.type))
        return schema

    def facts(self, names: Sequence[str]) -> TableStatistics:
        stored = [self.schema.field(name) for name in names if name not in self.partitions]
        self._ask(lambda part: part.schema, self.seen)
        return facts.gather(self.seen, len(self.parts), stored, self.hints)

    @cached_property
    def groups(self) -> list[RowGroup]:
        groups, start = [], 0
        for index, sizes in enumerate(self._ask(lambda part: part.group_rows, self.parts)):
            for number, rows in enumerate(sizes):
                groups.append(RowGroup(index, number, start, rows))
                start += rows
        return groups

    def row_count(self) -> int:
        return sum(group.rows for group in self.groups)

    def check_columns(self, columns: Columns) -> list[str]:
        """The stored columns behind the requested ones, which may be ``struct.field``."""
        if columns is None:
            return list(self.schema.names)
        if self.glance and not set(columns) <= set(self.schema.names):  # a later part may have it
            self.glance = False
            del self.schema
        return check_columns(self.schema, columns)

    def empty(self, columns: Columns = None) -> Piece:
        """No rows, in the shape that rows would have."""
        roots = self.check_columns(columns)
        table = pa.Table.from_batches([], self.schema).select(roots)
        return Piece(projected(table, columns), self.hints)

    def head(self, rows: int, names: Sequence[str]) -> pa.Table:
        """The first rows, cheaply: columns that would cost too much may be missing."""
        tables: list[pa.Table] = []
        for index, part in enumerate(self.seen):
            stored = self._stored(index, self.check_columns(names))
            for table in part.head(stored, rows):
                names = [n for n in names if n in table.column_names or n not in stored]
                tables.append(self._piece(index, table, names).table)
                if sum(map(len, tables)) >= rows:
                    return concatenate(tables).select(names).slice(0, rows)
        return concatenate([self.empty(names).table, *tables]).select(names)

    def read(self, columns: Columns = None) -> pa.Table:
        return concatenate([piece.table for piece in self.pieces(columns)])

    def pieces(self, columns: Columns = None) -> list[Piece]:
        """All rows, as one piece per file."""
        roots = self.check_columns(columns)
        with progress(f"Reading {uris.name_of(self.uri)}", self.row_count(), "row") as advance:

            def read(index: int) -> Piece:
                part, stored, tables = self.parts[index], self._stored(index, roots), []
                groups = range(part.group_count)
                for first in range(0, len(groups) or 1, _GROUPS_PER_STEP):
                    tables.append(part.read(stored, groups[first : first + _GROUPS_PER_STEP]))
                    advance(len(tables[-1]))
                return self._piece(index, concatenate(tables), columns)

            return self._each(read, range(len(self.parts))) or [self.empty(columns)]

    def stream(self, columns: Columns = None, rows: int = BATCH_ROWS) -> Iterator[Piece]:
        roots, is_local = self.check_columns(columns), uris.is_local(self.uri)
        ahead = fetching_ahead(self.groups, partial(self._spans, roots))
        for group in self.groups if is_local else ahead:
            part, stored = self.parts[group.part], self._stored(group.part, roots)
            start = sum(part.group_rows[: group.number])
            is_one_batch = part.is_small(group.number) and group.rows <= rows
            for table in (
                [part.read(stored, [group.number])]
                if is_one_batch
                else part.stream(stored, rows, group.number)
            ):
                checkpoint()
                yield self._piece(group.part, table, columns)._replace(start=start)
                start += len(table)

    def _spans(self, names: Sequence[str], group: RowGroup) -> list[ByteRange]:
        spans = self.parts[group.part].spans(self._stored(group.part, names), group.number)
        return [(self.members[group.part], start, end) for start, end in spans]

    def take(self, rows: ArrayLike, names: Sequence[str]) -> pa.Table:
        """The rows with these numbers, in this order."""
        roots = self.check_columns(names)
        ascending, ranks = np.unique(np.asarray(rows, np.int64), return_inverse=True)
        cuts = np.searchsorted(ascending, [group.start for group in self.groups[1:]])
        shares = zip(self.groups, np.split(ascending, cuts), strict=False)
        wanted = {group: share - group.start for group, share in shares if len(share)}

        def take_from(group: RowGroup) -> pa.Table:
            part, stored = self.parts[group.part], self._stored(group.part, roots)
            is_page = len(wanted) <= _GROUPS_KEPT and len(ascending) < _SEEK_ROWS
            if is_page and part.is_small(group.number):
                tables = iter([self._whole(group).select(stored)])
            else:
                tables = part.stream(stored, _SEEK_ROWS, group.number)
            return self._piece(group.part, picked(tables, wanted[group]), names).table

        found = self._each(take_from, list(wanted)) or [self.empty(names).table]
        return arrow_types.take(concatenate(found), ranks)

    @cachedmethod(lambda self: self._recent, lock=lambda self: self._lock)
    def _whole(self, group: RowGroup) -> pa.Table:
        """One request, and the next pages are likely in it."""
        part = self.parts[group.part]
        return part.read(part.schema.names, [group.number])

    def _stored(self, index: int, names: Sequence[str]) -> list[str]:
        """What to read from a part: at least one column, or its rows would not be counted."""
        stored = self.parts[index].schema.names
        present = set(stored)
        return [name for name in names if name in present] or stored[:1]

    def _piece(self, index: int, table: pa.Table, columns: Columns) -> Piece:
        """One part's rows in the table's schema."""
        hints = self.parts[index].hints if self.hints else {}
        if not self.parts[index].schema.equals(self.schema):
            fields = list(map(self.schema.field, self.check_columns(columns)))
            if {(f.name, f.type) for f in fields} - {(f.name, f.type) for f in table.schema}:
                hints = {}
            partition = {name: values[index] for name, values in self.partitions.items()}
            table = fitting.fitted(self.uri, table, fields, partition)
        return Piece(projected(table, columns), hints)
