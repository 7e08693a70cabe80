"""The explorer and its previews in a notebook, as someone who debugs a run uses them."""

import contextlib
import http.server
import threading

import numpy as np
import pandas as pd
import pytest
from support.contents import REPORT, trials, write_all
from support.jupyter import (
    SET_UP,
    cell,
    expect,
    item,
    serious_faults,
)

import flyte_nb as fnb

LONG = "start " + "x" * 3000 + " end"
LONG_NAME = "a_very_long_name_" * 20
EXPLORE = "explorer = fnb.explore('all.pb')\nexplorer"


@pytest.fixture(scope="module")
def values(server):
    ids = np.arange(1200)
    trips = pd.DataFrame({"n": ids, "station": np.where(ids % 3, "Zoo", "Harbour"), "lap": ids % 4})
    trips["note"] = [LONG if n == 2 else f"note {n}" for n in ids]
    trips["tags"] = [{"seen": [int(n), 7]} for n in ids]
    wide = pd.DataFrame(np.arange(9000).reshape(30, 300)).add_prefix("c")
    sweep = trials(5000)
    sweep[4321].optimiser.name = "lion"
    made = write_all(server.root / "files") | {"trials": sweep}
    made |= {"trips": trips, "wide": wide.rename(columns={"c1": LONG_NAME})}
    fnb.save(server.root / "all.pb", made, copy_data=True)
    return made


@pytest.fixture(scope="module")
def opened(lab, values):
    lab.run_notebook("explorer.ipynb", SET_UP, EXPLORE)
    return lab.output(1).locator(".fnb-explorer")


def choose(lab, explorer, path):
    """By way of another node, so that nothing is left of an earlier visit."""
    for step in ("importance", path):
        lab.execute(f"explorer.selected = {step!r}")
        expect(explorer.locator(".fnb-title .fnb-name")).to_have_text(step)
    settle(explorer)


def settle(explorer):
    expect(explorer.locator('[aria-busy="true"], .fnb-stale')).to_have_count(0)


def press(lab, *keys):
    for key in keys:
        lab.page.keyboard.press(key)


def header(explorer, name):
    return explorer.get_by_role("columnheader").filter(
        has=explorer.page.get_by_title(name, exact=True)
    )


def clipboard(lab):
    return lab.page.evaluate("navigator.clipboard.readText()")


def test_no_key_reaches_the_notebook_and_the_focus_shows(lab, opened):
    choose(lab, opened, "trips")
    cells = "jupyterapp.shell.currentWidget.model.toJSON().cells.map((cell) => cell.source)"
    before = lab.page.evaluate(cells)
    opened.get_by_role("treeitem", selected=True).focus()
    stops = []
    while "grid" not in stops:
        press(lab, "Tab")
        focused = opened.locator(":focus")
        expect(focused).to_have_css("outline-style", "solid")
        stops.append(focused.evaluate("(e) => e.role ?? e.tagName.toLowerCase()"))
        if stops[-1] != "input":
            press(lab, *"xddbm")
    assert {"tab", "button", "select", "input"} <= set(stops)
    opened.locator(".fnb-title").click()
    press(lab, *"xdd")
    opened.get_by_label("Filter value").fill("1")
    press(lab, "Enter")
    opened.get_by_role("button", name="Remove filter").press("Enter")  # which then goes away
    expect(opened.locator(".fnb-chip")).to_have_count(0)
    press(lab, *"xdd")
    assert lab.page.evaluate(cells) == before


def test_dragging_clicking_sorting_and_searching_reach_python(lab, opened):
    choose(lab, opened, "trips")
    bins = header(opened, "n").locator(".fnb-bins span")
    axis = header(opened, "n").locator(".fnb-axis span")
    expect(axis).to_have_text(["0", "1199"])
    bins.nth(1).hover()
    expect(axis).to_have_text(["100", "200"])
    expect(header(opened, "note")).to_contain_text("0% null · 1,200 distinct")
    bins.nth(0).drag_to(bins.nth(2))
    expect(opened.locator(".fnb-footer")).to_contain_text("300 rows of 1,200")
    header(opened, "station").get_by_role("button", name="Harbour").click()
    expect(opened.locator(".fnb-footer")).to_contain_text("100 rows of 1,200")
    expect(header(opened, "n").get_by_role("img")).to_have_accessible_name(
        "Histogram from 0 to 1197"
    )
    opened.get_by_title("lap", exact=True).click()
    for _ in range(2):
        opened.get_by_title("n", exact=True).click(modifiers=["Shift"])
    opened.get_by_label("Search rows").fill("NOTE 2")
    kept = [n for n in range(0, 300, 3) if str(n).startswith("2")]
    kept.sort(key=lambda n: (n % 4, -n))
    expect(opened.locator(".fnb-footer")).to_contain_text(f"{len(kept)} rows of 1,200")
    expect(cell(opened, 1, 0)).to_have_text(str(kept[1]))
    settle(opened)
    assert serious_faults(opened) == []
    opened.get_by_role("button", name="Copy as Python").click()
    expect(opened.get_by_role("button", name="Copied")).to_be_visible()
    expect(opened.get_by_role("grid")).to_be_visible()
    printed = lab.execute(f"{clipboard(lab)}print(df.n.tolist(), df.equals(explorer.rows()))")
    assert printed == f"{kept} True"


