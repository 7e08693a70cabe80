"""fsspec filesystems with the user's options, and their failures as short errors."""

import functools
import pkgutil
import re
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from flyte_nb.concurrency.threads import result_of
from flyte_nb.errors import (
    AccessDeniedError,
    FlyteNbError,
    InvalidArgumentError,
    MissingDataError,
    NotFetchedError,
    StorageError,
)
from flyte_nb.storage import access, sdk_settings, settings, timeouts, uris

_SAME_PROTOCOL = {"s3a": "s3", "gcs": "gs", "http": "https", "abfss": "abfs", "az": "abfs"}
# A notebook user would rather hear of a dead endpoint than wait out botocore's retries.
_S3_CLIENT = {"connect_timeout": 5, "retries": {"max_attempts": 1}, "max_pool_connections": 64}
_S3_CLIENT["user_agent"] = "flyte-nb"  # botocore would spell out its own twice for each request

_TAKE_NO_FLAT_OPTIONS = ("file", "local", "memory", "https", *uris.WAREHOUSES)
_OPTION_NAMES = {
    "s3": "anon client_kwargs config_kwargs default_block_size default_cache_type endpoint_url "
    "default_fill_cache key max_concurrency profile requester_pays s3_additional_kwargs secret "
    "session token use_ssl version_aware cache_regions",
    "gs": "access block_size cache_timeout check_connection consistency default_location project "
    "endpoint_url requester_pays requests_timeout session_kwargs timeout token version_aware",
    "abfs": "account_host account_key account_name anon blocksize client_id client_secret timeout "
    "connection_string connection_timeout credential default_cache_type default_fill_cache "
    "location_mode max_concurrency read_timeout request_session sas_token tenant_id version_aware",
}
_FSSPEC_NAMES = {"skip_instance_cache", "use_listings_cache", "listings_expiry_time", "max_paths"}
_AZURE_ACCOUNT = re.compile(r"\w+://[^/@]+@([^/.]+)\.(?:dfs|blob)\.")


def family_of(uri: str) -> str:
    return _family(uris.protocol_of(uri))


def _family(protocol: str) -> str:
    return _SAME_PROTOCOL.get(protocol, protocol)


def is_store(protocol: str) -> bool:
    """Whether it is one that we know to hold plain files."""
    return _family(protocol) in (*_STORES, "file", "local", "memory", "https")


def options_for(uri: str) -> dict[str, Any]:
    """The options that reach a URI: flat ones if they are its store's, then its protocol's."""
    family, given = family_of(uri), settings.current().storage_options
    flat = {name: value for name, value in given.items() if not _names_a_protocol(name)}
    own = [value for name, value in given.items() if name not in flat and _family(name) == family]
    options = flat if flat and _owns(family, set(flat) - _FSSPEC_NAMES, has_own=bool(own)) else {}
    for more in own:
        options.update(more if isinstance(more, Mapping) else {})
    if family == "s3":
        options = sdk_settings.for_s3(options)
        options["config_kwargs"] = {**_S3_CLIENT, **options["config_kwargs"]}
    elif family == "abfs":
        in_uri = {"account_name": named[1]} if (named := _AZURE_ACCOUNT.match(uri)) else {}
        options = sdk_settings.for_azure(in_uri | options)
    for stated in (options, options.get("client_kwargs") or {}):
        uris.check_scheme(str(stated.get("endpoint_url")))
    return options


def _names_a_protocol(name: str) -> bool:
    return name in _SAME_PROTOCOL or name in uris.known_protocols()


def _owns(family: str, names: set[str], *, has_own: bool) -> bool:
    """Whether flat options are this store's. They may be credentials, which no other may get."""
    if family in _TAKE_NO_FLAT_OPTIONS:
        return False
    if (home := family_of(settings.current().raw_data_prefix)) not in _TAKE_NO_FLAT_OPTIONS:
        return family == home
    shares = {store: names & set(known.split()) for store, known in _OPTION_NAMES.items()}
    if "key" not in names:  # S3's token comes with a key
        shares["s3"].discard("token")
    fitting = [store for store, shared in shares.items() if shared == names]
    if family not in shares:
        return not fitting
    likely = fitting or [store for store, shared in shares.items() if shared]
    if family not in likely or len(likely) == 1:
        return family in likely
    # Of the names that stores share, only the endpoint does harm in the wrong one: it is S3's.
    if fitting and (family == "s3" or "endpoint_url" not in names):
        return True
    if has_own:
        return False
    raise InvalidArgumentError(
        f"the storage_options {', '.join(sorted(names))} could be meant for {' or '.join(likely)}; "
        f"give them by protocol, as in {{'{likely[0]}': {{...}}, '{likely[1]}': {{...}}}}"
    )


