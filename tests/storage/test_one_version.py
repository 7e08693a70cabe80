"""A reader gets one version of a file or a folder, whole, or an error."""

import itertools
import os
from pathlib import Path

import pytest

import flyte_nb as fnb
from flyte_nb.storage import filesystems, s3, store, transfer


@pytest.fixture(params=["local", "memory", "s3"])
def place(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("bucket")
    return str(tmp_path / "place") if request.param == "local" else f"memory:/{tmp_path}"


def folder_of(name, **files):
    Path(name).mkdir()
    for file, text in files.items():
        Path(name, file).write_text(text)
    return name


def outcome(read):
    try:
        return read()
    except fnb.StorageError as error:
        assert "changed while it was read" in str(error)  # noqa: PT017
        return "told"


def test_a_stream_is_not_continued_in_a_newer_file(place):
    store.write_bytes(uri := f"{place}/data", b"1111")

    def read():
        with fnb.File(uri).open("rb", cache_type="none") as stream:
            start = stream.read(2)
            store.write_bytes(uri, b"2222")
            return start + stream.read()

    assert outcome(read) in (b"1111", "told")


def test_a_local_file_that_is_changed_in_place_is_noticed():
    Path("data").write_bytes(b"1" * 100_000)

    def read():
        with fnb.File("data").open() as stream:
            start = stream.read(2)
            Path("data").write_bytes(b"2" * 100_001)
            return start + stream.read()

    assert outcome(read) == "told"


def test_a_download_that_is_overtaken_leaves_nothing(place, monkeypatch):
    store.write_bytes(uri := f"{place}/data", b"1111")
    chunks = transfer.chunks

    def overtaken(entry):
        for chunk in chunks(entry):
            yield chunk
            store.write_bytes(uri, b"2222")

    monkeypatch.setattr(transfer, "_CHUNK_BYTES", 2)
    monkeypatch.setattr(transfer, "chunks", overtaken)
    assert outcome(lambda: fnb.File(uri).download("copy")) == "told"
    assert not Path("copy").exists()


def test_a_folder_is_not_written_over_one_with_other_files(place):
    fnb.to_literal(fnb.Dir(folder_of("first", a="1", b="1"), remote_path=place))
    with pytest.raises(fnb.InvalidArgumentError, match="already holds b, which is not part"):
        fnb.to_literal(fnb.Dir(folder_of("second", a="2"), remote_path=place))
    assert store.read_bytes(f"{place}/a") == b"1"

    fnb.to_literal(fnb.Dir(folder_of("third", a="3", b="3", c="3"), remote_path=place))
    assert [store.read_bytes(entry) for entry in store.list_tree(place)] == [b"3"] * 3


def test_a_download_into_a_folder_with_other_files_says_so():
    with pytest.warns(UserWarning, match="already holds mine"):
        fnb.Dir(folder_of("theirs", a="1")).download(folder_of("here", mine="2"))
    assert sorted(os.listdir("here")) == ["a", "mine"]


@pytest.mark.parametrize("use", [os.listdir, Path, fnb.Dir.download, fnb.Dir.list_files_sync])
def test_a_half_written_folder_is_no_path(use):
    handle = fnb.Dir(folder_of("half", a="1", **{transfer.UNFINISHED: ""}))
    with pytest.raises(fnb.UnreadableDataError, match="never finished"):
        use(handle)


def test_an_empty_sub_folder_is_told_of_where_it_cannot_be_kept(bucket):
    Path(folder_of("work", log="1"), "plots").mkdir()
    fnb.configure(raw_data_prefix=bucket)
    with pytest.warns(fnb.LossyConversionWarning, match="work loses 'plots'"):
        fnb.to_literal(Path("work"))


def through_stream(handle, mode):
    with handle.open(mode) as stream:
        stream.write("more")


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda handle: through_stream(handle, "w"),
        lambda handle: through_stream(handle, "a"),
        lambda handle: Path(handle).write_text("longer"),
    ],
)
def test_a_rewritten_file_loses_its_hash(rewrite):
    Path("a.txt").write_text("old")
    handle = fnb.from_literal(fnb.to_literal(fnb.File("a.txt", hash="H")))
    Path(handle).read_text()
    assert fnb.to_literal(handle).hash == "H"
    rewrite(handle)
    assert fnb.to_literal(handle).hash == ""


@pytest.mark.parametrize("client", ["get", "get_small"])
def test_a_file_that_s3_sends_in_ranges_is_of_one_version(bucket, monkeypatch, client):
    store.write_bytes(uri := f"{bucket}/data", b"12345")
    monkeypatch.setattr(s3, "_refused_by_obstore", set())
    get = getattr(s3, client)

    def overtaken(*request):
        data = get(*request)
        store.write_bytes(uri, b"abcde")
        return data

    monkeypatch.setenv("_F_TE_MAX_COROS", "1")
    monkeypatch.setattr(store, "_S3_REQUEST_BYTES", 2)
    assert store.read_bytes(uri) == b"12345"
    monkeypatch.setattr(store, "_s3_get_for", lambda _: overtaken)
    assert outcome(lambda: store.read_bytes(uri)) == "told"


def contents(folder):
    return {file.name: Path(file).read_text() for file in fnb.Dir(folder).list_files_sync()}


def fail_second_call(monkeypatch, name, failure):
    original, calls = getattr(transfer, name), itertools.count(1)

    def failing(*arguments):
        if next(calls) == 2:
            raise failure
        return original(*arguments)

    monkeypatch.setattr(transfer, name, failing)


@pytest.mark.parametrize(
    ("step", "failure", "kept"),
    [
        ("_copy", OSError, "old"),
        ("_copy", KeyboardInterrupt, "old"),
        ("_move", KeyboardInterrupt, "new"),
    ],
)
def test_a_folder_is_replaced_whole_or_not_at_all(place, step, failure, kept, monkeypatch):
    fnb.Dir.from_local_sync(folder_of("old", a="old", b="old"), place)
    fail_second_call(monkeypatch, step, failure)
    with pytest.raises(failure):
        fnb.Dir.from_local_sync(folder_of("new", a="new", b="new"), place)
    assert contents(place) == {"a": kept, "b": kept}
    fs, path = filesystems.filesystem(place)
    assert len(fs.find(path)) == 2
