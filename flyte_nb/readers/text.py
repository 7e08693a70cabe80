"""Bytes as text."""

import codecs

# UTF-32's little-endian mark begins with UTF-16's.
_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def encoding_of(head: bytes) -> str:
    """That of the byte order mark, or else UTF-8."""
    return next((name for mark, name in _ENCODINGS.items() if head.startswith(mark)), "utf-8")


def decode(data: bytes, errors: str = "replace") -> str:
    return data.decode(encoding_of(data), errors).removeprefix("\ufeff")


def is_binary(head: bytes) -> bool:
    """Whether so much of it is no text that it is better shown as bytes."""
    text = decode(head)
    return text.count("\ufffd") + text.count("\0") > max(1, len(text) // 5)
