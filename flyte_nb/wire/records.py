"""The body of a record: MessagePack that both SDKs read, with hints beside it.

In memory a body is plain data in which a node may be `Hinted` or a whole `Literal`. On the wire
the hints go to ``Literal.metadata``, keyed by their node's position in a depth-first walk.
"""

import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgpack
from google.protobuf.message import DecodeError

from flyte_nb import limits
from flyte_nb.errors import TypeTransformerFailedError, UnreadableDataError
from flyte_nb.wire.bulk import binary_openings
from flyte_nb.wire.hints import Hints, hints_of, set_hints
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.scalar_messages import check_text, too_many_bits

MSGPACK = "msgpack"
_NOT_PLAIN = (TypeError, OverflowError, UnicodeError)  # what msgpack raises for hints and faults
_RECORD_OPENINGS = binary_openings(MSGPACK)

Body = Any
BODY_SCALARS = frozenset({type(None), bool, int, float, str, bytes})  # stored as themselves

_MAP_MARKS = {*range(0x80, 0x90), 0xDE, 0xDF}
_ARRAY_MARKS = {*range(0x90, 0xA0), 0xDC, 0xDD}


@dataclass(frozen=True, eq=False, slots=True)
class Hinted:
    """What an SDK sees, and what restores the original: ``value``, ``as`` or ``variant``."""

    plain: Body
    hints: Hints


def with_hints(node: Body, hints: Hints) -> Hinted:
    if isinstance(node, Hinted):
        return Hinted(node.plain, {**node.hints, **hints})
    return Hinted(node, hints)


def without_hints(node: Body) -> Body:
    return node.plain if isinstance(node, Hinted) else node


def is_record(literal: Literal) -> bool:
    return literal.scalar.binary.tag == MSGPACK or literal.scalar.HasField("generic")


def write_body(body: Body, literal: Literal, earlier: bytes = b"") -> None:
    """What `earlier`, a previous version of the body, already held keeps its encoding."""
    nodes: dict[str, Hints] = {}
    try:
        data = msgpack.packb(body)
    except _NOT_PLAIN:  # the rare body pays for the walk
        data = msgpack.packb(_split(body, itertools.count(), nodes))
    if earlier:
        data = _keeping_encoding(earlier, data)
    if nodes:
        set_hints(literal, {"crc32": zlib.crc32(data), "nodes": nodes})
    if len(data) > limits.LITERAL_FILE_BYTES:
        raise TypeTransformerFailedError(
            f"a record may take {limits.LITERAL_FILE_BYTES >> 20} MiB; put bulk data in a File"
        )
    binary = literal.scalar.binary
    binary.value = data
    binary.tag = MSGPACK


def append_bodies(bodies: Sequence[Body] | None, out: Literal) -> bool:
    """Adds records to a collection in one parse. False, with none added, if any is not plain."""
    try:
        packed = list(map(msgpack.Packer().pack, bodies or ()))
    except _NOT_PLAIN:
        return False
    if not packed or sum(sizes := list(map(len, packed))) > limits.LITERAL_FILE_BYTES:
        return False
    openings = map(_RECORD_OPENINGS.__getitem__, sizes)
    out.collection.MergeFromString(b"".join(map(bytes.__add__, openings, packed)))
    return True


def body_appender(out: Literal) -> Callable[[Body], None]:
    """A function that adds a record to a collection, faster than `write_body` does."""
    pack, merge = msgpack.Packer().pack, out.collection.MergeFromString

    def append_body(body: Body) -> None:
        try:
            data = pack(body)
        except _NOT_PLAIN:
            data = None
        if data and len(data) <= limits.LITERAL_FILE_BYTES:
            merge(_RECORD_OPENINGS[len(data)] + data)
        else:
            write_body(body, out.collection.literals.add())

    return append_body


def rewrite_body(body: Body, literal: Literal) -> None:
    """Replace a record's body, keeping the legacy Struct form if it has that."""
    set_hints(literal, {})
    if literal.scalar.HasField("generic") and _fits_struct(body):
        literal.scalar.generic.Clear()
        literal.scalar.generic.update(body)
    else:
        write_body(body, literal, literal.scalar.binary.value)


