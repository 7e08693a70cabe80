"""Options may be credentials, so each reaches one kind of store."""

import pytest

import flyte_nb as fnb
from flyte_nb.storage.filesystems import options_for

PROTOCOLS = ("s3", "gs", "abfs", "https", "sftp")


@pytest.fixture(autouse=True)
def _no_endpoint_from_the_environment(monkeypatch):
    monkeypatch.delenv("FLYTE_AWS_ENDPOINT")


def reached(name):
    return [protocol for protocol in PROTOCOLS if name in options_for(f"{protocol}://host/key")]


@pytest.mark.parametrize(
    ("options", "store"),
    [
        ({"endpoint_url": "http://127.0.0.1:1", "key": "k", "secret": "s"}, "s3"),
        ({"key": "k", "secret": "s", "token": "session"}, "s3"),
        ({"token": "credentials.json"}, "gs"),
        ({"endpoint_url": "http://127.0.0.1:1", "token": "anon"}, "gs"),
        ({"account_name": "a", "account_key": "k"}, "abfs"),
        ({"username": "u", "password": "p"}, "sftp"),
    ],
)
def test_flat_options_reach_the_store_that_their_names_fit(options, store):
    fnb.configure(storage_options=options)
    assert {name: reached(name) for name in options} == {name: [store] for name in options}


def test_flat_options_are_those_of_a_remote_prefix():
    fnb.configure(raw_data_prefix="gcs://bucket", storage_options={"endpoint_url": "http://[::1]"})
    assert reached("endpoint_url") == ["gs"]


def test_a_lone_endpoint_is_s3s_and_is_not_guessed_to_be_googles():
    fnb.configure(storage_options={"endpoint_url": "http://127.0.0.1:1"})
    assert options_for("s3://bucket/key")["endpoint_url"] == "http://127.0.0.1:1"
    with pytest.raises(fnb.InvalidArgumentError, match="give them by protocol"):
        options_for("gs://bucket/key")


def test_options_of_two_stores_must_be_given_by_protocol():
    fnb.configure(storage_options={"secret": "hunter2", "project": "fish"})
    with pytest.raises(fnb.InvalidArgumentError, match="could be meant for s3 or gs") as failure:
        options_for("s3://bucket/key")
    assert "hunter2" not in str(failure.value)


def test_options_by_protocol_stand_beside_flat_ones():
    fnb.configure(storage_options={"endpoint_url": "http://127.0.0.1:1", "gcs": {"token": "anon"}})
    assert (reached("endpoint_url"), reached("token")) == (["s3"], ["gs"])
