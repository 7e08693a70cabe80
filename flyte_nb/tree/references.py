"""References to stored data, as Literals and as maps inside records."""

import re
import typing
from dataclasses import dataclass, field

import msgpack

from flyte_nb.storage import uris
from flyte_nb.wire import pb
from flyte_nb.wire.hints import hints_of
from flyte_nb.wire.pb import Literal, shape_of
from flyte_nb.wire.records import Body, Hinted, without_hints
from flyte_nb.wire.targets import NUMPY_FORMAT, PICKLE_FORMAT

Kind = typing.Literal["file", "dir", "dataset", "pickle", "array", "offloaded"]

_BLOB_KINDS: dict[str, Kind] = {PICKLE_FORMAT: "pickle", NUMPY_FORMAT: "array"}
# By the key that holds its URI, the keys that a reference inside a record may have.
_KEYS_BESIDE = {
    "path": {"path", "name", "format", "hash", "metadata"},
    "uri": {"uri", "format", "file_format", "hash"},
    "remote_path": {"remote_path"},  # flytekit's FlyteSchema
}
REFERENCE_KEYS = frozenset().union(*_KEYS_BESIDE.values())
_PACKED_URI_KEY = re.compile(b"|".join(msgpack.packb(key) for key in _KEYS_BESIDE))


@dataclass(frozen=True)
class Reference:
    kind: Kind
    uri: str
    format: str = ""
    declared: pb.StructuredDatasetType = field(default_factory=pb.StructuredDatasetType)
    read_options: dict[str, typing.Any] = field(default_factory=dict)
    # In an SDK's record a directory looks just like a file.
    may_be_dir: bool = False

    @property
    def columns(self) -> list[str] | None:
        return [column.name for column in self.declared.columns] or None


def reference_in(node: Literal | Body) -> Reference | None:
    """The reference that a Literal or a node of a record is, if it is one."""
    if isinstance(node, Literal):
        return _literal_reference(node)
    fields = without_hints(node)
    if not isinstance(fields, dict) or (key := _uri_key(fields)) is None:
        return None
    hints = node.hints if isinstance(node, Hinted) else {}
    role, uri = hints.get("as"), fields[key]
    stated_format = str(fields.get("format") or fields.get("file_format") or "")
    if role not in (None, "dir"):
        return None
    if key == "path" and _is_blob(fields):
        return Reference("dir" if role else "file", uri, stated_format, may_be_dir=role is None)
    if key == "uri" and fields.keys() & {"format", "file_format"}:
        return Reference("dataset", uri, stated_format, read_options=hints.get("read_options", {}))
    if key == "remote_path" and not uris.is_relative(uri):
        return Reference("dataset", uri, "parquet")
    return None


def _uri_key(fields: dict[typing.Any, Body]) -> str | None:
    for key, allowed in _KEYS_BESIDE.items():
        if isinstance(fields.get(key), str) and fields.keys() <= allowed:
            return key
    return None


def _is_blob(fields: dict[str, Body]) -> bool:
    """Whether these are all the keys that one of the SDKs writes, and not just some of them."""
    if fields.keys() >= {"name", "format", "hash"}:
        return True
    if uris.is_relative(fields["path"]):
        return False
    if fields.keys() <= {"path", "metadata"}:
        return isinstance(without_hints(fields.get("metadata")), dict | None)
    return "format" in fields and fields.get("name", "") in (None, uris.name_of(fields["path"]))


def set_uri(node: Literal | Body, uri: str) -> None:
    """Point a reference elsewhere, in place."""
    plain = without_hints(node)
    if isinstance(plain, dict):
        plain[_uri_key(plain)] = uri
    elif (shape := shape_of(plain)) == "generic":
        plain.scalar.generic["pickle_file"] = uri
    else:
        getattr(plain if shape == "offloaded_metadata" else plain.scalar, shape).uri = uri


def may_hold_references(packed: bytes) -> bool:
    """A quick look at a record's body, which spares unpacking most."""
    return _PACKED_URI_KEY.search(packed) is not None


def _literal_reference(literal: Literal) -> Reference | None:
    scalar = literal.scalar
    match shape_of(literal):
        case "blob":
            blob_type = scalar.blob.metadata.type
            single = blob_type.dimensionality == pb.BlobType.SINGLE
            kind = _BLOB_KINDS.get(blob_type.format, "file") if single else "dir"
            return Reference(kind, scalar.blob.uri, blob_type.format)
        case "structured_dataset":
            declared = scalar.structured_dataset.metadata.structured_dataset_type
            options = hints_of(literal).get("read_options", {})
            uri = scalar.structured_dataset.uri
            return Reference("dataset", uri, declared.format, declared, options)
        case "schema":
            return Reference("dataset", scalar.schema.uri, "parquet", _declared(scalar.schema.type))
        case "offloaded_metadata":
            return Reference("offloaded", literal.offloaded_metadata.uri)
        case "generic" if literal.metadata.get("format") == "pickle":
            if "pickle_file" in scalar.generic:
                return Reference("pickle", str(scalar.generic["pickle_file"]), PICKLE_FORMAT)
    return None


def _declared(schema: pb.SchemaType) -> pb.StructuredDatasetType:
    declared = pb.StructuredDatasetType(format="parquet")
    for column in schema.columns:
        name = pb.SchemaType.SchemaColumn.SchemaColumnType.Name(column.type)
        declared.columns.add(name=column.name, literal_type=pb.LiteralType(simple=name))
    return declared
