"""A run's graph and timeline as plain SVG, for where no script runs to lay them out."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from markupsafe import Markup

from flyte_nb.view.model import Box, Diagram, Link
from flyte_nb.wording import duration_text

_BOX_HEIGHT, _LANE_HEIGHT, _GAP, _PADDING = 42, 8, 14, 12
_LABEL_WIDTH, _DETAIL_WIDTH = 8.6, 6.1  # of a character
_ROW_WIDTH = 700  # boxes without links are set in rows
_ROW_HEIGHT, _BARS_WIDTH = 20, 420

STYLE = Markup(
    "<style>"
    ".fnbs.fnbs svg.run{width:auto;height:auto;max-width:100%;margin:.5em 0;background:none;"
    "font-size:11px;fill:currentColor}"
    ".run .good{--c:#2f9e44}.run .bad{--c:#f03e3e}.run .unsure,.run .open{--c:#e67700}"
    ".run .waiting{--c:#8885}.run .reused{--c:#3b82c4}"
    ".run rect{rx:5px;fill:var(--c);fill-opacity:.07;stroke:var(--c)}"
    ".run .cause{fill-opacity:.2;stroke-width:2.5}.run .time{rx:2px;fill-opacity:.8;stroke:none}"
    ".run .name{font-size:13px;font-weight:600}.run .mid{text-anchor:middle}"
    ".run path{fill:none;stroke:#888;stroke-width:1.2}.run .marked{stroke:#f03e3e;stroke-width:2}"
    ".run .guess{stroke-dasharray:5 3}"
    "</style>"
)


class _Drawn(NamedTuple):
    svg: Markup
    width: float
    height: float


@dataclass
class _Slot:
    """The room for a box, or for a link that passes a column."""

    drawn: _Drawn = field(default_factory=lambda: _Drawn(Markup(), 0, _LANE_HEIGHT))
    before: list["_Slot"] = field(default_factory=list)
    x: float = 0
    y: float = 0  # of its middle
    right: float = 0  # of its column


def diagram_html(diagram: Diagram) -> Markup:
    html = _svg(_level(diagram, None), "The run's graph")
    if diagram["note"]:
        html += Markup("<div><small>{}</small></div>").format(diagram["note"])
    if "seconds" in diagram:
        template = Markup("<details><summary><small>Timeline of {}</small></summary>{}</details>")
        timeline = _svg(_timeline(diagram["boxes"]), "The run's timeline")
        html += template.format(duration_text(diagram["seconds"]), timeline)
    return html


def _svg(drawn: _Drawn, label: str) -> Markup:
    return Markup(
        '<svg class="run" role="img" aria-label="{0}" width="{1:.0f}" height="{2:.0f}" '
        'viewBox="-2 -2 {1:.0f} {2:.0f}">{3}</svg>'
    ).format(label, drawn.width + 4, drawn.height + 4, drawn.svg)


def _moved(drawn: _Drawn, x: float, y: float) -> Markup:
    return Markup('<g transform="translate({:.0f} {:.0f})">{}</g>').format(x, y, drawn.svg)


def _level(diagram: Diagram, parent: int | None) -> _Drawn:
    """The boxes of one workflow: in columns if they are linked, and the others beneath."""
    boxes = enumerate(diagram["boxes"])
    own = {n: _box(diagram, n) for n, box in boxes if box.get("parent") == parent}
    links = [link for link in diagram["links"] if link["source"] in own]
    linked = {end for link in links for end in (link["source"], link["target"])}
    svg, width, height = _columns({n: own[n] for n in own if n in linked}, links)
    x, y = 0.0, height + _GAP if linked else 0.0
    for drawn in (own[n] for n in own if n not in linked):
        if x and x + drawn.width > max(width, _ROW_WIDTH):
            x, y = 0, height + _GAP
        svg += _moved(drawn, x, y)
        width, height = max(width, x + drawn.width), max(height, y + drawn.height)
        x += drawn.width + _GAP
    return _Drawn(svg, width, height)


def _box(diagram: Diagram, number: int) -> _Drawn:
    box = diagram["boxes"][number]
    label = box["label"] + (f" × {box['count']:,}" if "count" in box and box["name"] else "")
    is_cause = box.get("mark") == "cause"
    detail = ("cause · " if is_cause else "") + box["detail"]
    width = max(len(label) * _LABEL_WIDTH, len(detail) * _DETAIL_WIDTH) + 2 * _PADDING
    height, inside = float(_BOX_HEIGHT), Markup()
    if box.get("unfolded"):
        level = _level(diagram, number)
        inside = _moved(level, _PADDING, _BOX_HEIGHT)
        width, height = max(width, level.width + 2 * _PADDING), height + level.height + _PADDING
    classes = ("reused" if box.get("reused") else box["tone"]) + (" cause" if is_cause else "")
    svg = Markup(
        '<rect class="{0}" width="{1:.0f}" height="{2:.0f}" fill="none" stroke="gray"/>'
        '<text class="name" x="{3}" y="18">{4}</text><text x="{3}" y="33">{5}</text>{6}'
    ).format(classes, width, height, _PADDING, label, detail, inside)
    return _Drawn(svg, width, height)


def _ranks(boxes: list[int], links: list[Link]) -> dict[int, int]:
    """A box's column is after those that feed it, but for a link that closes a cycle."""
    ranks: dict[int, int] = {}

    def rank(box: int, visiting: frozenset[int]) -> int:
        if box not in ranks:
            feeding = {link["source"] for link in links if link["target"] == box} - visiting
            ranks[box] = max((rank(other, visiting | {box}) + 1 for other in feeding), default=0)
        return ranks[box]

    return {box: rank(box, frozenset()) for box in reversed(boxes)}


