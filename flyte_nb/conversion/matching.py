"""Choosing a union's variant by looking at a value: no I/O, no trial conversions."""

import dataclasses
import datetime as dt
import enum
import inspect
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from types import NoneType
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.errors import mismatch
from flyte_nb.handles import frame_handlers, kinds
from flyte_nb.values.introspection import derives, is_instance, is_namesake, validated_class


class Fit(IntEnum):
    NONE = 0
    SPELLED = 1  # a dict for a record, or a name for an enum's member
    ANYTHING = 2
    CONVERTED = 3  # an integer as a float, or a subclass of a namesake
    LOOSE = 4
    NAMESAKE = 5
    EXACT = 6


# For these the class alone decides, unless a variant is a typing.Literal or an enum.
_SCALARS = (NoneType, bool, int, float, str, bytes, dt.date, dt.datetime, dt.timedelta)


class Chooser:
    def __init__(self, union: TypeHint) -> None:
        self._union = union
        self._variants = union.variants()
        self._remembers = not _looks_at_values(union)
        self.by_class: dict[type, int] = {}

    def __call__(self, value: object) -> int:
        """The index of the first variant that fits best."""
        index = self.by_class.get(type(value))
        if index is not None:
            return index
        fits = [_class_fit(variant, value) for variant in self._variants]
        if sum(map(bool, fits)) > 1:  # with one candidate, its own codec finds any fault
            deeper = [fit(variant, value) for variant in self._variants]
            fits = deeper if any(deeper) else fits
        if not any(fits):
            raise mismatch(str(self._union), value)
        index = fits.index(max(fits))
        if type(value) in _SCALARS and (self._remembers or value is None):
            self.by_class[type(value)] = index
        return index


def fit(hint: TypeHint, value: Any) -> Fit:
    if hint.is_union:
        return max(fit(variant, value) for variant in hint.variants())
    outer = _class_fit(hint, value)
    if not outer:
        return outer
    if hint.is_typed_dict or (outer is Fit.SPELLED and dataclasses.is_dataclass(hint.origin)):
        fields = hint.field_types()
        return min([outer, *(fit(TypeHint.of(fields[key]), item) for key, item in value.items())])
    if hint.is_fixed_tuple:
        return min([outer, *map(fit, map(TypeHint.of, hint.args), value)])
    if hint.derives(Mapping) and len(hint.args) == 2:
        return min(outer, _all_fit(hint.args[0], value), _all_fit(hint.args[1], value.values()))
    if hint.args and hint.derives((Sequence, set, frozenset)):
        return min(outer, _all_fit(hint.args[0], value))
    is_untyped = hint.origin in (list, dict, tuple, set)
    return min(outer, Fit.LOOSE) if is_untyped else outer


def _looks_at_values(hint: TypeHint) -> bool:
    return any(variant.is_choice or variant.derives(enum.Enum) for variant in hint.variants())


def _all_fit(annotation: Any, values: Iterable[Any]) -> Fit:
    hint = TypeHint.of(annotation)
    if not _looks_at_values(hint):
        values = {type(v) if type(v) in _SCALARS else id(v): v for v in values}.values()
    return min((fit(hint, value) for value in values), default=Fit.EXACT)


def _class_fit(hint: TypeHint, value: Any) -> Fit:
    cls = hint.origin
    if hint.is_choice:
        return _if(any(type(c) is type(value) and c == value for c in hint.args), Fit.EXACT)
    if hint.is_any or getattr(cls, "_is_pickle_marker", False) or not isinstance(cls, type):
        return _if(value is not None or hint.is_any, Fit.ANYTHING)
    if hint.is_typed_dict:
        required = hint.required_keys()
        has_keys = (
            isinstance(value, dict) and required <= value.keys() <= cls.__annotations__.keys()
        )
        return _if(has_keys, Fit.EXACT)
    if hint.is_fixed_tuple and not (isinstance(value, tuple) and len(value) == len(hint.args)):
        return Fit.NONE
    if kind := kinds.kind_of(cls):
        return _handle_fit(cls, kind, value)
    if is_namesake(type(value), cls):
        return Fit.EXACT if type(value) is cls else Fit.NAMESAKE
    if (frame := validated_class(cls)) and isinstance(value, frame):
        return Fit.LOOSE
    if _is_spelled_by(cls, value):
        return Fit.SPELLED
    if isinstance(value, bool) or (cls is dt.date and isinstance(value, dt.datetime)):
        return Fit.NONE
    is_converted = (cls is float and is_kind_of(value, int)) or (
        cls not in type(value).__mro__ and _derives_from_namesake(value, cls)
    )
    return _if(is_kind_of(value, cls), Fit.CONVERTED if is_converted else Fit.LOOSE)


def _is_spelled_by(cls: Any, value: object) -> bool:
    if type(value) is str and issubclass(cls, enum.Enum):
        return value in cls.__members__
    if type(value) is not dict:
        return False
    if derives(cls, "pydantic.BaseModel"):
        fields = cls.model_fields.items()
        return all({name, f.alias} & value.keys() for name, f in fields if f.is_required())
    return dataclasses.is_dataclass(cls) and accepts(cls, value)


def accepts(function: Any, names: Iterable[str]) -> bool:
    """Whether it can be called with just these keywords."""
    try:
        inspect.signature(function).bind(**dict.fromkeys(names))
    except (TypeError, ValueError):
        return False
    return True


def _handle_fit(cls: type, kind: str, value: Any) -> Fit:
    if kinds.kind_of(type(value)) == kind:
        stated = getattr(value, "format", "") or kinds.declared_format(type(value))
        return Fit.EXACT if stated == kinds.declared_format(cls) else Fit.LOOSE
    if kind == "DataFrame":
        return _if(frame_handlers.is_frame_class(type(value)), Fit.LOOSE)
    if kinds.kind_of(type(value)) or not isinstance(value, str | os.PathLike):
        return Fit.NONE
    return Fit.LOOSE if os.path.isdir(value) == (kind == "Dir") else Fit.ANYTHING


def is_kind_of(value: object, cls: type) -> bool:
    if cls is int:
        return isinstance(value, numbers.Integral) and not is_instance(value, "numpy.timedelta64")
    if cls is float:
        is_real = isinstance(value, float) or is_instance(value, "numpy.floating")
        return is_real or (is_kind_of(value, int) and not isinstance(value, enum.Enum))
    if cls is bool:
        return isinstance(value, bool) or is_instance(value, "numpy.bool_")
    if getattr(cls, "_is_protocol", False) and not getattr(cls, "_is_runtime_protocol", False):
        return True
    return isinstance(value, cls) or _derives_from_namesake(value, cls)


def _derives_from_namesake(value: object, cls: type) -> bool:
    return any(is_namesake(base, cls) for base in type(value).__mro__)


def _if(condition: bool, grade: Fit) -> Fit:
    return grade if condition else Fit.NONE
