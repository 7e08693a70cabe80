"""What the grid shows is what Python gets."""

import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.contents import trials
from support.views import ask, found_by, root_shown, run_copied, saved_size, text_shown

import flyte_nb as fnb
from flyte_nb.notebook.display import show

ODD = 'it\'s\n"odd"'
FRAME = pd.DataFrame(
    {
        "km": [3.0, None, 1.0, 3.0, 9.0],
        ODD: pd.Categorical(["L", "S", "M", "S", "M"], ["S", "M", "L"], ordered=True),
        "note": ["Rain", "rain", "sun", "more rain", "rainy"],
    },
    index=pd.Index(list("vwxyz"), name="trip"),
)
QUERY = {
    "sort": [{"column": "km", "descending": True}, {"column": ODD, "descending": False}],
    "filters": [
        {"column": "km", "operator": "<", "text": "9"},
        {"column": "note", "operator": "not null", "text": ""},
    ],
    "search": "RAIN",
}


@pytest.mark.parametrize("saved", [True, False])
def test_rows_and_the_copied_code_give_what_is_on_screen(saved):
    explorer = fnb.explore(fnb.save("o.pb", {"t": FRAME}) if saved else {"t": FRAME})
    shown = ["trip", "km", ODD]
    page = ask(explorer, "rows", path="t", columns=shown, **QUERY)
    assert page["rows"] == [["y", "3.0", "S"], ["v", "3.0", "L"]]
    explorer.columns, explorer._query = ["km", ODD], QUERY
    for frame in (explorer.rows(), run_copied(explorer, "df", path="t", columns=shown, **QUERY)):
        pd.testing.assert_frame_equal(frame, FRAME.loc[["y", "v"], ["km", ODD]])
    explorer.selected = ""
    pd.testing.assert_frame_equal(explorer.rows("t"), FRAME)


def test_rows_takes_its_own_query_and_names_a_slip():
    explorer = fnb.explore({"trials": trials(9), "n": 1})
    rows = explorer.rows("trials", sort=[("seed", "descending")], filters=[("seed", ">=", 7)])
    assert list(rows.index) == [8, 7]
    for slip, said in [
        ({"path": "n"}, "n is not a table"),
        ({"path": "trials", "sort": [("seed", "down")]}, "is no sort"),
        ({"path": "trials", "filters": ["seed > 1"]}, "is no filter"),
        ({"path": "trials", "columns": ["sead"]}, "did you mean 'seed'"),
    ]:
        with pytest.raises(fnb.FlyteNbError, match=said):
            explorer.rows(**slip)


def test_code_names_no_file_that_goes_with_the_kernel():
    assert "explorer.rows(" in ask(fnb.explore(FRAME), "code", columns=["km"])["code"]


@pytest.mark.parametrize("wrap", [fnb.to_literal, fnb.DataFrame])
def test_an_index_is_shown_and_not_called_a_column(wrap):
    value = wrap(pd.DataFrame({"a": [1, 2]}, index=[7, 5]))
    root = root_shown(value)
    assert root["preview"].startswith("2 rows × 1 column")
    assert (root["table"]["shown"], root["table"]["rows"][0]) == (["(index)", "a"], ["7", "1"])
    assert "left out" not in text_shown(value)


def test_summaries_follow_a_filter():
    rule = {"column": "km", "operator": "=", "text": "3"}
    summary = ask(fnb.explore(FRAME), "summary", column=ODD, filters=[rule])
    assert sorted(summary["top"]) == [("L", 1), ("S", 1)]


def test_a_row_is_whole_and_its_nested_values_are_a_tree():
    long = "é" * 5000 + "end"
    table = pa.table(
        {
            "text": [long],
            "nested": [{"tags": [long, None], "price": decimal.Decimal("1.50")}],
            "map": pa.array([[("k", 2**63 - 1)]], pa.map_(pa.string(), pa.int64())),
            "null": pa.array([None], pa.list_(pa.int8())),
        }
    )
    explorer = fnb.explore(table)
    text, nested, mapped, null = ask(explorer, "row", number=0)["fields"]
    tags, price = nested["children"]
    assert text["text"] == tags["children"][0]["text"] == long
    assert (price["text"], "text" in tags["children"][1], "text" in null) == ("1.50", False, False)
    assert [(part["name"], part["text"]) for part in mapped["children"]] == [("k", str(2**63 - 1))]
    assert long in ask(explorer, "cell", number=0, column="nested")["text"]
    assert "no row 1" in explorer._answer({"op": "row", "number": 1})["error"]


def test_a_search_among_records_lands_on_the_hit():
    records = trials(5000)
    records[4321].optimiser.name = "lion"
    explorer = fnb.explore({"trials": records, "n": 1})
    reply = ask(explorer, "search", text="lion")
    while not reply["done"]:
        reply = ask(explorer, "search", text="lion", resume=True)
    (hit,) = reply["matches"]
    assert (hit["path"], hit["type"]) == ("trials[4321].optimiser.name", "str")
    assert hit["preview"] == "'lion'"
    page = ask(explorer, "children", path="trials", toward=hit["path"])
    assert (page["offset"], page["children"][21]["path"]) == (4300, "trials[4321]")


