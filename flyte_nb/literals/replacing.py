"""A new value in an old one's place, whose type is known only from that old value.

The old tree says which type each part of the value has, and that type's codec encodes it.
"""

import dataclasses
import datetime as dt
import enum
import itertools
import os
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from types import NoneType
from typing import Annotated, Any

from flyte_nb import deferred_warnings
from flyte_nb.conversion import convert
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import convert_each
from flyte_nb.conversion.codecs.fields import iso_durations
from flyte_nb.conversion.codecs.fields.containers import as_data, as_key, in_stable_order
from flyte_nb.conversion.codecs.packed import field_form
from flyte_nb.conversion.codecs.pickles import FlytePickle
from flyte_nb.conversion.codecs.scalars import as_base
from flyte_nb.conversion.inference import infer_type
from flyte_nb.conversion.matching import is_kind_of
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import TypeTransformerFailedError, mismatch, placed, unknown_name
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.dir import Dir
from flyte_nb.handles.file import File
from flyte_nb.paths import Step
from flyte_nb.storage import settings
from flyte_nb.tree.contents import Fields, Items, Subtree, open_node, open_record, settled, unwrap
from flyte_nb.tree.editing import container_of, edited, slots_of, successor
from flyte_nb.tree.references import Reference, set_uri
from flyte_nb.tree.types import as_variant_like, fits, type_of
from flyte_nb.values.introspection import record_fields
from flyte_nb.values.tagged_json import can_tag
from flyte_nb.wire.inline_pickles import InlinePickle
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal, shape_of
from flyte_nb.wire.records import (
    Body,
    is_record,
    read_body,
    rewrite_body,
    with_hints,
    without_hints,
)
from flyte_nb.wire.sdk_objects import as_literal

_MODELS_TO_TRY = 50

# By index or key: the old members to try as a model, best first, and the new member.
Pairs = dict[Any, tuple[list[Subtree], Any]]


def pair_alike(old: Iterable[Subtree], members: Mapping[Any, Any]) -> Pairs:
    """For a list or a map, in which any old member may stand for any new one."""
    kinds = _one_of_each(old)
    none = [kinds.pop("None")] if "None" in kinds else []
    others = list(kinds.values())
    return {
        step: ((none or others) if item is None else (others or none), item)
        for step, item in members.items()
    }


def pair_items(old: Items, items: list[Any], value: object, *, is_fixed: bool) -> Pairs:
    """Inside a record a tuple of a fixed length looks just like a list."""
    is_mixed = len(_one_of_each(old.nodes).keys() - {"None"}) > 1
    may_be_fixed = isinstance(value, tuple) or is_mixed
    if len(items) == len(old.nodes):
        if is_fixed or isinstance(value, tuple):
            return {n: ([old.nodes[n]], item) for n, item in enumerate(items)}
    elif is_fixed or (old.role == "list" and is_mixed and isinstance(value, tuple)):
        raise TypeTransformerFailedError(f"expected {len(old.nodes)} items, found {len(items)}")
    elif old.role == "list" and may_be_fixed:
        doubt(f"its length was {len(old.nodes)}, which a tuple's type may fix")
    return pair_alike(old.nodes, dict(enumerate(items)))


def pair_fields(old: Fields, value: Mapping[Any, Any], *, is_record: bool = False) -> Pairs:
    """Inside a record a nested one looks just like a dict, whose values would all be alike."""
    is_record = is_record or len(_one_of_each(old.nodes.values())) > 1
    if is_record and (added := [key for key in value if key not in old.nodes]):
        raise unknown_name("field", added[0], old.nodes)
    if lost := [key for key in old.nodes if isinstance(key, str) and key not in value]:
        if is_record or old.role == "record":
            raise TypeTransformerFailedError(f"expected a field {lost[0]!r}, which is missing")
        doubt(f"it had a key {lost[0]!r}, which a dataclass would need")
    pairs = pair_alike(old.nodes.values(), value)
    return pairs | {key: ([old.nodes[key]], value[key]) for key in value if key in old.nodes}


def doubt(cause: str) -> None:
    note_loss(f"{cause}; pass python_type= to say that this is meant")


def _one_of_each(nodes: Iterable[Subtree]) -> dict[str, Subtree]:
    return {_kind(node): node for node in itertools.islice(nodes, _MODELS_TO_TRY)}


def _kind(node: Subtree) -> str:
    plain = without_hints(node)
    if isinstance(plain, Literal):
        return type_name(type_of(plain))
    return "None" if plain is None else type(plain).__name__


_SEQUENCES = (list, tuple, set, frozenset)
_PRIMITIVES = (bool, int, float, str)


