"""A progress bar that appears only once work has proved slow."""

import contextvars
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flyte_nb.concurrency.threads import Stopped, bound, checkpoint, in_thread
from flyte_nb.errors import printable

_DELAY_SECONDS = 1.0
_POLL_SECONDS = 0.5
_is_hidden: contextvars.ContextVar[bool] = contextvars.ContextVar("is_hidden", default=False)


@contextmanager
def progress(label: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Yields ``advance(amount)``, which is also a checkpoint. Only the outermost bar shows."""
    due = float("inf") if _is_hidden.get() else time.monotonic() + _DELAY_SECONDS
    caller = contextvars.copy_context()  # fsspec reports from its own thread
    lock = threading.Lock()
    bar: Any = None
    done = 0

    def advance(amount: int) -> None:
        nonlocal bar, done
        with lock:
            caller.run(checkpoint)
            done += amount
            if bar is not None:
                bar.update(amount)
            elif time.monotonic() > due:
                from tqdm import tqdm

                bar = tqdm(
                    desc=printable(label),
                    total=total,
                    initial=done,
                    unit=unit,
                    unit_scale=True,
                    leave=False,
                    **_in_a_notebook(),
                )

    try:
        with without_progress():
            yield advance
    finally:
        if bar is not None:
            bar.close()


class _Output:
    """An output as a terminal's line. A widget would outlast its model in a saved notebook."""

    def __init__(self) -> None:
        from IPython.display import display

        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, line: str) -> None:
        self._handle.update({"text/plain": line.strip()}, raw=True)


def _in_a_notebook() -> dict[str, Any]:
    """Options for tqdm."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        return {}
    return {"file": _Output(), "ascii": False, "ncols": 100, "position": 0}


@contextmanager
def watching(
    label: str, total: int | None, unit: str, measure: Callable[[], int]
) -> Iterator[None]:
    """For one long call that cannot report: another thread asks `measure` how far it has come."""
    is_over = threading.Event()

    def watch() -> None:
        seen = 0
        while not is_over.wait(_POLL_SECONDS):
            with suppress(OSError, ValueError, Stopped):  # not begun, or just ended
                advance((now := measure()) - seen)
                seen = now

    with progress(label, total, unit) as advance:
        watcher = in_thread(watch)
        try:
            yield
        finally:
            is_over.set()
            watcher.result()


@contextmanager
def without_progress() -> Iterator[None]:
    with bound(_is_hidden, True):
        yield
