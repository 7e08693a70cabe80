"""The display that all reports share: a headline, tables and notes."""

import abc
from typing import NamedTuple

from markupsafe import Markup

from flyte_nb.view.bundle import Bundle, fits
from flyte_nb.view.grids import Grid
from flyte_nb.view.html import framed, grid_html, note_html
from flyte_nb.view.text import grid_lines
from flyte_nb.view.wording import clipped

_ROW_LIMITS = (60, 30, 15, 6, 2)


class Sheet(NamedTuple):
    headline: str
    grids: list[Grid]
    notes: list[str]


class Report(abc.ABC):
    @abc.abstractmethod
    def _sheet(self) -> Sheet: ...

    def _repr_mimebundle_(self, **_options: object) -> Bundle:
        sheet = self._sheet()
        for limit in _ROW_LIMITS:
            bundle = _rendered(_cut(sheet, limit))
            if fits(bundle):
                break
        return bundle

    def _repr_html_(self) -> str:
        return str(self._repr_mimebundle_()["text/html"])

    def __repr__(self) -> str:
        return str(self._repr_mimebundle_()["text/plain"])


def _cut(sheet: Sheet, limit: int) -> Sheet:
    grids = [
        grid._replace(rows=[[c and clipped(c, 300) for c in row] for row in grid.rows[:limit]])
        for grid in sheet.grids
    ]
    notes = [clipped(note, 600) for note in sheet.notes[:limit]]
    lengths = [len(sheet.notes), *(len(grid.rows) for grid in sheet.grids)]
    if hidden := sum(max(length - limit, 0) for length in lengths):
        notes.append(f"… {hidden:,} more lines left out; the report's attributes have them all.")
    return Sheet(clipped(sheet.headline), grids, notes)


def _rendered(sheet: Sheet) -> Bundle:
    headline = Markup("<div><b>{}</b></div>").format(sheet.headline)
    parts = [headline, *map(grid_html, sheet.grids), *map(note_html, sheet.notes)]
    blocks = ["\n".join(grid_lines(grid, 300)) for grid in sheet.grids if grid.rows]
    return {
        "text/html": framed(Markup("").join(parts)),
        "text/plain": "\n\n".join(filter(None, [sheet.headline, *blocks, "\n".join(sheet.notes)])),
    }
