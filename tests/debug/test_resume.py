import datetime as dt
import functools
import shutil
from pathlib import Path

import flytekit
import fsspec
import pandas as pd
import pytest
from support.runs import counted1, counted2

import flyte_nb as fnb
from flyte_nb.runs.recording import flytekit_hooks
from flyte_nb.tree.relocation import relocate


@pytest.fixture
def failed(sdk, recorded):
    """`share` has failed on its second part, and the fault has been mended since."""
    sdk.broken.add(2)
    run = recorded(sdk.share, "run", rows=3, bys=[1, 2, 3])
    sdk.broken.clear()
    return run


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def reused(run):
    return sorted(a.task.rpartition(".")[2] for a in run.values() if a.reused)


@pytest.mark.parametrize("source", ["recording", "folder", "zip"])
def test_only_what_did_not_succeed_runs(sdk, failed, source):
    opened = {
        "recording": lambda: failed,
        "folder": lambda: fnb.open_run("run"),
        "zip": lambda: failed.save("run.zip") and fnb.open_run("run.zip"),
    }
    again = fnb.resume(sdk.share, opened[source]())
    assert sdk.ran == ["split 2", "split 3", "total"]
    assert (again.status, again.outputs.value("o0")) == ("succeeded", 66)
    assert reused(again) == ["land", "split"]
    assert "succeeded (reused)" in again._repr_mimebundle_()["text/plain"]


def test_reused_data_is_referred_to_and_can_be_saved(sdk, failed):
    again = fnb.resume(sdk.share, failed, folder="again")
    assert again["land"].outputs["o0"] == failed["land"].outputs["o0"]
    assert not fnb.diff(again["land"], failed["land"])
    again.save("again.zip")
    shutil.rmtree("run")
    assert len(fnb.open_run("again.zip")["land"].outputs.value("o0", pd.DataFrame)) == 3


def test_data_that_no_task_needs_is_not_read(recorded):
    run = recorded(counted1.share, "run", rows=3, bys=[1, 2])
    shutil.rmtree(next(Path("run").glob("files-*/run_data")))
    again = fnb.resume(counted1.share, run, redo="total", folder="again")
    assert (again.status, counted1.ran) == ("succeeded", ["total"])
    assert reused(again) == ["land", "split", "split", "split"]
    assert not list(Path("again").rglob("run_data"))


def test_a_task_cannot_change_the_earlier_run(sdk, recorded):
    sdk.broken.add("scribble")
    run = recorded(sdk.noted, "run", text="ebb")
    sdk.broken.clear()
    before = contents("run")
    assert [fnb.resume(sdk.noted, run).outputs.value("o0") for _ in "12"] == ["ebb!", "ebb!"]
    assert contents("run") == before
    assert "write" not in sdk.ran


def test_a_failure_comes_back_as_a_run_that_can_be_resumed(sdk, failed):
    sdk.broken.add(3)
    again = fnb.resume(sdk.share, failed)
    assert (again.status, again.failed[0].inputs.value("by")) == ("failed", 3)
    sdk.broken.clear(), sdk.ran.clear()
    assert fnb.resume(sdk.share, again).outputs.value("o0") == 66
    assert sdk.ran == ["split 3", "total"]


def test_a_redone_task_with_an_equal_result_leaves_later_ones_reused(sdk, recorded):
    run = recorded(sdk.share, rows=3, bys=[1, 2])
    for redo in ([sdk.land], sdk.land, "land", [sdk.land.name], [run["land"].name], run["land"]):
        assert fnb.resume(sdk.share, run, redo=redo).outputs.value("o0") == 54
    assert sdk.ran == ["land"] * 6


def test_overrides_rerun_what_they_affect(sdk, recorded):
    run = recorded(sdk.share, rows=3, bys=[1, 2])
    assert fnb.resume(sdk.share, run, overrides={"bys[0]": 4}).outputs.value("o0") == 27
    assert sdk.ran == ["split 4", "total"]
    assert fnb.resume(sdk.share, run, overrides={"rows": 1}).outputs.value("o0") == 18
    assert sdk.ran[2:] == ["land", "split 1", "split 2", "total"]


def test_a_changed_source_is_redone_unasked(sdk, as_task, recorded, monkeypatch):
    run = recorded(sdk.nested, x=2)

    def double(x: int) -> int:
        return 3 * x

    monkeypatch.setattr(sdk, "double", as_task(double))
    again = fnb.resume(sdk.nested, run)
    assert (again.outputs.value("o0"), reused(again)) == (6, [])


def test_a_task_in_redo_takes_the_place_of_its_namesake(sdk, as_task, failed):
    def split(fish: pd.DataFrame, by: int) -> int:
        return by

    again = fnb.resume(sdk.share, failed, redo=[as_task(split)])
    assert (again.outputs.value("o0"), sdk.ran) == (6, ["total"])


def test_a_parent_is_reused_only_with_all_that_it_called(sdk, recorded):
    again = fnb.resume(sdk.nested, recorded(sdk.nested, x=2))
    assert (sdk.ran, reused(again)) == ([], ["check", "double", "middle"])
    assert again["double"].parent is again["middle"]
    fnb.resume(sdk.nested, again, redo=["double"])
    assert sdk.ran == ["middle", "double 2"]


def test_the_local_cache_is_neither_read_nor_filled(sdk, recorded, monkeypatch):
    run = recorded(sdk.nested, x=2)
    monkeypatch.delenv("FLYTE_LOCAL_CACHE_ENABLED")
    for _ in "12":
        fnb.resume(sdk.nested, run, redo=["double"])
    assert sdk.ran.count("double 2") == 2


