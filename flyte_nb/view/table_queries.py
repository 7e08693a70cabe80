"""The explorer's queries about a dataset. Importing this imports pyarrow and DuckDB."""

from collections.abc import Sequence
from typing import Any

from flyte_nb.tables.column_types import declarable_type
from flyte_nb.tables.filters import Filter
from flyte_nb.tables.layout import open_reference
from flyte_nb.tables.paging import Pager, Sort
from flyte_nb.tables.summaries import summarise_column
from flyte_nb.tree.references import Reference
from flyte_nb.view.datasets import describe_dataset, text_rows
from flyte_nb.view.model import Node
from flyte_nb.wire.naming import type_name

PAGE_ROWS = 32
_COLUMNS = 2000
_PAGE_COLUMNS = 64
_FILTERS = 32


class OpenDataset:
    def __init__(self, reference: Reference, uri: str) -> None:
        self._key = _key(reference, uri)
        self._table = open_reference(reference, uri)
        self._pager = Pager(self._table)

    def serves(self, reference: Reference, uri: str) -> bool:
        return self._key == _key(reference, uri)

    def describe(self, node: Node, reference: Reference) -> dict[str, Any]:
        """Fills in the node's metadata, and returns the first page of its projection."""
        describe_dataset(node, reference, self._table, _COLUMNS, rows=0)
        return self.page({"columns": [c["name"] for c in node["table"]["columns"] if c["kept"]]})

    def page(self, request: dict[str, Any]) -> dict[str, Any]:
        columns = list(map(str, request.get("columns", self._table.schema.names)[:_PAGE_COLUMNS]))
        sort = request.get("sort")
        filters = tuple(
            Filter(str(rule["column"]), str(rule["operator"]), str(rule.get("text", "")))
            for rule in request.get("filters", [])[:_FILTERS]
        )
        page = self._pager.page(
            columns,
            max(0, int(request.get("offset", 0))),
            PAGE_ROWS,
            Sort(str(sort["column"]), bool(sort.get("descending"))) if sort else None,
            filters,
        )
        rows = text_rows(page.rows)
        return {"columns": columns, "rows": rows, "numbers": page.numbers, "total": page.total}

    def summary(self, column: str) -> dict[str, Any]:
        return summarise_column(self._table, column)

    def python_types(self, columns: Sequence[str]) -> dict[str, str]:
        schema = self._table.empty(columns).table.schema
        return {field.name: type_name(declarable_type(field.type)) for field in schema}


def _key(reference: Reference, uri: str) -> object:
    return uri, reference.format, reference.read_options
