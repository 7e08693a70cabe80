"""pandas frames return exactly, and plain pandas, as the SDKs use it, reads what was stored."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas import DataFrame as Frame
from support.frames import AXES, COLUMNS, DAYS, FORMATS, FRAMES, assert_same, objects, store

import flyte_nb as fnb
from flyte_nb.tables import parts
from flyte_nb.tables.formats import open_table
from flyte_nb.tables.pandas.restore import read_rows

formats = pytest.mark.parametrize("file_format", FORMATS)


def read_like_an_sdk(literal):
    dataset = literal.scalar.structured_dataset
    match dataset.metadata.structured_dataset_type.format:
        case "csv":
            return pd.read_csv(f"{dataset.uri}/data.csv")
        case "arrow":
            return pd.read_feather(f"{dataset.uri}/00000.arrow")
        case "jsonl":
            with open(f"{dataset.uri}/00000.jsonl") as lines:
                rows = Frame(map(json.loads, lines), dtype=object)
            index = open_table(dataset.uri).hints["pandas"]["index"]["columns"]
            return rows.drop(columns=index, errors="ignore")
    return pd.read_parquet(dataset.uri)


def chunks_of(literal):
    return list(fnb.from_literal(literal, fnb.DataFrame).open(Frame).iter_sync())


@formats
@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_returns_exactly(name, file_format):
    frame = FRAMES[name]
    literal = store(frame, file_format)
    assert_same(fnb.from_literal(literal), frame)
    if frame.size:
        (chunk,) = chunks_of(literal)
        assert_same(chunk, frame)
        assert read_like_an_sdk(literal).shape == frame.shape
    else:
        assert read_like_an_sdk(literal).size == 0


@formats
@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_keeps_its_dtype_alone_and_without_rows(name, file_format):
    frame = Frame({"x": COLUMNS[name], "n": 1}).set_axis(DAYS)
    literal = store(frame, file_format)
    assert_same(fnb.from_literal(literal, columns=["x"]), frame[["x"]])
    assert_same(fnb.from_literal(store(frame[:0], file_format)), frame[:0])


@formats
def test_chunks_continue_where_the_last_ended(file_format):
    rows = parts.BATCH_ROWS + 5
    frame = Frame({"n": np.arange(rows), "cell": objects(*["a"] * (rows - 2), np.nan, None)})
    frame.index = pd.RangeIndex(10, 10 + 2 * rows, 2)
    chunks = chunks_of(store(frame, file_format))
    assert len(chunks) > 1
    assert_same(pd.concat(chunks), frame)


@formats
def test_a_projection_keeps_labels_that_are_not_text(file_format):
    frame = Frame([[1, 2, 3]], columns=pd.Index([2030, 2031, 2032], name="year"))
    found = fnb.from_literal(store(frame, file_format), columns=["2032", "2030"])
    assert_same(found, frame[[2032, 2030]])


@formats
def test_an_index_level_with_gaps_keeps_its_big_ints(file_format):
    found = fnb.from_literal(store(Frame({"x": 1}, index=AXES["levels with gaps"]), file_format))
    assert found.index.levels[1].tolist() == [2, 2**60 + 1]


@formats
def test_attrs_and_flags_return(file_format, scores):
    scores.attrs = {"unit": "kg", "shape": (2, 3), 1: dt.date(2030, 1, 2)}
    found = fnb.from_literal(store(scores.set_flags(allows_duplicate_labels=False), file_format))
    assert found.attrs == scores.attrs
    assert not found.flags.allows_duplicate_labels


@formats
def test_very_many_categories_return_whole_and_in_chunks(file_format):
    names = [f"{number:06}" for number in range(parts.BATCH_ROWS + 5)]
    frame = Frame({"id": pd.Categorical(names[::-1])})
    literal = store(frame, file_format)
    pd.testing.assert_frame_equal(fnb.from_literal(literal), frame)
    assert [name for chunk in chunks_of(literal) for name in chunk.id] == names[::-1]


@formats
def test_what_was_read_can_be_edited(file_format):
    frame = Frame({name: COLUMNS[name] for name in ("floats", "bools", "zoned", "nullable ints")})
    found = fnb.from_literal(store(frame, file_format))
    for position in range(frame.shape[1]):
        found.iloc[0, position] = frame.iloc[2, position]
    assert found.iloc[0].tolist() == frame.iloc[2].tolist()


def test_an_sdk_sees_ordinary_dtypes_and_the_index(scores):
    frame = scores.assign(at=DAYS.as_unit("us"), n=COLUMNS["nullable ints"]).set_index("name")
    pd.testing.assert_frame_equal(read_like_an_sdk(store(frame, "parquet")), frame)


def test_an_sdk_sees_plain_csv(scores):
    pd.testing.assert_frame_equal(read_like_an_sdk(store(scores, "csv")), scores)


def test_a_column_that_cannot_be_stored_is_refused_by_name():
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"column 'model'.*FlytePickle"):
        fnb.to_literal(Frame({"model": [1, object()]}))


def test_years_past_9999_need_parquet():
    frame = Frame({"t": np.array(["-0500-01-01", "12000-12-31", "NaT"], "M8[s]")})
    pd.testing.assert_frame_equal(fnb.from_literal(store(frame, "parquet")), frame)
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"column 't'.*use Parquet"):
        store(frame, "csv")


def test_a_cyclic_cell_is_refused():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"column 'x'.*cyclic"):
        fnb.to_literal(Frame({"x": objects([], cycle)}))


def test_losses_are_told(scores):
    class Sales(Frame):
        pass

    frame = Sales(scores)
    frame.attrs["model"] = object()
    frame.index = pd.date_range("2030", periods=3, freq=pd.DateOffset(months=1, days=2))
    with pytest.warns(fnb.LossyConversionWarning) as caught:
        fnb.to_literal(frame, Frame)
    assert all(word in str(caught[0].message) for word in ("Sales", "attrs['model']", "freq"))


def test_hints_are_ignored_once_another_tool_has_rewritten_the_rows():
    uri = fnb.to_literal(Frame({"x": objects(2, 1.5)})).scalar.structured_dataset.uri
    pq.write_table(pq.ParquetFile(f"{uri}/00000").read().sort_by("x"), "sorted.parquet")
    assert fnb.DataFrame(uri="sorted.parquet").open(Frame).all_sync().x.tolist() == [1.5, 2]


_leaves = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.binary(max_size=3)
    | st.dates()
    | st.datetimes()
    | st.decimals(allow_nan=False, places=2)
)
_cells = st.recursive(
    _leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(st.sampled_from(["a", "b", 1]), inner, max_size=2)
    ),
    max_leaves=4,
)
_int64 = st.integers(-(2**63), 2**63 - 1)
_VALUES_BY_DTYPE = {
    "int64": _int64,
    "Int64": st.none() | _int64,
    "float64": st.floats(),
    "boolean": st.none() | st.booleans(),
    "string": st.none() | st.text(),
    "category": st.none() | st.text(max_size=2),
    "datetime64[us]": st.none() | st.datetimes(),
    "timedelta64[ns]": st.integers(-(2**62), 2**62),
}


@st.composite
def _columns(draw, rows):
    dtype = draw(st.sampled_from([None, *_VALUES_BY_DTYPE]))
    values = draw(st.lists(_VALUES_BY_DTYPE.get(dtype, _cells), min_size=rows, max_size=rows))
    return pd.Series(values, dtype=dtype) if dtype else objects(*values)


@st.composite
def _frames(draw):
    column = _columns(draw(st.integers(0, 4)))
    frame = pd.concat(draw(st.lists(column, min_size=1, max_size=3)), axis=1)
    label = st.text(max_size=3) | st.integers(0, 3) | st.booleans() | st.dates()
    frame.columns = pd.Index([draw(label) for _ in frame.columns], dtype=object)
    if draw(st.booleans()):
        index = draw(column)
        frame.index = pd.Index(index, dtype=index.dtype, name=draw(st.none() | label))
    return frame


@formats
@given(frame=_frames())
def test_any_frame_returns_exactly(frame, file_format):
    literal = store(frame, file_format)
    assert_same(fnb.from_literal(literal), frame)
    assert len(read_like_an_sdk(literal)) == len(frame)


def test_columns_of_the_other_byte_order():
    frame = pd.DataFrame({"a": np.array([1, 2], ">i4"), "n": [3, 4], "b": np.array([5, 6], ">f8")})
    assert fnb.roundtrip(frame).exact


@pytest.mark.parametrize("nest", [lambda cell: cell, lambda cell: [{"counts": cell}]])
def test_dicts_with_keys_of_their_own_are_not_given_every_key(nest):
    frame = Frame({"x": objects(*(nest({f"user{i}": i}) for i in range(3000)))})
    literal = fnb.to_literal(frame)
    assert_same(fnb.from_literal(literal), frame)
    assert fnb.from_literal(literal, pa.Table).schema.types == [pa.large_string()]


@formats
@pytest.mark.parametrize("numbers", [[2, 0], [1], []])
def test_some_rows_are_as_in_the_whole_frame(file_format, numbers):
    names = ["tuples and sets", "object gaps", "text categories", "nullable ints"]
    frame = Frame({name: COLUMNS[name] for name in names})
    for whole in (frame, frame.set_axis(AXES["two levels"])):
        table = open_table(store(whole, file_format).scalar.structured_dataset.uri)
        assert_same(read_rows(table, numbers, names[1:]), whole.iloc[numbers, 1:])
        assert_same(read_rows(table, numbers, None), whole.iloc[numbers])


@pytest.mark.parametrize("index", [pd.RangeIndex(3), AXES["stepped"], AXES["repeated"]])
def test_some_rows_of_what_pandas_wrote(scores, index):
    scores.set_axis(index).to_parquet("t.parquet")
    found = read_rows(open_table("t.parquet"), [2, 0], ["score"])
    assert_same(found, scores.set_axis(index).iloc[[2, 0], [1]])
