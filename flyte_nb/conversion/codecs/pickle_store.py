"""Storing pickles, and the one rule for loading them."""

import hashlib
import importlib
import io
import pickle
import sys
from typing import Any

from flyte_nb.conversion import options
from flyte_nb.errors import TypeTransformerFailedError, UnreadableDataError, brief
from flyte_nb.storage import resolver, store, uris
from flyte_nb.tree.references import Reference
from flyte_nb.values.introspection import loaded_class
from flyte_nb.wire.inline_pickles import InlinePickle

_LIBRARIES = {
    "sklearn": "scikit-learn",
    "PIL": "pillow",
    **{name: name for name in ("datasets", "flytekit", "geopandas", "joblib", "pandera", "torch")},
}
_written_here: set[bytes] = set()


def dumps(value: object) -> bytes:
    import cloudpickle

    pickler = _for_torch().Pickler if loaded_class("torch.Tensor") else cloudpickle.Pickler
    try:
        pickler(buffer := io.BytesIO(), protocol=5).dump(value)
    except Exception as error:  # an object's own __reduce__ may raise anything
        raise TypeTransformerFailedError(f"{brief(value)} cannot be pickled: {error}") from error
    remember(data := buffer.getvalue())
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


def check_trusted(data: bytes, what: str = "", *, declared: bool) -> None:
    """Loading runs code: only if the type asks, the caller allows, or this process wrote it."""
    if declared or options.current().allow_pickle:
        return
    if hashlib.sha256(data).digest() not in _written_here:
        from flyte_nb.readers.structures import pickled_class  # imports numpy

        raise TypeTransformerFailedError(
            f"this is a pickle ({what or pickled_class(data)}), and loading it can run any code; "
            "if you trust its writer, pass allow_pickle=True (--allow-pickle) or declare its type"
        )


def loads(data: bytes, *, declared: bool) -> Any:
    check_trusted(data, declared=declared)
    return _load(_Unpickler(io.BytesIO(data)))


def loads_data(data: bytes) -> Any:
    """For ``bytes`` and choices, which need no code: a pickle that names any is refused."""
    return _load(_DataOnly(io.BytesIO(data)))


def _for_torch() -> Any:
    return importlib.import_module("flyte_nb.conversion.codecs.libraries.torch")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module_name: str, global_name: str) -> Any:
        # A pickle may name a public class or function of ours by a module that has since moved.
        if module_name.startswith("flyte_nb.") and global_name in sys.modules["flyte_nb"].__all__:
            module_name = "flyte_nb"
        found = super().find_class(module_name, global_name)
        needs_the_writers_gpu = (module_name, global_name) == ("torch.storage", "_load_from_bytes")
        return _for_torch().load_storage if needs_the_writers_gpu else found


class _DataOnly(pickle.Unpickler):
    def find_class(self, module_name: str, global_name: str) -> Any:
        raise pickle.UnpicklingError(f"it holds a {module_name}.{global_name}, not plain data")


def _load(unpickler: pickle.Unpickler) -> Any:
    try:
        return unpickler.load()
    except Exception as error:  # so may whatever the pickle calls
        raise unreadable("the pickle", error) from error


def unreadable(what: str, error: Exception) -> UnreadableDataError:
    advice = f"; {how_to_get(error)}" if isinstance(error, ModuleNotFoundError) else ""
    return UnreadableDataError(f"{what} cannot be loaded ({type(error).__name__}: {error}){advice}")


def how_to_get(missing: ModuleNotFoundError) -> str:
    package = (missing.name or "").partition(".")[0]
    if sys.modules.get(package):
        return f"it was written with another version of {package}"
    if package in _LIBRARIES:
        return f"pip install {_LIBRARIES[package]}"
    return f"install the package that has {package!r}, or put that module on sys.path"
