"""One pandas column as an Arrow array, with the recipe that restores its dtype and its cells.

A column of Python objects is stored in Arrow's own type, which is what an SDK expects, and the
cells that this would change are kept in the hints. If Arrow has no type for it, or the changed
cells are too many for a footer, each cell is stored as JSON text instead.
"""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.tables import arrow_types
from flyte_nb.tables.arrow_types import schema_from_text, schema_to_text
from flyte_nb.values.equality import identical
from flyte_nb.values.tagged_json import Json, NoExactFormError, tag, untag, zone_from, zone_name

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

_CATEGORIES_TO_LIST = 10_000


def _describe_dtype(dtype: Any) -> Json:
    if isinstance(dtype, pd.CategoricalDtype):
        return {"categories": describe_index(dtype.categories), "ordered": bool(dtype.ordered)}
    if isinstance(dtype, pd.StringDtype):
        storage = dtype.storage.removesuffix("_numpy")
        return {"string": storage, "nan": dtype.na_value is not pd.NA}
    if isinstance(dtype, pd.ArrowDtype):
        return {"arrow": schema_to_text(pa.schema([("", dtype.pyarrow_dtype)]))}
    if isinstance(dtype, pd.DatetimeTZDtype):
        return {"zone": zone_name(dtype.tz), "unit": dtype.unit}
    if isinstance(dtype, pd.SparseDtype):
        return {"sparse": _describe_dtype(dtype.subtype), "fill": tag(dtype.fill_value)}
    if isinstance(dtype, pd.IntervalDtype):
        return {"interval": _describe_dtype(dtype.subtype), "closed": dtype.closed}
    try:
        if pd.api.types.pandas_dtype(str(dtype)) == dtype:
            return str(dtype)
    except TypeError:
        pass
    raise NoExactFormError(f"the dtype {dtype} cannot be stored; convert it with astype")


def revive_dtype(described: Json) -> Any:
    match described:
        case {"categories": categories, "ordered": ordered}:
            return pd.CategoricalDtype(revive_index(categories), ordered)
        case {"string": storage, "nan": True}:
            if pd.__version__.startswith("2.2"):
                return pd.StringDtype("pyarrow_numpy")
            return pd.StringDtype(storage, na_value=np.nan)
        case {"string": storage}:
            return pd.StringDtype(storage)
        case {"arrow": schema}:
            return pd.ArrowDtype(schema_from_text(schema).field(0).type)
        case {"zone": zone, "unit": unit}:
            return pd.DatetimeTZDtype(unit, zone_from(zone))
        case {"sparse": subtype, "fill": fill}:
            return pd.SparseDtype(revive_dtype(subtype), untag(fill))
        case {"interval": subtype, "closed": closed}:
            return pd.IntervalDtype(revive_dtype(subtype), closed)
    return pd.api.types.pandas_dtype(described)


def _from_cells(cells: list[Any], dtype: Any) -> Any:
    """An array of exactly this dtype; pandas would otherwise look into the cells and guess."""
    objects = np.fromiter(cells, object, len(cells))
    if isinstance(dtype, np.dtype):
        return objects if dtype.hasobject else pd.Series(objects, dtype=object).astype(dtype).values
    if isinstance(dtype, pd.CategoricalDtype):
        codes = dtype.categories.get_indexer(pd.Index(objects, dtype=object))
        return pd.Categorical.from_codes(codes, dtype=dtype)
    if isinstance(dtype, pd.IntervalDtype):
        ends = (
            _from_cells([getattr(cell, side, None) for cell in cells], dtype.subtype)
            for side in ("left", "right")
        )
        return pd.arrays.IntervalArray.from_arrays(*ends, closed=dtype.closed, dtype=dtype)
    return pd.array(cells, dtype=dtype)


def describe_outline(index: pd.Index) -> dict[str, Json]:
    """All that an index is besides its values."""
    outline: dict[str, Json] = {"names": tag(list(index.names))}
    if isinstance(index, pd.RangeIndex):
        outline["range"] = [index.start, index.stop, index.step]
    elif isinstance(index, pd.MultiIndex):
        outline["multi"] = True
        outline["gapped"] = [i for i in range(index.nlevels) if _is_int_with_gaps(index, i)]
    elif isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None:
        outline["freq"] = index.freqstr if _has_nameable_freq(index) else None
    return outline


def _has_nameable_freq(index: pd.Index) -> bool:
    try:
        return bool(pd.tseries.frequencies.to_offset(index.freqstr) == index.freq)
    except ValueError:
        return False


