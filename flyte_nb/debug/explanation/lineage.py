"""The values that led to a failure, and which were made from which."""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from flyte_nb import limits
from flyte_nb.compare.profiles import ColumnProfile
from flyte_nb.concurrency.threads import cached_property, concurrently
from flyte_nb.debug.explanation.data import Data, data_in, is_record
from flyte_nb.errors import FlyteNbError, UnknownNameError
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs import frames
from flyte_nb.runs.graph import Edge
from flyte_nb.runs.records import Lazy
from flyte_nb.runs.run import Action, Group, short_task
from flyte_nb.storage import access
from flyte_nb.tree.contents import Fields, Items, Subtree, descend, open_node
from flyte_nb.tree.references import Reference
from flyte_nb.wire.inline_pickles import InlinePickle
from flyte_nb.wording import listed

T = TypeVar("T")
_MANY_CALLS = 30
_PEERS = 3
_LONG_LIST = 1000  # A shorter list that has no edge is taken to be a constant.


class Value:
    """A table, a file, a list or a record, at the first action that had it.

    That is the action which made it, or else one that was given it. What cannot be read is
    opaque, and `trouble` says why.
    """

    def __init__(self, action: Action, steps: Steps, node: Subtree, data: Lazy[Data]) -> None:
        self.action, self.steps, self.node, self._data = action, steps, node, data
        self.path, self.is_made = format_path(steps), steps[0] == "outputs"
        self.sources: Sequence[Value] = ()
        self.consumers: list[Value] = []
        self.trouble: str | None = None

    @cached_property
    def data(self) -> Data:
        return self.reading(self._data.get) or Data()

    @property
    def is_opaque(self) -> bool:
        return self.data.kind == "opaque"

    @cached_property
    def known_sources(self) -> list["Value"]:
        """Its sources, with those of an opaque one in that one's place."""
        behind = upstream_of(self.sources, lambda each: each.sources if each.is_opaque else ())
        return [value for value in behind if not value.is_opaque]

    @property
    def is_computed(self) -> bool:
        """Whether rows went into it. If not, it came from outside the run as it is."""
        return any(source.data.has_rows for source in self.known_sources)

    def profiles(self, names: Sequence[str]) -> dict[str, ColumnProfile]:
        return self.reading(lambda: self.data.profiles(names)) or {}

    def share_among(self, others: Sequence["Value"]) -> float:
        """The share of its sampled cells that one of the others has in the same column."""
        found = size = 0
        for column, profile in self.profiles(list(self.data.types)).items():
            held: set[int] = set()
            for other in others:
                search = functools.partial(other.data.has_which, column, profile.sample)
                held.update(other.reading(search) or ())
            found, size = found + len(held), size + len(profile.sample or ())
        return found / max(size, 1)

    def reading(self, read: Callable[[], T]) -> T | None:
        try:
            with access.restricted_by_default(self.action._reach):
                return read()
        except FlyteNbError as error:
            self.trouble = str(error)
            return None


def upstream_of(
    ends: Iterable[Value], sources_of: Callable[[Value], Sequence[Value]] = lambda v: v.sources
) -> list[Value]:
    """These values and all that led to them, each after its sources."""
    order: list[Value] = []
    seen: set[Value] = set()
    pending = [(value, False) for value in reversed(list(ends))]
    while pending:
        value, is_done = pending.pop()
        if is_done:
            order.append(value)
        elif value not in seen:
            seen.add(value)
            pending += [(value, True), *((source, False) for source in sources_of(value)[::-1])]
    return order


class Catalogue:
    """Makes each action's values once. Stored data is read once, whoever has it."""

    def __init__(self) -> None:
        self._beneath: dict[tuple[Action, Steps], list[Value]] = {}
        self._values: dict[tuple[Action, Steps], Value] = {}
        self._stored: dict[tuple[str, ...], Lazy[Data]] = {}
        self.unread: dict[str, str] = {}

    def at(self, action: Action, steps: Steps) -> list[Value]:
        """The values at a place in an action's inputs or outputs, or beneath it."""
        if (action, steps) not in self._beneath:
            values = self._beneath[action, steps] = list[Value]()
            with self.noting(action, steps), contextlib.suppress(UnknownNameError):
                if (literals := getattr(action, str(steps[0]))) is None:
                    return values
                for place in [steps] if steps[1:] else [(*steps, name) for name in literals]:
                    parts = _parts(descend(literals._root, place[1:]), place)
                    values += (self._value(action, *part) for part in parts)
        return self._beneath[action, steps]

    @contextlib.contextmanager
    def noting(self, action: Action, steps: Steps) -> Iterator[None]:
        try:
            with access.restricted_by_default(action._reach):
                yield
        except FlyteNbError as error:
            self.unread[f"{action.name}.{format_path(steps)}"] = str(error)

    def _value(self, action: Action, steps: Steps, node: Subtree) -> Value:
        data: Lazy[Data] = Lazy(lambda: data_in(node))
        if isinstance(content := open_node(node), Reference):
            data = self._stored.setdefault((content.uri, content.kind, content.format), data)
        return self._values.setdefault((action, steps), Value(action, steps, node, data))


