"""The Flyte type of a stored column."""

import pyarrow as pa

from flyte_nb.tables import arrow_types
from flyte_nb.wire.pb import LiteralType


def declarable_type(arrow_type: pa.DataType) -> LiteralType:
    """The nearest type for a column, among those that both SDKs let one declare."""
    kind = arrow_types.plain_type(arrow_type)
    if arrow_types.is_list(kind):
        return LiteralType(collection_type=declarable_type(kind.value_type))
    if pa.types.is_map(kind):
        return LiteralType(map_value_type=declarable_type(kind.item_type))
    checks = {
        "INTEGER": pa.types.is_integer,
        "FLOAT": arrow_types.is_number,
        "BOOLEAN": pa.types.is_boolean,
        "DURATION": pa.types.is_duration,
        "DATETIME": lambda t: pa.types.is_timestamp(t) or pa.types.is_date(t),
    }
    return LiteralType(simple=next((n for n, check in checks.items() if check(kind)), "STRING"))
