"""A table as a person knows it: a pandas index comes first, and Python's cells are themselves."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.tables.parts import BATCH_ROWS, TablePart, TableStatistics
from flyte_nb.tables.stored import StoredTable
from flyte_nb.values.tagged_json import tag, untag
from flyte_nb.wire.hints import Hints

# A boolean column called this and a NAME is not shown, but marks the cells of NAME.
MARK = "flyte_nb.marked:"


def marks_in(schema: pa.Schema) -> dict[str, str]:
    """The name of each marking column, by that of the column which it marks."""
    return {
        field.name.removeprefix(MARK): field.name
        for field in schema
        if field.name.startswith(MARK)
        and pa.types.is_boolean(field.type)
        and field.name.removeprefix(MARK) in schema.names
    }


def without_marks(table: StoredTable) -> StoredTable:
    schema = table.schema
    if not (hidden := set(marks_in(schema).values())):
        return table
    fields = [field for field in schema if field.name not in hidden]
    return replace(table, stated=pa.schema(fields, schema.metadata))


def as_shown(table: StoredTable, tagged: Collection[str] = ()) -> StoredTable:
    """Its `index_names` are the first of its columns, which a view does not count as such.

    Args:
        tagged: The columns whose cells are wanted as exact JSON, by the names that are shown.
    """
    schema, labels, levels = table.schema, index_labels(table), _stored_index(table.schema)
    recipes = recipes_of(table)
    if not (table.parts and (labels or tagged or any(map(_is_spelled_out, recipes.values())))):
        return table
    index_names = _index_names(labels, set(schema.names) - set(levels))
    sources = dict(zip(index_names, levels, strict=False))
    sources |= {name: name for name in schema.names if name not in levels}
    added = [] if levels else index_names
    parts = [_ShownPart(part, sources, added, set(tagged)) for part in table.parts]
    return replace(table, parts=parts, stated=parts[0].shaped(schema), index_names=index_names)


def recipes_of(stored: TablePart | StoredTable) -> Mapping[str, Hints]:
    recipes: Mapping[str, Hints] = stored.hints.get("pandas", {}).get("recipes", {})
    return recipes


def is_json(recipe: Hints) -> bool:
    return bool(recipe.get("dense", recipe).get("cells") == "json")


def _is_spelled_out(recipe: Hints) -> bool:
    return is_json(recipe) or "misread" in recipe


def python_order(table: StoredTable, name: str) -> pa.Array | None:
    """The texts that are shown for Python's objects, lowest first, if those can be compared."""
    parts = [part for part in table.parts if isinstance(part, _ShownPart)]
    if not any(_is_spelled_out(recipes_of(part).get(name, {})) for part in parts):
        return None
    import pandas as pd

    cells: dict[str, Any] = {}
    try:
        for part in (replace(part, tagged={name}) for part in parts):
            for group in range(part.group_count):
                for rows in part.stream([name], BATCH_ROWS, group):
                    new = (untag(json.loads(text)) for text in rows[0].unique().to_pylist())
                    found = sorted(cell for cell in new if pd.isna(cell) is not True)
                    cells |= {_text(cell): cell for cell in found}
        return pa.array(sorted(cells, key=cells.__getitem__), pa.large_string())
    except (TypeError, ValueError):
        return None


def _stored_index(schema: pa.Schema) -> list[str]:
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    return [level for level in levels if level in schema.names]


def index_labels(table: StoredTable) -> list[Any]:
    """The name of each level. An index that only counts the rows has no levels."""
    outline = table.hints.get("pandas", {}).get("index")
    if levels := _stored_index(table.schema):
        named = {c.get("field_name"): c["name"] for c in table.schema.pandas_metadata["columns"]}
        return untag(outline["names"]) if outline else [named.get(level) for level in levels]
    if len(table.parts) == 1 and (stated := _range_in(table.parts[0])):
        numbers, name = stated
        is_default = numbers == range(len(numbers)) and name is None
        return [] if is_default or len(numbers) != table.row_count() else [name]
    return list(untag(outline["names"])) if outline and "range" not in outline else []


def _range_in(part: TablePart) -> tuple[range, Any] | None:
    """With its name, from our hints or from what pandas wrote."""
    match part.hints.get("pandas", {}).get("index") or part.schema.pandas_metadata:
        case {"range": bounds, "names": names}:
            return range(*bounds), untag(names)[0]
        case {"index_columns": [{"start": start, "stop": stop, "step": step, "name": name}]}:
            return range(start, stop, step), name
    return None


def _index_names(labels: Sequence[Any], taken: set[str]) -> list[str]:
    names: list[str] = []
    for level, label in enumerate(labels):
        stand_in = "(index)" if len(labels) == 1 else f"(index {level})"
        name = stand_in if label is None or str(label).startswith("__index_level_") else str(label)
        while name in taken or name in names:
            name = f"({name})"
        names.append(name)
    return names