def test_a_marking_column_is_hidden_and_marks_its_cells():
    marks = {"flyte_nb.marked:kg": [False, True, None]}
    explorer = fnb.explore(pa.table({"id": [1, 2, 3], "kg": [1.5, 2.5, 3.5], **marks}))
    page = ask(explorer, "rows", sort=[{"column": "kg", "descending": True}])
    assert (page["columns"], page["marked"]) == (["id", "kg"], [[], ["kg"], []])
    assert ask(explorer, "rows", search="true")["total"] == 0
    assert [field["name"] for field in ask(explorer, "row", number=0)["fields"]] == ["id", "kg"]
    assert list(explorer.rows()) == list(run_copied(explorer, "df", columns=["id", "kg"]))
    assert list(explorer.rows()) == ["id", "kg"]
    assert "flyte_nb.marked" not in str(ask(explorer, "detail")["node"])


def matching(thing, column, operator, text):
    rule = {"column": column, "operator": operator, "text": text}
    return ask(fnb.explore(thing), "rows", filters=[rule])["numbers"]


@pytest.mark.parametrize(
    ("cells", "text"),
    [
        (pd.array(["ok", None, "late"]), "ok"),
        (pd.array([1, None, 2], "Int64"), "1"),
        (pd.array([True, None, False], "boolean"), "true"),
        ([0.5, float("nan"), 2.0], "0.5"),
        (pd.Categorical(["S", None, "M"], ordered=True), "S"),
        (pd.to_datetime(["2030-01-01", None, "2030-01-02"]), "2030-01-01"),
        (pd.arrays.ArrowExtensionArray(pa.array([[1], None, [2]])), "[1]"),
    ],
)
def test_not_equal_keeps_the_rows_without_a_value(cells, text):
    assert matching(pd.DataFrame({"x": cells}), "x", "!=", text) == [1, 2]


def test_a_word_among_numbers_is_found_as_it_is_typed():
    records = [{"features": value} for value in (2, 10, "sqrt", "2")]
    assert [matching(records, "features", "=", text) for text in ("sqrt", "2", "'2'")] == [
        *([2], [0], [3])
    ]


@pytest.mark.parametrize(
    ("text", "found"),
    [("0.00003", [0, 1]), ("3e-5", [0, 1]), ("2030-01-02 03:04", [2]), ("2030-01-02T03:04", [2])],
)
def test_a_number_or_a_time_is_found_however_it_is_written(text, found):
    values = [3e-5, 3.1e-5, "2030-01-02T03:04:05", 1.3e-5]
    assert found_by(fnb.explore(values), text) == [f"[{n}]" for n in found]
    times = pd.to_datetime([None, None, values[2], None])
    frame = pd.DataFrame({"lr": [*values[:2], 0.5, values[3]], "at": times})
    assert ask(fnb.explore(frame), "rows", search=text)["numbers"] == found


def test_a_search_reads_logs_and_says_what_it_skipped():
    Path("train.log").write_text("step\n" * 300_000 + "CUDA out of memory\n" + "step\n" * 9000)
    explorer = fnb.explore({"log": fnb.File("train.log"), "a": FRAME, "b": FRAME.head(1)})
    assert found_by(explorer, "out of memory") == ["log"]
    assert ask(explorer, "search", text="out of memory", resume=True)["skipped"] == "2 tables"


def test_a_slice_is_numbered_from_its_place():
    explorer, path = fnb.explore(np.arange(600).reshape(20, 30)), "['5:9, 10:20:4']['1:']"
    page = ask(explorer, "rows", path=path, sort=[{"column": "10", "descending": True}])
    assert (page["numbers"], page["columns"]) == ([8, 7, 6], ["10", "14", "18"])
    assert ask(explorer, "cell", path=path, number=8, column="14")["text"] == "254"
    assert explorer.rows(path).loc[8, "14"] == 254


def test_each_list_has_its_own_type():
    children = fnb.explore({"n": [1], "s": ["a", None], "t": FRAME})._opening["root"]["children"]
    types = {child["name"]: child["type"] for child in children}
    assert (types["n"], types["s"]) == ("list[int]", "list[str | None]")


def test_a_saved_view_uses_its_room_and_no_more():
    losses = {f"loss{n}": [0.5, 0.4, 0.3, 0.2, 0.1, 0.1, 0.1] for n in range(12)}
    long = pd.DataFrame({f"note{n}": ["x" * 200] * 5 for n in range(8)})
    root = root_shown(fnb.save("o.pb", {**losses, "long": long}))
    assert all(child.get("charts") for child in root["children"][:12])
    runs = [{f"metric{n}": n / 7 for n in range(70)} for _ in range(3)]
    assert len(root_shown(fnb.to_literal(runs))["table"]["shown"]) == 70
    deep = pa.table({"é" * 9000: [{f"{'é' * 500}{n}": n for n in range(200)}]})
    assert saved_size(show(fnb.to_literal(deep))) < 50_000
