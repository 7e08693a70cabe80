"""Reports as something to show: a headline, tables and notes."""

import functools
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from flyte_nb.debug.audits import Audit
from flyte_nb.debug.roundtrips import RoundTrip
from flyte_nb.displayable import Report
from flyte_nb.errors import printable
from flyte_nb.storage import uris
from flyte_nb.tree.types import type_of
from flyte_nb.view.bundles import Bundle, fits
from flyte_nb.view.rendering import Cell, Grid, framed, grid_html, grid_lines, note_html
from flyte_nb.wire.naming import type_name
from flyte_nb.wording import clipped, counted

_ROW_LIMITS = (60, 30, 15, 6, 2)


class Sheet(NamedTuple):
    """`parts` come between the grids and the notes. One that `is_folded` is not in plain text."""

    headline: str
    grids: list[Grid]
    notes: list[str]
    parts: Sequence["Sheet"] = ()
    is_folded: bool = False


@functools.singledispatch
def sheet_of(report: Report) -> Sheet:
    raise NotImplementedError(f"no view is registered for {type(report).__name__}")


@sheet_of.register
def _audit(report: Audit) -> Sheet:
    count = len(report.pickled)
    verdict = f"{counted(count, 'place')} pickled" if count else "nothing is pickled"
    differing: list[list[Cell]] = [
        [name, line] for name, lines in report.differences.items() for line in lines
    ]
    grids = [
        Grid(["name", "Python type", "Flyte type"], list(map(list, report.entries))),
        Grid(["pickled", "why", "to avoid it"], list(map(list, report.fallbacks))),
        Grid(["converted", "by"], list(map(list, report.transformers))),
        Grid(["name", "flyte and flytekit differ"], differing),
    ]
    return Sheet(f"{report.subject}: {verdict}", grids, [])


@sheet_of.register
def _round_trip(report: RoundTrip) -> Sheet:
    verdict = "Exact" if report.exact else f"Not exact: {counted(len(report.changes), 'change')}"
    grids = [
        Grid(["changed", "went in as", "came back as"], list(map(list, report.changes))),
        Grid(["pickled"], [[path] for path in report.pickled]),
        Grid(["stored", "at"], [[path, uris.redacted(uri)] for path, uri in report.stored.items()]),
    ]
    return Sheet(f"{verdict}, as {type_name(type_of(report.literal))}", grids, report.warnings)


def report_bundle(report: Report) -> Bundle:
    sheet = sheet_of(report)
    for limit in _ROW_LIMITS:
        bundle = _rendered(_cut(sheet, limit))
        if fits(bundle):
            break
    return bundle


def _cut(sheet: Sheet, limit: int) -> Sheet:
    grids = [
        grid._replace(rows=[[c and clipped(c, 300) for c in row] for row in grid.rows[:limit]])
        for grid in sheet.grids
    ]
    notes = [clipped(note, 600) for note in sheet.notes[:limit]]
    lengths = [len(sheet.notes), *(len(grid.rows) for grid in sheet.grids)]
    if hidden := sum(max(length - limit, 0) for length in lengths):
        notes.append(f"… {hidden:,} more lines left out; the report's attributes have them all.")
    parts = [_cut(part, limit) for part in sheet.parts]
    return Sheet(clipped(sheet.headline, 400), grids, notes, parts, sheet.is_folded)


def _rendered(sheet: Sheet) -> Bundle:
    return {
        "text/html": framed(_html(sheet, 0)),
        "text/plain": "\n\n".join(filter(None, _paragraphs(sheet, 0))),
    }


def _html(sheet: Sheet, depth: int) -> Markup:
    parts = (_html(part, depth + 1) for part in sheet.parts)
    headline, notes = _with_code(sheet.headline), map(note_html, map(_with_code, sheet.notes))
    body = Markup("").join([*map(grid_html, sheet.grids), *parts, *notes])
    if sheet.is_folded:
        return Markup("<details><summary>{}</summary>{}</details>").format(headline, body)
    if not depth:
        return Markup("<div><b>{}</b></div>{}").format(headline, body)
    indented = Markup('<div class="in">{}</div>').format(body) if headline and body else body
    return Markup("<div>{}</div>{}").format(headline, indented)


def _with_code(text: str) -> Markup:
    parts = enumerate(re.split("`([^`]+)`", text))
    return Markup("").join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in parts)


def _paragraphs(sheet: Sheet, depth: int) -> Iterator[str]:
    """A part is one paragraph, with all but its headline indented."""
    grids = ["\n".join(grid_lines(grid, 300)) for grid in sheet.grids]
    parts = (text for part in sheet.parts for text in _paragraphs(part, depth + 1))
    body = [*grids, *parts, "\n".join(map(printable, sheet.notes))]
    if not depth:
        yield from (printable(sheet.headline), *body)
    elif not sheet.is_folded:
        indented = (textwrap.indent(text, "  " if sheet.headline else "") for text in body if text)
        yield "\n".join(filter(None, [printable(sheet.headline), *indented]))
