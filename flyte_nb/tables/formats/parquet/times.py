"""Times as Hive and Spark store them: in INT96, and in the Julian calendar before 1582."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from flyte_nb.errors import LossyConversionWarning, warn_caller
from flyte_nb.storage import uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables.arrow_types import leaves
from flyte_nb.tables.cell_text import TICKS_PER_SECOND
from flyte_nb.tables.sources import opened

_SPARK_KEY = b"org.apache.spark.sql.parquet.row.metadata"  # Spark has only microseconds
_FIRST_GREGORIAN_DAY = -141_427  # 1582-10-15, counted from 1970


def int96_unit(entry: Entry, footer: pq.FileMetaData, *, glance: bool) -> str:
    """Arrow's nanoseconds wrap outside 1677 to 2262, so only a file that has some gets them."""
    paths = [leaf.path for leaf in footer.schema if leaf.physical_type == "INT96"]
    if not paths or _SPARK_KEY in (footer.metadata or {}):
        return "us"
    has_nanos = has_far_years = False
    with opened(entry, "Parquet") as source:
        options = {"metadata": footer, "pre_buffer": False, "buffer_size": 2**18}
        readers = [
            pq.ParquetFile(source, coerce_int96_timestamp_unit=unit, **options).iter_batches(
                1024 if glance else 2**16, columns=paths, use_threads=False
            )
            for unit in ("ns", "us")
        ]
        for batches in itertools.islice(zip(*readers, strict=True), 1 if glance else None):
            for fine, coarse in zip(*(_ticks(b.to_struct_array()) for b in batches), strict=True):
                is_far = pc.greater_equal(pc.abs(coarse), 2**63 // 1000)
                is_fine = pc.and_not(pc.not_equal(fine, pc.multiply(coarse, 1000)), is_far)
                has_far_years |= bool(pc.any(is_far).as_py())
                has_nanos |= bool(pc.any(is_fine).as_py())
    if has_nanos and has_far_years and not glance:
        loss = "has both nanoseconds and years outside 1677 to 2262; the nanoseconds are dropped"
        warn_caller(f"{uris.redacted(entry.uri)} {loss}", LossyConversionWarning)
    return "ns" if has_nanos and not has_far_years else "us"


def _ticks(array: pa.Array) -> Iterator[pa.Array]:
    times = (leaf for leaf in leaves(array) if pa.types.is_timestamp(leaf.type))
    return (leaf.cast(pa.int64()) for leaf in times)


def julian_columns(footer: pq.FileMetaData, schema: pa.Schema) -> list[str]:
    """Those whose early days Spark has written in its legacy calendar, by its marks."""
    marks = footer.metadata or {}
    is_legacy = b"org.apache.spark.legacyDateTime" in marks
    has_legacy_int96 = b"org.apache.spark.legacyINT96" in marks
    if not (is_legacy or has_legacy_int96):
        return []
    int96 = {leaf.path for leaf in footer.schema if leaf.physical_type == "INT96"}

    def is_julian(field: pa.Field) -> bool:
        if field.name in int96:  # Spark 3.0 had one mark for both
            return has_legacy_int96 or marks.get(b"org.apache.spark.version", b"")[:4] == b"3.0."
        return is_legacy and bool(field.type == pa.date32() or getattr(field.type, "tz", None))

    return [field.name for field in schema if is_julian(field)]


def gregorian(times: pa.Array) -> pa.Array:
    """Moves each Julian day to the day that has its date in the proleptic Gregorian calendar."""
    per_day = 1 if times.type == pa.date32() else 86_400 * TICKS_PER_SECOND[times.type.unit]
    ticks = times.view(pa.int32() if per_day == 1 else pa.int64())
    days = ticks.fill_null(0).to_numpy().astype("i8") // per_day
    # Years start in March here, so that a leap day is the last of one.
    years, quarter_days = np.divmod(4 * (days + 719_470) + 3, 1461)
    months, fifth_days = np.divmod(5 * (quarter_days // 4) + 2, 153)
    first = ((years - 1970) * 12 + months + 2).astype("M8[M]").astype("M8[D]").astype("i8")
    shift = np.where(days < _FIRST_GREGORIAN_DAY, first + fifth_days // 5 - days, 0)
    return pc.add(ticks, pa.array(shift * per_day, ticks.type)).view(times.type)
