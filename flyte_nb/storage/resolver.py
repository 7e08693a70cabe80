"""Where a URI's data is now, which references are missing, and the file that keeps mappings."""

import collections
import difflib
import itertools
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from flyte_nb.errors import InvalidArgumentError, StorageError, UnresolvedUriError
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


def current_location(uri: str, followed: frozenset[str] = frozenset()) -> str:
    """Follows the mappings, through several moves, unless the data is evidently where it was."""
    match = find_match(uri)
    if match is None or match.source in followed:
        return uri
    moved = current_location(uris.absolute(match.resolved), followed | {match.source})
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
    found = current_location(uri)
    if is_abstract(found):
        misses.note(found, path, uri)
        raise UnresolvedUriError(f"{found} has no mapping; {explain_miss(found)}", found)
    if not uris.is_local(found):
        misses.expect(found, path, uri)
    elif found and not os.path.exists(place := uris.absolute(found)):
        misses.note(place, path, uri if found != uri else "")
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


_NEIGHBOURS = 200
_FOLDERS_UP = 8

_opened_in: collections.deque[str] = collections.deque(maxlen=4)


class Suggestion(NamedTuple):
    source: str
    target: str
    is_prefix: bool


class MissingReference(NamedTuple):
    uri: str
    place: str
    why: str
    remedy: Suggestion | None


def note_opened(uri: str) -> None:
    """Data that has moved is often near the literal file that refers to it."""
    if uris.is_local(uri) and uris.parent_of(uri) not in _opened_in:
        _opened_in.append(uris.parent_of(uri))


def unresolved_misses() -> list[MissingReference]:
    """Newest first. Only the local disk is looked at."""
    noted = misses.noted().items()
    return [_examined(uri, miss.place) for uri, miss in noted if _stands(uri, miss.asked)]


def _stands(uri: str, asked: str) -> bool:
    """If a mapping leads to nothing in a bucket, the next read notes that as a miss of its own."""
    if uris.absolute(uri) not in _moves(asked):  # the mapping that led here has been changed
        return False
    places = _moves(uri)
    is_mapped_away = len(places) > 1 and not uris.is_local(places[-1])
    return not (is_mapped_away or any(uris.is_local(p) and os.path.exists(p) for p in places))


def _moves(uri: str) -> list[str]:
    """A URI, and each place to which the mappings lead from it."""
    places, followed = [uris.absolute(uri)], set()
    while (match := find_match(places[-1])) and match.source not in followed:
        followed.add(match.source)
        places.append(uris.absolute(match.resolved))
    return places


def _examined(uri: str, place: str) -> MissingReference:
    if match := mappings.find_match(uri):
        return MissingReference(
            uri, place, f"it is mapped to {match.resolved}, where nothing is stored", None
        )
    if mappings.is_abstract(uri):
        return MissingReference(uri, place, explain_miss(uri), _widened(uri))
    remedy = _moved(uri)
    why = "nothing is stored there"
    if remedy:
        why += f"; {uris.redacted(remedy.source)} seems to have moved to {remedy.target}"
    return MissingReference(uri, place, why, remedy)


def _widened(uri: str) -> Suggestion | None:
    """Where the data would be if an exact mapping were a prefix."""
    for source, target in mappings.tables()[0].items():
        if uris.is_under(uri, source):
            rest = uri[len(source.removesuffix("/")) :].strip("/")
            return Suggestion(uri, uris.join(target, rest) if rest else target, is_prefix=False)
    return None


def _moved(uri: str) -> Suggestion | None:
    """The longest end of the URI that exists under a likely folder, if under only one."""
    folders = set(_likely_folders(uri))
    for old in reversed(list(uris.lineage(uri.rstrip("/")))[1:]):
        rest = uri[len(old) :].rstrip("/")
        # A file's bare name, such as data.csv, proves nothing; the store's random ones do.
        is_telling = rest.count("/") > 1 or len(rest) > 32
        if not is_telling or old.endswith((":", "/")) or not old:
            continue
        if found := [folder for folder in folders if os.path.exists(folder + rest)]:
            return Suggestion(old, found[0], is_prefix=True) if len(found) == 1 else None
    return None


def _likely_folders(uri: str) -> Iterator[str]:
    starts = [*_opened_in, uris.absolute("."), settings.current().raw_data_prefix]
    near = [*starts, *mappings.targets()[-_FOLDERS_UP:], uri]
    for start in filter(uris.is_local, near):
        existing = filter(os.path.isdir, uris.lineage(uris.absolute(start)))
        for height, folder in enumerate(itertools.islice(existing, _FOLDERS_UP)):
            yield folder
            if height == 0:
                yield from _subfolders(folder)


def _subfolders(folder: str) -> list[str]:
    _, names, _ = next(os.walk(folder), ("", [], []))
    return [uris.join(folder, name) for name in names[:_NEIGHBOURS]]


VERSION = 1


def export_mappings() -> str:
    exact, prefixes = mappings.tables()
    return json.dumps({"version": VERSION, "exact": exact, "prefix": prefixes}, indent=2) + "\n"


def import_mappings(text: str) -> int:
    """Adds an export's mappings, or a plain object of exact ones by URI: all of them or none."""
    try:
        document = json.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise InvalidArgumentError(f"this is not JSON: {error}") from None
    if isinstance(document, dict) and document and all("://" in key for key in document):
        document = {"exact": document}
    keys = document.keys() - {"version"} if isinstance(document, dict) else None
    if not keys or keys - {"exact", "prefix"}:
        raise InvalidArgumentError(
            "this JSON holds no mappings; expected what Export writes, or an object such as "
            '{"flyte://data/name": "path"}'
        )
    if document.get("version", VERSION) != VERSION:
        raise InvalidArgumentError(f"expected mappings of version {VERSION}, as Export writes them")
    exact, prefixes = document.get("exact", {}), document.get("prefix", {})
    if not (isinstance(exact, dict) and isinstance(prefixes, dict)):
        raise InvalidArgumentError('"exact" and "prefix" must each map URIs to paths')
    for source, target in (*exact.items(), *prefixes.items()):
        mappings.check(source, target)
    for source, target in exact.items():
        mappings.add(source, target, is_prefix=False)
    for source, target in prefixes.items():
        mappings.add(source, target, is_prefix=True)
    return len(exact) + len(prefixes)
