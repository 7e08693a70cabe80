"""Reading without a type."""

import collections
import importlib
from collections.abc import Callable
from typing import Any

from flyte_nb.conversion.codec import convert_each
from flyte_nb.conversion.codecs import npy, pickle_store
from flyte_nb.conversion.codecs.stored_handles import blob_handle, dataset_handle
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.dir import Dir
from flyte_nb.handles.file import File
from flyte_nb.tree.contents import Failure, Fields, Items, Subtree, open_node, settled, unwrap
from flyte_nb.tree.references import Reference
from flyte_nb.wire import flattening
from flyte_nb.wire.inline_pickles import InlinePickle
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import BODY_SCALARS, Hinted, without_hints

_CONTAINERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "OrderedDict": collections.OrderedDict,
}
FRAME_LIBRARIES = {"pandas": "DataFrame", "pyarrow": "Table", "polars": "DataFrame"}


def read_plain(node: Subtree, *, pickles_declared: bool = False) -> Any:
    if type(node) in BODY_SCALARS:
        return node
    if isinstance(node, Literal) and (primitives := flattening.read_members(node)):
        return primitives

    def read(member: Subtree) -> Any:
        return read_plain(member, pickles_declared=pickles_declared)

    match content := open_node(node):
        case Items(nodes, role):
            items = convert_each(read, nodes, concurrent=_starts_with_data(nodes))
            return _CONTAINERS[role](items) if role in _CONTAINERS else items
        case Fields(nodes, role):
            keys = content.keys()
            members = [nodes[key] for key in keys]
            items = convert_each(
                read, members, keys.__getitem__, concurrent=_starts_with_data(members)
            )
            return _CONTAINERS.get(role, dict)(zip(keys, items, strict=True))
        case InlinePickle() | Reference(kind="pickle"):
            return pickle_store.loads(pickle_store.pickle_bytes(content), declared=pickles_declared)
        case Reference(kind="array"):
            return npy.load(content.uri, declared=pickles_declared)
        case Reference():
            return _from_reference(settled(content), node)
        case Failure(message):
            raise TypeTransformerFailedError(f"the Literal holds an error, not a value: {message}")
    return content


def _starts_with_data(nodes: Any) -> bool:
    first = nodes[0] if nodes else None
    return isinstance(first, Literal) and first.scalar.HasField("structured_dataset")


def _from_reference(reference: Reference, node: Subtree) -> Any:
    source = without_hints(node)
    if isinstance(source, Literal):
        literal = unwrap(source)
        hash, metadata, library = literal.hash, literal.metadata, "pandas"
    else:
        hash, metadata = source.get("hash"), source.get("metadata")
        library = node.hints.get("library", "") if isinstance(node, Hinted) else ""
    if reference.kind != "dataset":
        return blob_handle(Dir if reference.kind == "dir" else File, reference, hash, metadata)
    handle = dataset_handle(DataFrame, reference, hash=hash)
    if library not in FRAME_LIBRARIES:
        return handle
    cls = getattr(importlib.import_module(library), FRAME_LIBRARIES[library])
    return handle.open(cls).all_sync()
