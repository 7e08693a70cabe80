"""The rows of a table that differ: as frames, in the view and in the explorer."""

import collections
import gc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.views import MARKUP, ask

import flyte_nb as fnb
from flyte_nb.storage import transfer
from flyte_nb.tables.query import alignment

BEFORE = pd.DataFrame({"id": [1, 2, 3, 4], "kg": [1.0, 2.0, 3.0, 4.0], "port": list("abcd")})
AFTER = pd.DataFrame({"id": [9, 3, 2, 1], "kg": [9.0, 3.5, 2.0, 1.0], "port": list("zcbx")})


def table_of(a, b, **options):
    (change,) = fnb.diff(a, b, **options).changes
    return change.table


def test_all_such_rows_are_frames_with_the_key():
    table = table_of(BEFORE, AFTER, key="id")
    assert table.rows_changed().to_dict("list") == {
        "id": [1, 3],
        "kg (before)": [1.0, 3.0],
        "kg": [1.0, 3.5],
        "port (before)": ["a", "c"],
        "port": ["x", "c"],
    }
    assert table.rows_added().to_dict("records") == [{"id": 9, "kg": 9.0, "port": "z"}]
    assert table.rows_removed().to_dict("records") == [{"id": 4, "kg": 4.0, "port": "d"}]
    assert table.rows_repeated().id.tolist() == []
    indexed = table_of(BEFORE.set_index("id"), AFTER.set_index("id"), key="id")
    assert indexed.rows_changed().id.tolist() == [1, 3]


def test_without_a_key_the_rows_have_their_numbers():
    before = BEFORE.assign(row=0)
    table = table_of(before, before[:3].assign(kg=[1.0, 0.0, 3.0]))
    assert table.rows_changed()["(row)"].tolist() == [1]
    assert table.rows_removed()["(row)"].tolist() == [3]
    assert table.rows_added().empty


def test_a_repeated_key_is_a_finding():
    joined = pd.concat([BEFORE[1:2].assign(port="y"), BEFORE], ignore_index=True)
    report = fnb.diff(BEFORE, joined, key="id")
    table = report.changes[0].table
    assert (table.repeated, table.changed, table.unmatched) == ((0, 2), 0, (0, 1))
    assert table.rows_repeated()[["id", "port", "side"]].to_numpy().tolist() == [
        [2, "y", "after"],
        [2, "b", "after"],
    ]
    assert "rows with a repeated key: 0 → 2" in repr(report)
    same = fnb.diff(joined, joined[::-1], key="id")
    assert not same
    assert "2 rows with a repeated key" in same.notes[0]


KEYS = st.sampled_from(
    [
        [1, 2, 3, -(2**62)],
        [5, 6, 7, 8],
        [2**63 - 1, -(2**63), 0, None],
        ["", "a", "é", None],
        [0.5, float("nan"), float("inf"), None],
        [[1], [1, 2], [], None],
    ]
)
ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1), st.integers(0, 2)), max_size=8)


@given(KEYS, ROWS, ROWS)
def test_the_rows_account_for_both_tables(monkeypatch, keys, old, new):
    for name in ("_WINDOW_BYTES", "_CELLS_AT_ONCE", "_BATCH_ROWS"):
        monkeypatch.setattr(alignment, name, 3)

    def table(rows):
        k, j, v = (pa.array([row[n] for row in rows], pa.int64()) for n in range(3))
        return pa.table({"k": pa.array(keys).take(k), "j": j, "n": k, "v": v})

    def counted(frame, v="v"):
        return collections.Counter(zip(frame.n, frame.j, frame.get(v, frame.v), strict=True))

    report = fnb.diff(table(old), table(new), key=["k", "j"])
    old, new = collections.Counter(old), collections.Counter(new)
    assert bool(report) == (old != new)
    for found in (change.table for change in report.changes):
        changed = found.rows_changed()
        assert counted(changed, "v (before)") + counted(found.rows_removed()) == old - new
        assert counted(changed) + counted(found.rows_added()) == new - old


def test_a_key_that_changed_its_type_still_matches():
    table = table_of(BEFORE, BEFORE.astype({"id": str})[::-1], key="id")
    assert (table.schema, table.unmatched, table.changed) == (
        {"id": ("int64", "string")},
        (0, 0),
        0,
    )


