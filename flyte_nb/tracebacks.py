"""A task's error as text: what was raised, and where in the user's code.

Each backend wraps an exception in its own way, and a killed pod has no exception at all.
"""

import re
import textwrap
from typing import NamedTuple

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_RETRIES = re.compile(r"\[\d+/\d+\] currentAttempt done\. Last Error: \w+::")
_ELEMENTS = re.compile(r"^((?:\[\d+(?:-\d+)?\])+): ", re.M)
_KILLED = re.compile(r"terminated with exit code \((\d+)\)\. Reason \[([^\]\n]*)\]")
_HEADER = re.compile(r"( *\+ Exception Group )?Traceback \(most recent call last\):\n")
# What flytekit 1.13 adds to a traceback: two blank lines, a heading and some indents.
_OLD_START = "Traceback (most recent call last):\n\n"
_OLD_PADDING = re.compile(r'(?<=last\):\n)\n|^    (?=  File ")|^\nMessage:\n\n    ', re.M)
_CHAIN = re.compile(
    r"\n+(?:During handling of the above exception, another exception occurred"
    r"|The above exception was the direct cause of the following exception):\n+"
)
_GROUP_MARGIN = re.compile(r"^  \| ?", re.M)
_FRAME = re.compile(r'  File "([^"\n]*)".*\n(?:(?:    |  \[Previous line).*\n)*')
_RAISED = re.compile(r"(?:[\w<>]+\.)*(\w+)(?:: ?(.*))?", re.S)
_LIBRARY = re.compile(
    r"-packages[/\\](\w+)|[/\\](?:python3[.\d]*|Lib)[/\\](\w+)|^(\w+)[/\\].*\.p(?:yx|xi)$|^<frozen "
)
_SDKS = ("flyte", "flytekit", "flyte_nb", "asyncio", "concurrent", "threading", "contextlib")
# flytekit's codes for any exception.
_VAGUE_CODE = re.compile(r"(USER|SYSTEM)?(:\w+)?")
_FRAMES_SHOWN = 4
_MESSAGE_LINES = 8


class Raised(NamedTuple):
    """One exception. Either `type` or `message` may be empty."""

    type: str
    message: str
    frames: tuple[tuple[str, str], ...] = ()  # each one's file, and its lines

    @property
    def headline(self) -> str:
        if killed := _KILLED.search(self.message):
            status, reason = killed.groups()
            return f"{reason or self.type or 'Killed'}: the pod ended with exit code {status}"
        first = self.message.strip().partition("\n")[0].strip()
        is_named = first.partition(":")[0].rpartition(".")[2] == self.type
        return first if is_named else ": ".join(filter(None, [self.type, first]))


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text)


def exceptions(code: str, text: str) -> list[Raised]:
    """The causes of an error, and then the error itself."""
    text = _RETRIES.sub("", without_colours(text).replace("\r\n", "\n"), count=1)
    text = _OLD_PADDING.sub("", text) if text.startswith(_OLD_START) else text
    code = code.rpartition("|")[2]  # RetriesExhausted|OOMKilled
    code = "" if _VAGUE_CODE.fullmatch(code) else code
    trace, heading, said = text.partition("\nMessage:\n")
    if heading:  # flytekit's layout, in which both parts are indented
        trace, said = (textwrap.dedent(part) for part in (trace.removeprefix("Trace:"), said))
    blocks = _CHAIN.split(trace.strip("\n"))
    if not (heading or _HEADER.match(blocks[-1]) or blocks[1:]):
        return [Raised(code, text.strip("\n"))]
    *causes, last = map(_parse, blocks)
    if heading and not last.type:
        last = _parse(said.strip("\n"))
    # Flyte 2 hands a child's failure on as its own class, and keeps the child's as the code.
    return [*causes, last._replace(type=code if code.isidentifier() else last.type or code)]


