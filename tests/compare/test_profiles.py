import datetime as dt
import decimal
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import flyte_nb as fnb
from flyte_nb.compare.profiles import ColumnProfile, profile, profile_table
from flyte_nb.tables.stored import StoredTable


def profile_of(value):
    return profile(fnb.to_literal(value))


def test_a_tables_columns_are_summed_up():
    days = [dt.date(2030, 1, day) for day in (3, 1, 1, 2, 2)]
    table = pa.table(
        {
            "kg": [1.0, 3.0, math.nan, -math.inf, None],
            "port": pa.array(["b", "a", "b", None, "b"]).dictionary_encode(),
            "day": days,
            "price": [decimal.Decimal("1.5")] * 5,
            "none": [None] * 5,
            "path": [[1.0, math.nan], [], None, [math.inf], [2.0]],
        }
    )
    found = profile_of(table)
    assert (found.kind, found.rows) == ("table", 5)
    kg, port, day, price, none, path = found.columns.values()
    counts = {1.0: 1, 3.0: 1, -math.inf: 1}
    assert kg == ColumnProfile("double", 5, 1, 1, 1, 1.0, 3.0, 2.0, 4, True, counts)
    assert list(port.counts.items()) == [("b", 3), ("a", 1)]
    assert (day.min, day.max, day.mean, day.distinct) == (days[1], days[0], None, 3)
    assert (price.mean, none.nulls, none.distinct) == (1.5, 5, 0)
    assert (path.nulls, path.nans, path.infs, path.distinct) == (1, 1, 1, None)


def test_many_distinct_values_are_estimated_and_marked():
    numbers = np.arange(300_000)
    table = pa.table({"id": numbers, "few": numbers // 100_000, "none": pa.nulls(300_000)})
    ids, few, none = profile_table(StoredTable.of(table)).columns.values()
    assert ids.distinct == pytest.approx(300_000, rel=0.05)
    assert not ids.distinct_is_exact
    assert (ids.min, ids.max, ids.counts) == (0, 299_999, None)
    assert few.distinct_is_exact
    assert few.counts == dict.fromkeys(range(3), 100_000)
    assert none.distinct == 0


def test_an_empty_table_keeps_its_columns():
    found = profile_of(pd.DataFrame({"kg": [1.0]}).iloc[:0])
    assert (found.rows, found.columns["kg"].type, found.columns["kg"].mean) == (0, "double", None)


@pytest.mark.filterwarnings("ignore::flyte_nb.errors.PickleFallbackWarning")
def test_an_array_is_one_column():
    found = profile_of(np.array([[1, np.nan, 2], [3, np.inf, 2]], "f2"))
    assert (found.kind, found.rows, found.shape) == ("array", 2, (2, 3))
    column = found.columns[""]
    assert (column.type, column.nans, column.infs, column.mean) == ("float16", 1, 1, 2.0)


def test_records_have_a_column_for_each_field():
    found = profile_of([{"fit": {"loss": 1.0}, "name": "a"}, {"fit": {"loss": math.nan}}])
    assert (found.kind, found.rows) == ("records", 2)
    assert (found.columns["fit.loss"].nans, found.columns["name"].nulls) == (1, 1)
    assert profile_of(2.5).columns[""].max == 2.5
    assert profile_of([]).rows == 0
