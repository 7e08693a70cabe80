"""Evaluating the pieces of a magic's line among the user's variables."""

import builtins
import difflib
import inspect
import os
import re
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError

from flyte_nb.errors import UnreadableDataError, mismatch
from flyte_nb.literals.loading import name_destination, read_file
from flyte_nb.notebook.magics.lines import Misread, unquoted
from flyte_nb.paths import Expression
from flyte_nb.storage import store, uris
from flyte_nb.view.sources import is_location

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
            raise Misread(f"{what} is needed")
        try:
            return eval(code, self._names)
        except UsageError:
            raise
        except SyntaxError as error:
            raise Misread(f"{code}: SyntaxError: {error.msg}") from None
        except Exception as error:  # the user's own code, on one line that they can see
            cause = f"{code}: {type(error).__name__}: {error}"
            unknown = error.name if isinstance(error, NameError) else None
            known = [*self.variables(), *dir(builtins)]
            if near := difflib.get_close_matches(unknown or "", known, n=1, cutoff=0.7):
                raise UsageError(f"{cause}; did you mean {near[0]!r}?") from None
            raise (Misread if unknown else UsageError)(cause) from None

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
            raise Misread(f"the path comes first, and {text} is a variable")
        if path != text and not _STRING.match(text) and _holds_something_else(path):
            raise Misread(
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
