"""Comparing Literals by content rather than by their random URIs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flyte_nb.compare.diff_report import Change, Diff
from flyte_nb.compare.file_diffs import compare_files, compare_folders
from flyte_nb.compare.shortcuts import are_plainly_equal, steps_worth_a_look
from flyte_nb.compare.terms import Terms
from flyte_nb.compare.text_diffs import where_texts_part
from flyte_nb.conversion.codecs import pickle_store
from flyte_nb.errors import FlyteNbError, InvalidArgumentError, UnknownNameError
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Steps, format_path
from flyte_nb.readers.structures import pickled_class
from flyte_nb.storage import access, resolver, store
from flyte_nb.tree.contents import Fields, Items, Subtree, open_node, settled, walk
from flyte_nb.tree.references import Reference
from flyte_nb.tree.types import differing_variants
from flyte_nb.values.equality import identical
from flyte_nb.values.introspection import is_instance
from flyte_nb.view import outline
from flyte_nb.wire.inline_pickles import InlinePickle
from flyte_nb.wording import size_text


class Operand(NamedTuple):
    root: Subtree
    reach: access.Reach | None  # None for the user's own values

    @classmethod
    def of(cls, literals: Literals) -> "Operand":
        return cls(literals._root, literals._reach)

    def readable(self) -> access.Reach:
        if self.reach:
            return self.reach
        found = (content for *_, content in walk(self.root) if isinstance(content, Reference))
        return access.Reach().including(resolver.current_location(r.uri) for r in found if r.uri)


@dataclass
class Comparison:
    terms: Terms = field(default_factory=Terms)

    @property
    def notes(self) -> list[str]:
        return self.terms.notes

    def run(self, a: Operand, b: Operand) -> Diff:
        return Diff(self.between(a, b, ()), self.notes)

    def between(self, a: Operand, b: Operand, steps: Steps) -> list[Change]:
        is_limited = (a.reach or b.reach) and not self.terms.fetch
        with access.restricted_to(a.readable() | b.readable() if is_limited else None):
            return list(self.changes(a.root, b.root, steps))

    def changes(self, a: Subtree, b: Subtree, steps: Steps) -> Iterator[Change]:
        try:
            if not are_plainly_equal(a, b):
                yield from self._contents(a, b, steps)
        except FlyteNbError as error:
            if isinstance(error, InvalidArgumentError | UnknownNameError) and self.terms.key:
                raise error.within(*steps) from None
            yield Change(format_path(steps), "not compared", _line(a), _line(b), str(error))

    def _contents(self, a: Subtree, b: Subtree, steps: Steps) -> Iterator[Change]:
        left, right = _opened(a), _opened(b)
        kind, path = _kind(left), format_path(steps)
        are_containers = isinstance(left, Items | Fields) and type(left) is type(right)
        if kind != _kind(right):
            yield Change(path, "changed", _line(a), _line(b))
        elif kind == "value" and not (identical(left, right) or self._are_near(left, right)):
            yield _changed_value(path, a, b)
        elif variants := differing_variants(a, b):
            yield Change(path, "changed", *variants, "another variant")
        if are_containers:
            yield from self._members(left, right, steps, steps_worth_a_look(a, b))
        elif kind == _kind(right) != "value":
            yield from self._stored(kind, left, right, steps)

    def _are_near(self, a: Any, b: Any) -> bool:
        is_float = isinstance(a, float) or is_instance(a, "numpy.floating")
        tolerance = self.terms.tolerance
        return bool(tolerance and is_float and type(a) is type(b) and abs(a - b) <= tolerance)

    def _members(
        self, a: Items | Fields, b: Items | Fields, steps: Steps, only: list[Any] | None
    ) -> Iterator[Change]:
        before, after = (_members_of(side, only) for side in (a, b))
        for step in before | after:
            if step not in after:
                yield Change(format_path((*steps, step)), "removed", _line(before[step]), "")
            elif step not in before:
                yield Change(format_path((*steps, step)), "added", "", _line(after[step]))
            else:
                yield from self.changes(before[step], after[step], (*steps, step))
        if isinstance(a, Fields) and only is None:
            yield from _changed_keys(
                list(before), list(after), steps, a.role == b.role == "OrderedDict"
            )

    def _stored(self, kind: str, a: Any, b: Any, steps: Steps) -> Iterable[Change]:
        if kind == "pickle":
            return self._pickles(a, b, steps)
        if kind == "dataset":
            from flyte_nb.compare.table_diffs import compare_datasets

            return compare_datasets(a, b, steps, self.terms)
        before, after = (resolver.locate(side.uri, steps) for side in (a, b))
        if kind == "dir":
            return compare_folders(before, after, steps, self.terms)
        stated_format = a.format or b.format
        return compare_files(
            store.info(before), store.info(after), steps, self.terms, stated_format
        )

    def _pickles(self, a: Any, b: Any, steps: Steps) -> list[Change]:
        pickles = pickle_store.pickle_bytes(a), pickle_store.pickle_bytes(b)
        if pickles[0] == pickles[1]:
            return []
        from flyte_nb.compare.array_diffs import compare_by_value

        if (changes := compare_by_value(*pickles, steps, self.terms.tolerance)) is not None:
            return changes
        self.terms.note(
            "Pickles are compared as bytes, never loaded: equal objects can pickle differently."
        )
        before, after = (f"pickle of {pickled_class(p)}, {size_text(len(p))}" for p in pickles)
        return [Change(format_path(steps), "changed", before, after, "compared as bytes")]


def _opened(node: Subtree) -> Any:
    content = open_node(node)
    return settled(content) if isinstance(content, Reference) else content


def _members_of(content: Items | Fields, only: list[Any] | None) -> dict[Any, Subtree]:
    if only is None:
        return dict(content.members())
    known = range(len(content.nodes)) if isinstance(content, Items) else content.nodes
    return {step: content.nodes[step] for step in only if step in known}


def _changed_keys(a: list[Any], b: list[Any], steps: Steps, is_ordered: bool) -> Iterator[Change]:
    """To a dict 1, 1.0 and True are one key."""
    later = {key: key for key in b}
    for key in a:
        if key in later and not identical(key, later[key]):
            yield Change(format_path((*steps, key)), "changed", repr(key), repr(later[key]), "key")
    shared = later.keys() & a
    orders = [[key for key in keys if key in shared] for keys in (a, b)]
    if is_ordered and orders[0] != orders[1]:
        yield Change(format_path(steps), "changed", str(orders[0]), str(orders[1]), "order")


def _kind(content: object) -> str:
    match content:
        case Reference():
            return content.kind
        case Items():
            return content.role
        case Fields():  # a dict is a map or a record, whichever its type made it
            return "OrderedDict" if content.role == "OrderedDict" else "dict"
    return "pickle" if isinstance(content, InlinePickle) else "value"


def _changed_value(path: str, a: Subtree, b: Subtree) -> Change:
    """The two sides always read differently."""
    left, right, lines = open_node(a), open_node(b), (_line(a), _line(b))
    if parting := where_texts_part(
        getattr(left, "message", left), getattr(right, "message", right)
    ):
        return Change(path, "changed", *parting)
    if lines[0] == lines[1]:
        lines = (repr(left), repr(right))
    return Change(path, "changed", *lines)


def _line(node: Subtree) -> str:
    with access.restricted_by_default(access.named_by_user):
        described = outline.describe(node, ())[0]
    is_plain = described["kind"] == "value"
    return described["preview"] if is_plain else f"{described['type']} {described['preview']}"
