import collections
import dataclasses
import datetime as dt
import functools
import ipaddress
import math
import re
import typing
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field, make_dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar, Generic, Literal, NamedTuple, Optional, TypeVar, Union
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field
from support.samples import Adam, Gear, Sgd, Swapped, Tide
from support.sdks import assert_exact, body_of, packed, through_bytes
from support.sdks import literal as parsed
from typing_extensions import TypedDict

import flyte_nb as fnb
from flyte_nb import LossyConversionWarning, PickleFallbackWarning, TypeTransformerFailedError

T = TypeVar("T")
Json = Union[int, str, None, list["Json"], dict[str, "Json"]]


@dataclass
class Net:
    widths: list[int]
    patience: Optional[int] = 3


@dataclass
class Box(Generic[T]):
    item: T


@dataclass
class Tree:
    children: "list[Tree]"


class Loss(BaseModel):
    best: float = 0.5


class Pair(NamedTuple):
    left: int
    right: str


class Movie(TypedDict, total=False):
    title: str


def in_dataclass(python_type, value):
    return make_dataclass("Record", [("x", python_type)])(value)


def in_model(python_type, value):
    config = ConfigDict(arbitrary_types_allowed=True)
    return pydantic.create_model("Record", __config__=config, x=(python_type, ...))(x=value)


records = pytest.mark.parametrize("record", [in_dataclass, in_model])

