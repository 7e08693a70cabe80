"""Staging a cluster's bucket, once for each test process."""

import subprocess
import sys
from pathlib import Path

EXECUTIONS = "metadata/propeller/fish-dev-{}"
RUNS = "metadata/v2/fish/dev/{}"


def stage(cluster, folder):
    """In a process of its own, because the runtimes change the SDKs' global state."""
    bucket = folder / "bucket"
    done = subprocess.run(
        [sys.executable, "-m", f"support.runs.{cluster}", bucket],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return bucket


def statuses(run):
    return {name: action.status for name, action in run.items()}


def values(literals):
    return {name: literals.value(name) for name in literals}


def names(actions):
    return [action.name for action in actions]


def by_task(run, task):
    return [action for action in run.values() if short(action) == task]


def short(action):
    return (action.task or "").rpartition(".")[2]
