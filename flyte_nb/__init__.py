"""Round-trip DataFrames, files and Python values through Flyte Literals, and look inside them."""

import importlib
from typing import TYPE_CHECKING, Any

from flyte_nb.conversion.convert import from_literal, to_literal, to_literal_type
from flyte_nb.conversion.transformers import SimpleTransformer, TypeTransformer
from flyte_nb.displayable import Displayable, Report
from flyte_nb.errors import (
    AccessDeniedError,
    ChangedDataError,
    DuplicateHandlerError,
    FlyteNbError,
    InvalidArgumentError,
    LossyConversionWarning,
    MissingDataError,
    NotFetchedError,
    PickleFallbackWarning,
    StorageError,
    TypeTransformerFailedError,
    UnknownNameError,
    UnreadableDataError,
    UnresolvedUriError,
)
from flyte_nb.storage.settings import configure

if TYPE_CHECKING:
    from flyte_nb.compare.diff_report import ActionDiff, Change, ChangedLine, Diff, ProfileChange
    from flyte_nb.compare.diffs import diff
    from flyte_nb.conversion.codecs.pickles import FlytePickle
    from flyte_nb.conversion.frame_engine import DataFrameTransformerEngine
    from flyte_nb.conversion.type_engine import TypeEngine
    from flyte_nb.debug.audits import Audit, AuditEntry, Fallback, audit
    from flyte_nb.debug.calls import call
    from flyte_nb.debug.explanation.explaining import explain
    from flyte_nb.debug.explanation.findings import Explanation, Finding
    from flyte_nb.debug.regressions import write_test
    from flyte_nb.debug.resuming import resume
    from flyte_nb.debug.roundtrips import RoundTrip, RoundTripChange, roundtrip
    from flyte_nb.debug.shrinking import Shrunk, shrink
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
    from flyte_nb.runs.listing import Runs, open_runs
    from flyte_nb.runs.opening import open_run
    from flyte_nb.runs.recording.recorder import record
    from flyte_nb.runs.run import Action, Origin, Run
    from flyte_nb.storage.resolver import RemoteFSPathResolver
    from flyte_nb.tables.query.comparison import Sample, TableChanges
    from flyte_nb.tree.relocation import modify_literal_uris

__version__ = "0.2.0"

__all__ = [
    "AccessDeniedError",
    "Action",
    "ActionDiff",
    "Audit",
    "AuditEntry",
    "Change",
    "ChangedDataError",
    "ChangedLine",
    "DataFrame",
    "DataFrameDecoder",
    "DataFrameEncoder",
    "DataFrameTransformerEngine",
    "Diff",
    "Dir",
    "DuplicateHandlerError",
    "Explanation",
    "Fallback",
    "File",
    "Finding",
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
    "MissingDataError",
    "NotFetchedError",
    "Origin",
    "PDFFile",
    "PNGImageFile",
    "PickleFallbackWarning",
    "ProfileChange",
    "PythonNotebook",
    "PythonPickledFile",
    "RemoteFSPathResolver",
    "ResolverMap",
    "RoundTrip",
    "RoundTripChange",
    "Run",
    "Runs",
    "SVGImageFile",
    "Sample",
    "Shrunk",
    "SimpleTransformer",
    "StorageError",
    "TableChanges",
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
    "explain",
    "explore",
    "from_literal",
    "load",
    "load_ipython_extension",
    "modify_literal_uris",
    "open_run",
    "open_runs",
    "record",
    "resume",
    "roundtrip",
    "save",
    "shrink",
    "to_literal",
    "to_literal_type",
    "unload_ipython_extension",
    "write_test",
]

# Imported on first use, so that converting a value loads only what that value needs.
_LATE = {
    "compare.diff_report": "ActionDiff Change ChangedLine Diff ProfileChange",
    "compare.diffs": "diff",
    "conversion.codecs.pickles": "FlytePickle",
    "conversion.frame_engine": "DataFrameTransformerEngine",
    "conversion.type_engine": "TypeEngine",
    "debug.audits": "Audit AuditEntry Fallback audit",
    "debug.calls": "call",
    "debug.explanation.explaining": "explain",
    "debug.explanation.findings": "Explanation Finding",
    "debug.regressions": "write_test",
    "debug.resuming": "resume",
    "debug.roundtrips": "RoundTrip RoundTripChange roundtrip",
    "debug.shrinking": "Shrunk shrink",
    "handles.dataframe": "DataFrame",
    "handles.dir": "Dir",
    "handles.file": "File FlyteFile HDF5EncodedFile HTMLPage JoblibSerializedFile JPEGImageFile "
    "PDFFile PNGImageFile PythonNotebook PythonPickledFile SVGImageFile",
    "handles.frame_handlers": "DataFrameDecoder DataFrameEncoder",
    "literals.literals": "Literals",
    "literals.loading": "load",
    "literals.saving": "save",
    "notebook.explorer": "LiteralExplorer explore",
    "notebook.extension": "load_ipython_extension unload_ipython_extension",
    "notebook.resolver_map": "ResolverMap",
    "runs.listing": "Runs open_runs",
    "runs.opening": "open_run",
    "runs.recording.recorder": "record",
    "runs.run": "Action Origin Run",
    "storage.resolver": "RemoteFSPathResolver",
    "tables.query.comparison": "Sample TableChanges",
    "tree.relocation": "modify_literal_uris",
}


def __getattr__(name: str) -> Any:
    for module, names in _LATE.items():
        if name in names.split():
            globals()[name] = getattr(importlib.import_module(f"flyte_nb.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'flyte_nb' has no attribute {name!r}")


def _bundle(thing: object, **_options: object) -> Any:
    from flyte_nb.notebook.display import show

    return show(thing)


# Views are attached here, from above, so that no lower package has to name them.
Displayable._repr_mimebundle_ = _bundle  # type: ignore[attr-defined]
Report._repr_html_ = lambda report: _bundle(report)["text/html"]  # type: ignore[attr-defined]
Report.__repr__ = lambda report: _bundle(report)["text/plain"]  # type: ignore[method-assign]


def __dir__() -> list[str]:
    return __all__


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "static/lab", "dest": "flyte-nb"}]


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": "flyte_nb.server.app"}]
