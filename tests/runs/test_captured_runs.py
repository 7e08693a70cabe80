"""Runs that a real Flyte made, through each SDK's client and from the bare bucket."""

import math
import zipfile
from pathlib import Path

import pytest
from support.captured import harbour1, harbour2
from support.captured.playback import HERE
from support.captured.truths import TRUTHS
from support.runs.staging import by_task, names, short
from support.views import facts_of, root_shown, text_shown

import flyte_nb as fnb

both = pytest.mark.parametrize("generation", [1, 2])
either_way = pytest.mark.parametrize("via", ["client", "bucket"])


def all_upstream(action):
    return {each for parent in action.upstream for each in (parent, *all_upstream(parent))}


def taking(run, name):
    leaves = (action for action in run.values() if not action.children and action.inputs)
    return [action for action in leaves if list(action.inputs) == [name]]


@pytest.mark.parametrize(
    ("generation", "name", "via"),
    [
        (*run, via)
        for run, truth in TRUTHS.items()
        for via in ("client", "bucket")
        if via == "client" or truth.in_bucket
    ],
)
def test_it_is_told_as_it_happened(captured, generation, name, via):
    run, truth = captured(generation, name, via), TRUTHS[generation, name]
    assert (run.status, len(run)) == (truth.status, truth.actions)
    if truth.task:
        cause = run.failed[0]
        assert truth.error in f"{cause.error.error.code} {cause.error.error.message}"
        assert (cause.name == "a0") == truth.is_root
        if via == "client" or not truth.is_root:
            assert {name: cause.inputs.value(name) for name in truth.inputs} == truth.inputs
        assert short(cause) == (truth.task if via == "client" else "")


@both
@either_way
def test_from_the_cause_to_the_first_step_and_into_a_zip(captured, generation, via):
    good, bad = captured(generation, "season-1", via), captured(generation, "season-3", via)
    assert fnb.diff(good, bad)
    saved = bad.save("bug.zip")
    assert not fnb.diff(saved, bad)
    for run in (bad, fnb.open_run("bug.zip")):
        shown = root_shown(run)
        assert facts_of(shown)["error"] == "ValueError: cannot convert float NaN to integer"
        assert ((generation, via) == (2, "bucket")) != ("(slope * metres)" in shown.get("text", ""))
        [land] = taking(run, "day")
        [enrich] = land.downstream
        basis = "declared" if (generation, via) == (1, "client") else "same data"
        assert enrich.origin("catch") == (land, "o0", basis)
        assert (land.upstream, land in all_upstream(run.failed[0])) == ([], True)
        assert run.failed[0].origin("metres") is None
    assert math.isnan(saved.failed[0].inputs.value("slope"))
    with pytest.raises(ValueError, match="NaN"):
        fnb.call({1: harbour1, 2: harbour2}[generation].quota, saved.failed[0])


@pytest.mark.parametrize(
    ("generation", "name", "headline"),
    [
        (1, "out-of-memory", "OOMKilled: the pod ended with exit code 137"),
        (1, "killed-element", "OOMKilled: the pod ended with exit code 137"),
        (1, "crashed", "Error: the pod ended with exit code 3"),
        (1, "timed-out", "TimeoutExpired: task execution timeout [15s] expired"),
        (1, "mapped", "ZeroDivisionError: integer division or modulo by zero"),
        (2, "out-of-memory", "OOMKilled: the pod ended with exit code 137"),
        (2, "traced", "ZeroDivisionError: integer division or modulo by zero"),
        (2, "caught-then-own", "LookupError: no berth is free"),
    ],
)
def test_headlines(captured, generation, name, headline):
    assert facts_of(root_shown(captured(generation, name)))["error"] == headline


@pytest.mark.parametrize(
    ("generation", "name", "via", "kinds"),
    [
        (1, "mapped", "client", {"map", "element"}),
        (1, "fanned-well", "client", {"dynamic", "workflow", "task"}),
        (1, "fanned-well", "bucket", {"dynamic", "workflow", None}),
        (1, "launched-well", "client", {"workflow", "task"}),
        (1, "branched", "client", {"branch", "task"}),
        (1, "branched", "bucket", {"branch", "task"}),
        (1, "gated", "client", {"gate", "task"}),
        (2, "traced", "client", {"task", "trace"}),
        (2, "traced", "bucket", {"task", "trace"}),
    ],
)
def test_kinds(captured, generation, name, via, kinds):
    assert {action.kind for action in captured(generation, name, via).values()} == kinds


