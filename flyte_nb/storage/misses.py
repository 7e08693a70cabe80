"""The references that were lately looked for and not found."""

import threading
from typing import NamedTuple

from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import mappings

_MISSES_KEPT = 20
_EXPECTATIONS_KEPT = 1000


class Miss(NamedTuple):
    place: str
    asked: str  # the reference's own URI, from which mappings may have led elsewhere


_misses: dict[str, Miss] = {}
_expected: dict[str, tuple[Steps, str]] = {}
_lock = threading.Lock()


def note(uri: str, path: Steps = (), asked: str = "") -> None:
    with _lock:
        earlier = _misses.pop(uri, Miss("", uri))
        _misses[uri] = Miss(format_path(path) or earlier.place, asked or earlier.asked)
        if len(_misses) > _MISSES_KEPT:
            del _misses[next(iter(_misses))]
    mappings.notify()


def expect(uri: str, path: Steps, asked: str) -> None:
    """A reference is about to be read. Asking a bucket first would cost a request."""
    with _lock:
        earlier_path, earlier_asked = _expected.pop(uri, ((), uri))
        _expected[uri] = earlier_path or path, earlier_asked if asked == uri else asked
        if len(_expected) > _EXPECTATIONS_KEPT:
            del _expected[next(iter(_expected))]


def note_absent(uri: str) -> None:
    """The store has nothing there, which is a miss only if a reference said that it would."""
    if expected := _expected.get(uri):
        note(uri, *expected)


def note_present(uri: str) -> None:
    if _misses.pop(uri, None) is not None:
        mappings.notify()


def noted() -> dict[str, Miss]:
    """By URI, newest first. Some may have been fixed since."""
    with _lock:
        return dict(reversed(_misses.items()))


def clear() -> None:
    with _lock:
        _misses.clear()
        _expected.clear()
