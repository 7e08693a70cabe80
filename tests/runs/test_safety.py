"""A run stays what it was, passes on only what was meant, and is cheap to refuse."""

import builtins
import contextlib
import itertools
import json
import os
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from flytekit import FlyteFile, task
from support.runs import flyte_tasks, flytekit_tasks
from support.runs.staging import values
from support.views import text_shown

import flyte_nb as fnb
from flyte_nb.wire.pb import Literal

SECRET = "hunter2"


def one_task(root, n=1, output=1):
    fnb.save(f"{root}/start-node/data/0/outputs.pb", {"n": n})
    fnb.save(f"{root}/n0/data/inputs.pb", {"n": n, "given": output})
    for node in ("n0", "end-node"):
        fnb.save(f"{root}/{node}/data/0/outputs.pb", {"o0": output})
    return fnb.open_run(root)


def with_file(root, text):
    Path("note.txt").write_text(text)
    return one_task(root, output=Path("note.txt"))


def note_in(place):
    return Path(fnb.open_run(place).outputs.value("o0")).read_text()


def holds_the_secret(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return any(SECRET.encode() in file.read_bytes() for file in files)


@pytest.fixture
def private():
    """A Literal that names a file which its run has no business with."""
    Path("private").mkdir()
    Path("private/credentials").write_text(SECRET)
    return Literal(scalar={"blob": {"uri": os.path.abspath("private/credentials")}})


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("destination", ["kept", "kept.zip"])
def test_a_save_that_ends_at_any_write_leaves_one_whole_run(monkeypatch, destination, fault):
    old, new = with_file("a", "old"), with_file("b", "new")

    def failing(original, countdown):
        def write(path, *args, **kwargs):
            result = original(path, *args, **kwargs)
            is_write = original is os.replace or "w" in str(args[:1])
            if is_write and next(countdown) == 0:
                raise fault
            return result

        return write

    for writes in itertools.count():
        old.save(destination)
        countdown = itertools.count(writes, -1)
        with monkeypatch.context() as patch, contextlib.suppress(fault):
            patch.setattr(builtins, "open", failing(builtins.open, countdown))
            patch.setattr(os, "replace", failing(os.replace, countdown))
            new.save(destination)
            assert next(countdown) >= 0, "a write failed, and the save did not"
            break
        assert note_in(destination) in ("old", "new")
        assert destination.endswith(".zip") or len(os.listdir(destination)) == 2
    assert (writes > 5, note_in(destination)) == (True, "new")


@pytest.mark.parametrize("destination", ["kept", "kept.zip"])
def test_a_run_is_tied_to_the_version_that_it_opened(destination):
    first = one_task("a", n=1).save(destination)
    second = one_task("b", n=2).save(destination)
    assert fnb.diff(first, second)
    with (
        contextlib.nullcontext() if ".zip" in destination else pytest.raises(OSError, match="gone")
    ):
        assert first.inputs.value("n") == 1


@pytest.mark.parametrize("destination", ["kept", "kept.zip"])
def test_a_save_that_can_read_less_replaces_nothing(destination):
    run = with_file("a", "whole")
    run.save(destination)
    shutil.rmtree("flyte_data")
    with pytest.raises(fnb.StorageError, match="not replaced by one that lacks"):
        run.save(destination)
    assert note_in(destination) == "whole"
    for _ in range(2):  # one that lacks no more may be replaced
        with pytest.warns(fnb.LossyConversionWarning, match="was not kept"):
            run.save(f"other-{destination}")


def test_a_zip_that_holds_anything_else_is_not_replaced():
    one_task("runs/a"), one_task("runs/b")
    shutil.make_archive("runs", "zip", "runs")
    with pytest.raises(fnb.InvalidArgumentError, match="not replaced"):
        fnb.open_run("runs.zip/a").save("runs.zip")
    assert fnb.open_run("runs.zip/b").status == "succeeded"


def test_an_index_that_was_cut_at_a_lines_end_is_refused():
    one_task("a").save("kept")
    index = Path("kept/flyte_run.jsonl")
    index.write_text(index.read_text().rsplit("\n", 2)[0])
    with pytest.raises(fnb.UnreadableDataError, match="cut short, after 1 of 2 lines"):
        fnb.open_run("kept")


def test_writing_to_a_handle_leaves_a_saved_run_alone():
    saved = with_file("a", "whole").save("kept")
    Path(saved.outputs.value("o0")).write_text("by its path")
    with (handle := fnb.from_literal(saved.outputs["o0"])).open("w") as stream:
        stream.write("by a stream")
    assert (note_in("kept"), Path(handle).read_text()) == ("whole", "by a stream")


def test_a_block_that_is_cut_short_keeps_the_earlier_run():
    one_task("a", n=7).save("kept")
    with contextlib.suppress(NameError), fnb.record("kept"):
        raise NameError
    with (  # noqa: PT031
        pytest.warns(fnb.LossyConversionWarning, match="keeps its earlier run"),
        contextlib.suppress(NameError),
        fnb.record("kept") as run,
    ):
        flytekit_tasks.invert(x=2)
        raise NameError
    assert (values(fnb.open_run("kept").inputs), len(os.listdir("kept"))) == ({"n": 7}, 2)
    assert values(run.outputs) == {"o0": 0.5}


def test_two_recordings_in_one_folder_do_not_mix_and_one_opens_while_it_lasts():
    with fnb.record("rec") as outer:
        flytekit_tasks.invert(x=1)
        assert len(fnb.open_run("rec")) == 1
        with fnb.record("rec"):
            flytekit_tasks.invert(x=2)
        assert values(fnb.open_run("rec").inputs) == {"x": 2}
    assert [action.inputs.value("x") for action in outer.values()] == [1, 2]
    assert (len(fnb.open_run("rec")), len(os.listdir("rec"))) == (2, 2)


@dataclass
class Job:
    data: FlyteFile


@dataclass
class Label:
    path: str


@task
def count(job: Job, label: Label) -> int:
    print(SECRET)
    return len(Path(job.data).read_text() + label.path)


def test_a_recording_keeps_a_records_relative_file_and_what_was_printed():
    Path("train.csv").write_text("abc"), Path("x").touch()
    with fnb.record() as run:
        count(job=Job(FlyteFile("train.csv")), label=Label("x"))
    assert Path(run["n0"].logs).read_text() == f"{SECRET}\n"
    saved = run.save("kept")
    os.remove("train.csv")
    assert not holds_the_secret("kept")
    assert (fnb.call(count, saved["n0"]), saved._tree.record.versions["pandas"]) == (
        4,
        pd.__version__,
    )


def test_custom_context_is_shown_and_is_not_passed_on(run_locally):
    with fnb.record() as run:
        run_locally(flyte_tasks.invert, 2, custom_context={"port": "Vik", "token": SECRET})
    assert "port=Vik" in text_shown(run)
    assert "token=…" in text_shown(run.inputs)
    run.save("kept")
    assert not holds_the_secret("kept")


@pytest.mark.parametrize("form", ["folder", "zip", "link", "dot", "bucket"])
def test_a_run_reaches_no_private_file_until_it_is_named(private, form, request):
    if form == "dot":
        private = Literal(
            scalar={"blob": {"uri": ".", "metadata": {"type": {"dimensionality": 1}}}}
        )
    elif form == "link":
        os.makedirs("theirs"), os.symlink(private.scalar.blob.uri, "theirs/innocent")
        private.scalar.blob.uri = os.path.abspath("theirs/innocent")
    run = one_task("theirs", output=private)
    if form == "zip":
        run = fnb.open_run(shutil.make_archive("theirs", "zip", "theirs"))
    elif form == "bucket":
        request.getfixturevalue("s3").put("theirs", uri := request.getfixturevalue("bucket"), True)
        run = fnb.open_run(uri)
    assert "explore with fetch=True" in text_shown(run["n0"])
    assert SECRET not in text_shown(run["n0"]) + text_shown(run.outputs)
    other = one_task(
        "mine", output=Path("private") if form == "dot" else Path("private/credentials")
    )
    assert {change.kind for change in fnb.diff(run, other).changes} == {"not compared"}
    with pytest.raises(fnb.StorageError, match="given: "):
        fnb.call(lambda n, given: n, run["n0"])
    with pytest.warns(fnb.LossyConversionWarning, match="name it with include="):
        run.save("passed/on")
    assert not holds_the_secret("passed")
    assert not fnb.diff(run, run, fetch=True)
    assert fnb.call(lambda n, given: n, run["n0"], overrides={"given": 2}) == 1
    assert fnb.call(lambda n, given: n, run["n0"], include=["."]) == 1
    run.save("whole", include=["."])
    assert holds_the_secret("whole")


def test_a_loaded_file_copies_no_private_file_until_it_is_named(private):
    fnb.save("theirs.pb", {"x": private})
    assert SECRET not in text_shown(fnb.load("theirs.pb"))
    with pytest.warns(fnb.LossyConversionWarning, match="x .*out of these Literals' reach"):
        fnb.save("out/on.pb", fnb.load("theirs.pb"), copy_data=True)
    assert not holds_the_secret("out")
    fnb.save("out/on.pb", fnb.load("theirs.pb"), copy_data=True, include="private")
    assert holds_the_secret("out")


def test_saving_again_takes_away_the_data_that_no_file_names():
    def save(name, text):
        Path("note.txt").write_text(text)
        return fnb.save(f"out/{name}", {"note": Path("note.txt")}, copy_data=True)

    save("inputs.pb", SECRET), save("inputs.json", "other form"), save("inputs.pb", "copied")
    shutil.copy("out/inputs.pb", "out/backup.pb")
    save("inputs.pb", "last")
    assert not holds_the_secret("out")
    kept = [
        Path(fnb.load(file).value("note")).read_text() for file in sorted(Path("out").glob("*.*"))
    ]
    assert kept == ["copied", "other form", "last"]


@pytest.mark.parametrize(
    ("name", "content", "plain"),
    [("model.py", "print(1)\n", False), ("notes.py", "# to do\n", False), ("a.json", "[1]", True)],
)
def test_only_a_literal_file_is_replaced(name, content, plain):
    Path(name).write_text(content)
    with pytest.raises(fnb.InvalidArgumentError, match="holds no Literals"):
        fnb.save(name, {"a": 1}, plain=plain)
    assert Path(name).read_text() == content


def test_a_huge_number_makes_no_actions():
    fnb.save("run/n0/data/inputs.pb", {})
    fnb.save("run/n0/data/0/199999/0/outputs.pb", {})
    assert list(fnb.open_run("run")) == ["n0", "n0[199999]"]
    fnb.save("run/n0/data/inputs.pb", {"x": [0] * 200_000})
    run = fnb.open_run("run")
    assert (len(run), "199,999 elements that left no files" in run["n0"].notes[0]) == (2, True)


def test_nesting_past_the_limit_is_refused():
    fnb.save("run/n0/data/inputs.pb", {})
    fnb.save(f"run/n0/data/{'0/n0/' * 60}inputs.pb", {})
    with pytest.raises(fnb.UnreadableDataError, match="levels deep"):
        fnb.open_run("run")
    header = {"flyte_nb_run": 1, "name": "deep", "files": "files-00000000"}
    for parents, message in ((range(-1, 150), "levels deep"), ([1, 0], "damaged")):
        lines = [{"id": n, "name": f"n{n}", "parent": parent} for n, parent in enumerate(parents)]
        Path("flyte_run.jsonl").write_text("\n".join(map(json.dumps, [header, *lines])))
        with pytest.raises(fnb.UnreadableDataError, match=message):
            fnb.open_run(".")


def test_a_zip_that_cannot_be_unpacked_in_steps_is_refused():
    with zipfile.ZipFile("run.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("n0/data/inputs.pb", b"")
    with pytest.raises(fnb.UnreadableDataError, match="unzip it and open the folder"):
        fnb.open_run("run.zip")
