"""The one query function behind the explorer, in a kernel and over HTTP, and its search."""

import itertools
import logging
import re
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from flyte_nb import limits
from flyte_nb.concurrency.progress import without_progress
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError, InvalidArgumentError, placed
from flyte_nb.paths import Expression, Steps, format_path, parse_path
from flyte_nb.storage import access, timeouts
from flyte_nb.tables.query.spellings import other_spellings
from flyte_nb.view import outline
from flyte_nb.view.literals import LiteralView, viewable
from flyte_nb.view.model import (
    PAGE_CHILDREN,
    Children,
    ChildrenRequest,
    Code,
    CodeRequest,
    Detail,
    Gallery,
    GalleryRequest,
    Matches,
    Node,
    NodeRequest,
    Opening,
    Passage,
    PassageRequest,
    Refusal,
    SearchRequest,
)
from flyte_nb.view.snippets import CodeOrigin, Snippets
from flyte_nb.view.viewable import Members, NotSearched, Viewable, line_of, noting_failure
from flyte_nb.wording import counted

if TYPE_CHECKING:
    from flyte_nb.view.rows import OpenRows

Reply = Mapping[str, Any]
Trail = list[Viewable]  # from the root along a path

_SLICE_SECONDS = 0.25
_MATCHES = 100
_UNREADABLE = "unreadable value"


def _no_explorer() -> str:
    raise InvalidArgumentError("no Python leads here; open it in a notebook")


