"""References to stored data and to warehouses: what the Literal says, and what reading adds."""

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import NotFetchedError
from flyte_nb.paths import Steps
from flyte_nb.readers.byte_sources import InMemory, Stored
from flyte_nb.storage import access, resolver, store, uris
from flyte_nb.tree.references import Reference
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import (
    GridRows,
    Members,
    NotSearched,
    Viewable,
    ViewProxy,
    add_fact,
    add_note,
)
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.targets import PICKLE_FORMAT
from flyte_nb.wording import clipped, counted, size_text

if TYPE_CHECKING:
    import pyarrow as pa

    from flyte_nb.tables.stored import StoredTable
    from flyte_nb.tables.warehouses.base import WarehouseTable
    from flyte_nb.view.previews.file import FileView

_TYPES = {"file": "File", "dir": "Dir", "dataset": "DataFrame", "array": "ndarray"}


def shown(uri: str) -> str:
    return clipped(uris.redacted(uri), 400)


def _name(node: Node, reference: Reference) -> None:
    node["kind"] = reference.kind
    node["type"] = _TYPES.get(reference.kind, reference.kind)
    if reference.format and reference.kind in ("file", "dir", "dataset"):
        node["type"] += f"[{clipped(reference.format, 40)}]"
    node["preview"] = clipped(uris.name_of(uris.redacted(reference.uri)), 100)
    add_fact(node, "URI", shown(reference.uri))


def _locate(node: Node, reference: Reference) -> None:
    if (found := resolver.current_location(reference.uri)) != reference.uri:
        add_fact(node, "resolves to", shown(found))


class DatasetView(Viewable):
    def __init__(self, reference: Reference, steps: Steps) -> None:
        self._reference, self._steps = reference, steps

    @property
    def reads(self) -> bool:
        return True

    def describe(self, node: Node) -> None:
        _name(node, self._reference)

    def look(self, node: Node, closely: bool) -> None:
        from flyte_nb.view.datasets import describe_dataset

        _locate(node, self._reference)
        table = self._rows.table if closely else self._open(glance=True)
        declared = {c.name: type_name(c.literal_type) for c in self._reference.declared.columns}
        describe_dataset(node, table, declared, closely)
        node["type"] = f"DataFrame[{table.format}]"
        node["preview"] += f", {size_text(sum(member.size for member in table.members))}"
        node["preview"] += f" in {len(table.members):,} parts" if len(table.members) > 1 else ""

    def _open(self, *, glance: bool) -> "StoredTable":
        from flyte_nb.tables.formats import open_reference

        uri = resolver.locate(self._reference.uri, self._steps)
        return open_reference(self._reference, uri, glance=glance)

    @cached_property
    def _rows(self) -> GridRows:
        return GridRows(self._open(glance=False))

    def rows(self) -> GridRows:
        return self._rows

    def stored_texts(self) -> Iterator[str]:
        raise NotSearched("table")

    def searchable(self) -> str:
        return self._reference.uri


class BlobView(ViewProxy):
    """A file, a folder, a stored pickle or an array. The store says which it really is."""

    def __init__(self, reference: Reference, steps: Steps) -> None:
        self._reference, self._steps = reference, steps

    @property
    def reads(self) -> bool:
        return True

    @property
    def identity(self) -> Hashable:
        return self._reference.uri

    @cached_property
    def inner(self) -> Viewable:
        from flyte_nb.view.previews.base import Content
        from flyte_nb.view.previews.file import FileView
        from flyte_nb.view.previews.folder import StoredFolder

        reference = self._reference
        entry = store.info(resolver.locate(reference.uri, self._steps))
        if entry.is_dir:
            return StoredFolder(entry.uri)
        content = Content(entry.name, Stored(entry), reference.format, entry)
        return FileView(entry.name, lambda: content, reference.format, is_loaded=self._is_value)

    @property
    def _is_value(self) -> bool:
        return self._reference.kind in ("pickle", "array")

    @property
    def _may_have_members(self) -> bool:
        from flyte_nb.view.previews import expected

        reference = self._reference
        if reference.kind != "file":
            return reference.kind != "array"
        kind = expected(uris.name_of(reference.uri), reference.format)
        return reference.may_be_dir if kind is None else kind.has_members

    def describe(self, node: Node) -> None:
        _name(node, self._reference)
        node["opens"] = self._may_have_members

    def look(self, node: Node, closely: bool) -> None:
        _locate(node, self._reference)
        name, inner = node["preview"], self.inner
        if inner.is_listing:
            node["kind"], node["type"] = "dir", node["type"].replace("File", "Dir")
        try:
            node["preview"] = ""
            inner.look(node, closely)
        finally:
            is_named = not (self._is_value and node["preview"])
            node["preview"] = ", ".join(filter(None, [name if is_named else "", node["preview"]]))

    def searchable(self) -> str:
        return self._reference.uri

    def searched(self) -> Members | None:
        is_unnamed = self._reference.kind == "file" and not uris.suffix_of(self._reference.uri)
        return self.inner.searched() if self._may_have_members or is_unnamed else None


class InlinePickleView(ViewProxy):
    def __init__(self, data: bytes) -> None:
        self._data = data

    @cached_property
    def inner(self) -> "FileView":
        from flyte_nb.view.previews.base import Content
        from flyte_nb.view.previews.file import FileView

        content = Content("", InMemory(self._data), PICKLE_FORMAT)
        return FileView("", lambda: content, PICKLE_FORMAT, is_loaded=True)

    def describe(self, node: Node) -> None:
        node["kind"] = node["type"] = "pickle"
        node["preview"] = self.inner.line(closely=True)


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

    def rows(self) -> GridRows | None:
        if self._first is None:
            return None
        from flyte_nb.tables.stored import StoredTable

        return GridRows(StoredTable.of(self._first.slice(0, FIRST_ROWS)))

    def stored_texts(self) -> Iterator[str]:
        raise NotSearched("table")

    def searchable(self) -> str:
        return self._reference.uri
