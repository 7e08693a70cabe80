"""The readers that run no code, against what numpy and pickle themselves give."""

import bz2
import collections
import contextlib
import dataclasses
import datetime as dt
import gzip
import io
import lzma
import os
import pickle
import random
import sys
import zlib

import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from flyte_nb.errors import UnreadableDataError
from flyte_nb.readers import byte_sources
from flyte_nb.readers.byte_sources import InMemory, TooLargeError
from flyte_nb.readers.pickles import PERSISTENT_ID, Call, Name
from flyte_nb.readers.structures import GLANCE, Parts, leaves, opened, read_structure

pytestmark = pytest.mark.filterwarnings("ignore:Stored array in format 3.0")


class Counted(InMemory):
    count = 0

    def read(self, start, end):
        self.count += len(data := super().read(start, end))
        return data


def written(write, *values, **named):
    write(stream := io.BytesIO(), *values, **named)
    return stream.getvalue()


def root_of(data):
    return opened(read_structure(InMemory(data)))


def plain(data):
    found = leaves(read_structure(InMemory(data)))
    return {steps: leaf for steps, leaf in found if not isinstance(leaf, Parts)}


def assert_same(found, array):
    values = found.read()
    assert (values.dtype.newbyteorder("="), values.shape) == (
        array.dtype.newbyteorder("="),
        array.shape,
    )
    assert repr(values.tolist()) == repr(array.tolist())


WRITERS = {
    "npy": lambda array: written(np.save, array),
    **{f"pickle {n}": lambda array, n=n: pickle.dumps(array, n) for n in (0, 2, 4, 5)},
}


@pytest.mark.parametrize("writer", WRITERS)
@given(
    arrays.arrays(
        arrays.scalar_dtypes() | arrays.array_dtypes() | arrays.unicode_string_dtypes(),
        arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3),
    ),
    st.randoms(),
)
def test_an_array_is_rebuilt_from_its_bytes(writer, array, chance):
    array = array.transpose(chance.sample(range(array.ndim), array.ndim))
    assert_same(root_of(WRITERS[writer](array)), array)


@given(st.data(), st.booleans())
def test_any_slice_is_numpys(data, fortran):
    array = np.arange(3 * 5 * 9000).reshape((9000, 5, 3) if fortran else (3, 5, 9000))
    array = np.asfortranarray(array) if fortran else array
    index = data.draw(arrays.basic_indices(array.shape, allow_ellipsis=False))
    index = index if isinstance(index, tuple) else (index,)
    if all((getattr(part, "step", 1) or 1) > 0 for part in index):
        part = root_of(written(np.save, array))[index]
        assert np.array_equal(part.read(), array[index])
        assert np.array_equal(part.first(7), array[index].reshape(-1)[:7])


def test_chunks_cover_an_array_in_order():
    array = np.asfortranarray(np.arange(2_400_000).reshape(2, -1))
    chunks = list(root_of(written(np.save, array)).chunks())
    assert len(chunks) > 2
    assert np.array_equal(np.concatenate(chunks), array.reshape(-1))


@pytest.mark.parametrize("name", ["a|O", "größe 日本"])
def test_a_fields_name_is_only_a_name(name):
    array = np.array([(1,)], [(name, "i4")])
    assert_same(root_of(written(np.save, array)), array)


def test_large_arrays_are_passed_over():
    big = {f"w{n}": np.full(200_000, n, "f4") for n in range(20)}
    for data in (pickle.dumps(big, 4), pickle.dumps(big, 5), written(np.savez, **big)):
        root = opened(read_structure(span := Counted(data), GLANCE))
        assert opened(root.members["w19"]).first(2).tolist() == [19, 19]
        assert span.count < 150_000
    assert root_of(pickle.dumps(np.arange(300_000), 2))[(-1,)].read() == 299_999


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zlib.compress])
def test_a_compressed_pickle_opens(pack):
    assert_same(root_of(pack(pickle.dumps(np.eye(3)))), np.eye(3))


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 300)), max_size=6))
def test_compressed_bytes_are_read_in_any_order(monkeypatch, ranges):
    monkeypatch.setattr(byte_sources, "_KEPT_BYTES", 20)
    data = bytes(range(256))
    span = byte_sources.Unpacked(InMemory(gzip.compress(data)), gzip.open)
    for start, end in ranges:
        assert span.read(start, end) == data[start:end]
        assert span.length(start) == min(start, len(data))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [({"conj": True}, 1 - 2j), ({"neg": True}, -1 - 2j), ({"conj": True, "neg": True}, -1 + 2j)],
)
def test_a_tensors_sign_may_be_a_flag_beside_its_bytes(flags, expected):
    storage = Call(PERSISTENT_ID, (("storage", Name("torch", "ComplexFloatStorage")),))
    storage.payload = InMemory(np.array([0, 1 + 2j], "<c8").tobytes())
    arguments = (storage, 0, (2,), (1,), False, None, flags)
    tensor = opened(Call(Name("torch._utils", "_rebuild_tensor_v2"), arguments))
    assert tensor.read()[1] == tensor[(1,)].read() == expected


