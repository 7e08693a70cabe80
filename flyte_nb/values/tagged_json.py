"""Values as JSON, exactly: ``(1, b"a")`` is ``{"$tuple": [1, {"$bytes": "YQ=="}]}``.

The set of classes is closed, so reading runs no code that the data chooses.
"""

import binascii
import collections
import datetime as dt
import importlib
import math
import pathlib
from collections.abc import Callable
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from flyte_nb import limits
from flyte_nb.errors import TypeTransformerFailedError, UnreadableDataError, brief
from flyte_nb.values.introspection import is_instance, package_of

Json = Any
Convert = Callable[[Any], Any]


class NoExactFormError(TypeTransformerFailedError):
    """A value is outside the closed set of classes."""


def tag(value: Any, depth: int = 0) -> Json:
    cls = type(value)
    if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
        return value
    if depth > limits.RECORD_DEPTH:
        raise NoExactFormError(f"is cyclic or nested more than {limits.RECORD_DEPTH} deep")
    if cls is list:
        return [tag(item, depth + 1) for item in value]
    if cls is dict and all(type(key) is str and key[:1] != "$" for key in value):
        return {key: tag(item, depth + 1) for key, item in value.items()}
    name = _name_of(value)
    return {f"${name}": tag(_KINDS[name].take_apart(value), depth + 1)}


def untag(data: Json) -> Any:
    if isinstance(data, list):
        return [untag(item) for item in data]
    if not isinstance(data, dict):
        return data
    name = next(iter(data), "")
    if not name.startswith("$"):
        return {key: untag(item) for key, item in data.items()}
    try:
        return _KINDS[name[1:]].rebuild(untag(data[name]))
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, OSError) as error:
        raise UnreadableDataError(f"damaged hint {name}: {error}") from None


def can_tag(value: object) -> bool:
    try:
        tag(value)
    except NoExactFormError:
        return False
    return True


def zone_name(zone: dt.tzinfo | None) -> str | float | None:
    """A named zone's key, a fixed zone's offset in seconds, or None for no zone."""
    if zone is None:
        return None
    dateutil_key = getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    if key := getattr(zone, "key", None) or getattr(zone, "zone", None) or dateutil_key:
        return 0.0 if key == "UTC" else str(key)
    offset = zone.utcoffset(None)
    if offset is None:
        raise NoExactFormError(f"the time zone {zone!r} has no name; use zoneinfo.ZoneInfo")
    return offset.total_seconds()


def zone_from(name: str | float | None) -> dt.tzinfo | None:
    if name is None:
        return None
    return ZoneInfo(name) if isinstance(name, str) else dt.timezone(dt.timedelta(seconds=name))


def _name_of(value: object) -> str:
    cls = type(value)
    if is_instance(value, "numpy.generic"):
        return "numpy"
    name = cls.__name__
    if name in _KINDS and package_of(cls) == _KINDS[name].package:
        return name
    raise NoExactFormError(f"{brief(value)} has no exact form outside a pickle")


def _pandas() -> Any:
    return importlib.import_module("pandas")


def _text(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def _clock_parts(value: dt.datetime | dt.time) -> list[Any]:
    fold = value.fold
    if isinstance(value, dt.datetime) and hasattr(value.tzinfo, "localize"):
        # pytz keeps the side of a repeated hour in the zone, not in `fold`.
        fold = value.astimezone(zone_from(zone_name(value.tzinfo))).fold
    return [value.replace(tzinfo=None).isoformat(), zone_name(value.tzinfo), fold]


def _clock(cls: type[dt.datetime] | type[dt.time]) -> Convert:
    return lambda p: cls.fromisoformat(p[0]).replace(tzinfo=zone_from(p[1]), fold=p[2])


def _timestamp(parts: list[Any]) -> Any:
    instant, zone = _pandas().Timestamp(parts[0]), zone_from(parts[1])
    return instant if zone is None else instant.tz_localize("UTC").tz_convert(zone)


def _array_parts(value: Any) -> list[Any]:
    if value.dtype.names:
        raise NoExactFormError("a structured numpy array has no exact form outside a pickle")
    cells = value.ravel().tolist() if value.dtype.hasobject else _text(value.tobytes())
    return [value.dtype.str, list(value.shape), cells]


def _array(parts: list[Any]) -> Any:
    import numpy as np

    dtype, shape, cells = parts
    if isinstance(cells, list):
        return np.fromiter(cells, object, len(cells)).reshape(shape)
    return np.frombuffer(binascii.a2b_base64(cells), dtype).reshape(shape).copy()


def _scalar_parts(value: Any) -> list[Any]:
    import numpy as np

    return _array_parts(np.asarray(value))


class _Kind(NamedTuple):
    package: str
    take_apart: Convert
    rebuild: Convert


def _pairs(mapping: dict[Any, Any]) -> list[list[Any]]:
    return [[key, item] for key, item in mapping.items()]


_KINDS = {
    "float": _Kind("builtins", repr, float),
    "complex": _Kind("builtins", lambda z: [z.real, z.imag], lambda p: complex(*p)),
    "bytes": _Kind("builtins", _text, binascii.a2b_base64),
    "bytearray": _Kind("builtins", _text, lambda text: bytearray(binascii.a2b_base64(text))),
    "tuple": _Kind("builtins", list, tuple),
    "set": _Kind("builtins", list, set),
    "frozenset": _Kind("builtins", list, frozenset),
    "dict": _Kind("builtins", _pairs, dict),
    "OrderedDict": _Kind("collections", _pairs, collections.OrderedDict),
    "date": _Kind("datetime", dt.date.isoformat, dt.date.fromisoformat),
    "time": _Kind("datetime", _clock_parts, _clock(dt.time)),
    "datetime": _Kind("datetime", _clock_parts, _clock(dt.datetime)),
    "timedelta": _Kind(
        "datetime", lambda d: [d.days, d.seconds, d.microseconds], lambda p: dt.timedelta(*p)
    ),
    "Decimal": _Kind("decimal", str, lambda text: importlib.import_module("decimal").Decimal(text)),
    "UUID": _Kind("uuid", str, lambda text: importlib.import_module("uuid").UUID(text)),
    "PosixPath": _Kind("pathlib", str, pathlib.Path),
    "WindowsPath": _Kind("pathlib", str, pathlib.Path),
    "PurePosixPath": _Kind("pathlib", str, pathlib.PurePosixPath),
    "PureWindowsPath": _Kind("pathlib", str, pathlib.PureWindowsPath),
    "numpy": _Kind("numpy", _scalar_parts, lambda parts: _array(parts)[()]),
    "ndarray": _Kind("numpy", _array_parts, _array),
    "NAType": _Kind("pandas", lambda _: None, lambda _: _pandas().NA),
    "NaTType": _Kind("pandas", lambda _: None, lambda _: _pandas().NaT),
    "Timestamp": _Kind("pandas", lambda t: [t.asm8, zone_name(t.tz)], _timestamp),
    "Timedelta": _Kind("pandas", lambda d: d.asm8, lambda d: _pandas().Timedelta(d)),
    "Period": _Kind(
        "pandas",
        lambda p: [p.ordinal, p.freqstr],
        lambda p: _pandas().Period(ordinal=p[0], freq=p[1]),
    ),
    "Interval": _Kind(
        "pandas", lambda i: [i.left, i.right, i.closed], lambda p: _pandas().Interval(*p)
    ),
}
