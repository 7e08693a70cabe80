"""Comparing datasets, and files that hold tables, by their rows and by their profiles."""

import datetime as dt
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from flyte_nb.compare.comparing import MANY, Comparison
from flyte_nb.compare.contents import Bytes
from flyte_nb.compare.diff_report import Change, ProfileChange
from flyte_nb.compare.profiles import ColumnProfile, Profile, profile_arrays, profile_table
from flyte_nb.errors import NotFetchedError, UnreadableDataError
from flyte_nb.paths import Steps, format_path
from flyte_nb.readers.arrays import Array
from flyte_nb.runs.records import Lazy
from flyte_nb.storage import access, resolver, uris
from flyte_nb.tables import formats, warehouses
from flyte_nb.tables.query.alignment import Side
from flyte_nb.tables.query.comparison import DifferingRows, compare_tables
from flyte_nb.tables.stored import StoredTable
from flyte_nb.tree.references import Reference
from flyte_nb.wording import counted

# How large a change in a profile is: 1 is a doubled count, or a shift by the column's whole range.
_OTHER_TYPE, _FIRST_GAPS, _UNSCALED, _OTHER_TEXT = 10.0, 0.5, 0.5, 0.01
_ESTIMATES_ERROR = 0.15


def compare_datasets(
    a: Reference, b: Reference, steps: Steps, comparison: Comparison
) -> list[Change]:
    return _by_rows(_side(a, steps, comparison), _side(b, steps, comparison), steps, comparison)


def _side(reference: Reference, steps: Steps, comparison: Comparison) -> Side:
    uri = resolver.locate(reference.uri, steps)
    if not uris.is_warehouse(uri):
        return Side(formats.open_reference(reference, uri), reference.columns)
    table = warehouses.table_at(uri)
    if not comparison.fetch:
        raise NotFetchedError(f"queries cost money; fetch=True reads all of it from {table.title}")
    if not comparison.keys.at(steps):
        comparison.notes.add(f"{table.title} keeps no order of rows; give a key to match them by.")
    return Side(StoredTable.of(table.read(reference.columns)), None)


def compare_table_files(
    a: Bytes, b: Bytes, steps: Steps, comparison: Comparison
) -> list[Change] | None:
    """None unless both files can be read as tables."""
    if not (a.entry and b.entry):
        return None
    try:
        found = [formats.recognise(entry.uri, a.format or b.format) for entry in (a.entry, b.entry)]
        if not (found[0] and found[1]):
            return None
        left = formats.open_table(a.entry.uri, found[0].name)
        right = formats.open_table(b.entry.uri, found[1].name)
        changes = _by_rows(Side(left, None), Side(right, None), steps, comparison)
    except UnreadableDataError:
        return None
    if found[0] is not found[1]:
        changes.append(Change(steps, "changed", left.format, right.format, "format"))
    return changes


def _by_rows(a: Side, b: Side, steps: Steps, comparison: Comparison) -> list[Change]:
    key, place = comparison.keys.at(steps), format_path(steps) or "The table"
    if not comparison.keys.fit(key, a.schema.names, b.schema.names, steps):
        comparison.notes.add(f"{place} lacks the key; compared by position.")
        key = ()
    found = compare_tables(a, b, list(dict.fromkeys(key)), comparison.tolerance)
    if not found:
        if repeated := found.repeated[0]:
            comparison.notes.add(f"{place} has {repeated:,} rows with a repeated key on each side.")
        return []
    before, after = (
        f"{counted(rows, 'row')} × {counted(side.width, 'column')}"
        for rows, side in zip(found.rows, (a, b), strict=True)
    )
    is_mostly = found.changed + max(found.unmatched) > max(MANY, max(found.rows) / 2)
    rows = found._rows
    profile = Lazy(lambda: _compare_table_profiles(rows)) if is_mostly else None
    return [Change(steps, "changed", before, after, table=found, _profile=profile)]


def _compare_table_profiles(rows: DifferingRows) -> list[ProfileChange]:
    with rows.reading_again():
        return compare_profiles(*(profile_table(s.table, s.schema.names) for s in rows.sides))


def compare_array_profiles(a: Array, b: Array) -> list[ProfileChange]:
    with access.restricted_to(None):  # they were within reach when they were compared
        return compare_profiles(profile_arrays({"": a}), profile_arrays({"": b}))


def compare_profiles(a: Profile, b: Profile) -> list[ProfileChange]:
    """Largest change first."""
    found = [(_growth(a.rows, b.rows), ProfileChange("", "rows", a.rows, b.rows))]
    for name, old in a.columns.items():
        if new := b.columns.get(name):
            found += ((size, ProfileChange(name, *figure)) for size, *figure in _figures(old, new))
    found.sort(key=lambda pair: -pair[0])
    return [change for size, change in found if size and change.before != change.after]


def _figures(a: ColumnProfile, b: ColumnProfile) -> Iterator[Any]:
    """The size of each change, the measure, and its two values."""
    yield _OTHER_TYPE, "type", a.type, b.type
    gaps = {"nulls": (a.nulls, b.nulls), "NaN": (a.nans, b.nans), "inf": (a.infs, b.infs)}
    for measure, (old, new) in gaps.items():
        shift = abs(old / (a.size or 1) - new / (b.size or 1))
        yield math.sqrt(shift) + (0 if old and new else _FIRST_GAPS), measure, old, new
    if a.mean is not None and b.mean is not None and not math.isclose(a.mean, b.mean):
        yield 4 * _shift(a.mean, b.mean, a), "mean", a.mean, b.mean  # as by standard deviations
    yield _shift(a.min, b.min, a), "min", a.min, b.min
    yield _shift(a.max, b.max, a), "max", a.max, b.max
    if a.distinct is not None and b.distinct is not None:
        size = _growth(a.distinct, b.distinct)
        if a.distinct_is_exact and b.distinct_is_exact:
            says_more_than_rows = (a.distinct, b.distinct) != (a.size, b.size)
            yield size if says_more_than_rows else 0, "distinct", a.distinct, b.distinct
        elif size > _ESTIMATES_ERROR:
            yield size, "distinct (about)", a.distinct, b.distinct


def _growth(a: int, b: int) -> float:
    return abs(math.log2((a or 0.5) / (b or 0.5)))


def _shift(old: Any, new: Any, column: ColumnProfile) -> float:
    values = old, new, column.min, column.max
    if all(isinstance(value, int | float | Decimal) for value in values):
        old, new, low, high = map(float, values)
        return float(abs(new - old) / (high - low or abs(old) or abs(new) or 1))
    if not isinstance(old, dt.date | dt.timedelta):
        return _OTHER_TEXT
    try:
        return float(abs(new - old) / (column.max - column.min))
    except (TypeError, ZeroDivisionError):
        return _UNSCALED
