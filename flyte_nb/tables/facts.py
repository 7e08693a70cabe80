"""What the parts of a table say about themselves, put together."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.tables import arrow_types
from flyte_nb.tables.parts import ColumnStatistics, Part, TableStatistics
from flyte_nb.wire.hints import Hints

_CHUNKS_TO_SUMMARISE = 20_000


def gather(
    parts: Sequence[Part], total: int, fields: Sequence[pa.Field], hints: Hints
) -> TableStatistics:
    """`parts` are the first of `total`."""
    names = [field.name for field in fields]
    is_costly = sum(part.group_count for part in parts) * len(names) > _CHUNKS_TO_SUMMARISE
    found = [part.facts([] if is_costly else _present(part, names)) for part in parts]
    counts = [facts.rows for facts in found if facts.rows is not None]
    notes = list(dict.fromkeys(note for facts in found for note in facts.notes))
    if len(parts) < total:
        held = f", which hold {sum(counts):,} rows" if len(counts) == len(parts) else ""
        notes.append(f"Partial facts: from the first {len(parts)} of {total:,} parts{held}.")
    if is_costly:
        notes.append("Column statistics are left out: there are too many row groups.")
    columns = {
        field.name: _merged(
            [_of_column(*pair, field.name) for pair in zip(parts, found, strict=True)], field.type
        )
        for field in ([] if is_costly else fields)
    }
    for name, recipe in hints.get("pandas", {}).get("recipes", {}).items():
        if name in columns and _has_its_own_order(recipe):
            columns[name].bounds = None
    return TableStatistics(sum(counts) if len(counts) == total else None, columns, notes)


def _has_its_own_order(recipe: Hints) -> bool:
    """As ordered categories have, and cells that are stored as a text of ours."""
    is_ordered = isinstance(recipe["dtype"], dict) and recipe["dtype"].get("ordered")
    return bool(is_ordered or "labels" in recipe or recipe.get("cells") == "json")


def _present(part: Part, names: Sequence[str]) -> list[str]:
    return [name for name in names if part.schema.get_field_index(name) >= 0]


def _of_column(
    part: Part, facts: TableStatistics, name: str
) -> tuple[int | None, ColumnStatistics]:
    absent = ColumnStatistics() if _present(part, [name]) else ColumnStatistics(facts.rows, size=0)
    return facts.rows, facts.columns.get(name, absent)


def _merged(
    found: list[tuple[int | None, ColumnStatistics]], kind: pa.DataType
) -> ColumnStatistics:
    filled = [facts.bounds for rows, facts in found if rows != 0 and facts.nulls != rows]
    has_bounds = filled and all(bounds is not None for bounds in filled)
    return ColumnStatistics(
        nulls=_total([facts.nulls for _, facts in found]),
        bounds=_extremes(filled, arrow_types.plain_type(kind)) if has_bounds else None,
        size=_total([facts.size for _, facts in found]),
    )


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _extremes(bounds: list[pa.Array], kind: pa.DataType) -> pa.Array | None:
    try:
        values = pa.concat_arrays([arrow_types.cast(pair, kind) for pair in bounds])
        order = pc.sort_indices(values)
        return values.take([order[0].as_py(), order[-1].as_py()])
    except pa.ArrowException:  # beyond what the common type holds
        return None
