"""An action's inputs, outputs, error and report, each read when it is first wanted."""

import functools
from collections.abc import Callable
from typing import Generic, TypeVar

from flyte_nb.errors import FlyteNbError, NotFetchedError

T = TypeVar("T")
Reader = Callable[[], T | None]


class Part(Generic[T]):
    def __init__(self, read: Reader[T] | None) -> None:
        self.fault: str | None = None
        self._read = read
        self.value: T | None = None

    @property
    def may_exist(self) -> bool:
        return self._read is not None or self.value is not None

    def get(self) -> T | None:
        if (read := self._read) is not None:
            try:
                self.value = read()
            except FlyteNbError as error:
                if not isinstance(error, NotFetchedError):
                    self.fault = str(error)
                raise
            self._read = self.fault = None
        return self.value


def shared(read: Reader[T] | None) -> Reader[T] | None:
    """A reader that several actions may hold, and that reads once for all of them."""
    return read and functools.cache(read)
