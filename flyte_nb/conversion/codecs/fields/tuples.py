"""Tuples of a fixed length, and NamedTuples."""

from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codecs.fields.compiler import compile_form
from flyte_nb.conversion.codecs.fields.form import Style
from flyte_nb.conversion.codecs.fields.schemas import Schema
from flyte_nb.conversion.codecs.fields.structures import Field, StructureForm
from flyte_nb.conversion.codecs.scalars import comes_back_as
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.tree.contents import tuple_key
from flyte_nb.values.introspection import is_redefinition
from flyte_nb.wire.records import Body, without_hints


class WrappedTupleForm(StructureForm):
    """A tuple on its own is a map, of ``item_0``, ``item_1``, … unless its fields have names."""

    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        if hint.is_named_tuple:
            annotated = hint.field_types()
            types = {name: annotated.get(name, Any) for name in hint.origin._fields}
        else:
            types = {tuple_key(position): arg for position, arg in enumerate(hint.args)}
        self._order = list(types)
        defaults = getattr(hint.origin, "_field_defaults", {})
        fields = [Field(n, n, compile_form(t, style), n not in defaults) for n, t in types.items()]
        if not hint.is_named_tuple:
            fields = [field._replace(position=index) for index, field in enumerate(fields)]
        self.define(fields)

    def pack(self, value: Any) -> Body:
        if not isinstance(value, tuple) or len(value) != len(self._order):
            raise self.refusal(value)
        if not is_redefinition(type(value), self.hint.origin):
            note_loss(comes_back_as(value, self.hint.origin))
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
