"""Dask frames, on a cluster whose worker is another process."""

import datetime as dt
import os
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from support.s3 import KEY, SECRET
from support.sdks import Flyte, Flytekit

import flyte_nb as fnb
from flyte_nb.tables.formats.parquet.file import ParquetFile

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

ROWS = pd.DataFrame({"n": range(24), "x": [0.5, 1.5] * 12, "m": range(100, 124)})


@pytest.fixture(scope="module", autouse=True)
def _cluster(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster),
    ):
        yield


@pytest.fixture
def frame():
    return dd.from_pandas(ROWS, npartitions=12)


def uri_of(literal):
    return literal.scalar.structured_dataset.uri


def test_workers_write_and_read_the_parts_in_order(frame, monkeypatch):
    with monkeypatch.context() as in_the_kernel:
        in_the_kernel.delattr(ParquetFile, "read")
        in_the_kernel.delattr("pyarrow.parquet.ParquetWriter")
        literal = fnb.to_literal(frame)
        found = fnb.from_literal(literal, dd.DataFrame)
        assert found.npartitions == 12
        assert_frame_equal(found.compute(), ROWS)
    assert sorted(os.listdir(uri_of(literal))) == [f"{number:05}" for number in range(12)]
    assert_frame_equal(fnb.from_literal(literal), ROWS)
    assert_frame_equal(pd.read_parquet(uri_of(literal)), ROWS)


def test_storage_options_reach_the_workers(frame, s3, s3_endpoint):
    s3.call_s3("create_bucket", Bucket="dask-parts")
    options = {"endpoint_url": s3_endpoint, "key": KEY, "secret": SECRET}
    fnb.configure(raw_data_prefix="s3://dask-parts", storage_options=options)
    literal = fnb.to_literal(frame)
    assert_frame_equal(fnb.from_literal(literal, dd.DataFrame).compute(), ROWS)
    assert_frame_equal(pd.read_parquet(uri_of(literal).removeprefix("s3://"), filesystem=s3), ROWS)


def test_a_projection_is_pushed_down(frame, monkeypatch):
    literal, reads, read = fnb.to_literal(frame), set(), ParquetFile.read

    def recorded(file, names, groups):
        reads.update(names)
        return read(file, names, groups)

    monkeypatch.setattr(ParquetFile, "read", recorded)
    found = fnb.from_literal(literal, dd.DataFrame, columns=["m", "n"])
    assert list(found.columns) == ["m", "n"]
    assert found.n.sum().compute(scheduler="synchronous") == ROWS.n.sum()
    assert reads == {"n", "__index_level_0__"}


def test_dtypes_and_the_index_return():
    rows = pd.DataFrame(
        {
            "code": pd.array(["0150", None, "7", "NA"], "string[pyarrow]"),
            "id": pd.array([2**60 + 1, None, 1, 2], "Int64"),
            "kind": pd.Categorical(list("abba"), list("cba"), ordered=True),
        },
        index=pd.DatetimeIndex(["2030", "2031", "2033", "2037"], tz="UTC", name="at"),
    )
    literal = fnb.to_literal(dd.from_pandas(rows, npartitions=2))
    assert_frame_equal(fnb.from_literal(literal, dd.DataFrame).compute(), rows)
    assert_frame_equal(fnb.from_literal(literal), rows)


def test_pandas_reads_parts_of_which_the_first_shows_no_type():
    days = [None, None, dt.date(2030, 1, 2), None]
    with dask.config.set({"dataframe.convert-string": False}):
        literal = fnb.to_literal(dd.from_pandas(pd.DataFrame({"day": days}), npartitions=2))
    assert pd.read_parquet(uri_of(literal)).day.tolist() == days
    assert fnb.from_literal(literal).day.tolist() == days


@pytest.mark.parametrize("sdk", [Flyte, Flytekit])
def test_pandas_in_both_sdks_reads_the_parts(frame, sdk):
    back = sdk().read(fnb.to_literal(frame).SerializeToString(), pd.DataFrame)
    assert back.to_dict() == frame.compute().to_dict()


def test_partitions_of_different_types_are_told():
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(pd.DataFrame({"x": [1, 1.5]}, dtype=object), npartitions=2)
    with pytest.warns(fnb.LossyConversionWarning, match="column 'x' differs between partitions"):
        assert pd.read_parquet(uri_of(fnb.to_literal(frame))).x.tolist() == [1, 1.5]


def test_a_hive_folder_reads_lazily(scores):
    scores.to_parquet("out", partition_cols=["name"])
    found = fnb.DataFrame(uri="out").open(dd.DataFrame).all_sync()
    assert found.compute()[list(scores)].to_dict("list") == scores.to_dict("list")
    assert found.name.compute().tolist() == ["Ada", "Bo", "Cy"]


def test_a_failed_job_leaves_nothing_that_reads_as_whole(frame):
    failing = frame.map_partitions(lambda rows: rows if rows.n.iloc[0] < 20 else 1 / 0, meta=ROWS)
    with pytest.raises(ZeroDivisionError):
        fnb.to_literal(fnb.DataFrame(failing, "out"))
    with pytest.raises(fnb.UnreadableDataError, match="incomplete"):
        fnb.DataFrame(uri="out").open(pd.DataFrame).all_sync()


@pytest.mark.parametrize("part", ["00000", "00011"])
def test_a_missing_part_is_an_error(frame, part):
    literal = fnb.to_literal(frame)
    Path(uri_of(literal), part).unlink()
    for cls in (pd.DataFrame, dd.DataFrame):
        with pytest.raises(fnb.UnreadableDataError, match="11 of 12 parts"):
            fnb.from_literal(literal, cls)
