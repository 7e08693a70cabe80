"""The first step whose output moved far from the baseline's, which ran on other data."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from flyte_nb.compare.profiles import ColumnProfile, gaps_in
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.debug.explanation import shifts
from flyte_nb.debug.explanation.data import among
from flyte_nb.debug.explanation.findings import (
    Clue,
    Rows,
    Tie,
    clue_at,
    counted_place,
    is_one_of_many,
    makes,
    percent,
    place_of,
    within,
)
from flyte_nb.debug.explanation.lineage import Lineage, Value
from flyte_nb.debug.explanation.quotes import renaming
from flyte_nb.debug.explanation.shifts import Categories
from flyte_nb.wording import counted, listed, value_text

_GROUPINGS = 8
_SOURCE_FACTOR = 5  # by which a source's rows must move: weekends and sales move them too
# Dates, batch numbers and weekdays are new every day.
_OF_THE_DAY = re.compile(r".*\d|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?$", re.I)


def moves(lineage: Lineage) -> Iterator[Clue]:
    """What is downstream of a clear move is taken as its consequence, and is not read."""
    moved: set[Value] = set()
    told: dict[Value, set[tuple[str, str | None]]] = {}
    for value in lineage.values:
        told[value] = set().union(*(told.get(source, ()) for source in value.sources))
        if not moved.isdisjoint(value.sources):
            moved.add(value)
        elif value.data.rows and (twin := lineage.twin(value)) and twin.data.rows:
            for clue in _ValuePair(lineage, value, twin).moves():
                if (clue.kind, clue.column) not in told[value]:
                    told[value].add((clue.kind, clue.column))
                    moved.update([value] if clue.tie >= Tie.FAIR else [])
                    yield clue


class _ValuePair:
    """One value, today and in the baseline."""

    def __init__(self, lineage: Lineage, value: Value, twin: Value) -> None:
        self._value, self._twin = value, twin
        self._now, self._usual = value.data, twin.data
        self._has_failed = lineage.target.status != "succeeded"
        # Two days' elements in one position need not be of the same shop or region.
        self._is_element = is_one_of_many(value.action)
        twins = ((each, lineage.twin(each)) for each in value.known_sources if each.data.has_rows)
        self._sources = [(each, other) for each, other in twins if other]
        counts = self._rows_given(lineage)
        self._given = sorted(filter(all, counts), key=lambda pair: -pair[1])

    def _rows_given(self, lineage: Lineage) -> list[tuple[int, int]]:
        """Of each source, today and in the baseline.

        Parts count as one source, because two days need not have as many of them.
        """
        value = self._value
        is_from_parts = any(
            is_one_of_many(each.action) or isinstance(each.steps[-1], int)
            for each in value.known_sources
            if each.data.has_rows
        )
        if not value.is_made and (is_from_parts or self._is_element):
            return []
        if not is_from_parts:
            return [(each.data.rows, other.data.rows) for each, other in self._sources]

        def total(made: Value) -> int:
            given = (each.data for each in lineage.catalogue.at(made.action, ("inputs",)))
            return sum(data.rows for data in given if data.kind in ("table", "array"))

        return [(total(value), total(self._twin))]

    def moves(self) -> Iterator[Clue]:
        if not self._now.has_rows:
            yield from self._scalars()
            return
        yield from self._schema()
        yield from self._row_count()
        names = [name for name in self._now.types if name in self._usual.types]
        now, usual = concurrently(lambda each: each.profiles(names), [self._value, self._twin])
        names = [name for name in now if name in usual]
        found = ((n, Categories.of(now[n], usual[n])) for n in names if self._now.kind != "array")
        groupings = {name: categories for name, categories in found if categories}
        for name in names:
            yield from self._nulls(name, now[name], usual[name])
            if self._families(name) == ("numbers", "numbers"):
                yield from self._scale(name, now[name], usual[name], groupings)
            elif name in groupings and len(set(self._families(name))) == 1 and not self._is_element:
                yield from self._categories(name, groupings[name])

    def _clue(
        self, kind: str, tie: Tie, said: str, column: str = "", rows: Rows | None = None
    ) -> Clue:
        return clue_at(self._value, kind, tie, said, column, rows, spreads=True)

    def _families(self, name: str) -> tuple[str | None, str | None]:
        return self._now.family(name), self._usual.family(name)

    def _schema(self) -> Iterator[Clue]:
        now, usual = self._now.types, self._usual.types
        gone = self._only_in(self._twin, self._value, [pair[::-1] for pair in self._sources])
        new = self._only_in(self._value, self._twin, self._sources)
        if all(re.search(r"\d\d", name) for name in [*gone, *new]):  # dates across a pivot table
            gone = new = []
        for name in gone:
            said = (
                f"is the first step without {place_of(self._value, name)}, which the baseline has"
            )
            yield self._clue(
                "gone", Tie.STRONG, said + renaming(self._twin, self._value, name), name
            )
        for name in [] if gone else new:
            said = f"is the first step with {place_of(self._value, name)}, which the baseline lacks"
            yield self._clue("new", Tie.WEAK, said, name)
        for name in (name for name in now if name in usual):
            today, before = families = self._families(name)
            if today != before and "null" not in families:
                said = (
                    f"has {today} in {place_of(self._value, name)}, where the baseline has {before}"
                )
                yield self._clue("type", Tie.STRONG, said, name)

    def _only_in(
        self, one: Value, other: Value, sources: Sequence[tuple[Value, Value]]
    ) -> list[str]:
        """The columns of one that the other lacks, unless their sources already differ so.

        A pivot or a one-hot encoding has a column for each category, and rare ones come and go.
        That matters only if something failed.
        """
        names = one.data.types.keys() - {*other.data.types, *one.data.index_names}
        for own, others in sources:
            names -= own.data.types.keys() - others.data.types.keys()
            if names and not self._has_failed:
                names -= _categories_among(names, own) - _categories_among(names, others)
        return [name for name in one.data.types if name in names]

    def _row_count(self) -> Iterator[Clue]:
        rows, usual = self._now.rows, self._usual.rows
        made = counted(rows, "row") + within(self._value)
        if not self._given:
            is_far = max(rows, usual) >= _SOURCE_FACTOR * (min(rows, usual) + shifts.MANY_ROWS)
            if is_far and self._now.kind == "table" and not self._is_element:
                yield self._clue("rows", Tie.FAIR, f"has {made}, where the baseline has {usual:,}")
            return
        # It may follow any of its sources, or all of them. A summary may also keep its size.
        given, usually = self._given[0]
        total = sum(now for now, _ in self._given), sum(before for _, before in self._given)
        ratios = [1, *(now / before for now, before in self._given)]
        is_summary = not usually / 2 <= usual <= 2 * total[1] or rows == usual != usually
        if (rows, usual) in self._given or (
            is_summary and min(ratios) <= rows / usual <= max(ratios)
        ):
            return
        if all(
            shifts.yield_moved(rows, now, usual, before) for now, before in (self._given[0], total)
        ):
            said = (
                f"{makes(self._value)} {made} of {given:,} ({percent(rows / given)}), "
                f"where the baseline {makes(self._twin)} {usual:,} of {usually:,} "
                f"({percent(usual / usually)})"
            )
            yield self._clue("rows", Tie.GOOD, said)

    def _nulls(self, name: str, now: ColumnProfile, usual: ColumnProfile) -> Iterator[Clue]:
        count, before = now.nulls + now.nans, usual.nulls + usual.nans
        if shifts.share_moved(count, now.size, before, usual.size):
            said = (
                f"has {percent(count / now.size)} missing, where the baseline has "
                f"{percent(before / usual.size)}: {counted_place(self._value, name, count)}"
            )
            rows = Rows(self._now, name, count, now.gaps, gaps_in) if count else None
            yield self._clue("nulls", Tie.FAIR, said, name, rows)

    def _categories(self, name: str, categories: Categories) -> Iterator[Clue]:
        """What all of a day's rows have in common is no category."""
        labels = enumerate(categories.labels)
        far = [
            n
            for n, label in labels
            if not _OF_THE_DAY.match(str(label)) and categories.has_moved(n)
        ]
        if not far or np.count_nonzero(categories.counts[1]) < 2:
            return

        def surprise(number: int) -> tuple[bool, bool, float]:
            now, usual = categories.shares(number)
            return not usual, not now, abs(now - usual)

        label, (_, usual) = categories.labels[n := max(far, key=surprise)], categories.shares(n)
        rows = Rows.passing(self._value, name, among([label]))
        is_sampled = categories.sizes[1] < self._usual.rows
        before = percent(usual) if usual else "none"
        value = self._value
        place = counted_place(value, name, rows.count) if rows else place_of(value, name)
        said = (
            f"has {'' if rows else 'no '}{value_text(label, 60)} in {place}, "
            f"where {'a sample of ' if is_sampled else ''}the baseline has {before}"
        )
        yield self._clue("categories", Tie.FAIR, said, name, rows)

    def _scale(
        self,
        name: str,
        now: ColumnProfile,
        usual: ColumnProfile,
        groupings: Mapping[str, Categories],
    ) -> Iterator[Clue]:
        samples = [each for each in map(shifts.magnitudes, (now, usual)) if each is not None]
        if len(samples) < 2:
            return
        least = 30 if self._is_element else 0 if self._now.kind == "table" else 10
        place = place_of(self._value, name)
        keys = [key for key in groupings if key != name][:_GROUPINGS]
        partly = [
            (key, *found) for key in keys if (found := groupings[key].rescaled(samples, least))
        ]
        if partly:
            key, labels, ratio = max(partly, key=lambda each: abs(math.log(each[2])))
            rows = Rows.passing(self._value, key, among(labels))
            said = (
                f"has {_times(ratio)} the baseline's values in {place} where `{key}` is "
                f"{listed([value_text(label, 40) for label in labels], 'or')}"
            )
            said += f", {rows.count:,} of {counted(self._now.rows, 'row')}" if rows else ""
            yield self._clue("scale", Tie.GOOD, said, name, rows)
        elif whole := shifts.scale_moved(samples, least, self._growth):
            sizes = " against ".join(f"{np.nanmedian(sample):,.4g}" for sample in samples)
            said = f"has {_times(whole)} the baseline's values in {place}: typically {sizes}"
            yield self._clue("scale", Tie.GOOD, said, name)

    @property
    def _growth(self) -> float:
        """How many more rows went into each of its own."""
        given, usually = self._given[0] if self._given else (self._now.rows, self._usual.rows)
        return given / usually * self._usual.rows / self._now.rows

    def _scalars(self) -> Iterator[Clue]:
        """One number can be anything, so only what looks like another unit counts."""
        if self._is_element or not self._value.is_made:
            return
        for name, cell in self._now.cells.items():
            usual = self._usual.cells.get(name, 0)
            if all(type(each) is float and 1 <= abs(each) < math.inf for each in (cell, usual)):
                powers = (math.log10(abs(cell / usual) / growth) for growth in (1, self._growth))
                if any(abs(power) > 1.5 and abs(power - round(power)) < 0.2 for power in powers):
                    said = (
                        f"has {_times(abs(cell / usual))} the baseline's value in "
                        f"{place_of(self._value, name)}: {cell:,.6g} against {usual:,.6g}"
                    )
                    yield self._clue("scale", Tie.FAIR, said, name)


def _categories_among(names: Iterable[str], value: Value) -> set[str]:
    """The names that are a cell of its text, as in `DKK` or `currency_DKK`."""

    def read() -> set[str]:
        found = set[str]()
        for column in (each for each in value.data.types if value.data.family(each) == "text"):
            by_cell = {name.removeprefix(f"{column}_"): name for name in names}
            test = among(list(by_cell))
            for cells in value.data.chunks(column):
                found.update(by_cell[cell] for cell in cells.take(test(cells)).unique().to_pylist())
        return found

    return value.reading(read) or set()


def _times(ratio: float) -> str:
    factor = f"{float(f'{max(ratio, 1 / ratio):.2g}'):,g}"
    return f"about {factor} times" if ratio > 1 else f"about 1/{factor} of"
