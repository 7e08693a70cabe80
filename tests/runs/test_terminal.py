"""The ``flyte-nb`` command."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.terminal.main import main


@pytest.fixture
def command(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        return status, json.loads(printed.out) if "--json" in arguments else "".join(printed)

    return run


def test_both_spellings_answer_help():
    for program in (
        [Path(sys.executable).with_name("flyte-nb")],
        [sys.executable, "-m", "flyte_nb"],
    ):
        done = subprocess.run(
            [*program, "diff", "--help"], capture_output=True, text=True, check=True
        )
        assert "Exit status: 0" in done.stdout


def test_show_leads_with_the_cause(command, execution):
    status, text = command("show", folder := execution("a7x9"))
    assert (status, text.splitlines()[1]) == (0, "  cause: n1[2]")
    assert "ZeroDivisionError" in command("show", folder, "n1[2]")[1]
    assert command("show", folder, "n9") == (2, command("show", folder, "n9")[1])
    _, run = command("show", folder, "--json")
    assert (run["status"], run["failed"], len(run["actions"])) == ("failed", ["n1[2]", "n1"], 7)
    assert (run["cause"]["inputs"]["divisor"], run["cause"]["task"]) == (0, None)
    assert command("show", folder, "n2", "--json")[1]["outputs"] == {"o0": "landed"}


def test_show_takes_single_files(command):
    fnb.save("in.pb", {"x": float("nan"), "text": "\x1b[2J", "table": pd.DataFrame({"a": [7]})})
    status, text = command("show", "in.pb")
    assert (status, "\x1b" in text, "1 row × 1 column" in text) == (0, False, True)
    data = command("show", "in.pb", "--json")[1]
    assert (data["x"], data["text"], data["table"]["kind"]) == ("nan", "\x1b[2J", "dataset")
    status, text = command("show", "in.pb", "n0")
    assert (status, "is a file" in text) == (2, True)


def test_diff_has_the_usual_exit_statuses(command, execution):
    good, bad = execution("good"), execution("a7x9")
    assert command("diff", good, good) == (0, "No differences\n")
    status, report = command("diff", good, bad, "--json")
    assert (status, report["equal"]) == (1, False)
    assert report["changes"][0]["path"] == "n1[2].inputs.divisor"
    status, text = command("diff", good, "nowhere")
    assert (status, text.startswith("flyte-nb: cannot read")) == (2, True)
    (bad / "n0/data/inputs.pb").write_bytes(b"\xff")
    assert command("diff", bad, bad)[0] == 2


def test_diff_takes_files_and_tables(command):
    for name, rows in (("a", [1, 2]), ("b", [2, 1])):
        fnb.save(f"{name}.pb", {"t": (frame := pd.DataFrame({"id": rows}))})
        frame.to_csv(f"{name}.csv", index=False)
    for suffix in ("pb", "csv"):
        status, report = command("diff", f"a.{suffix}", f"b.{suffix}", "--json")
        assert (status, report["changes"][0]["table"]["values"]) == (1, {"id": 2})
        assert command("diff", f"a.{suffix}", f"b.{suffix}", "--key", "id")[0] == 0


def test_a_run_is_compared_only_with_a_run(command, execution):
    Path("empty").mkdir()
    status, text = command("diff", execution("good"), "empty")
    assert (status, "empty holds no run" in text) == (2, True)


def test_a_console_url_names_the_option_that_it_needs(command):
    status, text = command("show", "https://flyte.test/projects/fish/domains/dev/executions/a7x9")
    assert (status, "add --remote flytekit" in text) == (2, True)


RUNS = Path(__file__).parents[2] / "notebooks" / "runs"


def test_explain_gives_the_finding_its_way_and_its_row(command):
    status, text = command("explain", RUNS / "season-3.zip", "--baseline", RUNS / "season-1.zip")
    assert status == 0
    assert text.splitlines()[2:6] == [
        "1. `enrich` is the first step with NaN: column `density`, 1 of 400 rows",
        "  `enrich` → `fit` (n2[0]) → `choose` → `quota`",
        "  (row)  boat  port  metres   kg  density",
        "    217   217  Nes      0.0  0.0      NaN",
    ]
    (finding,) = command("explain", RUNS / "season-3.zip", "choose", "--json")[1]["findings"]
    assert (finding["action"], finding["rows"], finding["route"][-1]) == ("n1", 1, "n3")
    assert "No findings" in command("explain", RUNS / "season-1.zip")[1]


def test_runs_lists_the_newest_with_their_values(command):
    lines = command("runs", RUNS, "inputs.day", "--limit", "1")[1].splitlines()
    assert lines[1].split()[:3] + lines[1].split()[-1:] == [
        "season-3",
        "harbour1.season",
        "failed",
        "3",
    ]
    assert lines[2] == "… and 2 older ones"
    rows = command("runs", RUNS, "outputs.o0", "--json")[1]
    assert {row["run"]: row["outputs.o0"] for row in rows}["season-3"] is None
    assert "did you mean 'inputs.day'" in command("runs", RUNS, "inputs.days")[1]
