"""Long lists and maps of one primitive, and long lists of records, read in one parse.

Protobuf merges the occurrences of a message field that is not repeated. Parsed with a schema in
which only the leaves repeat, a container's members fall together into one array per primitive.
"""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from flyte_nb.wire.pb import Literal, shape_of

_SHORTEST = 8  # below this the parse costs more than it saves
# Below this many keys numpy's import may cost more than it saves, and it pads all to the longest.
_WORTH_NUMPY, _LONGEST_KEY = 16 * 1024, 64
_FIELDS = ("integer", "float_value", "string_value", "boolean")
# Each field's number, and a scalar type or the name of a message.
_SCHEMA = {
    "collection": {"literals": (1, "Literal")},
    "map": {"literals": (1, "Entry")},
    "Entry": {"key": (1, "STRING"), "value": (2, "Literal")},
    "Literal": {"scalar": (1, "Scalar"), "metadata": (5, "BYTES")},
    "Scalar": {"primitive": (1, "Primitive"), "binary": (3, "Binary")},
    "Binary": {"value": (1, "BYTES"), "tag": (2, "STRING")},
    "Primitive": {
        "integer": (1, "INT64"),
        "float_value": (2, "DOUBLE"),
        "string_value": (3, "STRING"),
        "boolean": (4, "BOOL"),
    },
}


@functools.cache
def _flat_class(container: str) -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="flat.proto", syntax="proto3")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            field = message.field.add(name=name, number=number)
            if kind in _SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type, field.label = getattr(field, f"TYPE_{kind}"), field.LABEL_REPEATED
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(container))


def read_members(literal: Literal, field: str | None = None) -> Any:
    """A list, or a dict in key order. None unless all members are one primitive without metadata.

    Args:
        literal: Any Literal.
        field: Which primitive it must be; any, if left out.
    """
    shape = literal.WhichOneof("value")
    if shape not in ("collection", "map"):
        return None
    container = getattr(literal, shape)
    count = len(container.literals)
    if count < _SHORTEST:
        return None
    first = container.literals[0 if shape == "collection" else next(iter(container.literals))]
    found = shape_of(first)
    if found not in _FIELDS or field not in (None, found):
        return None
    merged = _flat_class(shape).FromString(container.SerializeToString()).literals
    member = merged if shape == "collection" else merged.value
    values = getattr(member.scalar.primitive, found)
    if member.metadata or len(values) != count:
        return None
    return values[:] if shape == "collection" else _in_key_order(merged.key[:], values)


def _in_key_order(keys: list[str], values: Any) -> dict[str, Any]:
    """Reaching for Python's objects in a new order misses the processor's cache at every step."""
    width, joined = max(map(len, keys)), "".join(keys)
    # numpy would drop a NUL from the end of a key.
    if len(keys) < _WORTH_NUMPY or width > _LONGEST_KEY or "\0" in joined:
        unsorted = dict(zip(keys, values[:], strict=True))
        return {key: unsorted[key] for key in sorted(unsorted)}
    import numpy as np

    texts = np.array(keys, f"U{width + -width % 8}")
    items = np.array(values[:], object) if isinstance(values[0], str) else np.array(values)
    if joined.isascii():  # eight characters at a time, as numbers, sort three times as fast
        words = texts.view("u4").astype("u1").view(">u8").astype("u8").reshape(len(keys), -1)
        order = np.lexsort(words.T[::-1]) if width > 8 else words[:, 0].argsort()
    else:
        order = texts.argsort()
    return dict(zip(texts[order].tolist(), items[order].tolist(), strict=True))


def read_binaries(literal: Literal, tag: str) -> list[bytes] | None:
    """The bytes of a list's members. None unless all are binaries with this tag and no metadata."""
    count = len(literal.collection.literals)
    if count < _SHORTEST:
        return None
    merged = _flat_class("collection").FromString(literal.collection.SerializeToString()).literals
    binary = merged.scalar.binary
    are_alike = len(binary.value) == count == binary.tag[:].count(tag) and not merged.metadata
    return binary.value[:] if are_alike else None
