"""A new value in the shape of an old one, whose type is known only from that shape."""

import copy
import dataclasses
import datetime as dt
import enum
import os
from collections.abc import Callable, Iterable, Mapping
from types import GenericAlias
from typing import Annotated, Any, TypeVar

from flyte_nb.api import convert
from flyte_nb.codecs import pickle_store
from flyte_nb.codecs.fields import iso_durations
from flyte_nb.codecs.fields.spellings import spelled_base
from flyte_nb.codecs.packed import field_form
from flyte_nb.codecs.pickles import FlytePickle
from flyte_nb.codecs.scalars import as_base
from flyte_nb.engine.annotations import TypeHint
from flyte_nb.engine.inference import infer_type
from flyte_nb.errors import TypeTransformerFailedError, mismatch, placed, unknown_name
from flyte_nb.exact.tagged import can_tag, tag
from flyte_nb.exact.values import record_fields
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.dir import Dir
from flyte_nb.handles.file import File
from flyte_nb.storage import settings
from flyte_nb.tree.contents import fetch_offloaded, open_key, settled, unwrap
from flyte_nb.tree.references import Reference, reference_in
from flyte_nb.tree.types import type_of
from flyte_nb.wire.hints import set_hints
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal, LiteralType, shape_of
from flyte_nb.wire.pickle_opcodes import is_inline_pickle
from flyte_nb.wire.records import (
    Body,
    Hinted,
    is_record,
    read_body,
    rewrite_body,
    with_hints,
    without_hints,
)
from flyte_nb.wire.sdk_objects import as_literal

T = TypeVar("T")

_ADVICE = "to change the type, pass python_type="
_MODELS_TO_TRY = 50
_TYPE_OF_SHAPE: dict[str, Any] = {
    "integer": int,
    "float_value": float,
    "string_value": str,
    "boolean": bool,
    "datetime": dt.datetime,
    "duration": dt.timedelta,
    "none_type": type(None),
}


def like_literal(old: Literal, value: Any) -> Literal:
    old = fetch_offloaded(old)
    if (given := as_literal(value)) is not None:
        return _given_literal(old, given)
    shape = shape_of(old)
    if shape == "union":
        return _like_union(old, value)
    if shape in ("collection", "map"):
        return _like_container(old, value)
    if reference := reference_in(old):
        return _like_reference(old, reference, value)
    if is_record(old):
        new = copy.copy(old)
        new.ClearField("hash")
        rewrite_body(like_body(read_body(old), value, is_root=True), new)
        return new
    python_type = FlytePickle if is_inline_pickle(old) else _TYPE_OF_SHAPE.get(shape)
    if python_type is None:
        raise mismatch(type_name(type_of(old)), value, _ADVICE)
    is_date = python_type is dt.datetime and type(value) is dt.date
    if is_date or (python_type is str and isinstance(value, enum.Enum)):
        python_type = type(value)
    return _advised(lambda: convert.write(_plain_scalar(value, python_type), python_type, []))


def _plain_scalar(value: Any, cls: Any) -> Any:
    return as_base(value, cls, TypeHint.of(cls)) if cls in (int, float, bool, str) else value


def _advised(write: Callable[[], T]) -> T:
    try:
        return write()
    except TypeTransformerFailedError as error:
        error.message += f"; {_ADVICE}"
        raise


def _given_literal(old: Literal, given: Literal) -> Literal:
    expected, found = (type_name(type_of(unwrap(literal))) for literal in (old, given))
    is_optional = old.scalar.HasField("union") and "None" in (expected, found)
    is_empty = any(name in ("list", "dict") for name in (expected, found))
    if expected != found and not is_optional and not (is_empty and expected[:4] == found[:4]):
        raise TypeTransformerFailedError(f"expected {expected}, found {found}; {_ADVICE}")
    return given


def _like_union(old: Literal, value: Any) -> Literal:
    """A union's Literal shows one variant. None, to or from, is taken to be another."""
    union = old.scalar.union
    if value is None or shape_of(union.value) == "none_type":
        return convert.write(value, int | None if value is None else infer_type(value) | None, [])
    member = like_literal(union.value, value)
    choices, text = union.type.enum_type.values, member.scalar.primitive.string_value
    if choices and text not in choices:
        raise unknown_name("choice", text, choices)
    new = copy.copy(old)
    new.ClearField("hash")
    new.scalar.union.value.CopyFrom(member)
    if _is_other_record(value, union.type):
        (variant, _) = convert.to_literal_type(type(value) | None).union_type.variants
        new.scalar.union.type.CopyFrom(variant)
        set_hints(new, {})
    return new


def _is_other_record(value: Any, stated: LiteralType) -> bool:
    is_titled = "title" in stated.metadata and record_fields(value) is not None
    return is_titled and type_name(stated) != type(value).__name__


def _like_container(old: Literal, value: Any) -> Literal:
    is_list = old.HasField("collection")
    has_text_keys = isinstance(value, Mapping) and all(isinstance(key, str) for key in value)
    if not (isinstance(value, list) if is_list else has_text_keys):
        raise mismatch(type_name(type_of(old)), value, _ADVICE)
    models = old.collection.literals if is_list else old.map.literals.values()
    new = Literal()
    (new.collection if is_list else new.map).SetInParent()
    if value and not models:  # nothing to conform to; a mixed dict must still be a map
        members = infer_type(list(value if is_list else value.values())).__args__
        hint = GenericAlias(list, members) if is_list else GenericAlias(dict, (str, *members))
        return convert.write(value, hint, [])
    kinds = _one_of_each(models, lambda model: type_name(type_of(model)))
    for key, item in enumerate(value) if is_list else value.items():
        with placed(key):
            member = _like_any(like_literal, kinds, item)
        (new.collection.literals.add() if is_list else new.map.literals[str(key)]).CopyFrom(member)
    return new


