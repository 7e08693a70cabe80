"""What sets failed actions apart from the others of their map: their inputs, or their size."""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from flyte_nb import tracebacks
from flyte_nb.compare.profiles import column_of
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.debug.explanation.data import list_data
from flyte_nb.debug.explanation.findings import Clue, Rows, Tie
from flyte_nb.debug.explanation.lineage import Lineage, label_of
from flyte_nb.errors import FlyteNbError
from flyte_nb.runs import frames
from flyte_nb.runs.run import Action
from flyte_nb.storage import resolver, transfer
from flyte_nb.tree.contents import Items, open_node
from flyte_nb.tree.references import Reference
from flyte_nb.wire.inline_pickles import InlinePickle
from flyte_nb.wording import counted, size_text, value_text

_BY_CHANCE = 0.05
_FEW_SETS = 40  # in so small a map, the reader can judge a bound
_MUCH_LARGER = 3
_SIBLINGS_MEASURED = 30
_Cells = Mapping[str, Any]


def map_of(action: Action) -> tuple[Action, Sequence[Action]]:
    """The map that it is or belongs to, with its elements. Calls of one task count as a map."""
    if action.kind == "map":
        return action, action.children
    whole = action._tree.group_of.get(action) or action.parent
    if whole is None or whole.kind == "map":
        return whole or action, whole.children if whole else []
    return action, [each for each in whole.children if action.task and each.task == action.task]


class _Condition(NamedTuple):
    path: str
    operator: str
    operand: Any

    def holds(self, cells: _Cells) -> bool:
        cell = cells.get(self.path)
        if self.operator == "=":
            return self.path in cells and repr(cell) == repr(self.operand)
        return _is_number(cell) and (
            cell >= self.operand if self.operator == "≥" else cell <= self.operand
        )

    def __str__(self) -> str:
        name = self.path.removeprefix("inputs.")
        is_word = isinstance(self.operand, str) and self.operand.replace("-", "_").isidentifier()
        return f"{name} {self.operator} {self.operand if is_word else value_text(self.operand, 40)}"


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float) and cell == cell


def separation(whole: Action, elements: Sequence[Action], is_cause: bool) -> Clue | str | None:
    """What the failed elements share and the others lack; or else a note that nothing does."""
    failed = [each.name for each in elements if each.status == "failed"]
    others = [each.name for each in elements if each.status == "succeeded"]
    if not (failed and others):
        return None
    rows = frames.element_rows([each._record for each in elements])
    passed = [rows[name] for name in others]
    error = (rows[failed[0]]["error"] or "").partition(":")[0]
    alike = [name for name in failed if (rows[name]["error"] or "").partition(":")[0] == error]
    for names in (failed, alike):
        if conditions := _separating([rows[name] for name in names], passed):
            break
    else:
        return (
            f"Nothing in their scalar inputs separates the {counted(len(failed), 'failed element')}"
            f" of {_label(whole)} from the {len(others):,} that succeeded."
        )
    is_whole = len(names) + len(others) == len(elements)
    text = (
        f"{len(names):,} of {len(elements):,} elements of {_label(whole)} failed"
        f"{'' if names is failed else f' with {error}'}: "
        f"{f'all {len(names):,} have' if names[1:] else 'it has'} "
        f"{' and '.join(map(str, conditions))}; none of the "
        f"{f'other {len(others):,}' if is_whole else f'{len(others):,} that succeeded'} has "
        f"{'both' if conditions[1:] else 'that'}"
    )
    columns = dict.fromkeys(path for name in names for path in rows[name])
    cells = {path: column_of([rows[name].get(path) for name in names]) for path in columns}
    data = list_data(pa.table({"action": names} | cells))
    return Clue(
        kind="elements",
        tie=(Tie.DECISIVE if is_cause else Tie.FAIR) if names[1:] else Tie.WEAK,
        action=whole,
        path=conditions[0].path,
        text=text,
        rows=Rows(data, "action", len(names), range(len(names))),
    )


def _label(whole: Action) -> str:
    task = whole.task or next((each.task for each in whole.children if each.task), None)
    return f"`{(task or whole.name).rpartition('.')[2]}`"


