"""The magics and display hooks, in a real kernel."""

import re
from pathlib import Path

import pytest

from flyte_nb.view.model import MIME_TYPE


def test_the_first_round_trip(kernel):
    shown = kernel.shown("lit = %flyte_to_literal df\nlit")
    assert "2 rows × 3 columns" in shown["text/plain"]
    assert "<td>Ada</td>" in shown["text/html"]
    assert shown[MIME_TYPE]["version"] == 1
    code = "back = %flyte_from_literal lit --columns name,score\nback.equals(df[['name', 'score']])"
    assert kernel.value(code) == "True"


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('{"a": 1, "b": 2}', "{'a': 1, 'b': 2}"),
        ('"$df {df}  --type # x"', "'$df {df}  --type # x'"),
        ("--type list[int | None] [n for n in (1, None)]", "[1, None]"),
        ("None --type int | None  # a comment", "None"),
        ("--type=dict[str, int] dict(a=5 - -1)", "{'a': 6}"),
        ('1 if df is not None else 2 --type "int"', "1"),
    ],
)
def test_the_expression_is_taken_verbatim(kernel, line, value):
    assert (
        kernel.value(f"lit = %flyte_to_literal {line}\nback = %flyte_from_literal lit\n[back]")
        == f"[{value}]"
    )


def test_locals_are_seen(kernel):
    code = "def f(k):\n  lit = %flyte_to_literal [k, k * 2]\n  return fnb.from_literal(lit)\nf(3)"
    assert kernel.value(code) == "[3, 6]"


def test_format_columns_and_alias(kernel):
    shown = kernel.value(
        'lit = %flyte_to_literal --format csv df --columns "first name", score --alias people\nlit'
    )
    assert shown.startswith("# DataFrame[csv]")
    assert "keeps score, first name and drops name" in shown
    assert kernel.value("list(fnb.from_literal(lit))") == "['first name', 'score']"
    code = "fnb.DataFrame(uri='flyte://data/people').open(pd.DataFrame).all_sync().equals(df)"
    assert kernel.value(code) == "True"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%flyte_to_literal", "an expression is needed; usage: %flyte_to_literal EXPR"),
        ("%flyte_to_literal dff", "NameError.*did you mean 'df'"),
        ("%flyte_to_literal [1, 2", "SyntaxError"),
        ("%flyte_to_literal df --colums a", "did you mean '--columns'"),
        ("%flyte_to_literal df --type", "--type needs a value"),
        ("%flyte_to_literal df --columns nme", "did you mean 'name'"),
        ("%flyte_to_literal df --format xml", "xml"),
        ("%flyte_to_literal 1 --format csv", "for a table or a file"),
        ("%flyte_to_literal 1 --alias one", "--alias is for"),
        ("%flyte_to_literal 1 --type 5", "expected a type"),
        ('%flyte_to_literal [1, "a"] --type list[int]', r"value\[1\]: expected int, found str 'a'"),
        ("%flyte_from_literal df", "expected a Literal"),
        ("%flyte_from_literal fnb.to_literal(df) --columns scor", "did you mean 'score'"),
        ("%flyte_load absent/inputs.pb", "does not exist"),
        ("%flyte_explore absent.pb", "does not exist"),
        ("%flyte_save x.pb df.head()", "has no name"),
        ("%flyte_save df df", "the path comes first"),
        ("%flyte_save table.CSV df", "is no .csv table"),
        ("%flyte_save $df df", "not expanded"),
        ("%flyte_save {df} df", "not expanded"),
        ("%flyte_save (1) df", "expected a path, found int 1"),
        ("%flyte_config raw_data_prefix=$PATH/data", "not expanded"),
        ("%flyte_from_literal df --allow_pickle", "did you mean '--allow-pickle'"),
        ("%flyte_to_literal df --columns name --columns score", "given twice"),
        ("%flyte_from_literal fnb.load({'a': fnb.to_literal(1)})", "pick one by name"),
        ("%flyte_diff df", "usage: %flyte_diff A B"),
        ("%flyte_config traget=flyte", "did you mean 'target'"),
        ("%flyte_config target=flyte3", "'flyte' or 'flytekit'"),
        ("%flyte_resolver add x", "usage"),
        ("%flyte_resolver ad x y", "did you mean 'add'"),
        ("%flyte_run", "usage: %flyte_run SOURCE"),
        ("%%flyte_record for\n1", "cannot be a variable"),
        ("%flyte_resolver remove flyte://none", "no mapping"),
    ],
)
def test_a_mistake_is_one_short_line(kernel, line, message):
    said = kernel.mistake(line)
    assert re.search(message, said), said
    assert "\n" not in said


def test_save_load_diff_and_call(kernel):
    kernel.shown('n = 2\ninputs = %flyte_save "my runs/inputs.pb" df n lr=0.5 --copy-data\ninputs')
    kernel.shown("%flyte_save inputs.json inputs")
    assert kernel.value("again = %flyte_load inputs.json\nlist(again)") == "['df', 'n', 'lr']"
    assert kernel.value('%flyte_diff "my runs/inputs.pb" again --key name') == "No differences"
    code = (
        "def f(df: pd.DataFrame, n: int, lr: float): return len(df) / n * lr\n%flyte_call f inputs"
    )
    assert kernel.value(code) == "0.5"
    assert "nothing is pickled" in kernel.value("%flyte_type f")
    assert kernel.value("%flyte_roundtrip df").startswith("Exact")
    kernel.outputs('%flyte_call f inputs.replace("n", 0)')
    assert kernel.reply["ename"] == "ZeroDivisionError"
    last_frame = "import sys, traceback; traceback.extract_tb(sys.last_traceback)[-1].name"
    assert kernel.value(last_frame) == "'f'"


