"""Which cells of two columns differ."""

import itertools
import json
import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flyte_nb.exact.compare import identical
from flyte_nb.exact.tagged import untag
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import cell_texts


def differing_rows(a: pa.Array, b: pa.Array, tolerance: float) -> NDArray[np.intp]:
    if a.equals(b):
        return np.flatnonzero([])
    a, b = _in_one_type(a, b)
    if a.type.num_fields or a.type != b.type:
        pairs = zip(_cells(a), _cells(b), strict=True)
        return np.flatnonzero([not is_close(x, y, tolerance) for x, y in pairs])
    a, b = (arrow_types.comparable(x) if pa.types.is_float16(x.type) else x for x in (a, b))
    same = pc.equal(a, b)
    if pa.types.is_floating(a.type):
        near = pc.less_equal(pc.abs(pc.subtract(a, b)), tolerance)
        same = pc.or_(pc.or_(same, near), pc.and_(pc.is_nan(a), pc.is_nan(b)))
    both_null = pc.and_(a.is_null(), b.is_null())
    return np.flatnonzero(~pc.or_(same.fill_null(False), both_null).to_numpy(zero_copy_only=False))


def differing_objects(a: pa.Array, b: pa.Array, tolerance: float) -> dict[int, tuple[Any, Any]]:
    """The cells by row, from columns of tagged JSON."""
    found = {}
    for row in map(int, differing_rows(a, b, 0)):
        x, y = (untag(json.loads(side[row].as_py())) for side in (a, b))
        is_near = tolerance and is_close(x, y, tolerance) and not is_close(x, y, 0)
        if not (identical(x, y) or is_near):
            found[row] = x, y
    return found


def _in_one_type(a: pa.Array, b: pa.Array) -> tuple[pa.Array, pa.Array]:
    if arrow_types.is_text(a.type) and arrow_types.is_text(b.type):
        return a.cast(pa.large_string()), b.cast(pa.large_string())
    try:
        schemas = [pa.schema([("c", x.type)]) for x in (a, b)]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        return a.cast(common), b.cast(common)
    except pa.ArrowException:
        return a, b


def _cells(array: pa.Array) -> list[Any]:
    try:
        return list(array.to_pylist())
    except (OverflowError, ValueError):  # a year that Python lacks
        return cell_texts(array, longest=None)


def is_close(a: Any, b: Any, tolerance: float) -> bool:
    """Whatever their Python forms, as a tuple and a list."""
    a, b = (x.tolist() if isinstance(x, np.ndarray) else x for x in (a, b))
    if isinstance(a, float) and isinstance(b, float):
        return a == b or abs(a - b) <= tolerance or (math.isnan(a) and math.isnan(b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(is_close(a[k], b[k], tolerance) for k in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(is_close, a, b, itertools.repeat(tolerance)))
    try:
        return a is b or bool(a == b)
    except (TypeError, ValueError, ArithmeticError):  # as beside pandas' NA
        return False
