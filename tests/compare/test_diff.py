import dataclasses
import math
import shutil
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from flyteidl2.task.common_pb2 import Outputs
from support.samples import Adam, Sgd, Tide
from support.views import MARKUP

import flyte_nb as fnb
from flyte_nb.values.equality import identical


@dataclasses.dataclass
class Config:
    lr: float
    best: float = float("nan")


def paths(a, b, **options):
    return [change.path for change in fnb.diff(a, b, **options).changes]


def table_changes(a, b, **options):
    (change,) = fnb.diff(fnb.to_literal(a), fnb.to_literal(b), **options).changes
    return change.table


def sales():
    return pd.DataFrame({"id": [1, 2, 3], "price": [1.0, np.nan, 3.0], "tags": [["a"], [], None]})


def test_equal_content_at_other_uris_is_equal():
    Path("tree").mkdir()
    Path("tree/a.txt").write_text("a")
    values = {"t": sales(), "f": Path("tree/a.txt"), "d": Path("tree"), "c": Config(0.1)}
    fnb.save("a.pb", values)
    fnb.save("b.json", values)
    report = fnb.diff("a.pb", "b.json")
    assert not report
    assert repr(report) == "No differences"


def test_changes_have_paths():
    a = fnb.save("a.pb", {"config": Config(0.1), "folds": [1, 2, 3], "n": 1, "old": True})
    b = fnb.save("b.pb", {"config": Config(0.2), "folds": [1, 2, 4, 5], "n": 1.0, "new": True})
    assert [(c.path, c.kind, c.before, c.after) for c in fnb.diff(a, b).changes] == [
        ("config.lr", "changed", "0.1", "0.2"),
        ("folds[2]", "changed", "3", "4"),
        ("folds[3]", "added", "", "5"),
        ("n", "changed", "1", "1.0"),
        ("old", "removed", "True", ""),
        ("new", "added", "", "True"),
    ]
    assert "config.lr" not in paths(a, b, tolerance=0.11)


def test_files_compare_by_hash_and_folders_by_entry():
    for side, files in {
        "a": {"same": "1", "x": "1", "gone": ""},
        "b": {"same": "1", "x": "2"},
    }.items():
        Path(side, "sub").mkdir(parents=True)
        for name, text in files.items():
            Path(side, "sub", name).write_text(text)
    a, b = (fnb.save(f"{side}.pb", {"d": Path(side)}) for side in "ab")
    changes = [(change.path, change.kind) for change in fnb.diff(a, b).changes]
    assert changes == [("d['sub/gone']", "removed"), ("d['sub/x']", "changed")]


def test_tables_report_schema_rows_counts_and_samples():
    after = sales().assign(price=[1.5, np.nan, np.nan], extra=1).drop(columns="tags")
    found = table_changes(sales(), pd.concat([after, after[:1]], ignore_index=True))
    assert (found.rows, found.unmatched, found.values) == ((3, 4), (0, 1), {"price": 2})
    assert found.schema == {"tags": ("list<string>", None), "extra": (None, "int64")}
    assert found.samples == [("0", "price", "1.0", "1.5"), ("2", "price", "3.0", None)]


def test_a_key_matches_rows_wherever_they_are():
    shuffled = sales().iloc[[2, 0, 1]].reset_index(drop=True)
    assert not fnb.diff(sales(), shuffled, key="id")
    assert not fnb.diff(sales(), sales().iloc[[2, 0, 1]], key="id")
    found = table_changes(sales(), shuffled.assign(id=[3, 1, 9], price=[3.5, 1.0, 0]), key=["id"])
    assert (found.unmatched, found.samples) == ((1, 1), [("id=3", "price", "3.0", "3.5")])
    with pytest.raises(fnb.FlyteNbError, match="did you mean 'id'"):
        fnb.diff(sales(), sales(), key="idd")


@pytest.mark.parametrize("key", [None, "k"])
@pytest.mark.parametrize(
    ("before", "after", "arrow_type"),
    [
        (2**63 - 2, 2**63 - 1, pa.int64()),
        (1, 2, pa.timestamp("ns", "UTC")),
        (float("nan"), None, pa.float64()),
        ("", None, pa.string()),
        ([float("nan"), 1.0], [float("nan"), 2.0], pa.list_(pa.float64())),
    ],
)
def test_the_smallest_difference_is_found(before, after, arrow_type, key):
    a, b = (
        pa.table({"k": [1, 2], "c": pa.array([before, v], arrow_type)}) for v in (before, after)
    )
    assert table_changes(a, b, key=key).values == {"c": 1}


def test_the_layout_of_a_table_does_not_matter():
    frame = pd.DataFrame({"n": np.arange(200_000), "x": np.arange(200_000) / 7})
    frame.to_parquet("other.parquet", row_group_size=7001)
    assert not fnb.diff(fnb.to_literal(frame, Annotated[pd.DataFrame, "csv"]), "other.parquet")
    assert not fnb.diff(frame, frame.assign(x=frame.x + 1e-9), tolerance=1e-6)
    assert table_changes(frame, frame.assign(x=frame.x + 1e-9)).values == {"x": 200_000}


def test_what_only_the_hints_hold_is_compared_too():
    as_csv = Annotated[pd.DataFrame, "csv"]
    a, b = (fnb.to_literal(pd.DataFrame({"n": [1]}, [shop]), as_csv) for shop in "ab")
    assert fnb.diff(a, b).changes[0].table.details == ["the index"]
    found = table_changes(pd.DataFrame({"c": [(1, 2)]}), pd.DataFrame({"c": [[1, 2]]}))
    assert found.details == ["column 'c': the Python form of some cells"]


