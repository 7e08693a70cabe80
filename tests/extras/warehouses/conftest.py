import os
import tempfile

import pytest
from support.bigquery import bigquery_server

import flyte_nb as fnb

# The connector reads this once, as it is imported. The developer's own logins stay unread.
_HOME = tempfile.TemporaryDirectory()
os.environ["SNOWFLAKE_HOME"] = _HOME.name


@pytest.fixture
def bigquery():
    from google.auth.credentials import AnonymousCredentials

    with bigquery_server() as service:
        options = {
            "credentials": AnonymousCredentials(),
            "client_options": {"api_endpoint": service.endpoint},
        }
        fnb.configure(storage_options={"bq": options})
        yield service


@pytest.fixture
def snowflake():
    """A cursor, with the connector's `connect` and `write_pandas` replaced by fakesnow's."""
    import fakesnow
    import snowflake.connector

    with fakesnow.patch():
        yield snowflake.connector.connect(database="db", schema="main_schema").cursor()


@pytest.fixture(params=["bigquery", "snowflake"])
def uri(request):
    """Of a table that does not exist yet."""
    request.getfixturevalue(request.param)
    return {
        "bigquery": "bq://harbour:ships.arrivals",
        "snowflake": "snowflake://ada/acme/wh/db/main_schema/arrivals",
    }[request.param]
