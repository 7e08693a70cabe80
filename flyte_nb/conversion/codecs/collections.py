"""Lists, and dicts with text keys."""

from collections.abc import Iterator
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Detour, Site, convert_each
from flyte_nb.conversion.codecs.packed import AlsoPacked
from flyte_nb.conversion.codecs.primitives import ScalarCodec
from flyte_nb.conversion.codecs.scalars import comes_back_as
from flyte_nb.conversion.registry import compile_codec
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch
from flyte_nb.paths import EACH, Key
from flyte_nb.values.introspection import is_instance
from flyte_nb.wire import bulk
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.scalar_messages import check_text


class _Container(AlsoPacked):
    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self.member = compile_codec(TypeHint.of(hint.args[-1]), site.inside())
        self.does_io = self.member.does_io
        self.depth = self.member.depth + 3

    def detours(self) -> Iterator[Detour]:
        return (place.under(EACH) for place in self.member.detours())

    def _check(self, value: object) -> None:
        cls = self.hint.origin
        if not isinstance(value, cls):
            raise mismatch(str(self.hint), value)
        note_loss(comes_back_as(value, cls))


class ListCodec(_Container):
    tag = "Typed List"

    def describe(self) -> LiteralType:
        return LiteralType(collection_type=self.member.literal_type)

    def write(self, value: Any, out: Literal) -> None:
        if type(value) is not list:
            self._check(value)
        out.collection.SetInParent()
        self.member.write_all(value, out)

    def read(self, literal: Literal) -> Any:
        if not literal.HasField("collection"):
            return self.read_other(literal)
        return self.member.read_members(literal) or convert_each(
            self.member.read, literal.collection.literals, concurrent=self.does_io
        )


class MapCodec(_Container):
    tag = "Typed Dict"

    def describe(self) -> LiteralType:
        return LiteralType(map_value_type=self.member.literal_type)

    def write(self, value: Any, out: Literal) -> None:
        if type(value) is not dict:
            self._check(value)
        keys = _checked_keys(value)
        out.map.SetInParent()
        member = self.member
        if isinstance(member, ScalarCodec) and self._write_plain(member, value, out):
            return
        slots = out.map.literals
        convert_each(
            lambda pair: member.write(*pair),
            [(item, slots[key]) for key, item in zip(keys, value.values(), strict=True)],
            lambda index: Key(keys[index]),
            concurrent=self.does_io,
        )

    @staticmethod
    def _write_plain(member: ScalarCodec, value: dict[str, Any], out: Literal) -> bool:
        if not member.are_plain(value.values()):
            return False
        if bulk.fill_map(out, member.field, value):
            return True
        field, slots = member.field, out.map.literals
        try:
            for key, item in value.items():
                setattr(slots[key].scalar.primitive, field, item)
        except ValueError:  # the careful loop names the culprit
            return False
        return True

    def read(self, literal: Literal) -> Any:
        if not literal.HasField("map"):
            return self.read_other(literal)
        if members := self.member.read_members(literal):
            return members
        slots = literal.map.literals
        keys = sorted(slots)
        items = convert_each(
            self.member.read,
            [slots[key] for key in keys],
            lambda index: Key(keys[index]),
            concurrent=self.does_io,
        )
        return dict(zip(keys, items, strict=True))


def _checked_keys(value: dict[Any, Any]) -> list[str]:
    keys = list(value)
    if set(map(type, keys)) - {str}:
        for key in keys:
            if not isinstance(key, str):
                raise mismatch("a str as the key", key).within(Key(key))
            if type(key) is not str and not is_instance(key, "numpy.str_"):
                note_loss(f"a key: {comes_back_as(key, str)}")
    check_text("".join(keys))
    return keys
