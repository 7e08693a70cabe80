"""One pandas column as an Arrow array, with the recipe that turns it back."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.exact.tagged import zone_from, zone_name
from flyte_nb.tables import arrow_types
from flyte_nb.tables.pandas.cells import Fits, Recipe, read_cells, store_as_json, store_cells
from flyte_nb.tables.pandas.dtypes import describe_dtype, from_cells, revive_dtype

_CATEGORIES_TO_LIST = 10_000


def store_column(values: pd.Series | pd.Index, fits: Fits) -> tuple[pa.Array, Recipe]:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _store_categorical(values.array, fits)
    described = {"dtype": describe_dtype(dtype)}
    if isinstance(dtype, pd.SparseDtype):
        dense = pd.Series(values.array.to_dense(), dtype=dtype.subtype)
        array, recipe = store_column(dense, fits)
        return array, {**described, "dense": recipe}
    if isinstance(dtype, np.dtype) and dtype.hasobject:
        array, recipe = store_cells(values.tolist(), fits)
        return array, described | recipe
    if isinstance(dtype, pd.DatetimeTZDtype):  # Arrow knows zones by name only
        values = values.array.tz_convert(zone_from(zone_name(dtype.tz)))
    try:
        array = pa.array(values, from_pandas=True)
        if fits(array.type):
            return array, described
    except (pa.ArrowException, TypeError, ValueError):
        pass
    array, recipe = store_as_json(values.tolist())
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
        recipe["dtype"] = describe_dtype(categories.dtype)
    else:
        recipe["dtype"] = describe_dtype(values.dtype)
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
        return from_cells(read_cells(column, recipe, start), dtype)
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
    return dtype.__from_arrow__(column) if len(column) else from_cells([], dtype)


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
