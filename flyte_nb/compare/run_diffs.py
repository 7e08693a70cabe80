"""Comparing two runs, two actions, or an action with the result of its replay."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flyte_nb import tracebacks
from flyte_nb.compare.comparing import Comparison, Operand
from flyte_nb.compare.diff_report import Change, Diff
from flyte_nb.compare.results import as_outputs
from flyte_nb.compare.run_matching import match
from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError, InvalidArgumentError
from flyte_nb.paths import Expression, format_path
from flyte_nb.runs.opening import open_run
from flyte_nb.runs.run import Action, ActionTree, Run
from flyte_nb.tree.contents import open_node
from flyte_nb.tree.references import Reference
from flyte_nb.view.sources import run_in
from flyte_nb.wire.pb import ErrorDocument
from flyte_nb.wording import counted


@dataclass(repr=False)
class RunDiff(Diff):
    """`parting` names the first action whose inputs are equal and whose results are not.

    `given` has the changes in the runs' own inputs.
    """

    parting: str | None = None
    given: list[Change] = field(default_factory=list)


def diff_runs(a: Any, b: Any, comparison: Comparison) -> Diff | None:
    """None unless a side is a run or an action."""
    if isinstance(a, Action) or isinstance(b, Action):  # a result may be text that names a place
        left, right = (side if isinstance(side, Action | Run) else None for side in (a, b))
    else:
        left, right = run_in(a), run_in(b)
        if left is None and right is not None:
            left = _meant_as_run(a, right)
        elif right is None and left is not None:
            right = _meant_as_run(b, left)
    if isinstance(left, Run) and isinstance(right, Run):
        return _runs(left._tree, right._tree, comparison)
    if isinstance(left, Action) and isinstance(right, Action):
        return Diff(_Pair.of(left, right, comparison).changes, comparison.notes)
    if left is not None and right is not None:
        raise InvalidArgumentError("one side is a run and one an action; choose it by run[name]")
    if left is None and right is None:
        return None
    recorded, result = (left, b) if right is None else (right, a)
    action = recorded._tree.root if isinstance(recorded, Run) else recorded
    assert action is not None
    return _replay(action, result, comparison, is_result_first=left is None)


def _meant_as_run(side: Any, other: Run) -> Run | None:
    """Text or a path beside a run names a run too, unless it can be that run's result."""
    if not isinstance(side, str | Path) or str(side).endswith(".pb"):
        return None
    results = [open_node(literal) for literal in (other.outputs or {}).values()]
    return None if len(results) == 1 and isinstance(results[0], str | Reference) else open_run(side)


@dataclass
class _Pair:
    name: str
    given: list[Change] = field(default_factory=list)
    results: list[Change] = field(default_factory=list)
    has_inputs: bool = True

    @classmethod
    def of(cls, a: Action, b: Action, comparison: Comparison, name: str | None = None) -> "_Pair":
        pair = cls(b.name if name is None else name)
        if a.task and b.task and a.task != b.task:
            pair.given.append(Change(pair._path("task"), "changed", a.task, b.task))
        pair.given += pair._literals(a, b, "inputs", comparison)
        if a.status != b.status:
            pair.results.append(Change(pair._path("status"), "changed", _outcome(a), _outcome(b)))
        elif a.status == "failed":
            pair.results += pair._errors(a, b)
        else:
            pair.results += pair._literals(a, b, "outputs", comparison)
        return pair

    @property
    def changes(self) -> list[Change]:
        return [*self.given, *self.results]

    @property
    def parts(self) -> bool:
        is_different = any(change.kind != "not compared" for change in self.results)
        return is_different and self.has_inputs and not self.given

    def _path(self, part: str) -> str:
        return format_path((Expression(self.name), part))

    def _literals(self, a: Action, b: Action, part: str, comparison: Comparison) -> list[Change]:
        try:
            before, after = getattr(a, part), getattr(b, part)
        except FlyteNbError as error:
            return [Change(self._path(part), "not compared", "", "", str(error))]
        if before is None or after is None:
            self.has_inputs &= part != "inputs"
            known = ["unknown" if side is None else "" for side in (before, after)]
            reason = "one run does not have them"
            change = Change(self._path(part), "not compared", known[0], known[1], reason)
            return [change] * bool(before or after)
        return comparison.between(
            Operand.of(before), Operand.of(after), (Expression(self.name), part)
        )

    def _errors(self, a: Action, b: Action) -> list[Change]:
        """By what they say. Their tracebacks name paths that differ from run to run."""
        try:
            before, after = error_line(a.error), error_line(b.error)
        except FlyteNbError as error:
            return [Change(self._path("error"), "not compared", "", "", str(error))]
        differ = before and after and before != after
        return [Change(self._path("error"), "changed", before, after)] if differ else []


