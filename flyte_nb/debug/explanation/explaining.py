"""Walking upstream from a failure, with every search, and saying what was looked at."""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from flyte_nb import tracebacks
from flyte_nb.compare import run_matching
from flyte_nb.debug.explanation import drift, row_counts, siblings
from flyte_nb.debug.explanation.findings import Clue, Explanation, Tie, ranked
from flyte_nb.debug.explanation.gaps import GapSearch
from flyte_nb.debug.explanation.lineage import Lineage, label_of
from flyte_nb.debug.explanation.quotes import QuoteSearch, quotes_in, retypings
from flyte_nb.errors import FlyteNbError, InvalidArgumentError, entry_point
from flyte_nb.paths import format_path
from flyte_nb.runs.opening import open_run
from flyte_nb.runs.run import Action, ActionTree, descendants
from flyte_nb.storage import access
from flyte_nb.wording import counted, listed

_LISTED = 4
_SUSPECTS = 100


@entry_point
def explain(run_or_action: Any, *, baseline: Any = None) -> Explanation:
    """Follow a failure upstream, to the step and the rows where its data first went wrong.

    It reads the values that passed between the steps, and runs none of your code.

    Args:
        run_or_action: A run, a place that `open_run` opens, or one action. The walk starts at the
            cause of the failure, or at the outputs if nothing failed.
        baseline: A good run of the same workflow on other data. What it has too is no finding,
            and what moved far from it is one.

    Example:
        >>> report = fnb.explain(run, baseline=runs.last_good(run))  # doctest: +SKIP
        >>> report.findings[0].rows()  # doctest: +SKIP
    """
    target = _target(run_or_action)
    usual = None if baseline is None else _tree_of(baseline)
    lineage = Lineage(target, {} if usual is None else _counterparts(target._tree, usual))
    error, notes = _error_of(target), list[str]()
    gaps = GapSearch(lineage, error)
    clues = [
        *(siblings.oversized(lineage) if siblings.was_killed(target) else ()),
        *_of_maps(lineage, notes),
        *_of_quotes(lineage, error),
        *retypings(lineage, error),
        *row_counts.emptiness(lineage, bool(error)),
        *row_counts.fan_outs(lineage),
    ]
    if usual:  # first, because it reads all the columns that the search for gaps will want
        clues += drift.moves(lineage)
    clues += gaps.clues()
    findings, more = ranked(_worth_saying(clues, gaps), lineage)
    if more:
        notes.append(f"{counted(more, 'weaker finding')} left out.")
    notes += gaps.notes()
    if usual and usual.root.status != "succeeded":
        notes.append(f"The baseline {usual.record.name} did not succeed either.")
    notes += [*list(lineage.doubts.values())[:_LISTED], *_coverage(lineage, usual)]
    return Explanation(target.name, findings, notes, target, usual is not None)


def suspected_rows(action: Action) -> dict[str, list[int]]:
    """By input, the rows of the likeliest finding among the action's own values."""
    lineage, error = Lineage(action, {}, alone=True), _error_of(action)
    clues = [*_of_quotes(lineage, error), *GapSearch(lineage, error or "NaN").clues()]
    for clue in sorted(clues, key=lambda clue: -clue.tie):
        if rows := clue.rows:
            numbers = rows.data.rows_of(rows.column, rows.first[:_SUSPECTS]).tolist()
            given = lineage.catalogue.at(action, ("inputs",))
            alike = (value for value in given if value.data.rows == rows.data.rows)
            return {format_path(value.steps[1:]): numbers for value in alike}
    return {}


def _worth_saying(clues: Sequence[Clue], gaps: GapSearch) -> Iterator[Clue]:
    is_clear = any(clue.tie >= Tie.FAIR for clue in clues)
    for clue in clues:
        is_stray = clue.kind == "gap" and clue.tie < Tie.FAIR and is_clear
        is_inherited = clue.kind == "nulls" and (clue.value, clue.column) in gaps.followed
        if not (is_stray or is_inherited):
            yield clue


