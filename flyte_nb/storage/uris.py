"""URIs as text. A local path is a URI without a scheme, and has forward slashes on Windows too."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from flyte_nb.errors import InvalidArgumentError

Location = str | os.PathLike[str]

WAREHOUSES = ("bq", "snowflake")

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.:-]+)://")  # one letter is a drive
_BROKEN_SCHEME = re.compile(r"\s*([a-zA-Z][a-zA-Z0-9]+):[/\\]+(.*)", re.DOTALL)
_SHORT_FILE_URI = re.compile(r"file:/(?!/)")  # RFC 8089 allows it, and Spark writes it
_ROOT = re.compile(r"[/\\]|[a-zA-Z]:[/\\]")
_USERINFO = re.compile(r"(?<=://)[^/\s]*:[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*")
# What ends a name. In a bucket's key, a question mark is otherwise a character like any other.
_QUERY_MARKS = {"http": "?", "https": "?", "s3": "?versionId=", "s3a": "?versionId="}


def protocol_of(uri: str) -> str:
    match = _SCHEME.match(uri)
    return match[1].lower() if match else "file"


def is_local(uri: str) -> bool:
    return protocol_of(uri) in ("file", "local")


def is_warehouse(uri: str) -> bool:
    """Whether it names a table that only a query reads."""
    return protocol_of(uri) in WAREHOUSES


def is_relative(uri: str) -> bool:
    """Whether what it names depends on the working directory, on any system."""
    return not (_SCHEME.match(uri) or _ROOT.match(uri) or _SHORT_FILE_URI.match(uri))


def known_protocols() -> list[str]:
    import fsspec

    return ["flyte", *WAREHOUSES, *fsspec.available_protocols()]


def check_scheme(uri: str) -> None:
    """``s3:/bucket``, which `pathlib` also makes of a URI, would be a local folder called s3:."""
    broken = is_relative(uri) and _BROKEN_SCHEME.fullmatch(uri)
    if broken and broken[1].lower() in known_protocols():
        meant = redacted(f"{broken[1]}://{broken[2]}".replace("\\", "/"))
        raise InvalidArgumentError(
            f"a URI begins with {broken[1]}://; write {meant}, as text and not as a Path"
        )


def absolute(location: Location) -> str:
    """A remote URI as it is; anything local as an absolute path, which both SDKs read."""
    uri = os.fspath(location)
    if not is_local(uri):
        return uri
    return os.path.abspath(os.path.expanduser(as_path(uri))).replace(os.path.sep, "/")


def as_path(local_uri: str) -> str:
    """A ``file://`` URI as a path; a path as it is."""
    if _SHORT_FILE_URI.match(local_uri):
        local_uri = local_uri.replace(":", "://", 1)
    if not _SCHEME.match(local_uri):
        check_scheme(local_uri)
        return local_uri
    path = local_uri.partition("://")[2].removeprefix("localhost")
    if os.path.splitdrive(path[1:])[0].endswith(":"):
        path = path[1:]
    elif not _ROOT.match(path) and os.path.splitdrive(f"//{path}")[0]:
        path = f"//{path}"  # a server's share, on Windows
    return path if os.path.exists(path) else unquote(path)


def real(location: Location) -> str:
    """`absolute`, with a local path's links followed."""
    uri = absolute(location)
    return absolute(os.path.realpath(uri)) if is_local(uri) else uri


def join(uri: str, *names: str) -> str:
    return "/".join([uri.removesuffix("/"), *names])


def name_of(uri: str) -> str:
    query = _QUERY_MARKS.get(protocol_of(uri))
    path = uri.partition(query)[0] if query else uri
    path = path.replace(os.path.sep, "/") if is_local(uri) else path
    return path.rstrip("/").rpartition("/")[2]


def suffix_of(uri: str) -> str:
    return os.path.splitext(name_of(uri))[1].lower()


def parent_of(uri: str) -> str:
    return os.path.dirname(uri) if is_local(uri) else uri.rstrip("/").rpartition("/")[0]


def lineage(uri: str) -> Iterator[str]:
    """A URI and then each of its prefixes that ends before a slash."""
    end = len(uri)
    while end >= 0:
        yield uri[:end]
        end = uri.rfind("/", 0, end)


def host_of(uri: str) -> str:
    """The scheme with the bucket or host: ``s3://bucket``."""
    return f"{protocol_of(uri)}://{uri.partition('://')[2].partition('/')[0]}"


def is_under(uri: str, prefix: str) -> bool:
    return uri == prefix.removesuffix("/") or uri.startswith(prefix.removesuffix("/") + "/")


def redacted(text: str) -> str:
    """Text whose URIs have lost their passwords and signatures."""
    return _QUERY.sub(r"\1?…", _USERINFO.sub("…@", text))
