"""A run and its actions, as users see them, whatever they were read from."""

import collections
import contextlib
import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.displayable import Displayable
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    UnknownNameError,
    entry_point,
    unknown_name,
)
from flyte_nb.handles.file import File
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import format_path
from flyte_nb.runs import frames
from flyte_nb.runs.graph import Basis, Graph
from flyte_nb.runs.maps import ElementInputs
from flyte_nb.runs.records import PARTS, ActionRecord, Kind, Lazy, RunSource, Status, value_of
from flyte_nb.runs.saving import save_run
from flyte_nb.storage import access, uris
from flyte_nb.storage.access import Reach
from flyte_nb.wire.pb import ErrorDocument
from flyte_nb.wording import counted

if TYPE_CHECKING:
    import pandas as pd

URGENCY: dict[Status, int] = {"failed": 0, "unfinished": 1, "succeeded": 2}
_LISTED = 10


class Origin(NamedTuple):
    """Where an input came from: ``action.outputs.value(path)`` is the same value.

    `basis` is the evidence: ``declared`` by the workflow, ``same data`` or ``equal value``.

    Example:
        >>> run["enrich"].origin("catch")  # doctest: +SKIP
        Origin(action=Action('n0', land, succeeded), path='o0', basis='declared')
    """

    action: "Action"
    path: str
    basis: Basis


class Action(Displayable):
    """A task, a workflow, a map or one of its elements, as of its last attempt.

    What its source does not say is None.

    Attributes:
        name: ``n0``; a child ``n2/dn0``; a map's element ``n1[2]``; in Flyte 2, the action's name.
        task: The name of its task or workflow.
        kind: ``task``, ``map``, ``element``, ``workflow``, ``dynamic``, ``branch``, ``gate`` or
            ``trace``.
        status: ``succeeded``, ``failed`` or ``unfinished``.
        phase: The control plane's finer word for it, such as ``timed out``.
        reused: True if it did not run, as a cache hit or a recovered node does not.
        started: When it began.
        ended: When it was over.
        parent: The action that called it.
        children: The actions that it called, or a map's elements.

    Example:
        >>> bad = run.failed[0]  # doctest: +SKIP
        >>> bad.inputs.value("slope"), [step.task for step in bad.upstream]  # doctest: +SKIP
        (nan, ['harbour.choose'])
    """

    def __init__(self, record: ActionRecord, parent: "Action | None", tree: "ActionTree") -> None:
        self._record, self._tree = record, tree
        self.name: str = record.name
        self.task: str | None = record.task
        self.kind: Kind | None = record.kind
        self.status: Status = record.status
        self.phase: str | None = record.phase
        self.reused: bool = record.reused
        self.started: dt.datetime | None = record.started
        self.ended: dt.datetime | None = record.ended
        self.parent = parent
        self.children = [Action(child, self, tree) for child in record.children]
        self._earlier: list[Action] | None = None

    @property
    @entry_point
    def inputs(self) -> Literals | None:
        return self._literals(self._record.inputs)

    @property
    @entry_point
    def outputs(self) -> Literals | None:
        return self._literals(self._record.outputs)

    @property
    @entry_point
    def error(self) -> ErrorDocument | None:
        return value_of(self._record.error)

    @property
    @entry_point
    def report(self) -> File | None:
        """Its deck or report, an HTML page."""
        return value_of(self._record.report)

    @property
    @entry_point
    def logs(self) -> File | None:
        """What it printed, where its source keeps that."""
        return value_of(self._record.logs)

    @property
    def attempts(self) -> list["Action"]:
        """An action for each attempt, oldest first. The last is this one."""
        if self._earlier is None:
            with contextlib.suppress(FlyteNbError):  # the notes say why
                records = value_of(self._record.earlier_attempts) or ()
                self._earlier = [Action(each, self.parent, self._tree) for each in records]
        return [*(self._earlier or ()), self]

    @property
    def notes(self) -> list[str]:
        """What its source could not tell, and which of its files have proved unreadable."""
        record = self._record
        parts = [record.earlier_attempts, *(getattr(record, part) for part in PARTS)]
        inputs = record.inputs and record.inputs.value
        doubt = inputs.doubt() if isinstance(inputs, ElementInputs) else None
        found = [*record.notes, doubt, *(part.note for part in parts if part)]
        return list(dict.fromkeys(filter(None, found)))

    @property
    def upstream(self) -> list["Action"]:
        """The actions whose outputs it took. Where several may have made a value, all of them."""
        return self._neighbours(self._tree.graph.upstream)

    @property
    def downstream(self) -> list["Action"]:
        """The actions that took its outputs."""
        return self._neighbours(self._tree.graph.downstream)

    @entry_point
    def origin(self, path: str) -> Origin | None:
        """Which output an input, or a part of one, is. None if it is none, or may be several."""
        inputs = self.inputs
        steps = (path,) if inputs is None else tuple(inputs._steps(path))
        if (edge := self._tree.graph.origin(self.name, steps)) is None:
            return None
        return Origin(self._tree.by_name[edge.producer], format_path(edge.path), edge.basis)

    @entry_point
    def table(self) -> "pd.DataFrame":
        """Of a map, a row for each element: its status, time, error and scalar values."""
        if not self.children:
            raise InvalidArgumentError(f"{self.name} has no elements; only a map has a table")
        with access.restricted_by_default(self._reach):
            rows = frames.element_rows([child._record for child in self.children])
        return frames.frame_of(rows, "action")

    def _neighbours(self, of: Callable[[str], list[str]]) -> list["Action"]:
        return [self._tree.by_name[name] for name in of(self.name)]

    @property
    def _reach(self) -> Reach:
        return self._tree.record.reach

    @property
    def _attempt_count(self) -> int | None:
        """None if that would take a request."""
        if self._earlier is None:
            return self._record.attempt_count
        return len(self._earlier) + 1

    def _known_parts(self) -> list[str]:
        """The names of those that may exist, without reading any."""
        parts = ((name, getattr(self._record, name)) for name in PARTS)
        return [name for name, p in parts if p and (not p.is_read or p.value is not None)]

    def _literals(self, part: Lazy[Literals] | None) -> Literals | None:
        literals = value_of(part)
        return None if literals is None else literals._within(self._reach)

    def __repr__(self) -> str:
        task = f", {short_task(self)}" if self.task else ""
        return f"Action({self.name!r}{task}, {self.status})"


