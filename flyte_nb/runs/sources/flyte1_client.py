"""A Flyte 1 execution, through flytekit's client.

The client's messages are read as they come: ``FlyteRemote.sync`` would fetch all data, and has
failed on map tasks.
"""

import dataclasses
import datetime as dt
import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

from flyte_nb import tracebacks
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError, InvalidArgumentError, MissingDataError, mismatch
from flyte_nb.handles.file import File, HTMLPage
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import load
from flyte_nb.runs.maps import MapInputs, MapOutputs
from flyte_nb.runs.records import ActionRecord, Incomplete, Lazy, ListedRun, RunRecord, value_of
from flyte_nb.runs.sources import control_plane as plane
from flyte_nb.runs.sources.control_plane import Address, asking, phase_of, status_of
from flyte_nb.runs.sources.flyte1_bucket import END, START
from flyte_nb.runs.sources.flyte1_workflows import DeclaredNode, Workflow, own_name
from flyte_nb.runs.sources.folders import ERROR, OUTPUTS, read_error, read_literals, running_order
from flyte_nb.storage import uris
from flyte_nb.wire.pb import ErrorDocument

_PAGE = 500
_LISTED_ERROR_CHARACTERS = 100
# By what is asked for: the client's method, and its request in ``flyteidl.admin``.
_REQUESTS = {
    "execution": ("get_execution", "execution.WorkflowExecutionGetRequest"),
    "executions": ("list_executions_paginated", "common.ResourceListRequest"),
    "execution's data": ("get_execution_data", "execution.WorkflowExecutionGetDataRequest"),
    "workflow": ("get_workflow", "common.ObjectGetRequest"),
    "nodes": ("list_node_executions_paginated", "node_execution.NodeExecutionListRequest"),
    "error": ("get_node_execution", "node_execution.NodeExecutionGetRequest"),
    "data": ("get_node_execution_data", "node_execution.NodeExecutionGetDataRequest"),
    "attempts": ("list_task_executions_paginated", "task_execution.TaskExecutionListRequest"),
    "dynamic workflow": ("GetDynamicNodeWorkflow", "node_execution.GetDynamicNodeWorkflowRequest"),
}


