"""`explain`'s report and the list of runs, inline and in the explorer."""

from pathlib import Path

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.wire.pb import ErrorDocument

RUNS = Path(__file__).parents[2] / "notebooks" / "runs"


def detail(explorer, path):
    reply = explorer._answer({"op": "detail", "path": path})
    assert "error" not in reply, reply
    return reply


def test_a_run_offers_its_explanation_and_reads_nothing_for_it_until_then():
    run = fnb.open_run(RUNS / "season-3.zip")
    explorer = fnb.explore(run)
    path = dict(explorer._opening["detail"]["node"]["offers"])["Explain"]
    assert "finding" not in str(explorer._opening)
    shown = detail(explorer, path)
    assert dict(shown["node"]["facts"])["finding"].startswith("enrich is the first step with NaN")
    assert shown["page"]["rows"] == [["217", "NaN", "217", "Nes", "0.0", "0.0"]]
    assert shown["page"]["marked"] == [["density"]]
    scope = {}
    exec(explorer._answer({"op": "code", "path": shown["members"][0]["path"]})["code"], scope)
    assert scope["value"].rows().boat.tolist() == [217]


def test_a_report_opens_in_the_explorer():
    explorer = fnb.explore(fnb.explain(RUNS / "season-3.zip"))
    assert explorer.rows().boat.tolist() == [217]
    with pytest.raises(TypeError, match="a report of diff or explain"):
        fnb.explore(fnb.audit(int))


def test_users_text_stays_text_in_a_report():
    name = "<img src=x onerror=alert(1)>`<b>"
    table = fnb.to_literal(pd.DataFrame({name: [1.5] * 9 + [None], "<i>": "<script>"}))
    fnb.save("run/n0/data/inputs.pb", {"x": table})
    fnb.save("run/n0/data/0/error.pb", ErrorDocument(error={"message": "<u>NaN</u>"}))
    html = fnb.explain("run")._repr_html_()
    assert "&lt;script&gt;" in html
    assert not any(tag in html for tag in ("<img", "<script", "<u>", "<i>"))


def test_a_row_of_the_list_opens_its_run():
    explorer = fnb.explore(fnb.open_runs(RUNS))
    page = explorer._opening["detail"]["page"]
    assert page["rows"][0][:3] == ["season-3", "harbour1.season", "failed"]
    assert "quota" in dict(detail(explorer, page["paths"][0])["node"]["facts"])["cause"]
    table = detail(explorer, f"{page['paths'][0]}.n1.outputs.o0")
    assert table["page"]["total"] == 400


def test_a_chosen_value_is_charted_across_the_runs():
    explorer = fnb.explore(fnb.open_runs(RUNS))
    values = detail(explorer, dict(explorer._opening["detail"]["node"]["offers"])["Chart a value"])
    (path,) = (each["path"] for each in values["members"] if each["name"] == "outputs.o0")
    shown = detail(explorer, path)
    assert dict(shown["node"]["facts"])["in"] == "2 of the newest 3 runs"
    assert [bar[:2] for bar in shown["node"]["bars"]] == [("season-1", "360"), ("season-2", "324")]
    assert shown["page"]["paths"][0] == "['season-3']"


def test_a_list_opens_only_its_newest_runs():
    for number in range(60):
        fnb.save(f"all/r{number}/n0/data/inputs.pb", {"day": number})
    runs = fnb.open_runs("all")
    bundle = runs._repr_mimebundle_()
    text = (bundle[0] if isinstance(bundle, tuple) else bundle)["text/plain"]
    assert sum(each.is_read for each in runs._opened.values()) == 50
    assert "Statuses were read for the newest 50" in text
    assert "showing the first 15 rows of 60" in text
