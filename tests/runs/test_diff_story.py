"""A diff of runs matches their actions, tells each change once, and fits a screen."""

import collections
import contextlib
import functools
import shutil
import uuid
from pathlib import Path

import pandas as pd
import pytest
from flytekit import map_task, task, workflow
from support.views import ask

import flyte_nb as fnb
from flyte_nb.compare.run_matching import match_actions
from flyte_nb.storage import transfer
from flyte_nb.terminal.main import main

WORLD = {"kg": 1.0}


def recorded(entity, **inputs):
    with fnb.record() as run, contextlib.suppress(ZeroDivisionError):
        entity(**inputs)
    return run


def changes(report):
    return [(change.path, change.kind) for change in report.changes]


@task
def land() -> pd.DataFrame:
    return pd.DataFrame({"id": [7, 8], "kg": [1.0, WORLD["kg"]]})


@task
def clean(fish: pd.DataFrame) -> pd.DataFrame:
    return fish.assign(kg=fish.kg * 2)


@task
def fit(fish: pd.DataFrame, rate: int) -> float:
    return float(fish.kg.sum() * rate) if rate > 2 else 0.0


@task
def score(fits: list[float]) -> tuple[list[float], float]:
    return [each + 1 for each in fits], sum(fits)


@workflow
def pipeline(rates: list[int]) -> tuple[list[float], float]:
    return score(fits=map_task(functools.partial(fit, fish=clean(fish=land())))(rate=rates))


def test_one_changed_cell_is_told_once_and_the_final_metric_shows(monkeypatch):
    before = recorded(pipeline, rates=list(range(30)))
    monkeypatch.setitem(WORLD, "kg", 1.5)
    report = fnb.diff(
        before, recorded(pipeline, rates=list(range(30))), key={"land.outputs.o0": "id"}
    )
    assert (report.parting, report.given) == ("n0", [])
    assert not [path for path, _ in changes(report) if "inputs" in path or path.startswith("n2.")]
    assert report.returned[-1].path == "outputs.o1"
    text = repr(report)
    story = [
        "The runs first part at land (n0)",
        "The runs' inputs are equal",
        "First difference: land (n0), on equal inputs; its code is the same",
        "8   1.0 → 1.5",
        "27 of 30 elements differ",
        "The runs' results",
        "1728.0",
    ]
    assert sorted(story, key=text.rindex) == story
    assert len(text.splitlines()) < 32
    assert f"<details><summary>All {len(report.changes)} differences" in report._repr_html_()
    explorer = fnb.explore(report)
    assert ask(explorer, "rows")["total"] == len(report.changes) + len(report.returned)
    assert ask(explorer, "rows", path="['n0.outputs.o0'].changed")["rows"] == [["8", "1.0", "1.5"]]


@task
def increment(n: int) -> int:
    return n + 1


@task
def twice(n: int) -> int:
    return n * 2


@task
def check(n: int) -> int:
    return n


@task
def subtract(a: int, b: int) -> int:
    return a - b


@workflow
def plain(x: int, y: int) -> int:
    return subtract(a=twice(n=increment(n=x)), b=twice(n=y))


@workflow
def checked(x: int, y: int) -> int:
    return subtract(a=twice(n=increment(n=check(n=x))), b=twice(n=y))


@workflow
def reordered(x: int, y: int) -> int:
    b = twice(n=y)
    return subtract(a=twice(n=increment(n=x)), b=b)


@workflow
def with_a_map(x: int, y: int) -> int:
    map_task(check)(n=[1, 2, 3])
    return subtract(a=twice(n=increment(n=x)), b=twice(n=y))


@pytest.mark.parametrize("longer", [checked, with_a_map])
def test_an_inserted_step_is_one_change(longer):
    a, b = recorded(plain, x=1, y=5), recorded(longer, x=1, y=5)
    assert changes(fnb.diff(a, b)) == [("n0", "added")]
    assert changes(fnb.diff(b, a)) == [("n0", "removed")]
    assert "check (n0), which only the second run has" in repr(fnb.diff(a, b))


def test_calls_of_one_task_are_matched_by_their_edges():
    a, b = recorded(plain, x=1, y=5), recorded(reordered, x=4, y=2)  # each has the other's input
    assert {x.name: y.name for x, y in match_actions(a, b)} == {
        "n0": "n1",
        "n1": "n2",
        "n2": "n0",
        "n3": "n3",
    }
    assert not fnb.diff(a, recorded(reordered, x=1, y=5))


def write_chain(name, *steps):
    fnb.save(f"{name}/start-node/data/0/outputs.pb", {"x": steps[0][0]})
    for number, (taken, made) in enumerate(steps):
        fnb.save(f"{name}/n{number}/data/inputs.pb", {"x": taken})
        fnb.save(f"{name}/n{number}/data/0/outputs.pb", {"o0": made})
    return fnb.open_run(name)


def test_a_bucket_has_no_tasks_and_still_shows_an_inserted_step():
    a, b = write_chain("a", (3, 4), (4, 8)), write_chain("b", (3, 3), (3, 4), (4, 8))
    assert changes(fnb.diff(a, b)) == [("n0", "added")]


