"""What the resolver map says follows the files and the mappings."""

import time
from pathlib import Path

import pytest

import flyte_nb as fnb
from flyte_nb.notebook import resolver_map

resolver = fnb.RemoteFSPathResolver


@pytest.fixture
def widget(monkeypatch):
    monkeypatch.setattr(resolver_map, "_DISK_SECONDS", 0.05)
    monkeypatch.setattr(resolver_map, "_BUCKET_SECONDS", 0.5)
    opened = fnb.ResolverMap()
    yield opened
    opened.close()


def comes_to_say(widget, statuses, misses=()):
    def said():
        table = widget._table
        return [row["status"] for row in table["rows"]], [miss["uri"] for miss in table["misses"]]

    deadline = time.monotonic() + 30
    while said() != (statuses, list(misses)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert said() == (statuses, list(misses))


def test_a_miss_stands_for_as_long_as_its_mapping_leads_to_nothing(widget):
    with pytest.raises(fnb.UnresolvedUriError):
        fnb.load("flyte://data/a")
    comes_to_say(widget, [], ["flyte://data/a"])
    resolver.add_mapping("flyte://data/a", "a.pb")
    comes_to_say(widget, ["missing"], ["flyte://data/a"])
    Path("a.pb").touch()
    comes_to_say(widget, ["exists"])
    Path("a.pb").unlink()
    comes_to_say(widget, ["missing"], ["flyte://data/a"])


def test_a_bucket_is_followed_too(widget, bucket, s3):
    resolver.add_mapping("flyte://data/a", uri := f"{bucket}/a.pb")
    with pytest.raises(FileNotFoundError):
        fnb.load("flyte://data/a")
    comes_to_say(widget, ["missing"], [uri])
    s3.pipe(uri, b"")
    comes_to_say(widget, ["exists"])
    s3.rm(uri)
    comes_to_say(widget, ["missing"])


def test_the_last_of_many_changes_is_shown(widget):
    for n in range(500):
        resolver.add_mapping(f"flyte://data/{n}", ".")
    comes_to_say(widget, ["exists"] * 500)


@pytest.mark.parametrize(
    ("source", "target", "field", "words"),
    [
        ("", "data", "source", "is needed"),
        ("flyte:/data/a", "data", "source", "write flyte://data/a"),
        ("flite://data/a", "data", "source", "write flyte://"),
        ("data", "flyte://data/a", "source", "comes first"),
        ("flyte://data/a", "s3//bucket/a", "target", "write s3://bucket/a"),
        ("flyte://data/a", "s3://", "target", "must follow"),
        ("flyte://data/a", "ss3://bucket", "target", "write s3://"),
        ("flyte://data/a", '"C:\\data"', "target", "quotes"),
        ("s3://bucket/a", "s3://bucket/a/", "target", "the URI itself"),
    ],
)
def test_a_mistyped_mapping_names_its_field_and_changes_nothing(
    widget, source, target, field, words
):
    resolver.add_mapping("flyte://kept", "kept")
    old = {"source": "flyte://kept", "prefix": False}
    request = {"op": "add", "source": source, "target": target, "prefix": False, "replaces": old}
    reply = widget._answer(request)
    assert (reply["field"], words in reply["error"]) == (field, True)
    assert list(resolver.mappings()) == ["flyte://kept"]


def test_a_miss_goes_when_its_mapping_is_mended(widget):
    resolver.add_mapping("flyte://data/a", "wrong.pb")
    with pytest.raises(FileNotFoundError):
        fnb.load("flyte://data/a")
    comes_to_say(widget, ["missing"], [str(Path("wrong.pb").absolute())])
    Path("right.pb").touch()
    resolver.add_mapping("flyte://data/a", "right.pb")
    comes_to_say(widget, ["exists"])


def test_an_edit_does_not_replace_another_mapping(widget):
    resolver.add_mapping("flyte://a", "/a")
    resolver.add_mapping("flyte://b", "/b")
    old = {"source": "flyte://a", "target": "/a", "prefix": False}
    reply = widget._answer({"op": "add", **old, "source": "flyte://b", "replaces": old})
    assert (reply["field"], "mapped to /b" in reply["error"]) == ("source", True)
    assert widget._answer({"op": "add", **old, "target": "/c", "replaces": old}) == {}
    assert resolver.mappings() == {"flyte://a": "/c", "flyte://b": "/b"}


@pytest.mark.parametrize("text", ['{"name": "app"}', "{}", '{"version": 1, "name": "app"}', "[]"])
def test_other_json_is_not_imported(widget, text):
    assert "holds no mappings" in widget._answer({"op": "import", "text": text})["error"]
    assert resolver.mappings() == {}
