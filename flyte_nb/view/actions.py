"""An action as something to show, with its attempts and its children."""

import abc
import functools
from collections.abc import Iterable
from typing import Any

from flyte_nb.paths import Step
from flyte_nb.runs.run import Action, Group
from flyte_nb.view import run_lines
from flyte_nb.view.action_parts import PartView, RunPart, show_briefly, show_error
from flyte_nb.view.model import Node
from flyte_nb.view.run_lines import ActionTable
from flyte_nb.view.viewable import (
    Lazily,
    Members,
    Rows,
    Viewable,
    add_fact,
    add_note,
)
from flyte_nb.view.wording import clipped, counted

_INLINE_CHILDREN = 4


def show_status(node: Node, line: Action) -> None:
    node["kind"], node["type"] = "run", run_lines.status_text(line)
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

    @functools.cached_property
    def _table(self) -> ActionTable:
        return ActionTable(self._lines)

    def _show_table(self, node: Node, closely: bool) -> None:
        if closely:
            self._table.warn_of_gaps(node)
        elif self._lines:
            self._table.show(node)

    def rows(self) -> Rows | None:
        return self._table.rows() if self._lines else None

    def _worth_showing(self) -> list[str]:
        return run_lines.by_urgency(self._lines)[:_INLINE_CHILDREN]


class ActionView(Parent):
    """As the root, or in the explorer, it opens into its parts. Elsewhere it sums them up."""

    def __init__(self, action: Action, code: str) -> None:
        self._action, self.code = action, code

    @property
    def reads(self) -> bool:
        return bool(self.code) and not self._action.children

    @functools.cached_property
    def _lines(self) -> dict[str, Action]:
        return run_lines.lines_in(self._action)

    def describe(self, node: Node) -> None:
        action = self._action
        show_status(node, action)
        said = [action.task]
        if (action._attempt_count or 1) > 1:
            said.append(counted(action._attempt_count or 1, "attempt"))
        if run_lines.is_map(action):
            said.append(run_lines.tally(action.children))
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
        return Lazily(dict.fromkeys([*self._own_steps(), *self._lines]), self._make)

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
        return Lazily(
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
