"""What a source knows of a run, as frozen records. A `Run` is built from them."""

import datetime as dt
import threading
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, Protocol, TypeVar

from flyte_nb.errors import FlyteNbError, NotFetchedError
from flyte_nb.handles.file import File
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Steps
from flyte_nb.storage.access import Reach
from flyte_nb.wire.pb import ErrorDocument

T = TypeVar("T", covariant=True)

Status = typing.Literal["succeeded", "failed", "unfinished"]
Kind = typing.Literal["task", "map", "element", "workflow", "dynamic", "branch", "gate", "trace"]
PARTS: typing.Final = ("inputs", "outputs", "error", "report", "logs")
_KEPT_BYTES = 16 * 1024


@dataclass(frozen=True)
class Incomplete(Generic[T]):
    """As much of a part as could be read, and a note of what is missing."""

    value: T | None
    note: str


class Lazy(Generic[T]):
    """A part that is read when it is first wanted, once for all threads."""

    __slots__ = ("__weakref__", "_lock", "_read", "note", "value")

    def __init__(self, read: Callable[[], T | Incomplete[T] | None]) -> None:
        self._read: Callable[[], T | Incomplete[T] | None] | None = read
        self._lock = threading.Lock()
        self.value: T | None = None
        self.note: str | None = None  # why it, or some of it, could not be read

    @property
    def is_read(self) -> bool:
        return self._read is None

    def get(self, keep: Callable[[T], bool] = lambda _: True) -> T | None:
        """A value that is not to be kept is read again when it is next wanted."""
        with self._lock:
            if self._read is not None:
                try:
                    found = self._read()
                except FlyteNbError as error:
                    self.note = self.note if isinstance(error, NotFetchedError) else str(error)
                    raise
                value, self.note = (
                    (found.value, found.note) if isinstance(found, Incomplete) else (found, None)
                )
                if value is not None and not keep(value):
                    return value
                self.value, self._read = value, None
        return self.value


def value_of(part: Lazy[T] | None) -> T | None:
    return part.get() if part else None


def in_passing(part: Lazy[T] | None) -> T | None:
    """For a pass over a whole run, in which thousands of actions may each store one large value."""
    return part.get(keep=_is_small) if part else None


def _is_small(value: object) -> bool:
    """An element's slice only refers to its map's inputs."""
    return type(value) is not Literals or value._document.message.ByteSize() <= _KEPT_BYTES


class Binding(NamedTuple):
    """A workflow declares that a value, or the part of it at `place`, is another node's output."""

    place: Steps
    node: str | None  # its id within the workflow; None for the workflow's own inputs
    path: Steps


# By the name of the input or output. A constant has none.
Bindings = Mapping[str, Sequence[Binding]]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ActionRecord:
    """One attempt of one action. What the source cannot know is None."""

    name: str
    status: Status
    task: str | None = None
    kind: Kind | None = None
    phase: str | None = None
    started: dt.datetime | None = None
    ended: dt.datetime | None = None
    # Without times: when its inputs and its result were stored, in seconds.
    stored: tuple[float | None, float | None] = (None, None)
    reused: bool = False
    caught: bool = False  # its parent is known to have gone on after its failure
    index: int | None = None  # among the elements of a Flyte 1 map
    group: str | None = None  # Flyte 2 has no action for a map: its elements share a group
    source_digest: str | None = None
    notes: Sequence[str] = ()
    inputs: Lazy[Literals] | None = None
    outputs: Lazy[Literals] | None = None
    error: Lazy[ErrorDocument] | None = None
    report: Lazy[File] | None = None
    logs: Lazy[File] | None = None
    input_bindings: Bindings | None = None
    output_bindings: Bindings | None = None  # a workflow's, to its children
    children: Sequence["ActionRecord"] = ()
    attempt_count: int | None = 1  # None if only `earlier_attempts` tells
    earlier_attempts: Lazy[Sequence["ActionRecord"]] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class RunRecord:
    name: str
    # The run as a whole. In Flyte 2 that is its root action, which is also one of `actions`.
    root: ActionRecord
    actions: Sequence[ActionRecord]  # those with no known parent
    reach: Reach
    location: str | None = None  # where `open_run` finds it again
    has_hashed_names: bool = False
    likely_causes: Sequence[str] = ()  # among unrelated failures, the likeliest first
    is_partial: bool = False  # some of it could not be listed
    notes: Sequence[str] = ()
    versions: Mapping[str, str] = field(default_factory=dict)


class RunSource(Protocol):
    """One place that holds a run: a folder, a control plane or a recording."""

    def read(self) -> RunRecord:
        """Lists the actions and their statuses. Literals, errors and logs are left for later."""


class ListedRun(NamedTuple):
    """What a listing says of a run that has not been opened."""

    name: str  # a path, where runs lie in folders
    source: Callable[[], RunSource]
    started: dt.datetime | None
    status: Status | None = None
    workflow: str | None = None
    ended: dt.datetime | None = None
