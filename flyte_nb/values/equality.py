"""Strict comparison: 1 is not 1.0, a tuple is not a list, and NaN is NaN.

Arrays, tensors, images and tables are compared without importing their libraries.
"""

import datetime as dt
import enum
import math
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

from flyte_nb.errors import brief
from flyte_nb.paths import Key, Steps
from flyte_nb.values.introspection import (
    children,
    is_instance,
    is_namesake,
    is_redefinition,
    package_of,
    record_fields,
    stray_attributes,
)
from flyte_nb.values.tagged_json import NoExactFormError, zone_name

PIECE = 2**18  # elements


@dataclass(frozen=True)
class Tolerance:
    """The one rule for floats, wherever they lie.

    NaN equals NaN. Finite floats are equal if `math.isclose` says so, but without any tolerance
    0.0 is not -0.0.
    """

    absolute: float = 0.0
    relative: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.absolute or self.relative)

    def same(self, a: Any, b: Any) -> bool:
        """Like `identical`, for any two values."""
        if type(a) is float is type(b) and a == b != 0:  # most are, and this is quicker
            return True
        return next(differences(a, b, (), self._judge if self else None), None) is None

    def _judge(self, a: Any, b: Any, path: Steps) -> "list[Difference] | None":
        if type(a) is not type(b):
            return None
        if isinstance(a, float):
            is_close = math.isclose(a, b, rel_tol=self.relative, abs_tol=self.absolute)
        elif isinstance(a, complex) or is_instance(a, "numpy.inexact"):
            is_close = self.same_floats([a], [b]).all()
        elif type(a).__name__ == "ndarray" and not a.dtype.hasobject:
            is_alike = (a.dtype, a.shape) == (b.dtype, b.shape)
            is_close = is_alike and not compare_elements(pieces(a), pieces(b), self).differing
        else:
            return None
        return [] if is_close else None

    def same_floats(self, a: Any, b: Any) -> Any:
        """Element by element, for two arrays of real or complex numbers."""
        import numpy as np

        a, b = np.asarray(a), np.asarray(b)
        wide = np.result_type(a, b, np.float64)
        a, b = a.astype(wide, copy=False), b.astype(wide, copy=False)
        if wide.kind == "c":
            same = EXACTLY.same_floats(a.real, b.real) & EXACTLY.same_floats(a.imag, b.imag)
        else:
            same = ((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))
        if self:
            with np.errstate(all="ignore"):
                allowed = np.fmax(self.absolute, self.relative * np.maximum(abs(a), abs(b)))
                same |= (abs(a - b) <= allowed) & np.isfinite(a) & np.isfinite(b)
        return same


EXACTLY = Tolerance()


class ElementChanges(NamedTuple):
    differing: int
    total: int
    largest: float | int | None  # None if no two of them are numbers with a distance

    def __str__(self) -> str:
        verb = "differs" if self.differing == 1 else "differ"
        noun = "element" if self.total == 1 else "elements"
        text = f"{self.differing:,} of {self.total:,} {noun} {verb}"
        if self.largest is None:
            return text
        spec = "," if isinstance(self.largest, int) else ".6g"
        return f"{text}, by up to {self.largest:{spec}}"


def layout_text(dtype: object, shape: Sequence[int]) -> str:
    return f"{str(dtype).removeprefix('torch.')}{list(shape)}"


def pieces(array: Any) -> Iterator[Any]:
    """The elements of an array or a tensor in row order, as flat numpy arrays."""
    if not is_instance(array, "torch.Tensor"):
        flat = array.__array__().flat
        return (flat[start : start + PIECE] for start in range(0, array.size, PIECE))
    tensor = array.detach()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    return map(_as_numpy, tensor.reshape(-1).split(PIECE))


def _as_numpy(tensor: Any) -> Any:
    try:
        return tensor.numpy(force=True)
    except TypeError:  # numpy lacks bfloat16 and the like, which a wider type holds exactly
        return (tensor.cfloat() if tensor.is_complex() else tensor.float()).numpy(force=True)


