"""A Flyte 1 execution, through flytekit's client.

The client's messages are read as they come: ``FlyteRemote.sync`` would fetch all data, and needs
the workflow's definition.
"""

import datetime as dt
import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

from flyte_nb.errors import FlyteNbError, InvalidArgumentError, MissingDataError, mismatch
from flyte_nb.handles.file import File, HTMLPage
from flyte_nb.runs.actions import Action, History, last_of
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.loading import load
from flyte_nb.runs.maps import MOST_ELEMENTS, MapInputs, element_outputs
from flyte_nb.runs.parts import Part, Reader
from flyte_nb.runs.run import Contents
from flyte_nb.runs.sources import control_plane as plane
from flyte_nb.runs.sources.control_plane import Address, asking, phase_of, status_of
from flyte_nb.runs.sources.flyte1_bucket import END, START
from flyte_nb.runs.sources.folders import read_error, read_literals, running_order
from flyte_nb.storage import uris
from flyte_nb.wire.pb import ErrorDocument
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import concurrently

_PAGE = 500
_CACHE_HIT = 2
_FROM_CACHE = "Its outputs came from the cache."


def read(source: Any, remote: Any) -> Contents:
    remote = remote or getattr(source, "_remote", None)
    named = getattr(source, "id", source)
    named = getattr(named, "execution_id", named)
    if not all(hasattr(named, field) for field in Address._fields):
        raise mismatch("an execution", source)
    if not hasattr(type(remote), "client"):
        raise InvalidArgumentError(f"pass remote=FlyteRemote(…) to open {named.name}")
    address = {
        "project": named.project or remote.default_project,
        "domain": named.domain or remote.default_domain,
        "name": named.name,
    }
    if not all(address.values()):
        raise InvalidArgumentError(
            f"the remote has no default project and domain; give it both, or name the run as "
            f"flyte://v1/PROJECT/DOMAIN/{named.name}"
        )
    with progress("Listing nodes", None, "node") as advance:
        return _Execution(remote, advance).contents(address)


class _Execution:
    def __init__(self, remote: Any, advance: Callable[[int], None]) -> None:
        with asking("a connection"):
            self._client = remote.client.raw
        self._advance = advance

    def _ask(self, what: str, method: str, request: str, **fields: Any) -> Any:
        module, _, name = request.partition(".")
        message = getattr(importlib.import_module(f"flyteidl.admin.{module}_pb2"), name)
        with asking(what):
            return getattr(self._client, method)(message(**fields))

    def contents(self, address: dict[str, str]) -> Contents:
        name = address["name"]
        what = f"the execution {'/'.join(address.values())}"
        request = "execution.WorkflowExecutionGetRequest"
        closure = self._ask(what, "get_execution", request, id=address).closure
        data = functools.cache(
            lambda: self._ask(
                f"the data of {name}",
                "get_execution_data",
                "execution.WorkflowExecutionGetDataRequest",
                id=address,
            )
        )
        whole = _attempt(name, closure, lambda: _side(data(), "inputs"), data)
        whole._history = History(closure.workflow_id.name or None)
        return Contents(whole, self._actions("", self._listed(address, "")), name)

    def _listed(self, execution: Any, parent: str) -> list[Any]:
        def page(token: str) -> Any:
            listed = self._ask(
                f"the nodes of {parent or 'the execution'}",
                "list_node_executions_paginated",
                "node_execution.NodeExecutionListRequest",
                workflow_execution_id=execution,
                unique_parent_id=parent,
                limit=_PAGE,
                token=token,
            )
            self._advance(len(listed.node_executions))
            return listed

        return list(plane.pages(page, "node_executions"))

    def _actions(self, prefix: str, nodes: list[Any], lineage: str = "") -> list[Action]:
        """A dynamic node's children carry its id and attempt, their `lineage`, in their own."""
        labelled = {
            (node.metadata.spec_node_id or node.id.node_id).removeprefix(lineage): node
            for node in nodes
        }
        started = {
            label: node.closure.started_at.ToNanoseconds() or math.inf
            for label, node in labelled.items()
            if not label.endswith((START, END))
        }
        return concurrently(
            lambda label: self._node(prefix + label, labelled[label]), running_order(started)
        )

    def _node(self, name: str, node: Any) -> Action:
        data = functools.cache(
            lambda: self._ask(
                f"the data of {name}",
                "get_node_execution_data",
                "node_execution.NodeExecutionGetDataRequest",
                id=node.id,
            )
        )
        inputs = functools.cache(lambda: _side(data(), "inputs"))
        action = _attempt(name, node.closure, inputs, data)
        if deck := node.closure.deck_uri:
            action._report = Part(functools.partial(self._deck, node, deck))
        if node.closure.task_node_metadata.cache_status == _CACHE_HIT:
            action._notes.append(_FROM_CACHE)
        tasks = functools.cache(functools.partial(self._task_executions, name, node))
        broods: dict[int, list[Action]] = {}
        action._history = functools.partial(_history, action, tasks, inputs, broods)
        try:
            if node.metadata.is_array or _may_be_legacy_map(node):
                action._adopt(_elements(action, node, tasks(), inputs))
            broods |= self._children(name, node)
            action._adopt(broods.pop(max(broods)) if broods else [])
        except FlyteNbError as error:
            action._notes.append(str(error))
        return action

    def _children(self, name: str, node: Any) -> dict[int, list[Action]]:
        """By the parent's attempt."""
        launched = node.closure.workflow_node_metadata.executionId
        if launched.name:
            return {0: self._actions(f"{name}/", self._listed(launched, ""))}
        if not node.metadata.is_parent_node or node.metadata.is_array:
            return {}
        groups: dict[int, list[Any]] = {}
        for child in self._listed(node.id.execution_id, node.id.node_id):
            group = child.metadata.retry_group
            groups.setdefault(int(group) if group.isdecimal() else 0, []).append(child)
        own = node.metadata.spec_node_id or node.id.node_id
        return {n: self._actions(f"{name}/", nodes, f"{own}-{n}-") for n, nodes in groups.items()}

    def _task_executions(self, name: str, node: Any) -> list[Any]:
        def page(token: str) -> Any:
            return self._ask(
                f"the attempts of {name}",
                "list_task_executions_paginated",
                "task_execution.TaskExecutionListRequest",
                node_execution_id=node.id,
                limit=_PAGE,
                token=token,
            )

        return sorted(plane.pages(page, "task_executions"), key=lambda task: task.id.retry_attempt)

    def _deck(self, node: Any, uri: str) -> File:
        """By a signed link, which needs no access to the bucket, if the server gives those."""
        service = importlib.import_module("flyteidl.service.dataproxy_pb2")
        request = service.CreateDownloadLinkRequest(
            artifact_type=service.ARTIFACT_TYPE_DECK, node_execution_id=node.id
        )
        try:
            with asking("a link to the deck"):
                link = self._client.create_download_link(request)
                [url, *_] = link.pre_signed_urls.signed_url or link.signed_url
        except FlyteNbError:
            return HTMLPage(uri)
        return plane.downloaded_report(url)