class Group(Action):
    """Flyte 2 siblings that the SDK grouped, as it does a map's elements. No action itself."""

    def __init__(self, name: str, members: list[Action]) -> None:
        tasks = {member.task for member in members}
        starts = [member.started for member in members if member.started]
        ends = [member.ended for member in members if member.ended]
        record = ActionRecord(
            name=name,
            status=min((member.status for member in members), key=URGENCY.__getitem__),
            task=tasks.pop() if len(tasks) == 1 else None,
            started=min(starts, default=None),
            ended=max(ends) if len(ends) == len(members) else None,
            reused=all(member.reused for member in members),
            attempt_count=None,
        )
        super().__init__(record, members[0].parent, members[0]._tree)
        self.kind, self.children = ("map" if self.task else None), members

    def _neighbours(self, of: Callable[[str], list[str]]) -> list[Action]:
        found = dict.fromkeys(each for member in self.children for each in member._neighbours(of))
        return [action for action in found if self._tree.group_of.get(action) is not self]


def descendants(actions: Sequence[Action]) -> Iterator[Action]:
    """These actions, each followed by all that it called."""
    pending = list(reversed(actions))
    while pending:
        yield (action := pending.pop())
        pending += reversed(action.children)


def ancestors(action: Action) -> Iterator[Action]:
    while action.parent is not None:
        yield (action := action.parent)


def short_task(action: Action) -> str:
    return (action.task or "").rpartition(".")[2]


class ActionTree:
    """The actions of one `RunRecord`, and what follows from them."""

    def __init__(self, source: RunSource) -> None:
        self.record = record = source.read()
        self.tops = [Action(top, None, self) for top in record.actions]
        self.by_name = {action.name: action for action in descendants(self.tops)}
        roots = (top for top in self.tops if top._record is record.root)
        self.root = next(roots, None) or Action(record.root, None, self)
        self.groups = self._groups()
        self.group_of = {m: group for group in self.groups.values() for m in group.children}

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.record)

    @cached_property
    def causes(self) -> list[Action]:
        """The failures that brought the run down, and that no failure beneath them explains."""
        explained = {above for action in self._fatal for above in self._above(action)}
        rank = {name: place for place, name in enumerate(self.record.likely_causes)}
        causes = (action for action in self._fatal if action not in explained)
        return sorted(causes, key=lambda action: rank.get(action.name, len(rank)))

    @cached_property
    def culprit(self) -> Action | None:
        """The cause or, failing that, the first action that did not finish."""
        if self.causes or self.root.status != "unfinished":
            return next(iter(self.causes), None)
        stuck = (
            action
            for action in self.by_name.values()
            if action.status == "unfinished"
            and action.phase != "skipped"
            and not any(child.status == "unfinished" for child in action.children)
            and not (action.parent and action.parent.status == "succeeded")
        )
        return min(stuck, key=lambda action: action is self.root, default=None)

    @cached_property
    def task_counts(self) -> Mapping[str | None, int]:
        return collections.Counter(action.task for action in self.by_name.values() if action.task)

    @cached_property
    def failed(self) -> list[Action]:
        def deepest_first(actions: list[Action]) -> list[Action]:
            return sorted(actions, key=lambda action: -len(self._above(action)))

        ordered = [*self.causes, *deepest_first(self._fatal), *deepest_first(self._failures)]
        return list(dict.fromkeys(ordered))

    @property
    def tolerated(self) -> list[Action]:
        """The failures that did not bring the run down, or not yet."""
        fatal = set(self._fatal)
        return [action for action in self.failed if action not in fatal]

    def find(self, name: object) -> list[Action]:
        """The action or group of this name, or else the actions of this task."""
        if not isinstance(name, str):
            return []
        if named := self.by_name.get(name) or self.groups.get(name):
            return [named]
        exact = [action for action in self.by_name.values() if action.task == name]
        return exact or [a for a in self.by_name.values() if (a.task or "").endswith(f".{name}")]

    @cached_property
    def _failures(self) -> list[Action]:
        return [action for action in self.by_name.values() if action.status == "failed"]

    @cached_property
    def _fatal(self) -> list[Action]:
        def is_fatal(action: Action) -> bool:
            chain = (action, *self._above(action))
            return all(step.status == "failed" and not step._record.caught for step in chain)

        return list(filter(is_fatal, self._failures))

    def _above(self, action: Action) -> list[Action]:
        known = list(ancestors(action))
        return known if self.root in (action, *known) else [*known, self.root]

    def _groups(self) -> dict[str, Group]:
        members = collections.defaultdict(list)
        for action in self.by_name.values():
            if action._record.group:
                members[action._record.group, action.parent].append(action)
        groups: dict[str, Group] = {}
        for (label, parent), actions in members.items():
            if len(actions) > 1:
                name = f"{label}[*]"
                name = f"{parent.name}/{name}" if parent and name in groups else name
                groups[name] = Group(name, actions)
        return groups


