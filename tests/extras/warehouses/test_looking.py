"""Queries cost money, so views and diff make none until they are asked to."""

from typing import Annotated

import pandas as pd
import pytest
from support.views import MARKUP, root_shown, text_shown

import flyte_nb as fnb
from flyte_nb.tables.warehouses.base import WarehouseTable

FRAME = pd.DataFrame({"id": range(2500), "name": "Ada"})


@pytest.fixture
def reads(monkeypatch):
    """The URI and the limit of each read, which is all that connects."""
    seen, batches = [], WarehouseTable.batches

    def spy(table, columns=None, limit=None):
        seen.append((table.uri, limit))
        return batches(table, columns, limit)

    monkeypatch.setattr(WarehouseTable, "batches", spy)
    return seen


@pytest.fixture
def literal(uri):
    return fnb.to_literal(fnb.DataFrame(FRAME, uri), Annotated[fnb.DataFrame, {"id": int}])


def detail(explorer, path=""):
    explorer.selected = path
    return explorer._answer({"op": "detail", "path": path})


def test_a_display_shows_the_parts_and_the_declared_columns(literal, uri, reads):
    facts = dict(root_shown(literal)["facts"])
    assert facts.pop("URI") == uri
    assert facts.pop("declared columns") == "id: int"
    assert facts in (
        {"project": "harbour", "dataset": "ships", "table": "arrivals"},
        {"user": "ada", "account": "acme", "warehouse": "wh", "database": "db"}
        | {"schema": "main_schema", "table": "arrivals"},
    )
    assert "queries cost money" in text_shown(fnb.DataFrame(uri=uri))
    assert not reads


def test_no_way_of_looking_sends_a_request(bigquery):
    uri = "bq://harbour:ships.arrivals"
    fnb.save("run/outputs.pb", {"o0": fnb.DataFrame(uri=uri)})
    outputs = fnb.load("run/outputs.pb")
    text_shown(outputs)
    for thing in (outputs, uri, "run"):
        explorer = fnb.explore(thing)
        assert "error" not in explorer._answer({"op": "search", "text": "arrivals"})
        text_shown(explorer)
    assert "queries cost money" in str(fnb.diff(outputs, outputs))
    assert not bigquery.requests


def test_a_malformed_uri_is_a_line_in_the_view(literal):
    literal.scalar.structured_dataset.uri = f"snowflake://ada:hunter2@acme/{MARKUP}"
    assert "has the form" in text_shown(literal)
    assert "hunter2" not in str(root_shown(literal))


def test_the_explorer_fetches_a_first_page_once_and_says_so(literal, uri, reads):
    explorer = fnb.explore(literal)
    assert detail(explorer)["node"]["needsFetch"]
    assert "error" in explorer._answer({"op": "rows"})
    assert not reads
    explorer._answer({"op": "fetch"})
    for _ in range(2):
        shown = detail(explorer)
    assert reads == [(uri, 1001)]
    assert (shown["page"]["columns"], shown["page"]["total"]) == (["id"], 1000)
    assert "Only the first 1,000 rows were fetched" in shown["node"]["notes"][0]
    assert not shown["node"].get("needsFetch")


def test_a_short_table_is_said_to_be_whole(uri):
    literal = fnb.to_literal(fnb.DataFrame(FRAME[:1000], uri))
    assert "All rows" in detail(fnb.explore(literal, fetch=True))["node"]["notes"][0]


def test_a_request_is_for_one_table(literal, uri, reads):
    other = fnb.DataFrame(FRAME, f"{uri}_too")
    fnb.save("outputs.pb", {"a": fnb.DataFrame(uri=uri), "b": other, "n": 1})
    explorer = fnb.explore("outputs.pb")
    for path in ("n", "a"):
        detail(explorer, path)
        explorer._answer({"op": "fetch"})
    assert "page" in detail(explorer, "a")
    assert "page" not in detail(explorer, "b")
    assert reads == [(uri, 1001)]


def test_a_failed_query_is_repeated_only_on_request(uri, reads):
    explorer = fnb.explore(fnb.to_literal(fnb.DataFrame(uri=uri)))
    explorer._answer({"op": "fetch"})
    assert "does not exist" in detail(explorer)["node"]["notes"][0]
    assert detail(explorer)["node"]["needsFetch"]
    assert len(reads) == 1


def test_diff_queries_on_request(uri, reads):
    literal = fnb.to_literal(fnb.DataFrame(FRAME, uri))
    assert "not compared" in str(fnb.diff(literal, FRAME))
    assert not reads
    assert not fnb.diff(uri, FRAME[::-1].reset_index(drop=True), key="id", fetch=True)
    changed = fnb.diff(literal, FRAME.assign(name=["Bo", *FRAME["name"][1:]]), fetch=True)
    assert "Bo" in str(changed)
    assert "no order of rows" in str(changed)


def test_saving_with_the_data_leaves_the_table_where_it_is(literal, uri, reads):
    fnb.save("outputs.pb", {"o0": fnb.DataFrame(uri=uri)})
    with pytest.warns(fnb.LossyConversionWarning, match="stays in its warehouse"):
        fnb.save("copy/outputs.pb", fnb.load("outputs.pb"), copy_data=True)
    assert uri in text_shown(fnb.load("copy/outputs.pb"))
    assert not reads
