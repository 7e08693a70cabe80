"""Looking into Python values without importing the libraries that they may come from."""

import dataclasses
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from flyte_nb.paths import Key, Step


def package_of(cls: object) -> str:
    """The top-level package that defines a class."""
    return str(getattr(cls, "__module__", "")).partition(".")[0]


def packages_behind(value: object) -> set[str]:
    """The packages of a value's class and of all its bases."""
    return set(map(package_of, type(value).__mro__))


def loaded_class(dotted_name: str) -> type | None:
    """A library's class, if the user has imported that library."""
    module, _, name = dotted_name.rpartition(".")
    return getattr(sys.modules.get(module), name, None)


def derives(cls: object, dotted_name: str) -> bool:
    base = loaded_class(dotted_name)
    return base is not None and isinstance(cls, type) and issubclass(cls, base)


def is_instance(value: object, dotted_name: str) -> bool:
    return derives(type(value), dotted_name)


def is_redefinition(cls: type, of: type) -> bool:
    """Whether two classes come from runs of the same definition, as when a cell is run again."""
    return (cls.__module__, cls.__qualname__) == (of.__module__, of.__qualname__)


def record_fields(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, pydantic model or NamedTuple; None for anything else."""
    if is_instance(value, "pydantic.BaseModel"):
        return {**vars(value), **(value.__pydantic_extra__ or {})}
    if dataclasses.is_dataclass(type(value)):
        return {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return None


def children(value: object) -> Iterable[tuple[Step, Any]]:
    if (fields := record_fields(value)) is not None:
        return fields.items()
    if isinstance(value, Mapping):
        return ((Key(key), item) for key, item in value.items())
    return enumerate(value) if isinstance(value, list | tuple) else ()


def locate(target: object, within: object) -> list[Step]:
    """The path to the first place that holds this very object."""
    pending: list[tuple[list[Step], object]] = [([], within)]
    seen = set()
    for path, value in pending:
        if value is target:
            return path
        if id(value) not in seen:
            seen.add(id(value))
            pending.extend(([*path, step], child) for step, child in children(value))
    return []
