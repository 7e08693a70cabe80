"""What the CSV writer and readers agree on."""

import itertools

import pyarrow as pa
import pyarrow.csv

from flyte_nb.storage.ranges import read_range
from flyte_nb.storage.store import Entry
from flyte_nb.tables import arrow_types

SIDECAR = "_flyte_nb.json"
ORIGIN = b"flyte_nb.origin"


def fits_csv(arrow_type: pa.DataType) -> bool:
    if isinstance(arrow_type, pa.BaseExtensionType):
        return False
    value_type = arrow_types.plain_type(arrow_type)
    is_simple = value_type in (pa.bool_(), pa.null()) or pa.types.is_temporal(value_type)
    return is_simple or arrow_types.is_text(value_type) or arrow_types.is_number(value_type)


def parsed_type(arrow_type: pa.DataType) -> pa.DataType:
    value_type = arrow_types.plain_type(arrow_type)
    if pa.types.is_duration(value_type):
        return pa.int64()
    is_odd_decimal = pa.types.is_decimal(value_type) and not pa.types.is_decimal128(value_type)
    if arrow_types.is_text(value_type) or is_odd_decimal:
        return pa.large_string()
    return pa.float32() if pa.types.is_float16(value_type) else value_type


def first_rows(member: Entry, size: int) -> bytes:
    """At most `size` bytes of a CSV file, ending where a row does."""
    lines = read_range(member, 0, min(size, member.size)).split(b"\n")[:-1]
    quotes = itertools.accumulate(line.count(b'"') for line in lines)
    # After an odd number of quotes a line break is inside a cell.
    whole = max((index + 1 for index, count in enumerate(quotes) if count % 2 == 0), default=0)
    return b"".join(line + b"\n" for line in lines[:whole])
