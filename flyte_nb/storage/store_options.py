"""Which of the user's `storage_options` reach which store."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.storage import settings, uris

_SAME_PROTOCOL = {"s3a": "s3", "gcs": "gs", "http": "https", "abfss": "abfs", "az": "abfs"}
_S3_VARIABLES = {
    "endpoint_url": "FLYTE_AWS_ENDPOINT",
    "key": "FLYTE_AWS_ACCESS_KEY_ID",
    "secret": "FLYTE_AWS_SECRET_ACCESS_KEY",
}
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


def family_of(uri: str) -> str:
    return _family(uris.protocol_of(uri))


def _family(protocol: str) -> str:
    return _SAME_PROTOCOL.get(protocol, protocol)


def options_for(uri: str) -> dict[str, Any]:
    """The options that reach a URI: flat ones if they are its store's, then its protocol's."""
    family, given = family_of(uri), settings.current().storage_options
    flat = {name: value for name, value in given.items() if not _names_a_protocol(name)}
    own = [value for name, value in given.items() if name not in flat and _family(name) == family]
    options = flat if flat and _owns(family, set(flat) - _FSSPEC_NAMES, has_own=bool(own)) else {}
    for more in own:
        options.update(more if isinstance(more, Mapping) else {})
    if family == "s3":
        options = with_s3_defaults(options)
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


def with_s3_defaults(options: dict[str, Any]) -> dict[str, Any]:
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


def secrets(options: Mapping[str, Any] | None = None) -> Iterator[str]:
    """The texts among the options that no message may show."""
    if options is None:
        options = {**settings.current().storage_options, **with_s3_defaults({})}
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from secrets(value)
        elif isinstance(value, str) and len(value) > 3 and key != "endpoint_url":
            yield value