def _may_be_legacy_map(node: Any) -> bool:
    """Its node is not marked. Its elements matter most when it has failed, so then we ask."""
    return status_of(node.closure) == "failed" and not node.metadata.is_parent_node


def _attempt(
    name: str, closure: Any, inputs: Reader[Literals], data: Callable[[], Any] | None = None
) -> Action:
    status, started = status_of(closure), plane.time_of(closure, "started_at")
    took = closure.duration.ToTimedelta()
    is_over = status != "unfinished" or phase_of(closure) == "aborted"
    return Action(
        name,
        status,
        inputs=inputs,
        outputs=(lambda: _side(data(), "outputs")) if data and status == "succeeded" else None,
        error=(lambda: plane.error_document(closure.error)) if closure.HasField("error") else None,
        phase=phase_of(closure),
        started=started,
        ended=started + took if started and is_over and took > dt.timedelta() else None,
    )


def _side(data: Any, side: str) -> Literals:
    """Large maps come as a signed link."""
    inline, link = getattr(data, f"full_{side}"), getattr(data, side)
    if not inline.literals and link.url and link.bytes:
        return load(plane.following(plane.download, link.url))
    return load(inline)


def _history(
    action: Action,
    tasks: Callable[[], list[Any]],
    inputs: Reader[Literals],
    broods: dict[int, list[Action]],
) -> History:
    try:
        executions = tasks()
    except FlyteNbError as error:
        action._notes.append(str(error))
        return History()
    if not executions:
        return History()
    earlier = [_attempt(action.name, task.closure, inputs) for task in executions[:-1]]
    for attempt, task in zip(earlier, executions, strict=False):
        attempt._adopt(broods.get(task.id.retry_attempt, []))
    return last_of([*earlier, action], executions[-1].id.task_id.name or None)._recalled()


def _elements(
    action: Action, node: Any, tasks: list[Any], inputs: Reader[Literals]
) -> list[Action]:
    """The control plane knows only each element's phase. Its error is in the bucket alone."""
    if not tasks or not (node.metadata.is_array or "array" in tasks[-1].closure.task_type):
        return []
    last = tasks[-1]
    attempts: dict[int, dict[int, Any]] = {}
    for resource in last.closure.metadata.external_resources:
        attempts.setdefault(resource.index, {})[resource.retry_attempt] = resource
    seen = min(max(attempts, default=-1) + 1, MOST_ELEMENTS)
    whole = MapInputs(inputs, seen)
    outputs = action._outputs.get if action.status == "succeeded" else None
    results = uris.join(uris.parent_of(node.input_uri), str(last.id.retry_attempt))

    def attempt(index: int, retry: int, resource: Any) -> Action:
        status = status_of(resource) if resource else "unfinished"
        steps = (index, retry) if node.metadata.is_array else (index,)
        folder = uris.join(results, *map(str, steps)) if node.input_uri else None
        own_outputs = _stored(read_literals, folder, "outputs.pb")
        if outputs:
            own_outputs = functools.partial(element_outputs, outputs, index)
        error: Reader[ErrorDocument] | None = _stored(read_error, folder, "error.pb")
        return Action(
            f"{action.name}[{index}]",
            status,
            inputs=whole.reader(index),
            outputs=own_outputs if status == "succeeded" else None,
            error=error if status == "failed" else None,
            phase=phase_of(resource) if resource else None,
            notes=[_FROM_CACHE] * bool(resource and resource.cache_status == _CACHE_HIT),
            index=index,
        )

    def element(index: int) -> Action:
        known = sorted(attempts.get(index, {0: None}).items())
        return last_of([attempt(index, *pair) for pair in known], last.id.task_id.name or None)

    return list(map(element, range(seen)))


def _stored(read: Callable[[str], Any], folder: str | None, name: str) -> Reader[Any] | None:
    def read_if_there() -> Any:
        try:
            return plane.following(read, uris.join(folder or "", name))
        except MissingDataError:
            return None

    return read_if_there if folder else None
