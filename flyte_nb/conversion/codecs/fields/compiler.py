"""Picks the form for a type hint, and ties the knot where a record contains itself."""

import contextvars
from typing import Any

from flyte_nb import limits
from flyte_nb.concurrency.threads import bound
from flyte_nb.conversion import registry
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import too_deep
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.schemas import Schema, reference_to
from flyte_nb.wire.records import Body

_recursion: contextvars.ContextVar[int] = contextvars.ContextVar("recursion", default=0)


def compile_form(annotation: Any, style: Style) -> Form:
    from flyte_nb.conversion.codecs.fields.rules import (
        RULES,  # whose forms compile their parts through us
    )

    hint = annotation if isinstance(annotation, TypeHint) else TypeHint.of(annotation)
    registry.watch(hint.origin)
    factory = next(factory for applies, factory in RULES if applies(hint))
    if not hasattr(hint.origin, "__annotations__"):
        return factory(hint, style)
    key = (hint.origin, str(hint), style.pydantic, *map(type, hint.extras))
    if key in style.enclosing:
        return _BackReference(hint, style, style.enclosing[key])
    slot: list[Form] = []
    style.enclosing[key] = slot
    try:
        slot.append(factory(hint, style))
    finally:
        del style.enclosing[key]
    return slot[0]


class _BackReference(Form):
    is_recursive = True
    body_classes = (dict, list)

    def __init__(self, hint: TypeHint, style: Style, slot: list[Form]) -> None:
        super().__init__(hint, style)
        self._slot = slot

    def pack(self, value: Any) -> Body:
        if _recursion.get() >= limits.RECORD_DEPTH:
            raise too_deep()
        with bound(_recursion, _recursion.get() + 1):
            return self._slot[0].pack(value)

    def unpack(self, node: Body) -> Any:
        return self._slot[0].unpack(node)

    def resembles(self, plain: Body) -> bool:
        return self._slot[0].resembles(plain)

    def schema(self) -> Schema:
        return reference_to(self._slot[0].title)
