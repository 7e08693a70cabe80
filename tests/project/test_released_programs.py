"""What was written against a release still runs: its tutorials, its manual and its names."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.public_names import public_names

STORED = Path(__file__).parent / "stored" / "v1_programs"
PROGRAMS = json.loads((STORED / "programs.json").read_text())
# Each in a process of its own, because they register things.
RUNNER = """
import json, sys
from IPython import InteractiveShell
shell = InteractiveShell.instance()
for cell in json.load(sys.stdin):
    shell.run_cell(cell).raise_error()
"""


def run_cells(cells, folder):
    program = json.dumps(cells).replace("/tmp/flyte-tutorial", str(folder))
    run = subprocess.run(
        [sys.executable, "-c", RUNNER], input=program, text=True, capture_output=True
    )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs(name, tmp_path):
    run_cells(PROGRAMS[name], tmp_path)


def test_every_name_takes_the_arguments_that_it_took():
    today = public_names()
    for name, parameters in json.loads((STORED / "names.json").read_text()).items():
        assert name in today
        if parameters is None:
            continue
        signature = inspect.Signature(
            inspect.Parameter(word, getattr(inspect.Parameter, kind), **_default(kind, required))
            for word, kind, required in today[name]
        )
        named = [word for word, kind, _ in parameters if "KEYWORD" in kind and "VAR" not in kind]
        positional = [word for word, kind, _ in parameters if kind.startswith("POSITIONAL")]
        required = [word for word, kind, needed in parameters if needed and word in named]
        leading = [word for word in positional if word not in named]
        signature.bind(*leading, **dict.fromkeys(named))
        signature.bind(*leading, **dict.fromkeys(required))
        places = [word for word, kind, _ in today[name] if kind.startswith("POSITIONAL")]
        renamed = {"Literals.value": {"name": "path"}}.get(name, {})
        assert places[: len(positional)] == [renamed.get(word, word) for word in positional], name


def _default(kind, required):
    return {} if required or "VAR" in kind else {"default": None}
