"""Wrong shapes, damaged bytes, limits and cycles."""

import datetime as dt
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import pandas as pd
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sdks import literal, packed

import flyte_nb as fnb
from flyte_nb import TypeTransformerFailedError, UnreadableDataError, limits
from flyte_nb.conversion.inference import infer_type


@dataclass
class Point:
    x: int


@dataclass
class Chain:
    next: "Optional[Chain]" = None


@dataclass
class Tree:
    branches: "dict[str, list[Optional[Tree]]]"


class Model(pydantic.BaseModel):
    x: int


SAMPLES = {
    int: 5,
    float: 2.7,
    bool: False,
    str: "",
    type(None): None,
    dt.datetime: dt.datetime(2030, 1, 1, 12),
    dt.timedelta: dt.timedelta(0),
    list[int]: [0],
    list[str]: [""],
    dict[str, bool]: {"a": False},
    dict[str, str]: {"a": ""},
    Point: Point(1),
    tuple[int, int]: (1, 2),
}
NEVER_WRITTEN = [dt.date, bytes, fnb.File, fnb.Dir, pd.DataFrame, list[list[int]]]


@pytest.mark.parametrize("declared", [*SAMPLES, *NEVER_WRITTEN], ids=str)
def test_a_literal_of_any_other_shape_is_an_error(declared):
    others = [
        fnb.to_literal(v, t)
        for t, v in SAMPLES.items()
        if t != declared and (t, declared) != (int, float)
    ]
    for stored in [*others, literal(""), literal("scalar { primitive {} }")]:
        with pytest.raises(fnb.FlyteNbError, match=r"expected|needs a field|holds no value"):
            fnb.from_literal(stored, declared)


@pytest.mark.parametrize(
    ("stored", "declared", "message"),
    [
        (fnb.to_literal(5), list[int], r"value: expected list\[int\], found int 5"),
        (fnb.to_literal([1, "a"]), list[int], r"value\[1\]: expected int, found str 'a'"),
        (fnb.to_literal([1, "a"]), list[int | None], r"value\[1\]: expected int \| None"),
        (fnb.to_literal(2**53 + 1), float, "expected float"),
        (packed({"x": 2.7}), Point, "value.x: expected int, found float 2.7"),
        (packed({"x": "1"}), Model, "value.x: expected int, found str"),
        (packed({}), Point, "needs a field 'x'"),
        (packed([1]), Model, "expected Model"),
        ("inputs.pb", int, "expected a Literal.*use load"),
    ],
)
def test_the_error_says_where_what_was_expected_and_what_was_found(stored, declared, message):
    with pytest.raises(TypeTransformerFailedError, match=message):
        fnb.from_literal(stored, declared)


def test_an_error_is_also_the_built_in_ones_and_crosses_processes():
    with pytest.raises(fnb.FlyteNbError) as caught:
        fnb.to_literal(["a"], list[int])
    assert isinstance(caught.value, TypeError)
    assert isinstance(caught.value, ValueError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("declared", [None, Point, dict])
@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x81\xa1x",
        b"\x81\xa1x\x01\x01",
        b"\xc1",
        b"\x81\xa1x\xd4\x01\x00",
        b"\x81\x90\x01",
        b"\xdd\xff\xff\xff\xff",
        b"\x91" * 5000,
        b"\x81\xa1\xff\x01",
    ],
    ids=[
        "empty",
        "cut",
        "trailing",
        "reserved",
        "extension",
        "list key",
        "huge",
        "deep",
        "not text",
    ],
)
def test_bad_msgpack_is_an_error(data, declared):
    with pytest.raises(UnreadableDataError, match="not valid msgpack"):
        fnb.from_literal(packed(data), declared)


@given(st.binary(max_size=30), st.sampled_from([None, Point, Model, dict, list[int], Tree]))
def test_garbage_in_a_record_raises_only_our_errors(data, declared):
    try:
        fnb.from_literal(packed(data), declared)
    except fnb.FlyteNbError:
        return


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"v":2}', "version 2.*upgrade"),
        ('{"v":1,"value":{"$os.system":"true"}}', "damaged hint"),
        ('{"v":1,"value":{"$UUID":5}}', "damaged hint"),
        ('{"v":1,"value":{"$datetime":["2030-01-01","Europe",0]}}', "damaged hint"),
    ],
)
def test_damaged_hints_are_an_error(hints, message):
    stored = fnb.to_literal(1)
    stored.metadata["flyte_nb"] = hints
    with pytest.raises(UnreadableDataError, match=message):
        fnb.from_literal(stored, int)


