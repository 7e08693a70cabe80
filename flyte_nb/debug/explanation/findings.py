"""What `explain` finds, how it words that, and the order in which it says so."""

import collections
import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from flyte_nb.debug.explanation.data import Data, Test
from flyte_nb.debug.explanation.lineage import Lineage, Value, label_of, upstream_of
from flyte_nb.displayable import Report
from flyte_nb.errors import entry_point
from flyte_nb.runs.run import Action
from flyte_nb.storage import access
from flyte_nb.wording import counted

if TYPE_CHECKING:
    import pandas as pd

_FINDINGS = 6
_COLUMNS_APART = 3


class Tie(enum.IntEnum):
    """How closely a clue is tied to the failure."""

    WEAK = 1  # it is upstream, and unusual
    FAIR = 2
    GOOD = 3
    STRONG = 4  # it is of the kind that the error speaks of
    NAMED = 5  # the error names this very thing
    DECISIVE = 6  # the actions that succeeded lack it


@dataclass(frozen=True)
class Rows:
    """The `count` values of one column that a finding is about. `test` finds any beyond `first`."""

    data: Data
    column: str
    count: int
    first: Sequence[int]
    test: Test | None = None

    @classmethod
    def passing(cls, value: Value, column: str, test: Test) -> "Rows | None":
        found = value.reading(lambda: value.data.where(column, test).tolist())
        return cls(value.data, column, len(found), found) if found else None

    def positions(self, most: int | None = None) -> list[int]:
        if self.test is None or len(self.first) >= min(self.count, most or self.count):
            return list(self.first[:most])
        return list(self.data.where(self.column, self.test)[:most].tolist())


@dataclass(frozen=True, eq=False, kw_only=True)
class Clue:
    """A finding before it has a rank. One that `spreads` can bring about those downstream."""

    kind: str
    tie: float
    action: Action
    path: str
    text: str
    column: str | None = None
    value: Value | None = None
    rows: Rows | None = None
    spreads: bool = False


def clue_at(
    value: Value,
    kind: str,
    tie: float,
    said: str,
    column: str = "",
    rows: Rows | None = None,
    *,
    spreads: bool = False,
) -> Clue:
    """`said` goes on from the name of the step."""
    return Clue(
        kind=kind,
        tie=tie,
        action=value.action,
        path=value.path,
        text=f"{label_of(value.action)} {said}",
        column=column or None,
        value=value,
        rows=rows if value.data.has_rows else None,
        spreads=spreads,
    )


def first_with(value: Value) -> str:
    return "is the first step with" if value.is_made else "is the first step to be given"


def makes(value: Value) -> str:
    """An input has sources where a parent's own code has made it."""
    return "makes" if value.is_made else "is given"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    text = f"{share:.0%}"
    if share in (0, 1) or text not in ("0%", "100%"):
        return text
    return "under 1%" if text == "0%" else "over 99%" if share < 1 else "just over 100%"


def noun_of(value: Value) -> str:
    return {"table": "column", "array": "array"}.get(value.data.kind, "field")


def place_of(value: Value, column: str = "") -> str:
    """Such as ``column `kg` `` or ``input `orders`, column `kg` ``. A lone output has no name."""
    side, name = str(value.steps[0]), value.path.partition(".")[2] or value.path
    is_lone = value.steps == ("outputs", "o0") and len(value.action.outputs or ()) == 1
    whole = "" if is_lone else f"{side[:-1]} `{name}`"
    part = f"{noun_of(value)} `{column}`" if column else ""
    return ", ".join(filter(None, [whole, part])) or "its output"


def within(value: Value) -> str:
    """Such as `` in output `test` ``, where the step's name alone would not say which."""
    return "" if (place := place_of(value)) == "its output" else f" in {place}"


def counted_place(value: Value, column: str, count: int) -> str:
    """Such as ``column `kg`, 1 of 20,000 rows``."""
    if not value.data.has_rows:
        return place_of(value, column)
    size = value.data.size_of(column)
    whole = counted(size, "value" if value.data.kind == "array" else "row")
    share = "all" if count == size > 1 else f"{count:,} of" if count <= size else f"{count:,} in"
    return f"{place_of(value, column)}, {share} {whole}"


