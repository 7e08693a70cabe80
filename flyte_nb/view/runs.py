"""A run as something to show: the cause first, then its actions."""

from collections.abc import Iterable
from typing import Any

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.paths import Step, Steps
from flyte_nb.runs.run import Action, ActionTree, Run
from flyte_nb.view import action_table
from flyte_nb.view.actions import (
    ActionView,
    Parent,
    PartView,
    RunPart,
    show_briefly,
    show_context,
    show_error,
    show_status,
    show_times,
    view_of_line,
)
from flyte_nb.view.model import Node
from flyte_nb.view.snippets import CodeOrigin
from flyte_nb.view.viewable import (
    LazyMembers,
    Members,
    Viewable,
    add_fact,
    add_note,
    add_offer,
    noting_failure,
)
from flyte_nb.wording import clipped, counted

_NAMED = 5
_EXPLANATION = "(explanation)"
_OTHER_FAILURES = {
    "succeeded": "failed, but tolerated",
    "failed": "failed, but did not end the run",
    "unfinished": "failed so far",
}


def view_of(thing: Run | Action) -> RunPart:
    return _RunView(thing) if isinstance(thing, Run) else ActionView(thing, "")


def origin(root: RunPart, code: str | None, steps: Steps) -> CodeOrigin:
    """`code` gives the root's run or action."""
    if steps[:1] == (_EXPLANATION,):
        return CodeOrigin(f"fnb.explain({code})" if code and not steps[1:] else None, (), "report")
    depth, part = 0, root
    while depth < len(steps) and not isinstance(part, PartView):
        depth, part = depth + 1, part.member(steps[depth])
        if isinstance(root, ActionView) and part.code.startswith("["):
            return CodeOrigin(None, steps)  # only a run has a group by its name
    is_in_literals = part.noun in ("inputs", "outputs")
    return CodeOrigin(code and code + part.code, steps[depth:] if is_in_literals else (), part.noun)


class _RunView(Parent):
    noun = "run"

    def __init__(self, run: Run) -> None:
        self._whole_run = run
        self._tree: ActionTree = run._tree

    @cached_property
    def _lines(self) -> dict[str, Action]:
        return action_table.lines_of(self._tree.tops)

    @property
    def _culprit(self) -> Action | None:
        return self._tree.culprit

    @cached_property
    def _explanation(self) -> Viewable:
        from flyte_nb.debug.explanation.explaining import explain  # these import pyarrow
        from flyte_nb.view.explanations import ExplanationView

        return ExplanationView(explain(self._whole_run))

    def describe(self, node: Node) -> None:
        run = self._tree
        show_status(node, run.root)
        actions = list(run.by_name.values())
        node["name"] = clipped(run.record.name, 100)
        node["preview"] = ": ".join(
            filter(None, [counted(len(actions), "action"), action_table.tally(actions)])
        )

    def look(self, node: Node, closely: bool) -> None:
        run, culprit = self._tree, self._culprit
        if culprit is not None:
            add_fact(node, "cause" if run.causes else "unfinished", action_table.called(culprit))
        show_error(node, culprit if culprit and "error" in culprit._known_parts() else run.root)
        sketch = self._sketch() if self._lines else None
        if culprit is not None:
            show_briefly(node, culprit, "inputs", sketch and sketch.edges.get(culprit.name))
        elif run.record.has_hashed_names:
            with noting_failure(node):
                show_context(node, run.root.inputs)
        self._name_others(node, "also failed", run.causes[1:])
        self._name_others(node, _OTHER_FAILURES[run.root.status], run.tolerated)
        if closely:
            add_offer(node, "Explain", _EXPLANATION)
            show_times(node, run.root)
            if versions := run.record.versions:
                add_fact(node, "ran with", ", ".join(map(" ".join, versions.items()))[:2000])
        own = culprit.notes if culprit else []
        for note in (*self._remarks(), *run.root.notes, *own, *run.record.notes):
            add_note(node, clipped(note, 600))
        if run.causes and not closely:
            add_note(node, "fnb.explain(run) follows this failure upstream, down to the row.")
        if sketch:
            self._show_diagram(node, sketch, closely)
        self._show_table(node, closely)

    def _name_others(self, node: Node, label: str, actions: list[Action]) -> None:
        if actions:
            more = f" and {len(actions) - _NAMED:,} more" if actions[_NAMED:] else ""
            named = ", ".join(map(action_table.called, actions[:_NAMED]))
            add_fact(node, label, clipped(named + more, 400))

    def _remarks(self) -> list[str]:
        if (culprit := self._culprit) is None:
            return []
        called = action_table.called(culprit)
        if culprit.status == "unfinished" and culprit.phase is None and not culprit.notes:
            return [f"{called} has no result: it is still running, or it was killed."]
        if culprit.status == "failed" and "error" not in culprit._known_parts():
            return [f"{called} left no error of its own."]
        return []

    def members(self) -> Members:
        first = [self._culprit.name] if self._culprit else []
        return LazyMembers(dict.fromkeys([*first, *self._own_steps(), *self._lines]), self.member)

    def _own_steps(self) -> list[str]:
        whole = self._tree.root
        is_apart = self._tree.by_name.get(whole.name) is not whole
        return [part for part in whole._known_parts() if is_apart and part != "report"]

    def member(self, step: Step) -> Viewable:
        """Any action, however deep it lies."""
        run = self._tree
        if step == _EXPLANATION:
            return self._explanation
        if step in self._own_steps() and step not in run.by_name:
            return PartView(run.root, str(step), "", [])
        return view_of_line(self._whole_run[str(step)])

    def searched(self) -> Members:
        return LazyMembers([*self._own_steps(), *self._lines], self.member)

    def highlights(self) -> Iterable[Step]:
        return [*self._own_steps(), *self._worth_showing()]

    def summarised(self) -> int:
        return int(self._culprit is not None and self._culprit.name not in self._lines)

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._whole_run
