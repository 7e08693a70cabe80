"""Tables that live in a warehouse. A warehouse's client is imported only to query it."""

from flyte_nb.storage import uris
from flyte_nb.tables.warehouses.base import WarehouseTable
from flyte_nb.tables.warehouses.bigquery import BigQueryTable
from flyte_nb.tables.warehouses.snowflake import SnowflakeTable

_BY_PROTOCOL: dict[str, type[WarehouseTable]] = {
    "bq": BigQueryTable,
    "snowflake": SnowflakeTable,
}


def table_at(uri: str) -> WarehouseTable:
    """Checks the URI, and connects to nothing."""
    return _BY_PROTOCOL[uris.protocol_of(uri)](uri)