def assemble_index(outline: dict[str, Json], levels: list[Any]) -> pd.Index:
    names = untag(outline["names"])
    if "range" in outline:
        return pd.RangeIndex(*outline["range"], name=names[0])
    indexes = [pd.Index(level, dtype=level.dtype, tupleize_cols=False) for level in levels]
    if outline.get("multi"):
        multi = pd.MultiIndex.from_arrays(indexes, names=range(len(names)))
        for position in outline["gapped"]:
            level = multi.levels[position]
            multi = multi.set_levels(level.astype(level.dtype.numpy_dtype), level=position)
        return multi.set_names(names)
    index = indexes[0]
    index.name = names[0]
    return type(index)(index, freq=outline["freq"]) if outline.get("freq") else index


def levels_of(index: pd.Index) -> list[pd.Index]:
    """The values that an outline does not hold."""
    if isinstance(index, pd.RangeIndex):
        return []
    if not isinstance(index, pd.MultiIndex):
        return [index]
    return [_level_values(index, position) for position in range(index.nlevels)]


def _level_values(index: pd.MultiIndex, position: int) -> pd.Index:
    if not _is_int_with_gaps(index, position):
        return index.get_level_values(position)
    nullable = pd.array(index.levels[position].to_numpy())
    values = nullable.take(index.codes[position], allow_fill=True)
    return pd.Index(values, name=index.names[position])


def _is_int_with_gaps(index: pd.MultiIndex, position: int) -> bool:
    """pandas would hand out such a level as floats, so it travels as nullable integers."""
    dtype = index.levels[position].dtype
    return isinstance(dtype, np.dtype) and dtype.kind in "iu" and -1 in index.codes[position]


def describe_index(index: pd.Index) -> Json:
    return {**describe_outline(index), "levels": list(map(_describe_level, levels_of(index)))}


def _describe_level(level: pd.Index) -> Json:
    if isinstance(level.dtype, pd.DatetimeTZDtype):
        values = level.tz_convert(None).to_numpy()
    elif isinstance(level.dtype, np.dtype) and not level.dtype.hasobject:
        values = level.to_numpy()
    else:
        values = level.tolist()
    return {"dtype": _describe_dtype(level.dtype), "values": tag(values)}


def revive_index(described: Json) -> pd.Index:
    return assemble_index(described, list(map(_revive_level, described["levels"])))


def _revive_level(described: Json) -> Any:
    values, dtype = untag(described["values"]), revive_dtype(described["dtype"])
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.DatetimeIndex(values).tz_localize("UTC").tz_convert(dtype.tz)
    return values if isinstance(values, np.ndarray) else _from_cells(values, dtype)


def _store_cells(cells: list[Any], fits: Fits) -> tuple[pa.Array, Recipe]:
    classes = set(map(type, cells)) - {type(None)}
    is_uniform = len(classes) <= 1 and classes <= _ALWAYS_EXACT
    is_regular = is_uniform or _is_regular(cells)
    array = _native(cells, nan_is_null=not is_uniform) if is_regular else None
    if array is None or not fits(array.type):
        return _store_as_json(cells)
    recipe: Recipe = {"cells": "arrays" if np.ndarray in classes else "python"}
    if is_uniform:
        return array, recipe
    if array.null_count:  # a column usually spells its gaps one way: None, NaN or NA
        recipe["missing"] = tag(cells[array.is_null().index(True).as_py()])
    patches, size = {}, 0
    for row, (cell, stored) in enumerate(zip(cells, _read_cells(array, recipe, 0), strict=True)):
        if not identical(cell, stored):
            patches[str(row)] = tag(cell)
            if isinstance(cell, _MISREAD) and array[row].is_valid and cell != stored:
                recipe["misread"] = True
            size += len(json.dumps(patches[str(row)]))
            if size > _PATCH_BYTES:
                return _store_as_json(cells)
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


def _store_as_json(cells: list[Any]) -> tuple[pa.Array, Recipe]:
    texts = [None if cell is None else json.dumps(tag(cell)) for cell in cells]
    return pa.array(texts, pa.large_string()), {"cells": "json"}


def _read_cells(column: pa.Array | pa.ChunkedArray, recipe: Recipe, start: int) -> list[Any]:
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


