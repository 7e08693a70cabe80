"""An action's inputs, outputs, error and report: each in full, and in brief."""

import functools
from typing import Any

from flyte_nb.paths import Step
from flyte_nb.runs.actions import Action
from flyte_nb.runs.producers import Provenance, producers
from flyte_nb.runs.run import Contents
from flyte_nb.tree.contents import Failure, Fields
from flyte_nb.view import outline, tracebacks
from flyte_nb.view.leaves import FailureView
from flyte_nb.view.literals import LiteralView
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import (
    Lazily,
    Members,
    StandIn,
    Viewable,
    add_fact,
    add_note,
    noting_failure,
)
from flyte_nb.view.wording import clipped, counted
from flyte_nb.wire.pb import Literal
from flyte_nb.work.threads import concurrently

_VALUES_SHOWN = 12
_VALUES_READ = 4
_PRODUCERS_SHOWN = 3
_PRODUCED_BY, _SAME_AS = "produced by", "same as"


class RunPart(Viewable):
    """`code` is the Python that leads to it from its run, such as ``['n0'].inputs``."""

    code = ""
    noun = "action"  # a name for the variable that holds it


class PartView(RunPart, StandIn):
    def __init__(self, run: Contents | None, action: Action, part: str, code: str) -> None:
        self._run, self._action = run, action
        self.noun, self.code = part, f"{code}.{part}"

    @property
    def reads(self) -> bool:
        return True

    @functools.cached_property
    def inner(self) -> Viewable:
        value = self.value(None, False)
        if value is None:
            return LiteralView(Fields({}, "none"))
        if self.noun == "error":
            return FailureView(Failure.of(value))
        if self.noun != "report":
            return LiteralView(value._root)
        page = Literal()
        page.scalar.blob.uri, page.scalar.blob.metadata.type.format = value.uri, "html"
        return LiteralView(page)

    def describe(self, node: Node) -> None:
        kinds = {"error": ("error", "error"), "report": ("file", "File[html]")}
        node["kind"], node["type"] = kinds.get(self.noun, ("map", "Literals"))
        node["opens"] = self.noun not in kinds
        node["unfolded"] = self.noun not in kinds and node["path"] == self.noun

    def look(self, node: Node, closely: bool) -> None:
        node["preview"] = "cannot be read"
        self.inner.describe(node)
        self.inner.look(node, closely)

    def members(self) -> Members | None:
        members = self.inner.members()
        if self.noun != "inputs" or not (self._run and members):
            return members
        return Lazily(members, self.member)

    def member(self, step: Step) -> Any:
        member = self.inner.member(step)
        made_by = self._producers.get(str(step))
        return _Produced(member, (step,), made_by) if made_by else member

    @functools.cached_property
    def _producers(self) -> dict[str, Provenance]:
        return producers(self._run, self._action) if self._run and self.noun == "inputs" else {}

    def searched(self) -> Members | None:
        if self.noun == "error":
            return {"message": self.inner}
        return None if self.noun == "report" else self.inner.searched()

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return getattr(self._action, self.noun)


class _Produced(LiteralView):
    def __init__(self, source: Any, steps: tuple[Step, ...], made_by: Provenance) -> None:
        super().__init__(source, steps)
        self._made_by = made_by

    def describe(self, node: Node) -> None:
        super().describe(node)
        outputs, is_referred_to = self._made_by
        more = len(outputs) - _PRODUCERS_SHOWN
        said = ", ".join(outputs[:_PRODUCERS_SHOWN]) + f" and {more:,} more" * (more > 0)
        add_fact(node, _PRODUCED_BY if is_referred_to else _SAME_AS, clipped(said, 300))


def show_error(node: Node, action: Action) -> None:
    with noting_failure(node):
        if action.error is not None:
            add_fact(node, "error", clipped(tracebacks.error_line(action.error), 300))
            if lines := tracebacks.last_lines(action.error):
                node["text"] = lines


def show_briefly(node: Node, run: Contents | None, action: Action, part: str) -> None:
    """One line for each of its inputs or outputs."""
    noun = part.removesuffix("s")
    with noting_failure(node):
        members = PartView(run, action, part, "").members() or {}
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
