"""Hive partitions: columns whose values are in folder names, as in ``year=2030/part-0``."""

import re
from urllib.parse import unquote

import pyarrow as pa

_NULL = "__HIVE_DEFAULT_PARTITION__"
# No leading zeros: ``zip=0150`` is a code.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def partition_values(names: list[str]) -> dict[str, pa.Array]:
    """For each partition column, its value in each of the named files."""
    keys = [_keys_in(name) for name in names]
    columns = dict.fromkeys(column for found in keys for column in found)
    return {column: _typed([found.get(column) for found in keys]) for column in columns}


def _keys_in(name: str) -> dict[str, str | None]:
    folders = (folder.partition("=") for folder in name.split("/")[:-1])
    return {unquote(k): None if v == _NULL else unquote(v) for k, equals, v in folders if equals}


def _typed(values: list[str | None]) -> pa.Array:
    array = pa.array(values, pa.string())
    is_integer = all(value is None or _INTEGER.fullmatch(value) for value in values)
    return array.cast(pa.int64()) if is_integer else array


def with_partitions(table: pa.Table, values: dict[str, pa.Array], file_index: int) -> pa.Table:
    for name, column in values.items():
        if name not in table.schema.names:
            table = table.append_column(name, pa.repeat(column[file_index], len(table)))
    return table
