"""Many runs as something to show: a grid that opens them, and a chart of any of their numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.paths import Step, Steps
from flyte_nb.runs.listing import Runs
from flyte_nb.storage import access
from flyte_nb.view import runs
from flyte_nb.view.action_table import TONES
from flyte_nb.view.actions import RunPart
from flyte_nb.view.model import Node
from flyte_nb.view.rendering import plain_table
from flyte_nb.view.snippets import CodeOrigin
from flyte_nb.view.viewable import (
    GridRows,
    LazyMembers,
    Members,
    Viewable,
    ViewProxy,
    add_fact,
    add_note,
    add_offer,
)
from flyte_nb.wording import clipped, counted

_NEWEST = 50
_INLINE_ROWS = 15
_LABELLED = 20
_VALUES = "(values)"
# A step's inputs repeat others' values, and a list's members and a hashed name vary by run.
_NOT_OFFERED = re.compile(r"\.inputs\.|\[\d+\]|^[a-z0-9]{24,25}\.")
_Rows = Mapping[str, Mapping[str, Any]]


class RunsView(Viewable):
    """Only the newest runs are opened for it. Any other is, when it is chosen."""

    def __init__(self, listing: Runs) -> None:
        self._runs = listing

    def policy(self, uri: str) -> str | None:
        """What any of the runs that have been opened may reach."""
        reasons = [run._reach(uri) for each in self._runs._opened.values() if (run := each.value)]
        return None if None in reasons else next(iter(reasons), None) or access.named_by_user(uri)

    def origin(self, code: str | None, steps: Steps) -> CodeOrigin:
        """`code` gives the `Runs`."""
        if not steps:
            return CodeOrigin(code, (), "runs")
        if steps[0] == _VALUES:
            return CodeOrigin(None, steps)
        run = _ListedRunView(self._runs, str(steps[0])).inner
        return runs.origin(run, code and f"{code}[{steps[0]!r}]", steps[1:])

    def describe(self, node: Node) -> None:
        node["kind"], node["type"] = "run", "Runs"
        node["name"] = clipped(self._runs._place, 100)
        node["preview"] = f"{counted(len(self._runs), 'run')}, newest first"

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        unread: _Rows = {name: {} for name in self._runs}
        return columns_of({**unread, **_newest(self._runs)}, self._runs)

    def look(self, node: Node, closely: bool) -> None:
        if None in self._columns.get("status", [])[_NEWEST:]:
            add_note(node, f"Statuses were read for the newest {_NEWEST}; runs.table() has all.")
        if closely:
            add_offer(node, "Chart a value", _VALUES)
        elif self._columns:
            first = {name: texts(cells[:_INLINE_ROWS]) for name, cells in self._columns.items()}
            node["table"] = plain_table(first, len(self._runs))

    def members(self) -> Members:
        return LazyMembers(dict.fromkeys([_VALUES, *self._runs]), self._make)

    def _make(self, step: str) -> Viewable:
        return _ValuesView(self._runs) if step == _VALUES else _ListedRunView(self._runs, step)

    def highlights(self) -> Iterable[Step]:
        return ()

    def summarised(self) -> int:
        return len(self._runs) + 1

    def searched(self) -> Members:
        return LazyMembers(self._runs, self._make)

    def rows(self) -> GridRows | None:
        return _grid(self._columns, above=0)

    def value(self, python_type: Any, allow_pickle: bool) -> Runs:
        return self._runs


class _ListedRunView(ViewProxy):
    def __init__(self, listing: Runs, name: str) -> None:
        self._runs, self._name = listing, name

    @cached_property
    def inner(self) -> RunPart:
        with access.restricted_to(None):  # the user has named the place
            return runs.view_of(self._runs[self._name])

    def describe(self, node: Node) -> None:
        listed = self._runs._listed[self._name]
        if self._runs._opened[self._name].is_read:
            self.inner.describe(node)
        else:
            node["kind"], node["type"] = "run", listed.status or "run"
            if listed.status:
                node["tone"] = TONES[listed.status]
        node["name"], node["opens"] = clipped(self._name, 100), True

    @property
    def reads(self) -> bool:
        return True

    def look(self, node: Node, closely: bool) -> None:
        if closely:
            self.inner.describe(node)
            self.inner.look(node, closely)

    def searchable(self) -> str:
        listed = self._runs._listed[self._name]
        return f"{listed.status or ''} {listed.workflow or ''}"

    def searched(self) -> None:
        return None

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self.inner.value(python_type, allow_pickle)


class _ValuesView(Viewable):
    """The numbers that the newest runs have."""

    def __init__(self, listing: Runs) -> None:
        self._runs = listing

    @cached_property
    def _paths(self) -> list[str]:
        with access.restricted_to(None):
            known = self._runs._known_paths(list(self._runs))
        numbers = (path for path, cell in known.items() if isinstance(cell, int | float))
        return [path for path in numbers if not _NOT_OFFERED.search(path)]

    @property
    def reads(self) -> bool:
        return True

    def describe(self, node: Node) -> None:
        node["kind"], node["type"], node["opens"] = "map", "values", True
        node["preview"] = "numbers across the runs"

    def look(self, node: Node, closely: bool) -> None:
        if closely and not self._paths:
            add_note(node, "The newest runs have no numbers among their inputs and outputs.")

    def members(self) -> Members:
        return LazyMembers(self._paths, self.member)

    def member(self, step: Step) -> Viewable:
        return _ValueView(self._runs, str(step))


class _ValueView(Viewable):
    def __init__(self, listing: Runs, path: str) -> None:
        self._runs, self._path = listing, path

    @cached_property
    def _rows(self) -> _Rows:
        return _newest(self._runs, [self._path])

    def describe(self, node: Node) -> None:
        node["kind"], node["type"] = "run", "number"  # so that a click on a row opens its run

    def look(self, node: Node, closely: bool) -> None:
        import numpy as np

        from flyte_nb.view import charts

        having = {
            n: cell
            for n, row in self._rows.items()
            if isinstance(cell := row.get(self._path), int | float)
        }
        add_fact(node, "in", f"{len(having):,} of the newest {counted(len(self._rows), 'run')}")
        names, values = list(having), np.array(list(having.values()), float)
        if len(names) <= _LABELLED:
            node["bars"] = charts.bars(names, values, lambda n: f"{having[names[n]]:.6g}")
        elif chart := charts.columns(values[::-1], (names[-1], names[0]), _NEWEST):
            node["charts"] = [{**chart, "title": f"{self._path}, oldest first"}]

    def rows(self) -> GridRows | None:
        return _grid(columns_of(self._rows, self._runs), above=2)

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._runs.table(self._path)


def _newest(listing: Runs, paths: Sequence[str] = ()) -> _Rows:
    with access.restricted_to(None):  # each run is read within its own reach
        return listing._rows(list(listing)[:_NEWEST], paths)[0]


def columns_of(rows: _Rows, listing: Runs) -> dict[str, list[Any]]:
    """What was read of some runs, after what their listing says. Empty columns are left out."""

    def whole(name: str) -> dict[str, Any]:
        listed = listing._listed[name]
        started, ended = listed.started, listed.ended
        return {
            "run": name,
            "workflow": listed.workflow,
            "status": listed.status,
            "started (UTC)": started and started.replace(microsecond=0, tzinfo=None),
            "seconds": started and ended and round((ended - started).total_seconds(), 1),
        } | dict(rows[name])

    cells = list(map(whole, rows))
    columns = {name: [row.get(name) for row in cells] for name in {k: 0 for r in cells for k in r}}
    return {name: column for name, column in columns.items() if any(c is not None for c in column)}


def texts(cells: Sequence[Any]) -> list[str]:
    return ["–" if cell is None else str(cell) for cell in cells]


def _grid(columns: Mapping[str, list[Any]], above: int) -> GridRows | None:
    import pyarrow as pa

    from flyte_nb.compare.profiles import column_of
    from flyte_nb.tables.stored import StoredTable

    if not columns:
        return None
    table = pa.table({name: column_of(cells) for name, cells in columns.items()})
    return GridRows(StoredTable.of(table), lambda number: [columns["run"][number]], above=above)
