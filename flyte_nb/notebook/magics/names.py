"""The names that completion offers. No code of the user's runs to find them."""

import itertools
import re
from typing import Any

from flyte_nb.handles import frame_handlers
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.literals import loading
from flyte_nb.literals.literals import Literals
from flyte_nb.notebook.magics.lines import unquoted
from flyte_nb.notebook.magics.scope import Scope
from flyte_nb.paths import format_path, parse_path
from flyte_nb.runs.run import Action, Run
from flyte_nb.storage import access, resolver, uris
from flyte_nb.tree.contents import Fields, descend, open_node, walk
from flyte_nb.tree.references import Reference
from flyte_nb.view.subjects import reach_of, root_of
from flyte_nb.wire.files import LITERAL_SUFFIXES

_LOADED = re.compile(r"(?:\w+\.)?load\((.*)\)")
_MEMBER = re.compile(r"""([\w.]+)\[(['"].*['"])\]""")
_NAMES_TO_OFFER = 500
_NODES_TO_SEARCH = 200


def subject_of(code: str, scope: Scope) -> Any:
    """A variable, a member of `Literals` or of a run, or a literal file; else None."""
    owner, _, part = code.rpartition(".")
    if part in ("inputs", "outputs"):
        found = subject_of(owner, scope)
        return getattr(found, part) if isinstance(found, Action | Run) else scope.peek(code)
    if member := _MEMBER.fullmatch(code):
        container = subject_of(member[1], scope)
        return container.get(unquoted(member[2])) if isinstance(container, Literals | Run) else None
    path = unquoted(_LOADED.sub(r"\1", code))
    if (found := scope.peek(code)) is None and uris.suffix_of(path) in LITERAL_SUFFIXES:
        return loading.load(path)
    return found


def paths_in(subject: Any, typed: str, quote: str) -> list[str]:
    """The paths that go on from the last dot of a typed one."""
    literals = subject.inputs if isinstance(subject, Action) else subject
    if not isinstance(literals, Literals):
        return []
    steps = parse_path(typed.rpartition(".")[0])
    with access.restricted_to(literals._reach or access.named_by_user):
        content = open_node(descend(literals._root, steps)) if steps else literals._root
    keys = content.keys()[:_NAMES_TO_OFFER] if isinstance(content, Fields) else []
    paths = (format_path([*steps, key]) if steps else key for key in keys)
    return [path for path in paths if quote not in path]


def columns_of(subject: Any) -> list[str]:
    if isinstance(subject, DataFrame) and subject.val is not None:
        subject = subject.val
    if frame_handlers.is_frame_class(type(subject)) and not isinstance(subject, DataFrame):
        attribute = "column_names" if hasattr(type(subject), "column_names") else "columns"
        return list(map(str, getattr(subject, attribute, ())))
    if (root := root_of(subject)) is None:
        return []
    with access.restricted_to(reach_of(subject) or access.named_by_user):
        contents = (content for *_, content in itertools.islice(walk(root), _NODES_TO_SEARCH))
        datasets = (c for c in contents if isinstance(c, Reference) and c.kind == "dataset")
        return [name for dataset in itertools.islice(datasets, 8) for name in _columns(dataset)]


def _columns(dataset: Reference) -> list[str]:
    from flyte_nb.tables.formats import open_reference

    if dataset.columns:
        return dataset.columns
    table = open_reference(dataset, resolver.locate(dataset.uri), glance=True)
    return [name for name in table.schema.names if not name.startswith("__index_level_")]
