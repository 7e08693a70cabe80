"""The type of a value that came without one."""

import functools
import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import GenericAlias, NoneType
from typing import Any

from flyte_nb import limits
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import too_deep
from flyte_nb.conversion.registry import transformer_for
from flyte_nb.handles.kinds import kind_of
from flyte_nb.values.introspection import derives, is_stream, loaded_class
from flyte_nb.values.tagged_json import can_tag
from flyte_nb.wire.targets import LIBRARY_CLASSES

_NUMPY_SCALARS = {
    "numpy.timedelta64": None,  # an integer to numpy alone
    "numpy.bool_": bool,
    "numpy.integer": int,
    "numpy.floating": float,
    "numpy.str_": str,
}


def infer_type(value: object) -> Any:
    return _pooled([value], ())


def _pooled(values: Sequence[Any], parents: tuple[frozenset[int], ...]) -> Any:
    """One type for all the values. Pooling lets ``[[1], []]`` be ``list[list[int]]``."""
    classes = list(dict.fromkeys(map(type, values)))
    variants = []
    for cls in classes:
        alike = values if len(classes) == 1 else [v for v in values if type(v) is cls]
        variants += _variants(cls, alike, parents)
    variants = _merged(variants) if len(variants) > 1 else variants
    variants.sort(key=lambda variant: variant is NoneType)
    return functools.reduce(operator.or_, variants) if variants else NoneType


def _merged(variants: list[Any]) -> list[Any]:
    """Layers of several classes are all modules, and a task would declare them so."""
    for name in LIBRARY_CLASSES.values():
        family = [v for v in variants if derives(v, name) and not transformer_for(TypeHint.of(v))]
        if len(family) > 1:
            variants = [v for v in variants if v not in family] + [loaded_class(name)]
    return list(dict.fromkeys(variants))


def _variants(cls: type, values: Sequence[Any], parents: tuple[frozenset[int], ...]) -> list[Any]:
    if issubclass(cls, Path):
        from flyte_nb.handles.dir import Dir
        from flyte_nb.handles.file import File

        return list(dict.fromkeys(Dir if os.path.isdir(path) else File for path in values))
    if is_stream(values[0]) and not transformer_for(TypeHint.of(cls)):
        return [Iterator]
    if cls not in (list, dict, tuple):
        numbers = (plain for name, plain in _NUMPY_SCALARS.items() if derives(cls, name))
        return [next(numbers, None) or cls]
    distinct = {id(value): value for value in values}  # or a cycle would double at each level
    if len(parents) > limits.RECORD_DEPTH or frozenset(distinct) in parents:
        raise too_deep()

    def pool(members: Iterable[Iterable[Any]]) -> Any:
        return _pooled(list(itertools.chain(*members)), (*parents, frozenset(distinct)))

    containers = list(distinct.values())
    if cls is list:
        return [GenericAlias(list, pool(containers))]
    if cls is dict:
        return [_dict_type(containers, pool)]
    return [
        _tuple_type([value for value in containers if len(value) == length], pool)
        for length in dict.fromkeys(map(len, containers))
    ]


Pool = Callable[[Iterable[Iterable[Any]]], Any]


def _tuple_type(tuples: list[tuple[Any, ...]], pool: Pool) -> Any:
    positions = tuple(pool([column]) for column in zip(*tuples, strict=True))
    return GenericAlias(tuple, positions) if positions else tuple


def _dict_type(dicts: list[dict[Any, Any]], pool: Pool) -> Any:
    if not any(dicts):
        return dict
    keys, items = pool(dicts), pool(d.values() for d in dicts)
    # Mixed plain data, such as a configuration, is one record rather than a map of unions.
    is_mixed = keys is not str or _mentions_union(items)
    if is_mixed and not _mentions_blob(items) and can_tag(dicts):
        return dict
    return GenericAlias(dict, (keys, items))


def _mentions_union(annotation: Any) -> bool:
    args = getattr(annotation, "__args__", ())
    return bool(args and not isinstance(annotation, GenericAlias)) or any(
        map(_mentions_union, args)
    )


def _mentions_blob(annotation: Any) -> bool:
    args = getattr(annotation, "__args__", ())
    return kind_of(annotation) in ("File", "Dir") or any(map(_mentions_blob, args))