def test_a_row_shows_whole_and_a_cell_copies_whole_by_keyboard(lab, opened):
    choose(lab, opened, "trips")
    opened.get_by_role("grid").focus()
    press(lab, *["ArrowDown"] * 3, *["ArrowRight"] * 3, "Enter", "Control+c")
    panel = opened.get_by_label("Whole row")
    expect(panel.locator(".fnb-current samp")).to_have_text(LONG)
    expect(panel.locator("details li")).to_have_text(["0: 2", "1: 7"])
    expect(opened.locator(".fnb-footer")).to_contain_text("Copied the whole cell")
    assert clipboard(lab) == LONG
    assert serious_faults(opened) == []
    press(lab, "Escape", "ArrowLeft", "=")
    expect(opened.locator(".fnb-footer")).to_contain_text("300 rows of 1,200")
    press(lab, "Control+ArrowLeft", "Enter", "Enter")
    expect(cell(opened, 0, 0)).to_have_text("1198")


def test_a_failed_query_says_so_and_keeps_the_rows(lab, opened):
    choose(lab, opened, "trips")
    opened.get_by_label("Filter value").fill("many")
    press(lab, "Enter")
    expect(opened.get_by_role("alert")).to_contain_text("'many' is no value of 'n'")
    expect(cell(opened, 1, 0)).to_have_text("1")
    opened.get_by_role("button", name="Remove filter").click()
    expect(opened.locator(".fnb-footer")).to_contain_text("1,200 rows")


def test_a_late_reply_never_replaces_a_newer_one(lab, opened):
    choose(lab, opened, "trips")
    lab.execute(
        "held, send = [], explorer.send\n"
        "is_late = lambda sent: sent['reply'].get('node', {}).get('path') == 'log'\n"
        "explorer.send = lambda sent: held.append(sent) if is_late(sent) else send(sent)"
    )
    tree = opened.get_by_role("tree")
    tree.get_by_title("log", exact=True).click()
    expect(opened.get_by_role("alert")).to_contain_text("has not answered yet")
    tree.get_by_title("image", exact=True).click()
    expect(opened.locator(".fnb-title")).to_contain_text("JPEG 1,200 × 800")
    lab.execute("del explorer.send; send(*held)")
    expect(opened.get_by_role("alert")).to_have_count(0)
    expect(opened.locator(".fnb-title .fnb-name")).to_have_text("image")


def test_a_search_among_records_lands_on_the_hit(lab, opened):
    search = opened.get_by_label("Search keys and values")
    search.fill("lion")
    expect(opened.get_by_role("tree", name="Matches")).to_contain_text("trials[4321]")
    search.press("Enter")
    expect(opened.locator(".fnb-title")).to_have_text("trials[4321].optimiser.namestr'lion'")
    search.fill("")
    expect(opened.get_by_role("treeitem", selected=True, level=5)).to_be_in_viewport()
    item(opened, "Show earlier (4,300 left)").click()
    expect(item(opened, "Show earlier (4,200 left)")).to_be_attached()


def test_previews_lead_further(lab, opened):
    choose(lab, opened, "trials")
    opened.get_by_title("Open trials[3]", exact=True).click()
    expect(opened.locator(".fnb-title .fnb-name")).to_have_text("trials[3]")

    choose(lab, opened, "array")
    opened.get_by_role("tab", name="Table").click()
    opened.get_by_label("Slice").fill("9")
    press(lab, "Enter")
    expect(opened.get_by_role("alert")).to_contain_text("no index 9")
    opened.get_by_label("Slice").fill(":, 42, 100:")
    press(lab, "Enter")
    expect(cell(opened, 0, 0)).to_have_text("NaN")
    expect(opened.get_by_label("Slice")).to_be_focused()

    choose(lab, opened, "log")
    end = opened.get_by_label("The end", exact=True)
    pane, text = end.bounding_box(), end.locator("pre").bounding_box()
    assert text["y"] + text["height"] == pytest.approx(pane["y"] + pane["height"], abs=20)
    opened.get_by_role("button", name="More of the start").click()
    expect(opened.get_by_label("The start", exact=True)).to_contain_text("step 5000 ")

    choose(lab, opened, "folder")
    opened.get_by_role("button", name="shape_10.png").click()
    expect(opened.locator(".fnb-title")).to_contain_text("PNG 320 × 240")


