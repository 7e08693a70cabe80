"""Scalars, times, and other values that a body holds as one number or text."""

import datetime as dt
from types import NoneType
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codecs import scalars
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.schemas import JSON_TYPES, Schema
from flyte_nb.conversion.codecs.fields.spellings import spelled_base, spelling_of
from flyte_nb.conversion.matching import is_kind_of
from flyte_nb.values.equality import identical
from flyte_nb.values.introspection import is_redefinition
from flyte_nb.values.tagged_json import untag
from flyte_nb.wire.records import Body, Hinted, without_hints


def _hinted(plain: Body, value: object, declared: type) -> Body:
    hints = scalars.exactness_hints(value, declared)
    return Hinted(plain, hints) if hints else plain


def _original(node: Body) -> Any:
    return untag(node.hints.get("value")) if isinstance(node, Hinted) else None


class ScalarForm(Form):
    def __init__(self, hint: TypeHint, style: Style) -> None:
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
            raise self.refusal(node, "the SDKs store a model's NaN as None" if is_lost_nan else "")
        return value

    def schema(self) -> Schema:
        return {"type": JSON_TYPES[self.base]}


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


class SpelledForm(Form):
    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        self._base = spelled_base(hint.origin) or object
        self._spelling = spelling_of(self._base, pydantic=style.pydantic)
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
