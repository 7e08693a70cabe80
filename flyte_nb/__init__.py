"""Round-trip DataFrames, files and Python values through Flyte Literals, and look inside them."""

import importlib
from typing import TYPE_CHECKING, Any

from flyte_nb.api.convert import from_literal, to_literal, to_literal_type
from flyte_nb.engine.transformers import SimpleTransformer, TypeTransformer
from flyte_nb.errors import (
    DuplicateHandlerError,
    FlyteNbError,
    InvalidArgumentError,
    LossyConversionWarning,
    PickleFallbackWarning,
    StorageError,
    TypeTransformerFailedError,
    UnknownNameError,
    UnreadableDataError,
    UnresolvedUriError,
)
from flyte_nb.storage.settings import configure

if TYPE_CHECKING:
    from flyte_nb.analysis.audits import audit
    from flyte_nb.analysis.calls import call
    from flyte_nb.analysis.diffs import diff
    from flyte_nb.analysis.roundtrips import roundtrip
    from flyte_nb.api.frame_engine import DataFrameTransformerEngine
    from flyte_nb.api.type_engine import TypeEngine
    from flyte_nb.codecs.pickles import FlytePickle
    from flyte_nb.handles.dataframe import DataFrame
    from flyte_nb.handles.dir import Dir
    from flyte_nb.handles.file import (
        File,
        FlyteFile,
        HDF5EncodedFile,
        HTMLPage,
        JoblibSerializedFile,
        JPEGImageFile,
        PDFFile,
        PNGImageFile,
        PythonNotebook,
        PythonPickledFile,
        SVGImageFile,
    )
    from flyte_nb.handles.frame_handlers import DataFrameDecoder, DataFrameEncoder
    from flyte_nb.literals.literals import Literals
    from flyte_nb.literals.loading import load
    from flyte_nb.literals.saving import save
    from flyte_nb.notebook.explorer import LiteralExplorer, explore
    from flyte_nb.notebook.extension import load_ipython_extension, unload_ipython_extension
    from flyte_nb.notebook.resolver_map import ResolverMap
    from flyte_nb.runs.opening import open_run
    from flyte_nb.runs.recording.recorder import record
    from flyte_nb.runs.run import Action, Origin, Run
    from flyte_nb.storage.resolver import RemoteFSPathResolver
    from flyte_nb.tree.relocation import modify_literal_uris

__version__ = "0.1.0"

__all__ = [
    "Action",
    "DataFrame",
    "DataFrameDecoder",
    "DataFrameEncoder",
    "DataFrameTransformerEngine",
    "Dir",
    "DuplicateHandlerError",
    "File",
    "FlyteFile",
    "FlyteNbError",
    "FlytePickle",
    "HDF5EncodedFile",
    "HTMLPage",
    "InvalidArgumentError",
    "JPEGImageFile",
    "JoblibSerializedFile",
    "LiteralExplorer",
    "Literals",
    "LossyConversionWarning",
    "Origin",
    "PDFFile",
    "PNGImageFile",
    "PickleFallbackWarning",
    "PythonNotebook",
    "PythonPickledFile",
    "RemoteFSPathResolver",
    "ResolverMap",
    "Run",
    "SVGImageFile",
    "SimpleTransformer",
    "StorageError",
    "TypeEngine",
    "TypeTransformer",
    "TypeTransformerFailedError",
    "UnknownNameError",
    "UnreadableDataError",
    "UnresolvedUriError",
    "audit",
    "call",
    "configure",
    "diff",
    "explore",
    "from_literal",
    "load",
    "load_ipython_extension",
    "modify_literal_uris",
    "open_run",
    "record",
    "roundtrip",
    "save",
    "to_literal",
    "to_literal_type",
    "unload_ipython_extension",
]

# Imported on first use, so that converting a value loads only what that value needs.
_LATE = {
    "DataFrameTransformerEngine": "api.frame_engine",
    "TypeEngine": "api.type_engine",
    "FlytePickle": "codecs.pickles",
    "DataFrame": "handles.dataframe",
    "Dir": "handles.dir",
    "File": "handles.file",
    "FlyteFile": "handles.file",
    "HDF5EncodedFile": "handles.file",
    "HTMLPage": "handles.file",
    "JoblibSerializedFile": "handles.file",
    "JPEGImageFile": "handles.file",
    "PDFFile": "handles.file",
    "PNGImageFile": "handles.file",
    "PythonNotebook": "handles.file",
    "PythonPickledFile": "handles.file",
    "SVGImageFile": "handles.file",
    "DataFrameDecoder": "handles.frame_handlers",
    "DataFrameEncoder": "handles.frame_handlers",
    "RemoteFSPathResolver": "storage.resolver",
    "modify_literal_uris": "tree.relocation",
    "Literals": "literals.literals",
    "load": "literals.loading",
    "save": "literals.saving",
    "Origin": "runs.run",
    "Run": "runs.run",
    "Action": "runs.run",
    "open_run": "runs.opening",
    "record": "runs.recording.recorder",
    "audit": "analysis.audits",
    "call": "analysis.calls",
    "diff": "analysis.diffs",
    "roundtrip": "analysis.roundtrips",
    "LiteralExplorer": "notebook.explorer",
    "explore": "notebook.explorer",
    "ResolverMap": "notebook.resolver_map",
    "load_ipython_extension": "notebook.extension",
    "unload_ipython_extension": "notebook.extension",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module 'flyte_nb' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"flyte_nb.{_LATE[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "static/lab", "dest": "flyte-nb"}]


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": "flyte_nb.server.app"}]