def test_config_shows_settings_but_no_secret(kernel):
    kernel.outputs('%flyte_config target=flytekit storage_options={"secret": "hush"}')
    shown = kernel.shown("%flyte_config")
    kernel.outputs("%flyte_config target=flyte storage_options=None")
    assert re.search(r"target +flytekit.*store size +[\d.]+ k?B in", shown["text/plain"], re.DOTALL)
    assert "hush" not in str(shown)


def test_a_widget_carries_its_static_view(kernel):
    for code in ("%flyte_explore df", "%flyte_resolver"):
        assert kernel.shown(code).keys() == {
            "text/plain",
            "text/html",
            MIME_TYPE,
            "application/vnd.jupyter.widget-view+json",
        }


def test_a_run_shows_itself_once_whether_or_not_it_is_assigned(kernel):
    kernel.outputs("%flyte_save r/n0/data/inputs.pb n=1")
    for line in ("%flyte_run r", "run = %flyte_run r  # a comment"):
        assert len([output for output in kernel.outputs(line) if "data" in output]) == 1


SDK_OBJECTS = """
from flyte.remote._action import ActionOutputs
from flyteidl.core import literals_pb2 as v1
from flyteidl2.core.literals_pb2 import LiteralMap
from flyteidl2.task.common_pb2 import Outputs
from flytekit.core.type_engine import LiteralsResolver
from flytekit.models import literals as models

one = fnb.to_literal(1)
old = v1.Literal.FromString(one.SerializeToString())
model = models.Literal.from_flyte_idl(old)
"""


@pytest.mark.parametrize(
    "code",
    [
        "fnb.to_literal_type(int)",
        "fnb.File['csv']('inputs.json')",
        "fnb.Dir('.')",
        "fnb.DataFrame(df)",
        "LiteralMap(literals={'a': one})",
        "old",
        "models.LiteralMap({'a': model})",
        "LiteralsResolver({'a': model})",
        "ActionOutputs(Outputs(literals=[{'name': 'o0', 'value': one}]), (1,))",
    ],
)
def test_display_hooks_cover_ours_and_both_sdks(kernel, code):
    assert kernel.shown(SDK_OBJECTS + code)[MIME_TYPE]["root"]["kind"] != "unreadable"


def test_unloading_removes_everything_and_loading_again_restores_it(kernel):
    kernel.outputs("%unload_ext flyte_nb")
    assert kernel.shown("fnb.to_literal(1)").keys() == {"text/plain"}
    assert "not found" in kernel.mistake("%flyte_to_literal 1")
    assert kernel.value("%load_ext flyte_nb\n%flyte_to_literal 1").startswith("# int  1")


def test_a_prefix_mapping_by_magic(kernel):
    code = (
        "%flyte_resolver add s3://old/runs /mnt/runs --prefix\n"
        "found = fnb.RemoteFSPathResolver.resolve_remote_path('s3://old/runs/a')\n"
        "%flyte_resolver remove s3://old/runs\nfound"
    )
    assert kernel.value(code) == "'/mnt/runs/a'"


def test_explain_takes_the_run_at_hand_and_runs_are_listed(kernel):
    folder = Path(__file__).parents[2] / "notebooks" / "runs"
    kernel.outputs(f"days = %flyte_runs {folder}\nrun = days['season-3']")
    assert "`enrich` is the first step with NaN" in kernel.shown("%flyte_explain")["text/plain"]
    line = "%flyte_explain days['season-2'] --baseline days['season-1']"
    assert "No findings.\n" in kernel.shown(line)["text/plain"]
    assert "application/vnd.jupyter.widget-view+json" in kernel.shown("days")
    kernel.outputs("first, second = days['season-1'], days['season-2']; del run")
    assert "say which run: " in kernel.mistake("%flyte_explain")


def test_columns_may_name_the_index_of_a_csv(kernel):
    kernel.outputs('named = df.set_index("name")')
    for written, read in (("--columns name,score", ""), ("", "--columns name,score")):
        kernel.outputs(f"lit = %flyte_to_literal named --format csv {written}")
        code = f"back = %flyte_from_literal lit {read}\nback.equals(named[['score']])"
        assert kernel.value(code) == "True"


@pytest.mark.parametrize(
    ("change", "way"),
    [
        ("", "fnb.explore(trips)"),
        ("trips = trips.head(1)", "with_id"),
        ("trips.loc[0, 'score'] = 7.0", "with_id"),
        ("del trips", "with_id"),
    ],
)
def test_copied_code_gives_what_was_shown(kernel, change, way):
    kernel.outputs("trips = df.copy()\nshown = %flyte_explore trips\nexplorer = fnb.explore([1])")
    kernel.outputs(change)
    kernel.outputs("code = shown._answer({'op': 'code', 'columns': list(df)})['code']")
    assert way in kernel.value("code")
    assert (
        kernel.value("scope = {**globals()}\nexec(code, scope)\nscope['df'].equals(df)") == "True"
    )


def test_a_cell_that_assigns_the_recordings_name_keeps_both(kernel):
    for _ in range(2):
        said = str(kernel.outputs("%%flyte_record\nrun = 'mine'"))
        assert "the recording is in `recording`" in said
    assert kernel.value("run, isinstance(recording, fnb.Run)") == "('mine', True)"


def test_a_progress_bar_is_no_widget_and_leaves_nothing(kernel):
    code = """
from unittest import mock
from flyte_nb.concurrency import progress
with mock.patch.object(progress, "_DELAY_SECONDS", -1):
    with progress.progress("Comparing", 2, "row") as advance:
        advance(1)
"""
    shown = [output["data"] for output in kernel.outputs(code)]
    assert any("Comparing" in data["text/plain"] for data in shown)
    assert shown[-1] == {"text/plain": ""}
