"""Comparing two runs, two actions, or an action with the result of its replay."""

import contextlib
import itertools
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from flyte_nb import tracebacks
from flyte_nb.compare.comparing import ActionName, Comparison, Keys, Operand
from flyte_nb.compare.diff_report import ActionDiff, Change, Diff
from flyte_nb.compare.results import as_outputs
from flyte_nb.compare.run_matching import Pair, beneath, digest_of, match_actions
from flyte_nb.compare.text_diffs import compare_errors
from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Expression, Step, Steps
from flyte_nb.runs.maps import ElementInputs
from flyte_nb.runs.records import in_passing, value_of
from flyte_nb.runs.run import Action, ActionTree, Run, ancestors, descendants, short_task
from flyte_nb.tree.contents import Failure, Fields
from flyte_nb.tree.relocation import references_in
from flyte_nb.wording import clipped, counted

_NAMES = 20  # of failed children, which a parent's error may quote


def diff_actions(a: Action, b: Action, comparison: Comparison) -> Diff:
    pair = _Pair(a, b, b.name, comparison).compare()
    inputs = [change for changes in pair.inputs.values() for change in pair.own(changes)]
    _note_code([pair.summary([])], comparison)
    return Diff([*pair.task(), *inputs, *pair.results])


def diff_replay(action: Action, result: Any, comparison: Comparison, *, is_later: bool) -> Diff:
    """`is_later` if the result is the second side."""
    order = 1 if is_later else -1
    if (recorded := action.outputs) is None:
        part = action._record.outputs
        if result is None and action.status == "succeeded" and not (part and part.note):
            return Diff([])  # a task that declares no outputs
        before, after = [_outcome(action), "a result"][::order]
        detail = f"{action.name} has no outputs"
        return Diff([Change(("outputs",), "changed", before, after, detail)])
    a, b = [Operand.of(recorded), Operand(as_outputs(result, action), None)][::order]
    return Diff(comparison.between(a, b))


def diff_runs(a: Run, b: Run, comparison: Comparison) -> Diff:
    old, new = a._tree, b._tree
    matches = [(x, y) for x, y in match_actions(a, b) if not _stands_for_the_run(x, y, old, new)]
    pairs = {y: _Pair(x, y, y.name, comparison) for x, y in matches if x and y}
    is_action = new.root in new.tops and new.root not in pairs
    root = _Pair(old.root, new.root, new.root.name if is_action else "", comparison)
    for action, pair in pairs.items():
        pair.parent = pairs.get(action.parent) if action.parent else None
    if comparison.keys.has_paths:
        _pass_keys_on(new, comparison.keys)
    with progress("Comparing", len(pairs) + 1, "action") as advance:
        concurrently(lambda pair: (pair.compare(), advance(1)), [*pairs.values(), root])

    given = [c for changes in root.inputs.values() for c in changes if c._is_known]
    story = _Story(given)
    unmatched = _Unmatched(old, new, matches, comparison.notes)
    for x, y in matches:
        if x and y:
            story.tell(pairs[y])
        elif change := unmatched.change(x, y):
            story.tell_unmatched(ActionDiff(x, y, [change], differs=change._is_known))
    story.tell(root, is_root=True)
    _note_code(story.actions, comparison)

    partings = (pair for pair in [*pairs.values(), *([root] if is_action else [])] if pair.parts)
    parting = next((pair.name for pair in partings), None)
    changes = sorted(story.changes, key=lambda change: change.steps[0] != parting)
    changes += _gaps(old, new)
    given, returned = ([c._moved(1, ()) for c in found] for found in (given, root.results))
    return Diff(changes, [], given, returned, parting, story.actions)


def _stands_for_the_run(x: Action | None, y: Action | None, a: ActionTree, b: ActionTree) -> bool:
    """A Flyte 2 root is both an action and the run. It is compared as the run."""
    if x and y:
        return x is a.root and y is b.root
    return (x is a.root and len(a.by_name) > 1) or (y is b.root and len(b.by_name) > 1)


