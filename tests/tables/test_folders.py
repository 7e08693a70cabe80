"""Which folders are one finished table."""

import json
import os

import pyarrow.parquet as pq
import pytest
from support.tables import read, save, write

import flyte_nb as fnb
from flyte_nb.tables.formats import recognise


@pytest.mark.parametrize(
    "draft",
    [
        "_temporary/0/part-1.parquet",
        "y=2/_temporary/0/part-1.parquet",
        ".spark-staging-7/y=2/part-1.parquet",
        "y=2/.part-1.inprogress.a1",
        "y=2/part-1.parquet._COPYING_",
    ],
)
def test_a_job_in_progress(draft):
    write("t/y=1/part-0.parquet", n=[0])
    write(f"t/{draft}", n=[1])
    with pytest.raises(fnb.UnreadableDataError, match="incomplete"):
        read("t")


@pytest.mark.parametrize("uri", ["lake/t", "lake"])
@pytest.mark.parametrize(
    ("kind", "log"),
    [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")],
)
def test_a_table_whose_log_we_cannot_read(uri, kind, log):
    write("lake/t/data/0.parquet", n=[0])
    save(f"lake/t/{log}")
    with pytest.raises(fnb.UnreadableDataError, match=f"lake/t is a table of {kind}"):
        read(uri)


def test_a_raw_data_prefix():
    for folder in ("0a1b", "2c3d"):
        write(f"raw/{folder}/00000", n=[0])
    assert recognise("raw") is None
    with pytest.raises(fnb.UnreadableDataError, match="not one table"):
        read("raw")


def test_files_with_names_and_columns_of_their_own_are_shown_as_a_folder():
    write("shop/users.parquet", id=[1], name=["Ada"])
    write("shop/orders.parquet", id=[1])
    assert recognise("shop") is None
    write("shop/orders.parquet", id=[2], name=["Bo"])
    assert recognise("shop").name == "parquet"


def test_a_stray_file_is_named():
    write("t/part-0.parquet", n=[0])
    save("t/README.md", "Arrivals")
    with pytest.raises(fnb.UnreadableDataError, match=r"README\.md is not Parquet"):
        read("t")


def csv_parts(*texts, **options):
    for number, text in enumerate(texts):
        save(f"t/part-{number}.csv", text)
    return read("t", **options).to_pydict()


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["a,b\n1,2\n", "a,b,c\n3,4,x\n"], {"a": [1, 3], "b": [2, 4], "c": [None, "x"]}),
        (["a,b,c\n1,2,x\n", "a,b\n3,4\n"], {"a": [1, 3], "b": [2, 4], "c": ["x", None]}),
        (["a,b\n1,2\n", '"b","a"\r\n4,3\r\n'], {"a": [1, 3], "b": [2, 4]}),
        (["", "a,b\n", "a,b\n1,2\n"], {"a": [1], "b": [2]}),
        (["a,b\n1,2\n"] * 39 + ["a,b\n1,2.5\n"], {"a": [1] * 40, "b": [2] * 39 + [2.5]}),
    ],
    ids=["a late column", "an early column", "another order", "no rows", "a late fraction"],
)
def test_parts_of_csv(parts, expected):
    assert csv_parts(*parts) == expected


def test_parts_of_csv_without_a_header():
    parts = ("Ada,NO\nBo,SE\n", "Cy,NO\n")
    with pytest.raises(fnb.UnreadableDataError, match=r"part-1\.csv have different columns"):
        csv_parts(*parts)
    assert csv_parts(*parts, header=False)["column0"] == ["Ada", "Bo", "Cy"]


def databricks_job(folder, job, *, is_committed=True, replacing=()):
    name = f"part-00000-tid-{job}-0b6f-1-1-c000.snappy.parquet"
    save(f"{folder}/_started_{job}")
    write(f"{folder}/{name}", job=[job])
    if is_committed:
        save(f"{folder}/_committed_{job}", json.dumps({"added": [name], "removed": replacing}))
    return name


@pytest.mark.parametrize("folder", ["t", "t/y=1"])
def test_only_what_databricks_committed_counts(folder):
    databricks_job(folder, 1, is_committed=False)
    with pytest.raises(fnb.UnreadableDataError, match="incomplete: none of its parts"):
        read("t")
    databricks_job(folder, 3, replacing=[databricks_job(folder, 2)])
    write(f"{folder}/part-00000-tid-3-0b6f-1-2-c000.snappy.parquet", job=[-1])  # a failed attempt
    write(f"{folder}/part-00000-tid-4-0b6f-1-1-c000.snappy.parquet", job=[4])  # marks vacuumed
    assert read("t")["job"].to_pylist() == [3, 4]
    stored = fnb.to_literal(fnb.DataFrame(uri="t")).scalar.structured_dataset.uri
    assert pq.read_table(stored)["job"].to_pylist() == [3, 4]


def test_a_databricks_commit_that_is_not_whole():
    databricks_job("t/y=1", 1)
    databricks_job("t/y=2", 1, is_committed=False)
    with pytest.raises(fnb.UnreadableDataError, match="only some of its folders"):
        read("t")
    save("t/y=2/_committed_1", '{"added": [')
    with pytest.raises(fnb.UnreadableDataError, match="_committed_1 is damaged"):
        read("t")


def stream_batch(name, *parts):
    lines = (json.dumps({"path": f"s3a://old/place/{part}", "action": "add"}) for part in parts)
    save(f"t/_spark_metadata/{name}", "\n".join(["v1", *lines]))


@pytest.fixture
def stream():
    for n in range(3):
        write(f"t/town=St Ives/part-{n}.parquet", n=[n])
    stream_batch("9.compact", "town=St%20Ives/part-0.parquet")
    stream_batch("10", "town=St%20Ives/part-2.parquet")


def test_only_what_a_spark_stream_logged_counts(stream):
    assert read("t").to_pydict() == {"n": [0, 2], "town": ["St Ives"] * 2}
    with pytest.raises(fnb.UnreadableDataError, match="whose log says"):
        read("t/town=St Ives")


@pytest.mark.parametrize("lost", ["_spark_metadata/9.compact", "town=St Ives/part-2.parquet"])
def test_a_spark_stream_that_has_lost_a_file(stream, lost):
    os.remove(f"t/{lost}")
    with pytest.raises(fnb.UnreadableDataError, match="incomplete"):
        read("t")
