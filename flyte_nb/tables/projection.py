"""Columns by name, where ``struct.field`` names a field."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.errors import unknown_name

Columns = Sequence[str] | None


def check_columns(schema: pa.Schema, columns: Sequence[str]) -> list[str]:
    """The top-level columns that hold the named ones, all of which must exist."""
    if set(columns) <= set(schema.names):
        return list(dict.fromkeys(columns))
    known = {".".join(path): path[0] for path in column_paths(schema)}
    for name in columns:
        if name not in known:
            raise unknown_name("column", name, known)
    return list(dict.fromkeys(known[name] for name in columns))


def column_paths(fields: Any, parent: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Every column and struct field. A real column comes last, to win over a dotted namesake."""
    for member in fields:
        if pa.types.is_struct(member.type):
            yield from column_paths(member.type, (*parent, member.name))
    yield from ((*parent, member.name) for member in fields)


def projected(table: pa.Table, columns: Columns) -> pa.Table:
    if columns is None:
        return table
    if nested := set(columns) - set(table.column_names):
        paths = {".".join(path): path for path in column_paths(table.schema)}
        for name in nested:
            root, *rest = paths[name]
            table = table.append_column(name, pc.struct_field(table[root], rest))
    return table.select(list(dict.fromkeys(columns)))


def repeated_name(names: Sequence[str]) -> str | None:
    if len(set(names)) == len(names):
        return None
    return next(name for name in names if names.count(name) > 1)
