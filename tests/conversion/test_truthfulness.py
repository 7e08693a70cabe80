"""`roundtrip` and the warnings say what really happens, and where."""

import collections
import dataclasses
import enum
import pickle
import threading
import types
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
import pydantic
import pytest
from support.sdks import through_bytes

import flyte_nb as fnb
from flyte_nb.readers.structures import pickled_class


def a_dataclass():
    return dataclasses.make_dataclass("Q", [("v", float)])(1.0)


def a_model():
    class Q(pydantic.BaseModel):
        v: float

    return Q(v=1.0)


def a_named_tuple():
    class Q(NamedTuple):
        v: float

    return Q(1.0)


def a_member():
    class Q(enum.Enum):
        A = "a"

    return Q.A


namesakes = pytest.mark.parametrize("make", [a_dataclass, a_model, a_named_tuple, a_member])


@namesakes
def test_a_class_beats_its_namesake(make):
    values = [make(), make()]
    union = type(values[0]) | type(values[1])
    for declared in (list[union], dict[int, union]):
        given = values if declared == list[union] else dict(enumerate(values))
        back = through_bytes(given, declared)
        assert [type(back[0]), type(back[1])] == list(map(type, values))
    assert fnb.roundtrip(values).exact


@namesakes
def test_a_namesake_alone_is_accepted_and_told(make):
    report = fnb.roundtrip(make(), type(make()))
    assert "another class of that name" in report.changes[0].after
    assert "another class of that name" in report.warnings[0]


@dataclass
class Fit:
    sizes: list[list[int]]

    def __post_init__(self):
        self.history = []
        self.lock = threading.Lock()
        self.total = sum(map(sum, self.sizes))


def test_state_that_post_init_makes_again_is_exact():
    report = fnb.roundtrip(Fit([[1, 2]]))
    assert (report.exact, report.warnings) == (True, [])


@pytest.mark.parametrize("name", ["best", "history", "total"])
def test_other_state_beside_post_init_is_told(name):
    fit = Fit([[1, 2]])
    setattr(fit, name, [9])
    report = fnb.roundtrip({"fit": fit})
    assert report.changes[0].path.startswith(f"value['fit'].{name}")
    assert report.warnings == [f"value['fit']: its attribute {name!r} is left out; make it a field"]


def test_checking_for_state_leaves_the_value_alone():
    @dataclass
    class Grows:
        rows: list[list[int]]

        def __post_init__(self):
            self.rows[0].append(0)
            self.width = 1

    value = Grows([[]])
    fnb.to_literal(value)
    assert value.rows == [[0]]


def test_a_lost_private_attribute_is_not_exact():
    class Cached(pydantic.BaseModel):
        _seen: int = 0

    value = Cached()
    value._seen = 3
    assert [change.path for change in fnb.roundtrip(value).changes] == ["value._seen"]


COUNTS = collections.Counter(a=1)
Fine, Lossy = collections.Counter[str], dict[str, int]


@dataclass
class Tally:
    fine: Fine
    lossy: Lossy


@dataclass
class Stored:
    a: fnb.File
    b: fnb.File
    tallies: list[Tally]


def places(value, declared):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fnb.to_literal(value, declared)
    return [line.partition(": ")[0] for w in caught for line in str(w.message).splitlines()]


@pytest.mark.parametrize(
    ("value", "declared", "place"),
    [
        (Tally(COUNTS, COUNTS), Tally, "value.lossy"),
        ((COUNTS, COUNTS), tuple[Fine, Lossy], "value[1]"),
        ([Tally(COUNTS, {}), Tally(COUNTS, COUNTS)], list[Tally], "value[1].lossy"),
        ([{}, COUNTS, COUNTS], list[Lossy], "value[1] (and 1 more)"),
        ({"a": [None], "b": [None, COUNTS]}, dict[str, list[Lossy | None]], "value['b'][1]"),
        ({1: Tally(COUNTS, {}), 2: Tally(COUNTS, COUNTS)}, dict[int, Tally], "value[2].lossy"),
    ],
)
def test_a_warning_names_the_place_that_loses(value, declared, place):
    assert places(value, declared) == [place]


def test_places_hold_while_transfers_run_at_once(tmp_path):
    (path := tmp_path / "a.txt").write_text("a")
    file = fnb.File(path)
    values = [Stored(file, file, [Tally(COUNTS, COUNTS if n == 7 else {})]) for n in range(20)]
    assert places(values, list[Stored]) == ["value[7].tallies[0].lossy"]


class Tree(TypedDict):
    kids: NotRequired[list["Tree"]]


@dataclass
class Forest:
    tree: Tree


@pytest.mark.parametrize("target", ["flyte", "flytekit"])
def test_a_typed_dict_may_contain_itself(target):
    fnb.configure(target=target)
    tree = {"kids": [{}, {"kids": []}]}
    assert through_bytes(tree, Tree | None) == tree
    assert through_bytes(Forest(tree), Forest | None) == Forest(tree)
    schema = fnb.to_literal_type(Forest).metadata
    assert schema["$defs"]["Tree"]["properties"]["kids"]["items"]["$ref"] == "#/$defs/Tree"
    assert fnb.audit(Tree).pickled == []


class Node:
    pass


def test_cyclic_pickles_are_compared():
    items, queue, space, node = [], collections.deque(), types.SimpleNamespace(), Node()
    items.append({"up": items})
    queue.append(queue)
    space.me, node.me = space, node
    for value in (items, queue, space, node, Forest(items)):
        assert fnb.roundtrip(value, Any).exact


class Forgetful:
    def __init__(self):
        self.me, self.weights = self, np.arange(4.0)

    def __getstate__(self):
        return vars(self)

    def __setstate__(self, state):
        vars(self).update(state, weights=state["weights"].clip(0, 1.5))


def test_a_change_inside_a_pickle_has_its_place_and_its_size():
    assert fnb.roundtrip(Forgetful(), Any).changes == [
        ("value.weights", "float64[4]", "float64[4]: 2 of 4 elements differ, by up to 1.5")
    ]


LONG = b"x" * 100_000


@pytest.mark.parametrize(
    "value",
    [
        *(b"test", b"\x85", b"\x91", b"\x94\x86", LONG + b"t", LONG[:5000] + b"\x94\x85"),
        *("test", "Å", LONG.decode() + "t", bytearray(b"t"), 0x9474),
        *((), (b"t",), (LONG,), ("a", "t"), (1, 2, 3, 4), frozenset({1})),
    ],
    ids=lambda value: repr(value)[-12:],
)
def test_the_end_of_a_scalar_is_not_taken_for_an_opcode(value):
    data = pickle.dumps(value, protocol=5)
    assert pickled_class(data) == type(value).__name__
