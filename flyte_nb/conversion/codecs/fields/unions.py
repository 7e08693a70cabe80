"""Unions inside a record."""

from collections.abc import Iterator
from types import NoneType
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Detour
from flyte_nb.conversion.codecs.fields.compiler import compile_form
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.schemas import Schema
from flyte_nb.conversion.matching import Chooser
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.wire.records import Body, Hinted, with_hints, without_hints


class UnionForm(Form):
    """A body has no tag, so a variant is named in a hint if an earlier one looks the same."""

    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        self._variants = [compile_form(variant, style) for variant in hint.variants()]
        self._names = dict(zip(self._variants, hint.variant_names(), strict=True))
        self._choose = Chooser(hint)
        self.adopt(*self._variants)
        self._is_optional = any(variant.passes is NoneType for variant in self._variants)
        others = [variant for variant in self._variants if variant.passes is not NoneType]
        self._only = others[0] if len(others) == 1 else None
        self.passes = self._only.passes if self._only else None

    def pack(self, value: Any) -> Body:
        if value is None and self._is_optional:
            return None
        variant = self._only or self._variants[self._choose(value)]
        body = variant.pack(value)
        plain = without_hints(body)
        if plain is None and self._is_optional:
            is_evident = False
        else:
            is_evident = bool(self._only) or self._likely(plain)[:1] == [variant]
        return body if is_evident else with_hints(body, {"variant": self._names[variant]})

    def _likely(self, plain: Body) -> list[Form]:
        return [variant for variant in self._variants if variant.resembles(plain)]

    def resembles(self, plain: Body) -> bool:
        return bool(self._likely(plain))

    def unpack(self, node: Body) -> Any:
        if node is None and self._is_optional:
            return None
        if self._only:
            return self._only.unpack(node)
        hints = node.hints if isinstance(node, Hinted) else {}
        named = [variant for variant, name in self._names.items() if name == hints.get("variant")]
        likely = named or self._likely(without_hints(node))
        # An edit without the type knows only the value's class, as "tuple" for tuple[str].
        if cls := hints.get("variant") or hints.get("as"):
            likely.sort(key=lambda variant: self._names[variant].partition("[")[0] != cls)
        for variant in dict.fromkeys([*likely, *self._variants]):
            try:
                return variant.unpack(node)
            except TypeTransformerFailedError:
                if likely == [variant]:
                    raise
        raise self.refusal(node)

    def schema(self) -> Schema:
        return {"anyOf": [variant.schema() for variant in self._variants]}

    def detours(self) -> Iterator[Detour]:
        return (place for variant in self._variants for place in variant.detours())
