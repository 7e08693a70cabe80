"""Plays Flyte 2's executor: it chooses each file's place, and flyte's runtime writes it.

python -m support.runs.flyte2_cluster BUCKET
"""

import asyncio
import hashlib
import sys
from pathlib import Path

import flyte
from flyte._context import contextual_run, internal_ctx
from flyte._internal.controllers import _ControllerState
from flyte._internal.runtime import convert, io
from flyte._internal.runtime.taskrunner import extract_download_run_upload
from flyte.models import ActionID, RawDataPath

from support.runs import flyte_tasks


class Executor:
    def __init__(self, bucket):
        self.bucket = bucket

    async def start(self, name, task, *args):
        action = ActionID(name="a0", run_name=name, project="fish", domain="dev", org="pond")
        await self._run(action, task, await self._inputs(task, *args), "inputs")

    async def submit(self, task, *args, **kwargs):
        context, inputs = (
            internal_ctx().data.task_context,
            await self._inputs(task, *args, **kwargs),
        )
        digest = convert.generate_inputs_hash_from_proto(inputs.proto_inputs)
        action, _ = convert.generate_sub_action_id_and_output_path(context, task.name, digest, 1)
        results = await self._run(action, task, inputs, action.name)
        if (results / "error.pb").exists():
            raise convert.convert_error_to_native(await io.load_error(str(results / "error.pb")))
        outputs = await io.load_outputs(str(results / "outputs.pb"))
        return await convert.convert_outputs_to_native(task.native_interface, outputs)

    async def finalize_parent_action(self, action):
        pass

    async def _inputs(self, task, *args, **kwargs):
        return await convert.convert_from_native_to_inputs(task.native_interface, *args, **kwargs)

    async def _run(self, action, task, inputs, home):
        base = f"metadata/v2/fish/dev/{action.run_name}"
        shard = hashlib.sha256(action.name.encode()).hexdigest()[:2]
        (source := self.bucket / base / home / "inputs.pb").parent.mkdir(parents=True)
        await io.upload_inputs(inputs, str(source))
        for attempt in range(1, getattr(task.retries, "count", task.retries) + 2):
            (results := self.bucket / shard / base / action.name / str(attempt)).mkdir(parents=True)
            await contextual_run(
                extract_download_run_upload,
                task,
                action=action,
                controller=self,
                raw_data_path=RawDataPath(path=str(self.bucket / "raw" / action.name)),
                input_path=str(source),
                output_path=str(results),
                run_base_dir=str(self.bucket / base),
                version="v1",
            )
            if not (results / "error.pb").exists():
                break
        return results


async def main(bucket):
    _ControllerState.controller = executor = Executor(bucket)
    marker = bucket.parent / "marker"
    # One name begins with the other, and both runs have actions of the same names.
    for name, divisors in (("r1", [1, 2, 3]), ("r12", [1, 0, 3])):
        await executor.start(name, flyte_tasks.share, 3, divisors, str(marker))
        marker.unlink()


if __name__ == "__main__":
    flyte.init()
    asyncio.run(main(Path(sys.argv[1])))
