"""The members of long lists and maps, encoded directly as protobuf bytes and parsed from those.

Parsing is several times faster than reaching each member's nested messages from Python.
"""

import itertools
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flyte_nb.wire.pb import Literal

_CHUNK = 16 * 1024
_WORTH_NUMPY = 2048

# The tags of fields: each is the field's number and its wire type.
_LITERALS = _SCALAR = _PRIMITIVE = _BINARY_VALUE = _KEY = b"\x0a"
_BINARY_TAG = _VALUE = b"\x12"
_BINARY = _STRING = b"\x1a"
_INTEGER, _FLOAT, _BOOLEAN = b"\x08", b"\x11", b"\x20"


def _varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


class _Openings(dict[int, bytes]):
    """By the size of a payload, the tags and lengths of the nested fields that lead to it.

    It stays small, since n different sizes take n²/2 bytes of payload.
    """

    def __init__(self, *tags: bytes) -> None:
        self._tags = tags

    def __missing__(self, size: int) -> bytes:
        opening = b""
        for tag in reversed(self._tags):
            opening = tag + _varint(len(opening) + size) + opening
        self[size] = opening
        return opening


_PRIMITIVE_OPENINGS = _Openings(_LITERALS, _SCALAR, _PRIMITIVE)
_TEXT_OPENINGS = _Openings(_LITERALS, _SCALAR, _PRIMITIVE, _STRING)


def _opening_of_number(tag: bytes, width: int) -> bytes:
    return _PRIMITIVE_OPENINGS[len(tag) + width] + tag


def _integers(values: Sequence[int]) -> bytes:
    import numpy as np

    bits = np.array(values, np.int64).view(np.uint64)
    # A varint may be padded, so all take the width of the widest and form one matrix.
    width = max(1, -(-int(bits.max()).bit_length() // 7))
    opening = _opening_of_number(_INTEGER, width)
    rows = np.empty((len(bits), len(opening) + width), np.uint8)
    rows[:, : len(opening)] = list(opening)
    for place in range(width):
        rows[:, len(opening) + place] = (bits >> np.uint64(7 * place)).astype(np.uint8) | 0x80
    rows[:, -1] &= 0x7F
    return rows.tobytes()


def _floats(values: Sequence[float]) -> bytes:
    opening = _opening_of_number(_FLOAT, 8)
    pack = struct.Struct(f"<{len(opening)}sd").pack
    return b"".join(map(pack, itertools.repeat(opening), values))


def _booleans(values: Sequence[bool]) -> bytes:
    opening = _opening_of_number(_BOOLEAN, 1)
    return b"".join(map([opening + b"\x00", opening + b"\x01"].__getitem__, values))


def _texts(values: Sequence[str]) -> bytes:
    return b"".join([_TEXT_OPENINGS[len(text)] + text for text in map(str.encode, values)])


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


def fill_map(out: Literal, field: str, mapping: Mapping[str, Any]) -> bool:
    """As `fill_collection`, for numbers and bools, whose members all have one width."""
    if field == "string_value" or len(mapping) < _WORTH_NUMPY:
        return False
    keys, values = list(mapping), list(mapping.values())
    try:
        for start in range(0, len(keys), _CHUNK):
            members = _ENCODERS[field](values[start : start + _CHUNK])
            out.map.MergeFromString(_entries(keys[start : start + _CHUNK], members))
    except OverflowError:
        out.map.ClearField("literals")
        return False
    return True


def _entries(keys: Sequence[str], members: bytes) -> bytes:
    """A list's members become a map's values by their first byte."""
    width, values = len(members) // len(keys), bytearray(members)
    values[::width] = _VALUE * len(keys)
    names = list(map(str.encode, keys))
    sizes = list(map(len, names))
    openings = {}
    for size in set(sizes):
        of_key = _KEY + _varint(size)
        openings[size] = _LITERALS + _varint(len(of_key) + size + width) + of_key
    pieces = [b""] * (3 * len(keys))
    pieces[0::3], pieces[1::3] = map(openings.__getitem__, sizes), names
    pieces[2::3] = struct.unpack(f"{width}s" * len(keys), values)
    return b"".join(pieces)


def binary_openings(tag: str) -> Mapping[int, bytes]:
    """What goes before so many bytes to make them a member of a list: a Binary with this tag."""
    tag_field = _BINARY_TAG + _varint(len(tag)) + tag.encode()
    return _Openings(_LITERALS, _SCALAR, _BINARY, tag_field + _BINARY_VALUE)