def _one_of_each(models: Iterable[Any], kind: Callable[[Any], str]) -> list[Any]:
    """None fits anything, so it is a model only for None, or where there is no other."""
    kinds = {kind(model): model for _, model in zip(range(_MODELS_TO_TRY), models, strict=False)}
    return [kinds[name] for name in sorted(kinds, key=lambda name: name.startswith("None"))]


def _like_any(like: Callable[[Any, Any], Any], models: list[Any], value: Any) -> Any:
    def is_none(model: Any) -> bool:
        return (
            shape_of(unwrap(model)) == "none_type" if isinstance(model, Literal) else model is None
        )

    fitting = [model for model in models if is_none(model) == (value is None)] or models
    for model in fitting[1:]:
        try:
            return like(model, value)
        except TypeTransformerFailedError:
            continue
    return like(fitting[0], value)


def _reference_type(reference: Reference, value: Any) -> tuple[Any, Any]:
    if reference.kind != "dataset":
        return (Dir if reference.kind == "dir" else File).__class_getitem__(reference.format), value
    if isinstance(value, str | os.PathLike):
        return DataFrame, DataFrame(uri=value)
    is_stored = isinstance(value, DataFrame) and value.val is None
    return DataFrame if is_stored else Annotated[DataFrame, reference.format], value


def _like_reference(old: Literal, reference: Reference, value: Any) -> Literal:
    if reference.kind == "pickle":  # a blob again, since flytekit reads no other
        new = copy.copy(old)
        new.ClearField("hash")
        uri = pickle_store.store_pickle(pickle_store.dumps(value))
        if new.scalar.HasField("blob"):
            new.scalar.blob.uri = uri
        else:
            new.scalar.generic["pickle_file"] = uri
        return new
    if reference.kind == "array":
        import numpy as np

        with settings.using(dataclasses.replace(settings.current(), target="flytekit")):
            return _advised(lambda: convert.write(value, np.ndarray, []))
    python_type, value = _reference_type(reference, value)
    return _advised(lambda: convert.write(value, python_type, []))


def like_body(old: Body, value: Any, *, is_root: bool = False) -> Body:
    new = _like_plain(old, value, is_root)
    earlier = old.hints if isinstance(old, Hinted) else {}
    hints = {}
    if "variant" in earlier:
        is_instance = record_fields(value) is not None
        hints["variant"] = type(value).__name__ if is_instance else earlier["variant"]
    if "as" in earlier and isinstance(without_hints(old), list):
        hints["as"] = earlier["as"]
    if "value" in earlier and spelled_base(type(value)) and can_tag(value):
        hints["value"] = tag(value)  # in a bare dict nothing else says that it is not text
    return with_hints(new, hints) if hints else new


def _like_plain(old: Body, value: Any, is_root: bool) -> Body:
    plain = without_hints(old)
    if isinstance(plain, Literal):
        return like_literal(plain, value)
    if not is_root and (reference := reference_in(old)):
        python_type, value = _reference_type(settled(reference), value)
        return _advised(lambda: field_form(python_type).pack(value))
    if type(value) is tuple and isinstance(plain, dict) and "item_0" in plain:
        value = {f"item_{position}": item for position, item in enumerate(value)}
    if isinstance(plain, list) and isinstance(value, tuple) and len(value) == len(plain):
        return [_member(index, [plain[index]], item) for index, item in enumerate(value)]
    if isinstance(plain, list) and plain and isinstance(value, list | tuple | set | frozenset):
        kinds = _one_of_each(plain, lambda model: type(without_hints(model)).__name__)
        return [_member(index, kinds, item) for index, item in enumerate(value)]
    if isinstance(plain, dict) and plain and isinstance(value, Mapping):
        return _like_mapping(plain, value)
    if isinstance(plain, dict) and plain and (fields := record_fields(value)) is not None:
        if unknown := next((name for name in fields if name not in plain), None):
            raise unknown_name("field", unknown, plain)
        return field_form(type(value)).pack(value)
    if type(plain) in (int, float, bool) and not isinstance(value, enum.Enum | dt.timedelta):
        return _advised(lambda: _plain_scalar(value, type(plain)))
    if isinstance(plain, str) and isinstance(value, dt.timedelta):  # as a pydantic model has it
        return iso_durations.format(value)
    is_path = isinstance(plain, str) and isinstance(value, os.PathLike)
    new = field_form(type(value) if is_path else infer_type(value)).pack(value)
    if plain is not None and type(without_hints(new)) is not type(plain):
        raise mismatch(type(plain).__name__, value, _ADVICE)
    return new


def _member(step: Any, models: list[Body], value: Any) -> Body:
    with placed(step):
        return _like_any(like_body, models, value)


def _like_mapping(old: dict[Any, Body], value: Mapping[Any, Any]) -> Body:
    """A key that was there keeps its type. A new one needs a map, whose values are all alike."""
    slots = {open_key(key): key for key in old}
    kinds = _one_of_each(old.values(), lambda model: type(without_hints(model)).__name__)
    new = {}
    for key, item in value.items():
        if key in slots:
            new[slots[key]] = _member(key, [old[slots[key]]], item)
        elif len(kinds) == 1:
            new[_member(key, [next(iter(old))], key)] = _member(key, kinds, item)
        else:
            raise unknown_name("field", key, slots)
    return new
