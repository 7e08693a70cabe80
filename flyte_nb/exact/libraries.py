"""Strict comparison of arrays, tensors, images and tables. No library is imported here."""

from collections.abc import Callable, Iterator
from typing import Any

from flyte_nb.errors import brief
from flyte_nb.exact.arrays import compare_elements, layout_text, pieces
from flyte_nb.exact.compare import Difference, differences
from flyte_nb.exact.values import is_instance
from flyte_nb.paths import Key, Steps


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


def comparer_for(value: object) -> "Comparer | None":
    return next((found for name, found in _COMPARERS.items() if is_instance(value, name)), None)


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
