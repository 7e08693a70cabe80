"""LiteralTypes as view nodes."""

import itertools
from collections.abc import Iterator
from typing import Any

from google.protobuf.json_format import MessageToDict

from flyte_nb.view.model import Node
from flyte_nb.wire.naming import is_pickle_type, type_name
from flyte_nb.wire.pb import LiteralType
from flyte_nb.wording import clipped

_CHILDREN = 50


def _node(name: str, kind: str, preview: str, children: list[Node], count: int) -> Node:
    node = Node(
        name=clipped(name), path="", kind="value", type=clipped(kind), preview=clipped(preview)
    )
    if count:
        node["kind"], node["children"], node["count"] = "map", children, count
    return node


def describe_type(literal_type: LiteralType, name: str = "") -> Node:
    schema = MessageToDict(literal_type.metadata)
    if "properties" in schema:
        return _describe_schema(name, schema, schema.get("$defs", {}))
    parts = list(_parts(literal_type))
    children = [describe_type(part, label) for label, part in parts[:_CHILDREN]]
    tag = literal_type.structure.tag
    preview = str(schema.get("python_class_name", f"tag {tag!r}" if tag else ""))
    return _node(name, type_name(literal_type), preview, children, len(parts))


def _parts(literal_type: LiteralType) -> Iterator[tuple[str, LiteralType]]:
    for field, label in (("collection_type", "item"), ("map_value_type", "value")):
        if literal_type.HasField(field):
            yield label, getattr(literal_type, field)
    if not is_pickle_type(literal_type):
        yield from zip(itertools.repeat("variant"), literal_type.union_type.variants)
    for column in literal_type.structured_dataset_type.columns:
        yield column.name, column.literal_type


def _describe_schema(name: str, schema: dict[str, Any], definitions: dict[str, Any]) -> Node:
    fields, required = schema.get("properties", {}), schema.get("required", [])
    names = [*(n for n in required if n in fields), *sorted(fields.keys() - set(required))]
    children = []
    for field in names[:_CHILDREN]:
        referred = fields[field].get("$ref", "").rpartition("/")[2]
        rest = {key: definition for key, definition in definitions.items() if key != referred}
        children.append(_describe_schema(field, definitions.get(referred, fields[field]), rest))
    default = schema.get("default")
    if schema.get("type") == "integer" and isinstance(default, float):
        default = int(default)
    preview = f"default {default!r}" if "default" in schema else ""
    return _node(name, _schema_name(schema), preview, children, len(names))


def _schema_name(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "anyOf" in schema:
        return " | ".join(map(_schema_name, schema["anyOf"]))
    if "enum" in schema:
        return f"enum[{', '.join(map(str, schema['enum']))}]"
    if "items" in schema:
        return f"list[{_schema_name(schema['items'])}]"
    title = schema.get("title") if "properties" in schema else schema.get("$ref")
    name = title or schema.get("format") or schema.get("type") or "any"
    return str(name).rpartition("/")[2].rpartition("Wrapper_")[2]
