"""A dataframe library's handlers, which serve every table format."""

import abc
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from flyte_nb.concurrency.loops import off_loop
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.frame_handlers import DataFrameDecoder, DataFrameEncoder, Handler
from flyte_nb.storage import store, uris
from flyte_nb.tables import layout
from flyte_nb.tables.formats import FORMATS, PARQUET, open_table
from flyte_nb.tables.formats.base import Options, TableFormat
from flyte_nb.tables.projection import Columns, check_columns, repeated_name
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire import pb
from flyte_nb.wire.hints import Hints


class BlockingEncoder(DataFrameEncoder):
    """Gets its ``async`` method from a subclass's `_encode`, which blocks."""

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


class _BuiltIn(Handler):
    def __init__(self, python_type: type, table_format: TableFormat) -> None:
        super().__init__(python_type, None, table_format.name)
        self.format = table_format
        self._is_built_in = True


class Encoder(_BuiltIn, BlockingEncoder):
    def _encode(
        self, dataframe: DataFrame, declared: pb.StructuredDatasetType
    ) -> pb.StructuredDataset:
        folder = dataframe.uri or store.new_folder()
        self.write(dataframe.val, folder, [column.name for column in declared.columns])
        dataset = pb.StructuredDataset(uri=folder)
        dataset.metadata.structured_dataset_type.CopyFrom(declared)
        dataset.metadata.structured_dataset_type.format = self.supported_format
        return dataset

    @abc.abstractmethod
    def write(self, frame: Any, folder: str, declared: list[str]) -> None:
        """`declared` names the columns that the frame must have."""

    def member(self) -> str:
        return self.format.member()

    def write_table(self, table: pa.Table, hints: Hints, folder: str, declared: list[str]) -> None:
        check_columns(table.schema, declared)
        if (twice := repeated_name(table.column_names)) is not None:
            raise TypeTransformerFailedError(f"column {twice!r} appears twice; rename one of them")
        layout.check_replaceable(folder, self.member())
        self.format.write(table, uris.join(folder, self.member()), hints)


class Decoder(_BuiltIn, BlockingDecoder):
    def whole(self, dataset: pb.StructuredDataset, columns: Columns, options: Options) -> Any:
        return self.read(self._open(dataset, columns, options), columns)

    def pieces(
        self, dataset: pb.StructuredDataset, columns: Columns, options: Options
    ) -> Iterator[Any]:
        return self.stream(self._open(dataset, columns, options), columns)

    def _open(
        self, dataset: pb.StructuredDataset, columns: Columns, options: Options
    ) -> StoredTable:
        """Parquet's decoder, being the default, also gets the datasets that state no format."""
        is_default = self.format is PARQUET and not dataset.metadata.structured_dataset_type.format
        table = open_table(dataset.uri, "" if is_default else self.format.name, options)
        table.check_columns(columns)
        table.warn_of_doubts()
        return table

    @abc.abstractmethod
    def read(self, table: StoredTable, columns: Columns) -> Any: ...

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[Any]:
        """A lazy frame is its own stream."""
        yield self.read(table, columns)


def handlers(cls: type, encoder: type[Encoder], decoder: type[Decoder]) -> list[Handler]:
    """A library's handlers for every format."""
    writers: list[Handler] = [encoder(cls, known) for known in FORMATS if known.is_writable]
    return writers + [decoder(cls, known) for known in FORMATS]
