"""The columns that a dataset declares."""

import copy
import dataclasses
import typing
from collections.abc import Mapping, Sequence
from typing import Any

from flyte_nb.wire import pb


def flat_columns(columns: Any, parent: str = "") -> dict[str, Any]:
    """Nested mappings and dataclasses as dotted names."""
    if isinstance(columns, type) and dataclasses.is_dataclass(columns):
        columns = typing.get_type_hints(columns)
    if not isinstance(columns, Mapping):
        return {parent.removesuffix("."): columns}
    return {
        name: column_type
        for key, nested in columns.items()
        for name, column_type in flat_columns(nested, f"{parent}{key}.").items()
    }


def select_columns(declared: pb.StructuredDatasetType, names: Sequence[str]) -> None:
    """Make these the wanted columns, keeping the types of those that have one."""
    known = {column.name: copy.copy(column) for column in declared.columns}
    declared.ClearField("columns")
    for name in names:
        declared.columns.add(name=name).MergeFrom(known.get(name, declared.DatasetColumn()))
