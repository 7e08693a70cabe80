import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def build(kind, source, output, **options):
    command = [sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", output]
    return subprocess.run(command, cwd=source, capture_output=True, text=True, **options)


@pytest.fixture
def unpacked_sdist(tmp_path):
    build("sdist", ROOT, tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        sdist.extractall(tmp_path / "sdist", filter="data")
    return next((tmp_path / "sdist").iterdir())


def test_an_sdist_builds_a_whole_wheel_without_node(unpacked_sdist, tmp_path):
    build("wheel", unpacked_sdist, tmp_path, env={"PATH": ""}, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = "\n".join(wheel.namelist())
    assert "flyte_nb/static/widget.js" in names
    assert "flyte_nb/static/LICENSE-preact.txt" in names
    assert "share/jupyter/labextensions/flyte-nb/static/remoteEntry" in names
    assert "etc/jupyter/jupyter_server_config.d/flyte_nb.json" in names


def test_a_stale_build_is_not_reused(unpacked_sdist, tmp_path):
    with open(unpacked_sdist / "labextension/src/style.css", "a") as style:
        style.write("\n")
    attempt = build("wheel", unpacked_sdist, tmp_path, env={"PATH": ""})
    assert "npm" in attempt.stderr
    assert not list(tmp_path.glob("*.whl"))


def test_converting_an_int_imports_nothing_heavy():
    libraries = {"pandas", "pyarrow", "numpy", "duckdb", "fsspec", "asyncio", "IPython"}
    ours = {
        f"flyte_nb.{layer}" for layer in ("tables", "runs", "view", "compare", "debug", "notebook")
    }
    heavy = libraries | ours | {"flyte", "flytekit"}
    code = f"import sys, flyte_nb; flyte_nb.to_literal(1); print(sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
