"""Which action of an earlier run a call of today's code is."""

import collections
import contextlib
import copy
import functools
import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from flyte_nb.compare.diffs import diff
from flyte_nb.compare.run_matching import digest_of
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError, InvalidArgumentError
from flyte_nb.literals.literals import Literals
from flyte_nb.runs import tasks
from flyte_nb.runs.fingerprints import DataIndex, fingerprint
from flyte_nb.runs.run import Action, Run
from flyte_nb.storage import access
from flyte_nb.storage.access import Reach
from flyte_nb.tree.contents import fetch_offloaded
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import relocate
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Literal

_WITH_NAMES = "Open the run with remote=, which gives its tasks' names"


class TaskCall(NamedTuple):
    task: Any
    place: str  # its node, as Flyte 1 names it
    parent: Action | None  # what its caller was
    is_map: bool
    inputs: Document
    reach: Reach  # the run's, and that of the inputs


class _Value(NamedTuple):
    """`shape` leaves out where the value's data is, so equal values have equal shapes."""

    literal: Literal
    shape: bytes
    references: tuple[Reference, ...]


class Matcher:
    """Gives out each action once, to a call with equal inputs. Safe in any thread.

    It refuses at once what it could not match later. `called` is what `root` calls.
    """

    def __init__(self, run: Run, root: Any, called: Sequence[Any], redone: Sequence[Any]) -> None:
        self._run, self._lock = run, threading.RLock()
        self._actions = [a for a in run.values() if a.kind not in ("workflow", "branch")]
        self._called = [each for each in (root, *called) if not tasks.is_workflow(each)]
        self._by_task = collections.defaultdict(list)
        for action in self._actions:
            self._by_task[action.task].append(action)
        self._by_place = {_plain(action.name): action for action in self._actions}
        self._taken: set[Action] = set()
        self._values: dict[bytes, _Value] = {}
        self._verdicts: dict[tuple[int, int], bool] = {}
        self._indexes: dict[Hashable, tuple[set[str], DataIndex[Action]]] = {}
        self._owners: dict[Action, Any] = {}
        self._alike = functools.cache(self._by_shape)
        self._reference = functools.cache(self._reference_at)
        self._recorded_name = functools.cache(self._name_in_run)
        self.has_names = any(self._by_task)
        if self.has_names:
            for task in self._called:
                self._recorded_name(tasks.task_name(task))
        elif run._tree.record.has_hashed_names:
            _prefetch(self._actions)
            for task in called:
                self._fitting(task, self._actions)
        elif tasks.is_workflow(root):
            self._check_nodes(root, "", redone)

    def take(self, call: TaskCall) -> Action | None:
        """The action that this call was, whether or not it succeeded."""
        with self._lock, access.restricted_to(call.reach):
            given = {name: self._value(each) for name, each in call.inputs.literals.items()}
            in_place = self._by_place.get(_plain(call.place))
            if self.has_names or self._run._tree.record.has_hashed_names:
                candidates = self._candidates(call, given)
                candidates.sort(key=lambda a: (a is not in_place, a.parent is not call.parent))
            else:
                candidates = [in_place] if in_place and in_place not in self._taken else []
            for action in self._likeliest(candidates, given):
                if self._has_inputs(action, given, call):
                    self._taken.add(action)
                    return action
            return None

    def withhold(self, action: Action) -> None:
        """It has been reused with its parent."""
        self._taken.add(action)

    def _candidates(self, call: TaskCall, given: dict[str, _Value]) -> list[Action]:
        name = self._recorded_name(tasks.task_name(call.task)) if self.has_names else None
        if self.has_names and name is None:
            return []
        found = self._alike(name, call.is_map).get(_shape(given), [])
        if not self.has_names:
            found = self._fitting(call.task, found)
        return [action for action in found if action not in self._taken]

    def _by_shape(self, name: str | None, is_map: bool) -> dict[Hashable, list[Action]]:
        actions = [action for action in self._by_task[name] if (action.kind == "map") == is_map]
        _prefetch(actions)
        found = collections.defaultdict(list)
        for action in actions:
            if (inputs := part_of(action, "inputs")) is not None:
                found[_shape({n: self._value(each) for n, each in inputs.items()})].append(action)
        return found

    def _likeliest(self, candidates: list[Action], given: dict[str, _Value]) -> Iterator[Action]:
        """Spares comparing each element of a map over files with every other."""
        yield from candidates[:1]
        others = candidates[1:]
        for name, value in given.items():
            for position, wanted in enumerate(value.references if others[1:] else ()):
                places = collections.defaultdict(list)
                for action in others:
                    reference = self._reference(action, name, position)
                    places[reference.uri].append((reference, action))
                if wanted.uri not in places:
                    known, index = self._indexes.get((name, position), (set(), None))
                    if index is None or not known >= places.keys():
                        index = DataIndex(places, None)
                        self._indexes[name, position] = set(places), index
                    alike = set(index.places_of(wanted))
                else:
                    alike = {action for _, action in places[wanted.uri]}
                others = [action for action in others if action in alike]
        yield from others

    def _reference_at(self, action: Action, name: str, position: int) -> Reference:
        return self._value(part_of(action, "inputs")[name]).references[position]

    def _has_inputs(self, action: Action, given: dict[str, _Value], call: TaskCall) -> bool:
        inputs = part_of(action, "inputs")
        if inputs is None or inputs.keys() != given.keys():
            return False
        # A saved run has no custom context, which is not the same as having had none.
        context = call.inputs.context
        if any(context.get(k) != v for k, v in inputs._context.items() if not k.startswith("_")):
            return False

        def is_equal(name: str) -> bool:
            readings = filter(None, [inputs[name], inputs._other_reading(name)])
            return any(self._are_equal(self._value(r), given[name], call.reach) for r in readings)

        return all(map(is_equal, given))

    def _are_equal(self, recorded: _Value, given: _Value, reach: Reach) -> bool:
        if recorded is given:
            return True
        if recorded.shape != given.shape or not recorded.shape:
            return False
        if recorded.references == given.references:
            return True
        if (key := (id(recorded), id(given))) not in self._verdicts:
            before = Literals(Document.of([("input", recorded.literal)]), reach=reach)
            after = Literals(Document.of([("input", given.literal)]), reach=reach)
            self._verdicts[key] = not diff(before, after)
        return self._verdicts[key]

    def _value(self, literal: Literal) -> _Value:
        """Each is opened once, though a map's elements all have it."""
        key = digest_of(literal)
        if key not in self._values:
            found = {}

            def anywhere(reference: Reference, path: Any) -> str:
                found[repr(path)] = reference
                return "/data"

            try:
                relocate(placeless := copy.copy(fetch_offloaded(literal)), anywhere)
                shape = fingerprint(placeless, None).key
            except FlyteNbError:
                shape, found = b"", {}
            self._values[key] = _Value(literal, shape, tuple(found[at] for at in sorted(found)))
        return self._values[key]

    def _name_in_run(self, name: str) -> str | None:
        """A task that is defined anew in a cell keeps only the last part of its name."""
        if name in self._by_task:
            return name
        today = {
            n for n in map(tasks.task_name, self._called) if tasks.short(n) == tasks.short(name)
        }
        known = [n for n in self._by_task if n and tasks.short(n) == tasks.short(name)]
        rivals = today - {name}
        free = [n for n in known if not any(tasks.is_same_name(n, rival) for rival in rivals)]
        if len(close := [n for n in free if tasks.is_same_name(n, name)]) == 1:
            return close[0]
        homeless = [r for r in rivals if not any(tasks.is_same_name(n, r) for n in known)]
        if free[1:] or (free and homeless):
            raise InvalidArgumentError(
                f"cannot tell which of the run's tasks ({', '.join(sorted(free))}) is which of "
                f"today's ({', '.join(sorted([name, *homeless]))}); give them their earlier names"
            )
        return next(iter(free), None)

    def _fitting(self, task: Any, among: Sequence[Action]) -> list[Action]:
        """A Flyte 2 bucket shows of a task only its signature, which must be today's one task's."""
        names, code = tasks.input_names(task), tasks.code_of(task)
        fitting = [
            action
            for action in among
            if action is not self._run._tree.root
            and (inputs := part_of(action, "inputs")) is not None
            and inputs.keys() == names
        ]
        for action in fitting:
            other = self._owners.setdefault(action, task)
            if action.status == "succeeded" and tasks.code_of(other) is not code:
                raise InvalidArgumentError(
                    f"cannot tell whether {action.name} is {tasks.task_name(other)} or "
                    f"{tasks.task_name(task)}: a bucket has no tasks' names, and their inputs are "
                    f"named alike. {_WITH_NAMES}"
                )
        return fitting

    def _check_nodes(self, workflow: Any, prefix: str, redone: Sequence[Any]) -> None:
        """A Flyte 1 bucket has only nodes' ids, which shift when a workflow is edited."""
        workflow.compile()
        nodes = {prefix + node.id: node.flyte_entity for node in workflow.nodes}
        parent = self._run.get(prefix[:-1]) if prefix else None
        actions = parent.children if parent else [] if prefix else self._run._tree.tops
        handler = getattr(workflow.failure_node, "id", None)
        _prefetch(actions)
        for action in actions:
            entity = nodes.get(action.name)
            if action.name == f"{prefix}{handler}" or (entity and not tasks.sdk_of(entity)):
                continue
            if entity and tasks.is_workflow(entity) and action.kind != "task":
                self._check_nodes(tasks.inner(entity), f"{action.name}/", redone)
            elif entity is None or not _could_be(action, entity, redone):
                today = f"is {tasks.task_name(entity)}" if entity else "has none"
                raise InvalidArgumentError(
                    f"cannot tell which action each task is: a bucket has no tasks' names, and the "
                    f"run's {action.name} does not fit today's {workflow.name}, where that node "
                    f"{today}. {_WITH_NAMES}, or put the task in redo= if it has only changed"
                )


def _could_be(action: Action, task: Any, redone: Sequence[Any]) -> bool:
    if any(tasks.short(tasks.task_name(task)) == tasks.short(tasks.task_name(r)) for r in redone):
        return True
    inputs, error = part_of(action, "inputs"), part_of(action, "error")
    if inputs is not None and inputs.keys() != tasks.input_names(task):
        return False
    # A traceback names the function that failed.
    told, name = error.error.message if error else "", getattr(tasks.code_of(task), "__name__", "")
    return bool(action.children) or 'File "' not in told or name in told


def part_of(action: Action, name: str) -> Any:
    """None also for what cannot be read."""
    with contextlib.suppress(FlyteNbError):
        return getattr(action, name)
    return None


def _prefetch(actions: Sequence[Action]) -> None:
    def read(action: Action) -> None:
        part_of(action, "inputs")
        if action.status == "succeeded":
            part_of(action, "outputs")

    concurrently(read, actions)


def _shape(values: dict[str, _Value]) -> Hashable:
    return frozenset((name, value.shape) for name, value in values.items())


def _plain(place: str) -> str:
    """A cluster names a dynamic task's grandchildren ``dn0``, and a local run ``n0``."""
    return place.replace("/dn", "/n")