def store_column(values: pd.Series | pd.Index, fits: Fits) -> tuple[pa.Array, Recipe]:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _store_categorical(values.array, fits)
    described = {"dtype": _describe_dtype(dtype)}
    if isinstance(dtype, pd.SparseDtype):
        dense = pd.Series(values.array.to_dense(), dtype=dtype.subtype)
        array, recipe = store_column(dense, fits)
        return array, {**described, "dense": recipe}
    if isinstance(dtype, np.dtype) and dtype.hasobject:
        array, recipe = _store_cells(values.tolist(), fits)
        return array, described | recipe
    if isinstance(dtype, pd.DatetimeTZDtype):  # Arrow knows zones by name only
        values = values.array.tz_convert(zone_from(zone_name(dtype.tz)))
    try:
        array = pa.array(values, from_pandas=True)
        if fits(array.type):
            return array, described
    except (pa.ArrowException, TypeError, ValueError):
        pass
    array, recipe = _store_as_json(values.tolist())
    return array, described | recipe


def _store_categorical(values: pd.Categorical, fits: Fits) -> tuple[pa.Array, Recipe]:
    categories, codes = values.categories, values.codes
    labels = _native_labels(categories)
    recipe: Recipe = {}
    if labels is None or not fits(labels.type):
        texts = list(map(str, categories))
        if len(set(texts)) < len(texts):
            texts = [f"{text} ({code})" for code, text in enumerate(texts)]
        labels, recipe["labels"] = pa.array(texts, pa.string()), texts
    if "labels" not in recipe and _has_implied_categories(values):
        recipe["implied"] = {"ordered": bool(values.ordered)}
        recipe["dtype"] = _describe_dtype(categories.dtype)
    else:
        recipe["dtype"] = _describe_dtype(values.dtype)
    indices = pa.array(codes, mask=codes < 0)
    if not arrow_types.is_text(labels.type):  # Parquet would decode it anyway
        return labels.take(indices), recipe
    return pa.DictionaryArray.from_arrays(indices, labels, ordered=values.ordered), recipe


def _native_labels(categories: pd.Index) -> pa.Array | None:
    if categories.inferred_type == "string":
        return pa.array(categories.tolist(), pa.string())
    is_simple = isinstance(categories.dtype, np.dtype) and categories.dtype.kind in "biufM"
    return pa.array(categories.to_numpy()) if is_simple else None


def _has_implied_categories(values: pd.Categorical) -> bool:
    """Very many categories stay out of the footer if they are just the sorted values."""
    categories = values.categories
    return bool(
        len(categories) > _CATEGORIES_TO_LIST
        and categories.dtype.kind == "O"
        and categories.is_monotonic_increasing
        and np.bincount(values.codes + 1, minlength=len(categories) + 1)[1:].all()
    )


def is_ordinary(recipe: Recipe) -> bool:
    """Whether Arrow's own conversion gives this column back as it was."""
    described = recipe["dtype"]
    return len(recipe) == 1 and isinstance(described, str) and described.startswith(_ORDINARY)


_ORDINARY = ("int8", "int16", "int32", "int64", "uint", "float32", "float64", "datetime64")


def restore_column(column: pa.ChunkedArray, recipe: Recipe, start: int) -> Any:
    dtype = revive_dtype(recipe["dtype"])
    if "dense" in recipe:
        return pd.arrays.SparseArray(restore_column(column, recipe["dense"], start), dtype=dtype)
    if "cells" in recipe:
        return _from_cells(_read_cells(column, recipe, start), dtype)
    if "implied" in recipe:
        values = pd.Index(arrow_types.plain(column).to_numpy(zero_copy_only=False), dtype=dtype)
        categories = values.dropna().unique().sort_values()
        return pd.Categorical(values, categories, **recipe["implied"])
    if isinstance(dtype, pd.CategoricalDtype):
        return _restore_categorical(column, recipe, dtype)
    if isinstance(dtype, np.dtype):
        return np.array(column.to_numpy(), dtype)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.array(column.to_numpy()).tz_localize("UTC").tz_convert(dtype.tz)
    return dtype.__from_arrow__(column) if len(column) else _from_cells([], dtype)


def category_labels(recipe: Recipe) -> pa.Array | None:
    """What is stored for each category, in their order, if the recipe lists them."""
    if "labels" in recipe:
        return pa.array(recipe["labels"], pa.string())
    dtype = revive_dtype(recipe["dtype"])
    return _native_labels(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) else None


def _restore_categorical(column: pa.ChunkedArray, recipe: Recipe, dtype: Any) -> pd.Categorical:
    labels = category_labels(recipe)

    def codes_of(chunk: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(chunk.type):
            return codes_of(chunk.dictionary).take(chunk.indices)
        return pc.index_in(chunk, value_set=labels)

    codes = pa.chunked_array(map(codes_of, column.chunks), pa.int32()).fill_null(-1)
    return pd.Categorical.from_codes(codes.to_numpy(), dtype=dtype)
