"""Arrays, checkpoints, estimators and pickles, seen without the libraries that wrote them."""

import base64
import collections
import datetime as dt
import io
import json
import pickle
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.contents import WRITTEN
from support.views import ask, facts_of, found_by, root_shown, run_copied, text_shown

import flyte_nb as fnb
from flyte_nb.readers import byte_sources


def saved(array, name="a.npy"):
    np.save(name, array)
    return fnb.File(name)


def pickled(value):
    Path("a.pkl").write_bytes(pickle.dumps(value))
    return fnb.File("a.pkl")


def pixels(picture):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(picture["uri"].split(",")[1]))))


@pytest.fixture
def bytes_read(monkeypatch):
    sizes, real = [], byte_sources.read_range
    monkeypatch.setattr(
        byte_sources, "read_range", lambda e, a, b: sizes.append(b - a) or real(e, a, b)
    )
    return sizes


@pytest.mark.parametrize("stored", [saved, pickled, lambda array: fnb.to_literal(array, Any)])
def test_an_array_shows_its_figures_and_a_heat_map(stored):
    array = np.arange(12.0).reshape(3, 4)
    array[0, 1], array[2, 3] = np.nan, -np.inf
    root = root_shown(stored(array))
    facts = facts_of(root)
    assert "float64 (3, 4)" in root["preview"]
    assert facts["first values"] == "0.0, NaN, 2.0, 3.0, 4.0, 5.0, …"
    assert (facts["range of finite values"], facts["mean"]) == ("0.0 to 10.0", "5.4")
    assert (facts["NaN"], facts["infinite"], root["charts"][0]["title"]) == ("1", "1", "histogram")
    is_red = pixels(root["pictures"][0])[..., 0] == 255
    assert np.array_equal(is_red, ~np.isfinite(array))


@pytest.mark.parametrize("channels_first", [False, True])
def test_a_batch_of_images_shows_its_first(channels_first):
    batch = np.random.default_rng(0).integers(256, size=(5, 8, 9, 3), dtype="u1")
    (picture,) = root_shown(saved(batch.transpose(0, 3, 1, 2) if channels_first else batch))[
        "pictures"
    ]
    assert picture["label"] == "[0, :, :, :] as a colour image"
    assert np.array_equal(pixels(picture), batch[0])


