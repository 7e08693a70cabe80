"""Which values pass for a number, a bool or a text, and the hint that keeps them exact."""

import math
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.matching import is_kind_of
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch
from flyte_nb.values.introspection import derives, is_namesake, is_redefinition
from flyte_nb.values.tagged_json import NoExactFormError, tag
from flyte_nb.wire.hints import Hints

_BASES: dict[type, str] = {
    bool: "numpy.bool_",
    int: "numpy.integer",
    float: "numpy.floating",
    str: "numpy.str_",
}


def scalar_base(hint: TypeHint) -> type | None:
    """`bool`, `int`, `float` or `str`, for those, their subclasses and numpy's counterparts."""
    if derives(hint.origin, "numpy.timedelta64"):
        return None
    matching = (b for b, numpy in _BASES.items() if hint.derives(b) or derives(hint.origin, numpy))
    return next(matching, None)


def as_base(value: Any, base: type, hint: TypeHint) -> Any:
    """The plain value that equals `value`; an error if there is none."""
    if not is_kind_of(value, base) or (isinstance(value, bool) and base is not bool):
        raise mismatch(str(hint), value)
    if base is str:
        return str.__str__(value)
    try:
        plain = base(value)
    except OverflowError:
        plain = math.inf
    if plain != (int(value) if is_kind_of(value, int) else value) and plain == plain:
        raise mismatch(f"a number that a {base.__name__} holds exactly", value)
    return plain


def exactness_hints(value: object, declared: type) -> Hints:
    """For a value whose class the reader would not produce by itself."""
    try:
        return {"value": tag(value)}
    except NoExactFormError as error:
        is_same_class = is_redefinition(type(value), declared)
        note_loss(error.message if is_same_class else comes_back_as(value, declared))
        return {}


def comes_back_as(value: object, declared: type) -> str:
    name = type(value).__name__
    if is_namesake(type(value), declared):
        return f"the {name} will come back as another class of that name; declare its own"
    return f"the {name} will come back as a plain {declared.__name__}; declare or convert it"


def as_declared(stored: Any, base: type, hint: TypeHint) -> Any:
    """A stored scalar as the declared class, or None if it is another value altogether."""
    if type(stored) is not base:
        # Flyte's console and the legacy Struct have only floats.
        is_number = type(stored) in (int, float) and base in (int, float) and math.isfinite(stored)
        if not (is_number and base(stored) == stored):
            return None
        stored = base(stored)
    try:
        return stored if hint.origin is base else hint.origin(stored)
    except (OverflowError, ValueError, TypeError):
        return None
