"""Change any one thing in a value, a file or a run, and the diff is true."""

import gzip
import io
import json
import math
import pickle
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from flyteidl2.core.execution_pb2 import ErrorDocument
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import flyte_nb as fnb
from flyte_nb.values.equality import identical

pytestmark = pytest.mark.filterwarnings("ignore::flyte_nb.errors.PickleFallbackWarning")

SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(),
    st.text("ab ", max_size=3),
)
ARRAYS = st.lists(st.floats(), min_size=1, max_size=3).map(np.array)


def trees(leaves):
    keys = st.sampled_from(["a", "b", "path"])
    return st.recursive(
        leaves,
        lambda x: st.lists(x, max_size=3) | st.dictionaries(keys, x, max_size=3),
        max_leaves=6,
    )


def with_one_change(data, value, leaves=SCALARS):
    """One leaf is another, or one member has come or gone."""
    if isinstance(value, np.ndarray):
        changed = value.copy()
        changed[data.draw(st.integers(0, len(value) - 1))] = data.draw(st.floats())
        return changed
    if not isinstance(value, list | dict):
        return data.draw(leaves)
    changed = value.copy()
    steps = list(value) if isinstance(value, dict) else range(len(value))
    how = data.draw(st.sampled_from(["change", "change", "remove", "add"])) if steps else "add"
    if how == "add":
        return {**value, "new": None} if isinstance(value, dict) else [*value, None]
    step = data.draw(st.sampled_from(steps))
    if how == "remove":
        del changed[step]
    else:
        changed[step] = with_one_change(data, value[step], leaves)
    return changed


def files(name, before, after):
    for side, content in (("a", before), ("b", after)):
        Path(side).mkdir(exist_ok=True)
        Path(side, name).write_bytes(content)
    return fnb.File(f"a/{name}"), fnb.File(f"b/{name}")


def differs(report):
    return any(change.kind != "not compared" for change in report.changes)


def npy(*arrays):
    sink = io.BytesIO()
    for array in arrays:
        np.save(sink, array)
    return sink.getvalue()


def npz(*arrays):
    np.savez(sink := io.BytesIO(), *arrays)
    return sink.getvalue()


def safetensors(*arrays, dtype="F64"):
    header, start = {}, 0
    for number, array in enumerate(arrays):
        span = [start, start := start + array.nbytes]
        header[f"t{number}"] = {"dtype": dtype, "shape": [len(array)], "data_offsets": span}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + b"".join(map(np.ndarray.tobytes, arrays))


def pickles(*arrays):
    return b"".join(map(pickle.dumps, arrays))


def frame_of(*arrays):
    return pd.DataFrame({"x": np.concatenate([[0.5], *arrays])})


WRITERS = {
    "x.npy": npy,
    "x.npz": npz,
    "x.pkl": pickles,
    "x.pkl.gz": lambda *arrays: gzip.compress(pickles(*arrays), mtime=0),
    "x.safetensors": safetensors,
    "x.parquet": lambda *arrays: frame_of(*arrays).to_parquet(),
    "x.csv": lambda *arrays: frame_of(*arrays).to_csv().encode(),
    "x.json": lambda *arrays: json.dumps([array.tolist() for array in arrays]).encode(),
    "x.log": lambda *arrays: "\n".join(str(array.tolist()) for array in arrays).encode(),
}


@given(trees(SCALARS | ARRAYS), st.data())
def test_in_a_value(value, data):
    changed = with_one_change(data, value)
    assume(not identical(value, changed))
    assert fnb.diff({"v": value}, {"v": changed})
    assert not fnb.diff({"v": value}, {"v": value})


@given(trees(SCALARS), st.data())
def test_in_a_json_file(value, data):
    changed = with_one_change(data, value)
    report = fnb.diff(*files("x.json", json.dumps(value).encode(), json.dumps(changed).encode()))
    assert differs(report) != identical(value, changed)


@given(st.sampled_from(list(WRITERS)), st.lists(ARRAYS, min_size=1, max_size=3), st.data())
def test_in_a_file_of_arrays(name, arrays, data):
    changed = list(arrays)
    position = data.draw(st.integers(0, len(arrays) - 1))
    changed[position] = with_one_change(data, arrays[position])
    report = fnb.diff(*files(name, WRITERS[name](*arrays), WRITERS[name](*changed)))
    assert (bool(report), differs(report)) == (not identical(arrays, changed),) * 2


@pytest.mark.parametrize("name", ["x.npy", "x.pkl", "x.safetensors", "x.json"])
@pytest.mark.parametrize("tail", [b"\0", b"junk", b"N."])
def test_after_the_end_of_a_file(name, tail):
    content = WRITERS[name](np.ones(2))
    assert differs(fnb.diff(*files(name, content + tail, content + tail + tail)))
    assert differs(fnb.diff(*files(name, content, content + tail)))


def test_arrays_that_follow_one_another_are_compared_by_value():
    sides = files("x.npy", npy(np.zeros(2), np.ones(2)), npy(np.zeros(2), np.ones(2) + 0.25))
    assert [change.path for change in fnb.diff(*sides).changes] == ["[1]"]
    assert not fnb.diff(*sides, tolerance=0.25)


def test_torchscript_is_its_code_too():
    def archive(code, source):
        with zipfile.ZipFile(sink := io.BytesIO(), "w") as zipped:
            zipped.writestr("m/data.pkl", pickle.dumps({"weight": np.ones(2)}))
            zipped.writestr("m/code/__torch__.py", code)
            zipped.writestr("m/code/__torch__.py.debug_pkl", source)
        return sink.getvalue()

    (change,) = fnb.diff(*files("m.pt", archive("x + 1", "a"), archive("x - 1", "a"))).changes
    assert (change.path, change.kind) == ("['code/__torch__.py']", "changed")
    assert not fnb.diff(*files("m.pt", archive("x + 1", "a"), archive("x + 1", "b")))


