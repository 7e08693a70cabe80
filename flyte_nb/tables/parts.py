"""One file of a table, as a format's reader presents it."""

import abc
import itertools
import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from flyte_nb.concurrency.threads import cached_property, checkpoint
from flyte_nb.tables import arrow_types
from flyte_nb.wire.hints import Hints

BATCH_ROWS = 128 * 1024
GROUP_BYTES = 48 * 2**20


@dataclass
class ColumnStatistics:
    nulls: int | None = None
    bounds: pa.Array | None = None  # the minimum and the maximum
    size: int | None = None


@dataclass
class TableStatistics:
    """What is known without reading rows. `notes` say where that is partial."""

    rows: int | None = None
    columns: dict[str, ColumnStatistics] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(eq=False)
class TablePart(abc.ABC):
    """Rows in groups that can be read alone. The fields are all that a worker is sent."""

    @property
    @abc.abstractmethod
    def schema(self) -> pa.Schema: ...

    @property
    @abc.abstractmethod
    def group_rows(self) -> list[int]: ...

    @abc.abstractmethod
    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        """One group, at most `rows` at a time."""

    @property
    def hints(self) -> Hints:
        return {}

    @property
    def warnings(self) -> Sequence[str]:
        """What whoever reads the rows should be warned of."""
        return ()

    @property
    def is_open(self) -> bool:
        """Whether it can be described without asking the store."""
        return False

    @property
    def group_count(self) -> int:
        return len(self.group_rows)

    def read(self, names: Sequence[str], groups: Sequence[int]) -> pa.Table:
        tables = [table for group in groups for table in self.stream(names, BATCH_ROWS, group)]
        return concatenate(tables or [self.schema.empty_table().select(names)])

    def head(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        """Rows from the start, cheaply: columns that would cost too much may be missing."""
        for group in range(self.group_count):
            yield from self.stream(names, rows, group)

    def facts(self, names: Sequence[str]) -> TableStatistics:
        return TableStatistics(sum(self.group_rows))

    def origin(self, names: Sequence[str]) -> tuple["TablePart", Sequence[str]]:
        """The part that stores these columns as they are, and their names there."""
        return self, names

    def is_small(self, group: int) -> bool:
        """Whether the group is worth reading whole and keeping."""
        return False

    def spans(self, names: Sequence[str], group: int) -> list[tuple[int, int]]:
        """The bytes that these columns take, if they can be fetched ahead."""
        return []


@dataclass
class LoadedRows:
    table: pa.Table
    hints: Hints = field(default_factory=dict)
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    is_whole: bool = True  # or only the beginning


@dataclass(eq=False)
class LoadedPart(TablePart):
    """Rows that can only be read all at once, which is done when they are first needed."""

    load: Callable[[], LoadedRows]

    @cached_property
    def rows(self) -> LoadedRows:
        return self.load()

    @property
    def schema(self) -> pa.Schema:
        return self.rows.table.schema

    @property
    def hints(self) -> Hints:
        return self.rows.hints

    @property
    def warnings(self) -> Sequence[str]:
        return self.rows.warnings

    @cached_property
    def group_rows(self) -> list[int]:
        return list(map(len, slices(self.rows.table, BATCH_ROWS)))

    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        table = self.rows.table.slice(group * BATCH_ROWS, self.group_rows[group])
        return slices(table.select(names), rows)

    def facts(self, names: Sequence[str]) -> TableStatistics:
        table, notes = self.rows.table, [*self.rows.notes, *self.warnings]
        if not self.rows.is_whole:
            partial = f"Partial facts: types are judged from the first {len(table):,} rows."
            return TableStatistics(notes=[*notes, partial])
        nulls = {name: ColumnStatistics(table[name].null_count) for name in names}
        return TableStatistics(len(table), nulls, notes)


def loaded(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """All the batches. Many go to a nameless file, which lasts only as long as the table."""
    rest, held, size = iter(batches), list[pa.RecordBatch](), 0
    while size <= 4 * GROUP_BYTES:
        checkpoint()
        if (batch := next(rest, None)) is None:
            return pa.Table.from_batches(held, schema)
        held.append(batch)
        size += batch.get_total_buffer_size()
    with tempfile.TemporaryFile() as spill:
        with pa.ipc.new_stream(spill, schema) as writer:
            for batch in itertools.chain(held, rest):
                checkpoint()
                writer.write_batch(batch)
        spill.flush()
        mapped = mmap.mmap(spill.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def slices(table: pa.Table, rows: int) -> Iterator[pa.Table]:
    length = len(table)  # a slice of a table without columns would not be cut to it
    return (table.slice(start, min(rows, length - start)) for start in range(0, length, rows))


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    return tables[0] if len(tables) == 1 else pa.concat_tables(tables, promote_options="permissive")


def picked(tables: Iterator[pa.Table], rows: NDArray[np.int64]) -> pa.Table:
    """Rows of a stream by their ascending numbers, reading no further than the last of them."""
    found, start = [], 0
    for table in tables:
        first, last = np.searchsorted(rows, [start, start + len(table)])
        found.append(arrow_types.take(table, rows[first:last] - start))
        if (start := start + len(table)) > rows[-1]:
            break
    return concatenate(found)
