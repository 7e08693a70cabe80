"""TypedDicts."""

from typing import Any

from flyte_nb.codecs.fields.compiler import compile_form
from flyte_nb.codecs.fields.form import Style
from flyte_nb.codecs.fields.schemas import Schema
from flyte_nb.codecs.fields.structures import Field, StructureForm
from flyte_nb.engine.annotations import TypeHint
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.wire.records import Body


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
