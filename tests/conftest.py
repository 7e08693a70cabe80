import os
import signal
import uuid

import hypothesis
import pytest
from support import offline
from support.s3 import KEY, SECRET, s3_server

import flyte_nb as fnb
from flyte_nb.storage import access

offline.stay_on_this_machine()

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("HYPOTHESIS_EXAMPLES", "60")),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _fresh_state(tmp_path, monkeypatch):
    """Each test starts in an empty folder, with default settings and no mappings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(access, "_named_hosts", set())
    yield
    fnb.configure(raw_data_prefix=None, storage_options=None, target=None)
    fnb.RemoteFSPathResolver.clear()


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture
def s3(s3_endpoint):
    """A client of the test server that goes around flyte_nb."""
    import s3fs

    return s3fs.S3FileSystem(
        endpoint_url=s3_endpoint, key=KEY, secret=SECRET, use_listings_cache=False
    )


@pytest.fixture
def bucket(s3, s3_endpoint, monkeypatch):
    """The URI of a new bucket, which Flyte's environment variables reach."""
    monkeypatch.setenv("FLYTE_AWS_ENDPOINT", s3_endpoint)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    name = f"bucket-{uuid.uuid4().hex[:12]}"
    s3.call_s3("create_bucket", Bucket=name)
    return f"s3://{name}"


@pytest.fixture
def interruptible():
    """Importing flytekit replaces the handler, and a background job has none."""
    other = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, other)
