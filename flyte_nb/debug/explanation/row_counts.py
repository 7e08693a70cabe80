"""Where a table became empty, or grew through a join on repeated keys."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flyte_nb.debug.explanation.data import Data, family_of
from flyte_nb.debug.explanation.findings import Clue, Rows, Tie, clue_at, makes, within
from flyte_nb.debug.explanation.lineage import Lineage, Value
from flyte_nb.readers.arrays import Values
from flyte_nb.wording import counted, listed, value_text

_TABLES_JOINED = 4
_KEYS_TRIED = 12
_SELDOM = 0.01
_NEVER_EMPTY = 10  # A table with fewer rows in the baseline may have none on a healthy day.


def emptiness(lineage: Lineage, has_failed: bool) -> Iterator[Clue]:
    empty = [value for value in lineage.values if value.data.has_rows and not value.data.rows]
    reaching, all_empty = set(lineage.ends).intersection(empty), set(empty)
    for value in reversed(empty):
        if any(made in reaching or _shows(value, made) for made in value.consumers):
            reaching.add(value)
    for value in empty:
        twin, is_list = lineage.twin(value), value.data.kind == "list"
        is_usual = twin is not None and twin.data.rows < (1 if has_failed else _NEVER_EMPTY)
        does_reach = value in reaching and (value.is_made or not is_list)
        if is_usual or not all_empty.isdisjoint(value.known_sources):
            continue
        if has_failed or twin or (does_reach and not is_list):
            said = f"{'returns' if value.is_made else 'is given'} no rows{within(value)}"
            given = [f"{each.data.rows:,}" for each in value.known_sources if each.data.has_rows]
            said += f", from {listed(given)}" if given else ""
            said += f"; the baseline has {twin.data.rows:,}" if twin else ""
            tie = Tie.STRONG if does_reach else Tie.FAIR if twin else Tie.WEAK
            yield clue_at(value, "empty", tie, said, spreads=True)


def _shows(empty: Value, made: Value) -> bool:
    """Whether what was made of it bears its mark. A table that it was only added to does not."""
    if not made.data.has_rows or len(made.known_sources) == 1:
        return True
    joined = made.profiles([name for name in empty.data.types if name in made.data.types])
    return any(0 < each.nulls + each.nans == each.size for each in joined.values())


class _Side(NamedTuple):
    value: Value
    keys: Sequence[str]

    def read(self) -> pa.Table | None:
        data = self.value.data
        columns = (pa.chunked_array(data.chunks(key), data.types[key]) for key in self.keys)
        return self.value.reading(lambda: pa.table({f"k{n}": c for n, c in enumerate(columns)}))


class _Join:
    """How often each key occurs in either of two tables."""

    def __init__(self, sides: Sequence[_Side], keys: Sequence[pa.Table]) -> None:
        names = keys[0].column_names
        keys = [table.cast(keys[0].schema) for table in keys]
        left, right = (
            table.group_by(names, False)
            .aggregate([([], "count_all")])
            .rename_columns([*names, side])
            for side, table in zip("ab", keys, strict=True)
        )
        self._counts = left.join(right, names, join_type="full outer", use_threads=False)
        times = [np.asarray(self._counts[side].fill_null(0)) for side in "ab"]
        at = _lookup_side(*(each.sum() / max(np.count_nonzero(each), 1) for each in times))
        self.sides, self.lookup, self.other = sides, sides[at], sides[1 - at]
        self._keys, self._own, self._others = keys[at], times[at], times[1 - at]

    @classmethod
    def of(cls, *sides: _Side) -> "_Join | None":
        keys = [table for side in sides if (table := side.read()) is not None]
        try:
            return cls(sides, keys) if len(keys) == len(sides) else None
        except pa.ArrowException:  # types that cannot be made one
            return None

    def gives(self, rows: int) -> bool:
        """Whether an inner, left, right or outer join has this many rows."""
        own, others = self._own, self._others
        unmatched = own[others == 0].sum(), others[own == 0].sum()
        return rows - (own * others).sum() in (0, *unmatched, sum(unmatched))

    @property
    def repeated(self) -> pa.Table:
        """The keys that multiply rows. One to many is what joins are for, unless it is rare."""
        is_repeated: Values = (self._own > 1) & (self._others > 0)
        is_common = is_repeated.sum() > max(_SELDOM * len(self._own), 1)
        is_meant = is_common and self._others.max(initial=0) <= 1
        return self._counts.filter(is_repeated & (not is_meant)).select(self._keys.column_names)

    def repeated_rows(self) -> Rows:
        numbered = self._keys.append_column("row", [np.arange(len(self._keys))])
        found = numbered.join(self.repeated, self._keys.column_names, join_type="left semi")["row"]
        return Rows(
            self.lookup.value.data, self.lookup.keys[0], len(found), sorted(found.to_pylist())
        )


def _lookup_side(left: float, right: float) -> int:
    """Which was meant to have each key once, from their rows per key.

    It is the one that is nearer to that, unless that one has no repeats and the other very few.
    """
    nearer, fewer, more = int(right <= left), min(left, right), max(left, right)
    return 1 - nearer if fewer <= 1 < more < 1.1 else nearer


def fan_outs(lineage: Lineage) -> Iterator[Clue]:
    for value in lineage.values:
        if (join := _join_behind(value)) and not _is_usual(lineage, join):
            lookup, repeated = join.lookup, join.repeated
            keys = [", ".join(map(value_text, key.values())) for key in repeated[:3].to_pylist()]
            said = (
                f"{makes(value)} {counted(value.data.rows, 'row')} of "
                f"{join.other.value.data.rows:,}, in a join with a table that repeats "
                f"{counted(len(repeated), 'key')} in "
                f"{listed([f'`{key}`' for key in lookup.keys])}: {'; '.join(keys)}"
                f"{'; …' if repeated[3:] else ''}"
            )
            rows = join.repeated_rows()
            yield clue_at(value, "join", Tie.GOOD, said, lookup.keys[0], rows, spreads=True)


def _join_behind(made: Value) -> _Join | None:
    """The join that multiplied its rows, if one did. Its keys are told by the count it gives."""
    tables = [each for each in made.known_sources if each.data.kind == "table"]
    if made.data.kind != "table" or len(tables) > _TABLES_JOINED:
        return None
    for a, b in itertools.combinations(tables, 2):
        if not _may_have_multiplied(made.data, a.data, b.data):
            continue
        has_grown, found = made.data.rows > max(a.data.rows, b.data.rows), None
        for left, right in itertools.islice(_possible_keys(a.data, b.data, has_grown), _KEYS_TRIED):
            join = _Join.of(_Side(a, left), _Side(b, right))
            if join and join.gives(made.data.rows):
                found = join
                break
            # A step may also have filtered what it joined.
            found = found or (join if has_grown and left == right else None)
        if found and len(found.repeated):
            return found
    return None


def _may_have_multiplied(made: Data, a: Data, b: Data) -> bool:
    """From the footers, so that a healthy join's keys are seldom read."""
    fewer, more = sorted([a.rows, b.rows])
    is_nearly_one_to_one = fewer < more <= fewer + max(_SELDOM * fewer, 1)
    is_stacked = a.types.keys() == b.types.keys() and made.rows <= a.rows + b.rows
    is_plain = made.rows <= fewer or (made.rows == more and not is_nearly_one_to_one)
    has_both = all(side.types.keys() & made.types.keys() for side in (a, b))
    return has_both and not (is_stacked or is_plain)


def _possible_keys(
    a: Data, b: Data, has_grown: bool
) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """All the columns that they share, then fewer, then two of different names."""
    left, right = (
        {name: family_of(kind) for name, kind in data.types.items() if _can_be_key(kind)}
        for data in (a, b)
    )
    shared = [name for name in left if left[name] == right.get(name)]
    for size in dict.fromkeys([len(shared), 1, 2] if shared else []):
        yield from ((names, names) for names in itertools.combinations(shared, size))
    if has_grown:
        yield from (([x], [y]) for x in left for y in right if x != y and left[x] == right[y])


def _can_be_key(kind: pa.DataType) -> bool:
    return not (pa.types.is_floating(kind) or pa.types.is_nested(kind) or pa.types.is_null(kind))


def _is_usual(lineage: Lineage, join: _Join) -> bool:
    """Whether the baseline's join repeats about as many keys."""
    twins = [
        _Side(twin, side.keys)
        for side in join.sides
        if (twin := lineage.twin(side.value)) and set(side.keys) <= set(twin.data.types)
    ]
    usual = _Join.of(*twins) if twins[1:] else None
    return usual is not None and 4 * len(usual.repeated) >= len(join.repeated)