FIELDS = [
    *((float, number) for number in (math.nan, -math.inf, -0.0)),
    (Optional[float], math.nan),
    (int, 2**64 - 1),
    (bytes, b"\xff\x00"),
    (bytes, b"text"),
    (bytes | str, "text"),
    (str | bytes, b"text"),
    (Union[int, float, str], "42"),
    (Union[float, int], 1),
    (Union[int, bool], True),
    (Union[dt.datetime, str], "2030-01-01T00:00:00"),
    (Union[str, Tide], Tide.EBB),
    (Union[Adam, Sgd], Sgd(0.5)),
    (list[Union[Adam, Sgd, None]], [Sgd(1.0), None, Adam(1.0)]),
    (Union[list[int], tuple[int, int]], (1, 2)),
    (Union[dict[str, float], Adam], Adam(0.5)),
    (dict[int, str], {1: "a"}),
    (dict[float, bool], {0.5: True}),
    (dict[bool, None], {True: None}),
    (dict[Optional[int], int], {None: 0, 1: 1}),
    (dict[Tide, dt.date], {Tide.EBB: dt.date(2030, 1, 2)}),
    (dict[tuple[int, str], int], {(1, "a"): 2}),
    (dict[str, str], {"path": "/not/a/file"}),
    (dict[str, Any], {"weights": {0: 1.0}, "shape": (1, 2), "n": np.int64(1), "none": None}),
    (dict, {"at": dt.datetime(2030, 1, 1), "raw": b"\xff"}),
    (list, [1, "a", (2,)]),
    (Any, None),
    (tuple[int, ...], (1, 2)),
    (set[str], {"a", "b"}),
    (frozenset[Adam], frozenset([Adam(1.0)])),
    (Sequence[int], (1, 2)),
    (Mapping[str, int], {"a": 1}),
    (collections.deque[int], collections.deque([1])),
    (collections.Counter[str], collections.Counter("aab")),
    (Pair, Pair(1, "a")),
    (Movie, {}),
    (Box[int], Box(1)),
    (Loss, Loss(best=math.inf)),
    (Tree, Tree([Tree([])])),
    (Swapped, Swapped.LEFT),
    (Gear, Gear.NEUTRAL),
    (Literal["a", 1, True, None], True),
    (dt.datetime, dt.datetime(2030, 1, 1)),
    (dt.datetime, dt.datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo"))),
    (dt.datetime, pd.Timestamp("2030-01-01 00:00:00.000000001")),
    (dt.time, dt.time(3, 4, 5, 6, dt.UTC)),
    (dt.timedelta, dt.timedelta(days=-400, microseconds=1)),
    (dt.timedelta, dt.timedelta.max),
    (dt.timedelta, dt.timedelta.min),
    (uuid.UUID, uuid.UUID(int=7)),
    (Decimal, Decimal("1.50")),
    (Fraction, Fraction(1, 3)),
    (Path, Path("a/b")),
    (PurePosixPath, PurePosixPath("a")),
    (ipaddress.IPv4Address, ipaddress.IPv4Address("127.0.0.1")),
    (np.float32, np.float32(0.1)),
]


@records
@pytest.mark.parametrize(("python_type", "value"), FIELDS)
def test_a_field_comes_back_as_it_went_in(record, python_type, value):
    instance = record(python_type, value)
    assert_exact(instance, type(instance))


@pytest.mark.parametrize(
    ("python_type", "value"),
    [
        (float, np.float32(0.1)),
        (float, 1),
        (int, np.int64(1)),
        (bool, np.True_),
        (np.int8, 300),
        (list[float], [np.float64(1), 2.0]),
        (dict[int, int], {np.int64(1): 1}),
    ],
    ids=str,
)
def test_a_dataclass_keeps_what_a_model_would_have_converted(python_type, value):
    instance = in_dataclass(python_type, value)
    assert_exact(instance, type(instance))


@pytest.mark.parametrize(
    ("python_type", "value"),
    [
        (pydantic.HttpUrl, "http://localhost/a"),
        (pydantic.JsonValue, {"a": [1, 1.0, None]}),
        (pydantic.PositiveInt, 1),
        (pydantic.StrictStr, "a"),
        (pydantic.AwareDatetime, dt.datetime(2030, 1, 1, tzinfo=dt.UTC)),
        (pydantic.RootModel[list[int]], [1]),
        (re.Pattern, "a+"),
        (complex, 1j),
        (Annotated[int, pydantic.PlainSerializer(str)], 1),
    ],
    ids=str,
)
def test_pydantics_own_types_come_back(python_type, value):
    instance = in_model(python_type, value)
    assert through_bytes(instance, type(instance)) == instance


def test_an_alias_may_mention_itself():
    @dataclass
    class Reply:
        payload: Json

    assert_exact(Reply({"a": [1, {"b": None}]}), Reply)


def test_an_ordinary_record_is_plain_msgpack_in_field_order():
    assert fnb.to_literal(Net([8])) == packed({"widths": [8], "patience": 3})
    assert through_bytes(Loss(), Loss) == Loss()


@records
def test_stored_data_in_a_record_is_stored_first(record):
    Path("tree").mkdir()
    Path("tree/a.txt").write_text("before")
    frame = pd.DataFrame({"a": [1]})
    python_type = tuple[list[fnb.File], Optional[fnb.Dir], dict[str, pd.DataFrame]]
    instance = record(python_type, ([fnb.File("tree/a.txt")], fnb.Dir("tree"), {"t": frame}))
    stored = fnb.to_literal(instance)
    Path("tree/a.txt").write_text("after")

    for (file,), folder, frames in (
        fnb.from_literal(stored, type(instance)).x,
        fnb.from_literal(stored)["x"],
    ):
        assert Path(file).read_text() == Path(folder, "a.txt").read_text() == "before"
        assert (type(file), type(folder), list(frames)) == (fnb.File, fnb.Dir, ["t"])
    assert fnb.from_literal(stored, type(instance)).x[2]["t"].equals(frame)
    assert instance.x[0][0].path == "tree/a.txt"


@records
def test_a_field_without_a_form_is_pickled_alone(record):
    instance = record(np.ndarray, np.arange(2))
    with pytest.warns(PickleFallbackWarning, match="value.x: pickled"):
        assert_exact(instance, type(instance))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (Net([1, 2.7]), r"value.widths\[1\]: expected int, found float 2.7"),
        (Net([], "3"), "value.patience: expected int, found str"),
        (Net(None), "value.widths: expected list"),
        (Net([2**64]), r"value.widths\[0\]: .*64 bits"),
        (Loss.model_construct(best="low"), "value.best: expected float"),
    ],
)
def test_a_field_of_the_wrong_type_is_refused(value, message):
    with pytest.raises(TypeTransformerFailedError, match=message):
        fnb.to_literal(value)


