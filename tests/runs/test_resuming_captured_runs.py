"""Replaying, shrinking and resuming the runs that a real Flyte 1 and Flyte 2 made."""

import functools
import math

import flyte
import flytekit
import pandas as pd
import pytest
from support.captured import harbour1, harbour2

import flyte_nb as fnb

HARBOURS = {1: harbour1, 2: harbour2}
SOURCES = [(1, "client"), (1, "bucket"), (2, "client"), (2, "bucket")]


def enrich(catch: pd.DataFrame) -> pd.DataFrame:
    catch = catch[catch.metres > 0]
    return catch.assign(density=catch.kg / catch.metres)


MENDED = {1: flytekit.task(enrich), 2: flyte.TaskEnvironment("harbour").task(enrich)}


def resume(captured, generation, name, via="client", **options):
    workflow, inputs = HARBOURS[generation].RUNS[name.removesuffix("-again")]
    if (generation, via) == (2, "bucket"):
        options.setdefault("overrides", inputs)
    return fnb.resume(workflow, captured(generation, name, via), **options)


def ran(run):
    return [a.task.rpartition(".")[2] for a in run.values() if not (a.reused or a.children)]


@pytest.mark.parametrize(("generation", "via"), SOURCES)
def test_unchanged_code_fails_again_in_the_one_task_that_runs(captured, generation, via):
    again = resume(captured, generation, "season-3", via)
    assert (again.status, ran(again)) == ("failed", ["quota"])
    assert again["land"].outputs["o0"].scalar.structured_dataset.uri.startswith("s3://")


@pytest.mark.parametrize(("generation", "via"), SOURCES)
def test_a_mended_task_is_proven_against_the_steps_after_it(captured, generation, via):
    again = resume(captured, generation, "season-3", via, redo=[MENDED[generation]])
    assert [action.error for action in again.failed] == []
    assert (again.outputs.value("o0"), again["land"].reused) == (360, True)
    assert ran(again)[:4] == ["enrich", "fit", "fit", "fit"]


@pytest.mark.parametrize(("generation", "via"), SOURCES)
def test_a_task_that_runs_gets_a_reused_ones_files(captured, generation, via):
    again = resume(captured, generation, "files", via, redo="read_log")
    assert (again.outputs.value("o0"), ran(again)) == ("haul 7, net 7", ["read_log"])


@pytest.mark.parametrize(
    ("generation", "name", "via", "reused"),
    [
        (1, "mapped", "client", 2),
        (1, "mapped", "bucket", 3),
        (1, "fanned", "client", 2),
        (1, "fanned", "bucket", 3),
        (1, "nested", "bucket", 1),
        (1, "launched", "client", 1),
        (1, "tidied", "bucket", 1),
        (1, "branched", "bucket", 0),
        (1, "season-3-again", "client", 4),
        (1, "task-alone", "bucket", 0),
        (1, "offloaded", "client", 6),
        (2, "nested", "client", 0),
        (2, "traced", "client", 1),
        (2, "traced", "bucket", 1),
    ],
)
def test_each_shape_of_run_resumes_to_its_own_failure(captured, generation, name, via, reused):
    again = resume(captured, generation, name, via)
    assert len([action for action in again.values() if action.reused]) == reused
    assert again.failed[0].error.error.code in ("ZeroDivisionError", "ValueError")


@flytekit.workflow
def season(day: int, rates: list[float]) -> int:
    catch = harbour1.enrich(catch=harbour1.land(day=harbour1.add(a=day, b=0)))
    fits = flytekit.map_task(functools.partial(harbour1.fit, catch=catch))(rate=rates)
    return harbour1.quota(slope=harbour1.choose(fits=fits).slope, metres=12)


def test_an_edited_workflow_needs_the_tasks_names(captured):
    assert ran(fnb.resume(season, captured(1, "season-3"))) == ["add", "quota"]
    with pytest.raises(fnb.InvalidArgumentError, match=r"cannot tell.* n0 does not fit"):
        fnb.resume(season, captured(1, "season-3", "bucket"))


@harbour2.env.task
async def other_day(day: int) -> pd.DataFrame:
    raise AssertionError("nothing may run")


@harbour2.env.task
async def both_days(day: int) -> int:
    return len(await other_day(day)) + len(await harbour2.land(day))


def test_a_flyte_2_bucket_cannot_tell_tasks_with_like_inputs_apart(captured):
    run = captured(2, "season-3", "bucket")
    with pytest.raises(fnb.InvalidArgumentError, match="does not have the inputs"):
        fnb.resume(harbour2.season, run)
    with pytest.raises(fnb.InvalidArgumentError, match="cannot tell whether"):
        fnb.resume(both_days, run, overrides={"day": 3})


@pytest.mark.parametrize("generation", [1, 2])
def test_real_actions_replay_to_no_differences(captured, generation):
    for name in ("season-1", "files"):
        for action in captured(generation, name).values():
            if action.kind != "map":
                task = getattr(HARBOURS[generation], action.task.rpartition(".")[2])
                assert not fnb.diff(fnb.call(task, action), action), action


@pytest.mark.parametrize("generation", [1, 2])
def test_a_replay_is_the_attempt_that_it_replays(captured, generation):
    first, last = captured(generation, "retried")["flaky"].attempts
    assert fnb.call(HARBOURS[generation].flaky, last) == 12
    with pytest.raises(Exception, match="the radio was down"):
        fnb.call(HARBOURS[generation].flaky, first)


@pytest.mark.parametrize("generation", [1, 2])
def test_the_boat_that_caused_the_failure_is_found(captured, generation):
    run, harbour = captured(generation, "season-3"), HARBOURS[generation]
    small = fnb.shrink(harbour.enrich, run["enrich"], failing=lambda t: t.density.isna().any())
    assert small.positions == {"catch": [217]}
    assert list(small.inputs.value("catch", pd.DataFrame)) == ["port", "metres", "kg"]
    element = next(a for a in run.values() if a.task.endswith(".fit") and not a.children)
    small = fnb.shrink(harbour.fit, element, failing=lambda fit: math.isnan(fit.slope))
    assert small.positions == {"catch": [217]}
    assert len(fnb.shrink(harbour.season, run).inputs.value("rates")) == 1
