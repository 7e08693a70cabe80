"""The edges between actions: which output each input is.

Flyte 1 declares them. Elsewhere they are inferred, from the same data or from an equal value in
the outputs of an action that ended earlier.
"""

import collections
import contextlib
import functools
import graphlib
import itertools
import re
import typing
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Steps
from flyte_nb.runs import frames
from flyte_nb.runs.fingerprints import DataIndex, Fingerprint, fingerprint
from flyte_nb.runs.maps import ElementInputs
from flyte_nb.runs.records import ActionRecord, Binding, Lazy, RunRecord, value_of
from flyte_nb.storage import access
from flyte_nb.tree.relocation import references_in

Basis = typing.Literal["declared", "same data", "equal value"]
# A view reads only the likeliest producers, and only values and data that are small.
_GLANCED_ACTIONS = 30
_GLANCED_BYTES = 2**18
# Flyte 1's nodes are already in order, and a store's clock may be coarse.
_SLACK_SECONDS = 2
_REPEATS = 16
T = typing.TypeVar("T")


class Edge(NamedTuple):
    """The consumer's input at `place` is the producer's output at `path`."""

    place: Steps
    producer: str
    path: Steps
    basis: Basis


class Sketch(NamedTuple):
    """The edges for a picture, by their consumer, and how far they were looked for."""

    edges: dict[str, list[Edge]]
    extent: typing.Literal["declared", "inferred", "glanced", "unread"]
    has_gaps: bool = False  # something that inferring them needs could not be read


class _OutputPlace(NamedTuple):
    action: ActionRecord | None  # None for the run's own inputs
    path: Steps