def read_body(literal: Literal) -> Body:
    binary = literal.scalar.binary
    if binary.tag != MSGPACK:
        return _from_struct(literal.scalar.generic)
    data = binary.value
    try:
        body = msgpack.unpackb(data, strict_map_key=False, ext_hook=_refuse_extension)
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        cause = str(error) or type(error).__name__
        raise UnreadableDataError(f"the record is not valid msgpack: {cause}") from None
    if literal.metadata:
        hints = hints_of(literal)
        # Hints describe the bytes they were written with, and no others.
        if hints.get("crc32") == zlib.crc32(data):
            return _join(body, itertools.count(), hints.get("nodes", {}))
    return body


def read_bodies(packed: Iterable[bytes]) -> list[Body]:
    """The bodies of records without hints, faster than `read_body`. Raises msgpack's own errors."""
    return [msgpack.unpackb(d, strict_map_key=False, ext_hook=_refuse_extension) for d in packed]


def _refuse_extension(code: int, _data: bytes) -> None:
    raise ValueError(f"it uses extension type {code}")


def _split(node: Body, positions: Iterator[int], found: dict[str, Hints]) -> Body:
    position = str(next(positions))
    if isinstance(node, Hinted):
        found[position] = node.hints
        node = node.plain
    if isinstance(node, Literal):
        found[position] = {**found.get(position, {}), "as": "literal"}
        return node.SerializeToString(deterministic=True)

    def member(step: Body, item: Body) -> Body:
        try:
            return _split(item, positions, found)
        except TypeTransformerFailedError as error:
            raise error.within(without_hints(step)) from None

    if isinstance(node, list):
        return list(itertools.starmap(member, enumerate(node)))
    if isinstance(node, dict):
        plain = {member(key, key): member(key, item) for key, item in node.items()}
        if len(plain) < len(node):
            raise TypeTransformerFailedError("two keys of one dict have the same stored form")
        return plain
    if isinstance(node, int) and not -(2**63) <= node < 2**64:
        raise too_many_bits(node)
    if isinstance(node, str):
        check_text(node)
    return node


def _join(node: Body, positions: Iterator[int], nodes: dict[str, Hints]) -> Body:
    hints = nodes.get(str(next(positions)))
    if isinstance(node, list):
        node = [_join(item, positions, nodes) for item in node]
    elif isinstance(node, dict):
        node = {_join(k, positions, nodes): _join(v, positions, nodes) for k, v in node.items()}
    if hints and hints.get("as") == "literal":
        try:
            node = Literal.FromString(node)
        except (DecodeError, TypeError):
            raise UnreadableDataError("a Literal inside the record is damaged") from None
        hints = {name: hint for name, hint in hints.items() if name != "as"}
    return Hinted(node, hints) if hints else node


def _from_struct(node: Any) -> Body:
    # json_format refuses NaN, which a Struct can hold.
    if hasattr(node, "fields"):
        return {key: _from_struct(node[key]) for key in sorted(node.fields)}
    return [_from_struct(item) for item in node] if hasattr(node, "values") else node


def _fits_struct(node: Body) -> bool:
    if isinstance(node, dict):
        return all(isinstance(key, str) and _fits_struct(item) for key, item in node.items())
    if isinstance(node, list):
        return all(map(_fits_struct, node))
    if isinstance(node, int):
        return abs(node) <= 2**53
    return node is None or isinstance(node, str | float)


def _keeping_encoding(old: bytes, new: bytes) -> bytes:
    """The value of `new`, in the bytes of `old` wherever the two agree."""
    respelled = msgpack.packb(msgpack.unpackb(old, strict_map_key=False))
    if respelled == old:
        return new
    if respelled == new:
        return old
    if not any(old[0] in marks and new[0] in marks for marks in (_MAP_MARKS, _ARRAY_MARKS)):
        return new
    (header, *old_parts), (_, *new_parts) = _parts(old), _parts(new)
    if len(old_parts) != len(new_parts):
        return new
    return header + b"".join(map(_keeping_encoding, old_parts, new_parts))


def _parts(container: bytes) -> list[bytes]:
    """The header of an array or a map, then each of its items, or keys and values."""
    reader = msgpack.Unpacker(max_buffer_size=len(container))
    reader.feed(container)
    is_map = container[0] in _MAP_MARKS
    count = 2 * reader.read_map_header() if is_map else reader.read_array_header()
    cuts = [0, reader.tell()]
    for _ in range(count):
        reader.skip()
        cuts.append(reader.tell())
    return [container[start:end] for start, end in itertools.pairwise(cuts)]
