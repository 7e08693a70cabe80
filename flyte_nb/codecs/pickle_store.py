"""Storing pickles, and the one rule for loading them."""

import hashlib
import io
import pickle
from typing import Any

from flyte_nb.engine import options
from flyte_nb.errors import TypeTransformerFailedError, UnreadableDataError, brief
from flyte_nb.storage import resolver, store, uris
from flyte_nb.tree.references import Reference
from flyte_nb.wire.pickle_opcodes import InlinePickle, pickled_class

_written_here: set[bytes] = set()


def dumps(value: object) -> bytes:
    import cloudpickle

    try:
        data: bytes = cloudpickle.dumps(value, protocol=5)
    except Exception as error:  # an object's own __reduce__ may raise anything
        raise TypeTransformerFailedError(f"{brief(value)} cannot be pickled: {error}") from error
    remember(data)
    return data


def remember(data: bytes) -> None:
    _written_here.add(hashlib.sha256(data).digest())


def store_pickle(data: bytes) -> str:
    uri = uris.join(store.new_folder(), hashlib.md5(data, usedforsecurity=False).hexdigest())
    store.write_bytes(uri, data)
    return uri


def pickle_bytes(content: InlinePickle | Reference) -> bytes:
    if isinstance(content, InlinePickle):
        return content.data
    return store.read_bytes(resolver.resolve(content.uri))


def check_trusted(data: bytes, what: str, *, declared: bool) -> None:
    """Loading runs code: only if the type asks, the caller allows, or this process wrote it."""
    if declared or options.current().allow_pickle:
        return
    if hashlib.sha256(data).digest() not in _written_here:
        raise TypeTransformerFailedError(
            f"this is a pickle ({what}), and loading it can run any code; if you trust its "
            "writer, pass allow_pickle=True (--allow-pickle) or declare its type"
        )


def loads(data: bytes, *, declared: bool) -> Any:
    check_trusted(data, pickled_class(data[:4096], data[-8:], len(data)), declared=declared)
    return _load(pickle.Unpickler(io.BytesIO(data)))


def loads_data(data: bytes) -> Any:
    """For ``bytes`` and choices, which need no code: a pickle that names any is refused."""
    return _load(_DataOnly(io.BytesIO(data)))


class _DataOnly(pickle.Unpickler):
    def find_class(self, module_name: str, global_name: str) -> Any:
        raise pickle.UnpicklingError(f"it holds a {module_name}.{global_name}, not plain data")


def _load(unpickler: pickle.Unpickler) -> Any:
    try:
        return unpickler.load()
    except Exception as error:  # so may whatever the pickle calls
        cause = f"{type(error).__name__}: {error}"
        raise UnreadableDataError(f"the pickle cannot be loaded ({cause})") from error
