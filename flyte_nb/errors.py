"""Errors and warnings. An error gathers its path into the value on the way out."""

import difflib
import functools
import re
import reprlib
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ParamSpec, Self, TypeVar

from flyte_nb.paths import Step, format_path

P = ParamSpec("P")
T = TypeVar("T")

# Control characters other than tab and line feed, and the marks that reorder text.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spells out what a terminal would obey, since names come from anyone."""
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text)


class FlyteNbError(Exception):
    """Base of every error that flyte_nb raises on purpose.

    Example:
        >>> try:
        ...     fnb.to_literal([1, "two"], list[int])
        ... except fnb.FlyteNbError as error:
        ...     print(error)
        value[1]: expected int, found str 'two'
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message
        self.path: list[Step] = []

    def within(self, *steps: Step) -> Self:
        self.path[:0] = steps
        return self

    def __str__(self) -> str:
        place = f"{format_path(self.path)}: " if self.path else ""
        return printable(place + self.message)


class TypeTransformerFailedError(FlyteNbError, TypeError, ValueError, AssertionError):
    """A value and a type, or a Literal and a type, do not go together.

    Example:
        >>> fnb.to_literal("3", int)
        Traceback (most recent call last):
        flyte_nb.errors.TypeTransformerFailedError: value: expected int, found str '3'...
    """


class InvalidArgumentError(FlyteNbError, ValueError):
    """A setting, an option or a call that cannot be right whatever the data.

    Example:
        >>> fnb.configure(target="flyte3")
        Traceback (most recent call last):
        flyte_nb.errors.InvalidArgumentError: target must be 'flyte' or 'flytekit', ...
    """


class DuplicateHandlerError(FlyteNbError, ValueError):
    """A transformer, encoder or decoder is already registered for the same thing.

    Example:
        >>> again = fnb.TypeEngine.get_transformer(int)
        >>> fnb.TypeEngine.register(again)
        Traceback (most recent call last):
        flyte_nb.errors.DuplicateHandlerError: int already has a transformer; ...
    """


class UnknownNameError(FlyteNbError, KeyError, ValueError):
    """No such column, field, key or output.

    Example:
        >>> fnb.save("inputs.pb", {"rate": 0.1}).value("rat")
        Traceback (most recent call last):
        flyte_nb.errors.UnknownNameError: no ... 'rat'; did you mean 'rate'?
    """


class UnresolvedUriError(FlyteNbError, ValueError):
    """A ``flyte://`` URI has no mapping.

    Example:
        >>> fnb.File("flyte://data/unknown").download()
        Traceback (most recent call last):
        flyte_nb.errors.UnresolvedUriError: flyte://data/unknown has no mapping; ...
    """

    def __init__(self, message: str, uri: str = "") -> None:
        super().__init__(message)
        self.uri = uri


class UnreadableDataError(FlyteNbError, ValueError):
    """Stored bytes are damaged, incomplete, ambiguous or of another format.

    Example:
        >>> fnb.load(b"{ cut short")
        Traceback (most recent call last):
        flyte_nb.errors.UnreadableDataError: ...
    """


class StorageError(FlyteNbError, OSError):
    """A location could not be reached, read or written.

    Example:
        >>> try:
        ...     fnb.load("absent.pb")
        ... except fnb.StorageError as error:
        ...     print(error)
        cannot read ...absent.pb: it does not exist
    """


class MissingDataError(StorageError, FileNotFoundError):
    """Nothing is stored at a location.

    Example:
        >>> fnb.load("absent.pb")
        Traceback (most recent call last):
        flyte_nb.errors.MissingDataError: cannot read ...absent.pb: it does not exist
    """

    def __init__(self, message: str, uri: str = "") -> None:
        super().__init__(message)
        self.uri = uri


class AccessDeniedError(StorageError, PermissionError):
    """The store refused the request.

    Example:
        >>> fnb.load("s3://private/inputs.pb")  # doctest: +SKIP
        Traceback (most recent call last):
        flyte_nb.errors.AccessDeniedError: cannot read s3://private/inputs.pb: access denied
    """


class ChangedDataError(StorageError):
    """Data was rewritten while it was being read.

    Example:
        >>> Path("log").write_text("one")
        3
        >>> with fnb.File("log").open():
        ...     Path("log").write_text("one, two")
        Traceback (most recent call last):
        flyte_nb.errors.ChangedDataError: ...log changed while it was read; read it again
    """


class NotFetchedError(StorageError):
    """A view met a location that it may not read.

    Example:
        >>> explorer = fnb.explore("inputs.pb", fetch=True)  # reads such locations too
    """


class PickleFallbackWarning(UserWarning):
    """A value has no Flyte type and was pickled.

    Example:
        >>> with warnings.catch_warnings(action="error", category=fnb.PickleFallbackWarning):
        ...     fnb.to_literal(range(3))
        Traceback (most recent call last):
        flyte_nb.errors.PickleFallbackWarning: value: ...
    """


class LossyConversionWarning(UserWarning):
    """A value will not come back exactly as it went in.

    Example:
        >>> with warnings.catch_warnings(action="error", category=fnb.LossyConversionWarning):
        ...     fnb.to_literal(collections.Counter("aab"), dict[str, int])
        Traceback (most recent call last):
        flyte_nb.errors.LossyConversionWarning: value: ...
    """


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 60
_brief.maxlevel = 2


def brief(value: object) -> str:
    """A value's class and a short repr on one line, for messages."""
    if value is None:
        return "None"
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an int of {value.bit_length()} bits"
    if shape := getattr(value, "shape", None):
        return f"{type(value).__name__} of shape {shape}"
    name, text = type(value).__name__, " ".join(_brief.repr(value).split())
    return text if text.startswith(f"{name}(") else f"{name} {text}"


def mismatch(expected: str, value: object, advice: str = "") -> TypeTransformerFailedError:
    message = f"expected {expected}, found {brief(value)}"
    return TypeTransformerFailedError(f"{message}; {advice}" if advice else message)


def unknown_name(what: str, name: object, known: Iterable[object]) -> UnknownNameError:
    """An error that suggests the nearest known name or, failing that, lists some."""
    choices = {str(choice).lower(): choice for choice in known}
    if nearest := difflib.get_close_matches(str(name).lower(), choices, n=1):
        return UnknownNameError(f"no {what} {name!r}; did you mean {choices[nearest[0]]!r}?")
    listed = ", ".join(map(repr, list(choices.values())[:10]))
    listed += ", …" if len(choices) > 10 else ""
    return UnknownNameError(f"no {what} {name!r}; found {listed or 'none'}")


@contextmanager
def placed(*steps: Step) -> Iterator[None]:
    """Errors from inside happened at these steps. Too slow for a loop over elements."""
    try:
        yield
    except FlyteNbError as error:
        error.within(*steps)
        raise


def entry_point(function: Callable[P, T]) -> Callable[P, T]:
    """Drops our frames from our errors' tracebacks. A cause is the user's code, and stays."""

    @functools.wraps(function)
    def entered(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except FlyteNbError as error:
            error.__traceback__, error.__suppress_context__ = None, True
            raise  # a bare one adds no frame

    return entered


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, however deep in this package the cause was noticed."""
    ours = (str(Path(__file__).parent), sys.modules["contextlib"].__file__ or "?")
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), category, stacklevel=level)


@contextmanager
def transformer_errors(transformer: str) -> Iterator[None]:
    """Gives whatever a transformer raises a place, and keeps its traceback as the cause."""
    try:
        yield
    except FlyteNbError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise TypeTransformerFailedError(f"{transformer} failed: {cause}") from error
