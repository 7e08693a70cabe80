"""Which action of one run is which of another."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError
from flyte_nb.runs.run import Action, ActionTree


def match(a: ActionTree, b: ActionTree) -> dict[Action, Action]:
    """By name. A Flyte 2 name hashes the inputs, so those that are left go by task and order."""
    pairs = {action: b.by_name[name] for name, action in a.by_name.items() if name in b.by_name}
    if a.record.has_hashed_names and b.record.has_hashed_names:
        _match_siblings(a.tops, b.tops, pairs)
        for action in a.by_name.values():  # each comes before its children
            if action in pairs:
                _match_siblings(action.children, pairs[action].children, pairs)
    return pairs


def _match_siblings(a: Sequence[Action], b: Sequence[Action], pairs: dict[Action, Action]) -> None:
    taken = {pairs[action] for action in a if action in pairs}
    later = _grouped([action for action in b if action not in taken], _task)
    for task, calls in _grouped([action for action in a if action not in pairs], _task).items():
        if task is not None and (others := later.get(task)):
            pairs.update(_match_calls(calls, others))


def _match_calls(a: list[Action], b: list[Action]) -> dict[Action, Action]:
    """Concurrent calls of one task start in any order, so equal inputs count before order does."""
    pairs: dict[Action, Action] = {}
    if len(a) > 1 or len(b) > 1:
        inputs = dict(zip([*a, *b], concurrently(_inputs, [*a, *b]), strict=True))
        later = _grouped(b, inputs.__getitem__)
        for key, calls in _grouped(a, inputs.__getitem__).items():
            pairs.update(zip(calls, later.get(key, ()), strict=False))
    taken = set(pairs.values())
    rest = (action for action in b if action not in taken)
    return pairs | dict(zip([action for action in a if action not in pairs], rest, strict=False))


def _grouped(
    actions: list[Action], key: Callable[[Action], Hashable]
) -> dict[object, list[Action]]:
    groups: dict[object, list[Action]] = defaultdict(list)
    for action in actions:
        groups[key(action)].append(action)
    return groups


def _task(action: Action) -> str | None:
    return action.task


def _inputs(action: Action) -> Hashable:
    with contextlib.suppress(FlyteNbError):
        literals = (action.inputs or {}).items()
        return frozenset(
            (name, item.SerializeToString(deterministic=True)) for name, item in literals
        )
    return action
