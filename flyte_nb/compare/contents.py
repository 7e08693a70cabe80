"""What a diff walks: Literals, folders, files and pickles, opened one level at a time.

Nothing that a pickle names is run.
"""

import hashlib
import json
import math
from dataclasses import dataclass, field
from typing import Any

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.paths import Key, Steps
from flyte_nb.readers import structures
from flyte_nb.readers.arrays import Array
from flyte_nb.readers.byte_sources import ByteSource, InMemory, Stored
from flyte_nb.readers.pickles import Bulk, Call, Name
from flyte_nb.readers.structures import Parts
from flyte_nb.readers.text import decode
from flyte_nb.storage import resolver, store, transfer
from flyte_nb.storage.store import Entry
from flyte_nb.tracebacks import headline
from flyte_nb.tree.contents import Failure, Fields, Items, open_node, settled
from flyte_nb.tree.references import Reference, reference_in
from flyte_nb.values.equality import layout_text
from flyte_nb.wire.inline_pickles import InlinePickle
from flyte_nb.wire.records import Body, Hinted
from flyte_nb.wording import clipped, counted, size_text, value_text

FOLDER = "folder"
_BLOCK_BYTES = 8 * 2**20
_JSON_BYTES = 64 * 2**20
_FLOAT_DIGITS = 17
_GLIMPSED = 6
_NOUNS = {"dir": FOLDER, "dataset": "table"}
# Where a torch module keeps what users know as its attributes.
_MODULE_GROUPS = ("_parameters", "_buffers", "_modules")


@dataclass(frozen=True, eq=False)
class Bytes:
    """A file, or a pickle or long bytes inside something else. `entry` is None for those."""

    kind: str
    span: ByteSource
    entry: Entry | None = None
    format: str = ""

    @classmethod
    def at(cls, entry: Entry, kind: str = "file", stated_format: str = "") -> "Bytes":
        return cls(kind, Stored(entry), entry, stated_format)

    def read(self) -> bytes:
        return store.read_bytes(self.entry) if self.entry else self.span.read(0, self.span.size)

    def digest(self) -> str:
        if self.entry:
            return transfer.digest(self.entry)
        hasher, start = hashlib.sha256(), 0
        while block := self.span.read(start, start := start + _BLOCK_BYTES):
            hasher.update(block)
        return hasher.hexdigest()


