"""The values of many actions, or of many runs, as one pandas frame."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from flyte_nb import tracebacks
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs.records import ActionRecord, value_of
from flyte_nb.tree.contents import Failure, Fields, Items, Subtree, open_node
from flyte_nb.tree.references import Reference
from flyte_nb.wire.inline_pickles import InlinePickle

if TYPE_CHECKING:
    import pandas as pd

READS_AT_ONCE = 32
RECORD_FIELDS = 200  # a larger dict is data, and no record
_DEPTH = 8
_NOT_SCALAR = (Items, Reference, InlinePickle, Failure, bytes)


def scalars_in(node: Subtree, path: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """The plain values in a Literal, through records and dicts but not through lists."""
    content = open_node(node)
    if isinstance(content, Fields):
        if len(content.nodes) <= RECORD_FIELDS and len(path) < _DEPTH:
            for step, member in content.members():
                yield from scalars_in(member, (*path, step))
    elif not isinstance(content, _NOT_SCALAR):
        yield path, content


def element_rows(elements: Sequence[ActionRecord]) -> dict[str, dict[str, Any]]:
    """By name. What cannot be read is left out, and is then in its action's notes."""

    def row(element: ActionRecord) -> dict[str, Any]:
        started, ended = element.started, element.ended
        cells: dict[str, Any] = {
            "status": element.status,
            "started": started,
            "seconds": (ended - started).total_seconds() if started and ended else None,
            "error": None,
        }
        with contextlib.suppress(FlyteNbError):
            if document := value_of(element.error):
                cells["error"] = tracebacks.headline(document.error.code, document.error.message)
        for side, part in (("inputs", element.inputs), ("outputs", element.outputs)):
            with contextlib.suppress(FlyteNbError):
                for name, literal in (value_of(part) or {}).items():
                    found = scalars_in(literal, (side, name))
                    cells |= {format_path(path): value for path, value in found}
        return cells

    rows = concurrently(row, elements, at_once=READS_AT_ONCE)
    return {element.name: cells for element, cells in zip(elements, rows, strict=True)}


def frame_of(
    rows: Mapping[str, Mapping[str, Any]], index_name: str, first: Sequence[str] = ()
) -> "pd.DataFrame":
    """A cell that a row lacks is null. Integers and booleans stay what they are beside nulls."""
    import pandas as pd

    def column(name: str) -> Any:
        cells = [row.get(name) for row in rows.values()]
        kinds = set(map(type, cells))
        if kinds in ({int, type(None)}, {bool, type(None)}):
            return pd.array(cells)
        return pd.Series(cells, dtype=object if len(kinds - {type(None)}) > 1 else None).array

    names = dict.fromkeys([*first, *(name for row in rows.values() for name in row)])
    index = pd.Index(list(rows), name=index_name)
    return pd.DataFrame({name: column(name) for name in names}, index=index)
