"""The built-in handlers block, and get their ``async`` methods from here."""

import abc
from collections.abc import Iterator
from typing import Any

from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.frame_handlers import DataFrameDecoder, DataFrameEncoder
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.projection import Columns
from flyte_nb.wire import pb
from flyte_nb.work.loops import off_loop


class BlockingEncoder(DataFrameEncoder):
    """A subclass overrides `_encode`."""

    async def encode(
        self, dataframe: DataFrame, structured_dataset_type: pb.StructuredDatasetType
    ) -> pb.StructuredDataset:
        return await off_loop(self._encode, dataframe, structured_dataset_type)


class BlockingDecoder(DataFrameDecoder):
    @abc.abstractmethod
    def whole(self, dataset: pb.StructuredDataset, columns: Columns, options: Options) -> Any: ...

    @abc.abstractmethod
    def pieces(
        self, dataset: pb.StructuredDataset, columns: Columns, options: Options
    ) -> Iterator[Any]: ...

    async def decode(
        self,
        flyte_value: pb.StructuredDataset,
        current_task_metadata: pb.StructuredDatasetMetadata,
    ) -> Any:
        return await off_loop(self._read, flyte_value, current_task_metadata, {})

    def _read(
        self, dataset: pb.StructuredDataset, wanted: pb.StructuredDatasetMetadata, options: Options
    ) -> Any:
        return self.whole(dataset, _names(wanted), options)

    def _stream(
        self, dataset: pb.StructuredDataset, wanted: pb.StructuredDatasetMetadata, options: Options
    ) -> Iterator[Any]:
        return self.pieces(dataset, _names(wanted), options)


def _names(wanted: pb.StructuredDatasetMetadata) -> Columns:
    return [column.name for column in wanted.structured_dataset_type.columns] or None
