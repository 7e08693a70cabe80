"""View nodes as text and as static HTML."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from flyte_nb.view import diagram_svg
from flyte_nb.view.model import (
    CHART_HEIGHT,
    CHART_WIDTH,
    Bar,
    Chart,
    Column,
    Node,
    Picture,
    Table,
)
from flyte_nb.view.model import Cell as Cell
from flyte_nb.wording import clipped, counted


class Grid(NamedTuple):
    headers: list[str]
    rows: list[list[Cell]]
    numeric: frozenset[int] = frozenset()


def grids_of(table: Table) -> list[Grid]:
    return [_row_grid(table)] if table.get("bare") else [_column_grid(table), _row_grid(table)]


def plain_table(columns: Mapping[str, Sequence[str | int]], total: int) -> Table:
    """The first of `total` rows of texts and counts, without importing pyarrow."""
    kinds = {n: "number" if isinstance(cells[0], int) else "text" for n, cells in columns.items()}
    rows = zip(*columns.values(), strict=True)
    return Table(
        columns=[Column(name=name, type="", kind=kind, kept=True) for name, kind in kinds.items()],
        columnCount=len(columns),
        rowCount=total,
        shown=list(columns),
        rows=[[cell if isinstance(cell, str) else f"{cell:,}" for cell in row] for row in rows],
        bare=True,
    )


def _column_grid(table: Table) -> Grid:
    columns = table["columns"]
    getters: dict[str, Callable[[Column], str]] = {
        "column": _name,
        "stored": lambda c: c["type"],
        "declared": _declared,
        "nulls": lambda c: f"{c['nulls']:,}" if "nulls" in c else "",
        "min": lambda c: (c["min"] or '""') if "min" in c else "",
        "max": lambda c: (c["max"] or '""') if "max" in c else "",
    }
    if not all(column["kept"] for column in columns):
        getters["projection"] = lambda c: "kept" if c["kept"] else "dropped"
    used = {header: get for header, get in getters.items() if any(map(get, columns))}
    numeric = frozenset(i for i, header in enumerate(used) if header == "nulls")
    return Grid(list(used), [[get(c) for get in used.values()] for c in columns], numeric)


def _name(column: Column) -> str:
    is_unmarked = column.get("isIndex", False) and not column["name"].startswith("(index")
    return column["name"] + (" (index)" if is_unmarked else "")


def _declared(column: Column) -> str:
    return column.get("declared", "") + (" (mismatch)" if column.get("mismatch") else "")


def _row_grid(table: Table) -> Grid:
    kinds = {column["name"]: column["kind"] for column in table["columns"]}
    numeric = frozenset(i for i, name in enumerate(table["shown"]) if kinds.get(name) == "number")
    rows: list[list[Cell]] = [
        ['""' if cell == "" else cell for cell in row] for row in table["rows"]
    ]
    return Grid(table["shown"], rows, numeric)


def left_out(node: Node) -> list[str]:
    """What a static view does not show of a node's members."""
    missing = node.get("count", 0) - len(node.get("children", []))
    return [f"… {missing:,} more left out"] if missing > 0 else []


def left_out_of(table: Table) -> list[str]:
    lines = []
    if columns := table["columnCount"] - sum("isIndex" not in c for c in table["columns"]):
        lines.append(f"… {counted(columns, 'more column')} left out")
    if table["rows"] and table["rowCount"] != len(table["rows"]):
        total = f" of {table['rowCount']:,}" if table.get("bare") and table["rowCount"] else ""
        lines.append(f"… showing the first {counted(len(table['rows']), 'row')}{total}")
    return lines


_CELL_WIDTH = 60
# A terminal would obey these.
_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


def tree_text(root: Node) -> str:
    return "\n".join(line.translate(_CONTROLS).rstrip() for line in _lines(root))


def _lines(node: Node) -> Iterator[str]:
    yield f"{node['name']}{': ' if node['name'] else ''}{node['type']}  {node['preview']}"
    if node.get("unfolded") is False:
        return
    body = [f"{label}: {fact}" for label, fact in node.get("facts", [])]
    body += node.get("notes", [])
    body += node.get("text", "").expandtabs(4).splitlines()
    body += [line for chart in node.get("charts", []) for line in _chart_lines(chart)]
    body += _bar_lines(node.get("bars", []))
    body += [f"picture: {p['label']}" for p in node.get("pictures", []) if p["label"]]
    if table := node.get("table"):
        body += [line for grid in grids_of(table) for line in ("", *grid_lines(grid))][1:]
        body += left_out_of(table)
    is_summarised = node["preview"][:1] in "[{" and "…" not in node["preview"] and node["preview"]
    if not (is_summarised and "count" in node):
        body += _member_lines(node)
    yield from (f"  {line}" for line in body)