def test_calls_with_equal_inputs_each_get_their_own_result(sdk, recorded):
    run = recorded(sdk.rolled)
    assert fnb.resume(sdk.rolled, run, redo="total").outputs.value("o0") == 1 + 3
    assert sdk.ran == ["total"]


def test_tolerated_failures_run_again(sdk, recorded):
    sdk.broken.update({2, 4})
    run = recorded(sdk.tolerant, xs=[1, 2, 3, 4])
    sdk.broken.remove(2)
    again = fnb.resume(sdk.tolerant, run)
    assert again.outputs.value("o0", list[int | None]) == [1, 2, 3, None]
    assert sorted(sdk.ran) == ["check 2", "check 4"]
    assert [change.path for change in fnb.diff(run.outputs, again.outputs).changes] == ["o0[1]"]


def test_a_branch_resumes(recorded):
    counted1.broken.add(4)
    run = recorded(counted1.branched, x=2)
    counted1.broken.clear()
    assert fnb.resume(counted1.branched, run).outputs.value("o0") == 4
    assert counted1.ran == ["check 4"]


@flytekit.workflow
def asking() -> int:
    return counted1.check(x=flytekit.wait_for_input("x", dt.timedelta(hours=1), int))


def test_a_signal_is_not_asked_for_again(recorded, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("click.termui.visible_prompt_func", lambda _: "7")
        run = recorded(asking)
    assert fnb.resume(asking, run, redo="check").outputs.value("o0") == 7


def test_new_files_are_matched_by_their_content_in_any_order(recorded):
    texts = ["a" * n for n in range(1, 7)]
    run = recorded(counted2.lengths, texts=texts)
    again = fnb.resume(
        counted2.lengths, run, redo="write", overrides={"texts": ["b", *texts[::-1]]}
    )
    assert again.outputs.value("o0") == [1, 6, 5, 4, 3, 2, 1]
    assert counted2.ran.count("read") == 1


def test_a_trace_is_reused(recorded):
    run = recorded(counted2.traced, x=1)
    again = fnb.resume(counted2.traced, run, redo="check")
    assert (counted2.ran, again["sound"].reused) == (["check 0"], True)
    assert again["sound"].outputs.value("o0") == 0
    fnb.resume(counted2.traced, run, redo=[counted2.sound])
    assert counted2.ran[1:] == ["sound 1"]


def test_a_trace_that_yields_gives_its_items_once(recorded):
    assert fnb.resume(counted2.streamed, recorded(counted2.streamed, x=2)).outputs.value("o0") == [
        0,
        1,
    ]


def test_another_custom_context_is_another_input(recorded):
    run = recorded(counted2.sets_scale, scale="3")
    assert fnb.resume(counted2.sets_scale, run)["scaled"].reused
    assert fnb.resume(counted2.sets_scale, run, overrides={"scale": "5"}).outputs.value("o0") == 10


def test_mistakes_are_told_before_anything_runs(sdk, failed):
    other = counted2 if sdk is counted1 else counted1
    resume = functools.partial(fnb.resume, sdk.share, failed)
    before = contents("run")
    for mistake, message in [
        (lambda: resume(redo=["lnad"]), "did you mean 'land'"),
        (lambda: resume(redo=[sdk.roll]), "no task 'roll'"),
        (lambda: resume(redo=[len]), "or names in redo"),
        (lambda: resume(overrides={"rwos": 1}), "did you mean 'rows'"),
        (lambda: resume(folder="run"), "overlaps the run"),
        (lambda: resume(folder="run/again"), "overlaps the run"),
        (lambda: resume(folder="memory://again"), "only locally"),
        (lambda: fnb.resume(other.share, failed), "was made by"),
        (lambda: fnb.resume(len, failed), "a workflow or a task"),
        (lambda: fnb.resume(sdk.share, "run"), "a Run"),
    ]:
        with pytest.raises(fnb.FlyteNbError, match=message):
            mistake()
    assert (sdk.ran, contents("run")) == ([], before)


def test_it_writes_only_locally(sdk, failed):
    fnb.configure(raw_data_prefix="memory://untouched")
    assert fnb.resume(sdk.share, failed, redo="land").status == "succeeded"
    assert not fsspec.filesystem("memory").exists("/untouched")


def test_data_out_of_reach_is_not_handed_to_a_task(recorded):
    Path("secret.txt").write_text("ebb")
    recorded(counted1.noted, "run", text="ebb")
    outputs = next(
        p for p in Path("run").glob("files-*/*-outputs.pb") if b"note.txt" in p.read_bytes()
    )
    literal = fnb.load(outputs)["o0"]
    relocate(literal, lambda *_: str(Path("secret.txt").absolute()))
    fnb.save(outputs, {"o0": literal})
    run = fnb.open_run("run")
    with pytest.raises(fnb.NotFetchedError, match=r"secret\.txt"):
        fnb.resume(counted1.noted, run, redo="scribble", folder="again")
    assert counted1.ran == []
    assert not list(Path("again").rglob("secret.txt"))
    again = fnb.resume(counted1.noted, run, redo="scribble", include=["secret.txt"])
    assert again.outputs.value("o0") == "ebb!"


def test_a_version_without_a_hook_is_refused(recorded, monkeypatch):
    run = recorded(counted1.nested, x=2)
    monkeypatch.setitem(flytekit_hooks.HOOKS, "flytekit.core.base_task:Task.gone", len)
    with pytest.raises(fnb.FlyteNbError, match=r"has no flytekit\.core\.base_task:Task\.gone"):
        fnb.resume(counted1.nested, run)
