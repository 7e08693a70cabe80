"""A Flyte 2 run, through the flyte SDK's client.

Its services are asked directly: ``Action.listall`` knows only the configured project.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from flyteidl2.common.identifier_pb2 import RunIdentifier
from flyteidl2.dataproxy import dataproxy_service_pb2 as dataproxy
from flyteidl2.workflow import run_service_pb2 as runs

from flyte_nb.errors import FlyteNbError, InvalidArgumentError, MissingDataError, mismatch
from flyte_nb.handles.file import File
from flyte_nb.runs.actions import Action, History, ancestors, last_of
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.loading import load
from flyte_nb.runs.parts import Reader
from flyte_nb.runs.run import Contents
from flyte_nb.runs.sources import control_plane as plane
from flyte_nb.runs.sources.control_plane import Address, asking, phase_of, status_of, time_of
from flyte_nb.runs.sources.flyte2_bucket import ROOT
from flyte_nb.runs.sources.folders import read_literals
from flyte_nb.wire.pb import ErrorDocument
from flyte_nb.work.progress import progress

_PAGE = 500
_CACHE_HIT = 2


def read(source: Any, remote: Any) -> Contents:
    session = importlib.import_module("flyte._initialize")
    if type(source).__name__ == "_InlineRun":
        raise InvalidArgumentError("a local run keeps no Literals; run it inside fnb.record()")
    try:
        client = remote if hasattr(remote, "run_service") else session.get_client()
        config = session.get_init_config()
    except Exception:
        raise InvalidArgumentError(
            "flyte has no client; call flyte.init_from_config(), whose file must name an endpoint"
        ) from None
    if isinstance(source, Address):
        project, domain = source.project or config.project, source.domain or config.domain
        run = RunIdentifier(org=config.org, project=project, domain=domain, name=source.name)
    else:
        run = _identifier(source)
    return _Run(client).contents(run)


def _identifier(source: Any) -> RunIdentifier:
    """Of a Run or an Action, or the details of either."""
    message = getattr(source, "pb2", None)
    run = getattr(getattr(getattr(message, "action", message), "id", None), "run", None)
    if not isinstance(run, RunIdentifier):
        raise mismatch("a run", source)
    return run


class _Run:
    def __init__(self, client: Any) -> None:
        self._client = client
        # The client belongs to the SDK's own event loop.
        self._call = importlib.import_module("flyte.syncify").syncify(_call)

    def _ask(self, what: str, service: str, method: str, request: Any) -> Any:
        with asking(what):
            return self._call(getattr(getattr(self._client, service), method), request)

    def contents(self, run: RunIdentifier) -> Contents:
        what = f"the run {run.project}/{run.domain}/{run.name}"
        listed = {message.id.name: message for message in self._listed(what, run)}
        if not listed:
            raise MissingDataError(f"cannot get {what}: it has no actions")
        in_order = sorted(listed.values(), key=_starting_order)
        actions = {message.id.name: self._action(message) for message in in_order}
        for name, action in actions.items():
            parent = actions.get(listed[name].metadata.parent)
            if parent and action not in (parent, *ancestors(parent)):
                parent._adopt([action])
        tops = [action for action in actions.values() if action.parent is None]
        by_end = sorted(
            (a for a in actions.values() if a.status == "failed"),
            key=lambda action: action.ended.timestamp() if action.ended else float("inf"),
        )
        suspicion = {action.name: place for place, action in enumerate(by_end)}
        return Contents(tops[0], tops, run.name, True, suspicion=suspicion)

    def _listed(self, what: str, run: RunIdentifier) -> list[Any]:
        with progress("Listing actions", None, "action") as advance:

            def page(token: str) -> Any:
                request = runs.ListActionsRequest(run_id=run)
                request.request.limit, request.request.token = _PAGE, token
                request.request.sort_by.key = "created_at"
                request.request.sort_by.direction = request.request.sort_by.ASCENDING
                listed = self._ask(what, "run_service", "list_actions", request)
                advance(len(listed.actions))
                return listed

            return list(plane.pages(page, "actions"))

    def _action(self, message: Any) -> Action:
        name, metadata, state = message.id.name, message.metadata, message.status

        def asked(what: str, service: str, method: str, request: Any) -> Callable[[], Any]:
            return functools.cache(
                lambda: self._ask(f"{what} {name}", service, method, request(action_id=message.id))
            )

        data = asked(
            "the data of", "dataproxy_service", "get_action_data", dataproxy.GetActionDataRequest
        )
        details = asked(
            "the details of", "run_service", "get_action_details", runs.GetActionDetailsRequest
        )
        status, inputs = status_of(state), functools.cache(lambda: _side(data(), "inputs"))
        action = Action(
            name,
            status,
            inputs=inputs,
            outputs=(lambda: _side(data(), "outputs")) if status == "succeeded" else None,
            error=(lambda: _last_error(details().details)) if status == "failed" else None,
            report=functools.partial(self._report, message.id, max(state.attempts, 1)),
            phase=phase_of(state),
            started=time_of(state, "start_time"),
            ended=time_of(state, "end_time"),
            notes=["Its outputs came from the cache."] * (state.cache_status == _CACHE_HIT),
            group=metadata.group or None,
        )
        task = metadata.task.id.name or metadata.trace.name or metadata.condition.name or None
        action._history = History(task)
        if state.attempts > 1:
            action._history = functools.partial(self._history, action, task, details, inputs)
        return action

    def _history(
        self, action: Action, task: str | None, details: Callable[[], Any], inputs: Reader[Literals]
    ) -> History:
        try:
            known = details().details
        except FlyteNbError as error:
            action._notes.append(str(error))
            return History(task)
        earlier = [
            Action(
                action.name,
                status_of(attempt),
                inputs=inputs,
                error=functools.partial(_error, attempt)
                if attempt.HasField("error_info")
                else None,
                report=functools.partial(self._report, known.id, attempt.attempt),
                phase=phase_of(attempt),
                started=time_of(attempt, "start_time"),
                ended=time_of(attempt, "end_time"),
            )
            for attempt in sorted(known.attempts, key=lambda attempt: attempt.attempt)
            if attempt.attempt < known.status.attempts
        ]
        return last_of([*earlier, action], task)._recalled()

    def _report(self, action: Any, attempt: int) -> File | None:
        request = dataproxy.CreateDownloadLinkRequest(artifact_type=dataproxy.ARTIFACT_TYPE_REPORT)
        request.action_attempt_id.action_id.CopyFrom(action)
        request.action_attempt_id.attempt = attempt
        what = f"the report of {action.name}"
        try:
            link = self._ask(what, "dataproxy_service", "create_download_link", request)
            urls = link.pre_signed_urls.signed_url
            return plane.downloaded_report(urls[0]) if urls else None
        except MissingDataError:
            return None


async def _call(method: Any, request: Any) -> Any:
    return await method(request)


def _starting_order(message: Any) -> bool:
    """The server's order stands, but for the root."""
    return bool(message.metadata.parent or message.id.name != ROOT)


def _side(data: Any, side: str) -> Literals | None:
    """What is too large to send comes as a location. A file that is gone comes as neither."""
    inline, uri = getattr(data, side), getattr(data, f"{side}_uri")
    if uri and not data.HasField(side):
        return plane.following(read_literals, uri)
    return load(inline) if uri or inline.literals else None


def _error(holder: Any) -> ErrorDocument | None:
    return plane.error_document(holder.error_info) if holder.HasField("error_info") else None


def _last_error(details: Any) -> ErrorDocument | None:
    last = max(details.attempts, key=lambda attempt: attempt.attempt, default=details)
    return _error(details if details.HasField("error_info") else last)
