"""Literal files as binary protobuf, which does not say what message it is."""

from collections.abc import Callable

from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from flyte_nb.wire import pb
from flyte_nb.wire.documents import Document, Named, bare, bare_binary, check_named
from flyte_nb.wire.records import MSGPACK

_PRODUCED_ARTIFACTS = 3
_FLYTE_1_ERROR_FIELDS = {5, 6}


def readers(name: str) -> dict[str, Callable[[bytes], Document]]:
    """Each raises unless the bytes make sense as its message. The likeliest comes first."""
    found: dict[str, Callable[[bytes], Document]] = {
        "binary inputs or outputs": _named,
        "a binary error document": _error,
        "a binary Literal": _literal,
        "a msgpack Binary": _binary,
        "binary inputs with only a context": _context_only,
    }
    return {"a binary error document": _error, **found} if "error" in name else found


def dump(document: Document) -> bytes:
    message = document.message if document.error is None else document.error
    return message.SerializeToString(deterministic=True)


def _unknown(message: Message) -> set[int]:
    fields = UnknownFieldSet(message)
    return {fields[index].field_number for index in range(len(fields))}


def _parse_named(data: bytes) -> Named:
    inputs = pb.Inputs.FromString(data)
    return pb.Outputs.FromString(data) if _PRODUCED_ARTIFACTS in _unknown(inputs) else inputs


def _named(data: bytes) -> Document:
    message = _parse_named(data)
    if data and not message.literals:
        raise ValueError("it holds no Literals")
    check_named(message)
    return Document(message)


def _context_only(data: bytes) -> Document:
    inputs = pb.Inputs.FromString(data)
    keys = [pair.key for pair in inputs.context]
    if inputs.literals or _unknown(inputs) or not all(key and key.isprintable() for key in keys):
        raise ValueError("it holds something else")
    return Document(inputs)


def _error(data: bytes) -> Document:
    document = pb.ErrorDocument.FromString(data)
    error = document.error
    is_text = error.code.isprintable() and error.message.lstrip("\n\t \x1b")[:1].isprintable()
    foreign = _unknown(document) | (_unknown(error) - _FLYTE_1_ERROR_FIELDS)
    # A list of entries, merged into one by the parser, comes out shorter than it went in.
    is_whole = document.ByteSize() == len(data)
    is_damaged_input = error.message[:1] == "\n" and not (error.kind or error.origin)
    if foreign or not (is_text and is_whole) or is_damaged_input:
        raise ValueError("it holds something else")
    if not (error.message or error.kind or error.origin):
        raise ValueError("it holds no error")
    return Document(error=document)


def _literal(data: bytes) -> Document:
    return bare(pb.Literal.FromString(data))


def _binary(data: bytes) -> Document:
    binary = pb.Binary.FromString(data)
    if binary.tag != MSGPACK:
        raise ValueError("it has no msgpack tag")
    return bare_binary(binary)
