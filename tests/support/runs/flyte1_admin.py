"""As much of flyteadmin as reading an execution takes, over gRPC on loopback."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
from flyteidl.admin import execution_pb2, node_execution_pb2, task_execution_pb2
from flyteidl.core.errors_pb2 import ErrorDocument
from flyteidl.core.literals_pb2 import LiteralMap
from flyteidl.service import admin_pb2_grpc

PAGE = 2
STARTED = {"seconds": 1_767_225_600}


def closure(folder, phase, **more):
    """What an attempt's folder holds is what propeller would have reported."""
    if (folder / "error.pb").exists():
        error = ErrorDocument.FromString((folder / "error.pb").read_bytes()).error
        more["error"] = {"code": error.code, "message": error.message, "kind": error.origin}
    return {"phase": phase, "started_at": STARTED, "duration": {"seconds": 90}, **more}


class Admin(admin_pb2_grpc.AdminServiceServicer):
    def __init__(self):
        self.executions = {}
        self.nodes = {}  # by execution and id: its parent, message, attempts and folder
        self.forbidden = set()
        self.links = None  # where inputs can be downloaded, if they are not to be sent inline

    def add_execution(self, name, folder, phase):
        self.executions[name] = folder, phase

    def add_node(self, run, name, path, phases, task="", parent="", elements=(), **metadata):
        folder = self.executions[run][0] / path
        node_id = {
            "node_id": name,
            "execution_id": {"project": "fish", "domain": "dev", "name": run},
        }
        last = folder / str(len(phases) - 1)
        deck = {"deck_uri": str(last / "deck.html")} if (last / "deck.html").exists() else {}
        message = node_execution_pb2.NodeExecution(
            id=node_id,
            input_uri=str(folder / "inputs.pb"),
            closure=closure(last, phases[-1], **deck),
            metadata={"spec_node_id": name, **metadata},
        )
        resources = [{"index": index, "phase": phase} for index, phase in enumerate(elements)]
        attempts = [
            task_execution_pb2.TaskExecution(
                id={"task_id": {"name": task}, "retry_attempt": number},
                closure=closure(
                    folder / str(number),
                    phase,
                    metadata={"external_resources": resources},
                    task_type="container_array" if elements else "python-task",
                ),
            )
            for number, phase in enumerate(phases if task else ())
        ]
        self.nodes[run, name] = parent, message, attempts, last

    def GetExecution(self, request, context):
        if request.id.name not in self.executions or request.id.project != "fish":
            context.abort(grpc.StatusCode.NOT_FOUND, "missing entity of type execution")
        folder, phase = self.executions[request.id.name]
        state = closure(folder, phase, workflow_id={"name": "fish.share"})
        return execution_pb2.Execution(id=request.id, closure=state)

    def GetExecutionData(self, request, context):
        folder, _ = self.executions[request.id.name]
        return execution_pb2.WorkflowExecutionGetDataResponse(
            full_inputs=literals_in(folder / "start-node/data/0/outputs.pb"),
            full_outputs=literals_in(folder / "end-node/data/0/outputs.pb"),
        )

    def ListNodeExecutions(self, request, context):
        wanted = request.workflow_execution_id.name, request.unique_parent_id
        nodes = [node for (run, _), (up, node, *_) in self.nodes.items() if (run, up) == wanted]
        return node_execution_pb2.NodeExecutionList(**page(request, node_executions=nodes[::-1]))

    def ListTaskExecutions(self, request, context):
        attempts = self._node(request.node_execution_id, context)[2]
        return task_execution_pb2.TaskExecutionList(**page(request, task_executions=attempts[::-1]))

    def GetNodeExecutionData(self, request, context):
        last = self._node(request.id, context)[3]
        data = node_execution_pb2.NodeExecutionGetDataResponse(
            full_outputs=literals_in(last / "outputs.pb")
        )
        inputs = last.parent / "inputs.pb"
        if self.links:
            data.inputs.url, data.inputs.bytes = self.links(inputs), inputs.stat().st_size
        else:
            data.full_inputs.CopyFrom(literals_in(inputs))
        return data

    def _node(self, node_id, context):
        if node_id.node_id in self.forbidden:
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "not yours")
        return self.nodes[node_id.execution_id.name, node_id.node_id]


def literals_in(path):
    return LiteralMap.FromString(path.read_bytes() if path.exists() else b"")


def page(request, **listed):
    [(field, items)], start = listed.items(), int(request.token or 0)
    end = start + min(PAGE, request.limit)
    return {field: items[start:end], "token": str(end) if end < len(items) else ""}


@contextlib.contextmanager
def serving(admin):
    """Yields the endpoint."""
    server = grpc.server(ThreadPoolExecutor(4))
    admin_pb2_grpc.add_AdminServiceServicer_to_server(admin, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None)
