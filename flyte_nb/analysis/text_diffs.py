"""Showing where two texts differ."""

from typing import Any

_SHORT = 100
_CONTEXT = 40


def where_texts_part(a: Any, b: Any) -> tuple[str, str, str] | None:
    """For long text or bytes: each side around their first difference, and where that is."""
    if not (type(a) is type(b) and type(a) in (str, bytes)):
        return None
    if a == b or max(len(a), len(b)) <= _SHORT:
        return None
    same = a[: next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(b))]
    start, end = max(0, len(same) - _CONTEXT), len(same) + 2 * _CONTEXT
    before, after = (
        "…" * (start > 0) + repr(text[start:end]) + "…" * (len(text) > end) for text in (a, b)
    )
    place = f"from {'character' if isinstance(same, str) else 'byte'} {len(same) + 1:,}"
    if isinstance(same, str) and "\n" in same:
        place += f", in line {same.count(chr(10)) + 1:,}"
    return before, after, place