@dataclass(frozen=True)
class Finding:
    """A measured fact, and where it was measured. It is evidence, and no proof of the cause.

    Attributes:
        action: The action's name in its run.
        path: The value within that action, such as ``outputs.o0``.
        column: A column, or a field of a record. None if it is about the whole value.
        text: The fact as a sentence.

    Example:
        >>> fnb.explain(run).findings[0].text  # doctest: +SKIP
        '`rate` is the first step with NaN: column `per_crate`, 1 of 20,000 rows'
    """

    action: str
    path: str
    column: str | None
    text: str
    _route: Sequence[Action] = field(repr=False, compare=False)
    _clue: Clue = field(repr=False, compare=False)

    @property
    def route(self) -> list[str]:
        """The names of the actions from there to the failure."""
        return [action.name for action in self._route]

    @entry_point
    def rows(self) -> "pd.DataFrame | None":
        """All the rows concerned, under their own labels. None if it is not about rows."""
        if (rows := self._clue.rows) is None:
            return None
        with access.restricted_by_default(self._clue.action._reach):
            return rows.data.frame(rows.column, rows.positions())


@dataclass(frozen=True, repr=False)
class Explanation(Report):
    """What `explain` found. It is true if there are findings.

    Attributes:
        action: The name of the action that the walk began at.
        findings: The likeliest cause first, and an origin before its consequences.
        notes: What was looked at, what could not be read, and what was set aside.

    Example:
        >>> report = fnb.explain(run, baseline=yesterday)  # doctest: +SKIP
        >>> report.findings[0].rows()  # doctest: +SKIP
    """

    action: str
    findings: list[Finding]
    notes: list[str]
    _target: Action = field(compare=False)
    _has_baseline: bool = field(compare=False)

    def __bool__(self) -> bool:
        return bool(self.findings)


def ranked(clues: Iterable[Clue], lineage: Lineage) -> tuple[list[Finding], int]:
    """The findings, and how many more there are. Of equal ties, the earlier clue comes first."""
    by_tie = _columns_merged(_calls_merged(sorted(clues, key=lambda clue: -clue.tie)))
    spreading = collections.defaultdict[Value | None, list[Clue]](list)
    for clue in by_tie:
        if clue.spreads and clue.tie >= Tie.FAIR:
            spreading[clue.value].append(clue)
    order: list[Clue] = []
    for clue in by_tie[:_FINDINGS]:
        above = upstream_of(clue.value.sources if clue.value else lineage.ends)
        order += [*(origin for value in above for origin in spreading[value]), clue]
    findings = [_finding(clue, lineage) for clue in list(dict.fromkeys(order))[:_FINDINGS]]
    return findings, len(by_tie) - len(findings)


def is_one_of_many(action: Action) -> bool:
    return action.kind == "element" or action._tree.task_counts[action.task] > 2


def _calls_merged(clues: Sequence[Clue]) -> list[Clue]:
    """The first about each column. The elements of a map make one, with their count."""
    groups = collections.defaultdict(list)
    for clue in clues:
        action = clue.action
        step = (action.parent, action.task) if is_one_of_many(action) else action
        groups[step, clue.path, clue.column].append(clue)
    merged = []
    for first, *others in groups.values():
        alike = {clue.action for clue in others if clue.kind == first.kind} - {first.action}
        more = f"; likewise {counted(len(alike), 'other call')} of it" if alike else ""
        spreads = any(clue.spreads for clue in (first, *others))
        merged.append(replace(first, text=first.text + more, spreads=spreads))
    return merged


def _columns_merged(clues: Sequence[Clue]) -> list[Clue]:
    """Gaps in the same rows of many columns make one clue."""
    groups = collections.defaultdict[object, list[Clue]](list)
    for clue in clues:
        rows = clue.rows if clue.kind == "gap" else None
        groups[(clue.value, rows.count, *rows.first) if rows else clue].append(clue)
    merged = []
    for first, *others in groups.values():
        if first.value and len(others) >= _COLUMNS_APART:
            more = counted(len(others), f"other {noun_of(first.value)}")
            merged.append(replace(first, text=f"{first.text}; likewise {more}"))
        else:
            merged += [first, *others]
    return merged


def _finding(clue: Clue, lineage: Lineage) -> Finding:
    route = lineage.route(clue.value) if clue.value else [clue.action]
    return Finding(clue.action.name, clue.path, clue.column, clue.text, route, clue)
