"""Literal files as JSON, YAML and protobuf text."""

import json
import re
from dataclasses import replace
from typing import Any, TypeVar

from google.protobuf import json_format, text_format
from google.protobuf.message import Message

from flyte_nb import limits
from flyte_nb.wire import pb
from flyte_nb.wire.documents import Document, Named, bare, check_named

M = TypeVar("M", bound=Message)
Tree = dict[str, Any]

_LITERAL_KEYS = {"scalar", "collection", "map", "offloadedMetadata", "offloaded_metadata"}
_ARTIFACT_KEYS = {"producedArtifacts", "produced_artifacts"}
_NAMED_KEYS = {"literals", "context", *_ARTIFACT_KEYS}
_WRAPPERS = {
    "inputs": ("full_inputs", "fullInputs", "inputs"),
    "outputs": ("full_outputs", "fullOutputs", "outputs"),
}


def read_json(data: bytes) -> Document:
    return _from_tree(json.loads(data))


def read_yaml(data: bytes) -> Document:
    from flyte_nb.wire import yaml_dialect

    return _from_tree(yaml_dialect.load(data))


def read_text(data: bytes) -> Document:
    text = data.decode("utf-8-sig")
    first_field = re.search(r"^\s*(\w+)", text, re.MULTILINE)
    if first_field and first_field[1] == "error":
        return Document(error=_parse_text(text, pb.ErrorDocument()))
    if first_field and first_field[1] in _LITERAL_KEYS:
        return bare(_parse_text(text, pb.Literal()))
    # Flyte 1 prints a map's entries with `key`. Read as a list, they keep their order.
    entry_key = re.compile(r"^(\s*(?:#.*\s*)*literals:?\s*\{\s*)key:")
    if entry_key.match(text):
        return _read_keyed_text(text)
    named: Named = pb.Outputs() if re.search(r"^produced_artifacts", text, re.M) else pb.Inputs()
    check_named(_parse_text(text, named))
    return Document(named, keyed=False)


def _read_keyed_text(text: str) -> Document:
    literals = _parse_text(text, pb.LiteralMap()).literals
    keys = re.findall(r'^literals:?\s*\{\s*key:\s*"([^"]*)"', text, re.MULTILINE)
    order = dict.fromkeys([*(key for key in keys if key in literals), *sorted(literals)])
    document = Document.of((name, literals[name]) for name in order)
    check_named(document.message)
    return replace(document, keyed=True)


def _parse_text(text: str, message: M) -> M:
    return text_format.Parse(text, message)


def _from_tree(tree: object) -> Document:
    if not isinstance(tree, dict):
        raise ValueError("it is not a mapping")
    if "literals" in tree or tree.keys() <= _NAMED_KEYS:
        return _named(tree)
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
                parts[side] = _named(inner)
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


def _named(tree: Tree) -> Document:
    entries = tree.get("literals") or []
    keyed = isinstance(entries, dict)
    if isinstance(entries, dict):
        entries = [{"name": str(name), "value": value} for name, value in entries.items()]
    tree = {**tree, "literals": entries}
    named: Named = pb.Outputs() if tree.keys() & _ARTIFACT_KEYS else pb.Inputs()
    try:
        json_format.ParseDict(tree, named, max_recursion_depth=limits.MESSAGE_DEPTH)
        source = None
    except json_format.ParseError:
        named, source = _parse(tree, type(named)()), tree
    check_named(named)
    return Document(named, keyed=keyed, source=source)


def _parse(tree: Tree, message: M) -> M:
    return json_format.ParseDict(
        tree, message, ignore_unknown_fields=True, max_recursion_depth=limits.MESSAGE_DEPTH
    )


def dump_json(document: Document) -> bytes:
    return (json.dumps(_to_tree(document), indent=2, ensure_ascii=False) + "\n").encode()


def dump_yaml(document: Document) -> bytes:
    from flyte_nb.wire import yaml_dialect

    return yaml_dialect.dump(_to_tree(document))


def dump_text(document: Document) -> bytes:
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
