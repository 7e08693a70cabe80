"""Enums and ``typing.Literal`` inside a record."""

import enum
from types import NoneType
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codecs import members
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.schemas import JSON_TYPES, Schema, defined, enum_by_name
from flyte_nb.conversion.matching import fit
from flyte_nb.wire.records import Body, Hinted, without_hints

_BODY_SCALARS = (bool, int, float, str, NoneType)


class EnumForm(Form):
    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        self._cls = hint.origin
        self._names_first = style.pydantic and style.site.target.enums_by_name
        self.body_classes = tuple({type(self._spelled(member)) for member in self._cls})

    def _spelled(self, member: enum.Enum) -> Body:
        if type(member.value) not in _BODY_SCALARS:
            return members.name_of(member)
        found = members.find_member(self._cls, member.value, names_first=self._names_first)
        return member.value if found == member else members.name_of(member)

    def pack(self, value: Any) -> Body:
        found = members.by_value(self._cls, value) if self.style.pydantic else None
        # A model with use_enum_values holds the values in place of the members.
        is_value = found is not None and not isinstance(value, enum.Enum)
        member = members.own_member(self._cls, found if is_value else value)
        plain = self._spelled(member)
        other = members.find_member(self._cls, plain, names_first=not self._names_first)
        is_ambiguous = (self.style.pydantic or self.style.is_alone) and other != member
        return Hinted(plain, {"member": members.name_of(member)}) if is_ambiguous else plain

    def unpack(self, node: Body) -> Any:
        if isinstance(node, Hinted) and "member" in node.hints:
            return members.find_member(self._cls, node.hints["member"], names_first=True)
        return members.find_member(self._cls, without_hints(node), names_first=self._names_first)

    def resembles(self, plain: Body) -> bool:
        return super().resembles(plain) and members.by_value(self._cls, plain) is not None

    def schema(self) -> Schema:
        by_value = {"enum": [self._spelled(member) for member in self._cls]}
        if not self.style.pydantic:
            return by_value
        name = self._cls.__name__
        return defined(
            name, {**(enum_by_name(self._cls) if self._names_first else by_value), "title": name}
        )


class ChoiceForm(Form):
    def _spelled(self, choice: Any) -> Body:
        return choice.value if isinstance(choice, enum.Enum) else choice

    def pack(self, value: Any) -> Body:
        if not fit(self.hint, value):
            raise self.refusal(value)
        plain = self._spelled(value)
        if type(self._matching(plain)[0]) is type(value):
            return plain
        return Hinted(plain, {"choice": type(value).__name__})  # an enum's member, and its value

    def _matching(self, plain: Body) -> list[Any]:
        equal = [choice for choice in self.hint.args if self._spelled(choice) == plain]
        return sorted(equal, key=lambda choice: type(self._spelled(choice)) is not type(plain))

    def unpack(self, node: Body) -> Any:
        if not (choices := self._matching(without_hints(node))):
            raise self.refusal(node)
        named = node.hints.get("choice") if isinstance(node, Hinted) else None
        return next((choice for choice in choices if type(choice).__name__ == named), choices[0])

    def resembles(self, plain: Body) -> bool:
        return bool(self._matching(plain))

    def schema(self) -> Schema:
        choices = [c for c in map(self._spelled, self.hint.args) if type(c) in _BODY_SCALARS]
        schema: Schema = {"const": choices[0]} if len(choices) == 1 else {"enum": choices}
        if self.style.pydantic and len(classes := set(map(type, choices))) == 1:
            schema["type"] = JSON_TYPES.get(classes.pop(), "null")
        return schema