def test_300_columns_in_a_narrow_dark_window(lab, opened):
    lab.set_theme("Dark")
    lab.command("application:toggle-left-area")
    lab.page.set_viewport_size({"width": 700, "height": 1000})
    choose(lab, opened, "wide")
    opened.get_by_label("Find column").fill("c25")
    press(lab, "Enter", "p", "Shift+ArrowRight", "Control+ArrowRight")
    for name, column, text in (("c25", 0, "25"), ("c299", -1, "299")):
        expect(header(opened, name)).to_be_in_viewport(ratio=0.95)
        expect(cell(opened, 0, column)).to_have_text(text)
    box = header(opened, "c25").bounding_box()
    header(opened, "c25").locator(".fnb-resize").hover()
    lab.page.mouse.down()
    lab.page.mouse.move(box["x"] + 90, box["y"] + 20)
    lab.page.mouse.up()
    assert box["width"] == 156
    assert header(opened, "c25").bounding_box()["width"] == pytest.approx(93, abs=3)
    cell(opened, 0, 0).click()
    expect(opened.get_by_label("Whole row")).to_contain_text(LONG_NAME)
    settle(opened)
    assert opened.evaluate(
        "(e) => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight"
    )
    assert serious_faults(opened) == []
    lab.page.set_viewport_size({"width": 1280, "height": 900})
    lab.set_theme("Light")


@pytest.mark.parametrize(
    "path", ["array", "checkpoint", "pipeline", "log", "folder", "report", "loss"]
)
def test_axe_finds_nothing_serious_in_a_preview(lab, opened, path):
    choose(lab, opened, path)
    assert serious_faults(opened) == []


class Listener(http.server.ThreadingHTTPServer):
    """Keeps how each connection began, which is empty if no request came over it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
        self.connections = []

    def finish_request(self, request, address):
        self.connections.append(start := bytearray())
        request.settimeout(2)
        with contextlib.suppress(OSError):
            start += request.recv(100)


def test_a_page_reaches_neither_jupyter_nor_the_network(lab):
    with Listener() as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{listener.server_port}/"
        (lab.server.root / "deck.html").write_text(f"""{REPORT}
            <link rel="preconnect" href="{url}"><link rel="stylesheet" href="{url}css">
            <meta http-equiv="refresh" content="0; {url}refresh">
            <img src="{url}image"><iframe src="{url}frame"></iframe><script src="{url}js"></script>
            <p style="background: url({url}style)"><a href="{url}link">onwards</a></p>
            <button onclick="location = '{url}move'">leave</button><p id="tried"></p>
            <script>
              const attempt = (work) =>
                Promise.resolve().then(work).then(() => "done", () => "refused");
              Promise.all([
                () => top.document.title, () => document.cookie, () => localStorage.length,
                () => fetch("{url}fetch", {{ mode: "no-cors" }}), () => open("{url}window").close(),
              ].map(attempt)).then((all) => {{ tried.textContent = [origin, ...all].join(" "); }});
            </script>""")
        reach = "(url) => fetch(url).catch(() => {})"  # as Jupyter's own page can
        lab.run_notebook("deck.ipynb", SET_UP, "fnb.explore('deck.html')")
        view = lab.output(1)
        page = view.frame_locator("iframe").frame_locator("iframe")
        expect(page.locator("#said")).to_have_text("Scripts have not run.")
        page.get_by_text("onwards").click()
        lab.page.evaluate(reach, f"{url}first")
        assert {bytes(start[:10]) for start in listener.connections} == {b"GET /first"}

        view.get_by_role("button", name="Run its scripts").click()
        expect(page.locator("#said")).to_have_text("Scripts have run.")
        expect(page.locator("#tried")).to_have_text("null" + " refused" * 5)
        page.get_by_text("leave").click()
        expect(page.locator("#said")).to_have_count(0)
        lab.page.evaluate(reach, f"{url}last")
        # The browser connects as soon as a script sets out to leave, but sends nothing.
        asked = {bytes(start.split()[1]) for start in listener.connections if start}
        assert asked == {b"/first", b"/last"}
        listener.shutdown()


@pytest.mark.parametrize("ending", ["restartKernel", "shutdown"])
def test_without_its_kernel_it_says_so_and_shows_what_it_has(lab, values, ending):
    lab.run_notebook(f"{ending}.ipynb", SET_UP, EXPLORE)
    explorer = lab.output(1).locator(".fnb-explorer")
    choose(lab, explorer, "trips")
    lab.page.evaluate(f"jupyterapp.shell.currentWidget.sessionContext.{ending}().then(() => {{}})")
    expect(explorer.locator(".fnb-notice")).to_contain_text("No longer live")
    explorer.get_by_title("lap", exact=True).click()
    expect(explorer.locator(".fnb-footer")).to_contain_text("no longer live")
    explorer.get_by_role("tree").get_by_title("log", exact=True).click()
    expect(explorer).to_contain_text("log cannot be shown")
    expect(cell(explorer, 1, 0)).to_have_text("1")
    expect(explorer.locator('[aria-busy="true"]')).to_have_count(0)
