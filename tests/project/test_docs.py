"""The manual's examples run, page by page, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import flyte_nb as fnb

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
# In IPython, for the magics, and in a process of its own, because examples register things.
RUNNER = """
import re, sys
from IPython import InteractiveShell
shell = InteractiveShell.instance()
for example in re.findall(r"^```python\\n(.*?)^```", sys.stdin.read(), re.M | re.S):
    shell.run_cell(example).raise_error()
"""


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "notebooks", tmp_path, dirs_exist_ok=True)
    run = subprocess.run(
        [sys.executable, "-c", RUNNER], input=page.read_text(), text=True, capture_output=True
    )
    assert run.returncode == 0, run.stdout + run.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"


def test_every_public_name_is_in_the_api_page():
    page = (ROOT / "docs/api.md").read_text()
    names = [name for name in fnb.__all__ if "ipython" not in name]
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []
