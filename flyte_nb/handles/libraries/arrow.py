"""``pyarrow.Table`` in Parquet and CSV."""

from collections.abc import Iterator

import pyarrow as pa

from flyte_nb.handles.libraries.base import FORMATS, Decoder, Encoder
from flyte_nb.tables.stored import Columns, StoredTable


class ArrowEncoder(Encoder):
    def write(self, frame: pa.Table, folder: str, declared: list[str]) -> None:
        self.write_table(frame, {}, folder, declared)


class ArrowDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> pa.Table:
        return table.read(columns)

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[pa.Table]:
        return (piece.table for piece in table.stream(columns))


HANDLERS = [cls(pa.Table, name) for cls in (ArrowEncoder, ArrowDecoder) for name in FORMATS]
