import asyncio
import hashlib
import io
import pickle
import threading
import uuid
from collections import OrderedDict
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
import pytest
from support.sdks import assert_exact, literal, through_bytes

import flyte_nb as fnb
from flyte_nb import FlytePickle, PickleFallbackWarning, TypeTransformerFailedError
from flyte_nb.readers.structures import pickled_class
from flyte_nb.wire.records import write_body

PICKLING_DICT = Annotated[dict, OrderedDict(allow_pickle=True)]


@dataclass
class Open:
    x: Any


@dataclass
class Closed:
    x: dict


class Link(pydantic.BaseModel):
    x: pydantic.AnyUrl


class Tripwire:
    """Loading its pickle makes a folder."""

    def __reduce__(self):
        return Path.mkdir, (Path("loaded"),), None

    def __init__(self):
        self.data = pickle.dumps([self, uuid.uuid4().hex])


def inline(data):
    stored = literal("")
    stored.scalar.binary.value = data
    return stored


def stored_at(data):
    Path("stored").write_bytes(data)
    return str(Path("stored").absolute())


def blob(data, stated="PythonPickle"):
    where = f'uri: "{stored_at(data)}" metadata {{ type {{ format: "{stated}" }} }}'
    return literal(f"scalar {{ blob {{ {where} }} }}")


def pickled_dict(data):
    stored = literal('metadata { key: "format" value: "pickle" }')
    stored.scalar.generic["pickle_file"] = stored_at(data)
    return stored


def in_record(data):
    write_body({"x": inline(data)}, stored := literal(""))
    return stored


def in_bare_dict(data):
    write_body({"x": {"y": inline(data)}}, stored := literal(""))
    return stored


def object_array(_data):
    np.save(stream := io.BytesIO(), np.array([Tripwire(), uuid.uuid4().hex], object))
    return blob(stream.getvalue(), "NumpyArray")


@pytest.mark.parametrize(
    ("value", "python_type", "cause"),
    [
        (Decimal("1.5"), Decimal, "no type for Decimal"),
        ([1, "a"], list, "no element type"),
        ((1, 2), tuple[int, ...], "no fixed length"),
        ({1}, set[int], r"use list\[int\]"),
        (b"\xff", bytes, "use a File"),
        (np.arange(3), np.ndarray, "no type for ndarray"),
        (2, Literal[1, 2], "use an Enum"),
    ],
)
def test_a_type_without_a_form_is_pickled_and_the_warning_says_why(value, python_type, cause):
    with pytest.warns(PickleFallbackWarning, match=cause):
        assert_exact(value, python_type)


def test_many_pickles_give_one_warning_at_the_callers_line():
    with pytest.warns(PickleFallbackWarning, match=r"value\['a'\]\[0\] \(and 2 more\)") as caught:
        fnb.to_literal({"a": [Decimal(n) for n in range(3)]})
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("python_type", [Any, FlytePickle, FlytePickle[int], object])
def test_a_pickle_that_was_asked_for_is_no_cause_for_a_warning(python_type):
    assert through_bytes(lambda n: n + 1, python_type)(1) == 2


def test_the_size_of_the_pickled_bytes_decides_where_they_go():
    overhead = len(pickle.dumps(["x" * 1000], 5)) - 1000
    at_limit = fnb.to_literal(["x" * (10_240 - overhead)], Any)
    assert (len(at_limit.scalar.binary.value), at_limit.scalar.binary.tag) == (10_240, "")

    above = fnb.to_literal(value := ["x" * (10_241 - overhead)], Any)
    path = Path(above.scalar.blob.uri)
    assert path.name == hashlib.md5(path.read_bytes()).hexdigest()
    assert above.scalar.blob.metadata.type.format == "PythonPickle"
    assert fnb.from_literal(above, Any) == value


def test_flytekit_gets_a_blob_however_small():
    fnb.configure(target="flytekit")
    assert fnb.to_literal(1, Any).scalar.HasField("blob")


def test_none_is_refused_unless_it_has_another_way():
    with pytest.raises(TypeTransformerFailedError, match="cannot pickle None"):
        fnb.to_literal(None, Any)
    assert_exact(None, Decimal | None)
    assert_exact({"a": None}, dict[str, Any])


def test_what_cannot_be_pickled_is_refused_with_its_place():
    with pytest.raises(TypeTransformerFailedError, match=r"value\[1\]: .*cannot be pickled"):
        fnb.to_literal([1, threading.Lock()], list[Any])


def test_a_pickle_of_another_class_is_refused():
    with pytest.raises(TypeTransformerFailedError, match="expected Decimal"):
        fnb.to_literal(1.5, Decimal)
    with pytest.raises(TypeTransformerFailedError, match="expected Decimal"):
        fnb.from_literal(fnb.to_literal(1.5, Any), Decimal)


def test_to_pickle_and_from_pickle():
    uri = asyncio.run(FlytePickle.to_pickle({1}))
    assert pickle.loads(Path(uri).read_bytes()) == asyncio.run(FlytePickle.from_pickle(uri)) == {1}