def secrets(options: Mapping[str, Any] | None = None) -> Iterator[str]:
    """The texts among the options that no message may show."""
    if options is None:
        yield from (secret for secret in sdk_settings.secrets() if len(secret) > 3)
        options = settings.current().storage_options
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from secrets(value)
        elif isinstance(value, str) and len(value) > 3 and key != "endpoint_url":
            yield value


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
MOST_BYTES_SKIPPED = 64 * 2**20
# The errors of the stores' clients for a login that is missing or has run out, and S3's codes.
_LOGIN_FAILURES = {
    *("NoCredentialsError", "PartialCredentialsError", "CredentialRetrievalError"),
    *("SSOError", "TokenRetrievalError", "LoginError", "RefreshError", "ClientAuthenticationError"),
    *("ExpiredToken", "InvalidToken", "TokenRefreshRequired"),
}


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
    with storage_errors(uri):
        try:
            return _perform(uri, action)
        except Exception as error:
            if type(error).__name__ != "NoCredentialsError":
                raise
        return _perform(uri, action, anon=True)


def _perform(uri: str, action: Callable[[FileSystem, str], T], **overrides: Any) -> T:
    request = functools.partial(action, *filesystem(uri, **overrides))
    return request() if uris.is_local(uri) else timeouts.within_deadline(request)


def run_request(fs: FileSystem, request: Coroutine[Any, Any, T]) -> T:
    """Runs it on the filesystem's own loop."""
    import asyncio

    answer = asyncio.run_coroutine_threadsafe(request, fs.loop)
    try:
        return result_of(answer)
    finally:
        answer.cancel()  # after an interrupt, the download would go on


async def _ask_for_range(fs: FileSystem, url: str, start: int, end: int) -> Any:
    asked = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    options = {**fs.kwargs, "headers": {**fs.kwargs.get("headers", {}), **asked}}
    session = await fs.set_session()
    return await session.get(fs.encode_url(url), **options)


def sends_ranges(url: str) -> bool:
    async def ask(fs: FileSystem, path: str) -> bool:
        async with await _ask_for_range(fs, path, 0, 1) as response:
            return bool(response.status == 206)

    return read_with(url, lambda fs, path: run_request(fs, ask(fs, path)))


async def get_web_range(fs: FileSystem, url: str, start: int, end: int) -> bytes:
    """A web server may answer with the whole file, which fsspec would take for the range."""
    async with await _ask_for_range(fs, url, start, end) as response:
        if response.status == 416:
            return b""
        unwanted = 0 if response.status == 206 else start
        if unwanted > MOST_BYTES_SKIPPED:
            raise OSError("its server sends only whole files; download it first")
        data = bytearray()
        while len(data) < end - start and (chunk := await response.content.readany()):
            data += chunk[unwanted:]
            unwanted = max(0, unwanted - len(chunk))
        return bytes(data[: end - start])


@contextmanager
def storage_errors(uri: str, verb: str = "read") -> Iterator[None]:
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
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    for secret in secrets():
        reason = reason.replace(secret, "…")
    reason = uris.redacted(reason.splitlines()[0])[:200]
    if not _is_denial(error):
        return StorageError(f"cannot {verb} {shown}: {reason}")
    adds_nothing = re.fullmatch(r"(?i)(access ?|permission )denied\.?|forbidden", reason)
    cause = "" if adds_nothing else f" ({reason})"
    return AccessDeniedError(f"cannot {verb} {shown}: access denied{cause}")


def _is_denial(error: Exception) -> bool:
    """Azure's errors and those of gcsfs have a status, except that gcsfs spells out a 403."""
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    is_spelled_out = type(error) is OSError and str(error).startswith("Forbidden")
    names = {s3_code_of(error), *(cls.__name__ for cls in type(error).__mro__)}
    is_refused = isinstance(error, PermissionError) or status in (401, 403) or is_spelled_out
    return is_refused or bool(names & _LOGIN_FAILURES)


def s3_code_of(error: Exception) -> str:
    """S3's name for a failure, or its status if the answer had no body. Empty for any other."""
    response = getattr(error.__cause__, "response", None)
    return str(response.get("Error", {}).get("Code", "")) if isinstance(response, dict) else ""
