"""`explain` on planted faults in both SDKs, on real runs, and on runs that are laid out by hand."""

import dataclasses
import functools
import itertools
import os
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import planted

import flyte_nb as fnb
from flyte_nb.compare import profiles
from flyte_nb.wire.pb import ErrorDocument

NAN = "ValueError: Input contains NaN"


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    @functools.cache
    def day_of(sdk, pipeline, day):
        return planted.record(sdk, pipeline, day).save(tmp_path_factory.mktemp("healthy") / "run")

    return day_of


@pytest.mark.usefixtures("run_locally")
@pytest.mark.parametrize("sdk", planted.SDKS)
@pytest.mark.parametrize("name", planted.FAULTS)
def test_a_planted_fault_is_the_first_finding(healthy, sdk, name):
    fault = planted.FAULTS[name]
    run = planted.record(sdk, fault.pipeline, 2, name)
    baselines = [healthy(sdk, fault.pipeline, 1), *([] if fault.needs_baseline else [None])]
    for baseline in baselines:
        report = fnb.explain(run, baseline=baseline)
        assert fault.is_first_in(report), report
        blamed = {run[each.action].task.rpartition(".")[2] for each in report.findings}
        assert "inspect" not in blamed
        assert baseline or not {"note", "discount"} & {each.column for each in report.findings}


@pytest.mark.usefixtures("run_locally")
@pytest.mark.parametrize("sdk", planted.SDKS)
@pytest.mark.parametrize("pipeline", planted.PIPELINES)
def test_healthy_days_have_no_findings(healthy, sdk, pipeline):
    days = [healthy(sdk, pipeline, day) for day in (1, 3, 4)]
    assert [run.status for run in days] == ["succeeded"] * 3
    for today, baseline in itertools.permutations([*days, None], 2):
        assert today is None or fnb.explain(today, baseline=baseline).findings == []


def test_the_rows_of_each_kind_of_finding():
    def rows(fault, baseline=None):
        run = planted.record("flytekit", planted.FAULTS[fault].pipeline, 2, fault)
        return fnb.explain(run, baseline=baseline).findings[0].rows()

    bad = rows("zero by zero")
    assert bad.order.tolist() == planted.orders(2).query("crates == 0").order.tolist()
    assert rows("unknown currency").currency.tolist() == ["XBT"]
    assert rows("repeated key").sku.to_dict() == {7: "sku-7", 60: "sku-7"}
    assert rows("negative reading").isna().to_dict("index") == {41: {"0": 0, "1": 1, "2": 0}}
    assert rows("empty fold").fold.to_dict() == {3: 3}
    assert rows("two settings")["inputs.setting.seed"].tolist() == [205, 211, 217, 223]
    assert rows("emptied") is None
    danish = rows("cents in one currency", planted.record("flytekit", planted.shop, 1))
    assert danish.index.equals(planted.orders(2).query("currency == 'DKK'").index)


def test_what_the_failed_elements_share():
    report = fnb.explain(planted.record("flytekit", planted.sweep, 2, "two settings"))
    assert [each.text for each in report.findings] == [
        "4 of 24 elements of `solve` failed: all 4 have setting.solver = chol and "
        "setting.columns = wide; none of the other 20 has both"
    ]
    report = fnb.explain(planted.record("flytekit", planted.sweep, 2, "flaky"))
    assert not report
    assert "Nothing in their scalar inputs separates the 4 failed elements" in repr(report)


@pytest.mark.parametrize("generation", [1, 2])
@pytest.mark.parametrize("via", ["client", "bucket"])
def test_the_row_behind_a_real_failure(captured, generation, via):
    good, other, bad = (captured(generation, f"season-{day}", via) for day in (1, 2, 3))
    for baseline in (None, good):
        (finding,) = fnb.explain(bad, baseline=baseline).findings
        assert finding.text.endswith("is the first step with NaN: column `density`, 1 of 400 rows")
        assert list(bad[finding.action].inputs) == ["catch"]
        assert finding.rows().boat.to_dict() == {217: 217}
        assert (finding.route[0], finding.route[-1]) == (finding.action, bad.failed[0].name)
    assert not fnb.explain(other, baseline=good)


@pytest.mark.parametrize("generation", [1, 2])
def test_every_real_run_is_explained_or_left_unexplained(captured, generation):
    runs = fnb.open_runs(None, remote=captured.remote(generation))
    found = {name: fnb.explain(run) for name, run in runs.items()}
    assert all(report.notes[-1].startswith("Looked at") for report in found.values())
    assert "it has by = 0; none of the" in found["mapped"].findings[0].text
    assert not found["retried"]


