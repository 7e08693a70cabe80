"""As much of Flyte 2's control plane as reading a run takes, over Connect on loopback."""

import contextlib
import io
import json
import threading
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from connectrpc.code import Code
from connectrpc.errors import ConnectError
from flyteidl2.cluster import payload_pb2, service_connect
from flyteidl2.core.execution_pb2 import ErrorDocument
from flyteidl2.dataproxy import dataproxy_service_connect, dataproxy_service_pb2
from flyteidl2.workflow import run_definition_pb2, run_service_connect, run_service_pb2

from support.runs.flyte1_admin import page


def attempt_of(number, known):
    attempt = run_definition_pb2.ActionAttempt(attempt=number, phase="ACTION_PHASE_SUCCEEDED")
    attempt.start_time.FromMicroseconds(int(known["start"] * 1e6))
    attempt.end_time.FromMicroseconds(int(known["end"] * 1e6))
    if (path := Path(known["at"], "error.pb")).exists():
        error = ErrorDocument.FromString(path.read_bytes()).error
        attempt.MergeFrom(
            run_definition_pb2.ActionAttempt(
                phase="ACTION_PHASE_FAILED",
                error_info={"code": error.code, "message": error.message, "kind": error.origin},
            )
        )
    return attempt


class Service(
    run_service_connect.RunServiceSync,
    dataproxy_service_connect.DataProxyServiceSync,
    service_connect.ClusterServiceSync,
):
    """Serves what `flyte2_cluster` staged."""

    def __init__(self, bucket):
        staged = json.loads((bucket.parent / "actions.json").read_text())
        self.actions = {(action["run"], action["name"]): action for action in staged}
        self.reports = {}
        self.sends_data = True
        self.url = None

    def _details(self, run, name):
        if (run.name, name) not in self.actions or run.project != "fish":
            raise ConnectError(Code.NOT_FOUND, "no such action")
        known = self.actions[run.name, name]
        attempts = [attempt_of(*pair) for pair in enumerate(known["attempts"], 1)]
        last = attempts[-1]
        return run_definition_pb2.ActionDetails(
            id={"run": run, "name": name},
            metadata={
                "parent": known["parent"],
                "group": known["group"],
                "task": {"id": {"name": known["task"]}},
            },
            status={
                "phase": last.phase,
                "start_time": attempts[0].start_time,
                "end_time": last.end_time,
                "attempts": len(attempts),
            },
            error_info=last.error_info if last.HasField("error_info") else None,
            attempts=attempts,
        )

    def list_actions(self, request, ctx):
        run = request.run_id
        known = [self._details(run, name) for of, name in self.actions if of == run.name]
        actions = [{"id": one.id, "metadata": one.metadata, "status": one.status} for one in known]
        return run_service_pb2.ListActionsResponse(**page(request.request, actions=actions))

    def get_run_details(self, request, ctx):
        details = {"action": self._details(request.run_id, "a0")}
        return run_service_pb2.GetRunDetailsResponse(details=details)

    def get_action_details(self, request, ctx):
        details = self._details(request.action_id.run, request.action_id.name)
        return run_service_pb2.GetActionDetailsResponse(details=details)

    def select_cluster(self, request, ctx):
        return payload_pb2.SelectClusterResponse()

    def get_action_data(self, request, ctx):
        known = self.actions[request.action_id.run.name, request.action_id.name]
        data = dataproxy_service_pb2.GetActionDataResponse()
        outputs = Path(known["attempts"][-1]["at"], "outputs.pb")
        for side, path in (("inputs", Path(known["inputs"])), ("outputs", outputs)):
            if path.exists():
                setattr(data, f"{side}_uri", str(path))
                if self.sends_data:
                    getattr(data, side).MergeFromString(path.read_bytes())
        return data

    def create_download_link(self, request, ctx):
        action, number = request.action_attempt_id.action_id, request.action_attempt_id.attempt
        attempt = self.actions[action.run.name, action.name]["attempts"][number - 1]
        if not (report := Path(attempt["at"], "report.html")).exists():
            raise ConnectError(Code.NOT_FOUND, "no report")
        self.reports[f"/{action.name}.html"] = report
        urls = {"signed_url": [f"{self.url}/{action.name}.html?signature=secret"]}
        return dataproxy_service_pb2.CreateDownloadLinkResponse(pre_signed_urls=urls)


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(service):
    """Yields the endpoint."""
    parts = (
        run_service_connect.RunServiceWSGIApplication(service),
        dataproxy_service_connect.DataProxyServiceWSGIApplication(service),
        service_connect.ClusterServiceWSGIApplication(service),
    )

    def application(environment, respond):
        if (path := environment["PATH_INFO"]) in service.reports:
            respond("200 OK", [("Content-Type", "text/html")])
            return [service.reports[path].read_bytes()]
        body = environment["wsgi.input"].read(int(environment["CONTENT_LENGTH"] or 0))
        environment["wsgi.input"] = io.BytesIO(body)  # after an error, Connect reads to the end
        return next(part for part in parts if path.startswith(part.path))(environment, respond)

    with make_server("127.0.0.1", 0, application, _Server, _Quiet) as server:
        service.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield service.url.removeprefix("http://")
        finally:
            server.shutdown()