@task(cache=True, cache_version=uuid.uuid4().hex)
def square(x: int) -> int:
    return x * x


@workflow
def squares(xs: list[int]) -> list[int]:
    return map_task(square)(x=xs)


def test_a_cache_hit_has_lost_no_elements():
    first, again = recorded(squares, xs=[1, 2]), recorded(squares, xs=[1, 2])
    assert (len(first), len(again)) == (3, 1)
    assert not fnb.diff(first, again)
    assert not fnb.diff(again, first)


def test_changed_code_is_named():
    def version(step):
        Path(f"version{step[-1]}.py").write_text(
            source := f"def shift(n: int) -> int: return {step}"
        )
        scope = {"__name__": __name__}
        exec(compile(source, f"version{step[-1]}.py", "exec"), scope)
        globals()["shift"] = task(scope["shift"])
        return recorded(globals()["shift"], n=2)

    first = version("n + 1")
    assert "on equal inputs; its code changed" in repr(fnb.diff(first, version("n + 2")))
    alike = fnb.diff(first, version("1 + n"))
    assert (bool(alike), alike.notes) == (False, ["Other code gave the same results in shift."])


def test_results_that_were_not_listed_are_not_compared(flyte2_run, capsys):
    good, bad = (shutil.copytree(flyte2_run("r1"), f"copy/p/d/{name}") for name in ("r1", "r2"))
    report = fnb.diff(fnb.open_run(good), fnb.open_run(bad))
    assert {kind for _, kind in changes(report)} == {"not compared"}
    assert main(["diff", good, bad]) == 2
    assert "No differences" not in capsys.readouterr().out
    assert main(["diff", str(flyte2_run("r1")), bad]) == 2
    saved = fnb.open_run(bad).save("saved.zip")
    assert fnb.diff(saved, saved)


def test_two_runs_that_were_killed_may_have_ended_differently():
    for name in "ab":
        write_chain(name, (1, 2))
        Path(name, "n0/data/0/outputs.pb").unlink()
    assert changes(fnb.diff("a", "b")) == [("n0.status", "not compared")]
    assert not fnb.diff("a", fnb.open_run("a").save("copy.zip"))


def test_what_elements_share_is_read_and_told_once(monkeypatch):
    def wide_map(name, weight):
        Path("model.bin").write_bytes(bytes([weight]))
        bound = {"model": Path("model.bin"), "weights": [weight] * 2}
        fnb.save(f"{name}/start-node/data/0/outputs.pb", {"n": 1})
        fnb.save(f"{name}/n0/data/inputs.pb", {"x": list(range(20)), **bound})
        for n in range(20):
            fnb.save(f"{name}/n0/data/0/{n}/0/outputs.pb", {"o0": n})
        return fnb.open_run(name)

    a, b, reads, digest = wide_map("a", 1), wide_map("b", 2), collections.Counter(), transfer.digest
    monkeypatch.setattr(transfer, "digest", lambda entry: reads.update([entry]) or digest(entry))
    paths = [path for path, _ in changes(fnb.diff(a, b))]
    assert paths == ["n0.inputs.model", "n0.inputs.weights[0]", "n0.inputs.weights[1]"]
    assert list(reads.values()) == [1, 1]


def test_large_inputs_that_each_action_stores_again_are_not_all_held():
    a, b = (write_chain(name, *[(name * 10**5, n) for n in range(5)]) for name in "ab")
    assert changes(fnb.diff(a, b)) == [("n0.inputs.x", "changed")]
    a.save("copy")
    assert not any(action._record.inputs.is_read for action in a.values())


@pytest.mark.parametrize("via", ["client", "bucket"])
@pytest.mark.parametrize("generation", [1, 2])
def test_a_real_runs_bad_row_leads_to_its_failure(captured, generation, via):
    runs = (captured(generation, f"season-{day}", via) for day in (1, 3))
    report = fnb.diff(*runs, key={"land.outputs.o0": "boat"} if via == "client" else "boat")
    first, *later = (each for each in report.actions if each.changes)
    assert first.changes[-1].table.rows_changed().boat.tolist() == [217]
    assert not [c.path for each in later for c in each.changes if c.path.count("inputs.")]
    assert len({change.path for change in report.changes}) == len(report.changes)
    assert "succeeded → failed: ValueError: cannot convert float NaN" in repr(report)
    if via == "client":
        assert "First difference: land" in repr(report)
        assert "3 of 3 elements differ" in repr(report)


@pytest.mark.parametrize(
    ("generation", "name"), [(1, "season-3"), (1, "tolerant"), (2, "nested"), (2, "out-of-memory")]
)
def test_one_failure_has_one_error_from_any_source(captured, generation, name):
    client, bucket = captured(generation, name), captured(generation, name, "bucket")
    saved = client.save("bug.zip")
    assert not fnb.diff(client, saved)
    for other in (client, saved):  # a Flyte 2 bucket lacks the run's own inputs
        assert changes(fnb.diff(bucket, other)) == [("a0.inputs", "not compared")][: generation - 1]