def chain(*values, error=NAN, folder="run"):
    """A Flyte 1 folder in which each step takes the value before. The last step fails."""
    given = {"day": fnb.to_literal(3)}
    fnb.save(f"{folder}/start-node/data/0/outputs.pb", given)
    for number, value in enumerate(values):
        fnb.save(f"{folder}/n{number}/data/inputs.pb", given)
        given = {"x": fnb.save(f"{folder}/n{number}/data/0/outputs.pb", {"o0": value})["o0"]}
    fnb.save(f"{folder}/n{len(values)}/data/inputs.pb", given)
    if error:
        code, _, message = error.partition(": ")
        document = ErrorDocument(error={"code": code, "message": message})
        fnb.save(f"{folder}/n{len(values)}/data/0/error.pb", document)
    else:
        fnb.save(f"{folder}/n{len(values)}/data/0/outputs.pb", {"o0": given["x"]})
        fnb.save(f"{folder}/end-node/data/0/outputs.pb", {"o0": given["x"]})
    return fnb.open_run(folder)


def places(run, **options):
    return [(each.action, each.column) for each in fnb.explain(run, **options).findings]


def table(size=500, **gaps):
    """`gaps` are the rows in which a column has NaN."""
    frame = pd.DataFrame({name: np.arange(size) + 0.5 for name in ("a", "b", *gaps)})
    for name, rows in gaps.items():
        frame.loc[rows, name] = np.nan
    return frame


@dataclasses.dataclass
class Fit:
    loss: float
    curve: list[float]
    note: str | None = None


@pytest.mark.parametrize(
    ("value", "path", "column", "words"),
    [
        (pl.DataFrame({"a": [1.0, float("nan"), 2.0] + [3.0] * 9}), "o0", "a", "NaN: column `a`"),
        (pl.DataFrame({"a": [1, None] + [3] * 9}), "o0", "a", "null: column `a`, 1 of 11 rows"),
        (pl.DataFrame({"v": [[1.0], [2.0, float("inf")]]}), "o0", "v", "inf: column `v`"),
        (np.array([[[1.0, 2.0]], [[np.inf, 4.0]]]), "o0", None, "inf: its output, 1 of 4 values"),
        (Fit(float("nan"), [1.5]), "o0", "loss", "NaN: field `loss`"),
        (Fit(0.5, [1.5, float("nan")]), "o0.curve", None, "NaN: output `o0.curve`, 1 of 2 rows"),
        ({"auc": float("nan"), "f1": 0.5}, "o0", "auc", "NaN: field `auc`"),
        ({f"k{n}": np.nan if n == 7 else 0.5 for n in range(300)}, "o0", None, "1 of 300 rows"),
        ([table(), table(a=[3])], "o0[1]", "a", "NaN: output `o0[1]`, column `a`"),
    ],
)
@pytest.mark.filterwarnings("ignore::flyte_nb.PickleFallbackWarning")
def test_gaps_in_each_kind_of_value(value, path, column, words):
    finding = fnb.explain(chain(table(), value)).findings[0]
    assert (finding.action, finding.path, finding.column) == ("n1", f"outputs.{path}", column)
    assert words in finding.text
    assert finding.rows() is None or len(finding.rows()) == 1


class Model:
    def __init__(self, weights):
        self.weights = weights

    def __setstate__(self, state):
        raise AssertionError("a pickle was loaded")


def test_a_model_is_read_and_not_loaded():
    with open("model.pkl", "wb") as file:
        pickle.dump(Model(np.array([1.0, np.nan])), file)
    run = chain(table(), fnb.File("model.pkl"), float("nan"))
    assert places(run) == [("n1", "weights")]


def test_rows_tell_which_gap_a_new_one_comes_from():
    assert places(chain(table(a=[5]), table(a=[5], c=[5]))) == [("n0", "a")]
    assert places(chain(table(a=[5]), table(a=[5], c=[77]))) == [("n1", "c"), ("n0", "a")]


def test_a_gap_that_was_mended_on_the_way_is_not_blamed():
    assert places(chain(table(a=[5]), table(), table(b=[9]))) == [("n2", "b")]


def test_what_the_baseline_has_too_is_no_finding():
    run = chain(table(a=[5]), table(a=[5], c=[77]))
    usual = chain(table(a=[8, 9]), table(a=[8, 9], c=[]), error=None, folder="usual")
    assert places(run, baseline=usual) == [("n1", "c")]


def test_a_column_that_is_half_empty_is_set_aside_and_said_to_be():
    report = fnb.explain(chain(table(a=range(0, 500, 2))))
    assert not report
    assert "optional: column `a` of `n0` (50%)" in report.notes[0]