def test_pickles_compare_as_bytes_and_the_report_says_so():
    assert not fnb.diff(fnb.to_literal({1}, Any), fnb.to_literal({1}, Any))
    assert "as bytes" in repr(fnb.diff(fnb.to_literal({1}, Any), fnb.to_literal({2}, Any)))


def test_unreadable_data_is_never_equal():
    Path("a.txt").touch()
    literals = fnb.save("a.pb", {"t": sales(), "f": Path("a.txt")})
    shutil.rmtree("flyte_data")
    report = fnb.diff(literals, literals)
    assert [change.kind for change in report.changes] == ["not compared"] * 2
    assert report


def test_the_display_is_side_by_side_and_keeps_text_as_text():
    html = fnb.diff({"k": MARKUP}, {"k": "b"})._repr_html_()
    assert "<th>before</th><th>after</th>" in html
    assert "<img" not in html


@pytest.mark.parametrize("dtype", ["Int64", "category"])
def test_a_changed_pandas_dtype_is_a_difference(dtype):
    before = pd.DataFrame({"n": [1, 2], "x": [0.5, 1.5]})
    found = table_changes(before, before.astype({"n": dtype}).assign(x=0.5))
    assert (found.values, found.details) == ({"x": 1}, ["column 'n': the pandas dtype"])


def test_text_is_alike_in_the_default_dtypes_of_pandas_2_and_3():
    frame = pd.DataFrame({"s": ["a", "b"]})
    assert not fnb.diff(frame, frame.astype(object))


def test_long_containers_of_one_primitive():
    floats = [float("nan"), *map(float, range(20))]
    assert paths(floats, floats) == []
    assert paths(floats, [*floats[:-1], 19.5, 7.0]) == ["[20]", "[21]"]
    assert paths(floats, [*floats[:-1], 19.5], tolerance=0.5) == []
    assert len(paths(list(range(20)), floats[1:])) == 20
    scores = dict.fromkeys("abcdefghij", 1)
    changes = fnb.diff(scores | {"gone": 1}, scores | {"c": 2, "new": 1}).changes
    kinds = {change.path: change.kind for change in changes}
    assert kinds == {"c": "changed", "gone": "removed", "new": "added"}


def test_a_named_range_index_can_be_the_key():
    before = pd.DataFrame({"v": [1.0, 2.0]}, pd.RangeIndex(2030, 2032, name="year"))
    found = table_changes(before, before.assign(v=[1.0, 3.0]), key="year")
    assert found.samples == [("year=2031", "v", "2.0", "3.0")]


def test_the_index_that_filtering_leaves_is_not_a_new_column():
    before = pd.DataFrame({"n": [1, 2, 3, 4]})
    (change,) = fnb.diff(before, before.drop(index=2)).changes
    assert (change.after, change.table.schema) == ("3 rows × 1 column", {})
    assert change.table.details == ["the index"]


@pytest.mark.parametrize(
    ("a", "b", "python_type"),
    [
        (Adam(0.1), Sgd(0.1), Adam | Sgd),
        ([Adam(0.1)], [Sgd(0.1)], list[Adam | Sgd]),
        ((1, Adam(0.1)), (1, Sgd(0.1)), tuple[int, Adam | Sgd]),
        (Tide.EBB, "EBB", Tide | str),
        ({"s": (1, 2)}, {"s": [1, 2]}, dict),
        ({1: "a"}, {True: "a"}, dict),
    ],
)
def test_equal_content_of_another_type_is_a_change(a, b, python_type):
    assert fnb.diff(fnb.to_literal(a, python_type), fnb.to_literal(b, python_type))


def test_long_texts_show_where_they_part():
    start = "select kg\n" + "union all\n" * 50
    (change,) = fnb.diff({"q": start + "2030"}, {"q": start + "2031"}).changes
    assert (change.before[-5:], change.after[-5:]) == ("2030'", "2031'")
    assert change.detail == "from character 514, in line 52"


def test_a_tasks_folder_stands_for_its_file_of_the_same_name():
    fnb.save("a0/inputs.pb", {"n": 1})
    fnb.save("a0/outputs.pb", {"o0": 2})
    assert not fnb.diff("a0", "a0/outputs.pb")
    assert paths(fnb.save("other/inputs.pb", {"n": 5}), "a0") == ["n"]


def test_the_outputs_of_flytes_local_run_are_their_values():
    from flyte.remote import ActionOutputs

    assert paths(ActionOutputs(Outputs(), (2, "a")), ActionOutputs(Outputs(), (3, "a"))) == ["o0"]


def test_one_change_among_many_records_and_a_longer_list():
    before = [{"n": n, "name": "a/b"} for n in range(50)]
    after = [*before[:7], {"n": 0, "name": "a/b"}, *before[8:], before[0]]
    assert paths(before, after) == ["[7].n", "[50]"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (1, 1.0),
        (1, True),
        (0.0, -0.0),
        (math.nan, math.nan),
        ([1], (1,)),
        (b"a", bytearray(b"a")),
        ({1: "a"}, {1.0: "a"}),
        ({"item_0": 1}, [1]),
        ({"path": "/nowhere"}, {"path": "/elsewhere"}),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ([1, 2], [1]),
    ],
)
def test_much_plain_data_differs_where_a_little_does(before, after):
    def found(padding):
        sides = ([*["x" * padding] * 300, {"n": 1, "v": v}] for v in (before, after))
        return [(change.path, change.kind) for change in fnb.diff(*sides).changes]

    assert found(2000) == found(1)
    assert bool(found(1)) != identical(before, after)
