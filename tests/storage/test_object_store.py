"""Reaching S3, and failing to."""

import json
import os
import sys
import traceback
from typing import Annotated

import fsspec
import pandas as pd
import pytest
from support.offline import free_port
from support.s3 import KEY, SECRET

import flyte_nb as fnb
from flyte_nb.storage.filesystems import options_for

FRAME = pd.DataFrame({"n": [1, 2]})


@pytest.fixture
def _no_credentials(monkeypatch, tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
        monkeypatch.delenv(f"FLYTE_{name}")
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "nothing"))


def failure_of(action, kind=OSError):
    with pytest.raises(kind) as caught:
        action()
    assert isinstance(caught.value, fnb.FlyteNbError)
    assert len(str(caught.value)) < 300
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_flytes_variables_are_enough(bucket, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name)
    fnb.configure(raw_data_prefix=f"{bucket}/raw/")
    assert fnb.from_literal(fnb.to_literal(FRAME)).equals(FRAME)
    assert not os.listdir()


@pytest.mark.parametrize("shape", ["flat", "by protocol", "client_kwargs"])
def test_storage_options_win_over_the_variables(bucket, s3_endpoint, monkeypatch, shape):
    monkeypatch.setenv("FLYTE_AWS_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("FLYTE_AWS_SECRET_ACCESS_KEY", "outdated")
    keys, endpoint = {"key": KEY, "secret": SECRET}, {"endpoint_url": s3_endpoint}
    options = {
        "flat": keys | endpoint,
        "by protocol": {"s3": keys | endpoint},
        "client_kwargs": keys | {"client_kwargs": endpoint},
    }
    fnb.configure(raw_data_prefix=bucket, storage_options=options[shape])
    assert fnb.from_literal(fnb.to_literal(FRAME)).equals(FRAME)


def test_s3_still_works_once_flyte_has_registered_its_own_filesystem(bucket):
    pytest.importorskip("flyte.storage")
    fnb.configure(raw_data_prefix=bucket)
    assert fnb.from_literal(fnb.to_literal(FRAME)).equals(FRAME)


def test_a_stores_credentials_never_go_to_a_web_server():
    fnb.configure(storage_options={"secret": SECRET, "https": {"headers": {"a": "b"}}})
    assert options_for("http://127.0.0.1/a") == {"headers": {"a": "b"}}


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
def test_public_data_is_read_anonymously(bucket, s3, file_format, request):
    name = bucket.removeprefix("s3://")
    grant = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:*"],
        "Resource": [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"],
    }
    policy = {"Version": "2012-10-17", "Statement": [grant]}
    s3.call_s3("put_bucket_policy", Bucket=name, Policy=json.dumps(policy))
    fnb.configure(raw_data_prefix=bucket)
    literal = fnb.to_literal(FRAME, Annotated[pd.DataFrame, file_format])
    request.getfixturevalue("_no_credentials")
    assert fnb.from_literal(literal).equals(FRAME)


@pytest.mark.usefixtures("_no_credentials")
def test_private_data_is_denied(bucket, s3):
    s3.pipe(f"{bucket}/private", b"x")
    message = failure_of(fnb.File(f"{bucket}/private").download, PermissionError)
    assert message.startswith(f"cannot read {bucket}/private: access denied")


def test_an_unreachable_store_is_named_without_its_password():
    fnb.configure(storage_options={"endpoint_url": f"http://ada:{SECRET}@127.0.0.1:{free_port()}"})
    assert "s3://harbour/a" in failure_of(fnb.File("s3://harbour/a").download)


def test_a_signed_url_loses_its_signature():
    file = fnb.File(f"http://127.0.0.1:{free_port()}/a?signature={SECRET}")
    assert "/a?…" in failure_of(file.download)
    assert SECRET not in repr(file)


@pytest.mark.parametrize(
    ("protocol", "module", "extra"),
    [("s3", "s3fs", "s3"), ("gs", "gcsfs", "gcs"), ("abfs", "adlfs", "azure")],
)
def test_a_missing_extra_is_named(protocol, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"flyte-nb[{extra}]" in failure_of(fnb.File(f"{protocol}://harbour/a").download)


def test_an_unknown_protocol_is_named():
    assert "s4://harbour/a" in failure_of(fnb.File("s4://harbour/a").download)


def test_any_fsspec_store_can_be_the_prefix(tmp_path):
    fnb.configure(raw_data_prefix=f"memory://{tmp_path.name}")
    literal = fnb.to_literal(FRAME)
    assert fsspec.filesystem("memory").exists(f"{literal.scalar.structured_dataset.uri}/00000")
    assert fnb.from_literal(literal).equals(FRAME)
