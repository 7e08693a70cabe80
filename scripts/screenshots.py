"""Takes the manual's screenshots in a real JupyterLab. Run it with ``make screenshots``.

Given a folder, it puts every view there, in both themes, for looking over.
"""

import sys
import tempfile
from pathlib import Path

from support import offline
from support.jupyter import Lab, chromium, expect, jupyter_server

IMAGES = Path(__file__).parent.parent / "docs" / "images"
IN_THE_MANUAL = {"explorer-light", "resolver-dark", "viewer-dark"}

SET_UP = """\
%load_ext flyte_nb
from dataclasses import dataclass
import numpy as np, pandas as pd, flyte_nb as fnb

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

def train(trips: pd.DataFrame, config: Config, folds: list, seed: int | None = None) -> float: ...

values = {"trips": trips, "config": Config(0.01, [64, 32], "adam"), "folds": [3, 5, 8], "mae": 0.41}
outputs = fnb.save("run.pb", values)
fnb.save("outputs.pb", values, copy_data=True)
other = outputs.replace("config.lr", 0.1).replace("trips", trips.assign(km=trips.km.clip(0, 12)))
stored = outputs.value("trips", fnb.DataFrame).uri
fnb.RemoteFSPathResolver.add_mapping("flyte://data/trips", stored)
fnb.RemoteFSPathResolver.add_prefix_mapping("s3://old-bucket/runs", "/mnt/archive/runs")
try:
    fnb.to_literal({"train": fnb.File("flyte://data/trips/")})
except fnb.UnresolvedUriError:
    pass
"""
CELLS = {
    "inline": "lit = %flyte_to_literal trips --columns station,km,rating\nlit",
    "literals": "outputs",
    "explorer": "%flyte_explore outputs",
    "resolver": "%flyte_resolver",
    "diff": "%flyte_diff outputs other",
    "audit": "%flyte_type train",
}


def take_all(lab: Lab, folder: Path, wanted: set[str] | None) -> None:
    def take(name: str, theme: str, element: object) -> None:
        if wanted is None or f"{name}-{theme}" in wanted:
            lab.page.mouse.move(0, 0)
            element.screenshot(path=folder / f"{name}-{theme}.png")

    def wait_for_summaries(within: object) -> None:
        expect(within.locator(".fnb-caption")).to_contain_text(["null"] * 4)
        expect(within.locator(".fnb-caption", has_text="…")).to_have_count(0)

    lab.command("application:toggle-left-area")
    lab.run_notebook("tour.ipynb", SET_UP, *CELLS.values())
    cells = lab.page.locator(".jp-CodeCell")
    explorer = lab.output(3)
    explorer.get_by_role("treeitem").filter(has_text="config").last.click()
    explorer.get_by_role("treeitem").filter(has_text="trips").last.click()
    wait_for_summaries(explorer)
    for theme in ("light", "dark"):
        lab.set_theme(theme.title())
        for position, name in enumerate(CELLS, 1):
            take(name, theme, cells.nth(position))

    lab.close_all()
    lab.command("application:toggle-left-area")
    lab.command("docmanager:open", path="outputs.pb")
    viewer = lab.page.locator(".fnb-file")
    viewer.get_by_role("treeitem").filter(has_text="trips").click()
    viewer.get_by_role("tab", name="Columns").click()
    viewer.get_by_role("checkbox", name="member").uncheck()
    wait_for_summaries(viewer)
    for theme in ("dark", "light"):
        lab.set_theme(theme.title())
        take("viewer", theme, lab.page)


def main() -> None:
    offline.stay_on_this_machine()
    folder, wanted = (Path(sys.argv[1]), None) if sys.argv[1:] else (IMAGES, IN_THE_MANUAL)
    with tempfile.TemporaryDirectory(prefix="demo") as scratch:
        root, home = Path(scratch, "run"), Path(scratch)
        root.mkdir()
        with jupyter_server(root, home) as server, chromium() as browser:
            take_all(Lab(browser, server, 1240, 820), folder, wanted)


if __name__ == "__main__":
    main()
