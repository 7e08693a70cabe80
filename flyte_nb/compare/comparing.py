"""The one walk of a diff, over Literals and all that they refer to. URIs never count."""

import io
import itertools
import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn, TypeVar

import msgpack

from flyte_nb import limits
from flyte_nb.compare import contents
from flyte_nb.compare.contents import Bytes, Elements, Pickled, kind_of, line_of
from flyte_nb.compare.diff_report import Change
from flyte_nb.compare.text_diffs import compare_errors, compare_text_files, where_texts_part
from flyte_nb.concurrency.threads import checkpoint, concurrently
from flyte_nb.errors import FlyteNbError, UnreadableDataError, printable, unknown_name
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Expression, Steps, format_path
from flyte_nb.readers.arrays import Array
from flyte_nb.readers.structures import GLANCE, class_of, read_structure
from flyte_nb.runs.records import Lazy
from flyte_nb.storage import access, resolver, store
from flyte_nb.tree.contents import Failure, Fields, Items, Subtree, walk
from flyte_nb.tree.references import Reference, may_hold_references
from flyte_nb.tree.relocation import references_in
from flyte_nb.tree.types import differing_variants
from flyte_nb.values.equality import EXACTLY, Tolerance, compare_elements, differences, identical
from flyte_nb.wire.flattening import read_members
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.targets import IMAGE_FORMAT
from flyte_nb.wording import size_text

T = TypeVar("T")

MANY = 10  # rows or elements; where fewer differ, they say more than a profile would
_CHANGES_IN_A_FILE = 1000
_LARGE_BYTES = 500_000
_BLOCK = 256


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


class ActionName(Expression):
    """The first step of a path in a run. A key may call the action by its `task` too."""

    task = ""


class Keys:
    """The columns that match rows, by the end of a table's path. An empty end fits any table."""

    def __init__(self, by_end: Mapping[str, list[str]]) -> None:
        self._by_end = by_end
        self._met: set[str] = set()
        self._paths: set[str] = set()
        self._columns: set[str] = set()
        self._was_used = False

    def at(self, steps: Steps) -> tuple[str, ...]:
        """The longest end that fits. A list's name stands for its members."""
        ends = set[str]()
        if self._by_end.keys() - {""}:
            task = getattr(steps[0], "task", "") if steps else ""
            for path in (steps, (Expression(task), *steps[1:])) if task else (steps,):
                ends.update(format_path(path[start:]) for start in range(len(path)))
                while path and isinstance(path[-1], int):
                    path = path[:-1]
                ends.update(format_path(path[start:]) for start in range(len(path)))
            ends.update(str(getattr(step, "key", step)) for step in steps[-1:])
        self._met |= (fitting := self._by_end.keys() & {"", *ends})
        return tuple(self._by_end[max(fitting, key=len)]) if fitting else ()

    def fit(self, key: tuple[str, ...], a: list[str], b: list[str], steps: Steps) -> bool:
        """Outputs hold several tables, and a key may belong to only one of them."""
        self._paths.add(format_path(steps))
        if key:
            self._columns.update(a, b)
        does_fit = set(key) <= set(a) & set(b)
        if key and does_fit:
            self._was_used = True
        return does_fit

    def check(self) -> list[str]:
        """Raises if there were tables, and the key served none. Returns notes of unused ends."""
        unmet = [end for end in self._by_end if end not in self._met and self._paths]
        if unmet and not self._met:
            raise unknown_name("table at a path that ends in", unmet[0], sorted(self._paths))
        if self._columns and not self._was_used:
            wanted = [name for end in self._met for name in self._by_end[end]]
            if missing := [name for name in wanted if name not in self._columns]:
                raise unknown_name("key column", missing[0], self._columns)
        return [f"No table has a path that ends in {end!r}." for end in unmet]


