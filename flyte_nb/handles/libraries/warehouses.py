"""The handlers for tables in a warehouse. They cost nothing until one is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.frame_handlers import Handler
from flyte_nb.handles.libraries.base import BlockingDecoder, BlockingEncoder
from flyte_nb.paths import format_path
from flyte_nb.storage import uris
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.projection import Columns, check_columns, repeated_name
from flyte_nb.tables.stored import Piece
from flyte_nb.values.equality import differences
from flyte_nb.wire import pb

if TYPE_CHECKING:
    from flyte_nb.tables.warehouses.base import WarehouseTable


class _InWarehouse(Handler):
    _is_built_in = True

    def _table_at(self, uri: str | None) -> "WarehouseTable":
        from flyte_nb.tables.warehouses import table_at

        return table_at(uri or f"{self.protocol}://")

    def _from_arrow(self, table: pa.Table, uri: str, start: int = 0) -> Any:
        if self.python_type is pa.Table:
            return table
        from flyte_nb.tables.pandas.restore import restore_frame

        frame = restore_frame(Piece(table, {}), uri)
        frame.index += start
        return frame


class WarehouseEncoder(_InWarehouse, BlockingEncoder):
    def _encode(
        self, dataframe: DataFrame, declared: pb.StructuredDatasetType
    ) -> pb.StructuredDataset:
        destination, frame = self._table_at(dataframe.uri), dataframe.val
        if self.python_type is not pa.Table:
            frame = _without_index(frame)
        table = destination.narrowed(_as_arrow(frame))
        check_columns(table.schema, [column.name for column in declared.columns])
        for path, before, after in differences(frame, self._from_arrow(table, destination.uri)):
            place = format_path(path) or "the table"
            note_loss(f"{place} will come back from {destination.title} as {after}, not {before}")
        destination.write(table, dataframe.if_exists)
        dataset = pb.StructuredDataset(uri=destination.uri)
        dataset.metadata.structured_dataset_type.CopyFrom(declared)
        return dataset


class WarehouseDecoder(_InWarehouse, BlockingDecoder):
    def whole(self, dataset: pb.StructuredDataset, columns: Columns, options: Options) -> Any:
        return self._from_arrow(self._table_at(dataset.uri).read(columns), dataset.uri)

    def pieces(
        self, dataset: pb.StructuredDataset, columns: Columns, options: Options
    ) -> Iterator[Any]:
        start = 0
        for batch in self._table_at(dataset.uri).batches(columns):
            yield self._from_arrow(batch, dataset.uri, start)
            start += len(batch)


def warehouse_handlers(cls: type) -> list[Handler]:
    """For ``pandas.DataFrame`` or ``pyarrow.Table``."""
    kinds = (WarehouseEncoder, WarehouseDecoder)
    return [kind(cls, protocol) for kind in kinds for protocol in uris.WAREHOUSES]


def _without_index(frame: Any) -> Any:
    """An index with a name is data, and so is any that does not hold row numbers."""
    index = frame.index
    if index.names != [None] or (index.dtype.kind not in "iu" and len(index)):
        note_loss("a warehouse has no index, so it will come back as columns")
        return frame.reset_index(allow_duplicates=True)
    numbered = frame.reset_index(drop=True)
    if not index.equals(numbered.index):
        note_loss("a warehouse has no index, so it is left out; give it a name to keep it")
    return numbered


def _as_arrow(frame: Any) -> pa.Table:
    is_arrow = isinstance(frame, pa.Table)
    names = frame.column_names if is_arrow else list(map(str, frame.columns))
    if (twice := repeated_name(names)) is not None:
        raise TypeTransformerFailedError(f"column {twice!r} appears twice; rename one of them")
    if is_arrow:
        return frame
    columns = {}
    for name, (_, values) in zip(names, frame.items(), strict=True):
        try:
            columns[name] = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise TypeTransformerFailedError(
                f"column {name!r} has no one type that a warehouse holds ({error}); convert it"
            ) from None
    return pa.table(columns)
