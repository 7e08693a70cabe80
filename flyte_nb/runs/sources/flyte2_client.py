"""A Flyte 2 run, through the flyte SDK's client.

Its services are asked directly: ``Action.listall`` knows only the configured project.
"""

import asyncio
import collections
import contextlib
import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any

from flyteidl2.common.identifier_pb2 import ActionIdentifier, RunIdentifier
from flyteidl2.dataproxy import dataproxy_service_pb2 as dataproxy
from flyteidl2.workflow import run_service_pb2 as runs

from flyte_nb import tracebacks
from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError, InvalidArgumentError, MissingDataError, mismatch
from flyte_nb.handles.file import File, HTMLPage
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import load
from flyte_nb.runs.records import (
    ActionRecord,
    Incomplete,
    Kind,
    Lazy,
    ListedRun,
    RunRecord,
    Status,
    value_of,
)
from flyte_nb.runs.sources import control_plane as plane
from flyte_nb.runs.sources.control_plane import Address, asking, phase_of, status_of, time_of
from flyte_nb.runs.sources.flyte2_bucket import ROOT
from flyte_nb.runs.sources.flyte2_failures import caught_by
from flyte_nb.runs.sources.folders import ERROR, list_tree, read_error, read_literals
from flyte_nb.storage import store, uris
from flyte_nb.wire.pb import ErrorDocument

_PAGE = 200  # the server refuses more
_KINDS: dict[str | None, Kind] = {"task": "task", "trace": "trace", "condition": "gate"}
_STREAM_SECONDS = 60
_FOLLOW_SECONDS = 2  # the log of a running pod never ends
_LAST_TRACES_ASKED = 32
_LEFT_RUNNING = "The control plane still lists it as {}, but its run is over."