def test_a_time_out_of_range_is_an_error():
    with pytest.raises(UnreadableDataError, match="out of range"):
        fnb.from_literal(literal("scalar { primitive { datetime { seconds: 999999999999 } } }"))


def nested(wrap, depth, value=1):
    for _ in range(depth):
        value = wrap(value)
    return value


NESTINGS = {
    "list": (lambda inner: [inner], 1),
    "map": (lambda inner: {"k": inner}, 1),
    "union": (lambda inner: [inner, None], 1),
    "tuple": (lambda inner: (inner,), 1),
    "bare dict": (lambda inner: {1: inner}, 1),
    "dataclass": (Chain, None),
    "dataclass in containers": (lambda inner: Tree({"k": [inner]}), None),
}


@pytest.mark.parametrize(("wrap", "core"), NESTINGS.values(), ids=NESTINGS)
def test_whatever_depth_is_written_can_be_read(wrap, core):
    for depth in (12, 15, 16, 30, 31, 33, 50, 70, 99, 100, 101, 2000):
        value = nested(wrap, depth, core)
        try:
            fnb.save("deep.pb", {"x": value})
        except TypeTransformerFailedError as error:
            refusal = str(error)
            break
        fnb.load("deep.pb").value("x")
        assert fnb.load("deep.pb").value("x", infer_type(value)) == value
    assert depth > 12
    assert "nested too deeply" in refusal


def test_the_stated_depth_of_maps_is_the_real_one():
    wrap, _ = NESTINGS["map"]
    fnb.to_literal(nested(wrap, limits.CONTAINER_DEPTH))
    with pytest.raises(TypeTransformerFailedError, match=f"limit is {limits.CONTAINER_DEPTH}"):
        fnb.to_literal(nested(wrap, limits.CONTAINER_DEPTH + 1))


def cycles():
    items, mapping, chain = [], {}, Chain()
    items += [items, items]
    mapping.update(a=mapping, b=mapping)
    chain.next = chain
    return [
        (items, None),
        (mapping, None),
        (mapping, dict),
        (chain, Chain),
        ({1: items}, dict[int, Any]),
    ]


@pytest.mark.parametrize("case", range(len(cycles())))
def test_a_cyclic_value_is_refused_in_a_short_message(case):
    with pytest.raises(TypeTransformerFailedError, match="cyclic") as caught:
        fnb.to_literal(*cycles()[case])
    assert len(str(caught.value)) < 400


def stub(name):
    return literal(f'offloaded_metadata {{ uri: "{Path(name).absolute()}" }}')


def test_offload_chains_have_a_limit():
    Path("0").write_bytes(fnb.to_literal(1).SerializeToString())
    for link in range(limits.OFFLOAD_CHAIN):
        Path(str(link + 1)).write_bytes(stub(str(link)).SerializeToString())
    assert fnb.from_literal(stub(str(limits.OFFLOAD_CHAIN - 1)), int) == 1
    with pytest.raises(UnreadableDataError, match="chain longer than"):
        fnb.from_literal(stub(str(limits.OFFLOAD_CHAIN)), int)


def test_an_offloaded_list_that_holds_itself_is_refused():
    holder = literal("")
    holder.collection.literals.extend([stub("loop"), stub("loop")])
    Path("loop").write_bytes(holder.SerializeToString())
    with pytest.raises(fnb.FlyteNbError, match=r"cyclic|loop"):
        fnb.from_literal(stub("loop"))
    with pytest.raises(fnb.FlyteNbError, match="loop"):
        fnb.save("copy.pb", {"x": stub("loop")}, copy_data=True)


@pytest.mark.parametrize("kept", [0, -1])
def test_an_offloaded_literal_that_was_cut_short_is_an_error(kept):
    Path("cut").write_bytes(fnb.to_literal([1, 2]).SerializeToString()[:kept])
    with pytest.raises(UnreadableDataError, match="not a whole Literal"):
        fnb.from_literal(stub("cut"), list[int])


def test_files_have_a_limit_in_both_directions(monkeypatch):
    fnb.save("big.pb", {"x": "x" * 2000})
    monkeypatch.setattr(limits, "LITERAL_FILE_BYTES", 1000)
    with pytest.raises(UnreadableDataError, match="the limit is"):
        fnb.load("big.pb")
    with pytest.raises(TypeTransformerFailedError, match="limit"):
        fnb.save("other.pb", {"x": "x" * 2000})
    assert not Path("other.pb").exists()
