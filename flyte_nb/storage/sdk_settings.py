"""What the SDKs' variables and flytekit's config file say of the stores, as fsspec's options."""

import configparser
import contextlib
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flyte_nb.errors import warn_caller

# By our name for each, the variable that sets it. An INI file has it as `[aws] endpoint`.
_S3 = {
    "endpoint_url": "FLYTE_AWS_ENDPOINT",
    "key": "FLYTE_AWS_ACCESS_KEY_ID",
    "secret": "FLYTE_AWS_SECRET_ACCESS_KEY",
    "style_of_flyte": "FLYTE_AWS_S3_ADDRESSING_STYLE",
    "style_of_flytekit": "FLYTE_AWS_ADDRESSING_STYLE",
}
_AZURE = {
    "account_name": "FLYTE_AZURE_STORAGE_ACCOUNT_NAME",
    "account_key": "FLYTE_AZURE_STORAGE_ACCOUNT_KEY",
    "tenant_id": "FLYTE_AZURE_TENANT_ID",
    "client_id": "FLYTE_AZURE_CLIENT_ID",
    "client_secret": "FLYTE_AZURE_CLIENT_SECRET",
}
_UNDER_STORAGE_CONNECTION = {
    "endpoint": _S3["endpoint_url"],
    "access-key": _S3["key"],
    "secret-key": _S3["secret"],
    "addressing-style": _S3["style_of_flytekit"],
}
_SECRETS = (_S3["key"], _S3["secret"], _AZURE["account_key"], _AZURE["client_secret"])
_S3_LOGINS = {"key", "username", "profile", "anon", "aws_access_key_id"}
_AZURE_LOGINS = {"account_key", "anon", "client_id", "credential", "sas_token"}


def for_s3(options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, completed with the endpoint, the keys and the addressing style."""
    client, config = options.get("client_kwargs") or {}, options.get("config_kwargs") or {}
    endpoint = client.get("endpoint_url") or options.get("endpoint_url")
    found = _chosen(_S3, _config_file())
    if endpoint and endpoint != found.get("endpoint_url"):  # the file is about another store
        found = _chosen(_S3, {})
    wanted = [] if endpoint else ["endpoint_url"]
    wanted += [] if _S3_LOGINS & {*options, *client} else ["key", "secret"]
    if style := found.get("style_of_flyte") or found.get("style_of_flytekit"):
        config = {"s3": {"addressing_style": style}, **config}
    defaults = {name: found[name] for name in wanted if name in found}
    return {**defaults, **options, "config_kwargs": config}


def for_azure(options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, completed with the account and its login."""
    found = {} if "connection_string" in options else _chosen(_AZURE, _config_file())
    account = options.get("account_name")
    if account and account != found.get("account_name", account):
        found.pop("account_key", None)  # it opens only its own account
    if _AZURE_LOGINS & options.keys():
        found = {name: value for name, value in found.items() if name == "account_name"}
    elif found:
        found["anon"] = False  # as flytekit, which then falls back on Azure's usual sources
    return {**found, **options}


def secrets() -> list[str]:
    sources = (os.environ, _config_file())
    return [source[name] for source in sources for name in _SECRETS if name in source]


def _chosen(variables: Mapping[str, str], file: Mapping[str, str]) -> dict[str, Any]:
    values = {ours: os.environ.get(name) or file.get(name) for ours, name in variables.items()}
    return {ours: value for ours, value in values.items() if value}


def _config_file() -> Mapping[str, str]:
    """The first that exists, in flytekit's order, with its settings under their variables."""
    named = os.environ.get("FLYTECTL_CONFIG", "")
    for place in (named, "flytekit.config", "~/.flyte/config", "~/.flyte/config.yaml"):
        with contextlib.suppress(OSError):
            status = os.stat(path := os.path.expanduser(place))
            return _settings_in(os.path.abspath(path), (status.st_mtime_ns, status.st_size))
    return {}


@functools.lru_cache(4)
def _settings_in(path: str, _version: object) -> dict[str, str]:
    import yaml

    try:
        data = Path(path).read_bytes()
        if not path.endswith(("yaml", "yml")):
            return _settings_of_ini(data.decode("utf-8-sig"))
        storage = (yaml.safe_load(data) or {}).get("storage") or {}
        stated = storage.get("connection") or {}
        return {
            v: str(stated[key]) for key, v in _UNDER_STORAGE_CONNECTION.items() if stated.get(key)
        }
    except (yaml.YAMLError, configparser.Error, AttributeError, OSError, ValueError) as error:
        # A parser's own message would quote the line, which may hold a key.
        cause = type(error).__name__
        warn_caller(f"{path} cannot be read ({cause}), so its stores are not used", UserWarning)
        return {}


def _settings_of_ini(text: str) -> dict[str, str]:
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return {
        f"FLYTE_{section}_{option}".upper(): value
        for section in ("aws", "azure")
        if section in parser
        for option, value in parser[section].items()
    }
