"""An action as something to show, with its parts, its attempts and its children."""

import abc
import re
from collections.abc import Iterable, Iterator
from typing import Any

from flyte_nb import tracebacks
from flyte_nb.concurrency.threads import cached_property, concurrently
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Step, Steps, format_path, parse_path
from flyte_nb.runs.graph import Edge, Sketch
from flyte_nb.runs.run import Action, Group
from flyte_nb.tree.contents import Failure, Fields
from flyte_nb.view import action_table, diagrams, outline
from flyte_nb.view.action_table import ActionTable
from flyte_nb.view.leaves import FailureView
from flyte_nb.view.literals import LiteralView
from flyte_nb.view.model import Diagram, Node
from flyte_nb.view.viewable import (
    GridRows,
    LazyMembers,
    Members,
    Viewable,
    ViewProxy,
    add_fact,
    add_note,
    add_offer,
    noting_failure,
)
from flyte_nb.wire.pb import Literal
from flyte_nb.wording import clipped, counted

_VALUES_SHOWN = 12
_VALUES_READ = 4
_PRODUCERS_SHOWN = 3
_PRODUCED_BY, _SAME_AS = "produced by", "same as"
_FILE_FORMATS = {"report": "html", "logs": ""}
_SECRET_NAME = re.compile("token|secret|pass|key|auth|credential|cookie|session", re.I)


class RunPart(Viewable):
    """`code` is the Python that leads to it from its run, such as ``['n0'].inputs``."""

    code = ""
    noun = "action"  # a name for the variable that holds it


class PartView(RunPart, ViewProxy):
    """Each input says whose output it is. Unless `edges` are given, that takes more reading."""

    def __init__(
        self, action: Action, part: str, code: str, edges: list[Edge] | None = None
    ) -> None:
        self._action, self._known_edges = action, edges if part == "inputs" else []
        self.noun, self.code = part, f"{code}.{part}"

    @property
    def reads(self) -> bool:
        return True

    @cached_property
    def inner(self) -> Viewable:
        value = self.value(None, False)
        if value is None:
            return LiteralView(Fields({}, "none"))
        if self.noun == "error":
            return FailureView(Failure.of(value))
        if self.noun not in _FILE_FORMATS:
            return LiteralView(value._root)
        file = Literal()
        file.scalar.blob.uri = value.uri
        file.scalar.blob.metadata.type.format = _FILE_FORMATS[self.noun]
        return LiteralView(file)

    def describe(self, node: Node) -> None:
        kinds = {
            "error": ("error", "error"),
            "report": ("file", "File[html]"),
            "logs": ("file", "File"),
        }
        node["kind"], node["type"] = kinds.get(self.noun, ("map", "Literals"))
        node["opens"] = self.noun not in kinds
        node["unfolded"] = self.noun not in kinds and node["path"] == self.noun

    def look(self, node: Node, closely: bool) -> None:
        node["preview"] = "cannot be read"
        self.inner.describe(node)
        self.inner.look(node, closely)
        if self.noun == "inputs":
            show_context(node, self._action.inputs)

    def members(self) -> Members | None:
        members = self.inner.members()
        return LazyMembers(members, self.member) if self.noun == "inputs" and members else members

    def member(self, step: Step) -> Any:
        member = self.inner.member(step)
        edges = [edge for edge in self._edges if edge.place[0] == step]
        return _Produced(member, self._action, edges) if edges else member

    @cached_property
    def _edges(self) -> list[Edge]:
        edges = self._known_edges
        return self._action._tree.graph.glance(self._action.name) if edges is None else edges

    def stored_texts(self) -> Iterator[str]:
        return iter([self.inner.searchable()]) if self.noun == "error" else super().stored_texts()

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return getattr(self._action, self.noun)


class _Produced(LiteralView):
    def __init__(self, source: Any, consumer: Action, edges: list[Edge]) -> None:
        super().__init__(source, edges[0].place[:1])
        self._actions, self._edges = consumer._tree.by_name, edges

    def describe(self, node: Node) -> None:
        super().describe(node)
        edges = self._edges
        outputs = list(dict.fromkeys(map(self._output, edges)))
        more = (
            f" and {len(outputs) - _PRODUCERS_SHOWN:,} more" if outputs[_PRODUCERS_SHOWN:] else ""
        )
        is_one_each = len({edge.place for edge in edges}) == len(edges)
        is_certain = is_one_each and all(edge.basis != "equal value" for edge in edges)
        said = clipped(", ".join(outputs[:_PRODUCERS_SHOWN]) + more, 300)
        add_fact(node, _PRODUCED_BY if is_certain else _SAME_AS, said)

    def _output(self, edge: Edge) -> str:
        producer = action_table.called(self._actions[edge.producer], briefly=True)
        output = f"{producer}.{format_path(('outputs', *edge.path))}"
        return f"{output} for {format_path(edge.place)}" if edge.place[1:] else output


