"""What a format is to the rest of the package."""

import abc
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from flyte_nb.storage.store import Entry
from flyte_nb.tables.layout import Files, partition_values
from flyte_nb.tables.parts import TablePart
from flyte_nb.tables.sources import COMPRESSIONS
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire.hints import Hints

Options = Mapping[str, Any]


class TableFormat(abc.ABC):
    name: str  # as a Literal states it
    title: str  # as a message does
    suffixes: tuple[str, ...] = ()
    magic: tuple[bytes, ...] = ()  # how its files begin; text has none, and may be compressed
    is_writable: bool = True
    keeps_index: bool = True  # a pandas index goes into columns, not into the hints
    keeps_categories: bool = True  # the order of a dictionary's values

    def is_named_by(self, name: str) -> bool:
        packings = [""] if self.magic else ["", *COMPRESSIONS]
        return name.lower().endswith(tuple(s + end for s in self.suffixes for end in packings))

    def is_proved_by(self, files: Files) -> bool:
        """Whether the content settles the format, whatever the files are called."""
        return bool(self.magic) and files.magic.startswith(self.magic)

    def check_whole(self, files: Files) -> None:
        files.check_one_table()

    def is_portable(self, files: Files, options: Options) -> bool:
        """Whether a task can read a copy of these files as they are."""
        return True

    def holds(self, arrow_type: pa.DataType) -> bool:
        return True

    def member(self, number: str | None = None) -> str:
        """The name of a table's only file, or of the part with this number."""
        return (number or "00000") + self.suffixes[0]

    @abc.abstractmethod
    def write(self, table: pa.Table, uri: str, hints: Hints) -> None:
        """Write one file, whole or not at all."""

    @abc.abstractmethod
    def open(self, files: Files, options: Options, *, glance: bool) -> StoredTable:
        """With `glance`, only the beginning need be read."""

    def assemble(
        self, files: Files, parts: Mapping[Entry, TablePart], *, glance: bool
    ) -> StoredTable:
        """A table of one part for each file, with the columns that their folders name."""
        first, names = next(iter(parts.values())), [entry.name for entry in parts]
        is_partitioned = any("=" in name.rpartition("/")[0] for name in names)
        partitions = partition_values(names, first.schema) if is_partitioned else {}
        return StoredTable(
            files.uri, self.name, [*parts.values()], [*parts], partitions, files, glance=glance
        )
