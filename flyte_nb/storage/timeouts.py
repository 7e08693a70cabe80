"""How long a view waits for a store that does not answer."""

import contextvars
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeVar

from flyte_nb.concurrency.threads import bound, in_thread, stoppable, wait

T = TypeVar("T")

TIMEOUT_SECONDS = 4.0
# A store that is slow but alive takes the view past its deadline, until it is this long silent.
_GRACE_SECONDS = 2.0


@dataclass
class _Deadline:
    moment: float
    was_missed: bool = False


_deadline = contextvars.ContextVar[_Deadline | None]("deadline", default=None)


def shared_deadline() -> AbstractContextManager[object]:
    """Inside, requests share one deadline, and none is sent once one has missed it."""
    return bound(_deadline, _deadline.get() or _Deadline(time.monotonic() + TIMEOUT_SECONDS))


def within_deadline(request: Callable[[], T]) -> T:
    """The request's result, or `TimeoutError`. The stores' clients cannot all be told to stop."""
    deadline = _deadline.get()
    if deadline is None:
        return request()
    if deadline.was_missed:
        raise TimeoutError("not tried, because another request got no answer")

    def ask() -> T:
        result = request()
        deadline.moment = max(deadline.moment, time.monotonic() + _GRACE_SECONDS)
        return result

    with stoppable():
        answer, sent = in_thread(ask), time.monotonic()
        while not answer.done():
            waited = time.monotonic() - sent
            if waited >= (seconds := max(deadline.moment - sent, _GRACE_SECONDS)):
                deadline.was_missed = True
                raise TimeoutError(f"no answer after {seconds:.0f} s")
            wait(answer, seconds - waited)
    return answer.result()
