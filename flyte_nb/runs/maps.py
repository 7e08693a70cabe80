"""The elements of a Flyte 1 map, which have no inputs of their own: each gets a slice."""

import functools
from collections.abc import Collection

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.parts import Reader
from flyte_nb.tree.contents import fetch_offloaded
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Literal

# Flyte's own limit is 5,000. A stray folder with a huge number for a name must not fill memory.
MOST_ELEMENTS = 200_000


class ElementInputs(Literals):
    """`unsliced` has the lists that were sliced, but may have been bound with ``partial``."""

    def __init__(
        self, document: Document, unsliced: dict[str, Literal], bound: Collection[str] | None
    ) -> None:
        super().__init__(document)
        self.unsliced = unsliced
        self.bound = bound

    def doubt(self) -> str | None:
        if not self.unsliced:
            return None
        return (
            f"Each of {', '.join(self.unsliced)} is shown as one member of its list. The source "
            "does not say whether one was bound with partial, and so passed whole; call tells by "
            "the function's signature."
        )


class MapInputs:
    """A map's inputs, of whose elements `seen` are known to exist.

    `bound` names the inputs that each element gets whole, if the source says so.
    """

    def __init__(
        self, read: Reader[Literals] | None, seen: int, bound: Collection[str] | None = None
    ) -> None:
        self._read = read
        self._seen = seen
        self._bound = bound

    def size(self) -> int:
        """How many elements there are at least. Those that never began leave no files."""
        try:
            lengths = [len(whole.collection.literals) for whole in self._mapped.values()]
        except FlyteNbError:
            return self._seen
        return min(*lengths, MOST_ELEMENTS) if lengths else self._seen

    def reader(self, index: int) -> Reader[Literals] | None:
        return self._read and functools.partial(self._element, index)

    def _element(self, index: int) -> Literals | None:
        if (inputs := self._inputs) is None:
            return None
        mapped = self._mapped
        sliced = {name: whole.collection.literals[index] for name, whole in mapped.items()}
        document = Document.of((name, sliced.get(name, inputs[name])) for name in inputs)
        is_certain = self._bound is not None or len(mapped) < 2
        return ElementInputs(document, {} if is_certain else mapped, self._bound)

    @functools.cached_property
    def _inputs(self) -> Literals | None:
        return self._read() if self._read else None

    @functools.cached_property
    def _mapped(self) -> dict[str, Literal]:
        """The lists that may be mapped over: those of the map's length, as far as it is known."""
        free = {
            name: fetch_offloaded(literal)
            for name, literal in (self._inputs or {}).items()
            if name not in (self._bound or ())
        }
        lengths = {
            n: len(v.collection.literals) for n, v in free.items() if v.HasField("collection")
        }
        exact = [name for name, length in lengths.items() if length == self._seen]
        longer = [name for name, length in lengths.items() if length > self._seen]
        if lengths and not (exact or longer):
            raise UnreadableDataError(f"no list in the map's inputs has {self._seen:,} members")
        return {name: free[name] for name in exact or longer}


def element_outputs(read: Reader[Literals], index: int) -> Literals | None:
    """An element's share of a finished map's outputs."""
    if (outputs := read()) is None:
        return None
    members = {}
    for name, literal in outputs.items():
        collected = fetch_offloaded(literal).collection.literals
        if index >= len(collected):
            raise UnreadableDataError(f"the map's output {name} has no member {index}")
        members[name] = collected[index]
    return Literals(Document.of(members.items()))