def error_line(error: ErrorDocument | None) -> str:
    return tracebacks.headline(error.error.code, error.error.message) if error else ""


def _outcome(action: Action) -> str:
    with contextlib.suppress(FlyteNbError):
        return ": ".join(filter(None, [action.status, error_line(action.error)]))
    return action.status


def _runs(a: ActionTree, b: ActionTree, comparison: Comparison) -> RunDiff:
    earlier = {after: before for before, after in match(a, b).items()}
    matched = [action for action in _children_first(b.tops, b.root) if action in earlier]
    with progress("Comparing", len(matched), "action") as advance:

        def compared(action: Action) -> _Pair:
            pair = _Pair.of(earlier[action], action, comparison)
            advance(1)
            return pair

        pairs = concurrently(compared, matched)
    partings = (
        pair
        for pair, action in zip(pairs, matched, strict=True)
        if pair.parts and not (_was_cut_off(earlier[action], a) or _was_cut_off(action, b))
    )
    parting = next(partings, None)
    pairs.sort(key=lambda pair: pair is not parting)
    changes = [change for pair in pairs for change in pair.changes]
    changes += _unmatched(a, b, earlier, comparison.notes)
    wholes = _Pair.of(a.root, b.root, comparison, name="")
    if not changes:  # a workflow's own inputs and outputs mostly repeat its actions'
        changes = wholes.changes
    given = [c for c in wholes.given if c.kind != "not compared" and c.path != "task"]
    notes = list(dict.fromkeys(comparison.notes))
    return RunDiff(changes, notes, parting.name if parting else None, given)


def _was_cut_off(action: Action, run: ActionTree) -> bool:
    """A failure stops its neighbours, which is no difference of their own."""
    return action.status == "unfinished" and bool(run.causes)


def _children_first(actions: Sequence[Action], root: Action) -> Iterator[Action]:
    """A parent's outputs differ because a child's do. In a bucket, all are the root's children."""
    for action in sorted(actions, key=lambda action: action is root):
        yield from _children_first(action.children, root)
        yield action


def _unmatched(
    a: ActionTree, b: ActionTree, earlier: dict[Action, Action], notes: list[str]
) -> list[Change]:
    matched = {*earlier, *earlier.values()}
    gone, new = ([x for x in run.by_name.values() if x not in matched] for run in (a, b))
    if not (gone and new and (obstacle := _obstacle(a, b, [*gone, *new]))):
        return [
            *(Change(action.name, "removed", _summary(action), "") for action in gone),
            *(Change(action.name, "added", "", _summary(action)) for action in new),
        ]
    notes.append(
        f"{counted(len(gone), 'action')} of the first run and {len(new):,} of the second cannot be "
        f"matched: {obstacle}"
    )
    return [
        *(Change(x.name, "not compared", _summary(x), "", "no match") for x in gone),
        *(Change(x.name, "not compared", "", _summary(x), "no match") for x in new),
    ]


def _obstacle(a: ActionTree, b: ActionTree, unmatched: list[Action]) -> str | None:
    if a.record.has_hashed_names != b.record.has_hashed_names:
        return "Flyte 1 and Flyte 2 name them differently. Compare two of them by diff(a[…], b[…])."
    if a.record.has_hashed_names and not all(action.task for action in unmatched):
        return (
            "a Flyte 2 name changes with the inputs, and a bucket has no task names. "
            "Open both runs with remote=flyte."
        )
    return None


def _summary(action: Action) -> str:
    return " ".join(filter(None, [action.task, action.status]))


def _replay(action: Action, result: Any, comparison: Comparison, *, is_result_first: bool) -> Diff:
    recorded = action.outputs
    if recorded is None:
        before, after = [_outcome(action), "a result"][:: -1 if is_result_first else 1]
        return Diff([Change("outputs", "changed", before, after, f"{action.name} has no outputs")])
    roots = [Operand.of(recorded), Operand(as_outputs(result, action), None)]
    return comparison.run(*roots[:: -1 if is_result_first else 1])