def _tree_of(thing: Any) -> ActionTree:
    return (thing if isinstance(thing, Action) else open_run(thing))._tree


def _target(thing: Any) -> Action:
    """Of a failed parent, the failure beneath it that brought it down."""
    tree = _tree_of(thing)
    if not isinstance(thing, Action) or thing is tree.root:
        return tree.culprit or tree.root
    beneath = set(descendants(thing.children))
    return next((cause for cause in tree.causes if cause in beneath), thing)


def _counterparts(tree: ActionTree, usual: ActionTree) -> dict[Action, Action]:
    pairs = run_matching.counterparts(tree, usual)
    if tree.by_name.keys() - {tree.root.name} and not pairs.keys() - {tree.root}:
        raise InvalidArgumentError(
            f"the baseline {usual.record.name} has none of the steps of {tree.record.name}"
        )
    return {tree.root: usual.root} | pairs


def _error_of(action: Action) -> str:
    """The types and messages of its exceptions, the last first. Empty if it did not fail."""
    with contextlib.suppress(FlyteNbError):
        if document := action.error:
            chain = tracebacks.exceptions(document.error.code, document.error.message)
            return "\n".join(f"{each.type}: {each.message}" for each in reversed(chain))[:4000]
    return "" if action.status == "succeeded" else action.status


def _of_quotes(lineage: Lineage, error: str) -> Iterator[Clue]:
    for quote in quotes_in(error):
        yield from QuoteSearch(lineage, error, quote).clues()


def _of_maps(lineage: Lineage, notes: list[str]) -> Iterator[Clue]:
    """The target's own map, and those upstream whose failures were tolerated."""
    target, steps = lineage.target, {value.action for value in lineage.values}
    seen: set[Action] = set()
    for action in [target, *target._tree.tolerated]:
        if action in seen:
            continue
        whole, elements = siblings.map_of(action)
        seen.update(elements)
        if action is not target and steps.isdisjoint(elements):
            continue
        with access.restricted_by_default(whole._reach):
            found = siblings.separation(whole, elements, is_cause=action is target)
        if isinstance(found, Clue):
            yield found
        elif found:
            notes.append(found)


def _coverage(lineage: Lineage, usual: ActionTree | None) -> Iterator[str]:
    values = lineage.values
    twins = [twin for value in values if (twin := lineage.twin(value, even_opaque=True))]
    unread = lineage.catalogue.unread | {
        f"{whose}{value.action.name}.{value.path}": value.trouble
        for whose, some in (("", values), ("the baseline's ", twins))
        for value in some
        if value.trouble
    }
    steps = list(dict.fromkeys([*(value.action for value in values), lineage.target]))
    unread |= {
        f"{action.name}.inputs": "its source does not have them"
        for action in steps
        if action is not action._tree.root and action._record.inputs is None
    }
    for place, why in list(unread.items())[:_LISTED]:
        yield f"Could not read {place}: {why}"
    if len(unread) > _LISTED:
        yield f"Could not read {counted(len(unread) - _LISTED, 'more value')}."
    if shut := [value for value in values if value.is_opaque and not value.trouble]:
        places = [f"`{value.path}` of {label_of(value.action)}" for value in shut]
        yield f"Not looked into, being no stored table or array: {listed(places)}."
    kinds = collections.Counter[str](value.data.kind for value in values)
    nouns = {"table": "table", "array": "array", "list": "list", "record": "plain value"}
    seen = ", ".join(counted(kinds[kind], noun) for kind, noun in nouns.items() if kinds[kind])
    said = f"Looked at {counted(len(steps), 'step')}" + (f": {seen}" if seen else "")
    if usual:
        compared = sum(not twin.is_opaque for twin in twins)
        said += f"; {compared:,} compared with {usual.record.name}"
    yield f"{said}."