def show_error(node: Node, action: Action) -> None:
    with noting_failure(node):
        if (document := action.error) is not None:
            code, message = document.error.code, document.error.message
            add_fact(node, "error", clipped(tracebacks.headline(code, message), 300))
            if lines := tracebacks.excerpt(code, message).splitlines():
                node["text"] = "\n".join(clipped(line, 300) for line in lines)


def show_context(node: Node, inputs: Literals | None) -> None:
    """A notebook is passed on, so what is named like a secret is not shown."""
    if inputs is not None and (context := inputs._context):
        pairs = (f"{k}={'…' if _SECRET_NAME.search(k) else text}" for k, text in context.items())
        fact = ("custom context", clipped(", ".join(pairs), 300))
        if fact not in node.get("facts", []):
            add_fact(node, *fact)


def show_briefly(node: Node, action: Action, part: str, edges: list[Edge] | None) -> None:
    """One line for each of its inputs or outputs."""
    noun = part.removesuffix("s")
    with noting_failure(node):
        members = PartView(action, part, "", edges).members() or {}
        places = [outline.describe(members[n], (n,)) for n in list(members)[:_VALUES_SHOWN]]
        concurrently(outline.look, list(filter(outline.reads, places))[:_VALUES_READ])
        for line, _, (name,) in places:
            is_evident = line["kind"] == "value" or line["preview"].startswith(f"{line['type']},")
            said = line["preview"] if is_evident else f"{line['type']} {line['preview']}"
            facts = line.get("facts", [])
            said += "".join(
                f", {how} {what}" for how, what in facts if how in (_PRODUCED_BY, _SAME_AS)
            )
            add_fact(node, clipped(f"{noun} {name}", 60), said)
        if len(members) > len(places):
            add_note(node, f"{counted(len(members) - len(places), f'more {noun}')} left out.")
        if part == "inputs":
            show_context(node, action.inputs)


_INLINE_CHILDREN = 4
_FEW_LINES = 12  # are all held by a saved view, so that each box of its picture opens
_ELEMENTS_READ = 1000
_EVERY_ELEMENT = "(every element)"


def show_status(node: Node, line: Action) -> None:
    node["kind"], node["type"] = "run", action_table.status_text(line)
    node["tone"] = action_table.TONES[line.status]


def view_of_line(line: Action) -> "Parent":
    return (_GroupView if isinstance(line, Group) else ActionView)(line, f"[{line.name!r}]")


class Parent(RunPart):
    """Opens into actions, and shows them as a picture and a table."""

    @property
    @abc.abstractmethod
    def _lines(self) -> dict[str, Action]: ...

    @property
    @abc.abstractmethod
    def _culprit(self) -> Action | None:
        """The action to which the picture leads."""

    def _sketch(self, *, whole: bool = False) -> Sketch:
        graph = next(iter(self._lines.values()))._tree.graph
        return graph.sketch(self._culprit.name if self._culprit else None, whole=whole)

    def _show_diagram(self, node: Node, sketch: Sketch, closely: bool) -> None:
        steps, room = (
            tuple(parse_path(node["path"])),
            diagrams.EXPLORED if closely else diagrams.INLINE,
        )
        node["diagram"] = diagrams.Drawing(self._lines, steps, self._culprit, room).diagram(sketch)

    def whole_diagram(self, steps: Steps) -> Diagram:
        if not self._lines:
            return super().whole_diagram(steps)
        drawing = diagrams.Drawing(self._lines, steps, self._culprit, diagrams.EXPLORED)
        return drawing.diagram(self._sketch(whole=True))

    @cached_property
    def _table(self) -> ActionTable:
        return ActionTable(self._lines)

    def _show_table(self, node: Node, closely: bool) -> None:
        if closely:
            self._table.warn_of_gaps(node)
        elif self._lines:
            self._table.show(node)

    def rows(self) -> GridRows | None:
        return self._table.rows() if self._lines else None

    def _worth_showing(self) -> list[str]:
        names = action_table.by_urgency(self._lines)
        return names if len(names) <= _FEW_LINES else names[:_INLINE_CHILDREN]


