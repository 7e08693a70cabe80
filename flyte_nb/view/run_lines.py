"""Actions as lines and as a table, in which a whole map is one line."""

import collections
import datetime as dt
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from flyte_nb.paths import Steps
from flyte_nb.runs.actions import Action, Status
from flyte_nb.view.model import Column, Node, Table
from flyte_nb.view.viewable import Rows, add_note
from flyte_nb.view.wording import clipped
from flyte_nb.work.threads import concurrently

_INLINE_ROWS = 15
# A client may need a request for each action's task and attempts.
_ASKED = 300
_URGENCY = {"failed": 0, "unfinished": 1, "succeeded": 2}
_NOTHING = "–"
_KINDS = {"attempts": "number", "seconds": "number", "started (UTC)": "time"}


class Group(NamedTuple):
    """Flyte 2 siblings that the SDK grouped, as it does a map's elements."""

    name: str
    children: list[Action]

    @property
    def status(self) -> Status:
        return min((child.status for child in self.children), key=_URGENCY.__getitem__)


Line = Action | Group


def lines_of(actions: Sequence[Action]) -> dict[str, Line]:
    sizes = collections.Counter(action._group for action in actions)
    lines: dict[str, Line] = {}
    for action in actions:
        if action._group is None or sizes[action._group] < 2:
            lines[action.name] = action
        else:
            name = f"{action._group}[*]"
            lines.setdefault(name, Group(name, [])).children.append(action)
    return lines


def lines_in(line: Line) -> dict[str, Line]:
    if isinstance(line, Group):
        return {child.name: child for child in line.children}
    return lines_of(line.children)


def is_map(line: Line) -> bool:
    return isinstance(line, Group) or bool(line.children and line.children[0]._index is not None)


def tally(actions: Sequence[Action]) -> str:
    counts = collections.Counter[str](action.status for action in actions)
    order = ("succeeded", "failed", "unfinished")
    return ", ".join(f"{counts[status]:,} {status}" for status in order if counts[status])


def status_text(line: Line) -> str:
    phase = line.phase if isinstance(line, Action) else None
    return f"{line.status} ({phase})" if phase not in (None, line.status) else line.status


def by_urgency(lines: dict[str, Line]) -> list[str]:
    return sorted(lines, key=lambda name: _URGENCY[lines[name].status])


class ActionTable:
    """Lines with all that is beneath them. A table too long to see at once has failures first."""

    def __init__(self, lines: dict[str, Line]) -> None:
        self._rows = list(_walk(lines, ()))
        if len(self._rows) > _INLINE_ROWS:
            self._rows.sort(key=lambda row: _URGENCY[row[1].status])

    def show(self, node: Node) -> None:
        """Its start, without importing pyarrow."""
        columns = self._columns(_INLINE_ROWS)
        node["table"] = Table(
            columns=[
                Column(name=name, type="", kind=_KINDS.get(name, "text"), kept=True)
                for name in columns
            ],
            columnCount=len(columns),
            rowCount=len(self._rows),
            shown=list(columns),
            rows=[list(map(_text, row)) for row in zip(*columns.values(), strict=True)],
            bare=True,
        )

    def warn_of_gaps(self, node: Node) -> None:
        if any(isinstance(line, Action) and not _is_known(line) for _, line in self._rows[_ASKED:]):
            add_note(node, f"Tasks and attempts were asked for only for the first {_ASKED} rows.")

    def rows(self) -> Rows:
        import pyarrow as pa

        from flyte_nb.tables.stored import StoredTable

        table = pa.table(self._columns(len(self._rows)))
        return Rows(StoredTable.of(table), lambda number: self._rows[number][0])

    def _columns(self, count: int) -> dict[str, list[Any]]:
        lines = [line for _, line in self._rows[:count]]
        unasked = [x for x in lines[:_ASKED] if isinstance(x, Action) and not _is_known(x)]
        concurrently(Action._recalled, unasked)
        cells = list(map(_cells, lines))
        columns = {name: [row[name] for row in cells] for name in (cells[0] if cells else ())}
        return {name: cells for name, cells in columns.items() if set(cells) - {None, _NOTHING}}


def _walk(lines: dict[str, Line], steps: Steps) -> Iterator[tuple[Steps, Line]]:
    for name, line in lines.items():
        yield (*steps, name), line
        if line.children and not is_map(line):
            yield from _walk(lines_in(line), (*steps, name))


def _is_known(action: Action) -> bool:
    return not callable(action._history)


def _cells(line: Line) -> dict[str, Any]:
    actions = line.children if isinstance(line, Group) else [line]
    starts = [action.started for action in actions if action.started]
    ends = [action.ended for action in actions if action.ended]
    took = max(ends) - min(starts) if len(starts) == len(ends) == len(actions) else None
    tasks = {action.task if _is_known(action) else None for action in actions}
    return {
        "action": line.name,
        "task": tasks.pop() if len(tasks) == 1 else None,
        "status": status_text(line),
        "elements": tally(line.children) if is_map(line) else _NOTHING,
        "attempts": len(line.attempts) if isinstance(line, Action) and _is_known(line) else None,
        "started (UTC)": min(starts).replace(microsecond=0, tzinfo=None) if starts else None,
        "seconds": None if took is None else round(took / dt.timedelta(seconds=1), 2),
    }


def _text(cell: object) -> str:
    return _NOTHING if cell is None else clipped(str(cell))
