"""A table in a warehouse. Queries cost money, so it shows what its Literal says until asked."""

from typing import TYPE_CHECKING

from flyte_nb.errors import NotFetchedError
from flyte_nb.storage import access, resolver, uris
from flyte_nb.tree.references import Reference
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import Rows, Viewable, add_fact, add_note
from flyte_nb.view.wording import clipped, counted
from flyte_nb.wire.naming import type_name
from flyte_nb.work.threads import cached_property

if TYPE_CHECKING:
    import pyarrow as pa

    from flyte_nb.tables.warehouses.base import WarehouseTable

FIRST_ROWS = 1000
_DECLARED = 40


def in_warehouse(reference: Reference) -> bool:
    return uris.is_warehouse(_mapped(reference.uri))


def _mapped(uri: str) -> str:
    """By the mappings alone, since describing a node reads nothing."""
    match = resolver.find_match(uri)
    return match.resolved if match else uri


class WarehouseView(Viewable):
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._may_query = False
        self._first: pa.Table | None = None

    @cached_property
    def _table(self) -> "WarehouseTable":
        from flyte_nb.tables.warehouses import table_at

        return table_at(_mapped(self._reference.uri))

    def describe(self, node: Node) -> None:
        node["kind"], node["type"] = "dataset", "DataFrame"
        parts = self._table.parts
        node["type"] += f"[{self._table.title}]"
        node["preview"] = clipped(parts.get("table") or f"query {parts['query']}", 100)
        add_fact(node, "URI", clipped(self._reference.uri, 400))
        for name, part in parts.items():
            add_fact(node, name, clipped(part, 100))
        if columns := self._reference.declared.columns:
            listed = [f"{c.name}: {type_name(c.literal_type)}" for c in columns[:_DECLARED]]
            more = f" and {len(columns) - _DECLARED:,} more" if len(columns) > _DECLARED else ""
            add_fact(node, "declared columns", ", ".join(clipped(c, 80) for c in listed) + more)

    def allow_query(self) -> bool:
        self._may_query = True
        return True

    def look(self, node: Node, closely: bool) -> None:
        if not closely:
            add_note(node, "Not read, because queries cost money; explore it.")
            return
        node["needsFetch"] = True  # also after a failure, to try again
        rows = self._query()
        del node["needsFetch"]
        from flyte_nb.view.rows import show_rows

        page = rows.slice(0, FIRST_ROWS)
        show_rows(node, page.slice(0, 0), len(page))
        shape = f"{counted(len(page), 'row')} × {counted(page.num_columns, 'column')}"
        if len(rows) > FIRST_ROWS:
            node["preview"] += f", the first {shape}"
            add_note(
                node,
                f"Only the first {FIRST_ROWS:,} rows were fetched, and there are more. "
                "Sorts, filters and summaries cover only these.",
            )
        else:
            node["preview"] += f", {shape}"
            add_note(node, f"All rows were fetched from {self._table.title}, once.")

    def _query(self) -> "pa.Table":
        if self._first is None:
            if not self._may_query:
                raise NotFetchedError(
                    f"Not read, because queries cost money. Fetching it asks {self._table.title} "
                    f"for the first {FIRST_ROWS:,} rows."
                )
            self._may_query = False  # one request is good for one query
            with access.restricted_to(None):
                self._first = self._table.read(self._reference.columns, FIRST_ROWS + 1)
        return self._first

    def rows(self) -> Rows | None:
        if self._first is None:
            return None
        from flyte_nb.tables.stored import StoredTable

        return Rows(StoredTable.of(self._first.slice(0, FIRST_ROWS)))

    def searchable(self) -> str:
        return self._reference.uri
