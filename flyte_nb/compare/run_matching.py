"""Which action of one run is which of another."""

import contextlib
import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError
from flyte_nb.runs.records import in_passing
from flyte_nb.runs.run import Action, ActionTree, Run, short_task
from flyte_nb.wire.pb import Literal

Pair = tuple[Action | None, Action | None]
_Key = Callable[[Action], Hashable]


def match_actions(a: Run, b: Run) -> list[Pair]:
    """Every action of both runs once, beside its counterpart or None.

    Actions match by task. Several calls of one task are told apart by their edges, then by their
    values, and only then by their order. Where a source has no tasks' names, the names of the
    inputs stand in for them. The pairs are in running order, each after those that it called.
    """
    later = counterparts(a._tree, b._tree)
    earlier = {after: before for before, after in later.items()}
    gone: dict[Action | None, list[Pair]] = defaultdict(list)  # by the pair that they follow
    last = None
    for action in _children_first(a._tree.tops, a._tree.root):
        if action in later:
            last = later[action]
        else:
            gone[last].append((action, None))
    pairs = gone[None]
    for action in _children_first(b._tree.tops, b._tree.root):
        pairs += [(earlier.get(action), action), *gone[action]]
    return pairs


def counterparts(a: ActionTree, b: ActionTree) -> dict[Action, Action]:
    return _Matcher(a, b).match()


def digest_of(literal: Literal) -> bytes:
    return hashlib.sha256(literal.SerializeToString(deterministic=True)).digest()


def _children_first(actions: Sequence[Action], root: Action) -> Iterable[Action]:
    """In a Flyte 2 bucket, the root's children stand beside it."""
    for action in sorted(actions, key=lambda action: action is root):
        yield from _children_first(action.children, root)
        yield action


def beneath(action: Action) -> list[Action]:
    tree = action._tree
    others = [top for top in tree.tops if top is not action] if action is tree.root else []
    return [*action.children, *others]


def _steps_of(run: ActionTree) -> list[Action]:
    """What the run itself called; or its only action."""
    return beneath(run.root) or run.tops


def _has_tasks(run: ActionTree) -> bool:
    return any(action.task for action in run.by_name.values())


def _grouped(actions: Iterable[Action], key: _Key) -> dict[Hashable, list[Action]]:
    groups = defaultdict(list)
    for action in actions:
        groups[key(action)].append(action)
    return groups


def _digests(part: str, action: Action) -> dict[str, bytes]:
    with contextlib.suppress(FlyteNbError):  # the comparison says why
        literals = in_passing(getattr(action._record, part)) or {}
        return {name: digest_of(literal) for name, literal in literals.items()}
    return {}


