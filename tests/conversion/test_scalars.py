import datetime as dt
import enum
import math
from typing import Annotated, Final, Literal, NewType
from zoneinfo import ZoneInfo

import dateutil.tz
import numpy as np
import pandas as pd
import pytest
from support.samples import Gear, Swapped, Tide
from support.sdks import assert_exact, literal, packed, through_bytes

import flyte_nb as fnb
from flyte_nb import LossyConversionWarning, TypeTransformerFailedError

OSLO = ZoneInfo("Europe/Oslo")
NOON = dt.datetime(2030, 6, 1, 12)


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Planet(enum.Enum):
    EARTH = (5.97e24, 6.37e6)


class Metres(float):
    pass


@pytest.mark.parametrize(
    ("value", "primitive"),
    [
        (0, "integer: 0"),
        (-(2**63), "integer: -9223372036854775808"),
        (0.1, "float_value: 0.1"),
        (False, "boolean: false"),
        ("", 'string_value: ""'),
        (dt.datetime(1969, 12, 31, 23, 59, 59, 5, dt.UTC), "datetime { seconds: -1 nanos: 5000 }"),
        (dt.date(1970, 1, 2), "datetime { seconds: 86400 }"),
        (dt.date(1970, 1, 1), "datetime {}"),
        (dt.timedelta(seconds=-1.5), "duration { seconds: -1 nanos: -500000000 }"),
        (dt.timedelta(0), "duration {}"),
    ],
)
def test_an_ordinary_scalar_is_a_plain_primitive_without_hints(value, primitive):
    assert fnb.to_literal(value) == literal(f"scalar {{ primitive {{ {primitive} }} }}")
    assert_exact(value, type(value))


@pytest.mark.parametrize(
    ("value", "python_type"),
    [
        (None, type(None)),
        (2**63 - 1, int),
        *((number, float) for number in (math.nan, -math.inf, -0.0, 5e-324)),
        ("nul\0 ☃ \U0001f600", str),
        (3, float),
        (np.int8(3), int),
        (np.uint64(2**63 - 1), int),
        (np.int64(3), float),
        (np.float32(0.1), float),
        (np.float32("nan"), float),
        (np.float16(0.1), np.float16),
        (np.True_, bool),
        (np.str_("a"), str),
        (0.1, np.float32),
        (300, np.int8),
        (Metres(2.5), Metres),
        (7, NewType("UserId", int)),
        (7, Annotated[int, ["unhashable"]]),
        (7, Final[int]),
        (NOON, dt.datetime),
        (NOON.replace(tzinfo=OSLO), dt.datetime),
        (dt.datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=OSLO), dt.datetime),
        (NOON.replace(tzinfo=dt.timezone(dt.timedelta(hours=-3, minutes=-30))), dt.datetime),
        (NOON.replace(tzinfo=dt.UTC), pd.Timestamp),
        (dt.datetime.min, dt.datetime),
        (dt.datetime.max, dt.datetime),
        (dt.date.min, dt.date),
        (dt.timedelta.min, dt.timedelta),
        (dt.timedelta.max, dt.timedelta),
        (pd.Timestamp("2030-01-01 00:00:00.123456789"), dt.datetime),
        (pd.Timestamp("2030-01-01", tz="UTC"), dt.datetime),
        (pd.Timestamp("2030-01-01", tz=OSLO), pd.Timestamp),
        (pd.Timedelta(-1), dt.timedelta),
        (pd.Timedelta("1 day"), pd.Timedelta),
    ],
    ids=repr,
)
def test_a_scalar_comes_back_as_it_went_in(value, python_type):
    assert_exact(value, python_type)


def test_a_timestamp_keeps_its_unit():
    assert through_bytes(pd.Timestamp("2030-01-01").as_unit("s"), dt.datetime).unit == "s"


def test_a_naive_datetime_is_stored_as_utc():
    stored = fnb.to_literal(NOON).scalar
    assert stored == fnb.to_literal(NOON.replace(tzinfo=dt.UTC)).scalar


def test_a_zone_of_another_library_comes_back_as_zoneinfo():
    back = through_bytes(NOON.replace(tzinfo=dateutil.tz.gettz("Europe/Oslo")))
    assert (back.hour, back.tzinfo) == (12, OSLO)


def test_a_zone_without_a_name_is_told():
    rules = dateutil.tz.tzstr("CET-1CEST")
    with pytest.warns(LossyConversionWarning, match="has no name"):
        assert through_bytes(NOON.replace(tzinfo=rules)) == NOON.replace(tzinfo=rules)


