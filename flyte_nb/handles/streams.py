"""One way to open a file that serves both ``with`` and ``async with``."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractContextManager
from typing import IO, Any

from flyte_nb.work.loops import asynchronous, iterate_off_loop, off_loop


class AsyncStream:
    """A stream whose methods are awaited and run off the event loop."""

    def __init__(self, stream: IO[Any]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]] | Any:
        member = getattr(self._stream, name)
        return asynchronous(member) if callable(member) else member

    def __aiter__(self) -> AsyncIterator[Any]:
        return iterate_off_loop(iter(self._stream))


class Opening:
    def __init__(self, opened: AbstractContextManager[IO[Any]]) -> None:
        self._opened = opened

    def __enter__(self) -> IO[Any]:
        return self._opened.__enter__()

    def __exit__(self, *error: Any) -> bool | None:
        return self._opened.__exit__(*error)

    async def __aenter__(self) -> AsyncStream:
        return AsyncStream(await off_loop(self.__enter__))

    async def __aexit__(self, *error: Any) -> bool | None:
        return await off_loop(self.__exit__, *error)
