"""The process-wide table of mappings, as text. Nothing here touches storage."""

import difflib
import os
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.storage import uris

ABSTRACT = "flyte://"


_BROKEN_SCHEME = re.compile(r"(flyte|s3|gs|gcs|abfss?|az|https?)(?::/?(?!/)|;?//)(.*)", re.DOTALL)


@dataclass
class _Mapping:
    source: str
    target: str
    # Under `source`: what has been written since, with its folders, and later mappings' targets.
    written: set[str] = field(default_factory=set)
    arrivals: set[str] = field(default_factory=set)


class Match(NamedTuple):
    source: str
    is_prefix: bool
    resolved: str
    is_outdated: bool  # newer data than the mapping has been put at the URI itself


_table: dict[tuple[str, bool], _Mapping] = {}
_listeners: set[Callable[[], None]] = set()
_lock = threading.RLock()


def is_abstract(uri: str) -> bool:
    return uri.startswith(ABSTRACT)


def check(source: uris.Location, target: uris.Location) -> None:
    if not all(isinstance(side, str | os.PathLike) and side for side in (source, target)):
        raise InvalidArgumentError(f"a mapping needs a URI and a path, not {source!r}, {target!r}")
    for side in (source, target):
        uris.check_scheme(os.fspath(side))


def add(source: uris.Location, target: uris.Location, *, is_prefix: bool) -> None:
    check(source, target)
    new, key = _Mapping(_anchored(source), _anchored(target)), _key(source, is_prefix)
    with _lock:
        if key in _table and uris.absolute(_table[key].target) == uris.absolute(target):
            return  # its cell was run again, which says nothing about what was written since
        arrival = _key(target, is_prefix)[0]
        for earlier in _covering(arrival):
            earlier.arrivals.add(arrival)
        _table.pop(key, None)
        _table[key] = new
    notify()


def _anchored(location: uris.Location) -> str:
    path = os.fspath(location)
    return uris.absolute(path) if uris.is_relative(path) else path


def _key(source: uris.Location, is_prefix: bool) -> tuple[str, bool]:
    place = uris.absolute(source)
    return place.removesuffix("/") if is_prefix else place, is_prefix


def remove(source: uris.Location, *, is_prefix: bool) -> bool:
    """Whether there was such a mapping."""
    with _lock:
        removed = _table.pop(_key(source, is_prefix), None)
    notify()
    return removed is not None


def target_of(source: uris.Location, *, is_prefix: bool) -> str | None:
    mapping = _table.get(_key(source, is_prefix))
    return mapping.target if mapping else None


def is_same_source(a: uris.Location, b: uris.Location, *, is_prefix: bool) -> bool:
    return _key(a, is_prefix) == _key(b, is_prefix)


def clear() -> None:
    with _lock:
        _table.clear()
    notify()


def tables() -> tuple[dict[str, str], dict[str, str]]:
    """Copies of the exact and the prefix mappings."""
    with _lock:
        exact, prefixes = (
            {m.source: m.target for (_, is_prefix), m in _table.items() if is_prefix == wanted}
            for wanted in (False, True)
        )
    return exact, prefixes


def targets() -> list[str]:
    with _lock:
        return [mapping.target for mapping in _table.values()]


def find_match(uri: str) -> Match | None:
    """An exact mapping wins, then the longest prefix."""
    if not (_table and uri):
        return None
    place = uris.absolute(uri)
    with _lock:
        for source, is_prefix in _keys_for(place):
            if mapping := _table.get((source, is_prefix)):
                target = mapping.target.removesuffix("/") if is_prefix else mapping.target
                is_outdated = place.rstrip("/") in mapping.written or any(
                    folder in mapping.arrivals for folder in uris.lineage(place)
                )
                return Match(mapping.source, is_prefix, target + place[len(source) :], is_outdated)
    return None


def _keys_for(place: str) -> list[tuple[str, bool]]:
    return [(place, False), *((prefix, True) for prefix in uris.lineage(place))]


def _covering(place: str) -> list[_Mapping]:
    return [_table[key] for key in _keys_for(place) if key in _table]


def note_written(uri: str) -> None:
    """A mapping says where data went that existed when it was made, and this is newer."""
    with _lock:
        for place in uris.lineage(uris.absolute(uri)) if _table else ():
            for mapping in _covering(place):
                mapping.written.add(place)


def subscribe(listener: Callable[[], None]) -> None:
    """Calls `listener` after each change or miss."""
    _listeners.add(listener)


def notify() -> None:
    for listener in list(_listeners):
        listener()


class Typo(NamedTuple):
    field: str  # "source" or "target"
    message: str


def find_typo(source: str, target: str) -> Typo | None:
    """What is surely mistyped in a mapping, for the places where a person types one."""
    for side, text in (("source", source), ("target", target)):
        if message := _malformed(text, is_target=side == "target"):
            return Typo(side, message)
    if uris.absolute(source).rstrip("/") == uris.absolute(target).rstrip("/"):
        return Typo("target", "this is the URI itself; give the place where its data is now")
    if uris.is_local(source) and is_abstract(target) and not find_match(target):
        return Typo("source", "the flyte:// name comes first, and then where its data is")
    return None


def _malformed(text: str, *, is_target: bool) -> str | None:
    protocol = uris.protocol_of(text)
    if not text.strip():
        return "a URI or a path is needed"
    if text[0] == text[-1] and text[0] in "'\"":
        return "leave out the quotes"
    if protocol == "file" and (broken := _BROKEN_SCHEME.fullmatch(text)):
        return f"write {broken[1]}://{broken[2]}"
    if is_target and text.endswith("://") and protocol != "memory":
        return f"a bucket or a name must follow {text}"
    known = uris.known_protocols()
    # Data is often mapped away from a store that cannot be read here.
    meant = difflib.get_close_matches(protocol, known if is_target else ["flyte"], n=1)
    if protocol not in known and (meant or is_target):
        return f"{protocol}:// is unknown" + "".join(f"; write {name}://" for name in meant)
    return None
