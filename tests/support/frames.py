"""pandas frames of every dtype, index and kind of label."""

import datetime as dt
import uuid
from decimal import Decimal
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas import DataFrame as Frame

import flyte_nb as fnb

FORMATS = ["parquet", "csv", "arrow", "jsonl"]
OSLO = ZoneInfo("Europe/Oslo")
DAYS = pd.date_range("2030-03-30", periods=3)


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
