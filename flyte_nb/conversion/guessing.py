"""A Python type that can read the Literals of a LiteralType."""

import dataclasses
import datetime as dt
import enum
import functools
import importlib
import keyword
import operator
import typing
from types import GenericAlias, NoneType
from typing import Any

from google.protobuf.json_format import MessageToDict

from flyte_nb.conversion import registry
from flyte_nb.conversion.codecs.libraries.iterators import JSON_ITERATOR
from flyte_nb.conversion.codecs.pickle_store import how_to_get
from flyte_nb.conversion.codecs.pickles import FlytePickle
from flyte_nb.errors import InvalidArgumentError
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.dir import Dir
from flyte_nb.handles.file import File
from flyte_nb.wire import pb
from flyte_nb.wire.naming import is_pickle_type, type_name
from flyte_nb.wire.pb import LiteralType, SimpleType
from flyte_nb.wire.targets import CHECKPOINT_FORMAT, LIBRARY_CLASSES, NUMPY_FORMAT

Schema = dict[str, Any]

_SIMPLE: dict[int, type] = {
    SimpleType.NONE: NoneType,
    SimpleType.INTEGER: int,
    SimpleType.FLOAT: float,
    SimpleType.STRING: str,
    SimpleType.BOOLEAN: bool,
    SimpleType.DATETIME: dt.datetime,
    SimpleType.DURATION: dt.timedelta,
    SimpleType.BINARY: bytes,
}
_JSON_TYPES = {"integer": int, "number": float, "string": str, "boolean": bool, "null": NoneType}
_JSON_FORMATS = {
    "date-time": dt.datetime,
    "date": dt.date,
    "time-delta": dt.timedelta,
    "duration": dt.timedelta,
    "base64": bytes,
    "binary": bytes,
}
_BLOB_CLASSES = {NUMPY_FORMAT: "numpy.ndarray", **LIBRARY_CLASSES}
_HANDLE_TITLES = {
    **dict.fromkeys(("File", "FlyteFile"), File),
    **dict.fromkeys(("Dir", "FlyteDirectory"), Dir),
    **dict.fromkeys(("DataFrame", "StructuredDataset", "FlyteSchema"), DataFrame),
}


def guess_python_type(literal_type: LiteralType) -> Any:
    for transformer in registry.transformers.values():
        try:
            return transformer.guess_python_type(literal_type)
        except ValueError:
            continue
    if is_pickle_type(literal_type):
        return FlytePickle
    match literal_type.WhichOneof("type"):
        case "simple" if literal_type.simple == SimpleType.STRUCT:
            schema = MessageToDict(literal_type.metadata)
            is_named = "title" in schema or "$ref" in schema
            return _from_schema(schema, schema.get("$defs", {})) if is_named else dict
        case "simple" if literal_type.structure.tag == "date":
            return dt.date
        case "simple" if literal_type.simple in _SIMPLE:
            return _SIMPLE[literal_type.simple]
        case "collection_type":
            return GenericAlias(list, guess_python_type(literal_type.collection_type))
        case "map_value_type":
            return GenericAlias(dict, (str, guess_python_type(literal_type.map_value_type)))
        case "union_type":
            return _union(map(guess_python_type, literal_type.union_type.variants))
        case "enum_type":
            return enum.Enum("Choice", {text: text for text in literal_type.enum_type.values})
        case "blob" if dict(literal_type.metadata) == {"format": "json iterator"}:
            return JSON_ITERATOR
        case "blob":
            return _blob_class(literal_type.blob)
        case "structured_dataset_type" | "schema":
            return DataFrame
    raise InvalidArgumentError(f"no Python type corresponds to {type_name(literal_type)}")


def _union(variants: Any) -> Any:
    return functools.reduce(operator.or_, variants)


def _blob_class(blob: pb.BlobType) -> type:
    is_dir = blob.dimensionality == pb.BlobType.MULTIPART
    if is_dir or blob.format not in _BLOB_CLASSES:
        return (Dir if is_dir else File).__class_getitem__(blob.format)
    module, _, name = _BLOB_CLASSES[blob.format].rpartition(".")
    try:
        if blob.format == CHECKPOINT_FORMAT:  # flytekit hides the class without it
            importlib.import_module("torch")
        cls: type = getattr(importlib.import_module(module), name)
    except ModuleNotFoundError as error:
        raise InvalidArgumentError(
            f"a {blob.format} is a {module}.{name}; {how_to_get(error)}"
        ) from None
    return cls


def _from_schema(schema: Schema, definitions: dict[str, Schema]) -> Any:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        # Leaving the definition out of its own scope ends a recursive one.
        rest = {other: definition for other, definition in definitions.items() if other != name}
        return _from_schema(definitions.get(name, {}), rest)
    if "anyOf" in schema:
        return _union(_from_schema(variant, definitions) for variant in schema["anyOf"])
    if "properties" in schema:
        return _HANDLE_TITLES.get(schema.get("title", "")) or _record(schema, definitions)
    if schema.get("type") == "array":
        return GenericAlias(list, _from_schema(schema.get("items", {}), definitions))
    if isinstance(items := schema.get("additionalProperties"), dict):
        keys = _from_schema(schema.get("propertyNames", {"type": "string"}), definitions)
        return GenericAlias(dict, (keys, _from_schema(items, definitions)))
    return _JSON_FORMATS.get(schema.get("format", "")) or _JSON_TYPES.get(
        schema.get("type", ""), Any
    )


def _record(schema: Schema, definitions: dict[str, Schema]) -> Any:
    properties, required = schema["properties"], schema.get("required", [])
    names = [*required, *sorted(properties.keys() - set(required))]
    types = {name: _from_schema(properties[name], definitions) for name in names}
    wrapper, _, title = schema.get("title", "Record").rpartition("Wrapper_")
    if wrapper == "Tuple":
        return GenericAlias(tuple, tuple(types.values()))
    if wrapper == "NamedTuple":
        return typing.NamedTuple(title, list(types.items()))
    if wrapper or not all(name.isidentifier() and not keyword.iskeyword(name) for name in names):
        return typing.TypedDict(title, types, total=False)  # type: ignore[operator]
    fields: list[Any] = [(name, types[name]) for name in required]
    for name in names[len(required) :]:
        fields.append((name, *_optional_field(types[name], properties[name].get("default"))))
    return dataclasses.make_dataclass(title, fields)


def _optional_field(annotation: Any, default: Any) -> tuple[Any, Any]:
    """A schema omits the defaults that factories make, and has only floats for the rest."""
    if annotation not in (bool, int, float, str) or default is None:
        return annotation | None, None
    return annotation, int(default) if annotation is int else default
