"""URIs as text. A local path is a URI without a scheme."""

import os
import re
from urllib.parse import unquote

Location = str | os.PathLike[str]

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.:-]*)://")
_USERINFO = re.compile(r"(?<=://)[^/\s]*:[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*")


def protocol_of(uri: str) -> str:
    match = _SCHEME.match(uri)
    return match[1].lower() if match else "file"


def is_local(uri: str) -> bool:
    return protocol_of(uri) in ("file", "local")


def absolute(location: Location) -> str:
    """A remote URI as it is; anything local as an absolute path, which both SDKs read."""
    uri = os.fspath(location)
    if not is_local(uri):
        return uri
    if _SCHEME.match(uri):
        uri = uri.partition("://")[2].removeprefix("localhost")
        uri = uri if os.path.exists(uri) else unquote(uri)
    return os.path.abspath(os.path.expanduser(uri))


def join(uri: str, *names: str) -> str:
    return "/".join([uri.removesuffix("/"), *names])


def name_of(uri: str) -> str:
    path = uri.partition("?")[0] if protocol_of(uri) in ("http", "https") else uri
    return path.rstrip("/").replace(os.sep, "/").rpartition("/")[2]


def suffix_of(uri: str) -> str:
    return os.path.splitext(name_of(uri))[1].lower()


def parent_of(uri: str) -> str:
    return os.path.dirname(uri) if is_local(uri) else uri.rstrip("/").rpartition("/")[0]


def host_of(uri: str) -> str:
    """The scheme with the bucket or host: ``s3://bucket``."""
    return f"{protocol_of(uri)}://{uri.partition('://')[2].partition('/')[0]}"


def is_under(uri: str, prefix: str) -> bool:
    return uri == prefix.removesuffix("/") or uri.startswith(prefix.removesuffix("/") + "/")


def redacted(text: str) -> str:
    """Text whose URIs have lost their passwords and signatures."""
    return _QUERY.sub(r"\1?…", _USERINFO.sub("…@", text))
