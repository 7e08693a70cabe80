import datetime as dt
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Optional

import msgpack
import numpy as np
import pandas as pd
import pydantic
import pytest
from support.samples import Adam, Sgd, Tide
from support.sdks import body_of, literal, packed, shown

import flyte_nb as fnb
from flyte_nb import TypeTransformerFailedError


@dataclass
class Config:
    optimiser: Adam | Sgd = field(default_factory=lambda: Sgd(0.5))
    layers: list[int] = field(default_factory=lambda: [8, 4])
    weights: dict[int, float] = field(default_factory=lambda: {1: 0.5})
    size: tuple[int, str] = (1, "a")
    tide: Tide = Tide.EBB
    label: Optional[str] = None
    at: dt.datetime = dt.datetime(2030, 1, 1)
    took: dt.timedelta = dt.timedelta(1)


class Model(pydantic.BaseModel):
    took: dt.timedelta
    by_year: dict[int, float]


def holding(value, python_type=None):
    is_literal = hasattr(value, "scalar")
    return fnb.load({"x": value if is_literal else fnb.to_literal(value, python_type)})


@pytest.mark.parametrize(
    ("python_type", "old", "path", "value", "expected"),
    [
        (int, 1, "x", np.int8(2), 2),
        (float, 0.5, "x", 2, 2.0),
        (Tide, Tide.EBB, "x", Tide.FLOOD, Tide.FLOOD),
        (dt.date, dt.date(2030, 1, 1), "x", dt.date(2031, 1, 1), dt.date(2031, 1, 1)),
        (
            dt.datetime,
            dt.datetime(2030, 1, 1),
            "x",
            dt.datetime(2031, 1, 1),
            dt.datetime(2031, 1, 1),
        ),
        (Any, {1}, "x", {2}, {2}),
        (list[int], [1, 2], "x[-1]", 3, [1, 3]),
        (list[int], [], "x", [3], [3]),
        (list[float], [0.5], "x", [1, 2], [1.0, 2.0]),
        (list[int | None], [1, None], "x", [None, 2], [None, 2]),
        (list[int | None], [1, None], "x[0]", None, [None, None]),
        (list[int | None], [1, None], "x[1]", 2, [1, 2]),
        (list[int | str], [1, "a"], "x", ["b", 2], ["b", 2]),
        (dict[str, list[int]], {"a b": [1]}, "x['a b'][0]", 2, {"a b": [2]}),
        (dict[str, int], {"a": 1}, "x", {"b": 2}, {"b": 2}),
        (dict[str, int], {}, "x", {"b": 2}, {"b": 2}),
        (tuple[int, str], (1, "a"), "x[1]", "b", (1, "b")),
        (tuple[int, str], (1, "a"), "x", (2, "b"), (2, "b")),
        (dict, {(0, 1): 0.5, "s": (1,)}, "x[(0, 1)]", 1, {(0, 1): 1.0, "s": (1,)}),
        (dict, {"s": (1,)}, "x.s", (2, 3), {"s": (2, 3)}),
        (
            dict,
            {"on": dt.date(2030, 1, 1)},
            "x.on",
            dt.date(2031, 1, 1),
            {"on": dt.date(2031, 1, 1)},
        ),
        (Config, Config(), "x.optimiser.rate", 1, Config(Sgd(1.0))),
        (Config, Config(), "x.optimiser", Sgd(1.0), Config(Sgd(1.0))),
        (Config, Config(), "x.optimiser", Adam(1.0), Config(Adam(1.0))),
        (Config, Config(), "x.optimiser", {"rate": 1}, Config(Sgd(1.0))),
        (Config, Config(), "x.layers", [1], Config(layers=[1])),
        (Config, Config(), "x.weights[1]", 2, Config(weights={1: 2.0})),
        (Config, Config(), "x.weights", {2: 2}, Config(weights={2: 2.0})),
        (Config, Config(), "x.size", (2, "b"), Config(size=(2, "b"))),
        (Config, Config(), "x.tide", Tide.FLOOD, Config(tide=Tide.FLOOD)),
        (Config, Config(), "x.label", "a", Config(label="a")),
        (Config, Config(), "x.at", dt.datetime(2031, 1, 1), Config(at=dt.datetime(2031, 1, 1))),
        (Config, Config(), "x.took", dt.timedelta(2), Config(took=dt.timedelta(2))),
        (Config, Config(), "x", Config(label="a"), Config(label="a")),
        (Optional[list[Config]], [Config()], "x[0].layers[1]", 2, [Config(layers=[8, 2])]),
        (list[Adam | Sgd], [Sgd(0.5)], "x[0].rate", 1.0, [Sgd(1.0)]),
        (
            Model,
            Model(took=1, by_year={1: 1}),
            "x.took",
            dt.timedelta(2),
            Model(took=2 * 86400, by_year={1: 1}),
        ),
        (Model, Model(took=1, by_year={1: 1}), "x.by_year[1]", 2, Model(took=1, by_year={1: 2})),
    ],
)
def test_one_place_changes(python_type, old, path, value, expected):
    before = holding(old, python_type)
    after = before.replace(path, value)
    assert shown(after.value("x", python_type)) == shown(expected)
    assert shown(before.value("x", python_type)) == shown(old)


