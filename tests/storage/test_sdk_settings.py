"""A store is reached as the user's SDK reaches it."""

from pathlib import Path

import pytest
from support.s3 import KEY, SECRET

import flyte_nb as fnb
from flyte_nb.storage.filesystems import options_for

YAML = "storage:\n  connection:\n    endpoint: {}\n    access-key: {}\n    secret-key: {}\n"
INI = "[aws]\nendpoint = {}\naccess_key_id = {}\nsecret_access_key = {}\n"


@pytest.fixture(autouse=True)
def _no_variables(monkeypatch, tmp_path):
    for name in ("ENDPOINT", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.delenv(f"FLYTE_AWS_{name}")
    monkeypatch.delenv("FLYTECTL_CONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path(".flyte").mkdir()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("mine.yaml", YAML), (".flyte/config.yaml", YAML), ("flytekit.config", INI)],
)
def test_flytekits_config_file_names_the_store(s3, s3_endpoint, monkeypatch, name, text, encoding):
    s3.makedirs("configured", exist_ok=True)
    Path(name).write_text(text.format(s3_endpoint, KEY, SECRET), encoding, newline="\r\n")
    if name == "mine.yaml":
        monkeypatch.setenv("FLYTECTL_CONFIG", name)
    fnb.save("s3://configured/inputs.pb", {"n": 1})
    assert fnb.load("s3://configured/inputs.pb").value("n") == 1


def test_options_win_over_variables_and_those_over_the_file(monkeypatch):
    Path(".flyte/config.yaml").write_text(YAML.format("http://127.0.0.1:1", "filed", "hush"))
    monkeypatch.setenv("FLYTE_AWS_ACCESS_KEY_ID", "set")
    assert options_for("s3://b/k").items() >= {"key": "set", "secret": "hush"}.items()
    fnb.configure(storage_options={"key": "given", "secret": "too"})
    assert options_for("s3://b/k").items() >= {"key": "given", "secret": "too"}.items()


def test_the_files_keys_go_to_no_other_endpoint():
    Path(".flyte/config.yaml").write_text(YAML.format("http://127.0.0.1:1", "filed", "hush"))
    fnb.configure(storage_options={"s3": {"endpoint_url": "http://127.0.0.1:2"}})
    assert "hush" not in repr(options_for("s3://b/k"))


def test_a_damaged_file_is_named_and_not_quoted():
    Path(".flyte/config.yaml").write_text("storage: {secret-key: hunter2")
    with pytest.warns(UserWarning, match=r"config\.yaml cannot be read") as told:
        options_for("s3://b/k")
    assert "hunter2" not in str(told[0].message)


@pytest.mark.parametrize("name", ["FLYTE_AWS_ADDRESSING_STYLE", "FLYTE_AWS_S3_ADDRESSING_STYLE"])
def test_either_sdks_addressing_style(name, monkeypatch):
    monkeypatch.setenv(name, "virtual")
    assert options_for("s3://b/k")["config_kwargs"]["s3"] == {"addressing_style": "virtual"}


def test_azures_key_goes_only_to_its_own_account(monkeypatch):
    monkeypatch.setenv("FLYTE_AZURE_STORAGE_ACCOUNT_NAME", "fish")
    monkeypatch.setenv("FLYTE_AZURE_STORAGE_ACCOUNT_KEY", "a2V5")
    own = {"account_name": "fish", "account_key": "a2V5", "anon": False}
    assert options_for("abfs://lake/k") == own
    assert options_for("abfss://lake@fish.dfs.core.windows.net/k") == own
    assert "account_key" not in options_for("abfss://lake@other.dfs.core.windows.net/k")
