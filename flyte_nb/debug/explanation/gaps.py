"""Where the NaN, inf or null that reaches a failure first appears."""

import collections
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flyte_nb.compare.profiles import GAPS_KEPT, ColumnProfile, gaps_in
from flyte_nb.debug.explanation.data import Data
from flyte_nb.debug.explanation.findings import (
    Clue,
    Rows,
    Tie,
    clue_at,
    counted_place,
    first_with,
    percent,
    place_of,
)
from flyte_nb.debug.explanation.lineage import Lineage, Value, label_of
from flyte_nb.debug.explanation.shifts import share_moved
from flyte_nb.readers.arrays import Values
from flyte_nb.tables import arrow_types
from flyte_nb.wording import listed

_SPEAKS_OF_GAPS = re.compile(
    r"\b(nans?|nat|na|natype|infs?|infinit\w+|null\w*|none|nonetype|missing values?)\b|finite"
    r"|'float' object|did not converge",
    re.I,
)
# No NaN brings about these.
_OF_THE_SURROUNDINGS = re.compile(
    r"(\w+\.)*(\w*(Connection|Permission|Timeout|Import|ModuleNotFound|FileNotFound|Memory|HTTP)\w*"
    r"|(OS|Name)Error|OOM\w*):"
)
_OFTEN = 0.2  # A column that is empty this often is taken to be optional.
_SELDOM = 0.01
_FEW_MEMBERS = 20


@dataclass(frozen=True, eq=False)
class Gap:
    """The values of one column that are NaN, infinite or null."""

    value: Value
    column: str
    words: Sequence[str]
    count: int
    profile: ColumnProfile

    @property
    def share(self) -> float:
        return min(self.count / self.profile.size, 1)

    @property
    def is_in_numbers(self) -> bool:
        return self.words != ["null"] or arrow_types.is_number(self.value.data.types[self.column])

    @property
    def is_lone_none(self) -> bool:
        return self.words == ["null"] and not self.value.data.has_rows

    @property
    def first_rows(self) -> Values:
        return self.value.data.rows_of(self.column, self.profile.gaps)

    @property
    def is_warm_up(self) -> bool:
        """Whether it fills just the first rows of a table, or as many of each group in it."""
        if not (self.value.data.kind == "table" and self.value.is_computed) or "inf" in self.words:
            return False
        rows = self.first_rows
        stretches = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        is_regular = len(rows) == self.count and len(set(map(len, stretches))) == 1
        return is_regular and self.share < 0.5 and rows[0] == 0

    def lies_within(self, other: "Gap") -> bool:
        """Whether nearly all of its rows are the other's too, as far as both are known."""
        rows, known = self.first_rows, other.first_rows
        rows = rows[rows <= known[-1]] if len(known) == GAPS_KEPT else rows
        return bool(len(rows) and np.isin(rows, known).mean() > 0.9)


