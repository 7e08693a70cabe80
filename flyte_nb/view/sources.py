"""What the explorer opens: runs, Literals, files, tasks' folders, datasets, or any value."""

import functools
import importlib
import operator
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from flyte_nb.conversion.scratch import scratch_literal
from flyte_nb.errors import UnreadableDataError
from flyte_nb.handles.blob import Blob
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.dir import Dir
from flyte_nb.handles.file import File
from flyte_nb.literals import loading
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Steps
from flyte_nb.runs import opening
from flyte_nb.runs.run import Action, Run
from flyte_nb.runs.subjects import reach_of, root_of
from flyte_nb.storage import access, store, uris
from flyte_nb.tree import contents
from flyte_nb.tree.contents import Fields
from flyte_nb.view import runs
from flyte_nb.view.snippets import CodeOrigin
from flyte_nb.view.viewable import Viewable
from flyte_nb.wire.documents import BARE_NAME
from flyte_nb.wire.files import LITERAL_SUFFIXES
from flyte_nb.wire.pb import Literal

_OF_ANY_DOCUMENT = {".json", ".yaml", ".yml", ".txt"}


class Source(NamedTuple):
    root: contents.Subtree | Viewable
    origin: Callable[[Steps], CodeOrigin]
    reach: access.Reach | None = None  # None for what is the user's own

    @property
    def policy(self) -> access.Policy:
        return self.reach or access.named_by_user


def open_source(thing: Any, expression: str | None = None) -> Source:
    """`expression` is the user's code for `thing`, if a magic knows it."""
    if isinstance(thing, Run | Action):
        return whole_run(thing, expression)
    if is_location(thing):
        return _at_location(loading.name_location(thing))
    root = root_of(thing)
    if root is None:
        return _anonymous(scratch_literal(thing))
    if isinstance(thing, Literals) and thing._source:
        return literal_file(thing, thing._source)
    if expression is None or loading.as_literals(thing) is None:
        return _anonymous(root)._replace(reach=reach_of(thing))
    first = (BARE_NAME,) if isinstance(root, Literal) else ()
    return Source(
        root, lambda steps: CodeOrigin(f"fnb.load({expression})", (*first, *steps)), reach_of(thing)
    )


def run_in(thing: Any) -> Run | None:
    """The run that something is, or plainly names."""
    if isinstance(thing, Run):
        return thing
    if not is_location(thing) or uris.is_warehouse(uri := loading.name_location(thing)):
        return None
    return opening.recognise(store.info(uri))


def whole_run(run: Run | Action, expression: str | None = None) -> Source:
    location = run._tree.record.location if isinstance(run, Run) else None
    code = f"fnb.open_run({location!r})" if location else expression
    root = runs.view_of(run)
    return Source(root, lambda steps: runs.origin(root, code, steps), run._reach)


def is_location(thing: object) -> bool:
    """Text is a value like any other, unless it names something stored."""
    if not isinstance(thing, str):
        return isinstance(thing, os.PathLike) and not isinstance(thing, Blob)
    if not uris.is_local(thing) or (thing and os.path.exists(uris.absolute(thing))):
        return True
    if not (suffix := uris.suffix_of(thing)) or "\n" in thing:
        return False
    return suffix in LITERAL_SUFFIXES or _formats().format_of_name(thing) is not None


def literal_file(literals: Literals, uri: str) -> Source:
    return Source(
        literals._root, lambda steps: CodeOrigin(f"fnb.load({uri!r})", steps), literals._reach
    )


def _anonymous(root: contents.Subtree) -> Source:
    return Source(root, lambda steps: CodeOrigin(None, steps))


def _at_location(uri: str) -> Source:
    if uris.is_warehouse(uri):
        return _anonymous(root_of(DataFrame(uri=uri)))
    if (run := opening.recognise(entry := store.info(uri))) is not None:
        return whole_run(run)
    is_dir, suffix = entry.is_dir, uris.suffix_of(uri)
    if is_dir and loading.run_files(uri):
        return _task_folder(uri)
    if (is_dir or suffix not in LITERAL_SUFFIXES) and _formats().recognise(uri):
        return _anonymous(root_of(DataFrame(uri=uri)))
    if is_dir:
        return _anonymous(root_of(Dir(uri)))
    try:
        return literal_file(loading.open_file(uri), uri)
    except UnreadableDataError:
        if suffix in LITERAL_SUFFIXES - _OF_ANY_DOCUMENT:
            raise
    return _anonymous(root_of(File(uri)))


def _formats() -> ModuleType:
    """Late, because it imports pyarrow."""
    return importlib.import_module("flyte_nb.tables.formats")


def _task_folder(folder: str) -> Source:
    files = {
        name.removesuffix(".pb"): uris.join(folder, name) for name in loading.run_files(folder)
    }
    loaded = {name: loading.open_file(uri) for name, uri in files.items()}
    root = Fields({name: literals._root for name, literals in loaded.items()}, "run")
    reaches = (literals._reach for literals in loaded.values() if literals._reach)

    def origin(steps: Steps) -> CodeOrigin:
        if not steps:
            return CodeOrigin(f"{{name: fnb.load(uri) for name, uri in {files!r}.items()}}", ())
        return CodeOrigin(f"fnb.load({files[str(steps[0])]!r})", steps[1:])

    return Source(root, origin, functools.reduce(operator.or_, reaches).including([folder]))
