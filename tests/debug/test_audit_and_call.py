import asyncio
import dataclasses
import traceback
from pathlib import Path
from typing import Any, NamedTuple, Optional

import pandas as pd
import pytest
from flytekit import FlyteDirectory, FlyteFile
from support.samples import Tide

import flyte_nb as fnb


class Model:
    pass


@dataclasses.dataclass
class Config:
    lr: float
    models: dict[str, Model] = dataclasses.field(default_factory=dict)


class Result(NamedTuple):
    score: float
    seen: set[str]


def train(
    n: int, xs: list, config: Config, deep: list[Optional[Model]], anything: Any, bare
) -> Result:
    raise AssertionError("an audit runs nothing")


def scale(config: "Config", table: pd.DataFrame, times: int = 2) -> float:
    return float(table.x.sum()) * config.lr * times


async def scale_later(config: Config, table: pd.DataFrame, times: int = 2) -> float:
    await asyncio.sleep(0)
    return scale(config, table, times)


def flyte_task(function):
    import flyte

    return flyte.TaskEnvironment(name=function.__name__).task(function)


def flytekit_task(function):
    import flytekit

    return flytekit.task(function)


def add(a: int, b: int = 2) -> int:
    return a + b


def test_an_audit_lists_every_pickled_place_with_its_remedy():
    report = fnb.audit(train)
    assert report.pickled == ["xs", "config.models[*]", "deep[*]", "anything", "bare", "seen"]
    assert "list[int]" in report.fallbacks[0].remedy
    assert report.entries[0] == ("n", "int", "int")
    assert not Path("flyte_data").exists()


def test_an_audit_says_what_differs_between_the_targets():
    def task(tide: list[Tide], file: fnb.File | None, pair: tuple[int, int], n: int): ...

    assert fnb.audit(task).differences == {
        "tide": ["enum[EBB, FLOOD] in flyte, enum[falling, rising] in flytekit"],
        "file": ["union tag 'File' in flyte, 'FlyteFilePath' in flytekit"],
        "pair": ["flytekit has no type for a tuple; use a dataclass"],
    }


def test_a_type_can_be_audited():
    assert fnb.audit(dict[str, list]).pickled == ["value[*]"]
    assert fnb.audit(int | None).pickled == []


@pytest.mark.parametrize("as_task", [flyte_task, flytekit_task])
def test_tasks_of_both_sdks_are_audited_and_called(as_task):
    task = as_task(add)
    assert [entry.name for entry in fnb.audit(task).entries] == ["a", "b", "o0"]
    assert fnb.call(task, fnb.save("inputs.pb", {"a": 1})) == 3


@pytest.mark.parametrize("function", [scale, scale_later])
def test_a_call_decodes_by_the_signature_even_inside_a_loop(function):
    fnb.save("inputs.pb", {"table": pd.DataFrame({"x": [1, 2]}), "config": Config(0.5)})

    async def cell():
        return fnb.call(function, "inputs.pb")

    assert fnb.call(function, "inputs.pb") == asyncio.run(cell()) == 3.0


def test_all_faults_in_the_inputs_are_reported_at_once():
    inputs = fnb.save("inputs.pb", {"tabel": 1, "config": {"lr": "fast", "x": 1}, "times": 2.5})
    with pytest.raises(fnb.TypeTransformerFailedError) as caught:
        fnb.call(scale, inputs)
    assert str(caught.value).splitlines()[1:] == [
        "  table: missing from the inputs, and it has no default",
        "  tabel: extra input; no parameter 'tabel'; did you mean 'table'?",
        "  config.lr: expected float, found str 'fast'",
        "  times: expected int, found float 2.5",
    ]


def test_a_failure_ends_in_the_users_frame():
    async def divide(n: int):
        return 1 / n

    with pytest.raises(ZeroDivisionError) as caught:
        fnb.call(divide, fnb.save("inputs.pb", {"n": 0}))
    assert traceback.extract_tb(caught.tb)[-1].name == "divide"


@pytest.mark.parametrize(
    ("file_type", "dir_type"), [(fnb.File, fnb.Dir), (Path, Path), (FlyteFile, FlyteDirectory)]
)
def test_a_replay_cannot_change_its_stored_inputs(file_type, dir_type):
    Path("tree").mkdir()
    Path("tree/a.txt").write_text("tide")
    inputs = fnb.save("inputs.pb", {"file": Path("tree/a.txt"), "folder": Path("tree")})

    def careless(file: file_type, folder: dir_type):
        with open(file, "a") as stream:
            stream.write("!")
        Path(folder, "a.txt").unlink()
        return Path(file).read_text()

    assert [fnb.call(careless, inputs) for _ in range(2)] == ["tide!", "tide!"]