class Comparison:
    """The options of one diff, its notes, and what it has already read. Safe in any thread."""

    def __init__(
        self, keys: Keys | None = None, tolerance: Tolerance = EXACTLY, *, fetch: bool = False
    ) -> None:
        self.keys, self.tolerance, self.fetch = keys or Keys({}), tolerance, fetch
        self.notes: set[str] = set()
        self._known: dict[Hashable, Lazy[Any]] = {}

    def between(self, a: Operand, b: Operand, steps: Steps = ()) -> list[Change]:
        is_limited = (a.reach or b.reach) and not self.fetch
        with access.restricted_to(a.readable() | b.readable() if is_limited else None):
            return list(self._changes(a.root, b.root, steps))

    def once(self, label: Hashable, work: Callable[[], T]) -> T:
        """Many actions may share one value, file or table."""
        found: T = self._known.setdefault(label, Lazy(work)).get()  # type: ignore[assignment]
        return found

    def _once_at(
        self, steps: Steps, label: Hashable, work: Callable[[], list[Change]]
    ) -> list[Change]:
        depth, changes = self.once((label, self.keys.at(steps)), lambda: (len(steps), work()))
        return [change._moved(depth, steps) for change in changes]

    def _changes(self, a: Any, b: Any, steps: Steps) -> Iterator[Change]:
        try:
            if a.was_met_with(b) if isinstance(a, Pickled) else _are_plainly_equal(a, b):
                return
            if len(steps) > limits.WALK_DEPTH:
                raise UnreadableDataError("it is nested too deeply")
            left, right = contents.opened(a), contents.opened(b)
            kind = kind_of(left)
            if kind != kind_of(right) or (kind == "value" and not self.tolerance.same(left, right)):
                yield _changed(steps, a, b)
                if not (isinstance(left, Items | Fields) and type(left) is type(right)):
                    return
            elif variants := differing_variants(a, b):
                yield Change(steps, "changed", *variants, "another variant")
            match contents.fetched(left, steps), contents.fetched(right, steps):
                case (Items() | Fields() as old, Items() | Fields() as new):
                    yield from self._members(old, new, steps, _steps_that_may_differ(a, b))
                case Bytes() as old, Bytes() as new:
                    yield from self._bytes(old, new, steps)
                case Reference() as old, Reference() as new:
                    yield from self._datasets(old, new, steps)
                case Elements() as old, Elements() as new:
                    yield from self._arrays(old, new, steps)
                    yield from self._members(old.traits, new.traits, steps, None)
                case Failure() as old, Failure() as new:
                    yield from compare_errors(old, new, steps) or self._changes(
                        dict(old.details), dict(new.details), steps
                    )
        except FlyteNbError as error:
            yield Change(steps, "not compared", line_of(a), line_of(b), printable(error.message))

    def _members(
        self, a: Items | Fields, b: Items | Fields, steps: Steps, only: list[Any] | None
    ) -> Iterator[Change]:
        before, after = (_members_of(side, only) for side in (a, b))

        def at(step: Any) -> Iterable[Change]:
            if step not in after:
                return [Change((*steps, step), "removed", line_of(before[step]), "")]
            if step not in before:
                return [Change((*steps, step), "added", "", line_of(after[step]))]
            return self._changes(before[step], after[step], (*steps, step))

        all_steps = list(before | after)
        if a.role == contents.FOLDER:
            yield from itertools.chain(*concurrently(lambda step: list(at(step)), all_steps))
            return
        for step in all_steps:
            yield from at(step)
        if isinstance(a, Fields) and only is None:
            is_ordered = a.role == b.role and a.role.endswith("OrderedDict")
            yield from _changed_keys(list(before), list(after), steps, is_ordered)

    def _datasets(self, a: Reference, b: Reference, steps: Steps) -> list[Change]:
        from flyte_nb.compare.table_diffs import compare_datasets  # which imports pyarrow

        label = repr(a), repr(b)
        return self._once_at(steps, label, lambda: compare_datasets(a, b, steps, self))

    def _bytes(self, a: Bytes, b: Bytes, steps: Steps) -> list[Change]:
        if not (a.entry and b.entry):
            return self._files(a, b, steps)
        label = a.entry, b.entry, a.format, b.format
        return self._once_at(steps, label, lambda: self._files(a, b, steps))

    def _digest(self, file: Bytes) -> str:
        return self.once(file.entry, file.digest) if file.entry else file.digest()

    def _files(self, a: Bytes, b: Bytes, steps: Steps) -> list[Change]:
        """By their hashes, and then by what they hold. Each way declines files of other kinds."""
        lines = [f"{file.span.size:,} bytes" for file in (a, b)]
        if a.span.size == b.span.size:
            digests = concurrently(self._digest, [a, b])
            if digests[0] == digests[1]:
                return []
            lines = [f"{lines[0]}, sha256 {digest[:12]}" for digest in digests]
        ways = [_images, self._pickles, self._table_files, self._json_files, compare_text_files]
        for way in [self._pickles] if a.kind == "pickle" else ways:
            if (changes := way(a, b, steps)) is not None:
                for entry in filter(None, (a.entry, b.entry)):
                    store.check_unchanged(entry)
                if not changes and a.kind == "file":
                    place = format_path(steps) or "The file"
                    self.notes.add(f"{place} holds equal values in other bytes.")
                return changes
        if a.kind != "pickle":
            return [Change(steps, "changed", lines[0], lines[1])]
        self.notes.add(
            "Pickles are compared as bytes, never loaded: equal objects can pickle differently."
        )
        return [Change(steps, "changed", _pickle_line(a), _pickle_line(b), "compared as bytes")]

    def _table_files(self, a: Bytes, b: Bytes, steps: Steps) -> list[Change] | None:
        from flyte_nb.compare.table_diffs import compare_table_files

        return compare_table_files(a, b, steps, self)

    def _json_files(self, a: Bytes, b: Bytes, steps: Steps) -> list[Change] | None:
        if (left := contents.json_in(a)) and (right := contents.json_in(b)):
            return self._inside_files(left[0], right[0], steps)
        return None

    def _pickles(self, a: Bytes, b: Bytes, steps: Steps) -> list[Change] | None:
        if not ((left := contents.arrays_in(a)) and (right := contents.arrays_in(b))):
            return None
        changes = self._inside_files(left, right, steps)
        if left.source.has_code or right.source.has_code:
            reason = "the code that travels with it cannot be compared"
            changes.append(Change(steps, "not compared", line_of(left), line_of(right), reason))
        return changes

    def _inside_files(self, a: Any, b: Any, steps: Steps) -> list[Change]:
        found = self._changes(a, b, steps)
        changes = list(itertools.islice(found, _CHANGES_IN_A_FILE))
        if next(found, None):
            reason = f"only its first {_CHANGES_IN_A_FILE:,} changes are listed"
            changes.append(Change(steps, "not compared", detail=reason))
        return changes

    def _arrays(self, old: Elements, new: Elements, steps: Steps) -> Iterator[Change]:
        checkpoint()
        a, b, lines = old.array, new.array, (line_of(old), line_of(new))
        detail, differing = "type" if lines[0] != lines[1] else "", 0
        if a.shape != b.shape:
            detail, differing = "shape", max(a.size, b.size)
        elif a.is_readable and b.is_readable:
            elements = compare_elements(a.chunks(), b.chunks(), self.tolerance)
            detail = str(elements) if (differing := elements.differing) else detail
        elif a.size and not detail:
            if not (a.data and b.data and (a.offset, a.strides) == (b.offset, b.strides)):
                raise UnreadableDataError(f"the elements of {lines[0]} cannot be read")
            if Bytes("", a.data).digest() != Bytes("", b.data).digest():
                detail = "compared as bytes, since its type is not known"
        if detail:
            is_mostly = differing > max(MANY, a.size / 2)
            profile = Lazy(lambda: _array_profile(a, b)) if is_mostly else None
            yield Change(steps, "changed", *lines, detail, _profile=profile)


