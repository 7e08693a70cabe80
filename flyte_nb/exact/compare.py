"""Strict comparison: 1 is not 1.0, a tuple is not a list, and NaN is NaN."""

import datetime as dt
import enum
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from flyte_nb.errors import brief
from flyte_nb.exact.tagged import NoExactFormError, zone_name
from flyte_nb.exact.values import children, is_instance, is_redefinition, record_fields
from flyte_nb.paths import Key, Step, Steps


class Difference(NamedTuple):
    path: Steps
    before: str
    after: str


def identical(a: object, b: object) -> bool:
    if type(a) is type(b) and type(a) in (str, int, bool, bytes, dt.date, dt.timedelta):
        return a == b
    return next(differences(a, b), None) is None


def differences(a: Any, b: Any, path: Steps = ()) -> Iterator[Difference]:
    if a is b:
        return
    if not is_redefinition(type(a), type(b)):
        yield Difference(path, brief(a), brief(b))
    elif isinstance(a, list | tuple | Mapping) or record_fields(a) is not None:
        yield from _members(dict(children(a)), dict(children(b)), path)
        if isinstance(a, Mapping) and a.keys() == b.keys():
            stored_keys = {key: key for key in b}
            for key in a:
                yield from differences(key, stored_keys[key], (*path, Key(key)))
    elif is_instance(a, "pandas.DataFrame"):
        yield from _frames(a, b, path)
    elif is_instance(a, "pandas.Series"):
        yield from differences(a.name, b.name, (*path, "name"))
        yield from _columns(a, b, path)
        yield from _indexes(a.index, b.index, (*path, "index"))
    elif is_instance(a, "pandas.Index"):
        yield from _indexes(a, b, path)
    elif is_instance(a, "numpy.ndarray"):
        yield from _arrays(a, b, path)
    elif is_instance(a, "polars.LazyFrame"):
        yield from differences(a.collect(), b.collect(), path)
    elif is_instance(a, "dask.dataframe.DataFrame"):
        yield from differences(a.compute(), b.compute(), path)
    elif is_instance(a, "pyarrow.Table"):
        yield from _tables(a, b, path)
    elif _lacks_equality(a):
        # Without equality of its own an object is its state, which may be cyclic.
        if _state(a) != _state(b):
            yield Difference(path, brief(a), brief(b))
    elif not _same_leaf(a, b):
        yield Difference(path, brief(a), brief(b))


def _members(a: dict[Step, Any], b: dict[Step, Any], path: Steps) -> Iterator[Difference]:
    for step, item in a.items():
        if step in b:
            yield from differences(item, b[step], (*path, step))
        else:
            yield Difference((*path, step), brief(item), "nothing")
    yield from (Difference((*path, step), "nothing", brief(b[step])) for step in b if step not in a)


def _lacks_equality(value: object) -> bool:
    defines_it = ("__eq__" in vars(cls) for cls in type(value).__mro__[:-1])
    return not (isinstance(value, enum.Enum) or any(defines_it))


def _state(value: object) -> bytes:
    import cloudpickle

    # One trip through pickle evens out which equal strings are the same object.
    state: bytes = cloudpickle.dumps(cloudpickle.loads(cloudpickle.dumps(value)))
    return state


def _same_leaf(a: Any, b: Any) -> bool:
    if isinstance(a, enum.Enum):
        return bool(a.name == b.name)
    if isinstance(a, float | complex | Decimal) or is_instance(a, "numpy.generic"):
        return repr(a) == repr(b)
    if isinstance(a, set | frozenset):
        return {(type(item), item) for item in a} == {(type(item), item) for item in b}
    if isinstance(a, dt.datetime | dt.time) and _clock(a) != _clock(b):
        return False
    if getattr(a, "unit", None) != getattr(b, "unit", None):
        return False
    equal = a.equals(b) if hasattr(a, "equals") else a == b
    return bool(equal.all() if hasattr(equal, "all") else equal)


def _clock(value: dt.datetime | dt.time) -> object:
    try:
        return value.utcoffset(), zone_name(value.tzinfo)
    except NoExactFormError:
        return value.utcoffset(), value.tzinfo


def _arrays(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        yield Difference(path, f"{a.dtype}{list(a.shape)}", f"{b.dtype}{list(b.shape)}")
    elif a.dtype.hasobject or a.tobytes() != b.tobytes():
        yield from _first_cell(a.ravel().tolist(), b.ravel().tolist(), path)


def _first_cell(a: list[Any], b: list[Any], path: Steps) -> Iterator[Difference]:
    if first := next(differences(a, b, path), None):
        yield first


def _columns(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    if a.dtype != b.dtype or str(a.dtype) != str(b.dtype):
        yield Difference((*path, "dtype"), repr(a.dtype), repr(b.dtype))
    elif str(a.dtype) == "object" or not a.array.equals(b.array):
        yield from _first_cell(a.tolist(), b.tolist(), path)
    elif str(a.dtype) == "category":
        yield from _indexes(a.dtype.categories, b.dtype.categories, (*path, "categories"))


def _indexes(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    yield from differences(list(a.names), list(b.names), (*path, "names"))
    for level in range(min(a.nlevels, b.nlevels)):
        yield from _columns(a.get_level_values(level), b.get_level_values(level), path)
    before, after = getattr(a, "freq", None), getattr(b, "freq", None)
    if before != after:
        yield Difference((*path, "freq"), str(before), str(after))


def _frames(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    if a.shape != b.shape:
        yield Difference((*path, "shape"), str(a.shape), str(b.shape))
        return
    yield from _indexes(a.columns, b.columns, (*path, "columns"))
    for position, label in enumerate(a.columns):
        yield from _columns(a.iloc[:, position], b.iloc[:, position], (*path, Key(label)))
    yield from _indexes(a.index, b.index, (*path, "index"))
    yield from differences(a.attrs, b.attrs, (*path, "attrs"))


def _tables(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    if a.column_names != b.column_names:
        yield Difference((*path, "columns"), str(a.column_names), str(b.column_names))
        return
    for name, before, after in zip(a.column_names, a.columns, b.columns, strict=True):
        if before.type != after.type:
            yield Difference((*path, Key(name), "type"), str(before.type), str(after.type))
        elif not before.equals(after):  # Arrow holds NaN unequal to itself
            yield from _first_cell(before.to_pylist(), after.to_pylist(), (*path, Key(name)))
