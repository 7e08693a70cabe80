"""Edges that are inferred, and those that a recording keeps."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from flytekit import conditional, task, workflow
from support.runs import flyte_tasks, flytekit_tasks
from support.runs.staging import by_task, names

import flyte_nb as fnb


@dataclass
class Fit:
    slope: float
    loss: float


def nodes(*steps, given=()):
    """A Flyte 1 folder from each node's inputs and outputs."""
    fnb.save("run/start-node/data/0/outputs.pb", dict(given))
    for number, (inputs, outputs) in enumerate(steps):
        fnb.save(f"run/n{number}/data/inputs.pb", inputs)
        fnb.save(f"run/n{number}/data/0/outputs.pb", outputs)
    return fnb.open_run("run")


@pytest.mark.parametrize(
    ("made", "taken", "path"),
    [
        (Fit(float("nan"), 0.5), float("nan"), "o0.slope"),
        ({"names": ["cod", "ling"]}, "ling", "o0.names[1]"),
        (Fit(2.5, 0.5), {"loss": 0.5, "slope": 2.5}, "o0"),
        (0.25, {"rate": 0.25, "depth": 3}, "o0"),
        ([3, 1, 2], [3, 1, 2], "o0"),
        (123_456, 123_456, "o0"),
    ],
)
def test_an_equal_value_is_found_at_any_depth(made, taken, path):
    run = nodes(({}, {"o0": made}), ({"x": taken}, {}))
    assert run["n1"].origin("x") == (run["n0"], path, "equal value")
    assert run["n0"].downstream == [run["n1"]]


@pytest.mark.parametrize("value", [7, True, None, "", 0.0, [], [1], 0.25, ["cod"]])
def test_weak_evidence_makes_no_edge(value):
    run = nodes(({}, {"o0": value}), ({"x": value}, {}), given={"rates": [0.25], "kind": ["cod"]})
    assert (run["n1"].upstream, run["n1"].origin("x")) == ([], None)


def test_only_an_action_that_ended_earlier_is_a_producer():
    run = nodes(({"x": 0.5}, {"o0": 0.25}), ({"x": 0.25}, {"o0": 0.5}))
    assert (run["n0"].upstream, names(run["n1"].upstream)) == ([], ["n0"])
    os.utime("run/n0/data/0/outputs.pb", (2**32, 2**32))
    assert fnb.open_run("run")["n1"].upstream == []


def test_equal_times_make_no_cycle():
    for name, given, made in (("encode", "plain", "coded"), ("decode", "coded", "plain")):
        for path, text in (("inputs.pb", given), ("outputs.pb", made)):
            fnb.save(file := f"fish/dev/run/{name}/{path}", {"text": text})
            os.utime(file, (5, 5))
    run = fnb.open_run("fish/dev/run")
    assert len(run["encode"].upstream) + len(run["decode"].upstream) == 1


def test_the_same_rows_from_another_writer_are_the_same_data():
    fish = {"kg": [3.5, 9.0], "name": ["cod", "ling"]}
    other = pd.DataFrame(fish).assign(kg=[3.5, 9.5])
    run = nodes(
        ({}, {"o0": pl.DataFrame(fish)}), ({}, {"o0": other}), ({"x": pd.DataFrame(fish)}, {})
    )
    assert run["n2"].origin("x") == (run["n0"], "o0", "same data")
    with pytest.raises(fnb.UnknownNameError, match="found"):
        run["n2"].origin("y")


@task
def double(x: int) -> int:
    return 2 * x


@task
def negate(x: int) -> int:
    return -x


@workflow
def inner(x: int) -> int:
    return negate(x=double(x=x))


@workflow
def branching(x: int) -> int:
    start = inner(x=double(x=x))
    chosen = (
        conditional("outer")
        .if_(x > 5)
        .then(conditional("inner").if_(x < 3).then(negate(x=start)).else_().then(double(x=start)))
        .else_()
        .then(double(x=x))
    )
    return negate(x=chosen)


def test_a_recording_keeps_bindings_and_a_clusters_names():
    with fnb.record() as recording:
        assert branching(x=7) == 56
    for run in (recording, recording.save("bug.zip")):
        assert {name: names(action.upstream) for name, action in run.items()} == {
            "n0": [],
            "n1": ["n0"],
            "n1/n0": ["n0"],
            "n1/n1": ["n1/n0"],
            "n2": [],
            "n2/n2-n0": [],
            "n2/n2-n0/n2-n0-n1": ["n1/n1"],
            "n3": ["n2/n2-n0/n2-n0-n1"],
        }
        assert (run["n2"].kind, run["n2"].inputs.value(".x")) == ("branch", 7)


def test_a_recorded_element_takes_what_its_map_took():
    with fnb.record() as run:
        flytekit_tasks.share(rows=2, divisors=[1, 2])
    assert run["n1[1]"].origin("fish") == (run["catch"], "o0", "declared")


def test_a_flyte_recording_finds_a_table_that_the_parent_stored_again(run_locally):
    with fnb.record() as run:
        run_locally(flyte_tasks.share, 3, [1, 2], os.path.abspath("marker"))
    assert run["catch"].downstream == by_task(run, "split")


@pytest.mark.filterwarnings("ignore::flyte_nb.PickleFallbackWarning")
@pytest.mark.parametrize("size", [4, 40_000])
def test_an_array_that_was_pickled_again_is_the_same(size):
    made = np.arange(size) + 0.5
    again = made.copy()
    again.flags.writeable = False  # which changes its pickle
    run = nodes(({}, {"o0": made}), ({"x": again}, {}), ({"x": made + 1}, {}))
    assert (names(run["n1"].upstream), run["n2"].upstream) == (["n0"], [])