def _separating(failed: Sequence[_Cells], passed: Sequence[_Cells]) -> Sequence[_Condition]:
    """The simplest one or two conditions that hold for just the failed elements."""
    conditions = list(_shared_by(failed))
    others = {c: {n for n, cells in enumerate(passed) if c.holds(cells)} for c in conditions}
    conditions = [each for each in conditions if len(others[each]) < len(passed)]
    rules = [[each] for each in conditions if not others[each]] or [
        [a, b] for a, b in itertools.combinations(conditions, 2) if not others[a] & others[b]
    ]
    # Any seed sets a single element apart, and a zero or a None says more.
    rules.sort(key=lambda rule: sum(each.operand not in (0, None, "") for each in rule))
    sets = math.comb(len(failed) + len(passed), len(failed))
    for rule in sorted(rules, key=lambda rule: sum(each.operator != "=" for each in rule)):
        # With free bounds, about this many sets of as many elements would have had such a rule.
        bounds = sum(each.operator != "=" for each in rule)
        lucky = 2**bounds * (len(failed) if rule[1:] else 1)
        if not bounds or lucky <= _BY_CHANCE * sets or (not rule[1:] and sets < _FEW_SETS):
            return rule
    return ()


def _shared_by(failed: Sequence[_Cells]) -> Iterator[_Condition]:
    for path in (path for path in failed[0] if path.startswith("inputs.")):
        cells: list[Any] = [each.get(path) for each in failed]
        if all((equal := _Condition(path, "=", cells[0])).holds(each) for each in failed):
            yield equal
        elif all(map(_is_number, cells)):
            yield _Condition(path, "≥", min(cells))
            yield _Condition(path, "≤", max(cells))


def was_killed(action: Action) -> bool:
    with contextlib.suppress(FlyteNbError):
        if document := action.error:
            code, message = document.error.code, document.error.message
            said = tracebacks.headline(code, message)
            is_memory = any(word in said for word in ("OOM", "MemoryError", "Timeout"))
            return is_memory or tracebacks.is_killed(message) or action.phase == "timed out"
    return action.status != "succeeded"


def oversized(lineage: Lineage) -> Iterator[Clue]:
    """A killed task's inputs beside the largest of its siblings', or beside the baseline's."""
    target = lineage.target
    siblings = [each for each in map_of(target)[1] if each.status == "succeeded"]
    step = max(len(siblings) // _SIBLINGS_MEASURED, 1)
    siblings = siblings[::step]
    peers = {f"the most among {counted(len(siblings), 'sibling')} that succeeded is": siblings}
    if baseline := lineage.counterparts.get(target):
        peers["the baseline has"] = [baseline]
    own = _sizes(lineage, target)
    for whose, actions in peers.items():
        usual = concurrently(lambda each: _sizes(lineage, each), actions)
        for (path, unit), size in own.items():
            largest = max(
                (sizes[path, unit] for sizes in usual if (path, unit) in sizes), default=0
            )
            if 0 < largest * _MUCH_LARGER <= size:
                amounts = [_amount(each, unit) for each in (size, largest)]
                text = (
                    f"{label_of(target)} was given {size / largest:,.0f} times as much in "
                    f"`{path.removeprefix('inputs.')}`: {amounts[0]}, where {whose} {amounts[1]}"
                )
                tie = Tie.DECISIVE if unit else Tie.WEAK  # a number may be a size, or only a seed
                yield Clue(kind="size", tie=tie, action=target, path=path, text=text)


def _sizes(lineage: Lineage, action: Action) -> dict[tuple[str, str], int]:
    """By path and unit."""
    sizes = {}
    for value in lineage.catalogue.at(action, ("inputs",)):
        if isinstance(content := open_node(value.node), Items):
            sizes[value.path, "row"] = len(content.nodes)  # which spares opening its members
            continue
        if value.data.kind in ("table", "list"):
            sizes[value.path, "row"] = value.data.rows
        if isinstance(content, Reference | InlinePickle):
            sizes[value.path, "byte"] = value.reading(functools.partial(_bytes_in, content)) or 0
        for name, cell in value.data.cells.items():
            path = ".".join(filter(None, [value.path, name]))
            if type(cell) is int:
                sizes[path, ""] = cell
    return sizes


def _bytes_in(content: Reference | InlinePickle) -> int:
    if isinstance(content, InlinePickle):
        return len(content.data)
    return sum(file.size for file in transfer.files_at(resolver.locate(content.uri)))


def _amount(size: int, unit: str) -> str:
    return size_text(size) if unit == "byte" else counted(size, unit) if unit else f"{size:,}"