def _pass_keys_on(run: ActionTree, keys: Keys) -> None:
    """A key that names one place of a table serves in all the others."""
    for action, part in itertools.product([*run.by_name.values(), run.root], ("inputs", "outputs")):
        with contextlib.suppress(FlyteNbError):  # the comparison says why
            literals = in_passing(getattr(action._record, part)) or {}
            for name in () if isinstance(literals, ElementInputs) else literals:
                for reference, steps in references_in(literals[name], (name,)):
                    key = keys.at(_path(action.name, action, part, *steps))
                    # A Flyte 2 parent stores a table again to hand it on.
                    may_be_a_copy = not key and part == "inputs"
                    if may_be_a_copy and (edge := run.graph.origin(action.name, steps)):
                        maker = run.by_name[edge.producer]
                        key = keys.at(_path(maker.name, maker, "outputs", *edge.path))
                    if key:
                        keys.by_uri.setdefault(reference.uri, key)


def _path(name: str, action: Action, *steps: Step) -> Steps:
    first = ActionName(name)
    first.task = short_task(action)
    return (first, *steps)


def _gaps(*runs: ActionTree) -> Iterator[Change]:
    for side, run in zip(("first", "second"), runs, strict=True):
        if run.record.is_partial:
            reason = " ".join([f"the {side} run could not be listed whole.", *run.record.notes])
            yield Change((Expression("actions"),), "not compared", detail=reason)


def _note_code(actions: list[ActionDiff], comparison: Comparison) -> None:
    """Other code that gives the same results is no difference."""
    changed = {short_task(each.action) for each in actions if each.code_changed}
    if alike := sorted(changed - {short_task(each.action) for each in actions if each.differs}):
        comparison.notes.add(f"Other code gave the same results in {', '.join(alike)}.")


def _outcome(action: Action) -> str:
    status = action.phase or action.status
    with contextlib.suppress(FlyteNbError):
        if action.status == "failed" and (error := action.error):
            return clipped(f"failed: {tracebacks.headline(error.error.code, error.error.message)}")
    return status


