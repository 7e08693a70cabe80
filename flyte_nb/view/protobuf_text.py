"""A node's Literal and LiteralType as protobuf text."""

import itertools

from google.protobuf import text_format

from flyte_nb.tree import contents
from flyte_nb.tree.types import type_of
from flyte_nb.view.leaves import TEXT_CHARACTERS
from flyte_nb.view.model import Detail
from flyte_nb.view.wording import clipped, size_text
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import without_hints, write_body

_RAW_BYTES = 8 * 1024
_RAW_MEMBERS = 10


def as_literal(source: contents.Subtree) -> Literal | None:
    """A node as a Literal of its own. None for the root of a file, which is none."""
    plain = without_hints(source)
    if isinstance(plain, contents.Fields | contents.Failure):
        return None
    if isinstance(plain, Literal):
        return plain
    write_body(source, literal := Literal())
    return literal


def add_texts(detail: Detail, source: contents.Subtree) -> None:
    literal = as_literal(source)
    if literal is None:
        return
    raw = text_format.MessageToString(_shortened(literal), as_utf8=True)
    if not isinstance(without_hints(source), Literal):
        raw = f"# A field of a record, shown as a Literal of its own.\n{raw}"
    if literal.ByteSize() > _RAW_BYTES:
        raw = f"# Shortened from {size_text(literal.ByteSize())}.\n{raw}"
    literal_type = text_format.MessageToString(type_of(literal), as_utf8=True)
    detail["raw"] = clipped(raw, TEXT_CHARACTERS)
    detail["literalType"] = clipped(literal_type, TEXT_CHARACTERS)


def _shortened(literal: Literal, depth: int = 0) -> Literal:
    if literal.ByteSize() <= _RAW_BYTES:
        return literal
    short, scalar = Literal(), literal.scalar
    count = max(1, _RAW_MEMBERS >> depth)
    for item in literal.collection.literals[:count]:
        short.collection.literals.append(_shortened(item, depth + 1))
    for key in itertools.islice(literal.map.literals, count):
        short.map.literals[key].CopyFrom(_shortened(literal.map.literals[key], depth + 1))
    if scalar.HasField("union"):
        short.scalar.union.value.CopyFrom(_shortened(scalar.union.value, depth))
    elif scalar.HasField("binary"):
        short.scalar.binary.value = scalar.binary.value[:_RAW_BYTES]
        short.scalar.binary.tag = scalar.binary.tag
    elif scalar.primitive.HasField("string_value"):
        short.scalar.primitive.string_value = scalar.primitive.string_value[:_RAW_BYTES]
    return short
