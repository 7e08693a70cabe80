"""One step of a run: what it was given, and what became of it."""

import datetime as dt
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from flyte_nb.errors import entry_point
from flyte_nb.handles.file import File
from flyte_nb.handles.showing import Shown
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.maps import ElementInputs
from flyte_nb.runs.parts import Part, Reader
from flyte_nb.wire.pb import ErrorDocument

if typing.TYPE_CHECKING:
    from flyte_nb.runs.run import Contents

Status = typing.Literal["succeeded", "failed", "unfinished"]
PARTS: typing.Final = ("inputs", "outputs", "error", "report")


class History(NamedTuple):
    """What some sources tell only when they are asked about one action."""

    task: str | None = None
    earlier: Sequence["Action"] = ()


class Action(Shown):
    """A task, a subworkflow, a map or one of its elements, as of its last attempt.

    Attributes:
        name: ``n0``; a child ``n2/dn0``; a map's element ``n1[2]``; in Flyte 2, the action's name.
        status: ``succeeded``, ``failed`` or ``unfinished``.
        phase: The control plane's finer word for it, such as ``timed out``, or None.
        started: When it began, or None.
        ended: When it was over, or None.
        parent: The action that called it, where there is one and the source says so.
        children: The actions that it called, or a map's elements.
    """

    def __init__(
        self,
        name: str,
        status: Status,
        *,
        inputs: Reader[Literals] | None = None,
        outputs: Reader[Literals] | None = None,
        error: Reader[ErrorDocument] | None = None,
        report: Reader[File] | None = None,
        history: History | Callable[[], History] = History(),  # noqa: B008
        children: Sequence["Action"] = (),
        phase: str | None = None,
        started: dt.datetime | None = None,
        ended: dt.datetime | None = None,
        notes: Sequence[str] = (),
        index: int | None = None,
        group: str | None = None,
        was_caught: bool = False,
    ) -> None:
        self.name = name
        self.status = status
        self.phase = phase
        self.started = started
        self.ended = ended
        self.parent: Action | None = None
        self.children: list[Action] = []
        self._inputs, self._outputs = Part(inputs), Part(outputs)
        self._error, self._report = Part(error), Part(report)
        self._history = history
        self._run: Contents | None = None
        self._notes = list(notes)
        self._index = index  # among the elements of a Flyte 1 map
        self._group = group  # Flyte 2 has no action for a map: its elements share a group
        self._was_caught = was_caught  # its parent is known to have gone on after its failure
        self._adopt(children)

    @property
    def task(self) -> str | None:
        """The task's name, if the source says it."""
        return self._recalled().task

    @property
    def attempts(self) -> list["Action"]:
        """An action for each attempt, oldest first. The last is this one."""
        return [*self._recalled().earlier, self]

    @property
    @entry_point
    def inputs(self) -> Literals | None:
        return self._inputs.get()

    @property
    @entry_point
    def outputs(self) -> Literals | None:
        return self._outputs.get()

    @property
    @entry_point
    def error(self) -> ErrorDocument | None:
        return self._error.get()

    @property
    @entry_point
    def report(self) -> File | None:
        """Its deck or report, an HTML page."""
        return self._report.get()

    @property
    def notes(self) -> list[str]:
        """What its source could not tell, and which of its files have proved unreadable."""
        parts = (self._inputs, self._outputs, self._error, self._report)
        inputs = self._inputs.value
        doubt = inputs.doubt() if isinstance(inputs, ElementInputs) else None
        return list(filter(None, [*self._notes, doubt, *(part.fault for part in parts)]))

    def _known_parts(self) -> list[str]:
        """The names of those that may exist, without reading any."""
        return [name for name in PARTS if getattr(self, f"_{name}").may_exist]

    def _recalled(self) -> History:
        if callable(self._history):
            self._history = self._history()
        return self._history

    def _adopt(self, children: Sequence["Action"]) -> None:
        self.children += children
        for child in children:
            child.parent = self

    def __repr__(self) -> str:
        return f"Action({self.name!r}, {self.status})"


def descendants(actions: Sequence[Action]) -> Iterator[Action]:
    """These actions, each followed by all that it called."""
    pending = list(reversed(actions))
    while pending:
        yield (action := pending.pop())
        pending += reversed(action.children)


def ancestors(action: Action) -> Iterator[Action]:
    while action.parent is not None:
        yield (action := action.parent)


def last_of(attempts: Sequence[Action], task: str | None = None) -> Action:
    """The action that these attempts amount to."""
    for count, attempt in enumerate(attempts):
        attempt._history = History(task, attempts[:count])
    return attempts[-1]
