"""Arrow values as exact text: every digit, every nanosecond, the data's own time zone."""

import datetime as dt
import json
import re
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from flyte_nb.tables import arrow_types

_LONGEST = 200
_ITEMS = 20
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_PYTHON_HOLDS = range(-62_135_500_000, 253_402_200_000)

Text = str | None


def cell_texts(column: pa.Array | pa.ChunkedArray, field: pa.Field | None = None) -> list[Text]:
    """None for null. Long values are cut, and end in an ellipsis."""
    if frequency := period_frequency(column.type, field):
        import pandas as pd

        ordinals = arrow_types.plain(column).to_pylist()
        return [o if o is None else str(pd.Period(ordinal=o, freq=frequency)) for o in ordinals]
    texts = _texts(arrow_types.plain(column))
    return [t if t is None or len(t) <= _LONGEST else t[: _LONGEST - 1] + "…" for t in texts]


def period_frequency(arrow_type: pa.DataType, field: pa.Field | None) -> str | None:
    """Unless pandas has registered its types, Arrow leaves them in the field's metadata."""
    metadata = (field is not None and field.metadata) or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return getattr(arrow_type, "freq", None)


def _texts(array: pa.Array) -> list[Text]:
    kind = array.type
    if kind.num_fields:
        return [_nested(cell) if cell.is_valid else None for cell in array]
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        ticks = arrow_types.comparable(array).to_pylist()
        return [None if tick is None else _temporal(tick, kind) for tick in ticks]
    if arrow_types.is_text(kind):  # as bytes, since some writers cut text in mid-character
        cells = array.cast(pa.large_binary()).to_pylist()
        return [c if c is None else c[: _LONGEST * 4].decode(errors="replace") for c in cells]
    return [None if cell is None else _simple(cell, kind) for cell in array.to_pylist()]


def _simple(cell: Any, kind: pa.DataType) -> str:
    if pa.types.is_floating(kind):
        return "NaN" if cell != cell else str(np.dtype(f"f{kind.byte_width}").type(cell))
    if pa.types.is_decimal(kind):
        return f"{cell:f}"
    return repr(cell[:_LONGEST]) if isinstance(cell, bytes) else str(cell)


def _nested(cell: pa.Scalar) -> str:
    kind = cell.type
    if pa.types.is_struct(kind):
        members = [_quoted(pa.repeat(cell[i], 1))[0] for i in range(min(len(cell), _ITEMS))]
        items = [f"{field.name}: {text}" for field, text in zip(kind, members, strict=False)]
    elif pa.types.is_map(kind):
        keys, values = (_quoted(part) for part in cell.values[:_ITEMS].flatten())
        items = [f"{key}: {value}" for key, value in zip(keys, values, strict=True)]
    elif arrow_types.is_list(kind):
        return f"[{', '.join(_quoted(cell.values[:_ITEMS]) + ['…'] * (len(cell) > _ITEMS))}]"
    else:
        return str(cell)
    return f"{{{', '.join(items + ['…'] * (len(cell) > _ITEMS))}}}"


def _quoted(array: pa.Array) -> list[str]:
    array = arrow_types.plain(array)
    quote = repr if arrow_types.is_text(array.type) else str
    return ["null" if text is None else quote(text) for text in _texts(array)]


def _temporal(tick: int, kind: pa.DataType) -> str:
    if pa.types.is_date(kind):
        return str(np.datetime64(tick if kind == pa.date32() else tick // 86_400_000, "D"))
    per_second = _TICKS_PER_SECOND[kind.unit]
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
    return "-" * (nanos < 0) + f"{days}d " * bool(days) + clock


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
