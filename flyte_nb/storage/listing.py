"""One level of a folder, cheaply enough to look at a folder of any size."""

import math
from typing import NamedTuple

from flyte_nb.storage import s3, uris
from flyte_nb.storage.store import Entry, entries_of, scan

_FIRST_NAMES = 1000


class Listing(NamedTuple):
    folders: list[str]
    files: list[str]
    # Asking after each local file would take most of the time, so those have none.
    entries: dict[str, Entry]
    is_whole: bool = True


def list_level(uri: str, *, glance: bool = False) -> Listing:
    """With `glance`, S3 is asked for only its first page of names."""
    enough = _FIRST_NAMES if glance and s3.serves(uri) else math.inf
    found = scan(uri, names_only=True, enough=enough)
    folders = [name for name, item in found.items() if item.is_dir]
    files = [name for name, item in found.items() if not item.is_dir]
    entries = [] if uris.is_local(uri) else entries_of(uri, found)
    return Listing(folders, files, {entry.name: entry for entry in entries}, len(found) < enough)