class Graph:
    """Actions are called by their names. Nothing is read until an edge is asked for."""

    def __init__(self, run: RunRecord) -> None:
        self._run = run
        self._parents: dict[ActionRecord, ActionRecord | None] = {}
        pending: list[tuple[ActionRecord, ActionRecord | None]]
        pending = [(top, None) for top in reversed(run.actions)]
        while pending:
            action, parent = pending.pop()
            self._parents[action] = parent
            pending += [(child, action) for child in reversed(action.children)]
        self._by_name = {action.name: action for action in self._parents}
        self._position = {name: place for place, name in enumerate(self._by_name)}
        self._edges = Lazy(self._derive)
        self._consumers = Lazy(self._invert)

    def edges(self, name: str) -> list[Edge]:
        return (self._edges.get() or {}).get(name, [])

    def upstream(self, name: str) -> list[str]:
        return sorted({edge.producer for edge in self.edges(name)}, key=self._position.__getitem__)

    def downstream(self, name: str) -> list[str]:
        return (self._consumers.get() or {}).get(name, [])

    def origin(self, name: str, place: Steps) -> Edge | None:
        found = [self._deepest(edge) for edge in _at(self.edges(name), place)]
        if len({edge.producer for edge in found}) != 1:
            return None
        # One action may have the value twice, as when two fields are NaN.
        found = [edge for edge in found if edge.path[-1:] == place[-1:]] or found
        levels = zip(*(edge.path for edge in found), strict=False)
        path = tuple(step for step, *_ in itertools.takewhile(lambda s: len(set(s)) == 1, levels))
        return found[0]._replace(path=path) if path else None

    def may_feed(self, producer: str, consumer: str) -> bool:
        """Whether one ended in time for the other to have taken its outputs."""
        return self._may_feed(self._by_name[producer], self._by_name[consumer])

    def glance(self, name: str) -> list[Edge]:
        """The edges into one action that are cheap to find, for a view."""
        if self._edges.is_read:
            return self.edges(name)
        if (consumer := self._by_name.get(name)) is None:
            return []
        with access.restricted_by_default(self._run.reach):
            return _Derivation(self, self._likely_producers(consumer), _GLANCED_BYTES).into(
                consumer
            )

    def sketch(self, focus: str | None, *, whole: bool = False) -> Sketch:
        """Declared edges cost no reading. In a large run, only those into `focus` are inferred."""
        actions = [a for a in self._parents if a.index is None and a is not self._run.root]
        producers = list(filter(self._makes_values, actions))
        inferred = list(filter(self._is_undeclared, actions)) if producers else []
        with access.restricted_by_default(self._run.reach):
            if whole or self._edges.is_read:
                sketch = Sketch(self._edges.get() or {}, "inferred")
            elif inferred and len(actions) > _GLANCED_ACTIONS:
                bound = [action for action in actions if action.input_bindings]
                edges = _Derivation(self, [], None).into_all(bound) if bound else {}
                return Sketch(edges | ({focus: self.glance(focus)} if focus else {}), "unread")
            else:
                wanted = [*actions, *([self._by_name[focus]] if focus in self._by_name else [])]
                edges = _Derivation(self, producers, _GLANCED_BYTES).into_all(wanted)
                sketch = Sketch(self._without_cycles(edges), "glanced")
        if not inferred:
            return sketch._replace(extent="declared")
        parts = [*(action.inputs for action in inferred), *(a.outputs for a in producers)]
        return sketch._replace(has_gaps=any(p and (p.note or not p.is_read) for p in parts))

    def _is_undeclared(self, action: ActionRecord) -> bool:
        """To a dynamic task's workflow, the values that it hands down are constants."""
        parent = self._parents[action]
        return action.input_bindings is None or bool(parent and parent.kind == "dynamic")

    def _derive(self) -> dict[str, list[Edge]]:
        with access.restricted_by_default(self._run.reach):
            derivation = _Derivation(self, list(filter(self._makes_values, self._parents)), None)
            return self._without_cycles(derivation.into_all())

    def _without_cycles(self, edges: dict[str, list[Edge]]) -> dict[str, list[Edge]]:
        """Equal times allow an edge in either direction. The one against the run's order goes."""
        while True:
            upstream = {name: {edge.producer for edge in into} for name, into in edges.items()}
            try:
                graphlib.TopologicalSorter(upstream).prepare()
                return edges
            except graphlib.CycleError as error:
                for producer, consumer in itertools.pairwise(error.args[1]):
                    if (first := self._position[producer]) >= self._position[consumer]:
                        edges[consumer] = [
                            edge
                            for edge in edges[consumer]
                            if self._position[edge.producer] < first
                        ]

    def _invert(self) -> dict[str, list[str]]:
        consumers = collections.defaultdict(list)
        for name in self._by_name:
            for producer in self.upstream(name):
                consumers[producer].append(name)
        return consumers

    def _makes_values(self, action: ActionRecord) -> bool:
        """A map's outputs stand for those of its elements."""
        return action.outputs is not None and action.index is None and action is not self._run.root

    def _likely_producers(self, consumer: ActionRecord) -> list[ActionRecord]:
        """Those whose names are in its URIs, as Flyte puts them there; then the nearest."""
        words: list[str] = []
        with contextlib.suppress(FlyteNbError):
            for literal in _read(consumer.inputs).values():
                words += (w for r, _ in references_in(literal) for w in re.split("[/-]", r.uri))
        actions, place = list(self._parents), self._position[consumer.name]
        named = (self._by_name[word] for word in words if word in self._by_name)
        ordered = dict.fromkeys([*named, *reversed(actions[:place]), *actions[place + 1 :]])
        possible = (a for a in ordered if self._makes_values(a) and self._may_feed(a, consumer))
        return list(itertools.islice(possible, _GLANCED_ACTIONS))

    def _may_feed(self, producer: ActionRecord, consumer: ActionRecord) -> bool:
        if producer in self._lineage(consumer) or consumer in self._lineage(producer):
            return False
        ended = producer.ended.timestamp() if producer.ended else producer.stored[1]
        started = consumer.started.timestamp() if consumer.started else consumer.stored[0]
        if self._run.has_hashed_names:
            if ended is None or started is None:
                return True
            # Both the control plane and S3 cut a start to the second.
            return ended < started + 1 if started.is_integer() else ended <= started
        is_late = ended is not None and started is not None and ended > started + _SLACK_SECONDS
        return not is_late and self._position[producer.name] < self._position[consumer.name]

    def _lineage(self, action: ActionRecord | None) -> Iterator[ActionRecord]:
        while action is not None:
            yield action
            action = self._parents[action]

    def _workflow_of(self, action: ActionRecord) -> ActionRecord | None:
        """The nodes in a branch belong to the workflow around it."""
        above = self._lineage(self._parents[action])
        return next((each for each in above if each.kind != "branch"), None)

    def _node(self, workflow: ActionRecord | None, node: str) -> ActionRecord | None:
        return self._by_name.get(f"{workflow.name}/{node}" if workflow else node)

    def _makers(self, edge: Edge) -> list[Edge]:
        """A workflow, a branch or a map only hands on what was made beneath it."""
        producer, path = self._by_name[edge.producer], edge.path
        beneath: list[Edge] = []
        if producer.kind == "branch":
            taken = (child for child in producer.children if child.status == "succeeded")
            beneath = [edge._replace(producer=child.name) for child in taken]
        elif path[1:] and (element := self._by_name.get(f"{producer.name}[{path[1]}]")):
            beneath = [edge._replace(producer=element.name, path=(path[0], *path[2:]))]
        elif producer.output_bindings:
            declared = [
                Edge((name, *binding.place), child.name, binding.path, edge.basis)
                for name, bindings in producer.output_bindings.items()
                for binding in bindings
                if binding.node and (child := self._node(producer, binding.node))
            ]
            beneath = [e._replace(place=edge.place + e.place) for e in _at(declared, path)]
        return [maker for each in beneath for maker in self._makers(each)] or [edge]

    def _deepest(self, edge: Edge) -> Edge:
        makers = self._makers(edge)
        return makers[0] if len(makers) == 1 else edge


