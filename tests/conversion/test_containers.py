import collections
import datetime as dt
import math
from dataclasses import make_dataclass
from pathlib import Path
from typing import Dict, List, NamedTuple, NotRequired, Optional, TypedDict, Union

import numpy as np
import pandas as pd
import pytest
from flyteidl2.core.execution_pb2 import ContainerError
from google.protobuf.struct_pb2 import ListValue, Struct, Value
from support.samples import Adam, Sgd
from support.sdks import assert_exact, body_of, literal, packed, through_bytes

import flyte_nb as fnb
from flyte_nb import LossyConversionWarning, TypeTransformerFailedError


class Pair(NamedTuple):
    left: int
    right: str = "r"


class Movie(TypedDict):
    title: str
    year: "NotRequired[int]"


@pytest.mark.parametrize(
    ("value", "python_type"),
    [
        ([], list[int]),
        ([[1], []], List[List[int]]),
        ([0, np.int8(1), 2] * 5, list[int]),
        ([1, 2.0] * 5, list[float]),
        ([dt.datetime(2030, 1, 1)], list[dt.datetime]),
        ({}, dict[str, int]),
        ({"": 0.0, "b": math.nan, "c": 3}, Dict[str, float]),
        ({1: "a", -2: "b"}, dict[int, str]),
        ({True: 1}, dict[bool, int]),
        ({dt.date(2030, 1, 1): [1.5]}, dict[dt.date, list[float]]),
        ({(0, 1): 0.5}, dict[tuple[int, int], float]),
        ({1: 1, "1": 2}, dict[int | str, int]),
        ({None: b"\xff", 1.5: (1, {2}), (1, "a"): dt.time(3), frozenset([1]): 1j}, dict),
        ({"auc": np.float32(0.5), "at": pd.Timestamp("2030"), "v": np.arange(3), "n": pd.NA}, dict),
        ({"path": "/not/a/file"}, dict),
        ({"in": collections.OrderedDict(uri="s3://b/k", format="csv")}, dict),
        (collections.OrderedDict(b=1, a=2), dict),
        ((1, "a"), tuple[int, str]),
        (
            ((1, 2), [b"\xff"], dt.timedelta(-1, 5, 7)),
            tuple[tuple[int, int], list[bytes], dt.timedelta],
        ),
        (Pair(1), Pair),
        ({"title": "Up"}, Movie),
        ({"title": "Up"}, Movie | str),
        ([0, None], list[Optional[int]]),
        ([1, True, 1.0, "1", None], list[Union[float, int, bool, str, None]]),
        ([dt.date(2030, 1, 1), dt.datetime(2030, 1, 1)], list[dt.date | dt.datetime]),
        ([[1], ["a"], []], list[list[int] | list[str]]),
        ([{"a": 1}, {1: 1}, {"a": "b"}], list[dict[str, int] | dict[int, int] | dict[str, str]]),
        ([Sgd(0.5), Adam(0.5)], list[Adam | Sgd]),
        ([(1,), ("a",), (1, 2)], list[tuple[int] | tuple[str] | tuple[int, int]]),
        ([np.int64(1), 1], list[int | np.int64]),
        (np.int64(2**60 + 1), float | int),
        ("not/a/file", fnb.File | str),
    ],
    ids=str,
)
def test_a_container_comes_back_as_it_went_in(value, python_type):
    assert_exact(value, python_type)


