"""``pyarrow.Table``."""

from collections.abc import Iterator

import pyarrow as pa

from flyte_nb.deferred_warnings import note_loss
from flyte_nb.handles.libraries.base import Decoder, Encoder, handlers
from flyte_nb.handles.libraries.warehouses import warehouse_handlers
from flyte_nb.tables.projection import Columns
from flyte_nb.tables.stored import StoredTable


class ArrowEncoder(Encoder):
    def write(self, frame: pa.Table, folder: str, declared: list[str]) -> None:
        self.write_table(frame, {}, folder, declared)
        for column in () if self.format.keeps_categories else frame.schema:
            if pa.types.is_dictionary(column.type) and column.type.ordered:
                loss = f"will lose its order in {self.format.title}; use Parquet"
                note_loss(f"column {column.name!r} {loss}")


class ArrowDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> pa.Table:
        return table.read(columns)

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[pa.Table]:
        return (piece.table for piece in table.stream(columns))


HANDLERS = handlers(pa.Table, ArrowEncoder, ArrowDecoder) + warehouse_handlers(pa.Table)
