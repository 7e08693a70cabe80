"""Numbers, bools, text, None and times."""

import datetime as dt
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from flyte_nb.conversion import options
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Site
from flyte_nb.conversion.codecs import scalars
from flyte_nb.conversion.codecs.packed import AlsoPacked
from flyte_nb.conversion.matching import is_kind_of
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch
from flyte_nb.values.equality import identical
from flyte_nb.values.introspection import is_redefinition
from flyte_nb.wire import bulk, flattening
from flyte_nb.wire.hints import set_hints
from flyte_nb.wire.pb import Literal, LiteralType, SimpleType, shape_of
from flyte_nb.wire.scalar_messages import (
    EPOCH,
    NANOS,
    PRIMITIVE_SHAPES,
    check_text,
    hinted_original,
    nanoseconds,
    read_primitive,
    too_many_bits,
)

_FIELDS = {
    int: ("integer", SimpleType.INTEGER),
    float: ("float_value", SimpleType.FLOAT),
    bool: ("boolean", SimpleType.BOOLEAN),
    str: ("string_value", SimpleType.STRING),
}
_FIRST_INSTANT = nanoseconds(dt.datetime.min)
_LAST_INSTANT = nanoseconds(dt.datetime.max) + 999


class ScalarCodec(AlsoPacked):
    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        base = scalars.scalar_base(hint)
        assert base is not None
        self.base = base
        self.tag = base.__name__
        self.field, self._simple = _FIELDS[base]
        self.is_plain = hint.origin is base
        self._get = attrgetter(f"scalar.primitive.{self.field}")

    def describe(self) -> LiteralType:
        return LiteralType(simple=self._simple)

    def write(self, value: Any, out: Literal) -> None:
        plain = value
        if type(value) is not self.base or not self.is_plain:
            plain = scalars.as_base(value, self.base, self.hint)
            is_declared = is_redefinition(type(value), self.hint.origin)
            if not (is_declared or options.current().type_was_inferred):
                set_hints(out, scalars.exactness_hints(value, self.hint.origin))
        try:
            setattr(out.scalar.primitive, self.field, plain)
        except ValueError:
            if self.base is str:
                check_text(plain)
            raise too_many_bits(plain) from None

    def read(self, literal: Literal) -> Any:
        stored = self._get(literal)
        if stored and self.is_plain and not literal.metadata:
            return stored
        shape = shape_of(literal)
        if shape not in PRIMITIVE_SHAPES:
            return self.read_other(literal)
        stored = getattr(literal.scalar.primitive, shape)
        if shape == self.field and (original := hinted_original(literal, stored)) is not None:
            return original
        declared = scalars.as_declared(stored, self.base, self.hint)
        if declared is None:
            raise self.wrong_shape(literal)
        return declared

    def are_plain(self, values: Any) -> bool:
        return self.is_plain and set(map(type, values)) <= {self.base}

    def write_all(self, values: Sequence[Any], out: Literal) -> None:
        if not (self.are_plain(values) and bulk.fill_collection(out, self.field, values)):
            super().write_all(values, out)

    def read_members(self, container: Literal) -> Any:
        return flattening.read_members(container, self.field) if self.is_plain else None


class NoneCodec(AlsoPacked):
    tag = "none"

    def describe(self) -> LiteralType:
        return LiteralType(simple=SimpleType.NONE)

    def write(self, value: Any, out: Literal) -> None:
        if value is not None:
            raise mismatch("None", value)
        out.scalar.none_type.SetInParent()

    def read(self, literal: Literal) -> Any:
        return None if literal.scalar.HasField("none_type") else self.read_other(literal)


class TimeCodec(AlsoPacked):
    """`datetime` and `timedelta`, with pandas' subclasses of them."""

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self._base = dt.datetime if hint.derives(dt.datetime) else dt.timedelta
        self._field = "datetime" if self._base is dt.datetime else "duration"
        self.tag = self._base.__name__

    def describe(self) -> LiteralType:
        return LiteralType(simple=self._field.upper())

    def write(self, value: Any, out: Literal) -> None:
        if not is_kind_of(value, self._base) or value != value:  # NaT passes for both
            raise mismatch(str(self.hint), value)
        nanos = nanoseconds(value)
        seconds, rest = divmod(nanos, NANOS)
        if self._base is dt.datetime and not _FIRST_INSTANT <= nanos <= _LAST_INSTANT:
            raise mismatch("an instant in the years 1 to 9999 in UTC", value)
        if self._base is dt.timedelta and seconds < 0 < rest:  # both parts carry the sign
            seconds, rest = seconds + 1, rest - NANOS
        message = getattr(out.scalar.primitive, self._field)
        message.seconds, message.nanos = seconds, rest
        is_plain = type(value) is self._base is self.hint.origin
        is_usual = is_plain and getattr(value, "tzinfo", dt.UTC) is dt.UTC
        if not (is_usual or identical(value, self.read(out))):
            set_hints(out, scalars.exactness_hints(value, self._base))

    def read(self, literal: Literal) -> Any:
        if not literal.scalar.primitive.HasField(self._field):
            return self.read_other(literal)
        value = read_primitive(literal, self._field)
        wants_pandas = self.hint.origin.__module__.startswith("pandas")
        return self.hint.origin(value) if wants_pandas and not literal.metadata else value


class DateCodec(AlsoPacked):
    tag = "date"

    def describe(self) -> LiteralType:
        return LiteralType(simple=SimpleType.DATETIME)

    def write(self, value: Any, out: Literal) -> None:
        if not isinstance(value, dt.date) or isinstance(value, dt.datetime):
            raise mismatch("date", value)
        if type(value) is not dt.date:
            note_loss(scalars.comes_back_as(value, dt.date))
        out.scalar.primitive.datetime.seconds = (value - EPOCH.date()).days * 86_400

    def read(self, literal: Literal) -> Any:
        if not literal.scalar.primitive.HasField("datetime"):
            return self.read_other(literal)
        stored = literal.scalar.primitive.datetime
        instant = read_primitive(literal, "datetime")
        if stored.seconds % 86_400 or stored.nanos:
            raise self.wrong_shape(literal, f"{instant} has a time of day")
        return (EPOCH + dt.timedelta(seconds=stored.seconds)).date()