class GapSearch:
    """`error` is what the failure said, and is empty if nothing failed.

    Attributes:
        followed: Each value and column that a gap was followed through.
    """

    def __init__(self, lineage: Lineage, error: str) -> None:
        self._lineage, self._error = lineage, error
        self._is_about_gaps = bool(_SPEAKS_OF_GAPS.search(error))
        self._is_unrelated = not self._is_about_gaps and bool(_OF_THE_SURROUNDINGS.match(error))
        self._set_aside = collections.defaultdict[str, dict[object, str]](dict)
        self._known = collections.defaultdict[Value, dict[str, Gap | None]](dict)
        self.followed: set[tuple[Value | None, str | None]] = set()

    def clues(self) -> Iterator[Clue]:
        ends = (gap for value in self._lineage.ends for gap in self._gaps_of(value))
        wanted = [gap for gap in ends if self._is_about_gaps or not gap.is_lone_none]
        pending = sorted(((self._tie_at_the_end(g), g) for g in wanted[::-1]), key=lambda p: p[0])
        seen: set[Gap] = set()
        while pending:  # the closest tie first, so that an origin has that of its best way
            tie, gap = pending.pop()
            if gap not in seen:
                seen.add(gap)
                earlier, is_new = self._accounting_for(gap)
                pending += [(tie, each) for each in earlier[::-1]]
                if not is_new:
                    self.followed.add((gap.value, gap.column or None))
                elif clue := self._clue(gap, tie, earlier):
                    yield clue

    def notes(self) -> Iterator[str]:
        for reason, places in self._set_aside.items():
            yield f"{reason}: {listed(list(places.values()))}. A baseline would tell."

    def _tie_at_the_end(self, gap: Gap) -> int:
        """Real tables have gaps as a matter of course, and numbers and arrays do not."""
        if self._is_about_gaps:
            return Tie.FAIR + self._is_named(gap)
        is_odd = gap.is_in_numbers and gap.value.data.kind != "table"
        return Tie.WEAK if is_odd or self._is_named(gap) else Tie.WEAK - 2

    def _is_named(self, gap: Gap) -> bool:
        return len(gap.column) > 1 and bool(re.search(rf"\b{re.escape(gap.column)}\b", self._error))

    def _clue(self, gap: Gap, tie: int, earlier: Sequence[Gap]) -> Clue | None:
        value, is_new_today = gap.value, self._lineage.twin(gap.value) is not None
        if (self._is_unrelated and not is_new_today) or (gap.is_lone_none and not value.is_made):
            return None
        tie += value.is_computed + gap.is_in_numbers
        if reason := self._why_usual(gap):
            if not (value.is_computed and tie >= Tie.GOOD):
                place = f"{place_of(value, gap.column)} of {label_of(value.action)}"
                key = value.action.task or value.action, gap.column
                self._set_aside[reason].setdefault(key, f"{place} ({percent(gap.share)})")
                return None
            tie = Tie.WEAK
        is_worth_saying = self._error and (is_new_today or gap.share <= _SELDOM)
        if tie < Tie.WEAK and not is_worth_saying:
            return None
        words, place = " and ".join(gap.words), counted_place(value, gap.column, gap.count)
        said = f"{first_with(value)} {words}: {place}"
        if earlier:
            said = f"adds {words} to the {sum(g.count for g in earlier):,} it was given: {place}"
        rows = Rows(value.data, gap.column, gap.count, gap.profile.gaps, gaps_in)
        return clue_at(value, "gap", tie + (1 - gap.share) / 2, said, gap.column, rows)

    def _why_usual(self, gap: Gap) -> str | None:
        """Why a healthy run may well have it too."""
        if self._is_named(gap) or self._lineage.twin(gap.value):
            return None
        if self._is_optional(gap):
            return "Often empty, and so taken to be optional"
        if gap.is_warm_up and (gap.count > 1 or not self._error):
            return "Empty only at the start, as after a rolling window"
        return None

    def _is_optional(self, gap: Gap) -> bool:
        """Without a baseline, only its share can say that a column is always like this."""
        data = gap.value.data
        is_tabular = data.kind == "table" or (data.kind == "list" and data.rows >= _FEW_MEMBERS)
        if not is_tabular or "inf" in gap.words or self._lineage.twin(gap.value):
            return False
        is_wiped = gap.share == 1 and gap.is_in_numbers and bool(self._error)
        return gap.count > 1 and gap.share >= _OFTEN and not is_wiped

    def _gaps_of(self, value: Value, columns: Iterable[str] | None = None) -> list[Gap]:
        """In all its columns, or in some, which spares reading the others."""
        types, known = value.data.types, self._known[value]
        names = [name for name in (types if columns is None else columns) if name in types]
        if new := [name for name in names if name not in known]:
            profiles = value.profiles(value.reading(lambda: value.data.may_have_gaps(new)) or [])
            known |= dict.fromkeys(new)
            known |= {name: self._unusual(value, name, each) for name, each in profiles.items()}
        return list(filter(None, map(known.get, names)))

    def _in_same_column(self, source: Value, gap: Gap) -> list[Gap]:
        """The other columns that will be followed there are read in the same pass."""
        if gap.column in source.data.types and gap.column not in self._known[source]:
            self._gaps_of(source, [name for name, each in self._known[gap.value].items() if each])
        return self._gaps_of(source, [gap.column])

    def _unusual(self, value: Value, column: str, profile: ColumnProfile) -> Gap | None:
        """What the baseline has too is left out."""
        counts = _counts(value.data, column, profile)
        twin = self._lineage.twin(value) if counts else None
        if twin and column in twin.data.types and (usual := twin.profiles([column]).get(column)):
            for word, before in _counts(twin.data, column, usual).items():
                now = counts.get(word, 0)
                has_risen = now * usual.size > before * profile.size
                if not (has_risen and share_moved(now, profile.size, before, usual.size)):
                    counts.pop(word, None)
        return Gap(value, column, list(counts), sum(counts.values()), profile) if counts else None

    def _accounting_for(self, gap: Gap) -> tuple[list[Gap], bool]:
        """The gaps in its sources that lead to this one, and whether it has more of its own."""
        sources = gap.value.known_sources
        alike = (g for each in sources for g in self._in_same_column(each, gap))
        if gap.column and (same := list(alike)):
            has_grown = gap.count > 2 * sum(each.count for each in same) and all(
                2 * each.share < gap.share < 1 for each in same
            )
            is_first_inf = "inf" in gap.words and all("inf" not in each.words for each in same)
            return same, gap.value.data.has_rows and (has_grown or is_first_inf)
        earlier = [g for each in sources for g in self._gaps_of(each) if self._leads_to(g, gap)]
        return earlier, not earlier

    def _leads_to(self, earlier: Gap, gap: Gap) -> bool:
        """Where rows can be matched they tell. A sum or a fit can take NaN from any number."""
        before, after = earlier.value.data, gap.value.data
        if gap.share < 1 and before.has_rows and after.has_rows:
            for carried in self._gaps_of(gap.value, [earlier.column]) if earlier.column else ():
                return carried.lies_within(gap)
            if before.rows == after.rows:
                return earlier.count == gap.count or earlier.lies_within(gap)
        if gap.is_lone_none or earlier.is_lone_none:
            return gap.is_lone_none and earlier.is_lone_none and earlier.value.is_made
        return earlier.is_in_numbers and not self._is_optional(earlier)


def _counts(data: Data, column: str, profile: ColumnProfile) -> dict[str, int]:
    counts = {"NaN": profile.nans, "inf": profile.infs, "null": profile.nulls}
    if column in data.nan_as_null:
        counts["NaN"] += counts.pop("null")
    return {word: int(count) for word, count in counts.items() if count}
