"""Hive partitions: columns whose values are in folder names, as in ``year=2030/part-0``."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

Partitions = dict[str, pa.Array]  # for each such column, its value in each part

_NULL = "__HIVE_DEFAULT_PARTITION__"
# No leading zeros: ``zip=0150`` is a code.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def partition_values(names: Sequence[str], schema: pa.Schema) -> Partitions:
    """`schema` is a part's. In it, pandas states the types of the columns that it took out."""
    keys = [_keys_in(name) for name in names]
    stated = {c.get("field_name"): c for c in (schema.pandas_metadata or {}).get("columns", [])}
    return {
        column: _typed([found.get(column) for found in keys], stated.get(column, {}))
        for column in dict.fromkeys(column for found in keys for column in found)
    }


def _keys_in(name: str) -> dict[str, str | None]:
    folders = (folder.partition("=") for folder in name.split("/")[:-1])
    return {unquote(k): None if v == _NULL else unquote(v) for k, equals, v in folders if equals}


def _typed(values: list[str | None], stated: dict[str, Any]) -> pa.Array:
    array = pa.array(values, pa.string())
    with contextlib.suppress(pa.ArrowException, LookupError, TypeError, ValueError):
        return array.cast(_stated_type(stated))
    is_integer = all(value is None or _INTEGER.fullmatch(value) for value in values)
    return array.cast(pa.int64()) if is_integer else array


def _stated_type(stated: dict[str, Any]) -> pa.DataType:
    name, details = stated["pandas_type"], stated["metadata"] or {}
    if name.startswith("datetime"):
        unit = re.findall(r"\[(\w+)", stated["numpy_type"]) or ["us"]
        return pa.timestamp(unit[0], details.get("timezone"))
    if name == "decimal":
        return pa.decimal128(details["precision"], details["scale"])
    if name == "unicode" or stated["numpy_type"] in ("str", "string"):
        return pa.string()
    return pa.type_for_alias("date32" if name == "date" else name)
