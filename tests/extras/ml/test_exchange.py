"""Each ML value crosses to and from the real SDKs, with their plugins."""

import contextlib
import dataclasses
import os
import textwrap
import typing
from unittest import mock

import pandera.polars
import pandera.typing.polars
import polars as pl
import pytest
import torch
from flytekit.extras.pytorch import PyTorchCheckpoint
from support import ml_values
from support.ml_values import SAMPLES, changes
from support.sdks import Flyte, Flytekit, Ours, outline

import flyte_nb as fnb

UNSAFE_LOADS = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}


class FlytekitWithModules(Flytekit):
    """With today's torch it cannot read even its own modules otherwise."""

    def read(self, data, python_type):
        with mock.patch.dict(os.environ, UNSAFE_LOADS):
            return super().read(data, python_type)


SDKS = {"flyte": Flyte, "flytekit": FlytekitWithModules}
# flyte takes a GeoDataFrame for a plain frame, and fails on its geometry.
CASES = [(sdk, name) for sdk in SDKS for name in SAMPLES if sdk != "flyte" or name != "geo"]
SHAPES = {
    "alone": (lambda t: t, lambda make: make()),
    "list": (lambda t: typing.List[t], lambda make: [make(), make()]),
    "map": (lambda t: typing.Dict[str, t], lambda make: {"a": make()}),
    "union": (lambda t: typing.Optional[t], lambda make: make()),
}


def shaped(name, shape):
    wrap_type, wrap_value = SHAPES[shape]
    return wrap_type(SAMPLES[name].type), lambda: wrap_value(SAMPLES[name].make)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("sdk", "name"), CASES)
def test_the_literal_type_is_the_sdks(sdk, name, shape):
    python_type, _ = shaped(name, shape)
    theirs = SDKS[sdk]().literal_type(python_type)
    assert outline(Ours(sdk).literal_type(python_type)) == outline(theirs)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("sdk", "name"), CASES)
def test_the_sdk_reads_ours(sdk, name, shape):
    python_type, make = shaped(name, shape)
    written = Ours(sdk).write(make(), python_type)
    assert changes(make(), SDKS[sdk]().read(written, python_type)) == []


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("sdk", "name"), CASES)
def test_we_read_the_sdks_under_either_target(sdk, name, shape):
    python_type, make = shaped(name, shape)
    written = SDKS[sdk]().write(make(), python_type)
    for target in SDKS:
        assert changes(make(), Ours(target).read(written, python_type)) == []


@dataclasses.dataclass
class Settings:
    epochs: int


@pytest.mark.parametrize("settings", [{"epochs": 3}, Settings(3)])
def test_a_checkpoint_is_flytekits_dict(settings):
    module = ml_values.module()
    optimiser = torch.optim.SGD(module.parameters(), lr=0.5)
    checkpoint = PyTorchCheckpoint(module, settings, optimiser)
    expected = {
        "module_state_dict": module.state_dict(),
        "optimizer_state_dict": optimiser.state_dict(),
        "epochs": 3,
    }
    sdk, ours = Flytekit(), Ours("flyte")
    assert ours.literal_type(PyTorchCheckpoint) == sdk.literal_type(PyTorchCheckpoint)
    with pytest.warns(fnb.LossyConversionWarning, match="come back as a dict"):
        written = ours.write(checkpoint, PyTorchCheckpoint)
    assert changes(expected, sdk.read(written, PyTorchCheckpoint)) == []
    read = ours.read(sdk.write(checkpoint, PyTorchCheckpoint), PyTorchCheckpoint)
    assert changes(expected, read) == []
    assert changes(expected, sdk.read(ours.write(read, PyTorchCheckpoint), PyTorchCheckpoint)) == []


class PolarsCatch(pandera.polars.DataFrameModel):
    crates: int = pandera.polars.Field(ge=0)


def test_panderas_polars_frames_cross_to_and_from_flyte():
    python_type = pandera.typing.polars.DataFrame[PolarsCatch]
    frame, sdk, ours = pl.DataFrame({"crates": [1, 2]}), Flyte(), Ours("flyte")
    optional = typing.Optional[python_type]
    assert ours.literal_type(optional) == sdk.literal_type(optional)
    assert sdk.read(ours.write(frame, python_type), python_type).equals(frame)
    assert ours.read(sdk.write(frame, python_type), python_type).equals(frame)
    with pytest.raises(fnb.TypeTransformerFailedError, match="does not fit PolarsCatch"):
        ours.write(pl.DataFrame({"crates": [-1]}), python_type)


TASK = """
    import torch
    from flytekit import task


    @task
    def score(model: torch.nn.Module, batch: torch.Tensor) -> torch.Tensor:
        return model(batch).detach()
"""


def test_a_scoring_task_runs_on_our_inputs_and_replays(tmp_path):
    (script := tmp_path / "scoring.py").write_text(textwrap.dedent(TASK))
    (outputs := tmp_path / "out").mkdir()
    fnb.configure(target="flytekit")
    fnb.save("inputs.pb", {"model": ml_values.module(), "batch": torch.tensor([[1.0, 10.0]])})
    with contextlib.ExitStack() as stack:
        with mock.patch.dict(os.environ, UNSAFE_LOADS):
            run = Flytekit().start_task(script, "score", tmp_path / "inputs.pb", outputs, stack)
        stack.enter_context(run)
        stack.callback(run.kill)
        log, _ = run.communicate(timeout=300)
    assert fnb.load("out").error is None, log
    assert fnb.load("out").value("o0", torch.Tensor).tolist() == [[33]]

    def score(model: torch.nn.Module, batch: torch.Tensor) -> torch.Tensor:
        return model(batch).detach()

    replayed = fnb.call(score, "inputs.pb")
    assert not fnb.diff(fnb.to_literal(replayed), fnb.load("out")["o0"])
