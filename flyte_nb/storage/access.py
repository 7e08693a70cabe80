"""Read policies. The store asks before every read, so no code path can forget to."""

import contextvars
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from flyte_nb.concurrency.threads import bound
from flyte_nb.errors import NotFetchedError, mismatch
from flyte_nb.storage import mappings, settings, uris

# Answers why a URI must not be read, or None if it may be.
Policy = Callable[[str], str | None]

_policy: contextvars.ContextVar[Policy | None] = contextvars.ContextVar("policy", default=None)
_named_hosts: set[str] = set()
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "abfs", "abfss", "az", "memory")


def restricted_to(policy: Policy | None) -> AbstractContextManager[Policy | None]:
    return bound(_policy, policy)


def restricted_by_default(policy: Policy | None) -> AbstractContextManager[Policy | None]:
    """Like `restricted_to`, but a policy that is already in force stays."""
    return restricted_to(_policy.get() or policy)


def is_restricted() -> bool:
    return _policy.get() is not None


def check(uri: str) -> None:
    policy = _policy.get()
    if policy and (reason := policy(uri)):
        raise NotFetchedError(reason)


def note_named(uri: str) -> None:
    """The user has named this location, so views may read its bucket or host."""
    if not uris.is_local(uri):
        _named_hosts.add(uris.host_of(uri))


def named_by_user(uri: str) -> str | None:
    """For the user's own values: local paths, and buckets or hosts that the user has named."""
    if uris.is_local(uri) or (uris.protocol_of(uri) == "memory" and "::" not in uri):
        return None
    named = [settings.current().raw_data_prefix, *mappings.targets()]
    host = uris.host_of(uri)
    if "::" not in uri and (host in _named_hosts or host in map(uris.host_of, named)):
        return None
    return _not_named(host)


def _not_named(place: str) -> str:
    return f"not read, because you have not named {uris.redacted(place)}; explore with fetch=True"


@dataclass(frozen=True)
class Reach:
    """The policy for a run or a literal file, which anyone may have written.

    The targets of mappings are always within it, since the user has named them.
    """

    places: frozenset[str] = frozenset()
    has_store: bool = False
    has_buckets: bool = False

    @classmethod
    def around(cls, uri: str) -> "Reach":
        """What Flyte's own files may refer to: from a bucket, buckets; locally, the store."""
        if uris.is_local(uri):
            return cls(has_store=True).including([settings.current().raw_data_prefix])
        return cls(has_buckets=True).including([uris.host_of(uri)])

    def including(self, places: uris.Location | Iterable[uris.Location]) -> "Reach":
        several = isinstance(places, Iterable) and not isinstance(places, str | os.PathLike)
        named: list[Any] = list(places) if several else [places]  # type: ignore[arg-type]
        for place in named:
            if not isinstance(place, str | os.PathLike) or place == "":
                raise mismatch("paths or URIs to include", place)
        return replace(self, places=self.places.union(map(_canonical, named)))

    def including_beneath(self, folder: str, places: Iterable[str]) -> "Reach":
        """For places that came with a run: one that is a link leads no further than `folder`."""
        top, start = _canonical(folder), len(folder.rstrip("/"))
        return replace(self, places=self.places.union(top + place[start:] for place in places))

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(
            self.places | other.places,
            self.has_store or other.has_store,
            self.has_buckets or other.has_buckets,
        )

    def __call__(self, uri: str) -> str | None:
        if "\0" in uri or (not uris.is_local(uri) and _escapes(uri)):
            return _not_named(uri)
        if self.has_buckets and uris.protocol_of(uri) in _OBJECT_STORES:
            return None
        above = set(uris.lineage(_canonical(uri)))
        stores = [settings.current().raw_data_prefix] if self.has_store else []
        named = map(_canonical, [*stores, *mappings.targets()])
        if above.isdisjoint(self.places) and above.isdisjoint(named):
            return _not_named(uri if uris.is_local(uri) else uris.host_of(uri))
        return None


def _canonical(place: uris.Location) -> str:
    return uris.real(getattr(place, "uri", place)).rstrip("/")


def _escapes(remote: str) -> bool:
    """Whether it may lead elsewhere than its start says."""
    return "::" in remote or ".." in unquote(remote).replace("\\", "/").split("/")


@dataclass(frozen=True)
class Allowlist:
    """The policy in the Jupyter server, where a literal file is untrusted input."""

    folders: Sequence[str]
    prefixes: Sequence[str]

    def __call__(self, uri: str) -> str | None:
        if uris.is_local(uri):
            real = uris.real(uri) if "\0" not in uri else ""
            if any(uris.is_under(real, uris.real(folder)) for folder in self.folders):
                return None
            return (
                "not read, because it is outside the server's root; "
                "an administrator can list its folder in FlyteNb.allowed_folders"
            )
        if not _escapes(uri) and any(uris.is_under(uri, prefix) for prefix in self.prefixes):
            return None
        return (
            "not read, because it is remote; "
            "an administrator can list its prefix in FlyteNb.allowed_uri_prefixes"
        )
