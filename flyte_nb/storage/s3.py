"""The requests to S3 that fsspec's interface has no words for."""

from typing import Any

from flyte_nb.storage import uris
from flyte_nb.storage.backends import FileSystem, run_request


def serves(uri: str) -> bool:
    return uris.protocol_of(uri) in ("s3", "s3a")


def get(fs: FileSystem, path: str, span: tuple[int, int] | None = None, etag: str = "") -> bytes:
    """An object or a range of it, in one request. With `etag`, S3 refuses any other version."""
    bucket, key, version_id = fs.split_path(path)
    optional = {
        "Range": span and f"bytes={span[0]}-{span[1] - 1}",
        "IfMatch": etag and f'"{etag}"',
        "VersionId": version_id,
    }
    request: dict[str, Any] = {name: value for name, value in optional.items() if value}

    async def attempt(retries: int) -> bytes:
        response = await fs._call_s3("get_object", Bucket=bucket, Key=key, **request, **fs.req_kw)
        try:
            async with response["Body"] as body:
                data = bytes(await body.read())
        except Exception:  # the client retries a request, but not an answer that breaks off
            if not retries:
                raise
            return await attempt(retries - 1)
        return data[slice(*span)] if span and "ContentRange" not in response else data

    return run_request(fs, attempt(retries=1))
