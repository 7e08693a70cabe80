"""What every magic shares: reading its line, evaluating the pieces, and advice for typos."""

import builtins
import difflib
import functools
import inspect
import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from IPython.core.error import UsageError
from IPython.core.magic import line_magic, needs_local_scope, no_var_expand

from flyte_nb.errors import (
    FlyteNbError,
    MissingDataError,
    UnreadableDataError,
    mismatch,
    printable,
    unknown_name,
)
from flyte_nb.literals.loading import name_destination, read_file
from flyte_nb.paths import Expression
from flyte_nb.runs.locations import is_location
from flyte_nb.storage import mappings, store, uris
from flyte_nb.wire.files import LITERAL_SUFFIXES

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


_BARE = re.compile(r"[^'\"()\[\]{}=]+")
_LIKE_AN_OPTION = re.compile(r"[-–—]*([a-z_-]+)(?:=(.+))?")
_LISTS_OF_NAMES = ("--columns", "--key")
_TAKE_SEVERAL = ("flyte_save", "flyte_call", "flyte_diff")
_NAMED = re.compile(r"[^\W\d]\w*($|[\w.]*=)")


def corrected_line(name: str, line: str, scope: Scope, syntax: Syntax) -> str:
    """The line as it should be, or nothing if no typo is evident."""
    typed = [word.text for word in split_words(line)]
    if name in _TAKE_SEVERAL:
        count = next((n for n, word in enumerate(typed) if word.startswith("--")), len(typed))
        pending = _separated(typed[:count]) + typed[count:]
    else:
        pending = typed[:]
    arguments: list[str] = []
    options: list[str] = []
    while pending:
        word = pending.pop(0)
        if (option := option_meant(word, scope, syntax)) is None:
            arguments.append(word)
        elif option.removeprefix("--") in syntax.valued:
            value = pending[:1]
            if arguments:  # so all up to the next option is meant as the value
                value = list(itertools.takewhile(lambda w: not w.startswith("--"), pending))
            del pending[: len(value)]
            is_names = option in _LISTS_OF_NAMES and value[1:]
            options += [option, *([_names_meant(value, arguments, scope)] if is_names else value)]
        elif option:
            options.append(option)
    meant = _in_order(name, _with_quoted_paths(arguments, scope), scope, syntax.valued)
    is_same = meant == arguments and sorted(meant + options) == sorted(typed)
    return "" if is_same else " ".join(meant + options)


def option_meant(word: str, scope: Scope, syntax: Syntax) -> str | None:
    """For ``-type``, ``type=int``, ``copy_data=True`` or a dash that a word processor lengthened.

    It is empty for a flag that the word turns off.
    """
    match = _LIKE_AN_OPTION.fullmatch(word)
    if not match or word in scope:
        return None
    name, value = match[1].replace("_", "-"), match[2]
    if name in syntax.valued:
        return word if word.startswith("--") else f"--{name} {value or ''}".strip()
    if value not in (None, "True", "False"):
        return None
    if name in syntax.flags:
        return "" if value == "False" else f"--{name}"
    if f"no-{name}" in syntax.flags and value:
        return f"--no-{name}" if value == "False" else ""
    return None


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


def _separated(words: list[str]) -> list[str]:
    """Arguments that were written as in a call: with commas, and with spaces around ``=``."""
    joined = " ".join("\0=\0" if word == "=" else word for word in words)
    found: list[str] = []
    for part in split_at_commas(re.sub(" ?\0 ?", "", joined)):
        own = [word.text for word in split_words(part)]
        if own and found and "=" in found[-1] and not _NAMED.match(own[0]):
            name, _, code = found.pop().partition("=")  # so the comma was a tuple's
            own[0] = f"{name}=({code.removeprefix('(').removesuffix(')')}, {own[0]})"
        found += own
    return found


def _names_meant(words: list[str], arguments: list[str], scope: Scope) -> str:
    """``first name`` is one column, unless the table has one of each word."""
    from flyte_nb.notebook.magics.completion import columns_in  # which reads lines as we do

    known = columns_in(arguments[0], scope)
    names = [
        meant
        for name in split_names(" ".join(words))
        for meant in (name.split() if name not in known and {*name.split()} <= {*known} else [name])
    ]
    return ",".join(f'"{name}"' if " " in name else name for name in names)


