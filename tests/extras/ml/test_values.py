"""What is kept of each ML value, and what may run when one is read."""

import dataclasses
import os
import pickle
import subprocess
import sys
import typing
from pathlib import Path

import datasets
import geopandas as gpd
import joblib
import pandas as pd
import pandera.pandas as pa
import pydantic
import pytest
import torch
from flytekitplugins.pandera import ValidationConfig
from pandera.typing import DataFrame
from shapely import Point
from sklearn.base import BaseEstimator
from sklearn.preprocessing import FunctionTransformer
from support import ml_values
from support.ml_values import SAMPLES, Catch, changes
from support.sdks import literal, through_bytes

import flyte_nb as fnb
from flyte_nb.conversion.codecs import pickle_store

pytestmark = pytest.mark.filterwarnings("ignore::flyte_nb.errors.PickleFallbackWarning")


@pytest.fixture(params=["flyte", "flytekit"])
def target(request):
    fnb.configure(target=request.param)
    return request.param


@pytest.fixture
def for_flytekit():
    fnb.configure(target="flytekit")


def blob(path, stated_format):
    uri = os.path.abspath(path)
    return literal(
        f'scalar {{ blob {{ uri: "{uri}" metadata {{ type {{ format: "{stated_format}" }} }} }} }}'
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_each_is_kept_inside_records(target, name):
    python_type, make = SAMPLES[name]
    fields = {"one": python_type, "some": list[typing.Optional[python_type]]}
    open_to_all = pydantic.ConfigDict(arbitrary_types_allowed=True)
    classes = [dataclasses.make_dataclass("Holder", fields.items())]
    if typing.get_origin(python_type) is None:  # pydantic would check these itself, or use them up
        classes.append(pydantic.create_model("Holder", __config__=open_to_all, **fields))
    for cls in classes:
        back = through_bytes(cls(one=make(), some=[None, make()]), cls)
        assert changes([make(), [None, make()]], [back.one, back.some]) == []


@pytest.mark.parametrize("name", SAMPLES)
def test_each_is_inferred_and_makes_an_exact_round_trip(target, name):
    assert fnb.roundtrip(SAMPLES[name].make()).changes == []


@pytest.mark.parametrize("name", SAMPLES)
def test_the_guessed_type_reads_it_and_audit_finds_no_pickle(for_flytekit, name):
    python_type, make = SAMPLES[name]
    guessed = fnb.TypeEngine.guess_python_type(fnb.to_literal_type(python_type))
    back = fnb.from_literal(fnb.to_literal(make(), python_type), guessed)
    if guessed is fnb.DataFrame:
        back = back.open(type(make())).all_sync()
    assert changes(make(), iter(back) if name == "iterator" else back) == []
    assert fnb.audit(python_type).pickled == []


def test_audit_says_that_flyte_pickles_a_tensor():
    report = fnb.audit(list[torch.Tensor])
    assert report.fallbacks[0].cause == "flyte has no type for Tensor"
    assert "pickle in flyte, File[PyTorchTensor] in flytekit" in str(report)


def test_layers_of_several_classes_are_inferred_as_modules(for_flytekit):
    written = fnb.to_literal([torch.nn.Linear(1, 1), torch.nn.ReLU()])
    formats = [member.scalar.blob.metadata.type.format for member in written.collection.literals]
    assert formats == ["PyTorchModule"] * 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2, dtype=torch.float8_e5m2),
        lambda: torch.ones(2, 0, dtype=torch.uint32),
        lambda: torch.tensor(float("nan")),
        lambda: torch.arange(6).reshape(2, 3).T,
        lambda: torch.ones(2, dtype=torch.cfloat).conj(),
        lambda: torch.eye(3).to_sparse(),
        lambda: torch.ones(2, device="meta"),
        lambda: torch.nn.Parameter(torch.ones(2), requires_grad=False),
    ],
)
def test_unusual_tensors_are_kept(target, make):
    assert changes(make(), through_bytes(make(), torch.Tensor)) == []


def test_plain_pickle_loads_our_float8_as_flyte_would():
    tensor = torch.ones(2, dtype=torch.float8_e5m2)
    assert changes(tensor, pickle.loads(fnb.to_literal(tensor).scalar.binary.value)) == []


