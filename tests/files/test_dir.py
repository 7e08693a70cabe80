import asyncio
import os
from pathlib import Path

import fsspec
import pytest

import flyte_nb as fnb
from flyte_nb import Dir

CONTENTS = {".hidden": "0", "a.txt": "1", "deep/er/b.txt": "2", "empty.txt": ""}


@pytest.fixture
def tree():
    for name, text in CONTENTS.items():
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).write_text(text)
    return Path("tree")


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_tree_is_copied_with_its_empty_folders(tree):
    (tree / "nothing").mkdir()
    found = fnb.from_literal(fnb.to_literal(tree))
    (tree / "a.txt").write_text("edited")
    assert contents(found.download()) == CONTENTS
    assert Path(found, "nothing").is_dir()


def test_a_remote_tree_is_listed_without_a_download(tree, bucket):
    fnb.configure(raw_data_prefix=bucket)
    found = fnb.from_literal(fnb.to_literal(tree), Dir)
    files = asyncio.run(found.list_files())
    assert [file.uri for file in files] == [f"{found.uri}/{name}" for name in CONTENTS]
    assert not found.downloaded
    assert contents(Path(found)) == contents(found.download("here")) == CONTENTS


def test_folder_markers_in_a_bucket_are_not_files(bucket, s3):
    for key, body in {"out/": b"", "out/deep/": b"", "out/deep/a": b"1", "outer": b"2"}.items():
        s3.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=key, Body=body)
    assert contents(Dir(f"{bucket}/out/").download()) == {"deep/a": "1"}


def test_the_working_folder_is_stored_without_the_store(tree):
    fnb.to_literal(tree)
    stored = fnb.from_literal(fnb.to_literal(Dir(".")))
    assert contents(Path(stored)) == {f"tree/{name}": text for name, text in CONTENTS.items()}


def test_a_file_and_a_folder_are_not_taken_for_each_other(tree):
    with pytest.raises(OSError, match="is a file; use File"):
        fnb.to_literal(tree / "a.txt", Dir)
    with pytest.raises(fnb.TypeTransformerFailedError):
        fnb.from_literal(fnb.to_literal(tree), fnb.File)
    with pytest.raises(fnb.TypeTransformerFailedError):
        fnb.from_literal(fnb.to_literal(tree / "a.txt"), Dir)


def test_an_empty_folder_cannot_go_to_an_object_store(bucket):
    Path("empty").mkdir()
    fnb.configure(raw_data_prefix=bucket)
    with pytest.raises(ValueError, match="no empty folders"):
        fnb.to_literal(Path("empty"))


def test_a_link_to_an_enclosing_folder_is_refused(tree):
    (tree / "loop").symlink_to(tree.absolute())
    with pytest.raises(OSError, match="link to a folder that contains it"):
        fnb.to_literal(tree)


def test_a_key_cannot_lead_a_download_outside(tmp_path):
    source = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe(f"{source}/../escaped", b"x")
    with pytest.raises(OSError, match="leads outside"):
        Dir(source).download("inner/here")
    assert contents(tmp_path) == {}


def test_a_link_cannot_lead_a_download_outside(tree):
    Path("here").mkdir()
    Path("elsewhere").mkdir()
    Path("here/deep").symlink_to(Path("elsewhere").absolute())
    with pytest.raises(OSError, match="leads outside"):
        Dir(tree).download("here")
    assert contents("elsewhere") == {}


def test_changing_a_handles_files_leaves_the_literal_that_it_came_from():
    Path("plots").mkdir()
    Path("plots/a.txt").write_text("a")
    literal = fnb.to_literal(Path("plots"))
    Path(fnb.from_literal(literal).list_files_sync()[0]).write_text("b")
    Path(folder := fnb.from_literal(literal), "a.txt").rename(Path(folder, "c.txt"))
    assert Path(fnb.from_literal(literal), "a.txt").read_text() == "a"
    assert os.listdir(fnb.from_literal(fnb.to_literal(folder))) == ["c.txt"]
