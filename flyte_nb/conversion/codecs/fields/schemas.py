"""Pieces of the JSON schemas that describe records, laid out as the SDKs do."""

import enum
from typing import Any

Schema = dict[str, Any]


def reference_to(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def defined(name: str, definition: Schema) -> Schema:
    """A reference that carries its definition along until `hoisted` takes it to the root."""
    return {**reference_to(name), "$defs": {name: definition}}


def hoisted(root: Schema) -> Schema:
    definitions: Schema = {}

    def without_definitions(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(without_definitions, node))
        if not isinstance(node, dict):
            return node
        rest = {key: without_definitions(part) for key, part in node.items()}
        definitions.update(rest.pop("$defs", {}))
        return rest

    schema: Schema = without_definitions(root)
    return {**schema, "$defs": definitions} if definitions else schema


def is_reference(schema: Schema) -> bool:
    """Whether it is a reference or an optional one, which pydantic gives no title."""
    variants = [part for part in schema.get("anyOf", [schema]) if part != {"type": "null"}]
    return len(variants) == 1 and "$ref" in variants[0]


def enum_by_name(cls: type[enum.Enum]) -> Schema:
    return {"enum": [member.name for member in cls], "type": "string"}


JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
