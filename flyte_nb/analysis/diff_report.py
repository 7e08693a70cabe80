"""The result of a diff, and its side-by-side display."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from flyte_nb.view.grids import Cell, Grid
from flyte_nb.view.reports import Report, Sheet
from flyte_nb.view.wording import counted

if TYPE_CHECKING:
    from flyte_nb.tables.query.comparison import TableChanges

_LINES_SHOWN = 20


class ChangedLine(NamedTuple):
    """A number is None on the side that lacks the line."""

    number_before: int | None
    number_after: int | None
    before: str
    after: str


@dataclass(frozen=True)
class Change:
    """`kind` is ``changed``, ``added``, ``removed`` or ``not compared``."""

    path: str
    kind: str
    before: str
    after: str
    detail: str = ""
    table: "TableChanges | None" = None
    lines: tuple[ChangedLine, ...] = ()


@dataclass(repr=False)
class Diff(Report):
    """Falsy only if everything was read and found equal."""

    changes: list[Change]
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.changes)

    def _sheet(self) -> Sheet:
        unread = sum(change.kind == "not compared" for change in self.changes)
        parts = [counted(len(self.changes) - unread, "difference")]
        parts += [f"{unread:,} not compared"] * bool(unread)
        samples: list[list[Cell]] = [
            [change.path or "value", *sample]
            for change in self.changes
            for sample in (change.table.samples if change.table else ())
        ]
        grids = [
            Grid(
                ["path", "change", "before", "after"], [r for c in self.changes for r in _rows(c)]
            ),
            Grid(["sample from", "row", "column", "before", "after"], samples),
        ]
        return Sheet(", ".join(parts) if self else "No differences", grids, self.notes)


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
