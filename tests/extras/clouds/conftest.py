"""Here `bucket` is on the emulator of Google Cloud Storage, and then on Azure's."""

import base64
import contextlib
import os
import subprocess
import uuid

import pytest
from support.offline import free_port
from support.s3 import wait_for_port

import flyte_nb as fnb
from flyte_nb.storage import filesystems

# gcsfs would ask for each bucket's layout over gRPC, which the emulator does not speak.
os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"

ACCOUNT, KEY = "harbour", base64.b64encode(b"testingtesting").decode()


@contextlib.contextmanager
def serving(command, port, **variables):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command.split(), env=os.environ | variables, **quiet) as process:
        try:
            wait_for_port(port, process)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="session")
def gs():
    """The storage options that reach it."""
    port = free_port()
    with serving(f"gcp-storage-emulator start -H 127.0.0.1 --port {port} --in-memory", port) as url:
        yield {"endpoint_url": url, "token": "anon", "project": "harbour"}


@pytest.fixture(scope="session")
def abfs():
    port = free_port()
    command = (
        f"azurite-blob --blobHost 127.0.0.1 --blobPort {port} "
        "--inMemoryPersistence --disableTelemetry --skipApiVersionCheck"
    )
    with serving(command, port, AZURITE_ACCOUNTS=f"{ACCOUNT}:{KEY}") as url:
        login = f"AccountName={ACCOUNT};AccountKey={KEY};BlobEndpoint={url}/{ACCOUNT}"
        yield {"connection_string": f"DefaultEndpointsProtocol=http;{login}"}


@pytest.fixture(params=["gs", "abfs"])
def bucket(request, monkeypatch):
    # The emulator cannot cancel an upload, which gcsfs would try again for half a minute.
    monkeypatch.setattr("gcsfs.retry.is_retriable", lambda error: False)
    fnb.configure(storage_options={request.param: request.getfixturevalue(request.param)})
    uri = f"{request.param}://bucket-{uuid.uuid4().hex[:12]}"
    client, name = filesystems.filesystem(uri)
    client.mkdir(name)
    return uri
