"""Flyte 1 executions, from files that flytekit's runtime wrote."""

import os
import shutil
from pathlib import Path

import pytest
from support.runs import flytekit_tasks as tasks
from support.runs.staging import EXECUTIONS, names, statuses, values

import flyte_nb as fnb


def test_the_cause_comes_first_with_its_own_inputs(execution):
    run = fnb.open_run(execution("a7x9"))
    assert list(run) == ["n0", "n1", "n1[0]", "n1[1]", "n1[2]", "n1[3]", "n2"]
    assert (run.status, names(run.failed)) == ("failed", ["n1[2]", "n1"])
    assert (values(run.inputs), run.outputs) == ({"rows": 3, "divisors": [1, 2, 0, 4]}, None)
    bad = run.failed[0]
    assert (bad.task, bad.outputs, bad.report, bad.started) == (None, None, None, None)
    assert bad.inputs.value("divisor") == 0
    assert bad.inputs["fish"] == run["n0"].outputs["o0"]
    assert "ZeroDivisionError" in bad.error.error.message
    assert "a fine catch" in Path(run["n0"].report).read_text()


def test_a_fault_that_a_retry_overcame_is_no_failure(execution):
    run = fnb.open_run(execution("good"))
    assert (run.status, run.failed, values(run.outputs)) == (
        "succeeded",
        [],
        {"o0": [36, 18, 12, 9]},
    )
    first, last = run["n2"].attempts
    assert (first.status, first.outputs, last.error) == ("failed", None, None)
    assert "the line snapped" in first.error.error.message
    assert (last, values(last.outputs)) == (run["n2"], {"o0": "landed"})
    assert len(run["n1"].attempts) == 1


def test_subworkflows_dynamic_nodes_and_branches(execution):
    folder = execution("nested")
    assert (folder / "n1/data/0/futures.pb").exists()
    run = fnb.open_run(folder)
    assert list(run) == ["n0", "n0/n0", "n0/n1", "n1", "n1/dn0", "n1/dn1", "n2", "n2/n1", "n10"]
    assert names(run.failed) == ["n1/dn0", "n1"]
    assert (run["n1"].error, run["n1/dn0"].parent) == (None, run["n1"])
    assert values(run["n0"].outputs) == {"o0": "perch"}
    assert values(run["n2/n1"].outputs) == {"o0": 0.25}
    assert (run["n10"].status, len(run["n10"].outputs)) == ("succeeded", 0)


def test_each_element_of_a_map_gets_its_slice(execution):
    run = fnb.open_run(execution("maps"))
    assert [values(element.inputs)["x"] for element in run["n0"].children] == [1, 0, 4]
    assert values(run["n0[2]"].outputs) == {"o0": 0.25}
    assert values(run["n2[1]"].inputs) == {"x": 2, "factors": [10, 20, 30]}
    assert [e.status for e in run["n3"].children] == ["failed", "succeeded", *["unfinished"] * 2]
    assert values(run["n3[3]"].inputs) == {"x": 3}
    assert values(run["n5"].inputs) == {"x": 7}


def test_a_bound_list_of_the_maps_length_is_doubted_and_the_signature_decides(execution):
    element = fnb.open_run(execution("maps"))["n1[1]"]
    assert element.inputs.value("factors") == 20
    assert "partial" in element.notes[0]
    assert fnb.call(tasks.scale, element) == element.outputs.value("o0") == 60


def test_nodes_with_names_of_their_own_are_in_the_order_that_they_ran():
    for second, name in enumerate(["train", "order", "bill"]):
        fnb.save(path := f"run/{name}/data/inputs.pb", {"n": 1})
        os.utime(path, (second, second))
    assert list(fnb.open_run("run")) == ["train", "order", "bill"]


def test_the_worker_that_failed_first_is_the_cause(execution):
    assert "rank 2 is lost" in fnb.open_run(execution("workers"))["n0"].error.error.message


def test_a_killed_pod_is_unfinished(execution):
    run = fnb.open_run(execution("killed"))
    assert statuses(run) == {"n0": "succeeded", "n1": "unfinished"}
    assert (run.status, run.failed, run["n1"].error) == ("unfinished", [], None)
    assert values(run["n1"].inputs) == {"x": 1.0}


def test_an_attempt_that_was_killed_is_counted(execution):
    folder = execution("good")
    shutil.rmtree(folder / "n2/data/0")
    attempts = fnb.open_run(folder)["n2"].attempts
    assert [attempt.status for attempt in attempts] == ["unfinished", "succeeded"]