def _with_quoted_paths(words: list[str], scope: Scope) -> list[str]:
    spans = itertools.combinations(range(len(words) + 1), 2)
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        setting, equals, path = " ".join(words[start:end]).rpartition("=")
        if end - start > 1 and " " not in setting and _is_one_path(path, scope):
            before, after = (_with_quoted_paths(w, scope) for w in (words[:start], words[end:]))
            return [*before, f'{setting}{equals}"{path}"', *after]
    return words


def _is_one_path(text: str, scope: Scope) -> bool:
    if os.path.exists(text):
        return True
    *others, last = text.split(" ")
    is_apart = "://" in last or any(
        word in scope or word in ("add", "remove") or _is_file(word) or "://" in word
        for word in others
    )
    return bool(_BARE.fullmatch(text)) and not is_apart and (_is_file(last) or "/" in last)


def _is_file(word: str) -> bool:
    return uris.suffix_of(word.strip("'\"")) in (*LITERAL_SUFFIXES, ".zip") or os.path.isfile(word)


def _in_order(name: str, words: list[str], scope: Scope, valued: Sequence[str]) -> list[str]:
    match name, words:
        case "flyte_save", [first, *others] if not _is_file(first):
            path = next(filter(_is_file, others), "inputs.pb" if first in scope else first)
            return [path, *(word for word in words if word != path)]
        case "flyte_call", [inputs, function, *rest] if callable(scope.peek(function)):
            return [function, inputs, *rest]
        case "flyte_resolver", ["add", path, uri] if mappings.is_abstract(uri):
            return ["add", uri, path]
        case "flyte_resolver", [uri, path] if "://" in uri:
            return ["add", uri, path]
        case "flyte_config", [key, "=", value] | [key, value] if key.isidentifier():
            return [f"{key}={value}"]
        case _, [a, b] if "type" in valued and _is_type(a, scope) != _is_type(b, scope):
            return [b, "--type", a] if _is_type(a, scope) else [a, "--type", b]
    return words


def _is_type(word: str, scope: Scope) -> bool:
    return isinstance(scope.peek(word.partition("[")[0]), type)


def nearest_path(uri: str) -> str | None:
    """An existing local path that is spelt nearly like this one."""
    if not (uri and uris.is_local(uri)):
        return None
    found = Path(Path(uris.absolute(uri)).anchor)
    for name in Path(uris.absolute(uri)).parts[1:]:
        if not (found / name).exists():
            _, folders, files = next(os.walk(found), ("", [], []))
            if not (near := difflib.get_close_matches(name, folders + files, n=1, cutoff=0.8)):
                return None
            name = near[0]
        found /= name
    if found == Path(uris.absolute(uri)):
        return None
    return str(found.relative_to(Path.cwd()) if found.is_relative_to(Path.cwd()) else found)


Body = Callable[[Any, Line, Scope], Any]


SYNTAX: dict[str, Syntax] = {}


def magic(
    *valued: str, flags: Sequence[str] = (), takes_paths: bool = False, runs_result: bool = False
) -> Callable[[Body], Any]:
    """A line magic with these options.

    With `runs_result` the body returns the user's own work, whose errors keep their tracebacks.
    """

    def decorate(body: Body) -> Any:
        SYNTAX[body.__name__] = Syntax(valued, flags, takes_paths)

        @functools.wraps(body, assigned=("__name__", "__doc__"))
        def run(self: Any, line: str, local_ns: dict[str, Any] | None = None) -> Any:
            __tracebackhide__ = True
            scope = Scope(self.shell.user_ns, local_ns)
            with _mistakes_as_usage(body, line, scope):
                result = body(self, parse_line(line, valued, flags), scope)
            return result() if runs_result else result

        return line_magic(no_var_expand(needs_local_scope(run)))

    return decorate


@contextmanager
def _mistakes_as_usage(body: Body, line: str, scope: Scope) -> Iterator[None]:
    try:
        yield
    except MalformedLine as mistake:
        meant = corrected_line(body.__name__, line, scope, SYNTAX[body.__name__])
        usage = re.findall("Usage: (.*)", body.__doc__ or "")
        advice = f"did you mean %{body.__name__} {meant}" if meant else f"usage: {''.join(usage)}"
        raise UsageError(printable(f"{mistake}; {advice}")) from None
    except MissingDataError as error:
        nearest = nearest_path(error.uri)
        advice = f"; did you mean {printable(nearest)}?" if nearest else ""
        raise UsageError(f"{error}{advice}") from None
    except FlyteNbError as error:
        raise UsageError(str(error)) from None
