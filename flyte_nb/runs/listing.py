"""Many runs: listed without being opened, and their values as one table."""

import contextlib
import datetime as dt
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from flyte_nb import limits
from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.displayable import Displayable
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    LossyConversionWarning,
    UnknownNameError,
    entry_point,
    mismatch,
    unknown_name,
    warn_caller,
)
from flyte_nb.literals.loading import name_location
from flyte_nb.paths import Steps, format_path, parse_path
from flyte_nb.runs import frames
from flyte_nb.runs.records import Lazy, ListedRun, Status
from flyte_nb.runs.run import Action, Run, short_task
from flyte_nb.runs.sources import clients, searching
from flyte_nb.storage import access, uris
from flyte_nb.tree.contents import Fields, Items, Subtree, descend, open_node, walk
from flyte_nb.tree.references import Reference
from flyte_nb.wording import counted

if TYPE_CHECKING:
    import pandas as pd

_VALUE_PATH = re.compile(r"(?:(.+?)\.)??(inputs|outputs)(?=[.\[])\.?(.+)")
_ACTIONS_COMPARED = 20
_ABSENT = object()


class _ValuePath(NamedTuple):
    action: str | None  # None for the run itself
    side: str
    steps: Steps

    @classmethod
    def parse(cls, text: object) -> "_ValuePath":
        if isinstance(text, str) and (match := _VALUE_PATH.fullmatch(text.strip())):
            with contextlib.suppress(ValueError):
                return cls(match[1], match[2], tuple(parse_path(match[3])))
        raise InvalidArgumentError(
            f"{text!r} is not a path such as inputs.rate or train.outputs.o0.auc"
        )


class Runs(Displayable, Mapping[str, Run]):
    """An ordered, read-only mapping from names to Runs, newest first. `open_runs` gives one.

    A run is opened when it is first asked for.

    Example:
        >>> runs.table("inputs.rate", "train.outputs.o0.auc")  # doctest: +SKIP
        >>> fnb.explain(runs["today"], baseline=runs.last_good("today"))  # doctest: +SKIP
    """

    def __init__(self, listed: Sequence[ListedRun], place: str) -> None:
        newest_first = sorted(listed, key=_start_of, reverse=True)
        short = {each.name: uris.name_of(each.name).removesuffix(".zip") for each in listed}
        counts = Counter(short.values())
        self._place = place
        self._listed = {
            short[each.name] if counts[short[each.name]] == 1 else each.name: each
            for each in newest_first
        }
        self._opened = {name: _lazily(each) for name, each in self._listed.items()}

    @entry_point
    def table(self, *paths: str) -> "pd.DataFrame":
        """A row for each run, with its status and the value at each path, or null if it has none.

        A path begins with ``inputs`` or ``outputs`` for the run's own, or with an action or a task
        as in ``train.outputs.o0.auc``. Stored data is given by its URI.
        """
        return frames.frame_of(self._checked_rows(list(self), paths), "run", ["status", *paths])

    def _checked_rows(
        self, names: Sequence[str], paths: Sequence[str]
    ) -> dict[str, dict[str, Any]]:
        rows, unread = self._rows(names, paths)
        if unread:
            more = f" (and {len(unread) - 1:,} more)" if unread[1:] else ""
            warn_caller(
                f"null stands for what is unread: {unread[0]}{more}", LossyConversionWarning
            )
        for path in paths:
            if rows and not unread and not any(path in cells for cells in rows.values()):
                raise unknown_name("run has a value at", path, self._known_paths(names))
        return rows

    @entry_point
    def last_good(self, run: Run | str) -> Run | None:
        """The latest earlier run of the same workflow that succeeded, or None.

        A bucket has no workflows' names, so there a run counts if its steps take the same inputs.
        """
        if not isinstance(run, Run | str):
            raise mismatch("a run or its name", run)
        run = self[run] if isinstance(run, str) else run
        began = self._start_in_listing(run)
        workflow, steps = run._tree.root.task, Lazy(lambda: _steps_of(run))
        for name, listed in self._listed.items():
            is_other = bool(workflow and listed.workflow and listed.workflow != workflow)
            if _start_of(listed) >= began or is_other or self._status(name) != "succeeded":
                continue
            candidate = self[name]
            if workflow and candidate._tree.root.task:
                if candidate._tree.root.task == workflow:
                    return candidate
            elif (own := steps.get()) and own <= _steps_of(candidate, None):
                return candidate
        return None

    def _start_in_listing(self, run: Run) -> float:
        for name, listed in self._listed.items():
            if self._opened[name].value is run:
                return _start_of(listed)
        if run.name in self._listed:
            return _start_of(self._listed[run.name])
        return run.started.timestamp() if run.started else math.inf

    def _status(self, name: str) -> Status | None:
        with contextlib.suppress(FlyteNbError):
            return self._listed[name].status or self[name].status
        return None

    def _rows(
        self, names: Sequence[str], paths: Sequence[str]
    ) -> tuple[dict[str, dict[str, Any]], list[str]]:
        """Each run's cells, and why any could not be read."""
        wanted = {text: _ValuePath.parse(text) for text in paths}
        unread: list[str] = []
        with progress("Reading runs", len(names), "run") as advance:

            def row(name: str) -> dict[str, Any]:
                cells = {"status": self._status(name)}
                for text, path in wanted.items():
                    try:
                        cells[text] = _value_at(self[name], path)
                    except UnknownNameError as error:  # several actions have that task
                        raise error.within(name) from None
                    except FlyteNbError as error:
                        unread.append(f"{name}: {error}")
                advance(1)
                return {text: cell for text, cell in cells.items() if cell is not _ABSENT}

            rows = concurrently(row, names, at_once=frames.READS_AT_ONCE)
        return dict(zip(names, rows, strict=True)), unread

    def _known_paths(self, names: Sequence[str]) -> dict[str, Any]:
        """Those of one run of each of the newest few workflows, with what is there."""

        def paths_in(name: str) -> dict[str, Any]:
            with contextlib.suppress(FlyteNbError):
                return _paths_of(self[name])
            return {}

        varied = {(self._listed[name].workflow, self._status(name)): name for name in names[:50]}
        whole_first = sorted(varied.values(), key=lambda name: self._status(name) != "succeeded")
        chosen = list(dict.fromkeys([*names[:3], *whole_first]))[:12]
        found = concurrently(paths_in, chosen, at_once=frames.READS_AT_ONCE)
        return {path: cell for paths in found for path, cell in paths.items()}

    @entry_point
    def __getitem__(self, name: str) -> Run:
        if name not in self._opened or (run := self._opened[name].get()) is None:
            raise unknown_name("run", name, self._opened)
        return run

    def __contains__(self, name: object) -> bool:
        return name in self._listed

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return f"Runs({self._place!r}, {counted(len(self), 'run')})"


