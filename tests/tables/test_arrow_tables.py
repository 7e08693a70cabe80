"""Arrow tables return with their own schema."""

import datetime as dt
from decimal import Decimal
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import flyte_nb as fnb

FLAT = {
    "uint64": pa.array([2**64 - 1, None], pa.uint64()),
    "half": pa.array(np.array([0.1, np.inf], "float16")),
    "NaN": pa.array([np.nan, None]),
    "text": pa.array(["", None]),
    "large text": pa.array(["007", "NA"], pa.large_string()),
    "text views": pa.array(["a", None], pa.string_view()),
    "seconds": pa.array([1, None], pa.timestamp("s")),
    "zoned": pa.array([1, -(10**18)], pa.timestamp("ns", "Europe/Oslo")),
    "far times": pa.array([2**40, -(2**40)], pa.timestamp("s")),
    "far dates": pa.array([2**22, -(2**22)], pa.date32()),
    "date64": pa.array([dt.date(2030, 1, 2), None], pa.date64()),
    "clock": pa.array([1, None], pa.time32("s")),
    "fine clock": pa.array([1, None], pa.time64("ns")),
    "span": pa.array([-1, None], pa.duration("s")),
    "decimal": pa.array([Decimal("1.50"), Decimal("0.00")], pa.decimal128(30, 20)),
    "wide decimal": pa.array([Decimal(10**50), None], pa.decimal256(60, 2)),
    "nulls": pa.nulls(2),
    "dictionary": pa.array(["b", None]).dictionary_encode(),
    "int dictionary": pa.array([7, None]).dictionary_encode(),
    "ordered": pa.DictionaryArray.from_arrays(pa.array([2, 0], "int8"), list("sml"), ordered=True),
}
NESTED = {
    "binary": pa.array([b"\xff", None]),
    "list": pa.array([[1, None], None]),
    "list of seconds": pa.array([[1], []], pa.list_(pa.timestamp("s"))),
    "fixed list": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
    "struct": pa.array([{"a": {"b": 1}}, None]),
    "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
    "uuid": pa.array([b"0" * 16, None], pa.uuid()),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 2))),
}
CASES = [
    *((name, "parquet") for name in (*FLAT, *NESTED)),
    *((name, "csv") for name in FLAT if not name.startswith(("far", "ordered"))),
]


@pytest.mark.parametrize(("name", "file_format"), CASES)
def test_a_table_returns_exactly(name, file_format):
    table = pa.table({"x": (FLAT | NESTED)[name], "n": [1, 2]}, metadata={"origin": "lab"})
    literal = fnb.to_literal(table, Annotated[pa.Table, file_format])
    (chunk,) = fnb.from_literal(literal, fnb.DataFrame).open(pa.Table).iter_sync()
    for found in (fnb.from_literal(literal, pa.Table), chunk):
        assert found.schema.equals(table.schema)
        assert found.schema.metadata == table.schema.metadata
        assert found["x"].equals(table["x"]) or str(found["x"]) == str(table["x"])  # NaN
    if file_format == "parquet":
        assert len(pq.read_table(literal.scalar.structured_dataset.uri)) == 2


@pytest.mark.parametrize("name", ["list", "binary"])
def test_csv_refuses_a_column_that_it_cannot_hold(name):
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"column 'x'.*use Parquet"):
        fnb.to_literal(pa.table({"x": NESTED[name]}), Annotated[pa.Table, "csv"])


@pytest.mark.parametrize("name", ["far times", "far dates"])
def test_csv_refuses_years_that_it_could_not_read(name):
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"column 'x'.*use Parquet"):
        fnb.to_literal(pa.table({"x": FLAT[name]}), Annotated[pa.Table, "csv"])


def test_csv_tells_that_a_dictionary_loses_its_order():
    with pytest.warns(fnb.LossyConversionWarning, match="column 'x' will lose its order"):
        fnb.to_literal(pa.table({"x": FLAT["ordered"]}), Annotated[pa.Table, "csv"])


def test_parquet_refuses_a_column_that_it_cannot_hold():
    table = pa.table({"n": [1], "gap": pa.array([(1, 2, 3)], pa.month_day_nano_interval())})
    with pytest.raises(fnb.TypeTransformerFailedError, match="column 'gap'"):
        fnb.to_literal(table)


def test_a_repeated_name_is_refused():
    with pytest.raises(fnb.TypeTransformerFailedError, match="column 'a' appears twice"):
        fnb.to_literal(pa.table([[1], [2]], names=["a", "a"]))


def test_pandas_does_not_round_big_ints_that_have_gaps():
    literal = fnb.to_literal(pa.table({"id": [2**60 + 1, None]}))
    assert fnb.from_literal(literal).id.tolist() == [2**60 + 1, pd.NA]


def test_a_pandas_frame_reads_as_arrow(scores):
    assert fnb.from_literal(fnb.to_literal(scores), pa.Table).to_pydict() == scores.to_dict("list")


def test_a_null_in_a_fixed_size_list_returns_or_is_refused_at_the_write():
    table = pa.table({"c": pa.array([[1, 2], None], pa.list_(pa.int64(), 2))})
    if int(pa.__version__.partition(".")[0]) >= 26:
        assert fnb.from_literal(fnb.to_literal(table), pa.Table).equals(table)
    else:
        with pytest.raises(fnb.TypeTransformerFailedError, match=r"column 'c'.*pyarrow 26"):
            fnb.to_literal(table)