def compare_elements(
    a: Iterable[Any], b: Iterable[Any], tolerance: Tolerance = EXACTLY
) -> ElementChanges:
    """Compares two equally long series of flat arrays, which may be cut at different places."""
    differing = total = 0
    gaps: list[Any] = []
    for left, right in _aligned(a, b):
        total += len(left)
        is_plain = left.dtype == right.dtype and not left.dtype.hasobject
        if not (is_plain and left.tobytes() == right.tobytes()):
            unequal, distances = _unequal(left, right, tolerance)
            differing += int(unequal.sum())
            gaps += (each.max().item() for each in distances if len(each))
    return ElementChanges(differing, total, max(gaps, default=None))


def _aligned(a: Iterable[Any], b: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    rights = iter(b)
    right: Any = ()
    for left in a:
        while len(left):
            while not len(right):
                right = next(rights)
            length = min(len(left), len(right), PIECE)
            yield left[:length], right[:length]
            left, right = left[length:], right[length:]


def _unequal(a: Any, b: Any, tolerance: Tolerance) -> tuple[Any, list[Any]]:
    """Which elements differ, and arrays of the distances of those that have one."""
    import numpy as np

    kinds = {a.dtype.kind, b.dtype.kind}
    if a.shape != b.shape:  # fields of structured arrays
        return np.ones(len(a), bool), []
    if a.dtype.names and a.dtype.names == b.dtype.names:
        fields = [_unequal(a[name], b[name], tolerance) for name in a.dtype.names]
        in_rows = [unequal.reshape(len(a), -1).any(axis=1) for unequal, _ in fields]
        return np.any(in_rows, axis=0), [each for _, distances in fields for each in distances]
    if not kinds <= set("biufc"):
        pairs = zip(a.tolist(), b.tolist(), strict=True)
        return np.array([repr(x) != repr(y) for x, y in pairs]), []
    unequal = a != b if kinds <= set("biu") else ~tolerance.same_floats(a, b)
    left, right = a[unequal], b[unequal]
    if np.result_type(a, b).kind in "biu":
        high, low = (pick(left, right).astype(np.uint64) for pick in (np.maximum, np.minimum))
        return unequal, [] if kinds == {"b"} else [high - low]
    with np.errstate(all="ignore"):
        distances = abs(left.astype(np.result_type(a, b, np.float64)) - right).astype(np.float64)
    return unequal, [distances[~np.isnan(distances)]]


_SIMPLE = (str, int, bool, bytes, dt.date, dt.timedelta)


class Difference(NamedTuple):
    path: Steps
    before: str
    after: str


def identical(a: object, b: object) -> bool:
    if type(a) is type(b) and type(a) in _SIMPLE:
        return a == b
    return next(differences(a, b), None) is None


# Compares the pairs that its caller knows better, and gives None for the rest.
Judge = Callable[[Any, Any, Steps], list[Difference] | None]


def differences(
    a: Any, b: Any, path: Steps = (), judge: Judge | None = None
) -> Iterator[Difference]:
    return _Comparison(judge).differences(a, b, path)


class _Comparison:
    def __init__(self, judge: Judge | None) -> None:
        self._judge = judge
        # The pairs being compared: meeting one again inside itself tells nothing new.
        self._open: set[tuple[int, int]] = set()
        # And those found equal, held so that their ids stay theirs.
        self._equal: dict[tuple[int, int], tuple[object, object]] = {}

    def differences(self, a: Any, b: Any, path: Steps) -> Iterator[Difference]:
        if a is b or (type(a) is type(b) and type(a) in _SIMPLE and a == b):
            return
        pair = id(a), id(b)
        if pair in self._open or pair in self._equal:
            return
        self._open.add(pair)
        try:
            found = self._compare(a, b, path)
            if first := next(found, None):
                yield first
                yield from found
            elif hasattr(a, "__dict__"):
                self._equal[pair] = a, b
        finally:
            self._open.discard(pair)

    def _compare(self, a: Any, b: Any, path: Steps) -> Iterator[Difference]:
        if self._judge and (verdict := self._judge(a, b, path)) is not None:
            yield from verdict
        elif not (is_redefinition(type(a), type(b)) or _are_images(a, b)):
            other = ", of another class of that name" if is_namesake(type(a), type(b)) else ""
            yield Difference(path, brief(a), brief(b) + other)
        elif is_instance(a, "torch.nn.Module"):
            yield from self._members(_module_parts(a), _module_parts(b), path)
        elif isinstance(a, list | tuple | deque | Mapping) or record_fields(a) is not None:
            yield from self._containers(a, b, path)
        elif compare := _library_comparer(a):
            yield from compare(a, b, path)
        elif _lacks_equality(a):
            yield from self._states(a, b, path)
        else:
            yield from self._leaves(a, b, path)

    def _containers(self, a: Any, b: Any, path: Steps) -> Iterator[Difference]:
        yield from self._members(dict(children(a)), dict(children(b)), path)
        if isinstance(a, Mapping) and a.keys() == b.keys():
            stored_keys = {key: key for key in b}
            for key in a:
                yield from self.differences(key, stored_keys[key], (*path, Key(key)))
            if isinstance(a, OrderedDict) and list(a) != list(b):
                yield Difference(path, f"keys {brief(list(a))}", f"keys {brief(list(b))}")
        if isinstance(a, dict) or not isinstance(a, Mapping):  # others keep their items there
            yield from self._members(stray_attributes(a), stray_attributes(b), path)

    def _members(self, a: dict[Any, Any], b: dict[Any, Any], path: Steps) -> Iterator[Difference]:
        for step, item in a.items():
            if step in b:
                yield from self.differences(item, b[step], (*path, step))
            else:
                yield Difference((*path, step), brief(item), "nothing")
        yield from (Difference((*path, s), "nothing", brief(b[s])) for s in b if s not in a)

    def _leaves(self, a: Any, b: Any, path: Steps) -> Iterator[Difference]:
        try:
            is_same = _same_leaf(a, b)
        except Exception:  # an __eq__ fails on a cycle, or on the arrays that it meets
            yield from self._states(a, b, path)
            return
        if not is_same:
            yield Difference(path, brief(a), brief(b))
        elif isinstance(a, str | int | float | bytes) and not isinstance(a, enum.Enum):
            yield from self._members(stray_attributes(a), stray_attributes(b), path)

    def _states(self, a: Any, b: Any, path: Steps) -> Iterator[Difference]:
        """Without an equality of its own, an object is what a pickle would keep of it."""
        (recipe, state), (other_recipe, other_state) = _taken_apart(a), _taken_apart(b)
        if next(self.differences(recipe, other_recipe, path), None):
            yield Difference(path, brief(a), brief(b))
        else:
            yield from self._members(state, other_state, path)


def _are_images(a: object, b: object) -> bool:
    """An image's class only names the kind of file that it came from."""
    return is_instance(a, "PIL.Image.Image") and is_instance(b, "PIL.Image.Image")


def _library_comparer(value: object) -> "Comparer | None":
    if package_of(type(value)) in sys.stdlib_module_names:
        return None
    return next((found for name, found in _COMPARERS.items() if is_instance(value, name)), None)


def _lacks_equality(value: object) -> bool:
    defines_it = ("__eq__" in vars(cls) for cls in type(value).__mro__[:-1])
    return not (isinstance(value, enum.Enum) or any(defines_it))


def _taken_apart(value: Any) -> tuple[Any, dict[Any, Any]]:
    """How to make an object again, and its named state."""
    import cloudpickle

    try:
        if isinstance(value, type | FunctionType):
            # One trip through pickle evens out which equal strings are the same object.
            return cloudpickle.dumps(cloudpickle.loads(cloudpickle.dumps(value))), {}
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock, say, which has no state to tell
        return None, dict(getattr(value, "__dict__", {}))
    if isinstance(reduced, str):
        return reduced, {}
    parts: list[Any] = [*reduced, None, None, None]
    arguments, state, items, entries = parts[1:5]
    recipe = [
        [a for a in arguments if a is not type(value)],
        list(items or ()),
        list(entries or ()),
    ]
    return (recipe, state) if isinstance(state, dict) else ([*recipe, state], {})


def _module_parts(module: Any) -> dict[str, Any]:
    """A torch module's attributes, with its weights and layers under their own names."""
    parts = dict(vars(module))
    for group in ("_parameters", "_buffers", "_modules"):
        parts |= parts.pop(group, {})
    return parts


def _same_leaf(a: Any, b: Any) -> bool:
    if isinstance(a, enum.Enum):
        return bool(a.name == b.name)
    is_number = is_instance(a, "decimal.Decimal") or is_instance(a, "numpy.generic")
    if is_number or isinstance(a, float | complex):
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
    before, after = layout_text(a.dtype, a.shape), layout_text(b.dtype, b.shape)
    if before != after:
        yield Difference(path, before, after)
    elif getattr(a.dtype, "hasobject", False):
        yield from _first_cell(a.ravel().tolist(), b.ravel().tolist(), path)
    elif (changes := compare_elements(pieces(a), pieces(b))).differing:
        yield Difference(path, before, f"{after}: {changes}")
    elif is_instance(a, "numpy.ma.MaskedArray"):
        yield from differences(a.mask, b.mask, (*path, "mask"))


def _tensors(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    for name in ("requires_grad", "layout", "device"):
        if getattr(a, name) != getattr(b, name):
            yield Difference((*path, name), str(getattr(a, name)), str(getattr(b, name)))
    if a.is_nested and b.is_nested:
        yield from differences(a.unbind(), b.unbind(), path)
    elif a.is_sparse and b.is_sparse:  # its dense form may not fit in memory
        parts = [(t.shape, t.indices(), t.values()) for t in (a.coalesce(), b.coalesce())]
        yield from (found._replace(path=path) for found in differences(parts[0], parts[1]))
    elif a.is_meta or b.is_meta:  # it has no elements
        yield from differences(layout_text(a.dtype, a.shape), layout_text(b.dtype, b.shape), path)
    else:
        yield from _arrays(a, b, path)


def _images(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    before, after = (
        {
            "mode": image.mode,
            "size": image.size,
            "n_frames": getattr(image, "n_frames", 1),
            "palette": image.getpalette(None),
            "transparency": image.info.get("transparency"),
        }
        for image in (a, b)
    )
    for name in before:
        if before[name] != after[name]:
            yield Difference((*path, name), brief(before[name]), brief(after[name]))
    if (a.mode, a.size) == (b.mode, b.size) and a.tobytes() != b.tobytes():
        import numpy as np

        yield from _arrays(np.asarray(a), np.asarray(b), path)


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


def _series(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    yield from differences(a.name, b.name, (*path, "name"))
    yield from _columns(a, b, path)
    yield from _indexes(a.index, b.index, (*path, "index"))


def _geo_frames(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    yield from _frames(a, b, path)
    yield from differences(a.active_geometry_name, b.active_geometry_name, (*path, "geometry"))
    for name in a.columns.intersection(b.columns):
        before, after = (getattr(side[name].array, "crs", None) for side in (a, b))
        if before != after:
            yield Difference((*path, Key(name), "crs"), str(before), str(after))


def _hugging_face(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    yield from differences(a.features.to_dict(), b.features.to_dict(), (*path, "features"))
    yield from differences(a.format["type"], b.format["type"], (*path, "format"))
    yield from _tables(a.with_format("arrow")[:], b.with_format("arrow")[:], path)


def _spark_frames(a: Any, b: Any, path: Steps) -> Iterator[Difference]:
    """By Spark itself, for which rows have no order. It cannot compare maps, only their text."""
    if a.dtypes != b.dtypes:
        yield Difference((*path, "dtypes"), str(a.dtypes), str(b.dtypes))
        return
    cells = [f"string(c{n})" if "map<" in kind else f"c{n}" for n, (_, kind) in enumerate(a.dtypes)]
    a, b = (side.toDF(*(f"c{n}" for n in range(len(cells)))).selectExpr(cells) for side in (a, b))
    lost, gained = a.exceptAll(b).first(), b.exceptAll(a).first()
    if lost or gained:
        yield Difference((*path, "rows"), *(str(row and tuple(row)) for row in (lost, gained)))


Comparer = Callable[[Any, Any, Steps], Iterator[Difference]]
# Subclasses stand before their bases.
_COMPARERS: dict[str, Comparer] = {
    "geopandas.GeoDataFrame": _geo_frames,
    "pandas.DataFrame": _frames,
    "pandas.Series": _series,
    "pandas.Index": _indexes,
    "numpy.ndarray": _arrays,
    "torch.Tensor": _tensors,
    "polars.LazyFrame": lambda a, b, path: differences(a.collect(), b.collect(), path),
    "dask.dataframe.DataFrame": lambda a, b, path: differences(a.compute(), b.compute(), path),
    "pyspark.sql.DataFrame": _spark_frames,
    "pyarrow.Table": _tables,
    "PIL.Image.Image": _images,
    "datasets.arrow_dataset.Dataset": _hugging_face,
}
