"""Sorts, filters and searches choose the rows that pandas would."""

import operator

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.frames import COLUMNS, FORMATS, store

from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.tables.formats import open_table
from flyte_nb.tables.query.paging import Pager, summarise_column
from flyte_nb.tables.query.selection import RowFilter, SortKey
from flyte_nb.tables.query.shown import as_shown

OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# pandas cannot order these cells, tells them apart by less or more than their text, or orders
# them in a way of its own.
UNORDERED = {
    *("complex", "arrow NaN and null", "ints and bools", "anything", "text and bytes"),
    *("dates and datetimes", "several zones", "timestamps", "clocks", "numpy scalars"),
    *("lists", "empty lists", "lists of ints and floats", "tuples and sets", "dicts"),
    *("empty dicts", "int keys", "vectors", "matrices", "vectors of text"),
    *("arrow lists", "arrow structs", "arrow maps", "arrow dictionary", "arrow nulls"),
    *("sparse", "sparse floats", "float16"),
}
ORDERED = [name for name in COLUMNS if name not in UNORDERED]


def pager_of(frame, file_format):
    return Pager(as_shown(open_table(store(frame, file_format).scalar.structured_dataset.uri)))


def numbers(pager, sorts=(), filters=(), search=""):
    return pager.page(["x"], 0, 100, tuple(sorts), tuple(filters), search).numbers


def texts_of(pager, name):
    rows = pager.page([name], 0, 100).rows
    return cell_texts(rows[0], rows.field(0), longest=None)


def chosen(mask):
    return list(mask.index[mask.to_numpy(bool)])


@st.composite
def tables(draw, names=ORDERED):
    """Two columns, each of a few values that repeat."""
    picks = st.lists(st.integers(0, 2), min_size=7, max_size=7)
    columns = {
        column: pd.Series(COLUMNS[draw(st.sampled_from(names))]).iloc[draw(picks)]
        for column in "xy"
    }
    frame = pd.DataFrame({name: cells.reset_index(drop=True) for name, cells in columns.items()})
    return frame, draw(st.sampled_from(FORMATS))


@given(tables(), st.booleans(), st.booleans())
def test_sorts(table, x_descends, y_descends):
    frame, pager = table[0], pager_of(*table)
    by_y = frame.sort_values("y", ascending=not y_descends, kind="stable")
    expected = by_y.sort_values("x", ascending=not x_descends, kind="stable")
    assert numbers(pager, [SortKey("x", x_descends), SortKey("y", y_descends)]) == list(
        expected.index
    )


@given(tables(), st.sampled_from(list(OPERATORS)), st.integers(0, 6))
def test_filters(table, name, row):
    cells, pager = table[0].x, pager_of(*table)
    present = cells.dropna()
    if row not in present:
        assert numbers(pager, filters=[RowFilter("x", "null")]) == chosen(cells.isna())
        return
    if isinstance(cells.dtype, pd.CategoricalDtype):
        present = present.cat.codes
    elif isinstance(cells.dtype, pd.IntervalDtype):
        present = present.astype(object)
    rule = RowFilter("x", name, texts_of(pager, "x")[row])
    expected = OPERATORS[name](present, present[row]).reindex(cells.index, fill_value=name == "!=")
    assert numbers(pager, filters=[rule]) == chosen(expected)


@given(tables(list(COLUMNS)), st.integers(0, 6), st.integers(0, 12))
def test_a_search_looks_in_the_text_that_is_shown(table, row, start):
    pager = pager_of(*table)
    rows = list(zip(texts_of(pager, "x"), texts_of(pager, "y"), strict=True))
    text = (rows[row][0] or "")[start : start + 5].upper() or "1"
    found = [any(text.lower() in (cell or "").lower() for cell in cells) for cells in rows]
    assert numbers(pager, search=text) == chosen(pd.Series(found))


@settings(max_examples=settings().max_examples // 2)
@given(tables(), st.integers(0, 11))
def test_a_bar_of_a_summary_filters_to_its_own_count(table, bar):
    pager = pager_of(*table)
    summary = summarise_column(pager.table, "x")
    assert summary["nulls"] == table[0].x.isna().sum()
    if "bins" in summary:
        bar %= len(summary["bins"])
        upper = "<=" if bar == len(summary["bins"]) - 1 else "<"
        rules = list(map(RowFilter, "xx", (">=", upper), summary["edges"][bar : bar + 2]))
        count = summary["bins"][bar]
    elif "top" in summary:
        rules, count = [RowFilter("x", "=", summary["values"][0])], summary["top"][0][1]
    else:
        return
    assert summarise_column(pager.table, "y", rules)["rows"] == count


@pytest.mark.parametrize("name", ["text and bytes", "dates and datetimes", "several zones"])
def test_cells_that_arrow_would_change_are_shown_as_they_are(name):
    pager = pager_of(pd.DataFrame({"x": COLUMNS[name]}), "parquet")
    assert texts_of(pager, "x") == [cell and str(cell) for cell in COLUMNS[name]]
