"""Columns of Python objects.

Such a column is stored in Arrow's own type, which is what an SDK expects, and the cells that
this would change are kept in the hints. If Arrow has no type for it, or the changed cells are
too many for a footer, each cell is stored as JSON text instead.
"""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from flyte_nb.exact.compare import identical
from flyte_nb.exact.tagged import Json, tag, untag

Recipe = dict[str, Json]
Fits = Callable[[pa.DataType], bool]

_PATCH_BYTES = 2**20
_NATIVE_DEPTH = 16
_SPARSEST = 32  # slots in Arrow for each value
_FEW_SLOTS = 2**16
_CONTAINERS = (list, tuple, set, dict)
# Among cells of another kind, Arrow gives these another value, as a date for a datetime.
_MISREAD = (str, dt.date, dt.time)
_ALWAYS_EXACT = {str, bytes, bool, int, float, dt.date, dt.timedelta}


def store_cells(cells: list[Any], fits: Fits) -> tuple[pa.Array, Recipe]:
    classes = set(map(type, cells)) - {type(None)}
    is_uniform = len(classes) <= 1 and classes <= _ALWAYS_EXACT
    is_regular = is_uniform or _is_regular(cells)
    array = _native(cells, nan_is_null=not is_uniform) if is_regular else None
    if array is None or not fits(array.type):
        return store_as_json(cells)
    recipe: Recipe = {"cells": "arrays" if np.ndarray in classes else "python"}
    if is_uniform:
        return array, recipe
    if array.null_count:  # a column usually spells its gaps one way: None, NaN or NA
        recipe["missing"] = tag(cells[array.is_null().index(True).as_py()])
    patches, size = {}, 0
    for row, (cell, stored) in enumerate(zip(cells, read_cells(array, recipe, 0), strict=True)):
        if not identical(cell, stored):
            patches[str(row)] = tag(cell)
            if isinstance(cell, _MISREAD) and array[row].is_valid and cell != stored:
                recipe["misread"] = True
            size += len(json.dumps(patches[str(row)]))
            if size > _PATCH_BYTES:
                return store_as_json(cells)
    return array, {**recipe, "patches": patches}


def _is_regular(cells: list[Any]) -> bool:
    """Arrow crashes on a cyclic cell, cannot read very deep types back, and gives every dict
    every key, so that its cost is the rows times the keys.
    """
    members = slots = 0
    places, count = [cells], len(cells)  # what would be one column each, and their length
    for _ in range(_NATIVE_DEPTH):
        inner: dict[tuple[int, object], list[Any]] = defaultdict(list)
        for number, place in enumerate(places):
            for cell in {id(cell): cell for cell in place if _is_container(cell)}.values():
                if isinstance(cell, dict):
                    for key, value in cell.items():
                        inner[number, key].append(value)
                else:
                    inner[number, None].extend(cell)
        if not inner:
            return True
        places = list(inner.values())
        count = max(count, *map(len, places))
        members, slots = members + sum(map(len, places)), slots + count * len(places)
        if slots > _SPARSEST * (members + len(cells)) + _FEW_SLOTS:
            break
    return False


def _is_container(cell: object) -> bool:
    if isinstance(cell, np.ndarray):
        return cell.dtype.hasobject and cell.ndim > 0
    return isinstance(cell, _CONTAINERS)


def _native(cells: list[Any], *, nan_is_null: bool) -> pa.Array | None:
    try:
        array = pa.array(cells, from_pandas=nan_is_null)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return None
    if isinstance(array, pa.ChunkedArray) or "struct<>" in str(array.type):
        return None
    return array


def store_as_json(cells: list[Any]) -> tuple[pa.Array, Recipe]:
    texts = [None if cell is None else json.dumps(tag(cell)) for cell in cells]
    return pa.array(texts, pa.large_string()), {"cells": "json"}


def read_cells(column: pa.Array | pa.ChunkedArray, recipe: Recipe, start: int) -> list[Any]:
    if recipe["cells"] == "json":
        return [None if text is None else untag(json.loads(text)) for text in column.to_pylist()]
    if recipe["cells"] == "arrays":
        arrays = column.to_numpy(zero_copy_only=False)
        cells = [cell.copy() if isinstance(cell, np.ndarray) else cell for cell in arrays]
    else:
        cells = column.to_pylist()
    if (missing := untag(recipe.get("missing"))) is not None:
        cells = [missing if cell is None else cell for cell in cells]
    for row, patch in recipe.get("patches", {}).items():
        if 0 <= int(row) - start < len(cells):
            cells[int(row) - start] = untag(patch)
    return cells
