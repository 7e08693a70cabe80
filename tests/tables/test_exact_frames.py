"""pandas frames return exactly, and plain pandas, as the SDKs use it, reads what was stored."""

import datetime as dt
import uuid
from decimal import Decimal
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas import DataFrame as Frame

import flyte_nb as fnb
from flyte_nb.tables import parts

OSLO = ZoneInfo("Europe/Oslo")
DAYS = pd.date_range("2030-03-30", periods=3)
formats = pytest.mark.parametrize("file_format", ["parquet", "csv"])


def objects(*cells):
    return pd.Series(np.fromiter(cells, object, len(cells)), dtype=object)


def arrow(values, arrow_type):
    return pd.arrays.ArrowExtensionArray(pa.array(values, arrow_type))


COLUMNS = {
    "small ints": np.array([-128, 0, 127], "int8"),
    "int limits": [-(2**63), 0, 2**63 - 1],
    "unsigned limits": np.array([0, 2**63, 2**64 - 1], "uint64"),
    "floats": [0.1 + 0.2, 5e-324, -0.0],
    "whole floats": [1.0, -0.0, 1e22],
    "special floats": [np.nan, np.inf, -np.inf],
    "all NaN": [np.nan] * 3,
    "float32": np.array([0.1, np.nan, 3e38], "float32"),
    "float16": np.array([0.1, np.nan, 6e4], "float16"),
    "complex": [1 + 2j, 0j, complex("nan")],
    "bools": [True, False, True],
    "codes": ["0150", "007", "1e3"],
    "text like gaps": ["NA", "", "null"],
    "text and gaps": ["", None, "nan"],
    "awkward text": ['a,"b"\nc', " \r\n\t", "\ufeff\x00ø😀"],
    "no text": pd.array([None] * 3, "string"),
    "python strings": pd.array(["a", None, ""], "string[python]"),
    "arrow strings": pd.array(["a", None, ""], "string[pyarrow]"),
    **{
        f"{unit} times": np.array(["1931-01-01T01:02:03", "NaT", "2200-01-01"], f"M8[{unit}]")
        for unit in ("s", "ms", "us", "ns")
    },
    **{f"{unit} spans": np.array([-5, "NaT", 10**9], f"m8[{unit}]") for unit in ("s", "ns")},
    "nanoseconds": np.array([1, -1, 2**63 - 1], "M8[ns]"),
    "far times": np.array(["0001-01-01", "9999-12-31", "1500-06-01"], "M8[s]"),
    "zoned": DAYS.tz_localize(OSLO),
    "zoned seconds": DAYS.as_unit("s").tz_localize("Asia/Kolkata"),
    "zoned long ago": pd.date_range("1850-01-01", periods=3).tz_localize(OSLO),
    "utc": DAYS.tz_localize("UTC"),
    "offset": DAYS.tz_localize(dt.timezone(dt.timedelta(hours=-3, minutes=-30))),
    "periods": pd.PeriodIndex(["2030Q1", None, "2031Q4"], freq="Q"),
    "weeks": pd.period_range("2030-01-01", periods=3, freq="W-WED"),
    "intervals": pd.arrays.IntervalArray.from_tuples([(0, 1.5), None, (2, 3)], closed="left"),
    "time intervals": pd.interval_range(pd.Timestamp("2030-01-01", tz="UTC"), periods=3),
    "nullable ints": pd.array([2**60 + 1, None, 0], "Int64"),
    "nullable bytes": pd.array([255, None, 0], "UInt8"),
    "nullable bools": pd.array([True, None, False], "boolean"),
    "nullable floats": pd.array([0.1, None, 2], "Float32"),
    "no nullable ints": pd.array([None] * 3, "Int32"),
    "arrow ints": arrow([1, None, 2**62], pa.int64()),
    "arrow NaN and null": arrow([np.nan, None, 1.0], pa.float64()),
    "arrow text": arrow(["", None, "NA"], pa.string()),
    "arrow binary": arrow([b"\xff", None, b""], pa.binary()),
    "arrow decimals": arrow([Decimal("1.50"), None, Decimal("0.00")], pa.decimal128(9, 2)),
    "arrow dates": arrow([dt.date(2030, 1, 2), None, dt.date(1, 1, 1)], pa.date64()),
    "arrow clocks": arrow([1, None, 86399], pa.time32("s")),
    "arrow zoned": arrow([1, None, 2], pa.timestamp("s", "Europe/Oslo")),
    "arrow lists": arrow([[1, None], None, []], pa.list_(pa.int32())),
    "arrow structs": arrow([{"a": 1}, None, {"a": None}], pa.struct([("a", pa.int8())])),
    "arrow maps": arrow([[("a", 1)], None, []], pa.map_(pa.string(), pa.int8())),
    "arrow dictionary": arrow(["b", None, "a"], pa.dictionary(pa.int8(), pa.string())),
    "arrow nulls": arrow([None] * 3, pa.null()),
    "sparse": pd.arrays.SparseArray([0, 0, 7], fill_value=0),
    "sparse floats": pd.arrays.SparseArray([np.nan, 1.5, np.nan]),
    "text categories": pd.Categorical(["l", None, ""], ["s", "", "l"], ordered=True),
    "int categories": pd.Categorical([5, None, 2**60 + 1], [2**60 + 1, 3, 5]),
    "float categories": pd.Categorical([0.1, None, np.inf]),
    "bool categories": pd.Categorical([True, None, False]),
    "time categories": pd.Categorical(DAYS.as_unit("s")),
    "zoned categories": pd.Categorical(DAYS.tz_localize(OSLO)),
    "date categories": pd.Categorical(DAYS.date),
    "mixed categories": pd.Categorical(objects(1, "1", (2, 3))),
    "nullable categories": pd.Series([1, None, 2], dtype="Int64").astype("category"),
    "string categories": pd.Series(["a", None, "b"], dtype="string").astype("category"),
    "no categories": pd.Categorical([None] * 3),
    "bins": pd.cut([4, 99, 40], [0, 18, 65]),
    "time bins": pd.cut(DAYS, 2),
    "object text": objects("a", None, ""),
    "object gaps": objects("a", np.nan, None),
    "object NA": objects(pd.NA, pd.NaT, None),
    "object None": objects(None, None, None),
    "object bools": objects(True, None, False),
    "object bools and NaN": objects(True, np.nan, False),
    "object ints": objects(2**60 + 1, None, -1),
    "object floats": objects(1.0, None, np.nan),
    "huge ints": objects(2**64, -(2**200), None),
    "ints and floats": objects(1, 2.5, 2**60 + 1),
    "ints and bools": objects(1, True, 0),
    "anything": objects(1, "1", b"1"),
    "text and bytes": objects("a", b"a", None),
    "lone surrogate": objects("\ud800", "a", None),
    "bytes": objects(b"\xff", b"", None),
    "decimals": objects(Decimal("1.5"), Decimal("20.050"), Decimal("1E+3")),
    "odd decimals": objects(Decimal("NaN"), Decimal("-Infinity"), Decimal("-0")),
    "dates": objects(dt.date(1, 1, 1), None, dt.date(9999, 12, 31)),
    "dates and datetimes": objects(dt.date(2030, 1, 1), dt.datetime(2030, 1, 1, 5), None),
    "datetimes": objects(dt.datetime(2030, 1, 1), None, dt.datetime.max),
    "several zones": objects(*(dt.datetime(2030, 1, 1, tzinfo=z) for z in (OSLO, dt.UTC, None))),
    "one zone": objects(*(dt.datetime(2030, m, 1, tzinfo=OSLO) for m in (1, 6, 9))),
    "timestamps": objects(pd.Timestamp(1), pd.NaT, pd.Timestamp("2030", tz="UTC")),
    "clocks": objects(dt.time(1, 2, 3, 4), None, dt.time(5, tzinfo=dt.UTC)),
    "spans": objects(dt.timedelta(days=-1, microseconds=1), None, dt.timedelta(0)),
    "longest spans": objects(dt.timedelta.max, None, dt.timedelta.min),
    "uuids": objects(uuid.UUID(int=1), None, uuid.UUID(int=2)),
    "numpy scalars": objects(np.int8(1), np.float32(0.1), np.str_("a")),
    "lists": objects([1, None], [], None),
    "empty lists": objects([], [], []),
    "lists of ints and floats": objects([1, 2.0], [np.nan], [2**60 + 1]),
    "tuples and sets": objects((1, 2), {3}, [4]),
    "dicts": objects({"b": 1, "a": None}, {"c": [1.5]}, {}),
    "empty dicts": objects({}, {}, None),
    "int keys": objects({1: "a"}, {(2, 3): "b"}, None),
    "vectors": objects(np.arange(2, dtype="float32"), np.zeros(0, "float32"), None),
    "matrices": objects(np.eye(2), np.eye(1), np.eye(3)),
    "vectors of text": objects(np.array(["a"]), np.array(["bb", "c"]), None),
}

