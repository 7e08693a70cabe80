"""An action's inputs, outputs, error, report and logs: each in full, and in brief."""

import functools
import re
from typing import Any

from flyte_nb import tracebacks
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Step, format_path
from flyte_nb.runs.graph import Edge
from flyte_nb.runs.run import Action
from flyte_nb.tree.contents import Failure, Fields
from flyte_nb.view import outline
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
_FILE_FORMATS = {"report": "html", "logs": ""}
_SECRET_NAME = re.compile("token|secret|pass|key|auth|credential|cookie|session", re.I)


class RunPart(Viewable):
    """`code` is the Python that leads to it from its run, such as ``['n0'].inputs``."""

    code = ""
    noun = "action"  # a name for the variable that holds it


class PartView(RunPart, StandIn):
    """With `origins`, each input says whose output it is, which takes more reading."""

    def __init__(self, action: Action, part: str, code: str, *, origins: bool = True) -> None:
        self._action, self._has_origins = action, origins and part == "inputs"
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
        return Lazily(members, self.member) if self._has_origins and members else members

    def member(self, step: Step) -> Any:
        member = self.inner.member(step)
        edges = [edge for edge in self._edges if edge.place[0] == step]
        return _Produced(member, self._action, edges) if edges else member

    @functools.cached_property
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
