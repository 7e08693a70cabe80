"""Which of a Flyte 2 task's failed children brought it down, and which it caught."""

import contextlib
import re
from collections.abc import Callable, Sequence

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError

_ASKED_AT_ONCE = 32
_EXCEPTION_GROUP = re.compile(r"\(\d+ sub-exceptions?\)$")


def is_passed_on(child: str, parent: str) -> bool:
    """By their messages. A parent with another error has caught the child's."""
    return child == parent or bool((child and child in parent) or _EXCEPTION_GROUP.search(parent))


def caught_by(
    parent: str, children: Sequence[str], message_of: Callable[[str], str | None]
) -> set[str]:
    """The children, earliest first, are asked for their messages until one is the parent's."""

    def known_message(name: str) -> str | None:
        with contextlib.suppress(FlyteNbError):
            return message_of(name)
        return None

    caught: set[str] = set()
    if not children or (last_word := known_message(parent)) is None:
        return caught
    for start in range(0, len(children), _ASKED_AT_ONCE):
        batch = children[start : start + _ASKED_AT_ONCE]
        said = dict(zip(batch, concurrently(known_message, batch), strict=True))
        is_repeated = last_word in said.values()
        caught |= {
            name
            for name, message in said.items()
            if message is not None
            and (message != last_word if is_repeated else not is_passed_on(message, last_word))
        }
        if not caught.issuperset(batch):
            break
    return caught
