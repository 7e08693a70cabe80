"""Enums and ``typing.Literal``."""

from collections.abc import Iterator
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Codec, Detour, Site
from flyte_nb.conversion.codecs import members, plain
from flyte_nb.conversion.codecs.packed import AlsoPacked
from flyte_nb.conversion.codecs.pickles import PickleCodec
from flyte_nb.conversion.matching import fit
from flyte_nb.conversion.registry import compile_codec
from flyte_nb.errors import mismatch
from flyte_nb.tree.contents import unwrap
from flyte_nb.tree.types import type_of
from flyte_nb.wire.hints import hints_of, set_hints
from flyte_nb.wire.naming import is_pickle_type
from flyte_nb.wire.pb import Literal, LiteralType


class EnumCodec(AlsoPacked):
    tag = "DefaultEnumTransformer"

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self._cls = hint.origin
        has_text_values = all(isinstance(member.value, str) for member in self._cls)
        self._by_name = site.target.enums_by_name or not has_text_values

    def _text(self, member: Any) -> str:
        return members.name_of(member) if self._by_name else str(member.value)

    def describe(self) -> LiteralType:
        described = LiteralType()
        described.enum_type.SetInParent()
        described.enum_type.values.extend(map(self._text, self._cls))
        return described

    def write(self, value: Any, out: Literal) -> None:
        member = members.own_member(self._cls, value)
        text = out.scalar.primitive.string_value = self._text(member)
        if self._by_name and members.by_name(self._cls, text) is not member:
            raise mismatch(f"named flags of {self.hint}", value)
        if members.find_member(self._cls, text, names_first=not self._by_name) != member:
            set_hints(out, {"member": members.name_of(member)})  # its name is another's value

    def read(self, literal: Literal) -> Any:
        if not literal.scalar.primitive.HasField("string_value"):
            return self.read_other(literal)
        if name := hints_of(literal).get("member"):
            return members.find_member(self._cls, name, names_first=True)
        text = literal.scalar.primitive.string_value
        return members.find_member(self._cls, text, names_first=self._by_name)


class ChoiceCodec(Codec):
    """flytekit uses the base type anywhere. flyte has an enum, but only outermost and of text."""

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        classes = {type(choice) for choice in hint.args}
        is_native = site.target.native_choices and classes in ({str}, {int}, {bool}, {float})
        self._is_enum = classes == {str} and not site.nesting and not is_native
        if is_native or self._is_enum:
            self._carrier = compile_codec(TypeHint.of(classes.pop()), site)
            self.tag = "LiteralTypeTransformer"
        else:
            cause = f"{site.target.name} has no type for {hint} in this position"
            self._carrier = PickleCodec(hint, site, cause, "use an Enum")
            self.tag, self.does_io = self._carrier.tag, self._carrier.does_io

    def describe(self) -> LiteralType:
        described = LiteralType()
        if self._is_enum:
            described.enum_type.values.extend(self.hint.args)
            return described
        described.CopyFrom(self._carrier.literal_type)
        if not isinstance(self._carrier, PickleCodec):
            described.annotation.annotations.update({"literal_values": list(self.hint.args)})
        elif not self.site.nesting:
            described.metadata["python_class_name"] = str(Any)  # as flyte rewrites a signature
        return described

    def detours(self) -> Iterator[Detour]:
        return self._carrier.detours()

    def write(self, value: Any, out: Literal) -> None:
        self._carrier.write(self._checked(value), out)

    def read(self, literal: Literal) -> Any:
        literal = unwrap(literal)
        if is_pickle_type(type_of(literal)):
            return self._checked(PickleCodec(self.hint, self.site).read(literal))
        return self._checked(plain.read_plain(literal))

    def _checked(self, value: Any) -> Any:
        if not fit(self.hint, value):
            raise mismatch(f"one of {', '.join(map(repr, self.hint.args))}", value)
        return value
