"""The elements of a Flyte 1 map, which have no inputs of their own: each gets a slice."""

import functools
from collections.abc import Collection, Mapping

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.literals.literals import Literals
from flyte_nb.runs.records import Incomplete, Lazy, value_of
from flyte_nb.tree.contents import fetch_offloaded
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Literal


class MapInputs:
    """A map's inputs, of whose elements `begun` are known to exist.

    `bound` names the inputs that each element gets whole, if the source says so. Otherwise any
    list with at least `begun` members may be mapped over, or of just that many if `is_complete`.
    """

    def __init__(
        self,
        inputs: Lazy[Literals] | None,
        begun: int,
        bound: Collection[str] | None = None,
        *,
        is_complete: bool = False,
    ) -> None:
        self.bound, self.is_complete = bound, is_complete
        self._inputs, self._begun = inputs, begun
        self._lists = Lazy(self._possibly_mapped)

    def size(self) -> int | None:
        """How many elements there are at least; None if the inputs do not say."""
        try:
            return min(map(_length, (self._lists.get() or {}).values()), default=None)
        except FlyteNbError:
            return None

    def element(self, index: int) -> Lazy[Literals] | None:
        return self._inputs and Lazy(functools.partial(self._slice, index))

    def _slice(self, index: int) -> Literals | Incomplete[Literals] | None:
        if (inputs := value_of(self._inputs)) is None:
            return Incomplete(None, "Its map's inputs are not known.")
        return ElementInputs(inputs, self._lists.get() or {}, index, self)

    def _possibly_mapped(self) -> dict[str, Literal]:
        free = {
            name: fetch_offloaded(literal)
            for name, literal in (value_of(self._inputs) or {}).items()
            if name not in (self.bound or ())
        }
        lists = {name: each for name, each in free.items() if each.HasField("collection")}
        fitting = {name: each for name, each in lists.items() if _length(each) >= self._begun}
        if lists and not fitting:
            raise UnreadableDataError(f"no list in the map's inputs has {self._begun:,} members")
        exact = {name: each for name, each in fitting.items() if _length(each) == self._begun}
        return exact if self.is_complete and exact else fitting


class ElementInputs(Literals):
    """Shares the map's Literals, which thousands of elements must not each copy."""

    def __init__(
        self, whole: Literals, lists: Mapping[str, Literal], index: int, of_map: MapInputs
    ) -> None:
        super().__init__(whole._document)
        shortest = min(map(_length, lists.values()), default=0)
        members = {name: each.collection.literals[index] for name, each in lists.items()}
        self.of_map = of_map
        self.sliced = [name for name, each in lists.items() if _length(each) == shortest]
        self._literals |= {name: members[name] for name in self.sliced}
        is_certain = of_map.bound is not None or len(lists) < 2
        others = {name: lists[name] if name in self.sliced else members[name] for name in lists}
        self._others = {} if is_certain else others

    @property
    def _document(self) -> Document:
        return Document.of(self.items())

    def _other_reading(self, name: str) -> Literal | None:
        return self._others.get(name)

    def doubt(self) -> str | None:
        if not self._others:
            return None
        return (
            f"The source does not say which of {', '.join(self._others)} were mapped over, and "
            f"which were bound with partial. Here {', '.join(self.sliced)} is taken as mapped; "
            "call tells by the function's signature."
        )


def _length(collection: Literal) -> int:
    return len(collection.collection.literals)


class MapOutputs:
    """A finished map's outputs. Those that were offloaded are fetched once for all elements."""

    def __init__(self, collected: Lazy[Literals] | None) -> None:
        self._collected = collected
        self._lists = Lazy(self._fetch)

    def element(self, index: int) -> Literals | None:
        if (lists := self._lists.get()) is None:
            return None
        for name, each in lists.items():
            if index >= _length(each):
                raise UnreadableDataError(f"the map's output {name} has no member {index}")
        members = ((name, each.collection.literals[index]) for name, each in lists.items())
        return Literals(Document.of(members))

    def _fetch(self) -> dict[str, Literal] | None:
        if (outputs := value_of(self._collected)) is None:
            return None
        return {name: fetch_offloaded(literal) for name, literal in outputs.items()}
