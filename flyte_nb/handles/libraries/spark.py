"""Spark frames. Executors write and read the parts; the kernel sees only listings and footers.

Left to itself, Spark refuses nanoseconds and times of day, and takes a duration for an integer, so
each stored column gets a plan for reading it.
"""

import contextlib
import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyspark.errors import AnalysisException, PySparkException, PySparkRuntimeError
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql import types as spark

from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    LossyConversionWarning,
    StorageError,
    TypeTransformerFailedError,
    UnreadableDataError,
    warn_caller,
)
from flyte_nb.handles.libraries.base import Decoder, Encoder
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.filesystems import family_of
from flyte_nb.tables import arrow_types, layout
from flyte_nb.tables.cell_text import period_frequency
from flyte_nb.tables.formats import FORMATS, PARQUET
from flyte_nb.tables.formats.parquet.file import ParquetFile
from flyte_nb.tables.projection import Columns, check_columns, column_paths
from flyte_nb.tables.query.shown import is_json, recipes_of
from flyte_nb.tables.stored import StoredTable

# By default other readers would get times without their zone, and perhaps in the Julian calendar.
_PORTABLE = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}
_HADOOP_SCHEMES = {"s3": "s3a", "gs": "gs"}
_NO_CONNECTOR = re.compile(r"No FileSystem for scheme|Class org\.apache\.hadoop\.fs\S+ not found")
_settings_lock = threading.Lock()


_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_MICROSECONDS = {"s": 10**6, "ms": 10**3, "us": 1}
_INTERVALS = (spark.DayTimeIntervalType, spark.YearMonthIntervalType)
# An unsigned integer takes the next wider type.
_SCALARS = {
    pa.null(): spark.NullType(),
    pa.bool_(): spark.BooleanType(),
    pa.int8(): spark.ByteType(),
    **dict.fromkeys((pa.int16(), pa.uint8()), spark.ShortType()),
    **dict.fromkeys((pa.int32(), pa.uint16()), spark.IntegerType()),
    **dict.fromkeys((pa.int64(), pa.uint32()), spark.LongType()),
    pa.uint64(): spark.DecimalType(20, 0),
    pa.float32(): spark.FloatType(),
    pa.float64(): spark.DoubleType(),
    **dict.fromkeys((pa.string(), pa.large_string()), spark.StringType()),
    **dict.fromkeys((pa.binary(), pa.large_binary()), spark.BinaryType()),
    **dict.fromkeys((pa.date32(), pa.date64()), spark.DateType()),
}


class Reading(NamedTuple):
    stored: spark.StructType  # what the files are read as
    columns: list[Column]  # what is made of that


class _Plan(NamedTuple):
    stored: spark.DataType
    convert: Callable[[Column], Column] | None = None
    losses: tuple[str, ...] = ()

    def applied(self, column: Column) -> Column:
        return self.convert(column) if self.convert else column


def reading_of(table: StoredTable, parts: Sequence[ParquetFile], columns: Columns) -> Reading:
    """Warns of what Spark does not keep."""
    plans = {name: _column_plan(table, parts, name) for name in table.check_columns(columns)}
    losses = [f"column {name!r}: {loss}" for name in plans for loss in plans[name].losses]
    losses += [
        f"column {name!r}: Spark has no type for these Python objects, so it gets them as JSON text"
        for name in plans
        if is_json(recipes_of(table).get(name, {}))
    ]
    if losses := [*dict.fromkeys(losses), *(_index_losses(table) if columns is None else ())]:
        warn_caller("\n".join(losses), LossyConversionWarning)
    paths = {".".join(path): path for path in column_paths(table.schema)}
    selected = []
    for name in dict.fromkeys(columns or plans):
        root, *members = paths[name]
        column = plans[root].applied(sql.col(f"`{root.replace('`', '``')}`"))
        for member in members:
            column = column.getField(member)
        selected.append(column.alias(name))
    fields = [spark.StructField(name, plan.stored) for name, plan in plans.items()]
    return Reading(spark.StructType(fields), selected)


