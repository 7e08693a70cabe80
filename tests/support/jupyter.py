"""A real Jupyter server and a real browser, neither of which calls out."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

from support.offline import free_port
from support.s3 import wait_for_port

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# Whole notebooks stay in the page, so that a test can look at any cell.
SETTINGS = {
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}

AXE = Path(__file__).parents[2] / "labextension/node_modules/axe-core/axe.min.js"
SET_UP = "%load_ext flyte_nb\nimport flyte_nb as fnb"
ROWS = 400_000  # of the table in the shared server's outputs.pb
KERNEL_IS_IDLE = (
    "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
)

expect.set_options(timeout=45_000)


@dataclass
class Server:
    url: str
    token: str
    root: Path

    def address(self, path):
        return f"{self.url}{path}{'&' if '?' in path else '?'}token={self.token}"

    def write_notebook(self, name, *sources):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.root / name
        )


@contextlib.contextmanager
def jupyter_server(root, home, *flags, python=sys.executable):
    """Serves under a prefix, as JupyterHub does."""
    port, token = free_port(), uuid.uuid4().hex
    for plugin, values in SETTINGS.items():
        path = home / "config/lab/user-settings" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    command = [
        *(python, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        f"--port={port}",
        f"--IdentityProvider.token={token}",
        f"--ServerApp.root_dir={root}",
        "--ServerApp.base_url=/user/ada/",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        *flags,
    ]
    folders = (
        ("JUPYTER_CONFIG_DIR", "config"),
        ("JUPYTER_DATA_DIR", "data"),
        ("IPYTHONDIR", "ipython"),
    )
    environment = os.environ | {name: str(home / folder) for name, folder in folders}
    with (
        open(home / "server.log", "w") as log,
        subprocess.Popen(command, env=environment, cwd=root, stdout=log, stderr=log) as process,
    ):
        try:
            wait_for_port(port, process)
            yield Server(f"http://127.0.0.1:{port}/user/ada/", token, root)
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()  # the server does not always finish shutting down


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)


class Lab:
    """One JupyterLab page."""

    def __init__(self, browser, server, width=1280, height=900, **options):
        self.server = server
        self.context = browser.new_context(viewport={"width": width, "height": height}, **options)
        self.context.set_default_timeout(60_000)
        self.context.grant_permissions(["clipboard-read", "clipboard-write"])
        self.page = self.context.new_page()
        self.workspace = uuid.uuid4().hex
        self.page.goto(server.address(f"lab/workspaces/{self.workspace}"))
        self.wait_until_ready()

    def wait_until_ready(self):
        self.page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def command(self, name, **args):
        self.page.evaluate(
            "([n, a]) => jupyterapp.commands.execute(n, a).then(() => {})", [name, args]
        )

    def close_all(self):
        """Without the questions that closing a changed notebook asks."""
        self.page.evaluate("[...jupyterapp.shell.widgets('main')].forEach((w) => w.dispose())")

    def run_notebook(self, name, *sources):
        self.close_all()
        if sources:
            self.server.write_notebook(name, *sources)
        self.command("docmanager:open", path=name)
        self.wait_for_kernel()
        self.command("notebook:run-all-cells")

    def wait_for_kernel(self):
        self.page.wait_for_function(KERNEL_IS_IDLE)

    def output(self, cell):
        return (
            self.page.locator(".jp-NotebookPanel:visible .jp-CodeCell")
            .nth(cell)
            .locator(".jp-OutputArea")
        )

    def execute(self, code):
        """Runs code in the open notebook's kernel, and returns what it printed or raised."""
        return self.page.evaluate(
            """async (code) => {
                const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
                const future = kernel.requestExecute({ code });
                let text = "";
                future.onIOPub = ({ content }) => { text += content.text ?? content.evalue ?? ""; };
                await future.done;
                return text.trim();
            }""",
            code,
        )

    def set_theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {name}"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


def item(within, text):
    return within.get_by_role("treeitem").filter(has_text=text).last


def cell(within, row, column):
    rows = within.get_by_role("grid").get_by_role("row")
    return rows.nth(row + 1).get_by_role("gridcell").nth(column)


def double_click(lab, name):
    lab.close_all()
    lab.command("filebrowser:refresh")
    lab.page.locator(".jp-DirListing-itemText", has_text=re.compile(f"^{name}$")).dblclick()
    return lab.page.locator(".fnb-file")


def notebook_showing(*bundles):
    outputs = [nbformat.v4.new_output("display_data", b) for b in json.loads(json.dumps(bundles))]
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("", outputs=outputs)])


def open_without_kernel(lab, name):
    lab.close_all()
    no_kernel = {"shouldStart": False, "canStart": False}
    lab.command("docmanager:open", path=name, kernelPreference=no_kernel)
    return lab.output(0).locator(".fnb-saved")


def serious_faults(view):
    """What axe finds in one of our views."""
    if not view.page.evaluate("'axe' in window"):
        view.page.add_script_tag(path=AXE)
    found = view.evaluate("(view) => axe.run(view, { iframes: false }).then((r) => r.violations)")
    return [
        f"{fault['id']}: {node['html'][:150]} {node['failureSummary'][:300]}"
        for fault in found
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"][:3]
    ]
