"""What the readers of both SDKs' clients share."""

import datetime as dt
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from flyte_nb.errors import AccessDeniedError, FlyteNbError, MissingDataError, StorageError
from flyte_nb.handles.file import File
from flyte_nb.runs.records import Status
from flyte_nb.storage import access, store, transfer, uris
from flyte_nb.storage.access import Reach
from flyte_nb.storage.filesystems import read_with
from flyte_nb.wire.pb import ErrorDocument

T = TypeVar("T")

_CACHE_HIT = 2
_STATUSES: dict[str, Status] = {
    "succeeded": "succeeded",
    "recovered": "succeeded",
    "failing": "failed",
    "failed": "failed",
    "retryable failed": "failed",
    "timed out": "failed",
}
_ERRORS = {
    MissingDataError: ("NOT_FOUND", "FlyteEntityNotExist"),
    AccessDeniedError: ("PERMISSION_DENIED", "UNAUTHENTICATED", "FlyteAuthentication"),
}


class Downloads:
    """Where a run's reports and logs are kept once fetched: a signed link expires, a pod goes."""

    def __init__(self) -> None:
        self._folder = transfer.scratch_path("downloads")

    @property
    def reach(self) -> Reach:
        return Reach(has_buckets=True).including([self._folder])

    def keep(self, name: str, data: bytes) -> File:
        path = uris.join(self._folder, os.urandom(8).hex(), name)
        store.write_bytes(path, data)
        return File(path, format="html" if name.endswith(".html") else "")


class Address(NamedTuple):
    """A project or domain of None is the client's default."""

    project: str | None
    domain: str | None
    name: str


@contextmanager
def asking(what: str) -> Iterator[None]:
    """Turns a client's failures into ours."""
    try:
        yield
    except FlyteNbError:
        raise
    except Exception as error:
        cause: Any = error.__cause__ if hasattr(error.__cause__, "details") else error
        code, details = getattr(cause, "code", None), getattr(cause, "details", None)
        said = f"{type(error).__name__} {getattr(code() if callable(code) else code, 'name', '')}"
        kinds = (kind for kind, signs in _ERRORS.items() if any(sign in said for sign in signs))
        reason = str(details() if callable(details) else error).strip() or type(error).__name__
        message = f"cannot get {what}: {uris.redacted(reason.splitlines()[0])[:300]}"
        raise next(kinds, StorageError)(message) from None


def pages(ask: Callable[[str], Any], field: str) -> Iterator[Any]:
    """The items of every page. `ask` takes a token."""
    token, seen = "", set[str]()
    while token not in seen:
        seen.add(token)
        page = ask(token)
        yield from getattr(page, field)
        token = page.token
    if token:
        raise StorageError("the control plane sent the same page twice")


def phase_of(message: Any) -> str | None:
    """A message's ``phase`` in plain words."""
    value = message.DESCRIPTOR.fields_by_name["phase"].enum_type.values_by_number.get(message.phase)
    if not (value and message.phase):
        return None
    return str(value.name).removeprefix("ACTION_PHASE_").replace("_", " ").lower()


def status_of(message: Any) -> Status:
    return _STATUSES.get(phase_of(message) or "", "unfinished")


def is_reused(message: Any, cache_status: int) -> bool:
    return cache_status == _CACHE_HIT or phase_of(message) == "recovered"


def time_of(message: Any, field: str) -> dt.datetime | None:
    stamp = getattr(message, field)
    return stamp.ToDatetime(dt.UTC) if stamp.seconds else None


def error_document(error: Any) -> ErrorDocument:
    """From either generation's account, whose ``kind`` is what a document calls the origin."""
    document = ErrorDocument()
    document.error.code = getattr(error, "code", "")  # an older flyteidl2 has none
    document.error.message = error.message
    document.error.origin = error.kind
    return document


def following(read: Callable[[str], T], uri: str) -> T:
    """Read where the user's own control plane points, which a view may do too."""
    with access.restricted_to(None):
        return read(uri)


def download(url: str) -> bytes:
    """In one GET: a link that is signed for it refuses a HEAD."""
    return following(lambda uri: read_with(uri, lambda fs, path: bytes(fs.cat_file(path))), url)
