"""What a view says of a table is right or absent, and cheap to find."""

import datetime as dt
import gzip
import uuid
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.tables import cells, save, write
from support.views import ask, columns_shown, text_shown

import flyte_nb as fnb
from flyte_nb.tables.query import paging


def bounds(uri, name):
    column = columns_shown(fnb.DataFrame(uri=uri))[name]
    return column.get("min"), column.get("max")


def test_bounds_of_parts_in_different_units():
    for year, unit in ((2020, "ns"), (2021, "ms")):
        write(f"t/{year}", at=pa.array([dt.datetime(year, 1, 1)], pa.timestamp(unit)))
    assert [bound[:10] for bound in bounds("t", "at")] == ["2020-01-01", "2021-01-01"]


def test_ordered_categories_have_no_alphabetical_bounds_and_sort_in_their_order():
    sizes = pd.Categorical(["mid", "high", "low"], ["low", "mid", "high"], ordered=True)
    pd.DataFrame({"size": sizes}).to_parquet("t.parquet")
    assert bounds("t.parquet", "size") == (None, None)
    assert cells("t.parquet", "size", sort={"column": "size"}) == ["low", "mid", "high"]


def test_bounds_of_a_writer_that_ordered_bytes_as_signed_are_left_out():
    write("t.parquet", price=[Decimal("1.00"), Decimal("2.00")])
    assert bounds("t.parquet", "price") == ("1.00", "2.00")
    writer, file = pq.read_metadata("t.parquet").created_by.encode(), Path("t.parquet")
    old = b"parquet-mr version 1.8.2 ".ljust(len(writer))
    file.write_bytes(file.read_bytes().replace(writer, old))
    assert bounds("t.parquet", "price") == (None, None)


@pytest.mark.parametrize("name", ["t.parquet", "t.feather"])
def test_an_index_that_pandas_wrote_is_no_column(name):
    frame = pd.DataFrame({"kg": [3, 5, 4]}).iloc[[2, 0, 1]]
    getattr(frame, f"to_{name[2:]}")(name)
    text = text_shown(fnb.DataFrame(uri=name))
    assert "3 rows × 1 column" in text
    assert "(index)" in text
    assert "__index_level_0__" not in text


def test_a_sample_stands_for_the_whole_column(monkeypatch):
    monkeypatch.setattr(paging, "SAMPLE_ROWS", 2**12)
    write("t.parquet", x=[None] * 10_000 + [1.5] * 30_000)
    summary = ask(fnb.explore("t.parquet"), "summary", column="x")
    assert summary["sampled"].startswith("4,096 of 40,000")
    assert summary["nulls"] / summary["rows"] == pytest.approx(0.25, abs=0.01)


def test_uuids_show_and_filter_as_text():
    ids = [uuid.UUID(int=2**120 + number) for number in (1, 2)]
    write("t.parquet", id=pa.array([each.bytes for each in ids], pa.uuid()))
    rule = {"column": "id", "operator": "=", "text": str(ids[1])}
    assert cells("t.parquet", "id", filters=[rule]) == [str(ids[1])]


def test_long_texts_sort():
    write("t.parquet", n=range(2000), text=[f"{-n % 2000:04}" * 5000 for n in range(2000)])
    assert cells("t.parquet", "n", sort={"column": "text"})[:3] == ["0", "1999", "1998"]


def test_a_look_at_compressed_text_does_not_reach_its_damaged_end():
    save("t.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 2**21)[:-12])
    assert "Partial facts" in text_shown(fnb.DataFrame(uri="t.csv.gz"))


def test_a_look_at_one_endless_line_does_not_call_it_empty():
    assert "no row of" in text_shown(fnb.DataFrame(uri=save("t.csv", "a" * 2**21)))
