"""Values with named or numbered fields: dataclasses, TypedDicts and tuples."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from flyte_nb.codecs.fields.compiler import compile_form
from flyte_nb.codecs.fields.containers import as_data
from flyte_nb.codecs.fields.form import Form, Schema, Style
from flyte_nb.codecs.scalars import comes_back_as
from flyte_nb.engine.annotations import Hint
from flyte_nb.engine.codec import Pickled, convert_each
from flyte_nb.engine.matching import is_kind_of
from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError
from flyte_nb.exact.values import is_redefinition, record_fields
from flyte_nb.wire.records import Body, without_hints
from flyte_nb.wire.references import REFERENCE_KEYS
from flyte_nb.work.notes import note_loss

_ABSENT: Any = dataclasses.MISSING


class Field(NamedTuple):
    name: str
    key: str  # in the body: the name, or an alias
    form: Form
    required: bool = True
    default: Any = _ABSENT


class StructureForm(Form):
    """Packs a mapping of field values. Subclasses take values apart and put them together."""

    body_classes: tuple[type, ...] = (dict,)

    def define(self, fields: list[Field]) -> None:
        self._fields = fields
        self._plan = [(f.name, f.key, f.form.passes, f.form) for f in fields]
        self._keys = {f.key for f in fields} | {f.name for f in fields}
        self._may_look_stored = {f.key for f in fields if f.required} <= REFERENCE_KEYS
        self.adopt(*(f.form for f in fields))
        self._transfers = sum(f.form.does_io for f in fields) > 1

    def fields(self) -> dict[str, Form]:
        return {field.name: field.form for field in self._fields}

    def pack_fields(self, values: Mapping[str, Any]) -> Body:
        if self._transfers or len(values) != len(self._plan):
            present = self._present(values)
            packed = self._each(lambda f: f.form.pack(values[f.name]), present)
            return as_data({f.key: body for f, body in zip(present, packed, strict=True)})
        body = {}
        try:
            for name, key, passes, form in self._plan:
                value = values[name]
                body[key] = value if type(value) is passes else form.pack(value)
        except FlyteNbError as error:
            raise error.within(name) from error.__cause__
        except KeyError:
            raise self._missing(name) from None
        return as_data(body) if self._may_look_stored else body

    def unpack_fields(self, node: Body) -> dict[str, Any]:
        body = node if type(node) is dict else self.body_as(dict, node)
        values = {}
        if not self._transfers:
            try:
                for name, key, passes, form in self._plan:
                    stored = body[key]
                    values[name] = stored if type(stored) is passes else form.unpack(stored)
            except FlyteNbError as error:
                raise error.within(name) from error.__cause__
            except KeyError:
                pass
            else:
                return values
        # The SDKs write an aliased field under its name.
        body = {f.name: body[k] for f in self._fields for k in (f.name, f.key) if k in body}
        present = [f for f in self._present(body) if f.name not in values]
        unpacked = self._each(lambda f: f.form.unpack(body[f.name]), present)
        return values | {f.name: value for f, value in zip(present, unpacked, strict=True)}

    def _present(self, given: Mapping[str, Any]) -> list[Field]:
        for field in self._fields:
            if field.required and field.name not in given:
                raise self._missing(field.name)
        return [field for field in self._fields if field.name in given]

    def _each(self, convert: Callable[[Field], Any], fields: list[Field]) -> list[Any]:
        return convert_each(convert, fields, lambda i: fields[i].name, concurrent=self._transfers)

    def _missing(self, name: str) -> TypeTransformerFailedError:
        return TypeTransformerFailedError(f"{self.hint} needs a field {name!r}, which is missing")

    def of_other_class(self, value: Any) -> dict[str, Any]:
        """The fields of a subclass's instance, or of one made before its cell was run again."""
        cls, values = self.hint.origin, record_fields(value)
        if values is None or not is_kind_of(value, cls):
            raise self.refusal(value)
        if extra := [name for name in values if name not in self._keys]:
            note_loss(
                value,
                f"{cls.__name__} has no field {', '.join(map(repr, extra))}, so that part of the "
                f"{type(value).__name__} is left out; declare a type that has it",
            )
        elif not (
            is_redefinition(type(value), cls) or cls.__name__.startswith(f"{type(value).__name__}[")
        ):
            note_loss(value, comes_back_as(value, cls))
        return {name: item for name, item in values.items() if name in self._keys}

    def resembles(self, plain: Body) -> bool:
        if type(plain) is not dict or not plain.keys() <= self._keys:
            return False
        return all(f.key in plain or f.name in plain for f in self._fields if f.required)

    def pickles(self) -> Iterator[Pickled]:
        return (place.under(f.name) for f in self._fields for place in f.form.pickles())

    def schema(self) -> Schema:
        schema: Schema = {"type": "object", "title": self.hint.origin.__name__}
        if self._fields:
            schema["properties"] = {field.key: self._property(field) for field in self._fields}
        if required := [field.key for field in self._fields if field.required]:
            schema["required"] = required
        return schema if self.style.pydantic else {**schema, "additionalProperties": False}

    def _property(self, field: Field) -> Schema:
        schema = field.form.schema()
        if self.style.pydantic:
            schema.setdefault("title", field.key.replace("_", " ").title())
        default = getattr(field.default, "value", field.default)  # an enum's
        if default is None or type(default) in (bool, int, float, str):
            schema["default"] = default
        return schema


