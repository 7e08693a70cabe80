"""A view as notebook output, shrunk until it is small enough to save."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from flyte_nb.view.html import tree_html
from flyte_nb.view.model import MIME_TYPE, VIEW_VERSION, Node, View
from flyte_nb.view.text import tree_text
from flyte_nb.view.viewable import line_of
from flyte_nb.view.wording import clipped

Bundle = dict[str, Any]

_OUTPUT_BYTES = 47_000
_SMALLEST_PICTURE_BYTES = 300
# How many children, columns and levels to keep; the longest text; and the bytes of all pictures.
_STEPS = (
    *((50, 400, 13_000), (30, 200, 11_000), (20, 100, 9000), (12, 80, 8000), (8, 60, 7000)),
    *((4, 60, 6000), (2, 40, 4000), (1, 40, 0)),
)
_TOP_BREADTH = 5  # times as many of the root's children keep their bodies


def fits(bundle: Bundle) -> bool:
    """Measured as a notebook file stores it: indented, and with text split into lines."""
    text = json.dumps(bundle, indent=1)
    return len(text) + 5 * text.count("\n") + 10 * text.count("\\n") <= _OUTPUT_BYTES


def bundle_of(root: Node) -> Bundle:
    children = root.get("children", [])
    # The root's children are what was asked for, so their lines are the last thing to go.
    for keeps_lines, (breadth, length, picture_bytes) in itertools.product((True, False), _STEPS):
        shrunk = _shrunk(root, breadth, length, levels=breadth)
        for child in children[breadth : breadth * _TOP_BREADTH]:
            shrunk["children"].append(_shrunk(child, breadth, length, breadth - 1))
        for child in children[breadth * _TOP_BREADTH :] if keeps_lines else ():
            shrunk["children"].append(_shrunk(line_of(child), breadth, length, 0))
        _thin_drawings(shrunk, breadth, picture_bytes)
        bundle = {
            "text/plain": tree_text(shrunk),
            "text/html": tree_html(shrunk),
            MIME_TYPE: View(version=VIEW_VERSION, root=shrunk),
        }
        if fits(bundle):
            break
    return bundle


def _thin_drawings(root: Node, breadth: int, picture_bytes: int) -> None:
    """The first few nodes keep their charts, and all pictures share a number of bytes."""
    nodes = list(_all_nodes(root))
    for node in [node for node in nodes if node.get("charts") or node.get("bars")][breadth // 2 :]:
        node["charts"], node["bars"] = [], []
        node["notes"] = [*node.get("notes", []), "Its chart is left out."]
    if drawn := [node for node in nodes if node.get("pictures")]:
        from flyte_nb.view.pictures import within

        limit = picture_bytes // sum(len(n["pictures"]) for n in drawn)
        for node in drawn:
            fitting = limit >= _SMALLEST_PICTURE_BYTES
            node["pictures"] = [within(picture, limit) for picture in node["pictures"] if fitting]
            node["notes"] = node.get("notes", []) + (
                [] if fitting else ["Its pictures are left out."]
            )


def _all_nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in node.get("children", []):
        yield from _all_nodes(child)


def _shrunk(node: Node, breadth: int, length: int, levels: int) -> Node:
    small = node.copy()
    # A saved view is not navigated by path, and deep paths would be most of it.
    small["path"] = ""
    small["name"], small["preview"] = (
        clipped(node["name"], length),
        clipped(node["preview"], length),
    )
    if "children" in node:
        kept = node["children"][: breadth if levels else 0]
        small["children"] = [_shrunk(child, breadth, length, levels - 1) for child in kept]
    if len(node.get("text", "")) > length * 20:
        is_traceback = node["kind"] in ("error", "run")  # whose end says the most
        start = "" if is_traceback else node["text"][: length * 10] + "…\n"
        small["text"] = start + "…" + node["text"][len(start) - length * 20 :]
    if "facts" in node:
        small["facts"] = [(label, clipped(fact, length * 5)) for label, fact in node["facts"]]
    if table := node.get("table"):
        small["table"] = {
            **table,
            "columns": [
                {**c, "name": clipped(c["name"], length)} for c in table["columns"][:breadth]
            ],
            "shown": [clipped(name, length) for name in table["shown"][:breadth]],
            "rows": [
                [c and clipped(c, length) for c in row[:breadth]]
                for row in table["rows"][: max(breadth, 5)]
            ],
        }
    return small