@dataclass(eq=False)
class _Pair:
    """Two actions that are compared. `inputs` has their changes by name."""

    a: Action
    b: Action
    name: str
    comparison: Comparison
    parent: "_Pair | None" = None
    inputs: dict[str, list[Change]] = field(default_factory=dict)
    results: list[Change] = field(default_factory=list)
    has_inputs: bool = True
    sliced: frozenset[str] = frozenset()  # of an element's inputs, those that are its own
    bound: frozenset[str] = frozenset()  # and those that were compared as its map's

    def compare(self) -> "_Pair":
        self.inputs = self._literals("inputs")
        self.results = self._results()
        return self

    def own(self, changes: list[Change]) -> list[Change]:
        """Actions with the same value share one list of changes, whose paths name any of them."""
        return [change._moved(1, self._at()) for change in changes]

    def task(self) -> list[Change]:
        a, b = self.a.task, self.b.task
        return [Change(self._at("task"), "changed", a, b)] if a and b and a != b else []

    @property
    def other_inputs(self) -> list[str] | None:
        inherited = self.parent.inputs if self.parent else {}
        found = self.inputs | {name: inherited[name] for name in self.bound if name in inherited}
        names = [name for name, changes in found.items() if any(c._is_known for c in changes)]
        return names if names or (self.has_inputs and not found) else None

    @property
    def differs(self) -> bool:
        return any(change._is_known for change in self.results)

    @property
    def parts(self) -> bool:
        is_own = not (was_cut_off(self.a) or was_cut_off(self.b))
        return self.differs and self.other_inputs == [] and is_own

    def summary(self, changes: list[Change]) -> ActionDiff:
        old, new = self.a._record.source_digest, self.b._record.source_digest
        code_changed = old != new if old and new else None
        return ActionDiff(self.a, self.b, changes, self.other_inputs, self.differs, code_changed)

    def _at(self, *steps: str) -> Steps:
        return _path(self.name, self.b, *steps)

    def _unknown(self, part: str, reason: str) -> list[Change]:
        return [Change(self._at(part), "not compared", detail=reason)]

    @property
    def _is_one_action(self) -> bool:
        """Opened twice, as from a bucket and a zip. Then what neither side knows is the same."""
        a, b = (
            (x._tree.record.name, x.name, x.started, x._record.stored) for x in (self.a, self.b)
        )
        return a == b

    def _results(self) -> list[Change]:
        a, b = self.a, self.b
        outcomes = {a.status, b.status}
        if outcomes == {"succeeded"}:
            return [c for changes in self._literals("outputs").values() for c in self.own(changes)]
        if outcomes == {"failed"}:
            return self._errors()
        # Files alone do not tell a running task from a killed one.
        vague = [x for x in (a, b) if x.status == "unfinished" and x.phase is None]
        if outcomes == {"unfinished"} and vague:
            is_explained = all(was_cut_off(x) or beneath(x) for x in vague)
            is_unknown = not (is_explained or self._is_one_action)
        else:
            is_unknown = any("failed" in outcomes or x._tree.record.is_partial for x in vague)
        before, after = _outcome(a), _outcome(b)
        if is_unknown:
            reason = "no result was found, so how it ended is not known"
            return [Change(self._at("status"), "not compared", before, after, reason)]
        if before == after or (outcomes == {"unfinished"} and vague):
            return []
        return [Change(self._at("status"), "changed", before, after)]

    def _errors(self) -> list[Change]:
        sides = self.a, self.b
        try:
            before, after = (action.error for action in sides)
        except FlyteNbError as error:
            return self._unknown("error", str(error))
        if before and after:
            old, new = map(_own_names, sides)
            names = old - new, new - old
            return compare_errors(Failure.of(before), Failure.of(after), self._at("error"), names)
        silent = (x for x, error in zip(sides, (before, after), strict=True) if not error)
        is_explained = all(any(y.status == "failed" for y in beneath(x)) for x in silent)
        if is_explained or (self._is_one_action and not (before or after)):
            return []
        return self._unknown("error", "it left no error in one run, or in both")

    def _literals(self, part: str) -> dict[str, list[Change]]:
        """By name, for those that differ. A whole part that is unknown has the empty name."""
        parts = [getattr(action._record, part) for action in (self.a, self.b)]
        try:
            # A map's elements are slices of its lists, which so are worth keeping.
            read = value_of if self.a.kind == "map" else in_passing
            before, after = map(read, parts)
        except FlyteNbError as error:
            return {"": self._unknown(part, str(error))}
        if before is not None and after is not None:
            found = {
                name: self._literal(part, name, before, after)
                for name in self._names(before, after)
            }
            return {name: changes for name, changes in found.items() if changes}
        self.has_inputs &= part != "inputs"
        if before or after:
            return {"": self._unknown(part, "one run does not have them")}
        tree = self.b._tree
        is_offloaded = part == "inputs" and tree.record.has_hashed_names and self.b is tree.root
        is_lost = is_offloaded or any(each and each.note for each in parts)
        if is_lost and before is after is None and not self._is_one_action:
            return {"": self._unknown(part, "neither run has them")}
        return {}

    def _names(self, before: Literals, after: Literals) -> list[str]:
        names = list(dict.fromkeys([*before, *after]))
        if self.parent and isinstance(before, ElementInputs) and isinstance(after, ElementInputs):
            self.sliced = frozenset([*before.sliced, *after.sliced])
            self.bound = frozenset(names) - self.sliced
            return [name for name in names if name in self.sliced]
        return names

    def _literal(self, part: str, name: str, before: Literals, after: Literals) -> list[Change]:
        sides = [{name: side[name]} if name in side else {} for side in (before, after)]

        def compare() -> list[Change]:
            a, b = map(Operand, map(Fields, sides), (self.a._reach, self.b._reach))
            return self.comparison.between(a, b, self._at(part))

        digests = tuple(digest_of(side[name]) if side else None for side in sides)
        key = self.comparison.keys.at(self._at(part, name))
        return self.comparison.once((self.b.task, part, name, key, digests), compare)


def was_cut_off(action: Action) -> bool:
    """A failure stops its neighbours, which is no difference of their own."""
    return action.status == "unfinished" and bool(action._tree.causes)


def _own_names(action: Action) -> set[str]:
    """Those that Flyte puts into paths and pods' names."""
    run = action._tree
    name = run.record.name
    if not run.record.has_hashed_names:  # a Flyte 1 folder's begins with the project and the domain
        return {name, name.split("-", 2)[-1], *re.findall(r"(?<=-)\w{16,}$", name)}
    failed = (each for each in descendants(beneath(action)) if each.status == "failed")
    return {name, action.name, *(each.name for each in itertools.islice(failed, _NAMES))}


