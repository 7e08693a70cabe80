"""A diff of tables is empty exactly when they are equal in type and content."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas import DataFrame as Frame
from support.frames import AXES, COLUMNS, DAYS, FORMATS, FRAMES, objects, store

import flyte_nb as fnb

# One storage for text is as good as another.
ALIKE = [{"column of python strings", "column of arrow strings"}]


def changes(a, b, **options):
    (change,) = fnb.diff(a, b, **options).changes
    return change.table


@settings(max_examples=settings().max_examples * 3)
@given(st.data())
def test_frames_differ_exactly_when_they_are_not_the_same(data):
    names, formats = st.sampled_from(list(FRAMES)), st.sampled_from(FORMATS)
    a = data.draw(names)
    b = data.draw(st.just(a) | names)
    found = fnb.diff(*(store(FRAMES[name], data.draw(formats)) for name in (a, b)))
    assert [c.kind for c in found.changes] == ["changed"] * (a != b and {a, b} not in ALIKE)


@given(st.sampled_from(list(COLUMNS)), st.sampled_from(FORMATS), st.sampled_from([None, "k"]))
def test_swapped_cells_are_found_in_any_column(name, file_format, key):
    before = Frame({"k": [1, 2, 3], "x": COLUMNS[name]})
    after = before.iloc[[1, 0, 2]].reset_index(drop=True).assign(k=[1, 2, 3])
    is_swapped = repr(before.x[0]) != repr(before.x[1])
    assert bool(fnb.diff(store(before, file_format), after, key=key)) == is_swapped


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
@pytest.mark.parametrize("axis", ["stepped", "repeated", "two levels", "daily"])
def test_an_index_is_reported_beside_a_value(axis, file_format):
    before, after = Frame({"x": [1, 2, 3]}, AXES[axis]), Frame({"x": [1, 2, 9]}, AXES[axis][::-1])
    for other in (before, before.reset_index(drop=True)):
        found = changes(store(other, file_format), after)
        assert (found.values, found.schema, found.details[0]) == ({"x": 1}, {}, "the index")


@pytest.mark.parametrize("dtype", ["Int64", "category", object])
def test_a_dtype_is_reported_beside_a_value_of_the_same_column(dtype):
    before, after = Frame({"n": [1, 2]}), Frame({"n": [1, 3]}).astype(dtype)
    before.to_parquet("before.parquet")
    after.to_parquet("after.parquet")
    for pair in [(before, after), ("before.parquet", after), ("before.parquet", "after.parquet")]:
        found = changes(*pair)
        assert (found.values, found.details) == ({"n": 1}, ["column 'n': the pandas dtype"])


def test_a_frame_equals_what_pandas_wrote_of_it():
    names = ["zoned", "nullable ints", "text categories", "object bools", "lists", "periods"]
    frame = Frame({name: COLUMNS[name] for name in [*names, "dates", "codes", "object gaps"]})
    frame.attrs["shape"] = (3, 9)
    for index in (frame.index, pd.RangeIndex(5, 8), DAYS, AXES["two levels"]):
        frame.set_axis(index).to_parquet("theirs.parquet")
        assert not fnb.diff(frame.set_axis(index), "theirs.parquet")
    assert changes(frame, "theirs.parquet").details == ["the index"]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.rename_axis("day"),
        lambda frame: frame.rename_axis(columns="what"),
        lambda frame: frame.rename(columns={1: "1"}),
        lambda frame: frame.set_axis(pd.DatetimeIndex(list(DAYS))),
        lambda frame: frame.tz_localize("UTC"),
        lambda frame: frame.assign(gaps=objects("a", np.nan, "b").set_axis(DAYS)),
        lambda frame: frame.assign(size=frame["size"].cat.as_ordered()),
        lambda frame: frame.assign(size=frame["size"].cat.reorder_categories(["s", "l"])),
    ],
)
def test_the_least_change_is_one(change):
    frame = Frame({1: 0, "gaps": objects("a", None, "b"), "size": pd.Categorical(list("sls"))})
    frame = frame.set_axis(DAYS)
    assert fnb.diff(frame, change(frame))


def test_an_index_that_counts_the_rows_is_the_default():
    assert not fnb.diff(Frame({"x": [1, 2]}), Frame({"x": [1, 2]}, pd.Index(np.arange(2))))


def test_changed_objects_are_shown_as_python_and_obey_the_tolerance():
    before, after = (Frame({"x": objects(1, "a", (0.5, value))}) for value in (2.0, 2.1))
    assert changes(before, after).samples == [("2", "x", "(0.5, 2.0)", "(0.5, 2.1)")]
    assert not fnb.diff(before, after, tolerance=0.2)


def test_text_that_became_categories_is_retyped():
    table = pa.table({"x": ["a"]})
    found = changes(table, pa.table({"x": table["x"].dictionary_encode()}))
    assert found.schema == {"x": ("string", "dictionary<string>")}