def _columns(boxes: dict[int, _Drawn], links: list[Link]) -> _Drawn:
    ranks = _ranks(list(boxes), links)
    slots = {number: _Slot(drawn) for number, drawn in boxes.items()}
    columns = [[slots[n] for n in boxes if ranks[n] == r] for r in sorted(set(ranks.values()))]
    routes = []
    for link in links:
        first, last = sorted((link["source"], link["target"]), key=ranks.__getitem__)
        lanes = [_Slot() for _ in range(ranks[first] + 1, ranks[last])]
        for rank, lane in enumerate(lanes, ranks[first] + 1):
            columns[rank].append(lane)
        routes.append(route := [slots[first], *lanes, slots[last]])
        for earlier, later in itertools.pairwise(route):
            later.before.append(earlier)
    heights = [sum(slot.drawn.height + _GAP for slot in column) - _GAP for column in columns]
    gap = max((len(link["label"]) * _DETAIL_WIDTH + 22 for link in links), default=0)
    x, height = 0.0, max(heights, default=0)
    for column, own_height in zip(columns, heights, strict=True):
        column.sort(key=lambda slot: sum(s.y for s in slot.before) / (len(slot.before) or 1))
        y, right = (height - own_height) / 2, x + max(slot.drawn.width for slot in column)
        for slot in column:
            slot.x, slot.y, slot.right = x, y + slot.drawn.height / 2, right
            y += slot.drawn.height + _GAP
        x = right + gap
    parts = [_moved(s.drawn, s.x, s.y - s.drawn.height / 2) for s in slots.values()]
    for link, route in zip(links, routes, strict=True):
        parts += _arrow(link, route, is_backwards=route[0] is slots[link["target"]])
    return _Drawn(Markup().join(parts), x - gap, height)


def _arrow(link: Link, route: list[_Slot], *, is_backwards: bool) -> Iterator[Markup]:
    first, *_, last = route
    start = f"M{first.x + first.drawn.width:.0f} {first.y:.0f}"
    line = start
    for a, b in itertools.pairwise(route):
        bend = (a.right + b.x) / 2
        line += f"H{a.right:.0f}C{bend:.0f} {a.y:.0f} {bend:.0f} {b.y:.0f} {b.x:.0f} {b.y:.0f}"
    head = (
        f"{start}m6-4l-6 4 6 4" if is_backwards else f"M{last.x - 6:.0f} {last.y - 4:.0f}l6 4-6 4"
    )
    marked = "marked" if link.get("marked") else ""
    path = Markup('<path class="{}" d="{}" fill="none" stroke="gray"/>')
    yield path.format(f"{marked} guess" if link.get("isGuess") else marked, line)
    yield path.format(marked, head)
    yield Markup('<text class="mid" x="{:.0f}" y="{:.0f}">{}</text>').format(
        (route[-2].right + last.x) / 2 - 2, (route[-2].y + last.y) / 2 - 6, link["label"]
    )


def _timeline(boxes: list[Box]) -> _Drawn:
    def indent(box: Box) -> int:
        return indent(boxes[box["parent"]]) + _PADDING if "parent" in box else 0

    left = max(indent(box) + len(box["label"]) * _LABEL_WIDTH for box in boxes)
    text = Markup('<text x="{:.0f}" y="{}">{}</text>')
    bar = Markup(
        '<rect class="time {}" x="{:.0f}" y="{}" width="{:.0f}" height="12">'
        "<title>{}</title></rect>"
    )
    parts, scale = [], _BARS_WIDTH / 100
    for y, box in zip(itertools.count(0, _ROW_HEIGHT), boxes):
        parts.append(text.format(indent(box), y + 10, box["label"]))
        parts += (
            bar.format(kind, left + start * scale, y, max(2, (end - start) * scale - 1), label)
            for kind, label, start, end in box.get("periods", [])
        )
        parts.append(text.format(left + _BARS_WIDTH + 10, y + 10, box["detail"]))
    width = left + _BARS_WIDTH + 10 + max(len(box["detail"]) for box in boxes) * _DETAIL_WIDTH
    return _Drawn(Markup().join(parts), width, len(boxes) * _ROW_HEIGHT)
