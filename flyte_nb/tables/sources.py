"""Stored bytes as streams for Arrow's readers."""

from typing import Any

import pyarrow as pa

from flyte_nb.storage import store, uris
from flyte_nb.storage.ranges import RangeReader
from flyte_nb.storage.store import Entry


def open_for_arrow(entry: Entry) -> Any:
    if uris.is_local(entry.uri):
        with store.open_read(entry.uri) as stream:  # has the access checks and the short errors
            return pa.OSFile(stream.name)  # Arrow's own, which it reads without the GIL
    # A web server may not state a size or honour a range, which fsspec copes with.
    is_web = uris.protocol_of(entry.uri) in ("http", "https")
    return store.open_read(entry.uri) if is_web else RangeReader(entry)
