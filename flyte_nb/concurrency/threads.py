"""Blocking work in threads: starting it, waiting for it, bounding it and stopping it."""

import contextvars
import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from flyte_nb.errors import InvalidArgumentError

T = TypeVar("T")
R = TypeVar("R")

_POLL_SECONDS = 0.1


class _Job(NamedTuple):
    """What a thread inherits from the one that started it."""

    stops: tuple[threading.Event, ...] = ()
    spare_threads: dict[int, threading.Semaphore] | None = None  # by `at_once`


_job = contextvars.ContextVar("job", default=_Job())  # noqa: B039 (it is immutable)


class Stopped(BaseException):
    """Unwinds a thread whose result nobody waits for any more."""


def checkpoint() -> None:
    """Call between chunks of long work, so that an interrupt reaches every thread."""
    if any(stop.is_set() for stop in _job.get().stops):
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
    job, stop = _job.get(), threading.Event()
    with bound(_job, job._replace(stops=(*job.stops, stop))):
        try:
            yield stop
        finally:
            stop.set()


def in_thread(work: Callable[[], T]) -> futures.Future[T]:
    """Starts work in the caller's context.

    It gets a daemon thread of its own: a pool would deadlock on plug-ins that re-enter the engine,
    and would keep the process alive for a store that never answers.
    """
    future = futures.Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


def wait(future: futures.Future[Any], timeout: float = math.inf) -> bool:
    """Whether it has finished in time. Waiting is a checkpoint."""
    deadline = time.monotonic() + timeout
    while not future.done() and (left := deadline - time.monotonic()) > 0:
        checkpoint()
        futures.wait([future], min(left, _POLL_SECONDS))
    return future.done()


def result_of(future: futures.Future[T]) -> T:
    wait(future)
    return future.result()


def concurrently(function: Callable[[T], R], items: Sequence[T], *, at_once: int = 10) -> list[R]:
    """Map over items, with at most so many calls at once.

    Nested maps with the same `at_once` share that bound, and others have their own. The user's
    ``_F_TE_MAX_COROS`` stands for every `at_once`. The caller works too, and helpers join only
    while the bound allows, so nesting cannot deadlock.
    """
    if len(items) < 2:
        return [function(item) for item in items]
    job, limit = _job.get(), _concurrency(at_once)
    spare_threads = job.spare_threads or {}
    spare = spare_threads.setdefault(limit, threading.Semaphore(limit - 1))
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    helpers: list[futures.Future[None]] = []
    pending = iter(range(len(items)))

    def drain(*, is_caller: bool) -> None:
        try:
            for index in pending:
                checkpoint()
                while is_caller and len(helpers) < len(items) - index - 1 and spare.acquire(False):
                    helpers.append(in_thread(help_out))
                results[index] = function(items[index])
        except BaseException as failure:
            failures.append(failure)
            stop.set()

    def help_out() -> None:
        drain(is_caller=False)
        spare.release()

    with bound(_job, job._replace(spare_threads=spare_threads)), stoppable() as stop:
        drain(is_caller=True)
        futures.wait(helpers)  # even after a failure, so that nothing is written behind it
    if failures:
        interrupts = (failure for failure in failures if isinstance(failure, KeyboardInterrupt))
        raise next(interrupts, failures[0])
    return results


def _concurrency(default: int) -> int:
    setting = os.environ.get("_F_TE_MAX_COROS", str(default))
    if not setting.isdecimal() or int(setting) < 1:
        raise InvalidArgumentError(f"_F_TE_MAX_COROS must be a positive integer, not {setting!r}")
    return int(setting)


if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """Python 3.11's holds one lock for all instances, so they would be read one at a time."""

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
