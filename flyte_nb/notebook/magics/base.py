"""What every magic shares: reading its line, and evaluating the pieces."""

import builtins
import difflib
import inspect
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from IPython.core.error import UsageError

from flyte_nb.errors import (
    UnreadableDataError,
    mismatch,
    unknown_name,
)
from flyte_nb.literals.loading import name_destination, read_file
from flyte_nb.paths import Expression
from flyte_nb.runs.locations import is_location
from flyte_nb.storage import store, uris

_TOKEN = re.compile(
    r"""'''.*?'''|\"\"\".*?\"\"\"|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\s+|.""", re.DOTALL
)
_OPTION = re.compile(r"--([a-z][a-z_-]*)(?:=(.*))?", re.DOTALL)


class MalformedLine(UsageError):
    """A line does not have the shape that its magic needs."""


class Word(NamedTuple):
    text: str
    start: int
    end: int


class Syntax(NamedTuple):
    valued: Sequence[str]
    flags: Sequence[str]
    takes_paths: bool


class Line(NamedTuple):
    text: str  # all but the options, verbatim
    words: list[str]
    options: dict[str, str]

    def exactly(self, count: int) -> list[str]:
        if len(self.words) != count:
            is_long = len(self.words) > count
            hint = "; an expression with spaces goes in parentheses" if is_long else ""
            raise MalformedLine(f"expected {count} arguments, found {len(self.words)}{hint}")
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
        raise MalformedLine(f"--{option} needs a value")
    first = last = pending.pop(0)
    while pending and not _OPTION.fullmatch(pending[0].text):
        if last.text[-1] not in ",|" and pending[0].text[0] not in ",|":
            break
        last = pending.pop(0)
    return line[first.start : last.end]


def unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] in "'\"" and text.find(text[0], 1) == len(text) - 1
    return text[1:-1] if is_quoted else text


def split_at_commas(text: str) -> list[str]:
    """But not at those in quotes or brackets."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def split_names(text: str) -> list[str]:
    """``a,b``, ``"a b,c"`` or ``"a,b",c``: quotes around one name keep its commas.

    They may be in brackets, as a list is in Python.
    """
    if text[:1] + text[-1:] in ("[]", "()"):
        text = text[1:-1] + ","
    tokens, names = _TOKEN.findall(unquoted(text)), [""]
    for token in tokens:
        if token == ",":
            names.append("")
        else:
            names[-1] += token
    return [unquoted(name.strip()) for name in names if name.strip()]


_PLAIN_PATH = re.compile(r"[^\s'\"()\[\]{}]+")
_STRING = re.compile(r"[fFrR]*['\"]")
_QUOTED_WINDOWS_PATH = re.compile(r"""['"][a-zA-Z]:\\(?!\\).*['"]""")
_SUBSTITUTION = re.compile(r"(?:\$\{?|\{)(\w+)")


class Scope:
    def __init__(self, user_ns: dict[str, Any], local_ns: dict[str, Any] | None) -> None:
        # One namespace, because a comprehension cannot see eval's locals.
        is_global = not local_ns or local_ns is user_ns
        self._names = user_ns if is_global else {**user_ns, **(local_ns or {})}

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def variables(self) -> list[str]:
        """Without those that IPython and Python put there."""
        supplied = ("In", "Out", "exit", "quit", "open", "get_ipython")
        return [name for name in self._names if name[:1] != "_" and name not in supplied]

    def peek(self, dotted_name: str) -> Any:
        """What a name stands for, or None. None of the user's code runs."""
        first, *attributes = dotted_name.split(".")
        found = self._names.get(first, getattr(builtins, first, None))
        for attribute in attributes:
            found = inspect.getattr_static(found, attribute, None)
        return found

    def evaluate(self, code: str, what: str = "an expression") -> Any:
        if not code:
            raise MalformedLine(f"{what} is needed")
        try:
            return eval(code, self._names)
        except UsageError:
            raise
        except SyntaxError as error:
            raise MalformedLine(f"{code}: SyntaxError: {error.msg}") from None
        except Exception as error:  # the user's own code, on one line that they can see
            cause = f"{code}: {type(error).__name__}: {error}"
            unknown = error.name if isinstance(error, NameError) else None
            known = [*self.variables(), *dir(builtins)]
            if near := difflib.get_close_matches(unknown or "", known, n=1, cutoff=0.7):
                raise UsageError(f"{cause}; did you mean {near[0]!r}?") from None
            raise (MalformedLine if unknown else UsageError)(cause) from None

    def python_type(self, code: str | None) -> Any:
        return None if code is None else self.evaluate(unquoted(code)) or type(None)

    def path(self, text: str) -> Any:
        """A path as typed, in quotes, or given by a variable or an expression in parentheses."""
        self._check_not_a_substitution(text)
        if _QUOTED_WINDOWS_PATH.fullmatch(text):  # whose backslashes are no escapes
            return unquoted(text)
        is_variable = isinstance(self._names.get(text), str | os.PathLike)
        if text and _PLAIN_PATH.fullmatch(text) and not is_variable:
            return text
        path = self.evaluate(text, "a path")
        if not isinstance(path, str | os.PathLike):
            raise mismatch("a path", path).within(Expression(text))
        return path

    def destination(self, text: str) -> Any:
        """A `path` to write. A variable in its place may mean that the path was forgotten."""
        path = self.path(text)
        if path == text and text in self:
            raise MalformedLine(f"the path comes first, and {text} is a variable")
        if path != text and not _STRING.match(text) and _holds_something_else(path):
            raise MalformedLine(
                f"nothing was saved: the path comes first, and {text} names "
                f"{uris.redacted(name_destination(path))}, which is not a literal file"
            )
        return path

    def _check_not_a_substitution(self, text: str) -> None:
        name = match[1] if (match := _SUBSTITUTION.match(text)) else ""
        if name in self._names or name in os.environ:
            raise UsageError(
                f"{text} is not expanded; name a variable as it is, or write an f-string"
            )

    def value_or_path(self, text: str) -> Any:
        """``outputs.pb`` is a file even if `outputs` is a variable, unless it has no such file."""
        if _QUOTED_WINDOWS_PATH.fullmatch(text):
            return Path(unquoted(text))
        looks_like_path = _PLAIN_PATH.fullmatch(text) and (
            is_location(text) or "/" in text or "\\" in text or text.endswith(".zip")
        )
        if text in self._names or not (looks_like_path or os.path.exists(text)):
            return self.evaluate(text, "a path or an expression")
        if not os.path.exists(text):
            try:
                return self.evaluate(text)
            except UsageError:
                pass
        return text if is_location(text) else Path(text)


def _holds_something_else(destination: uris.Location) -> bool:
    uri = name_destination(destination)
    if not store.exists(uri):
        return False
    try:
        # Protobuf takes an empty file, and JSON an empty object, for a file without Literals.
        return store.info(uri).is_dir or not (
            (old := read_file(uri)) or old.error or uris.suffix_of(uri) == ".pb"
        )
    except UnreadableDataError:
        return True
