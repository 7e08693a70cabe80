"""Comparing arrays, tensors, state dicts and models by value. Nothing that they name is run."""

from collections.abc import Iterator
from typing import Any

from flyte_nb.compare.diff_report import Change
from flyte_nb.concurrency.threads import checkpoint
from flyte_nb.errors import UnreadableDataError, brief
from flyte_nb.paths import Steps, format_path
from flyte_nb.readers.arrays import Array
from flyte_nb.readers.byte_sources import ByteSource, InMemory, Stored
from flyte_nb.readers.pickles import Bulk, Call, Name
from flyte_nb.readers.structures import Parts, leaves, opened, read_structure
from flyte_nb.storage import store
from flyte_nb.storage.store import Entry
from flyte_nb.values.equality import compare_elements, differences, identical, layout_text
from flyte_nb.values.introspection import is_instance
from flyte_nb.wire.targets import IMAGE_FORMAT
from flyte_nb.wording import size_text

_CHANGES_TO_NAME = 1000
_BLOCK_BYTES = 8 * 2**20
# Where a torch module keeps what users know as its attributes.
_MODULE_GROUPS = ("_modules", "_parameters", "_buffers")


def compare_by_value(
    a: Entry | bytes, b: Entry | bytes, steps: Steps, tolerance: float, stated_format: str = ""
) -> list[Change] | None:
    """None unless both are images by their type, or hold arrays that can be read."""
    if stated_format == IMAGE_FORMAT:
        return _images(a, b, steps)
    spans = [InMemory(side) if isinstance(side, bytes) else Stored(side) for side in (a, b)]
    walk = _Walk(tolerance)
    try:
        roots = list(map(read_structure, spans))
        if not all(any(isinstance(x, Array) for _, x in leaves(root)) for root in roots):
            return None
        changes = walk.changes(roots[0], roots[1], steps)
    except UnreadableDataError:
        return None
    if walk.unseen and not changes and not _same_bytes(spans[0], spans[1]):
        detail = f"the bytes differ, and {walk.unseen} cannot be compared; all else is equal"
        changes = [
            Change(format_path(steps), "not compared", _line(roots[0]), _line(roots[1]), detail)
        ]
    for side in (a, b):
        if isinstance(side, Entry):
            store.check_unchanged(side)
    return changes


def _images(a: Entry | bytes, b: Entry | bytes, steps: Steps) -> list[Change] | None:
    from flyte_nb.conversion.codecs.libraries.pillow import decoded

    files = [side if isinstance(side, bytes) else store.read_bytes(side) for side in (a, b)]
    try:
        before, after = map(decoded, files)
    except (OSError, ValueError):
        return None
    if max(getattr(image, "n_frames", 1) for image in (before, after)) > 1:
        return None
    found = differences(before, after, steps)
    return [Change(format_path(path), "changed", was, now) for path, was, now in found]


class _Walk:
    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self.unseen = ""  # something that only loading it would show

    def changes(self, a: Any, b: Any, steps: Steps) -> list[Change]:
        found: list[Change] = []
        pending = [(a, b, steps)]
        met: dict[tuple[int, int], object] = {}  # holds the pairs, so that their ids stay theirs
        while pending and len(found) < _CHANGES_TO_NAME:
            a, b, place = pending.pop()
            if isinstance(a, Call | list | tuple | dict):
                if (id(a), id(b)) in met:
                    continue
                met[id(a), id(b)] = a, b
            left, right = self._opened(a), self._opened(b)
            path = format_path(place)
            if isinstance(left, Array) and isinstance(right, Array):
                found += self._arrays(left, right, path)
                pending += [(x, y, (*place, name)) for name, x, y in _traits(a, b)]
            elif not (isinstance(left, Parts) and isinstance(right, Parts)):
                found += [] if self._same(left, right) else [_changed(path, left, right)]
            elif left.type_name != right.type_name:
                found.append(_changed(path, left, right))
            else:
                before, after = _members(left), _members(right)
                found += _unmatched(before, after, place, left.type_name)
                shared = [step for step in reversed(before) if step in after]
                pending += [(before[s], after[s], _under(place, s, left)) for s in shared]
        if pending:
            found.append(Change(format_path(steps), "not compared", "", "", "more may differ"))
        return found

    def _opened(self, thing: Any) -> Any:
        content = opened(thing)
        is_code = isinstance(content, Name) and not content.module
        if is_code or isinstance(getattr(thing, "callee", None), Call):
            self.unseen = "the code that travels with it"
        return content

    def _arrays(self, a: Array, b: Array, path: str) -> Iterator[Change]:
        checkpoint()
        before, after, detail = _line(a), _line(b), ""
        if a.shape != b.shape:
            detail = "shape"
        elif not (a.is_readable and b.is_readable):
            self.unseen = f"the elements of {before}" if a.size else self.unseen
        elif (elements := compare_elements(a.chunks(), b.chunks(), self._tolerance)).differing:
            detail = str(elements)
        if detail or before != after:
            yield Change(path, "changed", before, after, detail or "type")

    def _same(self, a: Any, b: Any) -> bool:
        if type(a) is not type(b):
            return False
        if isinstance(a, Bulk):
            return a.type_name == b.type_name and _same_bytes(a.span, b.span)
        is_float = isinstance(a, float) or is_instance(a, "numpy.floating")
        return identical(a, b) or bool(is_float and 0 < abs(a - b) <= self._tolerance)


