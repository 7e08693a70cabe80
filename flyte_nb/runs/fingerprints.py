"""Recognising a value, or stored data, that has passed from one action to another."""

import collections
import contextlib
import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from flyte_nb import limits
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError
from flyte_nb.paths import Step, Steps
from flyte_nb.readers.byte_sources import InMemory, Stored
from flyte_nb.runs.records import Lazy
from flyte_nb.storage import resolver, store, transfer, uris
from flyte_nb.tree.contents import Fields, Items, Subtree, open_node
from flyte_nb.tree.references import Reference, reference_in
from flyte_nb.wire.inline_pickles import InlinePickle
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import without_hints

T = TypeVar("T")
_Measure = Callable[[Reference, str], Hashable]  # None if the data cannot be compared so

_SMALL_INTEGER = 1000
# One uncommon value is as unlikely to be met by chance as this many common ones in a row.
_DISTINCTIVE = 3
_LONG_LIST = 50_000  # numbers or texts, beyond which a list is only known as a whole


@dataclass(frozen=True)
class _Inline(Reference):
    """flyte may store a pickle for one task, and put it inside the Literal for the next."""

    data: bytes = b""


class Fingerprint(NamedTuple):
    """Equal values have equal keys, whether they are Literals or fields of a record."""

    key: bytes
    weight: int
    has_data: bool = False
    reference: Reference | None = None
    members: Sequence[tuple[Step, "Fingerprint"]] = ()  # the distinctive ones

    @property
    def is_distinctive(self) -> bool:
        return self.weight >= _DISTINCTIVE

    def walk(self, path: Steps) -> Iterator[tuple[Steps, "Fingerprint"]]:
        if self.is_distinctive:
            yield path, self
        for step, member in self.members:
            yield from member.walk((*path, step))


_UNREADABLE = Fingerprint(b"", 0)


def fingerprint(literal: Literal, most_bytes: int | None) -> Fingerprint:
    """A Literal of more than `most_bytes` is not opened, and equals only itself."""
    if most_bytes and ((stub := reference_in(literal)) and stub.kind == "offloaded"):
        return Fingerprint(stub.uri.encode(), _DISTINCTIVE, has_data=True)
    if most_bytes and literal.ByteSize() > most_bytes:
        return Fingerprint(_digest([literal.SerializeToString(deterministic=True)]), _DISTINCTIVE)
    try:
        return _fingerprint(literal, 0)
    except FlyteNbError:
        return _UNREADABLE


def _fingerprint(node: Subtree, depth: int) -> Fingerprint:
    content = open_node(node)
    if isinstance(content, Reference):
        return Fingerprint(content.uri.encode(), _DISTINCTIVE, True, content)
    if isinstance(content, InlinePickle):
        key = _digest([content.data])
        return Fingerprint(
            key, _DISTINCTIVE, reference=_Inline("pickle", key.hex(), data=content.data)
        )
    if not isinstance(content, Items | Fields):
        text = f"{type(content).__name__} {content!r}".encode()
        weight = 1 if _is_common(content) else _DISTINCTIVE
        return Fingerprint(text if len(text) < 64 else _digest([text]), weight)
    if depth > limits.WALK_DEPTH:
        return _UNREADABLE
    if _is_long_list(content):
        plain = map(without_hints, content.nodes)
        parts = [n.SerializeToString() if type(n) is Literal else ascii(n).encode() for n in plain]
        return Fingerprint(_digest(parts), _DISTINCTIVE)
    members = [(step, _fingerprint(member, depth + 1)) for step, member in content.members()]
    is_named = isinstance(content, Fields)
    keys = [repr(step).encode() + member.key for step, member in members]
    return Fingerprint(
        _digest(sorted(keys) if is_named else keys),
        sum(member.weight for _, member in members) + is_named,
        any(member.has_data for _, member in members),
        members=[pair for pair in members if pair[1].is_distinctive],
    )


def _is_long_list(content: Items | Fields) -> bool:
    is_long = isinstance(content, Items) and len(content.nodes) > _LONG_LIST
    return is_long and isinstance(open_node(content.nodes[0]), int | float | str)


def _is_common(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) <= _SMALL_INTEGER
    if isinstance(value, float):
        return value in (-1, 0, 1)
    return value is None or (isinstance(value, str | bytes) and len(value) < 2)


def _digest(parts: list[bytes]) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).digest()