def test_declared_edges_lead_through_workflows_and_maps(captured):
    season = captured(1, "season-3")
    assert season["quota"].origin("slope") == (season["choose"], "o0.slope", "declared")
    assert season["choose"].origin("fits") == (season["n2"], "o0", "declared")
    assert season["choose"].origin("fits[1].loss") == (season["n2[1]"], "o0.loss", "declared")
    assert names(season["enrich"].downstream) == ["n2", "n2[0]", "n2[1]", "n2[2]"]
    assert season["n2[1]"].origin("rate") is None
    for name, last in (("nested-well", -1), ("launched-well", -1)):
        run = captured(1, name)
        assert names(list(run.values())[last].upstream) == ["n0/n1"]
        assert names(run["n0/n1"].upstream) == ["n0/n0"]
    fanned = captured(1, "fanned-well")
    assert names(fanned["n0/dn1/dn1"].upstream) == ["n0/dn1/dn0"]


def test_several_candidates_are_all_upstream_and_none_is_the_origin(captured):
    run = captured(2, "season-3")
    assert (run["quota"].upstream, run["quota"].origin("slope")) == (by_task(run, "fit"), None)
    assert run["sweep[*]"].upstream == [run["enrich"]]
    assert run["sweep[*]"].downstream == [run["quota"]]
    well = captured(2, "season-2")
    assert well["quota"].origin("slope")[1:] == ("o0.slope", "equal value")


@both
def test_a_small_integer_makes_no_edge_unless_it_is_declared(captured, generation):
    run = captured(generation, "retried")
    assert run["divide"].upstream == ([run["flaky"]] if generation == 1 else [])
    assert captured(generation, "retried", "bucket").failed[0].upstream == []


def test_a_copy_whose_times_are_lost_has_the_same_edges():
    zipfile.ZipFile(HERE / "flyte2.zip").extractall(".")
    fnb.RemoteFSPathResolver.add_prefix_mapping("s3://flyte2", "flyte2")
    run = fnb.open_run("flyte2/fish/development/season-3")
    assert taking(run, "day")[0] in all_upstream(run.failed[0])
    assert fnb.open_run("flyte2/fish/development/task-alone").status == "failed"
    assert fnb.open_run("flyte2/gz/fish/development/task-alone").status == "failed"
    with pytest.raises(FileNotFoundError, match="does not exist"):
        fnb.open_run("flyte2/fish/development/nowhere")


@both
def test_tasks_that_did_not_run_are_named_and_marked(captured, generation):
    run = captured(generation, "season-cached")
    assert (run["land"].reused, run["enrich"].reused) == (True, False)
    assert run.started < run["quota"].started < run.ended


def test_recovered_nodes_too(captured):
    run = captured(1, "season-3-again")
    assert [short(action) for action in run.values() if action.reused] == [
        "land",
        "enrich",
        "fit",
        "choose",
    ]


@both
@either_way
def test_an_earlier_attempt_keeps_its_error(captured, generation, via):
    run = captured(generation, "retried", via)
    [(first, last)] = [action.attempts for action in run.values() if action.attempts[1:]]
    assert (first.status, last.status) == ("failed", "succeeded")
    assert "the radio was down" in first.error.error.message


@both
def test_an_aborted_run_says_why(captured, generation):
    run = captured(generation, "aborted")
    for text in (text_shown(run), text_shown(run.save("bug.zip"))):
        assert ("the tide turned" in text, "(running)" in text) == (True, False)


@both
def test_a_missing_run_is_named(captured, generation):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        captured(generation, "nowhere")


def test_a_task_that_several_actions_have_lists_them(captured):
    run = captured(1, "season-3")
    with pytest.raises(fnb.UnknownNameError, match=r"4 actions .* 'n2', 'n2\[0\]'"):
        run["fit"]
    with pytest.raises(KeyError, match="did you mean 'quota'"):
        run["qouta"]
    assert (run["harbour1.land"], "land" in run, "fit" in run) == (run["n0"], True, False)


def test_a_folder_that_stops_short_points_at_the_client(captured):
    text = text_shown(captured(1, "out-of-memory", "bucket"))
    assert "may have been killed" in text
    assert "A client can tell" in text


def test_logs_go_along_only_on_request(captured):
    run = captured(2, "season-3")
    assert "setting the quota" in Path(run["quota"].logs).read_text()
    assert "setting the quota" not in text_shown(run["quota"])
    assert run.save("plain")["quota"].logs is None
    files = filter(Path.is_file, Path("plain").rglob("*"))
    assert not any(b"setting the quota" in file.read_bytes() for file in files)
    assert "setting the quota" in Path(run.save("all.zip", logs=True)["quota"].logs).read_text()
    assert captured(2, "retried")["flaky"].attempts[0].logs is None
