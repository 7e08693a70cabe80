"""A diff as something to show."""

from collections.abc import Iterator

from flyte_nb.compare.diff_report import Change, ChangedLine, Diff
from flyte_nb.compare.run_diffs import RunDiff
from flyte_nb.view.rendering import Cell, Grid
from flyte_nb.view.reports import Sheet, sheet_of
from flyte_nb.wording import clipped, counted

_LINES_SHOWN = 20


@sheet_of.register
def _diff(report: Diff) -> Sheet:
    unread = sum(change.kind == "not compared" for change in report.changes)
    parts = [counted(len(report.changes) - unread, "difference")]
    parts += [f"{unread:,} not compared"] * bool(unread)
    samples: list[list[Cell]] = [
        [change.path or "value", *sample]
        for change in report.changes
        for sample in (change.table.samples if change.table else ())
    ]
    grids = [
        Grid(["path", "change", "before", "after"], [r for c in report.changes for r in _rows(c)]),
        Grid(["sample from", "row", "column", "before", "after"], samples),
    ]
    return Sheet(", ".join(parts) if report else "No differences", grids, report.notes)


@sheet_of.register
def _run_diff(report: RunDiff) -> Sheet:
    sheet = _diff(report)
    leads = []
    if report.parting:
        leads.append(f"The runs first part at {report.parting}, on equal inputs")
    if report.given:
        leads.append(f"The runs were given different inputs: {_given_text(report)}")
    lead, *others = leads or [""]
    headline = f"{lead} ({sheet.headline})" if lead else sheet.headline
    return Sheet(headline, sheet.grids, [*(f"{other}." for other in others), *sheet.notes])


def _given_text(report: RunDiff) -> str:
    first, more = report.given[0], len(report.given) - 1
    sides = " → ".join(clipped(side or "nothing", 30) for side in (first.before, first.after))
    said = clipped(first.path.removeprefix("inputs").removeprefix("."), 40)
    return f"{said} {first.kind if first.table else sides}" + f" and {more:,} more" * bool(more)


def _rows(change: Change) -> Iterator[list[Cell]]:
    what = ": ".join(filter(None, [change.kind, change.detail]))
    yield [change.path or "value", what, change.before, change.after]
    for line in change.lines[:_LINES_SHOWN]:
        yield ["", _line_label(line), line.before, line.after]
    if len(change.lines) > _LINES_SHOWN:
        yield ["", "… the rest are in the change's .lines", "", ""]
    if (table := change.table) is None:
        return
    for name, (before, after) in table.schema.items():
        verb = "added" if before is None else "removed" if after is None else "retyped"
        yield ["", f"column {name!r} {verb}", before or "", after or ""]
    if table.reordered:
        yield ["", "columns reordered", "", ""]
    for detail in table.details:
        yield ["", f"{detail} changed", "", ""]
    if any(table.unmatched):
        yield ["", "rows on one side only", *(f"{count:,}" for count in table.unmatched)]
    for name, count in table.values.items():
        yield ["", f"column {name!r}: {counted(count, 'value')} changed", "", ""]


def _line_label(line: ChangedLine) -> str:
    before, after = line.number_before, line.number_after
    if before and after:
        return f"line {before:,}" + f" (now {after:,})" * (after != before)
    return f"line {before:,} removed" if before else f"line {after:,} added"
