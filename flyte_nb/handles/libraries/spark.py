"""Spark frames. Executors write and read the parts; the kernel sees only listings and footers."""

import contextlib
import re
import threading
from collections.abc import Iterator

import pyarrow as pa
from pyspark.errors import AnalysisException, PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession

from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    StorageError,
    TypeTransformerFailedError,
    UnreadableDataError,
)
from flyte_nb.handles.libraries import spark_types
from flyte_nb.handles.libraries.base import Decoder, Encoder
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.store_options import family_of
from flyte_nb.tables import layout
from flyte_nb.tables.formats import FORMATS, PARQUET
from flyte_nb.tables.formats.parquet.file import ParquetFile
from flyte_nb.tables.projection import Columns, check_columns
from flyte_nb.tables.stored import StoredTable
from flyte_nb.work.notes import note_loss

# By default other readers would get times without their zone, and perhaps in the Julian calendar.
_PORTABLE = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}
_HADOOP_SCHEMES = {"s3": "s3a", "gs": "gs"}
_NO_CONNECTOR = re.compile(r"No FileSystem for scheme|Class org\.apache\.hadoop\.fs\S+ not found")
_settings_lock = threading.Lock()


class SparkEncoder(Encoder):
    def write(self, frame: DataFrame, folder: str, declared: list[str]) -> None:
        check_columns(pa.schema(map(spark_types.outline, frame.schema)), declared)
        _check_unused(folder)
        marker = uris.join(folder, transfer.UNFINISHED)
        store.write_bytes(marker, b"")
        try:
            with _portably(frame.sparkSession), _running("write", folder):
                frame.write.mode("append").parquet(_hadoop_path(folder))
        except BaseException:
            with contextlib.suppress(FlyteNbError):  # the marker stays, for any part on its way
                for part in layout.Files(folder).data:
                    store.remove(part.uri)
            raise
        if not layout.Files(folder).data:  # even a frame without rows has a part
            raise StorageError(
                f"Spark's parts did not arrive in {uris.redacted(folder)}; "
                "set a raw_data_prefix that the executors share with this kernel"
            )
        store.remove(marker)
        for column in frame.schema:
            if spark_types.has_interval(column.dataType):
                note_loss(f"column {column.name!r}: outside Spark, an interval reads as an integer")


def _check_unused(folder: str) -> None:
    layout.check_replaceable(folder, transfer.UNFINISHED)
    drafts = uris.join(folder, "_temporary")
    if store.exists(drafts) and store.list_tree(drafts):  # Spark would commit them as its own
        raise InvalidArgumentError(
            f"{uris.redacted(folder)} holds the drafts of another job; name an empty folder"
        )


@contextlib.contextmanager
def _portably(session: SparkSession) -> Iterator[None]:
    """Before Spark 4 these are no options of one write, so the session is changed and restored."""
    with _settings_lock:
        before = {name: session.conf.get(name) for name in _PORTABLE}
        try:
            for name, value in _PORTABLE.items():
                session.conf.set(name, value)
            yield
        finally:
            for name, value in before.items():
                session.conf.set(name, value)


class SparkDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> DataFrame:
        """Spark gets the files that we found to be the table, and not the folder."""
        parts, session = _parquet_parts(table), _session()
        reading = spark_types.reading_of(table, parts, columns)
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
            f"{shown} is {table.format}, and a Spark frame is made only of Parquet; "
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
for _handler in HANDLERS:
    _handler._gives_way = True  # to the ones that users wrote for want of these
