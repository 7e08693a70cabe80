"""The Literals in each kind of thing that users hand in, and how far they reach."""

import functools
import operator
from typing import Any

from flyte_nb.handles import sdk_handles
from flyte_nb.handles.blob import Blob
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import as_literals, open_file, run_files
from flyte_nb.runs.run import Action, Run
from flyte_nb.storage import access, uris
from flyte_nb.tree import contents
from flyte_nb.wire import pb
from flyte_nb.wire.hints import set_hints
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.sdk_objects import as_message


class TaskFolder:
    """A task's inputs, outputs and error together. `files` has the URI of each."""

    def __init__(self, uri: str) -> None:
        self.files = {name.removesuffix(".pb"): uris.join(uri, name) for name in run_files(uri)}
        loaded = {name: open_file(file) for name, file in self.files.items()}
        self._root = contents.Fields({name: each._root for name, each in loaded.items()}, "run")
        reaches = (each._reach for each in loaded.values() if each._reach)
        self._reach = functools.reduce(operator.or_, reaches).including([uri])


def reach_of(thing: object) -> access.Reach | None:
    """None for what is the user's own."""
    return thing._reach if isinstance(thing, Run | Action | Literals | TaskFolder) else None


def root_of(thing: Any) -> contents.Subtree | None:
    """The Literals that a thing is or points at. Nothing is converted or copied."""
    if isinstance(thing, TaskFolder):
        return thing._root
    message = as_message(thing)
    if isinstance(message, Literal):
        return message
    if (literals := as_literals(thing if message is None else message)) is not None:
        return literals._root
    handle, literal = sdk_handles.as_ours(thing), Literal()
    if isinstance(handle, Blob):
        literal.scalar.blob.uri = handle.uri
        blob_type = literal.scalar.blob.metadata.type
        blob_type.format = handle.format
        blob_type.dimensionality = (
            pb.BlobType.MULTIPART if handle._kind == "Dir" else pb.BlobType.SINGLE
        )
        return literal
    if isinstance(handle, DataFrame) and handle.val is None:
        literal.scalar.structured_dataset.CopyFrom(handle._described())
        set_hints(literal, {"read_options": handle.read_options} if handle.read_options else {})
        return literal
    return None
