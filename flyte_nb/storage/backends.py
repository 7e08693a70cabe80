"""fsspec filesystems with the user's options, and their failures as short errors."""

import functools
import pkgutil
import re
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from flyte_nb.errors import (
    AccessDeniedError,
    FlyteNbError,
    MissingDataError,
    NotFetchedError,
    StorageError,
)
from flyte_nb.storage import access, patience, uris
from flyte_nb.storage.store_options import family_of, options_for, secrets
from flyte_nb.work.threads import result_of

T = TypeVar("T")
FileSystem = Any

# By family: the extra to install, and the filesystem that it brings.
_STORES = {
    "s3": ("s3", "s3fs:S3FileSystem"),
    "gs": ("gcs", "gcsfs:GCSFileSystem"),
    "abfs": ("azure", "adlfs:AzureBlobFileSystem"),
}
# gcsfs would take `take#2` for a generation of `take`, but those have 16 digits.
_NUMBERED_NAME = re.compile(r"#\d{1,15}$")
_MOST_BYTES_SKIPPED = 64 * 2**20


def filesystem(uri: str, **overrides: Any) -> tuple[FileSystem, str]:
    import fsspec

    if uris.is_warehouse(uri):
        raise StorageError(
            f"{uris.redacted(uri)} is a table in a warehouse, which is not stored as files; "
            "convert it from or to pandas or Arrow"
        )
    if uris.is_local(uri):  # not through fsspec's URL syntax, in which `::` has a meaning
        return fsspec.filesystem("file"), uris.absolute(uri)
    # A cached listing would hide what a run has written since.
    options = {"use_listings_cache": False, **options_for(uri), **overrides}
    family = family_of(uri)
    if family == "https":
        # A redirect could lead a view to any host.
        options |= {"allow_redirects": False} if access.is_restricted() else {}
        options["raise_for_status"] = _check_status
    if family not in _STORES:
        found: tuple[FileSystem, str] = fsspec.core.url_to_fs(uri, **options)
        return found
    # Not through fsspec's registry: importing flyte puts its own classes there, with other options.
    extra, class_name = _STORES[family]
    try:
        cls = pkgutil.resolve_name(class_name)
    except ImportError:
        advice = f"install flyte-nb with its {extra} extra, flyte-nb[{extra}]"
        raise StorageError(f"cannot open {uris.redacted(uri)}: {advice}") from None
    in_uri = {} if family == "gs" and _NUMBERED_NAME.search(uri) else cls._get_kwargs_from_urls(uri)
    return cls(**in_uri | options), cls._strip_protocol(uri)


async def _check_status(response: Any) -> None:
    """fsspec takes a redirect for the file itself, and every failure for a missing file."""
    status = f"HTTP {response.status} {response.reason}"
    if response.status in (404, 410):
        raise FileNotFoundError(status)
    if response.status in (401, 403, 407):
        raise PermissionError(status)
    if response.status >= 400 and response.status != 416:  # that is the end of the file
        raise OSError(f"the server {'failed' if response.status >= 500 else 'refused'}: {status}")
    if 300 <= response.status < 400:
        raise NotFetchedError(
            f"not read, because {uris.redacted(str(response.url))} redirects to "
            f"{uris.redacted(response.headers.get('Location', 'nowhere'))[:200]}, "
            "and a view follows no redirects; explore with fetch=True"
        )


def read_with(uri: str, action: Callable[[FileSystem, str], T]) -> T:
    """Run a read. Public S3 data is tried anonymously when there are no credentials at all."""
    access.check(uri)
    with reaching(uri):
        try:
            return _perform(uri, action)
        except Exception as error:
            if type(error).__name__ != "NoCredentialsError":
                raise
        return _perform(uri, action, anon=True)


def _perform(uri: str, action: Callable[[FileSystem, str], T], **overrides: Any) -> T:
    request = functools.partial(action, *filesystem(uri, **overrides))
    return request() if uris.is_local(uri) else patience.awaited(request)


def run_request(fs: FileSystem, request: Coroutine[Any, Any, T]) -> T:
    """Runs it on the filesystem's own loop."""
    import asyncio

    answer = asyncio.run_coroutine_threadsafe(request, fs.loop)
    try:
        return result_of(answer)
    finally:
        answer.cancel()  # after an interrupt, the download would go on


async def get_web_range(fs: FileSystem, url: str, start: int, end: int) -> bytes:
    """A web server may answer with the whole file, which fsspec would take for the range."""
    asked = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    options = {**fs.kwargs, "headers": {**fs.kwargs.get("headers", {}), **asked}}
    session = await fs.set_session()
    async with session.get(fs.encode_url(url), **options) as response:
        if response.status == 416:
            return b""
        unwanted = 0 if response.status == 206 else start
        if unwanted > _MOST_BYTES_SKIPPED:
            raise OSError("its server sends only whole files; download it first")
        data = bytearray()
        while len(data) < end - start and (chunk := await response.content.readany()):
            data += chunk[unwanted:]
            unwanted = max(0, unwanted - len(chunk))
        return bytes(data[: end - start])


@contextmanager
def reaching(uri: str, verb: str = "read") -> Iterator[None]:
    """Turns any store's failures, which share no base class, into ours."""
    try:
        yield
    except FlyteNbError:
        raise
    except Exception as error:
        raise _translated(error, uri, verb) from None


def _translated(error: Exception, uri: str, verb: str) -> StorageError:
    shown = uris.redacted(uri)
    if isinstance(error, FileNotFoundError) and family_of(uri) == "https":
        error = error.__cause__ if isinstance(error.__cause__, Exception) else error
    if isinstance(error, StorageError):
        return error
    if isinstance(error, FileNotFoundError):
        missing = "it does not exist" if verb == "read" else "its bucket or folder is missing"
        return MissingDataError(f"cannot {verb} {shown}: {missing}", uri)
    if _is_denial(error):
        return AccessDeniedError(f"cannot {verb} {shown}: access denied")
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    for secret in secrets():
        reason = reason.replace(secret, "…")
    return StorageError(f"cannot {verb} {shown}: {uris.redacted(reason.splitlines()[0])[:200]}")


def _is_denial(error: Exception) -> bool:
    """Azure's errors and those of gcsfs have a status, except that gcsfs spells out a 403."""
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    is_spelled_out = type(error) is OSError and str(error).startswith("Forbidden")
    return isinstance(error, PermissionError) or status in (401, 403) or is_spelled_out
