"""Bytes as text."""

import charset_normalizer

# Given every code page to choose from, it takes sound UTF-8 with a few emoji for Cyrillic.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    """None if the bytes are no text."""
    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS).best()
    if match is None or "\0" in str(match):
        return None
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def text_in(data: bytes) -> str | None:
    encoding = encoding_of(data)
    return None if encoding is None else data.decode(encoding)
