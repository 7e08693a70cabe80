"""`call` behaves as the task did, and an unchanged task's result equals the recorded one."""

import dataclasses
import datetime as dt
import enum
import os
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import flyte
import flyte.errors
import flyte.io
import flytekit
import numpy as np
import pandas as pd
import pydantic
import pytest
from flytekit import FlyteFile, StructuredDataset, kwtypes
from flytekit.extras.tasks.shell import OutputLocation, ShellTask
from support.runs import counted1, counted2

import flyte_nb as fnb
from flyte_nb.runs import runtimes


class Tide(enum.Enum):
    EBB = "falling"
    FLOOD = "rising"


@dataclasses.dataclass
class Plan:
    tide: Tide
    at: dt.datetime


class Haul(NamedTuple):
    kg: int
    tide: Tide


def returning(as_task, declared, value):
    def make() -> declared:
        return value() if callable(value) else value

    return as_task(make)


@pytest.mark.parametrize("target", ["flyte", "flytekit"])
@pytest.mark.parametrize(
    ("declared", "value", "other"),
    [
        (Tide, Tide.EBB, Tide.FLOOD),
        (dt.datetime, dt.datetime(2030, 5, 1), dt.datetime(2030, 5, 2)),
        (Plan, Plan(Tide.EBB, dt.datetime(2030, 5, 1)), Plan(Tide.FLOOD, dt.datetime(2030, 5, 1))),
        (Haul, Haul(1, Tide.EBB), Haul(2, Tide.EBB)),
        (list[Tide | None], [Tide.EBB, None], [None, None]),
        (dict[int, float], {1: 2.0}, {1: 3.0}),
    ],
)
def test_a_result_is_stored_as_its_task_would(as_task, recorded, target, declared, value, other):
    [action] = recorded(task := returning(as_task, declared, value)).values()
    fnb.configure(target=target)
    assert not fnb.diff(fnb.call(task, action), action)
    assert fnb.diff(other, action)


@pytest.mark.parametrize(
    ("declared", "make"),
    [
        (Iterator[str], lambda: (word for word in ["ebb", "flow"])),
        (np.ndarray, lambda: np.ones(3)),
        (
            Annotated[StructuredDataset, kwtypes(kg=float)],
            lambda: StructuredDataset(pd.DataFrame({"kg": [1.5], "note": ["wet"]})),
        ),
    ],
)
def test_flytekits_own_types_equal_themselves_however_often_compared(recorded, declared, make):
    action = recorded(task := returning(flytekit.task, declared, make))["n0"]
    result = fnb.call(task, action)
    assert [bool(fnb.diff(result, action)) for _ in "12"] == [False, False]


@flytekit.task
def tide() -> Tide:
    return Tide.EBB


def test_a_result_from_elsewhere_is_stored_by_the_imported_task(recorded):
    assert not fnb.diff(Tide.EBB, recorded(tide)["n0"])


def test_a_result_that_the_sdk_refuses_fails_again(as_task, recorded):
    [bad] = recorded(task := returning(as_task, int, "twelve")).failed
    with pytest.raises(Exception, match="twelve") as caught:
        fnb.call(task, bad)
    assert type(caught.value).__name__ == bad.error.error.code


def test_a_tasks_own_exception_comes_once_and_unchanged(sdk, recorded):
    sdk.broken.add(2)
    bad = recorded(sdk.share, rows=1, bys=[2]).failed[0]
    with pytest.raises(ValueError, match=r"^cannot split by 2$") as caught:
        fnb.call(sdk.split, bad)
    assert (traceback.extract_tb(caught.tb)[-1].name, sdk.ran) == ("split", ["split 2"])


def test_workflows_and_parents_replay_without_the_cache(sdk, recorded, monkeypatch):
    run = recorded(sdk.nested, x=2)
    monkeypatch.delenv("FLYTE_LOCAL_CACHE_ENABLED")
    assert not fnb.diff(fnb.call(sdk.nested, run), run._tree.root)
    assert not fnb.diff(fnb.call(sdk.middle, run["middle"]), run["middle"])
    assert sdk.ran.count("double 2") == 2
    assert "FLYTE_LOCAL_CACHE_ENABLED" not in os.environ