def _index_losses(table: StoredTable) -> Iterator[str]:
    match (table.schema.pandas_metadata or {}).get("index_columns"):
        case [{"start": start, "step": step, "name": name}] if (start, step, name) != (0, 1, None):
            yield "Spark has no index, so the pandas range is left out; store it as a column"


def _column_plan(table: StoredTable, parts: Sequence[ParquetFile], name: str) -> _Plan:
    """Spark reads every part alike, and would take one's nanoseconds for another's microseconds."""
    kind = table.schema.field(name).type
    if frequency := period_frequency(table.schema.field(name)):
        return _period_plan(frequency)
    try:
        found = {
            _writing_of(part, name): part
            for part in parts
            if name in part.schema.names and not pa.types.is_null(part.schema.field(name).type)
        }
        plans = [_part_plan(part, name) for part in found.values()] or [_plan(kind)]
    except NotImplementedError as error:
        raise UnreadableDataError(
            f"column {name!r}: Spark has no {error}; leave it out with a projection"
        ) from None
    is_converted = any(plan.convert for plan in plans)
    if any(plan.stored != plans[0].stored for plan in plans) or (
        is_converted and len({part.schema.field(name).type for part in found.values()}) > 1
    ):
        raise UnreadableDataError(
            f"column {name!r} has different types in different parts, which Spark cannot join; "
            "read it as a pyarrow.Table and store that"
        )
    return plans[0]


def _writing_of(part: ParquetFile, name: str) -> tuple[object, ...]:
    """Parts that agree in this have one plan."""
    spark_schema = (part.footer.metadata or {}).get(_SPARK_SCHEMA)
    return part.schema.field(name).type, spark_schema, part.footer.created_by


def _part_plan(part: ParquetFile, name: str) -> _Plan:
    keys = part.footer.metadata or {}
    # Arrow carries Spark's key along when it rewrites a table, whatever became of the columns.
    if _SPARK_SCHEMA in keys and b"ARROW:schema" not in keys:
        (field,) = (f for f in json.loads(keys[_SPARK_SCHEMA])["fields"] if f["name"] == name)
        return _Plan(spark.StructField.fromJson(field).dataType)
    is_int96 = any(
        leaf.physical_type == "INT96" and f"{leaf.path}.".startswith(f"{name}.")
        for leaf in part.footer.schema
    )
    return _plan(part.schema.field(name).type, is_int96=is_int96)


def _plan(kind: pa.DataType, *, is_int96: bool = False) -> _Plan:
    kind = arrow_types.plain_type(kind)
    if kind in _SCALARS:
        return _Plan(_SCALARS[kind])
    if pa.types.is_fixed_size_binary(kind):
        return _Plan(spark.BinaryType())
    if pa.types.is_decimal(kind) and kind.precision <= 38:
        return _Plan(spark.DecimalType(kind.precision, kind.scale))
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind) or pa.types.is_duration(kind):
        return _time_plan(kind, is_int96=is_int96)
    if pa.types.is_struct(kind):
        return _struct_plan({f.name: _plan(f.type, is_int96=is_int96) for f in kind})
    if pa.types.is_map(kind):
        return _map_plan(*(_plan(k, is_int96=is_int96) for k in (kind.key_type, kind.item_type)))
    if arrow_types.is_list(kind):
        item = _plan(kind.value_type, is_int96=is_int96)
        convert = item.convert and (lambda column: sql.transform(column, item.applied))
        return _Plan(spark.ArrayType(item.stored), convert, item.losses)
    raise NotImplementedError(kind)


def _struct_plan(members: dict[str, _Plan]) -> _Plan:
    def convert(column: Column) -> Column:
        fields = [plan.applied(column.getField(name)).alias(name) for name, plan in members.items()]
        return sql.when(column.isNotNull(), sql.struct(*fields))

    return _Plan(
        spark.StructType([spark.StructField(name, plan.stored) for name, plan in members.items()]),
        convert if any(plan.convert for plan in members.values()) else None,
        tuple(loss for plan in members.values() for loss in plan.losses),
    )


