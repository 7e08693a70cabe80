"""References to stored data: what the Literal says, then what a look at storage adds."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

from flyte_nb.inert.spans import InMemory, Stored
from flyte_nb.paths import Steps
from flyte_nb.storage import resolver, store, uris
from flyte_nb.tree.references import Reference
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import Members, Rows, StandIn, Viewable, add_fact
from flyte_nb.view.wording import clipped, size_text
from flyte_nb.wire.blob_formats import PICKLE_FORMAT
from flyte_nb.wire.naming import type_name
from flyte_nb.work.threads import cached_property

if TYPE_CHECKING:
    from flyte_nb.tables.stored import StoredTable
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
    if (found := resolver.whereabouts(reference.uri)) != reference.uri:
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
    def _rows(self) -> Rows:
        return Rows(self._open(glance=False))

    def rows(self) -> Rows:
        return self._rows

    def searchable(self) -> str:
        return self._reference.uri


class BlobView(StandIn):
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


class InlinePickleView(StandIn):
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