@pytest.mark.parametrize(
    ("array", "said"),
    [
        (np.array([2**64 - 2, 2**64 - 1], "u8"), f"{2**64 - 2} to {2**64 - 1}"),
        (np.array([-(2**63), 2**63 - 1]), f"{-(2**63)} to {2**63 - 1}"),
        (np.array([1.5e308, 1.7e308, -1e-320]), "mean: 1.06667e+308"),
        (np.array([60000, 65000], "f2"), "mean: 62496"),
        (np.array([[True, False], [True, True]]), "mean: 0.75"),
        (np.full((2, 2), np.nan), "NaN: 4"),
        (np.arange(4, dtype=">i2"), "0 to 3"),
        (np.array(2.5), "values: 2.5"),
        (np.zeros((0, 3)), "float64 (0, 3)"),
        (np.array(["é", "b"]), "'é', 'b'"),
        (np.array([1 + 2j]), "(1+2j)"),
        (np.array(["2030-01-02", "NaT"], "M8[D]"), "2030-01-02, NaT"),
        (np.array([(1, 2.5)], [("a|O", "i4"), ("b", "f8")]), "(1, 2.5)"),
        (np.array([{"a": 7}, None]), "{a: 7}"),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_arrays_of_every_type(array, said):
    file = saved(array)
    assert said in text_shown(file)
    assert "notes" not in ask(fnb.explore(file), "detail")["node"]


@pytest.mark.parametrize("fortran", [False, True])
def test_a_huge_array_is_sampled_and_says_so(bytes_read, fortran):
    np.lib.format.open_memmap("a.npy", "w+", "f4", (2**15, 2**14), fortran)[-1, -1] = 7
    root = root_shown(fnb.File("a.npy"))
    assert facts_of(root)["range (sampled)"] == "0.0 to 7.0"
    assert root["notes"] == ["Sampled figures are from 131,072 of 536,870,912 values."]
    assert sum(bytes_read) < 2e6


def test_any_slice_is_in_the_grid():
    array = np.arange(120).reshape(2, 3, 4, 5)
    explorer = fnb.explore(fnb.save("o.pb", {"a": fnb.to_literal(array, Any)}))
    assert explorer._opening["detail"]["index"] == "0, 0, :, :"
    path = "a[':, -1, 1::2, 4']"
    assert ask(explorer, "detail", path=path)["page"]["rows"] == [["49", "59"], ["109", "119"]]
    explorer.selected = path
    for value in (explorer.value(), explorer.rows().to_numpy(), run_copied(explorer, path=path)):
        assert np.array_equal(value, array[:, -1, 1::2, 4])
    for wrong, said in (("9", "no index 9"), ("x", "not a slice"), ("0,0,0,0,0", "too many")):
        assert said in explorer._answer({"op": "detail", "path": f"a['{wrong}']"})["error"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_is_known_without_its_name(save):
    with open("arrays", "wb") as stream:
        save(stream, x=np.arange(9), y=np.eye(2))
    x, y = root_shown(fnb.File("arrays"))["children"]
    assert (facts_of(x)["range"], y["preview"]) == ("0 to 8", "float64 (2, 2)")
    explorer = fnb.explore(fnb.save("o.pb", {"f": fnb.File("arrays")}))
    assert run_copied(explorer, path="f.y").tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("name", "tensor", "counts"),
    [
        ("module-zip.pt", "0.weight", {"parameters": "136", "buffers": "17"}),
        ("module-plain.pkl", "0.weight", {"parameters": "136", "buffers": "17"}),
        ("state-zip.pt", "0.weight", {"parameters and buffers": "153"}),
        ("state-legacy.pt", "0.weight", {"parameters and buffers": "153"}),
        ("model.safetensors", "0.weight", {"parameters and buffers": "153"}),
        (
            "checkpoint.pt",
            "model.0.weight",
            {"parameters and buffers": "153", "optimiser state": "279"},
        ),
    ],
)
def test_tensors_are_listed_and_tied_weights_count_once(name, tensor, counts):
    Path("nameless").write_bytes((WRITTEN / name).read_bytes())
    root = root_shown(fnb.File("nameless"))
    assert dict(root["facts"][1:]) == counts
    assert [tensor, "(8, 4)", "float32", "32"] in root["table"]["rows"]
    explorer = fnb.explore(fnb.File("nameless"))
    rule = {"column": "tensor", "operator": "=", "text": tensor}
    (explorer.selected,) = ask(explorer, "rows", filters=[rule])["paths"]
    assert explorer.value().shape == (8, 4)


def test_a_tensor_of_a_type_that_numpy_lacks():
    assert facts_of(root_shown(fnb.File(WRITTEN / "tensor.pt")))["values"] == "0.5, NaN, -2.0, inf"


@pytest.mark.parametrize("name", ["pipeline.joblib", "packed.joblib", "pipeline.pkl"])
def test_a_pipeline_shows_its_steps_and_parameters(name):
    root = root_shown(fnb.File(WRITTEN / name))
    assert "sklearn.pipeline.Pipeline, 2 steps: scale, classify" in root["preview"]
    scale, classify = root["children"]
    assert scale["children"][0]["type"].endswith("StandardScaler")
    assert "C=0.25" in facts_of(classify)["parameters"]
    assert found_by(fnb.explore(fnb.File(WRITTEN / name)), "lbfgs") == ["classify.solver"]


def test_an_estimator_says_whether_it_is_fitted():
    assert "Classifier, fitted" in text_shown(fnb.File(WRITTEN / "forest.joblib"))
    assert "no fitted attributes" in text_shown(fnb.File(WRITTEN / "unfitted.joblib"))


def test_looking_imports_nothing_that_a_file_names():
    code = f"""if True:
        import pathlib, sys, flyte_nb as fnb
        from flyte_nb.notebook.display import show
        for path in pathlib.Path({str(WRITTEN)!r}).iterdir():
            assert "Shown as" not in show(fnb.File(path))["text/plain"]
        print(sorted({{"torch", "sklearn", "joblib", "safetensors"}} & set(sys.modules)))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


class Point:
    def __init__(self, x, tags):
        self.x, self.tags = x, tags


class Canary:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_any_pickle_is_a_tree_and_nothing_in_it_runs():
    value = {"at": Point(1.5, collections.OrderedDict({(1, 2): "pair"})), "bird": Canary()}
    explorer = fnb.explore(pickled(value))
    assert ask(explorer, "detail", path="at")["node"]["type"].endswith("Point")
    assert found_by(explorer, "pair") == ["at.tags[(1, 2)]"]
    assert "Path.touch" in text_shown(pickled(value))
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("protocol", [2, 5])
def test_familiar_values_in_a_pickle_are_written_as_people_know_them(protocol):
    noon = dt.datetime(2030, 1, 2, 12)
    values = [Decimal("1.50"), 1 + 2j, uuid.UUID(int=5), Path("/a/b"), noon.replace(tzinfo=dt.UTC)]
    zoned = noon.replace(tzinfo=ZoneInfo("Europe/Oslo"))
    Path("a.pkl").write_bytes(pickle.dumps([*values, zoned], protocol))
    lines = [child["preview"] for child in root_shown(fnb.File("a.pkl"))["children"]]
    assert lines == [*map(str, values), "2030-01-02 12:00:00 (Europe/Oslo)"]


@pytest.mark.parametrize(
    "index",
    [
        None,
        [5, 3, 4],
        list("xyz"),
        pd.Index(list("xyz"), dtype=object),
        pd.date_range("2030", periods=3, tz="UTC"),
        pd.MultiIndex.from_arrays([[1, 1, 2], list("xyz")]),
    ],
)
def test_a_pickled_frame_shows_its_shape_and_not_its_insides(index):
    root = root_shown(pickled(pd.DataFrame({"a": [1, 2, 3], "b": "x"}, index)))
    assert "DataFrame, 3 rows × 2 columns" in root["preview"]
    assert (root["children"], root["count"]) == ([], 0)


def test_code_for_a_part_of_a_pickle_warns_and_runs():
    literal = fnb.to_literal(Point([np.arange(3)], None), Any)
    explorer = fnb.explore(fnb.save("o.pb", {"p": literal}))
    assert "can run any code" in ask(explorer, "code", path="p.x[0]")["code"]
    assert run_copied(explorer, path="p.x[0]").tolist() == [0, 1, 2]


def test_a_pickle_that_holds_itself_or_doubles_ends():
    loop = ["needle"]
    loop.append(loop)
    for _ in range(60):
        loop = {"left": loop, "right": loop}
    assert len(json.dumps(root_shown(pickled(loop)))) < 50_000
    assert len(found_by(fnb.explore(pickled(loop)), "needle")) == 1


def test_a_long_pickle_is_left_to_the_explorer():
    file = pickled([str(n) for n in range(100_000)])
    assert root_shown(file)["preview"].startswith("a.pkl, list, ")
    assert "too many parts to be read for this view; explore it" in text_shown(file)
    assert fnb.explore(file)._opening["root"]["count"] == 100_000


@pytest.mark.parametrize("path", sorted(WRITTEN.iterdir()), ids=lambda path: path.name)
def test_a_file_that_is_cut_short_says_so_and_its_neighbours_show(path):
    Path(path.name).write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    literals = fnb.save("o.pb", {"cut": fnb.File(path.name), "whole": saved(np.arange(9))})
    cut, whole = root_shown(literals)["children"]
    assert any(word in cut["notes"][0] for word in ("cut short", "not a whole", "unpacked"))
    assert facts_of(whole)["range"] == "0 to 8"
    assert ask(fnb.explore(literals), "detail", path="cut")["node"]["notes"]
