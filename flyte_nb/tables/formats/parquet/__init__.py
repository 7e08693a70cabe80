"""Parquet, which is Flyte's default."""

import pyarrow as pa

from flyte_nb.tables.formats.base import Options, TableFormat
from flyte_nb.tables.formats.parquet.file import ParquetFile
from flyte_nb.tables.formats.parquet.write import write_parquet
from flyte_nb.tables.layout import Files
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire.hints import Hints


class Parquet(TableFormat):
    name, title = "parquet", "Parquet"
    suffixes = (".parquet", ".pq")
    magic = (b"PAR1",)
    is_flytes = True

    def member(self, number: str | None = None) -> str:
        return number or "00000"

    def write(self, table: pa.Table, uri: str, hints: Hints) -> None:
        write_parquet(table, uri, hints)

    def open(self, files: Files, options: Options, *, glance: bool) -> StoredTable:
        parts = {entry: ParquetFile(entry, glance) for entry in files.data}
        return self.assemble(files, parts, glance=glance)
