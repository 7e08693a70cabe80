"""Inputs that the SDKs' own commands launch."""

import datetime as dt
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import flyte_nb as fnb

TYPES = """
import dataclasses, datetime as dt, enum

class Tide(enum.Enum):
    EBB = "falling"

@dataclasses.dataclass
class Config:
    lr: float
    tide: Tide
    names: list[str]
"""
FLYTEKIT = f"""{TYPES}
import pandas as pd, pathlib, flytekit

@flytekit.task
def echo(
    n: int, tiny: float, word: str, config: Config, tide: Tide, when: dt.datetime,
    wait: dt.timedelta, scores: dict[str, list[float]], file: flytekit.FlyteFile,
    table: pd.DataFrame, maybe: bool | None, loud: bool = True,
):
    file, table = pathlib.Path(file).read_text(), table.x.tolist()
    seen = {{name: repr(value) for name, value in locals().items()}}
    pathlib.Path("seen.json").write_text(__import__("json").dumps(seen))
"""
FLYTE = """
import dataclasses, pathlib, flyte

@dataclasses.dataclass
class Config:
    lr: float

env = flyte.TaskEnvironment("launch")

@env.task
def echo(n: int, config: Config):
    pathlib.Path("seen.txt").write_text(repr((n, config)))
"""


@pytest.fixture
def config():
    exec(TYPES, types := {"__name__": __name__})
    return types["Config"](1e-5, types["Tide"].EBB, ["007", "é\u2028"])


def launch(program, *arguments):
    command = [Path(sys.executable).with_name(program), "run", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_pyflyte_launches_what_was_saved(config):
    Path("launch.py").write_text(FLYTEKIT)
    Path("a.txt").write_text("tide")
    given = {
        "n": -3,
        "tiny": 1e-7,
        "word": "no",
        "config": config,
        "tide": config.tide,
        "when": dt.datetime(2026, 1, 2, 3, 4, 5, 6, dt.UTC),
        "wait": dt.timedelta(days=2, milliseconds=500),
        "scores": {"a": [1e22, 0.5]},
        "maybe": fnb.to_literal(False, bool | None),
        "loud": False,
        "file": fnb.File("a.txt"),
        "table": pd.DataFrame({"x": [1, 2]}),
    }
    literals = fnb.save("inputs.json", given, plain=True)
    fnb.save("inputs.yaml", literals, plain=True)
    as_json, as_yaml = (Path(f"inputs.{form}").read_text() for form in ("json", "yaml"))
    assert yaml.safe_load(as_json) == yaml.safe_load(as_yaml)  # as the command reads both
    launch("pyflyte", "launch.py", "echo", "--inputs-file", "inputs.json")
    expected = given | {"file": "tide", "table": [1, 2], "maybe": False}
    assert json.loads(Path("seen.json").read_text()) == {k: repr(v) for k, v in expected.items()}


def test_flyte_run_takes_the_same_entries_as_options():
    Path("launch.py").write_text(FLYTE)
    fnb.save("inputs.json", {"n": 2, "config": {"lr": 1e-5}}, plain=True)
    entries = json.loads(Path("inputs.json").read_text())
    options = [f"--{name}={json.dumps(value)}" for name, value in entries.items()]
    launch("flyte", "--local", "launch.py", "echo", *options)
    assert Path("seen.txt").read_text() == "(2, Config(lr=1e-05))"


def test_a_mended_element_is_saved_plainly(execution):
    bad = fnb.open_run(execution("maps")).failed[0]
    fnb.save("again.yaml", bad.inputs.replace("x", 2), plain=True)
    assert Path("again.yaml").read_text() == "x: 2\n"


def test_what_plain_text_cannot_hold_is_refused_or_told():
    with pytest.raises(fnb.InvalidArgumentError, match=r"end inputs\.pb in \.json"):
        fnb.save("inputs.pb", {"n": 1}, plain=True)
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"weights\[0\]: .* cannot be plain"):
        fnb.save("inputs.json", {"weights": [np.ones(2)]}, plain=True)
    assert not Path("inputs.json").exists()
    with pytest.warns(fnb.LossyConversionWarning, match=r"waits\[0\]: pyflyte run will take"):
        fnb.save("inputs.json", {"waits": [dt.timedelta(1)]}, plain=True)
    with pytest.warns(fnb.LossyConversionWarning, match="limit: pyflyte run cannot be given None"):
        fnb.save("inputs.json", {"limit": None}, plain=True)
