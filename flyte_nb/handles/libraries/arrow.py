"""``pyarrow.Table`` in Parquet and CSV."""

from collections.abc import Iterator

import pyarrow as pa

from flyte_nb.handles.libraries.base import FORMATS, Decoder, Encoder
from flyte_nb.tables.stored import Columns, StoredTable
from flyte_nb.work.notes import note_loss


class ArrowEncoder(Encoder):
    def write(self, frame: pa.Table, folder: str, declared: list[str]) -> None:
        self.write_table(frame, {}, folder, declared)
        for column in frame.schema if self.supported_format == "csv" else ():
            if pa.types.is_dictionary(column.type) and column.type.ordered:
                note_loss(frame, f"column {column.name!r} will lose its order in CSV; use Parquet")


class ArrowDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> pa.Table:
        return table.read(columns)

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[pa.Table]:
        return (piece.table for piece in table.stream(columns))


HANDLERS = [cls(pa.Table, name) for cls in (ArrowEncoder, ArrowDecoder) for name in FORMATS]