def test_an_allow_pickle_dict_is_pickled_only_if_it_must_be():
    assert fnb.to_literal({"a": 1}, PICKLING_DICT) == fnb.to_literal({"a": 1}, dict)
    assert fnb.to_literal({"f": len}, PICKLING_DICT).metadata["format"] == "pickle"
    assert through_bytes({"f": len}, PICKLING_DICT) == {"f": len}


@pytest.mark.parametrize(
    ("make", "python_type"),
    [
        (inline, None),
        (inline, int | None),
        (inline, bytes),
        (inline, Literal["a"]),
        (blob, None),
        (blob, dict),
        (pickled_dict, None),
        (pickled_dict, dict),
        (pickled_dict, dict[int, int]),
        (in_record, None),
        (in_record, dict),
        (in_record, Link),
        (in_bare_dict, Closed),
        (object_array, None),
        (object_array, np.ndarray),
    ],
)
def test_a_strangers_pickle_is_not_loaded_unasked(make, python_type):
    with pytest.raises(fnb.FlyteNbError):
        fnb.from_literal(make(Tripwire().data), python_type)
    assert not Path("loaded").exists()


@pytest.mark.parametrize("make", [inline, blob, pickled_dict, in_record, object_array])
def test_allow_pickle_loads_it(make):
    stored = make(Tripwire().data)
    with pytest.raises(TypeTransformerFailedError, match="allow_pickle=True"):
        fnb.from_literal(stored)
    fnb.from_literal(stored, allow_pickle=True)
    assert Path("loaded").exists()


@pytest.mark.parametrize(
    ("make", "python_type"),
    [
        (inline, Any),
        (blob, list),
        (pickled_dict, PICKLING_DICT),
        (in_record, Open),
        (object_array, Annotated[np.ndarray, {"allow_pickle": True}]),
    ],
)
def test_a_type_that_asks_for_a_pickle_loads_it(make, python_type):
    fnb.from_literal(make(Tripwire().data), python_type)
    assert Path("loaded").exists()


def test_our_own_pickle_is_trusted_by_its_bytes_and_not_its_address():
    stored = fnb.to_literal(["x" * 20_000], Any)
    assert fnb.from_literal(stored) == ["x" * 20_000]
    Path(stored.scalar.blob.uri).write_bytes(Tripwire().data)
    with pytest.raises(TypeTransformerFailedError, match="allow_pickle=True"):
        fnb.from_literal(stored)


@pytest.mark.parametrize("make", [inline, blob])
def test_a_pickle_that_was_cut_short_is_an_error(make):
    with pytest.raises(fnb.FlyteNbError, match=r"cut short|cannot be loaded"):
        fnb.from_literal(make(pickle.dumps("x" * 100)[:50]), Any)


def test_arrays_for_flytekit_are_npy_files():
    fnb.configure(target="flytekit")
    stored = fnb.to_literal(array := np.eye(2, dtype="float32"))
    assert repr(np.load(stored.scalar.blob.uri)) == repr(fnb.from_literal(stored)) == repr(array)
    with pytest.raises(TypeTransformerFailedError, match="without Python objects"):
        fnb.to_literal(np.array([{}]))
    Path(stored.scalar.blob.uri).write_bytes(Path(stored.scalar.blob.uri).read_bytes()[:-1])
    with pytest.raises(fnb.UnreadableDataError, match="not a whole"):
        fnb.from_literal(stored)


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize(("name", "count"), [("feature", 600), ("feature", 4000), ("幅", 600)])
def test_an_array_of_many_fields_comes_back(name, count):
    fnb.configure(target="flytekit")
    wide = np.ones(2, [(f"{name}_{n}", "f4") for n in range(count)])
    back = fnb.from_literal(fnb.to_literal(wide), np.ndarray)
    assert (back.dtype, back.tobytes()) == (wide.dtype, wide.tobytes())


@pytest.mark.parametrize("shape", ["(1000000000000,)", "(4,", "(-1,)", f"(0, {2**70})", "'a'"])
def test_a_damaged_npy_header_is_our_error(shape):
    fnb.configure(target="flytekit")
    stored = fnb.to_literal(np.zeros(4))
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}".ljust(118).encode()
    Path(stored.scalar.blob.uri).write_bytes(b"\x93NUMPY\1\0\x76\0" + header + bytes(32))
    with pytest.raises(fnb.UnreadableDataError, match="not a whole"):
        fnb.from_literal(stored)


def local_instance():
    class Model:
        pass

    return Model()


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (Decimal(1), "decimal.Decimal"),
        (np.arange(2), "numpy.ndarray"),
        (local_instance(), "Model"),
        (lambda: 0, "function"),
        ((Decimal(1), 2), "tuple"),
        ({1}, "set"),
        ("x" * 9000, "str"),
        (5, "int"),
    ],
    ids=lambda argument: type(argument).__name__,
)
def test_the_class_is_read_from_the_opcodes(value, name):
    data = fnb.to_literal(value, Any).scalar.binary.value
    assert pickled_class(data) == name


@pytest.mark.parametrize("cls", [list, tuple, frozenset, set])
def test_the_class_of_a_pickle_that_is_too_long_to_follow(cls):
    assert pickled_class(pickle.dumps(cls(range(160_000)))) == cls.__name__