def _array_profile(a: Array, b: Array) -> Any:
    from flyte_nb.compare.table_diffs import compare_array_profiles

    return compare_array_profiles(a, b)


def _images(a: Bytes, b: Bytes, steps: Steps) -> list[Change] | None:
    if IMAGE_FORMAT not in (a.format, b.format):
        return None
    from flyte_nb.conversion.codecs.libraries.pillow import decoded

    files = a.read(), b.read()
    try:
        before, after = map(decoded, files)
    except (OSError, ValueError):
        return None
    if max(getattr(image, "n_frames", 1) for image in (before, after)) > 1:
        return None
    return [Change(path, "changed", x, y) for path, x, y in differences(before, after, steps)]


def _pickle_line(file: Bytes) -> str:
    try:
        name = class_of(read_structure(file.span, GLANCE), file.span)
    except UnreadableDataError:
        name = "unknown class"
    return f"pickle of {name}, {size_text(file.span.size)}"


def _changed(steps: Steps, a: Any, b: Any) -> Change:
    """The two sides always read differently."""
    left, right, lines = contents.opened(a), contents.opened(b), (line_of(a), line_of(b))
    if parting := where_texts_part(left, right):
        return Change(steps, "changed", *parting)
    if lines[0] == lines[1]:
        lines = (repr(left), repr(right))
    return Change(steps, "changed", *lines)


