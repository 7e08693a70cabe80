import os
from pathlib import Path

import pyarrow as pa
import pytest

import flyte_nb as fnb
from flyte_nb.notebook.display import show
from flyte_nb.storage import settings


def test_the_default_store_appears_on_first_write_and_hides_from_git():
    fnb.to_literal(1)
    assert not Path("flyte_data").exists()
    assert Path(fnb.File.new_remote_file().uri).is_relative_to(Path("flyte_data").absolute())
    assert Path("flyte_data/.gitignore").read_text() == "*\n"


def test_configure_changes_only_what_is_given(tmp_path):
    fnb.configure(raw_data_prefix=Path("raw"), storage_options={"secret": "hunter2"})
    fnb.configure(target="flytekit")
    assert settings.current().raw_data_prefix == str(tmp_path / "raw")
    assert "hunter2" not in repr(settings.current())
    fnb.configure(raw_data_prefix=None)
    assert settings.current() == settings.Settings(None, {"secret": "hunter2"}, "flytekit")


@pytest.mark.parametrize(
    "bad", [{"target": "flyte2"}, {"raw_data_prefix": ""}, {"storage_options": "anon"}]
)
def test_a_bad_setting_changes_nothing(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        fnb.configure(**{"target": "flytekit"} | bad)
    assert settings.current() == settings.Settings()


@pytest.mark.parametrize(
    "typed", ["s3:/lake/x", Path("s3://lake/x"), " s3://lake/x", r"s3:\\lake\x"]
)
@pytest.mark.parametrize(
    "use",
    [
        lambda place: fnb.configure(raw_data_prefix=place),
        lambda place: fnb.save(place, {"n": 1}),
        fnb.load,
        fnb.open_run,
        fnb.File,
        lambda place: fnb.File("notes").download(place),
        lambda place: fnb.File.from_local_sync("notes", place),
        lambda place: fnb.File.new_remote_file(alt=str(place)),
        lambda place: fnb.to_literal(fnb.DataFrame(pa.table({"n": [1]}), place)),
        lambda place: fnb.RemoteFSPathResolver.add_mapping("flyte://data/x", place),
        lambda place: fnb.RemoteFSPathResolver.add_prefix_mapping(place, "here"),
    ],
)
def test_a_uri_that_lost_a_slash_is_no_local_folder(use, typed):
    Path("notes").touch()
    with pytest.raises(fnb.InvalidArgumentError, match="write s3://lake/x,"):
        use(typed)
    assert os.listdir() == ["notes"]


def test_an_endpoint_that_lost_a_slash_is_named(monkeypatch):
    monkeypatch.setenv("FLYTE_AWS_ENDPOINT", "http:/127.0.0.1:1")
    with pytest.raises(fnb.InvalidArgumentError, match=r"write http://127\.0\.0\.1:1"):
        fnb.load("s3://lake/inputs.pb")


def test_a_local_path_may_have_a_colon(tmp_path):
    for typed, folder in [("take:/a", "take:"), ("./s3:/a", "s3:"), (f"file:{tmp_path}/b/a", "b")]:
        fnb.save(f"{typed}.pb", {"n": 1})
        assert os.listdir(folder) == ["a.pb"]


def test_a_stored_uri_that_lost_a_slash_spoils_only_its_own_line():
    literal = fnb.to_literal([fnb.File("memory://a"), 7])
    literal.collection.literals[0].scalar.union.value.scalar.blob.uri = "s3:/lake/x"
    shown = show(fnb.save("inputs.pb", {"pair": literal}))["text/plain"]
    assert "write s3://lake/x" in shown
    assert "7" in shown
