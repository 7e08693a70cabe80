"""The compiled converter of one type inside a record."""

import abc
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Detour, Site
from flyte_nb.conversion.codecs.fields.schemas import Schema
from flyte_nb.errors import TypeTransformerFailedError, mismatch
from flyte_nb.wire.records import Body, without_hints


@dataclass(frozen=True)
class Style:
    site: Site
    pydantic: bool = False  # whose conventions apply: pydantic's, or mashumaro's
    is_alone: bool = False  # a field on its own, whose record's conventions are unknown
    # The records being compiled, so that one which contains itself can refer back.
    enclosing: dict[Hashable, list["Form"]] = field(default_factory=dict)


class Form(abc.ABC):
    passes: type | None = None  # values of this class are their own body
    body_classes: tuple[type, ...] = ()  # what its bodies are, by which a union tells variants
    does_io = False
    is_recursive = False
    embeds = False  # whole Literals, which no SDK looks into

    def __init__(self, hint: TypeHint, style: Style) -> None:
        self.hint = hint
        self.style = style

    @abc.abstractmethod
    def pack(self, value: Any) -> Body: ...

    @abc.abstractmethod
    def unpack(self, node: Body) -> Any: ...

    def unpack_all(self, nodes: list[Body]) -> list[Any]:
        """Faster than one by one, but an error has no place and may be of any class."""
        return nodes if self.are_own_bodies(nodes) else list(map(self.unpack, nodes))

    def are_own_bodies(self, values: Iterable[Any]) -> bool:
        return self.passes is not None and set(map(type, values)) <= {self.passes}

    def bodies_of(self, values: Sequence[Any]) -> list[Body] | None:
        """What `pack` would give for each, if that takes no work on any single one."""
        return None

    @property
    def title(self) -> str:
        """What a schema calls it."""
        return str(self.hint.origin.__name__)

    def schema(self) -> Schema:
        return {}

    def root_schema(self) -> Schema:
        return self.schema()

    def fields(self) -> dict[str, "Form"]:
        return {}

    def detours(self) -> Iterator[Detour]:
        return iter(())

    def resembles(self, plain: Body) -> bool:
        return not self.body_classes or type(plain) in self.body_classes

    def adopt(self, *parts: "Form") -> None:
        self.does_io = any(part.does_io for part in parts)
        self.embeds = any(part.embeds for part in parts)
        self.is_recursive = any(part.is_recursive for part in parts)

    def refusal(self, found: Any, advice: str = "") -> TypeTransformerFailedError:
        return mismatch(str(self.hint), without_hints(found), advice)

    def body_as(self, cls: type, node: Body) -> Any:
        plain = node if type(node) is cls else without_hints(node)
        if type(plain) is not cls:
            raise self.refusal(plain)
        return plain
