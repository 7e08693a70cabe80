"""Plays flytepropeller: it chooses each file's place, and flytekit's entry point writes it.

python -m support.runs.flyte1_cluster BUCKET
"""

import os
import sys
from pathlib import Path
from unittest import mock

from flyteidl.core.literals_pb2 import Literal, LiteralMap
from flytekit.bin.entrypoint import _execute_map_task, _execute_task
from flytekit.configuration import SERIALIZED_CONTEXT_ENV_VAR, ImageConfig, SerializationSettings
from flytekit.core.context_manager import FlyteContextManager
from flytekit.core.type_engine import TypeEngine

TASKS = "support.runs.flytekit_tasks"
RESOLVER = "flytekit.core.python_auto_container.default_task_resolver"
ARRAY = "flytekit.core.array_node_map_task.ArrayNodeMapTaskResolver"
LEGACY = "flytekit.core.legacy_map_task.MapTaskResolver"


def literal(value):
    if isinstance(value, Literal):
        return value
    declared = list[int] if isinstance(value, list) else type(value)
    context, expected = FlyteContextManager.current_context(), TypeEngine.to_literal_type(declared)
    return TypeEngine.to_literal(context, value, declared, expected).to_flyte_idl()


def put(path, **values):
    path.parent.mkdir(parents=True, exist_ok=True)
    literals = {name: literal(value) for name, value in values.items()}
    path.write_bytes(LiteralMap(literals=literals).SerializeToString())


def output_in(folder):
    path = folder / "outputs.pb"
    return LiteralMap.FromString(path.read_bytes()).literals["o0"] if path.exists() else None


def collect(folder, members):
    if None not in members:
        put(folder / "outputs.pb", o0=Literal(collection={"literals": members}))
    return output_in(folder)


class Execution:
    def __init__(self, bucket, name, **inputs):
        self.folder, self._raw = bucket / "metadata/propeller" / f"fish-dev-{name}", bucket / "raw"
        put(self.folder / "start-node/data/0/outputs.pb", **inputs)

    def node(self, name):
        return self.folder / name / "data"

    def task(self, node, task, attempt=0, environment=(), **inputs):
        put(node / "inputs.pb", **inputs)
        with mock.patch.dict(os.environ, environment):
            arguments = ["task-module", TASKS, "task-name", task]
            where = str(node / "inputs.pb"), str(node / str(attempt))
            _execute_task(*where, False, str(self._raw), RESOLVER, arguments)
        return output_in(node / str(attempt))

    def map(self, node, task, size, bound="", resolver=ARRAY, **inputs):
        put(node / "inputs.pb", **inputs)
        arguments = ["vars", bound, "resolver", RESOLVER, "task-module", TASKS, "task-name", task]
        members = []
        for index in range(size):
            results = prefix = node / f"0/{index}/0"
            if resolver == LEGACY:
                results, prefix = results.parent, node / "0"
            else:
                put(node / f"{index}/0/inputs.pb")
            environment = {"BATCH_JOB_ARRAY_INDEX_VAR_NAME": "INDEX", "INDEX": str(index)}
            with mock.patch.dict(os.environ, environment):
                where = str(node / "inputs.pb"), str(prefix), str(self._raw)
                _execute_map_task(*where, 0, False, resolver, arguments)
            members.append(output_in(results))
        return collect(node / "0", members)

    def finish(self, result):
        if result is not None:
            put(self.node("end-node") / "0/outputs.pb", o0=result)


def share(bucket, name, divisors):
    run = Execution(bucket, name, rows=3, divisors=divisors)
    fish = run.task(run.node("n0"), "catch", rows=3)
    for attempt in range(2):
        marker = bucket.parent / "marker"
        run.task(run.node("n2"), "flaky", attempt, marker=str(marker))
    marker.unlink()
    run.finish(run.map(run.node("n1"), "split", len(divisors), "fish", fish=fish, divisor=divisors))


def nested(bucket):
    run = Execution(bucket, "nested", x=0)
    put((sub := run.node("n0")) / "inputs.pb", text="perch")
    put(sub / "0/start-node/0/outputs.pb", text="perch")
    text = run.task(sub / "0/n1", "read", file=run.task(sub / "0/n0", "label", text="perch"))
    for folder in (sub / "0/end-node/0", sub / "0"):
        put(folder / "outputs.pb", o0=text)

    settings = SerializationSettings(ImageConfig.auto(img_name="fish:1"), "fish", "dev", "v1")
    environment = {SERIALIZED_CONTEXT_ENV_VAR: settings.serialized_context}
    run.task(dynamic := run.node("n1"), "fan_out", environment=environment, x=0)
    for x in range(2):
        run.task(dynamic / f"0/dn{x}", "invert", x=x)

    put((branch := run.node("n2")) / "inputs.pb", **{".x": 0})
    put(branch / "0/outputs.pb", o0=run.task(branch / "0/n1", "invert", x=4))
    run.task(run.node("n10"), "rest")


def maps(bucket):
    run = Execution(bucket, "maps")
    run.map(run.node("n0"), "invert", 3, resolver=LEGACY, x=[1, 0, 4])
    run.map(run.node("n1"), "scale", 2, "factors", x=[1, 2], factors=[10, 20])
    run.map(run.node("n2"), "scale", 2, "factors", x=[1, 2], factors=[10, 20, 30])
    run.map(run.node("n3"), "invert", 2, x=[0, 1, 2, 3])  # it failed before the others began
    offload = {"_F_L_MIN_SIZE_MB": "0"}
    big = run.task(run.node("n4"), "scale", environment=offload, x=1, factors=[7])
    run.task(run.node("n5"), "invert", x=big)


def workers(bucket):
    run = Execution(bucket, "workers")
    for rank in (2, 0, 1):
        environment = {"_F_DES": "Earliest", "_F_WN": f"worker-{rank}"}
        run.task(run.node("n0"), "complain", environment=environment, text=f"rank {rank} is lost")


def killed(bucket):
    run = Execution(bucket, "killed", x=1)
    put(run.node("n1") / "inputs.pb", x=run.task(run.node("n0"), "invert", x=1))


if __name__ == "__main__":
    root = Path(sys.argv[1])
    share(root, "good", [1, 2, 3, 4])
    share(root, "a7x9", [1, 2, 0, 4])
    for stage in (nested, maps, workers, killed):
        stage(root)
