"""``pandas.DataFrame`` in Parquet and CSV."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from flyte_nb.handles.libraries.base import FORMATS, Decoder, Encoder
from flyte_nb.tables.frames.restore import read_frame, stream_frames
from flyte_nb.tables.frames.store import store_frame
from flyte_nb.tables.stored import Columns, StoredTable
from flyte_nb.work.notes import note_loss


class PandasEncoder(Encoder):
    def write(self, frame: pd.DataFrame, folder: str, declared: list[str]) -> None:
        as_csv = self.supported_format == "csv"
        table, hints = store_frame(frame, as_csv=as_csv, tell=partial(note_loss, frame))
        self.write_table(table, hints, folder, declared)


class PandasDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> pd.DataFrame:
        return read_frame(table, columns)

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[pd.DataFrame]:
        return stream_frames(table, columns)


HANDLERS = [cls(pd.DataFrame, name) for cls in (PandasEncoder, PandasDecoder) for name in FORMATS]
