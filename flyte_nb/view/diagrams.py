"""A run as a picture: a box for each action, links from its edges, and the periods of a timeline.

A link joins two boxes of one workflow. An edge that crosses a workflow's border ends at that
workflow's box, so a workflow is laid out, and folds, without regard to what is around it.
"""

import collections
import datetime as dt
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs.graph import Edge, Sketch
from flyte_nb.runs.run import URGENCY, Action, Group, ancestors
from flyte_nb.view import action_table
from flyte_nb.view.model import Box, Diagram, Link, Period
from flyte_nb.wording import abridged, clipped, counted, duration_text


class Room(NamedTuple):
    boxes: int
    siblings: int
    links: int


INLINE, EXPLORED = Room(24, 16, 30), Room(300, 60, 200)
_UNFOLDED = 12  # a run of more boxes starts with only the way to its cause unfolded
_OF_ONE_TASK = 3  # among too many siblings, so many make a pile
_LABEL, _HASH = 40, 10  # characters
_SHORTEST_WAIT = 0.01  # as a share of the whole timeline

_GUESSES = "A dashed arrow is inferred from an equal value."
_GAPS = "Some inputs or outputs could not be read."
_NOTES = {
    "declared": "",
    "inferred": "Arrows may be missing: a small number or a flag is too common to trace.",
    "glanced": "Arrows may be missing: small numbers are not traced, nor large data compared.",
    "unread": "Arrows may be missing: finding them all takes a read of every action.",
}


@dataclass(eq=False)
class _Place:
    """A box in the making. It stands for one line, or for a pile of them."""

    lines: list[Action]
    steps: Steps  # to its line; of a pile, to what holds the lines
    parent: "_Place | None"
    children: list["_Place"] = field(default_factory=list)

    def lineage(self) -> list["_Place"]:
        return [*(self.parent.lineage() if self.parent else ()), self]


