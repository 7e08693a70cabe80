"""What the hooks ask of a replay that is under way."""

import contextvars
from collections.abc import Collection
from typing import Any, NamedTuple

from flyte_nb.runs.recording.spans import Span
from flyte_nb.wire.documents import Document


class Answer(NamedTuple):
    """What an earlier run has of a call, which therefore need not run."""

    inputs: Document
    outputs: Document


class Replay:
    """Runs every task as it is called. `resume` has a subclass that answers some from a run."""

    has_answers = False

    def substitute(self, task: Any) -> Any:
        """The task to run in place of one that is called."""
        return task

    def answer(
        self, span: Span, task: Any, inputs: Document, outputs: Collection[str]
    ) -> Answer | None:
        """Marks the span as reused, if it answers. `outputs` are the names that are declared."""
        return None

    def readable(self, document: Document, *, copy: bool) -> Document:
        """With an earlier run's data where the SDK can read it; with `copy`, also change it."""
        return document


replaying: contextvars.ContextVar[Replay | None] = contextvars.ContextVar("replay", default=None)
