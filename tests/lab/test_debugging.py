"""Debugging a run of a real Flyte in JupyterLab, from its name to the row and a saved zip."""

from pathlib import Path

import pytest
from support.jupyter import cell, expect, serious_faults

TESTS = Path(__file__).parents[1]
CLIENTS = {
    1: """
from flytekit import FlyteRemote
from flytekit.configuration import Config
remote = FlyteRemote(Config.for_endpoint({flyte1!r}, insecure=True), "fish", "development")
""",
    2: """
import flyte as remote
remote.init(endpoint={flyte2!r}, insecure=True, org="local", project="fish", domain="development")
""",
}
SET_UP = """
%load_ext flyte_nb
import os, sys, flyte_nb as fnb
os.environ["FLYTE_AWS_ENDPOINT"] = os.environ["AWS_ENDPOINT_URL"] = {s3!r}
sys.path.insert(0, {tests!r})
from support.captured import harbour{generation} as harbour
"""
UPSTREAM = """
action = run.failed[0]
while action.upstream:
    action = action.upstream[0]
action.task
"""
REPLAY = """
try:
    fnb.call(harbour.quota, run.failed[0])
except ValueError as error:
    print("again:", error)
"""


@pytest.mark.parametrize("generation", [1, 2])
def test_from_a_runs_name_to_its_row(lab, servers, generation):
    known = servers._asdict() | {"tests": str(TESTS), "generation": generation}
    lab.run_notebook(
        f"season{generation}.ipynb",
        (SET_UP + CLIENTS[generation]).format(**known),
        "run = %flyte_run season-3 --remote remote",
        UPSTREAM,
        REPLAY,
        "fnb.diff(fnb.open_run('season-1', remote=remote), run)",
        "%flyte_explain",
        f"saved = run.save('bug{generation}.zip')",
        "%flyte_runs fish/development --remote remote",
    )
    for number, text in {
        1: "ValueError: cannot convert float NaN to integer",
        2: "land'",
        3: "again: cannot convert float NaN to integer",
        4: "First difference: land",
        5: "enrich is the first step with NaN: column density, 1 of 400 rows",
    }.items():
        lab.output(number).scroll_into_view_if_needed()
        expect(lab.output(number)).to_contain_text(text, timeout=120_000)
    runs = lab.output(7)
    runs.scroll_into_view_if_needed()
    expect(runs.get_by_role("grid")).to_be_visible(timeout=120_000)
    runs.get_by_role("button", name="Chart a value").click()
    runs.get_by_text("inputs.day", exact=True).last.click()
    expect(runs.get_by_role("tabpanel")).to_contain_text("season-2")
    runs.get_by_role("tab", name="Table").click()
    cell(runs, 0, 0).click()
    expect(runs.get_by_role("tab", name="Timeline")).to_be_visible()

    lab.close_all()
    lab.command("filebrowser:refresh")
    lab.page.locator(".jp-DirListing-itemText", has_text=f"bug{generation}.zip").click(
        button="right"
    )
    lab.page.get_by_text("Open as Flyte Run").click()
    viewer = lab.page.locator(".fnb-file")
    expect(viewer.get_by_role("button", name="Explain")).to_be_visible()
    viewer.get_by_role("button", name="Explain").click()
    expect(viewer).to_contain_text("enrich is the first step with NaN")
    expect(viewer.locator("[data-marked]")).to_have_text("NaN")
    assert serious_faults(viewer) == []
