"""From a failed run to a regression test, in cells that are each run twice."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.kernels import kernel_in

HEADERS = {
    "flytekit": "from flytekit import task, workflow",
    "flyte": "import flyte; flyte.init(); task = workflow = flyte.TaskEnvironment('quay').task",
}
MODULE = """
import pandas as pd
{header}

@task
def land(rows: int) -> pd.DataFrame:
    return pd.DataFrame({{"kg": 30, "metres": [n % 70 - 50 for n in range(rows)]}})

@task
def density(catch: pd.DataFrame) -> int:
    return sum(kg // metres for kg, metres in zip(catch.kg.tolist(), catch.metres.tolist()))

@workflow
def season(rows: int) -> int:
    return density(catch=land(rows=rows))
"""
MENDED = """
@task
def density(catch: pd.DataFrame) -> int:
    return int((catch.metres != 0).sum())
"""
RECORD = """
import asyncio, contextlib, pandas as pd, flyte_nb as fnb
from quay import *
with fnb.record("run"), contextlib.suppress(Exception):
    {start}
run = fnb.open_run("run")
"""
INTERRUPTED = """
import os, signal, time
@task
def density(catch: pd.DataFrame) -> int:
    if len(catch) < 100:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(600)
    return 1 // 0
"""
STARTS = {"flytekit": "season(rows=100)", "flyte": "flyte.run(season, rows=100)"}


@pytest.mark.parametrize("generation", HEADERS)
def test_a_fix_is_found_proven_and_kept(generation, tmp_path):
    Path("quay.py").write_text(MODULE.format(header=HEADERS[generation]))
    with kernel_in(tmp_path) as kernel:

        def twice(code):
            first, second = kernel.value(code), kernel.value(f"await asyncio.sleep(0)\n{code}")
            assert first == second
            return first

        kernel.outputs(RECORD.format(start=STARTS[generation]))
        assert twice("fnb.shrink(season, run).calls > 0") == "True"
        assert twice("(small := fnb.shrink(density, run.failed[0])).positions") == "{'catch': [50]}"
        assert "1 of 100 rows" in kernel.shown("small")["text/html"]

        twice(f"{MENDED}\nfnb.call(density, small.inputs)")
        assert "redo=[density] puts this one in its place" in str(
            kernel.outputs("fnb.resume(season, run)")
        )
        outcome = "again.outputs.value('o0'), again['land'].reused"
        resumed = f"again = fnb.resume(season, run, redo=[density], folder='again')\n{outcome}"
        assert twice(resumed) == "(99, True)"
        anew = MODULE[MODULE.index("@workflow") :]
        assert twice(f"{anew}\nagain = fnb.resume(season, run)\n{outcome}") == "(99, True)"

        assert "defined in a cell" in str(
            kernel.outputs("fnb.write_test('test_a.py', density, run.failed[0])")
        )
        kernel.value("import quay; fnb.write_test('test_a.py', quay.density, small.inputs)")

        stopped = INTERRUPTED + "await asyncio.sleep(0)\nfnb.shrink(density, run.failed[0]).minimal"
        assert kernel.value(stopped) == "False"

    command = [sys.executable, "-m", "pytest", "-q", "test_a.py"]
    assert "ZeroDivisionError" in subprocess.run(command, capture_output=True, text=True).stdout