def _parse(block: str) -> Raised:
    header = _HEADER.match(block)
    rest = block[header.end() :] if header else block
    rest = f"{_GROUP_MARGIN.sub('', rest) if header and header[1] else rest}\n"
    frames, position = [], 0
    while frame := _FRAME.match(rest, position):
        frames.append((frame[1], frame[0]))
        position = frame.end()
    said = rest[position:].strip("\n")
    raised = _RAISED.fullmatch(said)
    return Raised(*((raised[1], raised[2] or "") if raised else ("", said)), tuple(frames))


def headline(code: str, text: str) -> str:
    """The exception's type and the first line of its message; for a killed pod, the reason."""
    if members := element_errors(text):
        indexes, first = members[0]
        return f"element {indexes[0].start}: {headline(code, first)}"
    return exceptions(code, text)[-1].headline


def element_errors(text: str) -> list[tuple[list[range], str]]:
    """A Flyte 1 map lists each message once, after its elements: ``[0-2][7]: …``."""
    if not _ELEMENTS.match(text):
        return []
    _, *parts = _ELEMENTS.split(text)
    return [
        (list(map(_range, spans[1:-1].split("]["))), message.removesuffix("\n"))
        for spans, message in zip(parts[::2], parts[1::2], strict=True)
    ]


def _range(span: str) -> range:
    return range(int(span.partition("-")[0]), int(span.rpartition("-")[2]) + 1)


def excerpt(code: str, text: str) -> str:
    """The user's last frames and the start of the message. Empty if the headline says it all."""
    if members := element_errors(text):
        text = members[0][1]
    chain = exceptions(code, text)
    last, lines = chain[-1], []
    # A library may raise an error of its own from the one that passed through the user's code.
    own = (each for each in reversed(chain) if not all(_library(f) for f, _ in each.frames))
    frames = next(own, last).frames
    shown = [n for n, (file, _) in enumerate(frames) if not _library(file)] or range(len(frames))
    if shown:
        lines += ["…"] if len(shown) > _FRAMES_SHOWN else []
        lines += "".join(frames[n][1] for n in shown[-_FRAMES_SHOWN:]).splitlines()
        beneath = [_library(file) for file, _ in frames[shown[-1] + 1 :]]
        if libraries := [name for name in dict.fromkeys(beneath) if name not in _SDKS]:
            lines.append(f"  … then in {', '.join(libraries)}")
    said = ": ".join(filter(None, [last.type if frames else "", last.message])).splitlines()
    lines += said[:_MESSAGE_LINES] + (["…"] if said[_MESSAGE_LINES:] else [])
    return "\n".join(lines) if len(lines) > 1 else ""


def _library(file: str) -> str:
    """The installed package that a frame's file belongs to; empty for the user's own."""
    found = _LIBRARY.search(re.sub(r".*(?=-packages[/\\])", "", file))
    return next(filter(None, found.groups()), "Python") if found else ""


def last_in_log(log: str, message: str) -> str | None:
    """The traceback that a log prints last for an exception with this message."""
    lines = without_colours(log)
    ending = re.escape(f": {message}" if message else "")
    frames = r"(?:  .*\n)+"
    plain = rf"Traceback \(most recent call last\):\n{frames}[\w.<>]+{ending}$"
    group = rf"  \+ Exception Group Traceback .*\n(?:  \|   .*\n)+  \| [\w.<>]+{ending}\n{frames}"
    found = list(re.finditer(rf"^(?:{plain}|{group})", lines, re.M))
    if not found:
        return None
    start, end = found[-1].span()
    links = {link.end(): link.start() for link in _CHAIN.finditer(lines, 0, start)}
    while start in links and (cause := lines.rfind("\nTraceback (most", 0, links[start])) >= 0:
        start = cause + 1
    return lines[start:end]


def is_killed(text: str) -> bool:
    """Whether a message tells of a pod that ended without an exception."""
    return _KILLED.search(text) is not None
