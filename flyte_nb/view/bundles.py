"""A view as a notebook's output, cut until it is small enough to save."""

import bisect
import copy
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from flyte_nb.view.model import (
    MIME_TYPE,
    VIEW_VERSION,
    Column,
    Node,
    View,
)
from flyte_nb.view.rendering import tree_html, tree_text
from flyte_nb.view.viewable import add_note, line_of
from flyte_nb.wording import abridged, clipped

Bundle = dict[str, Any]

_OUTPUT_BYTES = 47_000
_SMALLEST_PICTURE_BYTES = 300
_TOP_BREADTH = 5  # times as many of the root's children keep their bodies
_BREADTH_FOR_A_TIMELINE, _BREADTH_FOR_A_GRAPH = 4, 2


class _Cut(NamedTuple):
    """How much of a view is kept."""

    breadth: int  # children, rows and levels
    length: int  # of a text
    picture_bytes: int  # of all pictures together
    columns: int = 0
    charts: int = 0  # how many nodes keep theirs
    keeps_lines: bool = True  # of all the root's children


_STEPS = (
    *((50, 400, 13_000), (30, 200, 11_000), (20, 100, 9000), (12, 80, 8000), (8, 60, 7000)),
    *((4, 60, 6000), (2, 40, 4000), (1, 40, 0)),
)
# The root's children are what was asked for, so their lines are the last thing to go.
_CUTS = [
    _Cut(breadth, length, picture_bytes, breadth, breadth // 2, keeps_lines)
    for keeps_lines, (breadth, length, picture_bytes) in itertools.product((True, False), _STEPS)
]
_MILD_CUTS = 5


def fits(bundle: Bundle) -> bool:
    """Measured as a notebook file stores it: indented, and with text split into lines."""
    text = json.dumps(bundle, indent=1)
    return len(text) + 5 * text.count("\n") + 10 * text.count("\\n") <= _OUTPUT_BYTES


def bundle_of(root: Node) -> Bundle:
    """Texts and members are cut a good way before any column or chart goes."""
    nodes = list(_all_nodes(root))
    most: dict[str, Any] = {
        "columns": max((len(n["table"]["columns"]) for n in nodes if "table" in n), default=0),
        "charts": sum(map(_has_chart, nodes)),
    }
    for mild in _CUTS[:_MILD_CUTS]:
        if fits(bundle := _bundle(root, mild._replace(**most))):
            return bundle
    cut = next((cut for cut in _CUTS[_MILD_CUTS - 1 :] if fits(_bundle(root, cut))), None)
    if cut is None:
        return _bundle({**line_of(root), "notes": ["The rest is too large to save."]}, _CUTS[-1])
    for field, count in most.items():  # these get the room that is left
        numbers: Sequence[Any] = range(getattr(cut, field) + 1, count + 1)
        wider = [cut._replace(**{field: number}) for number in numbers]
        fitting = bisect.bisect(wider, False, key=lambda cut: not fits(_bundle(root, cut)))
        cut = [cut, *wider][fitting]
    return _bundle(root, cut)


def _bundle(root: Node, cut: _Cut) -> Bundle:
    children, breadth = root.get("children", []), cut.breadth
    shrunk = _shrunk(root, cut, levels=breadth)
    for child in children[breadth : breadth * _TOP_BREADTH]:
        shrunk["children"].append(_shrunk(child, cut, breadth - 1))
    for child in children[breadth * _TOP_BREADTH :] if cut.keeps_lines else ():
        shrunk["children"].append(_shrunk(line_of(child), cut, 0))
    _thin_drawings(shrunk, cut)
    _drop_unused_paths(shrunk)
    return {
        "text/plain": tree_text(shrunk),
        "text/html": tree_html(shrunk),
        MIME_TYPE: View(version=VIEW_VERSION, root=shrunk),
    }


def _has_chart(node: Node) -> bool:
    return bool(node.get("charts") or node.get("bars"))


def _thin_drawings(root: Node, cut: _Cut) -> None:
    """The first few nodes keep their charts, and all pictures share a number of bytes."""
    nodes = list(_all_nodes(root))
    for node in list(filter(_has_chart, nodes))[cut.charts :]:
        node["charts"], node["bars"] = [], []
        add_note(node, "Its chart is left out.")
    if cut.breadth < _BREADTH_FOR_A_GRAPH and "diagram" in root:
        del root["diagram"]
        add_note(root, "Its graph is left out.")
    elif cut.breadth < _BREADTH_FOR_A_TIMELINE and "seconds" in root.get("diagram", {}):
        untimed = root["diagram"] = copy.deepcopy(root["diagram"])
        del untimed["seconds"]
        for box in untimed["boxes"]:
            box.pop("periods", None)
        add_note(root, "Its timeline is left out.")
    if drawn := [node for node in nodes if node.get("pictures")]:
        from flyte_nb.view.pictures import within

        limit = cut.picture_bytes // sum(len(n["pictures"]) for n in drawn)
        for node in drawn:
            fitting = limit >= _SMALLEST_PICTURE_BYTES
            node["pictures"] = [within(picture, limit) for picture in node["pictures"] if fitting]
            if not fitting:
                add_note(node, "Its pictures are left out.")


def _drop_unused_paths(root: Node) -> None:
    """Deep paths would be most of a saved view, so only what a button leads to keeps its own."""
    nodes = list(_all_nodes(root))
    used = {path for node in nodes for _, path in node.get("offers", [])}
    used |= {box["path"] for n in nodes if "diagram" in n for box in n["diagram"]["boxes"]}
    for node in nodes:
        node["path"] = node["path"] if node["path"] in used else ""


def _all_nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in node.get("children", []):
        yield from _all_nodes(child)


def _shrunk(node: Node, cut: _Cut, levels: int) -> Node:
    small, breadth, length = node.copy(), cut.breadth, cut.length
    small["name"] = abridged(node["name"], length)
    small["type"] = clipped(node["type"], length)
    small["preview"] = clipped(node["preview"], length)
    if "children" in node:
        is_told_by_its_chart = _has_chart(node) and breadth < _CUTS[0].breadth and node["path"]
        kept = node["children"][: breadth if levels and not is_told_by_its_chart else 0]
        small["children"] = [_shrunk(child, cut, levels - 1) for child in kept]
    if len(node.get("text", "")) > length * 20:
        is_traceback = node["kind"] in ("error", "run")  # whose end says the most
        start = "" if is_traceback else node["text"][: length * 10] + "…\n"
        small["text"] = start + "…" + node["text"][len(start) - length * 20 :]
    if "facts" in node:
        small["facts"] = [(label, clipped(fact, length * 5)) for label, fact in node["facts"]]
    if "notes" in node:
        small["notes"] = [clipped(note, length * 5) for note in node["notes"]]
    if table := node.get("table"):
        small["table"] = {
            **table,
            "columns": [_shrunk_column(c, length) for c in table["columns"][: cut.columns]],
            "shown": [abridged(name, length) for name in table["shown"][: cut.columns]],
            "rows": [
                [c and clipped(c, length) for c in row[: cut.columns]]
                for row in table["rows"][: max(breadth, 5)]
            ],
        }
    return small


def _shrunk_column(column: Column, length: int) -> Column:
    small = {key: clipped(v, length) if isinstance(v, str) else v for key, v in column.items()}
    return cast(Column, small | {"name": abridged(column["name"], length)})
