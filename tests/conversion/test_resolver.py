import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from support.sdks import body_of, literal, packed

import flyte_nb as fnb
from flyte_nb import RemoteFSPathResolver as Resolver
from flyte_nb import UnresolvedUriError, modify_literal_uris
from flyte_nb.storage.resolver import unresolved_misses


@dataclass
class Job:
    source: fnb.File


def blob(uri):
    return f'scalar {{ blob {{ uri: "{uri}" }} }}'


def test_an_exact_mapping_is_looked_up_replaced_and_removed():
    assert Resolver.protocol == "flyte://"
    Resolver.add_mapping("flyte://data/x", "s3://bucket/old")
    Resolver.add_mapping("flyte://data/x", "s3://bucket/new")
    assert Resolver.mappings() == {"flyte://data/x": "s3://bucket/new"}
    assert Resolver.resolve_remote_path("flyte://data/x") == "s3://bucket/new"
    assert Resolver.resolve_remote_path("flyte://data/x/") is None
    Resolver.remove_mapping("flyte://data/x")
    assert Resolver.resolve_remote_path("flyte://data/x") is None


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("s3://old/a/exact", "/exact"),
        ("s3://old/a/b", "/long/b"),
        ("s3://old/a", "/long"),
        ("s3://old/ab", "/short/ab"),
        ("s3://older/a", None),
    ],
)
def test_exact_wins_then_the_longest_prefix(uri, expected):
    Resolver.add_prefix_mapping("s3://old/a/", "/long")
    Resolver.add_prefix_mapping("s3://old", "/short/")
    Resolver.add_mapping("s3://old/a/exact", "/exact")
    assert Resolver.resolve_remote_path(uri) == expected


def test_threads_share_one_table():
    def add_and_find(n):
        Resolver.add_prefix_mapping(f"flyte://data/{n}", f"/{n}")
        return Resolver.resolve_remote_path(f"flyte://data/{n}/a")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add_and_find, range(100))) == [f"/{n}/a" for n in range(100)]
    Resolver.clear()
    assert Resolver.mappings() == {}


@pytest.mark.parametrize(("uri", "path"), [("", "/a"), ("flyte://a", ""), ("flyte://a", None)])
def test_a_mapping_needs_both_ends(uri, path):
    with pytest.raises(fnb.InvalidArgumentError):
        Resolver.add_mapping(uri, path)


@pytest.mark.parametrize(
    "template",
    [
        blob("URI"),
        'scalar { structured_dataset { uri: "URI" } }',
        'scalar { schema { uri: "URI" } }',
        'offloaded_metadata { uri: "URI" }',
        f"collection {{ literals {{ {blob('URI')} }} }}",
        f'map {{ literals {{ key: "k" value {{ {blob("URI")} }} }} }}',
        f"scalar {{ union {{ value {{ {blob('URI')} }} }} }}",
    ],
)
def test_every_reference_is_rewritten_in_place(template):
    Resolver.add_mapping("flyte://data/x", "s3://bucket/x")
    stored = literal(template.replace("URI", "flyte://data/x"))
    modify_literal_uris(stored)
    assert stored == literal(template.replace("URI", "s3://bucket/x"))


def test_references_in_a_record_are_rewritten_and_strings_are_not():
    def body(uri):
        return {
            "files": [{"path": uri}],
            "table": {"uri": uri, "format": ""},
            "text": "flyte://data/x",
        }

    Resolver.add_mapping("flyte://data/x", "s3://bucket/x")
    stored, text = packed(body("flyte://data/x")), fnb.to_literal("flyte://data/x")
    modify_literal_uris(stored)
    modify_literal_uris(text)
    assert body_of(stored) == body("s3://bucket/x")
    assert text.scalar.primitive.string_value == "flyte://data/x"


def test_an_unmapped_uri_names_its_place_and_changes_nothing():
    Resolver.add_mapping("flyte://data/train", "s3://bucket/train")
    members = (f"literals {{ {blob(f'flyte://data/{name}')} }}" for name in ("train", "trian"))
    stored = literal(f"collection {{ {' '.join(members)} }}")
    before = copy.copy(stored)
    with pytest.raises(UnresolvedUriError, match=r"\[1\]: .*nearest mapping is flyte://data/train"):
        modify_literal_uris(stored)
    assert stored == before


@pytest.mark.parametrize(
    ("uri", "advice"),
    [
        ("flyte://data/x/", "trailing slash"),
        ("flyte://data/x/part", "prefix mapping"),
        ("flyte://v1/project/domain/run/o", "Flyte 1 server address"),
    ],
)
def test_a_miss_is_explained(uri, advice):
    Resolver.add_mapping("flyte://data/x", "/x")
    with pytest.raises(UnresolvedUriError, match=advice):
        fnb.from_literal(literal(blob(uri)))


def test_writing_resolves():
    with pytest.raises(UnresolvedUriError, match=r"value\.source"):
        fnb.to_literal(Job(fnb.File("flyte://data/x")))
    Resolver.add_mapping("flyte://data/x", "s3://bucket/x")
    assert fnb.to_literal(fnb.File("flyte://data/x")).scalar.blob.uri == "s3://bucket/x"
    assert (
        body_of(fnb.to_literal(Job(fnb.File("flyte://data/x"))))["source"]["path"]
        == "s3://bucket/x"
    )


def test_reading_follows_data_that_has_moved():
    Path("a.txt").write_text("a")
    frame = pd.DataFrame({"n": [1]})
    fnb.configure(raw_data_prefix="old")
    job, table = fnb.to_literal(Job(fnb.File("a.txt"))), fnb.to_literal(frame)
    Path("old").rename("new")
    Resolver.add_prefix_mapping(str(Path("old").absolute()), Path("new"))
    assert Path(fnb.from_literal(job, Job).source).read_text() == "a"
    assert Path(fnb.from_literal(job)["source"]).read_text() == "a"
    assert fnb.from_literal(table).equals(frame)


@pytest.mark.parametrize(
    ("miss", "target"),
    [
        ("flyte://data/a/", "/data/a"),
        ("flyte://data/a/part/0", "/data/a/part/0"),
        ("flyte://data/b", "/data/b"),
        ("flyte://data/ab", None),
    ],
)
def test_a_miss_near_an_exact_mapping_has_a_likely_target(miss, target):
    fnb.RemoteFSPathResolver.add_mapping("flyte://data/a", "/data/a")
    fnb.RemoteFSPathResolver.add_mapping("flyte://data/b/", "/data/b")
    with pytest.raises(UnresolvedUriError):
        fnb.from_literal(literal(blob(miss)))
    (found,) = unresolved_misses()
    assert found.remedy == (target and (miss, target, False))


@pytest.mark.parametrize("make", [str, Path])
def test_a_relative_folder_that_has_moved(make):
    fnb.configure(raw_data_prefix="live")
    Path("a.txt").write_text("tide")
    stored = fnb.to_literal(Path("a.txt"))
    Path("live").rename("archive")
    fnb.RemoteFSPathResolver.add_prefix_mapping(make("live"), make("archive"))
    assert Path(fnb.from_literal(stored)).read_text() == "tide"
