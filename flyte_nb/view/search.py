"""Searching a whole Literal by key or value, a slice at a time."""

import itertools
from collections.abc import Iterator
from typing import Any

from flyte_nb import limits
from flyte_nb.errors import FlyteNbError
from flyte_nb.paths import Steps
from flyte_nb.tree import contents
from flyte_nb.tree.contents import Failure, Fields, Items, open_node
from flyte_nb.tree.references import Reference
from flyte_nb.view import outline
from flyte_nb.view.model import Node
from flyte_nb.wire.pickle_opcodes import InlinePickle

_NODES_PER_SLICE = 50_000
_MATCHES = 100


class Search:
    def __init__(self, root: contents.Subtree, text: str) -> None:
        self.text = text
        self._walk = _walk(root, ())
        self._matches: list[Node] = []
        self._seen = 0

    def advance(self) -> dict[str, Any]:
        needle, before = self.text.casefold(), self._seen
        for steps, source, content in itertools.islice(self._walk, _NODES_PER_SLICE):
            self._seen += 1
            key = steps[-1] if steps and isinstance(steps[-1], str) else ""
            if needle in key.casefold() or needle in _searchable(content).casefold():
                self._matches.append(outline.describe(source, steps)[0])
                if len(self._matches) == _MATCHES:
                    self._walk = iter(())
                    break
        is_full = len(self._matches) == _MATCHES
        is_done = is_full or self._seen - before < _NODES_PER_SLICE
        return {"matches": self._matches, "seen": self._seen, "done": is_done, "capped": is_full}


def _walk(source: contents.Subtree, steps: Steps) -> Iterator[tuple[Steps, contents.Subtree, Any]]:
    try:
        content = open_node(source)
    except FlyteNbError:
        content = ""
    yield steps, source, content
    if isinstance(content, Items | Fields) and len(steps) < limits.WALK_DEPTH:
        for step, member in content.members():
            yield from _walk(member, (*steps, step))


def _searchable(content: Any) -> str:
    match content:
        case Items() | Fields() | InlinePickle():
            return ""
        case Reference():
            return content.uri
        case Failure():
            return f"{content.code} {content.message}"
    return str(content)
