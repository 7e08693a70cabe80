"""Runs that format version 1 wrote. Every later release must open them: never rewrite them."""

import datetime as dt
from pathlib import Path

import pandas as pd
import pytest

import flyte_nb as fnb

STORED = Path(__file__).parent / "stored" / "v1_runs"


def split(fish: pd.DataFrame, divisor: int) -> int:
    return int(fish.weight.sum()) // divisor


def check_the_cause(run):
    bad = run.failed[0]
    assert (run.status, bad.task, bad.inputs.value("divisor")) == ("failed", "fish.split", 0)
    assert "// divisor" in bad.error.error.message
    assert fnb.call(split, bad, overrides={"divisor": 4}) == 9
    assert not fnb.diff(run, run.save("again.zip"))  # which reads every file


@pytest.mark.parametrize("name", ["recording", "flytekit.zip"])
def test_a_flytekit_run_opens_whole(name):
    run = fnb.open_run(STORED / name)
    check_the_cause(run)
    assert [(action.name, action.status) for action in run.values()] == [
        ("n0", "succeeded"),
        ("n0/n0", "succeeded"),
        ("n1", "succeeded"),
        ("n2", "failed"),
        ("n2[0]", "succeeded"),
        ("n2[1]", "failed"),
        ("n2[2]", "unfinished"),
    ]
    assert (run.inputs.value("divisors"), run["n2[0]"].outputs.value("o0")) == ([2, 0, 4], 18)
    assert Path(run["n0/n0"].outputs.value("o0")).read_text() == "perch"
    assert run["n1"].started == dt.datetime(2026, 12, 27, 10, 39, 14, 463628, dt.UTC)
    assert (run["n2[2]"].parent, run["n2[2]"].phase) == (run["n2"], "not started")


def test_a_flyte_run_opens_whole():
    run = fnb.open_run(STORED / "flyte.zip")
    check_the_cause(run)
    root, caught, retried, good, bad = run.values()
    assert (root.name, run.failed, good.outputs.value("o0")) == ("a0", [bad, root, caught], 18)
    assert [attempt.status for attempt in retried.attempts] == ["failed", "succeeded"]
    assert "a fine catch" in Path(retried.report).read_text()
    assert "1 succeeded, 1 failed" in run._repr_mimebundle_()["text/plain"]
