"""What holds in every object store. `tests/extras/clouds` runs these again on GCS and Azure."""

import contextlib
import os
from pathlib import Path
from typing import Annotated

import pandas as pd
import pyarrow as pa
import pytest
from support.views import root_shown

import flyte_nb as fnb
from flyte_nb.concurrency.threads import Stopped
from flyte_nb.errors import ChangedDataError
from flyte_nb.storage import filesystems, store

FRAME = pd.DataFrame({"n": [1, 2]})
LARGE = bytes(range(256)) * 70_000


def names_in(bucket):
    client, path = filesystems.filesystem(bucket)
    return [name.removeprefix(f"{path}/") for name in client.find(path)]


@pytest.mark.parametrize("file_format", ["parquet", "csv", "arrow", "jsonl"])
def test_a_table_goes_there_and_back(bucket, file_format):
    fnb.configure(raw_data_prefix=f"{bucket}/raw/")
    literal = fnb.to_literal(FRAME, Annotated[pd.DataFrame, file_format])
    assert fnb.from_literal(literal).equals(FRAME)
    assert root_shown(literal)["table"]["rows"] == [["1"], ["2"]]
    assert not os.listdir()


def test_a_far_page_of_a_large_table(bucket):
    fnb.configure(raw_data_prefix=bucket)
    explorer = fnb.explore(fnb.to_literal(pa.table({"n": range(300_000)})))
    assert explorer._answer({"op": "rows", "offset": 200_000})["rows"][0] == ["200000"]


def test_partitions_become_columns_and_a_sibling_is_no_part(bucket):
    for folder in ("t/year=2030", "t/year=2031", "t2"):
        store.write_bytes(f"{bucket}/{folder}/part-0.parquet", FRAME.to_parquet())
    for uri in (f"{bucket}/t", f"{bucket}/t/"):
        frame = fnb.DataFrame(uri=uri).open(pd.DataFrame).all_sync()
        assert frame["year"].tolist() == [2030, 2030, 2031, 2031]


@pytest.mark.parametrize("name", ["a b+c", "é日本", "100%25", "a#1", "a?b=1", "[x]*", "empty"])
def test_a_folder_keeps_its_names(bucket, name):
    data = b"" if name == "empty" else name.encode()
    Path("tree", name).mkdir(parents=True)
    Path("tree", name, name).write_bytes(data)
    fnb.configure(raw_data_prefix=bucket)
    back = fnb.from_literal(fnb.to_literal(fnb.Dir("tree")))
    assert Path(back.download(), name, name).read_bytes() == data
    assert [key.partition("/")[2] for key in names_in(bucket)] == [f"tree/{name}/{name}"]


def test_a_folder_is_stored_over_its_earlier_self(bucket):
    Path("tree/deep").mkdir(parents=True)
    for text in ("old", "newer"):
        Path("tree/deep/a#1").write_text(text)
        stored = fnb.Dir.from_local_sync("tree", f"{bucket}/tree")
    assert Path(stored, "deep/a#1").read_text() == "newer"
    assert names_in(bucket) == ["tree/deep/a#1"]


def test_saved_outputs_take_their_data_along(bucket):
    fnb.save(f"{bucket}/run/outputs.pb", {"table": FRAME}, copy_data=True)
    fnb.save("copy/outputs.pb", fnb.load(f"{bucket}/run"), copy_data=True)
    assert fnb.from_literal(fnb.load("copy")["table"]).equals(FRAME)
    assert not fnb.diff(f"{bucket}/run/outputs.pb", "copy/outputs.pb")


def test_a_file_of_several_upload_parts(bucket):
    Path("big").write_bytes(LARGE)
    stored = fnb.File.from_local_sync("big", f"{bucket}/big")
    with stored.open("rb") as stream:
        stream.seek(len(LARGE) - 300)
        assert stream.read() == LARGE[-300:]
    assert Path(stored).read_bytes() == LARGE


def reporting_to(advance, monkeypatch):
    monkeypatch.setattr(store, "progress", lambda *_: contextlib.nullcontext(advance))


def test_an_upload_reports_its_progress(bucket, monkeypatch):
    amounts = []
    reporting_to(amounts.append, monkeypatch)
    store.write_bytes(f"{bucket}/big", LARGE)
    assert sum(amounts) == len(LARGE)


def test_an_interrupted_upload_leaves_the_old_object(bucket, monkeypatch):
    def interrupt(amount):
        if amount:
            raise Stopped

    store.write_bytes(f"{bucket}/big", b"old")
    reporting_to(interrupt, monkeypatch)
    with pytest.raises(fnb.StorageError):
        store.write_bytes(f"{bucket}/big", LARGE * 4)
    assert store.read_bytes(f"{bucket}/big") == b"old"


def test_a_rewritten_table_is_never_served_from_the_cache(bucket):
    for value in (1, 2):
        literal = fnb.to_literal(fnb.DataFrame(pa.table({"n": [value]}), f"{bucket}/t"))
        assert fnb.from_literal(literal, pa.Table)["n"].to_pylist() == [value]


def test_a_file_that_changes_under_its_reader(bucket):
    store.write_bytes(f"{bucket}/f", b"a" * 2**20)
    with fnb.File(f"{bucket}/f").open("rb", cache_type="none") as stream:
        stream.read(1)
        store.write_bytes(f"{bucket}/f", b"b" * 2**20)
        with pytest.raises(ChangedDataError):
            stream.read()


def test_a_listing_and_a_file_agree_on_its_version(bucket):
    store.write_bytes(f"{bucket}/d/f", b"a")
    (listed,), (walked,) = store.list_folder(f"{bucket}/d"), store.list_tree(f"{bucket}/d")
    assert listed == walked == store.info(f"{bucket}/d/f")
    assert listed.version


def test_missing_data_is_named(bucket):
    for uri in (f"{bucket}/gone", f"{bucket}-mistyped/gone"):
        table = fnb.DataFrame(uri=uri).open(pd.DataFrame)
        for action in (fnb.File(uri).download, fnb.Dir(uri).download, table.all_sync):
            with pytest.raises(FileNotFoundError, match=f"{uri}: it does not exist"):
                action()


def test_a_mistyped_bucket_is_not_created(bucket):
    fnb.configure(raw_data_prefix=f"{bucket}-mistyped/raw")
    with pytest.raises(FileNotFoundError, match="bucket or folder is missing"):
        fnb.to_literal(FRAME)
    assert not store.exists(f"{bucket}-mistyped")
