"""Telling quickly, and never wrongly, that most of two large values is the same."""

import io
import pickle
from typing import Any, NoReturn

import msgpack

from flyte_nb.tree.contents import Subtree
from flyte_nb.tree.references import may_hold_references
from flyte_nb.tree.relocation import references_in
from flyte_nb.wire.flattening import read_members
from flyte_nb.wire.pb import Literal

_LARGE_BYTES = 500_000
_BLOCK = 256


def are_plainly_equal(a: Subtree, b: Subtree) -> bool:
    """Equal as bytes, and with no stored data, which must be readable to be called equal."""
    if isinstance(a, Literal) and isinstance(b, Literal):
        data = a.SerializeToString(deterministic=True)
        is_alike = data == b.SerializeToString(deterministic=True)
        return is_alike and not (b"/" in data and references_in(a))
    try:
        packed = msgpack.packb(a)
        return bool(packed == msgpack.packb(b) and not may_hold_references(packed))
    except (TypeError, OverflowError, ValueError):  # it has hints or Literals in it
        return False


class _OnlyPlain(pickle.Pickler):
    """The quickest walk that meets every class. msgpack would take a bytearray for bytes."""

    def reducer_override(self, value: object) -> NoReturn:
        raise TypeError


def is_large_body(value: object) -> bool:
    """Whether it is much plain data, which needs no encoding to be a record's body."""
    try:
        packed = msgpack.packb(value, strict_types=True)
        if len(packed) <= _LARGE_BYTES or may_hold_references(packed):
            return False
        _OnlyPlain(io.BytesIO(), protocol=4).dump(value)
    except (TypeError, OverflowError, ValueError, RecursionError):
        return False
    return True


def steps_worth_a_look(a: Subtree, b: Subtree) -> list[Any] | None:
    """Where two long containers may differ. None if that cannot be told quickly."""
    if type(a) is list and type(b) is list:
        return _in_unequal_blocks(a, b)
    if not (isinstance(a, Literal) and isinstance(b, Literal)):
        return None
    if all(sides := [read_members(a), read_members(b)]):
        return _unequal_primitives(*sides)
    before, after = a.collection.literals, b.collection.literals
    if not (before and after):
        return None
    unequal = [n for n, same in enumerate(map(are_plainly_equal, before, after)) if not same]
    return [*unequal, *range(*sorted([len(before), len(after)]))]


def _unequal_primitives(*sides: Any) -> list[Any] | None:
    before, after = (dict(enumerate(s)) if isinstance(s, list) else s for s in sides)
    kinds = {type(next(iter(side.values()))) for side in (before, after)}
    if len(kinds) > 1:
        return None
    has_signed_zeros = kinds == {float}
    return [
        step
        for step, value in (before | after).items()
        if value != before.get(step) or step not in after or (has_signed_zeros and not value)
    ]


def _in_unequal_blocks(a: list[Any], b: list[Any]) -> list[int]:
    steps = range(max(len(a), len(b)))
    blocks = (slice(start, start + _BLOCK) for start in steps[::_BLOCK])
    unequal = (block for block in blocks if not are_plainly_equal(a[block], b[block]))
    return [step for block in unequal for step in steps[block]]
