"""Finding an enum's member from a value of it, from its name, or from its value."""

import enum
import functools
import operator
from typing import Any

from flyte_nb.conversion.codecs.scalars import comes_back_as
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch, unknown_name
from flyte_nb.values.introspection import is_namesake, is_redefinition


def name_of(member: enum.Enum) -> str:
    """Combined flags are ``READ|WRITE``, and no flags at all the empty text."""
    return member.name or ""


def own_member(cls: type[enum.Enum], value: object) -> enum.Enum:
    """`value` as a member of `cls`: also from its name, or from an earlier run of the same cell."""
    if isinstance(value, cls):
        return value
    if type(value) is str and value in cls.__members__:
        return cls[value]
    if not (isinstance(value, enum.Enum) and is_namesake(type(value), cls)):
        raise mismatch(cls.__name__, value)
    if (member := by_name(cls, name_of(value))) is None:
        raise mismatch(f"a member of {cls.__name__}", value, "it has since been removed")
    if not is_redefinition(type(value), cls):
        note_loss(comes_back_as(value, cls))
    return member


def by_name(cls: type[enum.Enum], name: object) -> enum.Enum | None:
    if not isinstance(name, str):
        return None
    if name in cls.__members__ or not issubclass(cls, enum.Flag):
        return cls.__members__.get(name)
    flags = [cls.__members__.get(part) for part in name.split("|") if part]
    return None if None in flags else functools.reduce(operator.or_, flags, cls(0))


def by_value(cls: type[enum.Enum], value: Any) -> enum.Enum | None:
    try:
        return cls(value)
    except (ValueError, TypeError):
        return None


def find_member(cls: type[enum.Enum], stored: Any, *, names_first: bool) -> enum.Enum:
    """One SDK writes names and the other values. Order matters only if they overlap."""
    for find in (by_name, by_value) if names_first else (by_value, by_name):
        if (member := find(cls, stored)) is not None:
            return member
    suggestion = unknown_name("member", stored, cls.__members__).message
    raise mismatch(f"a member of {cls.__name__}", stored, suggestion.partition("; ")[2])
