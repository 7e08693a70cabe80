"""A diff as something to show: a story that fits one screen, and all of it for the explorer."""

import collections
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from flyte_nb.compare.diff_report import ActionDiff, Change, ChangedLine, Diff
from flyte_nb.compare.run_diffs import was_cut_off
from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import FlyteNbError
from flyte_nb.paths import format_path
from flyte_nb.runs.run import Action, ancestors, short_task
from flyte_nb.view.model import Node
from flyte_nb.view.rendering import Cell, Grid
from flyte_nb.view.reports import Sheet, sheet_of
from flyte_nb.view.viewable import GridRows, Members, Viewable, add_fact, add_note
from flyte_nb.wording import clipped, counted

if TYPE_CHECKING:
    import pyarrow as pa

    from flyte_nb.tables.query.comparison import RowKind, TableChanges

_HEADERS = ["path", "change", "before", "after"]
_LINE_HEADERS = ["line", "before", "after"]
_PROFILE_HEADERS = ["column", "measure", "before", "after"]
_CHANGES, _CHANGES_OF_A_STEP = 24, 6
_LINES, _ROWS, _COLUMNS, _FIGURES, _STEPS, _NOTES = 10, 3, 7, 6, 8, 4
_TABLES = 2  # whose rows are shown
_CELL_CHARACTERS = 40
_ONE_LINE_FROM = 4  # calls of one task, which are then told like a map
_EXPLORE = "fnb.explore(report) has them all"


@sheet_of.register
def _diff(report: Diff) -> Sheet:
    notes = report.notes[:_NOTES] + _rest(len(report.notes) - _NOTES, "more note", "report.notes")
    if not report:
        return Sheet("No differences", [], notes)
    if report.actions:
        return _story(report)._replace(notes=notes)
    return _section(_count(report), report.changes, _CHANGES, _TABLES)._replace(notes=notes)


def _count(report: Diff) -> str:
    known = sum(change._is_known for change in report.changes)
    unread = len(report.changes) - known
    parts = [counted(known, "difference")] if known else []
    return ", ".join(parts + ([f"{unread:,} not compared"] if unread else []))


def _rest(count: int, noun: str, where: str = "") -> list[str]:
    return [f"… {counted(count, noun)}{f' in {where}' if where else ''}"] if count > 0 else []


# Changes


def _section(headline: str, changes: Sequence[Change], room: int, tables: int = 0) -> Sheet:
    """Some of the changes. The first few `tables` show their rows too."""
    shown = _from_all_over(changes, room, 0)
    rows = [row for change in shown for row in _rows(change)]
    if left_out := len(changes) - len(shown):
        rows.append(["…", f"{left_out:,} more; {_EXPLORE}", "", ""])
    detailed = [change for change in shown if change.table or change._profile]
    parts = [part for c in detailed[:tables] for part in _details(c, is_alone=not shown[1:])]
    return Sheet(headline, [Grid(_HEADERS, rows)], [], parts)


