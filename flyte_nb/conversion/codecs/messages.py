"""Protobuf messages, as the Struct of their JSON form."""

from typing import Any

from google.protobuf import json_format
from google.protobuf.struct_pb2 import ListValue

from flyte_nb.conversion.codec import UNBOUNDED, Codec
from flyte_nb.conversion.codecs import plain
from flyte_nb.conversion.inference import infer_type
from flyte_nb.conversion.registry import codec_for
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch
from flyte_nb.wire.pb import Literal, LiteralType, SimpleType
from flyte_nb.wire.records import is_record


class MessageCodec(Codec):
    tag = "Protobuf-Transformer"
    depth = UNBOUNDED

    def describe(self) -> LiteralType:
        cls = self.hint.origin
        described = LiteralType(simple=SimpleType.STRUCT)
        described.metadata.update({"pb_type": f"{cls.__module__}.{cls.__name__}"})
        return described

    def write(self, value: Any, out: Literal) -> None:
        if not isinstance(value, self.hint.origin):
            raise mismatch(str(self.hint), value)
        try:
            fields = json_format.MessageToDict(value)
        except (json_format.Error, ValueError, TypeError) as error:
            raise mismatch("a message with a JSON form", value, str(error)) from None
        if isinstance(value, ListValue):  # as both SDKs write it
            codec_for(infer_type(fields)).write(fields, out)
        elif isinstance(fields, dict):
            out.scalar.generic.SetInParent()
            out.scalar.generic.update(fields)
        else:
            raise mismatch("a message whose JSON form is an object", value, "declare FlytePickle")
        stored = self.read(out).SerializeToString(deterministic=True)
        if stored != value.SerializeToString(deterministic=True):
            note_loss("its unknown fields are left out; declare FlytePickle to keep them")

    def read(self, literal: Literal) -> Any:
        if literal.scalar.HasField("generic"):
            fields = json_format.MessageToDict(literal.scalar.generic)
        elif is_record(literal) or literal.HasField("collection"):
            fields = plain.read_plain(literal)
        else:
            return self.read_other(literal)
        try:
            return json_format.ParseDict(fields, self.hint.origin())
        except (json_format.Error, TypeError) as error:
            raise self.wrong_shape(literal, str(error).partition("\n")[0]) from None