def test_a_model_that_breaks_its_own_constraint_is_refused():
    instance = in_model(pydantic.PositiveInt, 1)
    instance.x = -1
    with pytest.raises(TypeTransformerFailedError, match=r"value\.x: .*greater than 0"):
        fnb.to_literal(instance)


def test_what_a_declared_class_has_no_field_for_is_told():
    @dataclass
    class Momentum(Sgd):
        beta: float

    class Smoothed(Loss):
        window: int

    annotated = Sgd(0.5)
    annotated.note = "mine"
    for value, python_type, name in [
        ([Momentum(0.5, 0.9)], list[Sgd], "beta"),
        (Smoothed(window=3), Loss, "window"),
        (annotated, Sgd, "note"),
    ]:
        with pytest.warns(LossyConversionWarning, match=f"'{name}'.* left out"):
            fnb.to_literal(value, python_type)


def test_dataclass_options():
    @dataclass(slots=True, frozen=True, kw_only=True)
    class Options:
        kind: ClassVar[str] = "constant"
        batch_size: int = field(metadata={"alias": "batchSize"})
        seen: int = field(init=False, default=0)

    assert body_of(fnb.to_literal(Options(batch_size=2))) == {"batchSize": 2, "seen": 0}
    assert through_bytes(Options(batch_size=2), Options) == Options(batch_size=2)


def test_post_init_does_not_change_a_value_twice():
    @dataclass
    class Doubled:
        n: int
        log: list[str]

        def __post_init__(self):
            self.n *= 2
            self.log.append("built")
            self.derived = "again"

        @functools.cached_property
        def square(self):
            return self.n**2

    value = Doubled(1, [])
    assert value.square == 4
    back = through_bytes(value, Doubled)
    assert (back.n, back.log, back.derived) == (2, ["built"], "again")


def test_a_dataclass_whose_init_wants_something_else_comes_back():
    @dataclass
    class Scaled:
        n: int
        factor: InitVar[int]

        def __post_init__(self, factor):
            self.n *= factor

    @dataclass(init=False)
    class Parsed:
        n: int

        def __init__(self, text):
            self.n = int(text)

    assert_exact(Scaled(2, 3), Scaled)
    assert_exact(Parsed("5"), Parsed)


def test_model_options():
    class Options(BaseModel):
        model_config = ConfigDict(extra="allow", strict=True, use_enum_values=True)
        batch_size: int = Field(32, alias="batchSize")
        gear: Gear

    value = Options(batchSize=256, gear=Gear.NEUTRAL, more=(1, 2))
    assert body_of(fnb.to_literal(value)) == {"batchSize": 256, "gear": 0, "more": [1, 2]}
    assert_exact(value, Options)
    assert fnb.from_literal(packed({"batch_size": 8, "gear": 0}), Options).batch_size == 8


def test_what_a_model_never_validated_is_not_converted_on_reading():
    class Training(BaseModel):
        rate: float = 1
        losses: list[float] = Field(default_factory=list)

    value = Training()
    value.losses.append(np.float32(0.1))
    assert_exact(value, Training)


def test_a_deques_bound_is_told():
    with pytest.warns(LossyConversionWarning, match="maxlen"):
        fnb.to_literal(in_dataclass(collections.deque[int], collections.deque(maxlen=2)))


def test_generic_and_discriminated_models():
    class Cat(BaseModel):
        kind: Literal["cat"] = "cat"

    class Dog(BaseModel):
        kind: Literal["dog"] = "dog"

    class Home(BaseModel, Generic[T]):
        pet: Cat | Dog = Field(discriminator="kind")
        number: T

    assert_exact(Home[int](pet=Dog(), number=1), Home[int])
    assert fnb.from_literal(packed({"pet": {"kind": "dog"}, "number": 1}), Home[int]).pet == Dog()


