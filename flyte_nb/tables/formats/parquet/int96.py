"""INT96 times, which have both nanoseconds and far years. No unit of Arrow's has both."""

import itertools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from flyte_nb.errors import LossyConversionWarning, warn_caller
from flyte_nb.storage import uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables.sources import opened

_SPARK_KEY = b"org.apache.spark.sql.parquet.row.metadata"  # Spark has only microseconds


def exact_unit(entry: Entry, footer: pq.FileMetaData, *, glance: bool) -> str:
    """Nanoseconds wrap outside 1677 to 2262, so they are used only for a file that has some."""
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
    if pa.types.is_timestamp(array.type):
        yield array.cast(pa.int64())
    elif array.type.num_fields:
        for inner in array.flatten() if pa.types.is_struct(array.type) else [array.values]:
            yield from _ticks(inner)
