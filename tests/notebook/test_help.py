"""What ? shows."""

import re
import textwrap

import pytest


@pytest.mark.parametrize(("kind", "sign", "count"), [("line", "%", 14), ("cell", "%%", 1)])
def test_every_magic_has_an_example_that_runs_by_itself(kernel, kind, sign, count):
    names = eval(kernel.value(f"list(get_ipython().magics_manager.magics[{kind!r}])"))
    names = [name for name in names if name.startswith("flyte_")]
    assert len(names) == count
    for name in names:
        kernel.outputs("import shutil; shutil.rmtree('example', ignore_errors=True)")
        kernel.outputs(f"{sign}{name}?")
        help_text = kernel.reply["payload"][0]["data"]["text/plain"]
        example = textwrap.dedent(re.search(r"Examples:\n((?: .*\n)+)", help_text)[1])
        kernel.outputs("%reset -f")
        outputs = kernel.outputs(example)
        assert kernel.reply["status"] == "ok", (name, outputs)