class DataclassForm(StructureForm):
    def __init__(self, hint: Hint, style: Style) -> None:
        super().__init__(hint, style)
        self._cls, types = hint.origin, hint.field_types()
        declared = dataclasses.fields(self._cls)
        self.define([_dataclass_field(field, types[field.name], style) for field in declared])
        self._outside_init = {field.name for field in declared if not field.init}
        self._is_plain = not (self._outside_init or hasattr(self._cls, "__post_init__"))
        self._has_dict = "__slots__" not in vars(self._cls)
        self._needs_init_var = any(
            isinstance(annotation, dataclasses.InitVar) and not hasattr(self._cls, name)
            for name, annotation in types.items()
        )

    def pack(self, value: Any) -> Body:
        if type(value) is not self._cls:
            return self.pack_fields(self.of_other_class(value))
        if self._has_dict and len(values := value.__dict__) == len(self._plan):
            return self.pack_fields(values)
        return self.pack_fields(record_fields(value) or {})

    def unpack(self, node: Body) -> Any:
        values = self.unpack_fields(node)
        try:
            return self._cls(**values) if self._is_plain else self._build(values)
        except Exception as error:  # a __post_init__ may raise anything
            raise TypeTransformerFailedError(f"{self.hint} refused its fields: {error}") from error

    def _build(self, values: dict[str, Any]) -> Any:
        if self._needs_init_var:
            instance = object.__new__(self._cls)
        else:
            instance = self._cls(**{k: v for k, v in values.items() if k not in self._outside_init})
        # The stored values have been through __post_init__ once already.
        for name, value in values.items():
            object.__setattr__(instance, name, value)
        return instance


def _dataclass_field(field: dataclasses.Field[Any], annotation: Any, style: Style) -> Field:
    has_default = field.default is not _ABSENT or field.default_factory is not _ABSENT
    key = field.metadata.get("alias") or field.name  # mashumaro's, under which the SDKs read it
    required = field.init and not has_default
    return Field(field.name, key, compile_form(annotation, style), required, field.default)


class TypedDictForm(StructureForm):
    def __init__(self, hint: Hint, style: Style) -> None:
        super().__init__(hint, style)
        required = hint.origin.__required_keys__
        self.define(
            [
                Field(name, name, compile_form(t, style), name in required and not _is_optional(t))
                for name, t in hint.field_types().items()
            ]
        )

    def pack(self, value: Any) -> Body:
        if not isinstance(value, dict):
            raise self.refusal(value)
        if extra := [key for key in value if key not in self._keys]:
            raise TypeTransformerFailedError(f"{self.hint} has no key {extra[0]!r}")
        return self.pack_fields(value)

    def unpack(self, node: Body) -> Any:
        body = self.body_as(dict, node)
        # flyte writes None for a key that was left out.
        left_out = {f.key for f in self._fields if not (f.required or f.form.resembles(None))}
        return self.unpack_fields(
            {k: v for k, v in body.items() if v is not None or k not in left_out}
        )

    def root_schema(self) -> Schema:
        return {**self.schema(), "title": f"TypedDictWrapper_{self.hint.origin.__name__}"}


def _is_optional(annotation: Any) -> bool:
    """``__required_keys__`` cannot see into postponed annotations."""
    return getattr(getattr(annotation, "__origin__", None), "_name", "") == "NotRequired"


class WrappedTupleForm(StructureForm):
    """A tuple on its own is a map, of ``item_0``, ``item_1``, … unless its fields have names."""

    def __init__(self, hint: Hint, style: Style) -> None:
        super().__init__(hint, style)
        if hint.is_named_tuple:
            annotated = hint.field_types()
            types = {name: annotated.get(name, Any) for name in hint.origin._fields}
        else:
            types = {f"item_{position}": arg for position, arg in enumerate(hint.args)}
        self._names = list(types)
        defaults = getattr(hint.origin, "_field_defaults", {})
        self.define(
            [Field(n, n, compile_form(t, style), n not in defaults) for n, t in types.items()]
        )

    def pack(self, value: Any) -> Body:
        if not isinstance(value, tuple) or len(value) != len(self._names):
            raise self.refusal(value)
        if not is_redefinition(type(value), self.hint.origin):
            note_loss(value, comes_back_as(value, self.hint.origin))
        return self.pack_fields(dict(zip(self._names, value, strict=True)))

    def unpack(self, node: Body) -> Any:
        body = without_hints(node)
        if type(body) is list and len(body) == len(self._names):
            body = dict(zip(self._names, body, strict=True))
        if type(body) is dict and not body.keys() <= self._keys:
            raise self.refusal(body)
        values = self.unpack_fields(body)
        if self.hint.is_named_tuple:
            return self.hint.origin(**values)
        return tuple(values[name] for name in self._names)

    def root_schema(self) -> Schema:
        kind = "NamedTuple" if self.hint.is_named_tuple else "Tuple"
        return {**self.schema(), "title": f"{kind}Wrapper_{self.hint.origin.__name__}"}


class TupleForm(WrappedTupleForm):
    """Inside a record a tuple is an array."""

    def pack(self, value: Any) -> Body:
        return list(without_hints(super().pack(value)).values())

    def resembles(self, plain: Body) -> bool:
        return type(plain) is list and len(plain) == len(self._names)

    def schema(self) -> Schema:
        items = [field.form.schema() for field in self._fields]
        return {
            "type": "array",
            "prefixItems": items,
            "minItems": len(items),
            "maxItems": len(items),
        }
