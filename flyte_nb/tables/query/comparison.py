"""How two stored tables differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flyte_nb.exact.compare import identical
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.query.alignment import Side, by_key, by_position
from flyte_nb.tables.query.cell_equality import differing_objects, differing_rows, is_close
from flyte_nb.tables.query.shown import index_labels, is_json, recipes_of
from flyte_nb.work.progress import progress

_INDEX = "the index"
_SAMPLES_PER_COLUMN = 3


class Sample(NamedTuple):
    row: str
    column: str
    before: str | None
    after: str | None


class _Found(NamedTuple):
    rows: int
    first: list[tuple[Any, ...]]  # each a row's number and its two texts


@dataclass
class TableChanges:
    """`schema` maps a column to its type before and after; None where it is absent."""

    rows: tuple[int, int]
    schema: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    values: dict[str, int] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    unmatched: tuple[int, int] = (0, 0)
    reordered: bool = False
    details: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any([self.schema, self.values, *self.unmatched, self.reordered, self.details])


def compare_tables(a: Side, b: Side, key: Sequence[str], tolerance: float) -> TableChanges:
    changes = TableChanges((a.table.row_count(), b.table.row_count()))
    before, after = (_types(side, with_nameless_index=not key) for side in (a, b))
    shared = [name for name in before if name in after]
    levels = {*a.table.index_names, *b.table.index_names}
    as_json, objects = _object_columns(a, b, [name for name in shared if name not in key])
    changes.schema = {
        name: (before.get(name), after.get(name))
        for name in before | after
        if before.get(name) != after.get(name) and name not in as_json
    }
    changes.reordered = [n for n in shared if n not in levels] != [
        n for n in after if n in before and n not in levels
    ]
    exact = [Side(side.stored, side.projection, objects) if objects else side for side in (a, b)]
    _compare_rows(changes, exact, list(key), [n for n in shared if n not in key], tolerance)
    changes.details += _pandas_details(a, b, [n for n in shared if n not in changes.schema], key)
    _call_it_the_index(changes, a, b, key)
    changes.details = list(dict.fromkeys(changes.details))
    return changes


def _types(side: Side, *, with_nameless_index: bool) -> dict[str, str | None]:
    """With a key the rows may move, and a nameless index only says where they were."""
    labels = zip(side.table.index_names, index_labels(side.stored), strict=False)
    left_out = {name for name, label in labels if label is None and not with_nameless_index}
    return {f.name: _type_text(f.type) for f in side.schema if f.name not in left_out}


def _type_text(kind: pa.DataType) -> str:
    if getattr(kind, "extension_name", "").startswith("pandas."):  # which the dtype tells
        return arrow_types.value_type_text(kind)
    return ("ordered " if getattr(kind, "ordered", False) else "") + arrow_types.type_text(kind)


def _object_columns(a: Side, b: Side, names: list[str]) -> tuple[set[str], set[str]]:
    """Those stored as JSON, and all in which equal Arrow values need not be equal cells."""
    recipes = [list(map(recipes_of, side.table.parts)) for side in (a, b)]
    as_json, objects = set(), set()
    for name in names:
        left, right = ([r[name].get("dense", r[name]) for r in rs if name in r] for rs in recipes)
        forms = {str((r["cells"], r.get("missing"))) for r in left + right if "cells" in r}
        is_patched = any(recipe.get("patches") for recipe in left + right)
        if any(map(is_json, left + right)):
            as_json.add(name)
        elif left and right and (is_patched or len(forms) > 1):
            objects.add(name)
    return as_json, as_json | objects


def _compare_rows(
    changes: TableChanges, sides: list[Side], key: list[str], names: list[str], tolerance: float
) -> None:
    a, b = sides
    fields = {name: (a.schema.field(name), b.schema.field(name)) for name in names}
    matched = 0 if key or names else min(changes.rows)
    with progress("Comparing", min(changes.rows), "row") as advance:
        for lefts, rights, labels in by_key(a, b, key, names) if key else by_position(a, b, names):
            for name, *pair in zip(names, lefts, rights, strict=True):
                left, right = map(arrow_types.plain, pair)
                if name in a.tagged:
                    found = _changed_objects(changes, name, left, right, tolerance)
                else:
                    found = _changed_values(left, right, fields[name], tolerance)
                _count(changes, name, found, labels)
            matched += (count := len(next(iter(labels.values()))))
            advance(count)
    changes.unmatched = (changes.rows[0] - matched, changes.rows[1] - matched)


def _changed_values(a: pa.Array, b: pa.Array, fields: Any, tolerance: float) -> _Found:
    rows = differing_rows(a, b, tolerance)
    first = rows[:_SAMPLES_PER_COLUMN]
    texts = map(cell_texts, (a.take(first), b.take(first)), fields)
    return _Found(len(rows), list(zip(first, *texts, strict=True)))


def _changed_objects(
    changes: TableChanges, name: str, a: pa.Array, b: pa.Array, tolerance: float
) -> _Found:
    """Those that have only another form, as a tuple for a list, are a detail."""
    cells = differing_objects(a, b, tolerance)
    rows = [row for row, (x, y) in cells.items() if not is_close(x, y, 0)]
    if len(rows) < len(cells):
        changes.details.append(f"column {name!r}: the Python form of some cells")
    first = [(row, *map(_spelled, cells[row])) for row in rows[:_SAMPLES_PER_COLUMN]]
    return _Found(len(rows), first)


def _spelled(cell: object) -> str | None:
    text = repr(cell)
    return None if cell is None else text if len(text) <= 200 else text[:199] + "…"


def _count(changes: TableChanges, name: str, found: _Found, labels: dict[str, Any]) -> None:
    known = changes.values.get(name, 0)
    for row, before, after in found.first[: max(0, _SAMPLES_PER_COLUMN - known)]:
        parts = (f"{key}={cell_texts(cells[row : row + 1])[0]}" for key, cells in labels.items())
        changes.samples.append(Sample(", ".join(parts).removeprefix("="), name, before, after))
    if found.rows:
        changes.values[name] = known + found.rows


def _pandas_details(a: Side, b: Side, names: list[str], key: Sequence[str]) -> Iterator[str]:
    if not all("pandas" in s.table.hints or s.table.schema.pandas_metadata for s in (a, b)):
        return
    from flyte_nb.tables.pandas import traits

    for name in traits.other_dtypes(a.table, b.table, names):
        yield f"column {name!r}: the pandas dtype"
    yield from traits.other_traits(a.table, b.table, with_freq=not key)


def _call_it_the_index(changes: TableChanges, a: Side, b: Side, key: Sequence[str]) -> None:
    """Its levels were compared as columns."""
    levels = {*a.table.index_names, *b.table.index_names}
    labels = [index_labels(side.stored) for side in (a, b)]
    labels = [[label for label in found if label is not None or not key] for found in labels]
    is_changed = not identical(*labels)
    for name in levels:
        if any(name in s.schema.names and name not in s.table.index_names for s in (a, b)):
            continue  # it is a column on the other side
        about_it = [d for d in changes.details if d.startswith(f"column {name!r}: ")]
        changes.details = [detail for detail in changes.details if detail not in about_it]
        found = [about_it, changes.schema.pop(name, None), changes.values.pop(name, None)]
        is_changed |= any(found)
    if labels in ([[], [None]], [[None], []]):
        is_changed = not _only_counts(a if labels[0] else b)
    if is_changed:
        changes.details.insert(0, _INDEX)


def _only_counts(side: Side) -> bool:
    """Such an index equals the default one."""
    start = 0
    for piece in side.table.stream(side.table.index_names):
        numbers = np.arange(start, start := start + len(piece.table), dtype=np.int64)
        if not piece.table[0].equals(pa.chunked_array([numbers])):
            return False
    return bool(side.schema.field(side.table.index_names[0]).type == pa.int64())
