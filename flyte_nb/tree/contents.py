"""One level of a Literal at a time, as plain Python, without knowing its type.

Reading, viewing, comparing and editing all walk Literals through `open_node`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flyte_nb import limits
from flyte_nb.errors import (
    FlyteNbError,
    UnknownNameError,
    UnreadableDataError,
    placed,
    unknown_name,
)
from flyte_nb.paths import Step, Steps
from flyte_nb.tree.offloading import Trail, follow, follow_and_unwrap
from flyte_nb.tree.references import Reference, reference_in
from flyte_nb.values.tagged_json import untag
from flyte_nb.wire import pb
from flyte_nb.wire.inline_pickles import InlinePickle, is_inline_pickle
from flyte_nb.wire.pb import Literal, shape_of
from flyte_nb.wire.records import Body, Hinted, is_record, read_body, with_hints, without_hints
from flyte_nb.wire.scalar_messages import PRIMITIVE_SHAPES, read_primitive


def tuple_key(position: int) -> str:
    return f"item_{position}"


def spells_tuple(fields: Mapping[Any, object]) -> bool:
    return tuple_key(0) in fields and fields.keys() == set(map(tuple_key, range(len(fields))))


Subtree = Literal | Body

_TRAIL = "trail"  # a hint that is never stored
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
    return follow(literal)[0]


def unwrap(literal: Literal | Hinted) -> Literal:
    """The Literal inside any union wrappers and offloading stubs."""
    return follow_and_unwrap(without_hints(literal), None)[0]


def open_node(node: Subtree) -> Any:
    """A scalar, `Items`, `Fields`, `Reference`, `InlinePickle` or `Failure`."""
    plain = without_hints(node)
    trail = node.hints.get(_TRAIL) if isinstance(node, Hinted) else None
    trail = trail if isinstance(trail, Trail) else None
    if isinstance(plain, Literal):
        literal, trail = follow_and_unwrap(plain, trail)
        content = _open_literal(literal, trail)
    else:
        content = reference_in(node) or _open_body(node)
    return content if trail is None else _passing_on(trail, content)


def _passing_on(trail: Trail, content: Any) -> Any:
    """Members carry the trail that led to them, so that no walk can follow stubs for ever."""
    if not isinstance(content, Items | Fields):
        return content
    members = {step: with_hints(member, {_TRAIL: trail}) for step, member in content.members()}
    if isinstance(content, Fields):
        return Fields(members, content.role)
    return Items(list(members.values()), content.role)


def as_stored(node: Subtree) -> Subtree:
    """A node without what a walk has added to it."""
    if not (isinstance(node, Hinted) and _TRAIL in node.hints):
        return node
    hints = {name: hint for name, hint in node.hints.items() if name != _TRAIL}
    return Hinted(node.plain, hints) if hints else node.plain


def _open_literal(literal: Literal, trail: Trail | None) -> Any:
    shape, scalar = shape_of(literal), literal.scalar
    if shape in PRIMITIVE_SHAPES:
        return read_primitive(literal, shape)
    if reference := reference_in(literal):
        return reference
    if is_record(literal):
        body = read_body(literal)
        is_embedded = isinstance(without_hints(body), Literal)
        return open_node(with_hints(body, {_TRAIL: trail})) if is_embedded else open_record(body)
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


def open_record(body: Body) -> Any:
    """The whole body of a record, which may have just the fields of a reference and be none."""
    content = _open_body(body, "record")
    if isinstance(content, Fields) and content.role == "record" and spells_tuple(content.nodes):
        return Items([content.nodes[tuple_key(n)] for n in range(len(content.nodes))], "tuple")
    return content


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
        if content.role == "tuple" and isinstance(step, str):  # as its record names it
            step = next((n for n in range(count) if tuple_key(n) == step), step)
        if type(step) is not int or not -count <= step < count:
            raise UnknownNameError(f"no index {step!r}; the list's length is {count:,}")
        return step % count
    if not isinstance(content, Fields):
        raise unknown_name("field", step, [])
    is_record_body = isinstance(content.nodes, dict)
    if (is_record_body or isinstance(step, str)) and step in content.nodes:
        return step
    spellings = {text: key for key in content.nodes for text in (repr(key), str(key))}
    if str(step) in spellings:
        return spellings[str(step)]
    raise unknown_name("field", step, content.keys())


def descend(node: Subtree, steps: Sequence[Step]) -> Subtree:
    for depth, step in enumerate(steps):
        with placed(*steps[:depth]):
            content = open_node(node)
            key = find_step(content, step)
        node = content.nodes[key]
    return node


def walk(node: Subtree, steps: Steps = ()) -> Iterator[tuple[Steps, Subtree, Any]]:
    """Every node, depth first, with what it opens to or else the error that opening gives."""
    try:
        content = open_node(node)
    except FlyteNbError as error:
        content = error
    yield steps, node, content
    if isinstance(content, Items | Fields) and len(steps) < limits.WALK_DEPTH:
        for step, member in content.members():
            yield from walk(member, (*steps, step))


def settled(reference: Reference) -> Reference:
    """Asks the store whether a record's reference is a directory, where looking is allowed."""
    if not reference.may_be_dir:
        return reference
    from flyte_nb.storage import access, resolver, store

    uri = resolver.current_location(reference.uri)
    is_dir = uri.endswith("/")
    if access.is_restricted() or access.named_by_user(uri) is None:
        try:
            is_dir = store.info(uri).is_dir
        except FlyteNbError:
            return reference  # whoever reads it hears why
    return replace(reference, kind="dir" if is_dir else "file", may_be_dir=False)


def is_pickle(content: object) -> bool:
    is_stored = isinstance(content, Reference) and content.kind == "pickle"
    return is_stored or isinstance(content, InlinePickle)