AXES = {
    "stepped": pd.RangeIndex(10, 1, -3, name="n"),
    "ints": pd.Index([7, 2, 2**62]),
    "repeated": pd.Index(["a", "a", "a.1"]),
    "alike as text": pd.Index([1, "1", 1.5], dtype=object),
    "bools": pd.Index([True, False, None], dtype=object),
    "floats": pd.Index([0.5, np.nan, np.inf], name=3),
    "blank": pd.Index(["", " ", None]),
    "awkward": pd.Index(['a,"b"\nc', "x.y", "__index_level_0__"]),
    "named like a column": pd.Index(["a", "b", "c"], name="x"),
    "named with a tuple": pd.Index(["a", "b", "c"], name=("p", 1)),
    "tuples": pd.Index([(1, 2), (3,), ()], tupleize_cols=False),
    "dates": pd.Index(DAYS.date),
    "daily": DAYS,
    "business months": pd.date_range("2030", periods=3, freq="2BME", tz=OSLO, unit="s"),
    "spans": pd.timedelta_range("1h", periods=3, freq="15min"),
    "periods": pd.period_range("2030-01", periods=3, freq="M", name="month"),
    "intervals": pd.interval_range(0, 3),
    "categories": pd.CategoricalIndex(["b", "a", "c"], ["c", "b", "a", "z"], ordered=True),
    "bins": pd.CategoricalIndex(pd.cut([1, 5, 9], 3)),
    "nullable": pd.Index([1, None, 3], dtype="Int16"),
    "strings": pd.Index(["a", None, "c"], dtype="string"),
    "two levels": pd.MultiIndex.from_arrays([list("aab"), [1, 2, 1]], names=["k", None]),
    "levels with gaps": pd.MultiIndex.from_arrays([["a", None, "b"], [2**60 + 1, 2, None]]),
    "levels of times": pd.MultiIndex.from_arrays([DAYS, [True, False, True]], names=["k", "k"]),
    "one level": pd.MultiIndex.from_arrays([list("abc")]),
}

