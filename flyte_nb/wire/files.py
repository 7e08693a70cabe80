"""Literal files as protobuf, JSON, YAML or protobuf text, by what their name and bytes say."""

import functools
import json
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, TypeVar

from google.protobuf import json_format, text_format
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from flyte_nb import limits
from flyte_nb.errors import (
    LossyConversionWarning,
    TypeTransformerFailedError,
    UnreadableDataError,
    warn_caller,
)
from flyte_nb.wire import pb
from flyte_nb.wire.documents import Document, Named, bare, bare_binary, check_named
from flyte_nb.wire.records import MSGPACK

_PRODUCED_ARTIFACTS = 3
_FLYTE_1_ERROR_FIELDS = {5, 6}


def _binary_readers(name: str) -> dict[str, Callable[[bytes], Document]]:
    """Each raises unless the bytes make sense as its message. The likeliest comes first."""
    found: dict[str, Callable[[bytes], Document]] = {
        "binary inputs or outputs": _named,
        "a binary error document": _error,
        "a binary Literal": _literal,
        "a msgpack Binary": _binary,
        "binary inputs with only a context": _context_only,
    }
    return {"a binary error document": _error, **found} if "error" in name else found


def dump_binary(document: Document) -> bytes:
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


_FORM_OF_SUFFIX = {
    ".json": "JSON",
    ".yaml": "YAML",
    ".yml": "YAML",
    ".txtpb": "protobuf text",
    ".textproto": "protobuf text",
    ".pbtxt": "protobuf text",
    ".txt": "protobuf text",
}
_REFUSALS = (
    ValueError,
    TypeError,
    RecursionError,
    DecodeError,
    json_format.Error,
    text_format.Error,
)
LITERAL_SUFFIXES = frozenset({".pb", *_FORM_OF_SUFFIX})

M = TypeVar("M", bound=Message)
Tree = dict[str, Any]

_LITERAL_KEYS = {"scalar", "collection", "map", "offloadedMetadata", "offloaded_metadata"}
_ARTIFACT_KEYS = {"producedArtifacts", "produced_artifacts"}
_NAMED_KEYS = {"literals", "context", *_ARTIFACT_KEYS}
_TEXT_TOKEN = re.compile(r"""\"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|#.*|[{}<>]|\w+""")
_SPACED_TIME = re.compile(r"^(\d{4}-\d\d-\d\d)[ t]+([\d:.]+) *")
_WRAPPERS = {
    "inputs": ("full_inputs", "fullInputs", "inputs"),
    "outputs": ("full_outputs", "fullOutputs", "outputs"),
}


def _text_form(name: str) -> str | None:
    return _FORM_OF_SUFFIX.get(PurePosixPath(name).suffix.lower())


def parse_document(data: bytes, name: str) -> Document:
    form = _text_form(name)
    if form is None:
        readers = {**_binary_readers(PurePosixPath(name).name), **_TEXT_READERS}
    else:
        readers = {form: _TEXT_READERS[form], **_TEXT_READERS}
    if form != "protobuf text" and not data.strip() and (data or form):
        raise UnreadableDataError(f"{name} is blank; it may have been cut short")
    causes = {}
    for tried, read in readers.items():
        try:
            return read(data)
        except _REFUSALS as error:
            causes[tried] = "it does not parse" if isinstance(error, DecodeError) else str(error)
    if data.startswith(b"PK\x03\x04"):
        raise UnreadableDataError(f"{name} is a zip, not a literal file; open_run opens a run's")
    likeliest, *others = causes
    raise UnreadableDataError(
        f"{name} is not a Flyte literal file, or is damaged. Tried {likeliest} "
        f"({causes[likeliest].splitlines()[0][:200]}), then {', '.join(others)}"
    )


def dump_document(document: Document, name: str) -> bytes:
    """The bytes to store under this name, checked to read back."""
    form = _text_form(name)
    binary = dump_binary(document)
    try:
        data = binary if form is None else _TEXT_WRITERS[form](document)
        if len(data) > limits.LITERAL_FILE_BYTES:
            raise ValueError(f"it would pass the limit of {limits.LITERAL_FILE_BYTES >> 20} MiB")
        read_back = parse_document(data, name)
    except _REFUSALS as error:
        raise TypeTransformerFailedError(f"cannot save what could not be read: {error}") from None
    lost_binary = form is not None and dump_binary(read_back) != binary
    if lost_binary or (document.source and not read_back.source):
        warn_caller(
            f"{name} cannot hold fields that this release does not know; "
            "save in the form that was loaded to keep them",
            LossyConversionWarning,
        )
    return data


def _read_json(data: bytes) -> Document:
    return _from_tree(json.loads(data))


def _read_yaml(data: bytes) -> Document:
    from flyte_nb.wire import yaml_dialect

    return _from_tree(yaml_dialect.load(data))


def _read_text(data: bytes) -> Document:
    text = data.decode(json.detect_encoding(data))
    first_field = re.search(r"^[ \t\r]*(\w+)", text, re.MULTILINE)
    if first_field is None and text.strip(" \r\n"):
        raise ValueError("it has no fields")
    if first_field and first_field[1] == "error":
        return Document(error=text_format.Parse(text, pb.ErrorDocument()))
    if first_field and first_field[1] in _LITERAL_KEYS:
        return bare(text_format.Parse(text, pb.Literal()))
    has_artifacts = re.search(r"^[ \t\r]*produced_artifacts", text, re.MULTILINE)
    named: Named = pb.Outputs() if has_artifacts else pb.Inputs()
    listed = _keys_as_names(text)
    check_named(text_format.Parse(listed, named))
    return Document(named, keyed=listed != text)


