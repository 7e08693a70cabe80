"""A mapping says where existing data went. It never steers a write."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.storage.resolver import unresolved_misses

resolver = fnb.RemoteFSPathResolver
OLD, NEW = pd.DataFrame({"n": [1]}), pd.DataFrame({"n": [2]})
SPELLINGS = [str, os.path.abspath, lambda name: f"./{name}/", lambda name: Path(name).absolute()]


def text_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def stream_to(path, text, mode="w"):
    with fnb.File(path).open(mode) as stream:
        stream.write(text)


def table_at(uri):
    return fnb.DataFrame(uri=uri).open(pd.DataFrame).all_sync()


# Each puts a number at a place, and reads it from there.
WRITERS = {
    "save": (lambda at, n: fnb.save(at, {"n": n}), lambda at: fnb.load(at).value("n")),
    "stream": (lambda at, n: stream_to(at, str(n)), lambda at: int(read_through_handle(at))),
    "remote_path": (
        lambda at, n: fnb.to_literal(fnb.File(text_file("draft", str(n)), remote_path=at)),
        lambda at: int(read_through_handle(at)),
    ),
    "table": (
        lambda at, n: fnb.to_literal(fnb.DataFrame(pd.DataFrame({"n": [n]}), at)),
        lambda at: table_at(at).n[0],
    ),
}


def read_through_handle(path):
    with fnb.File(path).open("r") as stream:
        return stream.read()


@pytest.mark.parametrize("spell", SPELLINGS)
@pytest.mark.parametrize(("write", "read"), WRITERS.values(), ids=WRITERS)
def test_a_write_goes_where_it_was_sent_and_both_versions_read(write, read, spell):
    write("live/a", 1)
    write("live/b", 2)
    Path("live").rename("archive")
    resolver.add_prefix_mapping(spell("live"), spell("archive"))
    archived = snapshot("archive")

    write("live/a", 3)

    assert snapshot("archive") == archived
    assert [read("live/a"), read(os.path.abspath("live/b")), read("archive/a")] == [3, 2, 1]


def test_a_name_is_mapped_for_writing_too():
    resolver.add_prefix_mapping("flyte://runs", "kept")
    fnb.save("flyte://runs/inputs.pb", {"n": 1})
    assert fnb.load("kept/inputs.pb").value("n") == 1


def test_appending_continues_the_moved_file_and_leaves_it_alone():
    text_file("archive/log.txt", "one\n")
    resolver.add_prefix_mapping("live", "archive")
    stream_to("live/log.txt", "two\n", "a")
    assert read_through_handle("live/log.txt") == "one\ntwo\n"
    assert Path("archive/log.txt").read_text() == "one\n"


def test_a_store_that_is_archived_again_and_again_keeps_reading():
    fnb.configure(raw_data_prefix="store")
    first = fnb.to_literal(OLD)
    resolver.add_prefix_mapping("store", Path("store").rename("may"))
    second = fnb.to_literal(NEW)
    resolver.add_prefix_mapping("may", Path("may").rename("attic"))
    assert fnb.from_literal(first).equals(OLD)
    assert fnb.from_literal(second).equals(NEW)


def test_a_mapped_copy_wins_over_an_original_that_is_older_than_the_mapping():
    fnb.save("live/a.pb", {"n": 1})
    fnb.save("patched/a.pb", {"n": 2})
    resolver.add_prefix_mapping("live", "patched")
    assert fnb.load("live/a.pb").value("n") == 2


def test_what_another_process_wrote_since_is_found():
    Path("archive").mkdir()
    resolver.add_prefix_mapping("live", "archive")
    text_file("live/new.txt", "fresh")
    assert read_through_handle("live/new.txt") == "fresh"


def test_mappings_in_a_circle_end():
    resolver.add_prefix_mapping("a", "b")
    resolver.add_prefix_mapping("b", "a")
    with pytest.raises(FileNotFoundError):
        fnb.load("a/inputs.pb")


def test_a_later_chdir_changes_nothing(monkeypatch):
    for place in ("archive/x.txt", "sub/archive/x.txt"):
        text_file(place, place)
    gone = os.path.abspath("live/x.txt")
    resolver.add_prefix_mapping("live", "archive")
    monkeypatch.chdir("sub")
    assert read_through_handle(gone) == "archive/x.txt"
    assert resolver.resolve_remote_path("live/x.txt") is None


def test_a_missing_reference_is_a_miss_with_the_mapping_that_mends_it():
    fnb.configure(raw_data_prefix="store")
    fnb.save("inputs.pb", {"cfg": {"table": OLD}})
    Path("store").rename("attic")
    with pytest.raises(FileNotFoundError):
        fnb.load("inputs.pb").value("cfg.table")

    (miss,) = unresolved_misses()
    assert miss.place == "cfg.table"
    assert miss.remedy == (os.path.abspath("store"), os.path.abspath("attic"), True)
    resolver.add_prefix_mapping(*miss.remedy[:2])
    assert fnb.load("inputs.pb").value("cfg.table").equals(OLD)
    assert unresolved_misses() == []


def test_no_mapping_is_proposed_where_two_would_fit():
    fnb.configure(raw_data_prefix="store")
    literal = fnb.to_literal(OLD)
    shutil.copytree(Path("store").rename("one"), "two")
    with pytest.raises(FileNotFoundError):
        fnb.from_literal(literal)
    assert [miss.remedy for miss in unresolved_misses()] == [None]


def test_a_miss_in_a_bucket_is_noted_until_the_data_is_there(bucket, s3):
    fnb.configure(raw_data_prefix=bucket)
    uri = fnb.to_literal(Path(text_file("a.txt", "a"))).scalar.blob.uri
    s3.rm(uri)
    with pytest.raises(FileNotFoundError):
        read_through_handle(uri)
    assert [miss.uri for miss in unresolved_misses()] == [uri]
    s3.pipe(uri, b"a")
    read_through_handle(uri)
    assert unresolved_misses() == []
