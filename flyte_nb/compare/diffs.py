"""`diff`: its options, and what its two sides are."""

import math
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from flyte_nb.compare.comparing import Comparison, Keys, Operand, is_large_body
from flyte_nb.compare.diff_report import Diff
from flyte_nb.compare.run_diffs import diff_actions, diff_replay, diff_runs
from flyte_nb.conversion import convert
from flyte_nb.conversion.inference import infer_type
from flyte_nb.conversion.scratch import scratch_store
from flyte_nb.errors import InvalidArgumentError, entry_point
from flyte_nb.literals import loading
from flyte_nb.runs.locations import is_location, open_place, run_in
from flyte_nb.runs.opening import open_run
from flyte_nb.runs.run import Action, Run
from flyte_nb.runs.subjects import reach_of, root_of
from flyte_nb.storage import store, uris
from flyte_nb.tree.contents import open_node
from flyte_nb.tree.references import Reference
from flyte_nb.values.equality import Tolerance
from flyte_nb.wire.sdk_objects import local_outputs

Columns = str | Sequence[str]


@entry_point
def diff(
    a: Any,
    b: Any,
    *,
    key: Columns | Mapping[str, Columns] | None = None,
    tolerance: float = 0.0,
    relative: float = 0.0,
    fetch: bool = False,
) -> Diff:
    """What differs between two runs, actions, literal files or values.

    The report is falsy only if everything was read and found equal.

    Args:
        a: The earlier side.
        b: The later side.
        key: Match the rows of tables by these columns, in place of their positions. A mapping
            gives the columns by the end of a table's path, such as ``{"outputs.o0": "id"}``.
        tolerance: Floats that are at most this far apart are equal.
        relative: So are floats that are at most this fraction of the larger one apart.
        fetch: Also read data that is out of reach, and tables in a warehouse, which costs money.

    Example:
        >>> fnb.diff({"loss": 0.250, "epochs": 10}, {"loss": 0.251, "epochs": 3}, relative=0.01)
        1 difference
        <BLANKLINE>
        path    change   before  after
        epochs  changed  10      3
    """
    allowed = Tolerance(_distance("tolerance", tolerance), _distance("relative", relative))
    comparison = Comparison(Keys(_columns_by_end(key)), allowed, fetch=fetch)
    readers: list[object] = []
    with scratch_store(readers):
        report = _compare(a, b, comparison)
        for change in report.changes:  # these read the data again, when they are asked to
            readers += filter(None, [change.table and change.table._rows, change._profile])
    report.notes = sorted([*comparison.notes, *comparison.keys.check()])
    return report


def _distance(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or math.isnan(value) or value < 0:
        raise InvalidArgumentError(f"{name} must be a number, zero or more, not {value!r}")
    return float(value)


def _columns_by_end(key: Any) -> dict[str, list[str]]:
    found = {}
    for end, columns in (key if isinstance(key, Mapping) else {"": key or ()}).items():
        names = [columns] if isinstance(columns, str | int) else columns
        if not (isinstance(end, str) and isinstance(names, Sequence)):
            raise InvalidArgumentError(
                f"key must be a column, several, or a mapping from paths to those, not {key!r}"
            )
        if names or end:
            found[end.removeprefix(".")] = list(map(str, names))
    return found


def _compare(a: Any, b: Any, comparison: Comparison) -> Diff:
    if not (isinstance(a, Action) or isinstance(b, Action)):  # a result may be text that is a path
        left, right = run_in(a), run_in(b)
        a, b = _as_run(a, left, right), _as_run(b, right, left)
    match a, b:
        case Run(), Run():
            return diff_runs(a, b, comparison)
        case Action(), Action():
            return diff_actions(a, b, comparison)
        case (Run(), Action()) | (Action(), Run()):
            raise InvalidArgumentError(
                "one side is a run and one an action; choose it by run[name]"
            )
        case ((Run() | Action()), _):
            return diff_replay(_root_action(a), b, comparison, is_later=True)
        case _, (Run() | Action()):
            return diff_replay(_root_action(b), a, comparison, is_later=False)
    return Diff(comparison.between(*_operands(_file_like(a, b), _file_like(b, a))))


def _root_action(side: Run | Action) -> Action:
    return side._tree.root if isinstance(side, Run) else side


def _as_run(side: Any, run: Run | None, other: Run | None) -> Any:
    """Text or a path beside a run names a run too, unless it can be that run's result."""
    if run is not None:
        return run
    if other is None or not isinstance(side, str | Path) or str(side).endswith(".pb"):
        return side
    results = [open_node(literal) for literal in (other.outputs or {}).values()]
    return side if len(results) == 1 and isinstance(results[0], str | Reference) else open_run(side)


def _file_like(side: Any, other: Any) -> Any:
    """Beside a single file, a task's folder stands for its file of that name, or its only one."""
    if not (names := _run_files(side)) or _run_files(other):
        return side
    folder = loading.name_location(side)
    source = loading.name_location(other) if is_location(other) else getattr(other, "_source", "")
    namesake = f"{uris.name_of(source or '').partition('.')[0]}.pb"
    return loading.load(uris.join(folder, namesake) if namesake in names else folder)


def _run_files(side: Any) -> list[str]:
    if not is_location(side) or uris.is_warehouse(uri := loading.name_location(side)):
        return []
    return loading.run_files(uri) if store.info(uri).is_dir else []


def _operands(*sides: Any) -> tuple[Operand, Operand]:
    things = [open_place(loading.name_location(s)) if is_location(s) else s for s in sides]
    roots = list(map(root_of, things))
    values = [local_outputs(thing) or thing for thing in things]
    plain = [value for value, root in zip(values, roots, strict=True) if root is None]
    if len(plain) == len(sides) and all(map(is_large_body, plain)):
        return Operand(plain[0], None), Operand(plain[1], None)
    # With one type for both, classes that Flyte stores alike become the variants of a union.
    (python_type,) = infer_type(plain).__args__
    for n, value in enumerate(values):
        if roots[n] is None:
            roots[n] = convert.write(value, python_type, ["value"], was_inferred=True)
    a, b = map(Operand, roots, map(reach_of, things))
    return a, b
