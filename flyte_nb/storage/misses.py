"""The references that were lately looked for and not found."""

import threading

from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import mappings

_MISSES_KEPT = 20
_EXPECTATIONS_KEPT = 1000

_misses: dict[str, str] = {}
_expected: dict[str, Steps] = {}
_lock = threading.Lock()


def note(uri: str, path: Steps = ()) -> None:
    with _lock:
        earlier_place = _misses.pop(uri, "")
        _misses[uri] = format_path(path) or earlier_place
        if len(_misses) > _MISSES_KEPT:
            del _misses[next(iter(_misses))]
    mappings.notify()


def expect(uri: str, path: Steps) -> None:
    """A reference is about to be read. Asking a bucket first would cost a request."""
    with _lock:
        _expected[uri] = _expected.pop(uri, ()) or path
        if len(_expected) > _EXPECTATIONS_KEPT:
            del _expected[next(iter(_expected))]


def note_absent(uri: str) -> None:
    """The store has nothing there, which is a miss only if a reference said that it would."""
    if (path := _expected.get(uri)) is not None:
        note(uri, path)


def note_present(uri: str) -> None:
    if _misses.pop(uri, None) is not None:
        mappings.notify()


def noted() -> dict[str, str]:
    """Each URI with where it occurred, newest first. Some may have been fixed since."""
    with _lock:
        return dict(reversed(_misses.items()))


def clear() -> None:
    with _lock:
        _misses.clear()
        _expected.clear()
