"""TypedDicts."""

from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codecs.fields.compiler import compile_form
from flyte_nb.conversion.codecs.fields.form import Style
from flyte_nb.conversion.codecs.fields.schemas import Schema, reference_to
from flyte_nb.conversion.codecs.fields.structures import Field, StructureForm
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.wire.records import Body

_NULL = {"type": "null"}


class TypedDictForm(StructureForm):
    def __init__(self, hint: TypeHint, style: Style) -> None:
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
        if not self.style.pydantic:
            del definition["title"]
        return definition

    @property
    def title(self) -> str:
        return f"TypedDictWrapper_{super().title}" if self.style.pydantic else super().title

    def schema(self) -> Schema:
        return (
            super().schema()
            if self.style.pydantic or self._refers_to_itself()
            else self.definition()
        )

    def root_schema(self) -> Schema:
        return self.schema() if self._refers_to_itself() else self.definition()

    def _refers_to_itself(self) -> bool:
        return self.is_recursive and str(reference_to(self.title)) in str(self.definition())

    def _property(self, field: Field, schema: Schema) -> Schema:
        if self.style.pydantic and not field.required:  # flyte's model has None in its place
            variants = schema.get("anyOf", [schema])
            null = [] if _NULL in variants else [_NULL]
            return super()._property(field._replace(default=None), {"anyOf": variants + null})
        return super()._property(field, schema)
