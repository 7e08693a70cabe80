"""Parquet as Spark, Hive, pandas and flytekit leave it."""

import datetime as dt
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import flyte_nb as fnb
from flyte_nb.wire import pb


def write(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def read(uri, cls=pa.Table):
    return fnb.DataFrame(uri=uri).open(cls).all_sync()


def test_a_legacy_schema_literal_is_a_table(scores, tmp_path):
    scores.to_parquet("00000")
    literal = pb.Literal()
    literal.scalar.schema.uri = str(tmp_path)
    assert_frame_equal(fnb.from_literal(literal), scores)
    assert fnb.from_literal(literal, pa.Table, columns=["score"]).column_names == ["score"]


def test_spark_parts_come_in_order_without_its_bookkeeping():
    for number in range(12):
        write(f"out/part-{number}.snappy.parquet", n=[number])
    Path("out/_SUCCESS").touch()
    Path("out/.part-0.snappy.parquet.crc").write_bytes(b"crc")
    assert_frame_equal(read("out", pd.DataFrame), pd.DataFrame({"n": range(12)}))
    chunks = fnb.DataFrame(uri="out/").open(pd.DataFrame).iter_sync()
    assert pd.concat(chunks).index.tolist() == list(range(12))


def test_a_spark_job_that_never_committed_is_incomplete():
    write("out/part-0.parquet", n=[0])
    write("out/_temporary/0/part-1.parquet", n=[1])
    with pytest.raises(fnb.UnreadableDataError, match="incomplete"):
        read("out")


def test_hive_folders_become_columns(bucket, s3):
    write("out/year=2030/zip=0150/part-0", n=[1, 2])
    write("out/year=2031/zip=a%2Fb/part-0", n=[3])
    write("out/year=__HIVE_DEFAULT_PARTITION__/zip=7/part-0", n=[4])
    s3.put("out", f"{bucket}/out", recursive=True)
    expected = {
        "n": [1, 2, 3, 4],
        "year": [2030, 2030, 2031, None],
        "zip": ["0150", "0150", "a/b", "7"],
    }
    assert read("out").to_pydict() == read(f"{bucket}/out").to_pydict() == expected
    literal = fnb.to_literal(fnb.DataFrame(uri="out"))
    assert fnb.from_literal(literal, columns=["zip"]).zip.tolist() == expected["zip"]


def test_a_folder_that_pandas_partitioned(scores):
    scores.to_parquet("out", partition_cols=["name"])
    assert read("out", pd.DataFrame)[list(scores)].to_dict("list") == scores.to_dict("list")


def test_a_column_that_only_late_parts_have_is_found():
    for number in range(20):
        write(f"out/{number}", n=[number])
    write("out/20", n=[20], late=["x"])
    assert read("out")["late"].to_pylist() == [None] * 20 + ["x"]


def test_parts_that_do_not_fit_together_are_refused():
    for number in range(20):
        write(f"out/{number}", n=[number])
    write("out/20", n=["twenty"])
    literal = fnb.to_literal(fnb.DataFrame(uri="out"))
    for columns in (None, ["n"]):
        with pytest.raises(fnb.UnreadableDataError, match="do not fit together"):
            fnb.from_literal(literal, columns=columns)


def test_the_index_that_pandas_wrote_survives_projection_and_chunks(scores):
    for frame in (scores.set_index("name"), scores[1:]):
        frame.to_parquet("scores.parquet", row_group_size=1)
        literal = fnb.to_literal(fnb.DataFrame(uri="scores.parquet"))
        assert_frame_equal(fnb.from_literal(literal, columns=["rate"]), frame[["rate"]])
        chunks = fnb.from_literal(literal, fnb.DataFrame).open(pd.DataFrame).iter_sync()
        assert_frame_equal(pd.concat(chunks), frame)


@pytest.mark.parametrize(
    "times",
    [pa.array([dt.datetime(9999, 12, 31), None]), pa.array([1, 2], pa.timestamp("ns"))],
    ids=["far years", "nanoseconds"],
)
def test_int96_timestamps_keep_their_values(times):
    table = pa.table({"t": times})
    pq.write_table(table, "spark", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read("spark").equals(table)
