"""What `resume` adds to the tasks that run, and `shrink` beside plain delta debugging."""

import contextlib
import functools
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flyte
import flytekit
import numpy as np
import pandas as pd

import flyte_nb as fnb
from benchmarks.measuring import heading, milliseconds, row, verdict
from flyte_nb.literals.arguments import function_of

REUSED = 200
ROWS = 1_000_000
REPEATS = 3

env = flyte.TaskEnvironment("benchmark")


def increment(x: int) -> int:
    return x + 1


def last(x: int) -> int:
    return x


increment1, last1 = flytekit.task(increment), flytekit.task(last)
increment2, last2 = env.task(increment), env.task(last)


@flytekit.workflow
def chain1(x: int) -> int:
    for _ in range(REUSED):
        x = increment1(x=x)
    return last1(x=x)


@flytekit.workflow
def map1(xs: list[int]) -> int:
    flytekit.map_task(increment1)(x=xs)
    return last1(x=0)


@env.task
async def chain2(x: int) -> int:
    for _ in range(REUSED):
        x = await increment2.aio(x)
    return await last2.aio(x)


def _best(work: Callable[[], Any]) -> tuple[Any, float]:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def _resuming() -> None:
    heading("Resuming a saved run", "workflow", "reused", "all of resume", "under 1 s")
    flyte.init()
    local = flyte.with_runcontext(mode="local").run
    for label, workflow, start in [
        ("flytekit, a chain", chain1, lambda: chain1(x=0)),
        ("flytekit, a map", map1, lambda: map1(xs=list(range(REUSED)))),
        ("flyte, a chain", chain2, lambda: local(chain2, 0)),
    ]:
        with fnb.record(label):
            start()
        again, seconds = _best(
            lambda w=workflow, at=label: fnb.resume(w, fnb.open_run(at), redo="last")
        )
        reused = sum(action.reused and not action.children for action in again.values())
        row(label, reused, milliseconds(seconds), verdict(seconds < 1))


def by_row(catch: pd.DataFrame) -> float:
    return sum(boat.kg / boat.metres for boat in catch[["kg", "metres"]].itertuples())


def at_once(catch: pd.DataFrame) -> int:
    return int((catch.kg / catch.metres).astype("int64").sum())


def ddmin(function: Callable[[pd.DataFrame], Any], inputs: fnb.Literals) -> int:
    """Zeller and Hildebrandt's algorithm, on rows alone. Returns how often it called."""
    frame, calls = inputs.value("catch", pd.DataFrame), 0

    def fails(rows: np.ndarray) -> bool:
        nonlocal calls
        calls += 1
        try:
            function(frame.iloc[rows])
        except (ZeroDivisionError, ValueError):
            return True
        return False

    rows, count = np.arange(len(frame)), 2
    fails(rows)
    while len(rows) > 1:
        parts = np.array_split(rows, count)
        rests = (np.concatenate(parts[:n] + parts[n + 1 :]) for n in range(count))
        if (part := next(filter(fails, parts), None)) is not None:
            rows, count = part, 2
        elif (rest := next(filter(fails, rests), None)) is not None:
            rows, count = rest, max(count - 1, 2)
        elif count < len(rows):
            count = min(2 * count, len(rows))
        else:
            break
    return calls


def _replay(task: Any, inputs: fnb.Literals) -> None:
    try:
        fnb.call(task, inputs)
    except (ZeroDivisionError, ValueError):
        return
    raise AssertionError("it should have failed")


def _shrinking() -> None:
    columns = [
        "task",
        "bad row",
        "one replay",
        "shrink",
        "calls",
        "replays' time",
        "ddmin",
        "calls",
    ]
    heading(f"Shrinking {ROWS:,} rows", *columns, "at most 60 calls and 3 replays")
    random = np.random.default_rng(0)
    cases = {
        "a loop over rows": by_row,
        "vectorised": at_once,
        "vectorised, a flytekit task": flytekit.task(at_once),
        "vectorised, a flyte task": env.task(at_once),
    }
    for (label, function), bad in itertools.product(cases.items(), (412_345, ROWS - 1)):
        frame = pd.DataFrame({name: random.random(ROWS) + 1 for name in ("metres", "kg", "fuel")})
        frame["port"] = np.array(["Vik", "Nes"])[np.arange(ROWS) % 2]
        frame.loc[bad, "metres"] = 0.0
        inputs = fnb.save("inputs.pb", {"catch": frame})
        _, replay = _best(functools.partial(_replay, function, inputs))
        small, seconds = _best(functools.partial(fnb.shrink, function, inputs))
        calls, plain = _best(functools.partial(ddmin, function_of(function), inputs))
        holds = small.positions == {"catch": [bad]} and small.calls <= 60 and seconds <= 3 * replay
        times = milliseconds(replay), milliseconds(seconds), small.calls, f"{seconds / replay:.1f}"
        row(label, f"{bad:,}", *times, milliseconds(plain), calls, verdict(holds))


def run(folder: Path) -> None:
    with contextlib.chdir(folder):
        _resuming()
        _shrinking()
