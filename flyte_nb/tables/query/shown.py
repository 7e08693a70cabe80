"""A table as a person knows it: a pandas index comes first, and Python's cells are themselves."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from flyte_nb.exact.tagged import untag
from flyte_nb.tables.lazy import cached_property
from flyte_nb.tables.parts import Facts, Part
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire.hints import Hints


def as_shown(table: StoredTable) -> StoredTable:
    """Its `index_names` are the first of its columns, which a view does not count as such."""
    schema, hints = table.schema, table.hints.get("pandas", {})
    levels = stored_index(schema)
    hinted = _hinted_index(table.hints) if len(table.parts) == 1 else []
    as_json = {n: r for n, r in hints.get("recipes", {}).items() if r.get("cells") == "json"}
    if not (levels or hinted or as_json):
        return table
    labels = [None if is_nameless(name) else name for name in levels] or [n for n, _ in hinted]
    index_names = _index_names(labels, set(schema.names) - set(levels))
    stored = dict(zip(index_names, levels, strict=False))
    stored |= {name: name for name in schema.names if name not in levels}
    added = {name: values for name, (_, values) in zip(index_names, hinted, strict=False)}
    decoded = {name: _decoded_type(recipe) for name, recipe in as_json.items()}
    parts = [_ShownPart(part, stored, added, decoded) for part in table.parts]
    shown = _ShownPart.schema_for(schema, stored, added, decoded)
    return replace(table, parts=parts, stated=shown, index_names=index_names)


def stored_index(schema: pa.Schema) -> list[str]:
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    return [level for level in levels if level in schema.names]


def is_nameless(column: str) -> bool:
    return column.startswith("__index_level_")


def _index_names(labels: Sequence[str | None], taken: set[str]) -> list[str]:
    names: list[str] = []
    for level, label in enumerate(labels):
        name = label or ("(index)" if len(labels) == 1 else f"(index {level})")
        while name in taken or name in names:
            name = f"({name})"
        names.append(name)
    return names


def _hinted_index(hints: Hints) -> list[tuple[str | None, Any]]:
    """The names and values of an index that no column holds, unless it only counts the rows."""
    outline = hints.get("pandas", {}).get("index")
    if not outline or outline["columns"]:
        return []
    labels = [None if name is None else str(name) for name in untag(outline["names"])]
    if "range" in outline:
        numbers = range(*outline["range"])
        return [] if numbers == range(len(numbers)) and not labels[0] else [(labels[0], numbers)]
    from flyte_nb.tables.pandas.columns import store_column
    from flyte_nb.tables.pandas.dtypes import levels_of, revive_index

    stored = (store_column(level, lambda _: True) for level in levels_of(revive_index(outline)))
    arrays = [_decoded(a, pa.large_string()) if r.get("cells") == "json" else a for a, r in stored]
    return list(zip(labels, arrays, strict=True))


def _decoded_type(recipe: Hints) -> pa.DataType:
    """Text formats hold periods as JSON, which would not sort as they do."""
    if not str(recipe["dtype"]).startswith("period["):
        return pa.large_string()
    import pandas as pd

    return pa.array(pd.array([], recipe["dtype"])).type


def _decoded(column: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    import pandas as pd

    cells = [text and untag(json.loads(text)) for text in column.to_pylist()]
    if kind != pa.large_string():
        return pa.array(pd.array(cells, f"period[{kind.freq}]"))
    return pa.array([None if pd.isna(cell) is True else str(cell) for cell in cells], kind)


@dataclass(eq=False)
class _ShownPart(Part):
    inner: Part
    stored: dict[str, str]  # by shown name
    added: dict[str, Any]  # a range or an array, for all the rows
    decoded: dict[str, pa.DataType]  # by stored name

    @staticmethod
    def schema_for(
        schema: pa.Schema, stored: dict[str, str], added: dict[str, Any], decoded: dict[str, Any]
    ) -> pa.Schema:
        fields = [pa.field(n, getattr(values, "type", pa.int64())) for n, values in added.items()]
        for name, source in stored.items():
            if schema.get_field_index(source) >= 0:
                field = schema.field(source).with_name(name)
                fields.append(field.with_type(decoded.get(source, field.type)))
        return pa.schema(fields, schema.metadata)

    @cached_property
    def schema(self) -> pa.Schema:
        return self.schema_for(self.inner.schema, self.stored, self.added, self.decoded)

    @property
    def hints(self) -> Hints:
        return self.inner.hints

    @property
    def group_rows(self) -> list[int]:
        return self.inner.group_rows

    @property
    def group_count(self) -> int:
        return self.inner.group_count

    def is_small(self, group: int) -> bool:
        return self.inner.is_small(group)

    def spans(self, names: Sequence[str], group: int) -> list[tuple[int, int]]:
        return self.inner.spans(self._sources(names), group)

    def origin(self, names: Sequence[str]) -> tuple[Part, Sequence[str]]:
        is_made = any(n not in self.stored or self.stored[n] in self.decoded for n in names)
        return (self, names) if is_made else (self.inner, [self.stored[name] for name in names])

    def facts(self, names: Sequence[str]) -> Facts:
        facts = self.inner.facts(self._sources(names))
        true = {
            source: found for source, found in facts.columns.items() if source not in self.decoded
        }
        return replace(facts, columns={n: true[s] for n, s in self.stored.items() if s in true})

    def head(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        return self._shown(self.inner.head(self._sources(names), rows), names, 0)

    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        tables = self.inner.stream(self._sources(names), rows, group)
        return self._shown(tables, names, sum(self.group_rows[:group]))

    def _sources(self, names: Sequence[str]) -> list[str]:
        return [self.stored[n] for n in names if n in self.stored] or self.inner.schema.names[:1]

    def _shown(
        self, tables: Iterator[pa.Table], names: Sequence[str], start: int
    ) -> Iterator[pa.Table]:
        for table in tables:
            rows, start = slice(start, start + len(table)), start + len(table)
            present, shown = set(table.column_names), table.select([])
            for name in names:
                field, source = self.schema.field(name), self.stored.get(name)
                if source is None:
                    shown = shown.append_column(field, pa.array(self.added[name][rows], field.type))
                elif source in present:
                    column = table[source]
                    column = _decoded(column, field.type) if source in self.decoded else column
                    shown = shown.append_column(field, column)
            yield shown
