"""One attempt of one task while it runs, as the SDKs' hooks report it to every recording.

Nothing here raises: whatever befalls a recording, the run goes on as it would have.
"""

import ast
import collections
import contextlib
import contextvars
import functools
import itertools
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, Unpack

from flyte_nb.runs.recording.journal import Journal, now
from flyte_nb.runs.sources.flyte2_failures import is_passed_on
from flyte_nb.runs.sources.saved import AttemptFacts, IndexEntry
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import ErrorDocument

_FROM_CACHE = "Its outputs came from the local cache: it did not run, and nor did what it calls."
_MACHINERY = {"flyte", "flytekit", "asyncio", "concurrent", "threading", "contextlib"}
# flytekit puts this before an exception's own text, once for each task that it passes through.
_PREAMBLE = re.compile(r"Error encountered while executing '[^'\n]*':\n +")
_QUOTED_PREAMBLE = re.compile(r"['\"]Error encountered while executing ")
_USER = 1
_LOG_CHARACTERS = 2**23

journals: list[Journal] = []
running: contextvars.ContextVar["Span | None"] = contextvars.ContextVar("span", default=None)
_numbers = itertools.count()


class Span:
    def __init__(
        self,
        label: str,
        parent: "Span | None",
        retried: "Span | None" = None,
        **facts: Unpack[AttemptFacts],
    ) -> None:
        self.number = next(_numbers)
        self.parent = parent
        self.kind = facts.get("kind")
        self.is_over = self.is_reused = False
        self._journals = list(journals)
        self._failures: dict[Span, str] = {}  # its failed children, and their messages
        self._printed = collections.deque[str]()
        self._printed_length = 0
        entry = IndexEntry(parent=parent.number if parent else None, started=now())
        entry.update(facts)  # type: ignore[typeddict-item]
        earlier = retried.number if retried else None
        self._tell(lambda journal: journal.begin(self.number, entry, label, earlier))

    def add(self, **facts: Unpack[AttemptFacts]) -> None:
        self._tell(lambda journal: journal.add(self.number, facts))

    def note(self, note: str) -> None:
        self._tell(lambda journal: journal.note(self.number, [note]))

    def mark_reused(self, note: str = _FROM_CACHE) -> None:
        self.is_reused = True
        self.add(reused=True)
        self.note(note)

    def print(self, text: str) -> None:
        self._printed.append(text)
        self._printed_length += len(text)
        if self._printed_length > _LOG_CHARACTERS:
            end = "".join(self._printed)[-_LOG_CHARACTERS // 2 :]
            self._printed = collections.deque(["[The start of this log is left out.]\n", end])
            self._printed_length = len(end)

    def keep(self, part: str, capture: Callable[[], Document | bytes | None]) -> None:
        """Store its inputs, outputs, error, report or logs, or else say why not."""
        if not self._journals:
            return
        try:
            value = capture()
        except Exception as error:
            self.note(f"Its {part} could not be recorded: {type(error).__name__}: {error}"[:500])
            return
        if value is not None:
            self._tell(lambda journal: journal.put(self.number, part, value))

    def succeed(self) -> None:
        self._end(status="succeeded")

    def fail(self, error: BaseException, code: str | None = None) -> None:
        if isinstance(error, Exception | SystemExit):
            self.keep("error", lambda: self._account_for(error, code))
            self._end(status="failed")
        else:
            self._end(phase="interrupted")

    def _end(self, **facts: Unpack[AttemptFacts]) -> None:
        self.is_over = True
        self.keep("logs", lambda: "".join(self._printed).encode(errors="replace") or None)
        self._printed.clear()
        facts["ended"] = now()
        self.add(**facts)

    def _account_for(self, error: BaseException, code: str | None) -> Document:
        """Also settles which of its children's failures this one comes from."""
        for child, message in list(self._failures.items()):
            if not is_passed_on(message, error_text(error)):
                child.add(caught=True)
        if self.parent:
            self.parent._failures[self] = error_text(error)
        document = ErrorDocument()
        document.error.code = code or type(error).__name__
        document.error.message = _traceback(error)
        document.error.origin = _USER  # type: ignore[assignment]
        return Document(error=document)

    def _tell(self, write: Callable[[Journal], Any]) -> None:
        for journal in self._journals:
            try:
                write(journal)
            except Exception as error:
                journal.first_failure = journal.first_failure or error


@contextlib.contextmanager
def capturing_output() -> Iterator[None]:
    """What is printed also goes to the running span. Loggers hold the streams, so those stay."""

    def tee(write: Callable[[str], int], text: str) -> int:
        if (span := running.get()) and isinstance(text, str) and not span.is_over:
            span.print(text)
        return write(text)

    with contextlib.ExitStack() as stack:
        for stream in {sys.stdout, sys.stderr}:
            with contextlib.suppress(AttributeError):  # then its output is not kept
                write = stream.write
                stream.write = functools.partial(tee, write)  # type: ignore[method-assign]
                stack.callback(setattr, stream, "write", write)
        yield


def error_text(error: BaseException) -> str:
    """Its own message, without what flytekit puts before it."""
    text = str(error)
    while isinstance(error, KeyError) and _QUOTED_PREAMBLE.match(text):  # its text is a repr
        text = _PREAMBLE.sub("", ast.literal_eval(text), count=1)
    return _PREAMBLE.sub("", text)


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _traceback(error: BaseException) -> str:
    """With the user's frames only, unless there are none."""
    report = traceback.TracebackException.from_exception(error)
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    packages = (str(frame.f_globals.get("__name__")).partition(".")[0] for frame in frames)
    foreign = [pair for pair in zip(report.stack, packages, strict=False) if pair[1] != "flyte_nb"]
    own = [pair for pair in foreign if pair[1] not in _MACHINERY]
    report.stack[:] = [frame for frame, _ in own or foreign]
    text = "".join(report.format())
    for link in _chain(error):
        text = text.replace(str(link), error_text(link))
    return _PREAMBLE.sub("", text).encode(errors="replace").decode()
