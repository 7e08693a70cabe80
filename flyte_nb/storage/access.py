"""What a view may read. The store asks before every read, so no code path can forget to."""

import contextvars
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from urllib.parse import unquote

from flyte_nb.errors import NotFetchedError
from flyte_nb.storage import mappings, settings, uris
from flyte_nb.work.threads import bound

# Answers why a URI must not be read, or None if it may be.
Policy = Callable[[str], str | None]

_policy: contextvars.ContextVar[Policy | None] = contextvars.ContextVar("policy", default=None)
_named_hosts: set[str] = set()


def restricted_to(policy: Policy | None) -> AbstractContextManager[Policy | None]:
    return bound(_policy, policy)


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
    """The policy in a kernel: local paths, and buckets or hosts that the user has named."""
    if uris.is_local(uri) or (uris.protocol_of(uri) == "memory" and "::" not in uri):
        return None
    named = [settings.current().raw_data_prefix, *mappings.targets()]
    host = uris.host_of(uri)
    if "::" not in uri and (host in _named_hosts or host in map(uris.host_of, named)):
        return None
    return f"not read, because you have not named {uris.redacted(host)}; explore with fetch=True"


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
        escapes = "::" in uri or ".." in unquote(uri).replace("\\", "/").split("/")
        if not escapes and any(uris.is_under(uri, prefix) for prefix in self.prefixes):
            return None
        return (
            "not read, because it is remote; "
            "an administrator can list its prefix in FlyteNb.allowed_uri_prefixes"
        )
