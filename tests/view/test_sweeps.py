"""Lists and maps of numbers and of records."""

import dataclasses
import datetime as dt
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.contents import loss_curve, trials
from support.views import MARKUP, ask, facts_of, root_shown, saved_size

import flyte_nb as fnb
from flyte_nb.notebook.display import show
from flyte_nb.view import charts
from flyte_nb.view.previews.records import column_of


def test_a_thinned_curve_keeps_its_spike_and_its_gap():
    root = root_shown(fnb.to_literal(loss_curve()))
    (chart,), facts = root["charts"], facts_of(root)
    assert (facts["count"], facts["NaN"]) == ("100,000", "3,000")
    assert facts["range of finite values"].endswith(" to 3.5")
    assert re.findall(r"L(\d+) \d+V0L", chart["line"]) == ["362"]
    assert (chart["line"].count("M"), chart["gaps"][:4]) == (2, "M480")
    assert (chart["spark"].index("█"), chart["spark"].index("·")) == (28, 38)


def test_the_explorer_says_where_the_spike_and_the_gap_are():
    facts = facts_of(ask(fnb.explore(loss_curve(1000)), "detail")["node"])
    assert (facts["greatest at"], facts["first gap at"]) == ("[600]", "[800]")
    by_key = {f"k{n:02}": abs(n - 7) for n in range(30)}
    assert facts_of(ask(fnb.explore(by_key), "detail")["node"])["least at"] == "['k07']"


@given(st.lists(st.floats(), min_size=2, max_size=40), st.integers(1, 50))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_floats_are_drawn_within_the_box(numbers, points):
    values = np.array(numbers)
    for chart in (charts.curve(values, points), charts.columns(values, ("a", "z"), points)):
        assert (chart is None) == (not np.isfinite(values).any())
        if chart:
            assert bool(chart["gaps"]) == (not np.isfinite(values).all())
            assert re.fullmatch(r"[MLVh\d ]*", chart.get("line", "") + chart.get("area", ""))
    assert all(0 <= a <= b <= 100 for _, _, a, b in charts.bars(numbers, values, str))


def test_none_is_a_gap_and_not_nan():
    facts = facts_of(root_shown(fnb.to_literal([1, None, 2**62 + 1] * 3, list[int | None])))
    assert (facts["range"], facts["None"]) == (f"1 to {2**62 + 1}", "3")


def test_a_map_of_numbers_has_bars_from_zero():
    bundle = show(fnb.to_literal({MARKUP: 3.0, "b": -1.0}))
    assert root_shown(fnb.to_literal({"a": 3.0, "b": -1.0}))["bars"] == [
        ("a", "3.0", 25, 100),
        ("b", "-1.0", 0, 25),
    ]
    assert "<img" not in bundle["text/html"]
    many = root_shown(fnb.to_literal({f"k{n:03}": n for n in range(500)}))
    assert many["charts"][0]["x"] == ("k000", "k499")


@pytest.mark.parametrize("value", [[True, False] * 9, [*range(30), "x"], trials(1)[0].optimiser])
def test_what_is_not_all_numbers_has_no_chart(value):
    assert not {"charts", "bars"} & set(root_shown(fnb.to_literal(value)))


def test_many_curves_stay_small():
    rng = np.random.default_rng(0)
    bundle = show(fnb.to_literal({str(n): rng.random(2000).tolist() for n in range(40)}))
    assert saved_size(bundle) < 50_000
    assert "<svg" in bundle["text/html"]


def test_records_form_a_grid_that_leads_back_to_them():
    explorer = fnb.explore(fnb.save("o.pb", {"trials": trials(3000)}))
    page = ask(
        explorer,
        "rows",
        path="trials",
        sort=[{"column": "score", "descending": True}, {"column": "seed", "descending": True}],
        filters=[{"column": "optimiser.name", "operator": "=", "text": "sgd"}],
    )
    best = max(trials(3000)[1::2], key=lambda trial: (trial.score, trial.seed))
    assert page["columns"] == ["seed", "optimiser.name", "optimiser.lr", "layers", "score"]
    assert (page["total"], page["paths"][0]) == (1500, f"trials[{best.seed}]")
    explorer.selected = page["paths"][0]
    assert explorer.value() == dataclasses.asdict(best)


@pytest.mark.parametrize(
    "losses",
    [
        [np.float64(0.5), 3e-5, np.float32(0.1), 10],
        [np.int64(9), np.uint8(2), 3, 10],
        [9.5, 2, 3, 2**63 + 1],
        [Decimal("9.5"), np.array(2.0), 3, 10],
    ],
)
def test_numbers_of_several_types_sort_and_filter_as_numbers(losses):
    column = column_of(losses)
    assert [float(cell) for cell in column.to_pylist()] == [float(str(loss)) for loss in losses]
    assert pc.sort_indices(column).to_pylist() == [1, 2, 0, 3]


def test_a_sweep_of_numpy_and_python_floats_names_its_best_trial():
    explorer = fnb.explore([{"name": "a", "loss": n} for n in (np.float64(0.5), 3e-5, 0.02)])
    assert ask(explorer, "rows", sort=[{"column": "loss"}])["numbers"] == [1, 2, 0]


def test_records_that_differ_lose_nothing():
    records = [{"a": 1, "b": "x"}, None, {"a": "1", "c": 2**63}, {"a": 0.5, "c": -1}]
    table = root_shown(fnb.to_literal(records))["table"]
    columns = dict(zip(table["shown"], zip(*table["rows"], strict=True), strict=True))
    assert columns["a"] == ("1", None, "'1'", "0.5")
    assert columns["c"] == (None, None, str(2**63), "-1")


def test_a_map_of_records_is_a_table_only_if_they_are_alike():
    sweep = {"first": {"lr": 0.1, "f1": 0.5}, "second": {"lr": 0.2, "f1": 0.7}}
    assert ask(fnb.explore(sweep), "rows")["paths"] == ["first", "second"]
    assert "table" not in root_shown(fnb.to_literal({"data": {"n": 1}, "model": {"depth": 2}}))


@dataclasses.dataclass
class Job:
    n: int
    name: str
    sizes: list[float]
    at: dt.datetime
    table: pd.DataFrame


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ("n", "simple: INTEGER"),
        ("name", "simple: STRING"),
        ("sizes", "collection_type { simple: FLOAT }"),
        ("table", 'structured_dataset_type { format: "parquet" }'),
    ],
)
def test_a_field_has_its_own_type(field, said):
    job = Job(1, "a", [0.5], dt.datetime(2030, 1, 1), pd.DataFrame({"a": [1]}))
    assert " ".join(ask(fnb.explore(job), "detail", path=field)["literalType"].split()) == said
