"""A pandas frame as an Arrow table that the SDKs read, plus hints for all that it leaves out."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.tables.formats.base import TableFormat
from flyte_nb.tables.pandas.columns import (
    Fits,
    Recipe,
    describe_index,
    describe_outline,
    levels_of,
    revive_dtype,
    store_column,
)
from flyte_nb.values.tagged_json import NoExactFormError, can_tag, tag
from flyte_nb.wire.hints import Hints

Tell = Callable[[str], None]


def store_frame(frame: pd.DataFrame, stored_as: TableFormat, tell: Tell) -> tuple[pa.Table, Hints]:
    """`tell` hears of the little that cannot be kept. Unstorable columns are refused."""
    fits, keeps_index = stored_as.holds, stored_as.keeps_index
    names = _unique([_stored_name(label) for label in frame.columns])
    columns = [frame.iloc[:, position] for position in range(len(names))]
    stored = {
        name: _store(f"column {label!r}", values, fits)
        for name, label, values in zip(names, frame.columns, columns, strict=True)
    }
    levels = _stored_levels(frame.index) if keeps_index else []
    level_names = _unique([*names, *map(_level_name, levels, range(len(levels)))])[len(names) :]
    for name, level in zip(level_names, levels, strict=True):
        stored[name] = _store("the index", level, fits)
    index = _described(
        "the index", describe_outline if keeps_index else describe_index, frame.index
    )
    hints = {
        "labels": _described("the column labels", describe_index, frame.columns),
        "columns": names,
        "index": {**index, "columns": level_names},
        "recipes": {name: recipe for name, (_, recipe) in stored.items()},
        **_attributes(frame, tell),
    }
    if "freq" in index and not index["freq"]:
        tell(f"the index will lose its freq {frame.index.freq!r}, which has no name")
    table = pa.table({name: array for name, (array, _) in stored.items()})
    if keeps_index:
        table = table.replace_schema_metadata(_pandas_metadata(frame, table, hints))
    return table, {"pandas": hints}


def _stored_levels(index: pd.Index) -> list[pd.Index]:
    """A named range is data: ``set_index("year")`` makes one of evenly spaced years."""
    return levels_of(index) or ([] if index.name is None else [index])


def _store(place: str, values: Any, fits: Fits) -> tuple[pa.Array, Recipe]:
    stored: tuple[pa.Array, Recipe] = _described(place, lambda v: store_column(v, fits), values)
    return stored


def _described(place: str, describe: Callable[[Any], Any], values: Any) -> Any:
    try:
        return describe(values)
    except (NoExactFormError, UnicodeError) as error:
        raise TypeTransformerFailedError(
            f"{place}: {error}; convert it, or pickle the frame with the type FlytePickle"
        ) from None


def _attributes(frame: pd.DataFrame, tell: Tell) -> Hints:
    if type(frame) is not pd.DataFrame:
        tell(f"the {type(frame).__name__} will come back as a plain DataFrame")
    attrs = {key: value for key, value in frame.attrs.items() if can_tag([key, value])}
    for key in frame.attrs.keys() - attrs.keys():
        tell(f"attrs[{key!r}] is left out; convert it to plain data")
    return {"attrs": tag(attrs), "unique_labels": not frame.flags.allows_duplicate_labels}


def _stored_name(label: Any) -> str:
    """As pyarrow names it, so that pandas turns the name back into the label."""
    name = str(tuple(map(str, label))) if isinstance(label, tuple) else str(label)
    return name.encode(errors="backslashreplace").decode()


def _level_name(level: pd.Index, position: int) -> str:
    return f"__index_level_{position}__" if level.name is None else _stored_name(level.name)


def _unique(names: list[str]) -> list[str]:
    reserved, used = set(names), dict[str, None]()
    for name in names:
        candidate, copy = name, 0
        while candidate in used or (copy and candidate in reserved):
            copy += 1
            candidate = f"{name}.{copy}"
        used[candidate] = None
    return list(used)


def _pandas_metadata(frame: pd.DataFrame, table: pa.Table, hints: Hints) -> dict[str, str]:
    """What pandas itself would put in the footer, for readers that ignore our hints."""
    index, recipes = hints["index"], hints["recipes"]
    dtypes = [*frame.dtypes, *(level.dtype for level in _stored_levels(frame.index))]
    stand_in = {
        name: pd.Series([], dtype=dtype if _pandas_restores(recipes[name]) else object)
        for name, dtype in zip(table.column_names, dtypes, strict=True)
    }
    metadata = pa.Schema.from_pandas(pd.DataFrame(stand_in), preserve_index=False).pandas_metadata
    metadata["index_columns"] = index["columns"]
    for entry, level in zip(metadata["columns"][frame.shape[1] :], frame.index.names, strict=False):
        entry["name"] = None if level is None else _stored_name(level)
    if not index["columns"]:
        bounds = dict(zip(("start", "stop", "step"), index["range"], strict=True))
        metadata["index_columns"] = [{"kind": "range", "name": None, **bounds}]
    metadata["column_indexes"] = _label_metadata(frame.columns)
    footer = {"pandas": json.dumps(metadata)}
    if frame.attrs and "$" not in (attrs := json.dumps(hints["attrs"])):
        footer["PANDAS_ATTRS"] = attrs
    return footer


def _pandas_restores(recipe: Recipe) -> bool:
    """pandas fails on reading a dtype that it cannot parse from its name, so those go unnamed."""
    described = recipe["dtype"]
    if len(recipe) > 1 or isinstance(described, str):
        return len(recipe) == 1
    if "arrow" in described:
        return not any(mark in str(revive_dtype(described)) for mark in "<(")
    return "categories" not in described and "zone" not in described


def _label_metadata(labels: pd.Index) -> list[Any]:
    levels = levels_of(labels)
    is_simple = all(
        level.inferred_type in ("string", "integer") and not level.hasnans for level in levels
    )
    is_named_plainly = all(isinstance(name, str | None) for name in labels.names)
    if not (is_simple and is_named_plainly and labels.is_unique):
        return []
    empty = pd.DataFrame(np.empty((0, min(len(labels), 1))), columns=labels[:1])
    return list(pa.Schema.from_pandas(empty).pandas_metadata["column_indexes"])
