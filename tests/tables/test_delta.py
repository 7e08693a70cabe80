"""A Delta table has the rows that its log keeps, or is refused."""

import datetime as dt
import json
import struct
import sys
import uuid
import zlib
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from support.tables import cells, read
from support.views import text_shown
from zmq.utils import z85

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


def write_log(features, *actions, kind="long", name=f"{0:020}.json"):
    """deltalake reads more than it writes, so these logs follow the protocol's own text."""
    column = {"name": "n", "type": kind, "nullable": True, "metadata": {}}
    schema = json.dumps({"type": "struct", "fields": [column]})
    listed = {"readerFeatures": features, "writerFeatures": features}
    about = {"id": "t", "format": {"provider": "parquet", "options": {}}, "schemaString": schema}
    head = [
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **listed}},
        {"metaData": {**about, "partitionColumns": [], "configuration": {}}},
    ]
    Path("t/_delta_log/_sidecars").mkdir(parents=True, exist_ok=True)
    Path("t/_delta_log", name).write_text("\n".join(map(json.dumps, [*head, *actions])))


def added(name, rows, **more):
    Path("t").mkdir(exist_ok=True)
    pq.write_table(pa.table({"n": range(rows)}), f"t/{name}", row_group_size=3)
    size, stats = Path("t", name).stat().st_size, json.dumps({"numRecords": rows})
    facts = {"size": size, "modificationTime": 1, "dataChange": True, "stats": stats}
    return {"add": {"path": quote(name), "partitionValues": {}, **facts, **more}}


def deletion_vector(rows):
    """A file that holds one roaring bitmap, of one array."""
    header = struct.pack("<IQI IIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    bitmap, key = header + struct.pack(f"<{len(rows)}H", *rows), uuid.UUID(int=len(rows))
    framed = struct.pack(f">BI{len(bitmap)}sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap))
    Path("t/ab").mkdir(parents=True, exist_ok=True)
    Path(f"t/ab/deletion_vector_{key}.bin").write_bytes(framed)
    place = {"storageType": "u", "pathOrInlineDv": f"ab{z85.encode(key.bytes).decode()}"}
    return {**place, "offset": 1, "sizeInBytes": len(bitmap), "cardinality": len(rows)}


@pytest.mark.parametrize(
    "feature", ["v2Checkpoint", "variantType", "deletionVectors", "columnMapping"]
)
def test_a_feature_that_is_only_allowed_changes_nothing(feature):
    write_log([feature], added("a.parquet", 2))
    assert read("t")["n"].to_pylist() == [0, 1]


def test_a_variant_column_is_refused_by_name():
    write_log(["variantType"], added("a.parquet", 2), kind="variant")
    with pytest.raises(fnb.UnreadableDataError, match="uses variantType"):
        read("t")


def test_rows_in_a_deletion_vector_count_nowhere(bucket, s3):
    thinned = added("a b%.parquet", 10, deletionVector=deletion_vector([0, 3, 4, 5, 7]))
    write_log(["deletionVectors"], thinned, added("b.parquet", 1))
    s3.put("t", f"{bucket}/t", recursive=True)
    for uri in ("t", f"{bucket}/t"):
        assert read(uri)["n"].to_pylist() == [1, 2, 6, 8, 9, 0]
        assert cells(uri, "n") == list("126890")
        assert cells(uri, "n", sort={"column": "n"}) == list("012689")
        assert read(uri, pl.LazyFrame).collect()["n"].sum() == 26
    assert "6 rows" in text_shown(fnb.to_literal(fnb.DataFrame(uri="t")))


def write_checkpoint(sidecar, action):
    Path("t/_delta_log/_sidecars").mkdir(parents=True)
    action["add"]["partitionValues"] = pa.scalar([], pa.map_(pa.string(), pa.string()))
    fields = {name: pa.array([value]) for name, value in action["add"].items()}
    path = Path("t/_delta_log/_sidecars/s.parquet")
    pq.write_table(pa.table({"add": pa.table(fields).to_struct_array()}), path)
    pointer = {"path": sidecar, "sizeInBytes": path.stat().st_size, "modificationTime": 1}
    actions = {"checkpointMetadata": {"version": 0}}, {"sidecar": pointer}
    write_log(["v2Checkpoint"], {"commitInfo": {}})
    write_log(["v2Checkpoint"], *actions, name=f"{0:020}.checkpoint.{uuid.UUID(int=1)}.json")


def test_a_checkpoint_with_its_actions_in_a_sidecar():
    write_checkpoint("s.parquet", added("a.parquet", 2))
    assert read("t")["n"].to_pylist() == [0, 1]


@pytest.mark.parametrize("kind", ["sidecar", "vector"])
def test_an_address_in_the_log_is_not_followed(kind, tmp_path):
    address = (tmp_path / "elsewhere").as_uri()
    if kind == "sidecar":
        write_checkpoint(address, added("a.parquet", 2))
    else:
        vector = deletion_vector([0]) | {"storageType": "p", "pathOrInlineDv": address}
        write_log(["deletionVectors"], added("a.parquet", 2, deletionVector=vector))
    with pytest.raises(fnb.UnreadableDataError, match="elsewhere, which is not in its folder"):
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
