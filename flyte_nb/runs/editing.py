"""Changing one place in a Literal and leaving the rest alone."""

import copy
from collections.abc import Sequence
from typing import Any

from flyte_nb.api import convert
from flyte_nb.codecs.packed import field_form
from flyte_nb.errors import placed
from flyte_nb.paths import Step
from flyte_nb.runs.conforming import like_body, like_literal
from flyte_nb.tree.contents import fetch_offloaded, find_step, open_key, open_node
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import Body, Hinted, is_record, read_body, rewrite_body, without_hints
from flyte_nb.wire.sdk_objects import as_literal
from flyte_nb.work import notes


def replace_at(
    literal: Literal, steps: Sequence[Step], value: Any, python_type: Any, place: Sequence[Step]
) -> Literal:
    with placed(*place), notes.gathering(value, [*place, *steps]):
        return _Edit(value, python_type).in_literal(literal, steps)


class _Edit:
    def __init__(self, value: Any, python_type: Any) -> None:
        self.value = value
        self.python_type = python_type

    def in_literal(self, old: Literal, steps: Sequence[Step]) -> Literal:
        if not steps:
            if self.python_type is None:
                return like_literal(old, self.value)
            return as_literal(self.value) or convert.write(self.value, self.python_type, [])
        new = copy.copy(fetch_offloaded(old))
        new.ClearField("hash")  # Flyte's cache would take the new value for the old
        if new.scalar.HasField("union"):
            new.scalar.union.value.CopyFrom(self.in_literal(new.scalar.union.value, steps))
            return new
        content = open_node(new)
        key = find_step(content, steps[0])
        if is_record(new):
            rewrite_body(self.in_body(read_body(new), steps), new)
            return new
        with placed(key):
            member = self.in_literal(content.nodes[key], steps[1:])
        content.nodes[key].CopyFrom(member)
        return new

    def in_body(self, old: Body, steps: Sequence[Step]) -> Body:
        plain = without_hints(old)
        if isinstance(plain, Literal):
            return _keeping_hints(old, self.in_literal(plain, steps))
        if not steps:
            if self.python_type is None:
                return like_body(old, self.value)
            return field_form(self.python_type).pack(self.value)
        key = find_step(open_node(old) if isinstance(old, Hinted) else _opened(plain), steps[0])
        slot = next(k for k in plain if open_key(k) == key) if isinstance(plain, dict) else key
        with placed(key):
            plain[slot] = self.in_body(plain[slot], steps[1:])
        return old


def _opened(plain: Body) -> Any:
    """A record may have just the fields of a reference, and still be edited."""
    return open_node(Hinted(plain, {"as": "data"}))


def _keeping_hints(old: Body, new: Body) -> Body:
    return Hinted(new, old.hints) if isinstance(old, Hinted) else new
