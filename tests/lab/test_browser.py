"""The widgets, the saved views and the file viewer, in a real JupyterLab."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from support.jupyter import (
    KERNEL_IS_IDLE,
    ROWS,
    SET_UP,
    cell,
    double_click,
    expect,
    item,
    notebook_showing,
    open_without_kernel,
    serious_faults,
)
from support.views import MARKUP

import flyte_nb as fnb

STORED = Path(__file__).parents[1] / "project/stored"  # never to be written again


def test_a_double_click_opens_a_grid_over_all_rows_with_no_kernel(lab):
    viewer = double_click(lab, "outputs.pb")
    item(viewer, "table").click()
    expect(cell(viewer, 0, 0)).to_have_text(str(2**62))
    expect(viewer.get_by_role("columnheader").first).to_contain_text("0% null")
    expect(cell(viewer, 0, 2)).to_have_text(MARKUP)
    expect(viewer.locator("img")).to_have_count(0)

    cell(viewer, 0, 0).click()
    lab.page.keyboard.press("End")
    expect(viewer.locator('[role=gridcell][aria-selected="true"]')).to_have_text(
        str(2**62 + ROWS - 1)
    )
    for first in ("1", str(ROWS)):
        viewer.get_by_title("down", exact=True).click()
        expect(cell(viewer, 0, 1)).to_have_text(first)
    viewer.get_by_label("Filter column").select_option("down")
    viewer.get_by_label("Filter operator").select_option("<=")
    viewer.get_by_label("Filter value").fill("7")
    lab.page.keyboard.press("Enter")
    expect(viewer.locator(".fnb-footer")).to_contain_text("7 rows of 400,000")

    viewer.get_by_role("tab", name="Columns").click()
    viewer.get_by_role("checkbox", name="id").uncheck()
    expect(cell(viewer, 0, 0)).to_have_text("7")
    expect(viewer.get_by_text(re.compile("2 of 3 columns: reads .* saving"))).to_be_visible()
    viewer.get_by_role("button", name="Copy as Python").click()
    expect(viewer.get_by_role("button", name="Copied")).to_be_visible()
    assert "filters=[('down', '<=', '7')]" in lab.page.evaluate("navigator.clipboard.readText()")
    assert lab.page.request.get(lab.server.address("api/kernels")).json() == []


def test_the_tree_works_by_keyboard_and_searches(lab):
    viewer = double_click(lab, "outputs.pb")
    item(viewer, "table").click()
    for key in ("ArrowDown", "ArrowRight"):
        lab.page.keyboard.press(key)
    expect(viewer.get_by_role("treeitem", level=3, name="lr float")).to_be_visible()
    lab.page.keyboard.press("ArrowRight")
    expect(viewer.locator(".fnb-title")).to_contain_text("config.lr")
    item(viewer, "xs").locator(".fnb-twisty").click()
    item(viewer, "Show more (900 left)").click()
    expect(item(viewer, "Show more (800 left)")).to_be_attached()
    viewer.get_by_role("searchbox").fill("987")
    item(viewer, "xs[987]").click()
    expect(viewer.locator(".fnb-title")).to_contain_text("xs[987]")


def test_a_tab_follows_its_file_and_survives_a_reload(lab):
    fnb.save(lab.server.root / "inputs.pb", {"before": 1, "n": 2})
    viewer = double_click(lab, "inputs.pb")
    expect(item(viewer, "before")).to_be_visible()
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.rename('moved.pb')")
    fnb.save(lab.server.root / "moved.pb", {"after": 1, "n": 2})
    expect(item(viewer, "after")).to_be_visible()
    workspace = lab.server.address(f"lab/api/workspaces/{lab.workspace}")
    for _ in range(100):  # the workspace is saved a moment after it changes
        if "flyte-literals:moved.pb" in lab.page.request.get(workspace).json()["data"]:
            break
        lab.page.wait_for_timeout(200)
    else:
        pytest.fail("the tab was never saved under its new name")
    lab.page.reload()
    lab.wait_until_ready()
    expect(item(viewer, "after")).to_be_visible()


def test_other_files(lab):
    (lab.server.root / "graph.pb").write_bytes(
        b'\n\x12\n\x01x\x12\x0bPlaceholder\x1a\x00"\x02\x08\x1b'
    )
    expect(double_click(lab, "graph.pb")).to_contain_text("graph.pb is not a Flyte literal file")
    lab.close_all()
    lab.page.locator(".jp-DirListing-itemText", has_text="outputs.json").click(button="right")
    lab.page.get_by_text("Open With").click()
    lab.page.get_by_role("menuitem", name="Flyte Literals").click()
    expect(item(lab.page.locator(".fnb-file"), "config")).to_be_visible()


def test_open_in_notebook_and_the_palette_commands(lab):
    double_click(lab, "outputs.pb")
    lab.page.get_by_text("Open in notebook").click()
    lab.wait_for_kernel()
    lab.command("notebook:move-cursor-down")
    lab.command("flyte-nb:insert-explorer")
    lab.command("flyte-nb:insert-resolver-map")
    lab.command("notebook:run-all-cells")
    for position in (1, 2):
        expect(item(lab.output(position).locator(".fnb-explorer"), "config")).to_be_visible()
    expect(lab.output(3).locator(".fnb-resolver")).to_contain_text("No mappings yet")


def test_the_explorer_and_python_follow_each_other(lab):
    lab.run_notebook("explore.ipynb", SET_UP, "explorer = %flyte_explore outputs.pb\nexplorer")
    explorer = lab.output(1).locator(".fnb-explorer")
    item(explorer, "table").click()
    explorer.get_by_role("tab", name="Columns").click()
    explorer.get_by_role("checkbox", name=MARKUP).uncheck()
    grid = explorer.get_by_role("grid")
    expect(grid.get_by_role("columnheader")).to_contain_text(["0% null", "0% null"])
    expect(grid.get_by_role("columnheader")).to_have_count(2)
    expect(grid).to_have_attribute("aria-busy", "false")
    assert lab.execute("print(explorer.selected, list(explorer.value()))") == "table ['id', 'down']"
    lab.execute("explorer.selected = 'config.name'")
    expect(explorer.locator('[role=treeitem][aria-selected="true"]')).to_contain_text("name")
    expect(explorer.locator("pre")).to_have_text(MARKUP)
    lab.execute("explorer.close()")
    expect(item(lab.output(1).locator(".fnb-saved"), "config")).to_be_visible()


@pytest.mark.parametrize("trusted", [True, False])
def test_a_reopened_notebook_is_useful_with_no_kernel(lab, trusted):
    name = f"saved-{trusted}.ipynb"
    bundle = fnb.explore(lab.server.root / "outputs.pb")._repr_mimebundle_()
    nbformat.write(notebook_showing(bundle), lab.server.root / name)
    if trusted:
        lab.page.request.post(lab.server.address(f"api/contents/{name}/trust"))
    saved = open_without_kernel(lab, name)
    expect(saved.get_by_role("cell", name=str(2**62), exact=True).first).to_be_visible()
    assert (
        lab.page.evaluate(
            "[...jupyterapp.shell.widgets('main')].find((w) => w.model).model.cells.get(0).trusted"
        )
        == trusted
    )
    expect(saved.locator("img")).to_have_count(0)
    saved.get_by_role("searchbox").fill("0.5")
    expect(saved.get_by_role("treeitem")).to_have_count(3)


def test_an_output_saved_by_format_version_1_is_drawn(lab):
    bundle = json.loads((STORED / "v1/output.json").read_text())
    nbformat.write(notebook_showing(bundle), lab.server.root / "old.ipynb")
    saved = open_without_kernel(lab, "old.ipynb")
    expect(item(saved, "optimiser")).to_be_visible()
    expect(saved.get_by_role("cell", name="007", exact=True).first).to_be_visible()


def test_stored_previews_and_runs_are_drawn_and_pass_axe_in_both_themes(lab):
    bundles = json.loads((STORED / "saved_views/outputs.json").read_text())
    nbformat.write(notebook_showing(*bundles.values()), lab.server.root / "previews.ipynb")
    views = open_without_kernel(lab, "previews.ipynb")
    expect(views).to_have_count(len(bundles))
    saved = dict(zip(bundles, views.all(), strict=True))
    for name, text in {
        "array": "float32 (6, 120, 160)",
        "checkpoint": "model.1.running_mean",
        "pipeline": "C=0.25",
        "table": "Harbour",
        "json": "s3://bucket/raw",
        "log": "step 20000",
        "report": "forest 0.41",
        "trials": "optimiser.lr",
        "resolver": "differs by a trailing slash",
    }.items():
        expect(saved[name]).to_contain_text(text)
    for name, width in (("array", 80), ("image", 320), ("folder", 128)):
        expect(saved[name].locator("img").first).to_have_js_property("naturalWidth", width)
    for name, mark in (("array", "area"), ("loss", "curve"), ("loss", "gaps")):
        expect(saved[name].locator(f".fnb-{mark}")).to_be_visible()
    expect(saved["importance"].locator(".fnb-bars div")).to_have_count(5)
    expect(saved["run"].locator("pre .fnb-error")).to_have_text(
        "ValueError: the target contains NaN"
    )
    for theme in ("Dark", "Light"):
        lab.set_theme(theme)
        assert serious_faults(lab.output(0)) == []


def test_nbconvert_keeps_the_static_view(server):
    from nbconvert import HTMLExporter

    bundle = fnb.explore(server.root / "outputs.pb")._repr_mimebundle_()
    html, _ = HTMLExporter().from_notebook_node(notebook_showing(bundle))
    assert "400,000 rows × 3 columns" in html


def test_notebook_7_opens_files_and_draws_widgets(lab):
    page = lab.context.new_page()
    page.goto(lab.server.address("tree"))
    with lab.context.expect_page() as opened:
        page.locator(".jp-DirListing-itemText", has_text="outputs.pb").dblclick()
    viewer = opened.value.locator(".fnb-file")
    item(viewer, "table").click()
    expect(cell(viewer, 0, 0)).to_have_text(str(2**62))

    lab.server.write_notebook(
        "seven.ipynb", f"{SET_UP}\n%flyte_explore outputs.pb", "%flyte_resolver"
    )
    page.goto(lab.server.address("notebooks/seven.ipynb"))
    page.wait_for_function(KERNEL_IS_IDLE)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => {})")
    expect(item(page.locator(".fnb-explorer"), "config")).to_be_visible()
    item(page, "config").click()
    page.keyboard.type("xdd")
    page.get_by_label("URI", exact=True).fill("flyte://data/a")
    page.get_by_label("Target", exact=True).fill("outputs.pb")
    page.keyboard.press("Enter")
    expect(page.get_by_role("table", name="Mappings")).to_contain_text("exists")
    expect(page.locator(".fnb-title")).to_contain_text("config")
    page.close()
    opened.value.close()