class ActionView(Parent):
    """As the root, or in the explorer, it opens into its parts. Elsewhere it sums them up."""

    def __init__(self, action: Action, code: str) -> None:
        self._action, self.code = action, code

    @property
    def reads(self) -> bool:
        return bool(self.code) and not self._action.children

    @cached_property
    def _lines(self) -> dict[str, Action]:
        return action_table.lines_in(self._action)

    @property
    def _culprit(self) -> Action | None:
        return next(iter(self._action._tree.causes), None)

    @property
    def called(self) -> str | None:
        return action_table.called(self._action, briefly=True)

    def describe(self, node: Node) -> None:
        action = self._action
        show_status(node, action)
        said = [action.name if action.task else None]
        if (action._attempt_count or 1) > 1:
            said.append(counted(action._attempt_count or 1, "attempt"))
        if action_table.is_map(action):
            said.append(action_table.tally(action.children))
        node["name"], node["opens"] = clipped(action_table.title(action), 100), True
        node["preview"] = clipped(", ".join(filter(None, said)))
        node["unfolded"] = not self.code or bool(action.children and action is action._tree.root)

    def look(self, node: Node, closely: bool) -> None:
        action = self._action
        if closely or not self.code:
            _ = action.attempts  # which a client may have to ask for
            self.describe(node)
            self._show_table(node, closely)
            if action.task and action.task != action_table.title(action):
                add_fact(node, "task", clipped(action.task))
        if closely or not (self.code and action.children):
            show_error(node, action)
        if closely or self.reads:
            show_briefly(node, action, "inputs", None if closely else [])
            show_briefly(node, action, "outputs", [])
        show_times(node, action)
        if self.code and not closely:
            parts = ", ".join(f".{part}" for part in self._own_steps())
            add_fact(
                node, "in Python", clipped(f"run{self.code}{', with ' if parts else ''}{parts}")
            )
        for note in action.notes:
            add_note(node, clipped(note, 600))

    def _show_table(self, node: Node, closely: bool) -> None:
        action, tree = self._action, self._action._tree
        if action_table.is_map(action):
            if closely and not self._reads_elements:
                add_offer(node, "Read every element's values", _EVERY_ELEMENT)
        elif self._lines and tree.by_name.get(action.name) is action:  # and no earlier attempt
            self._show_diagram(node, self._sketch(), closely)
        if not (closely and self._reads_elements):
            super()._show_table(node, closely)

    @property
    def _reads_elements(self) -> bool:
        return action_table.is_map(self._action) and len(self._lines) <= _ELEMENTS_READ

    def rows(self) -> GridRows | None:
        return action_table.element_rows(self._action) if self._reads_elements else super().rows()

    def members(self) -> Members:
        return LazyMembers(dict.fromkeys([*self._own_steps(), *self._lines]), self._make)

    def member(self, step: Step) -> Any:
        if step == _EVERY_ELEMENT and action_table.is_map(self._action):
            return _WholeMapView(self._action, f"{self.code}.table()")
        return super().member(step)

    def _own_steps(self) -> list[str]:
        was_retried = (self._action._attempt_count or 1) > 1
        return self._action._known_parts() + (["attempts"] if was_retried else [])

    def _make(self, step: str) -> Viewable:
        action = self._action
        if line := self._lines.get(step):
            # An earlier attempt's children are not the run's by name.
            if isinstance(line, Group) or (
                self.code[:1] == "[" and action._tree.by_name.get(step) is line
            ):
                return view_of_line(line)
            return ActionView(line, f"{self.code}.children[{action.children.index(line)}]")
        if step == "attempts":
            return _AttemptsView(action, self.code)
        return PartView(action, step, self.code)

    def highlights(self) -> Iterable[Step]:
        """A notebook keeps what it shows, and logs can hold secrets."""
        own = [] if self.code else [step for step in self._own_steps() if step != "logs"]
        return [*own, *self._worth_showing()]

    def summarised(self) -> int:
        return len(self._own_steps()) if self.code else 0

    def searchable(self) -> str:
        return f"{self._action.status} {self._action.task or ''}"

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._action


class _GroupView(ActionView):
    def look(self, node: Node, closely: bool) -> None:
        if closely or not self.code:
            self._show_table(node, closely)
            show_times(node, self._action)


class _WholeMapView(_GroupView):
    noun = "table"

    @property
    def _reads_elements(self) -> bool:
        return True


def show_times(node: Node, action: Action) -> None:
    if action.started:
        add_fact(node, "started", f"{action.started:%Y-%m-%d %H:%M:%S} UTC")
    if action.started and action.ended:
        add_fact(node, "took", f"{(action.ended - action.started).total_seconds():,.2f} s")


class _AttemptsView(RunPart):
    noun = "attempts"

    def __init__(self, action: Action, code: str) -> None:
        self._attempts, self.code = action.attempts, f"{code}.attempts"

    def describe(self, node: Node) -> None:
        node["kind"], node["type"] = "list", "attempts"
        node["preview"] = clipped(", ".join(attempt.status for attempt in self._attempts))

    def members(self) -> Members:
        attempts = self._attempts
        return LazyMembers(
            range(len(attempts)), lambda n: _AttemptView(attempts[n], f"{self.code}[{n}]")
        )

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._attempts


class _AttemptView(ActionView):
    def describe(self, node: Node) -> None:
        name = node["name"]  # its number
        super().describe(node)
        node["name"], node["preview"] = name, ""

    @property
    def called(self) -> None:
        return None

    def _own_steps(self) -> list[str]:
        return self._action._known_parts()