class Flyte2Client:
    def __init__(self, run: Any, remote: Any) -> None:
        session = importlib.import_module("flyte._initialize")
        if type(run).__name__ == "_InlineRun":
            raise InvalidArgumentError("a local run keeps no Literals; run it inside fnb.record()")
        try:
            self._client = remote if hasattr(remote, "run_service") else session.get_client()
            config = session.get_init_config()
        except Exception:
            raise InvalidArgumentError(
                "flyte has no client; call flyte.init_from_config(), whose file names an endpoint"
            ) from None
        if isinstance(run, Address):
            project, domain = run.project or config.project, run.domain or config.domain
            self._run = RunIdentifier(org=config.org, project=project, domain=domain, name=run.name)
        else:
            self._run = _identifier(run)
        # The client belongs to the SDK's own event loop.
        syncify = importlib.import_module("flyte.syncify").syncify
        self._call, self._collect = syncify(_call), syncify(_collect)
        self._downloads = plane.Downloads()
        self._notes: list[str] = []
        self._actions: dict[str, Any] = {}
        self._asked: dict[str, Lazy[Any]] = {}
        self._logs: dict[tuple[str, int], Lazy[File]] = {}
        self._failed_traces: dict[str, Lazy[ErrorDocument] | None] = {}

    def read(self) -> RunRecord:
        self._actions = actions = self._listed()
        self._add_tasks()
        self._failed_traces = self._find_failed_traces()
        beneath = collections.defaultdict(list)
        for name, action in actions.items():
            parent = action.metadata.parent
            beneath[parent if parent in actions and name != ROOT else None].append(name)
        failed = sorted((n for n in actions if self._status(n) == "failed"), key=self._end_order)

        def record(name: str, *, is_caught: bool) -> ActionRecord:
            suspects = [child for child in beneath[name] if self._status(child) == "failed"]
            suspects = (
                sorted(suspects, key=self._end_order) if self._status(name) == "failed" else []
            )
            caught = caught_by(name, suspects, self._message)
            children = [record(child, is_caught=child in caught) for child in beneath[name]]
            return dataclasses.replace(self._action(name), children=children, caught=is_caught)

        tops = [record(name, is_caught=False) for name in beneath[None]]
        return RunRecord(
            name=self._run.name,
            root=tops[0],
            actions=tops,
            reach=self._downloads.reach,
            has_hashed_names=True,
            likely_causes=failed,
            is_partial=bool(self._notes),
            notes=self._notes,
        )

    def list_project(self) -> tuple[list[ListedRun], str]:
        org, project, domain = self._run.org, self._run.project, self._run.domain

        def page(token: str) -> Any:
            request = runs.ListRunsRequest(
                project_id={"organization": org, "name": project, "domain": domain},
                request={"limit": _PAGE, "token": token, "sort_by": {"key": "created_at"}},
            )
            return self._ask(f"the runs of {project}/{domain}", "run_service", "list_runs", request)

        def listed(root: Any) -> ListedRun:
            address, state = Address(project, domain, root.id.run.name), root.status
            return ListedRun(
                address.name,
                functools.partial(Flyte2Client, address, self._client),
                time_of(state, "start_time"),
                status_of(state),
                root.metadata.task.id.name or None,
                time_of(state, "end_time"),
            )

        return [listed(run.action) for run in plane.pages(page, "runs")], f"{project}/{domain}"

    def _ask(self, what: str, service: str, method: str, request: Any) -> Any:
        with asking(what):
            return self._call(getattr(getattr(self._client, service), method), request)

    def _id(self, name: str) -> ActionIdentifier:
        return ActionIdentifier(run=self._run, name=name)

    def _listed(self) -> dict[str, Any]:
        """As they were created, but the root first."""
        run = self._run
        what = f"the run {run.project}/{run.domain}/{run.name}"
        with progress("Listing actions", None, "action") as advance:

            def page(token: str) -> Any:
                request = runs.ListActionsRequest(run_id=run)
                request.request.limit, request.request.token = _PAGE, token
                request.request.sort_by.key = "created_at"
                request.request.sort_by.direction = request.request.sort_by.ASCENDING
                listed = self._ask(what, "run_service", "list_actions", request)
                advance(len(listed.actions))
                return listed

            actions = sorted(plane.pages(page, "actions"), key=lambda each: each.id.name != ROOT)
        if not actions:
            raise MissingDataError(f"cannot get {what}: there is no such run")
        return {action.id.name: action for action in actions}

    def _details(self, name: str) -> Any:
        request = runs.GetActionDetailsRequest(action_id=self._id(name))
        ask = functools.partial(
            self._ask, f"the details of {name}", "run_service", "get_action_details", request
        )
        return self._asked.setdefault(name, Lazy(lambda: ask().details)).get()

    def _add_tasks(self) -> None:
        """A listing names no tasks. A watch begins with all actions, and then stays open."""
        unnamed = {n for n, a in self._actions.items() if not a.metadata.WhichOneof("spec")}

        def take(message: Any) -> bool:
            for action in (each.action for each in message.enriched_actions):
                if action.id.name in unnamed:
                    self._actions[action.id.name].metadata.CopyFrom(action.metadata)
                    unnamed.remove(action.id.name)
            return not unnamed

        def ask_singly(name: str) -> None:
            details = self._details(name)
            self._actions[name].metadata.CopyFrom(details.metadata)

        if unnamed:
            with contextlib.suppress(FlyteNbError), asking("the tasks' names"):
                request = runs.WatchActionsRequest(run_id=self._run)
                self._collect(
                    self._client.run_service.watch_actions, request, take, _STREAM_SECONDS
                )
        try:
            concurrently(ask_singly, list(unnamed))
        except FlyteNbError as error:
            self._notes.append(f"Some tasks' names are not known: {error}")

    def _data_uris(self, name: str) -> Any:
        request = runs.GetActionDataURIsRequest(action_id=self._id(name))
        return self._ask(f"the data of {name}", "run_service", "get_action_data_u_r_is", request)

    def _find_failed_traces(self) -> dict[str, Lazy[ErrorDocument] | None]:
        """A traced function that raised is listed as succeeded. Its error is beside its inputs."""
        traces = [n for n, action in self._actions.items() if action.metadata.HasField("trace")]
        if not traces:
            return {}
        try:
            base = uris.parent_of(uris.parent_of(self._data_uris(traces[0]).inputs_uri))
            folders = plane.following(list_tree, base)
            if not folders.folders:
                raise MissingDataError(f"{uris.redacted(base)} is empty")
            return {name: error for name in traces if (error := folders.at(name).error())}
        except FlyteNbError as error:
            self._notes.append(f"The errors of traced functions are in the bucket: {error}")

        def lacks_outputs(name: str) -> bool:
            with contextlib.suppress(FlyteNbError):
                details = self._details(name)
                is_due = bool(details.trace.interface.outputs.variables)
                return is_due and not self._data_uris(name).outputs_uri
            return False

        if len(traces) > _LAST_TRACES_ASKED:
            self._notes.append(
                f"Only the last {_LAST_TRACES_ASKED} were checked; an earlier one that raised "
                "is shown as succeeded."
            )
        last = traces[-_LAST_TRACES_ASKED:]
        return {
            n: None
            for n, has_failed in zip(last, concurrently(lacks_outputs, last), strict=True)
            if has_failed
        }

    def _status(self, name: str) -> Status:
        return "failed" if name in self._failed_traces else status_of(self._actions[name].status)

    def _end_order(self, name: str) -> tuple[bool, int]:
        end = self._actions[name].status.end_time.ToNanoseconds()
        return not end, end

    def _message(self, name: str) -> str | None:
        if name in self._failed_traces:
            error = value_of(self._failed_traces[name])
            return error.error.message if error else None
        details = self._details(name)
        return details.error_info.message if details.HasField("error_info") else None

    def _action(self, name: str) -> ActionRecord:
        metadata, state = self._actions[name].metadata, self._actions[name].status
        status, phase, number = self._status(name), phase_of(state), max(state.attempts, 1)
        kind = _KINDS.get(metadata.WhichOneof("spec"))
        reused = plane.is_reused(state, state.cache_status)
        has_pod = kind in ("task", None) and not reused
        has_error = status == "failed" and self._failed_traces.get(name, True) is not None
        notes = []
        if name in self._failed_traces:
            phase = None
        elif phase == "aborted" and name == ROOT:
            with contextlib.suppress(FlyteNbError):
                details = self._details(name)
                notes = [f"It was aborted: {why}" for why in [details.abort_info.reason] if why]
        elif status == "unfinished" and phase != "aborted" and self._is_over():
            phase, notes = None, [_LEFT_RUNNING.format(phase or "unfinished")]
        data = Lazy(functools.partial(self._data, name))
        action = ActionRecord(
            name=name,
            status=status,
            task=metadata.task.id.name or metadata.trace.name or metadata.condition.name or None,
            kind=kind,
            phase=phase,
            started=time_of(state, "start_time"),
            ended=time_of(state, "end_time"),
            reused=reused,
            group=metadata.group or None,
            notes=notes,
            inputs=Lazy(lambda: _side(data, "inputs")),
            outputs=Lazy(lambda: _side(data, "outputs")) if status == "succeeded" else None,
            error=Lazy(lambda: self._error(name, number)) if has_error else None,
            report=Lazy(lambda: self._report(name, number)) if has_pod else None,
            logs=self._log(name, number) if has_pod else None,
            attempt_count=number,
        )
        if number == 1:
            return action
        return dataclasses.replace(action, earlier_attempts=Lazy(lambda: self._earlier(action)))

    def _is_over(self) -> bool:
        root = next(iter(self._actions.values())).status
        return status_of(root) != "unfinished" or phase_of(root) == "aborted"

    def _earlier(self, last: ActionRecord) -> list[ActionRecord]:
        """An attempt that was retried has failed, though it stays listed as running."""
        name = last.name
        details = self._details(name)
        return [
            dataclasses.replace(
                last,
                status="failed",
                phase=phase_of(attempt) if status_of(attempt) == "failed" else None,
                started=time_of(attempt, "start_time"),
                ended=time_of(attempt, "end_time"),
                notes=(),
                outputs=None,
                error=Lazy(functools.partial(self._error, name, attempt.attempt)),
                report=Lazy(functools.partial(self._report, name, attempt.attempt)),
                logs=self._log(name, attempt.attempt),
                attempt_count=1,
            )
            for attempt in sorted(details.attempts, key=lambda attempt: attempt.attempt)
            if attempt.attempt < details.status.attempts
        ]

    def _data(self, name: str) -> Any:
        """What is over the server's download limit is refused, but its place is still told."""
        request = dataproxy.GetActionDataRequest(action_id=self._id(name))
        try:
            return self._ask(f"the data of {name}", "dataproxy_service", "get_action_data", request)
        except FlyteNbError:
            with contextlib.suppress(FlyteNbError):
                places = self._data_uris(name)
                return dataproxy.GetActionDataResponse(
                    inputs_uri=places.inputs_uri, outputs_uri=places.outputs_uri
                )
            raise

    def _error(self, name: str, number: int) -> ErrorDocument | Incomplete[ErrorDocument] | None:
        """The control plane has its message, the bucket its type, and the log its traceback."""
        missing = []
        if name in self._failed_traces:
            stored = value_of(self._failed_traces[name])
            error = ErrorDocument.FromString(stored.SerializeToString()) if stored else None
            parent = self._actions[name].metadata.parent
            if parent not in self._actions:
                return error
            log = self._log(parent, max(self._actions[parent].status.attempts, 1))
        else:
            details = self._details(name)
            attempt = self._attempt(name, number)
            holders = [attempt, details if number >= details.status.attempts else None]
            told = (each.error_info for each in holders if each and each.HasField("error_info"))
            error, log = next(map(plane.error_document, told), None), self._log(name, number)
            try:
                if attempt and (uri := attempt.outputs.output_uri):
                    error = plane.following(read_error, uris.join(uris.parent_of(uri), ERROR))
            except MissingDataError:
                pass  # a pod that was killed writes none
            except FlyteNbError as fault:
                missing.append(f"The type of its error is in the bucket: {fault}.")
        if error is not None and not tracebacks.is_killed(error.error.message):
            if not _add_traceback(error, log):
                missing.append("Its traceback was only in its pod's log, which no longer has it.")
            elif not error.error.code:
                error.error.code, missing = (
                    tracebacks.exceptions("", error.error.message)[-1].type,
                    [],
                )
        return Incomplete(error, " ".join(missing)) if missing else error

    def _log(self, name: str, number: int) -> Lazy[File]:
        def read() -> File | Incomplete[File]:
            lines: list[str] = []

            def take(message: Any) -> None:
                lines.extend(f"{line.message}\n" for batch in message.logs for line in batch.lines)

            is_running = status_of(self._actions[name].status) == "unfinished"
            request = dataproxy.TailLogsRequest(action_id=self._id(name), attempt=number)
            try:
                with asking(f"the log of {name}"):
                    is_whole = self._collect(
                        self._client.dataproxy_service.tail_logs,
                        request,
                        take,
                        _FOLLOW_SECONDS if is_running else _STREAM_SECONDS,
                    )
            except MissingDataError:
                return Incomplete(None, "Its log has gone with its pod.")
            log = self._downloads.keep("log.txt", "".join(lines).encode())
            return log if is_whole else Incomplete(log, "Its log had not ended when it was read.")

        return self._logs.setdefault((name, number), Lazy(read))

    def _report(self, name: str, number: int) -> File | None:
        """By a signed link, which needs no access to the bucket; failing that, from the bucket."""
        request = dataproxy.CreateDownloadLinkRequest(artifact_type=dataproxy.ARTIFACT_TYPE_REPORT)
        request.action_attempt_id.action_id.CopyFrom(self._id(name))
        request.action_attempt_id.attempt = number
        try:
            what = f"the report of {name}"
            link = self._ask(what, "dataproxy_service", "create_download_link", request)
            pages = map(plane.download, link.pre_signed_urls.signed_url)
            return next((self._downloads.keep("report.html", page) for page in pages), None)
        except MissingDataError:
            return None
        except FlyteNbError:
            attempt = self._attempt(name, number)
            uri = attempt and attempt.outputs.report_uri
            return HTMLPage(uri) if uri and plane.following(store.exists, uri) else None

    def _attempt(self, name: str, number: int) -> Any:
        return next((each for each in self._details(name).attempts if each.attempt == number), None)