class Run(Displayable, Mapping[str, Action]):
    """An ordered, read-only mapping from names to Actions. `open_run` and `record` give one.

    A task's name, or its last part, also finds the one action that has it.

    Example:
        >>> run = fnb.open_run("bug.zip")  # doctest: +SKIP
        >>> run.status, run.failed[0] is run["quota"]  # doctest: +SKIP
        ('failed', True)
    """

    def __init__(self, source: RunSource) -> None:
        self._opened = ActionTree(source)

    @property
    def _tree(self) -> ActionTree:
        return self._opened

    @property
    def _reach(self) -> Reach:
        return self._tree.record.reach

    @property
    def name(self) -> str:
        return self._tree.record.name

    @property
    def status(self) -> Status:
        """``succeeded``, ``failed`` or ``unfinished``."""
        return self._tree.root.status

    @property
    def started(self) -> dt.datetime | None:
        return self._tree.root.started

    @property
    def ended(self) -> dt.datetime | None:
        return self._tree.root.ended

    @property
    def failed(self) -> list[Action]:
        """The failed actions: causes, then the parents they brought down, then tolerated ones."""
        return list(self._tree.failed)

    @property
    def inputs(self) -> Literals | None:
        return self._tree.root.inputs

    @property
    def outputs(self) -> Literals | None:
        return self._tree.root.outputs

    @property
    def error(self) -> ErrorDocument | None:
        """The run's own error, where its source keeps one. The cause's is ``failed[0].error``."""
        return self._tree.root.error

    @entry_point
    def save(
        self,
        destination: uris.Location,
        *,
        include: Iterable[uris.Location] = (),
        logs: bool = False,
    ) -> "Run":
        """Write the run with its data, as a folder or a ``.zip`` that opens anywhere.

        Returns the saved run. Data that cannot be read, or that is out of the run's reach, is left
        out with a warning.

        Args:
            destination: A path or URI. An earlier saved run there is replaced.
            include: Places outside the run's reach whose data may be copied in.
            logs: Also keep what the tasks printed, which can hold secrets.
        """
        return Run(save_run(self._tree.record, destination, include, logs=logs))

    @entry_point
    def __getitem__(self, name: str) -> Action:
        match self._tree.find(name):
            case [action]:
                return action
            case []:
                tasks = map(short_task, self.values())
                raise unknown_name("action", name, [*self, *filter(None, tasks)])
            case several:
                listed = ", ".join(repr(action.name) for action in several[:_LISTED])
                more = ", …" if several[_LISTED:] else ""
                raise UnknownNameError(
                    f"{len(several):,} actions have the task {name!r}; choose one of {listed}{more}"
                )

    def __contains__(self, name: object) -> bool:
        return len(self._tree.find(name)) == 1

    def __iter__(self) -> Iterator[str]:
        return iter(self._tree.by_name)

    def __len__(self) -> int:
        return len(self._tree.by_name)

    def _ipython_key_completions_(self) -> list[str]:
        tasks = collections.Counter(map(short_task, self.values()))
        return [*self, *(task for task, count in tasks.items() if task and count == 1)]

    def __repr__(self) -> str:
        return f"Run({self.name!r}, {self.status}, {counted(len(self), 'action')})"
