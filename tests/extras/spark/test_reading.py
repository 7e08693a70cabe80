"""Our tables and other writers', in Spark."""

import datetime as dt
import os
import uuid
from decimal import Decimal
from typing import Annotated

import deltalake
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import DataFrame, SparkSession

import flyte_nb as fnb

pytestmark = pytest.mark.usefixtures("spark")


def in_spark(value, **options):
    return fnb.from_literal(fnb.to_literal(value), DataFrame, **options)


def opened(uri):
    return fnb.DataFrame(uri=uri).open(DataFrame).all_sync()


def as_text(frame):
    """As Spark itself holds the values, in the session's zone."""
    names = [f"c{position}" for position in range(len(frame.columns))]
    return list(map(list, frame.toDF(*names).selectExpr([f"string({n})" for n in names]).collect()))


def test_types_that_spark_holds_exactly():
    day = dt.date(1000, 1, 1)
    columns = {
        "255": pa.array([255], pa.uint8()),
        "65535": pa.array([65535], pa.uint16()),
        "4294967295": pa.array([2**32 - 1], pa.uint32()),
        "18446744073709551615": pa.array([2**64 - 1], pa.uint64()),
        "1.10": pa.array([Decimal("1.10")]),
        "a `b`": pa.array(["a `b`"]).dictionary_encode(),
        "1000-01-01": pa.array([day], pa.date64()),
        "2030-03-10 02:30:00": pa.array([dt.datetime(2030, 3, 10, 2, 30)], pa.timestamp("s")),
        "1969-12-31 19:00:00.000001": pa.array([1], pa.timestamp("us", "UTC")),
        "INTERVAL '1 00:00:01' DAY TO SECOND": pa.array([86401], pa.duration("s")),
        "[1, 2]": pa.array([[1, 2]], pa.list_(pa.int8(), 2)),
        "{k -> {1}}": pa.array([[("k", {"a": 1})]], pa.map_(pa.string(), pa.struct({"a": "i1"}))),
        "A" * 16: pa.array([uuid.UUID("41" * 16).bytes], pa.uuid()),
    }
    frame = in_spark(pa.table(columns | {"null": pa.nulls(1)}))
    assert frame.columns == [*columns, "null"]
    assert as_text(frame) == [[*columns, None]]


def test_nanoseconds_are_rounded_down_and_told():
    ticks = pa.array([-1, 1_899_340_200_123_456_789, -(2**63) + 1, None])
    local = ticks.cast(pa.timestamp("ns"))
    nested = pa.StructArray.from_arrays([pa.ListArray.from_arrays(range(5), local)], ["at"])
    table = pa.table({"local": local, "utc": ticks.cast(pa.timestamp("ns", "UTC")), "s": nested})
    with pytest.warns(fnb.LossyConversionWarning, match="'local': .* nanoseconds are dropped"):
        frame = in_spark(table)
    micros = pa.array([-1, 1_899_340_200_123_456, -(2**63) // 1000, None])
    back = fnb.from_literal(fnb.to_literal(frame), pa.Table)
    assert back["local"].chunk(0).equals(micros.cast(pa.timestamp("us")))
    assert back["utc"].chunk(0).equals(micros.cast(pa.timestamp("us", "UTC")))
    assert [cell["at"][0] for cell in back["s"].to_pylist()] == back["local"].to_pylist()


@pytest.mark.parametrize(
    ("column", "text", "told"),
    [
        (pa.array([0], pa.timestamp("us", "Asia/Tokyo")), "1969-12-31 19:00:00", "Asia/Tokyo"),
        (pa.array([3600], pa.time32("s")), "INTERVAL '0 01:00:00' DAY TO SECOND", "midnight"),
        (
            pa.array([[("k", 2001)]], pa.map_(pa.string(), pa.duration("ns"))),
            "{k -> INTERVAL '0 00:00:00.000002' DAY TO SECOND}",
            "nanoseconds",
        ),
    ],
)
def test_what_spark_has_no_type_for_is_told(column, text, told):
    with pytest.warns(fnb.LossyConversionWarning, match=told):
        assert as_text(in_spark(pa.table({"c": column}))) == [[text]]


def test_a_column_that_spark_cannot_read_can_be_left_out():
    table = pa.table({"half": pa.array([1.5], "f4").cast(pa.float16()), "n": [1]})
    with pytest.raises(fnb.FlyteNbError, match="'half': Spark has no halffloat"):
        in_spark(table)
    assert as_text(in_spark(table, columns=["n"])) == [["1"]]


def test_the_pandas_index_is_a_column_or_is_told():
    frame = pd.DataFrame({"name": ["Ada", "Bo"], "n": [1, 2]})
    assert in_spark(frame).columns == ["name", "n"]
    assert as_text(in_spark(frame.set_index("name"))) == [["1", "Ada"], ["2", "Bo"]]
    with pytest.warns(fnb.LossyConversionWarning, match="no index"):
        in_spark(frame[1:])


def test_reading_runs_no_job_and_pushes_the_projection_down(spark):
    literal = fnb.to_literal(pa.table({"a": [1], "b": [2], "s": [{"x": 3, "y": 4}]}))
    spark.sparkContext.setJobGroup("reading", "")
    frame = fnb.from_literal(literal, Annotated[DataFrame, {"s": {"y": int}, "a": int}])
    assert not spark.sparkContext.statusTracker().getJobIdsForGroup("reading")
    assert frame.first().asDict() == {"s.y": 4, "a": 1}
    assert spark.sparkContext.statusTracker().getJobIdsForGroup("reading")
    plan = frame._jdf.queryExecution().executedPlan().toString()
    assert "ReadSchema: struct<s:struct<y:bigint>,a:bigint>" in plan


def test_partitions_keep_their_values():
    table = pa.table({"n": [1, 2, 3], "zip": ["0150", "a/b c", None]})
    pq.write_to_dataset(table, "by [zip]*", ["zip"])
    assert sorted(map(tuple, opened("by [zip]*").collect())) == [
        (1, "0150"),
        (2, "a/b c"),
        (3, None),
    ]


def test_a_path_is_no_pattern():
    for name, value in {"a{b,c} 100%": 1, "ab 100%": 2}.items():
        fnb.to_literal(fnb.DataFrame(pa.table({"n": [value]}), name))
    assert as_text(opened("a{b,c} 100%")) == [["1"]]


def test_delta_gives_only_the_rows_that_its_log_keeps():
    deltalake.write_deltalake("delta", pa.table({"n": [1, 2], "k": ["a", "b"]}), partition_by="k")
    deltalake.DeltaTable("delta").delete("n = 1")
    assert as_text(opened("delta")) == [["2", "b"]]
    deltalake.DeltaTable("delta").delete()
    assert as_text(opened("delta")) == []


def write_parts(*tables, **options):
    os.mkdir("parts")
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), f"parts/part-{number}.parquet", **options)
    return "parts"


