"""pandas dtypes and whole indexes as JSON."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flyte_nb.exact.tagged import Json, NoExactFormError, tag, untag, zone_from, zone_name
from flyte_nb.tables.arrow_types import schema_from_text, schema_to_text


def describe_dtype(dtype: Any) -> Json:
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
        return {"sparse": describe_dtype(dtype.subtype), "fill": tag(dtype.fill_value)}
    if isinstance(dtype, pd.IntervalDtype):
        return {"interval": describe_dtype(dtype.subtype), "closed": dtype.closed}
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


def from_cells(cells: list[Any], dtype: Any) -> Any:
    """An array of exactly this dtype; pandas would otherwise look into the cells and guess."""
    objects = np.fromiter(cells, object, len(cells))
    if isinstance(dtype, np.dtype):
        return objects if dtype.hasobject else pd.Series(objects, dtype=object).astype(dtype).values
    if isinstance(dtype, pd.CategoricalDtype):
        codes = dtype.categories.get_indexer(pd.Index(objects, dtype=object))
        return pd.Categorical.from_codes(codes, dtype=dtype)
    if isinstance(dtype, pd.IntervalDtype):
        ends = (
            from_cells([getattr(cell, side, None) for cell in cells], dtype.subtype)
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
        outline["freq"] = index.freqstr if has_nameable_freq(index) else None
    return outline


def has_nameable_freq(index: pd.Index) -> bool:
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
    return {"dtype": describe_dtype(level.dtype), "values": tag(values)}


def revive_index(described: Json) -> pd.Index:
    return assemble_index(described, list(map(_revive_level, described["levels"])))


def _revive_level(described: Json) -> Any:
    values, dtype = untag(described["values"]), revive_dtype(described["dtype"])
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.DatetimeIndex(values).tz_localize("UTC").tz_convert(dtype.tz)
    return values if isinstance(values, np.ndarray) else from_cells(values, dtype)
