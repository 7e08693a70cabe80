"""Comparing Literals by content rather than by their random URIs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from flyte_nb import limits
from flyte_nb.analysis.diff_report import Change, Diff
from flyte_nb.analysis.file_diffs import compare_files, compare_folders
from flyte_nb.api import convert
from flyte_nb.codecs import pickle_store
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    UnknownNameError,
    entry_point,
    unknown_name,
)
from flyte_nb.exact.compare import identical
from flyte_nb.paths import Step, Steps, format_path
from flyte_nb.storage import access, resolver, store
from flyte_nb.tree import contents
from flyte_nb.tree.contents import Fields, Items, open_node, settled
from flyte_nb.tree.references import Reference
from flyte_nb.view import outline
from flyte_nb.view.sources import is_location, open_source
from flyte_nb.view.subjects import root_of
from flyte_nb.view.wording import counted, size_text
from flyte_nb.wire.flattening import read_members
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.pickle_opcodes import InlinePickle, pickled_class

if TYPE_CHECKING:
    from flyte_nb.tables.alignment import Side


@entry_point
def diff(a: Any, b: Any, *, key: str | Sequence[str] | None = None, tolerance: float = 0.0) -> Diff:
    """What differs between two Literals, `Literals` or literal files. Falsy if nothing does.

    Args:
        a: The earlier side.
        b: The later side.
        key: Match the rows of datasets by these columns, in place of their positions.
        tolerance: Floats that are at most this far apart are equal.
    """
    if not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise InvalidArgumentError(f"tolerance must be a number, zero or more, not {tolerance!r}")
    comparison = Comparison([key] if isinstance(key, str) else list(key or ()), tolerance)
    report = comparison.run(_root(a), _root(b))
    if comparison.key and comparison.columns_seen and not comparison.key_was_used:
        missing = next((k for k in comparison.key if k not in comparison.columns_seen), key)
        raise unknown_name("key column", missing, comparison.columns_seen)
    return report


def _root(thing: Any) -> contents.Subtree:
    root = open_source(thing).root if is_location(thing) else root_of(thing)
    return convert.to_literal(thing) if root is None else root


@dataclass
class Comparison:
    key: list[str] = field(default_factory=list)
    tolerance: float = 0.0
    notes: list[str] = field(default_factory=list)
    columns_seen: set[str] = field(default_factory=set)
    key_was_used: bool = False

    def run(self, a: contents.Subtree, b: contents.Subtree) -> Diff:
        return Diff(list(self._nodes(a, b, ())), self.notes)

    def _nodes(self, a: contents.Subtree, b: contents.Subtree, steps: Steps) -> Iterator[Change]:
        if isinstance(a, Literal) and a.scalar.HasField("primitive") and a == b:
            return
        try:
            yield from self._contents(a, b, steps)
        except FlyteNbError as error:
            if isinstance(error, InvalidArgumentError | UnknownNameError) and self.key:
                raise error.within(*steps) from None
            yield Change(format_path(steps), "not compared", _line(a), _line(b), str(error))

    def _contents(self, a: contents.Subtree, b: contents.Subtree, steps: Steps) -> Iterator[Change]:
        left, right = (
            settled(c) if isinstance(c, Reference) else c for c in map(open_node, (a, b))
        )
        kind, path = _kind(left), format_path(steps)
        if kind != _kind(right):
            yield Change(path, "changed", _line(a), _line(b))
        elif isinstance(left, Items | Fields) and isinstance(right, Items | Fields):
            yield from self._members(left, right, steps, _unequal_primitives(a, b))
        elif kind == "pickle":
            yield from self._pickles(left, right, path)
        elif kind == "dataset":
            yield from self._datasets(left, right, steps)
        elif kind in ("dir", "file", "array"):
            before, after = (resolver.locate(side.uri, steps) for side in (left, right))
            if kind == "dir":
                yield from compare_folders(before, after, steps)
            else:
                yield from compare_files(store.info(before), store.info(after), path)
        elif not (identical(left, right) or self._are_near(left, right)):
            yield Change(path, "changed", _line(a), _line(b))

    def _are_near(self, a: object, b: object) -> bool:
        return isinstance(a, float) and isinstance(b, float) and abs(a - b) <= self.tolerance

    def _members(
        self, a: Items | Fields, b: Items | Fields, steps: Steps, only: list[Step] | None
    ) -> Iterator[Change]:
        if len(steps) > limits.WALK_DEPTH:
            raise FlyteNbError("offloaded Literals form a loop")
        before, after = (
            dict(side.members()) if only is None else _some_members(side, only) for side in (a, b)
        )
        for step in before | after:
            if step not in after:
                yield Change(format_path((*steps, step)), "removed", _line(before[step]), "")
            elif step not in before:
                yield Change(format_path((*steps, step)), "added", "", _line(after[step]))
            else:
                yield from self._nodes(before[step], after[step], (*steps, step))

    def _pickles(self, a: Any, b: Any, path: str) -> Iterator[Change]:
        note = "Pickles are compared as bytes, never loaded: equal objects can pickle differently."
        if note not in self.notes:
            self.notes.append(note)
        before, after = pickle_store.pickle_bytes(a), pickle_store.pickle_bytes(b)
        if before != after:
            lines = [
                f"pickle of {pickled_class(d, d)}, {size_text(len(d))}" for d in (before, after)
            ]
            yield Change(path, "changed", lines[0], lines[1], "compared as bytes")

    def _datasets(self, a: Reference, b: Reference, steps: Steps) -> Iterator[Change]:
        from flyte_nb.tables.alignment import Side
        from flyte_nb.tables.comparison import compare_tables
        from flyte_nb.tables.layout import open_reference

        sides = [Side(open_reference(r, resolver.locate(r.uri, steps)), r.columns) for r in (a, b)]
        found = compare_tables(sides[0], sides[1], self._key_for(sides, steps), self.tolerance)
        if found:
            lines = [
                f"{counted(n, 'row')} × {counted(s.width, 'column')}"
                for n, s in zip(found.rows, sides, strict=True)
            ]
            yield Change(format_path(steps), "changed", lines[0], lines[1], table=found)

    def _key_for(self, sides: "list[Side]", steps: Steps) -> list[str]:
        """Outputs hold several tables, and the key may belong to only one of them."""
        names = [set(side.schema.names) for side in sides]
        self.columns_seen.update(*names)
        if all(set(self.key) <= columns for columns in names):
            self.key_was_used = True
            return self.key
        self.notes.append(
            f"{format_path(steps) or 'The table'} lacks the key; compared by position."
        )
        return []


def _unequal_primitives(a: contents.Subtree, b: contents.Subtree) -> list[Step] | None:
    """The steps worth a look in two long containers of one primitive; None for any others."""
    sides: list[Any] = [
        read_members(node) if isinstance(node, Literal) else None for node in (a, b)
    ]
    if not all(sides):
        return None
    before, after = (dict(enumerate(s)) if isinstance(s, list) else s for s in sides)
    if type(next(iter(before.values()))) is not type(next(iter(after.values()))):
        return None
    return [step for step in before | after if before.get(step) != after.get(step)]


def _some_members(content: Items | Fields, steps: list[Any]) -> dict[Step, contents.Subtree]:
    known = range(len(content.nodes)) if isinstance(content, Items) else content.nodes
    return {step: content.nodes[step] for step in steps if step in known}


def _kind(content: object) -> str:
    if isinstance(content, Reference):
        return content.kind
    return {Items: "list", Fields: "map", InlinePickle: "pickle"}.get(type(content), "value")


def _line(node: contents.Subtree) -> str:
    with access.restricted_to(access.named_by_user):
        described = outline.describe(node, ())[0]
    is_plain = described["kind"] == "value"
    return described["preview"] if is_plain else f"{described['type']} {described['preview']}"