@dataclass(eq=False)
class Pickle:
    """What a walk has met in one file of arrays or objects."""

    has_code: bool = False  # classes or functions that travel with it
    met: dict[tuple[int, int], object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Pickled:
    """A part of a `Pickle`."""

    thing: Any
    source: Pickle

    def was_met_with(self, other: "Pickled") -> bool:
        """A pickle may hold a container many times, and even inside itself."""
        if not isinstance(self.thing, Call | list | dict):
            return False
        pair = self.thing, other.thing  # held, so that their ids stay theirs
        return self.source.met.setdefault((id(self.thing), id(other.thing)), pair) is not pair


@dataclass(frozen=True, eq=False)
class Elements:
    array: Array
    traits: Fields  # such as requires_grad


def opened(node: Any) -> Any:
    """`Items`, `Fields`, `Bytes`, `Elements`, a `Reference`, a `Failure` or a plain value."""
    if isinstance(node, Pickled):
        return _in_pickle(node)
    content = open_node(node)
    if isinstance(content, InlinePickle):
        return Bytes("pickle", InMemory(content.data))
    return settled(content) if isinstance(content, Reference) else content


def fetched(content: Any, steps: Steps) -> Any:
    """A `Reference` to anything but a table, as its `Bytes` or as the `Fields` of its files."""
    if not isinstance(content, Reference) or content.kind == "dataset":
        return content
    uri = resolver.locate(content.uri, steps)
    if content.kind != "dir":
        return Bytes.at(store.info(uri), content.kind, content.format)
    entries = sorted(transfer.list_finished_tree(uri), key=lambda entry: entry.name)
    empty = Fields({}, FOLDER)
    return Fields({Key(e.name): empty if e.is_dir else Bytes.at(e) for e in entries}, FOLDER)


def kind_of(content: Any) -> str:
    """Only things of one kind are compared any further."""
    match content:
        case Reference(kind) | Bytes(kind):
            return _NOUNS.get(kind, kind)
        case Fields(role="record" | "Literals" | "run"):  # its type made it a map or a record
            return "dict"
        case Items(role=role) | Fields(role=role):
            return role
        case Elements():
            return "elements"
    return "error" if isinstance(content, Failure) else "value"


def line_of(node: Any) -> str:
    """A short text, with nothing in it that is only true of where the thing is stored."""
    try:
        content = opened(node)
    except FlyteNbError:
        return "unreadable"
    match content:
        case Items() | Fields():
            size = counted(len(content.nodes), "item")
            return _glimpse(content) or f"{kind_of(content)} of {size}"
        case Reference():
            return kind_of(content)
        case Bytes(kind, span):
            return f"{kind}, {size_text(span.size)}"
        case Elements(array):
            return f"{array.label} {layout_text(array.type_name, array.shape)}"
        case Failure(message, code):
            return clipped(headline(code, message))
    return value_text(content)


def _glimpse(content: Items | Fields) -> str:
    """A few plain values, as Python writes them."""
    kind = kind_of(content)
    if len(content.nodes) > _GLIMPSED or kind not in ("list", "tuple", "dict"):
        return ""
    texts = []
    for step, member in content.members():
        try:
            value = opened(member)
        except FlyteNbError:
            return ""
        if kind_of(value) != "value":
            return ""
        texts.append(
            (f"{value_text(step, 30)}: " if kind == "dict" else "") + value_text(value, 30)
        )
    brackets = {"list": "[{}]", "tuple": "({})", "dict": "{{{}}}"}[kind]
    return clipped(brackets.format(", ".join(texts)), 120)


def json_in(file: Bytes) -> Body | None:
    """In a list of one, since null is JSON too. None if parsing would lose anything."""
    is_named = file.format == "json" or (file.entry and file.entry.uri.lower().endswith(".json"))
    if file.span.size > _JSON_BYTES or not (is_named or file.span.read(0, 1) in (b"{", b"[")):
        return None
    try:
        text = decode(file.read(), "strict")
        return [json.loads(text, object_pairs_hook=_json_object, parse_float=_json_float)]
    except (ValueError, RecursionError):
        return None


def _json_object(pairs: list[tuple[str, Any]]) -> Body:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return Hinted(members, {"as": "data"}) if reference_in(members) else members


def _json_float(text: str) -> float:
    number = float(text)
    digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
    if len(digits) > _FLOAT_DIGITS or math.isinf(number) or (digits and not number):
        raise ValueError("no float holds this number")
    return number


def arrays_in(file: Bytes) -> Pickled | None:
    """None unless it can be read to its end, and has an array or a tensor."""
    try:
        root = structures.read_everything(file.span)
        arrays = sum(isinstance(content, Array) for _, content in structures.leaves(root))
    except UnreadableDataError:
        return None
    return Pickled(root, Pickle()) if arrays else None


def _in_pickle(node: Pickled) -> Any:
    content = structures.opened(node.thing)
    is_code = isinstance(content, Name) and not content.module
    node.source.has_code |= is_code or isinstance(getattr(node.thing, "callee", None), Call)

    def fields(members: dict[Any, Any], role: str) -> Fields:
        return Fields({step: Pickled(part, node.source) for step, part in members.items()}, role)

    match content:
        case Array():
            return Elements(content, fields(_traits_of(node.thing), "dict"))
        case Bulk(type_name, span):
            return Bytes(type_name, span)
        case Parts("set" | "frozenset"):  # whose order changes between processes
            members = [Pickled(part, node.source) for _, part in content.items()]
            return Items(sorted(members, key=line_of), content.type_name)
        case Parts("list" | "tuple"):
            members = [Pickled(part, node.source) for _, part in content.items()]
            return Items(members, content.type_name)
        case Parts(type_name):
            return fields(_attributes_of(content), type_name)
    return content


def _attributes_of(parts: Parts) -> dict[Any, Any]:
    members = dict(parts.items())
    for name in _MODULE_GROUPS:
        if name in parts.attributes and isinstance(own := structures.opened(members[name]), Parts):
            group = dict(own.items())
            if members.keys().isdisjoint(group):
                members |= {name: ", ".join(map(str, group)), **group}  # their order matters too
    return members


def _traits_of(thing: Any) -> dict[str, Any]:
    """What the pickle of an array says beside its type, shape and elements."""
    match thing:
        case Call(Name(_, "_rebuild_from_type_v2"), (rebuild, cls, arguments, state)):
            return {**_traits_of(Call(rebuild, arguments)), "__class__": cls, "__dict__": state}
        case Call(Name(_, "_rebuild_parameter"), (_, requires_grad, *_)):
            return {"requires_grad": requires_grad}
        case Call(Name(_, "_rebuild_parameter_with_state"), (_, requires_grad, _, state)):
            return {"requires_grad": requires_grad, "__dict__": state}
        case Call(
            Name(_, "_rebuild_tensor_v2" | "_rebuild_tensor_v3"), (_, _, _, _, grad, _, *more)
        ):
            flags = [part for part in more if isinstance(part, dict)]  # conjugated or negated
            return {"requires_grad": grad, **(flags[0] if flags else {})}
        case Call(Name(_, "_reconstruct"), (Name(_, name) as cls, *_)) if name != "ndarray":
            return {"__class__": cls}
    return {}
