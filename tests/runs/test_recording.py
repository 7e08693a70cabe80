"""Local runs of both SDKs, recorded."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import flyte
import pytest
from flyte._internal.controllers._local_controller import LocalController
from flytekit.core.base_task import Task
from support.runs import flyte_tasks, flytekit_tasks
from support.runs.staging import by_task, names, statuses, values

import flyte_nb as fnb


def test_a_failing_flytekit_workflow_raises_as_it_would_have():
    with pytest.raises(ZeroDivisionError) as unrecorded:
        flytekit_tasks.share(rows=3, divisors=[1, 2, 0, 4])
    with pytest.raises(ZeroDivisionError) as recorded, fnb.record("shared") as run:
        flytekit_tasks.share(rows=3, divisors=[1, 2, 0, 4])
    assert str(recorded.value) == str(unrecorded.value)
    assert statuses(run) == {
        "n0": "succeeded",
        "n1": "failed",
        "n1[0]": "succeeded",
        "n1[1]": "succeeded",
        "n1[2]": "failed",
        "n1[3]": "unfinished",
    }
    bad = run.failed[0]
    assert (bad.name, bad.task, bad.parent) == ("n1[2]", flytekit_tasks.split.name, run["n1"])
    assert bad.error.error.message.endswith(
        "ZeroDivisionError: integer division or modulo by zero\n"
    )
    assert values(run.inputs) == {"rows": 3, "divisors": [1, 2, 0, 4]}
    assert values(run["n1[1]"].outputs) == {"o0": 18}
    assert "a fine catch" in Path(run["n0"].report).read_text()
    assert fnb.call(flytekit_tasks.split, bad, overrides={"divisor": 3}) == 12
    assert run["n0"].started <= run["n0"].ended <= bad.started


def test_flytekits_children_are_named_as_on_a_cluster():
    with fnb.record() as run:
        assert tuple(flytekit_tasks.nested(x=1)) == ("perch", [1.0, 0.5], 0.5)
    assert list(run)[:6] == ["n0", "n0/n0", "n0/n1", "n1", "n1/dn0", "n1/dn1"]
    assert values(run.outputs) == {"o0": "perch", "o1": [1.0, 0.5], "o2": 0.5}
    assert values(run["n1/dn1"].inputs) == {"x": 2}
    assert [action.inputs.value("x") for action in by_task(run, "invert")] == [1, 2, 2]


def test_named_nodes_and_a_failure_handler_are_named_as_on_a_cluster():
    with pytest.raises(KeyError), fnb.record() as run:
        flytekit_tasks.guarded(x=2)
    assert list(run) == ["first", "n1", "n1/n1-n0", "n2", "fn0"]
    assert (run.status, values(run.inputs), names(run.failed)) == ("failed", {"x": 2}, ["n2"])
    assert run["n2"].error.error.message.endswith("\nKeyError: 2\n")


def test_a_task_that_exits_has_failed():
    with pytest.raises(SystemExit), fnb.record() as run:
        flytekit_tasks.look_up(x=0)
    assert run.failed[0].error.error.message.endswith("SystemExit: 3\n")


@pytest.mark.parametrize("workflow", [flytekit_tasks.tolerant, flytekit_tasks.legacy])
def test_both_kinds_of_map_have_elements(workflow):
    with fnb.record() as run:
        assert workflow(xs=[1, 2]) == [1.0, 0.5]
    assert (values(run["n0[1]"].inputs), values(run["n0[1]"].outputs)) == ({"x": 2}, {"o0": 0.5})
    assert not fnb.diff(run["n0[1]"].outputs, fnb.save("outputs.pb", {"o0": 0.5}))


def test_a_tolerated_failure_does_not_fail_the_run():
    with fnb.record() as run:
        assert flytekit_tasks.tolerant(xs=[1, 0]) == [1.0, None]
    assert (run.status, names(run.failed)) == ("succeeded", ["n0[1]"])


def test_several_calls_and_a_cache_hit(monkeypatch, tmp_path):
    from flytekit.core import local_cache

    monkeypatch.setattr(local_cache, "CACHE_LOCATION", str(tmp_path / "cache"))
    monkeypatch.setattr(local_cache.LocalTaskCache, "_initialized", False)
    with fnb.record() as run:
        assert [flytekit_tasks.cached(x=1) for _ in range(2)] == [2, 2]
        flytekit_tasks.rest()
    assert (list(run), run.status, run.inputs) == (["n0", "n1", "n2"], "succeeded", None)
    assert ["cache" in "".join(action.notes) for action in run.values()] == [False, True, False]
    assert values(run["n1"].outputs) == {"o0": 2}


def test_a_failing_flyte_run_with_concurrent_tasks(run_locally):
    with pytest.raises(flyte.errors.RuntimeUserError, match="by zero"), fnb.record() as run:
        run_locally(flyte_tasks.share, 3, [1, 0, 3], os.path.abspath("marker"))
    bad, root = run.failed
    assert (root.name, root.task, bad.task, bad.parent) == ("a0", "fish.share", "fish.split", root)
    assert "in split" in bad.error.error.message
    results = {
        a.inputs.value("divisor"): a.outputs and values(a.outputs) for a in by_task(run, "split")
    }
    assert results == {1: {"o0": 36}, 0: None, 3: {"o0": 12}}
    assert [a.status for a in by_task(run, "flaky")[0].attempts] == ["failed", "succeeded"]
    assert "a fine catch" in Path(by_task(run, "catch")[0].report).read_text()
    with pytest.raises(ZeroDivisionError):
        fnb.call(flyte_tasks.split, bad)


def test_flytes_traces_maps_and_cache_hits(run_locally):
    with fnb.record() as first:
        assert run_locally(flyte_tasks.careful, 1)[0] == 4
    with fnb.record() as second:
        run_locally(flyte_tasks.careful, 1)
        assert run_locally(flyte_tasks.mapping, [1, 2])[0] == [1.0, 0.5]
    assert (first.status, values(first.outputs)) == ("succeeded", {"o0": 4})
    assert values(by_task(first, "double")[0].inputs) == {"x": 2}
    assert by_task(first, "cached")[0].notes == []
    assert "cache" in by_task(second, "cached")[0].notes[0]
    assert [element.task for element in second["a1"].children] == ["fish.invert"] * 2


def test_a_replay_can_read_and_write_with_flytes_own_classes(run_locally):
    with fnb.record() as run:
        run_locally(flyte_tasks.landing)
    [weigh] = by_task(run, "weigh")
    result = fnb.call(flyte_tasks.weigh, weigh)
    assert (Path(result.path).read_text(), fnb.diff(result, weigh).changes) == ("18", [])


def test_a_failure_that_was_caught_is_not_the_cause(run_locally):
    with pytest.raises(flyte.errors.RuntimeUserError), fnb.record() as run:
        run_locally(flyte_tasks.careful, -1)
    assert [action.task for action in run.failed] == ["fish.careful", "fish.invert"]


def test_everything_is_unhooked_afterwards():
    def hooked():
        return Task.local_execute, LocalController.submit, list(sys.meta_path)

    before = hooked()
    with pytest.raises(KeyboardInterrupt), fnb.record() as outer:  # noqa: PT012
        with fnb.record() as inner:
            flytekit_tasks.invert(x=1)
        flytekit_tasks.invert(x=2)
        raise KeyboardInterrupt
    flytekit_tasks.invert(x=4)
    assert (hooked(), len(outer), len(inner)) == (before, 2, 1)


def test_tasks_in_threads_are_recorded():
    with fnb.record() as run:
        thread = threading.Thread(target=flytekit_tasks.invert, kwargs={"x": 2})
        thread.start()
        thread.join()
    assert values(run["n0"].outputs) == {"o0": 0.5}


def test_a_recording_opens_in_another_process_wherever_it_has_moved():
    program = """if True:
        import flyte_nb as fnb
        with fnb.record("first"):  # before the SDK is imported
            from support.runs.flytekit_tasks import labelled
            labelled(text="perch")
    """
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "TMPDIR": "temporary"}
    os.mkdir("temporary")
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    shutil.rmtree("temporary")
    os.rename("first", "moved")
    assert Path(fnb.open_run("moved")["n1"].inputs.value("file")).read_text() == "perch"


def test_a_second_recording_replaces_the_first_and_nothing_else():
    Path("here").mkdir()
    Path("here/notes.txt").write_text("mine")
    for x in (1, 2):
        with fnb.record("here"):
            flytekit_tasks.invert(x=x)
    assert values(fnb.open_run("here").inputs) == {"x": 2}
    assert len(os.listdir("here")) == 3


def test_a_recording_that_cannot_be_written_does_not_stop_the_run():
    with pytest.warns(fnb.LossyConversionWarning, match="incomplete"), fnb.record("gone"):  # noqa: PT031
        shutil.rmtree("gone")
        Path("gone").touch()
        assert flytekit_tasks.invert(x=2) == 0.5


def test_a_recording_in_a_bucket(bucket):
    with fnb.record(f"{bucket}/kept"):
        flytekit_tasks.labelled(text="perch")
    file = fnb.open_run(f"{bucket}/kept")["n1"].inputs.value("file")
    assert (file.uri.startswith(bucket), Path(file).read_text()) == (True, "perch")
