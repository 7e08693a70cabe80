"""The viewer and runs in a real JupyterLab, whose root is set on its contents manager."""

import dataclasses
import os
import re
import shutil

import nbformat
import pytest
from support.jupyter import (
    expect,
    item,
    jupyter_server,
    notebook_showing,
    open_without_kernel,
    serious_faults,
)
from support.runs import flytekit_tasks
from support.runs.staging import EXECUTIONS, stage

import flyte_nb as fnb
from flyte_nb.view.bundles import bundle_of
from flyte_nb.view.subjects import view_of
from flyte_nb.view.viewable import add_offer
from flyte_nb.wire.pb import ErrorDocument


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for folder in ("root/empty", "not-the-root", "listed", "unlisted"):
        (home / folder).mkdir(parents=True)
    root = home / "root"
    bucket = stage("flyte1_cluster", root)
    for name in ("a7x9", "good", "nested"):
        shutil.move(bucket / EXECUTIONS.format(name), root / name)
    flags = [
        f"--FileContentsManager.root_dir={root}",
        f"--MappingKernelManager.root_dir={root}",
        f"--FlyteNb.allowed_folders={home / 'listed'}",
    ]
    with jupyter_server(home / "not-the-root", home, *flags) as started:
        yield dataclasses.replace(started, root=root)


def view(lab, path):
    lab.close_all()
    lab.command("docmanager:open", path=path)
    return lab.page.locator(".fnb-file")


def menu_of(lab, name):
    lab.close_all()
    lab.command("filebrowser:refresh")
    item = lab.page.locator(".jp-DirListing-itemText", has_text=re.compile(f"^{name}$"))
    item.click(button="right")
    expect(lab.page.get_by_role("menuitem", name="Rename")).to_be_visible()
    return lab.page.get_by_role("menuitem", name="Open as Flyte Run")


def test_a_viewed_file_is_never_saved_or_checkpointed(lab):
    fnb.save(path := lab.server.root / "viewed/inputs.pb", {"epochs": 3})
    before = path.stat().st_mtime_ns
    expect(item(view(lab, "viewed/inputs.pb"), "epochs")).to_be_visible()
    for command in ("save", "save-all", "save-as"):
        lab.command(f"docmanager:{command}")
    expect(lab.page.get_by_text("This file is only viewed")).to_be_visible()
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)
    assert (os.listdir(path.parent), path.stat().st_mtime_ns) == (["inputs.pb"], before)


def test_a_linked_folder_opens_or_names_the_setting(lab):
    for name, said in (("listed", "epochs"), ("unlisted", "FlyteNb.allowed_folders")):
        fnb.save(lab.server.root.parent / name / "inputs.pb", {"epochs": 3})
        (lab.server.root / name).symlink_to(lab.server.root.parent / name)
        expect(view(lab, f"{name}/inputs.pb")).to_contain_text(said)


def test_a_long_traceback_shows_its_last_line(lab):
    frames = "".join(f'  File "deep.py", line {n}, in call\n    call()\n' for n in range(2000))
    error = {"code": "KeyError", "message": f"Traceback:\n{frames}KeyError: 'the last word'"}
    fnb.save(lab.server.root / "error.pb", ErrorDocument(error=error))
    lines = view(lab, "error.pb").locator("pre span")
    expect(lines.filter(has_text="the last word")).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize("name", ["a7x9", "bug.zip"])
def test_a_folder_or_a_zip_opens_as_a_run_with_no_kernel(lab, name):
    fnb.configure(raw_data_prefix=lab.server.root / "bucket")
    fnb.open_run(lab.server.root / "a7x9").save(lab.server.root / "bug.zip")
    menu_of(lab, name).click()
    viewer = lab.page.locator(".fnb-file")
    expect(viewer.locator(".fnb-facts").first).to_contain_text("ZeroDivisionError")
    expect(viewer.get_by_role("group", name="Graph")).to_contain_text("3 succeeded, 1 failed")
    assert serious_faults(viewer) == []
    for step in ("n1[2]", "inputs", "fish"):
        viewer.get_by_role("treeitem").filter(has_text=step).first.click()
        lab.page.keyboard.press("ArrowRight")
    expect(viewer.get_by_role("grid")).to_contain_text("18")
    assert lab.page.request.get(lab.server.address("api/kernels")).json() == []


