"""Choosing a union's variant by looking at a value: no I/O, no trial conversions."""

import datetime as dt
import enum
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from types import NoneType
from typing import Any

from flyte_nb.engine.annotations import TypeHint
from flyte_nb.errors import mismatch
from flyte_nb.exact.values import is_instance, is_redefinition
from flyte_nb.handles import frame_handlers, sdk_handles


class Fit(IntEnum):
    NONE = 0
    ANYTHING = 1
    CONVERTED = 2  # an integer as a float
    LOOSE = 3
    EXACT = 4


# For these the class alone decides, unless a variant is a typing.Literal.
_SCALARS = (NoneType, bool, int, float, str, bytes, dt.date, dt.datetime, dt.timedelta)


class Chooser:
    def __init__(self, union: TypeHint) -> None:
        self._union = union
        self._variants = union.variants()
        self._remembers = not any(variant.is_choice for variant in self._variants)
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
        if self._remembers and type(value) in _SCALARS:
            self.by_class[type(value)] = index
        return index


def fit(hint: TypeHint, value: Any) -> Fit:
    if hint.is_union:
        return max(fit(variant, value) for variant in hint.variants())
    outer = _class_fit(hint, value)
    if not outer:
        return outer
    if hint.is_typed_dict:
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


def _all_fit(annotation: Any, values: Iterable[Any]) -> Fit:
    hint = TypeHint.of(annotation)
    if not any(variant.is_choice for variant in hint.variants()):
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
    if kind := sdk_handles.kind_of(cls):
        return _handle_fit(cls, kind, value)
    if is_redefinition(type(value), cls):
        return Fit.EXACT
    if isinstance(value, bool) or (cls is dt.date and isinstance(value, dt.datetime)):
        return Fit.NONE
    is_converted = cls is float and is_kind_of(value, int)
    return _if(is_kind_of(value, cls), Fit.CONVERTED if is_converted else Fit.LOOSE)


def _handle_fit(cls: type, kind: str, value: Any) -> Fit:
    if sdk_handles.kind_of(type(value)) == kind:
        stated = getattr(value, "format", "") or sdk_handles.declared_format(type(value))
        return Fit.EXACT if stated == sdk_handles.declared_format(cls) else Fit.LOOSE
    if kind == "DataFrame":
        return _if(frame_handlers.is_frame_class(type(value)), Fit.LOOSE)
    if sdk_handles.kind_of(type(value)) or not isinstance(value, str | os.PathLike):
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
    return isinstance(value, cls) or any(is_redefinition(b, cls) for b in type(value).__mro__)


def _if(condition: bool, grade: Fit) -> Fit:
    return grade if condition else Fit.NONE
