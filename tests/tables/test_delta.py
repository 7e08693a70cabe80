"""A Delta table has the rows that its log keeps, or is refused."""

import datetime as dt
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from support.tables import cells, read

import flyte_nb as fnb


@pytest.fixture
def table():
    """Its folder still has the row that was deleted."""
    write_deltalake("t", pa.table({"n": [1, 2, 3], "year": [2030] * 3}), partition_by=["year"])
    DeltaTable("t").delete("n = 1")
    return "t"


@pytest.mark.parametrize("cls", [pa.Table, pd.DataFrame, pl.DataFrame])
def test_removed_rows_are_not_read(table, cls):
    assert pa.table(read(table, cls)).to_pydict() == {"n": [2, 3], "year": [2030] * 2}


def test_nor_in_a_bucket_the_grid_a_literal_or_a_diff(table, bucket, s3):
    s3.put(table, f"{bucket}/t", recursive=True)
    assert cells(f"{bucket}/t", "n") == ["2", "3"]
    literal = fnb.to_literal(fnb.DataFrame(uri=table))
    assert literal.scalar.structured_dataset.metadata.structured_dataset_type.format == "delta"
    assert fnb.from_literal(literal).n.tolist() == [2, 3]
    assert not fnb.diff(literal, fnb.DataFrame(uri=f"{bucket}/t")).changes


def test_a_partition_is_not_read_without_the_log_above_it(table):
    with pytest.raises(fnb.UnreadableDataError, match=r"partition of a table of Delta.*open .*t$"):
        read("t/year=2030")


def test_partitions_have_the_types_of_the_log():
    rows = pa.table(
        {
            "n": [1, 2, 3],
            "name": ["a/b", None, "é%20"],
            "day": [dt.date(2030, 1, 2)] * 3,
            "paid": [True, False, None],
        }
    )
    write_deltalake("t", rows, partition_by=["name", "day", "paid"])
    assert read("t").sort_by("n") == rows


def test_a_column_added_after_a_checkpoint(table):
    DeltaTable(table).create_checkpoint()
    late = pa.table({"n": [4], "year": [2031], "note": ["x"]})
    write_deltalake(table, late, mode="append", schema_mode="merge")
    assert read(table).sort_by("n")["note"].to_pylist() == [None, None, "x"]


def test_a_table_whose_rows_were_all_deleted_keeps_its_columns(table):
    DeltaTable(table).delete()
    assert read(table).to_pydict() == {"n": [], "year": []}
    assert cells(table, "n", sort={"column": "year"}) == []


def test_deletion_vectors_are_refused():
    write_deltalake(
        "t", pa.table({"n": [1]}), configuration={"delta.enableDeletionVectors": "true"}
    )
    with pytest.raises(fnb.UnreadableDataError, match="deletionVectors"):
        read("t")


def test_a_gap_in_the_log_is_refused(table):
    DeltaTable(table).delete("n = 2")
    Path(f"t/_delta_log/{1:020}.json").unlink()
    with pytest.raises(fnb.UnreadableDataError, match="its log cannot be read"):
        read(table)


def test_without_the_extra_it_is_refused(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(fnb.UnreadableDataError, match=r"flyte-nb\[delta\]"):
        read(table)
