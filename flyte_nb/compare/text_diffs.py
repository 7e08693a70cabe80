"""Showing where two texts differ."""

import difflib
import io
import itertools
from collections.abc import Iterator
from typing import Any

from flyte_nb.compare.diff_report import Change, ChangedLine
from flyte_nb.paths import Steps, format_path
from flyte_nb.readers.text import decode, is_binary
from flyte_nb.storage import store
from flyte_nb.storage.store import Entry
from flyte_nb.wording import counted

_SHORT = 100
_CONTEXT = 40
_FILE_BYTES = 64 * 2**20
_HEAD_BYTES = 64 * 1024
_LINES_TO_NAME = 1000
_WINDOW_LINES = 1000  # difflib's time grows with the square of what it is given


def compare_text_files(a: Entry, b: Entry, steps: Steps) -> list[Change] | None:
    """For files whose bytes differ. None unless both are text that fits in memory."""
    if max(a.size, b.size) > _FILE_BYTES:
        return None
    contents = [store.read_bytes(entry) for entry in (a, b)]
    if any(is_binary(data[:_HEAD_BYTES]) for data in contents):
        return None
    texts = [decode(data, "backslashreplace") for data in contents]  # stray bytes may differ too
    endings = [io.StringIO(text, newline=None) for text in texts]
    before, after = (stream.readlines() for stream in endings)
    lines = tuple(itertools.islice(_changed_lines(before, after), _LINES_TO_NAME))
    count = ("at least " if len(lines) == _LINES_TO_NAME else "") + counted(len(lines), "line")
    details = [count] if lines else []
    if len({stream.newlines for stream in endings} - {None}) > 1:
        details.append("line endings")
    detail = " and ".join(details) or ("encoding" if texts[0] == texts[1] else "line endings")
    sizes = [counted(len(side), "line") for side in (before, after)]
    return [Change(format_path(steps), "changed", sizes[0], sizes[1], detail, lines=lines)]


def _changed_lines(a: list[str], b: list[str]) -> Iterator[ChangedLine]:
    i = j = 0
    while i < len(a) or j < len(b):
        if a[i : i + 1] == b[j : j + 1]:
            i, j = i + 1, j + 1
            continue
        old, new = a[i : i + _WINDOW_LINES], b[j : j + _WINDOW_LINES]
        *blocks, end = difflib.SequenceMatcher(None, old, new).get_matching_blocks()
        # What follows the last match may match lines beyond the window, so it waits for the next.
        start_i, start_j = i, j
        for block in blocks or [end]:
            gap = range(i, start_i + block.a), range(j, start_j + block.b)
            yield from (_line_pair(a, b, *pair) for pair in itertools.zip_longest(*gap))
            i, j = gap[0].stop + block.size, gap[1].stop + block.size


def _line_pair(a: list[str], b: list[str], i: int | None, j: int | None) -> ChangedLine:
    old, new = ("" if n is None else side[n] for side, n in ((a, i), (b, j)))
    shown = old.removesuffix("\n"), new.removesuffix("\n")
    if parting := where_texts_part(*shown):
        shown = parting[:2]
    elif old.split() == new.split():  # only white space differs, which quotes make visible
        shown = (old and repr(old), new and repr(new))
    return ChangedLine(None if i is None else i + 1, None if j is None else j + 1, *shown)


def where_texts_part(a: Any, b: Any) -> tuple[str, str, str] | None:
    """For long text or bytes: each side around their first difference, and where that is."""
    if not (type(a) is type(b) and type(a) in (str, bytes)):
        return None
    if a == b or max(len(a), len(b)) <= _SHORT:
        return None
    same = a[: next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(b))]
    start, end = max(0, len(same) - _CONTEXT), len(same) + 2 * _CONTEXT
    opening = "…" if start else ""
    before, after = (f"{opening}{t[start:end]!r}{'…' if len(t) > end else ''}" for t in (a, b))
    place = f"from {'character' if isinstance(same, str) else 'byte'} {len(same) + 1:,}"
    if isinstance(same, str) and "\n" in same:
        place += f", in line {same.count(chr(10)) + 1:,}"
    return before, after, place
