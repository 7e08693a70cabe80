"""What `explain` found as something to show: the findings, the way to the failure, the rows."""

import contextlib
from typing import Any

import pyarrow as pa

from flyte_nb import tracebacks
from flyte_nb.debug.explanation.findings import Explanation, Finding
from flyte_nb.debug.explanation.lineage import label_of
from flyte_nb.errors import FlyteNbError
from flyte_nb.storage import access
from flyte_nb.tables import arrow_types
from flyte_nb.tables.query.shown import MARK
from flyte_nb.tables.stored import StoredTable
from flyte_nb.view.datasets import text_rows
from flyte_nb.view.model import Node
from flyte_nb.view.rendering import Grid
from flyte_nb.view.reports import Sheet, sheet_of
from flyte_nb.view.viewable import GridRows, Members, Viewable, add_fact, add_note
from flyte_nb.wording import clipped, counted

_ROWS, _COLUMNS, _CELL_CHARACTERS = 5, 10, 30
_GRID_ROWS = 100_000
_ROUTE = 8


@sheet_of.register
def _explanation(report: Explanation) -> Sheet:
    parts = [
        Sheet(f"{number + 1}. {finding.text}", [], [])
        for number, finding in enumerate(report.findings)
    ]
    if parts:
        first, details = report.findings[0], []
        if route := _route(first):
            details.append(Sheet(route, [], []))
        with contextlib.suppress(FlyteNbError):  # `rows` says why
            details += _first_rows(first)
        parts[0] = parts[0]._replace(parts=details)
    return Sheet(_outcome(report), [], report.notes, parts or [Sheet(_silence(report), [], [])])


def _outcome(report: Explanation) -> str:
    target = report._target
    if target.status == "succeeded":
        return f"{label_of(target)} succeeded"
    said = f"{label_of(target)} {'failed' if target.status == 'failed' else 'did not finish'}"
    with contextlib.suppress(FlyteNbError):
        if document := target.error:
            said += f": {tracebacks.headline(document.error.code, document.error.message)}"
    return said


def _silence(report: Explanation) -> str:
    advice = "" if report._has_baseline else " With a baseline it can also tell what has moved."
    return f"No findings.{advice}"


def _route(finding: Finding) -> str:
    steps = list(map(label_of, finding._route))
    if len(steps) > _ROUTE:
        steps[_ROUTE // 2 : -_ROUTE // 2] = ["…"]
    return " → ".join(steps) if steps[1:] else ""


def _rows_of(finding: Finding, most: int) -> pa.Table | None:
    """The first of them, with their positions in their table."""
    if (rows := finding._clue.rows) is None:
        return None
    with access.restricted_by_default(finding._clue.action._reach):
        numbers, table = rows.data.take(rows.column, rows.positions(most))
    is_numbered = finding._clue.kind != "elements"
    return table.add_column(0, "(row)", [numbers]) if is_numbered else table


def _first_rows(finding: Finding) -> list[Sheet]:
    if (table := _rows_of(finding, _ROWS)) is None or finding._clue.rows is None:
        return []
    names = table.column_names
    if len(names) > _COLUMNS:
        own = [finding.column] if finding.column in names[_COLUMNS - 1 :] else []
        table = table.select([*names[: _COLUMNS - len(own)], *own])
    cells = [[c and clipped(c, _CELL_CHARACTERS) for c in row] for row in text_rows(table)]
    numeric = frozenset(n for n, f in enumerate(table.schema) if arrow_types.is_number(f.type))
    is_cut = finding._clue.rows.count > _ROWS or table.num_columns < len(names)
    notes = ["… `report.findings[0].rows()` has all the rows and columns"] if is_cut else []
    return [Sheet("", [Grid(table.column_names, cells, numeric)], notes)]


class ExplanationView(Viewable):
    """Its grid is that of its first finding."""

    def __init__(self, report: Explanation) -> None:
        self._report = report
        self._findings = dict(enumerate(map(_FindingView, report.findings)))

    def describe(self, node: Node) -> None:
        node["kind"], node["type"] = "value", "Explanation"
        node["preview"] = counted(len(self._findings), "finding")

    def look(self, node: Node, closely: bool) -> None:
        report = self._report
        add_fact(node, "outcome", _plain(_outcome(report)))
        for number, finding in enumerate(report.findings):
            add_fact(node, "also" if number else "finding", _plain(finding.text))
            if not number and (route := _route(finding)):
                add_fact(node, "its way", _plain(route))
        for note in [*([] if report else [_silence(report)]), *report.notes]:
            add_note(node, _plain(note))

    def members(self) -> Members | None:
        return self._findings or None

    def rows(self) -> GridRows | None:
        return self._findings[0].rows() if self._findings else None

    def value(self, python_type: Any, allow_pickle: bool) -> Explanation:
        return self._report


class _FindingView(Viewable):
    def __init__(self, finding: Finding) -> None:
        self._finding = finding

    def describe(self, node: Node) -> None:
        node["kind"], node["type"], node["preview"] = "value", "Finding", self.searchable()

    def look(self, node: Node, closely: bool) -> None:
        finding = self._finding
        add_fact(node, "value", f"{finding.action}.{finding.path}")
        if route := _route(finding):
            add_fact(node, "its way", _plain(route))
        if (rows := finding._clue.rows) and rows.count > _GRID_ROWS:
            add_note(node, f"The grid has the first {_GRID_ROWS:,} of {rows.count:,}.")

    def searchable(self) -> str:
        return _plain(self._finding.text)

    def rows(self) -> GridRows | None:
        if (table := _rows_of(self._finding, _GRID_ROWS)) is None:
            return None
        if (column := self._finding.column) in table.column_names:
            first = [name for name in ("(row)", column) if name in table.column_names]
            table = table.select(list(dict.fromkeys([*first, *table.column_names])))
            table = table.append_column(f"{MARK}{column}", pa.repeat(True, len(table)))
        return GridRows(StoredTable.of(table))

    def value(self, python_type: Any, allow_pickle: bool) -> Finding:
        return self._finding


def _plain(text: str) -> str:
    """The explorer shows all values as code already."""
    return clipped(text.replace("`", ""), 600)
