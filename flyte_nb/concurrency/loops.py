"""Bridges between the synchronous engine and ``async`` callers and plug-ins.

asyncio is imported late: it would be a sixth of the start-up of a program that never awaits.
"""

from __future__ import annotations

import contextvars
import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from flyte_nb.concurrency.threads import bound, in_thread, stoppable

if TYPE_CHECKING:
    import asyncio

P = ParamSpec("P")
T = TypeVar("T")

# The loop of the coroutine that awaits this work. Plug-ins run there, beside their clients.
_callers_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar(
    "callers_loop", default=None
)


async def off_loop(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    import asyncio

    with bound(_callers_loop, asyncio.get_running_loop()), stoppable():
        return await asyncio.wrap_future(in_thread(lambda: function(*args, **kwargs)))


def asynchronous(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The ``async`` twin of a blocking function."""

    @functools.wraps(function)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return await off_loop(function, *args, **kwargs)

    twin.__name__ = twin.__name__.removesuffix("_sync")
    return twin


@contextmanager
def blocking() -> Iterator[None]:
    """Marks work that blocks this thread's loop, which therefore cannot run its plug-ins."""
    loop = _callers_loop.get()
    with bound(_callers_loop, None if loop and _is_on_a_loop() else loop):
        yield


def _is_on_a_loop() -> bool:
    import asyncio

    return asyncio._get_running_loop() is not None


def wait_for(result: Any) -> Any:
    """The value of a plug-in's result, whether or not it was ``async``, from any thread."""
    if not inspect.isawaitable(result):
        return result
    import asyncio

    async def awaited() -> Any:
        return await result

    if _is_on_a_loop():
        with blocking(), stoppable():
            return in_thread(lambda: asyncio.run(awaited())).result()
    if loop := _callers_loop.get():
        return asyncio.run_coroutine_threadsafe(awaited(), loop).result()
    return asyncio.run(awaited())


async def iterate_off_loop(items: Iterator[T]) -> AsyncIterator[T]:
    done: Any = object()
    while (item := await off_loop(lambda: next(items, done))) is not done:
        yield item


def iterate_blocking(items: AsyncIterator[T]) -> Iterator[T]:
    """Drive an async iterator on one private loop, which it may hold resources of."""
    import asyncio

    loop = asyncio.new_event_loop()
    done: Any = object()

    def run(step: Awaitable[Any]) -> Any:
        return in_thread(lambda: loop.run_until_complete(step)).result()

    try:
        while (item := run(anext(items, done))) is not done:
            yield item
    finally:
        run(loop.shutdown_asyncgens())
        loop.close()
