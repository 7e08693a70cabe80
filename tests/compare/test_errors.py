"""Errors are compared by type, message and causes."""

import tempfile
import traceback
import uuid

import pydantic
import pytest
from flyteidl2.core.execution_pb2 import ErrorDocument

import flyte_nb as fnb


def raised(error, cause=None, file="tasks.py"):
    try:
        exec(compile("raise error from cause", file, "exec"))
    except BaseException as caught:
        return caught


def failed_with(error, name, code="USER:RuntimeError"):
    message = error if isinstance(error, str) else "".join(traceback.format_exception(error))
    fnb.save(f"{name}/start-node/data/0/outputs.pb", {"x": 1})
    fnb.save(f"{name}/n0/data/inputs.pb", {"x": 1})
    fnb.save(f"{name}/n0/data/0/error.pb", ErrorDocument(error={"code": code, "message": message}))
    return fnb.open_run(name)


def missing_field(given):
    with pytest.raises(pydantic.ValidationError) as caught:
        pydantic.create_model("Config", rate=(float, ...), depth=(float, ...))(**{given: 1})
    return caught.value


def killed(pod, time, said):
    return (
        f"Pod failed.\n[{pod}-n0-1] terminated with exit code (3). Reason [Error]. Message: \n"
        f"2030-01-02 {time},288 run {pod}: {said}"
    )


@pytest.mark.parametrize(
    "make",
    [
        missing_field,
        lambda word: raised(ValueError(f"no {word}\nSee the manual.")),
        lambda word: raised(ValueError(f"bad input:\n  {word}")),
        lambda word: raised(ExceptionGroup("shards", [raised(KeyError(word)), OSError("disk")])),
        lambda word: raised(RuntimeError("failed"), raised(KeyError(word))),
        lambda word: raised(RuntimeError("failed"), raised(KeyError()) if word == "rate" else None),
        lambda word: raised(type(word, (Exception,), {})("failed")),
        lambda word: raised(FileNotFoundError(f"/data/{word}/a.csv")),
        lambda word: raised(FileNotFoundError(f"/tmp/tmpab12cd34/{word}.csv")),
        lambda word: raised(ValueError(f"bad magic 0x{len(word):08x}")),
        lambda word: killed("pod", "01:00:00", word),
    ],
)
def test_another_reason_is_a_change_that_shows(make):
    report = fnb.diff(failed_with(make("rate"), "one"), failed_with(make("depth"), "two"))
    (change,) = report.changes
    assert (change.path, change.kind, report.parting) == ("n0.error", "changed", "n0")
    assert change.before != change.after
    assert fnb.diff("one/n0/data/0/error.pb", "two/n0/data/0/error.pb")


@pytest.mark.parametrize(
    "make",
    [
        lambda run: raised(ValueError("no"), raised(KeyError("k"), file=run), file=run),
        lambda run: raised(ExceptionGroup("shards", [raised(KeyError("k"), file=run)])),
        lambda run: raised(TypeError(f"<Model object at 0x7f{run.encode().hex()}> is odd")),
        lambda run: raised(OSError(2, "No such file", f"{tempfile.mkdtemp(dir='.')}/a.csv")),
        lambda run: raised(OSError(f"cannot read /raw/{uuid.uuid4().hex}/00000: damaged")),
        lambda run: raised(OSError(f"s3://bucket/data/{run[:2]}/{run}-n0-0/a.csv is empty")),
        lambda run: raised(OSError("/data/one/a.csv is empty")),
        lambda run: killed(run, f"01:00:{ord(run[0]) % 60:02}", "aborted"),
    ],
)
def test_frames_addresses_and_a_runs_own_paths_are_not(make):
    first, second = (failed_with(make(name), f"fish-dev-{name}") for name in ("one", "two"))
    assert fnb.diff(first, second).changes == []


def test_an_error_whose_traceback_is_gone_is_the_same_error():
    whole = raised(ExceptionGroup("shards", [KeyError("k")]), raised(OSError("disk")))
    with_log = failed_with(whole, "one", "ExceptionGroup")
    assert not fnb.diff(with_log, failed_with(str(whole), "two", "ExceptionGroup"))
    assert fnb.diff(with_log, failed_with("other (1 sub-exception)", "three", "ExceptionGroup"))
