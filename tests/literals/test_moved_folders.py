"""A folder that was saved with its data reads wherever it goes."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import msgpack
import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.storage import store, transfer
from flyte_nb.tree.relocation import references_in
from flyte_nb.wire.pb import Literal

FRAME = pd.DataFrame({"kg": [3, 5]})


@dataclass
class Job:
    notes: fnb.File
    parts: list[pd.DataFrame]


def task(frame: pd.DataFrame, job: Job, folder: fnb.Dir, large: list[pd.DataFrame]):
    texts = [Path(job.notes).read_text(), Path(folder, "notes.txt").read_text()]
    return [table.kg.sum() for table in (frame, job.parts[0], large[0])], texts


def saved(name="inputs.pb"):
    Path("work").mkdir()
    Path("work/notes.txt").write_text("tide")
    Path("large.pb").write_bytes(fnb.to_literal([FRAME]).SerializeToString())
    values = {
        "frame": FRAME,
        "job": Job(fnb.File("work/notes.txt"), [FRAME]),
        "folder": fnb.Dir("work"),
        "large": Literal(offloaded_metadata={"uri": str(Path("large.pb").absolute())}),
    }
    fnb.save(f"run/{name}", values, copy_data=True)
    for leftover in ("work", "flyte_data"):
        shutil.rmtree(leftover)


def renamed(request):
    Path("far").mkdir()
    return str(Path("run").rename("far/sent"))


def zipped(request):
    shutil.unpack_archive(shutil.make_archive("run", "zip", "run"), "unzipped (1)")
    shutil.rmtree("run")
    return "unzipped (1)"


def uploaded(request):
    transfer.copy_tree("run", uri := f"{request.getfixturevalue('bucket')}/shared")
    shutil.rmtree("run")
    return uri


@pytest.mark.parametrize("name", ["inputs.pb", "try.2.yaml"])
@pytest.mark.parametrize("move", [renamed, zipped, uploaded])
def test_everything_reads_after_a_move(move, name, request):
    saved(name)
    file = f"{move(request)}/{name}"
    assert fnb.call(task, file) == ([8, 8, 8], ["tide", "tide"])
    assert not fnb.diff(file, file)
    explorer = fnb.explore(file)
    explorer.selected = "job.parts[0]"
    assert explorer.value().equals(FRAME)


def test_a_copy_reads_its_own_data():
    saved()
    shutil.copytree("run", "copy")
    for notes in Path("copy").rglob("notes.txt"):
        notes.write_text("ebb")
    assert fnb.call(task, "copy/inputs.pb")[1] == ["ebb", "ebb"]
    assert fnb.call(task, "run/inputs.pb")[1] == ["tide", "tide"]
    assert {change.path for change in fnb.diff("run/inputs.pb", "copy/inputs.pb").changes} == {
        "job.notes",
        "folder['notes.txt']",
    }


def test_a_file_that_went_alone_reads_the_original_data():
    saved()
    assert fnb.call(task, shutil.copy("run/inputs.pb", "alone.pb"))[0] == [8, 8, 8]


def test_the_stored_uris_are_absolute_for_the_sdks():
    saved()
    as_written = fnb.load(Path("run/inputs.pb").read_bytes())
    uris = [found.uri for literal in as_written.values() for found, _ in references_in(literal)]
    assert len(uris) == 5
    assert all(Path(uri).is_absolute() and store.exists(uri) for uri in uris)


def test_a_moved_folder_can_be_saved_again_in_place(request):
    saved()
    file = f"{renamed(request)}/inputs.pb"
    fnb.save(file, fnb.load(file), copy_data=True)
    assert fnb.call(task, Path(Path("far").rename("further"), "sent/inputs.pb"))[0] == [8, 8, 8]


@pytest.mark.parametrize(
    "extra", [{"name": "trial"}, {"format": "bin", "name": "best"}, {"metadata": "by hand"}]
)
def test_a_record_with_a_path_field_is_not_taken_for_a_file(extra):
    Path("weights.bin").write_text("w")
    record = {"path": str(Path("weights.bin").absolute()), **extra}
    binary = {"value": msgpack.packb({"inner": record, **record}), "tag": "msgpack"}
    values = {"theirs": Literal(scalar={"binary": binary}), "ours": {"n": 1, "inner": record}}
    literals = fnb.save("out/inputs.pb", values, copy_data=True)
    assert literals.value("theirs") == {"inner": record, **record}
    assert literals.value("ours.inner") == record
