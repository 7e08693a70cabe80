"""Google's own client, against the stand-in."""

import datetime as dt
import os
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from support.offline import free_port

import flyte_nb as fnb
from flyte_nb.storage import settings
from flyte_nb.tables.warehouses import bigquery as our_bigquery

URI, KEY = "bq://harbour:ships.arrivals", ("harbour", "ships", "arrivals")
NUMBERS = [{"name": "n", "type": "INTEGER"}], [{"n": 1}]


def write(value, **options):
    return fnb.to_literal(fnb.DataFrame(value, URI, **options))


def read(uri=URI, columns=None):
    return fnb.from_literal(fnb.to_literal(fnb.DataFrame(uri=uri)), pa.Table, columns=columns)


@pytest.mark.parametrize(
    ("uri", "key"),
    [
        ("bq://my-project.ships.arrivals", ("my-project", "ships", "arrivals")),
        ("bq://example.com:old:ships.csv", ("example.com:old", "ships", "csv")),
        ("bq://p:_a1b2.anon9f$20300101", ("p", "_a1b2", "anon9f$20300101")),
        ("bq://p:d.années 20-30", ("p", "d", "années 20-30")),
        ("bq://p:d.ग्राहक", ("p", "d", "ग्राहक")),
    ],
)
def test_names_as_bigquery_allows_them(bigquery, uri, key):
    bigquery.tables[key] = NUMBERS
    assert read(uri).to_pydict() == {"n": [1]}


def test_only_the_projected_columns_are_asked_for(bigquery):
    write(pa.table({"a": [1], "b": [2], "ship": [{"name": "Ada", "tons": 3}]}))
    assert read(columns=["ship.tons", "a"]).to_pydict() == {"ship.tons": [3], "a": [1]}
    assert bigquery.requests[-1][2]["selectedFields"] == "a,ship"


def test_a_page_is_not_fetched_before_it_is_wanted(bigquery):
    write(pa.table({"n": range(2500)}))
    bigquery.requests.clear()
    next(fnb.DataFrame(uri=URI).open(pa.Table).iter_sync())
    assert sum(path.endswith("/data") for _, path, _ in bigquery.requests) == 1


def test_nested_values_come_back(bigquery):
    table = pa.table(
        {
            "tags": [["a", "b"], []],
            "ship": [{"crew": [{"name": "Ada", "born": dt.date(2000, 1, 1)}]}, None],
            "vast": pa.array([Decimal("1e-38"), None], pa.decimal256(76, 38)),
        }
    )
    write(table)
    assert read().equals(table)


def test_types_that_only_bigquery_has(bigquery):
    cells = {"JSON": '{"a": [1]}', "GEOGRAPHY": "POINT(1 2)", "INTERVAL": "1-2 3 4:5:6"}
    fields = [{"name": kind, "type": kind} for kind in cells]
    bigquery.tables[KEY] = fields, [cells]
    assert read().to_pylist() == [cells]


def test_a_time_without_a_zone_is_not_taken_for_utc(bigquery):
    write(pa.table({"local": [dt.datetime(2030, 1, 1)]}))
    assert bigquery.tables[KEY][0] == [{"name": "local", "type": "DATETIME"}]


def test_an_append_keeps_required_columns_required(bigquery):
    required = {"name": "n", "type": "INTEGER", "mode": "REQUIRED"}
    ship = {"name": "ship", "type": "RECORD", "fields": [required]}
    bigquery.tables[KEY] = [required, ship], []
    write(pa.table({"n": [1, 2], "ship": [{"n": 3}, None]}), if_exists="append")
    with pytest.raises(fnb.TypeTransformerFailedError, match="'n' has nulls, and is REQUIRED"):
        write(pa.table({"n": [4, None]}), if_exists="append")
    assert read()["n"].to_pylist() == [1, 2]


def test_a_missing_list_is_told_to_become_empty(bigquery):
    with pytest.warns(fnb.LossyConversionWarning, match=r"'tags'\]\[1\] will come back"):
        write(pa.table({"tags": [["a"], None]}))


@pytest.mark.parametrize(
    "column",
    [pa.array([1], pa.timestamp("ns")), pa.array([2**63], pa.uint64()), pa.array([[1, None]])],
)
def test_values_are_never_rounded_or_dropped(bigquery, column):
    with pytest.raises(fnb.TypeTransformerFailedError, match="column 'odd': BigQuery cannot hold"):
        write(pa.table({"odd": column}))
    assert not bigquery.requests


def test_a_large_table_goes_by_the_resumable_upload(bigquery):
    table = pa.table({"noise": [os.urandom(2**20) for _ in range(6)]})
    write(table)
    assert any(query.get("uploadType") == "resumable" for *_, query in bigquery.requests)
    assert read().equals(table)


def test_a_failed_load_raises_and_leaves_the_table(bigquery):
    bigquery.tables[KEY] = NUMBERS
    bigquery.load_failure = {"reason": "invalid", "message": "Illegal field name"}
    with pytest.raises(OSError, match=f"cannot write {URI}: Illegal field name"):
        write(pd.DataFrame({"a?": [1]}), if_exists="replace")
    assert read().to_pydict() == {"n": [1]}


@pytest.mark.parametrize(
    ("refusal", "kind"),
    [
        ((401, "authError", "Invalid Credentials"), PermissionError),
        ((403, "accessDenied", "Permission bigquery.tables.get denied"), PermissionError),
        ((403, "quotaExceeded", "Quota exceeded"), OSError),
        ((404, "notFound", "Not found: Dataset harbour:ships"), FileNotFoundError),
        ((400, "invalid", "Cannot list a table of type VIEW."), OSError),
    ],
)
def test_a_refusal_is_our_error_with_its_cause(bigquery, refusal, kind):
    bigquery.refusal = refusal
    with pytest.raises(kind, match=f"cannot read {URI}: ") as caught:
        read()
    assert isinstance(caught.value, fnb.FlyteNbError)
    assert isinstance(caught.value, PermissionError) == (kind is PermissionError)
    assert refusal[0] == 401 or refusal[2] in str(caught.value)


def test_a_secret_that_the_server_repeats_is_not_shown(bigquery):
    options = settings.current().storage_options["bq"]
    del options["credentials"]
    options["client_options"]["api_key"] = "hunter2"
    bigquery.refusal = 400, "badRequest", "API key hunter2 is not valid"
    with pytest.raises(OSError, match="API key … is not valid"):
        read()


def test_no_credentials(bigquery, monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "nothing.json"))
    del settings.current().storage_options["bq"]["credentials"]
    with pytest.raises(PermissionError, match="no credentials were found"):
        read()


def test_an_unreachable_server_is_given_up(bigquery, monkeypatch):
    monkeypatch.setattr(our_bigquery, "_RETRY_SECONDS", 0.1)
    endpoint = {"api_endpoint": f"http://127.0.0.1:{free_port()}"}
    settings.current().storage_options["bq"]["client_options"] = endpoint
    with pytest.raises(OSError, match=f"cannot read {URI}: .*Connection refused"):
        read()
