"""Parquet and Arrow as Spark, Hive, pandas and flytekit leave it."""

import datetime as dt
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal
from support.tables import cells, read, write

import flyte_nb as fnb
from flyte_nb.tables.formats import open_table
from flyte_nb.wire import pb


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
    assert cells("out", "late", sort={"column": "late"})[0] == "x"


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
    [
        pa.array([dt.datetime(9999, 12, 31), None]),
        pa.array([0] * 70_000 + [1], pa.timestamp("ns")),
    ],
    ids=["far years", "late nanoseconds"],
)
def test_int96_timestamps_keep_their_values(times):
    table = pa.table({"t": times})
    pq.write_table(table, "spark", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read("spark").equals(table)


@pytest.mark.parametrize(
    "values",
    [
        [False, True],
        [2.5, 10.0],
        ["1", "2"],
        [dt.date(2030, 1, 1), dt.date(2030, 1, 2)],
        pd.array([1, None], "Int32"),
        pd.date_range("2030-01-01", periods=2, tz="Europe/Oslo"),
    ],
    ids=["bools", "floats", "digits", "dates", "nullable", "zoned"],
)
def test_a_partition_column_keeps_the_type_that_the_footer_states(values):
    frame = pd.DataFrame({"n": [1, 2], "key": values})
    frame.to_parquet("out", partition_cols=["key"])
    assert_frame_equal(read("out", pd.DataFrame).sort_values("n", ignore_index=True), frame)


HALF_HOUR = pa.array([3600], pa.timestamp("s", "+05:30"))


@pytest.mark.parametrize(
    "times", [HALF_HOUR, HALF_HOUR.dictionary_encode()], ids=["plain", "codes"]
)
def test_a_zone_of_half_an_hour(times):
    pyarrow.feather.write_feather(pa.table({"at": times}), "t.arrow")
    assert read("t.arrow", pd.DataFrame)["at"][0].isoformat() == "1970-01-01T06:30:00+05:30"
    with pytest.warns(fnb.LossyConversionWarning, match="same instants are in UTC"):
        assert read("t.arrow", pl.DataFrame)["at"][0].timestamp() == 3600


def test_runs_show_in_the_grid_and_polars_is_refused_them_by_us():
    runs = pa.RunEndEncodedArray.from_arrays([2, 3], [7, 4])
    pyarrow.feather.write_feather(pa.table({"n": runs}), "t.arrow")
    assert cells("t.arrow", "n", sort={"column": "n"}) == ["4", "7", "7"]
    with pytest.raises(fnb.UnreadableDataError, match=r"read it as a pyarrow\.Table"):
        read("t.arrow", pl.DataFrame)


@pytest.mark.parametrize("opening", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_ipc_whole_and_cut_short(opening):
    table = pa.table({"n": range(300)})
    with opening("t.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=100)
    assert read("t.arrow") == table
    Path("t.arrow").write_bytes(Path("t.arrow").read_bytes()[:-500])
    with pytest.raises(fnb.UnreadableDataError, match="not a whole Arrow file"):
        read("t.arrow")


@pytest.mark.parametrize("as_int96", [False, True])
def test_days_in_sparks_legacy_calendar_keep_their_dates(as_int96):
    if as_int96:
        pytest.importorskip("pyarrow", "27", reason="an older one may write far years wrongly")
    # Days since 1970 of Julian 0001-01-01, 1000-03-01 and 1582-10-04, and Gregorian 1582-10-15.
    days = pa.array([-719_164, -354_221, -141_428, -141_427, None], pa.int32())
    noons = pc.add(pc.multiply(days.cast(pa.int64()), 86_400), 43_200)
    table = pa.table({"day": days.view(pa.date32()), "at": noons.view(pa.timestamp("s", "UTC"))})
    with pq.ParquetWriter(
        "t.parquet", table.schema, store_schema=False, use_deprecated_int96_timestamps=as_int96
    ) as writer:
        writer.write(table)
        writer.add_key_value_metadata(
            {f"org.apache.spark.legacy{k}": "" for k in ("DateTime", "INT96")}
        )
    found, dates = read("t.parquet"), ["0001-01-01", "1000-03-01", "1582-10-04", "1582-10-15"]
    assert found["day"].cast(pa.string()).to_pylist() == [*dates, None]
    assert [str(at)[:16] for at in found["at"].to_pylist()[:4]] == [f"{d} 12:00" for d in dates]
    assert open_table("t.parquet").facts(["day"]).columns["day"].bounds[0] == found["day"][0]


@pytest.mark.parametrize("mark", [{"legacyDateTime": ""}, {"version": "2.4.8"}])
def test_nested_days_in_sparks_legacy_calendar_too(mark):
    def rows(day):
        cells = [None, {"n": 1, "days": [None, day], "by": [("k", day)]}]
        members = {"n": pa.int8(), "days": pa.list_(pa.date32())}
        kind = pa.struct(members | {"by": pa.map_(pa.string(), pa.date32())})
        return pa.table({"ship": pa.array(cells, kind)})

    with pq.ParquetWriter("t.parquet", rows(0).schema, store_schema=False) as writer:
        writer.write(rows(-141_428))  # Julian 1582-10-04
        writer.add_key_value_metadata({f"org.apache.spark.{k}": v for k, v in mark.items()})
    assert read("t.parquet").to_pylist() == rows(-141_438).to_pylist()
