"""Everything that travels as one msgpack body: records, tuples and dicts without text keys."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Codec, Detour, Site, convert_each
from flyte_nb.conversion.codecs import pickle_store, plain
from flyte_nb.conversion.codecs.fallback import sdk_codec
from flyte_nb.conversion.codecs.fields.compiler import compile_form
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.schemas import hoisted
from flyte_nb.conversion.codecs.fields.tuples import WrappedTupleForm
from flyte_nb.conversion.codecs.pickles import pickle_in
from flyte_nb.conversion.registry import compile_codec
from flyte_nb.errors import TypeTransformerFailedError, mismatch
from flyte_nb.tree.contents import unwrap
from flyte_nb.tree.references import reference_in
from flyte_nb.wire import flattening
from flyte_nb.wire.pb import Literal, LiteralType, SimpleType
from flyte_nb.wire.records import (
    MSGPACK,
    append_bodies,
    body_appender,
    is_record,
    read_bodies,
    read_body,
    write_body,
)

_DATACLASS_TAG = "Object-Dataclass-Transformer"
_PYDANTIC_TAG = "Pydantic Transformer"
_MANY = 32  # records, from which on it pays to look at them all together


class _BodyCodec(Codec):
    form: Form

    def describe(self) -> LiteralType:
        described = LiteralType(simple=SimpleType.STRUCT)
        cache_key = {"serialization-format": "msgpack"}
        described.annotation.annotations.update({"cache-key-metadata": cache_key})
        return described

    def detours(self) -> Iterator[Detour]:
        return self.form.detours()

    def write(self, value: Any, out: Literal) -> None:
        write_body(self.form.pack(value), out)

    def read(self, literal: Literal) -> Any:
        if not is_record(literal):
            return self.read_other(literal)
        return self.form.unpack(read_body(literal))


class RecordCodec(_BodyCodec):
    depth = 7  # more than a primitive's, for the schema that a union would carry

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self._is_dataclass = dataclasses.is_dataclass(hint.origin)
        style = Style(site, pydantic=not self._is_dataclass)
        is_tuple = hint.derives(tuple)
        self.form = WrappedTupleForm(hint, style) if is_tuple else compile_form(hint, style)
        self.does_io = self.form.does_io
        self._is_plain_dict = hint.is_typed_dict and not site.target.tagged_types
        if hint.is_typed_dict:
            self.tag = "Typed Dict" if self._is_plain_dict else "TypedDict"
        elif is_tuple:
            self.tag = "NamedTuple" if hint.is_named_tuple else "Typed Tuple"
        else:
            self.tag = _DATACLASS_TAG if self._is_dataclass else _PYDANTIC_TAG

    def describe(self) -> LiteralType:
        described = super().describe()
        if self._is_plain_dict:
            return described
        described.metadata.update(hoisted(self.form.root_schema()))
        if self.site.target.tagged_types:
            described.structure.tag = _DATACLASS_TAG if self._is_dataclass else _PYDANTIC_TAG
        elif self.tag in (_DATACLASS_TAG, _PYDANTIC_TAG):
            for name, field_type in self._field_types():
                described.structure.dataclass_type[name].CopyFrom(field_type)
        return described

    def write_all(self, values: Sequence[Any], out: Literal) -> None:
        if self.does_io:
            super().write_all(values, out)
        elif not (len(values) >= _MANY and append_bodies(self.form.bodies_of(values), out)):
            pack, append = self.form.pack, body_appender(out)
            convert_each(lambda value: append(pack(value)), values)

    def read_members(self, container: Literal) -> Any:
        if self.does_io or not (packed := flattening.read_binaries(container, MSGPACK)):
            return None
        try:
            return self.form.unpack_all(read_bodies(packed))
        except Exception:  # reading them in turn names the culprit
            return None

    def read_other(self, literal: Literal) -> Any:
        may_be_theirs = self._is_dataclass and unwrap(literal) is literal
        theirs = (
            sdk_codec(self.hint, self.site) if may_be_theirs and not pickle_in(literal) else None
        )
        return theirs.read(literal) if theirs else super().read_other(literal)

    def _field_types(self) -> Iterator[tuple[str, LiteralType]]:
        """flytekit lists the fields that it has a type for, as no tuple or recursive one does."""
        for name, form in self.form.fields().items():
            if not (form.is_recursive or form.hint.derives(tuple)):
                hint = form.hint.without_flyte_annotation()
                yield name, compile_codec(hint, self.site).literal_type


def record_codec(hint: TypeHint, site: Site) -> Codec:
    """An SDK's transformer gets a dataclass only if no SDK could read it as a record."""
    ours = RecordCodec(hint, site)
    is_opaque = ours.form.embeds and dataclasses.is_dataclass(hint.origin)
    return (sdk_codec(hint, site, ours) if is_opaque else None) or ours


class DictCodec(_BodyCodec):
    tag = "Typed Dict"

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self.form = compile_form(hint, Style(site))
        self.does_io = self.form.does_io

    def detours(self) -> Iterator[Detour]:
        yield from super().detours()
        if self.hint.allows_pickle:
            yield Detour((), "allow_pickle lets it fall back to a pickle", "hold plain data only")

    def write(self, value: Any, out: Literal) -> None:
        if not isinstance(value, dict):
            raise mismatch(str(self.hint), value)
        try:
            super().write(value, out)
        except TypeTransformerFailedError:
            if not self.hint.allows_pickle:
                raise
            out.scalar.generic["pickle_file"] = pickle_store.store_pickle(pickle_store.dumps(value))
            out.metadata["format"] = "pickle"

    def read(self, literal: Literal) -> Any:
        if (stored := reference_in(literal)) and stored.kind == "pickle":
            data = pickle_store.pickle_bytes(stored)
            return pickle_store.loads(data, declared=self.hint.allows_pickle)
        if literal.HasField("map") and not self.hint.args:
            return plain.read_plain(literal)
        return super().read(literal)