def test_a_tensor_of_an_unknown_type_is_compared_as_bytes():
    before, after = (safetensors(np.ones(1), np.full(1, n), dtype="F7") for n in (1.0, 2.0))
    (change,) = fnb.diff(*files("m.safetensors", before, after)).changes
    assert (change.path, change.kind) == ("t1", "changed")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"a": 1, "a": 2}', '{"a": 3, "a": 2}'),
        ("[0.1000000000000000000001]", "[0.1]"),
        ("[1e999]", "[2e999]"),
        ("[1e-999]", "[0.0]"),
    ],
)
@pytest.mark.parametrize("kind", [fnb.File, Path])
def test_what_parsing_json_would_lose(before, after, kind):
    files("x.json", f'{{"v": {before}}}'.encode(), f'{{"v": {after}}}'.encode())
    assert differs(fnb.diff(kind("a/x.json"), kind("b/x.json")))


@pytest.mark.parametrize("name", ["x.txt", "x.yaml", "x.json", "x"])
@pytest.mark.parametrize("texts", [("# a", "# b"), ("", " "), ("a: 1 # x", "a: 2 # x"), ("a", "b")])
def test_a_text_that_is_named_by_its_path(name, texts):
    files(name, *(text.encode() for text in texts))
    assert differs(fnb.diff(Path("a", name), Path("b", name)))


def in_a_file(name, write):
    def hold(number):
        Path(folder := struct.pack("d", number).hex()).mkdir(exist_ok=True)
        Path(folder, name).write_bytes(write(number))
        return fnb.File(f"{folder}/{name}")

    return hold


HOLDERS = {
    "alone": lambda x: x,
    "list": lambda x: [x] * 9,
    "record": lambda x: {"n": 1, "x": x},
    "array": lambda x: np.array([x]),
    "structured array": lambda x: np.array([(1, x, [x, x])], "i4, f8, 2f8"),
    "table": lambda x: pa.table({"x": [x]}),
    "list in a table": lambda x: pa.table({"x": [[{"y": x}]]}),
    "object in a frame": lambda x: pd.DataFrame({"x": ["a", (x,)]}),
    "JSON file": in_a_file("x.json", lambda x: json.dumps({"x": x}).encode()),
    "pickle": in_a_file("x.pkl", lambda x: pickle.dumps([np.ones(1), x, np.float64(x)])),
}
NUMBERS = st.sampled_from([0.0, -0.0, 1.0, 1.25, 100.0, 101.0, 1e308, -1e308, math.inf, math.nan])


@settings(max_examples=settings().max_examples // 2)
@given(NUMBERS, NUMBERS, st.sampled_from([0, 0.25, math.inf]), st.sampled_from([0, 0.01]))
def test_two_numbers_compare_alike_everywhere(a, b, tolerance, relative):
    is_close = math.isclose(a, b, rel_tol=relative, abs_tol=tolerance) and (tolerance or relative)
    are_equal = bool(repr(a) == repr(b) or is_close)
    found = {
        name: not fnb.diff(hold(a), hold(b), tolerance=tolerance, relative=relative)
        for name, hold in HOLDERS.items()
    }
    assert found == dict.fromkeys(HOLDERS, are_equal)


@pytest.mark.parametrize("option", ["tolerance", "relative"])
@pytest.mark.parametrize("value", [-1, math.nan, "1%", None])
def test_a_distance_must_be_one(option, value):
    with pytest.raises(fnb.InvalidArgumentError, match=f"{option} must be a number"):
        fnb.diff(1.0, 1.0, **{option: value})


def write_run(folder, parts):
    shutil.rmtree(folder, ignore_errors=True)
    for name, part in parts.items():
        if name.endswith("error.pb"):
            part = ErrorDocument(error={"code": "E", "message": part, "origin": "USER"})
        fnb.save(f"{folder}/{name}", part)
    return fnb.open_run(folder)


@settings(max_examples=settings().max_examples // 2)
@given(st.lists(st.integers(0, 2), min_size=2, max_size=3), st.booleans(), st.data())
def test_in_a_run(numbers, has_failed, data):
    """Its few values repeat, so that one change looks like any other."""
    parts = {"start-node/data/0/outputs.pb": {"x": 0}}
    for n, (taken, made) in enumerate(zip([0, *numbers], numbers, strict=False)):
        parts |= {f"n{n}/data/inputs.pb": {"x": taken}, f"n{n}/data/0/outputs.pb": {"o0": made}}
    parts["n8/data/inputs.pb"] = {"x": numbers, "bound": 1}
    parts |= {f"n8/data/0/{n}/0/outputs.pb": {"o0": made} for n, made in enumerate(numbers)}
    parts |= {"n8/data/0/outputs.pb": {"o0": numbers}, "n9/data/inputs.pb": {"x": 1}}
    ending = {"n9/data/0/outputs.pb": {"o0": 1}, "end-node/data/0/outputs.pb": {"o0": 1}}
    parts |= {"n9/data/0/error.pb": "no rate\nSee the manual."} if has_failed else ending
    changed, name = dict(parts), data.draw(st.sampled_from(list(parts)))
    if data.draw(st.booleans()):
        del changed[name]
    elif isinstance(parts[name], str):
        changed[name] = "no depth\nSee the manual."
    else:
        changed[name] = with_one_change(data, parts[name], st.integers(0, 2))
        assume(changed[name] != parts[name])
    before, after = write_run("a", parts), write_run("b", changed)
    assert fnb.diff(before, after)
    assert fnb.diff(after, before)
    assert not fnb.diff(before, write_run("c", parts))
