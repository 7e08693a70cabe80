"""A Literal, or a part of a record, as something to show."""

from collections.abc import Hashable
from typing import Any

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.conversion import convert
from flyte_nb.errors import FlyteNbError
from flyte_nb.paths import Steps
from flyte_nb.storage import resolver, store
from flyte_nb.tree.contents import Failure, Fields, Items, Subtree, is_pickle, open_node
from flyte_nb.tree.references import Reference
from flyte_nb.tree.types import type_of
from flyte_nb.view import protobuf_text
from flyte_nb.view.containers import Container
from flyte_nb.view.leaves import FailureView, Scalar
from flyte_nb.view.model import Detail, Node
from flyte_nb.view.references import (
    BlobView,
    DatasetView,
    InlinePickleView,
    WarehouseView,
    in_warehouse,
    shown,
)
from flyte_nb.view.viewable import Viewable, ViewProxy, add_fact
from flyte_nb.wire.inline_pickles import InlinePickle
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.records import without_hints
from flyte_nb.wording import clipped, size_text

_OFFLOADED_BYTES = 16 * 2**20


def viewable(source: Any, steps: Steps = ()) -> Viewable:
    return source if isinstance(source, Viewable) else LiteralView(source, steps)


class LiteralView(ViewProxy):
    def __init__(self, source: Subtree, steps: Steps = ()) -> None:
        self.source, self.steps = source, steps
        plain = without_hints(source)
        self._literal = plain if isinstance(plain, Literal) else None
        self._offloaded_to = self._literal.offloaded_metadata.uri if self._literal else ""

    @cached_property
    def content(self) -> Any:
        return open_node(self.source)

    @cached_property
    def inner(self) -> Viewable:
        match content := self.content:
            case Items() | Fields():
                return Container(content, open_node, self._literal)
            case Reference(kind="dataset") if in_warehouse(content):
                return WarehouseView(content)
            case Reference(kind="dataset"):
                return DatasetView(content, self.steps)
            case Reference():
                return BlobView(content, self.steps)
            case InlinePickle(data):
                return InlinePickleView(data)
            case Failure():
                return FailureView(content)
        return Scalar(content)

    @property
    def is_dataset(self) -> bool:
        return isinstance(self.content, Reference) and self.content.kind == "dataset"

    @property
    def is_pickle(self) -> bool:
        return is_pickle(self.content)

    @property
    def reads(self) -> bool:
        return bool(self._offloaded_to) or self.inner.reads

    @property
    def identity(self) -> Hashable | None:
        return self._offloaded_to or self.inner.identity

    def describe(self, node: Node) -> None:
        if self._literal is not None:
            node["type"] = clipped(type_name(_own_type(self._literal)), 100).strip("?")
        if not self._offloaded_to:
            self.inner.describe(node)
            return
        add_fact(node, "offloaded to", shown(self._offloaded_to))
        node["preview"], node["opens"] = "offloaded", True

    def look(self, node: Node, closely: bool) -> None:
        if self._offloaded_to:
            size = store.info(resolver.resolve(self._offloaded_to)).size
            node["preview"] = f"offloaded, {size_text(size)}"
            if size > _OFFLOADED_BYTES and not closely:
                raise FlyteNbError("Too large to read for this view; explore it.")
            self.inner.describe(node)
        self.inner.look(node, closely)

    def add_details(self, detail: Detail) -> None:
        protobuf_text.add_texts(detail, self.source)
        self.inner.add_details(detail)

    def searchable(self) -> str:
        return self._offloaded_to or self.inner.searchable()

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        if isinstance(self.content, Failure):
            return self.content.message
        return convert.read(self.source, python_type, self.steps, None, allow_pickle)


def _own_type(literal: Literal) -> LiteralType:
    """A union states one type for all its lists, so a list is called by what it holds itself."""
    inner = literal.scalar.union.value
    members = inner.collection.literals or inner.map.literals.values()
    variants = {member.scalar.union.type.SerializeToString(): member for member in members}
    if not variants or b"" in variants:
        return type_of(literal)
    common = type_of(Literal(collection={"literals": variants.values()}))
    return (
        common
        if inner.HasField("collection")
        else LiteralType(map_value_type=common.collection_type)
    )
