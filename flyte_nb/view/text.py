"""View nodes as plain text."""

from collections.abc import Iterator

from flyte_nb.view.grids import Grid, grids_of, left_out, left_out_of
from flyte_nb.view.model import Bar, Cell, Chart, Node
from flyte_nb.view.wording import clipped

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