def test_a_mapping_gives_each_table_its_key():
    def outputs(order):
        ports = pd.DataFrame({"name": ["Vik", "Nes"]})[::order].reset_index(drop=True)
        return {"boats": BEFORE[::order], "all": {"ports": [ports]}}

    key = {"boats": "id", "all.ports": ["name"]}
    assert not fnb.diff(outputs(1), outputs(-1), key=key)
    report = fnb.diff(outputs(1), outputs(-1), key={"ports[0]": "name", "oats": "id"})
    assert [change.path for change in report.changes] == ["boats"]
    assert report.notes == ["No table has a path that ends in 'oats'."]
    with pytest.raises(fnb.UnknownNameError, match="did you mean 'boats'"):
        fnb.diff(outputs(1), outputs(-1), key={"baots": "id"})
    with pytest.raises(fnb.InvalidArgumentError, match="key must be"):
        fnb.diff(BEFORE, AFTER, key={"boats": None})


def test_the_view_has_the_first_of_each():
    text = repr(fnb.diff(BEFORE, AFTER, key="id"))
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {"1 1.0 a → x", "3 3.0 → 3.5 c", "4 4.0 d", "9 9.0 z"} <= set(lines)


def test_names_and_cells_stay_text():
    frames = (pd.DataFrame({MARKUP: [MARKUP + end], "\x1b[2J": [end]}) for end in "ab")
    report = fnb.diff(*frames)
    assert "<img" not in report._repr_html_()
    assert "\x1b" not in repr(report)


def test_the_explorer_pages_through_the_rows_and_marks_the_cells():
    before = pd.DataFrame({"id": range(100), "kg": 1.0, "n": 0})
    after = before.assign(kg=2.0, n=np.arange(100) == 99).astype({"n": int})
    explorer = fnb.explore(fnb.diff(before, after, key="id"))
    members = ask(explorer, "detail", path="value")["members"]
    assert [member["name"] for member in members] == ["changed", "profile"]
    page = ask(explorer, "rows", path="value.changed", offset=98)
    assert (page["total"], page["columns"]) == (100, ["id", "kg (before)", "kg", "n (before)", "n"])
    assert page["marked"] == [["kg (before)", "kg"], ["kg (before)", "kg", "n (before)", "n"]]
    explorer.selected = "value.changed"
    assert len(explorer.value()) == len(explorer.rows()) == 100


def test_where_most_rows_differ_the_profiles_say_how():
    def day(seed, rows):
        random = np.random.default_rng(seed)
        columns = {name: random.normal(10, 1, rows) for name in ("calm", "kg", "depth")}
        return pd.DataFrame(columns | {"port": random.choice(["Vik", "Nes"], rows)})

    tuesday = day(2, 1010)
    tuesday["kg"] *= 1000
    tuesday.loc[:300, "depth"] = None
    report = fnb.diff(day(1, 1000), tuesday)
    profile = report.changes[0].profile
    assert list(dict.fromkeys(figure.column for figure in profile))[:2] == ["kg", "depth"]
    assert {("depth", "nulls", 0, 301), ("", "rows", 1000, 1010)} <= set(profile)
    assert "the largest changes first" in repr(report)
    assert fnb.diff(BEFORE, AFTER).changes[0].profile == []


def test_an_array_has_a_profile_too():
    before = np.linspace(0, 1, 100)
    (change,) = fnb.diff(before, np.where(before < 0.9, np.nan, before)).changes
    assert ("", "NaN", 0, 90) in change.profile


def test_the_copy_of_a_frame_lasts_as_long_as_its_rows_can_be_asked_for():
    def copies():
        gc.collect()
        return {path for path in Path(transfer.scratch_root()).rglob("*") if path.is_file()}

    earlier = copies()
    table = table_of(BEFORE, AFTER, key="id")
    assert copies() - earlier
    assert len(table.rows_changed()) == 2
    del table
    assert not copies() - earlier


def test_rows_are_never_taken_from_a_file_that_has_changed_since():
    BEFORE.to_parquet("a.parquet")
    AFTER.to_parquet("b.parquet")
    report = fnb.diff("a.parquet", "b.parquet", key="id")
    BEFORE[:2].to_parquet("b.parquet")
    with pytest.raises(fnb.ChangedDataError):
        report.changes[0].table.rows_changed()
    assert "it cannot be read again" in repr(report)
