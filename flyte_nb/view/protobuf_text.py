"""A node's Literal and LiteralType as protobuf text."""

import datetime as dt
import itertools

from google.protobuf import text_format

from flyte_nb.tree import contents
from flyte_nb.tree.references import Reference
from flyte_nb.tree.types import type_of
from flyte_nb.view.leaves import TEXT_CHARACTERS
from flyte_nb.view.model import Detail
from flyte_nb.wire.pb import BlobType, Literal
from flyte_nb.wire.records import without_hints, write_body
from flyte_nb.wording import clipped, size_text

_RAW_BYTES = 8 * 1024
_RAW_MEMBERS = 10
_FIELD_MEMBERS = 1000
_PRIMITIVES = {bool: "boolean", int: "integer", float: "float_value", str: "string_value"}


def as_literal(source: contents.Subtree) -> Literal | None:
    """A node as a Literal of its own. None for the root of a file, which is none."""
    plain = without_hints(source)
    if isinstance(plain, contents.Fields | contents.Failure):
        return None
    if isinstance(plain, Literal):
        return plain
    write_body(contents.as_stored(source), literal := Literal())
    return literal


def add_texts(detail: Detail, source: contents.Subtree) -> None:
    plain = without_hints(source)
    if isinstance(plain, contents.Fields | contents.Failure):
        return
    literal = _field_as_literal(source)
    raw = text_format.MessageToString(_shortened(literal), as_utf8=True)
    if not isinstance(plain, Literal):
        is_cut = len(literal.collection.literals) == _FIELD_MEMBERS
        what = "The start of a field" if is_cut else "A field"
        raw = f"# {what} of a record, shown as a Literal of its own.\n{raw}"
    if literal.ByteSize() > _RAW_BYTES:
        raw = f"# Shortened from {size_text(literal.ByteSize())}.\n{raw}"
    literal_type = text_format.MessageToString(type_of(literal), as_utf8=True)
    detail["raw"] = clipped(raw, TEXT_CHARACTERS)
    detail["literalType"] = clipped(literal_type, TEXT_CHARACTERS)


def _field_as_literal(source: contents.Subtree) -> Literal:
    """In its own type if Flyte has one for it, and not in that of the record around it."""
    literal = Literal()
    if isinstance(plain := without_hints(source), Literal):
        return plain
    match content := contents.open_node(source):
        case Reference(kind="dataset"):
            literal.scalar.structured_dataset.uri = content.uri
            declared = literal.scalar.structured_dataset.metadata.structured_dataset_type
            declared.format = content.format
        case Reference():
            is_dir = contents.settled(content).kind == "dir"
            literal.scalar.blob.uri, blob_type = content.uri, literal.scalar.blob.metadata.type
            blob_type.format = content.format
            blob_type.dimensionality = BlobType.MULTIPART if is_dir else BlobType.SINGLE
        case contents.Items(nodes):
            literal.collection.SetInParent()
            literal.collection.literals.extend(map(_field_as_literal, nodes[:_FIELD_MEMBERS]))
        case None:
            literal.scalar.none_type.SetInParent()
        case bytes():
            literal.scalar.binary.value = content
        case dt.datetime():
            literal.scalar.primitive.datetime.FromDatetime(content)
        case dt.timedelta():
            literal.scalar.primitive.duration.FromTimedelta(content)
        case bool() | float() | str() | int() if not (type(content) is int and abs(content) >> 63):
            setattr(literal.scalar.primitive, _PRIMITIVES[type(content)], content)
        case _:
            write_body(contents.as_stored(source), literal)
    return literal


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