class _Unmatched:
    """What to say of the actions that only one run has."""

    def __init__(self, a: ActionTree, b: ActionTree, matches: list[Pair], notes: set[str]) -> None:
        self._a, self._b = a, b
        pairs = [(a.root, b.root), *((x, y) for x, y in matches if x and y)]
        self._partners = dict([*pairs, *((y, x) for x, y in pairs)])
        last = itertools.takewhile(lambda p: not (p[0] and p[1]) or beneath(p[1]), matches[::-1])
        self._trailing = {x or y for x, y in last}
        gone, new = (sum(pair[side] is None for pair in matches) for side in (1, 0))
        hashed = {run.record.has_hashed_names for run in (a, b)}
        self._are_in_doubt = bool(gone and new and len(hashed) > 1)
        if self._are_in_doubt:
            notes.add(
                f"{counted(gone, 'action')} of the first run and {new:,} of the second cannot be "
                "matched: Flyte 1 and Flyte 2 name them differently. Try diff(a[…], b[…])."
            )
        elif hashed == {True} and any(
            x.name != y.name and not (x.task and y.task) for x, y in pairs
        ):
            notes.add(
                "A Flyte 2 bucket has no tasks' names, so actions were matched by their inputs. "
                "Open both runs with remote=flyte to match them by task."
            )

    def change(self, x: Action | None, y: Action | None) -> Change | None:
        """None for what an unmatched or a reused parent already accounts for."""
        action, other = (x, self._b) if x else (y, self._a)
        assert action is not None
        if (counterpart := self._partners.get(action.parent or action._tree.root)) is None:
            return None
        # A bucket does not show a cache hit, nor the children of a launch plan.
        is_opaque = action.parent and counterpart.kind is None and not beneath(counterpart)
        if counterpart.reused or (is_opaque and counterpart.status == "succeeded"):
            return None
        text = " ".join(filter(None, [action.task, action.status]))
        steps, sides = (Expression(action.name),), (text, "") if x else ("", text)
        if self._are_in_doubt or other.record.is_partial or is_opaque:
            return Change(steps, "not compared", *sides, "no match")
        is_after_the_end = action in self._trailing and counterpart.status != "succeeded"
        detail = "the other run stopped before it" if is_after_the_end else ""
        return Change(steps, "removed" if x else "added", *sides, detail)


class _Story:
    """Lists each change where it arises. It is known again by its two sides, wherever it goes."""

    def __init__(self, given: list[Change]) -> None:
        self.changes: list[Change] = []
        self.actions: list[ActionDiff] = []
        self._given = set(map(_signature, given))
        self._made: set[Hashable] = set()  # in results
        self._taken: set[Hashable] = set()  # in inputs
        self._shared: set[int] = set()
        self._above_failures: set[Action] = set()

    def tell_unmatched(self, action: ActionDiff) -> None:
        self.changes += action.changes
        self.actions.append(action)

    def tell(self, pair: _Pair, *, is_root: bool = False) -> None:
        is_parent = bool(beneath(pair.a) or beneath(pair.b))
        task = [] if is_root and is_parent else pair.task()
        inputs = [c for name in pair.inputs for c in self._new_inputs(pair, name, is_parent)]
        results = [c for c in pair.results if not (is_parent and self._is_handed_on(pair, c))]
        self._taken.update(map(_signature, inputs))
        self._made.update(map(_signature, results))
        if any(change.steps[1] != "outputs" for change in pair.results):
            self._above_failures.update(
                [*ancestors(pair.b), pair.b._tree.root] if not is_root else ()
            )
        self.changes += [*task, *inputs, *results]
        arising = [change for change in inputs if _signature(change) not in self._given]
        self.actions.append(pair.summary([*task, *arising, *results]))

    def _new_inputs(self, pair: _Pair, name: str, is_parent: bool) -> list[Change]:
        changes = pair.inputs[name]
        bindings = pair.b._record.input_bindings
        in_dynamic = any(above.kind == "dynamic" for above in ancestors(pair.b))
        is_constant = bindings is not None and not (bindings.get(name) or in_dynamic or is_parent)
        if not name or is_constant:
            return pair.own(changes)
        is_own = name in pair.sliced  # two elements may happen to change alike
        if id(changes) in self._shared and not is_own:
            return []
        self._shared.add(id(changes))
        told = [self._made] if is_own else [self._made, self._taken]
        return pair.own([c for c in changes if not any(_signature(c) in each for each in told)])

    def _is_handed_on(self, pair: _Pair, change: Change) -> bool:
        if change.steps[1:] == ("outputs",):
            return False
        if change.steps[1] != "outputs" and pair.b.kind != "task":  # which may raise its own error
            return pair.b in self._above_failures
        return _signature(change) in self._made


def _signature(change: Change) -> Hashable:
    return change.kind, change.before, change.after, change.detail, change.lines, repr(change.table)