@pytest.mark.parametrize(
    "values",
    [
        [0, -1, 2**63 - 1, -(2**63), 127, 128],
        [0, 5],
        [0.0, -0.0, math.inf, 5e-324],
        [True, False],
        ["", "é" * 60, "é" * 61, "x" * 20_000],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_a_long_list_has_the_bytes_of_its_members_written_one_by_one(values):
    members = [fnb.to_literal(value) for value in values] * 1100
    written = fnb.to_literal(values * 1100)
    assert (
        written.SerializeToString()
        == type(written)(collection={"literals": members}).SerializeToString()
    )
    assert fnb.from_literal(written, list[type(values[0])]) == values * 1100


def test_a_list_of_records_equals_its_members_written_one_by_one():
    Entry = make_dataclass("Entry", [("text", str), ("extra", dict)])
    entries = [Entry("é" * size, {}) for size in (0, 40, 60, 9000)]
    entries.insert(2, Entry("needs hints", {"day": dt.date(2030, 1, 1)}))
    written = fnb.to_literal(entries, list[Entry])
    one_by_one = [fnb.to_literal(entry) for entry in entries]
    assert list(written.collection.literals) == one_by_one
    assert [bool(member.metadata) for member in one_by_one] == [False, False, True, False, False]
    assert fnb.from_literal(written, list[Entry]) == entries


@pytest.mark.parametrize(
    ("value", "python_type", "message"),
    [
        ([*range(3000), 2**63], list[int], r"value\[3000\]: .*64 bits"),
        (["a"] * 9 + ["\ud800"], list[str], r"value\[9\]: .*surrogates"),
        ([1, True], list[int], r"value\[1\]: expected int"),
        ([Pair(1), Pair(2), Pair(2**64)], list[Pair], r"value\[2\].*64 bits"),
        ([Pair(1), Pair(2, "\ud800")], list[Pair], r"value\[1\].*surrogates"),
        ([Sgd(0.5), Adam(0.5)], list[Sgd], r"value\[1\]: expected Sgd"),
        ([1, None, "2"], list[int | None], r"value\[2\]: expected int \| None, found str"),
        ([1, None, 2**63], list[int | None], r"value\[2\]: .*64 bits"),
        ({"a": [1, "x"]}, dict[str, list[int]], r"value\['a'\]\[1\]: expected int, found str 'x'"),
        ({"a": 1, "b": 2**63}, dict[str, int], r"value\['b'\]: .*64 bits"),
        ({1: 1}, dict[str, int], "a str as the key"),
        ({"big": [2**64]}, dict, r"value.big\[0\]: .*64 bits"),
        ({"f": print}, dict, r"value\['f'\]: expected plain data"),
        ((1, 2), list[int], "expected list"),
        ("ab", list[str], "expected list"),
        ((1,), tuple[int, int], "expected tuple"),
        ({"year": 1}, Movie, "needs a field 'title'"),
        ({"title": "Up", "stars": 5}, Movie, "has no key 'stars'"),
    ],
    ids=lambda argument: str(argument)[:30],
)
def test_a_refusal_names_the_place(value, python_type, message):
    with pytest.raises(TypeTransformerFailedError, match=message):
        fnb.to_literal(value, python_type)


@pytest.mark.parametrize(
    ("value", "python_type"),
    [
        (collections.Counter("aa"), dict[str, int]),
        (collections.defaultdict(int, {1: 2}), dict[int, int]),
        (Pair(1), tuple[int, str]),
        ({"pair": Pair(1)}, dict),
    ],
)
def test_a_container_that_changes_class_is_told(value, python_type):
    with pytest.warns(LossyConversionWarning, match="value"):
        assert through_bytes(value, python_type) == value


@pytest.mark.parametrize("odd", ["a", 0.5, None, [1], False])
def test_one_odd_member_of_a_long_container_is_noticed(odd):
    items = [*range(20), odd]
    by_name = {"": 0} | {f"k{n}": item for n, item in enumerate(items)}
    stored_list, stored_map = literal(""), literal("")
    stored_list.collection.literals.extend(map(fnb.to_literal, items))
    for name, item in by_name.items():
        stored_map.map.literals[name].CopyFrom(fnb.to_literal(item))
    assert (fnb.from_literal(stored_list), fnb.from_literal(stored_map)) == (items, by_name)
    with pytest.raises(TypeTransformerFailedError, match=r"value\[20\]: expected int"):
        fnb.from_literal(stored_list, list[int])
    with pytest.raises(TypeTransformerFailedError, match=r"value\['k20'\]: expected int"):
        fnb.from_literal(stored_map, dict[str, int])


@pytest.mark.parametrize("python_type", [None, dict[str, float]])
def test_a_long_map_comes_back_sorted(python_type):
    value = {"é" * n: n / 2 for n in reversed(range(20))}
    assert list(through_bytes(value, python_type).items()) == sorted(value.items())


def test_a_tuple_is_a_map_of_numbered_fields():
    assert body_of(fnb.to_literal((1, "a"))) == {"item_0": 1, "item_1": "a"}


def test_the_order_of_variants_survives_the_cache():
    def tags(python_type):
        variants = fnb.to_literal_type(python_type).collection_type.union_type.variants
        return [variant.structure.tag for variant in variants]

    assert tags(list[int | str]) == ["int", "str"]
    assert tags(list[str | int]) == ["str", "int"]


def test_a_literal_type_can_be_changed_without_harm():
    fnb.to_literal_type(list[int]).Clear()
    assert fnb.to_literal_type(list[int]).HasField("collection_type")


def test_classes_with_one_name_share_a_union():
    first, second = (make_dataclass("Config", [("n", int)]) for _ in range(2))
    first.__module__, second.__module__ = "train", "serve"
    holder = make_dataclass("Holder", [("config", first | second)])
    assert_exact([second(1), first(1)], list[first | second])
    assert_exact(holder(second(1)), holder)


def test_a_file_takes_the_variant_of_its_format():
    Path("a.json").write_text("{}")
    back = through_bytes(fnb.File["json"]("a.json"), fnb.File["csv"] | fnb.File["json"])
    assert back.format == "json"


def test_union_wrappers_may_be_missing_or_superfluous():
    assert fnb.from_literal(fnb.to_literal(1), float | int | None) == 1
    assert fnb.from_literal(fnb.to_literal(None), list[int] | None) is None
    assert fnb.from_literal(fnb.to_literal([1], list[int | None]), list[int]) == [1]
    assert fnb.from_literal(fnb.to_literal([1, 0]), list[int | None]) == [1, 0]


def test_an_ambiguous_record_is_not_guessed():
    stored = literal(
        'scalar { union { type { structure { tag: "Object-Dataclass-Transformer" } } } }'
    )
    stored.scalar.union.value.CopyFrom(packed({"rate": 0.5}))
    with pytest.raises(TypeTransformerFailedError, match="any of Adam, Sgd"):
        fnb.from_literal(stored, Adam | Sgd)


@pytest.mark.parametrize(
    "message",
    [
        ContainerError(code="E", kind=1),
        ContainerError(),
        Struct(fields={"a": Value(number_value=1)}),
        ListValue(values=[Value(string_value="a"), Value(number_value=2)]),
    ],
    ids=lambda message: type(message).__name__,
)
def test_a_protobuf_message_comes_back(message):
    assert through_bytes(message, type(message)) == message


def test_the_unknown_fields_of_a_message_are_told():
    with pytest.warns(LossyConversionWarning, match="unknown fields"):
        fnb.to_literal(ContainerError.FromString(b"\xf8\x01\x01"))


def test_offloaded_literals_are_followed_at_any_depth():
    Path("big.pb").write_bytes(fnb.to_literal([1, 2]).SerializeToString())
    stub = f'offloaded_metadata {{ uri: "{Path("big.pb").absolute()}" }}'
    nested = literal(f"collection {{ literals {{ {stub} }} }}")
    assert fnb.from_literal(literal(stub), list[int] | None) == [1, 2]
    assert fnb.from_literal(nested, list[list[int]]) == fnb.from_literal(nested) == [[1, 2]]