class Flyte1Client:
    def __init__(self, execution: Any, remote: Any) -> None:
        remote = remote or getattr(execution, "_remote", None)
        named = getattr(execution, "id", execution)
        named = getattr(named, "execution_id", named)
        if not all(hasattr(named, field) for field in Address._fields):
            raise mismatch("an execution", execution)
        if not hasattr(type(remote), "client"):
            raise InvalidArgumentError(f"pass remote=FlyteRemote(…) to open {named.name}")
        project, domain = named.project, named.domain
        self._address = Address(
            project or remote.default_project, domain or remote.default_domain, named.name
        )
        if not all(self._address[:2]):
            raise InvalidArgumentError(
                f"the remote has no default project and domain; give it both, or name the run as "
                f"flyte://v1/PROJECT/DOMAIN/{named.name}"
            )
        with asking("a connection"):
            self._client, self._admin = remote.client.raw, getattr(remote.client, "_stub", None)
        self._remote, self._downloads = remote, plane.Downloads()
        self._notes: list[str] = []
        self._failures: dict[str, Any] = {}  # by name, each failed node's closure

    def read(self) -> RunRecord:
        address, name = self._address._asdict(), self._address.name
        closure = self._ask("execution", "/".join(address.values()), id=address).closure
        workflow = self._workflow(name, closure)
        nodes = self._nodes("", self._listed(name, address), workflow)
        data = Lazy(lambda: self._ask("execution's data", name, id=address))
        has_inputs, has_outputs = (
            (workflow.has_inputs, bool(workflow.outputs)) if workflow else (None, None)
        )
        outputs = Lazy(lambda: _side(data, "outputs", closure.outputs.uri, has_outputs))
        root = dataclasses.replace(
            _attempt(name, closure),
            task=_workflow_name(closure),
            kind="workflow",
            inputs=Lazy(lambda: _side(data, "inputs", "", has_inputs)),
            outputs=outputs if status_of(closure) == "succeeded" else None,
        )

        def likelihood(name: str) -> tuple[bool, float]:
            """The execution's error is that of the node which brought it down."""
            own = self._failures[name]
            is_the_runs = closure.error.message.startswith(own.error.message) and (
                closure.error.timestamp == own.error.timestamp
            )
            end = own.started_at.ToNanoseconds() + own.duration.ToNanoseconds()
            return not is_the_runs, end or math.inf

        return RunRecord(
            name=name,
            root=root,
            actions=nodes,
            reach=self._downloads.reach,
            likely_causes=sorted(self._failures, key=likelihood),
            is_partial=bool(self._notes),
            notes=list(dict.fromkeys(self._notes)),
        )

    def list_project(self) -> tuple[list[ListedRun], str]:
        project, domain, _ = self._address
        asked = {"id": {"project": project, "domain": domain}, "sort_by": {"key": "created_at"}}

        def page(token: str) -> Any:
            return self._ask("executions", f"{project}/{domain}", limit=_PAGE, token=token, **asked)

        def listed(execution: Any) -> ListedRun:
            closure, source = (
                execution.closure,
                functools.partial(Flyte1Client, execution, self._remote),
            )
            run = _attempt(execution.id.name, closure)
            started = run.started or plane.time_of(closure, "created_at")
            return ListedRun(
                run.name, source, started, run.status, _workflow_name(closure), run.ended
            )

        return list(map(listed, plane.pages(page, "executions"))), f"{project}/{domain}"

    def _ask(self, what: str, whose: str, **fields: Any) -> Any:
        method, request = _REQUESTS[what]
        module, _, name = request.partition(".")
        with asking(f"the {what} {whose}" if what == "execution" else f"the {what} of {whose}"):
            message = getattr(importlib.import_module(f"flyteidl.admin.{module}_pb2"), name)
            # flytekit wraps only some of admin's methods.
            ask = getattr(self._client, method, None) or getattr(self._admin, method)
            return ask(message(**fields))

    def _listed(self, whose: str, execution: Any, parent: str = "") -> list[Any]:
        def page(token: str) -> Any:
            asked = {"workflow_execution_id": execution, "unique_parent_id": parent}
            return self._ask("nodes", whose, limit=_PAGE, token=token, **asked)

        return list(plane.pages(page, "node_executions"))

    def _task_executions(self, name: str, node: Any) -> list[Any]:
        def page(token: str) -> Any:
            return self._ask("attempts", name, node_execution_id=node.id, limit=_PAGE, token=token)

        return sorted(plane.pages(page, "task_executions"), key=lambda task: task.id.retry_attempt)

    def _or_noted(self, ask: Callable[[], Any]) -> Any:
        """The rest of a run is worth showing without this."""
        try:
            return ask()
        except FlyteNbError as error:
            self._notes.append(str(error))
            return None

    def _workflow(self, name: str, execution: Any) -> Workflow | None:
        found = self._or_noted(lambda: self._ask("workflow", name, id=execution.workflow_id))
        return Workflow(found.closure.compiled_workflow) if found else None

    def _nodes(
        self, prefix: str, nodes: list[Any], workflow: Workflow | None, lineage: str = ""
    ) -> list[ActionRecord]:
        """A child's id may begin with its parent's and that one's attempt, its `lineage`."""
        by_id = {_id_of(node).removeprefix(lineage): node for node in nodes}
        started = {
            label: node.closure.started_at.ToNanoseconds() or None
            for label, node in by_id.items()
            if label not in (START, END)
        }

        def record(label: str) -> ActionRecord:
            declared = (
                (workflow.node(label) or workflow.node(lineage + label)) if workflow else None
            )
            return self._node(prefix + label, by_id[label], declared)

        return concurrently(record, running_order(started))

    def _node(self, name: str, node: Any, declared: DeclaredNode | None) -> ActionRecord:
        closure, metadata = node.closure, node.metadata
        tasks = Lazy(functools.partial(self._task_executions, name, node))
        known = declared or self._undeclared(node, tasks)
        kind = "dynamic" if metadata.is_dynamic else known.kind
        data = Lazy(lambda: self._ask("data", name, id=node.id))
        has_inputs = declared and bool(declared.inputs)
        inputs = Lazy(lambda: _side(data, "inputs", node.input_uri, has_inputs))
        outputs = Lazy(lambda: _side(data, "outputs", closure.output_uri, known.has_outputs))
        action = dataclasses.replace(
            _attempt(name, closure),
            task=known.task,
            kind=kind,
            reused=plane.is_reused(closure, closure.task_node_metadata.cache_status),
            inputs=inputs,
            outputs=outputs if status_of(closure) == "succeeded" else None,
            report=Lazy(lambda: self._deck(node)) if closure.deck_uri else None,
            input_bindings=declared and declared.inputs,
        )
        if action.status == "failed":
            self._failures[name] = closure
            if len(closure.error.message) >= _LISTED_ERROR_CHARACTERS:
                action = dataclasses.replace(action, error=Lazy(lambda: self._error(name, node)))
        workflow, children = self._or_noted(lambda: self._children(action, node, known, tasks)) or (
            None,
            {},
        )

        def earlier_attempts() -> list[ActionRecord]:
            return [
                dataclasses.replace(
                    _attempt(name, task.closure),
                    task=known.task,
                    kind=kind,
                    inputs=inputs,
                    children=children.get(task.id.retry_attempt, ()),
                )
                for task in (tasks.get() or [])[:-1]
            ]

        may_be_retried = kind in ("task", "dynamic", "map") and not action.reused
        return dataclasses.replace(
            action,
            children=children[max(children)] if children else (),
            output_bindings=workflow.outputs if workflow and kind != "branch" else None,
            attempt_count=None if may_be_retried else 1,
            earlier_attempts=Lazy(earlier_attempts) if may_be_retried else None,
        )

    def _undeclared(self, node: Any, tasks: Lazy[list[Any]]) -> DeclaredNode:
        """Without its workflow, only a node's attempts name its task."""
        if not (executions := self._or_noted(tasks.get)):
            return DeclaredNode("map" if node.metadata.is_array else None, None, {})
        is_map = node.metadata.is_array or "array" in executions[-1].closure.task_type
        return DeclaredNode(
            "map" if is_map else "task", own_name(executions[-1].id.task_id.name), {}
        )

    def _children(
        self, action: ActionRecord, node: Any, known: DeclaredNode, tasks: Lazy[list[Any]]
    ) -> tuple[Workflow | None, dict[int, list[ActionRecord]]]:
        """The workflow that declares them, and the children of each attempt."""
        name, launched = action.name, node.closure.workflow_node_metadata.executionId
        if launched.name:
            workflow = self._workflow(name, self._ask("execution", name, id=launched).closure)
            return workflow, {0: self._nodes(f"{name}/", self._listed(name, launched), workflow)}
        listed = []
        if node.metadata.is_parent_node:
            listed = self._listed(name, node.id.execution_id, node.id.node_id)
        if action.kind == "map":
            return None, {0: self._elements(action, node, known, tasks, listed)}
        workflow = known.workflow
        if listed and action.kind == "dynamic":
            found = self._or_noted(lambda: self._ask("dynamic workflow", name, id=node.id))
            workflow = Workflow(found.compiled_workflow) if found else None
        by_attempt: dict[int, list[Any]] = {}
        for child in listed:
            group = child.metadata.retry_group
            by_attempt.setdefault(int(group) if group.isdecimal() else 0, []).append(child)
        return workflow, {
            n: self._nodes(f"{name}/", nodes, workflow, f"{_id_of(node)}-{n}-")
            for n, nodes in by_attempt.items()
        }

    def _elements(
        self,
        whole: ActionRecord,
        node: Any,
        known: DeclaredNode,
        tasks: Lazy[list[Any]],
        listed: list[Any],
    ) -> list[ActionRecord]:
        """They are a task execution's resources or, if the backend is so set up, child nodes."""
        as_nodes = {int(n): c for c in listed if (n := _id_of(c).rpartition("n")[2]).isdecimal()}
        last = None if as_nodes or whole.reused else (tasks.get() or [None])[-1]
        resources: dict[int, dict[int, Any]] = {}
        for resource in last.closure.metadata.external_resources if last else ():
            resources.setdefault(resource.index, {})[resource.retry_attempt] = resource
        if not (begun := max([-1, *resources, *as_nodes]) + 1):
            return []
        has_succeeded = whole.status == "succeeded"
        inputs = MapInputs(whole.inputs, begun, known.bound, is_complete=has_succeeded)
        collected = MapOutputs(whole.outputs)
        attempt_number = str(last.id.retry_attempt if last else 0)
        results = uris.join(uris.parent_of(node.input_uri), attempt_number)
        accounts = Lazy(lambda: tracebacks.element_errors(_message(whole)))

        def attempt(index: int, retry: int, resource: Any, *, is_last: bool) -> ActionRecord:
            status = status_of(resource) if resource else "unfinished"
            steps = (index, retry) if node.metadata.is_array else (index,)
            folder = uris.join(results, *map(str, steps))

            def outputs() -> Literals | None:
                if whole.outputs:
                    return collected.element(index)
                return plane.following(read_literals, uris.join(folder, OUTPUTS))

            error = functools.partial(_element_error, folder, index, accounts if is_last else None)
            return ActionRecord(
                name=f"{whole.name}[{index}]",
                status=status,
                task=whole.task,
                kind="element",
                phase=phase_of(resource) if resource else "not started",
                reused=bool(resource) and plane.is_reused(resource, resource.cache_status),
                index=index,
                inputs=inputs.element(index),
                outputs=Lazy(outputs) if status == "succeeded" else None,
                error=Lazy(error) if status == "failed" else None,
            )

        def element(index: int) -> ActionRecord:
            if index in as_nodes:
                own = self._node(
                    f"{whole.name}[{index}]", as_nodes[index], known._replace(kind="task")
                )
                return dataclasses.replace(
                    own,
                    kind="element",
                    index=index,
                    inputs=inputs.element(index),
                    input_bindings=None,
                )
            *earlier, final = sorted(resources.get(index, {0: None}).items())
            attempts = Lazy(lambda: [attempt(index, *pair, is_last=False) for pair in earlier])
            return dataclasses.replace(
                attempt(index, *final, is_last=True),
                attempt_count=len(earlier) + 1,
                earlier_attempts=attempts if earlier else None,
            )

        size = begun if has_succeeded else max(begun, inputs.size() or 0)
        return list(map(element, range(size)))

    def _error(self, name: str, node: Any) -> ErrorDocument | Incomplete[ErrorDocument]:
        """A listing has only an error's start."""
        try:
            return plane.error_document(self._ask("error", name, id=node.id).closure.error)
        except FlyteNbError as error:
            cut = plane.error_document(node.closure.error)
            return Incomplete(cut, f"Only the start of its error is known: {error}")

    def _deck(self, node: Any) -> File:
        """By a signed link, which needs no access to the bucket, if the server gives those."""
        service = importlib.import_module("flyteidl.service.dataproxy_pb2")
        request = service.CreateDownloadLinkRequest(
            artifact_type=service.ARTIFACT_TYPE_DECK, node_execution_id=node.id
        )
        try:
            with asking("a link to the deck"):
                link = self._client.create_download_link(request)
                [url, *_] = link.pre_signed_urls.signed_url or link.signed_url
            return self._downloads.keep("deck.html", plane.download(url))
        except FlyteNbError:
            return HTMLPage(node.closure.deck_uri)


