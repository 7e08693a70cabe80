"""One codec per family of types, and the order in which a type hint is offered to them."""

import datetime as dt
import enum
import os
from types import NoneType

from google.protobuf.message import Message

from flyte_nb.codecs.arrays import ArrayCodec
from flyte_nb.codecs.blobs import BlobCodec, PathLikeCodec
from flyte_nb.codecs.collections import ListCodec, MapCodec
from flyte_nb.codecs.custom import CustomCodec
from flyte_nb.codecs.datasets import DatasetCodec, LegacySchemaCodec
from flyte_nb.codecs.enums import ChoiceCodec, EnumCodec
from flyte_nb.codecs.fallback import fallback_codec
from flyte_nb.codecs.fields import rules as _field_rules  # noqa: F401 (fills the form compiler)
from flyte_nb.codecs.libraries import codec_name, library_codec
from flyte_nb.codecs.messages import MessageCodec
from flyte_nb.codecs.pickles import PickleCodec, is_asked_for
from flyte_nb.codecs.primitives import DateCodec, NoneCodec, ScalarCodec, TimeCodec
from flyte_nb.codecs.records import DictCodec, is_record_type, record_codec
from flyte_nb.codecs.scalars import scalar_base
from flyte_nb.codecs.unions import UnionCodec
from flyte_nb.engine import registry
from flyte_nb.engine.annotations import TypeHint
from flyte_nb.exact.values import derives
from flyte_nb.handles.frame_handlers import is_frame_class
from flyte_nb.handles.sdk_handles import is_legacy_schema, kind_of


def _has_text_keys(hint: TypeHint) -> bool:
    return hint.origin is dict and len(hint.args) == 2 and TypeHint.of(hint.args[0]).origin is str


registry.rules[:] = [
    (lambda hint: registry.transformer_for(hint) is not None, CustomCodec),
    (is_asked_for, PickleCodec),
    (lambda hint: hint.is_union, UnionCodec),
    (lambda hint: hint.is_choice, ChoiceCodec),
    (lambda hint: hint.origin is NoneType, NoneCodec),
    (lambda hint: hint.derives(enum.Enum), EnumCodec),
    (lambda hint: scalar_base(hint) is not None, ScalarCodec),
    (lambda hint: hint.derives((dt.datetime, dt.timedelta)), TimeCodec),
    (lambda hint: hint.derives(dt.date), DateCodec),
    (lambda hint: hint.origin is list and len(hint.args) == 1, ListCodec),
    (_has_text_keys, MapCodec),
    (lambda hint: hint.origin is dict, DictCodec),
    (lambda hint: codec_name(hint) is not None, library_codec),
    (lambda hint: hint.origin is os.PathLike, PathLikeCodec),
    (lambda hint: kind_of(hint.origin) in ("File", "Dir"), BlobCodec),
    (lambda hint: is_legacy_schema(hint.origin), LegacySchemaCodec),
    (lambda hint: kind_of(hint.origin) == "DataFrame", DatasetCodec),
    (lambda hint: is_frame_class(hint.origin), DatasetCodec),
    (is_record_type, record_codec),
    (lambda hint: hint.derives(Message), MessageCodec),
    (lambda hint: derives(hint.origin, "numpy.ndarray"), ArrayCodec),
    (lambda _: True, fallback_codec),
]
