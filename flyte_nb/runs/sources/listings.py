"""Every file under a remote folder, with as few and as cheap requests as its store allows."""

import datetime as dt
import functools
import re
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from flyte_nb.storage import uris
from flyte_nb.storage.backends import FileSystem, read_with
from flyte_nb.work.loops import in_thread
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import stoppable

_TIME_KEYS = ("LastModified", "mtime", "last_modified", "created")
_PLAIN_KEY = re.compile(r"[\w.=/-]+", re.ASCII)  # obstore may escape any other
_PAGE = 1000

_unsuited = weakref.WeakSet[FileSystem]()


class Stamp(NamedTuple):
    size: int
    written: float


Listing = dict[str, Stamp]  # by path within the folder


def list_files(uri: str) -> Listing:
    with progress(f"Listing {uris.name_of(uri)}", None, "file") as advance:
        return read_with(uri, lambda fs, path: _list(fs, path.rstrip("/"), advance))


def _list(fs: FileSystem, path: str, advance: Callable[[int], None]) -> Listing:
    bucket, _, key = path.partition("/")
    if not (key and "s3" in fs.protocol):
        return _beneath(path, fs.find(path, detail=True))
    if fs not in _unsuited and _PLAIN_KEY.fullmatch(key) and not fs.s3.meta.config.proxies:
        try:
            return _interruptibly(lambda: _list_natively(fs, bucket, key, advance))
        except Exception:  # s3fs knows more setups, and its errors are the ones that we explain
            _unsuited.add(fs)
    # Asked in this way, s3fs takes an empty answer for an answer, and sends no more requests.
    return _beneath(path, fs.find(bucket, prefix=f"{key}/", detail=True))


def _interruptibly(work: Callable[[], Listing]) -> Listing:
    """An interrupt cannot reach the main thread while it waits in native code."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    with stoppable():
        return in_thread(work).result()


def _beneath(path: str, found: dict[str, dict[str, Any]]) -> Listing:
    return {
        name.removeprefix(f"{path}/"): Stamp(details.get("size") or 0, _time_in(details))
        for name, details in found.items()
        if name.startswith(f"{path}/") and details["type"] != "directory"
    }


def _time_in(details: dict[str, Any]) -> float:
    time = next(filter(None, map(details.get, _TIME_KEYS)), 0)
    if isinstance(time, dt.datetime):
        return time.timestamp()
    return time if isinstance(time, int | float) else 0


def _list_natively(
    fs: FileSystem, bucket: str, key: str, advance: Callable[[int], None]
) -> Listing:
    """botocore would spend seconds of CPU on a Flyte 2 run's thousand listings; obstore does not.

    It is given the endpoint and the credentials that s3fs has found.
    """
    from fsspec.asyn import sync

    client = fs.s3
    signing = None if fs.anon else sync(fs.loop, client._get_credentials().get_frozen_credentials)
    store = _store(bucket, client.meta.endpoint_url, client.meta.region_name, signing)
    found: Listing = {}
    for page in store.list(key, chunk_size=_PAGE):
        for item in page:
            if item["path"].startswith(f"{key}/"):
                stamp = Stamp(item["size"], item["last_modified"].timestamp())
                found[item["path"].removeprefix(f"{key}/")] = stamp
        advance(len(page))
    return found


@functools.lru_cache(8)
def _store(bucket: str, endpoint: str, region: str, signing: Any) -> Any:
    from obstore.store import S3Store

    # Each of these is stated, so that none is taken from the environment.
    config: Any = {
        "endpoint": endpoint,
        "aws_endpoint_url_s3": endpoint,
        "region": region,
        "virtual_hosted_style_request": False,
        "skip_signature": signing is None,
    }
    keys: Any = signing and {
        "access_key_id": signing.access_key,
        "secret_access_key": signing.secret_key,
        "token": signing.token,
        "expires_at": None,
    }
    return S3Store(
        bucket,
        config=config,
        client_options={"allow_http": True, "connect_timeout": "5s"},
        retry_config={"max_retries": 1},
        credential_provider=lambda: keys,
    )
