"""What other tools get from our outputs, and we from theirs."""

import re
import subprocess
import sys
import types

import nbconvert
import nbformat
import pytest
from flyteidl2.core.literals_pb2 import Literal
from google.protobuf import text_format
from IPython.core.formatters import DisplayFormatter
from traitlets.config import Config

import flyte_nb as fnb
from flyte_nb.view.model import MIME_TYPE

TASK = """
from flytekitplugins.papermill import NotebookTask
outputs = {"note": str, "long": str}
task = NotebookTask("nb", "task.ipynb", inputs={"n": int}, outputs=outputs, output_notebooks=False)
task.render_nb_html = lambda *_: None
note, long = task.execute(n=100_000)
assert (note, long) == ("é # \\n\\u2028", "x" * 100_000), note
"""
CELLS = {
    "parameters": "n = 1",
    "set-up": "%load_ext flyte_nb\nfrom flytekitplugins.papermill import record_outputs",
    "outputs": "record_outputs(note='é # \\n\\u2028', long='x' * n)",
}


def test_a_papermill_task_returns_its_outputs_with_the_extension_loaded(tmp_path):
    cells = [nbformat.v4.new_code_cell(c, metadata={"tags": [tag]}) for tag, c in CELLS.items()]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, "task.ipynb")
    (tmp_path / "task.py").write_text(TASK)
    run = subprocess.run([sys.executable, "task.py"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert MIME_TYPE in (tmp_path / "task-out.ipynb").read_text()


def test_a_messages_plain_text_is_its_view_and_parses(kernel):
    text = kernel.value("fnb.to_literal({'a': ['x\\ny']})")
    assert text.startswith("# dict[str, list[str]]")
    assert text_format.Parse(text, Literal()) == fnb.to_literal({"a": ["x\ny"]})


@pytest.mark.parametrize(
    "value", ["list(range(100_000))", "fnb.File('https://host.invalid/a?signature=hush')"]
)
def test_a_message_that_is_too_long_or_secret_shows_only_its_view(kernel, value):
    text = kernel.value(f"fnb.to_literal({value})")
    assert not text.startswith("#")
    assert len(text) < 5000
    assert "hush" not in text


def test_a_terminal_shows_the_view_alone():
    code = "%load_ext flyte_nb\nimport flyte_nb\ndisplay(flyte_nb.to_literal(1))"
    command = [sys.executable, "-m", "IPython", "--no-banner", "--colors=nocolor", "-c", code]
    assert subprocess.check_output(command, text=True).strip().endswith("int  1")


@pytest.mark.parametrize(
    "code",
    ["fnb.save('a.pb', {'n': 1})", "fnb.File('a.pb')", "fnb.Dir('.')", "fnb.DataFrame(df)"],
)
def test_our_classes_show_themselves_without_the_extension(kernel, code):
    kernel.outputs("%unload_ext flyte_nb")
    assert kernel.shown(code)[MIME_TYPE]["root"]["kind"] != "unreadable"


def test_colab_is_told_which_widget_manager_to_use(monkeypatch):
    colab = types.SimpleNamespace(
        enable_custom_widget_manager=lambda: None,
        _widgets=types.SimpleNamespace(_installed_url="manager.js"),
    )
    monkeypatch.setitem(sys.modules, "google.colab.output", colab)
    bundle, metadata = DisplayFormatter().format(fnb.explore([1, 2]))
    assert "colab" in metadata["application/vnd.jupyter.widget-view+json"]
    assert MIME_TYPE in bundle


def test_nbconvert_shows_the_static_view_of_an_explorer_that_it_ran():
    cell = nbformat.v4.new_code_cell("import flyte_nb as fnb\nfnb.explore(['cod'.upper()])")
    exporter = nbconvert.HTMLExporter(Config(ExecutePreprocessor={"enabled": True}))
    page, _ = exporter.from_notebook_node(nbformat.v4.new_notebook(cells=[cell]))
    assert "COD" in re.sub(r"(?s)<script.*?</script>", "", page)
