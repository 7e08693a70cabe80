"""Type hints, taken apart."""

import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass, replace
from typing import Annotated, Any, TypeVar, get_args, get_origin

from flyte_nb.errors import TypeTransformerFailedError, mismatch
from flyte_nb.values.introspection import derives, is_instance

_QUALIFIERS = ("Final", "Required", "NotRequired", "ReadOnly")


@dataclass(frozen=True)
class TypeHint:
    """``Annotated[list[int], "x"]`` has origin `list`, args ``(int,)`` and extras ``("x",)``."""

    bare: Any
    origin: Any
    args: tuple[Any, ...]
    extras: tuple[Any, ...]

    @classmethod
    def of(cls, annotation: Any) -> "TypeHint":
        extras: tuple[Any, ...] = ()
        while True:
            origin = get_origin(annotation)
            if origin is Annotated:
                annotation, *more = get_args(annotation)
                extras += tuple(more)
            elif getattr(origin, "_name", None) in _QUALIFIERS:
                annotation = get_args(annotation)[0]
            elif type(annotation).__name__ == "TypeAliasType":
                annotation = _unless_recursive(annotation.__value__)
            elif isinstance(annotation, typing.NewType):
                annotation = annotation.__supertype__
            elif isinstance(annotation, TypeVar):
                annotation = annotation.__bound__ or Any
            else:
                break
        if annotation is None:
            annotation = types.NoneType
        if isinstance(annotation, str | typing.ForwardRef):
            raise mismatch("a type", annotation, "pass the type itself, not its name")
        if origin is types.UnionType:
            origin = typing.Union
        if origin is None and not isinstance(annotation, type) and not _is_special(annotation):
            raise mismatch("a type", annotation)
        return cls(annotation, origin or annotation, get_args(annotation), extras)

    @property
    def full(self) -> Any:
        return Annotated[self.bare, *self.extras] if self.extras else self.bare

    @property
    def is_union(self) -> bool:
        return self.origin is typing.Union

    @property
    def is_choice(self) -> bool:
        return self.origin is typing.Literal

    @property
    def is_any(self) -> bool:
        return self.origin in (Any, object)

    @property
    def is_named_tuple(self) -> bool:
        return self.derives(tuple) and hasattr(self.origin, "_fields")

    @property
    def is_fixed_tuple(self) -> bool:
        return self.origin is tuple and bool(self.args) and self.args[-1] is not ...

    @property
    def is_typed_dict(self) -> bool:
        return self.derives(dict) and hasattr(self.origin, "__required_keys__")

    @property
    def is_record(self) -> bool:
        is_wrapped = self.is_fixed_tuple or self.is_named_tuple or self.is_typed_dict
        return is_wrapped or derives(self.origin, "pydantic.BaseModel") or is_dataclass(self.origin)

    @property
    def asks_for_pickle(self) -> bool:
        return self.is_any or getattr(self.origin, "__name__", "") == "FlytePickle"

    @property
    def allows_pickle(self) -> bool:
        return any(isinstance(e, Mapping) and e.get("allow_pickle") is True for e in self.extras)

    def flyte_annotation(self) -> dict[str, Any]:
        """The data of flytekit's ``FlyteAnnotation``."""
        found = [extra.data for extra in self.extras if _is_flyte_annotation(extra)]
        if len(found) > 1:
            raise TypeTransformerFailedError(f"{self} has more than one FlyteAnnotation")
        return dict(*found)

    def without_flyte_annotation(self) -> "TypeHint":
        return replace(self, extras=tuple(e for e in self.extras if not _is_flyte_annotation(e)))

    def derives(self, base: Any) -> bool:
        return isinstance(self.origin, type) and issubclass(self.origin, base)

    def variants(self) -> list["TypeHint"]:
        """A union's members, flattened. ``Annotated[X | None, e]`` gives X the extras."""
        if not self.is_union:
            return [self]
        members = [variant for arg in self.args for variant in TypeHint.of(arg).variants()]
        shared = self.without_flyte_annotation().extras
        return [TypeHint(m.bare, m.origin, m.args, m.extras + shared) for m in members]

    def variant_names(self) -> list[str]:
        """What hints call the variants. Namesakes are numbered: ``Config``, ``Config#2``."""
        names = list(map(str, self.variants()))
        repeats = (names[:index].count(name) for index, name in enumerate(names))
        return [f"{name}#{n + 1}" if n else name for name, n in zip(names, repeats, strict=True)]

    def field_types(self) -> dict[str, Any]:
        """The annotations of a class, with its type parameters filled in."""
        cls = self.origin
        try:
            found = typing.get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
        except NameError as error:
            raise TypeTransformerFailedError(
                f"an annotation of {cls.__name__} cannot be resolved: {error}"
            ) from None
        bindings = _bindings(cls, self.args)
        return {name: _unless_recursive(_substitute(t, bindings)) for name, t in found.items()}

    def required_keys(self) -> set[str]:
        """A TypedDict's. Its ``__required_keys__`` cannot see into postponed annotations."""
        marks = {key: getattr(get_origin(t), "_name", "") for key, t in self.field_types().items()}
        return {
            key
            for key, mark in marks.items()
            if mark == "Required"
            or (key in self.origin.__required_keys__ and mark != "NotRequired")
        }

    def __str__(self) -> str:
        if self.is_union:
            return " | ".join(map(str, self.variants()))
        if self.origin is types.NoneType:
            return "None"
        name = getattr(self.origin, "__name__", None) or str(self.origin)
        if self.is_choice:
            return f"{name}[{', '.join(map(repr, self.args))}]"
        args = (str(TypeHint.of(a)) if _is_type(a) else "..." for a in self.args)
        return f"{name}[{', '.join(args)}]" if self.args else name


