"""Writing under fakesnow's patch; reading and logging in with the real connector, on loopback."""

import datetime as dt
import gzip
import http.server
import json
import os
import threading
import traceback
from decimal import Decimal
from pathlib import Path

import fakesnow
import pandas as pd
import pyarrow as pa
import pytest
import snowflake.connector as connector
from snowflake.connector.config_manager import CONFIG_MANAGER
from support.offline import free_port

import flyte_nb as fnb
from flyte_nb.tables.warehouses import table_at

SCHEMA = "snowflake://ada/acme/wh/db/main_schema"
PASSWORD = "hunter2-hunter2"


def write(value, name, **options):
    return fnb.to_literal(fnb.DataFrame(value, f"{SCHEMA}/{name}", **options))


def read(name, columns=None):
    literal = fnb.to_literal(fnb.DataFrame(uri=f"{SCHEMA}/{name}"))
    return fnb.from_literal(literal, pa.Table, columns=columns)


def tables_in(cursor):
    sql = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'MAIN_SCHEMA'"
    return sorted(name for (name,) in cursor.execute(sql).fetchall())


def test_a_plain_name_means_what_it_does_in_sql(snowflake):
    write(pa.table({"N": [1]}), "arrivals")
    assert tables_in(snowflake) == ["ARRIVALS"]


def test_a_table_that_flytekit_filled_is_found_by_its_spelling(snowflake):
    snowflake.execute('CREATE TABLE "late arrivals" AS SELECT 1 AS n')
    assert read("late arrivals").to_pydict() == {"N": [1]}


@pytest.mark.parametrize("name", ['x"; DROP TABLE kept; --', "a.b", "100%s"])
def test_a_name_is_never_sql(snowflake, name):
    snowflake.execute("CREATE TABLE kept AS SELECT 1 AS n")
    table = pa.table({name: [1], "other": [2]})
    write(table, name)
    write(table, name, if_exists="append")
    assert read(name, [name]).to_pydict() == {name: [1, 1]}
    assert tables_in(snowflake) == sorted(["KEPT", name])


def test_a_failed_upload_leaves_the_table(snowflake):
    write(pa.table({"n": [1]}), "t")
    connector.pandas_tools.write_pandas.side_effect = lambda *_, **__: (False, 1, 1, [])
    with pytest.raises(OSError, match="only 1 of 2 rows"):
        write(pa.table({"n": [2, 3]}), "t", if_exists="replace")
    assert read("t").to_pydict() == {"n": [1]}


def test_appending_another_type_or_column_is_told(snowflake):
    write(pa.table({"n": [1]}), "t")
    with pytest.warns(fnb.LossyConversionWarning, match=r"'n' is NUMBER\(38, 0\) there"):
        write(pa.table({"n": [2.5]}), "t", if_exists="append")
    with pytest.raises(fnb.FlyteNbError, match="no column 'N'; did you mean 'n'"):
        write(pa.table({"N": [2]}), "t", if_exists="append")


def test_nanoseconds_and_integers_beyond_64_bits_are_kept():
    """fakesnow holds neither, so this goes only as far as the upload."""
    table = pa.table({"n": pa.array([2**64 - 1], pa.uint64()), "t": pa.array([1], "timestamp[ns]")})
    narrowed = table_at(f"{SCHEMA}/t").narrowed(table)
    assert narrowed["n"].to_pylist() == [Decimal(2**64 - 1)]
    assert narrowed["t"].equals(table["t"])


def test_a_result_cannot_be_written(snowflake):
    with pytest.raises(ValueError, match="the result of a query"):
        write(pa.table({"n": [1]}), snowflake.execute("SELECT 1").sfqid)


@pytest.fixture(scope="module")
def login():
    with fakesnow.server() as options:
        yield options | {"network_timeout": 60}


@pytest.fixture
def served(login):
    fnb.configure(storage_options={"snowflake": login})
    with connector.connect(**login, database="db", schema="main_schema") as connection:
        yield connection.cursor()


