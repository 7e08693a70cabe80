"""View nodes from anything viewable: one line, a look, or a whole inline view."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError, NotFetchedError
from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import timeouts
from flyte_nb.view.literals import viewable
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import Members, Viewable, add_note, noting_failure
from flyte_nb.wording import abridged, clipped

LOOKS = 8
_NODES = 150
_CHILDREN = 20
_TOP_CHILDREN = 50


class Place(NamedTuple):
    node: Node
    thing: Viewable
    steps: Steps


def describe(source: Any, steps: Steps) -> Place:
    """One line, without reading. What is unreadable says why."""
    thing, step = viewable(source, steps), steps[-1] if steps else ""
    name = abridged(str(step))
    node = Node(name=name, path=format_path(steps), kind="value", type="", preview="")
    with _or_unreadable(node):
        thing.describe(node)
        if not thing.reads:
            _count(node, thing.members())
    return Place(node, thing, steps)


def look(place: Place, *, closely: bool = False) -> Members | None:
    """Gives a described node its body. Returns its members, unless they cannot be read."""
    node, thing, _ = place
    if node["kind"] == "unreadable":
        return None
    with noting_failure(node):
        thing.look(node, closely)
        _count(node, members := thing.members())
        return members
    return None


def static_view(root: Any) -> Node:
    """The inline view: level by level until the budget is spent, reading for only a few nodes."""
    with timeouts.shared_deadline():
        return _unfolded(root)


def _unfolded(root: Any) -> Node:
    level = [top := describe(root, ())]
    nodes, looks = _NODES, LOOKS
    while level:
        reading = [place for place in level if reads(place)]
        for place in reading[looks:]:
            if not place.thing.says_enough:
                add_note(place.node, "Not read for this view; explore it.")
        reading, looks = reading[:looks], max(0, looks - len(reading))
        read = zip(reading, concurrently(look, reading), strict=True)
        opened = [*read, *((place, look(place)) for place in level if not reads(place))]
        level = []
        for place, members in opened:
            if members is not None:
                children = _first_children(place, members, nodes)
                place.node["children"] = [child.node for child in children]
                place.node["count"] -= place.thing.summarised()
                level += children
                nodes -= len(children)
    return top.node


def reads(place: Place) -> bool:
    return place.node["kind"] != "unreadable" and place.thing.reads


def _first_children(place: Place, members: Members, room: int) -> list[Place]:
    is_top_map = not place.steps and place.node["kind"] == "map"
    chosen = place.thing.highlights()
    steps = itertools.islice(
        members if chosen is None else chosen,
        min(room, _TOP_CHILDREN if is_top_map else _CHILDREN),
    )
    return [describe(members[step], (*place.steps, step)) for step in steps]


def _count(node: Node, members: Members | None) -> None:
    node.pop("opens", None)
    if members is not None:
        node["count"] = len(members)


@contextmanager
def _or_unreadable(node: Node) -> Iterator[None]:
    try:
        yield
    except FlyteNbError as error:
        node["kind"], node["preview"] = "unreadable", clipped(str(error), 400)
        if isinstance(error, NotFetchedError):
            node["needsFetch"] = True
