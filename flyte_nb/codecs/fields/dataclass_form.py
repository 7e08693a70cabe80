"""Dataclasses."""

import copy
import dataclasses
import inspect
from typing import Any

from flyte_nb.codecs.fields.compiler import compile_form
from flyte_nb.codecs.fields.form import Style
from flyte_nb.codecs.fields.structures import ABSENT, Field, StructureForm
from flyte_nb.engine.annotations import TypeHint
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.exact.values import record_fields
from flyte_nb.wire.records import Body
from flyte_nb.work.notes import note_loss


class DataclassForm(StructureForm):
    def __init__(self, hint: TypeHint, style: Style) -> None:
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
    has_default = field.default is not ABSENT or field.default_factory is not ABSENT
    key = field.metadata.get("alias") or field.name  # mashumaro's, under which the SDKs read it
    required = field.init and not has_default
    return Field(field.name, key, compile_form(annotation, style), required, field.default)
