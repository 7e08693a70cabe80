import contextlib

import flyte
import pytest
from support.runs import counted1, counted2

import flyte_nb as fnb


@pytest.fixture
def recorded(monkeypatch):
    """Records a local run of either SDK, whether or not it fails."""
    monkeypatch.setattr(flyte._initialize, "_init_config", None)
    monkeypatch.setenv("FLYTE_LOCAL_CACHE_ENABLED", "false")

    def record(task, /, folder=None, **inputs):
        with fnb.record(folder) as run, contextlib.suppress(Exception):
            if hasattr(task, "native_interface"):
                flyte.init()
                flyte.with_runcontext(mode="local", disable_run_cache=True).run(task, **inputs)
            else:
                task(**inputs)
        for module in (counted1, counted2):
            module.ran.clear()
        return run

    return record


@pytest.fixture(params=[counted1, counted2], ids=["flytekit", "flyte"])
def sdk(request):
    """The same tasks for each SDK."""
    return request.param


@pytest.fixture
def as_task(sdk):
    return counted2.env.task if sdk is counted2 else counted1.task


@pytest.fixture(autouse=True)
def _nothing_has_run():
    for module in (counted1, counted2):
        module.ran.clear()
        module.broken.clear()
