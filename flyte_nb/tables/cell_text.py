"""Arrow values as exact text: every digit, every nanosecond, the data's own time zone."""

import datetime as dt
import json
import re
import sys
import uuid
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.tables import arrow_types

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_LONGEST = 200
_SECONDS_PYTHON_HOLDS = range(-62_135_500_000, 253_402_200_000)
# Before 1972 some offsets had seconds, and Arrow's tables of summer time end with 2037.
_SECONDS_ARROW_ZONES = range(64_000_000, 2_145_000_000)

Text = str | None


def cell_texts(
    column: pa.Array | pa.ChunkedArray,
    field: pa.Field | None = None,
    longest: int | None = _LONGEST,
) -> list[Text]:
    """None for null. Longer values are cut, and end in an ellipsis.

    Args:
        field: Says what the values are, if they have lost their extension type.
    """
    field = pa.field("", column.type) if field is None else field
    limit = longest or sys.maxsize // 8
    texts = _texts(arrow_types.plain(column), field, limit)
    return [t if t is None or len(t) <= limit else t[: limit - 1] + "…" for t in texts]


def text_column(column: pa.Array | pa.ChunkedArray, field: pa.Field) -> pa.Array:
    """Uncut `cell_texts` for a great many cells."""
    array = arrow_types.plain(column)
    if pa.types.is_timestamp(array.type) and _arrow_spells_alike(array):
        texts = pc.replace_substring_regex(array.cast(pa.large_string()), "Z$", "+0000")
        texts = pc.replace_substring_regex(texts, r"([-+]\d\d)(\d\d)$", r"\1:\2")
        return pc.replace_substring_regex(texts, r"\.?(?:000)+($|[-+]\d\d:)", r"\1")
    if array.type.num_fields or pa.types.is_null(array.type):
        return pa.array(cell_texts(array, field, None), pa.large_string())
    distinct = array.dictionary_encode()
    texts = pa.array(cell_texts(distinct.dictionary, field, None), pa.large_string())
    return texts.take(distinct.indices)


def _arrow_spells_alike(times: pa.Array) -> bool:
    try:
        pa.array([0], times.type).cast(pa.string())
    except pa.ArrowInvalid:  # an older Arrow knows no zone such as -03:30
        return False
    known = _SECONDS_ARROW_ZONES if times.type.tz else _SECONDS_PYTHON_HOLDS
    ends = pc.min_max(times.cast(pa.int64())).as_py().values()
    return all(end is None or end // TICKS_PER_SECOND[times.type.unit] in known for end in ends)


def period_frequency(field: pa.Field) -> str | None:
    """Unless pandas has registered its types, Arrow leaves them in the field's metadata."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return getattr(field.type, "freq", None)


def is_uuid(kind: pa.DataType) -> bool:
    return getattr(kind, "extension_name", None) == "arrow.uuid"


def _texts(array: pa.Array, field: pa.Field, limit: int) -> list[Text]:
    kind = array.type
    if frequency := period_frequency(field):
        import pandas as pd

        return [
            o if o is None else str(pd.Period(ordinal=o, freq=frequency)) for o in array.tolist()
        ]
    if is_uuid(field.type):
        return [cell and str(uuid.UUID(bytes=cell)) for cell in array.to_pylist()]
    if kind.num_fields:
        return [_nested(cell, limit) if cell.is_valid else None for cell in array]
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        ticks = arrow_types.comparable(array).to_pylist()
        return [None if tick is None else _temporal(tick, kind) for tick in ticks]
    if arrow_types.is_text(kind):  # as bytes, since some writers cut text in mid-character
        cells = array.cast(pa.large_binary()).to_pylist()
        return [c if c is None else c[: limit * 4 + 4].decode(errors="replace") for c in cells]
    return [None if cell is None else _simple(cell, kind, limit) for cell in array.to_pylist()]


def _simple(cell: Any, kind: pa.DataType, limit: int) -> str:
    if pa.types.is_floating(kind):
        return "NaN" if cell != cell else str(np.dtype(f"f{kind.byte_width}").type(cell))
    if pa.types.is_decimal(kind):
        return f"{cell:f}"
    return repr(cell[:limit]) if isinstance(cell, bytes) else str(cell)


def _nested(cell: pa.Scalar, limit: int) -> str:
    kind, most = cell.type, max(1, limit // 10)
    if pa.types.is_struct(kind):
        members = [_quoted(pa.repeat(cell[i], 1), limit)[0] for i in range(min(len(cell), most))]
        items = [f"{field.name}: {text}" for field, text in zip(kind, members, strict=False)]
    elif pa.types.is_map(kind):
        keys, values = (_quoted(part, limit) for part in cell.values[:most].flatten())
        items = [f"{key}: {value}" for key, value in zip(keys, values, strict=True)]
    elif arrow_types.is_list(kind):
        items = _quoted(cell.values[:most], limit)
    else:
        return str(cell)
    text = ", ".join([*items, "…"] if len(cell) > most else items)
    return f"[{text}]" if arrow_types.is_list(kind) else f"{{{text}}}"


def _quoted(array: pa.Array, limit: int) -> list[str]:
    field, array = pa.field("", array.type), arrow_types.plain(array)
    quote = repr if arrow_types.is_text(array.type) else str
    return ["null" if text is None else quote(text) for text in _texts(array, field, limit)]


def _temporal(tick: int, kind: pa.DataType) -> str:
    if pa.types.is_date(kind):
        return str(np.datetime64(tick if kind == pa.date32() else tick // 86_400_000, "D"))
    per_second = TICKS_PER_SECOND[kind.unit]
    if not pa.types.is_timestamp(kind):
        return duration_text(tick * (10**9 // per_second))
    seconds, rest = divmod(tick, per_second)
    offset, suffix = _offset(seconds, kind.tz)
    clock = str(np.datetime64(seconds + offset, "s")).replace("T", " ")
    return clock + _fraction(rest * (10**9 // per_second)) + suffix


def duration_text(nanos: int) -> str:
    seconds, rest = divmod(abs(nanos), 10**9)
    days, seconds = divmod(seconds, 86_400)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{_fraction(rest)}"
    return ("-" if nanos < 0 else "") + (f"{days}d " if days else "") + clock


def _fraction(nanos: int) -> str:
    return re.sub(r"\.?(000)+$", "", f".{nanos:09}")


def zone_of(name: str) -> dt.tzinfo | None:
    return dt.datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def _offset(seconds: int, zone: str | None) -> tuple[int, str]:
    if not zone:
        return 0, ""
    if seconds not in _SECONDS_PYTHON_HOLDS:
        return 0, "+00:00"
    instant = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=seconds)
    local = instant.astimezone(zone_of(zone))
    return int((local.utcoffset() or dt.timedelta()).total_seconds()), local.isoformat()[19:]