def _member_lines(node: Node) -> list[str]:
    """A folded action would only repeat its row in the table of actions."""
    children = node.get("children", [])
    others = [c for c in children if c["kind"] != "run" or c.get("unfolded") is not False]
    if "table" in node and len(others) < len(children):
        return [line for child in others for line in _lines(child)]
    return [*(line for child in children for line in _lines(child)), *left_out(node)]


def _chart_lines(chart: Chart) -> list[str]:
    (left, right), (low, high) = chart["x"], chart["y"]
    return [f"{chart['title']} ({low} to {high}): {left} {chart['spark']} {right}"]


def _bar_lines(bars: list[Bar]) -> list[str]:
    def drawn(start: int, end: int) -> str:
        return " " * (start // 4) + "█" * (end // 4 - start // 4)

    rows: list[list[Cell]] = [[label, text, drawn(start, end)] for label, text, start, end in bars]
    return grid_lines(Grid(["", "", ""], rows, frozenset([1])))[1:]


def grid_lines(grid: Grid, width: int = _CELL_WIDTH) -> list[str]:
    if not grid.rows:
        return []
    rows = [
        ["null" if cell is None else clipped(cell.translate(_CONTROLS), width) for cell in row]
        for row in [list[Cell](grid.headers), *grid.rows]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(widths[index]) if index in grid.numeric else cell.ljust(widths[index])
            for index, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]


_OPEN_CHILDREN = 8
# Colours derive from the text's, so any theme of any front end suits.
_STYLE = Markup(
    "<style>"
    ".fnbs{font-size:13px;line-height:1.6;overflow-x:auto}"
    ".fnbs summary{cursor:pointer;display:list-item}"
    ".fnbs .in{margin-left:.35em;padding-left:.9em;border-left:1px solid #8884}"
    ".fnbs .leaf{padding-left:1.05em}"
    ".fnbs b,.fnbs i{margin-right:.5em}"
    ".fnbs i{font-style:normal;color:var(--jp-content-link-color,#3b82c4)}"
    ".fnbs samp,.fnbs pre{font:12px/1.5 var(--jp-code-font-family,monospace);"
    "overflow-wrap:anywhere}"
    ".fnbs.fnbs pre{margin:.3em 0;padding:.4em .6em;background:#8881;white-space:pre-wrap}"
    ".fnbs small{font-size:12px;opacity:.75}"
    ".fnbs.fnbs table{margin:.4em 0 1em;border-collapse:collapse;font-size:12px;table-layout:auto}"
    ".fnbs.fnbs.fnbs tr{background:none}"
    ".fnbs.fnbs td,.fnbs.fnbs th{padding:.15em .8em;text-align:left;vertical-align:top;"
    "border-bottom:1px solid #8883;white-space:pre-wrap}"
    ".fnbs.fnbs .n{text-align:right;font-variant-numeric:tabular-nums}"
    ".fnbs em{opacity:.55}"
    "</style>"
)
_DRAWING_STYLE = Markup(
    "<style>"
    ".fnbs .chart{display:inline-block;width:420px;max-width:100%;margin:.3em 1.5em .3em 0}"
    ".fnbs.fnbs svg{display:block;width:100%;height:70px;overflow:visible;background:#8881}"
    ".fnbs .end{float:right}.fnbs .area{fill:#3b82c4}.fnbs .gaps{fill:#f03e3e55}"
    ".fnbs .line{fill:none;stroke:#3b82c4;stroke-width:1.5;stroke-linecap:round;"
    "stroke-linejoin:round;vector-effect:non-scaling-stroke}"
    ".fnbs .bar{height:1em;margin-top:.3em;background:#3b82c4}"
    ".fnbs.fnbs figure{display:inline-block;margin:.3em .8em .3em 0;vertical-align:top}"
    ".fnbs.fnbs .crisp{height:128px;min-width:64px;max-width:420px;image-rendering:pixelated}"
    "</style>"
)
_NOTHING = Markup("")


def framed(body: Markup) -> str:
    # MathJax would otherwise take the dollar signs in users' text for formulas.
    template = Markup('{}<div class="fnbs tex2jax_ignore mathjax_ignore">{}</div>')
    return str(template.format(_STYLE, body))


def tree_html(root: Node) -> str:
    body = _node(root, is_open=True, depth=0)
    if '<svg class="run"' in body:
        body = diagram_svg.STYLE + body
    draws = any(mark in body for mark in ("<svg viewBox", "<figure>", '<div class="bar"'))
    return framed(_DRAWING_STYLE + body if draws else body)


def _node(node: Node, *, is_open: bool, depth: int) -> Markup:
    name = Markup("<b>{}</b> ").format(node["name"]) if node["name"] else _NOTHING
    line = Markup("{}<i>{}</i> <samp>{}</samp>").format(name, node["type"], node["preview"])
    body = _body(node, depth)
    if not body:
        return Markup('<div class="leaf">{}</div>').format(line)
    template = '<details{}><summary>{}</summary><div class="in">{}</div></details>'
    return Markup(template).format(" open" if is_open else "", line, body)


def _body(node: Node, depth: int) -> Markup:
    fact = Markup("<div><small>{}</small> <samp>{}</samp></div>")
    parts = [fact.format(*pair) for pair in node.get("facts", [])]
    parts += map(note_html, node.get("notes", []))
    if node.get("text"):
        parts.append(Markup("<pre>{}</pre>").format(node["text"]))
    if diagram := node.get("diagram"):
        parts.append(diagram_svg.diagram_html(diagram))
    parts += map(_chart, node.get("charts", []))
    if bars := node.get("bars"):
        parts.append(Markup("<table>{}</table>").format(_NOTHING.join(map(_bar, bars))))
    if pictures := node.get("pictures"):
        parts.append(Markup("<div>{}</div>").format(_NOTHING.join(map(_picture, pictures))))
    if table := node.get("table"):
        parts += [*map(grid_html, grids_of(table)), *map(note_html, left_out_of(table))]
    children = node.get("children", [])
    for child in children:
        is_summarised = child["preview"][:1] in "[{" and "count" in child
        is_open = not depth and len(children) <= _OPEN_CHILDREN and not is_summarised
        parts.append(_node(child, is_open=child.get("unfolded", is_open), depth=depth + 1))
    return _NOTHING.join([*parts, *map(note_html, left_out(node))])


def _chart(chart: Chart) -> Markup:
    paths = _NOTHING.join(
        Markup('<path class="{}" d="{}"/>').format(part, chart.get(part))
        for part in ("gaps", "area", "line")
        if chart.get(part)
    )
    return Markup(
        '<div class="chart"><small>{title}: {y[0]} to {y[1]}</small>'
        '<svg viewBox="0 0 {width} {height}" preserveAspectRatio="none">{paths}</svg>'
        '<small>{x[0]}</small> <small class="end">{x[1]}</small></div>'
    ).format(**chart, width=CHART_WIDTH, height=CHART_HEIGHT, paths=paths)


def _bar(bar: Bar) -> Markup:
    label, text, start, end = bar
    return Markup(
        '<tr><td>{}</td><td class="n">{}</td>'
        '<td><div class="bar" style="margin-left:{}px;width:{}px"></div></td></tr>'
    ).format(label, text, 2 * start, 2 * (end - start))


def _picture(picture: Picture) -> Markup:
    template = (
        '<img src="{}" alt="picture"' + (' class="crisp"' if picture["crisp"] else "") + "><br>"
    )
    image = Markup(template).format(picture["uri"]) if picture["uri"] else _NOTHING
    return Markup("<figure>{}<small>{}</small></figure>").format(image, picture["label"])


def note_html(text: str) -> Markup:
    return Markup("<div><small>{}</small></div>").format(text)


def grid_html(grid: Grid) -> Markup:
    def row(tag: str, cells: list[str | None]) -> Markup:
        cell = Markup(f"<{tag}{{}}>{{}}</{tag}>")
        return Markup("<tr>{}</tr>").format(
            _NOTHING.join(
                cell.format(
                    Markup(' class="n"') if index in grid.numeric else "",
                    Markup("<em>null</em>") if text is None else text,
                )
                for index, text in enumerate(cells)
            )
        )

    if not grid.rows:
        return _NOTHING
    body = _NOTHING.join(row("td", cells) for cells in grid.rows)
    head = row("th", list(grid.headers))
    return Markup("<table><thead>{}</thead><tbody>{}</tbody></table>").format(head, body)
