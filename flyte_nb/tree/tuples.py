"""A tuple on its own travels as a record whose fields are ``item_0``, ``item_1``, …"""

from collections.abc import Mapping
from typing import Any


def tuple_key(position: int) -> str:
    return f"item_{position}"


def spells_tuple(fields: Mapping[Any, object]) -> bool:
    return tuple_key(0) in fields and fields.keys() == set(map(tuple_key, range(len(fields))))
