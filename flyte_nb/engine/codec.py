"""The compiled converter of one type."""

import abc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from flyte_nb import limits
from flyte_nb.engine.annotations import TypeHint
from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError
from flyte_nb.paths import Step, Steps
from flyte_nb.tree.contents import unwrap
from flyte_nb.tree.types import describe_literal
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.targets import Target
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import concurrently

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


class Pickled(NamedTuple):
    """A place in a type that travels as a pickle."""

    path: Steps
    cause: str
    remedy: str

    def under(self, *steps: Step) -> "Pickled":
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
        return self.describe()

    @abc.abstractmethod
    def write(self, value: Any, out: Literal) -> None:
        """Fill `out` in place, which is many times faster than nesting constructors."""

    @abc.abstractmethod
    def read(self, literal: Literal) -> Any: ...

    def pickles(self) -> Iterator[Pickled]:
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
        write = self.write
        try:
            for value in values:
                write(value, add())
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
    """Map over a container's members, and give an error the step to the one at fault."""
    if concurrent:

        def placed(index: int) -> R:
            try:
                result = convert(items[index])
            except FlyteNbError as error:
                raise error.within(step_of(index)) from error.__cause__
            advance(1)
            return result

        if len(items) == 1:  # leave the bar to that one transfer
            advance: Callable[[int], object] = int
            return [placed(0)]
        with progress("Transferring", len(items), "item") as advance:
            return concurrently(placed, range(len(items)))
    results: list[R] = []
    try:
        results.extend(map(convert, items))  # keeps what came before a failure
    except FlyteNbError as error:
        raise error.within(step_of(len(results))) from error.__cause__
    return results
