"""The explorer's queries about a table. Importing this imports pyarrow and DuckDB."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import pyarrow as pa

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.paths import Steps, format_path
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.column_types import declarable_type
from flyte_nb.tables.query.paging import Pager, summarise_column
from flyte_nb.tables.query.selection import RowFilter, Selector, SortKey
from flyte_nb.tables.query.shown import as_shown, marks_in, without_marks
from flyte_nb.view.datasets import column_of, text_rows
from flyte_nb.view.model import (
    PAGE_COLUMNS,
    PAGE_ROWS,
    CellRequest,
    GridQuery,
    Node,
    Page,
    Row,
    RowRequest,
    RowsRequest,
    Summary,
    SummaryRequest,
    Table,
    WholeCell,
)
from flyte_nb.view.viewable import GridRows, add_note
from flyte_nb.wire.naming import type_name
from flyte_nb.wording import clipped

if TYPE_CHECKING:
    import pandas as pd

_RULES = 64
_ROW_COLUMNS = 2000
_CELL_CHARACTERS = 4_000_000

_NESTED_NODES = 5000
_MEMBERS = 1000
_CHARACTERS = 1_000_000  # in all; each value gets a line's worth even when these are spent
_LINE = 200


class Query(NamedTuple):
    sorts: tuple[SortKey, ...]
    filters: tuple[RowFilter, ...]
    search: str

    @classmethod
    def of(cls, request: GridQuery) -> "Query":
        sorts, filters = request.get("sort") or [], request.get("filters") or []
        sorts = [sorts] if isinstance(sorts, dict) else sorts
        if max(len(sorts), len(filters)) > _RULES:
            raise InvalidArgumentError(f"a table takes up to {_RULES} sorts and filters")
        return cls(
            tuple(SortKey(str(sort["column"]), bool(sort.get("descending"))) for sort in sorts),
            tuple(
                RowFilter(str(rule["column"]), str(rule["operator"]), str(rule.get("text", "")))
                for rule in filters
            ),
            str(request.get("search") or ""),
        )


class OpenRows:
    def __init__(self, rows: GridRows, steps: Steps) -> None:
        self._stored, self._opens, self._numbering, _ = rows
        self._whole = as_shown(self._stored)
        self._table, self._marks = without_marks(self._whole), marks_in(self._whole.schema)
        self._steps = steps[: len(steps) - rows.above]
        self._pager = Pager(self._table)

    def first_page(self, node: Node) -> Page:
        if "table" not in node:
            show_rows(node, self._table.empty().table, self._table.row_count())
        return self.page({"columns": [c["name"] for c in node["table"]["columns"] if c["kept"]]})

    def page(self, request: RowsRequest) -> Page:
        columns = list(map(str, request.get("columns", self._table.schema.names)[:PAGE_COLUMNS]))
        offset = max(0, int(request.get("offset", 0)))
        rows, numbers, total = self._pager.page(columns, offset, PAGE_ROWS, *Query.of(request))
        page = Page(columns=columns, rows=text_rows(rows), numbers=numbers, total=total)
        if self._opens:
            page["paths"] = [format_path((*self._steps, *self._opens(n))) for n in numbers]
        if marks := {name: self._marks[name] for name in columns if name in self._marks}:
            flags = self._whole.take(numbers, list(marks.values())).to_pylist()
            page["marked"] = [[name for name in marks if row[marks[name]]] for row in flags]
        if self._numbering:
            page["numbers"] = [self._numbering[number] for number in numbers]
        return page

    def summary(self, request: SummaryRequest) -> Summary:
        _, filters, search = Query.of(request)
        return cast(Summary, summarise_column(self._table, str(request["column"]), filters, search))

    def row(self, request: RowRequest) -> Row:
        names = self._table.schema.names[:_ROW_COLUMNS]
        return Row(fields=_fields_of(self._one_row(request, names)))

    def cell(self, request: CellRequest) -> WholeCell:
        row = self._one_row(request, [str(request["column"])])
        (text,) = cell_texts(row[0], row.field(0), longest=None)
        if text and len(text) > _CELL_CHARACTERS:
            raise InvalidArgumentError("this cell is too long to copy; explorer.rows() has it")
        return WholeCell(text=text)

    def _one_row(self, request: RowRequest, names: Sequence[str]) -> pa.Table:
        numbering = self._numbering or range(self._table.row_count())
        if (number := int(request["number"])) not in numbering:
            raise InvalidArgumentError(f"there is no row {number}")
        with self._table.still_current():
            return self._table.take([numbering.index(number)], names)

    def frame(self, columns: Sequence[str] | None, query: Query) -> "pd.DataFrame":
        """Each row keeps its label, or its number."""
        from flyte_nb.tables.pandas.restore import read_rows

        names = self.without_index(columns or (self._table.schema.names if self._marks else ()))
        with self._table.still_current():
            numbers = Selector(self._table).numbers(*query)
            frame = read_rows(self._stored, numbers, names or None)
        return frame.rename(index=self._numbering.__getitem__) if self._numbering else frame

    def without_index(self, columns: Sequence[str]) -> list[str]:
        return [str(name) for name in columns if name not in self._table.index_names]

    def python_types(self, columns: Sequence[str]) -> dict[str, str]:
        schema = self._stored.empty(self.without_index(columns)).table.schema
        return {field.name: type_name(declarable_type(field.type)) for field in schema}

    def is_all(self, columns: Sequence[str]) -> bool:
        return self.without_index(columns) == self.without_index(self._table.schema.names)


def show_rows(node: Node, first: pa.Table, total: int | None = None) -> None:
    """Gives a node a plain table of these rows, which may be the first of `total`."""
    first = first.drop_columns(list(marks_in(first.schema).values()))
    node["table"] = Table(
        columns=list(map(column_of, first.schema)),
        columnCount=first.num_columns,
        rowCount=len(first) if total is None else total,
        shown=first.column_names,
        rows=text_rows(first),
        bare=True,
    )


def _fields_of(row: pa.Table) -> list[Node]:
    """A value's `text` is absent if it is null."""
    builder = _FieldBuilder()
    return [builder.node(field, row[field.name].combine_chunks()) for field in row.schema]


