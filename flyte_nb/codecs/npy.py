"""``.npy`` files, which hold a pickle when their array holds Python objects."""

import io
from typing import Any

from flyte_nb.codecs import pickle_store
from flyte_nb.errors import UnreadableDataError
from flyte_nb.storage import resolver, store, uris


def save(array: Any) -> str:
    import numpy as np

    uri = uris.join(store.new_folder(), "array.npy")
    with store.writing(uri) as stream:
        np.save(stream, array)
    if array.dtype.hasobject:
        pickle_store.remember(store.read_bytes(uri))
    return uri


def load(uri: str, *, declared: bool) -> Any:
    import numpy as np

    from flyte_nb.inert.numpy_forms import read_npy_header

    data = store.read_bytes(resolver.resolve(uri))
    try:
        has_objects = read_npy_header(io.BytesIO(data))[2].hasobject
    except UnreadableDataError:
        has_objects = False  # numpy names the fault
    if has_objects:
        pickle_store.check_trusted(data, "an array of Python objects", declared=declared)
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=has_objects)
    except (ValueError, EOFError) as error:
        raise UnreadableDataError(f"{uris.redacted(uri)} is not a whole .npy: {error}") from None
