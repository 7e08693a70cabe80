"""A run's graph and timeline say what happened, and say so when they may not have it all."""

import datetime as dt
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.views import MARKUP, ask, facts_of, found_by, root_shown, run_copied, saved_size

import flyte_nb as fnb
from flyte_nb.runs.records import ActionRecord, Binding, RunRecord
from flyte_nb.storage.access import Reach
from flyte_nb.view.model import MIME_TYPE


def diagram_of(run):
    return root_shown(run)["diagram"]


def arrows(diagram):
    label = [box["label"] for box in diagram["boxes"]]
    return {(label[a["source"]], a["label"], label[a["target"]]) for a in diagram["links"]}


def boxes(diagram):
    return {box["label"]: box for box in diagram["boxes"]}


def staged(*actions):
    class Source:
        def read(self):
            root = ActionRecord(name="run", status="failed")
            return RunRecord(name="run", root=root, actions=actions, reach=Reach())

    return fnb.Run(Source())


def step(number, *feeding, task=None, status="succeeded"):
    start = dt.datetime(2030, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=10 * number)
    return ActionRecord(
        name=f"n{number}",
        task=task or f"pipeline.prepare_the_features_{number}",
        status=status,
        started=start,
        ended=start + dt.timedelta(seconds=6),
        input_bindings={f"from_{n}": [Binding((), f"n{n}", ("o0",))] for n in feeding},
    )


def test_flyte_1_declares_the_way_to_the_cause(captured):
    diagram = diagram_of(captured(1, "season-3"))
    assert arrows(diagram) == {
        ("land", "catch", "enrich"),
        ("enrich", "catch", "fit"),
        ("fit", "fits", "choose"),
        ("choose", "slope", "quota"),
    }
    assert [box["mark"] for box in diagram["boxes"]] == ["path"] * 4 + ["cause"]
    assert boxes(diagram)["fit"]["detail"] == "3 succeeded"
    assert (diagram["note"], diagram["isPartial"]) == ("", False)


def test_flyte_2s_arrows_are_inferred_and_say_so(captured):
    diagram = diagram_of(captured(2, "season-3"))
    assert [(a["label"], "isGuess" in a) for a in diagram["links"]] == [
        ("catch", False),
        ("catch", False),
        ("slope", True),
    ]
    assert boxes(diagram)["fit"]["count"] == 3
    assert "Arrows may be missing" in diagram["note"]


def test_an_arrow_stops_at_the_border_of_a_workflow(captured):
    diagram = diagram_of(captured(1, "nested-well"))
    assert [(box["label"], box.get("parent")) for box in diagram["boxes"]] == [
        *(("inner", None), ("add", 0), ("divide", 0), ("add", None))
    ]
    assert {(a["source"], a["target"]) for a in diagram["links"]} == {(1, 2), (0, 3)}


@pytest.mark.parametrize(
    ("generation", "name"), [(1, "fanned"), (1, "mapped"), (1, "branched"), (2, "season-3")]
)
def test_every_box_and_arrow_opens_and_has_python(captured, generation, name):
    run = captured(generation, name)
    explorer = fnb.explore(run)
    diagram = explorer._opening["detail"]["node"]["diagram"]
    for box in diagram["boxes"]:
        assert ask(explorer, "detail", path=box["path"])["node"]["place"] == box["label"]
        assert explorer.value(path=box["path"]) is run[box["name"]]
    for link in diagram["links"]:
        assert ask(explorer, "detail", path=link["path"])["node"]["name"] == link["label"]
    for box in diagram_of(run)["boxes"]:
        assert f"'path': {box['path']!r}, 'kind': 'run'" in str(root_shown(run))


def test_the_timeline_has_attempts_and_the_waits_between_them(captured):
    (crash,) = diagram_of(captured(1, "crashed"))["boxes"]
    assert [period[0] for period in crash["periods"]] == ["bad", "waiting"] * 2 + ["bad"] * 2
    assert crash["periods"][-1][1].startswith("attempt 4, with any wait for it: failed")
    (both,) = boxes(diagram_of(captured(2, "retried")))["flaky"]["periods"]
    assert both[1].startswith("attempts 1 to 2")
    assert "seconds" not in diagram_of(captured(1, "season-3", via="bucket"))


@pytest.mark.parametrize("generation", [1, 2])
def test_a_cache_hit_is_marked(captured, generation):
    run = captured(generation, "season-cached")
    assert [box["label"] for box in diagram_of(run)["boxes"] if box.get("reused")] == ["land"]
    assert "succeeded (reused)" in str(root_shown(run)["table"])