def _parts(node: Subtree, steps: Steps, holder: str = "") -> Iterator[tuple[Steps, Subtree]]:
    """A value, and each file in it. The lists in a record are values of their own too."""
    content = open_node(node)
    is_stored, is_nested = (
        isinstance(content, Reference | InlinePickle),
        isinstance(content, Items | Fields),
    )
    if not holder or is_stored or (holder == "record" and is_nested and not is_record(content)):
        yield steps, node
    if is_nested and len(steps) < limits.WALK_DEPTH:
        holder = "record" if is_record(content) and holder != "list" else "list"
        for step, member in content.members():
            if isinstance(content, Items) and isinstance(open_node(member), int | float | str):
                return  # which spares opening a million of them
            yield from _parts(member, (*steps, step), holder)


class Lineage:
    """What one action was given, or what it gave if it did not fail, and all that led to that.

    With `alone`, no edge is followed.

    Attributes:
        ends: The values that the walk starts from.
        values: Those and all that are upstream of them, each after its sources.
        doubts: Where the walk had to guess which step a value came from, once for each task.
    """

    def __init__(
        self, target: Action, counterparts: Mapping[Action, Action], *, alone: bool = False
    ) -> None:
        self.target, self.counterparts = target, counterparts
        self.catalogue = Catalogue()
        self.doubts: dict[tuple[str, Steps], str] = {}
        self._tree = target._tree
        self._given: dict[Action, list[Value]] = {}
        self._gathered: dict[Value, list[Value]] = {}
        self._calls_in = functools.cache(self._calls)
        if alone:
            side = "outputs" if target.status == "succeeded" else "inputs"
            self.ends = self.values = self.catalogue.at(target, (side,))
        else:
            self._walk()

    def _walk(self) -> None:
        target = self.target
        self._fetch_ahead()
        if target.status == "succeeded":
            self.ends = self._made_by(target) or self._left_over(target) or self._given_to(target)
        else:
            self.ends = [*self._given_to(target), *self._left_over(target)]
        pending, seen = collections.deque(self.ends), set(self.ends)
        while pending:  # breadth first, so that a value's first consumer is on its shortest way
            value = pending.popleft()
            value.sources = self._sources_of(value)
            for source in value.sources:
                source.consumers.append(value)
                if source not in seen:
                    seen.add(source)
                    pending.append(source)
        self.values = upstream_of(self.ends)

    def twin(self, value: Value, *, even_opaque: bool = False) -> Value | None:
        """The baseline's value in the same place."""
        other = self.counterparts.get(value.action)
        for twin in self.catalogue.at(other, value.steps)[:1] if other else ():
            if even_opaque or not twin.is_opaque:
                return twin
        return None

    def peers(self, value: Value) -> list[Value]:
        """A few with much the same columns, from other calls of its task or from its own list."""
        action, steps = value.action, value.steps
        calls = self._calls_in(action.parent or self._tree.root).get(_callee(action), [])
        places = [(call, steps) for call in calls[:_PEERS]]
        if isinstance(steps[-1], int):
            places += [(action, (*steps[:-1], index)) for index in range(_PEERS)]
        found = (peer for place in places for peer in self.catalogue.at(*place)[:1])
        return [peer for peer in found if peer is not value and _overlap(peer.data, value.data)]

    def route(self, value: Value) -> list[Action]:
        """The actions on a shortest way from a value to the target."""
        route = [value.action]
        while value not in self.ends:
            route.append((value := value.consumers[0]).action)
        return list(dict.fromkeys([*route, self.target]))

    def _sources_of(self, value: Value) -> list[Value]:
        action = value.action
        if not value.is_made:
            return self._gathered.get(value) or self._guessed_sources(value)
        handed_on = [
            each
            for child in self._children(action)
            for each in self._made_by(child)
            if _are_alike(value.data, each.data)
        ]
        unused = [each for each in handed_on if not _is_used(each.action)]
        return unused or handed_on or [*self._given_to(action), *self._left_over(action)]

    def _given_to(self, action: Action) -> list[Value]:
        if action not in self._given:
            values: list[Value] = []
            with self.catalogue.noting(action, ("inputs",)):
                edges = self._tree.graph.edges(action.name)
                for name, literal in (action.inputs or {}).items():
                    into = [edge for edge in edges if edge.place[0] == name]
                    values += self._traced(action, (name,), literal, into)
            self._given[action] = list(dict.fromkeys(values))
        return self._given[action]

    def _traced(self, taker: Action, place: Steps, node: Subtree, edges: list[Edge]) -> list[Value]:
        """`edges` lead to this place in the inputs, or to its members."""
        if not edges:
            return self.catalogue.at(taker, ("inputs", *place))
        if whole := [edge for edge in edges if edge.place == place]:
            whole = [edge for edge in whole if edge.path[-1:] == place[-1:]] or whole
            made = [(self._tree.by_name[edge.producer], edge.path) for edge in whole]
            earlier = {each for maker, _ in made for each in maker.upstream}
            rivals = {maker.task or maker.name: maker for maker, _ in made if maker not in earlier}
            if len(rivals) > 1:
                self._doubt(taker, place, rivals.values())
            return [value for maker, path in made for value in self._made_by(maker, path)]
        if _are_list_members(edges, place):
            return self._gathering(taker, place, edges)
        by_step = collections.defaultdict(list)
        for edge in edges:
            by_step[edge.place[len(place)]].append(edge)
        # One None stands for all: each would get the same guesses, which may be a whole map.
        members = {_nothing_in(m) or (step,): (step, m) for step, m in open_node(node).members()}
        return [
            value
            for step, member in members.values()
            for value in self._traced(taker, (*place, step), member, by_step[step])
        ]

    def _gathering(self, taker: Action, place: Steps, edges: list[Edge]) -> list[Value]:
        """A list that a parent has cut from other lists, or put together, stays one value."""
        lists = dict.fromkeys((edge.producer, _holder(edge.path)) for edge in edges)
        made = [v for name, path in lists for v in self._made_by(self._tree.by_name[name], path)]
        values = self.catalogue.at(taker, ("inputs", *place))
        self._gathered |= dict.fromkeys(values[:1], made)
        return values

    def _made_by(self, action: Action, path: Steps = ()) -> list[Value]:
        """A map's outputs are its elements'."""
        if action.children and (action.kind == "map" or isinstance(action, Group)):
            return [value for each in action.children for value in self._made_by(each, path[:1])]
        return self.catalogue.at(action, ("outputs", *path))

    def _guessed_sources(self, value: Value) -> list[Value]:
        """For an input that has no edge, where values pass through a parent's own code.

        The parent may have cut, stacked or merged tables. And 0 or None, which an empty one turns
        into, are too common to make an edge.
        """
        taker, data = value.action, value.data
        parent = taker.parent or self._tree.root
        is_declared = taker._record.input_bindings is not None or parent.kind == "map"
        if taker is parent or is_declared or value.is_opaque:
            return []
        if not data.rows or _nothing_in(value.node):
            found = [v for v in self._made_before(taker, parent) if _are_alike(data, v.data)]
        elif data.kind in ("table", "array") or data.rows > _LONG_LIST:
            given = [each for each in self._given_to(parent) if _overlap(data, each.data)]
            if parent is self._tree.root and any(_has_shape_of(data, v.data) for v in given):
                return []  # the run's own input, which never has an edge
            found = self._closest(value, [*given, *self._made_before(taker, parent)])
        else:
            return []
        if found:
            self._doubt(taker, value.steps[1:], (each.action for each in found))
        return found

    def _made_before(self, taker: Action, parent: Action) -> list[Value]:
        """By its siblings. Which of many calls fed which of many others cannot be guessed."""
        calls = self._calls_in(parent)
        is_one_of_many = len(calls.get(_callee(taker), ())) > _MANY_CALLS
        return [
            value
            for makers in calls.values()
            if not (is_one_of_many and len(makers) > _MANY_CALLS)
            for maker in makers
            if self._tree.graph.may_feed(maker.name, taker.name)
            for value in self._made_by(maker)
        ]

    def _closest(self, value: Value, candidates: Sequence[Value]) -> list[Value]:
        """Those with most of its columns, then those with most of the columns that are left."""
        candidates = [each for each in candidates if _overlap(value.data, each.data)]
        wanted, found = set(value.data.types), list[Value]()
        while candidates:
            counts = [len(wanted.intersection(each.data.types)) for each in candidates]
            if not (most := max(counts)):
                break
            best = [each for each, count in zip(candidates, counts, strict=True) if count == most]
            found += self._latest(value, best)
            wanted.difference_update(best[-1].data.types)
        return found

    def _latest(self, value: Value, versions: list[Value]) -> list[Value]:
        """A step that takes such a table and returns one replaces those that came before it.

        If they have more of the value's cells, that step was a side branch instead.
        """
        while last := next(filter(self._is_reworked, reversed(versions)), None):
            older = [each for each in versions if self._precedes(each.action, last.action)]
            newer = [each for each in versions if not self._precedes(each.action, last.action)]
            share = value.share_among(newer) if older else 1
            if share == 1 or share >= value.share_among(older[-_MANY_CALLS:]):
                return newer
            versions = older
        return versions

    def _is_reworked(self, value: Value) -> bool:
        inputs = self.catalogue.at(value.action, ("inputs",)) if value.is_made else ()
        return any(_overlap(value.data, each.data) for each in inputs)

    def _precedes(self, action: Action, other: Action) -> bool:
        is_earlier = action is other.parent or self._tree.graph.may_feed(action.name, other.name)
        return is_earlier and _callee(action) != _callee(other)

    def _doubt(self, taker: Action, place: Steps, makers: Iterable[Action]) -> None:
        names = listed(list(dict.fromkeys(map(label_of, makers))), "or")
        said = f"The input `{format_path(place)}` of {label_of(taker)} seems to come from {names}."
        self.doubts.setdefault((_callee(taker), place), said)

    def _children(self, action: Action) -> list[Action]:
        if action is self._tree.root and not action.children:  # a bucket does not know parents
            return [top for top in self._tree.tops if top is not action]
        return [] if action.kind == "map" else action.children

    def _calls(self, parent: Action) -> dict[str, list[Action]]:
        calls = collections.defaultdict(list)
        for child in parent.children or self._children(parent):
            calls[_callee(child)].append(child)
        return calls

    def _left_over(self, parent: Action) -> list[Value]:
        """The outputs of its children that no other action took, and so only it can have."""
        unused = (child for child in self._children(parent) if not _is_used(child))
        return [value for child in unused for value in self._made_by(child)]

    def _fetch_ahead(self) -> None:
        def fetch(action: Action) -> None:
            with contextlib.suppress(FlyteNbError):  # noted when it is wanted
                _ = action.inputs, action.outputs

        actions, pending = {self.target}, [self.target]
        while pending:
            action = pending.pop()
            new = {*action.upstream, *action.children, *self._children(action)} - actions
            actions |= new
            pending += new
        others = filter(None, map(self.counterparts.get, actions))
        concurrently(fetch, [*actions, *others], at_once=frames.READS_AT_ONCE)


