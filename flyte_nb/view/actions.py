"""An action as something to show, with its attempts and its children."""

import abc
import functools
from collections.abc import Iterable
from typing import Any

from flyte_nb.paths import Step
from flyte_nb.runs.actions import Action
from flyte_nb.runs.run import Contents
from flyte_nb.view import run_lines
from flyte_nb.view.action_parts import PartView, RunPart, show_briefly, show_error
from flyte_nb.view.model import Node
from flyte_nb.view.run_lines import ActionTable, Group, Line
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


def show_status(node: Node, line: Line) -> None:
    node["kind"], node["type"] = "run", run_lines.status_text(line)
    node["tone"] = (
        "good" if line.status == "succeeded" else "bad" if line.status == "failed" else "unsure"
    )


def view_of_line(run: Contents | None, line: Line, code: str | None = None) -> "Parent":
    if isinstance(line, Group):
        return _GroupView(run, line)
    return ActionView(run, line, f"[{line.name!r}]" if code is None else code)


class Parent(RunPart):
    """Opens into actions, and shows them as a table."""

    def __init__(self, run: Contents | None) -> None:
        self._run = run

    @property
    @abc.abstractmethod
    def _lines(self) -> dict[str, Line]: ...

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


class _GroupView(Parent):
    noun = "run"

    def __init__(self, run: Contents | None, group: Group) -> None:
        super().__init__(run)
        self._group = group

    @functools.cached_property
    def _lines(self) -> dict[str, Line]:
        return run_lines.lines_in(self._group)

    def describe(self, node: Node) -> None:
        show_status(node, self._group)
        node["preview"], node["unfolded"] = run_lines.tally(self._group.children), False

    def members(self) -> Members:
        return Lazily(self._lines, lambda name: view_of_line(self._run, self._lines[name]))

    def highlights(self) -> Iterable[Step]:
        return self._worth_showing()

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return list(self._group.children)


class ActionView(Parent):
    """As the root, or in the explorer, it opens into its parts. Elsewhere it sums them up."""

    def __init__(self, run: Contents | None, action: Action, code: str) -> None:
        super().__init__(run)
        self._action, self.code = action, code

    @property
    def reads(self) -> bool:
        return bool(self.code) and not self._action.children

    @functools.cached_property
    def _lines(self) -> dict[str, Line]:
        return run_lines.lines_in(self._action)

    def describe(self, node: Node) -> None:
        action = self._action
        show_status(node, action)
        history = action._history
        said = [] if callable(history) else [history.task or ""]
        if not callable(history) and history.earlier:
            said.append(counted(len(history.earlier) + 1, "attempt"))
        if run_lines.is_map(action):
            said.append(run_lines.tally(action.children))
        node["name"], node["opens"] = node["name"] or clipped(action.name, 100), True
        node["preview"] = clipped(", ".join(filter(None, said)))
        node["unfolded"] = not self.code or bool(action.children and self._is_the_runs_root)

    @property
    def _is_the_runs_root(self) -> bool:
        return self._run is not None and self._action is self._run.whole

    def look(self, node: Node, closely: bool) -> None:
        action = self._action
        if closely or not self.code:
            action._recalled()
            self.describe(node)
            self._show_table(node, closely)
        if closely or not (self.code and action.children):
            show_error(node, action)
        if closely or self.reads:
            show_briefly(node, self._run if closely else None, action, "inputs")
            show_briefly(node, None, action, "outputs")
        if action.started:
            add_fact(node, "started", f"{action.started:%Y-%m-%d %H:%M:%S} UTC")
        if action.started and action.ended:
            add_fact(node, "took", f"{(action.ended - action.started).total_seconds():,.2f} s")
        if self.code and not closely:
            parts = ", ".join(f".{part}" for part in self._own_steps())
            add_fact(
                node, "in Python", clipped(f"run{self.code}" + f", with {parts}" * bool(parts))
            )
        for note in action.notes:
            add_note(node, clipped(note, 600))

    def members(self) -> Members:
        return Lazily(dict.fromkeys([*self._own_steps(), *self._lines]), self._make)

    def _own_steps(self) -> list[str]:
        steps, history = self._action._known_parts(), self._action._history
        return steps + ["attempts"] * bool(not callable(history) and history.earlier)

    def _make(self, step: str) -> Viewable:
        if step in self._lines:
            return _child_view(self._run, self._action, self._lines[step], self.code)
        if step == "attempts":
            return _AttemptsView(self._run, self._action, self.code)
        return PartView(self._run, self._action, step, self.code)

    def highlights(self) -> Iterable[Step]:
        return [*([] if self.code else self._own_steps()), *self._worth_showing()]

    def summarised(self) -> int:
        return len(self._own_steps()) if self.code else 0

    def searchable(self) -> str:
        history = self._action._history
        return f"{self._action.status} {'' if callable(history) else history.task or ''}"

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._action


def _child_view(run: Contents | None, parent: Action, line: Line, code: str) -> Viewable:
    """An earlier attempt's children are not the run's by name."""
    if isinstance(line, Group) or (run and run.by_name.get(line.name) is line and code):
        return view_of_line(run, line)
    return view_of_line(run, line, f"{code}.children[{parent.children.index(line)}]")


class _AttemptsView(RunPart):
    noun = "attempts"

    def __init__(self, run: Contents | None, action: Action, code: str) -> None:
        self._run, self._attempts, self.code = run, action.attempts, f"{code}.attempts"

    def describe(self, node: Node) -> None:
        node["kind"], node["type"] = "list", "attempts"
        node["preview"] = clipped(", ".join(attempt.status for attempt in self._attempts))

    def members(self) -> Members:
        return {
            number: _AttemptView(self._run, attempt, f"{self.code}[{number}]")
            for number, attempt in enumerate(self._attempts)
        }

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._attempts


class _AttemptView(ActionView):
    def describe(self, node: Node) -> None:
        super().describe(node)
        node["preview"] = ""

    def _own_steps(self) -> list[str]:
        return [step for step in super()._own_steps() if step != "attempts"]
