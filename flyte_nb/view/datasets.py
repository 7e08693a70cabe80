"""A dataset's view, from its footers and first rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from flyte_nb.errors import unknown_name
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.column_types import declarable_type
from flyte_nb.tables.parts import ColumnStatistics
from flyte_nb.tables.projection import column_paths
from flyte_nb.tables.query.shown import as_shown, without_marks
from flyte_nb.tables.stored import StoredTable
from flyte_nb.view.model import Column, Node, Table
from flyte_nb.view.viewable import noting_failure
from flyte_nb.wire.naming import type_name
from flyte_nb.wording import clipped, counted

_COLUMNS = (40, 2000)  # at a glance, and in the explorer
_ROWS = 5


def describe_dataset(
    node: Node, stored: StoredTable, declared: Mapping[str, str], closely: bool
) -> None:
    """`declared` has the types of a projection. The explorer asks for its rows by pages."""
    table, limit = without_marks(as_shown(stored)), _COLUMNS[closely]
    schema, index = table.schema, set(table.index_names)
    own = [name for name in schema.names if name not in index]
    kept = [name for name in own if not declared or name in declared or _has_field(name, declared)]
    is_kept = index | set(kept)
    listed = index | set([*kept, *(name for name in own if name not in is_kept)][:limit])
    names = [name for name in schema.names if name in listed]
    facts = table.facts(names)
    columns = [
        column_of(schema.field(n), facts.columns.get(n), declared.get(n), n in is_kept)
        for n in names
    ]
    for column in columns[: len(index)]:
        column["isIndex"] = True
    model = node["table"] = Table(
        columns=columns, columnCount=len(own), rowCount=facts.rows, shown=[], rows=[]
    )
    length = "? rows" if facts.rows is None else counted(facts.rows, "row")
    node["preview"] = f"{length} × {counted(len(own), 'column')}"
    notes = node.setdefault("notes", [])
    notes += [*facts.notes, *_projection_notes(schema, list(declared), kept, own)]
    if closely:
        if len(own) > limit:
            notes.append(f"Only the first {limit:,} columns are shown.")
        return
    with noting_failure(node):
        head = table.head(_ROWS, wanted := [*table.index_names, *kept[:limit]])
        model["shown"], model["rows"] = head.column_names, text_rows(head)
        if skipped := len(wanted) - head.num_columns:
            notes.append(
                f"First rows leave out {counted(skipped, 'column')} that are slow to read."
            )


def describe_in_memory(node: Node, frame: Any) -> None:
    """A frame that has not been stored; showing it must not store it."""
    node["notes"] = ["In memory: it is stored when it is converted to a Literal."]
    if type(frame).__module__.startswith("pandas"):
        from flyte_nb.tables.formats import PARQUET
        from flyte_nb.tables.pandas.store import store_frame

        first = frame.iloc[:_ROWS, : _COLUMNS[0]]
        table = as_shown(StoredTable.of(*store_frame(first, PARQUET, lambda _: None)))
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "shape"):
        first = pa.table(frame[:_ROWS])
        table = StoredTable.of(first.select(range(min(first.num_columns, _COLUMNS[0]))))
    else:
        return
    head, (rows, width) = table.read(), frame.shape
    columns = [column_of(field) for field in head.schema]
    for column in columns[: len(table.index_names)]:
        column["isIndex"] = True
    node["preview"] = f"{counted(rows, 'row')} × {counted(width, 'column')}"
    node["table"] = Table(
        columns=columns,
        columnCount=width,
        rowCount=rows,
        shown=head.column_names,
        rows=text_rows(head),
    )


def text_rows(table: pa.Table) -> list[list[str | None]]:
    texts = map(cell_texts, table.columns, table.schema)
    return [list(row) for row in zip(*texts, strict=True)]


def _has_field(name: str, declared: Mapping[str, str]) -> bool:
    return any(other.startswith(f"{name}.") for other in declared)


def _projection_notes(
    schema: pa.Schema, declared: list[str], kept: list[str], own: list[str]
) -> list[str]:
    if not declared:
        return []
    dropped = sorted(set(own) - set(kept), key=own.index)
    known = [".".join(path) for path in column_paths(schema)]
    missing = [unknown_name("column", name, known) for name in set(declared) - set(known)]
    return [
        f"The projection keeps {_listed(kept)} and drops {_listed(dropped)}.",
        *sorted(clipped(f"Declared but not stored: {error}") for error in missing[:5]),
    ]


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(clipped(name, 40) for name in names[:12])
    return (shown or "nothing") + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")


def column_of(
    field: pa.Field,
    facts: ColumnStatistics | None = None,
    declared: str | None = None,
    kept: bool = True,
) -> Column:
    kind = arrow_types.plain_type(field.type)
    column = Column(
        name=field.name,
        type=clipped(arrow_types.type_text(field.type), 80),
        kind=_kind(kind),
        kept=kept,
    )
    if declared and declared != "?":
        fitting = [type_name(declarable_type(kind)), *(["binary"] if "binary" in str(kind) else [])]
        column["declared"] = clipped(declared, 80)
        column["mismatch"] = not (pa.types.is_null(kind) or declared in fitting)
    if facts and facts.nulls is not None:
        column["nulls"] = facts.nulls
    if facts and facts.size is not None:
        column["bytes"] = facts.size
    if facts and facts.bounds is not None:
        column["min"], column["max"] = (clipped(t or "", 60) for t in cell_texts(facts.bounds))
    return column


def _kind(kind: pa.DataType) -> str:
    checks = {
        "number": arrow_types.is_number,
        "text": arrow_types.is_text,
        "time": pa.types.is_temporal,
        "bool": pa.types.is_boolean,
    }
    return next((name for name, check in checks.items() if check(kind)), "other")
