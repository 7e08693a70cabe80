import functools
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


@pytest.fixture(scope="session")
def servers():
    from support.captured import playback  # the extras' environments lack what it imports

    with playback.serving() as started:
        yield started


@pytest.fixture
def captured(servers, monkeypatch):
    """Opens a run of a real Flyte, through its SDK's client or from the bare bucket."""
    import flyte
    from flytekit import FlyteRemote
    from flytekit.configuration import Config

    monkeypatch.setenv("FLYTE_AWS_ENDPOINT", servers.s3)
    monkeypatch.setenv("AWS_ENDPOINT_URL", servers.s3)
    monkeypatch.setattr(flyte._initialize, "_init_config", None)
    servers.replies.reset()
    folders = {
        1: "s3://flyte1/metadata/propeller/fish-development-{}",
        2: "s3://flyte2/fish/development/{}",
    }

    @functools.cache
    def remote(generation):
        if generation == 1:
            config = Config.for_endpoint(servers.flyte1, insecure=True)
            return FlyteRemote(config, "fish", "development")
        place = {"org": "local", "project": "fish", "domain": "development"}
        flyte.init(endpoint=servers.flyte2, insecure=True, **place)
        return flyte

    def open_run(generation, name, via="client"):
        if via == "bucket":
            return fnb.open_run(folders[generation].format(name))
        return fnb.open_run(name, remote=remote(generation))

    open_run.remote, open_run.replies = remote, servers.replies
    return open_run


@pytest.fixture
def run_locally(tmp_path, monkeypatch):
    """flyte's global state is put back afterwards."""
    import flyte
    from flyte._internal.controllers import _ControllerState, _local_controller
    from flyte._persistence._db import LocalDB

    monkeypatch.setattr(flyte._initialize, "_init_config", None)
    monkeypatch.setattr(_ControllerState, "controller", None)
    monkeypatch.setattr(_local_controller, "_MIN_BACKOFF_ON_ERR_SEC", 0)
    monkeypatch.setattr(LocalDB, "_get_db_path", staticmethod(lambda: str(tmp_path / "cache.db")))
    flyte.init()

    def run(task, *args, **context):
        return flyte.with_runcontext(mode="local", **context).run(task, *args).outputs()

    yield run
    LocalDB.close_sync()
