"""A browser, a server and a JupyterLab page, which the tests of one file share."""

import os

import numpy as np
import pandas as pd
import pytest
from support.jupyter import CHROMIUM, ROWS, Lab, chromium, jupyter_server
from support.views import MARKUP

import flyte_nb as fnb


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("these need chromium on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (root := home / "root").mkdir()
    ids = np.arange(ROWS)
    table = pd.DataFrame({"id": ids + 2**62, "down": ROWS - ids, MARKUP: MARKUP})
    values = {"table": table, "config": {"lr": 0.5, "name": MARKUP}, "xs": list(range(1000))}
    fnb.save(root / "outputs.json", fnb.save(root / "outputs.pb", values, copy_data=True))
    with jupyter_server(root, home) as started:
        yield started


@pytest.fixture(scope="module")
def lab(browser, server):
    opened = Lab(browser, server)
    elsewhere = []
    opened.page.on(
        "request",
        lambda r: (
            r.url.startswith(("http://127.0.0.1", "blob:", "data:")) or elsewhere.append(r.url)
        ),
    )
    yield opened
    assert elsewhere == []
