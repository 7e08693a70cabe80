"""The explorer's queries about a table. Importing this imports pyarrow and DuckDB."""

from collections.abc import Sequence
from typing import Any, cast

import pyarrow as pa

from flyte_nb.paths import Steps, format_path
from flyte_nb.tables.column_types import declarable_type
from flyte_nb.tables.query.filters import Filter
from flyte_nb.tables.query.paging import Pager, Sort
from flyte_nb.tables.query.summaries import summarise_column
from flyte_nb.view.datasets import _column, text_rows
from flyte_nb.view.model import PAGE_COLUMNS, PAGE_ROWS, Node, Page, Summary, Table
from flyte_nb.view.viewable import Rows
from flyte_nb.wire.naming import type_name

_FILTERS = 32


class OpenRows:
    def __init__(self, rows: Rows, steps: Steps) -> None:
        self._table, self._opens = rows
        self._steps = steps
        self._pager = Pager(self._table)

    def first_page(self, node: Node) -> Page:
        if "table" not in node:
            show_rows(node, self._table.empty().table, self._table.row_count())
        return self.page({"columns": [c["name"] for c in node["table"]["columns"] if c["kept"]]})

    def page(self, request: dict[str, Any]) -> Page:
        columns = list(map(str, request.get("columns", self._table.schema.names)[:PAGE_COLUMNS]))
        sort = request.get("sort")
        filters = tuple(
            Filter(str(rule["column"]), str(rule["operator"]), str(rule.get("text", "")))
            for rule in request.get("filters", [])[:_FILTERS]
        )
        rows, numbers, total = self._pager.page(
            columns,
            max(0, int(request.get("offset", 0))),
            PAGE_ROWS,
            (Sort(str(sort["column"]), bool(sort.get("descending"))),) if sort else (),
            filters,
        )
        page = Page(columns=columns, rows=text_rows(rows), numbers=numbers, total=total)
        if self._opens:
            page["paths"] = [format_path((*self._steps, *self._opens(n))) for n in numbers]
        return page

    def summary(self, request: dict[str, Any]) -> Summary:
        return cast(Summary, summarise_column(self._table, str(request["column"])))

    def python_types(self, columns: Sequence[str]) -> dict[str, str]:
        schema = self._table.empty(columns).table.schema
        return {field.name: type_name(declarable_type(field.type)) for field in schema}


def show_rows(node: Node, first: pa.Table, total: int | None = None) -> None:
    """Gives a node a plain table of these rows, which may be the first of `total`."""
    node["table"] = Table(
        columns=[_column(field, None, None, kept=True) for field in first.schema],
        columnCount=first.num_columns,
        rowCount=len(first) if total is None else total,
        shown=first.column_names,
        rows=text_rows(first),
        bare=True,
    )
