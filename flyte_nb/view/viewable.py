"""Anything that can be shown: a Literal, a folder, a part of a pickle, a run.

The inline view, the explorer, paths and search know nothing but this class.
"""

import abc
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from flyte_nb.errors import FlyteNbError, InvalidArgumentError, NotFetchedError, unknown_name
from flyte_nb.paths import Step, Steps, format_path, parse_path
from flyte_nb.view.model import Detail, Diagram, Gallery, Node, Passage
from flyte_nb.wording import clipped

if TYPE_CHECKING:
    from flyte_nb.tables.stored import StoredTable

# Each member is a `Viewable`, or a Literal or a part of one.
Members = Mapping[Any, Any]


class GridRows(NamedTuple):
    """A table for the explorer's grid."""

    table: "StoredTable"
    # From a row's number, the steps to what the row stands for.
    opens: Callable[[int], Iterable[Step]] | None = None
    numbering: range | None = None  # of its rows, if they are a slice of something
    above: int = 0  # by how many levels the steps of `opens` begin above the table's own node


class NotSearched(FlyteNbError):
    """Its message is a noun for what a search leaves out, such as ``table``."""


class Viewable(abc.ABC):
    """Any method may raise a `FlyteNbError`, which becomes a line in the view."""

    @property
    def reads(self) -> bool:
        """Whether `look` and `members` read storage. An inline view looks at only a few such."""
        return False

    @property
    def says_enough(self) -> bool:
        """Whether its line needs no apology if it is not looked at."""
        return False

    @property
    def is_listing(self) -> bool:
        """Whether its members are names in a folder, which a search reads before any content."""
        return False

    @property
    def called(self) -> str | None:
        """What stands for the whole path to it, where people read that."""
        return None

    @abc.abstractmethod
    def describe(self, node: Node) -> None:
        """Fills in the line (kind, type, preview) from what is at hand, reading nothing."""

    def look(self, node: Node, closely: bool) -> None:  # noqa: B027
        """Adds the body, and may better the line. The explorer's chosen node is seen `closely`."""

    def members(self) -> Members | None:
        """What it opens into, by the step that leads there."""
        return None

    def member(self, step: Step) -> Any:
        members = self.members() or {}
        if step not in members:
            raise unknown_name("member", step, members)
        return members[step]

    def highlights(self) -> Iterable[Step] | None:
        """The members for an inline view, if not the first ones."""
        return None

    def summarised(self) -> int:
        """How many members `look` has put into an inline body, and which so are not left out."""
        return 0

    def rows(self) -> GridRows | None:
        return None

    def allow_query(self) -> bool:
        """The user asks for this very thing. True if that lets it run a query, which costs."""
        return False

    def add_details(self, detail: Detail) -> None:  # noqa: B027
        """Adds what only the explorer shows."""

    def gallery(self, offset: int) -> Gallery | None:
        """A page of the images among its members."""
        return None

    def whole_diagram(self, steps: Steps) -> Diagram:
        """Its picture with every link, however much reading that takes. It is at `steps`."""
        raise InvalidArgumentError("this has no graph")

    def passage(self, start: int, end: int, backwards: bool) -> Passage:
        """The first, or the last, part of the text between two bytes."""
        raise InvalidArgumentError("this is not a text")

    def searchable(self) -> str:
        """The text that a search looks at, beside the name."""
        return ""

    def stored_texts(self) -> Iterator[str]:
        """More text for a search, which takes reading. Raises `NotSearched` for what it leaves."""
        return iter(())

    def searched(self) -> Members | None:
        """The members that a search goes on to."""
        return self.members()

    @property
    def identity(self) -> Hashable | None:
        """Set where the same thing can be met again inside itself."""
        return None

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        """What ``explorer.value()`` returns."""
        raise InvalidArgumentError("this is only described, not loaded; choose what holds it")

    def reach(self, code: str, step: Step) -> str:
        """Python that gives a member, from the Python that gives this."""
        return f"{code}[{step!r}]"


class LazyMembers(Mapping[Any, Any]):
    """Members that are made only when they are asked for."""

    def __init__(self, steps: Collection[Any], make: Callable[[Any], Any]) -> None:
        self._steps, self._make = steps, make

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._steps)

    def __contains__(self, step: object) -> bool:
        return step in self._steps

    def __getitem__(self, step: Any) -> Any:
        return self._make(step)


class ViewProxy(Viewable):
    """Shows as another viewable, which is not made before it is needed."""

    @property
    @abc.abstractmethod
    def inner(self) -> Viewable: ...

    def look(self, node: Node, closely: bool) -> None:
        self.inner.look(node, closely)

    def members(self) -> Members | None:
        return self.inner.members()

    def member(self, step: Step) -> Any:
        return self.inner.member(step)

    def highlights(self) -> Iterable[Step] | None:
        return self.inner.highlights()

    def summarised(self) -> int:
        return self.inner.summarised()

    def rows(self) -> GridRows | None:
        return self.inner.rows()

    def allow_query(self) -> bool:
        return self.inner.allow_query()

    def add_details(self, detail: Detail) -> None:
        self.inner.add_details(detail)

    def gallery(self, offset: int) -> Gallery | None:
        return self.inner.gallery(offset)

    def whole_diagram(self, steps: Steps) -> Diagram:
        return self.inner.whole_diagram(steps)

    def passage(self, start: int, end: int, backwards: bool) -> Passage:
        return self.inner.passage(start, end, backwards)

    def stored_texts(self) -> Iterator[str]:
        return self.inner.stored_texts()

    def searched(self) -> Members | None:
        return self.inner.searched()

    def reach(self, code: str, step: Step) -> str:
        return self.inner.reach(code, step)


def line_of(node: Node) -> Node:
    """The node without its body and its children."""
    line = Node(
        name=node["name"],
        path=node["path"],
        kind=node["kind"],
        type=node["type"],
        preview=node["preview"],
    )
    if "count" in node:
        line["count"] = node["count"]
    if "tone" in node:
        line["tone"] = node["tone"]
    if "opens" in node:
        line["opens"] = node["opens"]
    return line


def add_note(node: Node, note: str) -> None:
    if note not in (notes := node.setdefault("notes", [])):
        notes.append(note)


def add_fact(node: Node, label: str, fact: str) -> None:
    node.setdefault("facts", []).append((label, fact))


def add_offer(node: Node, label: str, *steps: Step) -> None:
    """A button that chooses what is at `steps` from the node.

    A saved view has the button only if it holds that member, as it does those in `highlights`.
    """
    path = format_path((*parse_path(node["path"]), *steps))
    node.setdefault("offers", []).append((label, path))


@contextmanager
def noting_failure(node: Node) -> Iterator[None]:
    """Data that cannot be read is a line in the view."""
    try:
        yield
    except FlyteNbError as error:
        add_note(node, clipped(str(error), 600))
        if isinstance(error, NotFetchedError):
            node["needsFetch"] = True
