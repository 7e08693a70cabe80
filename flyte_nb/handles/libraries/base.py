"""The built-in handlers block, and get their ``async`` methods from here."""

import abc
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.frame_handlers import DataFrameDecoder, DataFrameEncoder
from flyte_nb.storage import settings, store, uris
from flyte_nb.tables import layout
from flyte_nb.tables.csv_write import write_csv
from flyte_nb.tables.parquet_write import write_parquet
from flyte_nb.tables.stored import Columns, StoredTable, check_columns
from flyte_nb.wire import pb
from flyte_nb.wire.hints import Hints
from flyte_nb.wire.targets import TARGETS
from flyte_nb.work.loops import off_loop

FORMATS = ("parquet", "csv")
FIRST_PART = "00000"


class Encoder(DataFrameEncoder):
    def __init__(self, python_type: type, file_format: str) -> None:
        super().__init__(python_type, None, file_format)

    async def encode(
        self, dataframe: DataFrame, structured_dataset_type: pb.StructuredDatasetType
    ) -> pb.StructuredDataset:
        return await off_loop(self._encode, dataframe, structured_dataset_type)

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

    def write_table(self, table: pa.Table, hints: Hints, folder: str, declared: list[str]) -> None:
        check_columns(table.schema, declared)
        as_csv = self.supported_format == "csv"
        member = TARGETS[settings.current().target].csv_member if as_csv else FIRST_PART
        layout.check_replaceable(folder, member)
        if as_csv:
            write_csv(table, folder, member, hints)
        else:
            write_parquet(table, uris.join(folder, member), hints)


class Decoder(DataFrameDecoder):
    def __init__(self, python_type: type, file_format: str) -> None:
        super().__init__(python_type, None, file_format)

    async def decode(
        self,
        flyte_value: pb.StructuredDataset,
        current_task_metadata: pb.StructuredDatasetMetadata,
    ) -> Any:
        return await off_loop(self._read, flyte_value, current_task_metadata, {})

    def _read(
        self,
        dataset: pb.StructuredDataset,
        wanted: pb.StructuredDatasetMetadata,
        read_options: Mapping[str, Any],
    ) -> Any:
        table = layout.open_table(dataset.uri, self.supported_format, read_options)
        return self.read(table, _names(wanted))

    def _stream(
        self,
        dataset: pb.StructuredDataset,
        wanted: pb.StructuredDatasetMetadata,
        read_options: Mapping[str, Any],
    ) -> Iterator[Any]:
        table = layout.open_table(dataset.uri, self.supported_format, read_options)
        table.check_columns(_names(wanted))
        return self.stream(table, _names(wanted))

    @abc.abstractmethod
    def read(self, table: StoredTable, columns: Columns) -> Any: ...

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[Any]:
        """A lazy frame is its own stream."""
        yield self.read(table, columns)


def _names(wanted: pb.StructuredDatasetMetadata) -> Columns:
    return [column.name for column in wanted.structured_dataset_type.columns] or None
