"""Changing one place in a Literal and leaving the rest alone. The new value comes encoded."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flyte_nb.errors import placed
from flyte_nb.paths import Step
from flyte_nb.tree.contents import (
    Items,
    Subtree,
    fetch_offloaded,
    find_step,
    open_key,
    open_node,
    open_record,
    tuple_key,
)
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import Body, Hinted, is_record, read_body, rewrite_body, without_hints

Change = Callable[[Subtree], Subtree]

_FLYTEKIT_ARTIFACT = "_ua"


def edited(node: Subtree, steps: Sequence[Step], change: Change) -> Subtree:
    """A node in which `change` has replaced what the steps lead to. Literals are copied."""
    if not steps:
        return change(node)
    plain = without_hints(node)
    if not isinstance(plain, Literal):
        return _with_edited_field(node, open_node(node), steps, change)
    new = successor(plain)
    if new.scalar.HasField("union"):
        new.scalar.union.value.CopyFrom(edited(new.scalar.union.value, steps, change))
    elif is_record(new):
        body = read_body(new)
        rewrite_body(_with_edited_field(body, open_record(body), steps, change), new)
    else:
        content = open_node(new)
        with placed(key := find_step(content, steps[0])):
            content.nodes[key].CopyFrom(edited(content.nodes[key], steps[1:], change))
    return Hinted(new, node.hints) if isinstance(node, Hinted) else new


def _with_edited_field(body: Body, content: Any, steps: Sequence[Step], change: Change) -> Body:
    if isinstance(plain := without_hints(body), Literal):
        return edited(body, steps, change)
    slot = slots_of(body, content)[key := find_step(content, steps[0])]
    with placed(key):
        plain[slot] = edited(plain[slot], steps[1:], change)
    return body


def slots_of(body: Body, content: Any) -> Mapping[Any, Any]:
    """For each step into a container in a record, its key or index as that is stored."""
    plain = without_hints(body)
    if isinstance(content, Items):
        positions = range(len(content.nodes))
        return {n: n if isinstance(plain, list) else tuple_key(n) for n in positions}
    return {open_key(key): key for key in plain} if isinstance(plain, dict) else {}


def successor(literal: Literal) -> Literal:
    """A copy to change. Flyte would take it for the old value by its hash or its artifact."""
    new = copy.copy(fetch_offloaded(literal))
    new.ClearField("hash")
    new.ClearField("artifact_id")
    new.metadata.pop(_FLYTEKIT_ARTIFACT, None)
    return new


def container_of(members: list[Literal] | dict[str, Literal]) -> Literal:
    if isinstance(members, list):
        return Literal(collection={"literals": members})
    return Literal(map={"literals": members})
