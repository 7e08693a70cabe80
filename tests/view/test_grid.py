"""What the grid shows is what Python gets."""

import decimal

import pandas as pd
import pyarrow as pa
import pytest
from support.contents import trials
from support.views import ask, root_shown, run_copied, text_shown

import flyte_nb as fnb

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
