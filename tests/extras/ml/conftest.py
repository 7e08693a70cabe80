import os

import pytest

os.environ.update(
    HF_DATASETS_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0"
)


@pytest.fixture(autouse=True)
def _cache_in_the_tests_folder(tmp_path, monkeypatch):
    """flytekit's plugin has `datasets` copy what it reads into a cache."""
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
