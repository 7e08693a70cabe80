"""Scalars, times, and other values that a body holds as one number or text."""

import datetime as dt
import decimal
import enum
import fractions
import ipaddress
import pathlib
import uuid
from collections.abc import Callable
from types import NoneType
from typing import Any, NamedTuple

from flyte_nb.codecs import members, scalars
from flyte_nb.codecs.fields import iso_durations
from flyte_nb.codecs.fields.form import Form, Style
from flyte_nb.codecs.fields.schemas import Schema, defined, enum_by_name
from flyte_nb.engine.annotations import Hint
from flyte_nb.engine.matching import fit, is_kind_of
from flyte_nb.exact.compare import identical
from flyte_nb.exact.tagged import untag
from flyte_nb.exact.values import is_redefinition
from flyte_nb.wire.records import Body, Hinted, without_hints

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_BODY_SCALARS = (bool, int, float, str, NoneType)


def _hinted(plain: Body, value: object, declared: type) -> Body:
    hints = scalars.exactness_hints(value, declared)
    return Hinted(plain, hints) if hints else plain


def _original(node: Body) -> Any:
    return untag(node.hints.get("value")) if isinstance(node, Hinted) else None


class ScalarForm(Form):
    def __init__(self, hint: Hint, style: Style) -> None:
        super().__init__(hint, style)
        self.base = scalars.scalar_base(hint) or str
        self.passes = self.base if hint.origin is self.base else None
        self.body_classes = (self.base,)

    def pack(self, value: Any) -> Body:
        if type(value) is self.passes:
            return value
        plain = scalars.as_base(value, self.base, self.hint)
        if is_redefinition(type(value), self.hint.origin):
            return plain
        return _hinted(plain, value, self.hint.origin)

    def unpack(self, node: Body) -> Any:
        if type(node) is self.passes:
            return node
        if is_kind_of(original := _original(node), self.base):
            return original
        value = scalars.as_declared(without_hints(node), self.base, self.hint)
        if value is None:
            is_lost_nan = node is None and self.base is float
            raise self.refusal(node, "the SDKs store a model's NaN as None" * is_lost_nan)
        return value

    def schema(self) -> Schema:
        return {"type": _JSON_TYPES[self.base]}


class NoneForm(Form):
    passes = NoneType
    body_classes = (NoneType,)

    def pack(self, value: Any) -> Body:
        if value is not None:
            raise self.refusal(value)

    def unpack(self, node: Body) -> Any:
        return self.pack(without_hints(node))

    def schema(self) -> Schema:
        return {"type": "null"}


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


def spell(value: object) -> Body:
    """What an SDK sees of a value that has no declared type."""
    base = spelled_base(type(value))
    return _SPELLINGS[base].write(value) if base else str(value)


class SpelledForm(Form):
    def __init__(self, hint: Hint, style: Style) -> None:
        super().__init__(hint, style)
        self._base = spelled_base(hint.origin) or object
        spellings = _SPELLINGS | _PYDANTIC_SPELLINGS if style.pydantic else _SPELLINGS
        self._spelling = spellings[self._base]
        # Timestamp, Timedelta and the paths are built from what their base reads.
        is_buildable = hint.origin.__module__.startswith(("pandas", "pathlib"))
        self._finish = hint.origin if is_buildable else lambda value: value
        self.body_classes = (bytes, str) if self._base in (bytes, bytearray) else (str,)
        if self._base is dt.timedelta:
            self.body_classes = (str,) if style.pydantic else (float,)

    def pack(self, value: Any) -> Body:
        is_too_fine = self._base is dt.date and isinstance(value, dt.datetime)
        if not isinstance(value, self._base) or is_too_fine or type(value).__name__ == "NaTType":
            raise self.refusal(value)
        plain = self._spelling.write(value)
        return plain if identical(self._read(plain), value) else _hinted(plain, value, self._base)

    def _read(self, plain: Body) -> Any:
        try:
            return self._finish(self._spelling.read(plain))
        except (ValueError, TypeError, ArithmeticError):
            return None

    def unpack(self, node: Body) -> Any:
        value = _original(node)
        if not isinstance(value, self._base):
            value = self._read(without_hints(node))
        if value is None:
            raise self.refusal(node)
        return value

    def schema(self) -> Schema:
        return dict(self._spelling.schema)


class EnumForm(Form):
    def __init__(self, hint: Hint, style: Style) -> None:
        super().__init__(hint, style)
        self._cls = hint.origin
        self._names_first = style.pydantic and style.site.target.enums_by_name
        self.body_classes = tuple({type(self._spelled(member)) for member in self._cls})

    def _spelled(self, member: enum.Enum) -> Body:
        if type(member.value) not in _BODY_SCALARS:
            return members.name_of(member)
        found = members.find_member(self._cls, member.value, names_first=self._names_first)
        return member.value if found == member else members.name_of(member)

    def pack(self, value: Any) -> Body:
        found = members.by_value(self._cls, value) if self.style.pydantic else None
        # A model with use_enum_values holds the values in place of the members.
        is_value = found is not None and not isinstance(value, enum.Enum)
        member = members.own_member(self._cls, found if is_value else value)
        plain = self._spelled(member)
        other = members.find_member(self._cls, plain, names_first=not self._names_first)
        is_ambiguous = self.style.pydantic and other != member
        return Hinted(plain, {"member": members.name_of(member)}) if is_ambiguous else plain

    def unpack(self, node: Body) -> Any:
        if isinstance(node, Hinted) and "member" in node.hints:
            return members.find_member(self._cls, node.hints["member"], names_first=True)
        return members.find_member(self._cls, without_hints(node), names_first=self._names_first)

    def resembles(self, plain: Body) -> bool:
        return super().resembles(plain) and members.by_value(self._cls, plain) is not None

    def schema(self) -> Schema:
        by_value = {"enum": [self._spelled(member) for member in self._cls]}
        if not self.style.pydantic:
            return by_value
        name = self._cls.__name__
        return defined(
            name, {**(enum_by_name(self._cls) if self._names_first else by_value), "title": name}
        )


class ChoiceForm(Form):
    def _spelled(self, choice: Any) -> Body:
        return choice.value if isinstance(choice, enum.Enum) else choice

    def pack(self, value: Any) -> Body:
        if not fit(self.hint, value):
            raise self.refusal(value)
        return self._spelled(value)

    def _matching(self, plain: Body) -> list[Any]:
        equal = [choice for choice in self.hint.args if self._spelled(choice) == plain]
        return sorted(equal, key=lambda choice: type(self._spelled(choice)) is not type(plain))

    def unpack(self, node: Body) -> Any:
        if not (choices := self._matching(without_hints(node))):
            raise self.refusal(node)
        return choices[0]

    def resembles(self, plain: Body) -> bool:
        return bool(self._matching(plain))

    def schema(self) -> Schema:
        choices = [c for c in map(self._spelled, self.hint.args) if type(c) in _BODY_SCALARS]
        schema: Schema = {"const": choices[0]} if len(choices) == 1 else {"enum": choices}
        if self.style.pydantic and len(classes := set(map(type, choices))) == 1:
            schema["type"] = _JSON_TYPES.get(classes.pop(), "null")
        return schema
