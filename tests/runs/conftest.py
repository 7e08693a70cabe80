import shutil

import pytest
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
