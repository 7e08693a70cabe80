"""Calling a task on an action's inputs, and comparing runs."""

import os
import shutil
import traceback
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
import pytest
from support.runs.flytekit_tasks import catch, split

import flyte_nb as fnb


@dataclass
class Config:
    lr: float


class Scores(NamedTuple):
    best: float
    names: list[str]


def changes(report):
    return [(change.path, change.kind) for change in report.changes]


def chain(name, *outputs):
    """Each node passes its output to the next."""
    fnb.save(f"{name}/start-node/data/0/outputs.pb", {"x": 0})
    for number, (given, made) in enumerate(zip([0, *outputs], outputs, strict=False)):
        fnb.save(f"{name}/n{number}/data/inputs.pb", {"x": given})
        fnb.save(
            f"{name}/n{number}/data/0/outputs.pb", made if type(made) is dict else {"o0": made}
        )
    return fnb.open_run(name)


def test_a_map_element_fails_here_as_it_did_there(execution):
    run = fnb.open_run(execution("a7x9"))
    with pytest.raises(ZeroDivisionError) as caught:
        fnb.call(split, run.failed[0])
    assert traceback.extract_tb(caught.tb)[-1].name == "split"
    assert fnb.call(split, run.failed[0], overrides={"divisor": 2}) == 18
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"n1 is a map; .* such as n1\[2\]"):
        fnb.call(split, run["n1"])
    with pytest.raises(fnb.TypeTransformerFailedError, match="did you mean 'divisor'"):
        fnb.call(split, run.failed[0], overrides={"divsor": 2})


def test_overrides_are_values_literals_or_paths():
    def train(config: Config, epochs: int, table: pd.DataFrame):
        return config.lr, epochs, len(table)

    inputs = fnb.save("inputs.pb", {"config": Config(0.5), "epochs": "many"})
    overrides = {"config.lr": 0.1, "epochs": fnb.to_literal(3), "table": pd.DataFrame({"x": [1]})}
    assert fnb.call(train, inputs, overrides=overrides) == (0.1, 3, 1)
    assert inputs.value("config.lr") == 0.5
    with pytest.raises(fnb.TypeTransformerFailedError, match="a mapping"):
        fnb.call(train, inputs, overrides=[("epochs", 3)])


def test_arguments_are_decoded_by_the_signature(execution):
    def train(config: Config, epochs: int = 3): ...

    assert fnb.save("in.pb", {"config": Config(1.0)}).arguments(train) == {
        "config": Config(1.0),
        "epochs": 3,
    }
    arguments = fnb.open_run(execution("a7x9")).failed[0].inputs.arguments(split)
    assert (arguments["divisor"], arguments["fish"].weight.tolist()) == (0, [6, 12, 18])


def test_random_uris_are_no_difference(execution):
    good, bad = execution("good"), execution("a7x9")
    report = fnb.diff(fnb.open_run(good), fnb.open_run(bad))
    assert [path for path, _ in changes(report)] == [
        "n1[2].inputs.divisor",
        "n1[2].status",
    ]
    assert (
        report.changes[1].after == "failed: ZeroDivisionError: integer division or modulo by zero"
    )
    assert repr(report).startswith("The runs were given different inputs (2 differences)")
    assert [(c.path, c.before, c.after) for c in report.given] == [("inputs.divisors[2]", "3", "0")]
    assert fnb.diff(good, bad).changes == report.changes
    assert not fnb.diff(good, good)


def test_a_diff_leads_with_where_the_runs_first_part():
    report = fnb.diff(chain("a", 1, 2, 3), chain("b", 1, 5, 6, 7))
    assert report.parting == "n1"
    assert repr(report).startswith("The runs first part at n1")
    assert changes(report) == [
        ("n1.outputs.o0", "changed"),
        ("n2.outputs.o0", "changed"),
        ("n3", "added"),
    ]


def test_a_killed_action_is_a_parting_unless_a_failure_stopped_it(execution):
    good, bad = execution("good"), execution("a7x9")
    os.remove(bad / "n1/data/0/0/0/outputs.pb")
    assert fnb.diff(good, bad).parting is None
    os.remove(bad / "n1/data/0/2/0/error.pb")
    assert fnb.diff(good, bad).parting == "n1[0]"


def test_text_beside_a_run_names_a_run_unless_it_can_be_its_result():
    run = chain("a", 1)
    chain("partial", 1)
    shutil.rmtree("partial/start-node")
    assert changes(fnb.diff(run, "partial")) == [("inputs", "not compared")]
    with pytest.raises(FileNotFoundError, match="yesterdy"):
        fnb.diff("yesterdy", run)
    fnb.save("a/end-node/data/0/outputs.pb", {"o0": "landed"})
    assert not fnb.diff("landed", fnb.open_run("a"))


def test_tolerance_and_unreadable_files_reach_a_runs_diff():
    a, b = chain("a", 1.0), chain("b", 1.001)
    assert not fnb.diff(a, b, tolerance=0.01)
    os.truncate("b/n0/data/0/outputs.pb", 5)
    assert changes(fnb.diff("a", "b")) == [("n0.outputs", "not compared")]


def test_hashed_names_without_tasks_are_matched_by_their_inputs(flyte2_run):
    report = fnb.diff(flyte2_run("r1"), flyte2_run("r12"))
    assert [kind for _, kind in changes(report)] == ["changed"] * 2
    assert all(each.before and each.after for each in report.actions)
    assert "matched by their inputs" in report.notes[0]


def test_actions_of_two_generations_are_said_to_be_unmatched(execution, flyte2_run):
    report = fnb.diff(execution("good"), flyte2_run("r1"))
    assert {c.kind for each in report.actions[:-1] for c in each.changes} == {"not compared"}
    assert "Flyte 1 and Flyte 2 name them differently" in report.notes[0]


def test_a_replay_is_checked_against_the_recorded_outputs(execution):
    run = fnb.open_run(execution("a7x9"))
    assert not fnb.diff(fnb.call(catch, run["n0"]), run["n0"])
    assert not fnb.diff(run["n1[1]"], fnb.call(split, run["n1[1]"]))
    [change] = fnb.diff(17, run["n1[1]"]).changes
    assert (change.path, change.before, change.after) == ("o0", "17", "18")
    assert "has no outputs" in fnb.diff(18, run["n1[2]"]).changes[0].detail
    assert changes(fnb.diff(run["n1[0]"], run["n1[1]"])) == [
        ("n1[1].inputs.divisor", "changed"),
        ("n1[1].outputs.o0", "changed"),
    ]
    with pytest.raises(fnb.InvalidArgumentError, match="one side is a run"):
        fnb.diff(run, run["n0"])


@pytest.mark.parametrize(
    ("result", "outputs"),
    [
        ((1, "a"), {"o0": 1, "o1": "a"}),
        (Scores(0.5, ["a"]), {"best": 0.5, "names": ["a"]}),
        (None, {}),
        (None, {"o0": None}),
        (1, {"o0": 1.0}),
        ("report.json", {"o0": "report.json"}),
        ({"a": 1}, {"o0": {"a": 1}}),
        ([], {"o0": []}),
        (Config(0.5), {"o0": Config(0.5)}),
    ],
)
def test_a_result_is_taken_as_its_task_would_return_it(result, outputs):
    action = chain("run", outputs)["n0"]
    assert not fnb.diff(result, action)
    assert fnb.diff("something else", action)
