"""The types that Literals show themselves to have, and which variant of a union they are."""

import itertools
import re
from collections.abc import Iterable

from flyte_nb.tree.contents import Subtree, fetch_offloaded
from flyte_nb.tree.references import reference_in
from flyte_nb.wire import pb
from flyte_nb.wire.hints import hints_of
from flyte_nb.wire.inline_pickles import is_inline_pickle
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal, LiteralType, shape_of
from flyte_nb.wire.records import BODY_SCALARS, Body, Hinted, is_record, with_hints, without_hints
from flyte_nb.wire.targets import PICKLE_FORMAT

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
        return f"{type_name(type_of(literal))} {value[:60]}{'…' if value[60:] else ''}"
    return type_name(type_of(literal)) if shape else "an empty Literal"


# A record has no tags: these hints mark a value that its type would otherwise read as another.
_TELLING_HINTS = ("variant", "class", "member", "choice")
_UNMARKED = "the first variant that fits"
_UNASKED = "maybe"  # beside a variant that was named without knowing whether there is a union
_SEQUENCES = ("list", "tuple", "set", "frozenset")  # all are a list in a record
# Their values show what they are, and the SDKs name their types differently.
_EVIDENT = re.compile(r"\b(File|Dir|DataFrame|pickle|ndarray|record)\b|\?")


def differing_variants(a: Subtree, b: Subtree) -> tuple[str, str] | None:
    """The names of two nodes' variants, if both say and they are not the same."""
    is_doubtful = any(isinstance(node, Hinted) and _UNASKED in node.hints for node in (a, b))
    for before, after in zip(_variant_names(a), _variant_names(b), strict=True):
        if (
            before
            and after
            and before != after
            and not (is_doubtful and _UNMARKED in (before, after))
        ):
            return before, after
    return None


def _variant_names(node: Subtree) -> tuple[str, str, str]:
    """As a field's hint, a Literal's type and a Literal's hint have it; empty where none says."""
    hints = node.hints if isinstance(node, Hinted) else {}
    in_record = next(filter(None, map(hints.get, _TELLING_HINTS)), "")
    if not isinstance(plain := without_hints(node), Literal):
        return str(in_record or _UNMARKED), "", ""
    literal = fetch_offloaded(plain)
    stated = _stated_name(literal.scalar.union.type)
    return str(in_record), stated, str(hints_of(literal).get("variant", ""))


def _stated_name(stated: LiteralType) -> str:
    name = "date" if stated.structure.tag == "date" else type_name(stated)
    return "" if _EVIDENT.search(name) else name


def as_variant_like(old: Body, new: Body, cls: type, *, is_record: bool) -> Body:
    """A field may be a union without showing it, so what is put there may name its class."""
    hints = old.hints if isinstance(old, Hinted) else {}
    is_leaf = not isinstance(without_hints(new), dict | list)
    if is_record or (is_leaf and ("variant" in hints or cls not in BODY_SCALARS)):
        return with_hints(new, {"variant": cls.__name__, _UNASKED: True})
    named = str(hints.get("variant")).partition("[")[0]
    is_other_sequence = named != cls.__name__ and named in _SEQUENCES
    is_alike = type(without_hints(old)) is type(without_hints(new)) and not is_other_sequence
    kept = {name: hints[name] for name in ("variant", _UNASKED) if name in hints and is_alike}
    return with_hints(new, kept) if kept else new