def _changed_keys(a: list[Any], b: list[Any], steps: Steps, is_ordered: bool) -> Iterator[Change]:
    """To a dict 1, 1.0 and True are one key."""
    later = {key: key for key in b}
    for key in a:
        if key in later and not identical(key, later[key]):
            yield Change((*steps, key), "changed", repr(key), repr(later[key]), "key")
    shared = later.keys() & a
    orders = [[key for key in keys if key in shared] for keys in (a, b)]
    if is_ordered and orders[0] != orders[1]:
        yield Change(steps, "changed", str(orders[0]), str(orders[1]), "order")


def _members_of(content: Items | Fields, only: list[Any] | None) -> dict[Any, Subtree]:
    if only is None:
        return dict(content.members())
    known = range(len(content.nodes)) if isinstance(content, Items) else content.nodes
    return {step: content.nodes[step] for step in only if step in known}


# The rest tells quickly, and never wrongly, that most of two large values is the same.


def _are_plainly_equal(a: Subtree, b: Subtree) -> bool:
    """Equal as bytes, and with no stored data, which must be readable to be called equal."""
    if isinstance(a, Literal) and isinstance(b, Literal):
        data = a.SerializeToString(deterministic=True)
        is_alike = data == b.SerializeToString(deterministic=True)
        return is_alike and not (b"/" in data and references_in(a))
    try:
        packed = msgpack.packb(a)
        return bool(packed == msgpack.packb(b) and not may_hold_references(packed))
    except (TypeError, OverflowError, ValueError):  # it has hints or Literals in it
        return False


class _OnlyPlain(pickle.Pickler):
    """The quickest walk that meets every class. msgpack would take a bytearray for bytes."""

    def reducer_override(self, value: object) -> NoReturn:
        raise TypeError


def is_large_body(value: object) -> bool:
    """Whether it is much plain data, which needs no encoding to be a record's body."""
    try:
        packed = msgpack.packb(value, strict_types=True)
        if len(packed) <= _LARGE_BYTES or may_hold_references(packed):
            return False
        _OnlyPlain(io.BytesIO(), protocol=4).dump(value)
    except (TypeError, OverflowError, ValueError, RecursionError):
        return False
    return True


def _steps_that_may_differ(a: Subtree, b: Subtree) -> list[Any] | None:
    """Where two long containers may differ. None if that cannot be told quickly."""
    if type(a) is list and type(b) is list:
        return _in_unequal_blocks(a, b)
    if not (isinstance(a, Literal) and isinstance(b, Literal)):
        return None
    if all(sides := [read_members(a), read_members(b)]):
        return _unequal_primitives(*sides)
    before, after = a.collection.literals, b.collection.literals
    if not (before and after):
        return None
    unequal = [n for n, same in enumerate(map(_are_plainly_equal, before, after)) if not same]
    return [*unequal, *range(*sorted([len(before), len(after)]))]


def _unequal_primitives(*sides: Any) -> list[Any] | None:
    before, after = (dict(enumerate(s)) if isinstance(s, list) else s for s in sides)
    kinds = {type(next(iter(side.values()))) for side in (before, after)}
    if len(kinds) > 1:
        return None
    has_signed_zeros = kinds == {float}
    return [
        step
        for step, value in (before | after).items()
        if value != before.get(step) or step not in after or (has_signed_zeros and not value)
    ]


def _in_unequal_blocks(a: list[Any], b: list[Any]) -> list[int]:
    steps = range(max(len(a), len(b)))
    blocks = (slice(start, start + _BLOCK) for start in steps[::_BLOCK])
    unequal = (block for block in blocks if not _are_plainly_equal(a[block], b[block]))
    return [step for block in unequal for step in steps[block]]
