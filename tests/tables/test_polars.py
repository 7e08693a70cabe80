import asyncio
import datetime as dt
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.tables.formats.parquet.file import ParquetFile

pl = pytest.importorskip("polars")
assert_frame_equal = pytest.importorskip("polars.testing").assert_frame_equal

FLAT = pl.DataFrame(
    {
        "code": ["0150", "", None],
        "^n.*$": pl.Series([1, None, 2**64 - 1], dtype=pl.UInt64),
        "x": [float("nan"), None, 1.0],
        "kind": pl.Series(["b", None, "a"], dtype=pl.Categorical),
        "size": pl.Series(["l", None, "s"], dtype=pl.Enum(["s", "m", "l"])),
        "at": pl.Series([1, None, 2], dtype=pl.Datetime("ns", "Europe/Oslo")),
        "day": [dt.date(2030, 1, 2), None, None],
        "clock": [dt.time(1, 2, 3), None, None],
        "span": pl.Series([1, None, -2], dtype=pl.Duration("ms")),
        "price": [Decimal("1.50"), None, Decimal("2.25")],
        "none": [None] * 3,
    }
)
NESTED = FLAT.with_columns(
    tags=pl.Series([["a"], None, []]),
    place=pl.Series([{"lat": 1.5}, None, {"lat": None}]),
    pair=pl.Series([[1, 2], [0, None], [3, 4]], dtype=pl.Array(pl.Int8, 2)),
    raw=pl.Series([b"\xff", None, b""]),
)


@pytest.fixture(params=["folder", "bucket"])
def _anywhere(request):
    if request.param == "bucket":
        fnb.configure(raw_data_prefix=request.getfixturevalue("bucket"))


@pytest.mark.usefixtures("_anywhere")
@pytest.mark.parametrize(
    ("frame", "file_format"),
    [(NESTED, "parquet"), (NESTED.lazy(), "parquet"), (FLAT, "csv"), (FLAT.lazy(), "csv")],
    ids=["parquet", "lazy parquet", "csv", "lazy csv"],
)
def test_a_frame_returns_exactly(frame, file_format):
    literal = fnb.to_literal(frame, Annotated[type(frame), file_format])
    expected = frame.lazy().collect()
    assert_frame_equal(fnb.from_literal(literal, pl.DataFrame), expected)
    assert_frame_equal(fnb.from_literal(literal, pl.LazyFrame).collect(), expected)
    lazy = fnb.from_literal(literal, pl.LazyFrame, columns=["x", "^n.*$"])
    assert lazy.collect().columns == ["x", "^n.*$"]
    assert lazy.select(pl.len()).collect().item() == 3
    assert len(fnb.from_literal(literal, pd.DataFrame)) == 3


def test_a_remote_scan_reads_late_and_only_what_the_query_needs(bucket, scores, monkeypatch):
    fnb.configure(raw_data_prefix=bucket)
    literal, reads, read = fnb.to_literal(scores), [], ParquetFile.read

    def recorded(file, names, groups):
        reads.append(set(names))
        return read(file, names, groups)

    monkeypatch.setattr(ParquetFile, "read", recorded)
    query = fnb.from_literal(literal, pl.LazyFrame).filter(pl.col("score") > 3).select("name")
    assert not reads
    assert query.head(1).collect()["name"].to_list() == ["Bo"]
    assert reads == [{"name", "score"}]


def test_a_column_of_objects_is_refused_by_name():
    with pytest.raises(fnb.TypeTransformerFailedError, match="column 'model'"):
        fnb.to_literal(pl.DataFrame({"model": pl.Series([object()], dtype=pl.Object)}))


def test_a_query_that_fails_leaves_no_data():
    with pytest.raises(pl.exceptions.InvalidOperationError):
        fnb.to_literal(fnb.DataFrame(FLAT.lazy().select(pl.col("code").cast(int)), "out"))
    assert not list(Path("out").glob("*"))


@pytest.mark.parametrize("frame", [NESTED, NESTED.lazy()], ids=["eager", "lazy"])
def test_flytes_plugin_reads_ours(frame):
    pytest.importorskip("flyteplugins.polars.df_transformer")
    from flyte.types import TypeEngine

    found = asyncio.run(TypeEngine.to_python_value(fnb.to_literal(frame), type(frame)))
    assert_frame_equal(found, frame)


@pytest.mark.parametrize("cls", [pl.DataFrame, pl.LazyFrame])
@pytest.mark.parametrize("file_format", ["parquet", "arrow", "csv", "jsonl"])
def test_periods_are_their_text(cls, file_format):
    months = pd.DataFrame({"month": pd.PeriodIndex(["2030-01", None], freq="M"), "n": 1})
    literal = fnb.to_literal(months, Annotated[pd.DataFrame, file_format])
    with pytest.warns(fnb.LossyConversionWarning, match="'month': polars has no periods"):
        frame = fnb.from_literal(literal, cls)
    assert frame.lazy().collect()["month"].to_list() == ["2030-01", None]
