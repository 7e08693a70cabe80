"""What all values with named or numbered fields share."""

import dataclasses
import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from flyte_nb import deferred_warnings
from flyte_nb.conversion.codec import Detour, convert_each
from flyte_nb.conversion.codecs.fields.containers import as_data
from flyte_nb.conversion.codecs.fields.form import Form
from flyte_nb.conversion.codecs.fields.schemas import Schema, defined, is_reference, reference_to
from flyte_nb.conversion.codecs.fields.spellings import spell, spelled_base
from flyte_nb.conversion.codecs.scalars import comes_back_as
from flyte_nb.conversion.matching import is_kind_of
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError
from flyte_nb.paths import Step
from flyte_nb.tree.references import REFERENCE_KEYS
from flyte_nb.values.introspection import is_redefinition, record_fields
from flyte_nb.wire.records import Body

ABSENT: Any = dataclasses.MISSING


class Field(NamedTuple):
    name: str
    key: str  # in the body: the name, or an alias
    form: Form
    required: bool = True
    default: Any = ABSENT
    position: int | None = None  # in a tuple whose fields have no names

    @property
    def step(self) -> Step:
        return self.name if self.position is None else self.position


class StructureForm(Form):
    """Packs a mapping of field values. Subclasses take values apart and put them together."""

    body_classes: tuple[type, ...] = (dict,)

    def define(self, fields: list[Field]) -> None:
        self._fields = fields
        self._plan = [(f.name, f.key, f.form.passes, f.form) for f in fields]
        self._steps = {f.name: f.step for f in fields}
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
        noted = deferred_warnings.so_far()
        placed = len(noted) if noted else 0
        try:
            for name, key, passes, form in self._plan:
                value = values[name]
                if type(value) is not passes:
                    value = form.pack(value)
                    if noted and len(noted) > placed:
                        placed = deferred_warnings.place(noted, placed, self._steps[name])
                body[key] = value
        except FlyteNbError as error:
            raise error.within(self._steps[name]) from error.__cause__
        except KeyError:
            raise self._missing(name) from None
        return as_data(body) if self._may_look_stored else body

    def _are_bodies(self, fields: list[Any]) -> bool:
        """Whether these dicts of field values need no change. The loops over them run in C."""
        names, keys = (tuple(field[at] for field in self._fields) for at in (0, 1))
        if self._may_look_stored or names != keys or set(map(type, fields)) != {dict}:
            return False
        return set(map(tuple, fields)) == {names} and all(
            field.form.are_own_bodies(map(itemgetter(field.name), fields)) for field in self._fields
        )

    def bodies_of(self, values: Sequence[Any]) -> list[Body] | None:
        if set(map(type, values)) != {self.hint.origin} or not hasattr(values[0], "__dict__"):
            return None
        fields = list(map(vars, values))
        return fields if self._are_bodies(fields) else None

    def unpack_fields(self, node: Body) -> dict[str, Any]:
        body = node if type(node) is dict else self.body_as(dict, node)
        values = {}
        if not self._transfers:
            try:
                for name, key, passes, form in self._plan:
                    stored = body[key]
                    values[name] = stored if type(stored) is passes else form.unpack(stored)
            except FlyteNbError as error:
                raise error.within(self._steps[name]) from error.__cause__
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
        return convert_each(convert, fields, lambda i: fields[i].step, concurrent=self._transfers)

    def _missing(self, name: str) -> TypeTransformerFailedError:
        return TypeTransformerFailedError(f"{self.hint} needs a field {name!r}, which is missing")

    def of_other_class(self, value: Any) -> dict[str, Any]:
        """The fields of a subclass's instance, or of one made before its cell was run again."""
        cls, values = self.hint.origin, record_fields(value)
        if values is None or not is_kind_of(value, cls):
            raise self.refusal(value)
        if extra := [name for name in values if name not in self._keys]:
            note_loss(
                f"{cls.__name__} has no field {', '.join(map(repr, extra))}, so that part of the "
                f"{type(value).__name__} is left out; declare a type that has it",
            )
        elif not (
            is_redefinition(type(value), cls) or cls.__name__.startswith(f"{type(value).__name__}[")
        ):
            note_loss(comes_back_as(value, cls))
        return {name: item for name, item in values.items() if name in self._keys}

    def resembles(self, plain: Body) -> bool:
        if type(plain) is not dict or not plain.keys() <= self._keys:
            return False
        return all(f.key in plain or f.name in plain for f in self._fields if f.required)

    def detours(self) -> Iterator[Detour]:
        return (place.under(f.name) for f in self._fields for place in f.form.detours())

    def schema(self) -> Schema:
        """pydantic refers to every class by name, and mashumaro to one that contains itself."""
        definition = self.definition()
        if self.style.pydantic or str(reference_to(self.title)) in str(definition):
            return defined(self.title, definition)
        return definition

    def definition(self) -> Schema:
        schema: Schema = {"type": "object", "title": self.title}
        if self._fields:
            schema["properties"] = {f.key: self._property(f, f.form.schema()) for f in self._fields}
        if required := [field.key for field in self._fields if field.required]:
            schema["required"] = required
        return schema if self.style.pydantic else {**schema, "additionalProperties": False}

    def _property(self, field: Field, schema: Schema) -> Schema:
        if self.style.pydantic and not is_reference(schema):
            schema.setdefault("title", field.key.replace("_", " ").title())
        if (default := _as_json(field.default)) is not ABSENT:
            schema["default"] = default
        return schema


def _as_json(default: Any) -> Any:
    if isinstance(default, enum.Enum):
        return _as_json(default.value)
    if isinstance(default, tuple):
        items = list(map(_as_json, default))
        return ABSENT if ABSENT in items else items
    plain = spell(default) if spelled_base(type(default)) else default
    return plain if plain is None or type(plain) in (bool, int, float, str) else ABSENT
