"""What Spark wrote, in every reader."""

import asyncio
import dataclasses
import datetime as dt
import os
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pandas as pd
import pyarrow as pa
import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameWriter
from support.views import root_shown, text_shown

import flyte_nb as fnb
from flyte_nb.values.equality import identical

CELLS = {
    "9007199254740993": 9007199254740993,
    "'é'": "é",
    "X'FF00'": b"\xff\x00",
    "1.10": Decimal("1.10"),
    "DATE '1000-01-01'": dt.date(1000, 1, 1),
    "TIMESTAMP '9999-12-31 01:02:03.000004Z'": dt.datetime(9999, 12, 31, 1, 2, 3, 4, dt.UTC),
    "TIMESTAMP_NTZ '2030-03-10 02:30:00'": dt.datetime(2030, 3, 10, 2, 30),
    "array(named_struct('a', 1))": [{"a": 1}],
    "map('k', 2)": [("k", 2)],
}


def uri_of(literal):
    return literal.scalar.structured_dataset.uri


def test_every_type_reads_in_arrow_and_in_spark(spark):
    frame = spark.range(1).selectExpr(*(f"{cell} AS `c.{n}`" for n, cell in enumerate(CELLS)))
    literal = fnb.to_literal(frame)
    (row,) = fnb.from_literal(literal, pa.Table).to_pylist()
    assert list(row.values()) == list(CELLS.values())
    back = fnb.from_literal(literal, DataFrame)
    assert back.schema.simpleString() == frame.schema.simpleString()
    assert (
        back.selectExpr("to_json(struct(*))").first()[0]
        == (frame.selectExpr("to_json(struct(*))").first()[0])
    )
    assert spark.conf.get("spark.sql.parquet.outputTimestampType") == "INT96"


@pytest.mark.parametrize("takes_options", [True, False])
def test_a_session_that_refuses_settings_still_writes(spark, monkeypatch, takes_options):
    """As Databricks' serverless compute does."""

    def refuse(*_):
        raise AnalysisException("[CONFIG_NOT_AVAILABLE] Configuration is not available.")

    frame = spark.sql("SELECT TIMESTAMP '2030-01-01 00:00:00Z' AS at")
    for method in ("get", "set"):
        monkeypatch.setattr(type(spark.conf), method, refuse)
    if takes_options:
        literal, zone = fnb.to_literal(frame), dt.UTC
    else:
        monkeypatch.setattr(DataFrameWriter, "options", lambda writer, **_: writer)
        with pytest.warns(fnb.LossyConversionWarning, match="'at'.*INT96"):
            literal, zone = fnb.to_literal(frame), None
    assert fnb.from_literal(literal, pa.Table)["at"].to_pylist() == [
        dt.datetime(2030, 1, 1, tzinfo=zone)
    ]


def test_each_partition_is_a_part_that_pandas_and_the_explorer_read(spark):
    literal = fnb.to_literal(spark.range(100, numPartitions=4))
    assert fnb.from_literal(literal).equals(pd.DataFrame({"id": range(100)}))
    assert "in 4 parts" in root_shown(literal)["preview"]
    assert fnb.explore(literal)._answer({"op": "rows"})["total"] == 100


def test_a_frame_without_rows_keeps_its_columns(spark):
    literal = fnb.to_literal(spark.range(0))
    assert fnb.from_literal(literal, pa.Table).column_names == ["id"]
    assert fnb.from_literal(literal, DataFrame).count() == 0


def test_frames_inside_records_and_lists_and_other_threads(spark):
    @dataclasses.dataclass
    class Splits:
        folds: list[DataFrame]

    back = fnb.from_literal(fnb.to_literal(Splits([spark.range(1), spark.range(2)])), Splits)
    assert [fold.count() for fold in back.folds] == [1, 2]
    assert asyncio.run(fnb.DataFrame(spark.range(3)).open(DataFrame).all()).count() == 3


