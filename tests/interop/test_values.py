"""Values cross in both directions, and their types are the SDK's."""

import dataclasses
import datetime as dt
import enum
import math
import uuid
from collections import OrderedDict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, Optional, Union

import numpy as np
import pydantic
import pytest
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct, Value
from hypothesis import given
from hypothesis import strategies as st
from support.sdks import SDKS, Ours, shown
from typing_extensions import NotRequired, TypedDict

import flyte_nb as fnb

MOMENT = dt.datetime(2030, 6, 1, 12, 0, 0, 5, dt.UTC)


class Tide(enum.Enum):
    EBB = "falling"
    FLOOD = "rising"


class Gear(enum.IntEnum):
    LOW = 1


@dataclass
class Buoy:
    depth: int
    name: str = "b"
    tide: Tide = Tide.EBB
    drift: Optional[float] = None
    seen: list[str] = field(default_factory=list)


@dataclass
class Survey:
    first: Buoy
    by_id: dict[int, Buoy]
    gear: Gear
    at: dt.datetime
    on: dt.date
    took: dt.timedelta
    raw: bytes
    best: float
    size: tuple[int, str]
    tags: set[str]
    key: uuid.UUID
    cost: Decimal
    level: Union[int, str]
    extra: dict
    mode: Literal["a", "b"]
    since: dt.date = dt.date(2030, 1, 1)
    grid: tuple[int, int] = (1, 2)


@dataclass
class Tree:
    children: "list[Tree]"


class Crew(pydantic.BaseModel):
    size: int = 2


class Voyage(pydantic.BaseModel):
    crew: Crew
    tide: Tide
    tides: list[Tide]
    by_year: dict[int, float]
    at: dt.datetime
    on: dt.date
    took: dt.timedelta
    note: bytes
    size: tuple[int, str]
    key: uuid.UUID
    cost: Decimal
    relief: Optional[Crew] = None


class Pair(NamedTuple):
    left_side: int
    right: str = "r"


class Leg(NamedTuple):
    buoy: Buoy
    crew: Optional[Crew]
    tide: Tide
    marks: dict[str, dt.timedelta]


class Movie(TypedDict):
    title: str
    year: NotRequired[int]


SURVEY = Survey(
    Buoy(1),
    {7: Buoy(2, drift=0.5)},
    Gear.LOW,
    MOMENT.replace(tzinfo=None),
    MOMENT.date(),
    dt.timedelta(seconds=90.5),
    b"\xff",
    math.nan,
    (1, "a"),
    {"t"},
    uuid.UUID(int=7),
    Decimal("1.50"),
    "1",
    {"k": [1]},
    "b",
)
VOYAGE = Voyage(
    crew=Crew(),
    tide=Tide.EBB,
    tides=[Tide.FLOOD],
    by_year={2030: 1.0},
    at=MOMENT,
    on=MOMENT.date(),
    took=dt.timedelta(days=-400, seconds=90.5),
    note=b"text",
    size=(1, "a"),
    key=uuid.UUID(int=7),
    cost=Decimal("1.50"),
)

BOTH = [
    (int, -(2**63)),
    (float, -0.0),
    (float, math.nan),
    (bool, False),
    (str, "nul\0 ☃"),
    (type(None), None),
    (dt.datetime, MOMENT.replace(year=1931)),
    (dt.date, MOMENT.date()),
    (dt.timedelta, dt.timedelta(seconds=-1.5)),
    (bytes, b"\xff"),
    (list[list[int]], [[1], []]),
    (dict[str, float], {"": 1.5}),
    (dict[str, Any], {"a": 1, "b": {2}}),
    (dict[int, str], {-1: "a"}),
    (dict[dt.date, Tide], {MOMENT.date(): Tide.EBB}),
    (dict, {"n": 1, "f": 1.0, "b": b"\xff", "l": [None]}),
    (Annotated[dict, OrderedDict(allow_pickle=True)], {"f": len}),
    (set[int], {1}),
    (Optional[bool], None),
    (Optional[list[int]], None),
    (Optional[dt.date], MOMENT.date()),
    (Optional[dict], {"a": 1}),
    (Optional[Tide], Tide.EBB),
    (Optional[Buoy], Buoy(1)),
    (Optional[Crew], Crew()),
    (Optional[Decimal], Decimal(1)),
    (Optional[bytes], b"\xff"),
    (Optional[np.ndarray], np.arange(2)),
    (Optional[Literal["a", "b"]], "a"),
    (list[Union[int, float, str, dt.timedelta]], [1, 1.0, "1", dt.timedelta(1)]),
    (Union[list[int], dict[str, int]], {"a": 1}),
    (Tide, Tide.FLOOD),
    (Literal["low", "high"], "high"),
    (list[Literal["low", "high"]], ["high"]),
    (Literal[1, 2], 2),
    (Buoy, Buoy(1)),
    (Survey, SURVEY),
    (Voyage, VOYAGE),
    (Struct, Struct(fields={"a": Value(number_value=1)})),
    (Any, {1}),
    (Any, "x" * 20_000),
    (Decimal, Decimal("1.50")),
    (np.ndarray, np.eye(2, dtype="float32")),
]
FLYTE_ONLY = [
    (Gear, Gear.LOW),
    (list, [1, "a"]),
    (tuple[int, str], (1, "a")),
    (tuple[int, ...], (1, 2)),
    (tuple[tuple[int, float], list[dt.date]], ((1, 0.5), [MOMENT.date()])),
    (tuple[dict, dict[int, str], Decimal, Literal["a", "b"]], ({}, {1: "a"}, Decimal(1), "a")),
    (Tree, Tree([Tree([])])),
    (Pair, Pair(1)),
    (Leg, Leg(Buoy(1), Crew(), Tide.EBB, {"a": dt.timedelta(1)})),
    (Movie, {"title": "Up"}),
    (Movie, {"title": "Up", "year": 2009}),
    (Optional[tuple[int, str]], (1, "a")),
    (Optional[Pair], Pair(1)),
    (Optional[Movie], {"title": "Up"}),
]
CASES = [
    pytest.param(name, *case, id=f"{name}-{str(case[0])[:60]}")
    for name, cases in (("flyte", BOTH + FLYTE_ONLY), ("flytekit", BOTH))
    for case in cases
]
cases = pytest.mark.parametrize(("sdk", "python_type", "value"), CASES, indirect=["sdk"])


