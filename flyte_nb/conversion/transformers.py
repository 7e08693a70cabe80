"""The interface through which users teach the engine their own types."""

import abc
import copy
from collections.abc import Callable
from typing import Any, Generic, TypeVar, get_origin

from flyte_nb.errors import InvalidArgumentError, TypeTransformerFailedError, mismatch
from flyte_nb.tree.types import type_of
from flyte_nb.values.introspection import is_namesake
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal, LiteralType

T = TypeVar("T")


class TypeTransformer(abc.ABC, Generic[T]):
    """Converts one Python type. Register an instance with `TypeEngine.register`.

    Args:
        name: Tags the type as a variant of a union.
        t: The Python type. Its subclasses are converted too.
        enable_type_assertions: Whether `assert_type` runs before `to_literal`.

    Example:
        >>> class AsText(fnb.TypeTransformer[complex]):
        ...     def get_literal_type(self, t):
        ...         return fnb.to_literal_type(str)
        ...
        ...     async def to_literal(self, python_val, python_type, expected):
        ...         return fnb.to_literal(str(python_val))
        ...
        ...     async def to_python_value(self, lv, expected_python_type):
        ...         return complex(fnb.from_literal(lv))
        >>> fnb.TypeEngine.register(AsText("complex", complex))
        >>> fnb.from_literal(fnb.to_literal(2j), complex)
        2j
    """

    def __init__(self, name: str, t: type[T], enable_type_assertions: bool = True) -> None:
        self.name = name
        self.python_type = t
        self.type_assertions_enabled = enable_type_assertions

    @abc.abstractmethod
    def get_literal_type(self, t: type[T]) -> LiteralType: ...

    @abc.abstractmethod
    async def to_literal(
        self, python_val: T, python_type: type[T], expected: LiteralType
    ) -> Literal: ...

    @abc.abstractmethod
    async def to_python_value(self, lv: Literal, expected_python_type: type[T]) -> T | None: ...

    def assert_type(self, t: type[T], v: T) -> None:
        cls = get_origin(t) or t
        if isinstance(cls, type) and not (isinstance(v, cls) or is_namesake(type(v), cls)):
            raise mismatch(cls.__name__, v)

    def guess_python_type(self, literal_type: LiteralType) -> type[T]:
        """The Python type of a LiteralType that carries this transformer's name as its tag."""
        if literal_type.structure.tag != self.name:
            raise InvalidArgumentError(f"{self.name} does not produce {type_name(literal_type)}")
        return self.python_type

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class SimpleTransformer(TypeTransformer[T]):
    """A transformer made of a fixed LiteralType and two plain functions.

    Example:
        >>> from fractions import Fraction
        >>> as_text = fnb.SimpleTransformer(
        ...     "fraction",
        ...     Fraction,
        ...     fnb.to_literal_type(str),
        ...     lambda value: fnb.to_literal(str(value)),
        ...     lambda literal: Fraction(fnb.from_literal(literal)),
        ... )
        >>> fnb.TypeEngine.register(as_text)
        >>> fnb.to_literal(Fraction(1, 3)).scalar.primitive.string_value
        '1/3'
    """

    def __init__(
        self,
        name: str,
        t: type[T],
        lt: LiteralType,
        to_literal_transformer: Callable[[T], Literal],
        from_literal_transformer: Callable[[Literal], T | None],
    ) -> None:
        super().__init__(name, t)
        self._literal_type = lt
        self._write = to_literal_transformer
        self._read = from_literal_transformer

    def get_literal_type(self, t: Any = None) -> LiteralType:
        return copy.copy(self._literal_type)

    async def to_literal(
        self, python_val: T, python_type: type[T], expected: LiteralType | None = None
    ) -> Literal:
        return self._write(python_val)

    async def to_python_value(self, lv: Literal, expected_python_type: type[T]) -> T | None:
        return self._checked_read(lv)

    def _checked_read(self, lv: Literal) -> T | None:
        """A function that reads the wrong field of a Literal would get a silent zero."""
        expected, found = self._literal_type, type_of(lv)
        are_simple = expected.HasField("simple") and found.HasField("simple")
        names = {type_name(expected), type_name(found)}
        if are_simple and len(names) > 1 and not names & {"binary", "record"}:
            raise TypeTransformerFailedError(f"expected {self.name}, found {type_name(found)}")
        return self._read(lv)
