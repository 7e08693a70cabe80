"""The resolver map in a real JupyterLab."""

import json

import pytest
from support.jupyter import SET_UP, expect, serious_faults


@pytest.fixture(scope="module")
def shown(lab):
    lab.run_notebook("resolver.ipynb", SET_UP, "%flyte_resolver")
    return lab.output(1).locator(".fnb-resolver")


@pytest.fixture
def widget(lab, shown):
    expect(shown).to_be_visible()
    lab.execute("fnb.RemoteFSPathResolver.clear()")
    expect(shown).to_contain_text("No mappings yet")
    return shown


def mapping(widget, text):
    return widget.get_by_role("table", name="Mappings").get_by_role("row", name=text)


def test_it_follows_code_and_files_and_is_editable(lab, widget):
    lab.execute(
        "import threading\n"
        "add = fnb.RemoteFSPathResolver.add_mapping\n"
        "threading.Timer(0.2, add, ['flyte://data/a', 'outputs.pb']).start()"
    )
    expect(mapping(widget, "flyte://data/a")).to_contain_text("exists")
    widget.get_by_label("Try a URI").fill("flyte://data/a/")
    expect(widget.get_by_role("status")).to_contain_text("trailing slash")

    lab.execute("fnb.to_literal([fnb.File('flyte://data/b')])")
    misses = widget.get_by_role("table", name="Recent misses")
    expect(misses).to_contain_text("value[0]")
    misses.get_by_role("button").click()
    lab.page.keyboard.type("late.txt")
    lab.page.keyboard.press("Enter")
    expect(mapping(widget, "late.txt")).to_contain_text("missing")
    expect(misses).to_contain_text("where nothing is stored")
    assert serious_faults(widget) == []

    (lab.server.root / "late.txt").write_text("here")
    expect(mapping(widget, "late.txt")).to_contain_text("exists")
    expect(misses).to_have_count(0)
    (lab.server.root / "late.txt").unlink()
    expect(mapping(widget, "late.txt")).to_contain_text("missing")

    mapping(widget, "flyte://data/b").get_by_role("button", name="Edit").click()
    widget.get_by_label("URI", exact=True).fill("flyte://data/c")
    widget.get_by_role("button", name="Save").click()
    mapping(widget, "flyte://data/a").get_by_role("button", name="Remove").click()
    expect(mapping(widget, "flyte://")).to_have_count(1)
    with lab.page.expect_download() as download:
        widget.get_by_role("button", name="Export").click()
    assert list(json.loads(download.value.path().read_text())["exact"]) == ["flyte://data/c"]


def test_a_slip_is_told_beside_its_field_and_a_move_is_mended_in_one_click(lab, widget):
    source, target = (widget.get_by_label(name, exact=True) for name in ("URI", "Target"))
    source.fill("flyte:/data/a")
    target.fill("outputs.pb")
    target.press("Enter")
    expect(source).to_have_accessible_description("write flyte://data/a")
    expect(source).to_be_focused()
    expect(target).to_have_value("outputs.pb")

    lab.execute(
        "import os\n"
        "fnb.configure(raw_data_prefix='before')\n"
        "moved = fnb.to_literal(fnb.File('outputs.json'))\n"
        "os.rename('before', 'after')"
    )
    read = "with fnb.from_literal(moved, fnb.File).open() as file: print(len(file.read(4)))"
    assert "does not exist" in lab.execute(read)
    widget.get_by_role("button", name="Map the folder").click()
    expect(widget.get_by_role("table", name="Recent misses")).to_have_count(0)
    assert lab.execute(read) == "4"


def test_after_a_restart_it_says_that_it_is_no_longer_live(lab, widget):
    """It comes last, since the others share this kernel."""
    lab.execute("fnb.RemoteFSPathResolver.add_mapping('flyte://data/a', 'outputs.pb')")
    expect(mapping(widget, "flyte://data/a")).to_contain_text("exists")
    lab.page.evaluate(
        "jupyterapp.shell.currentWidget.sessionContext.restartKernel().then(() => {})"
    )
    expect(widget.locator(".fnb-notice")).to_contain_text("No longer live")
    expect(mapping(widget, "flyte://data/a")).to_contain_text("exists when last seen")
    expect(widget.get_by_role("button", name="Add")).to_be_disabled()
