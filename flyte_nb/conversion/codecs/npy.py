"""``.npy`` files, which hold a pickle when their array holds Python objects."""

import io
import math
from typing import Any

from flyte_nb.conversion.codecs import pickle_store
from flyte_nb.errors import TypeTransformerFailedError, UnreadableDataError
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

    from flyte_nb.readers.numpy_files import read_npy_header

    data = store.read_bytes(resolver.resolve(uri))
    stream, limit = io.BytesIO(data), 6 * len(data)  # any header, even with its names escaped
    try:
        shape, _, dtype = read_npy_header(stream, limit)
        if dtype.hasobject:
            pickle_store.check_trusted(data, "an array of Python objects", declared=declared)
        elif math.prod(shape) * dtype.itemsize > len(data) - stream.tell():
            raise UnreadableDataError("its header promises more elements than it holds")
        stream.seek(0)
        return np.lib.format.read_array(stream, dtype.hasobject, max_header_size=limit)
    except TypeTransformerFailedError:
        raise
    except Exception as error:  # a pickle of objects may raise anything
        cause = str(error).removeprefix("it is not a whole .npy file: ")
        raise UnreadableDataError(f"{uris.redacted(uri)} is not a whole .npy: {cause}") from None
