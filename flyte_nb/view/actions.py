"""An action as something to show, with its parts, its attempts and its children."""

import abc
import re
from collections.abc import Iterable
from typing import Any

from flyte_nb import tracebacks
from flyte_nb.concurrency.threads import cached_property, concurrently
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Step, format_path
from flyte_nb.runs.graph import Edge
from flyte_nb.runs.run import Action, Group
from flyte_nb.tree.contents import Failure, Fields
from flyte_nb.view import action_table, outline
from flyte_nb.view.action_table import ActionTable
from flyte_nb.view.leaves import FailureView
from flyte_nb.view.literals import LiteralView
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import (
    GridRows,
    LazyMembers,
    Members,
    Viewable,
    ViewProxy,
    add_fact,
    add_note,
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
    """With `origins`, each input says whose output it is, which takes more reading."""

    def __init__(self, action: Action, part: str, code: str, *, origins: bool = True) -> None:
        self._action, self._has_origins = action, origins and part == "inputs"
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
        return LazyMembers(members, self.member) if self._has_origins and members else members

    def member(self, step: Step) -> Any:
        member = self.inner.member(step)
        edges = [edge for edge in self._edges if edge.place[0] == step]
        return _Produced(member, self._action, edges) if edges else member

    @cached_property
    def _edges(self) -> list[Edge]:
        return self._action._tree.graph.glance(self._action.name) if self._has_origins else []

    def searched(self) -> Members | None:
        if self.noun == "error":
            return {"message": self.inner}
        return None if self.noun in _FILE_FORMATS else self.inner.searched()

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
        task = self._actions[edge.producer].task
        output = f"{edge.producer}.{format_path(('outputs', *edge.path))}"
        output += f" ({task.rpartition('.')[2]})" if task else ""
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


def show_briefly(node: Node, action: Action, part: str, *, origins: bool) -> None:
    """One line for each of its inputs or outputs."""
    noun = part.removesuffix("s")
    with noting_failure(node):
        members = PartView(action, part, "", origins=origins).members() or {}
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


def show_status(node: Node, line: Action) -> None:
    node["kind"], node["type"] = "run", action_table.status_text(line)
    node["tone"] = (
        "good" if line.status == "succeeded" else "bad" if line.status == "failed" else "unsure"
    )


def view_of_line(line: Action) -> "Parent":
    return (_GroupView if isinstance(line, Group) else ActionView)(line, f"[{line.name!r}]")


class Parent(RunPart):
    """Opens into actions, and shows them as a table."""

    @property
    @abc.abstractmethod
    def _lines(self) -> dict[str, Action]: ...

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
        return action_table.by_urgency(self._lines)[:_INLINE_CHILDREN]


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

    def describe(self, node: Node) -> None:
        action = self._action
        show_status(node, action)
        said = [action.task]
        if (action._attempt_count or 1) > 1:
            said.append(counted(action._attempt_count or 1, "attempt"))
        if action_table.is_map(action):
            said.append(action_table.tally(action.children))
        node["name"], node["opens"] = node["name"] or clipped(action.name, 100), True
        node["preview"] = clipped(", ".join(filter(None, said)))
        node["unfolded"] = not self.code or bool(action.children and action is action._tree.root)

    def look(self, node: Node, closely: bool) -> None:
        action = self._action
        if closely or not self.code:
            _ = action.attempts  # which a client may have to ask for
            self.describe(node)
            self._show_table(node, closely)
        if closely or not (self.code and action.children):
            show_error(node, action)
        if closely or self.reads:
            show_briefly(node, action, "inputs", origins=closely)
            show_briefly(node, action, "outputs", origins=False)
        show_times(node, action)
        if self.code and not closely:
            parts = ", ".join(f".{part}" for part in self._own_steps())
            add_fact(
                node, "in Python", clipped(f"run{self.code}{', with ' if parts else ''}{parts}")
            )
        for note in action.notes:
            add_note(node, clipped(note, 600))

    def members(self) -> Members:
        return LazyMembers(dict.fromkeys([*self._own_steps(), *self._lines]), self._make)

    def _own_steps(self) -> list[str]:
        was_retried = (self._action._attempt_count or 1) > 1
        return self._action._known_parts() + (["attempts"] if was_retried else [])

    def _make(self, step: str) -> Viewable:
        action = self._action
        if line := self._lines.get(step):
            # An earlier attempt's children are not the run's by name.
            if isinstance(line, Group) or (self.code and action._tree.by_name.get(step) is line):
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
        super().describe(node)
        node["preview"] = ""

    def _own_steps(self) -> list[str]:
        return self._action._known_parts()