FRAMES = {
    **{f"column of {name}": Frame({"x": values, "n": 1}) for name, values in COLUMNS.items()},
    **{f"index of {name}": Frame({"x": [1, 2, 3]}, index=axis) for name, axis in AXES.items()},
    **{f"labels of {name}": Frame([[1, "b", 0.5]], columns=axis) for name, axis in AXES.items()},
    "nothing": Frame(),
    "no columns": Frame(index=range(4)),
    "only an index": Frame(index=DAYS),
    "lone text with gaps": Frame({"x": [None, "a", None]}),
    "lone text with gaps and blanks": Frame({"x": [None, "", "a", None]}),
    "lone floats with gaps": Frame({"x": [np.nan, 1.0, np.nan]}),
    "lone column of None": Frame({"x": [None, None]}),
    "lone blank label": Frame({"": [1, 2]}),
    "label with a byte order mark": Frame({"\ufeffx": ["\ufeffa"]}),
    "a very long cell": Frame({"x": ["a\n" * 2**20, "b"]}),
}


def spelled(cell):
    """A named zone is the same whether pytz or zoneinfo holds it."""
    return f"{cell} {cell.tzinfo}" if type(cell) is dt.datetime else repr(cell)


def assert_same(found, expected):
    """Stricter than pandas, which takes 1 for 1.0 in a cell and None for NaN."""
    assert found.shape == expected.shape
    for axis, original in zip(found.axes, expected.axes, strict=True):
        assert repr(axis.tolist()) == repr(original.tolist())
        assert axis.names == original.names
        assert axis.dtype == original.dtype
        assert getattr(axis, "freq", None) == getattr(original, "freq", None)
    for position in range(found.shape[1]):
        column, original = found.iloc[:, position], expected.iloc[:, position]
        assert repr(column.dtype) == repr(original.dtype)
        assert list(map(spelled, column.tolist())) == list(map(spelled, original.tolist()))
    assert found.attrs == expected.attrs


def store(frame, file_format):
    return fnb.to_literal(frame, Annotated[Frame, file_format])


def read_like_an_sdk(literal):
    dataset = literal.scalar.structured_dataset
    if dataset.metadata.structured_dataset_type.format == "csv":
        return pd.read_csv(f"{dataset.uri}/data.csv")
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
