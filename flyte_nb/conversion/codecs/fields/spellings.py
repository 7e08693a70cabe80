"""How the SDKs spell times, bytes, decimals and the like in a record's body."""

import datetime as dt
import decimal
import fractions
import ipaddress
import pathlib
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from flyte_nb.conversion.codecs.fields import iso_durations
from flyte_nb.conversion.codecs.fields.schemas import Schema
from flyte_nb.wire.records import Body


class Spelling(NamedTuple):
    write: Callable[[Any], Body]
    read: Callable[[Any], Any]
    schema: Schema


def _text(json_format: str) -> Schema:
    return {"type": "string", "format": json_format}


def _iso(value: Any) -> str:
    return str(value.isoformat())


def _iso_with_z(value: Any) -> str:
    return _iso(value).replace("+00:00", "Z")


def _duration(stored: Any) -> dt.timedelta:
    return iso_durations.parse(stored) if isinstance(stored, str) else dt.timedelta(seconds=stored)


def _text_if_possible(data: bytes) -> Body:
    try:
        return data.decode()
    except UnicodeError:
        return bytes(data)


def _bytes(stored: Any) -> bytes:
    return stored.encode() if isinstance(stored, str) else bytes(memoryview(stored))


def _from_text(cls: Callable[[str], Any]) -> Callable[[Any], Any]:
    return lambda stored: cls(stored if isinstance(stored, str) else repr(stored))


_ADDRESSES = {"ipv4": ipaddress.IPv4Address, "ipv6": ipaddress.IPv6Address}
_NETWORKS = {"ipv4network": ipaddress.IPv4Network, "ipv6network": ipaddress.IPv6Network}
# Subclasses stand before their bases.
_SPELLINGS: dict[type, Spelling] = {
    dt.datetime: Spelling(_iso, dt.datetime.fromisoformat, _text("date-time")),
    dt.date: Spelling(_iso, dt.date.fromisoformat, _text("date")),
    dt.time: Spelling(_iso, dt.time.fromisoformat, _text("time")),
    dt.timedelta: Spelling(
        lambda span: span.total_seconds(), _duration, {"type": "number", "format": "time-delta"}
    ),
    bytes: Spelling(bytes, _bytes, _text("base64")),
    bytearray: Spelling(bytes, lambda stored: bytearray(_bytes(stored)), _text("base64")),
    uuid.UUID: Spelling(str, _from_text(uuid.UUID), _text("uuid")),
    decimal.Decimal: Spelling(str, _from_text(decimal.Decimal), _text("decimal")),
    fractions.Fraction: Spelling(str, _from_text(fractions.Fraction), _text("fraction")),
    pathlib.PurePath: Spelling(str, pathlib.PurePath, _text("path")),
    **{c: Spelling(str, _from_text(c), _text(n)) for n, c in (_ADDRESSES | _NETWORKS).items()},
}
_PYDANTIC_SPELLINGS: dict[type, Spelling] = {
    dt.datetime: Spelling(_iso_with_z, dt.datetime.fromisoformat, _text("date-time")),
    dt.time: Spelling(_iso_with_z, dt.time.fromisoformat, _text("time")),
    dt.timedelta: Spelling(iso_durations.format, _duration, _text("duration")),
    bytes: Spelling(_text_if_possible, _bytes, _text("binary")),
    decimal.Decimal: _SPELLINGS[decimal.Decimal]._replace(
        schema={"anyOf": [{"type": "number"}, {"type": "string"}]}
    ),
}


def spelled_base(cls: object) -> type | None:
    return next((b for b in _SPELLINGS if isinstance(cls, type) and issubclass(cls, b)), None)


def spelling_of(base: type, *, pydantic: bool) -> Spelling:
    return (_SPELLINGS | _PYDANTIC_SPELLINGS if pydantic else _SPELLINGS)[base]


def spell(value: object) -> Body:
    """What an SDK sees of a value that has no declared type."""
    base = spelled_base(type(value))
    return _SPELLINGS[base].write(value) if base else str(value)