class Session:
    """Answers requests about one root, reading only what `policy` allows."""

    def __init__(
        self,
        root: Any,
        policy: access.Policy | None,
        origin: Callable[[Steps], CodeOrigin],
        explorer_code: Callable[[], str] = _no_explorer,
    ) -> None:
        self._explorer_code = explorer_code
        self.root = root
        self.policy = policy
        self._origin = origin
        self._lock = threading.RLock()
        # The last path that was followed and all along it, which keep what they have read.
        self._steps: Steps = ()
        self._trail: Trail = []
        self._grid: tuple[Steps, OpenRows] | None = None
        self._search: Search | None = None
        # What was paid for is kept, so that choosing it again runs no second query.
        self._queried: dict[Steps, Viewable] = {}
        self.queries_unasked = False

    def answer(self, request: Any) -> Reply:
        """Never raises: a failure is a `Refusal`."""
        try:
            with self.working():
                return self._dispatch(request)
        except FlyteNbError as error:
            return Refusal(error=str(error))
        except Exception as error:  # a view must outlive any data and any request
            logging.getLogger("flyte_nb").debug("query failed", exc_info=True)
            return Refusal(error=f"{type(error).__name__}: {error}"[:300])

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._lock, access.restricted_to(self.policy), without_progress():
            yield

    def find(self, steps: Steps, *, afresh: bool = False) -> Viewable:
        """With `afresh` it is read again, since the data or a mapping may have changed."""
        if steps in self._queried:
            return self._queried[steps]
        shared = 0
        while shared < len(self._steps) and self._steps[shared : shared + 1] == steps[shared:][:1]:
            shared += 1
        trail = self._trail[: min(shared + 1, len(steps) + (not afresh))] or [viewable(self.root)]
        for depth in range(len(trail), len(steps) + 1):
            with placed(*steps[: depth - 1]):
                trail.append(viewable(trail[-1].member(steps[depth - 1]), steps[:depth]))
        if afresh or len(steps) > shared:
            self._steps, self._trail = steps, trail
        self._trail = self._trail or trail
        return trail[-1]

    def _trail_to(self, steps: Steps) -> Trail:
        return [self.find(steps[:depth]) for depth in range(len(steps) + 1)]

    def allow_query(self, steps: Steps) -> bool:
        """False if what is there needs no query."""
        with self.working(), suppress(FlyteNbError):
            if (thing := self.find(steps)).allow_query():
                self._queried[steps] = thing
                return True
        return False

    def grid(self, steps: Steps) -> "OpenRows | None":
        if self._grid is None or self._grid[0] != steps:
            if (rows := self.find(steps).rows()) is None:
                return None
            from flyte_nb.view.rows import OpenRows

            self._grid = steps, OpenRows(rows, steps)
        return self._grid[1]

    def _dispatch(self, request: Any) -> Reply:
        """Each handler takes what `model.Requests` has for its ``op``."""
        handlers: dict[str, Callable[[Steps, Any], Reply]] = {
            "open": self._open,
            "children": self._children,
            "detail": self._detail,
            "search": self._find,
            "rows": lambda steps, request: self.table(steps).page(request),
            "summary": lambda steps, request: self.table(steps).summary(request),
            "row": lambda steps, request: self.table(steps).row(request),
            "cell": lambda steps, request: self.table(steps).cell(request),
            "gallery": self._gallery,
            "passage": self._passage,
            "code": self._code,
            "diagram": lambda steps, request: self.find(steps).whole_diagram(steps),
        }
        if request.get("op") not in handlers:
            raise InvalidArgumentError(f"unknown request; one of {', '.join(handlers)} is needed")
        return handlers[request["op"]](tuple(parse_path(request.get("path", ""))), request)

    def _open(self, steps: Steps, request: NodeRequest) -> Opening:
        """All that the first paint needs, so that it does not wait for a busy kernel."""
        with timeouts.shared_deadline():
            return self._opening(steps, request)

    def _opening(self, steps: Steps, request: NodeRequest) -> Opening:
        detail = self._detail(steps, request)
        root, children = line_of(detail["node"]), detail.get("members", [])
        if "count" in root:
            root["children"] = children
        failures = [child for child in children if child["kind"] == "error"]
        if root["kind"] in ("map", "list") and (failures or len(children) == 1):
            detail = self._detail(tuple(parse_path((failures or children)[0]["path"])), request)
        return Opening(root=root, detail=detail)

    def _children(self, steps: Steps, request: ChildrenRequest) -> Children:
        """A page from an offset, or the page that is on the way ``toward`` a path."""
        members = self.find(steps).members() or {}
        offset = max(0, int(request.get("offset", 0)))
        for step in parse_path(request.get("toward", ""))[len(steps) :][:1]:
            found = (n for n, member in enumerate(members) if member == step or str(member) == step)
            offset = next(found, 0) // PAGE_CHILDREN * PAGE_CHILDREN
        return Children(children=_lines(members, steps, offset), offset=offset, count=len(members))

    def _detail(self, steps: Steps, request: NodeRequest) -> Detail:
        self._grid = None
        if self.queries_unasked:
            self.allow_query(steps)
        place = outline.describe(self.find(steps, afresh=True), steps)
        detail = Detail(node=place.node)
        _add_place(place.node, self._trail_to(steps), steps)
        if (members := outline.look(place, closely=True)) is not None:
            detail["members"] = _lines(members, steps, 0)
        with noting_failure(place.node):
            place.thing.add_details(detail)
            if members and (gallery := self._gallery(steps, {}))["count"]:
                detail["gallery"] = gallery
            if grid := self.grid(steps):
                detail["page"] = grid.first_page(place.node)
        return detail

    def _find(self, steps: Steps, request: SearchRequest) -> Matches:
        text = str(request["text"])
        if not (request.get("resume") and self._search and self._search.text == text):
            self._search = Search(self.root, text)
        return self._search.advance()

    def table(self, steps: Steps) -> "OpenRows":
        if (grid := self.grid(steps)) is None:
            raise InvalidArgumentError(f"{format_path(steps) or 'this'} is not a table")
        return grid

    def _gallery(self, steps: Steps, request: GalleryRequest) -> Gallery:
        gallery = self.find(steps).gallery(max(0, int(request.get("offset", 0))))
        if gallery is None:
            return Gallery(pictures=[], steps=[], count=0)
        return {**gallery, "steps": [format_path((*steps, name)) for name in gallery["steps"]]}

    def _passage(self, steps: Steps, request: PassageRequest) -> Passage:
        start, end = max(0, int(request["start"])), int(request["end"])
        return self.find(steps).passage(start, max(start, end), bool(request.get("backwards")))

    def _code(self, steps: Steps, request: CodeRequest) -> Code:
        trail = self._trail_to(steps)
        snippets, thing = Snippets(self._origin, self._explorer_code, trail, steps), trail[-1]
        if not (names := request.get("columns")):
            return Code(code=snippets.value())
        from flyte_nb.view.rows import Query

        table, query = self.table(steps), Query.of(request)
        is_implied = table.is_all(names)
        if isinstance(thing, LiteralView) and thing.is_dataset:
            if not any(query) and (code := snippets.projection(table.python_types(names))):
                return Code(code=code)
            is_implied &= not thing.content.columns
        return Code(code=snippets.rows([] if is_implied else table.without_index(names), query))


