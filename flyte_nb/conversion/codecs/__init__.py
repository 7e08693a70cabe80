"""One codec per family of types, and the order in which a type hint is offered to them.

A codec's module is imported once a type asks for it, so that a program which converts numbers
pays for neither stores nor pickles.
"""

import datetime as dt
import enum
import importlib
import os
from types import NoneType

from google.protobuf.message import Message

from flyte_nb.conversion import registry
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Codec, Site
from flyte_nb.conversion.codecs.libraries import codec_name
from flyte_nb.conversion.codecs.scalars import scalar_base
from flyte_nb.handles.frame_handlers import is_frame_class
from flyte_nb.handles.kinds import is_legacy_schema, kind_of
from flyte_nb.values.introspection import derives


def _late(name: str) -> registry.Factory:
    module, _, factory = f"{__name__}.{name}".rpartition(".")
    return lambda hint, site: getattr(importlib.import_module(module), factory)(hint, site)


def _library_codec(hint: TypeHint, site: Site) -> Codec:
    return _late(f"libraries.{codec_name(hint)}")(hint, site)


def _has_text_keys(hint: TypeHint) -> bool:
    return hint.origin is dict and len(hint.args) == 2 and TypeHint.of(hint.args[0]).origin is str


registry.rules[:] = [
    (lambda hint: registry.transformer_for(hint) is not None, _late("custom.CustomCodec")),
    (lambda hint: hint.asks_for_pickle, _late("pickles.PickleCodec")),
    (lambda hint: hint.is_union, _late("unions.UnionCodec")),
    (lambda hint: hint.is_choice, _late("enums.ChoiceCodec")),
    (lambda hint: hint.origin is NoneType, _late("primitives.NoneCodec")),
    (lambda hint: hint.derives(enum.Enum), _late("enums.EnumCodec")),
    (lambda hint: scalar_base(hint) is not None, _late("primitives.ScalarCodec")),
    (lambda hint: hint.derives((dt.datetime, dt.timedelta)), _late("primitives.TimeCodec")),
    (lambda hint: hint.derives(dt.date), _late("primitives.DateCodec")),
    (lambda hint: hint.origin is list and len(hint.args) == 1, _late("collections.ListCodec")),
    (_has_text_keys, _late("collections.MapCodec")),
    (lambda hint: hint.origin is dict, _late("records.DictCodec")),
    (lambda hint: codec_name(hint) is not None, _library_codec),
    (lambda hint: hint.origin is os.PathLike, _late("blobs.PathLikeCodec")),
    (lambda hint: kind_of(hint.origin) in ("File", "Dir"), _late("blobs.BlobCodec")),
    (lambda hint: is_legacy_schema(hint.origin), _late("datasets.LegacySchemaCodec")),
    (lambda hint: kind_of(hint.origin) == "DataFrame", _late("datasets.DatasetCodec")),
    (lambda hint: is_frame_class(hint.origin), _late("datasets.DatasetCodec")),
    (lambda hint: hint.is_record, _late("records.record_codec")),
    (lambda hint: hint.derives(Message), _late("messages.MessageCodec")),
    (lambda hint: derives(hint.origin, "numpy.ndarray"), _late("arrays.ArrayCodec")),
    (lambda _: True, _late("fallback.fallback_codec")),
]
