"""The compiled converter of one type."""

import abc
import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from flyte_nb import deferred_warnings, limits
from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import cached_property, concurrently
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError
from flyte_nb.paths import Step, Steps
from flyte_nb.tree.contents import unwrap
from flyte_nb.tree.types import describe_literal
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.targets import Target

T = TypeVar("T")
R = TypeVar("R")

# The `depth` of a codec whose Literals have no bound that is cheap to know.
UNBOUNDED = 1000


@dataclass(frozen=True)
class Site:
    """Where a type stands: whom it is written for, and inside how many containers."""

    target: Target
    nesting: int = 0

    def inside(self) -> "Site":
        if self.nesting >= limits.CONTAINER_DEPTH:
            raise too_deep()
        return replace(self, nesting=self.nesting + 1)


def too_deep() -> TypeTransformerFailedError:
    return TypeTransformerFailedError(
        f"the value is cyclic or nested too deeply: the limit is {limits.CONTAINER_DEPTH} lists, "
        f"maps and unions, or {limits.RECORD_DEPTH} levels inside a record"
    )


class Detour(NamedTuple):
    """A place in a type that has no Flyte form of ours: a pickle, or a transformer's work."""

    path: Steps
    cause: str = ""  # of a pickle
    remedy: str = ""
    transformer: str = ""

    def under(self, *steps: Step) -> "Detour":
        return self._replace(path=(*steps, *self.path))


class Codec(abc.ABC):
    tag: str  # names this type as a variant of a union
    does_io = False
    depth = 6  # how many messages deep its Literals go, at most

    def __init__(self, hint: TypeHint, site: Site) -> None:
        self.hint = hint
        self.site = site

    @abc.abstractmethod
    def describe(self) -> LiteralType: ...

    @cached_property
    def literal_type(self) -> LiteralType:
        """Shared: copy it before handing it out."""
        described = self.describe()
        if self.site.target.annotated_types and (data := self.hint.flyte_annotation()):
            described = copy.copy(described)
            described.annotation.annotations.update(data)
        return described

    @property
    def tags(self) -> set[str]:
        """Every tag that either SDK gives this type."""
        return {self.tag}

    @abc.abstractmethod
    def write(self, value: Any, out: Literal) -> None:
        """Fill `out` in place, which is many times faster than nesting constructors."""

    @abc.abstractmethod
    def read(self, literal: Literal) -> Any: ...

    def detours(self) -> Iterator[Detour]:
        return iter(())

    def read_other(self, literal: Literal) -> Any:
        """Reads a Literal that lacks the usual shape, if only a wrapper is in the way."""
        inner = unwrap(literal)
        if inner is literal:
            raise self.wrong_shape(literal)
        return self.read(inner)

    def wrong_shape(self, literal: Literal, advice: str = "") -> TypeTransformerFailedError:
        message = f"expected {self.hint}, found {describe_literal(literal)}"
        return TypeTransformerFailedError(f"{message}; {advice}" if advice else message)

    def write_all(self, values: Sequence[Any], out: Literal) -> None:
        """Fill a collection. Codecs that have a faster way override this."""
        add = out.collection.literals.add
        if self.does_io:
            pairs = [(value, add()) for value in values]
            convert_each(lambda pair: self.write(*pair), pairs, concurrent=True)
            return
        write, noted = self.write, deferred_warnings.so_far()
        placed = len(noted) if noted else 0
        try:
            for value in values:
                write(value, add())
                if noted and len(noted) > placed:
                    placed = deferred_warnings.place(
                        noted, placed, len(out.collection.literals) - 1
                    )
        except FlyteNbError as error:
            raise error.within(len(out.collection.literals) - 1) from error.__cause__

    def read_members(self, container: Literal) -> Any:
        """A whole list or map of this type at once, or None to have its members read in turn."""
        return None


def convert_each(
    convert: Callable[[T], R],
    items: Sequence[T],
    step_of: Callable[[int], Step] = int,
    *,
    concurrent: bool = False,
) -> list[R]:
    """Map over a container's members, and give errors and notes the step to their member."""
    if concurrent:
        return _convert_at_once(convert, items, step_of)
    results: list[R] = []
    noted = deferred_warnings.so_far()
    placed = len(noted) if noted else 0
    try:
        for item in items:
            results.append(convert(item))
            if noted and len(noted) > placed:
                placed = deferred_warnings.place(noted, placed, step_of(len(results) - 1))
    except FlyteNbError as error:
        raise error.within(step_of(len(results))) from error.__cause__
    return results


def _convert_at_once(
    convert: Callable[[T], R], items: Sequence[T], step_of: Callable[[int], Step]
) -> list[R]:
    noted = deferred_warnings.so_far()
    own_notes: list[list[deferred_warnings.Note]] = [[] for _ in items]

    def placed(index: int) -> R:
        step = step_of(index)
        try:
            with (
                nullcontext() if noted is None else deferred_warnings.apart(own_notes[index], step)
            ):
                result = convert(items[index])
        except FlyteNbError as error:
            raise error.within(step) from error.__cause__
        advance(1)
        return result

    # One transfer has its own bar.
    bar = progress("Transferring", len(items), "item") if len(items) != 1 else nullcontext(int)
    with bar as advance:
        results = concurrently(placed, range(len(items)))
    if noted is not None:
        noted.extend(itertools.chain(*own_notes))
    return results