def _from_all_over(changes: Sequence[Change], room: int, depth: int) -> list[Change]:
    """A long list that changed must not crowd out the one number beside it."""
    if len(changes) <= room or all(len(change.steps) <= depth for change in changes):
        return list(changes[:room])
    groups = collections.defaultdict(list)
    for change in changes:
        groups[change.steps[depth : depth + 1]].append(change)
    shares, waiting = {}, sorted(list(groups)[:room], key=lambda step: len(groups[step]))
    for served, step in enumerate(waiting):
        shares[step] = min(len(groups[step]), room // (len(waiting) - served))
        room -= shares[step]
    chosen = ((group, shares[step]) for step, group in groups.items() if step in shares)
    return [change for group, share in chosen for change in _from_all_over(group, share, depth + 1)]


def _row(change: Change) -> list[Cell]:
    what = _table_summary(change.table) if change.table else change.detail
    kind = "" if change.table else change.kind
    return [
        change.path or "value",
        ": ".join(filter(None, [kind, what])),
        change.before,
        change.after,
    ]


def _rows(change: Change) -> Iterator[list[Cell]]:
    yield _row(change)
    for line in change.lines[:_LINES]:
        yield ["", _line_label(line), line.before, line.after]
    for rest in _rest(len(change.lines) - _LINES, "more line"):
        yield ["", rest, "", ""]
    if (table := change.table) is None:
        return
    for name, (before, after) in itertools.islice(table.schema.items(), _LINES):
        verb = "added" if before is None else "removed" if after is None else "retyped"
        yield ["", f"column {name!r} {verb}", before or "", after or ""]
    for rest in _rest(len(table.schema) - _LINES, "more column"):
        yield ["", rest, "", ""]


def _line_label(line: ChangedLine) -> str:
    before, after = line.number_before, line.number_after
    if before and after:
        return f"line {before:,}" + (f" (now {after:,})" if after != before else "")
    return f"line {before:,} removed" if before else f"line {after:,} added"


def _row_counts(table: "TableChanges") -> dict["RowKind", int]:
    counts: dict[RowKind, int] = {
        "changed": table.changed,
        "removed": table.unmatched[0],
        "added": table.unmatched[1],
        "repeated": sum(table.repeated),
    }
    return {kind: count for kind, count in counts.items() if count}


def _rows_text(table: "TableChanges", kind: "RowKind") -> str:
    if kind != "repeated":
        return f"{counted(_row_counts(table)[kind], 'row')} {kind}"
    before, after = table.repeated
    return f"rows with a repeated key: {before:,} → {after:,}"


def _table_summary(table: "TableChanges") -> str:
    parts = [_rows_text(table, kind) for kind in _row_counts(table)]
    if table.values:
        most = sorted(table.values, key=lambda name: -table.values[name])
        more = f" and {len(most) - _ROWS:,} more" if most[_ROWS:] else ""
        parts[0] += f" in {', '.join(most[:_ROWS])}{more}"
    parts += ["other columns"] if table.schema else []
    parts += ["columns reordered"] if table.reordered else []
    return "; ".join([*parts, *(f"{detail} changed" for detail in table.details[:_ROWS])])


def _details(change: Change, *, is_alone: bool) -> Iterator[Sheet]:
    """The profile and the first rows, for which the data is read again."""
    place, table = "" if is_alone else f"{change.path or 'value'}: ", change.table
    try:
        if figures := _profile_rows(change):
            grid = Grid(_PROFILE_HEADERS, figures[:_FIGURES], frozenset([2, 3]))
            rest = _rest(len(figures) - _FIGURES, "smaller change")
            yield Sheet(f"{place}Profiles, the largest changes first", [grid], rest)
        if not table:
            return
        for kind, count in _row_counts(table).items():
            first = "; the first of them" if count > _ROWS else ""
            yield Sheet(f"{place}{_rows_text(table, kind)}{first}", [_first_rows(table, kind)], [])
    except FlyteNbError as error:
        yield Sheet(f"{place}it cannot be read again", [], [str(error)])


def _profile_rows(change: Change) -> list[list[Cell]]:
    def text(figure: Any) -> str:
        spec = ".6g" if isinstance(figure, float) else "," if type(figure) is int else ""
        return "none" if figure is None else clipped(format(figure, spec), _CELL_CHARACTERS)

    def texts(before: Any, after: Any) -> list[str]:
        short = [text(before), text(after)]
        return short if short[0] != short[1] else [clipped(repr(x)) for x in (before, after)]

    return [[column, measure, *texts(*sides)] for column, measure, *sides in change.profile]


def _first_rows(table: "TableChanges", kind: "RowKind") -> Grid:
    """Of changed rows, only the key and the columns that changed."""
    from flyte_nb.tables.cell_text import cell_texts
    from flyte_nb.tables.query.shown import marks_in

    rows = table._rows.table(kind, _ROWS)
    marks = marks_in(rows.schema)

    def texts(name: str) -> list[Cell]:
        return cell_texts(rows[name], rows.field(name), _CELL_CHARACTERS)

    def with_arrows(name: str) -> list[Cell]:
        cells = zip(texts(table._rows.name_before(name)), texts(name), strict=True)
        return [
            f"{_spelled(old)} → {_spelled(new)}" if is_marked else new
            for (old, new), is_marked in zip(cells, rows[marks[name]].to_pylist(), strict=True)
        ]

    columns = dict.fromkeys(rows.column_names, texts)
    if kind == "changed":
        changed = (name for name in table._rows.cells if any(rows[marks[name]].to_pylist()))
        columns = dict.fromkeys(table.key or rows.column_names[:1], texts)
        columns |= dict.fromkeys(changed, with_arrows)
    names = list(columns)
    if len(names) > _COLUMNS:  # the last says which side a repeated row is from
        names[_COLUMNS - 1 : -1 if kind == "repeated" else None] = ["…"]
    cells = [columns[n](n) if n in columns else ["…"] * len(rows) for n in names]
    return Grid(names, list(map(list, zip(*cells, strict=True))))


def _spelled(cell: Cell) -> str:
    return "null" if cell is None else cell if cell and cell == cell.strip() else repr(cell)


# Runs


def _story(report: Diff) -> Sheet:
    """The runs' inputs, where they part, how far that spread, and their outputs."""
    *actions, whole = report.actions
    steps = actions or [whole]  # a run of one task
    first = next(filter(_is_a_cause, steps), None)
    parting = next((each for each in report.actions if each.name == report.parting), None)
    parts = []
    if report.given:
        parts.append(_section("The runs' inputs", report.given, _CHANGES_OF_A_STEP, not actions))
    elif whole.other_inputs == []:
        parts.append(Sheet("The runs' inputs are equal", [], []))
    told = [first] if first else []
    told += [parting] if parting and parting is not first else []
    for each in told:
        lead = "First difference" if each is first else "First on equal inputs"
        headline = f"{lead}: {_title(each.action)}{_circumstances(each)}"
        changes = _known(each.changes)
        if each.action.task and each.action._tree.record.has_hashed_names:  # which are long
            changes = [change._moved(1, (short_task(each.action),)) for change in changes]
        parts.append(_section(headline, changes, _CHANGES_OF_A_STEP, 1))
    if spread := _spread(actions, told):
        parts.append(spread)
    if actions and _known(report.returned):
        parts.append(_section("The runs' results", _known(report.returned), _CHANGES_OF_A_STEP))
    elif actions and not report.returned and whole.action.status != "unfinished":
        is_good = whole.action.status == "succeeded"
        parts.append(
            Sheet("The runs' outputs are equal" if is_good else "Both runs failed", [], [])
        )
    if unread := [change for change in report.changes if not change._is_known]:
        parts.append(_section("Not compared", unread, _ROWS))
    if len(report.changes) > 1:
        listed = _section(f"All {_count(report)}", report.changes, 2 * _CHANGES)
        parts.append(listed._replace(is_folded=True))
    return Sheet(_headline(report), [], [], parts)


def _is_a_cause(step: ActionDiff) -> bool:
    is_cut_off = any(map(was_cut_off, filter(None, [step.before, step.after])))
    return bool(_known(step.changes)) and not is_cut_off


def _known(changes: list[Change]) -> list[Change]:
    return [change for change in changes if change._is_known]


def _headline(report: Diff) -> str:
    if report.given:
        return f"The runs were given different inputs ({_count(report)})"
    for each in report.actions:
        if each.name == report.parting:
            return (
                f"The runs first part at {_title(each.action)}, on equal inputs ({_count(report)})"
            )
    return _count(report)


def _title(action: Action) -> str:
    return f"{short_task(action)} ({action.name})" if action.task else action.name


def _circumstances(step: ActionDiff) -> str:
    if not (step.before and step.after):
        return f", which only the {'first' if step.before else 'second'} run has"
    names = ", ".join((step.other_inputs or [])[:_ROWS])
    inputs = "" if step.other_inputs is None else ", on equal inputs"
    code = {True: "; its code changed", False: "; its code is the same", None: ""}
    return (f", on other inputs ({names})" if names else inputs) + code[step.code_changed]


def _spread(actions: list[ActionDiff], told: list[ActionDiff]) -> Sheet | None:
    """A line for each step that differs. Any that failed, came or went is among those shown."""
    lines = [(line, _line_text(line)) for line in _lines_of(actions)]
    total = len(lines)
    differing = [(line, text) for line, text in lines if text]
    rest = [(line, text) for line, text in differing if line[1:] or line[0] not in told]
    if not rest:
        return None
    chosen = sorted(sorted(range(len(rest)), key=lambda n: _is_routine(rest[n][0]))[:_STEPS])
    rows: list[list[Cell]] = [[_line_title(rest[n][0]), rest[n][1]] for n in chosen]
    rows += [["…", f"{len(rest) - _STEPS:,} more"]] if rest[_STEPS:] else []
    verb = "differs" if len(differing) == 1 else "differ"
    headline = f"Spread: {len(differing):,} of {counted(total, 'step')} {verb}"
    return Sheet(headline, [Grid(["step", "what differs"], rows)], [])


def _is_routine(line: list[ActionDiff]) -> bool:
    """It only gave other outputs for other inputs."""
    return all(
        each.other_inputs and all(c.steps[1:2] in (("inputs",), ("outputs",)) for c in each.changes)
        for each in line
        if each.differs
    )


def _lines_of(actions: list[ActionDiff]) -> list[list[ActionDiff]]:
    """A map with its elements is one line, as are many calls of one task, with all beneath them."""
    partner = {each.before: each.after for each in actions if each.before and each.after}

    def label(action: Action) -> Hashable:
        parent = partner.get(action.parent, action.parent) if action.parent else None
        if action.kind in ("map", "element"):
            return parent if action.kind == "element" else partner.get(action, action)
        return (parent, short_task(action)) if action.task else action

    sizes = collections.Counter(label(each.action) for each in actions)
    grouped = {label(each.action) for each in actions if each.action._record.group}

    def is_one_of_many(action: Action) -> bool:
        least = 2 if label(action) in grouped else _ONE_LINE_FROM
        return action.kind == "element" or (action.kind != "map" and sizes[label(action)] >= least)

    lines = collections.defaultdict(list)
    for each in actions:
        if not any(map(is_one_of_many, ancestors(each.action))):
            is_shared = each.action.kind == "map" or is_one_of_many(each.action)
            lines[label(each.action) if is_shared else each.action].append(each)
    return list(lines.values())


def _line_title(line: list[ActionDiff]) -> str:
    action = line[-1].action
    return short_task(action) if line[1:] and action.kind != "map" else _title(action)


def _line_text(line: list[ActionDiff]) -> str:
    """Empty if nothing arises there."""
    members = [each for each in line if each.action.kind != "map"] if line[1:] else []
    code = "; its code changed" if any(each.code_changed for each in line) else ""
    if count := sum(each.differs for each in members):
        is_map = line[-1].action.kind == "map" or any(each.action._record.group for each in line)
        text = f"{count:,} of {counted(len(members), 'element' if is_map else 'call')}"
        failed = sum(each.differs and each.action.status == "failed" for each in members)
        verb = "differs" if count == 1 else "differ"
        return f"{text} {verb}{f', {failed:,} failed' if failed else ''}{code}"
    if not (changes := [change for each in line for change in _known(each.changes)]):
        return ""
    shown = next((c for c in changes if c.steps[1:2] != ("inputs",)), changes[0])
    more = f", and {len(changes) - 1:,} more" if changes[1:] else ""
    alone = "; on equal inputs" if line[-1].other_inputs == [] else ""
    return f"{_briefly(shown)}{more}{alone}{code}"


def _briefly(change: Change) -> str:
    place = format_path(change.steps[2:] if change.steps[1:2] == ("outputs",) else change.steps[1:])
    if change.table:
        what = _table_summary(change.table)
    elif change.kind != "changed":
        what = "; ".join(filter(None, [change.kind, change.detail]))
    elif change.before == change.after:
        what = change.detail
    else:
        what = f"{clipped(change.before, 80)} → {clipped(change.after, 80)}"
    return ": ".join(filter(None, [place if place != "status" else "", what]))


# The explorer


class DiffView(Viewable):
    def __init__(self, report: Diff) -> None:
        self._report = report
        self._changes: dict[str, _ChangeView] = {}
        # The runs' own changes lead and end the list, unless they are in it as the root's.
        root = ("", *(each.name for each in report.actions[-1:]))
        listed = {c.steps[1:] for c in report.changes if c.steps and c.steps[0] in root}
        given, returned = (
            [c for c in own if c.steps not in listed] for own in (report.given, report.returned)
        )
        for change in (*given, *report.changes, *returned):
            name = change.path or "value"
            name = f"{name} ({change.detail or change.kind})" if name in self._changes else name
            self._changes[name] = _ChangeView(change)

    def describe(self, node: Node) -> None:
        node["kind"], node["type"] = "map", "Diff"
        node["preview"] = _headline(self._report) or "No differences"

    def look(self, node: Node, closely: bool) -> None:
        for note in self._report.notes[:_CHANGES]:
            add_note(node, clipped(note, 600))

    def members(self) -> Members:
        return self._changes

    def rows(self) -> GridRows | None:
        if not (names := list(self._changes)):
            return None
        table = _text_table(_HEADERS, [_row(view.change) for view in self._changes.values()])
        return _grid(table)._replace(opens=lambda number: [names[number]])

    def value(self, python_type: Any, allow_pickle: bool) -> Diff:
        return self._report


class _ChangeView(Viewable):
    """Its grid is that of its first member."""

    def __init__(self, change: Change) -> None:
        self.change = change

    def describe(self, node: Node) -> None:
        change = self.change
        node["kind"], node["type"] = "map" if self._parts else "value", change.kind
        node["preview"] = clipped(self.searchable())
        node["tone"] = "bad" if change._is_known else "unsure"

    def look(self, node: Node, closely: bool) -> None:
        change = self.change
        if closely and change.table:
            add_fact(node, "size", f"{change.before} → {change.after}")
            for name, types in itertools.islice(change.table.schema.items(), _CHANGES):
                add_fact(node, clipped(name, 40), " → ".join(kind or "absent" for kind in types))
            add_note(node, clipped(self.searchable(), 600))
        elif change.detail not in ("", node["preview"]):
            add_note(node, clipped(change.detail, 600))

    def searchable(self) -> str:
        change = self.change
        if change.table:
            return _table_summary(change.table)
        if change.before == change.after:
            return change.detail
        return " → ".join(filter(None, [change.before, change.after]))

    @cached_property
    def _parts(self) -> dict[str, "_PartView"]:
        change, parts = self.change, dict[str, _PartView]()
        if table := change.table:
            parts |= {kind: _rows_view(table, kind) for kind in _row_counts(table)}
        if change.lines:
            lines = [[_line_label(line), line.before, line.after] for line in change.lines]
            parts["lines"] = _PartView(
                change.detail, lambda: _text_table(_LINE_HEADERS, lines), lambda: change.lines
            )
        if change._profile:
            parts["profile"] = _PartView(
                "the largest changes first",
                lambda: _text_table(_PROFILE_HEADERS, _profile_rows(change)),
                lambda: change.profile,
            )
        return parts

    def members(self) -> Members | None:
        return self._parts or None

    def rows(self) -> GridRows | None:
        return next((part.rows() for part in self._parts.values()), None)

    def value(self, python_type: Any, allow_pickle: bool) -> Change:
        return self.change


class _PartView(Viewable):
    """A table that is made when it is chosen."""

    def __init__(self, text: str, read: Callable[[], "pa.Table"], value: Callable[[], Any]) -> None:
        self._text, self._read, self._value = text, read, value

    def describe(self, node: Node) -> None:
        node["kind"], node["type"], node["preview"] = "dataset", "table", self._text

    @cached_property
    def _rows(self) -> GridRows:
        return _grid(self._read())

    def rows(self) -> GridRows:
        return self._rows

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._value()


def _rows_view(table: "TableChanges", kind: "RowKind") -> _PartView:
    rows = table._rows
    return _PartView(_rows_text(table, kind), lambda: rows.table(kind), lambda: rows.frame(kind))


def _text_table(names: list[str], rows: Sequence[Sequence[Cell]]) -> "pa.Table":
    import pyarrow as pa

    cells = ([clipped(row[n] or "", 2000) for row in rows] for n in range(len(names)))
    return pa.table([pa.array(column, pa.string()) for column in cells], names)


def _grid(table: "pa.Table") -> GridRows:
    from flyte_nb.tables.stored import StoredTable

    return GridRows(StoredTable.of(table))
