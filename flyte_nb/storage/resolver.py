"""Where a URI's data is now, and where a write to it goes."""

import difflib
import os
import re

from flyte_nb.errors import StorageError, UnresolvedUriError
from flyte_nb.paths import Steps
from flyte_nb.storage import access, mappings, misses, settings, store, uris
from flyte_nb.storage.mappings import find_match as find_match
from flyte_nb.storage.mappings import is_abstract as is_abstract

_FLYTE_1_ADDRESS = re.compile(r"flyte://v1/[^/]+/[^/]+/[^/]+")


class RemoteFSPathResolver:
    """Maps ``flyte://`` names, and any URI whose data has moved, to real locations.

    An exact mapping wins, then the longest prefix. All methods are safe in any thread.

    Example:
        >>> fnb.RemoteFSPathResolver.add_prefix_mapping("s3://old/runs", "s3://new/runs")
        >>> fnb.RemoteFSPathResolver.resolve_remote_path("s3://old/runs/a.csv")
        's3://new/runs/a.csv'
    """

    protocol = mappings.ABSTRACT

    @classmethod
    def add_mapping(cls, flyte_uri: str, remote_path: uris.Location) -> None:
        """Map exactly this URI, replacing any earlier mapping of it."""
        mappings.add(flyte_uri, remote_path, is_prefix=False)

    @classmethod
    def add_prefix_mapping(cls, old: uris.Location, new: uris.Location) -> None:
        """Look under `new` for the data that was under `old`. Writes still go to `old`."""
        mappings.add(old, new, is_prefix=True)

    @classmethod
    def remove_mapping(cls, uri: str) -> None:
        """Forget the exact and the prefix mapping of a URI, if it has any."""
        mappings.remove(uri, is_prefix=False)
        mappings.remove(uri, is_prefix=True)

    @classmethod
    def clear(cls) -> None:
        misses.clear()
        mappings.clear()

    @classmethod
    def mappings(cls) -> dict[str, str]:
        """A copy of all mappings, exact and prefix."""
        exact, prefixes = mappings.tables()
        return prefixes | exact

    @classmethod
    def resolve_remote_path(cls, flyte_uri: str) -> str | None:
        match = find_match(flyte_uri)
        return match.resolved if match else None


def whereabouts(uri: str, followed: frozenset[str] = frozenset()) -> str:
    """Follows the mappings, through several moves, unless the data is evidently where it was."""
    match = find_match(uri)
    if match is None or match.source in followed:
        return uri
    moved = whereabouts(uris.absolute(match.resolved), followed | {match.source})
    # Data is often mapped away from a bucket that cannot be reached, so strangers are not asked.
    may_remain = not is_abstract(uri) and (match.is_outdated or not access.named_by_user(uri))
    if may_remain and _is_there(uri) and (match.is_outdated or _is_there(moved) is False):
        return uri
    return moved


def _is_there(uri: str) -> bool | None:
    try:
        return store.exists(uri)
    except StorageError:
        return None


def resolve(uri: str, path: Steps = ()) -> str:
    """Where to read a reference. An unmapped ``flyte://`` is an error. Misses are remembered."""
    found = whereabouts(uri)
    if is_abstract(found):
        misses.note(found, path)
        raise UnresolvedUriError(f"{found} has no mapping; {explain_miss(found)}", found)
    if not uris.is_local(found):
        misses.expect(found, path)
    elif found and not os.path.exists(place := uris.absolute(found)):
        misses.note(place, path)
    return found


def locate(uri: str, path: Steps = ()) -> str:
    """`resolve`, with a local path made absolute."""
    if not uri:
        raise StorageError("the Literal has no URI")
    return uris.absolute(resolve(uri, path))


def destination(location: uris.Location) -> str:
    """Where a write goes: to the place that was named, which only for ``flyte://`` is mapped."""
    uri = os.fspath(location)
    if settings.current().scratch:
        return uris.join(store.new_folder(), uris.name_of(uri))
    if not is_abstract(uri):
        return uris.absolute(uri)
    match = find_match(uri)
    return uris.absolute(match.resolved) if match else resolve(uri)


def explain_miss(uri: str) -> str:
    if _FLYTE_1_ADDRESS.match(uri):
        return (
            "this is a Flyte 1 server address, not a mapped name: only that server knows the "
            "data's location. Fetch it with FlyteRemote.get, or map it to a copy"
        )
    exact, prefixes = mappings.tables()
    for source in exact:
        if source.rstrip("/") == uri.rstrip("/"):
            return f"{source} is mapped, which differs by a trailing slash"
        if uris.is_under(uri, source):
            return f"{source} is mapped exactly; a prefix mapping would cover what is under it"
    if nearest := difflib.get_close_matches(uri, [*exact, *prefixes], n=1):
        return f"the nearest mapping is {nearest[0]}"
    return "add one with %flyte_resolver add URI PATH or RemoteFSPathResolver.add_mapping"
