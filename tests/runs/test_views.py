"""What a person sees of a run, inline and in the explorer."""

import json
from pathlib import Path

import pytest
from support.runs.staging import values
from support.views import MARKUP, root_shown, text_shown

import flyte_nb as fnb
from flyte_nb.wire.pb import ErrorDocument


def facts(node):
    return dict(node["facts"])


def ask(explorer, op, path="", **more):
    reply = explorer._answer({"op": op, "path": path, **more})
    assert "error" not in reply, reply
    return reply


def test_the_cause_comes_first_with_its_traceback_and_inputs(execution):
    root = root_shown(fnb.open_run(execution("a7x9")))
    assert list(facts(root).items())[:2] == [
        ("cause", "n1[2]"),
        ("error", "ZeroDivisionError: integer division or modulo by zero"),
    ]
    assert facts(root)["input divisor"] == "0"
    assert facts(root)["input fish"].endswith("produced by n0.outputs.o0")
    assert "// divisor" in root["text"]
    assert "dispatch_execute" not in root["text"]
    assert root["table"]["rows"] == [
        ["n0", "succeeded", "–", "1"],
        ["n1", "failed", "3 succeeded, 1 failed", "1"],
        ["n2", "succeeded", "–", "2"],
    ]


def test_no_cause_is_shown_where_there_is_none(execution):
    good = fnb.open_run(execution("good"))
    assert "snapped" not in text_shown(good)
    assert "facts" not in root_shown(good)
    killed = root_shown(fnb.open_run(execution("killed")))
    assert facts(killed) == {"unfinished": "n1", "input x": "1.0"}
    assert "still running, or it was killed" in killed["notes"][0]


def test_a_run_and_an_action_show_themselves(execution):
    run = fnb.open_run(execution("nested"))
    assert "n1/dn0" in run._repr_mimebundle_()["text/html"]
    assert "produced by: n0/n0.outputs.o0" in run["n0/n1"]._repr_mimebundle_()["text/plain"]


def test_an_input_that_only_equals_an_output_says_no_more_than_that():
    values = {"weights": [0.5] * 10, "n": 1}
    fnb.save("run/n0/data/inputs.pb", {})
    fnb.save("run/n0/data/0/outputs.pb", values)
    fnb.save("run/n1/data/inputs.pb", values)
    shown = facts(root_shown(fnb.open_run("run")))
    assert (shown["input weights"].endswith(", same as n0.outputs.weights"), shown["input n"]) == (
        True,
        "1",
    )


def test_an_error_is_named_once():
    error = {"code": "Timeout", "message": "nets.errors.Timeout: too slow"}
    fnb.save("run/n0/data/inputs.pb", {})
    fnb.save("run/n0/data/0/error.pb", ErrorDocument(error=error))
    assert facts(root_shown(fnb.open_run("run")))["error"] == error["message"]


def test_a_damaged_cause_is_a_note(execution):
    folder = execution("a7x9")
    (folder / "n1/data/inputs.pb").write_bytes(b"\xff\xff")
    root = root_shown(fnb.open_run(folder))
    assert (facts(root)["cause"], len(root["notes"])) == ("n1[2]", 2)
    assert "inputs.pb is not a Flyte literal file" in root["notes"][0]


def test_a_large_run_is_small_on_screen_and_its_text_stays_text():
    fnb.save("run/start-node/data/0/outputs.pb", {})
    fnb.save("run/n0/data/inputs.pb", {"x": list(range(1000)), MARKUP: MARKUP * 1000})
    outputs = fnb.to_literal({"o0": 1}).map.SerializeToString()
    error = ErrorDocument(error={"code": MARKUP, "message": f"{MARKUP * 100}\n" * 100})
    for index in range(1000):
        (folder := Path(f"run/n0/data/0/{index}/0")).mkdir(parents=True)
        is_bad = index in (412, 800)
        data = error.SerializeToString() if is_bad else outputs
        (folder / ("error.pb" if is_bad else "outputs.pb")).write_bytes(data)
    bundle = fnb.open_run("run")._repr_mimebundle_()
    assert "998 succeeded, 2 failed" in bundle["text/plain"]
    assert "also failed: n0[800]" in bundle["text/plain"]
    assert "<img" not in bundle["text/html"]
    assert len(json.dumps(bundle)) < 50_000


def test_the_explorer_opens_each_action_into_its_parts(execution):
    explorer = fnb.explore(execution("a7x9"))
    opening = explorer._opening
    assert facts(opening["detail"]["node"])["cause"] == "n1[2]"
    assert [c["name"] for c in opening["root"]["children"]] == ["n1[2]", "inputs", "n0", "n1", "n2"]
    assert opening["detail"]["page"]["paths"] == ["n0", "n1", "n2"]
    assert ask(explorer, "rows", "n1")["paths"][2] == "n1['n1[2]']"
    for action, parts in (("n0", "inputs outputs report"), ("n2", "inputs outputs attempts")):
        assert [
            child["name"] for child in ask(explorer, "children", action)["children"]
        ] == parts.split()
    assert "dispatch_execute" in ask(explorer, "detail", "['n1[2]'].error")["node"]["text"]
    assert ask(explorer, "rows", "['n1[2]'].inputs.fish")["rows"] == [["6"], ["12"], ["18"]]
    assert "n2.attempts[0].error" in json.dumps(ask(explorer, "search", text="snapped"))
    explorer.selected = "n1['n1[2]']"
    assert explorer.value().inputs.value("divisor") == 0


@pytest.mark.parametrize(
    ("path", "check"),
    [
        ("", "len(run) == 7"),
        ("inputs.divisors[2]", "value == 0"),
        ("n1['n1[2]']", "action.name == 'n1[2]'"),
        ("n1['n1[2]'].inputs", "inputs.value('divisor') == 0"),
        ("['n1[2]'].inputs.divisor", "value == 0"),
        ("n2.attempts[0].error", "'snapped' in error.error.message"),
        ("n0.report", "report.uri.endswith('deck.html')"),
    ],
)
def test_the_python_that_is_offered_runs(execution, path, check):
    namespace = {}
    exec(ask(fnb.explore(fnb.open_run(execution("a7x9"))), "code", path)["code"], namespace)
    assert eval(check, namespace)


def test_a_tasks_own_folder_is_no_run(execution):
    explorer = fnb.explore(execution("a7x9") / "n2/data/1")
    explorer.selected = "outputs.o0"
    assert explorer.value() == "landed"
    assert values(fnb.load("runs/a7x9/n2/data/1")) == {"o0": "landed"}
