"""Other people's files of text, whose types DuckDB infers. It reads only local UTF-8."""

import codecs
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.errors import InvalidArgumentError, UnreadableDataError
from flyte_nb.storage import access, store, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables import duck
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.text import TextFormat
from flyte_nb.tables.lazy import cached_property
from flyte_nb.tables.partitions import Partitions, partition_values
from flyte_nb.tables.parts import BATCH_ROWS, loaded
from flyte_nb.tables.sources import COMPRESSIONS, inflated
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import concurrently

_GLANCE_BYTES = 2**20
_FILES_AT_A_GLANCE = 16
_FILE_COLUMN = "flyte_nb.file"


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