@cases
def test_a_value_crosses(engines, python_type, value):
    writer, reader = engines
    assert shown(reader.read(writer.write(value, python_type), python_type)) == shown(value)


@cases
def test_the_type_is_the_sdks(sdk, ours, python_type, value):
    found, expected = (MessageToDict(engine.literal_type(python_type)) for engine in (ours, sdk))
    found.get("structure", {}).get("dataclassType", {}).pop("gear", None)  # flytekit has no IntEnum
    assert found == expected


@pytest.mark.parametrize(
    ("python_type", "value"),
    [
        (list[Optional[int]], [1, None]),
        (dt.datetime, MOMENT),
        (Tide, Tide.EBB),
        (Buoy, Buoy(1)),
        (Survey, SURVEY),
        (Crew, Crew()),
        (dict, {"a": [1]}),
    ],
    ids=lambda argument: str(argument)[:20],
)
def test_an_ordinary_literal_has_the_sdks_bytes(sdk, ours, python_type, value):
    assert ours.write(value, python_type) == sdk.write(value, python_type)


@pytest.mark.parametrize(
    ("python_type", "value", "seen"),
    [
        (dt.datetime, MOMENT.replace(tzinfo=None), MOMENT),
        (list[float], [1, np.float32(0.5)], [1.0, 0.5]),
        (
            dict,
            {"t": (1, 2), "on": MOMENT.date(), "n": np.int8(1)},
            {"t": [1, 2], "on": "2030-06-01", "n": 1},
        ),
        (dict, {(0, 1): 2}, {'{"$tuple": [0, 1]}': 2}),
        (Buoy, Buoy(np.int8(1), drift=2), Buoy(1, drift=2.0)),
    ],
)
def test_an_sdk_ignores_hints(sdk, ours, python_type, value, seen):
    assert sdk.read(ours.write(value, python_type), python_type) == seen


def test_an_sdk_reads_models_that_it_could_not_have_written(sdk, ours):
    class Training(pydantic.BaseModel):
        best: float
        batch_size: int = pydantic.Field(32, alias="batchSize")

    value = Training(best=math.inf, batchSize=256)
    assert sdk.read(ours.write(value, Training), Training) == value
    assert ours.read(sdk.write(Training(best=1, batchSize=8), Training), Training).batch_size == 8


@pytest.mark.parametrize("sdk", ["flytekit"], indirect=True)
@pytest.mark.parametrize("value", [Buoy(1), Crew(size=3), {"a": 1.5}], ids=str)
def test_the_legacy_struct_is_read(sdk, ours, value, monkeypatch):
    monkeypatch.setenv("FLYTE_USE_OLD_DC_FORMAT", "true")
    assert shown(ours.read(sdk.write(value, type(value)), type(value))) == shown(value)


@pytest.mark.parametrize("value", [Buoy(1), VOYAGE, SURVEY], ids=type)
def test_a_class_guessed_from_an_sdks_type_reads_its_literal(sdk, ours, value):
    guessed = fnb.TypeEngine.guess_python_type(sdk.literal_type(type(value)))
    assert vars(ours.read(sdk.write(value, type(value)), guessed)).keys() == vars(value).keys()


# Generated types keep to what both SDKs round-trip themselves.
LEAVES = st.sampled_from(
    [
        (int, st.integers(-(2**63), 2**63 - 1)),
        (float, st.floats()),
        (bool, st.booleans()),
        (str, st.text(max_size=5)),
        (dt.datetime, st.datetimes(timezones=st.just(dt.UTC)).map(lambda at: at.replace(fold=0))),
        (dt.date, st.dates()),
        (dt.timedelta, st.timedeltas(dt.timedelta(-9999), dt.timedelta(9999))),
        (Tide, st.sampled_from(Tide)),
    ]
)


def record_of(first, second):
    cls = dataclasses.make_dataclass(
        f"Record{uuid.uuid4().hex}", [("a", first[0]), ("b", second[0])]
    )
    cls.__module__ = __name__
    return cls, st.builds(cls, first[1], second[1])


def containers(inner):
    return st.one_of(
        inner.map(lambda item: (list[item[0]], st.lists(item[1], max_size=2))),
        inner.map(
            lambda item: (
                dict[str, item[0]],
                st.dictionaries(st.text(max_size=2), item[1], max_size=2),
            )
        ),
        inner.map(lambda item: (Optional[item[0]], st.none() | item[1])),
        st.builds(record_of, inner, inner),
    )


@pytest.mark.parametrize("name", SDKS)
@given(st.recursive(LEAVES, containers, max_leaves=5), st.data())
def test_any_value_of_any_nested_type_crosses(name, typed, data):
    sdk, ours, python_type, value = SDKS[name](), Ours(name), typed[0], data.draw(typed[1])
    assert shown(ours.read(sdk.write(value, python_type), python_type)) == shown(value)
    assert shown(sdk.read(ours.write(value, python_type), python_type)) == shown(value)
    if name == "flyte":
        assert ours.literal_type(python_type) == sdk.literal_type(python_type)
