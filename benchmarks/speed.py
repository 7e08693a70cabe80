"""Writing and reading, beside both SDKs.

Each engine has a process of its own for each workload, and they take turns, so that a busy
moment of the machine cannot favour one. Times are the best of the rounds.
"""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated, Any

from benchmarks.engines import ENGINES
from benchmarks.measuring import Cost, heading, measure, milliseconds, new_process, row, verdict

ROUNDS = 3
START_FLOOR = 4
START = (
    "from benchmarks.engines import ENGINES; from pathlib import Path; import sys;"
    "ENGINES[sys.argv[1]](Path(sys.argv[2])).write(1, int)"
)


@functools.cache
def _prepared(engine_name: str, name: str, folder: Path) -> tuple[Any, Any]:
    from benchmarks.workloads import WORKLOADS

    return ENGINES[engine_name](folder), WORKLOADS[name].build()


def one_round(engine_name: str, name: str, folder: Path) -> tuple[Cost, Cost]:
    import pandas as pd

    from benchmarks.workloads import WORKLOADS

    workload = WORKLOADS[name]
    engine, value = _prepared(engine_name, name, folder)
    given, hint = value, workload.hint
    if workload.as_csv:  # the SDKs write CSV only for an annotated wrapper
        given, hint = engine.wrap(value), Annotated[engine.wrapper, "csv"]
    literal, writing = measure(lambda: engine.write(given, hint))
    back, reading = measure(lambda: engine.read(literal, workload.hint))
    if isinstance(value, pd.DataFrame):
        pd.testing.assert_frame_equal(back, value)
    elif back != value:
        raise AssertionError(f"{engine_name} changed {name}")
    shutil.rmtree(folder, ignore_errors=True)
    return writing, reading


def _start_up(engine_name: str, folder: Path) -> float:
    # With bytecode cached, as it is once a package is installed; the first round fills the cache.
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    command = [sys.executable, "-c", START, engine_name, str(folder)]
    start = time.perf_counter()
    subprocess.run(command, env=os.environ | cached, check=True)
    return time.perf_counter() - start


def _report(name: str, seconds: dict[str, float], floor: float, memory: str) -> None:
    ratio = seconds["flyte"] / seconds["flyte_nb"]
    times = map(milliseconds, seconds.values())
    row(name, *times, f"{ratio:.1f}×", f"{floor}×", verdict(ratio >= floor), memory)


def run(folder: Path) -> None:
    from benchmarks.workloads import WORKLOADS

    heading("Speed", "Work", *ENGINES, "Against flyte", "Floor", "Holds", "Peak MB, same order")
    for name, workload in WORKLOADS.items():
        rounds: dict[str, list[tuple[Cost, Cost]]] = {engine: [] for engine in ENGINES}
        with contextlib.ExitStack() as stack:
            processes = {engine: stack.enter_context(new_process()) for engine in ENGINES}
            for _ in range(ROUNDS):
                for engine, process in processes.items():
                    work = process.submit(one_round, engine, name, folder / engine)
                    rounds[engine].append(work.result())
        for side, verb in enumerate(("write", "read")):
            costs = {engine: [pair[side] for pair in pairs] for engine, pairs in rounds.items()}
            seconds = {engine: min(c.seconds for c in found) for engine, found in costs.items()}
            peaks = (f"{max(c.megabytes for c in found):,.0f}" for found in costs.values())
            _report(f"{name}, {verb}", seconds, workload.floors[side], " / ".join(peaks))
    starts = [{engine: _start_up(engine, folder) for engine in ENGINES} for _ in range(ROUNDS)]
    best = {engine: min(found[engine] for found in starts) for engine in ENGINES}
    _report("Start, import, convert one int", best, START_FLOOR, "")
