"""Telling quickly, and never wrongly, that most of two large values is the same."""

from typing import Any

import msgpack

from flyte_nb.tree.contents import Subtree
from flyte_nb.tree.references import may_hold_references
from flyte_nb.tree.relocation import references_in
from flyte_nb.wire.flattening import read_members
from flyte_nb.wire.pb import Literal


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


def steps_worth_a_look(a: Subtree, b: Subtree) -> list[Any] | None:
    """Where two long containers may differ. None if that cannot be told quickly."""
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
