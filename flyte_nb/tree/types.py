"""The types that Literals show themselves to have."""

import itertools
from collections.abc import Iterable

from flyte_nb.tree.references import reference_in
from flyte_nb.wire import pb
from flyte_nb.wire.blob_formats import PICKLE_FORMAT
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal, LiteralType, shape_of
from flyte_nb.wire.pickle_opcodes import is_inline_pickle
from flyte_nb.wire.records import is_record

_ELEMENTS_TO_SAMPLE = 20
_SIMPLE_OF_SHAPE = {
    "integer": "INTEGER",
    "float_value": "FLOAT",
    "string_value": "STRING",
    "boolean": "BOOLEAN",
    "datetime": "DATETIME",
    "duration": "DURATION",
    "none_type": "NONE",
    "error": "ERROR",
    "binary": "BINARY",
}


def type_of(literal: Literal) -> LiteralType:
    """A Literal's type as far as it tells; a container's is judged by its first elements."""
    shape, scalar = shape_of(literal), literal.scalar
    reference = reference_in(literal)
    if (reference and reference.kind == "pickle") or is_inline_pickle(literal):
        return LiteralType(blob=pb.BlobType(format=PICKLE_FORMAT))
    if is_record(literal):
        return LiteralType(simple=pb.SimpleType.STRUCT)
    match shape:
        case "collection":
            return LiteralType(collection_type=_common_type(literal.collection.literals))
        case "map":
            items = literal.map.literals
            keys = sorted(itertools.islice(items, _ELEMENTS_TO_SAMPLE))
            return LiteralType(map_value_type=_common_type(items[key] for key in keys))
        case "union":
            stated: LiteralType = scalar.union.type
            return stated if stated.WhichOneof("type") else type_of(scalar.union.value)
        case "blob":
            return LiteralType(blob=scalar.blob.metadata.type)
        case "structured_dataset":
            declared = scalar.structured_dataset.metadata.structured_dataset_type
            return LiteralType(structured_dataset_type=declared)
        case "schema":
            return LiteralType(schema=scalar.schema.type)
        case "offloaded_metadata":
            inferred: LiteralType = literal.offloaded_metadata.inferred_type
            return inferred
    return LiteralType(simple=_SIMPLE_OF_SHAPE.get(shape))


def _common_type(items: Iterable[Literal]) -> LiteralType:
    types = {type_name(t): t for t in map(type_of, itertools.islice(items, _ELEMENTS_TO_SAMPLE))}
    for empty in ("list", "dict"):
        if any(name.startswith(f"{empty}[") for name in types):
            types.pop(empty, None)
    if len(types) < 2:
        return next(iter(types.values()), LiteralType())
    common = LiteralType()
    common.union_type.variants.extend(types[n] for n in sorted(types, key=lambda n: n == "None"))
    return common


def fits(literal: Literal, stated: LiteralType) -> bool:
    """Whether its lists, maps and primitives are those that the type names."""
    kind, shape = stated.WhichOneof("type"), shape_of(literal)
    if shape == "union":
        return fits(literal.scalar.union.value, stated)
    if kind == "union_type":
        return any(fits(literal, variant) for variant in stated.union_type.variants)
    if kind == "collection_type":
        items = literal.collection.literals
        return shape == "collection" and all(fits(item, stated.collection_type) for item in items)
    if kind == "map_value_type":
        members = literal.map.literals.values()
        return shape == "map" and all(fits(member, stated.map_value_type) for member in members)
    if kind == "simple":
        return type_of(literal) == LiteralType(simple=stated.simple)
    return type_of(literal).WhichOneof("type") == kind or shape == "string_value"  # as an enum is


def describe_literal(literal: Literal) -> str:
    """What a Literal is, for the "found …" of an error."""
    shape = shape_of(literal)
    if shape in ("integer", "float_value", "string_value", "boolean"):
        value = repr(getattr(literal.scalar.primitive, shape))
        return f"{type_name(type_of(literal))} {value[:60]}{'…' * (len(value) > 60)}"
    return type_name(type_of(literal)) if shape else "an empty Literal"
