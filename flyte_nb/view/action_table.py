"""Actions as lines and as a table, in which a whole map is one line."""

import collections
import datetime as dt
from collections.abc import Iterator, Sequence
from typing import Any

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.paths import Steps
from flyte_nb.runs import frames
from flyte_nb.runs.records import Status as Status
from flyte_nb.runs.run import URGENCY, Action, Group, short_task
from flyte_nb.view.model import Column, Node, Table, Tone
from flyte_nb.view.viewable import GridRows, add_note
from flyte_nb.wording import clipped

_INLINE_ROWS = 15
# A client may need a request for each action's attempts.
_ASKED = 300
_NOTHING = "–"
_KINDS = {"attempts": "number", "seconds": "number", "started (UTC)": "time"}
TONES: dict[Status, Tone] = {"succeeded": "good", "failed": "bad", "unfinished": "unsure"}


def title(line: Action) -> str:
    """The last part of its task's name, where its source knows that."""
    return short_task(line) if line.task else line.name


def called(line: Action, *, briefly: bool = False) -> str:
    """Such as ``quota (n4)``. `briefly` cuts a name that is a hash."""
    if not line.task:
        return clipped(line.name, 100)
    is_hash = line._tree.record.has_hashed_names and not isinstance(line, Group)
    return f"{clipped(title(line), 100)} ({clipped(line.name, 8 if briefly and is_hash else 100)})"


def lines_of(actions: Sequence[Action]) -> dict[str, Action]:
    """The members of a group make one line."""
    lines = (action._tree.group_of.get(action, action) for action in actions)
    return {line.name: line for line in lines}


def lines_in(line: Action) -> dict[str, Action]:
    if isinstance(line, Group):
        return {member.name: member for member in line.children}
    return lines_of(line.children)


def is_map(line: Action) -> bool:
    return isinstance(line, Group) or bool(line.children and line.kind == "map")


def tally(actions: Sequence[Action]) -> str:
    counts = collections.Counter[str](action.status for action in actions)
    order = ("succeeded", "failed", "unfinished")
    return ", ".join(f"{counts[status]:,} {status}" for status in order if counts[status])


def status_text(line: Action) -> str:
    finer = line.phase if line.phase != line.status else None
    finer = "reused" if line.reused else finer
    return f"{line.status} ({finer})" if finer else line.status


def by_urgency(lines: dict[str, Action]) -> list[str]:
    return sorted(lines, key=lambda name: URGENCY[lines[name].status])


class ActionTable:
    """Lines with all that is beneath them. A table too long to see at once has failures first."""

    def __init__(self, lines: dict[str, Action]) -> None:
        self._rows = list(_walk(lines, ()))
        if len(self._rows) > _INLINE_ROWS:
            self._rows.sort(key=lambda row: URGENCY[row[1].status])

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
        if any(_is_unasked(line) for _, line in self._rows[_ASKED:]):
            add_note(node, f"Attempts were asked for only for the first {_ASKED} rows.")

    def rows(self) -> GridRows:
        import pyarrow as pa

        from flyte_nb.tables.stored import StoredTable

        table = pa.table(self._columns(len(self._rows)))
        return GridRows(StoredTable.of(table), lambda number: self._rows[number][0])

    def _columns(self, count: int) -> dict[str, list[Any]]:
        lines = [line for _, line in self._rows[:count]]
        concurrently(lambda line: line.attempts, list(filter(_is_unasked, lines[:_ASKED])))
        cells = list(map(_cells, lines))
        columns = {name: [row[name] for row in cells] for name in (cells[0] if cells else ())}
        return {name: cells for name, cells in columns.items() if set(cells) - {None, _NOTHING}}


def element_rows(whole: Action) -> GridRows:
    """What `Action.table` gives, without the columns that are empty."""
    import pyarrow as pa

    from flyte_nb.tables.stored import StoredTable
    from flyte_nb.view.previews.records import column_of

    elements = whole.children
    rows = frames.element_rows([element._record for element in elements])
    for element in elements:
        rows[element.name]["status"] = status_text(element)
    names = dict.fromkeys(name for row in rows.values() for name in row)
    times_last = sorted(names, key=lambda name: name in ("started", "seconds"))
    columns = {name: [row.get(name) for row in rows.values()] for name in times_last}
    filled = {name: cells for name, cells in columns.items() if cells.count(None) < len(cells)}
    table = pa.table({"action": list(rows), **{n: column_of(cells) for n, cells in filled.items()}})
    return GridRows(StoredTable.of(table), lambda number: (elements[number].name,))


def _walk(lines: dict[str, Action], steps: Steps) -> Iterator[tuple[Steps, Action]]:
    for name, line in lines.items():
        yield (*steps, name), line
        if line.children and not is_map(line):
            yield from _walk(lines_in(line), (*steps, name))


def _is_unasked(line: Action) -> bool:
    return line._attempt_count is None and not isinstance(line, Group)


def _cells(line: Action) -> dict[str, Any]:
    started, ended = line.started, line.ended
    return {
        "task": line.task,
        "action": line.name,
        "status": status_text(line),
        "elements": tally(line.children) if is_map(line) else _NOTHING,
        "attempts": line._attempt_count,
        "started (UTC)": started and started.replace(microsecond=0, tzinfo=None),
        "seconds": started and ended and round((ended - started) / dt.timedelta(seconds=1), 2),
    }


def _text(cell: object) -> str:
    return _NOTHING if cell is None else clipped(str(cell))
