"""Each SDK's own runtime runs on files that we wrote, and we open what it leaves."""

import contextlib
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import flyte_nb as fnb

PRELUDES = {
    "flyte": """
        import flyte
        from flyte.io import File

        task = flyte.TaskEnvironment("tests").task
    """,
    "flytekit": "from flytekit import FlyteFile as File, task",
}
TASK = """
    from dataclasses import dataclass
    from typing import Optional

    import pandas as pd


    @dataclass
    class Config:
        rate: float
        notes: File


    @task
    def scale(
        table: pd.DataFrame, config: Config, offsets: list[Optional[int]]
    ) -> tuple[pd.DataFrame, str]:
        if config.rate < 0:
            raise ValueError("the rate is negative")
        with open(config.notes.path) as notes:
            return table * config.rate + offsets[1], notes.read()
"""


@dataclass
class Config:
    rate: float
    notes: fnb.File


def test_a_task_fails_on_saved_inputs_and_succeeds_on_mended_ones(sdk, tmp_path):
    module = tmp_path / "tasks.py"
    module.write_text(textwrap.dedent(PRELUDES[sdk.name]) + textwrap.dedent(TASK))
    Path("notes.txt").write_text("hello")
    fnb.configure(target=sdk.name)
    inputs = {
        "table": pd.DataFrame({"n": [1.0, 2.0]}),
        "config": Config(-1.0, fnb.File("notes.txt")),
        "offsets": [None, 0],
    }
    fnb.save("bad.pb", inputs)
    mended = fnb.load("bad.pb").replace("config.rate", 10).replace("offsets[1]", 5)
    fnb.save("good.pb", mended, copy_data=True)

    with contextlib.ExitStack() as stack:
        runs = []
        for name in ("bad", "good"):
            (outputs := tmp_path / name).mkdir()
            run = sdk.start_task(module, "scale", tmp_path / f"{name}.pb", outputs, stack)
            runs.append(stack.enter_context(run))
            stack.callback(run.kill)
        for run in runs:
            log, _ = run.communicate(timeout=300)
            assert run.returncode == 0, log

    failure, success = fnb.load("bad"), fnb.load("good")
    assert "the rate is negative" in failure.error.error.message
    assert success.error is None
    assert success.value("o0").n.tolist() == [15, 25]
    assert success.value("o1") == "hello"
