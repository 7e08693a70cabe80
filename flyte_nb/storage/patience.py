"""How long a view waits for a store that does not answer."""

import contextvars
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeVar

from flyte_nb.work.threads import bound, start_thread

T = TypeVar("T")

SECONDS = 4.0
# A store that is slow but alive takes the view past its deadline, until it is this long silent.
_GRACE_SECONDS = 2.0


@dataclass
class _Patience:
    deadline: float
    is_spent: bool = False


_patience: contextvars.ContextVar[_Patience | None] = contextvars.ContextVar(
    "patience", default=None
)


def limited() -> AbstractContextManager[object]:
    """Inside, requests share one deadline, and none is sent once one has missed it."""
    return bound(_patience, _patience.get() or _Patience(time.monotonic() + SECONDS))


def awaited(request: Callable[[], T]) -> T:
    """The request's result, or `TimeoutError`. The stores' clients cannot all be told to stop."""
    patience = _patience.get()
    if patience is None:
        return request()
    if patience.is_spent:
        raise TimeoutError("not tried, because another request got no answer")
    from concurrent.futures import Future, wait

    answer: Future[T] = Future()

    def ask() -> None:
        try:
            result = request()
            patience.deadline = max(patience.deadline, time.monotonic() + _GRACE_SECONDS)
            answer.set_result(result)
        except BaseException as failure:
            answer.set_exception(failure)

    start_thread(ask)
    sent = time.monotonic()
    while not answer.done():
        waited = time.monotonic() - sent
        if waited >= (seconds := max(patience.deadline - sent, _GRACE_SECONDS)):
            patience.is_spent = True
            raise TimeoutError(f"no answer after {seconds:.0f} s")
        wait([answer], seconds - waited)
    return answer.result()