def test_a_workflow_with_a_branch_replays(recorded):
    assert fnb.call(counted1.branched, recorded(counted1.branched, x=2)) == 4


def test_a_childs_error_crosses_as_in_flyte_with_the_original_as_its_cause(recorded):
    counted2.broken.add(4)
    with pytest.raises(flyte.errors.RuntimeUserError) as caught:
        fnb.call(counted2.nested, recorded(counted2.nested, x=2))
    assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].name == "check"


@counted2.env.task
def drain(xs: list[int]) -> None:
    xs.clear()


@counted2.env.task(report=True)
async def worldly(xs: list[int]) -> str:
    await drain.aio(xs)
    await flyte.report.log.aio("<p>ebb</p>", do_flush=True)
    await flyte.ctx().checkpoint.save(b"1")
    return f"{xs} {flyte.ctx().action.name}"


def test_a_flyte_task_has_its_context_and_its_children_get_copies(recorded):
    assert fnb.call(worldly, recorded(worldly, xs=[1])) == "[1] a0"
    assert fnb.call(counted2.scaled, recorded(counted2.sets_scale, scale="3")["scaled"]) == 6
    assert not flyte.ctx()


@flytekit.task(enable_deck=True, deck_fields=None)
def decked(x: int) -> int:
    context = flytekit.current_context()
    flytekit.Deck("tides", "<p>ebb</p>")
    context.checkpoint.write(b"1")
    return len(context.decks)


def test_a_flytekit_task_has_its_own_checkpoint_and_decks():
    inputs, before = fnb.save("inputs.pb", {"x": 1}), list(flytekit.current_context().decks)
    assert [fnb.call(decked, inputs) for _ in "12"] == [1, 1]
    assert flytekit.current_context().decks == before


shout = ShellTask(
    "shout",
    script="echo {inputs.word} > {outputs.said}",
    inputs=kwtypes(word=str),
    output_locs=[OutputLocation("said", FlyteFile, "{ctx.working_directory}/said.txt")],
)


def test_a_shell_task_replays(recorded):
    action = recorded(shout, word="ebb")["n0"]
    assert not fnb.diff(fnb.call(shout, action), action)
    assert Path(fnb.call(shout, action, overrides={"word": "flow"})).read_text() == "flow\n"


@flytekit.task
def publish(kg: int, to: str) -> tuple[StructuredDataset, list[FlyteFile]]:
    Path("own.txt").write_text(str(kg))
    table = StructuredDataset(pd.DataFrame({"kg": [kg]}), uri=f"{to}/table")
    return table, [FlyteFile("own.txt", remote_path=f"{to}/kg.txt")]


@flytekit.workflow
def published(kg: int, to: str) -> None:
    publish(kg=kg, to=to)


def test_a_replay_never_writes_over_the_destinations_that_a_task_names(recorded, tmp_path):
    (folder := tmp_path / "published").mkdir()
    run = recorded(published, kg=1, to=str(folder))
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert fnb.diff(fnb.call(publish, run["n0"], overrides={"kg": 2}), run["n0"])
    fnb.call(published, run, overrides={"kg": 2})
    assert fnb.resume(published, run, overrides={"kg": 2}).status == "succeeded"
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before != {}


def test_another_function_gets_a_warning_and_a_mended_one_none(sdk, recorded):
    action = recorded(sdk.nested, x=2)["double"]
    with pytest.warns(UserWarning, match=r"ran \S+double, and this is \S+check"):
        fnb.call(sdk.check, action)

    def double(x: int) -> int:
        return x + x

    with warnings.catch_warnings(action="error"):
        assert fnb.call(double, action) == 4


def test_a_version_that_lacks_a_part_is_named():
    with pytest.raises(fnb.FlyteNbError, match="this version of flyte has no flyte:Gone"):
        runtimes.sdk_part("flyte:Gone")


def test_a_model_from_a_module_that_is_named_like_pydantic_replays(recorded):
    level = enum.Enum("Level", {"LOW": "low"}, module="pydantic_models")
    model = pydantic.create_model("Gauge", level=(level, ...))

    def read(gauge: model) -> str:
        return gauge.level.value

    task = counted2.env.task(read)
    assert fnb.call(task, recorded(task, gauge=model(level=level.LOW))) == "low"
