"""What the explorer shows of the one chosen node."""

import base64
import codecs
import itertools
from typing import Any

from google.protobuf import text_format

from flyte_nb.storage import store
from flyte_nb.storage.ranges import read_range
from flyte_nb.tree import contents
from flyte_nb.tree.types import type_of
from flyte_nb.view.wording import clipped, size_text
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import without_hints, write_body

_TEXT_BYTES = 32 * 1024
_IMAGE_BYTES = 4 * 2**20
_RAW_BYTES = 8 * 1024
_RAW_MEMBERS = 10
# By signature, not by name. SVG is absent on purpose: it is shown as its text.
_IMAGES = {b"\x89PNG\r\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


def as_literal(source: contents.Subtree) -> Literal | None:
    """A node as a Literal of its own. None for the root of a file, which is none."""
    plain = without_hints(source)
    if isinstance(plain, contents.Fields | contents.Failure):
        return None
    if isinstance(plain, Literal):
        return plain
    write_body(source, literal := Literal())
    return literal


def protobuf_texts(source: contents.Subtree) -> dict[str, str]:
    literal = as_literal(source)
    if literal is None:
        return {}
    raw = text_format.MessageToString(_shortened(literal), as_utf8=True)
    if not isinstance(without_hints(source), Literal):
        raw = f"# A field of a record, shown as a Literal of its own.\n{raw}"
    if literal.ByteSize() > _RAW_BYTES:
        raw = f"# Shortened from {size_text(literal.ByteSize())}.\n{raw}"
    literal_type = text_format.MessageToString(type_of(literal), as_utf8=True)
    return {"raw": clipped(raw, _TEXT_BYTES), "literalType": clipped(literal_type, _TEXT_BYTES)}


def _shortened(literal: Literal, depth: int = 0) -> Literal:
    if literal.ByteSize() <= _RAW_BYTES:
        return literal
    short, scalar = Literal(), literal.scalar
    count = max(1, _RAW_MEMBERS >> depth)
    for item in literal.collection.literals[:count]:
        short.collection.literals.append(_shortened(item, depth + 1))
    for key in itertools.islice(literal.map.literals, count):
        short.map.literals[key].CopyFrom(_shortened(literal.map.literals[key], depth + 1))
    if scalar.HasField("union"):
        short.scalar.union.value.CopyFrom(_shortened(scalar.union.value, depth))
    elif scalar.HasField("binary"):
        short.scalar.binary.value = scalar.binary.value[:_RAW_BYTES]
        short.scalar.binary.tag = scalar.binary.tag
    elif scalar.primitive.HasField("string_value"):
        short.scalar.primitive.string_value = scalar.primitive.string_value[:_RAW_BYTES]
    return short


def whole_value(value: object) -> dict[str, str]:
    text = value if isinstance(value, str) and value else repr(value)
    return {"text": clipped(text if isinstance(value, str | bytes) else str(value), _TEXT_BYTES)}


def file_preview(uri: str) -> dict[str, Any]:
    entry = store.info(uri)
    size = entry.size
    head = read_range(entry, 0, min(size, _TEXT_BYTES))
    kinds = (kind for signature, kind in _IMAGES.items() if head.startswith(signature))
    if image := "webp" if head[8:12] == b"WEBP" else next(kinds, None):
        if size > _IMAGE_BYTES:
            return {"remark": f"No preview: the image is over {size_text(_IMAGE_BYTES)}."}
        data = base64.b64encode(store.read_bytes(uri)).decode()
        return {"image": f"data:image/{image};base64,{data}"}
    if b"\0" in head:
        return {"text": head[:256].hex(" ", 1), "remark": "Binary data; its first bytes in hex."}
    text = codecs.getincrementaldecoder("utf-8-sig")("replace").decode(head)
    remark = {"remark": f"The first {size_text(len(head))} are shown."} if size > len(head) else {}
    return {"text": text, **remark}
