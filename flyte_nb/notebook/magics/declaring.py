"""The decorator that makes a line magic, whose mistakes become usage errors with advice."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import line_magic, needs_local_scope, no_var_expand

from flyte_nb.errors import (
    FlyteNbError,
    MissingDataError,
    printable,
)
from flyte_nb.notebook.magics.base import Line, MalformedLine, Scope, Syntax, parse_line
from flyte_nb.notebook.magics.typos import corrected_line, nearest_path

Body = Callable[[Any, Line, Scope], Any]


SYNTAX: dict[str, Syntax] = {}


def magic(
    *valued: str, flags: Sequence[str] = (), takes_paths: bool = False, runs_result: bool = False
) -> Callable[[Body], Any]:
    """A line magic with these options.

    With `runs_result` the body returns the user's own work, whose errors keep their tracebacks.
    """

    def decorate(body: Body) -> Any:
        SYNTAX[body.__name__] = Syntax(valued, flags, takes_paths)

        @functools.wraps(body, assigned=("__name__", "__doc__"))
        def run(self: Any, line: str, local_ns: dict[str, Any] | None = None) -> Any:
            __tracebackhide__ = True
            scope = Scope(self.shell.user_ns, local_ns)
            with _mistakes_as_usage(body, line, scope):
                result = body(self, parse_line(line, valued, flags), scope)
            return result() if runs_result else result

        del run.__wrapped__  # IPython 7 would hold each call to the body's signature
        return line_magic(no_var_expand(needs_local_scope(run)))

    return decorate


@contextmanager
def _mistakes_as_usage(body: Body, line: str, scope: Scope) -> Iterator[None]:
    try:
        yield
    except MalformedLine as mistake:
        meant = corrected_line(body.__name__, line, scope, SYNTAX[body.__name__])
        usage = re.findall("Usage: (.*)", body.__doc__ or "")
        advice = f"did you mean %{body.__name__} {meant}" if meant else f"usage: {''.join(usage)}"
        raise UsageError(printable(f"{mistake}; {advice}")) from None
    except MissingDataError as error:
        nearest = nearest_path(error.uri)
        advice = f"; did you mean {printable(nearest)}?" if nearest else ""
        raise UsageError(f"{error}{advice}") from None
    except FlyteNbError as error:
        raise UsageError(str(error)) from None
