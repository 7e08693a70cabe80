"""`File`: both conversion tables of the specification, and streaming."""

import asyncio
import copy
import os
import pickle
from dataclasses import dataclass
from pathlib import Path

import pytest

import flyte_nb as fnb
from flyte_nb import File
from flyte_nb.wire import pb


@pytest.fixture
def local():
    path = Path("notes.txt").absolute()
    path.write_text("tide")
    return path


@pytest.fixture
def remote(bucket, s3):
    s3.pipe(f"{bucket}/in/notes.txt", b"tide")
    return f"{bucket}/in/notes.txt"


def blob_at(uri):
    literal = pb.Literal()
    literal.scalar.blob.uri = str(uri)
    literal.scalar.blob.metadata.type.SetInParent()
    return literal


def uri_of(value, python_type=None):
    return fnb.to_literal(value, python_type).scalar.blob.uri


def test_a_remote_blob_downloads_when_its_path_is_first_used(remote, s3):
    file = fnb.from_literal(blob_at(remote), File)
    assert (file.remote_source, file.remote_path, file.downloaded) == (remote, None, False)
    assert not os.path.exists(file.path)
    assert Path(file).read_text() == "tide"
    s3.rm(remote)
    assert file.download() == file.path
    assert file.downloaded


def test_a_local_blob_is_only_wrapped(local):
    file = fnb.from_literal(blob_at(local), File)
    assert (file.path, file.remote_source, file.remote_path) == (str(local), None, None)
    with pytest.raises(ValueError, match="no remote source"):
        file.download()


@pytest.mark.parametrize("uri", ["s3://harbour/notes.txt", "/no/such/notes.txt"])
def test_a_blob_read_as_pathlike_never_downloads(uri):
    file = fnb.from_literal(blob_at(uri), os.PathLike)
    assert (os.fspath(file), file.path, file.remote_source) == (uri, uri, None)
    with pytest.raises(ValueError, match="no remote source"):
        file.download()


@pytest.mark.parametrize("python_type", [File, os.PathLike])
@pytest.mark.parametrize("make", [str, File, File.from_source])
@pytest.mark.parametrize("uri", ["s3://harbour/a", "gs://harbour/a", "https://127.0.0.1/a?b=c"])
def test_a_remote_path_is_kept(uri, make, python_type):
    assert uri_of(make(uri), python_type) == uri


@pytest.mark.parametrize("make", [str, Path, File, lambda path: File(path.as_uri())])
def test_a_local_path_is_copied_so_that_edits_cannot_change_the_literal(local, make):
    stored = Path(uri_of(make(local), File))
    local.write_text("edited")
    assert stored.is_relative_to(Path("flyte_data").absolute())
    assert (stored.name, stored.read_text()) == ("notes.txt", "tide")


@pytest.mark.parametrize("make", [str, Path])
def test_a_path_typed_pathlike_is_not_uploaded(local, make):
    assert uri_of(make(local), os.PathLike) == str(local)


def test_a_file_typed_pathlike_is_not_uploaded_and_warns(local):
    with pytest.warns(fnb.LossyConversionWarning, match="not uploaded"):
        assert uri_of(File(local), os.PathLike) == str(local)


def test_remote_path_chooses_the_destination(local, bucket, s3):
    assert uri_of(File(local, remote_path=f"{bucket}/kept.txt")) == f"{bucket}/kept.txt"
    assert s3.cat(f"{bucket}/kept.txt") == b"tide"
    assert uri_of(File(local, remote_path=False)) == str(local)


def test_a_stored_file_passes_through_without_another_copy(local):
    literal = fnb.to_literal(local)
    assert fnb.to_literal(fnb.from_literal(literal)) == literal


def test_a_downloader_runs_once_and_only_when_needed():
    calls = []
    file = File("late.txt", lambda: calls.append(Path("late.txt").write_text("late")))
    assert not calls
    assert Path(file).read_text() == Path(file.download()).read_text() == "late"
    assert len(calls) == 1


def test_from_local_stores_at_once(local, bucket, s3):
    fnb.configure(raw_data_prefix=bucket)
    assert s3.cat(asyncio.run(File.from_local(local)).uri) == b"tide"
    assert File.from_local_sync(local, f"{bucket}/named").uri == f"{bucket}/named"


def test_new_remote_file_takes_a_name_and_another_bucket():
    fnb.configure(raw_data_prefix="s3://first/raw")
    first, second = File.new_remote_file("a.txt"), File.new_remote_file("a.txt")
    assert first != second
    assert (first.uri.startswith("s3://first/raw/"), first.name) == (True, "a.txt")
    assert File.new_remote_file(alt="second").uri.startswith("s3://second/raw/")
    assert File["csv"].new_remote_file(alt="gs://third/x").uri.startswith("gs://third/x/")


