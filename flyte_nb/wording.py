"""Sizes, counts and values as short text."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import Any

from flyte_nb.values.introspection import is_instance

_SURROGATES = re.compile("[\ud800-\udfff]")


def clipped(text: str, length: int = 200) -> str:
    text = _SURROGATES.sub("\ufffd", text[: length + 1])
    return text if len(text) <= length else text[: length - 1] + "…"


def abridged(name: str, length: int = 100) -> str:
    """Without its middle, since long names tend to differ at their ends."""
    if len(name) > length:
        name = f"{name[: length // 3]}…{name[length // 3 + 1 - length :]}"
    return clipped(name, length)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], word: str = "and", most: int = 4) -> str:
    """Such as ``a, b and c``, or ``a, b, c, d and 7 more``."""
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if names[most:] else names
    return f"{', '.join(first)} {word} {last}" if first else last


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.{0 if unit == 'B' else 1}f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def duration_text(duration: dt.timedelta | float) -> str:
    seconds = duration.total_seconds() if isinstance(duration, dt.timedelta) else duration
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 99.95:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5997 else f"{seconds / 3600:,.1f} h"


def value_text(value: Any, length: int = 120) -> str:
    if isinstance(value, str | bytes):
        rest = f"… ({len(value):,} long)" if len(value) > length else ""
        return repr(value[:length]) + rest
    if isinstance(value, float) and value != value:
        return "NaN"
    if isinstance(value, dt.timedelta) and value.days < 0:
        return f"-{-value}"
    if isinstance(value, dt.datetime) and (zone := getattr(value.tzinfo, "key", None)):
        return f"{value} ({zone})"
    is_array = is_instance(value, "numpy.ndarray")
    return clipped(" ".join(str(value).split()) if is_array else str(value), length)
