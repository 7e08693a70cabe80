import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Optional
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pydantic
import pytest
from flyteidl2.core.types_pb2 import LiteralType
from support.samples import Tide
from support.sdks import assert_exact, literal, packed, shown, through_bytes

import flyte_nb as fnb
from flyte_nb import TypeEngine


@dataclass
class Point:
    x: int
    tide: Tide = Tide.EBB


@dataclass
class Route:
    stops: list[Point]
    by_id: dict[int, float]
    at: dt.datetime
    size: tuple[int, str]
    laps: int = 1
    label: Optional[str] = None


class User(pydantic.BaseModel):
    name: str
    friend: Optional["User"] = None


class Pair(NamedTuple):
    left: int
    right: str


@pytest.mark.parametrize(
    ("value", "python_type"),
    [
        ([1, 2], list[int]),
        ([[1], []], list[list[int]]),
        ([None, 1], list[int | None]),
        ([1, "a"], list[int | str]),
        ({"a": [0.5]}, dict[str, list[float]]),
        ({"lr": 0.1, "name": "a"}, dict),
        ({1: "a"}, dict),
        ({}, dict),
        ({"a": Point(1), "b": 1}, dict[str, Point | int]),
        ((1, "a"), tuple[int, str]),
        (Pair(1, "a"), Pair),
    ],
    ids=str,
)
def test_the_inferred_type(value, python_type):
    assert fnb.to_literal(value) == fnb.to_literal(value, python_type)


@pytest.mark.parametrize(
    "value",
    [
        None,
        [],
        [[], [[]], {}],
        [1, 1.0, True, "1", None],
        {"lr": 0.1, "layers": (64, 32), "seen": {1}, "on": dt.date(2030, 1, 1)},
        {(0, 1): 0.5},
        (1, "a", [2.0]),
        [(1, 2), (3,)],
        {"item_0": 1, "item_1": "not a tuple"},
        {"uri": "a", "format": None},
        dt.datetime(2030, 1, 1),
        pd.Timestamp("2030-01-01", tz=ZoneInfo("Europe/Oslo")),
    ],
    ids=str,
)
def test_plain_data_needs_no_type_in_either_direction(value):
    assert_exact(value)


def test_a_numpy_scalar_is_the_python_number():
    values = [np.float32(2.5), np.int64(1), np.True_, np.str_("a")]
    assert shown(through_bytes(values)) == shown([2.5, 1, True, "a"])
    assert fnb.to_literal(np.int8(1)) == fnb.to_literal(1)


def test_a_path_is_a_file_or_a_directory():
    Path("tree").mkdir()
    Path("tree/a").write_text("a")
    back = through_bytes({"file": Path("tree/a"), "dir": Path("tree"), "n": 1})
    assert {name: type(item) for name, item in back.items()} == {
        "dir": fnb.Dir,
        "file": fnb.File,
        "n": int,
    }


def test_a_dataset_is_a_pandas_frame_alone_and_a_handle_in_a_record():
    frame = pd.DataFrame({"a": [1], "b": [2]})
    assert through_bytes([frame], columns=["b"])[0].equals(frame[["b"]])
    handle, _ = through_bytes((frame, 1))
    assert handle.open(pd.DataFrame).all_sync().equals(frame)


def test_columns_need_a_dataset():
    with pytest.raises(fnb.InvalidArgumentError, match="holds no dataset"):
        through_bytes([1], columns=["a"])


def test_a_record_is_a_dict_in_field_order_and_a_map_is_sorted():
    assert list(through_bytes(Point(1)).items()) == [("x", 1), ("tide", "falling")]
    assert list(through_bytes({"b": 1, "c": 1, "a": 1})) == ["a", "b", "c"]


def test_a_directory_in_an_sdks_record_is_recognised():
    assert type(fnb.from_literal(packed({"d": {"path": str(Path.cwd())}}))["d"]) is fnb.Dir


def test_an_error_is_not_a_value():
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"holds an error.*boom"):
        fnb.from_literal(literal('scalar { error { message: "boom" } }'))


@pytest.mark.parametrize(
    "python_type",
    [
        *(int, float, bool, str, type(None), dt.datetime, dt.timedelta, dict),
        *(list[dict[str, int | None]], dt.date | str, tuple[int, str]),
        *(fnb.File, fnb.File["csv"], fnb.Dir, fnb.DataFrame, fnb.FlytePickle),
    ],
    ids=str,
)
def test_guessing_inverts_to_literal_type(python_type):
    assert TypeEngine.guess_python_type(fnb.to_literal_type(python_type)) == python_type


@pytest.mark.parametrize("target", ["flyte", "flytekit"])
@pytest.mark.parametrize(
    "value",
    [
        Tide.EBB,
        Pair(1, "a"),
        Route([Point(1)], {1: 0.5}, dt.datetime(2030, 1, 1), (1, "a")),
        User(name="a", friend=User(name="b")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_guessed_class_reads_the_literal_and_writes_it_again(value, target):
    fnb.configure(target=target)
    guessed = TypeEngine.guess_python_type(fnb.to_literal_type(type(value)))
    stored = fnb.to_literal(value)
    again = fnb.to_literal(fnb.from_literal(stored, guessed), guessed)
    assert fnb.from_literal(again) == fnb.from_literal(stored)


def test_guesses_for_other_types():
    def guess(python_type):
        return TypeEngine.guess_python_type(fnb.to_literal_type(python_type))

    assert (guess(Any), guess(pd.DataFrame)) == (fnb.FlytePickle, fnb.DataFrame)
    with pytest.raises(ValueError, match="no Python type"):
        TypeEngine.guess_python_type(LiteralType())
