"""Fields that a whole codec handles: references, and types with no form of their own."""

import contextlib
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Codec, Detour
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.reference_schemas import reference_schema
from flyte_nb.conversion.codecs.fields.schemas import Schema
from flyte_nb.conversion.codecs.references import ReferenceCodec
from flyte_nb.conversion.registry import compile_codec
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import Body, without_hints


class ReferenceForm(Form):
    does_io = True

    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        codec = compile_codec(hint, style.site)
        assert isinstance(codec, ReferenceCodec)
        self._codec = codec

    def pack(self, value: Any) -> Body:
        return self._codec.pack(value)

    def unpack(self, node: Body) -> Any:
        return self._codec.unpack(node)

    def resembles(self, plain: Body) -> bool:
        if isinstance(plain, Literal):
            return self._codec.was_pickled
        return type(plain) is dict and any(key in plain for key in self._codec.uri_keys)

    def schema(self) -> Schema:
        return reference_schema(self.hint.origin, self._codec.kind, self.style)


def embedded(codec: Codec, value: Any) -> Literal:
    codec.write(value, literal := Literal())
    return literal


class EmbeddedForm(Form):
    """A whole Literal as a field, for custom transformers, messages and pickles."""

    body_classes = (Literal,)
    embeds = True

    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        self._codec = compile_codec(hint, style.site)
        self.does_io = self._codec.does_io

    def pack(self, value: Any) -> Body:
        return embedded(self._codec, value)

    def unpack(self, node: Body) -> Any:
        literal = without_hints(node)
        if isinstance(literal, bytes):  # its hint did not survive a trip through other tools
            with contextlib.suppress(DecodeError):
                literal = Literal.FromString(literal)
        return self._codec.read(self.body_as(Literal, literal))

    def detours(self) -> Iterator[Detour]:
        return self._codec.detours()