def test_the_start_of_a_rolling_window_is_set_aside():
    windowed = table(c=[0, 1, 250, 251])
    report = fnb.explain(chain(table(), windowed, error=None))
    assert not report
    assert "as after a rolling window: column `c` of `n1` (1%)" in report.notes[0]
    assert places(chain(table(), windowed, folder="fatal")) == [("n1", "c")]
    both = table(c=[0, 1], d=[7, 80, 90])
    assert places(chain(table(), both, folder="both")) == [("n1", "d")]


def test_a_gap_is_not_blamed_for_a_lost_connection():
    assert not places(chain(table(), table(a=[5]), error="ConnectionError: refused"))
    assert places(chain(table(), table(a=[5]), error="AssertionError: no", folder="b"))


def test_a_rare_category_in_a_pivot_matters_only_after_a_failure():
    def day(ports, **options):
        landed = pd.DataFrame({"port": ["Bergen", "Hull"] * 250 + ports})
        return chain(landed, *[pd.get_dummies(landed)] * 2, **options)

    usual = day(["Oban"], error=None, folder="usual")
    assert not places(day(["Vigo"], error=None), baseline=usual)
    failed = day([], error="ValueError: X has 2 features", folder="failed")
    assert places(failed, baseline=usual) == [("n1", "port_Oban")]


def test_a_move_from_the_baseline_is_worded_exactly():
    landed = pd.DataFrame({"port": ["Bergen", "Hull"] * 500})
    usual = chain(landed, landed.head(999), error=None, folder="usual")

    def said(made, folder):
        report = fnb.explain(chain(landed, made, error=None, folder=folder), baseline=usual)
        return report.findings[0].text

    assert said(landed.head(500), "half").endswith("makes 999 of 1,000 (over 99%)")
    assert said(landed.assign(port="Hull"), "one").startswith("`n1` has no 'Bergen' in column")


def test_all_rows_are_given_however_many():
    (finding,) = fnb.explain(chain(table(300_000, a=range(0, 300_000, 100)))).findings
    assert finding.rows().index.tolist() == list(range(0, 300_000, 100))


@pytest.mark.parametrize(
    ("error", "cell"),
    [
        ("ValueError: could not convert string to float: '12,5'", "12,5"),
        ("ValueError: unknown port: Å", "Å"),
        ("KeyError: \"['x y'] not in index\"", "x y"),
        ("KeyError: np.int64(77777)", 77777),
        ("AssertionError: the weight -40.25 is negative", -40.25),
        ('ValueError: time data "31/02/2026" does not match', "31/02/2026"),
    ],
)
def test_a_quoted_value_is_traced(error, cell):
    frame = pd.DataFrame({"v": [type(cell)(1)] * 99 + [cell]})
    run = chain(frame.head(99), frame, frame.assign(more=1), error=error)
    assert places(run) == [("n1", "v")]
    assert fnb.explain(run).findings[0].rows().v.tolist() == [cell]


def test_a_column_that_the_error_names_and_that_changed_its_type():
    run = chain(table(), table().astype({"a": str}), table().astype(str), error="TypeError: 'a'")
    (finding,) = fnb.explain(run).findings
    assert finding.text == "`n1` turns column `a`, which the error names, from numbers into text"


def test_an_error_about_text_finds_the_column_that_became_text():
    steps = table(), table().astype({"b": str})
    assert places(chain(*steps, error="TypeError: can't divide str by int")) == [("n1", "b")]
    assert not places(chain(*steps, error="TypeError: too many arguments", folder="other"))


def test_a_column_that_only_one_element_lacks():
    parts = [table(9, c=[]), table(8), table(7, c=[])]
    made = fnb.save("run/n0/data/0/outputs.pb", {"o0": parts})
    fnb.save("run/n1/data/inputs.pb", {"part": made["o0"]})
    for index in (0, 2):
        fnb.save(f"run/n1/data/0/{index}/0/outputs.pb", {"o0": 1})
    error = ErrorDocument(error={"code": "KeyError", "message": "'c'"})
    fnb.save("run/n1/data/0/1/0/error.pb", error)
    (finding,) = fnb.explain("run").findings
    assert (finding.action, finding.path, finding.column) == ("n0", "outputs.o0[1]", "c")


def with_last_input(run, value):
    """As if a parent's own code had made it."""
    fnb.save(f"run/{run.failed[0].name}/data/inputs.pb", {"x": value})
    return fnb.open_run("run")