class _Matcher:
    def __init__(self, a: ActionTree, b: ActionTree) -> None:
        self._a, self._b = a, b
        self._has_tasks = _has_tasks(a) and _has_tasks(b)
        self._are_hashed = a.record.has_hashed_names, b.record.has_hashed_names
        self._later: dict[Action, Action] = {}
        self._taken: set[Action] = set()
        self._digests = functools.cache(_digests)

    def match(self) -> dict[Action, Action]:
        a, b = self._a, self._b
        if not self._has_tasks and len(set(self._are_hashed)) > 1:
            return {}
        if a.root in a.tops and b.root in b.tops:
            self._pair(a.root, b.root)
        if all(self._are_hashed):  # such a name is a hash of the task and its inputs
            self._pair_by(_name, list(a.by_name.values()), list(b.by_name.values()))
        self._siblings(_steps_of(a), _steps_of(b))
        if self._has_tasks:  # a step may have moved into a subworkflow, or out of one
            self._siblings(*(self._strays(run) for run in (a, b)))
        return self._later

    def _strays(self, run: ActionTree) -> list[Action]:
        """Without those that are missing from the other run only because it reused their parent."""
        partners = self._later | {after: before for before, after in self._later.items()}

        def may_have_moved(action: Action) -> bool:
            if (parent := action.parent) is None:
                return action is not run.root
            if action.kind == "element":
                return False
            return not partners[parent].reused if parent in partners else may_have_moved(parent)

        return list(filter(may_have_moved, self._free(run.by_name.values())))

    def _free(self, actions: Iterable[Action]) -> list[Action]:
        return [x for x in actions if x not in self._later and x not in self._taken]

    def _pair(self, a: Action, b: Action) -> None:
        self._later[a] = b
        self._taken.add(b)

    def _pair_by(
        self, key: _Key, a: list[Action], b: list[Action], *, only_unique: bool = True
    ) -> None:
        later = _grouped(self._free(b), key)
        for value, old in _grouped(self._free(a), key).items():
            new = later.get(value, [])
            if not only_unique or len(old) == len(new) == 1:
                for pair in zip(old, new, strict=False):
                    self._pair(*pair)

    def _siblings(self, a: list[Action], b: list[Action]) -> None:
        if any(action._record.index is not None for action in a):
            self._pair_by(lambda action: action._record.index, a, b)
        elif self._free(a) and self._free(b):
            self._by_label(a, b)
        for action in a:
            if partner := self._later.get(action):
                self._siblings(action.children, partner.children)

    def _by_label(self, a: list[Action], b: list[Action]) -> None:
        free = self._free([*a, *b])
        labels = dict(zip(free, concurrently(self._label, free), strict=True))
        are_positions = not (self._has_tasks or any(self._are_hashed))
        if are_positions:
            old, new = ({(x.name, labels[x]) for x in side} for side in (a, b))
            if old == new:
                self._pair_by(_name, a, b)
        later = _grouped(self._free(b), labels.__getitem__)
        for label, calls in _grouped(self._free(a), labels.__getitem__).items():
            self._calls(calls, later.get(label, []))
        if are_positions:  # its inputs were renamed, or cannot be read
            self._pair_by(_name, a, b)

    def _label(self, action: Action) -> Hashable:
        if self._has_tasks and action.task:
            return short_task(action), action.kind == "map"
        return frozenset(self._digests("inputs", action))

    def _calls(self, a: list[Action], b: list[Action]) -> None:
        """Concurrent calls start in any order, and an inserted call moves all later ones."""

        def values(*parts: str) -> _Key:
            return self._shared_values(self._free(a), self._free(b), parts)

        def both(first: _Key, second: _Key) -> _Key:
            return lambda action: (first(action), second(action))

        is_declared = all(action._record.input_bindings is not None for action in (*a, *b))
        keys: list[Callable[[], _Key]] = [
            lambda: values("inputs", "outputs"),
            lambda: values("inputs"),
            lambda: self._edges,
        ]
        if is_declared:
            keys[:0] = [lambda: self._edges, lambda: both(self._edges, values("inputs", "outputs"))]
        for make_key in keys:
            old, new = self._free(a), self._free(b)
            if old and new and len(old) + len(new) > 2:
                self._pair_by(make_key(), old, new)
        if len(self._free(a)) > 1 and len(self._free(b)) > 1:
            self._pair_by(values("inputs"), a, b, only_unique=False)
        self._pair_by(lambda _: None, a, b, only_unique=False)

    def _shared_values(self, a: list[Action], b: list[Action], parts: Sequence[str]) -> _Key:
        """Of an action's values, those that both runs have. A stored table's URI is never one."""

        def values(action: Action) -> set[Hashable]:
            return {(part, *each) for part in parts for each in self._digests(part, action).items()}

        old, new = (set[Hashable]().union(*concurrently(values, side)) for side in (a, b))
        shared = old & new
        return lambda action: frozenset(values(action) & shared)

    def _edges(self, action: Action) -> Hashable:
        """Where each input comes from, in words that are the same in both runs."""

        def producer(name: str) -> Hashable:
            found = action._tree.by_name[name]
            found = self._later.get(found, found)
            return found if found in self._taken else short_task(found)

        edges = action._tree.graph.edges(action.name)
        bound = (action._record.input_bindings or {}).items()
        return frozenset(
            [
                *((edge.place, producer(edge.producer), edge.path) for edge in edges),
                *((name, each.path) for name, all_ in bound for each in all_ if each.node is None),
            ]
        )


def _name(action: Action) -> str:
    return action.name