def test_a_notebooks_own_classes_travel_by_value(for_flytekit):
    class Doubling(torch.nn.Module):
        def forward(self, x):
            return 2 * x

    assert through_bytes(Doubling().eval(), torch.nn.Module)(4) == 8
    assert through_bytes(FunctionTransformer(lambda x: x + 1), BaseEstimator).transform(1) == 2


@pytest.mark.parametrize("stored", ["blob", "pickle"])
def test_a_tensor_from_a_gpu_reads_without_one(monkeypatch, stored):
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:7")
        torch.save(torch.arange(3), "gpu.pt")
        Path("gpu.pkl").write_bytes(pickle.dumps(torch.arange(3)))
    with pytest.raises(RuntimeError, match="CUDA"):
        torch.load("gpu.pt")
    written = blob(
        *(("gpu.pt", "PyTorchTensor") if stored == "blob" else ("gpu.pkl", "PythonPickle"))
    )
    assert fnb.from_literal(written, torch.Tensor).tolist() == [0, 1, 2]


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark").absolute(),)


def test_a_tensors_file_runs_no_code(monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save(LeavesAMark(), "odd.pt")
    with pytest.raises(fnb.TypeTransformerFailedError, match="allow_pickle=True"):
        fnb.from_literal(blob("odd.pt", "PyTorchTensor"), torch.Tensor)
    assert not Path("mark").exists()


class Tagged(torch.Tensor):
    pass


def test_a_tensor_that_is_more_follows_the_rule_for_pickles(for_flytekit, monkeypatch):
    written = fnb.to_literal(torch.ones(1).as_subclass(Tagged), torch.Tensor)
    assert type(fnb.from_literal(written, torch.Tensor)) is Tagged
    monkeypatch.setattr(pickle_store, "_written_here", set())
    with pytest.raises(fnb.TypeTransformerFailedError, match="more than a plain tensor"):
        fnb.from_literal(written, torch.Tensor)
    assert type(fnb.from_literal(written, torch.Tensor, allow_pickle=True)) is Tagged
    assert type(fnb.from_literal(written, Tagged)) is Tagged


@pytest.mark.parametrize("stated", ["PyTorchModule", "PyTorchCheckpoint", "SklearnEstimator"])
def test_without_its_type_a_model_is_a_lazy_file(stated):
    (joblib.dump if stated == "SklearnEstimator" else torch.save)(LeavesAMark(), "model")
    for python_type in (None, typing.Any, fnb.File):
        file = fnb.from_literal(blob("model", stated), python_type)
        assert (type(file), file.format) == (fnb.File, stated)
    with pytest.raises(fnb.TypeTransformerFailedError, match="expected Tensor"):
        fnb.from_literal(blob("model", stated), torch.Tensor)
    assert not Path("mark").exists()


@pytest.mark.parametrize("name", ["tensor", "module", "estimator"])
@pytest.mark.parametrize("damage", [lambda data: data[:40], lambda _: b"", lambda _: b"a,b\n"])
def test_a_damaged_file_is_named(for_flytekit, name, damage):
    python_type, make = SAMPLES[name]
    written = fnb.to_literal([make()], list[python_type])
    path = Path(written.collection.literals[0].scalar.blob.uri)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(fnb.UnreadableDataError, match=rf"value\[0\]: .*{path.name} cannot be load"):
        fnb.from_literal(written, list[python_type])


@pytest.mark.parametrize("name", ["tensor", "module", "estimator", "dataset", "geo", "pandera"])
def test_another_kind_of_value_is_refused(target, name):
    with pytest.raises(fnb.TypeTransformerFailedError, match="found list"):
        fnb.to_literal([1.0], SAMPLES[name].type)


@pytest.mark.parametrize("name", ["tensor", "module", "estimator", "dataset", "geo"])
def test_each_is_kept_in_a_store_that_is_not_local(for_flytekit, name):
    fnb.configure(raw_data_prefix="memory://ml")
    python_type, make = SAMPLES[name]
    assert changes(make(), through_bytes(make(), python_type)) == []


WITHOUT_LIBRARIES = """
import sys
import flyte_nb as fnb
from flyte_nb.tree.types import type_of

libraries = {"torch", "sklearn", "datasets", "geopandas", "pandera", "PIL", "flytekit", "flyte"}
inputs = fnb.load("inputs.pb")
assert type(inputs.value("tensor")) is fnb.File
fnb.to_literal([{1}, iter([1]), inputs.value("tensor")])
assert not libraries & sys.modules.keys(), libraries & sys.modules.keys()

sys.modules.update(torch=None, sklearn=None)
for name in ("tensor", "estimator"):
    try:
        fnb.TypeEngine.guess_python_type(type_of(inputs[name]))
    except fnb.FlyteNbError as error:
        print(error)
try:
    inputs.value("pickled", allow_pickle=True)
except fnb.FlyteNbError as error:
    print(error)
"""


def test_no_library_is_imported_first_and_a_missing_one_is_named():
    pickled = fnb.to_literal(ml_values.estimator())
    fnb.configure(target="flytekit")
    values = {"tensor": ml_values.tensor(), "estimator": ml_values.estimator(), "pickled": pickled}
    fnb.save("inputs.pb", values)
    ran = subprocess.run([sys.executable, "-c", WITHOUT_LIBRARIES], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    advice = [line.rpartition("; ")[2] for line in ran.stdout.splitlines()]
    assert advice == ["pip install torch", "pip install scikit-learn", "pip install scikit-learn"]


@pytest.mark.parametrize("table_format", ["parquet", "csv", "arrow", "jsonl"])
@pytest.mark.parametrize("name", ["dataset", "geo"])
def test_features_and_geometry_survive_every_format(name, table_format):
    python_type, make = SAMPLES[name]
    table = make().remove_columns("scores") if name == "dataset" else make()  # text holds no lists
    assert changes(table, through_bytes(table, typing.Annotated[python_type, table_format])) == []


def test_a_dataset_is_stored_as_it_is_seen():
    rows = datasets.Dataset.from_dict({"n": [1, 2, 3], "m": [4, 5, 6]}).select([2, 0])
    written = fnb.to_literal(rows)
    assert fnb.from_literal(written).n.tolist() == [3, 1]
    assert fnb.from_literal(written, datasets.Dataset, columns=["m"])[:] == {"m": [6, 4]}
    with pytest.warns(fnb.LossyConversionWarning, match="without its 'torch' format"):
        fnb.to_literal(rows.with_format("torch"))


def test_any_table_reads_as_a_dataset():
    written = fnb.to_literal(pd.DataFrame({"boat": ["Tern"], "kind": pd.Categorical(["a"])}))
    assert fnb.from_literal(written, datasets.Dataset)[:] == {"boat": ["Tern"], "kind": ["a"]}


def test_every_geometry_keeps_its_own_crs():
    frame = ml_values.harbours().rename_geometry("site").set_axis(["a", "b", "c"])
    frame["buoy"] = gpd.GeoSeries([Point(1, 2, 3)] * 3, frame.index, crs="EPSG:4326")
    frame["rough"] = gpd.GeoSeries([Point()] * 3, frame.index)
    frame = frame.set_geometry("buoy")
    written = fnb.to_literal(frame)
    assert changes(frame, fnb.from_literal(written, gpd.GeoDataFrame)) == []
    assert changes(frame, gpd.read_parquet(written.scalar.structured_dataset.uri)) == []
    assert changes(frame[:0], through_bytes(frame[:0], gpd.GeoDataFrame)) == []
    part = fnb.from_literal(written, gpd.GeoDataFrame, columns=["site"])
    assert (part.active_geometry_name, part.crs) == ("site", "EPSG:25833")


def test_geometry_that_is_declared_plain_warns():
    with pytest.warns(fnb.LossyConversionWarning, match="geopandas table will come back as pandas"):
        fnb.to_literal(ml_values.harbours(), pd.DataFrame)


def test_a_frame_is_validated_both_ways():
    bad = pd.DataFrame({"boat": ["Tern"], "crates": [-1]})
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"value\[0\]: .*Catch.*crates"):
        fnb.to_literal([bad], list[DataFrame[Catch]])
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"does not fit Catch.*'boat'"):
        fnb.from_literal(fnb.to_literal(bad[["crates"]]), DataFrame[Catch])
    lenient = typing.Annotated[DataFrame[Catch], ValidationConfig(on_error="warn")]
    with pytest.warns(UserWarning, match="does not fit Catch"):
        assert through_bytes(bad, lenient).equals(bad)


def test_a_schema_that_coerces_says_so():
    class Rounded(pa.DataFrameModel):
        crates: int = pa.Field(coerce=True)

    with pytest.warns(fnb.LossyConversionWarning, match="the schema changes"):
        fnb.to_literal(pd.DataFrame({"crates": [1.5]}), DataFrame[Rounded])