def test_a_column_that_a_late_part_adds():
    folder = write_parts({"a": [1]}, {"a": [2], "b": ["x"]})
    assert sorted(map(tuple, opened(folder).collect())) == [(1, None), (2, "x")]


def test_parts_in_different_units_are_refused():
    folder = write_parts(*({"t": pa.array([1], pa.duration(unit))} for unit in ("ns", "us")))
    with pytest.raises(fnb.FlyteNbError, match="'t' has different types"):
        opened(folder)


def test_int96_times():
    table = {"t": pa.array([0], pa.timestamp("us", "UTC"))}
    folder = write_parts(table, use_deprecated_int96_timestamps=True)
    assert as_text(opened(folder)) == [["1969-12-31 19:00:00"]]


def test_what_spark_would_misread_is_refused():
    with pytest.raises(fnb.FlyteNbError, match="is csv"):
        fnb.from_literal(
            fnb.to_literal(pa.table({"n": [1]}), Annotated[pa.Table, "csv"]), DataFrame
        )
    pq.write_table(pa.table({"n": [1]}), "_hidden.parquet")
    with pytest.raises(fnb.FlyteNbError, match="passes over"):
        opened("_hidden.parquet")


def test_no_session_is_started(monkeypatch):
    monkeypatch.setattr(SparkSession, "getActiveSession", lambda: None)
    monkeypatch.setattr(SparkSession, "_instantiatedSession", None)
    with pytest.raises(ValueError, match="no Spark session"):
        in_spark(pa.table({"n": [1]}))


@pytest.mark.parametrize(
    ("cells", "told", "texts"),
    [
        (pd.PeriodIndex(["2030-01", None], freq="M"), "no periods", ["2030-01", None]),
        (pd.PeriodIndex(["1960Q4"], freq="Q-MAR"), "no periods", ["1960Q4"]),
        ([1, "x"], "as JSON text", ["1", '"x"']),
    ],
)
def test_what_only_pandas_has_is_text(cells, told, texts):
    with pytest.warns(fnb.LossyConversionWarning, match=f"'c'.*{told}"):
        frame = in_spark(pd.DataFrame({"c": cells}))
    assert [row.c for row in frame.collect()] == texts


def test_old_days_in_sparks_legacy_calendar_read_as_spark_shows_them(spark, tmp_path):
    days = spark.sql("SELECT date'1500-01-01' AS old, date'2030-01-01' AS new")
    spark.conf.set(setting := "spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    days.write.parquet(str(tmp_path / "t"))
    spark.conf.unset(setting)
    (row,) = fnb.DataFrame(uri="t").open(pa.Table).all_sync().to_pylist()
    assert row == {"old": dt.date(1500, 1, 1), "new": dt.date(2030, 1, 1)}
