"""View nodes as static HTML. It needs no script, and reads well without its style sheet."""

from markupsafe import Markup

from flyte_nb.view.grids import Grid, grids_of, left_out, left_out_of
from flyte_nb.view.model import CHART_HEIGHT, CHART_WIDTH, Bar, Chart, Node, Picture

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
    draws = any(mark in body for mark in ("<svg", "<figure>", '<div class="bar"'))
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
