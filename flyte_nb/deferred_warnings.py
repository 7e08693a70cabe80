"""Warnings gathered during a conversion and raised once, when it ends.

Like an error, a note gathers its place on the way out: each container puts the step to a member
before the notes that were made while it converted that member.
"""

import contextvars
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from flyte_nb.concurrency.threads import bound
from flyte_nb.errors import LossyConversionWarning, PickleFallbackWarning, warn_caller
from flyte_nb.paths import Step, format_path

Tell = Callable[[str, type[Warning]], None]

_CAUSES_TO_NAME = 10


class Note(NamedTuple):
    category: type[Warning]
    cause: str
    path: list[Step]


_notes: contextvars.ContextVar[list[Note] | None] = contextvars.ContextVar("notes", default=None)
# The notes so far, or None if nothing is being written.
so_far = _notes.get


def note_loss(cause: str, *, at: Sequence[Step] = ()) -> None:
    _add(Note(LossyConversionWarning, cause, list(at)))


def note_pickle(cause: str) -> None:
    _add(Note(PickleFallbackWarning, cause, []))


def _add(note: Note) -> None:
    notes = so_far()
    if notes is None:
        warn_caller(note.cause, note.category)
    else:
        notes.append(note)


def place(notes: list[Note], start: int, *steps: Step) -> int:
    """The notes from `start` on were made at these steps. Returns where the next will stand."""
    for note in notes[start:]:
        note.path[:0] = steps
    return len(notes)


@contextmanager
def apart(notes: list[Note], *steps: Step) -> Iterator[None]:
    """Notes from inside go into this list, at these steps. Each thread needs its own."""
    with bound(_notes, notes):
        yield
    place(notes, 0, *steps)


@contextmanager
def gathering(where: Sequence[Step], *, tell: Tell = warn_caller) -> Iterator[None]:
    """Tells once per category, on success."""
    outer = so_far()
    notes: list[Note] = []
    with bound(_notes, notes):
        yield
    if outer is not None:  # a transformer has called the engine again
        outer.extend(notes)
        return
    for category in (PickleFallbackWarning, LossyConversionWarning) if notes else ():
        if lines := _lines([note for note in notes if note.category is category], where):
            tell("\n".join(lines), category)


def _lines(notes: list[Note], where: Sequence[Step]) -> list[str]:
    by_cause: dict[str, list[Note]] = {}
    for note in notes:
        by_cause.setdefault(note.cause, []).append(note)
    lines = [
        f"{format_path([*where, *first.path])}"
        f"{f' (and {len(others):,} more)' if others else ''}: {first.cause}"
        for first, *others in list(by_cause.values())[:_CAUSES_TO_NAME]
    ]
    if len(by_cause) > _CAUSES_TO_NAME:
        lines.append(f"and {len(by_cause) - _CAUSES_TO_NAME:,} more causes")
    return lines
