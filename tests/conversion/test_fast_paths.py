"""Long containers take short cuts, which must give what member-by-member work gives."""

import datetime as dt
import math
import random
from dataclasses import dataclass, field

import numpy as np
import pytest
from support.sdks import Literal, packed, shown

import flyte_nb as fnb
from flyte_nb.wire import bulk, flattening

THRESHOLDS = sorted({flattening._SHORTEST, flattening._WORTH_NUMPY, bulk._WORTH_NUMPY, bulk._CHUNK})
sizes = pytest.mark.parametrize("size", [n + step for n in THRESHOLDS for step in (-1, 0, 1)])


@dataclass
class Reading:
    n: int
    label: str
    at: dt.datetime | None = None


EDGES = {
    int: [0, 1, -1, 127, 128, 2**14, 2**56, 2**63 - 1, -(2**63)],
    float: [0.0, -0.0, math.nan, math.inf, -math.inf, 5e-324, 0.1],
    bool: [False, True],
    str: ["", "\0", "é", "🌊", *("x" * n for n in (119, 121, 123, 127, 128))],
    Reading: [Reading(0, ""), Reading(-1, "x" * 130), Reading(1, "", dt.datetime(2030, 1, 1))],
}
types = pytest.mark.parametrize("cls", EDGES)


def members(cls, size):
    """Values, and for each the Literal that it makes alone."""
    chosen = random.Random(size).choices(range(len(EDGES[cls])), k=size)
    alone = [fnb.to_literal(value, cls) for value in EDGES[cls]]
    return [EDGES[cls][n] for n in chosen], [alone[n] for n in chosen]


def canonical(literal):
    return literal.SerializeToString(deterministic=True)


def same(a, b):
    return repr(a) == repr(b)


@sizes
@types
def test_a_list(cls, size):
    values, literals = members(cls, size)
    plain = Literal(collection={"literals": literals})
    assert canonical(fnb.to_literal(values, list[cls])) == canonical(plain)
    assert same(fnb.from_literal(plain, list[cls]), values)
    assert cls is Reading or same(fnb.from_literal(plain), values)


@sizes
@types
def test_a_map(cls, size):
    values, literals = members(cls, size)
    keys = ["", "é", "🌊", "\uffff", "k" * 200, *map(str, range(size - 5))]
    plain = Literal(map={"literals": dict(zip(keys, literals, strict=True))})
    value = dict(zip(keys, values, strict=True))
    assert canonical(fnb.to_literal(value, dict[str, cls])) == canonical(plain)
    in_key_order = {key: value[key] for key in sorted(value)}
    assert same(fnb.from_literal(plain, dict[str, cls]), in_key_order)
    assert cls is Reading or same(fnb.from_literal(plain), in_key_order)


@sizes
@pytest.mark.parametrize(("cls", "odd"), [(int, np.int8(3)), (float, 3), (str, np.str_("a"))])
def test_one_member_that_needs_a_hint_keeps_it(cls, odd, size):
    values = [cls()] * (size - 1) + [odd]
    back = fnb.from_literal(fnb.to_literal(values, list[cls]), list[cls])
    assert same(back[:-1], values[:-1])
    assert shown(back[-1]) == shown(odd)


@sizes
@pytest.mark.parametrize(
    ("good", "bad"), [(1, 2**63), (1, True), ("a", "\ud800"), (Reading(1, ""), Reading(2**64, ""))]
)
def test_one_bad_member_is_named(good, bad, size):
    with pytest.raises(fnb.TypeTransformerFailedError, match=rf"^value\[{size - 1}\]"):
        fnb.to_literal([good] * (size - 1) + [bad], list[type(good)])


@sizes
@pytest.mark.parametrize("good", [1, 0.5, Reading(1, "")])
def test_one_stored_member_of_another_type_is_named(good, size):
    cls = type(good)
    items = fnb.to_literal([good] * size)
    items.collection.literals[-1].CopyFrom(fnb.to_literal("a"))
    with pytest.raises(fnb.TypeTransformerFailedError, match=rf"^value\[{size - 1}\]"):
        fnb.from_literal(items, list[cls])
    entries = fnb.to_literal(dict.fromkeys(map(str, range(size)), good))
    entries.map.literals["3"].CopyFrom(fnb.to_literal("a"))
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"^value\['3'\]"):
        fnb.from_literal(entries, dict[str, cls])


@pytest.mark.parametrize("size", [flattening._WORTH_NUMPY - 1, flattening._WORTH_NUMPY])
@pytest.mark.parametrize("odd_key", ["k" * 64, "k" * 65, "1\0", "1 ", "é", "\uffff🌊"])
@pytest.mark.parametrize("cls", [int, float, bool, str])
def test_a_map_with_short_keys(cls, odd_key, size):
    keys = ["", "12345678b", "12345678a", "12345677z", odd_key, *map(str, range(size - 5))]
    value = dict(zip(keys, members(cls, size)[0], strict=True))
    back = fnb.from_literal(fnb.to_literal(value, dict[str, cls]), dict[str, cls])
    assert same(back, {key: value[key] for key in sorted(value)})


@dataclass
class Sample:
    weight: float
    tags: list[str]
    reading: Reading | None = None
    note: str = field(default="", metadata={"alias": "remark"})


@dataclass
class Reordered:
    last: int = field(kw_only=True)
    first: int


@dataclass(init=False)
class Swapped:
    a: int
    b: int

    def __init__(self, b, a):
        self.a, self.b = a, b


USUAL = {"weight": 0.5, "tags": ["a"], "reading": None, "remark": "x"}


@pytest.mark.parametrize("size", [flattening._SHORTEST - 1, flattening._SHORTEST])
@pytest.mark.parametrize(
    ("cls", "usual", "odd"),
    [
        (Sample, USUAL, {**USUAL, "weight": 2, "tags": [], "unknown": 1}),
        (Sample, USUAL, {**USUAL, "reading": {"n": 1, "label": "", "at": "2030-01-01T00:00:00"}}),
        (Sample, USUAL, {"weight": 0.5, "tags": [], "note": "under its name"}),
        (Reordered, {"last": 1, "first": 2}, {"last": 3, "first": 4}),
        (Swapped, {"a": 1, "b": 2}, {"a": 3, "b": 4}),
    ],
)
def test_records_read_by_the_field_as_they_do_alone(cls, usual, odd, size):
    literals = [packed(usual)] * (size - 1) + [packed(odd)]
    back = fnb.from_literal(Literal(collection={"literals": literals}), list[cls])
    assert same(back, [fnb.from_literal(literal, cls) for literal in literals])


@pytest.mark.parametrize(
    ("odd", "place"),
    [({**USUAL, "tags": ["a", 1]}, r"\.tags\[1\]"), ({"tags": []}, ""), ([], ""), (b"\xc1", "")],
)
def test_one_bad_record_among_many_is_named(odd, place):
    literals = Literal(collection={"literals": [packed(USUAL)] * 9 + [packed(odd)]})
    with pytest.raises(fnb.FlyteNbError, match=rf"^value\[9\]{place}: "):
        fnb.from_literal(literals, list[Sample])
