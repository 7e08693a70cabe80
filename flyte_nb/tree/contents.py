"""One level of a Literal at a time, as plain Python, without knowing its type.

Reading, viewing, comparing and editing all walk Literals through `open_node`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from google.protobuf.message import DecodeError

from flyte_nb import limits
from flyte_nb.errors import (
    FlyteNbError,
    UnknownNameError,
    UnreadableDataError,
    placed,
    unknown_name,
)
from flyte_nb.exact.tagged import untag
from flyte_nb.paths import Step
from flyte_nb.storage import access, resolver, store, uris
from flyte_nb.tree.references import Reference, reference_in
from flyte_nb.wire import pb
from flyte_nb.wire.pb import Literal, shape_of
from flyte_nb.wire.pickle_opcodes import InlinePickle, is_inline_pickle
from flyte_nb.wire.records import Body, Hinted, is_record, read_body, without_hints
from flyte_nb.wire.scalar_messages import PRIMITIVE_SHAPES, read_primitive

Subtree = Literal | Body

_MAPPING_ROLES = {"OrderedDict": "OrderedDict", "data": "dict"}


@dataclass(frozen=True)
class Failure:
    """A task's error, or one that travels as a value."""

    message: str
    code: str = ""
    details: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, document: pb.ErrorDocument) -> "Failure":
        error = document.error
        kinds = ("NON_RECOVERABLE", "RECOVERABLE")
        origins = ("UNKNOWN", "USER", "SYSTEM")
        details = (
            ("kind", dict(enumerate(kinds)).get(error.kind, str(error.kind))),
            ("origin", dict(enumerate(origins)).get(error.origin, str(error.origin))),
        )
        return cls(error.message, error.code, details)


@dataclass(frozen=True)
class Items:
    """The unopened members of a list."""

    nodes: Sequence[Subtree]
    role: str = "list"

    def members(self, start: int = 0) -> Iterator[tuple[Step, Subtree]]:
        return ((index, self.nodes[index]) for index in range(start, len(self.nodes)))


@dataclass(frozen=True)
class Fields:
    """The unopened members of a map or a record."""

    nodes: Mapping[Any, Subtree]
    role: str = "dict"

    def keys(self) -> list[Any]:
        """In a record's own order; sorted for a map, which has none."""
        return list(self.nodes) if isinstance(self.nodes, dict) else sorted(self.nodes)

    def members(self, start: int = 0) -> Iterator[tuple[Step, Subtree]]:
        return ((key, self.nodes[key]) for key in self.keys()[start:])


def fetch_offloaded(literal: Literal) -> Literal:
    """The Literal that a stub stands for; any other Literal as it is."""
    for _ in range(limits.OFFLOAD_CHAIN + 1):
        if not literal.HasField("offloaded_metadata"):
            return literal
        uri = resolver.resolve(literal.offloaded_metadata.uri)
        try:
            literal = Literal.FromString(store.read_bytes(uri, limits.LITERAL_FILE_BYTES))
            if not shape_of(literal):
                raise DecodeError
        except DecodeError:
            raise UnreadableDataError(f"{uris.redacted(uri)} is not a whole Literal") from None
    raise UnreadableDataError(
        f"offloaded Literals form a loop, or a chain longer than {limits.OFFLOAD_CHAIN}"
    )


def unwrap(literal: Literal) -> Literal:
    """The Literal inside any union wrappers and offloading stubs."""
    for _ in range(limits.CONTAINER_DEPTH):
        literal = fetch_offloaded(literal)
        if not literal.scalar.HasField("union"):
            return literal
        literal = literal.scalar.union.value
    raise UnreadableDataError("offloaded Literals form a loop")


def open_node(node: Subtree) -> Any:
    """A scalar, `Items`, `Fields`, `Reference`, `InlinePickle` or `Failure`."""
    plain = without_hints(node)
    if isinstance(plain, Literal):
        return _open_literal(unwrap(plain))
    return reference_in(node) or _open_body(node)


def _open_literal(literal: Literal) -> Any:
    shape, scalar = shape_of(literal), literal.scalar
    if shape in PRIMITIVE_SHAPES:
        return read_primitive(literal, shape)
    if reference := reference_in(literal):
        return reference
    if is_record(literal):
        body = read_body(literal)
        is_embedded = isinstance(without_hints(body), Literal)
        return open_node(body) if is_embedded else _open_body(body, "record")
    match shape:
        case "collection":
            return Items(literal.collection.literals)
        case "map":
            return Fields(literal.map.literals)
        case "none_type":
            return None
        case "binary":
            data = scalar.binary.value
            return InlinePickle(data) if is_inline_pickle(literal) else data
        case "error":
            return Failure(scalar.error.message, details=(("node", scalar.error.failed_node_id),))
    raise UnreadableDataError("the Literal holds no value")


def _open_body(node: Body, role: str = "dict") -> Any:
    hints = node.hints if isinstance(node, Hinted) else {}
    if "value" in hints:
        return untag(hints["value"])
    plain = without_hints(node)
    if isinstance(plain, list):
        return Items(plain, hints.get("as", "list"))
    if isinstance(plain, dict):
        fields = {open_key(key): item for key, item in plain.items()}
        return Fields(fields, _MAPPING_ROLES.get(hints.get("as", ""), role))
    return plain


def open_key(key: Body) -> Any:
    return _open_body(key) if isinstance(key, Hinted) else key


def find_step(content: object, step: Step) -> Any:
    """The index or key of an opened node that a typed step means."""
    if isinstance(content, Items):
        count = len(content.nodes)
        if type(step) is not int or not -count <= step < count:
            raise UnknownNameError(f"no index {step!r}; the list's length is {count:,}")
        return step % count
    if not isinstance(content, Fields):
        raise unknown_name("field", step, [])
    is_record_body = isinstance(content.nodes, dict)
    if (is_record_body or isinstance(step, str)) and step in content.nodes:
        return step
    spellings = {text: key for key in content.nodes for text in (repr(key), str(key))}
    for text in (str(step), f"item_{step}"):  # a tuple's fields are item_0, item_1, …
        if text in spellings:
            return spellings[text]
    raise unknown_name("field", step, content.keys())


def descend(node: Subtree, steps: Sequence[Step]) -> Subtree:
    for depth, step in enumerate(steps):
        with placed(*steps[:depth]):
            content = open_node(node)
            key = find_step(content, step)
        node = content.nodes[key]
    return node


def settled(reference: Reference) -> Reference:
    """Asks the store whether a record's reference is a directory, where looking is allowed."""
    if not reference.may_be_dir:
        return reference
    match = resolver.find_match(reference.uri)
    uri = match.resolved if match else reference.uri
    is_dir = uri.endswith("/")
    if access.is_restricted() or access.named_by_user(uri) is None:
        try:
            is_dir = store.info(uri).is_dir
        except FlyteNbError:
            return reference  # whoever reads it hears why
    return replace(reference, kind="dir" if is_dir else "file", may_be_dir=False)