def test_the_result_of_a_query(served):
    query = served.execute("SELECT 1 AS id, 'Ada' AS name, 0.10::NUMBER(30, 2) AS fee").sfqid
    assert read(query).to_pylist() == [{"ID": 1, "NAME": "Ada", "FEE": Decimal("0.10")}]
    assert read(query, ["NAME"]).to_pydict() == {"NAME": ["Ada"]}
    older_form = fnb.DataFrame(uri=f"snowflake://ada:acme/wh/db/main_schema/{query}")
    assert older_form.open(pd.DataFrame).all_sync()["ID"].tolist() == [1]


def test_a_result_that_has_expired(served):
    with pytest.raises(FileNotFoundError, match="lasts for 24 hours"):
        read("01b2c3d4-0000-0000-0000-000000000000")


def test_types_are_the_same_with_rows_and_without(served):
    served.execute(
        "CREATE TABLE typed AS SELECT 7::INT AS n, 0.5::FLOAT AS x, '9999-12-31'::DATE AS d, "
        "'2030-01-01 10:00'::TIMESTAMP_NTZ AS t, '2030-01-01 10:00+00'::TIMESTAMP_TZ AS z, "
        "'10:00'::TIME AS c, PARSE_JSON('[1]') AS v, TRUE AS b"
    )
    served.execute("CREATE TABLE typed_empty AS SELECT * FROM typed WHERE FALSE")
    noon = dt.datetime(2030, 1, 1, 10)
    assert list(read("typed").to_pylist()[0].values()) == [
        *(7, 0.5, dt.date.max, noon, noon.replace(tzinfo=dt.UTC), noon.time(), "[1]", True)
    ]
    assert read("typed").schema == read("typed_empty").schema


def test_a_far_year_is_kept(served):
    query = served.execute("SELECT '9999-12-31'::TIMESTAMP_NTZ AS until").sfqid
    assert read(query).to_pydict() == {"UNTIL": [dt.datetime(9999, 12, 31)]}


def test_a_missing_table(served):
    with pytest.raises(FileNotFoundError, match=f"{SCHEMA}/nothing: it does not exist"):
        read("nothing")


@pytest.fixture
def save_connections():
    file = Path(os.environ["SNOWFLAKE_HOME"], "connections.toml")

    def save(**connections):
        lines = []
        for name, login in connections.items():
            lines += [f"[{name}]", *(f"{k} = {json.dumps(v)}" for k, v in login.items())]
        file.write_text("\n".join(lines))
        file.chmod(0o600)
        CONFIG_MANAGER.read_config()

    yield save
    save()


@pytest.fixture
def refusing():
    """The options for a server that rejects each login as Snowflake does, and those logins."""
    logins = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            logins.append(json.loads(gzip.decompress(body))["data"])
            message = f"Incorrect username or password: {logins[-1].get('PASSWORD')}"
            self.send_response(200)
            self.end_headers()
            reply = {"success": False, "code": "390100", "message": message, "data": {}}
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield {"host": "127.0.0.1", "port": server.server_port, "protocol": "http"}, logins
        server.shutdown()


def test_a_denied_login_shows_no_password(refusing):
    fnb.configure(storage_options={"snowflake": refusing[0] | {"password": PASSWORD}})
    with pytest.raises(PermissionError, match=r"access denied.*Incorrect username") as caught:
        read("t")
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_only_a_saved_login_for_the_account_is_used(refusing, save_connections):
    address, logins = refusing
    fnb.configure(storage_options={"snowflake": address})
    elsewhere = {"account": "other", "user": "bo", "password": "for another account"}
    save_connections(default=elsewhere)
    with pytest.raises(PermissionError, match=r"connections\.toml"):
        read("t")
    assert not logins
    save_connections(default=elsewhere, work={"account": "ACME", "user": "cy", "password": "own"})
    with pytest.raises(PermissionError):
        read("t")
    assert [(login["LOGIN_NAME"], login["PASSWORD"]) for login in logins] == [("cy", "own")]


def test_an_unreachable_server_is_not_called_a_denial():
    address = {"host": "127.0.0.1", "port": free_port(), "protocol": "http", "login_timeout": 1}
    fnb.configure(storage_options={"snowflake": address | {"password": PASSWORD}})
    with pytest.raises(OSError, match=f"cannot read {SCHEMA}/t") as caught:
        read("t")
    assert not isinstance(caught.value, PermissionError)