@entry_point
def open_runs(source: Any, *, remote: Any = None) -> Runs:
    """List the runs in one place, newest first, without opening them.

    Args:
        source: A bucket prefix, a folder or a ``.zip``; or, with `remote`, a project as
            ``PROJECT/DOMAIN``, or None for the client's own.
        remote: A flytekit ``FlyteRemote``, or the ``flyte`` module once it is initialised.

    Example:
        >>> runs = fnb.open_runs("s3://bucket/metadata/propeller")  # doctest: +SKIP
        >>> runs = fnb.open_runs("fish/development", remote=flyte)  # doctest: +SKIP
    """
    if remote is not None:
        return Runs(*clients.runs_of(source, remote))
    uri = name_location(source).rstrip("/")
    return Runs(searching.runs_in(uri), uris.redacted(uri))


def _lazily(listed: ListedRun) -> Lazy[Run]:
    return Lazy(lambda: Run(listed.source()))


def _start_of(listed: ListedRun) -> float:
    return (listed.started or dt.datetime.fromtimestamp(0, dt.UTC)).timestamp()


def _value_at(run: Run, path: _ValuePath) -> Any:
    if path.action is not None and not run._tree.find(path.action):
        return _ABSENT
    owner: Run | Action = run if path.action is None else run[path.action]
    if (literals := getattr(owner, path.side)) is None:
        return _ABSENT
    with access.restricted_by_default(run._reach):
        try:
            node = descend(literals._root, path.steps)
        except UnknownNameError:
            return _ABSENT
        return _plain(node, 0)


def _plain(node: Subtree, depth: int) -> Any:
    match content := open_node(node):
        case Items() if depth < limits.WALK_DEPTH:
            return [_plain(member, depth + 1) for _, member in content.members()]
        case Fields() if depth < limits.WALK_DEPTH:
            return {key: _plain(member, depth + 1) for key, member in content.members()}
        case Reference():
            return content.uri
    return content


def _paths_of(run: Run) -> dict[str, Any]:
    """Those of the run's own values and of its first actions', with what is there."""

    def paths(place: tuple[Action, str]) -> dict[str, Any]:
        action, side = place
        task = short_task(action)
        owner = "" if action is run._tree.root else f"{task if task in run else action.name}."
        with contextlib.suppress(FlyteNbError):
            if (literals := getattr(action, side)) is not None:
                cells = itertools.islice(walk(literals._root, (side,)), 1, 200)
                return {owner + format_path(steps): cell for steps, _, cell in cells}
        return {}

    actions = (run._tree.root, *itertools.islice(run.values(), _ACTIONS_COMPARED))
    places = list(itertools.product(actions, ("inputs", "outputs")))
    with access.restricted_to(run._reach):
        found = concurrently(paths, places, at_once=frames.READS_AT_ONCE)
    return {path: cell for each in found for path, cell in each.items()}


def _steps_of(run: Run, most: int | None = _ACTIONS_COMPARED) -> set[tuple[str, frozenset[str]]]:
    """The names of each step's inputs, and the step's own name where that is no hash."""
    tree = run._tree

    def step(action: Action) -> tuple[str, frozenset[str]] | None:
        is_named = action is not tree.root and not tree.record.has_hashed_names
        with contextlib.suppress(FlyteNbError):
            if (inputs := action.inputs) is not None:
                return action.name if is_named else "", frozenset(inputs)
        return None

    actions = [tree.root, *tree.tops][:most]
    return set(filter(None, concurrently(step, actions, at_once=frames.READS_AT_ONCE)))
