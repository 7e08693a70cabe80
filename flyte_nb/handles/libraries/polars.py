"""polars' ``DataFrame`` and ``LazyFrame``."""

import os
from collections.abc import Iterator

import polars as pl
from polars.io.plugins import register_io_source

from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.handles.libraries.base import FORMATS, Decoder, Encoder
from flyte_nb.storage import store, uris
from flyte_nb.tables import layout
from flyte_nb.tables.parquet_read import ParquetTable
from flyte_nb.tables.stored import BATCH_ROWS, Columns, StoredTable, check_columns
from flyte_nb.work.progress import watching

# The one name under which flyte's plugin looks for a LazyFrame.
_LAZY_MEMBER = "00000.parquet"


class PolarsEncoder(Encoder):
    def write(self, frame: pl.DataFrame | pl.LazyFrame, folder: str, declared: list[str]) -> None:
        _check_storable(frame.collect_schema())
        self.write_table(frame.lazy().collect().to_arrow(), {}, folder, declared)


class PolarsDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> pl.DataFrame:
        return pl.DataFrame(table.read(columns))

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[pl.DataFrame]:
        return (pl.DataFrame(piece.table) for piece in table.stream(columns))


class LazyEncoder(Encoder):
    def write(self, frame: pl.LazyFrame, folder: str, declared: list[str]) -> None:
        schema = frame.collect_schema()
        _check_storable(schema)
        check_columns(pl.DataFrame(schema=schema).to_arrow().schema, declared)
        layout.check_replaceable(folder, _LAZY_MEMBER)
        with (
            store.drafting(uris.join(folder, _LAZY_MEMBER)) as draft,
            watching("Writing Parquet", None, "B", lambda: os.path.getsize(draft)),
        ):
            frame.sink_parquet(draft, row_group_size=BATCH_ROWS)


class LazyDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> pl.LazyFrame:
        table.check_columns(columns)
        is_flat = set(columns or ()) <= set(table.schema.names)
        is_plain = (
            isinstance(table, ParquetTable) and len(table.files) == 1 and not table.partitions
        )
        if is_flat and is_plain and uris.is_local(table.uri):
            path = uris.absolute(table.members[0].uri)
            return pl.scan_parquet(path, glob=False).select(_exactly(columns))
        return _scan(table, columns)


def _exactly(columns: Columns) -> pl.Expr:
    return pl.all() if columns is None else pl.selectors.by_name(columns).as_expr()


def _scan(table: StoredTable, columns: Columns) -> pl.LazyFrame:
    """A lazy frame over our own reader, which has the user's storage options."""
    schema = pl.DataFrame(table.empty(columns).table).schema

    def batches(
        wanted: list[str] | None, predicate: pl.Expr | None, limit: int | None, _size: int | None
    ) -> Iterator[pl.DataFrame]:
        for piece in table.stream(wanted or columns):
            frame = pl.DataFrame(piece.table)
            odd = [series for series in frame if series.dtype != schema[series.name]]
            frame = frame.with_columns(series.cast(schema[series.name]) for series in odd)
            if limit is not None:
                frame, limit = frame.head(limit), limit - len(frame)
            yield frame if predicate is None else frame.filter(predicate)
            if limit is not None and limit <= 0:
                return

    return register_io_source(batches, schema=schema)


def _check_storable(schema: pl.Schema) -> None:
    for name, dtype in schema.items():
        if dtype in (pl.Object, pl.Int128):
            raise TypeTransformerFailedError(f"column {name!r}: {dtype} cannot be stored; cast it")


HANDLERS = [
    *(cls(pl.DataFrame, name) for cls in (PolarsEncoder, PolarsDecoder) for name in FORMATS),
    LazyEncoder(pl.LazyFrame, "parquet"),
    PolarsEncoder(pl.LazyFrame, "csv"),
    *(LazyDecoder(pl.LazyFrame, name) for name in FORMATS),
]
