"""Flyte 2 runs, from files that flyte's runtime wrote."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.runs.staging import RUNS, statuses, values
from support.views import text_shown

import flyte_nb as fnb


def check_the_failed_run(run):
    assert Counter(statuses(run).values()) == {"succeeded": 5, "failed": 2}
    bad, root = run.failed
    assert (root.name, bad.task, bad.parent) == ("a0", None, None)
    assert (bad.inputs.value("divisor"), bad.error.error.code) == (0, "ZeroDivisionError")
    assert (run.inputs.value("divisors"), run.outputs) == ([1, 0, 3], None)
    [retried] = [action for action in run.values() if len(action.attempts) > 1]
    assert [attempt.status for attempt in retried.attempts] == ["failed", "succeeded"]
    [report] = [action.report for action in run.values() if action.report]
    assert "a fine catch" in Path(report).read_text()


def test_results_are_found_under_the_shards(flyte2_run):
    check_the_failed_run(fnb.open_run(flyte2_run("r12")))
    good = fnb.open_run(flyte2_run("r1"))
    assert (good.failed, values(good.outputs), len(good)) == ([], {"o0": [36, 18, 12]}, 7)


def test_a_run_in_a_bucket(flyte2_bucket, bucket, s3):
    s3.put(f"{flyte2_bucket}/", bucket, recursive=True)
    check_the_failed_run(fnb.open_run(f"{bucket}/{RUNS.format('r12')}"))
    assert fnb.open_run(f"{bucket}/{RUNS.format('r1')}").failed == []
    with pytest.raises(fnb.InvalidArgumentError, match="holds 2 runs"):
        fnb.open_run(f"{bucket}/metadata/v2")


def test_a_zipped_bucket_with_one_run_opens_it(flyte2_run):
    bucket = (other := flyte2_run("r1")).parents[4]
    with pytest.raises(fnb.InvalidArgumentError, match="holds 2 runs"):
        fnb.open_run(bucket)
    shutil.rmtree(other)
    check_the_failed_run(fnb.open_run(shutil.make_archive("theirs", "zip", ".", "bucket")))


def test_a_namesake_in_another_domain_is_not_taken_for_it(flyte2_run):
    folder = flyte2_run("r12")
    for results in folder.parents[4].glob(f"??/{RUNS.format('r12')}"):
        shutil.move(results, results.parents[1] / "prod/r12")
    run = fnb.open_run(folder)
    assert set(statuses(run).values()) == {"unfinished"}
    assert "No results were found" in text_shown(run)


def test_a_shards_folder_leads_to_its_run(flyte2_run):
    results = next(flyte2_run("r12").parents[4].glob(f"??/{RUNS.format('r12')}"))
    check_the_failed_run(fnb.open_run(results))


def test_offloaded_root_inputs_are_unknown(flyte2_run):
    shutil.rmtree(flyte2_run("r12") / "inputs")
    run = fnb.open_run(flyte2_run("r12"))
    assert (run.inputs, len(run.failed)) == (None, 2)


def test_a_traced_function_has_its_results_beside_its_inputs(flyte2_run):
    folder = flyte2_run("r1")
    fnb.save(folder / "traced/inputs.pb", {"x": 1})
    fnb.save(folder / "traced/outputs.pb", {"o0": 2})
    traced = fnb.open_run(folder)["traced"]
    assert (traced.status, values(traced.outputs)) == ("succeeded", {"o0": 2})


def test_a_run_that_is_still_going(flyte2_run):
    folder = flyte2_run("r1")
    [root] = folder.parents[4].glob(f"??/{RUNS.format('r1')}/a0")
    shutil.rmtree(root)
    run = fnb.open_run(folder)
    assert (run.status, run["a0"].status, run.failed) == ("unfinished", "unfinished", [])
