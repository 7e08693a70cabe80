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
        scalar = a.scalar
        if scalar.HasField("primitive"):
            return bool(a.SerializeToString() == b.SerializeToString())
        is_alike = scalar.binary.tag and a == b
        return bool(is_alike and not references_in(a))
    try:
        packed = msgpack.packb(a)
        return bool(packed == msgpack.packb(b) and not may_hold_references(packed))
    except (TypeError, OverflowError, ValueError):  # it has hints or Literals in it
        return False


def steps_worth_a_look(a: Subtree, b: Subtree) -> list[Any] | None:
    """For two long containers of one primitive, where they may differ. None for any others."""
    sides: list[Any] = [
        read_members(node) if isinstance(node, Literal) else None for node in (a, b)
    ]
    if not all(sides):
        return None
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
