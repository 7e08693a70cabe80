"""Python scalars as ``Primitive`` messages, and back."""

import datetime as dt
from typing import Any

from flyte_nb.errors import TypeTransformerFailedError, UnreadableDataError, mismatch
from flyte_nb.values.tagged_json import untag
from flyte_nb.wire.hints import hints_of
from flyte_nb.wire.pb import Literal

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
NANOS = 10**9
PRIMITIVE_SHAPES = frozenset(
    {"integer", "float_value", "string_value", "boolean", "datetime", "duration"}
)


def too_many_bits(value: int) -> TypeTransformerFailedError:
    return mismatch("an int that fits in 64 bits", value, "store it as a str")


def check_text(value: str) -> None:
    try:
        value.encode()
    except UnicodeError:
        raise mismatch("text without lone surrogates", value, "store it as bytes") from None


def nanoseconds(value: dt.datetime | dt.timedelta) -> int:
    """A duration's length, or an instant's distance from 1970. Naive instants count as UTC."""
    if isinstance(value, dt.datetime):
        wall = dt.datetime.combine(value.date(), value.time(), dt.UTC)
        offset = nanoseconds(value.utcoffset() or dt.timedelta(0))
        return nanoseconds(wall - EPOCH) - offset + int(getattr(value, "nanosecond", 0))
    seconds = value.days * 86_400 + value.seconds
    return seconds * NANOS + value.microseconds * 1000 + int(getattr(value, "nanoseconds", 0))


def read_primitive(literal: Literal, shape: str) -> Any:
    """A primitive's value: the hinted original if there is one and it still matches."""
    stored = getattr(literal.scalar.primitive, shape)
    is_time = shape in ("datetime", "duration")
    if is_time:
        stored = stored.seconds * NANOS + stored.nanos
    if (original := hinted_original(literal, stored)) is not None:
        return original
    return _time(shape, stored) if is_time else stored


def hinted_original(literal: Literal, stored: Any) -> Any:
    """None unless a hint names a value that equals `stored`, which for times is nanoseconds."""
    if not literal.metadata:
        return None
    original = untag(hints_of(literal).get("value"))
    measure = (
        nanoseconds(original) if isinstance(original, dt.datetime | dt.timedelta) else original
    )
    if getattr(measure, "ndim", 0):
        return None
    return original if measure == stored or (measure != measure and stored != stored) else None


def _time(shape: str, nanos: int) -> Any:
    try:
        if nanos % 1000 and abs(nanos) < 2**63:
            import pandas as pd  # its subclasses of the two keep nanoseconds

            return pd.Timestamp(nanos, tz="UTC") if shape == "datetime" else pd.Timedelta(nanos)
        span = dt.timedelta(microseconds=nanos // 1000)
        return EPOCH + span if shape == "datetime" else span
    except OverflowError:
        raise UnreadableDataError(f"the {shape} of {nanos // NANOS} s is out of range") from None
