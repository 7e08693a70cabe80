"""A dataset's view, from its footers and first rows."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from flyte_nb.errors import unknown_name
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.column_types import declarable_type
from flyte_nb.tables.parts import ColumnFacts
from flyte_nb.tables.projection import column_paths
from flyte_nb.tables.stored import StoredTable
from flyte_nb.tree.references import Reference
from flyte_nb.view.model import Column, Node, Table
from flyte_nb.view.viewable import noting_failure
from flyte_nb.view.wording import clipped, counted, size_text
from flyte_nb.wire.naming import type_name

_COLUMNS = 40
_ROWS = 5


def describe_dataset(
    node: Node, reference: Reference, table: StoredTable, limit: int = _COLUMNS, rows: int = _ROWS
) -> None:
    schema = table.schema
    declared = {c.name: type_name(c.literal_type) for c in reference.declared.columns}
    kept = [n for n in schema.names if not declared or n in declared or _has_field(n, declared)]
    is_kept = set(kept)
    listed = set([*kept, *(n for n in schema.names if n not in is_kept)][:limit])
    names = [name for name in schema.names if name in listed]
    facts = table.facts(names)
    columns = [
        _column(schema.field(n), facts.columns.get(n), declared.get(n), n in is_kept) for n in names
    ]
    model = node["table"] = Table(
        columns=columns, columnCount=len(schema), rowCount=facts.rows, shown=[], rows=[]
    )
    size = size_text(sum(member.size for member in table.members))
    length = "? rows" if facts.rows is None else counted(facts.rows, "row")
    parts = f" in {len(table.members):,} parts" * (len(table.members) > 1)
    node["type"] = f"DataFrame[{table.format}]"
    node["preview"] = f"{length} × {counted(len(schema), 'column')}, {size}{parts}"
    notes = node.setdefault("notes", [])
    notes += [*facts.notes, *_projection_notes(schema, list(declared), kept)]
    if not rows:
        return
    with noting_failure(node):
        head = table.head(rows, kept[:limit])
        model["shown"], model["rows"] = head.column_names, text_rows(head)
        if skipped := len(kept[:limit]) - head.num_columns:
            notes.append(
                f"First rows leave out {counted(skipped, 'column')} that are slow to read."
            )


def describe_in_memory(node: Node, frame: Any) -> None:
    """A frame that has not been stored; showing it must not store it."""
    node["notes"] = ["In memory: it is stored when it is converted to a Literal."]
    if type(frame).__module__.startswith("pandas"):
        from flyte_nb.tables.formats import PARQUET
        from flyte_nb.tables.pandas.store import store_frame

        head = store_frame(frame.iloc[:_ROWS, :_COLUMNS], PARQUET, lambda _: None)[0]
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "shape"):
        head = pa.table(frame[:_ROWS])
        head = head.select(range(min(head.num_columns, _COLUMNS)))
    else:
        return
    rows, width = frame.shape
    node["preview"] = f"{counted(rows, 'row')} × {counted(width, 'column')}"
    node["table"] = Table(
        columns=[_column(field, None, None, kept=True) for field in head.schema],
        columnCount=max(width, head.num_columns),
        rowCount=rows,
        shown=head.column_names,
        rows=text_rows(head),
    )


def text_rows(table: pa.Table) -> list[list[str | None]]:
    texts = map(cell_texts, table.columns, table.schema)
    return [list(row) for row in zip(*texts, strict=True)]


def _has_field(name: str, declared: dict[str, str]) -> bool:
    return any(other.startswith(f"{name}.") for other in declared)


def _projection_notes(schema: pa.Schema, declared: list[str], kept: list[str]) -> list[str]:
    if not declared:
        return []
    dropped = sorted(set(schema.names) - set(kept), key=schema.names.index)
    known = [".".join(path) for path in column_paths(schema)]
    missing = [unknown_name("column", name, known) for name in set(declared) - set(known)]
    return [
        f"The projection keeps {_listed(kept)} and drops {_listed(dropped)}.",
        *sorted(clipped(f"Declared but not stored: {error}") for error in missing[:5]),
    ]


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(clipped(name, 40) for name in names[:12])
    return (shown or "nothing") + f" and {len(names) - 12:,} more" * (len(names) > 12)


def _column(field: pa.Field, facts: ColumnFacts | None, declared: str | None, kept: bool) -> Column:
    kind = arrow_types.plain_type(field.type)
    column = Column(
        name=field.name,
        type=clipped(arrow_types.type_text(field.type), 80),
        kind=_kind(kind),
        kept=kept,
    )
    if declared and declared != "?":
        fitting = [type_name(declarable_type(kind)), *["binary"] * ("binary" in str(kind))]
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
