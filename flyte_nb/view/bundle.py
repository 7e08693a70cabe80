"""A view as notebook output, shrunk until it is small enough to save."""

import json
from typing import Any

from flyte_nb.view.html import tree_html
from flyte_nb.view.model import MIME_TYPE, VIEW_VERSION, Node, View
from flyte_nb.view.text import tree_text
from flyte_nb.view.wording import clipped

Bundle = dict[str, Any]

_OUTPUT_BYTES = 47_000
# How many children, columns and levels to keep, and the longest text.
_STEPS = ((50, 400), (30, 200), (20, 100), (12, 80), (8, 60), (4, 60), (2, 40), (1, 40))


def fits(bundle: Bundle) -> bool:
    """Measured as a notebook file stores it: indented, and with text split into lines."""
    text = json.dumps(bundle, indent=1)
    return len(text) + 5 * text.count("\n") + 10 * text.count("\\n") <= _OUTPUT_BYTES


def bundle_of(root: Node) -> Bundle:
    for breadth, length in _STEPS:
        shrunk = _shrunk(root, breadth, length, levels=breadth)
        bundle = {
            "text/plain": tree_text(shrunk),
            "text/html": tree_html(shrunk),
            MIME_TYPE: View(version=VIEW_VERSION, root=shrunk),
        }
        if fits(bundle):
            break
    return bundle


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
        small["text"] = "…" + node["text"][-length * 20 :]
    if table := node.get("table"):
        small["table"] = {
            **table,
            "columns": [
                {**c, "name": clipped(c["name"], length)} for c in table["columns"][:breadth]
            ],
            "shown": [clipped(name, length) for name in table["shown"][:breadth]],
            "rows": [[c and clipped(c, length) for c in row[:breadth]] for row in table["rows"]],
        }
    return small