def test_only_what_feeds_the_cause_is_marked_and_a_wait_is_named():
    run = staged(step(0), step(1), step(2, 0, status="failed"), step(3, 1))
    diagram = diagram_of(run)
    assert [box.get("mark") for box in diagram["boxes"]] == ["path", None, "cause", None]
    assert [link.get("marked") for link in diagram["links"]] == [True, None]
    assert diagram["boxes"][2]["periods"][0][:2] == (
        "waiting",
        "waited 14.0 s after prepare_the_features_0",
    )


def chain_in_a_folder(length):
    for n in range(length):
        fnb.save(f"run/n{n}/data/inputs.pb", {"x": f"made by {n - 1}"})
        fnb.save(f"run/n{n}/data/0/outputs.pb", {"o0": f"made by {n}"})


def test_a_large_run_reads_its_arrows_on_request():
    chain_in_a_folder(40)
    explorer = fnb.explore(fnb.open_run("run"))
    first = explorer._opening["detail"]["node"]["diagram"]
    assert (first["links"], first["isPartial"]) == ([], True)
    assert "Arrows may be missing" in first["note"]
    whole = ask(explorer, "diagram")
    assert (len(whole["links"]), whole["isPartial"]) == (39, False)


def test_what_cannot_be_read_is_not_shown_as_having_no_arrow():
    chain_in_a_folder(3)
    Path("run/n1/data/0/outputs.pb").write_bytes(b"\xff\xff")
    diagram = diagram_of(fnb.open_run("run"))
    assert arrows(diagram) == {("n0", "x", "n1")}
    assert "could not be read" in diagram["note"]


@pytest.mark.parametrize("count", [12, 16, 2000])
def test_a_saved_view_has_the_graph_as_svg_within_its_size(count):
    steps = [step(n, *range(max(0, n - 2), n)) for n in range(count - 1)]
    bundle = staged(*steps, step(count, 1, task=MARKUP, status="failed"))._repr_mimebundle_()
    assert saved_size(bundle) < 50_000
    assert "<img" not in bundle["text/html"]
    svg = ElementTree.fromstring(re.search("<svg.*?</svg>", bundle["text/html"])[0])
    drawn = bundle[MIME_TYPE]["root"]["diagram"]["boxes"]
    assert len(list(svg.iter("rect"))) == len(drawn) == min(count, 16)
    assert sum(box.get("count", 1) for box in drawn) == count
    assert MARKUP in [text.text for text in svg.iter("text")]


def test_a_map_is_a_table_of_its_elements_values(captured):
    explorer = fnb.explore(captured(1, "mapped"))
    failed = {"column": "inputs.by", "operator": "=", "text": "0"}
    page = ask(explorer, "rows", path="n0", columns=["status", "error"], filters=[failed])
    assert page["rows"] == [["failed", "ZeroDivisionError: integer division or modulo by zero"]]
    assert page["paths"] == ["n0['n0[2]']"]


def test_a_large_map_reads_its_elements_on_request(captured, monkeypatch):
    monkeypatch.setattr("flyte_nb.view.actions._ELEMENTS_READ", 2)
    explorer = fnb.explore(captured(1, "mapped"))
    detail = ask(explorer, "detail", path="n0")
    assert "inputs.by" not in detail["page"]["columns"]
    ((_, path),) = detail["node"]["offers"]
    page = ask(explorer, "detail", path=path)["page"]
    assert ask(explorer, "detail", path=page["paths"][2])["node"]["type"] == "failed"
    copied = run_copied(explorer, "df", path=path, columns=["inputs.by"])
    assert list(copied["inputs.by"]) == [1, 2, 0, 4]


def test_an_action_is_called_by_its_task_first(captured):
    run = captured(2, "season-3")
    explorer = fnb.explore(run)
    assert facts_of(root_shown(run))["cause"] == f"quota ({run['quota'].name})"
    names = [line["name"] for line in ask(explorer, "children", path="a0")["children"]]
    assert names[-4:] == ["land", "enrich", "fit", "quota"]
    paths = found_by(explorer, "float NaN to integer")
    places = {ask(explorer, "detail", path=path)["node"]["place"] for path in paths}
    assert {"quota (d1fyfty…).error", "quota (d1fyfty…).logs"} <= places


def test_python_for_a_group_gives_the_group(captured):
    run = captured(2, "season-3").save("run.zip")
    assert run_copied(fnb.explore(run), "action", path="a0['sweep[*]']").name == "sweep[*]"
    assert run_copied(fnb.explore(run["a0"]), path="['sweep[*]']") is run["sweep[*]"]
