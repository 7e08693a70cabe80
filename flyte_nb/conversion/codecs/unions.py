"""Optional and Union."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import UNBOUNDED, Codec, Detour, Site
from flyte_nb.conversion.codecs.packed import AlsoPacked
from flyte_nb.conversion.matching import Chooser
from flyte_nb.conversion.registry import compile_codec
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.tree.contents import fetch_offloaded, unwrap
from flyte_nb.tree.types import type_of
from flyte_nb.wire.hints import hints_of, set_hints
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.records import is_record, read_body


class UnionCodec(AlsoPacked):
    tag = "Typed Union"

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self._variants = [compile_codec(variant, site.inside()) for variant in hint.variants()]
        self._by_name = dict(zip(hint.variant_names(), self._variants, strict=True))
        self._choose = Chooser(hint)
        self.does_io = any(variant.does_io for variant in self._variants)
        is_simple = all(variant.depth <= Codec.depth for variant in self._variants)
        self.depth = Codec.depth + 6 if is_simple else UNBOUNDED  # a variant's JSON schema
        self._by_tag: dict[str, list[Codec]] = {}
        for variant in self._variants:
            for tag in variant.tags:
                self._by_tag.setdefault(tag, []).append(variant)

    def describe(self) -> LiteralType:
        union = LiteralType()
        union.union_type.variants.extend(map(_tagged, self._variants))
        return union

    def detours(self) -> Iterator[Detour]:
        return (place for variant in self._variants for place in variant.detours())

    @cached_property
    def _wrappers(self) -> list[bytes]:
        """For each variant, a Literal with all but the value filled in."""
        types = list(self.literal_type.union_type.variants)
        wrappers = []
        names = list(map(type_name, types))
        for (name, variant), variant_type in zip(self._by_name.items(), types, strict=True):
            wrapper = Literal()
            wrapper.scalar.union.type.CopyFrom(variant_type)
            if names.count(type_name(variant_type)) > 1 and len(self._by_tag[variant.tag]) > 1:
                set_hints(wrapper, {"variant": name})
            wrappers.append(wrapper.SerializeToString())
        return wrappers

    def write(self, value: Any, out: Literal) -> None:
        index = self._choose.by_class.get(type(value))
        if index is None:
            index = self._choose(value)
        out.MergeFromString(self._wrappers[index])
        self._variants[index].write(value, out.scalar.union.value)

    def read(self, literal: Literal) -> Any:
        union = literal.scalar.union
        tagged = self._by_tag.get(union.type.structure.tag, ())
        if len(tagged) == 1:
            return tagged[0].read(union.value)
        if literal.HasField("offloaded_metadata"):
            return self.read(fetch_offloaded(literal))
        if named := self._by_name.get(hints_of(literal).get("variant", "")):
            return named.read(union.value)
        candidates = tagged or self._variants
        stated = type_name(type_of(literal))
        likely = [v for v in candidates if type_name(v.literal_type) == stated]
        inner = unwrap(literal)
        if is_record(inner) and len(likely) != 1 and not tagged:
            return self.form.unpack(read_body(inner))
        return self._first_that_reads(likely or candidates, inner)

    def _first_that_reads(self, candidates: Any, literal: Literal) -> Any:
        readings = {}
        for variant in candidates:
            try:
                readings[variant] = variant.read(literal)
            except TypeTransformerFailedError:
                if len(candidates) == 1:
                    raise
            if readings and not is_record(literal):
                break
        if len(readings) > 1:
            names = ", ".join(str(variant.hint) for variant in readings)
            raise self.wrong_shape(literal, f"it could be any of {names}")
        if not readings:
            raise self.wrong_shape(literal)
        return next(iter(readings.values()))


def _tagged(variant: Codec) -> LiteralType:
    tagged = copy.copy(variant.literal_type)
    tagged.structure.Clear()
    tagged.structure.tag = variant.tag
    return tagged
