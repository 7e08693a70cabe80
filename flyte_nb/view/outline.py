"""Literals as view nodes."""

import itertools
import re
from collections import deque
from typing import Any

from flyte_nb.errors import FlyteNbError, NotFetchedError
from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import resolver, store
from flyte_nb.tree import contents
from flyte_nb.tree.contents import Failure, Fields, Items, open_node
from flyte_nb.tree.references import Reference
from flyte_nb.tree.types import type_of
from flyte_nb.view import stored_data
from flyte_nb.view.model import Node
from flyte_nb.view.wording import clipped, counted, size_text, value_text
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.pickle_opcodes import InlinePickle, pickled_class
from flyte_nb.wire.records import without_hints

_NODES = 150
_CHILDREN = 20
_TOP_CHILDREN = 50
LOOKS = 8
_GLIMPSED = 6
_OFFLOADED_BYTES = 16 * 2**20
_TRACEBACK_CHARACTERS = 8000
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;]*m")


def static_view(root: contents.Subtree) -> Node:
    """The static view: breadth first until the budget is spent, looking at a few references."""
    top, content = describe(root, (), thrifty=True)
    pending = deque([(top, content, Steps())])
    nodes, looks = _NODES, LOOKS
    while pending:
        node, content, steps = pending.popleft()
        if isinstance(content, Reference) and looks:
            looks -= 1
            stored_data.look_at(node, content, steps)
        elif isinstance(content, Reference):
            node.setdefault("notes", []).append("Not read for this view; explore it.")
        elif isinstance(content, Items | Fields):
            node["children"] = []
            room = min(nodes, _CHILDREN if steps else _TOP_CHILDREN)
            if isinstance(content, Items):
                room = min(room, _CHILDREN)
            for step, member in itertools.islice(content.members(), room):
                child, opened = describe(member, (*steps, step), thrifty=True)
                node["children"].append(child)
                pending.append((child, opened, (*steps, step)))
                nodes -= 1
    return top


def describe(source: contents.Subtree, steps: Steps, *, thrifty: bool = False) -> tuple[Node, Any]:
    """One node without its children, and its opened content. What is unreadable says why."""
    step = steps[-1] if steps else ""
    name = clipped(step if isinstance(step, str) else str(step), 100)
    node = Node(name=name, path=format_path(steps), kind="value", type="", preview="")
    literal = without_hints(source)
    try:
        if isinstance(literal, Literal):
            node["type"] = clipped(type_name(type_of(literal)), 100)
            if literal.HasField("offloaded_metadata") and not _look_behind(node, literal, thrifty):
                return node, None
        content = open_node(source)
        _fill(node, content, steps)
    except FlyteNbError as error:
        node["kind"], node["preview"] = "unreadable", clipped(str(error), 400)
        if isinstance(error, NotFetchedError):
            node["needsFetch"] = True
        return node, None
    return node, content


def _look_behind(node: Node, stub: Literal, thrifty: bool) -> bool:
    uri = stub.offloaded_metadata.uri
    node["facts"] = [("offloaded to", stored_data.shown(uri))]
    node["type"] = node["type"].strip("?")
    size = store.info(resolver.resolve(uri)).size
    node["preview"] = f"offloaded, {size_text(size)}; explore it to look inside"
    return not thrifty or size <= _OFFLOADED_BYTES


def _fill(node: Node, content: Any, steps: Steps) -> None:
    match content:
        case Items(nodes, role) | Fields(nodes, role):
            is_list = isinstance(content, Items)
            node["kind"], node["count"] = "list" if is_list else "map", len(nodes)
            node["type"] = node["type"] or role
            node["preview"] = _glimpse(content) or counted(len(nodes), "item")
        case Reference():
            stored_data.name_reference(node, content)
        case InlinePickle(data):
            node["kind"] = node["type"] = "pickle"
            node["preview"] = f"{clipped(pickled_class(data, data))}, {size_text(len(data))}"
        case Failure():
            _fill_failure(node, content)
        case _:
            node["type"] = node["type"] or ("None" if content is None else type(content).__name__)
            node["preview"] = value_text(content)


def _glimpse(content: Items | Fields) -> str:
    """A short run of plain values on one line; nothing if there is more to it."""
    if not 0 < len(content.nodes) <= _GLIMPSED or content.role == "Literals":
        return ""
    texts = []
    for step, member in content.members():
        is_literal = isinstance(member, Literal)
        if not (member.scalar.HasField("primitive") if is_literal else _is_scalar(member)):
            return ""
        label = "" if isinstance(content, Items) else f"{clipped(str(step), 30)}: "
        texts.append(label + value_text(open_node(member), 30))
    return clipped(
        ("[{}]" if isinstance(content, Items) else "{{{}}}").format(", ".join(texts)), 100
    )


def _is_scalar(member: object) -> bool:
    return member is None or isinstance(member, int | float | str)


def _fill_failure(node: Node, failure: Failure) -> None:
    text = _TERMINAL_CODES.sub("", failure.message).strip("\n")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    said = lines[lines.index("Message:") + 1 :] if "Message:" in lines else lines[-1:]
    node["kind"], node["type"] = "error", clipped(failure.code, 100) or "error"
    node["preview"] = clipped(said[0] if said else "").removeprefix(f"{failure.code}: ")
    node["facts"] = [(label, clipped(fact)) for label, fact in failure.details if fact]
    if len(text) > _TRACEBACK_CHARACTERS:  # the end of a traceback says the most
        node["notes"] = [
            f"The first {len(text) - _TRACEBACK_CHARACTERS:,} characters are left out."
        ]
    node["text"] = text[-_TRACEBACK_CHARACTERS:]
