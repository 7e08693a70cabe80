"""Searching by name or value, a slice at a time. What takes a read is searched last."""

import time
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

from flyte_nb import limits
from flyte_nb.errors import FlyteNbError
from flyte_nb.paths import Steps
from flyte_nb.view import outline
from flyte_nb.view.literals import viewable
from flyte_nb.view.model import Matches, Node
from flyte_nb.view.viewable import Viewable

_SLICE_SECONDS = 0.25
_MATCHES = 100


class Search:
    def __init__(self, root: Any, text: str) -> None:
        self.text = text
        self._walk = _Traversal().over(viewable(root))
        self._matches: list[Node] = []
        self._seen = 0

    def advance(self) -> Matches:
        needle, deadline = self.text.casefold(), time.monotonic() + _SLICE_SECONDS
        is_done = True
        for steps, thing, text in self._walk:
            self._seen += 1
            key = steps[-1] if steps and isinstance(steps[-1], str) else ""
            if needle in key.casefold() or needle in text.casefold():
                self._matches.append(outline.describe(thing, steps).node)
            if len(self._matches) == _MATCHES:
                self._walk = iter(())
                break
            if time.monotonic() > deadline:
                is_done = False
                break
        is_full = len(self._matches) == _MATCHES
        return Matches(matches=self._matches, seen=self._seen, done=is_done, capped=is_full)


Visit = tuple[Steps, Viewable, str]


class _Traversal:
    def __init__(self) -> None:
        self._unread: deque[tuple[Viewable, Steps]] = deque()
        self._met: set[Hashable] = set()

    def over(self, root: Viewable) -> Iterator[Visit]:
        yield from self._visit(root, ())
        while self._unread:
            yield from self._inside(*self._unread.popleft())

    def _visit(self, thing: Viewable, steps: Steps) -> Iterator[Visit]:
        try:
            text, identity, reads = thing.searchable(), thing.identity, thing.reads
        except FlyteNbError:
            yield steps, thing, ""
            return
        yield steps, thing, text
        if identity in self._met or len(steps) >= limits.WALK_DEPTH:
            return
        if identity is not None:
            self._met.add(identity)
        if reads:
            (self._unread.appendleft if thing.is_listing else self._unread.append)((thing, steps))
        else:
            yield from self._inside(thing, steps)

    def _inside(self, thing: Viewable, steps: Steps) -> Iterator[Visit]:
        with suppress(FlyteNbError):  # choosing it says why
            for step, member in (thing.searched() or {}).items():
                yield from self._visit(viewable(member, (*steps, step)), (*steps, step))
