"""Bounded concurrency for blocking work, and stopping it."""

import contextvars
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from flyte_nb.errors import InvalidArgumentError

T = TypeVar("T")
R = TypeVar("R")

_stops: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar(
    "stops", default=()
)
_spare_threads: contextvars.ContextVar[threading.Semaphore | None] = contextvars.ContextVar(
    "spare_threads", default=None
)


class Stopped(BaseException):
    """Unwinds a thread whose result nobody waits for any more."""


def checkpoint() -> None:
    """Call between chunks of long work, so that an interrupt reaches every thread."""
    if any(stop.is_set() for stop in _stops.get()):
        raise Stopped


@contextmanager
def bound(variable: contextvars.ContextVar[T], value: T) -> Iterator[T]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


@contextmanager
def stoppable() -> Iterator[threading.Event]:
    """Threads started inside stop at their next checkpoint once the block is left."""
    stop = threading.Event()
    with bound(_stops, (*_stops.get(), stop)):
        try:
            yield stop
        finally:
            stop.set()


def start_thread(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
    thread.start()
    return thread


def concurrently(function: Callable[[T], R], items: Sequence[T], *, at_once: int = 10) -> list[R]:
    """Map over items, with at most so many calls at once, nested ones included.

    The user's ``_F_TE_MAX_COROS`` wins over `at_once`.
    The caller works too and helpers join only if the bound allows, so nesting cannot deadlock.
    """
    if len(items) < 2:
        return [function(item) for item in items]
    spare = _spare_threads.get() or threading.Semaphore(_concurrency(at_once) - 1)
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    pending = iter(range(len(items)))

    def drain() -> None:
        try:
            for index in pending:
                checkpoint()
                results[index] = function(items[index])
        except BaseException as failure:
            failures.append(failure)
            stop.set()

    def help_out() -> None:
        drain()
        spare.release()

    with bound(_spare_threads, spare), stoppable() as stop:
        helpers: list[threading.Thread] = []
        while len(helpers) < len(items) - 1 and spare.acquire(blocking=False):
            helpers.append(start_thread(help_out))
        drain()
        for helper in helpers:
            helper.join()
    if failures:
        interrupts = (failure for failure in failures if isinstance(failure, KeyboardInterrupt))
        raise next(interrupts, failures[0])
    return results


def _concurrency(default: int) -> int:
    setting = os.environ.get("_F_TE_MAX_COROS", str(default))
    if not setting.isdecimal() or int(setting) < 1:
        raise InvalidArgumentError(f"_F_TE_MAX_COROS must be a positive integer, not {setting!r}")
    return int(setting)
