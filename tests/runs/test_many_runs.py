"""The runs of one place as a mapping and a table, and a map's elements as a table."""

import contextlib
import os
import shutil

import pandas as pd
import pytest
from support.runs import flytekit_tasks
from support.views import ask

import flyte_nb as fnb

PREFIXES = {1: "s3://flyte1/metadata/propeller", 2: "s3://flyte2/fish/development"}


def listed(captured, generation, via):
    """The runs, and what a captured run's name is among them."""
    if via == "client":
        return fnb.open_runs("fish/development", remote=captured.remote(generation)), "{}".format
    return fnb.open_runs(PREFIXES[generation]), (
        "fish-development-{}" if generation == 1 else "{}"
    ).format


@pytest.mark.parametrize("generation", [1, 2])
@pytest.mark.parametrize("via", ["client", "bucket"])
def test_real_runs_are_listed_newest_first_with_their_last_good_one(captured, generation, via):
    runs, name = listed(captured, generation, via)
    assert not any(opened.is_read for opened in runs._opened.values())
    assert len(runs) == {1: 32, 2: 17}[generation]
    order = [list(runs).index(name(day)) for day in ("season-cached", "season-3")]
    assert order == sorted(order)
    assert runs[name("task-alone")].status == "failed"
    assert runs.last_good(runs[name("season-cached")]).name in (name("season-1"), name("season-2"))
    assert runs.last_good(name("task-alone")) is None


@pytest.mark.parametrize("generation", [1, 2])
def test_values_across_runs(captured, generation):
    runs = fnb.open_runs(None, remote=captured.remote(generation))
    table = runs.table("inputs.day", "quota.outputs.o0", "inputs.rates[0]")
    assert list(table.columns) == ["status", "inputs.day", "quota.outputs.o0", "inputs.rates[0]"]
    assert table.loc["season-1"].tolist() == ["succeeded", 1, 360, 0.5]
    assert table.loc["season-3", "quota.outputs.o0"] is pd.NA
    with pytest.raises(fnb.UnknownNameError, match=r"did you mean 'quota\.inputs\.slope'"):
        runs.table("quota.inputs.slop")
    with pytest.raises(fnb.UnknownNameError, match="actions have the task 'fit'"):
        runs.table("fit.inputs.rate")
    with pytest.raises(fnb.InvalidArgumentError, match="not a path such as"):
        runs.table("day")


def test_a_whole_bucket_lists_the_same_runs(captured):
    assert list(fnb.open_runs("s3://flyte2")) == list(fnb.open_runs(PREFIXES[2]))


def test_recordings_and_zips_in_a_folder_or_a_zip():
    for name, divisors in (("monday", [1]), ("other", None), ("tuesday", [2]), ("today", [0])):
        with contextlib.suppress(ZeroDivisionError), fnb.record(f"all/{name}"):
            flytekit_tasks.share(rows=1, divisors=divisors) if divisors else flytekit_tasks.rest()
    for runs in map(fnb.open_runs, ("all", shutil.make_archive("all", "zip", "all"))):
        assert list(runs) == ["today", "tuesday", "other", "monday"]
        assert runs.last_good("today") is runs["tuesday"]
        assert runs.last_good("tuesday") is runs["monday"]
        assert runs.table("outputs.o0[0]")["outputs.o0[0]"].dropna().tolist() == [3, 6]
    fnb.open_run("all/monday").save("bugs/one.zip")
    fnb.open_run("all/tuesday").save("bugs/two.zip")
    os.utime("bugs/two.zip", (0, 0))  # as a copy or a clone may leave it
    assert list(fnb.open_runs("bugs")) == ["two", "one"]
    assert fnb.open_runs("bugs").last_good("two").status == "succeeded"
    os.mkdir("empty")
    with pytest.raises(FileNotFoundError, match="holds no runs"):
        fnb.open_runs("empty")


@pytest.mark.parametrize(("generation", "name"), [(1, "n2"), (2, "sweep[*]")])
def test_a_map_is_a_table(captured, generation, name):
    run = captured(generation, "season-2")
    table = run[name].table().sort_values("inputs.rate")
    assert table["outputs.o0.slope"].tolist() == [15.0, 27.0, 60.0]
    assert set(table.index) == {element.name for element in run[name].children}
    with pytest.raises(fnb.InvalidArgumentError, match="only a map"):
        run["land"].table()


def test_a_failed_element_has_its_error(captured):
    row = captured(1, "mapped")["n0"].table().loc["n0[2]"]
    assert (row["status"], row["inputs.by"], pd.isna(row["outputs.o0"])) == ("failed", 0, True)
    assert row["error"].startswith("ZeroDivisionError")


def test_a_run_that_is_chosen_in_a_listing_finds_all_its_arrows(captured):
    runs, name = listed(captured, 1, "bucket")
    chosen = ask(fnb.explore(runs), "diagram", path=f"[{name('season-3')!r}]")
    alone = ask(fnb.explore(runs[name("season-3")]), "diagram", path="")
    assert [box["label"] for box in chosen["boxes"]] == [box["label"] for box in alone["boxes"]]
    # A bucket has no bindings, so the last step's NaN may be from either of the two before it.
    for diagram in (chosen, alone):
        links = [(link["source"], link["target"]) for link in diagram["links"]]
        assert links == [(0, 1), (1, 2), (2, 3), (2, 4), (3, 4)]