class DataIndex(Generic[T]):
    """Finds stored data by its content: a Flyte 2 parent stores a table again to hand it on.

    Only data of the same shape is read, and none of more than `most_bytes`.
    """

    def __init__(self, places: Mapping[str, Sequence[tuple[Reference, T]]], most_bytes: int | None):
        self._places, self._most_bytes = places, most_bytes
        self._all = [same[0][0] for same in places.values()]
        self._keys: dict[tuple[_Measure, str], Lazy[Hashable]] = {}
        self._groups: dict[tuple[_Measure, Hashable], Lazy[dict[Hashable, list[Reference]]]] = {}

    def places_of(self, reference: Reference) -> list[T]:
        # Another library's writer makes other bytes of the same rows, as pickling again does.
        for rough, exact in (
            (self._sizes, _bytes_digest),
            (self._table_shape, _rows_digest),
            (self._pickle_shape, _structure_digest),
        ):
            alike = self._matching(reference, rough, self._all, None)
            if same := alike and self._matching(
                reference, exact, alike, self._key(rough, reference)
            ):
                return [place for each in same for _, place in self._places[each.uri]]
        return []

    def _matching(
        self, reference: Reference, measure: _Measure, among: list[Reference], label: Hashable
    ) -> list[Reference]:
        def grouped() -> dict[Hashable, list[Reference]]:
            groups = collections.defaultdict(list)
            keys = concurrently(lambda each: self._key(measure, each), among)
            for key, each in zip(keys, among, strict=True):
                groups[key].append(each)
            return groups

        if not among or (key := self._key(measure, reference)) is None:
            return []
        return (self._groups.setdefault((measure, label), Lazy(grouped)).get() or {}).get(key, [])

    def _key(self, measure: _Measure, reference: Reference) -> Hashable:
        def measured() -> Hashable:
            with contextlib.suppress(FlyteNbError):
                uri = "" if isinstance(reference, _Inline) else resolver.locate(reference.uri)
                return None if uris.is_warehouse(uri) else measure(reference, uri)
            return None

        return self._keys.setdefault((measure, reference.uri), Lazy(measured)).get()

    def _sizes(self, reference: Reference, uri: str) -> Hashable:
        if isinstance(reference, _Inline):
            return None  # the same bytes would have had the same key
        sizes = [file.size for file in transfer.files_at(uri)]
        is_wanted = 0 < sum(sizes) <= (self._most_bytes or sum(sizes))
        return (reference.kind, *sizes) if is_wanted else None

    def _table_shape(self, reference: Reference, uri: str) -> Hashable:
        if reference.kind != "dataset" or self._key(self._sizes, reference) is None:
            return None
        from flyte_nb.tables import formats  # which imports pyarrow

        table = formats.open_reference(reference, uri)
        return (rows, *table.schema.names) if (rows := table.row_count()) else None

    def _pickle_shape(self, reference: Reference, uri: str) -> Hashable:
        if reference.kind != "pickle" or (uri and self._key(self._sizes, reference) is None):
            return None
        return _structure_digest(reference, uri, with_arrays=False)


def _structure_digest(reference: Reference, uri: str, *, with_arrays: bool = True) -> Hashable:
    """Of what a pickle holds, which is read and not loaded."""
    from flyte_nb.readers import arrays, pickles, structures  # which import numpy

    digest = hashlib.sha256()
    pickle = InMemory(reference.data) if isinstance(reference, _Inline) else Stored(store.info(uri))
    for steps, part in structures.leaves(structures.read_structure(pickle, structures.GLANCE)):
        outline = steps, getattr(part, "type_name", part), getattr(part, "shape", None)
        digest.update(ascii(outline).encode())
        if with_arrays and isinstance(part, arrays.Array):
            for chunk in part.chunks():
                digest.update(chunk.tobytes())
        elif with_arrays and isinstance(part, pickles.Bulk):
            digest.update(part.span.exactly(0, part.span.size))
    return digest.digest()


def _bytes_digest(reference: Reference, uri: str) -> Hashable:
    is_named = reference.kind == "dir"
    return tuple((is_named and file.name, transfer.digest(file)) for file in transfer.files_at(uri))


def _rows_digest(reference: Reference, uri: str) -> Hashable:
    from pandas.util import hash_pandas_object

    from flyte_nb.tables import formats

    digest = hashlib.sha256()
    for piece in formats.open_reference(reference, uri).stream():
        try:
            frame = piece.table.to_pandas(ignore_metadata=True)
            digest.update(hash_pandas_object(frame, index=False).to_numpy().tobytes())
        except (TypeError, ValueError):  # lists and records in cells have no hash
            return None
    return digest.digest()
