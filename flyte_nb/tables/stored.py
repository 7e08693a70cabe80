"""A table in storage, whatever its format and however many files it has."""

import abc
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.errors import TypeTransformerFailedError, unknown_name
from flyte_nb.storage.store import Entry
from flyte_nb.wire.hints import Hints

BATCH_ROWS = 128 * 1024
SAMPLE_ROWS = 8 * BATCH_ROWS

Columns = Sequence[str] | None


class Piece(NamedTuple):
    """Consecutive rows of one file, with that file's hints and their offset in it."""

    table: pa.Table
    hints: Hints
    start: int = 0


@dataclass
class ColumnFacts:
    nulls: int | None = None
    bounds: pa.Array | None = None  # the minimum and the maximum
    size: int | None = None


@dataclass
class Facts:
    """What is known without reading rows. `notes` say where that is partial."""

    rows: int | None = None
    columns: dict[str, ColumnFacts] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class StoredTable(abc.ABC):
    format: str

    def __init__(self, uri: str, members: list[Entry]) -> None:
        self.uri = uri
        self.members = members

    @property
    @abc.abstractmethod
    def schema(self) -> pa.Schema: ...

    @property
    def hints(self) -> Hints:
        return {}

    @abc.abstractmethod
    def facts(self, names: Sequence[str]) -> Facts: ...

    @abc.abstractmethod
    def row_count(self) -> int:
        """Exact, even if it takes reading the data."""

    @abc.abstractmethod
    def _stream(self, names: list[str], rows: int) -> Iterator[Piece]: ...

    @abc.abstractmethod
    def _whole(self, names: list[str]) -> list[Piece]: ...

    def stream(self, columns: Columns = None, rows: int = BATCH_ROWS) -> Iterator[Piece]:
        roots = self._roots(columns)
        return (_projected(piece, columns) for piece in self._stream(roots, rows))

    def pieces(self, columns: Columns = None) -> list[Piece]:
        """All rows, as one piece per file."""
        return [_projected(piece, columns) for piece in self._whole(self._roots(columns))]

    def read(self, columns: Columns = None) -> pa.Table:
        return concatenate([piece.table for piece in self.pieces(columns)])

    def empty(self, columns: Columns = None) -> Piece:
        """No rows, in the shape that rows would have."""
        roots = self._roots(columns)
        return _projected(Piece(self.schema.empty_table().select(roots), self.hints), columns)

    def head(self, rows: int, names: Sequence[str]) -> pa.Table:
        """The first rows, cheaply: columns that would cost too much may be missing."""
        tables = [self.empty(names).table]
        for piece in itertools.islice(self.stream(names, rows), rows):
            tables.append(piece.table)
            if sum(map(len, tables)) >= rows:
                break
        return concatenate(tables).slice(0, rows)

    def take(self, rows: Sequence[int], names: Sequence[str]) -> pa.Table:
        """The rows with these numbers, in this order."""
        return pick((piece.table for piece in self.stream(names)), rows)

    def sample(self, name: str) -> tuple[pa.ChunkedArray, str]:
        """A column and, if it is too long to read whole, how its rows were picked."""
        if self.row_count() <= SAMPLE_ROWS:
            return self.read([name])[0], ""
        pieces = itertools.islice(self.stream([name]), SAMPLE_ROWS // BATCH_ROWS)
        column = concatenate([piece.table for piece in pieces])[0]
        return column, f"the first {len(column):,} of {self.row_count():,} rows"

    def category_order(self, name: str) -> list[str]:
        """The categories of a column of ordered text, lowest first; else nothing."""
        return []

    def check_columns(self, columns: Columns) -> None:
        self._roots(columns)

    def _roots(self, columns: Columns) -> list[str]:
        """The stored columns behind the requested ones, which may be ``struct.field``."""
        if columns is None:
            return list(self.schema.names)
        return check_columns(self.schema, columns)


def check_columns(schema: pa.Schema, columns: Sequence[str]) -> list[str]:
    """The top-level columns that hold the named ones, all of which must exist."""
    known = {".".join(path): path[0] for path in column_paths(schema)}
    for name in columns:
        if name not in known:
            raise unknown_name("column", name, known)
    return list(dict.fromkeys(known[name] for name in columns))


def column_paths(fields: Any, parent: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Every column and struct field. A real column comes last, to win over a dotted namesake."""
    for member in fields:
        if pa.types.is_struct(member.type):
            yield from column_paths(member.type, (*parent, member.name))
    yield from ((*parent, member.name) for member in fields)


def _projected(piece: Piece, columns: Columns) -> Piece:
    if columns is None:
        return piece
    table = piece.table
    if nested := set(columns) - set(table.column_names):
        paths = {".".join(path): path for path in column_paths(table.schema)}
        for name in nested:
            root, *rest = paths[name]
            table = table.append_column(name, pc.struct_field(table[root], rest))
    return piece._replace(table=table.select(list(dict.fromkeys(columns))))


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    return tables[0] if len(tables) == 1 else pa.concat_tables(tables, promote_options="permissive")


def pick(tables: Iterator[pa.Table], rows: Sequence[int]) -> pa.Table:
    """Rows of a stream by number, reading no further than the last of them."""
    wanted, found, start = sorted(rows), [], 0
    for table in tables:
        end = start + len(table)
        here = [row - start for row in wanted if start <= row < end]
        found.append(table.take(pa.array(here, pa.int64())))
        start = end
        if start > wanted[-1]:
            break
    return in_order(concatenate(found), rows)


def in_order(table: pa.Table, rows: Sequence[int]) -> pa.Table:
    """Rearranges rows that were gathered in ascending order into the order asked for."""
    rank = {row: position for position, row in enumerate(sorted(rows))}
    return table.take(pa.array([rank[row] for row in rows], pa.int64()))


def check_names(table: pa.Table) -> None:
    names = table.column_names
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise TypeTransformerFailedError(f"column {twice!r} appears twice; rename one of them")
