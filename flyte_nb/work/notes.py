"""Warnings gathered during a conversion and raised once, with their places, when it ends."""

import contextvars
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from flyte_nb.errors import LossyConversionWarning, PickleFallbackWarning, warn_caller
from flyte_nb.exact.values import locate
from flyte_nb.paths import Step, format_path
from flyte_nb.work.threads import bound

Tell = Callable[[str, type[Warning]], None]

_CAUSES_TO_NAME = 10


class Note(NamedTuple):
    category: type[Warning]
    cause: str


# Each distinct note, with the objects it was made about.
_notes: contextvars.ContextVar[dict[Note, list[object]] | None] = contextvars.ContextVar(
    "notes", default=None
)


def note_loss(subject: object, cause: str) -> None:
    _add(Note(LossyConversionWarning, cause), subject)


def note_pickle(subject: object, cause: str) -> None:
    _add(Note(PickleFallbackWarning, cause), subject)


def _add(note: Note, subject: object) -> None:
    notes = _notes.get()
    if notes is None:
        warn_caller(note.cause, note.category)
    else:
        notes.setdefault(note, []).append(subject)


@contextmanager
def gathering(value: object, place: Sequence[Step], tell: Tell = warn_caller) -> Iterator[None]:
    """Tells once per category on success. Places are looked up only now, sparing the hot loops."""
    if _notes.get() is not None:
        yield
        return
    notes: dict[Note, list[object]] = {}
    with bound(_notes, notes):
        yield
    for category in (PickleFallbackWarning, LossyConversionWarning):
        causes = [(n.cause, subjects) for n, subjects in notes.items() if n.category is category]
        lines = [
            f"{format_path([*place, *locate(subjects[0], value)])}"
            f"{f' (and {len(subjects) - 1:,} more)' * (len(subjects) > 1)}: {cause}"
            for cause, subjects in causes[:_CAUSES_TO_NAME]
        ]
        if len(causes) > _CAUSES_TO_NAME:
            lines.append(f"and {len(causes) - _CAUSES_TO_NAME:,} more causes")
        if lines:
            tell("\n".join(lines), category)
