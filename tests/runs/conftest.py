import functools
import shutil

import pytest
from support.captured import playback
from support.runs.staging import EXECUTIONS, RUNS, stage

import flyte_nb as fnb


@pytest.fixture(scope="session")
def flyte1_bucket(tmp_path_factory):
    return stage("flyte1_cluster", tmp_path_factory.mktemp("flyte1"))


@pytest.fixture(scope="session")
def flyte2_bucket(tmp_path_factory):
    return stage("flyte2_cluster", tmp_path_factory.mktemp("flyte2"))


@pytest.fixture
def execution(flyte1_bucket, tmp_path):
    """A copy of a Flyte 1 execution's folder, which a test may damage."""
    fnb.configure(raw_data_prefix=flyte1_bucket)

    def copy(name):
        return shutil.copytree(flyte1_bucket / EXECUTIONS.format(name), tmp_path / "runs" / name)

    return copy


@pytest.fixture
def flyte2_run(flyte2_bucket, tmp_path):
    """The folder of a Flyte 2 run in a copy of its bucket."""
    fnb.configure(raw_data_prefix=flyte2_bucket / "raw")
    bucket = shutil.copytree(flyte2_bucket, tmp_path / "bucket")
    return lambda name: bucket / RUNS.format(name)


@pytest.fixture(scope="session")
def servers():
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