def _keys_as_names(text: str) -> str:
    """Flyte 1 prints a map's entries with ``key``. Read as a list, they keep their order."""
    depth, field = 0, ""

    def renamed(match: re.Match[str]) -> str:
        nonlocal depth, field
        token = match[0]
        depth += (token in "{<") - (token in "}>")
        if depth == 0 and token.isidentifier():
            field = token
        return "name" if (depth, field, token) == (1, "literals", "key") else token

    return _TEXT_TOKEN.sub(renamed, text)


def _from_tree(tree: object) -> Document:
    if not isinstance(tree, dict):
        raise ValueError("it is not a mapping")
    if "literals" in tree or tree.keys() <= _NAMED_KEYS:
        return _named_in_tree(tree)
    if tree.keys() & _LITERAL_KEYS:
        return bare(_parse(tree, pb.Literal()))
    if parts := _wrapped_parts(tree):
        return _merged(parts)
    if isinstance(tree.get("error"), dict) and "message" in tree["error"]:
        return Document(error=_parse({"error": tree["error"]}, pb.ErrorDocument()))
    raise ValueError("it has no `literals`; plain values, as flytectl prints, are not Literals")


def _wrapped_parts(tree: Tree) -> dict[str, Document]:
    parts = {}
    for side, keys in _WRAPPERS.items():
        for key in keys:
            inner = tree.get(key)
            if isinstance(inner, dict) and ("literals" in inner or (not inner and key != side)):
                parts[side] = _named_in_tree(inner)
                break
    return parts


def _merged(parts: dict[str, Document]) -> Document:
    """A reply with both sides of a run shows both, under longer names if theirs collide."""
    filled = {side: part for side, part in parts.items() if part.message.literals}
    if len(filled) < 2:
        return next(iter((filled or parts).values()))
    collide = filled["inputs"].literals.keys() & filled["outputs"].literals.keys()
    return Document.of(
        (f"{side}_{name}" if collide else name, literal)
        for side, part in filled.items()
        for name, literal in part.literals.items()
    )


def _named_in_tree(tree: Tree) -> Document:
    entries = tree.get("literals") or []
    keyed = isinstance(entries, dict)
    if isinstance(entries, dict):
        entries = [{"name": str(name), "value": value} for name, value in entries.items()]
    tree = {**tree, "literals": entries}
    named: Named = pb.Outputs() if tree.keys() & _ARTIFACT_KEYS else pb.Inputs()
    try:
        _parse(tree, named, is_strict=True)
        source = None
    except json_format.ParseError:
        named, source = _parse(tree, type(named)()), tree
    check_named(named)
    return Document(named, keyed=keyed, source=source)


def _parse(tree: Tree, message: M, *, is_strict: bool = False) -> M:
    return json_format.ParseDict(
        _with_strict_times(tree, message.DESCRIPTOR),
        message,
        ignore_unknown_fields=not is_strict,
        max_recursion_depth=limits.MESSAGE_DEPTH,
    )


def _with_strict_times(tree: Any, kind: Any) -> Any:
    """RFC 3339 allows a space before the time, and YAML's writers put one. protobuf wants a T."""
    if kind is None:
        return tree
    if isinstance(tree, list):
        return [_with_strict_times(item, kind) for item in tree]
    if isinstance(tree, str) and kind.name == "Timestamp":
        return _SPACED_TIME.sub(r"\1T\2", tree)
    if not isinstance(tree, dict) or kind.file.package == "google.protobuf":
        return tree
    kind_of = _member_kinds(kind)
    return {key: _with_strict_times(item, kind_of(key)) for key, item in tree.items()}


@functools.cache
def _member_kinds(kind: Descriptor) -> Callable[[str], Descriptor | None]:
    """The message, if any, that stands under each key of a message's JSON."""
    if kind.GetOptions().map_entry:
        return lambda _: kind.fields_by_name["value"].message_type
    return {name: f.message_type for f in kind.fields for name in (f.name, f.json_name)}.get


def _dump_json(document: Document) -> bytes:
    return (json.dumps(_to_tree(document), indent=2, ensure_ascii=False) + "\n").encode()


def _dump_yaml(document: Document) -> bytes:
    from flyte_nb.wire import yaml_dialect

    return yaml_dialect.dump(_to_tree(document))


def _dump_text(document: Document) -> bytes:
    message = document.message if document.error is None else document.error
    text = text_format.MessageToString(message, as_utf8=True)
    if _writes_keys(document):
        text = re.sub(r"^literals \{\n  name:", "literals {\n  key:", text, flags=re.MULTILINE)
    return text.encode()


def _writes_keys(document: Document) -> bool:
    """Flyte 1's map has no room for a context or for artifacts."""
    fields = {descriptor.name for descriptor, _ in document.message.ListFields()}
    return bool(document.keyed) and fields <= {"literals"}


def _to_tree(document: Document) -> Tree:
    if document.error is not None:
        return json_format.MessageToDict(document.error)
    tree: Tree = {"literals": [], **json_format.MessageToDict(document.message)}
    if source := document.source:
        originals = {entry["name"]: entry for entry in source["literals"]}
        for index, entry in enumerate(document.message.literals):
            original = originals.get(entry.name)
            if original and _parse(original, type(entry)()) == entry:
                tree["literals"][index] = original
        tree |= {key: item for key, item in source.items() if key not in _NAMED_KEYS}
    if _writes_keys(document):
        tree["literals"] = {entry["name"]: entry["value"] for entry in tree["literals"]}
    return tree


_TEXT_READERS: dict[str, Callable[[bytes], Document]] = {
    "JSON": _read_json,
    "protobuf text": _read_text,
    "YAML": _read_yaml,
}
_TEXT_WRITERS = {
    "JSON": _dump_json,
    "protobuf text": _dump_text,
    "YAML": _dump_yaml,
}
