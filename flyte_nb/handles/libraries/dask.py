"""Dask frames. Workers write and read the parts; no rows pass through the kernel."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from flyte_nb.concurrency.progress import watching, without_progress
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError
from flyte_nb.handles.libraries.base import Decoder, Encoder, handlers
from flyte_nb.storage import settings, store, transfer, uris
from flyte_nb.storage.filesystems import options_for
from flyte_nb.storage.settings import Settings
from flyte_nb.tables import layout
from flyte_nb.tables.arrow_types import plain_type
from flyte_nb.tables.formats.base import TableFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.pandas.restore import read_frame, restore_frame, with_index
from flyte_nb.tables.pandas.store import store_frame
from flyte_nb.tables.projection import Columns, check_columns
from flyte_nb.tables.stored import StoredTable


def _worker_settings(uri: str) -> Settings:
    """A worker has neither the kernel's settings nor its environment."""
    options = {uris.protocol_of(uri): options_for(uri)}
    return replace(settings.current(), storage_options=options)


class DaskEncoder(Encoder):
    def write(self, frame: dd.DataFrame, folder: str, declared: list[str]) -> None:
        check_columns(store_frame(frame._meta, self.format, lambda _: None)[0].schema, declared)
        layout.check_replaceable(folder, transfer.UNFINISHED)
        count, config = frame.npartitions, _worker_settings(folder)
        width = max(5, len(str(count)))
        parts = [
            uris.join(folder, self.format.member(f"{index:0{width}}")) for index in range(count)
        ]
        writes = [
            dask.delayed(_write_part)(partition, self.format, uri, count, config)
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
            retype = dask.delayed(_retype_part)
            dask.compute(*(retype(self.format, uri, common, config) for uri in odd))
        except BaseException:
            for uri in parts:  # the marker stays, for any part that is still on its way
                with contextlib.suppress(FlyteNbError):
                    store.remove(uri)
            raise
        store.remove(marker)
        for loss in {loss for _, losses in results for loss in losses}:
            note_loss(loss)
        for column in common:
            found = {plain_type(schema.field(column.name).type) for schema in schemas}
            if len(found - {pa.null()}) > 1:
                widened = f"differs between partitions, and will come back as {column.type}"
                note_loss(f"column {column.name!r} {widened}")


def _parts_in(folder: str) -> int:
    """Storage knows how far a job has come, whichever scheduler runs it."""
    return sum(map(layout.is_data, store.list_folder(folder)))


def _write_part(
    partition: pd.DataFrame, stored_as: TableFormat, uri: str, count: int, config: Settings
) -> tuple[pa.Schema, list[str]]:
    losses: list[str] = []
    if isinstance(partition.index, pd.RangeIndex):  # pandas would apply the first part's to all
        partition = partition.set_axis(
            pd.Index(partition.index.to_numpy(), name=partition.index.name)
        )
    table, hints = store_frame(partition, stored_as, losses.append)
    with settings.using(config), without_progress():
        stored_as.write(table, uri, {**hints, "parts": count})
    return table.schema, losses


def _retype_part(stored_as: TableFormat, uri: str, common: pa.Schema, config: Settings) -> None:
    """pandas reads every part with the first one's types, and a part of only None has none."""
    with settings.using(config), without_progress():
        files = Files(uris.parent_of(uri))
        files.data = [files.by_name[uris.name_of(uri)]]
        (piece,) = stored_as.open(files, {}, glance=False).pieces()
        stored_as.write(piece.table.cast(common), uri, piece.hints)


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

    names: dict[object, str]  # the stored name of each label
    config: Settings

    def __call__(self, part: StoredTable, columns: list[object] | None = None) -> pd.DataFrame:
        wanted = [self.names[label] for label in (self.names if columns is None else columns)]
        with settings.using(self.config), without_progress():
            part.check_unchanged()
            return read_frame(part.detached(0), wanted)  # a copy, so that the graph keeps no rows


class DaskDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> dd.DataFrame:
        empty = table.empty(with_index(table, columns))
        meta = restore_frame(empty, table.uri).iloc[:0]
        levels: Sequence[str] = with_index(table, []) or []
        stored = [name for name in empty.table.column_names if name not in levels]
        names = dict(zip(meta.columns, stored, strict=True))
        reader = _PartReader(names, _worker_settings(table.uri))
        parts = [table.detached(index) for index in range(len(table.parts))]
        with dask.config.set({"dataframe.convert-string": False}):  # it would stringify any object
            return (
                dd.from_map(reader, parts, meta=meta, enforce_metadata=False)
                if parts
                else dd.from_pandas(meta)
            )


HANDLERS = handlers(dd.DataFrame, DaskEncoder, DaskDecoder)
