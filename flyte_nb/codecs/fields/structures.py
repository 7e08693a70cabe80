"""Values with named or numbered fields: dataclasses, TypedDicts and tuples."""

import copy
import dataclasses
import enum
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from flyte_nb.codecs.fields.compiler import compile_form
from flyte_nb.codecs.fields.containers import as_data
from flyte_nb.codecs.fields.form import Form, Style
from flyte_nb.codecs.fields.leaves import spell, spelled_base
from flyte_nb.codecs.fields.schemas import Schema, defined, is_reference, reference_to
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
        self._names = {f.name for f in fields}
        self._keys = {f.key for f in fields} | self._names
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
        """pydantic refers to every class by name, and mashumaro to one that contains itself."""
        definition = self.definition()
        name = definition["title"]
        if self.style.pydantic or str(reference_to(name)) in str(definition):
            return defined(name, definition)
        return definition

    def definition(self) -> Schema:
        schema: Schema = {"type": "object", "title": self.hint.origin.__name__}
        if self._fields:
            schema["properties"] = {field.key: self._property(field) for field in self._fields}
        if required := [field.key for field in self._fields if field.required]:
            schema["required"] = required
        return schema if self.style.pydantic else {**schema, "additionalProperties": False}

    def _property(self, field: Field) -> Schema:
        schema = field.form.schema()
        if self.style.pydantic and not is_reference(schema):
            schema.setdefault("title", field.key.replace("_", " ").title())
        if (default := _as_json(field.default)) is not _ABSENT:
            schema["default"] = default
        return schema


def _as_json(default: Any) -> Any:
    if isinstance(default, enum.Enum):
        return _as_json(default.value)
    if isinstance(default, tuple):
        items = list(map(_as_json, default))
        return _ABSENT if _ABSENT in items else items
    plain = spell(default) if spelled_base(type(default)) else default
    return plain if plain is None or type(plain) in (bool, int, float, str) else _ABSENT


class DataclassForm(StructureForm):
    def __init__(self, hint: Hint, style: Style) -> None:
        super().__init__(hint, style)
        self._cls, types = hint.origin, hint.field_types()
        declared = dataclasses.fields(self._cls)
        self.define([_dataclass_field(field, types[field.name], style) for field in declared])
        self._outside_init = {field.name for field in declared if not field.init}
        # An InitVar without a default, or an __init__ of the user's, wants what is not stored.
        self._can_call = _accepts(self._cls, [field.name for field in declared if field.init])
        self._derives_state = hasattr(self._cls, "__post_init__") or not self._can_call
        self._is_plain = not (self._outside_init or self._derives_state)

    def pack(self, value: Any) -> Body:
        if type(value) is not self._cls:
            return self.pack_fields(self.of_other_class(value))
        attributes = getattr(value, "__dict__", {})
        if attributes.keys() == self._names:
            return self.pack_fields(attributes)
        if not (self._derives_state and self._can_call):
            self._note_strays(value, attributes)
        return self.pack_fields(record_fields(value) or {})

    def _note_strays(self, value: Any, attributes: dict[str, Any]) -> None:
        for name in sorted(attributes.keys() - self._names - {"__orig_class__"}):
            if not hasattr(getattr(self._cls, name, None), "__get__"):  # a cached property
                note_loss(value, f"its attribute {name!r} is left out; make it a field")

    def unpack(self, node: Body) -> Any:
        values = self.unpack_fields(node)
        try:
            return self._cls(**values) if self._is_plain else self._build(values)
        except Exception as error:  # a __post_init__ may raise anything
            raise TypeTransformerFailedError(f"{self.hint} refused its fields: {error}") from error

    def _build(self, values: dict[str, Any]) -> Any:
        """The values have been through ``__post_init__`` once, and must not change again."""
        if self._can_call:
            spare = {
                name: copy.copy(value) if isinstance(value, list | dict | set) else value
                for name, value in values.items()
                if name not in self._outside_init
            }
            instance = self._cls(**spare)
        else:
            instance = object.__new__(self._cls)
        for name, value in values.items():
            object.__setattr__(instance, name, value)
        return instance