class Drawing:
    """Draws `lines`, which are the members of the node at `steps`."""

    def __init__(
        self, lines: dict[str, Action], steps: Steps, cause: Action | None, room: Room
    ) -> None:
        self._lines, self._steps, self._cause, self._room = lines, steps, cause, room
        self._tree = next(iter(lines.values()))._tree
        self._above_cause = set(_chain(cause)) if cause else set()
        self._places = self._placed()
        self._place_of = {line: place for place in self._places for line in place.lines}

    def diagram(self, sketch: Sketch) -> Diagram:
        self._ask_for_attempts()
        leading = self._leading_to_cause(sketch)
        links = self._links(sketch, leading)
        marked = {
            place
            for action in leading
            if (own := self._holder(action)) is not None
            for place in own.lineage()
        }
        number = {place: index for index, place in enumerate(self._places)}
        boxes = [self._box(place, place in marked) for place in self._places]
        for box, place in zip(boxes, self._places, strict=True):
            if place.parent:
                box["parent"] = number[place.parent]
        kept = sorted(links.items(), key=lambda pair: "marked" not in pair[1])[: self._room.links]
        has_guesses = any("isGuess" in link for _, link in kept)
        notes = [
            _GUESSES if has_guesses else "",
            _NOTES[sketch.extent],
            _GAPS if sketch.has_gaps else "",
        ]
        if len(kept) < len(links):
            notes.append(f"{counted(len(links) - len(kept), 'more arrow')} left out.")
        diagram = Diagram(
            boxes=boxes,
            links=[{**link, "source": number[a], "target": number[b]} for (a, b), link in kept],
            note=" ".join(filter(None, notes)),
            isPartial=sketch.extent in ("glanced", "unread"),
        )
        self._add_times(diagram, list(links))
        return diagram

    def _placed(self) -> list[_Place]:
        """Level by level while there is room, and the way to the cause before all else."""
        tops, steps = list(self._lines.values()), self._steps
        root = self._tree.root
        if root in tops and root is not self._cause and len(self._tree.by_name) > 1:
            # Flyte 2's root is the run itself. A bucket does not say what it called.
            inside = list(action_table.lines_in(root).values())
            tops = [*inside, *(top for top in tops if top is not root)]
            steps = (*steps, root.name) if inside else steps
        first = self._siblings(tops, steps, None)
        count, pending = len(first), collections.deque(first)
        while pending:
            place = pending.popleft()
            line, *others = place.lines
            if others or not line.children or action_table.is_map(line):
                continue
            inside = list(action_table.lines_in(line).values())
            children = self._siblings(inside, place.steps, place)
            if count + len(children) <= self._room.boxes:
                place.children, count = children, count + len(children)
                pending += children
                pending = collections.deque(sorted(pending, key=self._is_aside))
        return list(_depth_first(first))

    def _is_aside(self, place: _Place) -> bool:
        return place.lines[0] not in self._above_cause

    def _siblings(self, lines: list[Action], steps: Steps, parent: _Place | None) -> list[_Place]:
        """Too many are piled up by their tasks, and what is still too much makes one last pile."""
        most = self._room.siblings
        if all(line.started for line in lines):
            lines = sorted(lines, key=lambda line: line.started or 0)
        piles = [[line] for line in lines]
        if len(lines) > most:
            of_task = collections.Counter(line.task for line in lines)
            by_key: dict[object, list[Action]] = {}
            for line in lines:
                is_alone = line in self._above_cause or of_task[line.task] < _OF_ONE_TASK
                by_key.setdefault(line if is_alone else line.task, []).append(line)
            piles = list(by_key.values())
        if len(piles) > most:
            by_urgency = sorted(
                piles, key=lambda p: (p[0] not in self._above_cause, URGENCY[_status(p)])
            )
            kept = {pile[0] for pile in by_urgency[: most - 1]}
            rest = [line for pile in piles if pile[0] not in kept for line in pile]
            piles = [*(pile for pile in piles if pile[0] in kept), rest]
        return [
            _Place(pile, steps if pile[1:] else (*steps, pile[0].name), parent) for pile in piles
        ]

    def _holder(self, action: Action) -> _Place | None:
        """The innermost box that stands for an action."""
        return next(filter(None, map(self._place_of.get, reversed(_chain(action)))), None)

    def _leading_to_cause(self, sketch: Sketch) -> set[Action]:
        found: set[Action] = set()
        pending = [self._cause] if self._cause else []
        while pending:
            if (action := pending.pop()) not in found:
                found.add(action)
                whole = action.parent if action.kind == "element" and action.parent else action
                edges = sketch.edges.get(whole.name, ())
                pending += (self._tree.by_name[edge.producer] for edge in edges)
                pending += [whole]
        return found

    def _links(self, sketch: Sketch, leading: set[Action]) -> dict[tuple[_Place, _Place], Link]:
        between = collections.defaultdict(list)
        for name, edges in sketch.edges.items():
            consumer = self._tree.by_name[name]
            if not (edges and (target := self._holder(consumer))):
                continue
            for edge in edges:
                if source := self._holder(self._tree.by_name[edge.producer]):
                    levels = zip(source.lineage(), target.lineage(), strict=False)
                    if ends := next(((a, b) for a, b in levels if a is not b), None):
                        between[ends].append((consumer, edge))
        return {ends: self._link(uses, ends[1], leading) for ends, uses in between.items()}

    def _link(self, uses: list[tuple[Action, Edge]], target: _Place, leading: set[Action]) -> Link:
        """It is called, and opens, by the inputs of one action that takes the values."""
        consumer, _ = max(uses, key=lambda use: (use[0] in target.lines, use[0] in leading))
        names = list(dict.fromkeys(e.place[0] for taker, e in uses if taker is consumer))
        value = ("inputs", *names) if len(names) == 1 else ("inputs",)
        has_inputs = "inputs" in consumer._known_parts()
        link = Link(
            source=0,
            target=0,
            label=clipped(", ".join(map(str, names)), _LABEL // 2),
            path=format_path((*self._steps_to(consumer), *(value if has_inputs else ()))),
        )
        if all(edge.basis == "equal value" for _, edge in uses):
            link["isGuess"] = True
        if any(taker in leading for taker, _ in uses):
            link["marked"] = True
        return link

    def _steps_to(self, action: Action) -> Steps:
        chain = itertools.dropwhile(lambda a: self._lines.get(a.name) is not a, _chain(action))
        return (*self._steps, *(line.name for line in chain))

    def _box(self, place: _Place, is_marked: bool) -> Box:
        line, *others = lines = place.lines
        members = lines if others else line.children if action_table.is_map(line) else []
        label = action_table.title(line)
        if not line.task and self._tree.record.has_hashed_names:
            label = clipped(label, _HASH)
        if others and (not line.task or any(other.task != line.task for other in others)):
            label = counted(len(lines), "other action")
        box = Box(
            label=abridged(label, _LABEL),
            name="" if others else clipped(line.name, 100),
            path=format_path(place.steps),
            tone=action_table.TONES[_status(lines)],
            detail=_tally(members, None if others else line) if members else _detail(line),
        )
        if members:
            box["count"] = len(members)
        if all(each.reused for each in lines):
            box["reused"] = True
        holds_cause = line in self._above_cause
        if holds_cause and (line is self._cause or not place.children):
            box["mark"] = "cause" if self._tree.causes else "stuck"
        elif is_marked:
            box["mark"] = "path"
        if place.children:
            box["unfolded"] = holds_cause or len(self._places) <= _UNFOLDED
        return box

    def _add_times(self, diagram: Diagram, links: Sequence[tuple[_Place, _Place]]) -> None:
        lines = [line for place in self._places for line in place.lines]
        starts = [line.started for line in lines if line.started]
        if not starts:
            return
        origin = min(starts)
        last = max([*starts, *(line.ended for line in lines if line.ended)])
        clock = _Clock(origin, max((last - origin).total_seconds(), 0.001))
        diagram["seconds"] = round(clock.length, 3)
        diagram["started"] = f"{origin:%Y-%m-%d %H:%M:%S} UTC"
        for box, place in zip(diagram["boxes"], self._places, strict=True):
            ends = [(line.ended, line) for a, b in links if b is place for line in a.lines]
            if periods := list(clock.periods(place.lines, ends)):
                box["periods"] = periods

    def _ask_for_attempts(self) -> None:
        """A client may need a request for each action's."""
        alone = (place.lines[0] for place in self._places if not place.lines[1:])
        unknown = [line for line in alone if line.started and line._attempt_count != 1]
        concurrently(lambda line: line.attempts, unknown)


class _Clock(NamedTuple):
    origin: dt.datetime
    length: float

    def periods(
        self, lines: list[Action], ends: list[tuple[dt.datetime | None, Action]]
    ) -> Iterator[Period]:
        """`ends` are those of the actions whose outputs the lines took."""
        line, *others = lines
        if others:
            line = Group("", lines)
        if line.started is None:
            return
        attempts = line.attempts
        start = min(attempt.started for attempt in attempts if attempt.started)
        if ends and all(end for end, _ in ends):
            ready, producer = max(ends, key=lambda pair: pair[0] or start)
            yield from self._wait(ready, start, f"after {action_table.title(producer)}")
        first = 1
        for number, attempt in enumerate(attempts, 1):
            is_last = attempt is line
            if not (is_last or attempt.ended):
                continue  # so it shares a bar with the next
            called = f"attempt {number}" if first == number else f"attempts {first} to {number}"
            if first == number and attempt.started and attempt.started >= start:
                yield from self._wait(start, attempt.started, f"for attempt {number}")
                start = attempt.started
            elif first == number:  # a control plane's start is that of the first attempt
                called += ", with any wait for it"
            said = action_table.status_text(attempt)
            said += f" after {duration_text(attempt.ended - start)}" if attempt.ended else ""
            kind: str = action_table.TONES[attempt.status]
            if line.kind == "gate" or line.reused:
                kind = "reused" if line.reused else "waiting"
            yield self._period(
                kind, f"{called}: {said}" if attempts[1:] else said, start, attempt.ended
            )
            start, first = attempt.ended or start, number + 1

    def _wait(self, start: dt.datetime | None, end: dt.datetime, why: str) -> Iterator[Period]:
        if start and (end - start).total_seconds() > self.length * _SHORTEST_WAIT:
            yield self._period("waiting", f"waited {duration_text(end - start)} {why}", start, end)

    def _period(self, kind: str, label: str, start: dt.datetime, end: dt.datetime | None) -> Period:
        def percent(moment: dt.datetime) -> float:
            share = (moment - self.origin).total_seconds() / self.length
            return round(100 * min(max(share, 0), 1), 1)

        if end is None:
            return "open", f"{label}, with no end known", percent(start), 100
        return kind, label, percent(start), percent(end)


def _chain(action: Action) -> list[Action]:
    """The lines that lead to an action, outermost first."""
    actions = reversed([action, *ancestors(action)])
    return [line for a in actions for line in (a._tree.group_of.get(a), a) if line is not None]


def _depth_first(places: list[_Place]) -> Iterator[_Place]:
    for place in places:
        yield place
        yield from _depth_first(place.children)


def _status(lines: Sequence[Action]) -> action_table.Status:
    return min((line.status for line in lines), key=URGENCY.__getitem__)


def _tally(members: Sequence[Action], whole: Action | None) -> str:
    reused = sum(member.reused for member in members)
    said = action_table.tally(members) + (f", {reused:,} reused" if reused else "")
    return f"{whole.status}: {said}" if whole and whole.status != _status(members) else said


def _detail(line: Action) -> str:
    said = ["reused" if line.reused else line.phase or line.status]
    if line.started and line.ended and not line.reused:
        said.append(duration_text(line.ended - line.started))
    if (attempts := line._attempt_count or 1) > 1:
        said.append(counted(attempts, "attempt"))
    if line.children:
        said.append(counted(len(line.children), "action"))
    return " · ".join(said)