@pytest.mark.parametrize(
    ("made", "cut"),
    [
        (table(c=[5]), lambda made: made.head(100)),
        (table(c=[5], d=[], e=[]), lambda made: made[["c"]]),
        (table(c=[5]).c.to_numpy(), lambda made: made[:100]),
        (table(c=[5]).c.tolist(), lambda made: made[:100]),
    ],
    ids=["rows", "columns", "array", "list"],
)
@pytest.mark.filterwarnings("ignore::flyte_nb.PickleFallbackWarning")
def test_what_a_parent_has_cut_is_traced_to_its_maker(made, cut):
    (finding,) = fnb.explain(with_last_input(chain(table(), made, 0.25), cut(made))).findings
    assert (finding.action, finding.path) == ("n1", "outputs.o0")
    assert len(finding.rows()) == 1


def test_a_cut_table_is_traced_to_the_version_that_has_its_cells():
    made, aside = table(a=[5]), table(a=[5, *range(20, 500, 30)])
    assert places(with_last_input(chain(made, aside), made.head(100))) == [("n0", "a")]
    assert places(with_last_input(fnb.open_run("run"), aside.head(400)))[0] == ("n1", "a")


def test_another_number_of_parts_is_no_move():
    def day(count, kept=1.0, **options):
        parts = [table(200 + n) for n in range(count)]
        return chain(parts, pd.concat(parts).sample(frac=kept), error=None, **options)

    usual = day(3, folder="usual")
    assert not places(day(7), baseline=usual)
    assert places(day(7, 0.5, folder="half"), baseline=usual) == [("n1", None)]


def test_a_repeated_value_does_not_square_the_edges():
    run = with_last_input(chain([0.25] * 100), [0.25] * 99)
    assert len(run._tree.graph.edges("n1")) == 2 * 99
    assert run["n1"].upstream == [run["n0"]]


def test_a_very_long_list_is_known_as_a_whole(monkeypatch):
    monkeypatch.setattr("flyte_nb.runs.fingerprints._LONG_LIST", 100)
    numbers = table(1500, c=[5]).c.tolist()
    assert chain(numbers)["n1"].origin("x").action.name == "n0"
    run = with_last_input(fnb.open_run("run"), numbers[:1200])
    assert (run["n1"].upstream, places(run)) == ([], [("n0", None)])


def test_a_row_that_is_empty_in_many_columns_is_one_finding_and_one_pass(monkeypatch):
    holed = table(**{name: [5] for name in "cdefg"})
    run = chain(holed, holed * 2)
    monkeypatch.setattr(profiles, "profile_table", read := mock.Mock(wraps=profiles.profile_table))
    (finding,) = fnb.explain(run).findings
    assert read.call_count == 2
    assert finding.text.endswith("column `c`, 1 of 500 rows; likewise 4 other columns")


def test_a_killed_task_beside_its_baseline():
    killed = "OOMKilled: terminated with exit code (137). Reason [OOMKilled]"
    usual = chain(table(40), error=None, folder="usual")
    (finding,) = fnb.explain(chain(table(150), error=killed), baseline=usual).findings
    assert finding.text == (
        "`n1` was given 4 times as much in `x`: 150 rows, where the baseline has 40 rows"
    )
    assert not fnb.explain(chain(table(60), error=killed, folder="alike"), baseline=usual)


def test_a_killed_element_beside_its_siblings():
    fnb.save("run/n0/data/inputs.pb", {"part": [table(size) for size in (40, 900, 50)]})
    for index in (0, 2):
        fnb.save(f"run/n0/data/0/{index}/0/outputs.pb", {"o0": 1})
    fnb.save(
        "run/n0/data/0/1/0/error.pb", ErrorDocument(error={"code": "OOMKilled", "message": "137"})
    )
    (finding,) = fnb.explain("run").findings
    assert finding.action == "n0[1]"
    assert "900 rows, where the most among 2 siblings that succeeded is 50 rows" in finding.text


def test_it_says_what_it_could_not_read_and_looks_past_it():
    run = chain(table(a=[5]), table(a=[5], b=[]).assign(c=1), float("nan"))
    os.remove(fnb.from_literal(run["n1"].outputs["o0"], fnb.DataFrame).uri + "/00000")
    report = fnb.explain(run)
    assert places(run) == [("n0", "a")]
    assert report.notes[0].startswith("Could not read n1.outputs.o0: ")


def test_it_reads_nothing_beyond_the_runs_reach(tmp_path):
    table(a=[5]).to_parquet("private.parquet")
    literal = fnb.to_literal(table())
    literal.scalar.structured_dataset.uri = str(tmp_path / "private.parquet")
    report = fnb.explain(chain(literal))
    assert not report
    assert "not read, because you have not named" in report.notes[0]


def test_a_baseline_of_another_workflow_is_refused():
    fnb.save("other/prepare/data/inputs.pb", {"what": "else"})
    with pytest.raises(fnb.InvalidArgumentError, match="has none of the steps"):
        fnb.explain(chain(table()), baseline="other")
