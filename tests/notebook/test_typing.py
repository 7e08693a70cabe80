"""Tab, and slips of the hand, in a real kernel."""

import pytest

FILES = """
from pathlib import Path
def train(df: pd.DataFrame, config: dict): return config["lr"]
values = {"df": df, "config": {"lr": 0.1, "layers": [8], "name": "a"}}
inputs = fnb.save("my runs/inputs.pb", values)
fnb.save("runs/good/outputs.pb", values)
lit, rate, model = inputs["df"], 0.5, Path("model.bin")
model.write_text("weights")
%flyte_resolver add flyte://data/sales runs
"""


@pytest.fixture(scope="module", autouse=True)
def _files(kernel):
    kernel.outputs(FILES)


@pytest.mark.parametrize(
    ("typed", "ends"),
    [
        ("x = %flyte_to_literal ra", ["rate"]),
        ("%flyte_to_literal df --c", ["--columns"]),
        ("%flyte_from_literal lit --type int --", ["--allow-pickle", "--columns"]),
        ("%flyte_to_literal df --format js", ["jsonl"]),
        ("%flyte_to_literal df --columns ", ['"first name"', "name", "score"]),
        ("%flyte_to_literal df --columns=name,s", ["name,score"]),
        ("%flyte_to_literal --columns sc‸ df", ["score"]),
        ("%flyte_from_literal lit --columns name, f", ['name, "first name"']),
        ('%flyte_from_literal inputs["df"] --columns "first n', [' "first name"']),
        ("%flyte_diff runs/good/outputs.pb inputs --key n", ["name"]),
        ("%flyte_load ru", [" runs/"]),
        ("%flyte_load runs/good/o", [" runs/good/outputs.pb"]),
        ("%flyte_load my", [' "my runs/']),
        ('%flyte_load "my runs/i', [' "my runs/inputs.pb"']),
        ('%flyte_from_literal inputs["c', ['["config']),
        ('inputs.value("config.l', ['("config.layers', '("config.lr']),
        ('fnb.load("runs/good/outputs.pb").replace("d', ['("df']),
        ("%flyte_call train runs/good/outputs.pb config.n", [" config.name"]),
        ("%flyte_config ", ["raw_data_prefix=", "storage_options=", "target="]),
        ("%flyte_config target=flytek", ["target=flytekit"]),
        ("%flyte_config raw_data_prefix=ru", ["=runs/"]),
        ("%flyte_resolver re", ["remove"]),
        ("%flyte_resolver remove fl", [" flyte://data/sales"]),
        ("%flyte_to_literal df.descr", ["df.describe"]),
        ("rate.is_int", ["rate.is_integer"]),
    ],
)
def test_tab(kernel, typed, ends):
    found = sorted(kernel.completed(typed))
    assert len(found) == len(ends), found
    assert all(map(str.endswith, found, ends)), found


def test_tab_runs_no_code(kernel):
    kernel.completed("%flyte_to_literal model.unlink() --columns ")
    assert kernel.value("model.exists()") == "True"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("%flyte_save model rate", "inputs.pb model rate"),
        ("%flyte_save df", "inputs.pb df"),
        ("%flyte_save df rate out.pb --copy-data", "out.pb df rate --copy-data"),
        ("%flyte_save new runs/a.pb rate", '"new runs/a.pb" rate'),
        ("%flyte_diff my runs/inputs.pb inputs", '"my runs/inputs.pb" inputs'),
        ("%flyte_call runs/good/outputs.pb train", "train runs/good/outputs.pb"),
        ("%flyte_call train my runs/inputs.pb", 'train "my runs/inputs.pb"'),
        ("%flyte_from_literal pd.DataFrame lit", "lit --type pd.DataFrame"),
        ("%flyte_to_literal [1] list[int]", "[1] --type list[int]"),
        ("%flyte_to_literal df -columns name", "df --columns name"),
        ("%flyte_to_literal df —format csv", "df --format csv"),
        ("%flyte_to_literal df columns=name", "df --columns name"),
        ("%flyte_resolver add runs flyte://data/a", "add flyte://data/a runs"),
        ("%flyte_resolver flyte://data/a runs", "add flyte://data/a runs"),
        ("%flyte_resolver add flyte://data/a my runs", 'add flyte://data/a "my runs"'),
        ("%flyte_save out.pb rate, df", "out.pb rate df"),
        ("%flyte_save out.pb lr=0.1,df", "out.pb lr=0.1 df"),
        ("%flyte_save out.pb lr = 0.1", "out.pb lr=0.1"),
        ("%flyte_save out.pb shape=2, 3", "out.pb shape=(2, 3)"),
        ("%flyte_save out.pb df copy_data=True hints=False", "out.pb df --copy-data --no-hints"),
        ("%flyte_save out.pb df, copy_data=False", "out.pb df"),
        ("%flyte_call train inputs allow_pickle=True", "train inputs --allow-pickle"),
        ("%flyte_to_literal df --columns first name", 'df --columns "first name"'),
        ("%flyte_from_literal lit --columns name score", "lit --columns name,score"),
        ("%flyte_from_literal lit --columns first name, score", 'lit --columns "first name",score'),
        ("%flyte_config target = flyte", "target=flyte"),
        ("%flyte_config raw_data_prefix=my runs", 'raw_data_prefix="my runs"'),
    ],
)
def test_a_slip_is_answered_with_a_line_that_works(kernel, typed, meant):
    line = f"{typed.split()[0]} {meant}"
    assert kernel.mistake(typed).endswith(f"; did you mean {line}")
    assert kernel.value("model.read_text()") == "'weights'"
    outputs = kernel.outputs(line)
    assert kernel.reply["status"] == "ok", outputs


def test_a_misspelt_path_is_answered_with_the_nearest(kernel):
    said = kernel.mistake("%flyte_load runs/god/output.pb")
    assert said.endswith("did you mean runs/good/outputs.pb?")


def test_a_variable_may_name_a_literal_file_or_a_new_one(kernel):
    code = "out = Path('again.json')\n%flyte_save out rate\n%flyte_save out rate df\n"
    assert kernel.value(code + "list(fnb.load(out))") == "['rate', 'df']"


def test_a_call_takes_overrides(kernel):
    assert kernel.value("%flyte_call train inputs config.lr=rate") == "0.5"


def test_a_file_in_place_of_a_literal_is_sent_to_load(kernel):
    said = kernel.mistake("%flyte_from_literal runs/good/outputs.pb")
    assert said.endswith("did you mean %flyte_load runs/good/outputs.pb")


@pytest.mark.parametrize("names", ['["name","score"]', "['name', 'score']", '("name", "score")'])
def test_columns_may_be_a_list(kernel, names):
    code = f"back = %flyte_from_literal lit --columns {names}\nlist(back)"
    assert kernel.value(code) == "['name', 'score']"
