"""Other people's files of text: reading them with DuckDB, and the types that hold their cells.

DuckDB reads only local UTF-8. Its own guess at types takes ``0x1F`` for 31 and ``NA`` for a word,
and rounds long integers.
"""

import codecs
import io
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import cached_property, concurrently
from flyte_nb.errors import InvalidArgumentError, UnreadableDataError
from flyte_nb.storage import access, store, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables import duck
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.text import TextFormat
from flyte_nb.tables.layout import Partitions, partition_values
from flyte_nb.tables.parts import BATCH_ROWS, loaded
from flyte_nb.tables.sources import COMPRESSIONS, inflated

_GLANCE_BYTES = 2**20
_FILES_AT_A_GLANCE = 16
_FILE_COLUMN = "flyte_nb.file"

# As R, Excel, SQL dumps, pandas and Python spell a missing value.
MISSING = ("NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "null", "NULL", "None", r"\N")
LONG_INTEGER = pa.decimal128(38, 0)
_SPACES = " \t"
_FIRST_CELLS = 100


@dataclass
class Texts:
    members: list[Entry]
    paths: list[str]  # of the first members, or of copies of them
    folder: str  # for further copies
    is_whole: bool

    @cached_property
    def partitions(self) -> Partitions:
        return partition_values([member.name for member in self.members], pa.schema([]))

    def query(self, function: str, options: Options) -> pa.Table:
        """The rows that one of DuckDB's readers finds, with the columns that folders name."""
        partitions = self.partitions
        options = {**options, **({"filename": _FILE_COLUMN} if partitions else {})}
        with self.asking(f"FROM {function}", options) as result:
            reader = result.to_arrow_reader(BATCH_ROWS)
            table = loaded(reader.schema, reader)
        if not partitions:
            return table
        index = pc.index_in(table[_FILE_COLUMN], pa.array(self.paths))
        for name in (name for name in partitions if name not in table.column_names):
            table = table.append_column(name, partitions[name].take(index))
        return table.drop_columns(_FILE_COLUMN)

    @contextmanager
    def asking(self, statement: str, options: Options) -> Iterator[Any]:
        """`statement` ends in the name of a reader."""
        options = {**options, "hive_partitioning": False, "compression": "uncompressed"}
        arguments = "".join(f", {duck.quoted(option)} = ?" for option in options)
        # The rows stream out, so only very wide ones need this much.
        with duck.connect(self.paths, memory="4GB") as connection:
            try:
                yield connection.sql(
                    f"{statement}(?{arguments})", params=[self.paths, *options.values()]
                )
            except (OSError, pa.ArrowException) as error:  # as it comes through Arrow's stream
                raise duck.Error(str(error)) from None


@contextmanager
def local_texts(
    kind: TextFormat, members: list[Entry], options: Options, *, glance: bool
) -> Iterator[Texts]:
    """The copies last as long as the block. Raises `UnicodeError` for the wrong encoding."""
    encoding = str(options.get("encoding", "utf-8"))
    compression = next((c for c in COMPRESSIONS.values() if c == options.get("compression")), None)
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise InvalidArgumentError(f"read_options: {encoding!r} is no encoding") from None
    is_large = sum(member.size for member in members) > _GLANCE_BYTES
    wanted = members[: 1 if is_large else _FILES_AT_A_GLANCE] if glance else members
    cut, in_place = list[Entry](), list[Entry]()

    def local(index: int) -> str:
        entry, copy = wanted[index], os.path.join(folder, str(index))
        is_packed = compression or uris.suffix_of(entry.uri) in COMPRESSIONS
        if is_utf8 and not (glance or is_packed) and duck.can_open(entry.uri):
            access.check(entry.uri)
            in_place.append(entry)
            return uris.absolute(entry.uri)
        with inflated(entry, kind.title, compression) as raw, open(copy, "wb") as out:
            text = io.TextIOWrapper(raw, "utf-8-sig" if is_utf8 else encoding, newline="")
            if not glance:
                shutil.copyfileobj(text, codecs.getwriter("utf-8")(out), 2**22)
            elif (start := text.read(_GLANCE_BYTES).encode()) and text.read(1):
                cut.append(entry)
                if not (end := kind.end_of_rows(start)):
                    shown = uris.redacted(entry.uri)
                    raise UnreadableDataError(f"no row of {shown} ends in its first megabyte")
                out.write(start[:end])
            else:
                out.write(start)
        advance(1)
        return copy

    with (
        tempfile.TemporaryDirectory(prefix="flyte_nb_") as folder,
        progress(f"Reading {kind.title}", len(wanted), "file") as advance,
    ):
        paths = concurrently(local, range(len(wanted)))
        try:
            yield Texts(members, paths, folder, is_whole=not cut and wanted == members)
        finally:
            for entry in in_place:
                store.check_unchanged(entry)


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers, and the lack of one."""

    decimal: str = "."
    thousands: str = ""
    missing: Sequence[str] = MISSING

    def type_of(self, column: pa.ChunkedArray) -> pa.DataType:
        """Text, unless all cells are booleans or numbers. Leading zeros and + mark a code."""
        if self.all_match(column, ""):
            return pa.string()
        if self.all_match(column, self._integer(18)):
            return pa.int64()
        if self.all_match(column, self._float(15, 2)):
            return pa.float64()
        if self.all_match(column, "(?i:true|false)"):
            return pa.bool_()
        if self.all_match(column, self._integer(LONG_INTEGER.precision)):
            low, high = pc.min_max(self.parse(column, LONG_INTEGER)).as_py().values()
            return pa.int64() if low >= -(2**63) and high < 2**63 else LONG_INTEGER
        if self.all_match(column, self._float(400, 9)):
            cells = self._plain(column)
            risky = cells.filter(
                pc.match_substring_regex(cells, r"^-?\d{16,}$|\d{300}|[eE].*\d{3}")
            )
            if all(map(_fits_float, risky.to_pylist())):
                return pa.float64()
        return pa.string()

    def parse(self, cells: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
        if self.decimal == "." and not self.thousands:
            with suppress(pa.ArrowInvalid):  # most columns need no cleaning
                cells[:_FIRST_CELLS].cast(kind)  # Arrow goes on after a failure, and slowly
                return cells.cast(kind)
        return self._plain(cells).cast(kind)

    def all_match(self, column: pa.ChunkedArray, pattern: str) -> bool:
        """Whether all cells do that are not missing."""
        choices = "|".join([pattern, "", *map(re.escape, self.missing)])
        cell = f"[{_SPACES}]*(?:{choices})[{_SPACES}]*"
        # The first cells alone rule out most patterns.
        start = [column[:_FIRST_CELLS].combine_chunks()] if len(column) > _FIRST_CELLS else []
        return all(_each_matches(cells, cell) for cells in [*start, *column.chunks] if cells)

    def _plain(self, cells: pa.Array | pa.ChunkedArray) -> pa.Array:
        cells = pc.ascii_trim(cells, _SPACES)
        cells = pc.if_else(pc.is_in(cells, pa.array(["", *self.missing])), None, cells)
        if self.thousands:
            cells = pc.replace_substring(cells, self.thousands, "")
        return cells if self.decimal == "." else pc.replace_substring(cells, self.decimal, ".")

    def _integer(self, digits: int) -> str:
        group = f"(?:{re.escape(self.thousands)})?" if self.thousands else ""
        return rf"-?(?:0|[1-9](?:{group}\d){{0,{digits - 1}}})"

    def _float(self, digits: int, exponent_digits: int) -> str:
        mark = re.escape(self.decimal)
        number = rf"(?:{self._integer(digits)}(?:{mark}\d*)?|-?{mark}\d+)"
        return rf"{number}(?:[eE][-+]?\d{{1,{exponent_digits}}})?|-?(?i:inf|infinity|nan)"


def _each_matches(cells: pa.Array, pattern: str) -> bool:
    """One match over all the cells as lines is several times faster than one for each."""
    row = pa.ListArray.from_arrays([0, len(cells)], cells.fill_null(""))
    lines = pc.binary_join(row, pa.scalar("\n", cells.type))
    if not pc.match_substring_regex(lines, rf"^{pattern}(?:\n{pattern})*$")[0].as_py():
        return False
    return bool(lines[0].as_buffer().to_pybytes().count(b"\n") == len(cells) - 1)


def _fits_float(text: str) -> bool:
    """A fraction is meant to be rounded. An integer is not, unless it is a float's own spelling."""
    number, exact = float(text), Decimal(text)
    if text.lstrip("-").isdigit():
        return exact in (Decimal(number), Decimal(repr(number)))
    return math.isfinite(number) and bool(number) == bool(exact)