class _FieldBuilder:
    nodes, characters = _NESTED_NODES, _CHARACTERS

    def node(self, field: pa.Field, cell: pa.Array) -> Node:
        plain = arrow_types.plain(cell)
        kind = "number" if arrow_types.is_number(plain.type) else "value"
        type_text = clipped(arrow_types.type_text(field.type), 80)
        node = Node(name=field.name, path="", kind=kind, type=type_text, preview="")
        is_nested = plain.type.num_fields and not pa.types.is_union(plain.type)
        longest = _LINE if is_nested else max(_LINE, self.characters // 4)
        if (text := cell_texts(cell, field, longest)[0]) is None:
            return node
        node["text"] = text
        self.characters -= len(text)
        if is_nested:
            node["count"], node["children"] = len(plain[0]), []
            for member in _members(plain):
                if (nodes := self.nodes) > 0:
                    self.nodes = nodes - 1
                    node["children"].append(self.node(*member))
        elif len(text) == longest and text.endswith("…"):
            add_note(node, "It is cut here; copying gives all of it.")
        return node


def _members(cell: pa.Array) -> Iterator[tuple[pa.Field, pa.Array]]:
    if pa.types.is_struct(cell.type):
        yield from zip(cell.type, cell.flatten(), strict=True)
        return
    values = cell[0].values[:_MEMBERS]
    names = list(map(str, range(len(values))))
    if pa.types.is_map(cell.type):
        keys, values = values.flatten()
        names = list(map(str, cell_texts(keys)))
    for index, name in enumerate(names):
        yield pa.field(name, values.type), values[index : index + 1]