@pytest.mark.parametrize("cache_type", [None, "readahead", "blockcache", "bytes", "first"])
def test_streaming_from_one_remote_file_to_another(remote, bucket, s3, cache_type):
    fnb.configure(raw_data_prefix=bucket)
    source, target = File.from_source(remote), File.new_remote_file()
    with source.open("rb", cache_type) as reader, target.open("wb") as writer:
        writer.write(reader.read())
    assert s3.cat(uri_of(target)) == b"tide"
    assert not source.downloaded


def test_cache_options_reach_fsspec(remote):
    with File(remote).open("rb", "blockcache", {"maxblocks": 3}) as reader:
        assert reader.cache.maxblocks == 3


def test_streaming_text_under_async_with():
    async def copy_lines():
        file = File.new_remote_file()
        async with file.open("w") as writer:
            await writer.write("flo\n")
        async with file.open("a") as writer:
            await writer.write("fjære\n")
        async with file.open("r") as reader:
            return [line async for line in reader]

    assert asyncio.run(copy_lines()) == ["flo\n", "fjære\n"]


def test_a_download_follows_a_later_write(remote):
    file = File.from_source(remote)
    file.download()
    with file.open("w") as writer:
        writer.write("newer")
    assert Path(file).read_text() == "newer"


@pytest.mark.parametrize(("mode", "message"), [("x", "already exists"), ("r+", "mode must be")])
def test_open_refuses(local, mode, message):
    with pytest.raises(ValueError, match=message), File(local).open(mode):
        pass


@pytest.mark.parametrize(
    ("python_type", "stated"),
    [
        (File, ""),
        (File["csv"], "csv"),
        (File[".csv"], "csv"),
        (File[fnb.DataFrame], ""),
        (fnb.HDF5EncodedFile, "hdf5"),
        (fnb.HTMLPage, "html"),
        (fnb.JoblibSerializedFile, "joblib"),
        (fnb.JPEGImageFile, "jpeg"),
        (fnb.PDFFile, "pdf"),
        (fnb.PNGImageFile, "png"),
        (fnb.PythonNotebook, "ipynb"),
        (fnb.PythonPickledFile, "python_pickle"),
        (fnb.SVGImageFile, "svg"),
    ],
)
def test_the_format_is_in_the_type_and_the_literal(local, python_type, stated):
    literal = fnb.to_literal(str(local), python_type)
    assert fnb.to_literal_type(python_type).blob.format == stated
    assert literal.scalar.blob.metadata.type.format == stated
    assert type(fnb.from_literal(literal, python_type)) is python_type


def test_hash_and_metadata_travel(local):
    file = fnb.from_literal(fnb.to_literal(File(local, hash="abc", metadata={"by": "Ada"})))
    assert (file.hash, file.metadata) == ("abc", {"by": "Ada"})


def test_a_file_in_a_record_is_stored_too(local):
    @dataclass
    class Report:
        notes: File

    literal = fnb.to_literal(Report(File(local)))
    local.unlink()
    assert Path(fnb.from_literal(literal, Report).notes).read_text() == "tide"


def test_a_handle_can_be_copied_and_pickled():
    file = File["csv"].from_source("s3://harbour/a.csv")
    for twin in (copy.deepcopy(file), pickle.loads(pickle.dumps(file))):
        assert (twin, type(twin)) == (file, File["csv"])


@pytest.mark.parametrize("name", ["a b#c?.txt", "[x]*.txt", "50%20.txt", "a::b", "blåbær"])
def test_odd_names_survive_an_object_store(name, bucket):
    fnb.configure(raw_data_prefix=bucket)
    Path(name).write_text("tide")
    file = fnb.from_literal(fnb.to_literal(Path(name)))
    assert (file.name, Path(file).read_text()) == (name, "tide")


def test_bad_values_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"\[0\].*gone\.txt"):
        fnb.to_literal([File("gone.txt")])
    with pytest.raises(OSError, match="is a folder; use Dir"):
        fnb.to_literal(tmp_path, File)
    with pytest.raises(fnb.TypeTransformerFailedError, match="or a path, found int 5"):
        fnb.to_literal(5, File)


def test_a_new_local_file_can_be_written_by_its_path():
    file = File.new_remote_file("a.txt")
    Path(file).write_text("tide")
    assert Path(fnb.from_literal(fnb.to_literal(file))).read_text() == "tide"


@pytest.mark.parametrize("through", ["path", "open"])
def test_writing_to_a_handle_leaves_the_literal_that_it_came_from(local, through):
    literal = fnb.to_literal(local)
    file = fnb.from_literal(literal)
    assert (Path(file).read_text(), fnb.to_literal(file)) == ("tide", literal)
    with open(file, "a") if through == "path" else file.open("a") as stream:
        stream.write("s")
    assert Path(fnb.from_literal(literal)).read_text() == "tide"
    assert Path(fnb.from_literal(fnb.to_literal(file))).read_text() == "tides"
