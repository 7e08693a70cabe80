"""A user's `TypeTransformer` as a codec."""

import copy
from collections.abc import Iterator
from typing import Any

from flyte_nb.concurrency.loops import wait_for
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import UNBOUNDED, Codec, Detour, Site
from flyte_nb.conversion.registry import transformer_for
from flyte_nb.conversion.transformers import SimpleTransformer
from flyte_nb.errors import mismatch, transformer_errors
from flyte_nb.tree.contents import fetch_offloaded, unwrap
from flyte_nb.tree.relocation import modify_literal_uris
from flyte_nb.wire.pb import Literal, LiteralType


class CustomCodec(Codec):
    depth = UNBOUNDED

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        transformer = transformer_for(hint)
        assert transformer is not None
        self.transformer = transformer
        self.tag = transformer.name
        # Its two plain functions need neither an event loop nor threads.
        self._simple = transformer if type(transformer) is SimpleTransformer else None
        self.does_io = self._simple is None

    def describe(self) -> LiteralType:
        return self.transformer.get_literal_type(self.hint.full)

    def detours(self) -> Iterator[Detour]:
        yield Detour((), transformer=f"your transformer {self.tag!r}")

    def write(self, value: Any, out: Literal) -> None:
        with transformer_errors(f"transformer {self.tag!r}"):
            if self.transformer.type_assertions_enabled:
                self.transformer.assert_type(self.hint.bare, value)
            if self._simple:
                literal = self._simple._write(value)
            else:
                expected = copy.copy(self.literal_type)
                literal = wait_for(self.transformer.to_literal(value, self.hint.full, expected))
        if not isinstance(literal, Literal):
            raise mismatch(f"a Literal from {self.tag}.to_literal", literal)
        out.CopyFrom(literal)
        modify_literal_uris(out)

    def read(self, literal: Literal) -> Any:
        is_union = self.literal_type.HasField("union_type")
        literal = copy.copy(fetch_offloaded(literal) if is_union else unwrap(literal))
        modify_literal_uris(literal)
        with transformer_errors(f"transformer {self.tag!r}"):
            if self._simple:
                return self._simple._checked_read(literal)
            return wait_for(self.transformer.to_python_value(literal, self.hint.full))