def _members(parts: Parts) -> dict[Any, Any]:
    members = dict(parts.items())
    if parts.type_name in ("set", "frozenset"):  # whose order changes between processes
        return dict(enumerate(sorted(members.values(), key=_line)))
    return members


def _under(place: Steps, step: Any, parts: Parts) -> Steps:
    return place if step in _MODULE_GROUPS and step in parts.attributes else (*place, step)


def _unmatched(a: dict[Any, Any], b: dict[Any, Any], place: Steps, kind: str) -> Iterator[Change]:
    for step in a | b:
        if step not in b:
            yield Change(format_path((*place, step)), "removed", _line(a[step]), "")
        elif step not in a:
            yield Change(format_path((*place, step)), "added", "", _line(b[step]))
    if kind.endswith("OrderedDict") and a.keys() == b.keys() and list(a) != list(b):
        yield Change(format_path(place), "changed", brief(list(a)), brief(list(b)), "order")


def _traits(a: Any, b: Any) -> Iterator[tuple[str, Any, Any]]:
    before, after = _traits_of(a), _traits_of(b)
    return ((name, before.get(name), after.get(name)) for name in before | after)


def _traits_of(thing: Any) -> dict[str, Any]:
    """What the pickle of an array says beside its type, shape and elements."""
    match thing:
        case Call(Name(_, "_rebuild_from_type_v2"), (rebuild, cls, arguments, state)):
            return {**_traits_of(Call(rebuild, arguments)), "__class__": cls, "__dict__": state}
        case Call(Name(_, "_rebuild_parameter"), (_, requires_grad, *_)):
            return {"requires_grad": requires_grad}
        case Call(Name(_, "_rebuild_parameter_with_state"), (_, requires_grad, _, state)):
            return {"requires_grad": requires_grad, "__dict__": state}
        case Call(
            Name(_, "_rebuild_tensor_v2" | "_rebuild_tensor_v3"), (_, _, _, _, grad, _, *more)
        ):
            flags = [part for part in more if isinstance(part, dict)]  # conjugated or negated
            return {"requires_grad": grad, **(flags[0] if flags else {})}
        case Call(Name(_, "_reconstruct"), (Name(_, name) as cls, *_)) if name != "ndarray":
            return {"__class__": cls}
    return {}


def _same_bytes(a: ByteSource, b: ByteSource) -> bool:
    blocks = ((start, start + _BLOCK_BYTES) for start in range(0, a.size, _BLOCK_BYTES))
    return a.size == b.size and all(a.read(*block) == b.read(*block) for block in blocks)


def _changed(path: str, a: Any, b: Any) -> Change:
    return Change(path, "changed", _line(a), _line(b))


def _line(thing: Any) -> str:
    match content := opened(thing):
        case Array():
            return f"{content.label} {layout_text(content.type_name, content.shape)}"
        case Parts():
            return content.type_name
        case Bulk():
            return f"{content.type_name}, {size_text(content.span.size)}"
        case Name():
            return str(content)
    return brief(content).removeprefix(f"{type(content).__name__} ")