def _map_plan(key: _Plan, item: _Plan) -> _Plan:
    def convert(column: Column) -> Column:
        column = sql.transform_keys(column, lambda k, _: key.applied(k))
        return sql.transform_values(column, lambda _, v: item.applied(v))

    is_converted = key.convert or item.convert
    stored = spark.MapType(key.stored, item.stored)
    return _Plan(stored, convert if is_converted else None, key.losses + item.losses)


def _period_plan(frequency: str) -> _Plan:
    def text(ordinal: int | None) -> str | None:
        import pandas as pd  # on an executor, which needs nothing of ours

        return None if ordinal is None else str(pd.Period(ordinal=ordinal, freq=frequency))

    return _Plan(spark.LongType(), sql.udf(text), ("Spark has no periods, so they are text",))


def _time_plan(kind: pa.DataType, *, is_int96: bool) -> _Plan:
    dropped = "Spark keeps microseconds, so any nanoseconds are dropped"
    losses: tuple[str, ...] = (dropped,) if kind.unit == "ns" else ()
    if pa.types.is_timestamp(kind):
        if kind.tz not in (None, "UTC"):
            losses += (f"Spark keeps the instants, but shows its session's zone for {kind.tz}",)
        if is_int96 or kind.unit != "ns":
            is_instant = is_int96 or kind.tz
            return _Plan(
                spark.TimestampType() if is_instant else spark.TimestampNTZType(), None, losses
            )
    if pa.types.is_time(kind):
        losses += ("Spark has no time of day, so this is the interval since midnight",)
    # Parquet has no seconds for a time of day.
    unit = "ms" if kind == pa.time32("s") else kind.unit

    def convert(ticks: Column) -> Column:
        count = _microseconds(ticks.cast("long"), unit)
        if getattr(kind, "tz", None):
            return sql.timestamp_micros(count)
        span = sql.expr("INTERVAL '0.000001' SECOND") * count
        return (
            sql.expr("TIMESTAMP_NTZ '1970-01-01'") + span if pa.types.is_timestamp(kind) else span
        )

    return _Plan(spark.LongType() if kind.bit_width == 64 else spark.IntegerType(), convert, losses)


def _microseconds(ticks: Column, unit: str) -> Column:
    """Rounded down, and never through a float."""
    if unit in _MICROSECONDS:
        return ticks * _MICROSECONDS[unit]
    return sql.call_function("div", ticks, sql.lit(1000)) - (ticks % 1000 < 0).cast("long")


def outline(field: spark.StructField) -> pa.Field:
    """Only the names that a projection can ask for."""
    members = field.dataType if isinstance(field.dataType, spark.StructType) else ()
    return pa.field(field.name, pa.struct(map(outline, members)))


def has_interval(kind: spark.DataType) -> bool:
    if isinstance(kind, spark.StructType):
        return any(has_interval(field.dataType) for field in kind)
    if isinstance(kind, spark.MapType):
        return has_interval(kind.keyType) or has_interval(kind.valueType)
    if isinstance(kind, spark.ArrayType):
        return has_interval(kind.elementType)
    return isinstance(kind, _INTERVALS)


class SparkEncoder(Encoder):
    def write(self, frame: DataFrame, folder: str, declared: list[str]) -> None:
        check_columns(pa.schema(map(outline, frame.schema)), declared)
        _check_unused(folder)
        marker = uris.join(folder, transfer.UNFINISHED)
        store.write_bytes(marker, b"")
        try:
            with _running("write", folder), _portably(frame.sparkSession):
                frame.write.mode("append").options(**_PORTABLE).parquet(_hadoop_path(folder))
        except BaseException:
            with contextlib.suppress(FlyteNbError):  # the marker stays, for any part on its way
                for part in layout.Files(folder).data:
                    store.remove(part.uri)
            raise
        if not (parts := layout.Files(folder).data):  # even a frame without rows has a part
            raise StorageError(
                f"Spark's parts did not arrive in {uris.redacted(folder)}; "
                "set a raw_data_prefix that the executors share with this kernel"
            )
        store.remove(marker)
        for column in frame.schema:
            if has_interval(column.dataType):
                note_loss(f"column {column.name!r}: outside Spark, an interval reads as an integer")
        for leaf in ParquetFile(parts[0]).footer.schema:
            if leaf.physical_type == "INT96":
                note_loss(
                    f"column {leaf.path!r}: this session stores times only as INT96, "
                    "which reads outside Spark as the time in UTC without a zone"
                )


