"""Reading from a bucket in order, without waiting for one request after another."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from flyte_nb.storage import ranges
from flyte_nb.storage.store import Entry
from flyte_nb.tables.parts import GROUP_BYTES

T = TypeVar("T")
ByteRange = tuple[Entry, int, int]

_GROUPS_AHEAD = 64


def fetching_ahead(groups: Iterable[T], spans_of: Callable[[T], list[ByteRange]]) -> Iterator[T]:
    """The groups in turn. Ever more are fetched at once, so one who stops early pays little."""
    rest, count = iter(groups), 1
    while True:
        window, spans, size = [], [], 0
        for group in itertools.islice(rest, count):
            window.append(group)
            for entry, start, end in spans_of(group):
                if (size := size + end - start) <= 2 * GROUP_BYTES:
                    spans.append((entry, start, end))
            if size > GROUP_BYTES:
                break
        if not window:
            return
        ranges.prefetch(spans)
        yield from window
        count = min(count * 8, _GROUPS_AHEAD)
