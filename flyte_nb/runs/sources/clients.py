"""Which SDK's client a source is for, and what it names."""

import re
from types import ModuleType
from typing import Any
from urllib.parse import unquote

from flyte_nb.errors import InvalidArgumentError, mismatch
from flyte_nb.runs.records import ListedRun, RunSource
from flyte_nb.runs.sources.control_plane import Address
from flyte_nb.runs.sources.flyte1_client import Flyte1Client
from flyte_nb.storage import resolver, uris
from flyte_nb.values.introspection import packages_behind

_PART = r"(?P<{}>[^/?#]+)"
_PROJECT, _DOMAIN, _NAME = map(_PART.format, Address._fields)
_ADDRESSES = {
    "flytekit": re.compile(
        rf"https?://.*/projects/{_PROJECT}/domains/{_DOMAIN}/executions/{_NAME}"
    ),
    "flyte": re.compile(rf"https?://.*/domain/{_DOMAIN}/project/{_PROJECT}/runs/{_NAME}"),
    None: re.compile(rf"flyte://v[12]/{_PROJECT}/{_DOMAIN}/{_NAME}"),
}
_PROJECTS = (
    re.compile(rf"https?://.*/projects/{_PROJECT}/domains/{_DOMAIN}(/.*)?"),
    re.compile(rf"https?://.*/domain/{_DOMAIN}/project/{_PROJECT}(/.*)?"),
    re.compile(rf"(flyte://v[12]/)?({_PROJECT}(/{_DOMAIN})?)?/?"),
)
_REMOTES = {
    "flytekit": "remote=FlyteRemote(…)",
    "flyte": "remote=flyte, after flyte.init_from_config()",
    None: "remote=FlyteRemote(…), or remote=flyte",
}


def is_for_a_client(source: object) -> bool:
    if isinstance(source, str):
        is_address = any(pattern.match(source.strip()) for pattern in _ADDRESSES.values())
        return is_address and not resolver.find_match(source)
    return _sdk_of(source) is not None and not hasattr(source, "__fspath__")


def source_of(source: Any, remote: Any) -> RunSource:
    sdk = _sdk_of(source if remote is None else remote)
    if remote is not None and sdk is None:
        raise mismatch("a FlyteRemote or the flyte module as remote", remote)
    if isinstance(source, str):
        source = _address(source.strip(), sdk)
    elif _sdk_of(source) != sdk:
        raise mismatch(f"a name, a URL or a run of {sdk}, to go with this remote", source)
    if sdk == "flytekit":
        return Flyte1Client(source, remote)
    from flyte_nb.runs.sources.flyte2_client import Flyte2Client  # which loads the services' IDL

    return Flyte2Client(source, remote)


def runs_of(project: object, remote: Any) -> tuple[list[ListedRun], str]:
    """The runs of a project, and what to call that."""
    if (sdk := _sdk_of(remote)) is None:
        raise mismatch("a FlyteRemote or the flyte module as remote", remote)
    text = "" if project is None else project.strip() if isinstance(project, str) else "?/?/?"
    named = next(filter(None, (pattern.fullmatch(text) for pattern in _PROJECTS)), None)
    if named is None:
        raise mismatch("a project as PROJECT/DOMAIN, a console URL, or None", project)
    address = Address(unquote(named["project"] or ""), unquote(named["domain"] or ""), "")
    if sdk == "flytekit":
        return Flyte1Client(address, remote).list_project()
    from flyte_nb.runs.sources.flyte2_client import Flyte2Client

    return Flyte2Client(address, remote).list_project()


def _sdk_of(thing: object) -> str | None:
    if isinstance(thing, ModuleType | type):
        packages = {getattr(thing, "__module__", thing.__name__).partition(".")[0]}
    else:
        packages = set(packages_behind(thing))
    return next((sdk for sdk in ("flytekit", "flyte") if sdk in packages), None)


def _address(text: str, sdk: str | None) -> Address:
    for owner, pattern in _ADDRESSES.items():
        if match := pattern.match(text):
            if sdk is None or owner not in (None, sdk):
                raise InvalidArgumentError(
                    f"only its control plane knows {uris.redacted(text)}; pass {_REMOTES[owner]}"
                )
            return Address(*(unquote(match[field]) for field in Address._fields))
    if not text or "/" in text:
        raise InvalidArgumentError(
            f"{uris.redacted(text)!r} is not a run's name, flyte:// URI or console URL; "
            "open a folder or a bucket without remote"
        )
    return Address(None, None, text)