def test_unpacking_is_bounded(monkeypatch):
    monkeypatch.setattr(byte_sources, "UNPACKED_BYTES", 2**20)
    zeros = opened(root_of(written(np.savez_compressed, a=np.zeros(10**6))).members["a"])
    assert zeros.first(2).tolist() == [0, 0]
    with pytest.raises(TooLargeError, match="first 1 MiB"):
        zeros.read()


@dataclasses.dataclass(slots=True)
class Slotted:
    when: dt.datetime


class Model:
    def __init__(self):
        self.name, self.raw, self.tags = "é", b"\xff", {"a"}
        self.by_class = collections.OrderedDict({np.int64(3): np.float32(0.5), (1, 2): None})
        self.inner = Slotted(dt.datetime(2030, 1, 2, 3, 4, 5, 6))
        self.objects = np.array([dt.date(2030, 1, 2)], object)
        self.itself = self


@pytest.mark.parametrize("protocol", range(2, 6))
def test_an_object_opens_into_its_parts(protocol):
    assert plain(pickle.dumps(Model(), protocol)) == {
        ("name",): "é",
        ("raw",): b"\xff",
        ("tags", 0): "a",
        ("by_class", 3): 0.5,
        ("by_class", (1, 2)): None,
        ("inner", "when"): dt.datetime(2030, 1, 2, 3, 4, 5, 6),
        ("objects", 0): dt.date(2030, 1, 2),
    }


def test_a_class_from_a_notebook_has_its_name():
    thing = type("FromACell", (), {"__module__": "__main__"})()
    thing.n = 1
    root = root_of(cloudpickle.dumps(thing))
    assert (root.type_name, root.members) == ("FromACell", {"n": 1})


def test_nothing_that_a_pickle_names_is_imported_or_called():
    class Canary:
        def __reduce__(self):
            return os.mkdir, ("called",)

    assert root_of(pickle.dumps(Canary())).members == ("called",)
    assert root_of(b"ctabnanny\ncheck\n)R.").type_name == "tabnanny.check"
    assert not os.path.exists("called")
    assert "tabnanny" not in sys.modules


def test_a_small_pickle_of_a_vast_value_is_cheap():
    doubling = b"\x80\x04)" + b"2\x86" * 200
    with pytest.raises(TooLargeError):
        list(leaves(read_structure(InMemory(doubling + b".")), 10_000))
    as_key = b"\x80\x04}" + doubling[2:] + b"Ns."
    assert list(root_of(as_key).members) == ["(entry 0)"]
    with pytest.raises(UnreadableDataError, match="cut short"):
        root_of(b"\x80\x05\x96" + (2**40).to_bytes(8, "little") + b".")
    with pytest.raises(TooLargeError, match="too many parts"):
        opened(read_structure(InMemory(pickle.dumps([None] * 200_000)), GLANCE))


@pytest.mark.filterwarnings("ignore")
def test_damage_is_only_ever_our_error():
    chance = random.Random(0)
    value = [Model(), np.eye(2), np.zeros(2, [("a", "M8[s]"), ("b", "f4", 2)])]
    files = [pickle.dumps(value, 2), pickle.dumps(value, 5), written(np.save, np.eye(2))]
    files.append(written(np.savez_compressed, a=np.eye(2)))
    for _ in range(3000):
        data = bytearray(chance.choice(files))
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        with contextlib.suppress(UnreadableDataError):
            for leaf in plain(bytes(data)).values():
                getattr(leaf, "first", lambda _: None)(4)