def test_an_interval_is_exact_in_spark_and_told_for_the_others(spark):
    with pytest.warns(fnb.LossyConversionWarning, match="'wait': outside Spark"):
        literal = fnb.to_literal(spark.sql("SELECT array(INTERVAL 1 DAY) AS wait"))
    assert fnb.from_literal(literal, DataFrame).first().wait == [dt.timedelta(1)]


def test_a_declared_column_must_be_there(spark):
    with pytest.raises(fnb.FlyteNbError, match="no column 'ID'"):
        fnb.to_literal(spark.range(1), Annotated[DataFrame, {"ID": int}])


def test_what_parquet_cannot_hold_is_our_error(spark):
    with pytest.raises(fnb.TypeTransformerFailedError, match="already exists"):
        fnb.to_literal(spark.sql("SELECT 1 AS a, 2 AS a"))


def test_a_failed_job_is_no_table_and_can_be_run_again(spark):
    rows = spark.range(100, numPartitions=4)
    failing = rows.selectExpr("if(id = 99, raise_error('bad row'), id) AS id")
    with pytest.raises(fnb.FlyteNbError, match="bad row"):
        fnb.to_literal(fnb.DataFrame(failing, "out"))
    with pytest.raises(fnb.FlyteNbError, match="incomplete"):
        fnb.DataFrame(uri="out").open(pd.DataFrame).all_sync()
    assert len(fnb.from_literal(fnb.to_literal(fnb.DataFrame(rows, "out")))) == 100


def test_a_job_that_is_interrupted_as_it_commits_is_no_table(spark, monkeypatch):
    write = DataFrameWriter.parquet

    def interrupted(writer, path):
        write(writer, path)
        with pytest.raises(fnb.FlyteNbError, match="incomplete"):
            fnb.DataFrame(uri="out").open(pd.DataFrame).all_sync()
        raise KeyboardInterrupt

    monkeypatch.setattr(DataFrameWriter, "parquet", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fnb.to_literal(fnb.DataFrame(spark.range(5), "out"))
    assert not list(Path("out").glob("part-*"))


def test_parts_that_went_to_other_disks_are_missed(spark, monkeypatch):
    write = DataFrameWriter.parquet
    monkeypatch.setattr(DataFrameWriter, "parquet", lambda w, path: write(w, f"{path}-elsewhere"))
    with pytest.raises(OSError, match="parts did not arrive"):
        fnb.to_literal(spark.range(1))


@pytest.mark.parametrize("other", ["part-0.parquet", "_temporary/0/task_1/part-0.parquet"])
def test_other_data_is_neither_replaced_nor_joined(spark, other):
    os.makedirs(Path("out", other).parent)
    Path("out", other).write_text("kept")
    with pytest.raises(ValueError, match="name an empty folder"):
        fnb.to_literal(fnb.DataFrame(spark.range(1), "out"))
    assert Path("out", other).read_text() == "kept"


def test_a_store_that_spark_has_no_connector_for(spark, tmp_path):
    fnb.configure(raw_data_prefix=f"memory://{tmp_path.name}")
    with pytest.raises(OSError, match="hadoop-aws"):
        fnb.to_literal(spark.range(1))
    with pytest.raises(OSError, match="hadoop-aws"):
        fnb.from_literal(fnb.to_literal(pa.table({"n": [1]})), DataFrame)


def test_showing_a_frame_runs_no_job(spark):
    failing = spark.range(1).selectExpr("raise_error('ran') AS x")
    assert "In memory" in text_shown(fnb.DataFrame(failing))


def test_roundtrip_and_diff(spark):
    assert fnb.roundtrip(spark.range(10, numPartitions=3).selectExpr("id", "map(id, 1)")).exact
    assert not identical(spark.range(3), spark.range(4))
    assert not fnb.diff(spark.range(3), spark.range(3))
    assert fnb.diff(spark.range(3), spark.range(4))
