"""What a path or a URI names: a run, a literal file, a task's folder, a table or other data."""

import importlib
import os
from types import ModuleType
from typing import Any

from flyte_nb.errors import UnreadableDataError
from flyte_nb.handles.blob import Blob
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.dir import Dir
from flyte_nb.handles.file import File
from flyte_nb.literals import loading
from flyte_nb.literals.literals import Literals
from flyte_nb.runs import opening
from flyte_nb.runs.run import Run
from flyte_nb.runs.subjects import TaskFolder
from flyte_nb.storage import store, uris
from flyte_nb.wire.files import LITERAL_SUFFIXES

_OF_ANY_DOCUMENT = {".json", ".yaml", ".yml", ".txt"}


def is_location(thing: object) -> bool:
    """Text is a value like any other, unless it names something stored."""
    if not isinstance(thing, str):
        return isinstance(thing, os.PathLike) and not isinstance(thing, Blob)
    if not uris.is_local(thing) or (thing and os.path.exists(uris.absolute(thing))):
        return True
    if not (suffix := uris.suffix_of(thing)) or "\n" in thing:
        return False
    return suffix in LITERAL_SUFFIXES or _formats().format_of_name(thing) is not None


def run_in(thing: Any) -> Run | None:
    """The run that something is, or plainly names."""
    if isinstance(thing, Run):
        return thing
    if not is_location(thing) or uris.is_warehouse(uri := loading.name_location(thing)):
        return None
    return opening.recognise(store.info(uri))


def open_place(uri: str) -> Run | Literals | TaskFolder | DataFrame | Dir | File:
    if uris.is_warehouse(uri):
        return DataFrame(uri=uri)
    if (run := opening.recognise(entry := store.info(uri))) is not None:
        return run
    is_dir, suffix = entry.is_dir, uris.suffix_of(uri)
    if is_dir and loading.run_files(uri):
        return TaskFolder(uri)
    if (is_dir or suffix not in LITERAL_SUFFIXES) and _formats().recognise(uri):
        return DataFrame(uri=uri)
    if is_dir:
        return Dir(uri)
    try:
        return loading.open_file(uri)
    except UnreadableDataError:
        if suffix in LITERAL_SUFFIXES - _OF_ANY_DOCUMENT:
            raise
    return File(uri)


def _formats() -> ModuleType:
    """Late, because it imports pyarrow."""
    return importlib.import_module("flyte_nb.tables.formats")
