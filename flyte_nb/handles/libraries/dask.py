"""Dask frames. Workers write and read the parts; no rows pass through the kernel."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError
from flyte_nb.handles.libraries.base import Decoder, Encoder
from flyte_nb.storage import backends, settings, store, transfer, uris
from flyte_nb.storage.settings import Settings
from flyte_nb.storage.store import Entry
from flyte_nb.tables import layout
from flyte_nb.tables.arrow_types import plain_type
from flyte_nb.tables.frames.restore import read_frame, restore_frame, with_index
from flyte_nb.tables.frames.store import store_frame
from flyte_nb.tables.parquet_read import ParquetTable
from flyte_nb.tables.parquet_write import write_parquet
from flyte_nb.tables.stored import Columns, StoredTable, check_columns
from flyte_nb.work.notes import note_loss
from flyte_nb.work.progress import watching, without_progress


def _worker_settings(uri: str) -> Settings:
    """A worker has neither the kernel's settings nor its environment."""
    options = {uris.protocol_of(uri): backends.options_for(uri)}
    return replace(settings.current(), storage_options=options)


class DaskEncoder(Encoder):
    def write(self, frame: dd.DataFrame, folder: str, declared: list[str]) -> None:
        check_columns(
            store_frame(frame._meta, as_csv=False, tell=lambda _: None)[0].schema, declared
        )
        layout.check_replaceable(folder, transfer.UNFINISHED)
        count, borrowed = frame.npartitions, _worker_settings(folder)
        width = max(5, len(str(count)))
        parts = [uris.join(folder, f"{index:0{width}}") for index in range(count)]
        writes = [
            dask.delayed(_write_part)(partition, uri, count, borrowed)
            for partition, uri in zip(frame.to_delayed(), parts, strict=True)
        ]
        marker = uris.join(folder, transfer.UNFINISHED)
        store.write_bytes(marker, b"")
        try:
            with watching("Writing parts", count, "part", lambda: _parts_in(folder)):
                results = dask.compute(*writes)
            schemas = [schema for schema, _ in results]
            common = _common_schema(schemas)
            odd = [uri for uri, schema in zip(parts, schemas, strict=True) if schema != common]
            dask.compute(*(dask.delayed(_retype_part)(uri, common, borrowed) for uri in odd))
        except BaseException:
            for uri in parts:  # the marker stays, for any part that is still on its way
                with contextlib.suppress(FlyteNbError):
                    store.remove(uri)
            raise
        store.remove(marker)
        for loss in {loss for _, losses in results for loss in losses}:
            note_loss(frame, loss)
        for column in common:
            found = {plain_type(schema.field(column.name).type) for schema in schemas}
            if len(found - {pa.null()}) > 1:
                widened = f"differs between partitions, and will come back as {column.type}"
                note_loss(frame, f"column {column.name!r} {widened}")


def _parts_in(folder: str) -> int:
    """Storage knows how far a job has come, whichever scheduler runs it."""
    return sum(map(layout.is_data, store.list_folder(folder)))


def _write_part(
    partition: pd.DataFrame, uri: str, count: int, borrowed: Settings
) -> tuple[pa.Schema, list[str]]:
    losses: list[str] = []
    if isinstance(partition.index, pd.RangeIndex):  # pandas would apply the first part's to all
        partition = partition.set_axis(
            pd.Index(partition.index.to_numpy(), name=partition.index.name)
        )
    table, hints = store_frame(partition, as_csv=False, tell=losses.append)
    with settings.using(borrowed), without_progress():
        write_parquet(table, uri, {**hints, "parts": count})
    return table.schema, losses


def _retype_part(uri: str, common: pa.Schema, borrowed: Settings) -> None:
    """pandas reads every part with the first one's types, and a part of only None has none."""
    with settings.using(borrowed), without_progress():
        (piece,) = layout.open_table(uri, "parquet").pieces()
        write_parquet(piece.table.cast(common), uri, piece.hints)


def _common_schema(schemas: list[pa.Schema]) -> pa.Schema:
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise TypeTransformerFailedError(
            f"the partitions differ ({error}); give the column one dtype with astype"
        ) from None


@dataclass(frozen=True)
class _PartReader:
    """Dask pushes a later projection down by passing `columns`."""

    schema: pa.Schema
    partitions: dict[str, pa.Array]
    names: dict[object, str]  # the stored name of each label
    borrowed: Settings

    def __call__(
        self, part: tuple[int, Entry], columns: list[object] | None = None
    ) -> pd.DataFrame:
        index, entry = part
        wanted = [self.names[label] for label in (self.names if columns is None else columns)]
        with settings.using(self.borrowed), without_progress():
            table = ParquetTable(entry.uri, [entry])
            # One part cannot tell the whole dataset's columns and types.
            table.schema = self.schema
            table.partitions = {name: values[index:] for name, values in self.partitions.items()}
            return read_frame(table, wanted)


class DaskDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> dd.DataFrame:
        assert isinstance(table, ParquetTable)
        empty = table.empty(with_index(table, columns))
        meta = restore_frame(empty, table.uri).iloc[:0]
        levels: Sequence[str] = with_index(table, []) or []
        stored = [name for name in empty.table.column_names if name not in levels]
        names = dict(zip(meta.columns, stored, strict=True))
        reader = _PartReader(table.schema, table.partitions, names, _worker_settings(table.uri))
        with dask.config.set({"dataframe.convert-string": False}):  # it would stringify any object
            return dd.from_map(
                reader, list(enumerate(table.members)), meta=meta, enforce_metadata=False
            )


HANDLERS = [DaskEncoder(dd.DataFrame, "parquet"), DaskDecoder(dd.DataFrame, "parquet")]