def _accepts(cls: type, names: list[str]) -> bool:
    try:
        inspect.signature(cls).bind(**dict.fromkeys(names))
    except (TypeError, ValueError):
        return False
    return True


def _dataclass_field(field: dataclasses.Field[Any], annotation: Any, style: Style) -> Field:
    has_default = field.default is not _ABSENT or field.default_factory is not _ABSENT
    key = field.metadata.get("alias") or field.name  # mashumaro's, under which the SDKs read it
    required = field.init and not has_default
    return Field(field.name, key, compile_form(annotation, style), required, field.default)


class TypedDictForm(StructureForm):
    def __init__(self, hint: Hint, style: Style) -> None:
        super().__init__(hint, style)
        required, types = hint.required_keys(), hint.field_types()
        self.define([Field(n, n, compile_form(t, style), n in required) for n, t in types.items()])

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

    def definition(self) -> Schema:
        definition = super().definition()
        if self.style.pydantic:
            return {**definition, "title": f"TypedDictWrapper_{definition['title']}"}
        del definition["title"]
        return definition

    def schema(self) -> Schema:
        return super().schema() if self.style.pydantic else self.definition()

    def root_schema(self) -> Schema:
        return self.definition()

    def _property(self, field: Field) -> Schema:
        if self.style.pydantic and not field.required:  # flyte's model has None in its place
            optional = compile_form(field.form.hint.full | None, self.style)
            field = field._replace(form=optional, default=None)
        return super()._property(field)


class WrappedTupleForm(StructureForm):
    """A tuple on its own is a map, of ``item_0``, ``item_1``, … unless its fields have names."""

    def __init__(self, hint: Hint, style: Style) -> None:
        super().__init__(hint, style)
        if hint.is_named_tuple:
            annotated = hint.field_types()
            types = {name: annotated.get(name, Any) for name in hint.origin._fields}
        else:
            types = {f"item_{position}": arg for position, arg in enumerate(hint.args)}
        self._order = list(types)
        defaults = getattr(hint.origin, "_field_defaults", {})
        self.define(
            [Field(n, n, compile_form(t, style), n not in defaults) for n, t in types.items()]
        )

    def pack(self, value: Any) -> Body:
        if not isinstance(value, tuple) or len(value) != len(self._order):
            raise self.refusal(value)
        if not is_redefinition(type(value), self.hint.origin):
            note_loss(value, comes_back_as(value, self.hint.origin))
        return self.pack_fields(dict(zip(self._order, value, strict=True)))

    def unpack(self, node: Body) -> Any:
        body = without_hints(node)
        if type(body) is list and len(body) == len(self._order):
            body = dict(zip(self._order, body, strict=True))
        if type(body) is dict and not body.keys() <= self._keys:
            raise self.refusal(body)
        values = self.unpack_fields(body)
        if self.hint.is_named_tuple:
            return self.hint.origin(**values)
        return tuple(values[name] for name in self._order)

    def root_schema(self) -> Schema:
        kind = "NamedTuple" if self.hint.is_named_tuple else "Tuple"
        title = f"{kind}Wrapper_{self.hint.origin.__name__}"
        return {**self.definition(), "title": title, "required": self._order}


class TupleForm(WrappedTupleForm):
    """Inside a record a tuple is an array."""

    def pack(self, value: Any) -> Body:
        return list(without_hints(super().pack(value)).values())

    def resembles(self, plain: Body) -> bool:
        return type(plain) is list and len(plain) == len(self._order)

    def schema(self) -> Schema:
        items = [field.form.schema() for field in self._fields]
        return {
            "type": "array",
            "prefixItems": items,
            "minItems": len(items),
            "maxItems": len(items),
        }