def _is_used(action: Action) -> bool:
    whole = action.parent if action.parent and action.parent.kind == "map" else action
    return bool(action.downstream or whole.downstream)


def _nothing_in(node: Subtree) -> str | None:
    """The text of a None or a zero."""
    content = open_node(node)
    return (
        repr(content)
        if content is None or (type(content) in (int, float) and not content)
        else None
    )


def _callee(action: Action) -> str:
    """What the calls of one task share. A bucket has no tasks' names."""
    return action.task or ("element" if action.kind == "element" else action.name)


def _are_list_members(edges: Sequence[Edge], place: Steps) -> bool:
    """Whether they lead to a list's plain members, and some of them from another list."""
    return all(
        edge.basis == "equal value" and _holder(edge.place) == place for edge in edges
    ) and any(_holder(edge.path) != edge.path for edge in edges)


def _holder(steps: Steps) -> Steps:
    """The list, if this is a member of one."""
    return steps[:-1] if steps and isinstance(steps[-1], int) else steps


def _overlap(data: Data, other: Data) -> bool:
    """Whether one could have been cut from the other."""
    shared = len(data.types.keys() & other.types.keys())
    is_comparable = data.kind == other.kind and data.row_shape == other.row_shape
    return is_comparable and 2 * shared > min(len(data.types), len(other.types))


def _has_shape_of(data: Data, other: Data) -> bool:
    return data.rows == other.rows and data.types.keys() == other.types.keys()


def _are_alike(data: Data, other: Data) -> bool:
    """Whether one could be the other, handed on."""
    if data.kind != other.kind or data.kind == "opaque":
        return False
    if data.kind == "record":
        cells, others = ({*map(repr, each.cells.values())} for each in (data, other))
        return bool(cells) and cells <= others
    if data.kind == "table":
        shared = len(data.types.keys() & other.types.keys())
        return 2 * shared > max(len(data.types), len(other.types))
    return data.rows == other.rows and data.types.keys() <= other.types.keys()


def label_of(action: Action) -> str:
    """Its task, and its own name too if others have that task."""
    task = short_task(action)
    has_namesakes = action._tree.task_counts[action.task] > 1 and action.kind != "map"
    return f"`{task}` ({action.name})" if task and has_namesakes else f"`{task or action.name}`"
