"""Long lists of one primitive, encoded directly as protobuf bytes and parsed in one call."""

import itertools
import struct
from collections.abc import Callable, Sequence
from typing import Any

from flyte_nb.wire.pb import Literal

_CHUNK = 16 * 1024
_WORTH_NUMPY = 2048
_SHORT = 120  # the longest text whose enclosing lengths all fit one byte


def _header(primitive_size: int) -> bytes:
    """Opens collection.literals, Literal.scalar and Scalar.primitive, which are all field 1."""
    return bytes([0x0A, primitive_size + 4, 0x0A, primitive_size + 2, 0x0A, primitive_size])


def _long_text(text: bytes) -> bytes:
    holder = Literal()
    holder.collection.literals.add().scalar.primitive.string_value = text.decode()
    encoded: bytes = holder.collection.SerializeToString()
    return encoded


def _integers(values: Sequence[int]) -> bytes:
    import numpy as np

    bits = np.array(values, np.int64).view(np.uint64)
    # A varint may be padded, so all take the width of the widest and form one matrix.
    width = max(1, -(-int(bits.max()).bit_length() // 7))
    rows = np.empty((len(bits), 7 + width), np.uint8)
    rows[:, :7] = list(_header(1 + width) + b"\x08")
    for place in range(width):
        rows[:, 7 + place] = (bits >> np.uint64(7 * place)).astype(np.uint8) | 0x80
    rows[:, -1] &= 0x7F
    return rows.tobytes()


def _floats(values: Sequence[float]) -> bytes:
    return b"".join(map(struct.Struct("<7sd").pack, itertools.repeat(_header(9) + b"\x11"), values))


def _booleans(values: Sequence[bool]) -> bytes:
    return b"".join(map([_header(2) + b"\x20\x00", _header(2) + b"\x20\x01"].__getitem__, values))


_TEXT_HEADERS = [_header(size + 2) + bytes([0x1A, size]) for size in range(_SHORT + 1)]


def _texts(values: Sequence[str]) -> bytes:
    return b"".join(
        [
            _TEXT_HEADERS[len(text)] + text if len(text) <= _SHORT else _long_text(text)
            for text in map(str.encode, values)
        ]
    )


_ENCODERS: dict[str, Callable[[Sequence[Any]], bytes]] = {
    "integer": _integers,
    "float_value": _floats,
    "boolean": _booleans,
    "string_value": _texts,
}


def fill_collection(out: Literal, field: str, values: Sequence[Any]) -> bool:
    """False, with the collection left empty, if it is too short to gain or a value cannot go."""
    if len(values) < (_WORTH_NUMPY if field == "integer" else 8):
        return False
    try:
        for start in range(0, len(values), _CHUNK):
            out.collection.MergeFromString(_ENCODERS[field](values[start : start + _CHUNK]))
    except (OverflowError, ValueError):
        out.collection.ClearField("literals")
        return False
    return True