def _workflow_name(execution: Any) -> str | None:
    """Flyte wraps a task that is run alone in a workflow of its own making."""
    return execution.workflow_id.name.removeprefix(".flytegen.") or None


def _id_of(node: Any) -> str:
    return str(node.metadata.spec_node_id or node.id.node_id)


def _attempt(name: str, closure: Any) -> ActionRecord:
    """What the closures of executions, nodes and tasks have in common."""
    status, phase = status_of(closure), phase_of(closure)
    started, took = plane.time_of(closure, "started_at"), closure.duration.ToTimedelta()
    is_over = status != "unfinished" or phase == "aborted"
    reason = getattr(getattr(closure, "abort_metadata", None), "cause", "") or closure.error.message
    has_error = status == "failed" and closure.HasField("error")
    return ActionRecord(
        name=name,
        status=status,
        phase=phase,
        started=started,
        ended=started + took if started and is_over and took > dt.timedelta() else None,
        notes=[f"It was aborted: {reason}"] if phase in ("aborted", "aborting") and reason else [],
        error=Lazy(lambda: plane.error_document(closure.error)) if has_error else None,
    )


def _side(
    data: Lazy[Any], side: str, uri: str, is_declared: bool | None
) -> Literals | Incomplete[Literals]:
    """Admin sends a large map as a signed link, and one that it cannot read as an empty one."""
    reply: Any = data.get()
    inline, link = getattr(reply, f"full_{side}"), getattr(reply, side)
    if not inline.literals and link.url and link.bytes:
        return load(plane.download(link.url))
    if inline.literals or is_declared is False or (side == "outputs" and not (uri or is_declared)):
        return load(inline)
    note = f"The control plane sent none of its {side}, as it does when it cannot read them"
    try:
        return plane.following(read_literals, uri) if uri else Incomplete(None, f"{note}.")
    except FlyteNbError as error:
        return Incomplete(None, f"{note}; {error}")


def _message(action: ActionRecord) -> str:
    error = value_of(action.error)
    return error.error.message if error else ""


def _element_error(
    folder: str, index: int, accounts: Lazy[list[tuple[list[range], str]]] | None
) -> ErrorDocument | None:
    """A killed element leaves no file, and the bucket may be closed. Its map's error has it too."""
    try:
        return plane.following(read_error, uris.join(folder, ERROR))
    except FlyteNbError as error:
        for spans, message in value_of(accounts) or ():
            if any(index in span for span in spans):
                return ErrorDocument(error={"message": message})
        if isinstance(error, MissingDataError):
            return None
        raise
