"""Stored bytes as streams for Arrow's readers."""

from typing import Any

import pyarrow as pa

from flyte_nb.storage import store, uris


def open_for_arrow(uri: str) -> Any:
    """A local file is Arrow's own, which it reads without the GIL."""
    stream = store.open_read(uri)  # has the access checks and the short errors
    if not uris.is_local(uri):
        return stream
    with stream:
        return pa.OSFile(stream.name)
