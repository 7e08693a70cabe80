"""Beside nbval's run, which compares outputs: each tutorial also survives a second run."""

import json
import shutil
from pathlib import Path

import pytest
from support.kernels import kernel_in

FOLDER = Path(__file__).parents[2] / "notebooks"


@pytest.mark.parametrize("tutorial", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_tutorial_runs_twice_in_one_kernel(tutorial, tmp_path):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    cells = json.loads(tutorial.read_text().replace("/tmp/flyte-tutorial", str(tmp_path)))["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    with kernel_in(tmp_path) as kernel:
        for source in sources * 2:
            outputs = kernel.outputs(source)
            assert kernel.reply["status"] == "ok", outputs
            assert not [output for output in outputs if "Warning" in output.get("text", "")]
