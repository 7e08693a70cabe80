"""A list or a map of records, as a table whose rows lead back to them."""

import datetime as dt
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from flyte_nb.errors import FlyteNbError
from flyte_nb.tables.stored import StoredTable
from flyte_nb.tree.contents import Fields, Items
from flyte_nb.view.model import Node
from flyte_nb.view.rows import show_rows
from flyte_nb.view.viewable import GridRows, add_note
from flyte_nb.wording import clipped, value_text

_INLINE_ROWS = 8
_ROWS = 200_000
_COLUMNS = (120, 500)  # at a glance, and in the explorer
_FLATTENED_DEPTH = 3
_FLATTENED_FIELDS = 50
_PLAIN = (str, int, float, bool, bytes, type(None))
# Among other values, only such a text needs quotes.
_LIKE_ANOTHER_VALUE = re.compile(r"""[-+:.\de ]*|True|False|NaN|-?inf|b?['"].*""", re.DOTALL)
_MISFITS = (pa.ArrowException, OverflowError, UnicodeError, TypeError)


class Records:
    """`open_member` opens one level, and `line_of` says in a few words what is no plain value."""

    def __init__(
        self,
        content: Items | Fields,
        open_member: Callable[[Any], Any],
        line_of: Callable[[Any], str],
    ) -> None:
        self._nodes, self._open, self._line_of = content.nodes, open_member, line_of
        self._is_list = isinstance(content, Items)
        self._steps = range(len(self._nodes)) if isinstance(content, Items) else content.keys()
        self._is_cut = False

    def look(self, node: Node, closely: bool) -> None:
        if not closely:
            show_rows(node, self._table(_INLINE_ROWS, _COLUMNS[0]), len(self._steps))
            if self._is_cut:
                add_note(node, f"The table has only the first {_COLUMNS[0]} fields.")
        elif len(self._steps) > _ROWS:
            add_note(
                node, f"The table, its sorts and its filters cover the first {_ROWS:,} records."
            )

    @property
    def summarised(self) -> int:
        return len(self._steps)

    def rows(self) -> GridRows:
        table = self._table(_ROWS, _COLUMNS[1])
        return GridRows(StoredTable.of(table), lambda row: (self._steps[row],))

    def _table(self, rows: int, width: int) -> pa.Table:
        steps = self._steps[:rows]
        columns: dict[str, list[Any]] = {} if self._is_list else {"(key)": list(steps)}
        for row, step in enumerate(steps):
            for name, cell in self._cells(self._nodes[step], "", 0):
                if name not in columns and len(columns) < width:
                    columns[name] = [None] * len(steps)
                if name in columns:
                    columns[name][row] = cell
                else:
                    self._is_cut = True
        return pa.table({name: column_of(cells) for name, cells in columns.items()})

    def _cells(self, member: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
        try:
            content = self._open(member)
        except FlyteNbError as error:
            content = f"(unreadable: {error})"
        is_record = isinstance(content, Fields) and len(content.nodes) > 0
        if (
            not is_record
            or depth == _FLATTENED_DEPTH
            or (depth and len(content.nodes) > _FLATTENED_FIELDS)
        ):
            is_value = isinstance(content, (*_PLAIN, dt.date, dt.time, dt.timedelta))
            is_number = hasattr(content, "__float__")
            yield name or "(value)", content if is_value or is_number else self._line_of(member)
            return
        for key, field in content.members():
            # Quoted where it could be taken for a path, or for another key.
            label = (
                key if isinstance(key, str) and key.isprintable() and "." not in key else repr(key)
            )
            label = f"{name}.{label}" if name else label or "''"
            if type(field) in _PLAIN:
                yield label, field
            else:
                yield from self._cells(field, label, depth + 1)


def column_of(cells: Sequence[Any]) -> pa.Array:
    """In the cells' own type if they share one or all are numbers, and otherwise as text."""
    kinds = _kinds_of(cells)
    if len(kinds) > 1 or kinds == {np.ndarray}:
        cells = list(map(_plain, cells))
        kinds = _kinds_of(cells)
    zones = {cell.tzinfo for cell in cells if cell} if kinds == {dt.datetime} else ()
    if (len(kinds) < 2 and len(zones) < 2) or kinds == {int, float}:
        with suppress(*_MISFITS):
            return pa.array(cells)
    if kinds <= {int, float, Decimal}:  # which no one integer or float type holds
        with suppress(*_MISFITS):
            return pa.array([None if cell is None else Decimal(str(cell)) for cell in cells])
    texts = [_text(cell, is_among_texts=kinds == {str}) for cell in cells]
    return pa.array(texts, pa.string())


def _kinds_of(cells: Sequence[Any]) -> set[type]:
    return set(map(type, cells)) - {type(None)}


def _plain(cell: Any) -> Any:
    """Python's counterpart of a numpy scalar. A narrow float keeps the digits that it shows."""
    if not isinstance(cell, np.generic | np.ndarray) or cell.ndim or cell.dtype.kind not in "biufU":
        return cell
    return float(str(cell)) if cell.dtype.kind == "f" else cell.item()


def _text(cell: Any, *, is_among_texts: bool) -> str | None:
    if cell is None:
        return None
    is_bare = is_among_texts or (isinstance(cell, str) and not _LIKE_ANOTHER_VALUE.fullmatch(cell))
    return clipped(cell, len(cell)) if is_bare else value_text(cell, 100_000)
