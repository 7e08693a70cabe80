"""A column at a glance: its share of nulls, and a histogram or its commonest values."""

from typing import Any

import pyarrow as pa

from flyte_nb.tables import arrow_types, duck
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.stored import StoredTable

_BINS = 12
_TOP_VALUES = 3


def summarise_column(table: StoredTable, name: str) -> dict[str, Any]:
    column, how_sampled = table.read([name])[0], ""
    kind = arrow_types.plain_type(column.type)
    summary: dict[str, Any] = {"rows": len(column), "nulls": column.null_count}
    if how_sampled:
        summary["sampled"] = how_sampled
    if kind.num_fields or column.null_count == len(column) or pa.types.is_interval(kind):
        return summary
    with duck.connect() as connection:
        connection.register("t", pa.table({"c": arrow_types.comparable(column)}))
        if arrow_types.is_number(kind) or pa.types.is_temporal(kind):
            return summary | _histogram(connection, kind)
        top = connection.sql(
            "SELECT c, count(*) AS n FROM t WHERE c IS NOT NULL GROUP BY c ORDER BY n DESC, c "
            f"LIMIT {_TOP_VALUES}"
        ).to_arrow_table()
    return summary | {"top": list(zip(cell_texts(top[0]), top[1].to_pylist(), strict=True))}


def _histogram(connection: duck.Connection, kind: pa.DataType) -> dict[str, Any]:
    connection.execute("CREATE VIEW finite AS FROM t WHERE isfinite(c::DOUBLE)")
    ends = connection.sql("SELECT unnest([min(c), max(c)]) FROM finite").to_arrow_table()[0]
    if ends.null_count:
        return {}
    low, high = (float(end) / 2 for end in ends.to_pylist())  # halved, so the span stays finite
    is_few = pa.types.is_integer(kind) and (high - low) * 2 < _BINS  # one bar per value
    bars = int((high - low) * 2) + 1 if is_few else _BINS if high > low else 1
    counts = dict(
        connection.execute(
            f"SELECT least(floor((c::DOUBLE / 2 - ?) / ? * {bars}), {bars - 1})::INTEGER AS bin, "
            "count(*) FROM finite GROUP BY bin",
            [low, (high - low) or 1.0],
        ).fetchall()
    )
    bins = [counts.get(index, 0) for index in range(bars)]
    return {"bins": bins, "range": cell_texts(ends.cast(kind))}
