"""What `shrink` has left of some inputs."""

from typing import Any

from flyte_nb.debug.shrinking import Remainder, Shrunk
from flyte_nb.view.rendering import Cell, Grid
from flyte_nb.view.reports import Sheet, sheet_of
from flyte_nb.wording import clipped, counted, value_text

_PLURALS = {"entry": "entries"}
_LISTED = 12
_SHOWN_VALUES = 8


@sheet_of.register
def _shrunk(report: Shrunk) -> Sheet:
    remainders = report._remainders
    verdict = "Smallest failing inputs" if report.minimal else "Not yet the smallest failing inputs"
    cut = {left.path for left in remainders}
    summary: list[list[Cell]] = [[left.path, _amount(left), _which(left)] for left in remainders]
    for name in report.inputs:
        if name in report._scalars:
            summary.append([name, "all", value_text(report._scalars[name])])
        elif not any(path == name or path.startswith((f"{name}.", f"{name}[")) for path in cut):
            summary.append([name, "all", ""])
    shown = [left for left in remainders if left.rows and left.labels]
    notes = [f"Fails with {report.failure}"]
    if not report.minimal:
        notes.append(
            "It was stopped early. To go on, shrink these inputs, or give it more seconds."
        )
    notes += [
        f"Only the first {len(left.rows[1]):,} of {left.path} are shown."
        for left in shown[:_SHOWN_VALUES]
        if left.rows and len(left.rows[1]) < len(left.labels)
    ]
    return Sheet(
        f"{verdict}, after {counted(report.calls, 'call')}",
        [Grid(["input", "left", "which"], summary), *map(_grid, shown[:_SHOWN_VALUES])],
        notes,
    )


def _amount(left: Remainder) -> str:
    unit = left.unit if left.size == 1 else _PLURALS.get(left.unit, f"{left.unit}s")
    return f"{len(left.labels):,} of {left.size:,} {unit}"


def _which(left: Remainder) -> str:
    listed = ", ".join(_label(left, label) for label in left.labels[:_LISTED])
    return listed + (", …" if left.labels[_LISTED:] else "")


def _label(left: Remainder, label: Any) -> str:
    """Lines are counted from 1, as editors do."""
    return str(label + 1 if left.unit == "line" else label)


def _grid(left: Remainder) -> Grid:
    headers, rows = left.rows or ([], [])
    cells: list[list[Cell]] = [
        [_label(left, label), *(clipped(v) if left.unit == "line" else value_text(v) for v in row)]
        for label, row in zip(left.labels, rows, strict=False)
    ]
    return Grid([f"{left.unit} of {left.path}", *headers], cells)