@pytest.mark.parametrize(
    ("old", "path", "value"),
    [
        (1, "x", 2.7),
        (1, "x", True),
        (1, "x", None),
        ("a", "x", 1),
        ([1], "x[0]", "a"),
        ([1], "x", ["a"]),
        ([1], "x", {"a": 1}),
        ([1, None], "x[0]", "a"),
        (1, "x", fnb.to_literal("a")),
        (Config(), "x.layers[0]", 2.7),
        (Config(), "x.layers", ["a"]),
        (Config(), "x.layers", 5),
        (Config(), "x.optimiser.rate", "fast"),
        (Config(), "x.optimiser.rate", Tide.EBB),
        (Config(), "x.optimiser", 5),
        (Config(), "x.size", ("b", 2)),
        (Config(), "x.tide", 5),
        (Config(), "x", 5),
    ],
    ids=lambda argument: str(argument)[:20],
)
def test_a_value_of_another_type_is_refused(old, path, value):
    with pytest.raises(TypeTransformerFailedError, match=r"^x.*expected.*python_type="):
        holding(old).replace(path, value)


def test_python_type_overrides_the_old_type():
    assert holding([1]).replace("x[0]", "a", python_type=str).value("x") == ["a"]
    assert holding(Config()).replace("x.layers", 0.5, python_type=float).value("x.layers") == 0.5
    with pytest.raises(TypeTransformerFailedError, match=r"^x\.layers: expected int"):
        holding(Config()).replace("x.layers", 0.5, python_type=int)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("xx.layers", "did you mean 'x'"),
        ("x.layer", "x: no field 'layer'; did you mean 'layers'"),
        ("x.optimiser.rat", "x.optimiser: no field 'rat'; did you mean 'rate'"),
        ("x.layers[2]", "no index 2"),
        ("x.tide.name", "no field 'name'"),
        ("x..[", "is not a path"),
    ],
)
def test_an_unknown_path_suggests_the_nearest(path, message):
    with pytest.raises(ValueError, match=message):
        holding(Config()).replace(path, 1)


def test_everything_else_keeps_its_bytes():
    fnb.save("old.pb", {"z": [1, 2], "config": Config(), "a": {"k": 1, "j": 2}})
    fnb.save("new.pb", fnb.load("old.pb").replace("config.layers[0]", 9))
    old, new = Path("old.pb").read_bytes(), Path("new.pb").read_bytes()
    assert body_of(fnb.load(new)["config"])["layers"] == [9, 4]
    fnb.save("back.pb", fnb.load(new).replace("config.layers[0]", 8))
    assert Path("back.pb").read_bytes() == old


def test_another_writers_spelling_of_msgpack_is_kept():
    def record(n):
        data = msgpack.packb({"f": 0.5, "in": [7, {"n": n}]}, use_single_float=True)
        return packed(data.replace(b"\x07", b"\xd1\x00\x07"))

    assert holding(record(1)).replace("x.in[1].n", 2)["x"] == record(2)


