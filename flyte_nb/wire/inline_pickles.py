"""Pickles that travel inside a Literal."""

from dataclasses import dataclass

from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import is_record


@dataclass(frozen=True)
class InlinePickle:
    data: bytes


def is_inline_pickle(literal: Literal) -> bool:
    data = literal.scalar.binary.value
    has_protocol = data[:1] == b"\x80" and data[1:2] in b"\x02\x03\x04\x05"
    return has_protocol and data.endswith(b".") and not is_record(literal)