@pytest.mark.parametrize(
    ("value", "python_type"),
    [(Metres(2), float), (Gear.HIGH, int), (type("Day", (dt.date,), {})(2030, 1, 1), dt.date)],
)
def test_an_undeclared_subclass_is_told(value, python_type):
    with pytest.warns(LossyConversionWarning, match="will come back as a plain"):
        assert through_bytes(value, python_type) == value


@pytest.mark.parametrize(
    ("value", "python_type", "message"),
    [
        (2**63, int, "fits in 64 bits"),
        (-(2**63) - 1, int, "fits in 64 bits"),
        pytest.param(10**5000, int, "an int of 16610 bits", id="huge"),
        (np.uint64(2**63), int, "fits in 64 bits"),
        (2**53 + 1, float, "holds exactly"),
        (2.7, int, "expected int, found float 2.7"),
        (True, int, "expected int, found bool True"),
        (1, bool, "expected bool"),
        ("1", int, "expected int, found str '1'"),
        (None, str, "expected str, found None"),
        ("\ud800", str, "lone surrogates"),
        (NOON, dt.date, "expected date"),
        (NOON.date(), dt.datetime, "expected datetime"),
        (pd.NaT, dt.datetime, "expected datetime"),
        (dt.datetime.min.replace(tzinfo=OSLO), dt.datetime, "years 1 to 9999"),
        ("rising", Tide, "expected Tide"),
        (Access(8), Access, "named flags"),
        (Access(9), Access, "named flags"),
        ("mid", Literal["low", "high"], "one of 'low', 'high'"),
        (1, "int", "pass the type itself"),
        (1, 5, "expected a type"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(value, python_type, message):
    with pytest.raises(TypeTransformerFailedError, match=message):
        fnb.to_literal(value, python_type)


def test_numbers_are_read_as_each_other_when_nothing_is_lost():
    assert repr(fnb.from_literal(fnb.to_literal(2.0), int)) == "2"
    assert repr(fnb.from_literal(fnb.to_literal(2), float)) == "2.0"


@pytest.mark.parametrize(
    ("body", "python_type", "expected"),
    [
        (5, int, 5),
        (None, type(None), None),
        (None, int | None, None),
        ("2030-06-01T12:00:00", dt.datetime, NOON),
        ([1, 2], list[int], [1, 2]),
        ({"a": 1}, dict[str, int], {"a": 1}),
        ("rising", Tide, Tide.FLOOD),
        ("low", Literal["low", "high"], "low"),
    ],
)
def test_one_field_of_a_record_arrives_as_msgpack(body, python_type, expected):
    assert fnb.from_literal(packed(body), python_type) == expected


def test_a_hint_is_ignored_once_another_tool_has_changed_the_value():
    stored = fnb.to_literal(NOON)
    stored.scalar.primitive.datetime.seconds += 3600
    assert fnb.from_literal(stored, dt.datetime) == NOON.replace(hour=13, tzinfo=dt.UTC)


def test_nanoseconds_of_another_writer_are_kept():
    stored = literal("scalar { primitive { datetime { seconds: 1 nanos: 5 } } }")
    assert fnb.from_literal(stored, dt.datetime).nanosecond == 5


@pytest.mark.parametrize("writer", ["flyte", "flytekit"])
@pytest.mark.parametrize("reader", ["flyte", "flytekit"])
@pytest.mark.parametrize(
    "member",
    [Tide.EBB, Swapped.LEFT, Gear.NEUTRAL, Access(0), Access.READ | Access.WRITE, Planet.EARTH],
    ids=repr,
)
def test_an_enum_is_read_whatever_the_target(member, writer, reader):
    fnb.configure(target=writer)
    stored = fnb.to_literal(member)
    fnb.configure(target=reader)
    assert fnb.from_literal(stored, type(member)) is member


@pytest.mark.parametrize(("target", "text"), [("flyte", "EBB"), ("flytekit", "falling")])
def test_the_target_spells_an_enum(target, text):
    fnb.configure(target=target)
    assert fnb.to_literal(Tide.EBB) == fnb.to_literal(text)
    assert fnb.to_literal_type(Tide).enum_type.values[0] == text


def test_an_unknown_member_suggests_the_nearest():
    with pytest.raises(TypeTransformerFailedError, match="did you mean 'FLOOD'"):
        fnb.from_literal(fnb.to_literal("FLOD"), Tide)


def test_a_choice_is_checked_on_reading():
    assert through_bytes("low", Literal["low", "high"]) == "low"
    with pytest.raises(TypeTransformerFailedError, match="one of 'low', 'high'"):
        fnb.from_literal(fnb.to_literal("mid"), Literal["low", "high"])
