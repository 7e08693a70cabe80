"""Looking into Python values without importing the libraries that they may come from."""

import dataclasses
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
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


def validated_class(cls: type) -> type | None:
    """For one of pandera's typed frames, the class of the frames that it stands for."""
    if not derives(cls, "pandera.typing.common.DataFrameBase"):
        return None
    libraries = ("geopandas", "pandas", "polars")
    return next((base for base in cls.__mro__ if package_of(base) in libraries), None)


def is_namesake(cls: type, of: type) -> bool:
    return (cls.__module__, cls.__qualname__) == (of.__module__, of.__qualname__)


def is_redefinition(cls: type, of: type) -> bool:
    """Whether two classes are one, or one took the other's place, as when a cell is run again.

    Namesakes that a function made stand side by side, and are different classes.
    """
    if cls is of or not is_namesake(cls, of):
        return cls is of
    module, outermost = sys.modules.get(cls.__module__), cls.__qualname__.partition(".")[0]
    is_at_top_level = cls.__module__ == "__main__" or hasattr(module, outermost)
    return is_at_top_level and "<locals>" not in cls.__qualname__


def is_stream(value: object) -> bool:
    """An iterator that is nothing but its items, as a generator is and an open file is not."""
    packages = ("builtins", "flytekit", "flyte_nb")
    return package_of(type(value)) in packages and isinstance(value, Iterator)


def record_fields(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, pydantic model or NamedTuple; None for anything else."""
    if is_instance(value, "pydantic.BaseModel"):
        return {**vars(value), **(value.__pydantic_extra__ or {})}
    if dataclasses.is_dataclass(type(value)):
        return {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return None


def stray_attributes(value: Any) -> dict[str, Any]:
    """What a record, or an instance of a built-in's subclass, holds beside its fields or items."""
    if is_instance(value, "pydantic.BaseModel"):
        return dict(value.__pydantic_private__ or {})
    cls = type(value)
    fields = {*(record_fields(value) or ()), "__orig_class__"}
    return {
        name: item
        for name, item in getattr(value, "__dict__", {}).items()
        if name not in fields and not hasattr(getattr(cls, name, None), "__get__")  # a cache
    }


def children(value: object) -> Iterable[tuple[Step, Any]]:
    if (fields := record_fields(value)) is not None:
        return fields.items()
    if isinstance(value, Mapping):
        return ((Key(key), item) for key, item in value.items())
    return enumerate(value) if isinstance(value, list | tuple | deque) else ()