def _identifier(source: Any) -> RunIdentifier:
    """Of a Run or an Action, or the details of either."""
    message = getattr(source, "pb2", None)
    run = getattr(getattr(getattr(message, "action", message), "id", None), "run", None)
    if not isinstance(run, RunIdentifier):
        raise mismatch("a run", source)
    return run


async def _call(method: Any, request: Any) -> Any:
    return await method(request)


async def _collect(
    method: Any, request: Any, take: Callable[[Any], bool | None], seconds: float
) -> bool:
    """Gives a stream's messages to `take` until that has had enough. False if time ran out."""
    try:
        async with asyncio.timeout(seconds), contextlib.aclosing(method(request)) as stream:
            async for message in stream:
                if take(message):
                    break
    except TimeoutError:
        return False
    return True


def _side(data: Lazy[Any], side: str) -> Literals | None:
    """What is too large to send comes as a location. A file that is gone comes as neither."""
    reply: Any = data.get()
    inline, uri = getattr(reply, side), getattr(reply, f"{side}_uri")
    if uri and not reply.HasField(side):
        return plane.following(read_literals, uri)
    return load(inline) if uri or inline.literals else None


def _add_traceback(error: ErrorDocument, log: Lazy[File]) -> bool:
    with contextlib.suppress(FlyteNbError):
        if (file := log.get()) is not None:
            text = store.read_bytes(file.uri).decode()
            if found := tracebacks.last_in_log(text, error.error.message):
                error.error.message = found
                return True
    return False
