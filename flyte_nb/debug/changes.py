"""What a resumed run must do again, because it was asked to or because its code has changed."""

import sys
from collections.abc import Iterable
from typing import Any

from flyte_nb.errors import (
    InvalidArgumentError,
    mismatch,
    unknown_name,
    warn_caller,
)
from flyte_nb.runs import tasks
from flyte_nb.runs.run import Action, Run, descendants


class Changes:
    """What is to run again whatever its inputs: `redo`, and the tasks whose source has changed."""

    def __init__(self, workflow: Any, run: Run, redo: Any) -> None:
        self._run = run
        self._today = [tasks.inner(workflow), *tasks.called_by(workflow)]
        self.tasks: list[Any] = []
        self._actions: set[Action] = set()
        self._substitutes: dict[str, Any] = {}
        self._beneath: dict[int, tuple[Any, list[Any]]] = {}
        is_several = isinstance(redo, Iterable) and not isinstance(redo, str)
        for each in redo if is_several else [redo]:
            if isinstance(each, str | Action):
                self._add_name(each.name if isinstance(each, Action) else each)
            elif tasks.sdk_of(each) == tasks.sdk_of(workflow) or tasks.is_trace(each):
                self._add_task(tasks.inner(each))
            else:
                raise mismatch(f"tasks of {tasks.sdk_of(workflow)} or names in redo", each)
        self._redone = {id(tasks.code_of(task)) for task in self.tasks}
        self.called = self.beneath(workflow)
        for task in self.called:
            _warn_if_redefined(task)

    def _add_name(self, name: str) -> None:
        named = [t for t in self._today if f".{tasks.task_name(t)}".endswith(f".{name}")]
        actions = self._run._tree.find(name)
        if not (named or actions):
            known = [
                *map(tasks.task_name, self._today),
                *(a.task or "" for a in self._run.values()),
            ]
            raise unknown_name(
                "task or action", name, {*map(tasks.short, known), *self._run} - {""}
            )
        for task in named:
            self._add_task(task)
        for action in actions:
            is_container = action.kind in ("map", "workflow", "branch")
            self._actions.update(descendants([action]) if is_container else [action])

    def _add_task(self, task: Any) -> None:
        name, code = tasks.task_name(task), tasks.code_of(task)
        if not any(tasks.code_of(each) is code for each in self._today):
            self._add_substitute(name, task)
        else:
            self.tasks += tasks.called_by(task) if tasks.is_workflow(task) else []
        self.tasks.append(task)

    def _add_substitute(self, name: str, task: Any) -> None:
        known = set(map(tasks.task_name, self._today))
        alike = {each for each in known if tasks.short(each) == tasks.short(name)}
        recorded = {
            action.task for action in self._run._tree.find(tasks.short(name)) if action.task
        }
        if not (alike := alike & {name} or alike or recorded):
            raise unknown_name("task", tasks.short(name), map(tasks.short, known))
        if len(alike) > 1:
            raise InvalidArgumentError(
                f"cannot tell which of {', '.join(sorted(alike))} {name} is to replace"
            )
        if tasks.is_trace(task):
            raise InvalidArgumentError(
                f"the workflow calls another {name}; define the task that calls it anew too"
            )
        self._substitutes[alike.pop()] = task

    def substitute(self, task: Any) -> Any:
        return self._substitutes.get(tasks.task_name(task), task) if self._substitutes else task

    def beneath(self, task: Any) -> list[Any]:
        """What a task calls, once the substitutes are in place."""
        if id(code := tasks.code_of(task)) not in self._beneath:
            found = list(map(self.substitute, tasks.called_by(task)))
            new = [each for each in self._substitutes.values() if any(each is f for f in found)]
            found += [self.substitute(called) for each in new for called in tasks.called_by(each)]
            self._beneath[id(code)] = code, found
        return self._beneath[id(code)][1]

    def holds(self, task: Any, action: Action) -> bool:
        """Whether the result of an action, and of all that it called, is what today's would be."""
        beneath = self.beneath(task)
        if any(id(tasks.code_of(t)) in self._redone for t in (task, *beneath)) or _has_changed(
            task, action
        ):
            return False
        for each in descendants([action]):
            if each.status != "succeeded" or each in self._actions:
                return False
            if each is not action and each.task and each.kind not in ("workflow", "branch"):
                name = tasks.short(each.task)
                today = [t for t in beneath if tasks.short(tasks.task_name(t)) == name]
                is_unknown = each._record.source_digest and not today
                if is_unknown or any(_has_changed(t, each) for t in today):
                    return False
        # A Flyte 2 bucket does not say which actions were beneath which.
        return not (beneath and self._actions and not action.children)


def _has_changed(task: Any, action: Action) -> bool:
    today = tasks.source_digest(task)
    if known := action._record.source_digest:
        return today != known
    return today not in _imported_sources(task, action.task or tasks.short(tasks.task_name(task)))


def _imported_sources(task: Any, name: str) -> list[str | None]:
    """Where a run does not know its source, the module's task stands for it against a cell's."""
    found = tasks.imported_tasks(name) if tasks.is_from_a_cell(task) else []
    originals = [each for each in found if not tasks.is_from_a_cell(each)]
    return list(map(tasks.source_digest, originals or [task]))


def _warn_if_redefined(task: Any) -> None:
    name = tasks.short(tasks.task_name(task))
    anew = vars(sys.modules["__main__"]).get(name)
    is_rival = tasks.sdk_of(anew) and tasks.is_from_a_cell(anew) and not tasks.is_from_a_cell(task)
    if is_rival and tasks.source_digest(anew) != tasks.source_digest(task):
        warn_caller(
            f"the workflow calls the {name} of {tasks.code_of(task).__module__}, and not the one "
            f"that is defined here; redo=[{name}] puts this one in its place",
            UserWarning,
        )