def replace_at(
    literal: Literal, steps: Sequence[Step], value: Any, python_type: Any, place: Sequence[Step]
) -> Literal:
    def change(old: Subtree) -> Subtree:
        if python_type is not None and isinstance(old, Literal):
            return as_literal(value) or convert.write(value, python_type, [])
        if python_type is not None:
            return field_form(python_type).pack(value)
        try:
            return _like(old, value)
        except TypeTransformerFailedError as error:
            error.message += "; to change the type, pass python_type="
            raise

    with placed(*place), deferred_warnings.gathering([*place, *steps]):
        changed: Literal = edited(literal, steps, change)
    return changed


def _like(old: Subtree, value: Any) -> Subtree:
    if isinstance(old, Literal):
        return _like_literal(successor(old), value)
    plain = without_hints(old)
    new = _like(plain, value) if isinstance(plain, Literal) else _like_field(old, value)
    return as_variant_like(old, new, type(value), is_record=_is_instance_of_record(value))


def _like_each(pairs: Pairs) -> dict[Any, Subtree]:
    steps = list(pairs)
    members = convert_each(lambda step: _like_any(*pairs[step]), steps, steps.__getitem__)
    return dict(zip(steps, members, strict=True))


def _like_any(models: list[Subtree], value: Any) -> Subtree:
    # An int would pass for a float, so a model of its very type goes first.
    *others, last = sorted(models, key=lambda model: type(open_node(model)) is not type(value))
    for model in others:
        with suppress(TypeTransformerFailedError):
            return _like(model, value)
    return _like(last, value)


def _is_instance_of_record(value: object) -> bool:
    return not isinstance(value, tuple) and record_fields(value) is not None


def _like_literal(old: Literal, value: Any) -> Literal:
    """`old` is a copy, and may be changed."""
    if (given := as_literal(value)) is not None:
        return _checked_literal(old, given)
    if old.scalar.HasField("union"):
        return _like_union(old, value)
    content = open_node(old)
    if isinstance(content, Reference) and content.kind in ("pickle", "array"):
        return _like_stored_value(old, content, value)
    if is_record(old):
        body = read_body(old)
        is_embedded = isinstance(without_hints(body), Literal)
        rewrite_body(_like(body, value) if is_embedded else _like_field(body, value, True), old)
        return old
    if isinstance(content, Items | Fields):
        return _like_container(content, value)
    return convert.write(*_typed_like(content, value), [])


def _checked_literal(old: Literal, given: Literal) -> Literal:
    expected, found = (type_name(type_of(unwrap(literal))) for literal in (old, given))
    is_optional = old.scalar.HasField("union") and "None" in (expected, found)
    is_empty = any(name in ("list", "dict") for name in (expected, found))
    if expected != found and not is_optional and not (is_empty and expected[:4] == found[:4]):
        raise TypeTransformerFailedError(f"expected {expected}, found {found}")
    return given


def _like_union(old: Literal, value: Any) -> Literal:
    """A union's Literal shows one variant. None, and another class of record, may be others."""
    union = old.scalar.union
    if value is None:
        return convert.write(None, int | None, [])
    if shape_of(union.value) == "none_type":
        return (
            convert.write(value, type(value) | None, []) if _needs_tag(value) else _untagged(value)
        )
    is_other_class = type_name(union.type) not in ("record", type(value).__name__)
    if is_record(union.value) and is_other_class and _is_instance_of_record(value):
        return convert.write(value, type(value) | None, [])
    if type_name(union.type) == "pickle" and type(value) in (*_PRIMITIVES, list, dict):
        doubt("it is pickled as the old value was, but the union may have a type for it")
    union.value.CopyFrom(_like(union.value, value))
    if union.HasField("type") and not fits(union.value, union.type):  # the old one was empty
        raise mismatch(type_name(union.type), value)
    choices, text = union.type.enum_type.values, union.value.scalar.primitive.string_value
    if choices and text not in choices:
        raise unknown_name("choice", text, choices)
    return old


def _needs_tag(value: Any) -> bool:
    """Whether its Literal would pass for a str or a datetime, were that a variant too."""
    return isinstance(value, enum.Enum) or type(value) is dt.date


def _untagged(value: Any) -> Literal:
    """Where nothing shows the type, the form that both SDKs read as the most types.

    Without a union's tag an int also serves for a float, and a str for an enum. As a record, a
    dict serves for a map, a bare dict and a dataclass.
    """
    if type(value) is list:
        return container_of([_untagged(item) for item in value])
    if _needs_tag(value):
        deferred_warnings.note_loss(
            "nothing shows whether this place is a union; pass python_type="
        )
    elif isinstance(value, str) and (os.path.isfile(value) or "://" in value):
        deferred_warnings.note_loss("it is stored as text; if the task takes a file, give a File")
    return convert.write(value, dict if type(value) is dict and can_tag(value) else None, [])


def _like_container(old: Items | Fields, value: Any) -> Literal:
    is_list = isinstance(old, Items)
    has_text_keys = isinstance(value, Mapping) and all(isinstance(key, str) for key in value)
    if not (isinstance(value, list) if is_list else has_text_keys):
        raise mismatch("a list" if is_list else "a dict with text keys", value)
    items = dict(enumerate(value)) if is_list else value
    if old.nodes:
        members = _like_each(pair_alike((node for _, node in old.members()), items))
    else:
        members = {step: _untagged(item) for step, item in items.items()}
    return container_of(list(members.values()) if is_list else members)


