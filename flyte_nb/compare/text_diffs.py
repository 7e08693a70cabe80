"""Where two texts differ: files, long values, and what two errors say."""

import difflib
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from flyte_nb import tracebacks
from flyte_nb.compare.contents import Bytes
from flyte_nb.compare.diff_report import Change, ChangedLine
from flyte_nb.paths import Steps
from flyte_nb.readers.text import decode, is_binary
from flyte_nb.tree.contents import Failure
from flyte_nb.wording import clipped, counted

_SHORT = 100
_CONTEXT = 40
_FILE_BYTES = 64 * 2**20
_HEAD_BYTES = 64 * 1024
_LINES_TO_NAME = 1000
_WINDOW_LINES = 1000  # difflib's time grows with the square of what it is given

# The members of an exception group have their tracebacks in its message, behind a margin.
_FRAMES = re.compile(
    r"^[ |+]*(?:Exception Group )?Traceback \(most recent call last\):\n"
    r'|^([ |]*)File "[^"\n]*", line \d+.*\n(?:\1  .*\n)*',
    re.M,
)
_ADDRESS = re.compile(r"(?<=\bat )0x[0-9a-fA-F]+|\b0x[0-9a-f]{12}\b")
_PATH = re.compile(r"""[^\s'"`()\[\]<>,;=]+""")
# The names that tempfile and the SDKs make up for files and folders.
_RANDOM = (
    r"(?:tmp|flyte-?|flyte-tmp-|flyte_nb_)[a-z0-9_]{8}|files-[0-9a-f]{8}|[0-9a-f]{32}"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
# The error of a killed pod has the pod's name and the end of its log.
_POD_OR_TIME = re.compile(
    r"\[[^\]\n]*\](?= terminated with exit code)|\d{4}-\d\d-\d\d[ T]\d\d:\d\d:[\d.,]+"
)


def compare_text_files(a: Bytes, b: Bytes, steps: Steps) -> list[Change] | None:
    """For files whose bytes differ. None unless both are text that fits in memory."""
    if max(a.span.size, b.span.size) > _FILE_BYTES:
        return None
    contents = [a.read(), b.read()]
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
    return [Change(steps, "changed", sizes[0], sizes[1], detail, lines=lines)]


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


def compare_errors(
    a: Failure, b: Failure, steps: Steps, names: tuple[Sequence[str], Sequence[str]] = ((), ())
) -> list[Change]:
    """By type, message and causes. `names` are those that only one run or action would have."""
    before, after = (tracebacks.exceptions(side.code, side.message) for side in (a, b))
    is_brief = bool(before[-1].frames) != bool(after[-1].frames)
    if is_brief:  # Flyte 2 has the causes, and a group's members, only in the pod's log
        before, after = before[-1:], after[-1:]
    pairs = itertools.zip_longest(reversed(before), reversed(after))
    for depth, (old, new) in enumerate(pairs):
        said = [_said(*side) for side in zip((old, new), names, strict=True)]
        if old and new and (old.type == new.type or not (old.type and new.type)):
            short, long = sorted(said, key=len)
            if short == long or (is_brief and long.startswith(f"{short}\n")):
                continue
        return [_other_error(steps, (old, new), said, "its cause" if depth else "")]
    return []


def _said(raised: tracebacks.Raised | None, names: Sequence[str]) -> str:
    """The message, without what would differ each time that the same thing went wrong."""
    if raised is None:
        return ""
    text = _ADDRESS.sub("0x…", _FRAMES.sub("", f"{raised.message}\n")).strip()
    own = [rf"(?:[\w-]*-)?{re.escape(name)}(?:-[\w-]*)?" for name in names if name]
    specific = "|".join([_RANDOM, *own])
    if tracebacks.is_killed(text):
        text = re.sub(rf"(?<![\w-])(?:{specific})(?![\w-])", "…", _POD_OR_TIME.sub("…", text))
    start = re.compile(rf".*[/\\](?:(?:{specific})(?=[/\\]|$)|(?:{_RANDOM})(?=[.:]))")
    return _PATH.sub(lambda word: _without(start, word[0]), text)


def _without(start: re.Pattern[str], path: str) -> str:
    found = start.match(path)
    return f"…{path[found.end() :]}" if found else path


def _other_error(
    steps: Steps, raised: Sequence[tracebacks.Raised | None], said: list[str], detail: str
) -> Change:
    """Where the headlines are alike, the first line that is not follows them."""
    before, after = (clipped(each.headline) if each else "none" for each in raised)
    if before == after:
        old, new = (text.splitlines() for text in said)
        for line in itertools.islice(_changed_lines(old, new), 1):
            before, after = (f"{before} … {text.strip(' |')}" for text in (line.before, line.after))
    return Change(steps, "changed", before, after, detail)