def _is_flyte_annotation(extra: object) -> bool:
    return is_instance(extra, "flytekit.core.annotation.FlyteAnnotation")


def _unless_recursive(annotation: Any) -> Any:
    """An alias that mentions itself, as the usual one for JSON does, is handled like `Any`."""
    return Any if _has_forward_reference(annotation) else annotation


def _has_forward_reference(annotation: Any) -> bool:
    if get_origin(annotation) is typing.Literal:
        return False
    parts = getattr(annotation, "__args__", ()) if get_origin(annotation) else ()
    return isinstance(annotation, str | typing.ForwardRef) or any(
        map(_has_forward_reference, parts)
    )


def _is_special(annotation: object) -> bool:
    return type(annotation).__module__ in ("typing", "typing_extensions")


def _is_type(arg: object) -> bool:
    is_hint = isinstance(arg, type) or get_origin(arg) is not None or _is_special(arg)
    return arg is None or (is_hint and not isinstance(arg, typing.ForwardRef))


def _bindings(cls: type, args: tuple[Any, ...]) -> dict[Any, Any]:
    bindings = dict(zip(getattr(cls, "__parameters__", ()), args, strict=False))
    for base in vars(cls).get("__orig_bases__", ()):
        if isinstance(parent := get_origin(base), type):
            inherited = tuple(_substitute(arg, bindings) for arg in get_args(base))
            bindings = _bindings(parent, inherited) | bindings
    return bindings


def _substitute(annotation: Any, bindings: dict[Any, Any]) -> Any:
    if isinstance(annotation, TypeVar):
        return bindings.get(annotation, annotation)
    parameters = getattr(annotation, "__parameters__", ()) if get_origin(annotation) else ()
    return annotation[*(bindings.get(p, p) for p in parameters)] if parameters else annotation


def cache_key(annotation: Any) -> tuple[Any, ...]:
    """Tells ``int | str`` from ``str | int``, and 1 from True. May turn out unhashable."""
    origin = get_origin(annotation)
    if origin is None:
        return type(annotation), annotation
    return origin, *map(cache_key, get_args(annotation))
