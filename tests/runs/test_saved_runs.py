"""Runs that are saved with their data, as folders and zips."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from support.runs import flytekit_tasks
from support.runs.staging import names, statuses, values

import flyte_nb as fnb
from flyte_nb.wire.pb import Literal


def outline(run):
    return [
        (action.name, action.parent and action.parent.name, [a.status for a in action.attempts])
        for action in run.values()
    ]


def execution_with(**inputs):
    fnb.save("run/start-node/data/0/outputs.pb", {})
    fnb.save("run/n0/data/inputs.pb", inputs)
    return fnb.open_run("run")


@pytest.mark.parametrize("name", ["a7x9", "good", "nested", "maps", "killed"])
@pytest.mark.parametrize("destination", ["bug", "bug.zip"])
def test_a_saved_run_is_the_same_run(execution, name, destination):
    run = fnb.open_run(execution(name))
    run.save(destination)
    Path("elsewhere").mkdir()
    saved = fnb.open_run(shutil.move(destination, "elsewhere"))
    assert (saved.name, saved.status, outline(saved)) == (run.name, run.status, outline(run))
    assert names(saved.failed) == names(run.failed)
    assert [a.error for a in saved.values()] == [a.error for a in run.values()]
    assert not fnb.diff(run, saved)


def test_a_flyte_2_run_keeps_its_cause(flyte2_run):
    run = fnb.open_run(flyte2_run("r12"))
    saved = run.save("bug.zip")
    assert (outline(saved), names(saved.failed)) == (outline(run), names(run.failed))
    assert saved.inputs.value("divisors") == [1, 0, 3]


def test_the_data_comes_along_once_and_no_path_does(execution, flyte1_bucket):
    saved = fnb.open_run(execution("a7x9")).save("bug")
    files = [path for path in Path("bug").rglob("*") if path.is_file()]
    assert sum(path.read_bytes().startswith(b"PAR1") for path in files) == 1
    assert not any(os.fsencode(flyte1_bucket / "raw") in path.read_bytes() for path in files)
    assert fnb.call(flytekit_tasks.split, saved["n1[2]"], overrides={"divisor": 2}) == 18
    assert "a fine catch" in Path(saved["n0"].report).read_text()


def test_each_file_of_a_saved_run_opens_on_its_own():
    execution_with(table=pd.DataFrame({"x": [1, 2]})).save("bug")
    shutil.rmtree("flyte_data")
    [inputs] = [found for found in map(fnb.load, Path("bug").glob("*/*-inputs.pb")) if found]
    assert inputs.value("table", pd.DataFrame).x.tolist() == [1, 2]


def test_files_inside_records_and_folders_come_along():
    Path("tree/empty").mkdir(parents=True)
    Path("tree/a.txt").write_text("tide")
    execution_with(both={"file": fnb.File("tree/a.txt"), "n": 1}, tree=Path("tree")).save("bug.zip")
    for folder in ("tree", "run", "flyte_data"):
        shutil.rmtree(folder)
    inputs = fnb.open_run("bug.zip")["n0"].inputs
    assert Path(inputs.value("both.file")).read_text() == "tide"
    assert sorted(os.listdir(inputs.value("tree"))) == ["a.txt", "empty"]


def test_what_cannot_be_read_is_left_out_with_a_warning():
    gone, table = Literal(), Literal()
    gone.scalar.blob.uri = os.path.abspath("gone.txt")
    table.scalar.structured_dataset.uri = "bq://project:set.table"
    run = execution_with(gone=gone, table=table, n=1)
    with pytest.warns(fnb.LossyConversionWarning, match=r"n0: The data of inputs\.gone.*1 more"):
        saved = run.save("bug.zip")
    assert (saved["n0"].inputs.value("n"), saved["n0"].inputs["table"]) == (1, table)
    assert "stays in its warehouse" in saved["n0"].notes[1]


def test_saving_replaces_an_earlier_run_and_nothing_else(execution):
    Path("bug").mkdir()
    Path("bug/notes.txt").write_text("mine")
    fnb.open_run(execution("a7x9")).save("bug")
    saved = fnb.open_run(execution("good")).save("bug")
    assert saved.save("bug").status == fnb.open_run("bug").status == "succeeded"
    assert (len(os.listdir("bug")), Path("bug/notes.txt").read_text()) == (3, "mine")
    with pytest.raises(fnb.InvalidArgumentError, match="is a file"):
        saved.save("bug/notes.txt")


def test_a_destination_that_cannot_be_meant_is_refused(execution):
    run = fnb.open_run(folder := execution("a7x9"))
    with pytest.raises(fnb.InvalidArgumentError, match=r"a folder or a \.zip"):
        run.save("bug.tar.gz")
    with pytest.raises(fnb.InvalidArgumentError, match="a copy would hide"):
        run.save(folder)
    with pytest.raises(fnb.InvalidArgumentError, match="a copy would hide"), fnb.record(folder):
        pass
    with pytest.raises(fnb.InvalidArgumentError, match=r"run\.save keeps it all"):
        fnb.save("bug.zip", run)
    assert os.listdir() == ["runs"]


@pytest.mark.parametrize("name", ["bug", "bug.zip"])
def test_a_run_is_saved_to_a_bucket(execution, bucket, name):
    run = fnb.open_run(execution("nested"))
    run.save(f"{bucket}/{name}")
    saved = fnb.open_run(f"{bucket}/{name}")
    assert statuses(saved) == statuses(run)
    assert Path(saved["n0/n1"].inputs.value("file")).read_text() == "perch"


def test_a_colleagues_own_zip_of_an_execution_opens(execution):
    folder = execution("a7x9")
    shutil.make_archive("theirs", "zip", folder.parent)
    with zipfile.ZipFile("theirs.zip", "a") as archive:
        archive.writestr("__MACOSX/a7x9/._n0", b"")
    assert values(fnb.open_run("theirs.zip").inputs)["rows"] == 3


def test_a_zip_with_windows_separators_is_recognised(execution):
    folder = execution("a7x9")
    with zipfile.ZipFile("theirs.zip", "w") as archive:
        for file in folder.rglob("*.pb"):
            member = zipfile.ZipInfo("\\".join(file.relative_to(folder).parts))
            member.create_system = 0
            archive.writestr(member, file.read_bytes())
    assert fnb.explore("theirs.zip").value().status == "failed"


def test_a_zip_of_several_runs_opens_each_by_its_path(execution):
    execution("good")
    shutil.make_archive("both", "zip", execution("a7x9").parent)
    with pytest.raises(fnb.InvalidArgumentError, match=r"as in both\.zip/a7x9:\n  a7x9\n  good"):
        fnb.open_run("both.zip")
    assert fnb.open_run("both.zip/good").status == "succeeded"
    with pytest.raises(FileNotFoundError, match=r"inside the run .*both\.zip/good$"):
        fnb.open_run("both.zip/good/n0")
    with pytest.raises(FileNotFoundError, match=r"both\.zip has no folder best"):
        fnb.open_run("both.zip/best")


@pytest.mark.parametrize("member", ["../out.txt", "a/../../out.txt", "..\\out.txt", "C:/out.txt"])
def test_a_member_cannot_land_outside_its_folder(member):
    with zipfile.ZipFile("odd.zip", "w") as archive:
        archive.writestr(member, "x")
    with pytest.raises(fnb.UnreadableDataError, match="leads outside its folder"):
        fnb.open_run("odd.zip")


def test_a_zips_size_is_bounded_but_our_own_always_open(monkeypatch):
    monkeypatch.setattr("flyte_nb.runs.archives._FREE_BYTES", 1000)
    Path("zeros").write_bytes(bytes(2**21))
    with zipfile.ZipFile("large.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("zeros")
    with pytest.raises(fnb.UnreadableDataError, match="would unpack to 2,097,152 bytes"):
        fnb.open_run("large.zip")
    saved = execution_with(file=Path("zeros")).save("ours.zip")
    assert os.path.getsize(saved["n0"].inputs.value("file")) == 2**21


def test_damage_is_named(execution):
    run = fnb.open_run(execution("a7x9"))
    run.save("bug.zip")
    Path("cut.zip").write_bytes(Path("bug.zip").read_bytes()[:2000])
    with pytest.raises(fnb.UnreadableDataError, match="cut short"):
        fnb.open_run("cut.zip")
    run.save("bug")
    index = Path("bug/flyte_run.jsonl")
    header, *lines = index.read_text().splitlines()
    index.write_text("\r\n".join([header, *lines[:-1], lines[-1][:30]]))
    assert fnb.open_run("bug").failed[0].name == "n1[2]"
    assert "1 of the lines" in fnb.open_run("bug")._repr_mimebundle_()["text/plain"]
    for change, message in (({"flyte_nb_run": 2}, "upgrade"), ({"files": ".."}, "is damaged")):
        index.write_text(json.dumps(json.loads(header) | change))
        with pytest.raises(fnb.UnreadableDataError, match=message):
            fnb.open_run("bug")
