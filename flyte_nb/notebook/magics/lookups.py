"""What an argument of a magic names, found without running any code of the user's."""

import itertools
import re
from collections.abc import Callable
from typing import Any

from flyte_nb.errors import FlyteNbError
from flyte_nb.handles import frame_handlers
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.literals import loading
from flyte_nb.literals.literals import Literals
from flyte_nb.runs.run import Action, Run
from flyte_nb.runs.subjects import reach_of, root_of
from flyte_nb.storage import access, resolver, uris
from flyte_nb.tree.contents import walk
from flyte_nb.tree.references import Reference
from flyte_nb.wire.files import LITERAL_SUFFIXES

Peek = Callable[[str], Any]  # what a dotted name stands for, or None

_LOADED = re.compile(r"(?:\w+\.)?load\((.*)\)")
_MEMBER = re.compile(r"""([\w.]+)\[(['"].*['"])\]""")
_NODES_TO_SEARCH = 200


def subject_of(code: str, peek: Peek) -> Any:
    """A variable, a member of `Literals` or of a run, or a literal file; else None."""
    owner, _, part = code.rpartition(".")
    if part in ("inputs", "outputs"):
        found = subject_of(owner, peek)
        return getattr(found, part) if isinstance(found, Action | Run) else peek(code)
    if member := _MEMBER.fullmatch(code):
        container = subject_of(member[1], peek)
        return container.get(member[2][1:-1]) if isinstance(container, Literals | Run) else None
    path = _LOADED.sub(r"\1", code).strip("'\"")
    if (found := peek(code)) is None and uris.suffix_of(path) in LITERAL_SUFFIXES:
        return loading.load(path)
    return found


def columns_in(code: str, peek: Peek) -> list[str]:
    """Those of the tables that an argument names, as far as that is plain."""
    try:
        return _columns_of(subject_of(code, peek))
    except FlyteNbError:
        return []


def _columns_of(subject: Any) -> list[str]:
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
