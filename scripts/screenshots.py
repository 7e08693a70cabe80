"""Takes the manual's screenshots in a real JupyterLab. Run it with ``make screenshots``.

Given a folder, and a width if not the manual's, it puts every view there for looking over: in both
themes, live and reopened.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Locator, Page
from support import offline
from support.jupyter import Lab, chromium, expect, jupyter_server

IMAGES = Path(__file__).parent.parent / "docs" / "images"
REAL_RUN = Path(__file__).parent.parent / "notebooks" / "runs" / "season-3.zip"
IN_THE_MANUAL = {
    "run": "light",
    "explain": "light",
    "explorer": "light",
    "previews": "light",
    "resolver": "dark",
    "viewer": "dark",
}
WIDTH, HEIGHT = 1240, 900
OWN_WIDTHS = {
    "run": 960,
    "explain": 800,
    "previews": 960,
    "resolver": 1100,
}  # or much of them would be empty
THEMES = ("light", "dark")

SET_UP = """\
%load_ext flyte_nb
from dataclasses import dataclass
from pathlib import Path
import numpy as np, pandas as pd, flyte_nb as fnb
from support.contents import write_all

fnb.configure(raw_data_prefix="memory://bucket/raw")
rng, n = np.random.default_rng(0), 200_000
trips = pd.DataFrame({
    "started": pd.Timestamp("2030-01-01", tz="Europe/Oslo")
        + pd.to_timedelta(np.sort(rng.beta(2, 3, n) * 3e7).astype(int), "s"),
    "station": rng.choice(["Harbour", "Old Town", "Campus", "Zoo"], n, p=[0.45, 0.3, 0.2, 0.05]),
    "km": rng.gamma(4, 0.8, n).round(2),
    "rating": pd.array(rng.choice([None, 2, 3, 4, 5], n, p=[0.2, 0.05, 0.15, 0.35, 0.25]), "Int64"),
    "member": rng.random(n) < 0.7,
})

@dataclass
class Config:
    lr: float
    layers: list[int]
    optimiser: str

config, contents = Config(0.01, [64, 32], "adam"), write_all(Path("files"))
outputs = fnb.save("run.pb", {"trips": trips, "config": config, **contents})
fnb.save("outputs.pb", outputs, copy_data=True)

uri = outputs.value("trips", fnb.DataFrame).uri
fnb.RemoteFSPathResolver.add_mapping("flyte://data/trips", uri)
fnb.RemoteFSPathResolver.add_prefix_mapping("s3://old-bucket/runs", "/mnt/archive/runs")
try:
    fnb.to_literal({"train": fnb.File("flyte://data/trips/")})
except fnb.UnresolvedUriError:
    pass
"""
KINDS = [
    *("array", "checkpoint", "module", "pipeline", "table", "json", "yaml", "log", "image"),
    *("report", "folder", "trials", "loss", "importance"),
]
CELLS = {
    "explorer": "%flyte_explore outputs",
    "run": 'run = fnb.open_run("season-3.zip")\nrun',
    "explored-run": "fnb.explore(run)",
    "explain": "fnb.explain(run)",
    "resolver": "%flyte_resolver",
    "previews": 'fnb.load({name: outputs[name] for name in ["loss", "array"]})',
    "literals": "outputs",
    **{f"inline-{kind}": f"outputs[{kind!r}]" for kind in KINDS},
}


class Tour:
    def __init__(self, lab: Lab, folder: Path, width: int) -> None:
        self.lab, self.folder, self.width = lab, folder, width
        self.takes_all = folder != IMAGES

    def take(self, name: str, theme: str, element: Locator | Page) -> None:
        if self.takes_all or IN_THE_MANUAL.get(name) == theme:
            width = self.width if self.takes_all else OWN_WIDTHS.get(name, self.width)
            self.lab.page.set_viewport_size({"width": width, "height": HEIGHT})
            self.lab.page.mouse.move(0, 0)
            expect(self.lab.page.locator('.fnb [aria-busy="true"]')).to_have_count(0)
            expect(self.lab.page.locator(".fnb-caption:visible", has_text="…")).to_have_count(0)
            element.screenshot(path=self.folder / f"{name}{f'-{theme}' * self.takes_all}.png")

    def cells(self, prefix: str, theme: str) -> None:
        for position, name in enumerate(CELLS, 1):
            self.take(prefix + name, theme, self.lab.page.locator(".jp-CodeCell").nth(position))

    def notebook(self) -> None:
        lab = self.lab
        lab.command("application:toggle-left-area")
        lab.run_notebook("tour.ipynb", SET_UP, *CELLS.values())
        explorer = lab.output(1).locator(".fnb-explorer")
        for theme in THEMES:
            lab.set_theme(theme.title())
            for kind in KINDS if self.takes_all else ["log"]:  # leaving a table clears its query
                explorer.get_by_role("tree").get_by_title(kind, exact=True).first.click()
                expect(explorer.locator(".fnb-title .fnb-name")).to_have_text(kind)
                self.take(f"explored-{kind}", theme, explorer)
            explorer.get_by_role("tree").get_by_title("trips", exact=True).click()
            explorer.get_by_role("button", name="Old Town").click()
            explorer.get_by_role("grid").get_by_title("km", exact=True).dblclick()
            self.cells("", theme)
            for tab in ("Timeline", "Graph"):
                lab.output(2).get_by_role("tab", name=tab).click()
                self.take(f"run-{tab.lower()}", theme, lab.output(2))
            lab.page.set_viewport_size({"width": self.width, "height": HEIGHT})

    def reopened(self) -> None:
        self.lab.command("docmanager:save")
        self.lab.close_all()
        no_kernel = {"shouldStart": False, "canStart": False}
        self.lab.command("docmanager:open", path="tour.ipynb", kernelPreference=no_kernel)
        for theme in reversed(THEMES):
            self.lab.set_theme(theme.title())
            self.cells("reopened-", theme)

    def viewer(self) -> None:
        lab = self.lab
        lab.close_all()
        lab.command("application:toggle-left-area")
        lab.command("docmanager:open", path="outputs.pb")
        viewer = lab.page.locator(".fnb-file")
        viewer.get_by_role("tree").get_by_title("checkpoint", exact=True).click()
        viewer.get_by_role("button", name="7", exact=True).click()
        expect(viewer.locator(".fnb-title")).to_contain_text("3.weight")
        for theme in THEMES:
            lab.set_theme(theme.title())
            self.take("viewer", theme, lab.page)


def main() -> None:
    offline.stay_on_this_machine()
    os.environ["PYTHONPATH"] = str(Path(__file__).parent.parent.resolve() / "tests")  # the kernel's
    folder = Path(sys.argv[1]) if sys.argv[1:] else IMAGES
    width = int(sys.argv[2]) if sys.argv[2:] else WIDTH
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="demo") as scratch:
        root, home = Path(scratch, "run"), Path(scratch)
        root.mkdir()
        shutil.copy(REAL_RUN, root)
        with jupyter_server(root, home) as server, chromium() as browser:
            tour = Tour(Lab(browser, server, width, HEIGHT), folder, width)
            tour.notebook()
            if tour.takes_all:
                tour.reopened()
            tour.viewer()


if __name__ == "__main__":
    main()
