"""Splitting a magic's line into options and Python, which argparse and shlex would mangle."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from IPython.core.error import UsageError

from flyte_nb.errors import unknown_name

_TOKEN = re.compile(
    r"""'''.*?'''|\"\"\".*?\"\"\"|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\s+|.""", re.DOTALL
)
_OPTION = re.compile(r"--([a-z][a-z_-]*)(?:=(.*))?", re.DOTALL)


class Misread(UsageError):
    """A line does not have the shape that its magic needs."""


class Word(NamedTuple):
    text: str
    start: int
    end: int


class Line(NamedTuple):
    text: str  # all but the options, verbatim
    words: list[str]
    options: dict[str, str]

    def exactly(self, count: int) -> list[str]:
        if len(self.words) != count:
            is_long = len(self.words) > count
            hint = "; an expression with spaces goes in parentheses" if is_long else ""
            raise Misread(f"expected {count} arguments, found {len(self.words)}{hint}")
        return self.words


def parse_line(line: str, valued: Sequence[str] = (), flags: Sequence[str] = ()) -> Line:
    pending, options = split_words(line), {}
    rest: list[Word] = []
    while pending:
        word = pending.pop(0)
        option = _OPTION.fullmatch(word.text)
        if option is None:
            rest.append(word)
        elif option[1] in options:
            raise UsageError(f"--{option[1]} is given twice")
        elif option[1] in flags and option[2] is None:
            options[option[1]] = ""
        elif option[1] in valued:
            if option[2]:
                pending.insert(0, Word(option[2], word.end - len(option[2]), word.end))
            options[option[1]] = _take_value(line, pending, option[1])
        else:
            known = [f"--{name}" for name in (*valued, *flags)]
            raise UsageError(unknown_name("option", word.text, known).message)
    gaps = [line[a.end : b.start] for a, b in itertools.pairwise(rest)]
    text = "".join(
        w.text + (g if g.isspace() else " ") for w, g in zip(rest, [*gaps, ""], strict=False)
    )
    return Line(text.strip(), [word.text for word in rest], options)


def split_words(line: str) -> list[Word]:
    """Splits at white space outside quotes and brackets, and stops at a comment."""
    words: list[Word] = []
    start = depth = 0
    for token in _TOKEN.finditer(line + " "):
        text = token[0]
        if text == "#" and not depth and token.start() == start:
            return words
        depth += (text in "([{") - (text in ")]}")
        if text.isspace() and (depth <= 0 or token.end() > len(line)):
            if token.start() > start:
                words.append(Word(line[start : token.start()], start, token.start()))
            start = token.end()
    return words


def _take_value(line: str, pending: list[Word], option: str) -> str:
    """``int | None`` and ``a, b`` are each one value."""
    if not pending or _OPTION.fullmatch(pending[0].text):
        raise Misread(f"--{option} needs a value")
    first = last = pending.pop(0)
    while pending and not _OPTION.fullmatch(pending[0].text):
        if last.text[-1] not in ",|" and pending[0].text[0] not in ",|":
            break
        last = pending.pop(0)
    return line[first.start : last.end]


def unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] in "'\"" and text.find(text[0], 1) == len(text) - 1
    return text[1:-1] if is_quoted else text


def split_names(text: str) -> list[str]:
    """``a,b``, ``"a b,c"`` or ``"a,b",c``: quotes around one name keep its commas."""
    tokens, names = _TOKEN.findall(unquoted(text)), [""]
    for token in tokens:
        if token == ",":
            names.append("")
        else:
            names[-1] += token
    return [unquoted(name.strip()) for name in names if name.strip()]