def _like_stored_value(old: Literal, reference: Reference, value: Any) -> Literal:
    """Stored again rather than inline, since flytekit reads nothing else."""
    import numpy as np

    with settings.using(dataclasses.replace(settings.current(), target="flytekit")):
        new = convert.write(value, np.ndarray if reference.kind == "array" else FlytePickle, [])
    set_uri(old, new.scalar.blob.uri)
    return old


def _typed_like(old: Any, value: Any) -> tuple[Any, Any]:
    """The value as an opened leaf's type takes it, and that type."""
    if isinstance(old, InlinePickle):
        return value, FlytePickle
    if isinstance(old, Reference):
        return _stored_like(settled(old), value)
    bases = (*_PRIMITIVES, dt.datetime, dt.timedelta, NoneType)
    cls = next((base for base in bases if is_kind_of(old, base)), type(old))
    is_date = cls is dt.datetime and type(value) is dt.date
    if is_date or (cls is str and isinstance(value, enum.Enum)):
        return value, type(value)
    is_coerced = cls in _PRIMITIVES and type(value) is not type(old)
    return as_base(value, cls, TypeHint.of(cls)) if is_coerced else value, cls


def _stored_like(old: Reference, value: Any) -> tuple[Any, Any]:
    if old.kind != "dataset":
        return value, (Dir if old.kind == "dir" else File).__class_getitem__(old.format)
    if isinstance(value, str | os.PathLike):
        return DataFrame(uri=value), DataFrame
    is_stored = isinstance(value, DataFrame) and value.val is None
    return value, DataFrame if is_stored else Annotated[DataFrame, old.format]


def _like_field(old: Body, value: Any, is_root: bool = False) -> Body:
    content, plain = open_record(old) if is_root else open_node(old), without_hints(old)
    if isinstance(content, Items):
        return _like_items(old, content, value)
    if isinstance(content, Fields):
        return _like_fields(old, content, value)
    is_number = type(plain) in (bool, int, float) and type(value) is not type(content)
    if isinstance(content, Reference) or (
        is_number and not isinstance(value, enum.Enum | dt.timedelta)
    ):
        value, python_type = _typed_like(plain if is_number else content, value)
        return field_form(python_type).pack(value)
    is_path = isinstance(plain, str) and isinstance(value, os.PathLike) and can_tag(value)
    new = field_form(Any).pack(value) if is_path else _packed(value)
    if isinstance(plain, str) and isinstance(value, dt.timedelta):  # as a pydantic model has it
        return with_hints(iso_durations.format(value), new.hints)
    if content is not None and type(without_hints(new)) is not type(plain):
        raise mismatch(type(content).__name__, value)
    return new


def _packed(value: Any) -> Body:
    """As `save` has it in a dict: plain data with the hints that bring it back without a type."""
    is_plain_data = infer_type({0: value}) is dict
    return field_form(Any if is_plain_data else infer_type(value)).pack(value)


def _like_items(old: Body, content: Items, value: Any) -> Body:
    is_wrapped = isinstance(without_hints(old), dict)
    if is_wrapped and isinstance(value, Mapping):
        return _like_fields(old, Fields(without_hints(old), "record"), value)
    if not isinstance(value, tuple if is_wrapped else _SEQUENCES):
        raise mismatch(content.role, value)
    if not content.nodes:
        return _packed(value)
    members = _like_each(pair_items(content, in_stable_order(value), value, is_fixed=is_wrapped))
    if is_wrapped:
        return {slot: members[n] for n, slot in slots_of(old, content).items()}
    cls, body = next(cls for cls in _SEQUENCES if isinstance(value, cls)), list(members.values())
    return body if cls is list else with_hints(body, {"as": cls.__name__})


def _like_fields(old: Body, content: Fields, value: Any) -> Body:
    if isinstance(value, tuple) and content.role == "record":
        names = getattr(value, "_fields", content.nodes)
        value = dict(zip(names, value, strict=True)) if len(names) == len(value) else value
    if _is_instance_of_record(value):
        new = _packed(value)
        if content.nodes and "variant" not in getattr(old, "hints", {}):
            pair_fields(content, without_hints(new), is_record=True)
        return new
    if not isinstance(value, Mapping):
        raise mismatch(content.role, value)
    if not content.nodes:
        return field_form(dict).pack(value) if can_tag(value) else _packed(value)
    slots, a_key = slots_of(old, content), next(iter(without_hints(old)))
    body = as_data(
        {
            slots[key] if key in slots else as_key(key, _like(a_key, key)): member
            for key, member in _like_each(pair_fields(content, value)).items()
        }
    )
    return with_hints(body, {"as": "OrderedDict"}) if type(value) is OrderedDict else body
