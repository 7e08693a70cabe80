"""polars' ``DataFrame`` and ``LazyFrame``."""

import json
import os
import re
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from flyte_nb.concurrency.progress import watching
from flyte_nb.errors import (
    LossyConversionWarning,
    TypeTransformerFailedError,
    UnreadableDataError,
    warn_caller,
)
from flyte_nb.handles.libraries.base import Decoder, Encoder, handlers
from flyte_nb.storage import store, uris
from flyte_nb.tables import layout
from flyte_nb.tables.arrow_types import with_leaves
from flyte_nb.tables.cell_text import cell_texts, period_frequency
from flyte_nb.tables.formats import PARQUET
from flyte_nb.tables.parts import BATCH_ROWS
from flyte_nb.tables.projection import Columns, check_columns
from flyte_nb.tables.stored import StoredTable
from flyte_nb.values.tagged_json import untag
from flyte_nb.wire.hints import Hints

_WHOLE_HOURS = re.compile(r"(\+(0\d|1[0-4])|-(0\d|1[0-2])):00")
# The one name under which flyte's plugin looks for a LazyFrame.
_LAZY_MEMBER = "00000.parquet"


class PolarsEncoder(Encoder):
    def write(self, frame: pl.DataFrame | pl.LazyFrame, folder: str, declared: list[str]) -> None:
        _check_storable(frame.collect_schema())
        self.write_table(frame.lazy().collect().to_arrow(), {}, folder, declared)


class PolarsDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> pl.DataFrame:
        _tell_of_changes(table, columns)
        return _from_arrow(table.read(columns), table.hints)

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[pl.DataFrame]:
        _tell_of_changes(table, columns)
        return (_from_arrow(piece.table, table.hints) for piece in table.stream(columns))


class LazyEncoder(PolarsEncoder):
    def write(self, frame: pl.DataFrame | pl.LazyFrame, folder: str, declared: list[str]) -> None:
        """polars streams Parquet by itself. Other formats need our hints, and so all the rows."""
        if self.format is not PARQUET:
            super().write(frame, folder, declared)
            return
        schema = frame.collect_schema()
        _check_storable(schema)
        check_columns(pl.DataFrame(schema=schema).to_arrow().schema, declared)
        layout.check_replaceable(folder, _LAZY_MEMBER)
        with (
            store.drafting(uris.join(folder, _LAZY_MEMBER)) as draft,
            watching("Writing Parquet", None, "B", lambda: os.path.getsize(draft)),
        ):
            frame.lazy().sink_parquet(draft, row_group_size=BATCH_ROWS)


class LazyDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> pl.LazyFrame:
        """Over our own reader, which has the user's storage options and keeps to one version."""
        _tell_of_changes(table, columns)
        schema = _from_arrow(table.empty(columns).table, table.hints).schema

        def batches(
            wanted: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            table.check_unchanged()
            for piece in table.stream(wanted or columns):
                frame = _from_arrow(piece.table, table.hints)
                if limit is not None:
                    frame, limit = frame.head(limit), limit - len(frame)
                yield frame if predicate is None else frame.filter(predicate)
                if limit is not None and limit <= 0:
                    return

        return register_io_source(batches, schema=schema)


def _from_arrow(table: pa.Table, hints: Hints) -> pl.DataFrame:
    for position, field in enumerate(table.schema):
        if _holds_periods(field, hints):
            table = table.set_column(position, field.name, _period_texts(table[position], field))
        elif (kind := _for_polars(field)) != field.type:
            table = table.set_column(position, field.with_type(kind), table[position].cast(kind))
    try:
        return pl.DataFrame(table)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise UnreadableDataError(
            f"polars cannot hold this table ({cause}); read it as a pyarrow.Table"
        ) from None


def _holds_periods(field: pa.Field, hints: Hints) -> bool:
    """In files of text they are JSON, which only our hints tell from other text."""
    dtype = hints.get("pandas", {}).get("recipes", {}).get(field.name, {}).get("dtype")
    return bool(period_frequency(field)) or str(dtype).startswith("period[")


def _period_texts(column: pa.ChunkedArray, field: pa.Field) -> pa.Array:
    if period_frequency(field):
        return pa.array(cell_texts(column, field, longest=None), pa.string())
    periods = (cell and untag(json.loads(cell)) for cell in column.to_pylist())
    return pa.array([str(p) if p and p == p else None for p in periods], pa.string())


def _for_polars(field: pa.Field) -> pa.DataType:
    """polars panics at what it has no type for. It knows offsets of whole hours only."""

    def held(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_decimal256(kind) or pa.types.is_union(kind) or pa.types.is_interval(kind):
            raise UnreadableDataError(
                f"column {field.name!r}: polars has no {kind}; read it as a pyarrow.Table"
            )
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, held(kind.value_type), kind.ordered)
        zone = getattr(kind, "tz", None) or ""
        is_odd = zone.startswith(("+", "-")) and not _WHOLE_HOURS.fullmatch(zone)
        return pa.timestamp(kind.unit, "UTC") if is_odd else kind

    return with_leaves(field.type, held)


def _tell_of_changes(table: StoredTable, columns: Columns) -> None:
    for field in table.empty(columns).table.schema:
        if _holds_periods(field, table.hints):
            loss = "polars has no periods, so they are text"
        elif _for_polars(field) != field.type:
            loss = f"polars has no zone for {field.type}, so the same instants are in UTC"
        else:
            continue
        warn_caller(f"column {field.name!r}: {loss}", LossyConversionWarning)


def _check_storable(schema: pl.Schema) -> None:
    for name, dtype in schema.items():
        if dtype in (pl.Object, pl.Int128):
            raise TypeTransformerFailedError(f"column {name!r}: {dtype} cannot be stored; cast it")


HANDLERS = [
    *handlers(pl.DataFrame, PolarsEncoder, PolarsDecoder),
    *handlers(pl.LazyFrame, LazyEncoder, LazyDecoder),
]
