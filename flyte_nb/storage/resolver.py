"""The process-wide table from abstract or outdated URIs to where the data is."""

import difflib
import os
import re
import threading
from collections.abc import Callable
from typing import NamedTuple

from flyte_nb.errors import InvalidArgumentError, StorageError, UnresolvedUriError
from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import uris

_MISSES_KEPT = 20
_FLYTE_1_ADDRESS = re.compile(r"flyte://v1/[^/]+/[^/]+/[^/]+")

_exact: dict[str, str] = {}
_prefixes: dict[str, str] = {}
_misses: dict[str, str] = {}
_listeners: set[Callable[[], None]] = set()
_lock = threading.RLock()


class Match(NamedTuple):
    source: str
    is_prefix: bool
    resolved: str


class RemoteFSPathResolver:
    """Maps ``flyte://`` names, and any URI whose data has moved, to real locations.

    An exact mapping wins, then the longest prefix. All methods are safe in any thread.
    """

    protocol = "flyte://"

    @classmethod
    def add_mapping(cls, flyte_uri: str, remote_path: uris.Location) -> None:
        """Map exactly this URI, replacing any earlier mapping of it."""
        add(flyte_uri, remote_path, is_prefix=False)

    @classmethod
    def add_prefix_mapping(cls, old: uris.Location, new: uris.Location) -> None:
        """Look under `new` for everything that a Literal places under `old`."""
        add(old, new, is_prefix=True)

    @classmethod
    def remove_mapping(cls, uri: str) -> None:
        """Forget the exact and the prefix mapping of a URI, if it has any."""
        remove(uri, is_prefix=False)
        remove(uri, is_prefix=True)

    @classmethod
    def clear(cls) -> None:
        with _lock:
            for table in (_exact, _prefixes, _misses):
                table.clear()
        _notify()

    @classmethod
    def mappings(cls) -> dict[str, str]:
        """A copy of all mappings, exact and prefix."""
        with _lock:
            return {**_prefixes, **_exact}

    @classmethod
    def resolve_remote_path(cls, flyte_uri: str) -> str | None:
        match = find_match(flyte_uri)
        return match.resolved if match else None


def add(source: uris.Location, target: uris.Location, *, is_prefix: bool) -> None:
    check_mapping(source, target)
    source = os.fspath(source)
    if is_prefix and uris.is_local(source) and not source.startswith(("/", "file:")):
        source = uris.absolute(source)  # as local paths stand in Literals
    with _lock:
        (_prefixes if is_prefix else _exact)[source] = os.fspath(target)
    _notify()


def check_mapping(source: object, target: object) -> None:
    if not all(isinstance(side, str | os.PathLike) and side for side in (source, target)):
        raise InvalidArgumentError(f"a mapping needs a URI and a path, not {source!r}, {target!r}")


def remove(source: str, *, is_prefix: bool) -> None:
    with _lock:
        (_prefixes if is_prefix else _exact).pop(source, None)
    _notify()


def tables() -> tuple[dict[str, str], dict[str, str]]:
    """Copies of the exact and the prefix mappings."""
    with _lock:
        return dict(_exact), dict(_prefixes)


def recent_misses() -> dict[str, str]:
    """URIs that failed to resolve and still would, each with where it occurred. Newest first."""
    with _lock:
        misses = reversed(_misses.items())
        return {uri: place for uri, place in misses if not find_match(uri)}


def subscribe(listener: Callable[[], None]) -> Callable[[], None]:
    """Calls `listener` after each change or miss. Returns the function that ends this."""
    _listeners.add(listener)
    return lambda: _listeners.discard(listener)


def _notify() -> None:
    for listener in list(_listeners):
        listener()


def find_match(uri: str) -> Match | None:
    with _lock:
        if uri in _exact:
            return Match(uri, False, _exact[uri])
        matching = [old for old in _prefixes if uris.is_under(uri, old)]
        if not matching:
            return None
        old = max(matching, key=len)
        rest = uri[len(old.removesuffix("/")) :]
        return Match(old, True, _prefixes[old].removesuffix("/") + rest)


def explain_miss(uri: str) -> str:
    if _FLYTE_1_ADDRESS.match(uri):
        return (
            "this is a Flyte 1 server address, not a mapped name: only that server knows the "
            "data's location. Fetch it with FlyteRemote.get, or map it to a copy"
        )
    exact, prefixes = tables()
    for source in exact:
        if source.rstrip("/") == uri.rstrip("/"):
            return f"{source} is mapped, which differs by a trailing slash"
        if uris.is_under(uri, source):
            return f"{source} is mapped exactly; a prefix mapping would cover what is under it"
    if nearest := difflib.get_close_matches(uri, [*exact, *prefixes], n=1):
        return f"the nearest mapping is {nearest[0]}"
    return "add one with %flyte_resolver add URI PATH or RemoteFSPathResolver.add_mapping"


def likely_target(uri: str) -> str | None:
    """For a miss, where the data would be if an exact mapping were a prefix."""
    for source, target in tables()[0].items():
        if uris.is_under(uri, source):
            rest = uri[len(source.removesuffix("/")) :].strip("/")
            return uris.join(target, rest) if rest else target
    return None


def resolve(uri: str, path: Steps = ()) -> str:
    """Where a URI's data is. An unmapped ``flyte://`` is an error, and is remembered."""
    if match := find_match(uri):
        return uris.absolute(match.resolved)
    if not is_abstract(uri):
        return uri
    note_miss(uri, path)
    raise UnresolvedUriError(f"{uri} has no mapping; {explain_miss(uri)}", uri)


def locate(uri: str, path: Steps = ()) -> str:
    """`resolve`, with a local path made absolute."""
    if not uri:
        raise StorageError("the Literal has no URI")
    return uris.absolute(resolve(uri, path))


def is_abstract(uri: str) -> bool:
    return uri.startswith(RemoteFSPathResolver.protocol)


def note_miss(uri: str, path: Steps) -> None:
    with _lock:
        earlier_place = _misses.pop(uri, "")
        _misses[uri] = format_path(path) or earlier_place
        if len(_misses) > _MISSES_KEPT:
            del _misses[next(iter(_misses))]
    _notify()
