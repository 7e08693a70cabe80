"""Places inside a value, such as ``config.layers[2]`` or ``scores['top 5']``."""

import ast
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

Step = Hashable
Steps = tuple[Step, ...]

_STEP = re.compile(r"""\.?([^.\[\]]+)|\[("(?:[^"\\]|\\.)*"|b?'(?:[^'\\]|\\.)*'|[^\]]+)\]""")


@dataclass(frozen=True)
class Key:
    """A step that is shown as a subscript even when it looks like a field name."""

    key: Hashable


class Expression(str):
    """A step that is shown as it is, such as the code that gave the value."""


EACH = Expression("[*]")


def format_path(steps: Iterable[Step]) -> str:
    return "".join(map(_format_step, steps)).removeprefix(".")


def _format_step(step: Step) -> str:
    if isinstance(step, Expression):
        return step
    if isinstance(step, str) and step.isidentifier():
        return f".{step}"
    return f"[{step.key if isinstance(step, Key) else step!r}]"


def parse_path(path: str) -> list[Step]:
    """The inverse of `format_path`. Raises `ValueError` for text that is no path."""
    steps: list[Step] = []
    position = 0
    while position < len(path):
        match = _STEP.match(path, position)
        if match is None:
            raise ValueError(f"{path!r} is not a path such as config.layers[2]")
        steps.append(match[1] or _subscript(match[2]))
        position = match.end()
    return steps


def _subscript(text: str) -> Step:
    try:
        step: Step = ast.literal_eval(text)
        hash(step)
    except (ValueError, SyntaxError, TypeError):
        return text
    return step