def _check_unused(folder: str) -> None:
    layout.check_replaceable(folder, transfer.UNFINISHED)
    drafts = uris.join(folder, "_temporary")
    if store.exists(drafts) and store.list_tree(drafts):  # Spark would commit them as its own
        raise InvalidArgumentError(
            f"{uris.redacted(folder)} holds the drafts of another job; name an empty folder"
        )


@contextlib.contextmanager
def _portably(session: SparkSession) -> Iterator[None]:
    """Not every Spark takes these as options of one write, so the session has them meanwhile."""
    with _settings_lock, contextlib.ExitStack() as restoring:
        for name, value in _PORTABLE.items():
            # Databricks' serverless compute lets no one read or set them.
            with contextlib.suppress(PySparkException):
                before = session.conf.get(name)
                session.conf.set(name, value)
                restoring.callback(session.conf.set, name, before)
        yield


class SparkDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> DataFrame:
        """Spark gets the files that we found to be the table, and not the folder."""
        parts, session = _parquet_parts(table), _session()
        reading = reading_of(table, parts, columns)
        with _running("read", table.uri):
            if not parts:
                return session.createDataFrame([], reading.stored).select(reading.columns)
            reader = session.read.schema(reading.stored).option("datetimeRebaseMode", "CORRECTED")
            if table.partitions:
                reader = reader.option("basePath", _hadoop_path(table.uri))
            patterns = [re.sub(r"[][{}*?\\]", r"\\\g<0>", _hadoop_path(p.entry.uri)) for p in parts]
            return reader.parquet(*patterns).select(reading.columns)


def _parquet_parts(table: StoredTable) -> list[ParquetFile]:
    shown = uris.redacted(table.uri)
    parts = [part for part in table.parts if isinstance(part, ParquetFile)]
    if len(parts) < len(table.parts):
        raise UnreadableDataError(
            f"{shown} is {table.format}, and a Spark frame is made only of whole Parquet files; "
            "use Spark's own reader, or read it as a pyarrow.Table and store that"
        )
    if any(uris.name_of(part.entry.uri).startswith(("_", ".")) for part in parts):
        raise UnreadableDataError(f"Spark passes over a file with a name like {shown}; rename it")
    return parts


def _session() -> SparkSession:
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        raise InvalidArgumentError(
            "there is no Spark session; start one, as with SparkSession.builder.getOrCreate()"
        ) from None


def _hadoop_path(uri: str) -> str:
    """A bare path would be looked for in the cluster's default file system."""
    if uris.is_local(uri):
        return f"file:///{uris.absolute(uri).removeprefix('/')}"
    scheme = _HADOOP_SCHEMES.get(family_of(uri), uris.protocol_of(uri))
    return f"{scheme}://{uri.partition('://')[2]}"


@contextlib.contextmanager
def _running(verb: str, uri: str) -> Iterator[None]:
    """The cause stays, since it is often in the user's own job."""
    try:
        yield
    except Exception as error:  # Py4J's, gRPC's and Spark's own share no base class
        failure = f"Spark could not {verb} {uris.redacted(uri)}"
        if _NO_CONNECTOR.search(str(error)):
            advice = "its session needs Hadoop's connector for this store, such as hadoop-aws"
            raise StorageError(f"{failure}: {advice}") from None
        cause = str(getattr(error, "java_exception", error)).strip().partition("\n")[0]
        kind = TypeTransformerFailedError if isinstance(error, AnalysisException) else StorageError
        raise kind(f"{failure}: {uris.redacted(cause)[:300]}") from error


HANDLERS = [
    SparkEncoder(DataFrame, PARQUET),
    *(SparkDecoder(DataFrame, known) for known in FORMATS),
]