def _at(edges: Iterable[Edge], place: Steps) -> list[Edge]:
    """The edges into one part of a value, with their places counted from there."""
    return [
        edge._replace(place=edge.place[len(place) :], path=edge.path + place[len(edge.place) :])
        for edge in edges
        if edge.place[: len(place)] == place[: len(edge.place)]
    ]


def _thinned(same: list[T]) -> list[T]:
    """Of many places with one value, the first and the last. Edges would grow by the square."""
    return [same[0], same[-1]] if len(same) > _REPEATS else same


def _read(part: Lazy[Literals] | None) -> Literals | dict[str, typing.Any]:
    """What cannot be read makes no edges. Its action's notes say why."""
    with contextlib.suppress(FlyteNbError):
        return value_of(part) or {}
    return {}


class _Derivation:
    """Finds edges from some producers. `most_bytes` bounds the values and data that it opens."""

    def __init__(
        self, graph: Graph, producers: Sequence[ActionRecord], most_bytes: int | None
    ) -> None:
        self._graph, self._producers, self._most_bytes = graph, producers, most_bytes
        self._found: dict[ActionRecord, Lazy[list[Edge]]] = {}
        self._outputs = Lazy(self._index_outputs)

    def into(self, consumer: ActionRecord) -> list[Edge]:
        found = self._found.setdefault(consumer, Lazy(functools.partial(self._into, consumer)))
        return found.get() or []

    def into_all(self, actions: Sequence[ActionRecord] | None = None) -> dict[str, list[Edge]]:
        actions = list(self._graph._parents) if actions is None else actions
        if any(map(self._needs_inference, actions)):
            self._outputs.get()  # now, while no threads wait for it
        found = concurrently(self.into, actions, at_once=frames.READS_AT_ONCE)
        return {action.name: edges for action, edges in zip(actions, found, strict=True)}

    def _needs_inference(self, action: ActionRecord) -> bool:
        return bool(self._producers) and action.index is None and self._graph._is_undeclared(action)

    def _into(self, consumer: ActionRecord) -> list[Edge]:
        parent = self._graph._parents[consumer]
        if parent and consumer.index is not None:
            edges = self._into_element(consumer, self.into(parent))
        else:
            declared = consumer.input_bindings or {}
            edges = [
                edge
                for name, bindings in declared.items()
                for binding in bindings
                for edge in self._declared(consumer, name, binding)
            ]
            if self._needs_inference(consumer):
                for name, literal in _read(consumer.inputs).items():
                    if not declared.get(name):
                        value = fingerprint(literal, self._most_bytes)
                        edges += self._inferred(consumer, value, (name,))
        return [maker for edge in edges for maker in self._graph._makers(edge)]

    def _into_element(self, element: ActionRecord, of_map: list[Edge]) -> list[Edge]:
        inputs = _read(element.inputs) if of_map else {}
        sliced = inputs.sliced if isinstance(inputs, ElementInputs) else []
        return [
            edge._replace(place=(name, *edge.place))
            for name in inputs
            for edge in _at(of_map, (name, element.index) if name in sliced else (name,))
        ]

    def _declared(self, consumer: ActionRecord, name: str, binding: Binding) -> list[Edge]:
        place, workflow = (name, *binding.place), self._graph._workflow_of(consumer)
        if binding.node is not None:
            producer = self._graph._node(workflow, binding.node)
            return [Edge(place, producer.name, binding.path, "declared")] if producer else []
        handed_down = _at(self.into(workflow), binding.path) if workflow else []
        return [edge._replace(place=place + edge.place) for edge in handed_down]

    def _inferred(self, consumer: ActionRecord, value: Fingerprint, place: Steps) -> list[Edge]:
        """For the whole value, or else for each of its members."""
        if not value.is_distinctive:
            return []
        by_value, data = self._outputs.get() or ({}, DataIndex({}, None))
        places = self._possible(consumer, by_value.get(value.key, ()))
        if value.reference and not places:
            places = self._possible(consumer, data.places_of(value.reference))
        if any(found.action is None for found in places):
            return []  # whoever has it may have it from the run's own inputs
        basis: Basis = "same data" if value.has_data else "equal value"
        if places:
            return [Edge(place, action.name, path, basis) for action, path in places if action]
        edges: list[Edge] = []
        repeated: dict[bytes, list[Edge]] = {}
        for step, member in value.members:
            if member.key in repeated:
                edges += (edge._replace(place=(*place, step)) for edge in repeated[member.key])
                continue
            edges += (found := self._inferred(consumer, member, (*place, step)))
            if not member.members:
                repeated[member.key] = _thinned(found)
        return edges

    def _possible(
        self, consumer: ActionRecord, places: Iterable[_OutputPlace]
    ) -> list[_OutputPlace]:
        graph = self._graph
        found = [p for p in places if p.action is None or graph._may_feed(p.action, consumer)]
        # A value leaves a workflow only in that workflow's outputs.
        passable = {*(place.action for place in found), *graph._lineage(consumer)}
        found = [
            place
            for place in found
            if all(
                above in passable or above.outputs is None for above in graph._lineage(place.action)
            )
        ]
        handing_on = {above for p in found for above in list(graph._lineage(p.action))[1:]}
        return [place for place in found if place.action not in handing_on]

    def _index_outputs(self) -> tuple[dict[bytes, list[_OutputPlace]], DataIndex[_OutputPlace]]:
        def fingerprints(action: ActionRecord | None) -> list[tuple[Fingerprint, _OutputPlace]]:
            literals = _read(action.outputs if action else self._graph._run.root.inputs)
            equal = collections.defaultdict(list)
            for name, literal in literals.items():
                for path, value in fingerprint(literal, self._most_bytes).walk((name,)):
                    equal[value.key].append((value, _OutputPlace(action, path)))
            return [found for same in equal.values() for found in _thinned(same)]

        by_value, by_reference = collections.defaultdict(list), collections.defaultdict(list)
        owners = [None, *self._producers]
        for found in concurrently(fingerprints, owners, at_once=frames.READS_AT_ONCE):
            for value, place in found:
                by_value[value.key].append(place)
                if value.reference:
                    by_reference[value.reference.uri].append((value.reference, place))
        return by_value, DataIndex(by_reference, self._most_bytes)
