"""``pandas.DataFrame``."""

from collections.abc import Iterator

import pandas as pd

from flyte_nb.deferred_warnings import note_loss
from flyte_nb.handles.libraries.base import Decoder, Encoder, handlers
from flyte_nb.handles.libraries.warehouses import warehouse_handlers
from flyte_nb.tables.pandas.restore import read_frame, stream_frames
from flyte_nb.tables.pandas.store import store_frame
from flyte_nb.tables.projection import Columns
from flyte_nb.tables.stored import StoredTable


class PandasEncoder(Encoder):
    def write(self, frame: pd.DataFrame, folder: str, declared: list[str]) -> None:
        table, hints = store_frame(frame, self.format, note_loss)
        self.write_table(table, hints, folder, declared)


class PandasDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> pd.DataFrame:
        return read_frame(table, columns)

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[pd.DataFrame]:
        return stream_frames(table, columns)


HANDLERS = handlers(pd.DataFrame, PandasEncoder, PandasDecoder) + warehouse_handlers(pd.DataFrame)
