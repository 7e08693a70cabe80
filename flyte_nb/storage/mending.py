"""The misses that still stand, and the mapping that would fix each where one is evident."""

import collections
import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

from flyte_nb.storage import mappings, misses, settings, uris
from flyte_nb.storage.resolver import explain_miss

_NEIGHBOURS = 200
_FOLDERS_UP = 8

_opened_in: collections.deque[str] = collections.deque(maxlen=4)


class Remedy(NamedTuple):
    source: str
    target: str
    is_prefix: bool


class Miss(NamedTuple):
    uri: str
    place: str
    why: str
    remedy: Remedy | None


def note_opened(uri: str) -> None:
    """Data that has moved is often near the literal file that refers to it."""
    if uris.is_local(uri) and uris.parent_of(uri) not in _opened_in:
        _opened_in.append(uris.parent_of(uri))


def standing_misses() -> list[Miss]:
    """Newest first. Only the local disk is looked at."""
    return [_examined(uri, place) for uri, place in misses.noted().items() if _stands(uri)]


def _stands(uri: str) -> bool:
    """If a mapping leads to nothing in a bucket, the next read notes that as a miss of its own."""
    match = mappings.find_match(uri)
    places = [uri, match.resolved] if match else [uri]
    is_mapped_away = match is not None and not uris.is_local(match.resolved)
    return not (is_mapped_away or any(uris.is_local(p) and os.path.exists(p) for p in places))


def _examined(uri: str, place: str) -> Miss:
    if match := mappings.find_match(uri):
        return Miss(uri, place, f"it is mapped to {match.resolved}, where nothing is stored", None)
    if mappings.is_abstract(uri):
        return Miss(uri, place, explain_miss(uri), _widened(uri))
    remedy = _moved(uri)
    why = "nothing is stored there"
    if remedy:
        why += f"; {uris.redacted(remedy.source)} seems to have moved to {remedy.target}"
    return Miss(uri, place, why, remedy)


def _widened(uri: str) -> Remedy | None:
    """Where the data would be if an exact mapping were a prefix."""
    for source, target in mappings.tables()[0].items():
        if uris.is_under(uri, source):
            rest = uri[len(source.removesuffix("/")) :].strip("/")
            return Remedy(uri, uris.join(target, rest) if rest else target, is_prefix=False)
    return None


def _moved(uri: str) -> Remedy | None:
    """The longest end of the URI that exists under a likely folder, if under only one."""
    folders = set(_likely_folders(uri))
    for old in reversed(list(uris.lineage(uri.rstrip("/")))[1:]):
        rest = uri[len(old) :].rstrip("/")
        # A file's bare name, such as data.csv, proves nothing; the store's random ones do.
        is_telling = rest.count("/") > 1 or len(rest) > 32
        if not is_telling or old.endswith((":", "/")) or not old:
            continue
        if found := [folder for folder in folders if os.path.exists(folder + rest)]:
            return Remedy(old, found[0], is_prefix=True) if len(found) == 1 else None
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
