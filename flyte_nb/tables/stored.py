"""A table in storage, whatever its format and however many files it has."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache, cachedmethod
from numpy.typing import ArrayLike

from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import cached_property, checkpoint, concurrently
from flyte_nb.errors import LossyConversionWarning, UnreadableDataError, warn_caller
from flyte_nb.storage import ranges, store, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables import arrow_types
from flyte_nb.tables.layout import Files, Partitions
from flyte_nb.tables.parts import (
    BATCH_ROWS,
    GROUP_BYTES,
    ColumnStatistics,
    LoadedPart,
    LoadedRows,
    TablePart,
    TableStatistics,
    concatenate,
    picked,
)
from flyte_nb.tables.projection import Columns, check_columns, projected, repeated_name
from flyte_nb.wire.hints import Hints

T = TypeVar("T")
R = TypeVar("R")

_PARTS_AT_A_GLANCE = 16
_GROUPS_KEPT = 2
_GROUPS_PER_STEP = 16
_SEEK_ROWS = 16 * 1024

_CHUNKS_TO_SUMMARISE = 20_000

ByteRange = tuple[Entry, int, int]

_GROUPS_AHEAD = 64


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
    parts: Sequence[TablePart]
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

    def _ask(self, question: Callable[[TablePart], R], parts: Sequence[TablePart]) -> list[R]:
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
    def seen(self) -> Sequence[TablePart]:
        return self.parts[:_PARTS_AT_A_GLANCE] if self.glance else self.parts

    @cached_property
    def schema(self) -> pa.Schema:
        if self.stated is not None:
            return self.stated
        schemas = self._ask(lambda part: part.schema, self.seen)
        schema = _common_schema(self.uri, schemas, self.files)
        for name, values in self.partitions.items():
            if name not in schema.names:
                schema = schema.append(pa.field(name, values.type))
        return schema

    def facts(self, names: Sequence[str]) -> TableStatistics:
        stored = [self.schema.field(name) for name in names if name not in self.partitions]
        self._ask(lambda part: part.schema, self.seen)
        return _gather_statistics(self.seen, len(self.parts), stored, self.hints)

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
        ahead = _fetching_ahead(self.groups, partial(self._spans, roots))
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
            table = _fitted(self.uri, table, fields, partition)
        return Piece(projected(table, columns), hints)


def _common_schema(uri: str, schemas: Sequence[pa.Schema], files: Files | None) -> pa.Schema:
    if (twice := repeated_name(schemas[0].names)) is not None:
        raise UnreadableDataError(f"{uris.redacted(uri)} has two columns named {twice!r}")
    if all(other.equals(schemas[0]) for other in schemas):
        return schemas[0]
    if files:
        files.check_related([schema.names for schema in schemas], may_diverge=True)
    try:
        unified = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise _misfit(uri, error) from None
    return pa.schema([column.with_nullable(True) for column in unified], unified.metadata)


def _fitted(
    uri: str, rows: pa.Table, fields: Sequence[pa.Field], partition: Mapping[str, pa.Scalar]
) -> pa.Table:
    """A column that the rows lack has their partition's value, or else nulls."""

    def column(field: pa.Field) -> pa.ChunkedArray:
        if rows.schema.get_field_index(field.name) >= 0:
            return arrow_types.cast(rows[field.name], field.type)
        if field.name in partition:
            return pa.repeat(partition[field.name], len(rows))
        return pa.nulls(len(rows), field.type)

    try:
        return pa.table(list(map(column, fields)), schema=pa.schema(fields, rows.schema.metadata))
    except pa.ArrowException as error:
        raise _misfit(uri, error) from None


def _misfit(uri: str, error: Exception) -> UnreadableDataError:
    return UnreadableDataError(f"the parts of {uris.redacted(uri)} do not fit together: {error}")


def _gather_statistics(
    parts: Sequence[TablePart], total: int, fields: Sequence[pa.Field], hints: Hints
) -> TableStatistics:
    """`parts` are the first of `total`."""
    names = [field.name for field in fields]
    is_costly = sum(part.group_count for part in parts) * len(names) > _CHUNKS_TO_SUMMARISE
    found = [part.facts([] if is_costly else _present(part, names)) for part in parts]
    counts = [facts.rows for facts in found if facts.rows is not None]
    notes = list(dict.fromkeys(note for facts in found for note in facts.notes))
    if len(parts) < total:
        held = f", which hold {sum(counts):,} rows" if len(counts) == len(parts) else ""
        notes.append(f"Partial facts: from the first {len(parts)} of {total:,} parts{held}.")
    if is_costly:
        notes.append("Column statistics are left out: there are too many row groups.")
    columns = {
        field.name: _merged(
            [_of_column(*pair, field.name) for pair in zip(parts, found, strict=True)], field.type
        )
        for field in ([] if is_costly else fields)
    }
    for name, recipe in hints.get("pandas", {}).get("recipes", {}).items():
        if name in columns and _has_its_own_order(recipe):
            columns[name].bounds = None
    return TableStatistics(sum(counts) if len(counts) == total else None, columns, notes)


def _has_its_own_order(recipe: Hints) -> bool:
    """As ordered categories have, and cells that are stored as a text of ours."""
    is_ordered = isinstance(recipe["dtype"], dict) and recipe["dtype"].get("ordered")
    return bool(is_ordered or "labels" in recipe or recipe.get("cells") == "json")


def _present(part: TablePart, names: Sequence[str]) -> list[str]:
    return [name for name in names if part.schema.get_field_index(name) >= 0]


def _of_column(
    part: TablePart, facts: TableStatistics, name: str
) -> tuple[int | None, ColumnStatistics]:
    absent = ColumnStatistics() if _present(part, [name]) else ColumnStatistics(facts.rows, size=0)
    return facts.rows, facts.columns.get(name, absent)


def _merged(
    found: list[tuple[int | None, ColumnStatistics]], kind: pa.DataType
) -> ColumnStatistics:
    filled = [facts.bounds for rows, facts in found if rows != 0 and facts.nulls != rows]
    has_bounds = filled and all(bounds is not None for bounds in filled)
    return ColumnStatistics(
        nulls=_total([facts.nulls for _, facts in found]),
        bounds=_extremes(filled, arrow_types.plain_type(kind)) if has_bounds else None,
        size=_total([facts.size for _, facts in found]),
    )


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _extremes(bounds: list[pa.Array], kind: pa.DataType) -> pa.Array | None:
    try:
        values = pa.concat_arrays([arrow_types.cast(pair, kind) for pair in bounds])
        order = pc.sort_indices(values)
        return values.take([order[0].as_py(), order[-1].as_py()])
    except pa.ArrowException:  # beyond what the common type holds
        return None


def _fetching_ahead(groups: Iterable[T], spans_of: Callable[[T], list[ByteRange]]) -> Iterator[T]:
    """The groups in turn. Ever more are fetched at once, so one who stops early pays little."""
    rest, count = iter(groups), 1
    while True:
        window, spans, size = [], [], 0
        for group in itertools.islice(rest, count):
            window.append(group)
            for entry, start, end in spans_of(group):
                if (size := size + end - start) <= 2 * GROUP_BYTES:
                    spans.append((entry, start, end))
            if size > GROUP_BYTES:
                break
        if not window:
            return
        ranges.prefetch(spans)
        yield from window
        count = min(count * 8, _GROUPS_AHEAD)
