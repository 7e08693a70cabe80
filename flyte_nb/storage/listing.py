"""One level of a folder, cheaply enough to look at a folder of any size."""

import os
from typing import NamedTuple

from flyte_nb.storage import store, uris
from flyte_nb.storage.backends import FileSystem, read_with
from flyte_nb.storage.store import Entry

_FIRST_NAMES = 1000


class Listing(NamedTuple):
    folders: list[str]
    files: list[str]
    # Asking after each local file would take most of the time, so those have none.
    entries: dict[str, Entry]
    is_whole: bool = True


def list_level(uri: str, *, glance: bool = False) -> Listing:
    """With `glance`, S3 is asked for only its first page of names."""
    if uris.is_local(uri):
        return read_with(uri, lambda _, path: _local(path))
    if glance and uris.protocol_of(uri) in ("s3", "s3a"):
        return read_with(uri, lambda fs, path: _first_page(fs, path, uri))
    return _of(store.list_folder(uri))


def _local(path: str) -> Listing:
    listing = Listing([], [], {})
    with os.scandir(path) as items:
        for item in items:
            if not item.name.endswith(store.DRAFT_SUFFIX):
                is_folder = os.path.isdir(item) if item.is_symlink() else item.is_dir()
                (listing.folders if is_folder else listing.files).append(item.name)
    return listing


def _first_page(fs: FileSystem, path: str, uri: str) -> Listing:
    bucket, key, _ = fs.split_path(path)
    prefix = f"{key.rstrip('/')}/".lstrip("/")
    page = fs.call_s3(
        "list_objects_v2",
        Bucket=bucket,
        Prefix=prefix,
        Delimiter="/",
        MaxKeys=_FIRST_NAMES,
        **fs.req_kw,
    )
    found = [{"name": f["Prefix"], "type": "directory"} for f in page.get("CommonPrefixes", [])]
    found += [
        {"name": f["Key"], "type": "file", "size": f["Size"], "ETag": f.get("ETag")}
        for f in page.get("Contents", [])
    ]
    named = [{**details, "name": f"{bucket}/{details['name']}"} for details in found]
    return _of(store.entries_of(uri, path, named))._replace(is_whole=not page.get("IsTruncated"))


def _of(entries: list[Entry]) -> Listing:
    files = {entry.name: entry for entry in entries if not entry.is_dir}
    return Listing([entry.name for entry in entries if entry.is_dir], list(files), files)
