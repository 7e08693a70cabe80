"""fsspec filesystems with the user's options, and their failures as short errors."""

import os
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from flyte_nb.errors import AccessDeniedError, FlyteNbError, MissingDataError, StorageError
from flyte_nb.storage import access, settings, uris

T = TypeVar("T")
FileSystem = Any

# By family: the extra to install, and the filesystem that it brings.
_STORES = {
    "s3": ("s3", "s3fs:S3FileSystem"),
    "gs": ("gcs", "gcsfs:GCSFileSystem"),
    "abfs": ("azure", "adlfs:AzureBlobFileSystem"),
}
_SAME_PROTOCOL = {"s3a": "s3", "gcs": "gs", "http": "https", "abfss": "abfs", "az": "abfs"}
_S3_VARIABLES = {
    "endpoint_url": "FLYTE_AWS_ENDPOINT",
    "key": "FLYTE_AWS_ACCESS_KEY_ID",
    "secret": "FLYTE_AWS_SECRET_ACCESS_KEY",
}
# A notebook user would rather hear of a dead endpoint than wait out botocore's patience.
_S3_CLIENT = {"connect_timeout": 5, "retries": {"max_attempts": 1}}


def _family(protocol: str) -> str:
    return _SAME_PROTOCOL.get(protocol, protocol)


def options_for(uri: str) -> dict[str, Any]:
    """The fsspec options that reach a URI."""
    import fsspec

    family = _family(uris.protocol_of(uri))
    given = settings.current().storage_options
    protocols = set(fsspec.available_protocols())
    # Options without a protocol are credentials for a store; a web server never gets them.
    shared = family not in ("file", "local", "memory", "https")
    options = {k: v for k, v in given.items() if k not in protocols} if shared else {}
    for key, value in given.items():
        if _family(key) == family and isinstance(value, Mapping):
            options.update(value)
    if family == "https" and access.is_restricted():
        options["allow_redirects"] = False  # a redirect could lead a view to any host
    return _with_s3_defaults(options) if family == "s3" else options


def _with_s3_defaults(options: dict[str, Any]) -> dict[str, Any]:
    defaults: dict[str, Any] = {
        key: os.environ[name] for key, name in _S3_VARIABLES.items() if os.environ.get(name)
    }
    client = options.get("client_kwargs", {})
    if "endpoint_url" in client:
        defaults.pop("endpoint_url", None)
    if {"key", "username", "profile", "anon", "aws_access_key_id"} & {*options, *client}:
        defaults = {key: value for key, value in defaults.items() if key == "endpoint_url"}
    config: dict[str, Any] = {**_S3_CLIENT, **options.get("config_kwargs", {})}
    if style := os.environ.get("FLYTE_AWS_S3_ADDRESSING_STYLE"):
        config.setdefault("s3", {"addressing_style": style})
    return {**defaults, **options, "config_kwargs": config}


def filesystem(uri: str, **overrides: Any) -> tuple[FileSystem, str]:
    import fsspec

    if uris.is_local(uri):  # not through fsspec's URL syntax, in which `::` has a meaning
        return fsspec.filesystem("file"), uris.absolute(uri)
    # A cached listing would hide what a run has written since.
    options = {"use_listings_cache": False, **options_for(uri), **overrides}
    family = _family(uris.protocol_of(uri))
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
    return cls(**cls._get_kwargs_from_urls(uri) | options), cls._strip_protocol(uri)


def read_with(uri: str, action: Callable[[FileSystem, str], T]) -> T:
    """Run a read. Public S3 data is tried anonymously when there are no credentials at all."""
    access.check(uri)
    with reaching(uri):
        try:
            return action(*filesystem(uri))
        except Exception as error:
            if type(error).__name__ != "NoCredentialsError":
                raise
        return action(*filesystem(uri, anon=True))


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
    if isinstance(error, FileNotFoundError):
        # fsspec's HTTP filesystem reports every failure as a missing file.
        cause = error.__cause__
        if not isinstance(cause, OSError) or isinstance(cause, FileNotFoundError):
            missing = "it does not exist" if verb == "read" else "its bucket or folder is missing"
            return MissingDataError(f"cannot {verb} {shown}: {missing}")
        error = cause
    if isinstance(error, PermissionError):
        return AccessDeniedError(f"cannot {verb} {shown}: access denied")
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    for secret in _secrets({**settings.current().storage_options, **_with_s3_defaults({})}):
        reason = reason.replace(secret, "…")
    return StorageError(f"cannot {verb} {shown}: {uris.redacted(reason.splitlines()[0])[:200]}")


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and len(value) > 3 and key != "endpoint_url":
            yield value