def _lines(members: Members, steps: Steps, offset: int) -> list[Node]:
    """Some members' lines. A few are looked at, for a table's shape in place of its name."""
    chosen = itertools.islice(members, offset, offset + PAGE_CHILDREN)
    places = [outline.describe(members[step], (*steps, step)) for step in chosen]
    concurrently(outline.look, list(filter(outline.reads, places))[: outline.LOOKS])
    return [line_of(place.node) for place in places]


def _add_place(node: Node, trail: Trail, steps: Steps) -> None:
    for depth in range(len(steps), 0, -1):
        if called := trail[depth].called:
            rest = steps[depth:]  # without any, its line has both of its names
            node["place"] = format_path((Expression(called), *rest)) if rest else node["name"]
            return


class Search:
    def __init__(self, root: Any, text: str) -> None:
        self.text = text
        self._needle, self._others = text.casefold(), other_spellings(text)
        self._traversal = _Traversal()
        self._walk = self._traversal.over(viewable(root))
        self._matches: dict[Steps, Node] = {}

    def advance(self) -> Matches:
        deadline, is_done = time.monotonic() + _SLICE_SECONDS, True
        for steps, trail, text in self._walk:
            key = steps[-1] if steps and isinstance(steps[-1], str) else ""
            if (self._is_in(key) or self._is_in(text)) and steps not in self._matches:
                self._matches[steps] = outline.describe(trail[-1], steps).node
                _add_place(self._matches[steps], trail, steps)
            if len(self._matches) == _MATCHES:
                self._walk = iter(())
                break
            if time.monotonic() > deadline:
                is_done = False
                break
        skipped = self._traversal.skipped.most_common()
        return Matches(
            matches=list(self._matches.values()),
            seen=self._traversal.seen,
            done=is_done,
            capped=len(self._matches) == _MATCHES,
            skipped=", ".join(counted(count, noun) for noun, count in skipped),
        )

    def _is_in(self, text: str) -> bool:
        text = text.casefold()
        return self._needle in text or bool(self._others and re.search(self._others, text))


Visit = tuple[Steps, Trail, str]


class _Traversal:
    """All that is at hand first, then folders' names, and then what has to be read."""

    def __init__(self) -> None:
        self.seen, self.skipped = 0, Counter[str]()
        self._unread: deque[tuple[Trail, Steps]] = deque()
        self._met: set[Hashable] = set()

    def over(self, root: Viewable) -> Iterator[Visit]:
        yield from self._visit([root], ())
        while self._unread:
            yield from self._inside(*self._unread.popleft())

    def _visit(self, trail: Trail, steps: Steps) -> Iterator[Visit]:
        thing = trail[-1]
        self.seen += 1
        try:
            text, identity, reads = thing.searchable(), thing.identity, thing.reads
        except FlyteNbError:
            self.skipped[_UNREADABLE] += 1
            yield steps, trail, ""
            return
        yield steps, trail, text
        if identity in self._met or len(steps) >= limits.WALK_DEPTH:
            return
        if identity is not None:
            self._met.add(identity)
        if reads:
            (self._unread.appendleft if thing.is_listing else self._unread.append)((trail, steps))
        else:
            yield from self._inside(trail, steps)

    def _inside(self, trail: Trail, steps: Steps) -> Iterator[Visit]:
        try:
            for step, member in (trail[-1].searched() or {}).items():
                yield from self._visit([*trail, viewable(member, (*steps, step))], (*steps, step))
            for text in trail[-1].stored_texts():
                yield steps, trail, text
        except FlyteNbError as error:  # choosing it says why
            self.skipped[error.message if isinstance(error, NotSearched) else _UNREADABLE] += 1