@dataclass(eq=False)
class _ShownPart(TablePart):
    inner: TablePart
    sources: dict[str, str]  # the stored name of each shown one
    added: list[str]  # the levels of an index that no column holds
    tagged: set[str]

    @cached_property
    def _levels(self) -> dict[str, tuple[Any, Hints]]:
        """For each added level, a range or an array of all its rows, and its recipe."""
        if not self.added:
            return {}
        if stated := _range_in(self.inner):
            return {self.added[0]: (stated[0], {"dtype": "int64"})}
        from flyte_nb.tables.pandas.columns import levels_of, revive_index, store_column

        levels = levels_of(revive_index(self.inner.hints["pandas"]["index"]))
        stored = (store_column(level, lambda _: True) for level in levels)
        return dict(zip(self.added, stored, strict=True))

    @cached_property
    def _recipes(self) -> dict[str, Hints]:
        stored = recipes_of(self.inner)
        found = {name: stored[source] for name, source in self.sources.items() if source in stored}
        return found | {name: recipe for name, (_, recipe) in self._levels.items()}

    @cached_property
    def _converted(self) -> set[str]:
        return self.tagged | {n for n, recipe in self._recipes.items() if _is_spelled_out(recipe)}

    def shaped(self, schema: pa.Schema) -> pa.Schema:
        fields = [
            pa.field(name, getattr(values, "type", pa.int64()))
            for name, (values, _) in self._levels.items()
        ]
        present = set(schema.names)
        fields += [schema.field(s).with_name(n) for n, s in self.sources.items() if s in present]
        for position, field in enumerate(fields):
            if field.name in self._converted:
                kind = self._convert(field.name, pa.chunked_array([], field.type), 0).type
                fields[position] = pa.field(field.name, kind)
        return pa.schema(fields, schema.metadata)

    def _convert(self, name: str, column: pa.ChunkedArray, start: int) -> pa.Array:
        import pandas as pd

        from flyte_nb.tables.pandas.columns import restore_column

        recipe = self._recipes.get(name)
        values = restore_column(column, recipe, start) if recipe else column.to_pylist()
        if name in self.tagged:
            return pa.array([json.dumps(tag(cell)) for cell in values], pa.large_string())
        if isinstance(values.dtype, pd.PeriodDtype):  # which would not sort as their texts do
            return pa.array(values)
        texts = [None if pd.isna(cell) is True else _text(cell) for cell in values]
        return pa.array(texts, pa.large_string())

    @cached_property
    def schema(self) -> pa.Schema:
        return self.shaped(self.inner.schema)

    @cached_property
    def hints(self) -> Hints:
        hints = self.inner.hints
        is_pandas = "pandas" in hints
        return hints | {"pandas": hints["pandas"] | {"recipes": self._recipes}} if is_pandas else {}

    @property
    def group_rows(self) -> list[int]:
        return self.inner.group_rows

    @property
    def is_open(self) -> bool:
        return self.inner.is_open

    @property
    def group_count(self) -> int:
        return self.inner.group_count

    def is_small(self, group: int) -> bool:
        return self.inner.is_small(group)

    def spans(self, names: Sequence[str], group: int) -> list[tuple[int, int]]:
        return self.inner.spans(self._stored(names), group)

    def origin(self, names: Sequence[str]) -> tuple[TablePart, Sequence[str]]:
        is_made = any(name not in self.sources or name in self._converted for name in names)
        return (self, names) if is_made else (self.inner, [self.sources[name] for name in names])

    def facts(self, names: Sequence[str]) -> TableStatistics:
        facts = self.inner.facts(self._stored(names))
        true = {n: s for n, s in self.sources.items() if n not in self._converted}
        found = {name: facts.columns[s] for name, s in true.items() if s in facts.columns}
        return replace(facts, columns=found)

    def head(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        return self._shown(self.inner.head(self._stored(names), rows), names, 0)

    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        tables = self.inner.stream(self._stored(names), rows, group)
        return self._shown(tables, names, sum(self.group_rows[:group]))

    def _stored(self, names: Sequence[str]) -> list[str]:
        return [self.sources[n] for n in names if n in self.sources] or self.inner.schema.names[:1]

    def _shown(
        self, tables: Iterator[pa.Table], names: Sequence[str], start: int
    ) -> Iterator[pa.Table]:
        for table in tables:
            stored, columns = dict(zip(table.column_names, table.columns, strict=True)), {}
            for name in names:
                if name in self._levels:
                    values = self._levels[name][0][start : start + len(table)]
                    columns[name] = pa.chunked_array([values], getattr(values, "type", pa.int64()))
                elif self.sources[name] in stored:
                    columns[name] = stored[self.sources[name]]
            for name in self._converted & columns.keys():
                columns[name] = self._convert(name, columns[name], start)
            schema = pa.schema(map(self.schema.field, columns), self.schema.metadata)
            yield pa.table(columns, schema) if columns else table.select([])
            start += len(table)


def _text(cell: object) -> str:
    return str(cell).encode(errors="backslashreplace").decode()