def test_what_a_models_own_code_changes_is_told():
    class Doubling(BaseModel):
        n: Annotated[int, pydantic.AfterValidator(lambda n: 2 * n)]

    class Hiding(BaseModel):
        n: int = Field(0, exclude=True)

    class Private(BaseModel):
        _n: int = 0

    class Counting(BaseModel):
        n: int

        def model_post_init(self, context):
            self.n += 1

    private = Private()
    private._n = 1
    secret = in_model(pydantic.SecretStr, "key")
    for value in (Doubling(n=1), Hiding(n=1), Counting(n=1), private, secret):
        with pytest.warns(
            LossyConversionWarning, match=r"will come back (as|changed)|private attributes"
        ):
            fnb.to_literal(value)


def test_reading_fills_defaults_and_skips_unknown_fields():
    assert fnb.from_literal(packed({"widths": [], "retired": 1}), Net) == Net([], 3)


def test_the_legacy_struct_is_read_with_its_integers_restored():
    stored = parsed("")
    stored.scalar.generic.update({"widths": [8], "patience": 2})
    assert repr(fnb.from_literal(stored, Net)) == "Net(widths=[8], patience=2)"
    assert repr(fnb.from_literal(stored, dict)) == "{'patience': 2.0, 'widths': [8.0]}"
    stored.scalar.generic.Clear()
    stored.scalar.generic.update({"2030": 1})
    assert repr(fnb.from_literal(stored, dict[int, int])) == "{2030: 1}"
    assert fnb.from_literal(stored, Loss) == Loss()


def test_hints_are_ignored_once_another_tool_has_changed_the_record():
    stored = fnb.to_literal({"shape": (1, 2)}, dict)
    stored.scalar.CopyFrom(packed({"shape": [3]}).scalar)
    assert fnb.from_literal(stored, dict) == {"shape": [3]}


def test_an_annotation_that_cannot_be_resolved_is_named():
    with pytest.raises(TypeTransformerFailedError, match="Nowhere"):
        fnb.to_literal(in_dataclass("Nowhere", 1))


@pytest.mark.parametrize("choice", [Tide.EBB, "falling", Gear.HIGH, 2])
def test_a_choice_is_told_from_one_that_is_spelled_alike(choice):
    choices = typing.Literal[Tide.EBB, "falling", 2, Gear.HIGH]
    cls = dataclasses.make_dataclass("Pick", [("one", choices), ("other", float | choices)])
    assert_exact(cls(choice, choice), cls)


@pytest.mark.parametrize(
    ("field_type", "before", "after"),
    [
        (list[str] | tuple[str], ["a"], ("b",)),
        (list[int] | set[int] | tuple[int, ...], [1], (2,)),
        (typing.Sequence[str] | tuple[int], ["a"], ("b",)),
        (str | dt.date, "", dt.date(2030, 6, 1)),
        (str | Tide, "", Tide.EBB),
    ],
)
def test_an_edit_without_the_type_chooses_the_variant_by_its_class(field_type, before, after):
    cls = dataclasses.make_dataclass("Holder", [("item", field_type)])
    saved = fnb.save("inputs.pb", {"holder": cls(before)})
    assert saved.replace("holder.item", after).value("holder", cls) == cls(after)
    assert_exact(cls(after), cls)


@dataclass
class Haul:
    boat: int
    kg: float
    nets: list[str]


class HaulModel(BaseModel):
    boat: int
    kg: float = 1
    nets: list[str]


@pytest.mark.parametrize("cls", [Haul, HaulModel])
@pytest.mark.parametrize("odd", [{}, {"kg": 2}, {"nets": ("a",)}, {"boat": 2**70}, {"boat": "7"}])
def test_many_records_are_written_and_read_as_each_alone_is(cls, odd):
    hauls = [cls(boat=n, kg=n / 7, nets=["a"] * (n % 3)) for n in range(40)]
    vars(hauls[33]).update(odd)
    try:
        alone = [fnb.to_literal(haul, cls) for haul in hauls]
    except fnb.TypeTransformerFailedError:
        with pytest.raises(fnb.TypeTransformerFailedError, match=r"^value\[33\]\."):
            fnb.to_literal(hauls, list[cls])
        return
    literal = fnb.to_literal(hauls, list[cls])
    assert list(literal.collection.literals) == alone
    assert repr(fnb.from_literal(literal, list[cls])) == repr(
        [fnb.from_literal(x, cls) for x in alone]
    )
