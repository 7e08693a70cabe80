"""What a compiled Flyte 1 workflow declares of its nodes: tasks, kinds and bindings."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from flyte_nb.paths import Steps
from flyte_nb.runs.records import Binding, Bindings, Kind

_START = ("start-node", "")  # flytekit leaves the id empty until the workflow is compiled
_MAP_TASK = re.compile(r"(.*\.)(?:map|mapper)_(.+)_[0-9a-f]{32}(?:-arraynode)?")


class DeclaredNode(NamedTuple):
    kind: Kind | None
    task: str | None
    inputs: Bindings
    has_outputs: bool | None = None  # None if the workflow does not say
    bound: list[str] | None = None  # the inputs that each element of a map gets whole
    workflow: "Workflow | None" = None  # which declares its children


class Workflow:
    """One workflow of a ``CompiledWorkflowClosure``; by default the primary one."""

    def __init__(self, closure: Any, template: Any = None) -> None:
        self._closure = closure
        template = template or closure.primary.template
        self._tasks = {task.template.id.name: task.template for task in closure.tasks}
        nodes = _with_branches([*template.nodes, template.failure_node])
        self._nodes = {node.id: node for node in nodes}
        self.outputs = bindings_of(template.outputs)
        self.has_inputs = bool(template.interface.inputs.variables)

    def node(self, node_id: str) -> DeclaredNode | None:
        if (node := self._nodes.get(node_id)) is None:
            return None
        inputs = bindings_of(node.inputs)
        match node.WhichOneof("target"):
            case "array_node":
                element = self._calling(node.array_node.node, inputs)
                bound = list(getattr(node.array_node, "bound_inputs", ())) or element.bound
                return element._replace(kind="map", bound=bound)
            case "branch_node":
                return DeclaredNode("branch", node.metadata.name or None, inputs, workflow=self)
            case "gate_node":
                return DeclaredNode("gate", node.metadata.name or None, inputs)
        return self._calling(node, inputs)

    def _calling(self, node: Any, inputs: Bindings) -> DeclaredNode:
        if node.HasField("workflow_node"):
            called = node.workflow_node
            name = called.sub_workflow_ref.name
            templates = (each.template for each in self._closure.sub_workflows)
            inner = next((Workflow(self._closure, t) for t in templates if t.id.name == name), None)
            has_outputs = bool(inner.outputs) if inner else None
            return DeclaredNode(
                "workflow", name or called.launchplan_ref.name, inputs, has_outputs, None, inner
            )
        name = node.task_node.reference_id.name
        if (task := self._tasks.get(name)) is None:
            return DeclaredNode("task", own_name(name), inputs)
        arguments = list(task.container.args)
        bound = (
            arguments[arguments.index("vars") + 1].split(",") if "vars" in arguments[:-1] else None
        )
        kind: Kind = "map" if task.type == "container_array" else "task"
        return DeclaredNode(
            kind, own_name(name), inputs, bool(task.interface.outputs.variables), bound
        )


def _with_branches(nodes: Iterable[Any]) -> Iterator[Any]:
    for node in nodes:
        yield node
        if node.HasField("branch_node"):
            block = node.branch_node.if_else
            cases = (case.then_node for case in (block.case, *block.other))
            yield from _with_branches([*cases, block.else_node])


def own_name(task: str) -> str:
    """flytekit registers a mapped task under a name made from its own and a hash."""
    wrapped = _MAP_TASK.fullmatch(task)
    return "".join(wrapped.groups()) if wrapped else task


def bindings_of(declared: Iterable[Any]) -> Bindings:
    """From flyteidl's ``Binding`` messages."""
    return {each.var: list(_promises(each.binding, ())) for each in declared}


def _promises(data: Any, place: Steps) -> Iterator[Binding]:
    match data.WhichOneof("value"):
        case "promise":
            promise = data.promise
            steps = (getattr(step, step.WhichOneof("value")) for step in promise.attr_path)
            node = None if promise.node_id in _START else promise.node_id
            yield Binding(place, node, (promise.var, *steps))
        case "collection":
            for index, member in enumerate(data.collection.bindings):
                yield from _promises(member, (*place, index))
        case "map":
            for key, member in sorted(data.map.bindings.items()):
                yield from _promises(member, (*place, key))