def test_a_damaged_file_marks_its_action_alone(execution):
    folder = execution("a7x9")
    for path in ("n0/data/0/outputs.pb", "n1/data/0/2/0/error.pb"):
        (folder / path).write_bytes((folder / path).read_bytes()[:20])
    run = fnb.open_run(folder)
    with pytest.raises(fnb.UnreadableDataError, match=r"outputs\.pb"):
        _ = run["n0"].outputs
    assert "outputs.pb" in run["n0"].notes[0]
    assert names(run.failed) == ["n1[2]", "n1"]
    assert run["n1[2]"].inputs.value("divisor") == 0


def test_a_partial_copy_opens(execution):
    folder = execution("a7x9")
    shutil.rmtree(folder / "start-node")
    (folder / ".DS_Store").write_bytes(b"\0")
    run = fnb.open_run(f"{folder}/")
    assert (run.inputs, names(run.failed)) == (None, ["n1[2]", "n1"])


def test_an_execution_in_a_bucket(flyte1_bucket, bucket, s3):
    for name in ("a7x9", "nested", "maps"):
        folder, uri = flyte1_bucket / EXECUTIONS.format(name), f"{bucket}/{EXECUTIONS.format(name)}"
        s3.put(str(folder), uri, recursive=True)
        s3.pipe(f"{uri}-again/n77/data/inputs.pb", b"")
        assert statuses(fnb.open_run(uri)) == statuses(fnb.open_run(folder))
    bad = fnb.open_run(f"{bucket}/{EXECUTIONS.format('a7x9')}/").failed[0]
    assert (bad.inputs.value("divisor"), bad.error.error.code) == (0, "USER:RuntimeError")
    with pytest.raises(fnb.InvalidArgumentError, match=r"holds 6 runs(.|\n)*fish-dev-maps\n"):
        fnb.open_run(f"{bucket}/metadata")


def test_a_place_without_just_one_run_says_what_it_holds(execution):
    folder = execution("a7x9")
    assert fnb.open_run(folder.parent).name == "a7x9"
    execution("good")
    with pytest.raises(fnb.InvalidArgumentError, match=r"holds 2 runs; .*\n  a7x9\n  good"):
        fnb.open_run(folder.parent)
    with pytest.raises(FileNotFoundError, match=f"<node>/data/inputs.pb.*inside the run {folder}"):
        fnb.open_run(folder / "n1")
    with pytest.raises(fnb.InvalidArgumentError, match="load opens a single"):
        fnb.open_run(folder / "n0/data/inputs.pb")
    with pytest.raises(FileNotFoundError, match="does not exist"):
        fnb.open_run("nowhere")
    with pytest.raises(fnb.TypeTransformerFailedError, match="expected a path"):
        fnb.open_run(3)
    with pytest.raises(KeyError, match=r"did you mean 'n1\[3\]'"):
        fnb.open_run(folder)["n1[33]"]


def test_what_a_desktop_leaves_in_a_copy_changes_nothing(execution):
    expected = statuses(fnb.open_run(folder := execution("a7x9")))
    (folder / "n0/data/0/_flytecheckpoints/0").mkdir(parents=True)
    for beneath in filter(Path.is_dir, list(folder.rglob("*"))):
        for name in (".DS_Store", "._error.pb", "Thumbs.db", "inputs.pb:Zone.Identifier"):
            (beneath / name).write_text("litter")
        (beneath / ".ipynb_checkpoints").mkdir()
        (beneath / ".ipynb_checkpoints/inputs-checkpoint.pb").touch()
    assert statuses(fnb.open_run(folder)) == expected


def test_a_buckets_folder_markers_change_nothing(execution, bucket, s3):
    s3.put(str(folder := execution("a7x9")), f"{bucket}/a7x9", recursive=True)
    for beneath in filter(Path.is_dir, folder.rglob("*")):
        key = f"{beneath.relative_to(folder.parent)}/"
        s3.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=key)
    assert statuses(fnb.open_run(f"{bucket}/a7x9")) == statuses(fnb.open_run(folder))


def test_the_signature_decides_when_a_map_stopped_at_a_bound_lists_length():
    fnb.save("run/n0/data/inputs.pb", {"x": list(range(10, 20)), "factors": [1, 2]})
    for index in range(2):
        fnb.save(f"run/n0/data/0/{index}/0/outputs.pb", {"o0": 1})
    assert fnb.call(tasks.scale, fnb.open_run("run")["n0[1]"]) == 33