def test_hashes_on_the_way_are_cleared_and_others_kept():
    stored = fnb.to_literal([Config(), Config()])
    for item in (stored, *stored.collection.literals):
        item.hash, item.metadata["owner"] = "stale", "me"
    after = holding(stored).replace("x[0].label", "a")["x"]
    levels = [after, *after.collection.literals]
    assert [(item.hash, item.metadata["owner"]) for item in levels] == [
        ("", "me"),
        ("", "me"),
        ("stale", "me"),
    ]


def test_a_legacy_struct_stays_one():
    stored = literal("")
    stored.scalar.generic.update({"n": 1, "s": "a"})
    assert dict(holding(stored).replace("x.n", 2)["x"].scalar.generic) == {"n": 2, "s": "a"}


def test_an_offloaded_literal_is_brought_in_and_its_file_left_alone():
    Path("big").write_bytes(data := fnb.to_literal([1, 2]).SerializeToString())
    stub = literal(f'offloaded_metadata {{ uri: "{Path("big").absolute()}" }} hash: "stale"')
    assert holding(stub).replace("x[0]", 3)["x"] == fnb.to_literal([3, 2])
    assert Path("big").read_bytes() == data


def test_stored_data_is_replaced_in_its_old_format():
    for name in "ab":
        Path(name).write_text(name)
    old, new = pd.DataFrame({"n": [1]}), pd.DataFrame({"n": [2]})
    table = holding(old, Annotated[pd.DataFrame, "csv"]).replace("x", new)
    assert table["x"].scalar.structured_dataset.metadata.structured_dataset_type.format == "csv"
    assert table.value("x").equals(new)

    file = holding("a", fnb.File["txt"]).replace("x", "b").value("x")
    assert (Path(file).read_text(), file.format) == ("b", "txt")

    pair = holding((fnb.File("a"), old)).replace("x[0]", Path("b")).replace("x[1]", new)
    file, frame = pair.value("x", tuple[fnb.File, pd.DataFrame])
    assert (Path(file).read_text(), frame.n[0]) == ("b", 2)


@pytest.mark.parametrize(("old", "new"), [(Adam(0.5), Sgd(0.25)), (Sgd(0.5), Adam(0.25))])
def test_one_class_of_a_union_replaces_another_of_the_same_shape(old, new):
    assert holding(old, Adam | Sgd).replace("x", new).value("x", Adam | Sgd) == new


def test_an_optional_enum_states_its_choices():
    inputs = holding(Tide.EBB, Tide | None)
    assert inputs.replace("x", "FLOOD").value("x", Tide | None) is Tide.FLOOD
    with pytest.raises(fnb.UnknownNameError, match="x: no choice 'FLOD'; did you mean 'FLOOD'"):
        inputs.replace("x", "FLOD")


@pytest.mark.parametrize(
    ("old", "value", "words"),
    [
        ((1, "a"), (1,), "expected 2 items"),
        (Config(), {"layers": [1]}, "expected a field 'optimiser'"),
    ],
)
def test_a_tuple_cannot_shrink_nor_a_record_lose_a_field(old, value, words):
    with pytest.raises(TypeTransformerFailedError, match=words):
        holding(old).replace("x", value)


def test_a_new_value_is_not_the_old_artifact():
    old = fnb.to_literal([[1], [2]])
    for part in (old, *old.collection.literals):
        part.artifact_id.version = "v7"
    new = holding(old).replace("x[0][0]", 5)["x"]
    assert [part.artifact_id.version for part in (new, *new.collection.literals)] == ["", "", "v7"]


def test_an_empty_list_in_a_union_still_has_its_type():
    old = holding(fnb.to_literal([], list[str] | int))
    assert old.replace("x", ["a"]).value("x", list[str] | int) == ["a"]
    with pytest.raises(TypeTransformerFailedError, match=r"expected list\[str\].*python_type="):
        old.replace("x", [0])


@pytest.mark.filterwarnings("ignore::flyte_nb.errors.PickleFallbackWarning")
def test_plain_data_in_the_place_of_a_unions_pickle_is_doubted():
    with pytest.warns(fnb.LossyConversionWarning, match="the union may have a type for it"):
        holding(fnb.to_literal(b"", bytes | str)).replace("x", "text")