def test_a_runs_graph_opens_actions_and_values_by_keyboard(lab):
    menu_of(lab, "a7x9").click()
    viewer, keyboard = lab.page.locator(".fnb-file"), lab.page.keyboard
    viewer.get_by_role("button", name="the cause").focus()
    keyboard.press("ArrowLeft")
    expect(viewer.get_by_role("button", name="fish, from n0 to n1")).to_be_focused()
    keyboard.press("Enter")
    expect(viewer.locator(".fnb-title")).to_contain_text("n1.inputs.fish")
    viewer.get_by_role("treeitem").first.click()
    viewer.get_by_role("button", name="the cause").click()
    viewer.get_by_role("gridcell", name="failed").click()
    expect(viewer.locator(".fnb-title .fnb-name")).to_have_text("n1[2]")


def test_a_saved_graph_folds_and_opens_and_so_does_an_offer(lab):
    root = view_of(fnb.open_run(lab.server.root / "nested"))
    add_offer(root, "Show the first", "n0")
    nbformat.write(notebook_showing(bundle_of(root)), lab.server.root / "saved.ipynb")
    saved = open_without_kernel(lab, "saved.ipynb")
    inner = saved.get_by_role("button", name="n0/n1: ")
    inner.click()
    expect(saved.locator(":focus")).to_contain_text("run['n0/n1']")
    saved.get_by_role("button", name="Actions of n0", exact=True).click()
    expect(inner).to_have_count(0)
    saved.get_by_role("button", name="Show the first").click()
    expect(saved.locator(":focus")).to_contain_text("run['n0']")
    assert serious_faults(saved) == []


def test_protobuf_text_opens_in_the_viewer(lab):
    fnb.save(lab.server.root / "inputs.txtpb", {"epochs": 3})
    expect(item(view(lab, "inputs.txtpb"), "epochs")).to_be_visible()


def test_only_folders_and_zips_are_offered_and_others_say_why(lab):
    fnb.save(lab.server.root / "inputs.pb", {"n": 1})
    expect(menu_of(lab, "inputs.pb")).to_be_hidden()
    lab.page.keyboard.press("Escape")
    menu_of(lab, "empty").click()
    viewer = lab.page.locator(".fnb-file")
    expect(viewer).to_contain_text("holds no run")
    shutil.copytree(lab.server.root / "good", lab.server.root / "empty/good")
    lab.page.get_by_title("Read the run again").click()
    expect(viewer).to_contain_text("7 actions: 7 succeeded")
    shutil.copytree(lab.server.root / "good", lab.server.root / "empty/other")
    lab.page.get_by_title("Read the run again").click()
    expect(viewer).to_contain_text("holds 2 runs")
    assert [line.strip() for line in viewer.inner_text().splitlines()[-2:]] == ["good", "other"]


def test_from_a_failed_run_to_its_values_in_a_notebook(lab):
    lab.run_notebook(
        "debug.ipynb",
        "%load_ext flyte_nb\nimport flyte_nb as fnb, pandas as pd\n"
        "fnb.configure(raw_data_prefix='bucket')\n"
        "def split(fish: pd.DataFrame, divisor: int) -> int:\n"
        "    return int(fish.weight.sum()) // divisor",
        "run = %flyte_run a7x9",
        "bad = run.failed[0]\nfnb.call(split, bad, overrides={'divisor': 2})",
        "fnb.diff(fnb.open_run('good'), run)",
        "run.save('mine.zip')",
        "fnb.call(split, bad)",
    )
    expect(lab.output(5)).to_contain_text("ZeroDivisionError")
    for position, said in enumerate(["produced by n0.outputs.o0", "18", "n1[2]", "n1[2]"], 1):
        expect(lab.output(position)).to_contain_text(said)


def test_a_runs_tab_opens_in_a_notebook(lab):
    with fnb.record(lab.server.root / "my run"):
        flytekit_tasks.invert(x=2)
    menu_of(lab, "my run").click()
    lab.page.get_by_text("Open in notebook").click()
    lab.wait_for_kernel()
    lab.command("notebook:run-all-cells")
    expect(lab.output(1).locator(".fnb-explorer .fnb-graph")).to_contain_text("invert")


def test_the_palettes_cells_run_in_a_fresh_notebook(lab):
    (lab.server.root / "fresh").mkdir()
    lab.run_notebook("fresh/new.ipynb", "")
    lab.command("flyte-nb:insert-explorer")
    lab.command("flyte-nb:insert-resolver-map")
    lab.command("notebook:run-all-cells")
    expect(item(lab.page.locator(".fnb-explorer"), "folds")).to_be_visible()
    expect(lab.page.locator(".fnb-resolver")).to_contain_text("No mappings yet")
