"""The explorer's queries about a table. Importing this imports pyarrow and DuckDB."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import pyarrow as pa

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.paths import Steps, format_path
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.column_types import declarable_type
from flyte_nb.tables.query.filters import RowFilter
from flyte_nb.tables.query.paging import Pager
from flyte_nb.tables.query.selection import Selector, SortKey
from flyte_nb.tables.query.shown import as_shown
from flyte_nb.tables.query.summaries import summarise_column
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
from flyte_nb.view.viewable import Rows
from flyte_nb.view.whole_rows import fields_of
from flyte_nb.wire.naming import type_name

if TYPE_CHECKING:
    import pandas as pd

_RULES = 64
_ROW_COLUMNS = 2000
_CELL_CHARACTERS = 4_000_000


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
    def __init__(self, rows: Rows, steps: Steps) -> None:
        self._stored, self._opens = rows
        self._table = as_shown(self._stored)
        self._steps = steps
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
        return page

    def summary(self, request: SummaryRequest) -> Summary:
        _, filters, search = Query.of(request)
        return cast(Summary, summarise_column(self._table, str(request["column"]), filters, search))

    def row(self, request: RowRequest) -> Row:
        names = self._table.schema.names[:_ROW_COLUMNS]
        return Row(fields=fields_of(self._one_row(request, names)))

    def cell(self, request: CellRequest) -> WholeCell:
        row = self._one_row(request, [str(request["column"])])
        (text,) = cell_texts(row[0], row.field(0), longest=None)
        if text and len(text) > _CELL_CHARACTERS:
            raise InvalidArgumentError("this cell is too long to copy; explorer.rows() has it")
        return WholeCell(text=text)

    def _one_row(self, request: RowRequest, names: Sequence[str]) -> pa.Table:
        if (number := int(request["number"])) not in range(self._table.row_count()):
            raise InvalidArgumentError(f"there is no row {number}")
        with self._table.still_current():
            return self._table.take([number], names)

    def frame(self, columns: Sequence[str] | None, query: Query) -> "pd.DataFrame":
        """Each row keeps its label, or its number."""
        from flyte_nb.tables.pandas.restore import read_rows

        with self._table.still_current():
            numbers = Selector(self._table).numbers(*query)
            return read_rows(self._stored, numbers, self.without_index(columns or ()) or None)

    def without_index(self, columns: Sequence[str]) -> list[str]:
        return [str(name) for name in columns if name not in self._table.index_names]

    def python_types(self, columns: Sequence[str]) -> dict[str, str]:
        schema = self._stored.empty(self.without_index(columns)).table.schema
        return {field.name: type_name(declarable_type(field.type)) for field in schema}

    def is_all(self, columns: Sequence[str]) -> bool:
        return self.without_index(columns) == self.without_index(self._table.schema.names)


def show_rows(node: Node, first: pa.Table, total: int | None = None) -> None:
    """Gives a node a plain table of these rows, which may be the first of `total`."""
    node["table"] = Table(
        columns=list(map(column_of, first.schema)),
        columnCount=first.num_columns,
        rowCount=len(first) if total is None else total,
        shown=first.column_names,
        rows=text_rows(first),
        bare=True,
    )
