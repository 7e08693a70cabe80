"""References to stored data, as Literals and as maps inside records."""

import typing
from dataclasses import dataclass, field

from flyte_nb.wire import pb
from flyte_nb.wire.blob_formats import NUMPY_FORMAT, PICKLE_FORMAT
from flyte_nb.wire.hints import hints_of
from flyte_nb.wire.pb import Literal, shape_of
from flyte_nb.wire.records import Body, Hinted, without_hints

Kind = typing.Literal["file", "dir", "dataset", "pickle", "array", "offloaded"]

_BLOB_KEYS = frozenset({"path", "name", "format", "hash", "metadata"})
_DATASET_KEYS = frozenset({"uri", "format", "file_format", "hash"})
_BLOB_KINDS: dict[str, Kind] = {PICKLE_FORMAT: "pickle", NUMPY_FORMAT: "array"}
REFERENCE_KEYS = _BLOB_KEYS | _DATASET_KEYS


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
    role = node.hints.get("as") if isinstance(node, Hinted) else None
    fields = without_hints(node)
    if not isinstance(fields, dict) or role not in (None, "dir") or len(fields) > len(_BLOB_KEYS):
        return None
    path, uri = fields.get("path"), fields.get("uri")
    stated_format = str(fields.get("format") or fields.get("file_format") or "")
    if isinstance(path, str) and fields.keys() <= _BLOB_KEYS:
        if path.startswith("/") or "://" in path or "hash" in fields:
            kind: Kind = "dir" if role == "dir" else "file"
            return Reference(kind, path, stated_format, may_be_dir=role is None)
    elif isinstance(uri, str) and fields.keys() <= _DATASET_KEYS and len(fields) > 1:
        options = node.hints.get("read_options", {}) if isinstance(node, Hinted) else {}
        return Reference("dataset", uri, stated_format, read_options=options)
    return None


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
