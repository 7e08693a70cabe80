"""The requests to S3 that fsspec's interface has no words for, all sent as s3fs is set up."""

import datetime as dt
import functools
import re
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from flyte_nb.concurrency.threads import in_thread, result_of, stoppable
from flyte_nb.storage import uris
from flyte_nb.storage.filesystems import FileSystem, run_request, s3_code_of

T = TypeVar("T")
Span = tuple[int, int]

_PAGE = 1000
_KEYS_KEPT = dt.timedelta(minutes=1)  # botocore renews them ten minutes before they end
_PLAIN_KEY = re.compile(r"[\w.=-]+(/[\w.=-]+)*", re.ASCII)  # obstore may alter any other

Files = dict[str, tuple[int, float]]  # sizes and times, by relative name

_refused_by_obstore = weakref.WeakSet[FileSystem]()


def serves(uri: str) -> bool:
    return uris.protocol_of(uri) in ("s3", "s3a")


def info(fs: FileSystem, path: str) -> dict[str, Any]:
    try:
        return dict(fs.info(path))
    except OSError as error:
        if s3_code_of(error) in ("400", "403") and fs.split_path(path)[1]:
            get(fs, path, (0, 1))  # fails alike, but unlike a HEAD with a body that says why
        raise


def get(fs: FileSystem, path: str, span: Span | None = None, etag: str = "") -> bytes:
    """An object or a range of it, in one request. With `etag`, S3 refuses any other version."""
    bucket, key, version_id = fs.split_path(path)
    optional = {
        "Range": span and f"bytes={span[0]}-{span[1] - 1}",
        "IfMatch": etag and f'"{etag}"',
        "VersionId": version_id,
    }
    request = {name: value for name, value in optional.items() if value} | fs.req_kw

    async def attempt(retries: int) -> bytes:
        response = await fs._call_s3("get_object", Bucket=bucket, Key=key, **request)
        try:
            async with response["Body"] as body:
                data = bytes(await body.read())
        except Exception:  # the client retries a request, but not an answer that breaks off
            if not retries:
                raise
            return await attempt(retries - 1)
        return data[slice(*span)] if span and "ContentRange" not in response else data

    return run_request(fs, attempt(retries=1))


def get_small(fs: FileSystem, path: str, span: Span | None = None, etag: str = "") -> bytes:
    """As `get`, for what is so small that the request is most of the cost."""
    stated = {"range": span, "if_match": etag and f'"{etag}"'}
    options = {name: value for name, value in stated.items() if value}

    def fetched(bucket: Any, key: str) -> bytes:
        return bytes(bucket.get(key, options=options).bytes())

    data = _interruptibly(lambda: _natively(fs, path, fetched))
    return get(fs, path, span, etag) if data is None else data


def list_objects(
    fs: FileSystem, path: str, *, recursive: bool, enough: float
) -> Iterator[dict[str, Any]]:
    """As fsspec's ``ls`` and ``find``, but able to stop, and with one request for no objects."""
    bucket, key, _ = fs.split_path(path)
    prefix = f"{key.rstrip('/')}/" if key else ""
    request = {"Bucket": bucket, "Prefix": prefix, "Delimiter": "" if recursive else "/"}
    count = 0
    while count < enough:
        size = min(_PAGE, enough - count)
        page = run_request(fs, fs._call_s3("list_objects_v2", **request, MaxKeys=size, **fs.req_kw))
        for item in (*page.get("CommonPrefixes", ()), *page.get("Contents", ())):
            name = item.get("Key") or item["Prefix"]
            count += name != prefix
            yield {**item, "name": f"{bucket}/{name}", "size": item.get("Size"), "type": "file"}
        if not page.get("NextContinuationToken"):
            break
        request["ContinuationToken"] = page["NextContinuationToken"]
    if key and not (count or recursive):
        fs.info(path)  # raises if there is no such folder


def list_natively(fs: FileSystem, path: str, advance: Callable[[int], None]) -> Files | None:
    def listed(bucket: Any, key: str) -> Files:
        found = Files()
        for page in bucket.list(key, chunk_size=_PAGE):
            for item in page:
                if item["path"].startswith(f"{key}/"):
                    name = item["path"].removeprefix(f"{key}/")
                    found[name] = item["size"], item["last_modified"].timestamp()
            advance(len(page))
        return found

    request = functools.partial(_natively, fs, path.rstrip("/"), listed)
    # The others list shards by the thousand, which a second thread for each would slow.
    is_main = threading.current_thread() is threading.main_thread()
    return _interruptibly(request) if is_main else request()


def _interruptibly(request: Callable[[], T]) -> T:
    """An interrupt cannot reach a thread in native code."""
    with stoppable():
        return result_of(in_thread(request))


def _natively(fs: FileSystem, path: str, request: Callable[[Any, str], T]) -> T | None:
    """botocore would spend seconds of CPU on a thousand small requests; obstore does not.

    It is given the endpoint and the credentials that s3fs has found. None if it cannot serve.
    """
    bucket, _, key = path.partition("/")
    if fs in _refused_by_obstore or not _PLAIN_KEY.fullmatch(key) or fs.s3.meta.config.proxies:
        return None
    try:
        return request(_obstore(fs, bucket), key)
    except Exception:  # s3fs knows more setups, and its errors are the ones that we explain
        _refused_by_obstore.add(fs)
        return None


@functools.lru_cache(8)
def _obstore(fs: FileSystem, bucket: str) -> Any:
    from obstore.store import S3Store

    def keys() -> Any:
        current = run_request(fs, fs.s3._get_credentials().get_frozen_credentials())
        return {
            "access_key_id": current.access_key,
            "secret_access_key": current.secret_key,
            "token": current.token,
            "expires_at": dt.datetime.now(dt.UTC) + _KEYS_KEPT,
        }

    # Each of these is stated, so that none is taken from the environment.
    config: Any = {
        "endpoint": fs.s3.meta.endpoint_url,
        "aws_endpoint_url_s3": fs.s3.meta.endpoint_url,
        "region": fs.s3.meta.region_name,
        "virtual_hosted_style_request": False,
        "skip_signature": bool(fs.anon),
    }
    return S3Store(
        bucket,
        config=config,
        client_options={"allow_http": True, "connect_timeout": "5s"},
        retry_config={"max_retries": 1},
        credential_provider=keys,
    )
