"""Dataclasses."""

import copy
import dataclasses
import inspect
from functools import cached_property
from operator import itemgetter
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codecs.fields.compiler import compile_form
from flyte_nb.conversion.codecs.fields.form import Style
from flyte_nb.conversion.codecs.fields.structures import ABSENT, Field, StructureForm
from flyte_nb.conversion.matching import Fit, accepts, fit
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import TypeTransformerFailedError, unknown_name
from flyte_nb.values.equality import identical
from flyte_nb.values.introspection import record_fields, stray_attributes
from flyte_nb.wire.records import Body


class DataclassForm(StructureForm):
    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        self._cls, types = hint.origin, hint.field_types()
        declared = dataclasses.fields(self._cls)
        self.define([_dataclass_field(field, types[field.name], style) for field in declared])
        self._outside_init = {field.name for field in declared if not field.init}
        # An InitVar without a default, or an __init__ of the user's, wants what is not stored.
        self._can_call = accepts(self._cls, [field.name for field in declared if field.init])
        derives_state = hasattr(self._cls, "__post_init__") or not self._can_call
        self._is_plain = not (self._outside_init or derives_state)

    def pack(self, value: Any) -> Body:
        if type(value) is self._cls:
            attributes = getattr(value, "__dict__", {})
            if attributes.keys() == self._names:
                return self.pack_fields(attributes)
            values = record_fields(value) or {}
        elif type(value) is dict:
            return self.pack(self._from_dict(value))
        else:
            values = self.of_other_class(value)
        body = self.pack_fields(values)
        if strays := stray_attributes(value):
            for name in sorted(strays.keys() - self._made_again(strays, values)):
                note_loss(f"its attribute {name!r} is left out; make it a field")
        return body

    def _made_again(self, strays: dict[str, Any], values: dict[str, Any]) -> set[str]:
        """The attributes that building the instance from its fields brings back as they are."""
        if not self._can_call:
            return set()
        try:
            spare = copy.deepcopy(values)  # a __post_init__ may change what it is given
        except Exception:  # and an object's own __deepcopy__ raise anything
            return set()
        try:
            rebuilt = stray_attributes(self._build(spare))
        except Exception as error:
            raise self._refused(error) from error
        return {name for name in strays.keys() & rebuilt if identical(strays[name], rebuilt[name])}

    def _from_dict(self, given: dict[Any, Any]) -> Any:
        """flyte takes a dict for a dataclass, whose defaults and ``__post_init__`` then apply."""
        forms = self.fields()
        for name in given.keys() - forms.keys():
            raise TypeTransformerFailedError(
                f"{self.hint} has {unknown_name('field', name, forms).message}"
            )

        def as_declared(field: Field) -> Any:
            form, item = field.form, given[field.name]
            is_spelled = fit(form.hint, item) <= Fit.SPELLED
            return form.unpack(form.pack(item)) if is_spelled else item

        present = self._present(given)
        values = dict(zip([f.name for f in present], self._each(as_declared, present), strict=True))
        try:
            return self._cls(**values)
        except Exception as error:
            raise self._refused(error) from error

    def _refused(self, error: Exception) -> TypeTransformerFailedError:
        return TypeTransformerFailedError(f"{self.hint} refused its fields: {error}")

    def unpack(self, node: Body) -> Any:
        values = self.unpack_fields(node)
        try:
            return self._cls(**values) if self._is_plain else self._build(values)
        except Exception as error:  # a __post_init__ may raise anything
            raise self._refused(error) from error

    def unpack_all(self, nodes: list[Body]) -> list[Any]:
        """A field at a time, so that the loops over the records run in C."""
        if not (self._takes_positions and set(map(type, nodes)) == {dict}):
            return super().unpack_all(nodes)
        try:
            columns = [list(map(itemgetter(field.key), nodes)) for field in self._fields]
        except KeyError:
            return super().unpack_all(nodes)
        values = [f.form.unpack_all(c) for f, c in zip(self._fields, columns, strict=True)]
        return list(map(self._cls, *values))

    @cached_property
    def _takes_positions(self) -> bool:
        if not (self._is_plain and self._fields):
            return False
        parameters = inspect.signature(self._cls).parameters.values()
        in_order = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        return in_order == [field.name for field in self._fields]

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


def _dataclass_field(field: dataclasses.Field[Any], annotation: Any, style: Style) -> Field:
    has_default = field.default is not ABSENT or field.default_factory is not ABSENT
    key = field.metadata.get("alias") or field.name  # mashumaro's, under which the SDKs read it
    required = field.init and not has_default
    return Field(field.name, key, compile_form(annotation, style), required, field.default)
