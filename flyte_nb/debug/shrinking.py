"""Finding the smallest inputs on which a task still fails in the same way."""

import collections
import contextlib
import dataclasses
import functools
import inspect
import logging
import os
import re
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flyte_nb.compare.results import sdk_of
from flyte_nb.concurrency.progress import progress
from flyte_nb.conversion import convert
from flyte_nb.debug import calls
from flyte_nb.debug.cutting import Axis, Cuttable, Rows, Unit, piece_of
from flyte_nb.debug.explanation.explaining import suspected_rows
from flyte_nb.displayable import Report
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    PickleFallbackWarning,
    entry_point,
    mismatch,
)
from flyte_nb.literals.arguments import bind, declared_type, function_of, name_of
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs import tasks
from flyte_nb.runs.recording.replays import Replay
from flyte_nb.runs.recording.spans import error_text
from flyte_nb.runs.runtimes import RunContext, runtime_of
from flyte_nb.storage import settings, transfer, uris
from flyte_nb.values.introspection import package_of
from flyte_nb.wire.pb import Literal

_ORDER: tuple[Unit, ...] = ("row", "column", "entry", "file", "line")
# The members of a value are looked at once it has been cut down to so many, or can be cut no more.
_WIDEST = 32
_FIRST_STEP = 256
# The result is tried again at least and at most so often, and in between as the calls allow.
_REPEATS, _CALLS = (4, 12), 60
_SHOWN_ROWS = 60
_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


class Remainder(NamedTuple):
    """What is left of one value along one axis."""

    path: str
    unit: Unit
    size: int
    labels: list[Any]
    rows: Rows | None


@dataclasses.dataclass(repr=False, eq=False)
class Shrunk(Report):
    """The smallest failing inputs that `shrink` found.

    Attributes:
        inputs: The inputs, for `call`, `write_test` or `save`.
        calls: How often the function was called.
        minimal: False if time ran out or it was interrupted, so that more might go.
        failure: How it fails, as text.

    Example:
        >>> small = fnb.shrink(enrich, run["enrich"])  # doctest: +SKIP
        >>> small.positions, small.inputs.value("catch", pd.DataFrame).shape  # doctest: +SKIP
        ({'catch': [217]}, (1, 2))
    """

    inputs: Literals
    calls: int
    minimal: bool
    failure: str
    _remainders: list[Remainder]
    _scalars: dict[str, Any]

    @property
    def positions(self) -> dict[str, list[int]]:
        """By path, where the rows or lines that are left were, counted from 0."""
        return {left.path: left.labels for left in self._remainders if left.unit in ("row", "line")}


@entry_point
def shrink(
    function: Any,
    action_or_literals: Any,
    *,
    failing: Callable[[Any], Any] | None = None,
    seconds: float = 60,
    allow_pickle: bool = False,
    include: Iterable[uris.Location] = (),
) -> Shrunk:
    """The smallest inputs on which a function still raises the same exception from the same line.

    Args:
        function: A function, or a task or a workflow of either SDK.
        action_or_literals: An action or a run, whose inputs are taken, or what `load` opens.
        failing: For a wrong result in place of an exception: says whether a result is wrong.
        seconds: When to stop and return the best so far, as Ctrl-C also does.
        allow_pickle: Load pickles for parameters whose types do not ask for one.
        include: Places outside the run's reach that its inputs may refer to.

    Example:
        >>> def total(weights: list[int]) -> float:
        ...     return sum(1 / weight for weight in weights)
        >>> small = fnb.shrink(total, fnb.save("inputs.pb", {"weights": [4, 2, 0, 5]}))
        >>> small.inputs.value("weights"), small.positions
        ([0], {'weights': [2]})
    """
    if not (isinstance(seconds, int | float) and seconds >= 0):
        raise InvalidArgumentError(f"seconds must be a number, zero or more, not {seconds!r}")
    if not (failing is None or callable(failing)):
        raise mismatch("a function that takes a result as failing", failing)
    deadline, source = time.monotonic() + seconds, action_or_literals
    inputs = calls.inputs_for(function, source, None, include)
    action = calls.action_of(source)
    target = tasks.sdk_of(function) or (sdk_of(action) if action else settings.current().target)
    with calls.advising(source):
        arguments = _Arguments(function_of(function), inputs, allow_pickle, target)
    with calls.under_way(Replay()), progress("Shrinking", None, " calls") as advance:
        trials = _Trials(function, calls.context_of(source, inputs), failing, advance)
        search = _Search(arguments, trials, deadline)
        is_minimal = search.run(lambda: suspected_rows(action) if action else {})
        small = arguments.stored()
        if is_minimal:
            is_minimal = search.confirm(small)
    left = list(arguments.remainders())
    return Shrunk(small, trials.count, is_minimal, search.best.text, left, arguments.scalars)


class _Failure(NamedTuple):
    cls: type | None
    line: tuple[str, int] | None  # the last of the user's own
    text: str


class _Trials:
    """Calls the function, with nothing printed and nothing left behind."""

    def __init__(
        self,
        task: Any,
        context: RunContext,
        failing: Callable[[Any], Any] | None,
        advance: Callable[[int], None],
    ) -> None:
        self._task, self._context, self._failing, self._advance = task, context, failing, advance
        self.name, self.count, self.seconds = name_of(function_of(task)), 0, 0.0
        self._stores_results = True
        self._package = package_of(tasks.code_of(task))

    def first(self, build: Callable[[], inspect.BoundArguments]) -> _Failure:
        if failure := self._call(build, is_first=True):
            # Storing takes time, and matters only if that is what fails.
            self._stores_results = not (self._failing or failure.line)
            return failure
        advice = (
            "failing(result) is false" if self._failing else "for a wrong result, pass failing="
        )
        raise InvalidArgumentError(
            f"{self.name} does not fail on these inputs here, or only sometimes; {advice}"
        )

    def next(self, build: Callable[[], inspect.BoundArguments]) -> _Failure | None:
        return self._call(build, is_first=False)

    def _call(self, build: Callable[[], inspect.BoundArguments], is_first: bool) -> _Failure | None:
        self._advance(1)
        start = time.monotonic()
        try:
            with _scratch() as folder, _silenced():
                arguments = build()
                self.count += 1
                try:
                    runtime = runtime_of(self._task, self._context, folder)
                    result = runtime.execute(arguments)
                    if self._stores_results:
                        runtime.check(result)
                except (Exception, SystemExit) as error:
                    if self._failing and is_first:
                        raise InvalidArgumentError(
                            f"{self.name} returns no result to give to failing=, since it raises "
                            f"{self._failure(error).text}; leave that out to shrink the exception"
                        ) from error
                    return None if self._failing else self._failure(error)
                # A test of the whole result may not suit an empty one.
                with contextlib.suppress(*(() if is_first else (Exception,))):
                    if self._failing and self._failing(result):
                        return _Failure(None, None, "a result for which failing is true")
                return None
        finally:
            self.seconds = time.monotonic() - start

    def _failure(self, error: BaseException) -> _Failure:
        while package_of(type(error)) == "flyte" and error.__cause__:  # a child's
            error = error.__cause__
        lines = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if self._is_users(frame)
        ]
        text = ": ".join(filter(None, [type(error).__name__, error_text(error)]))
        if not lines:
            return _Failure(type(error), None, text)
        file, line = lines[-1]
        return _Failure(
            type(error), (file, line), f"{text} ({os.path.basename(file)}, line {line})"
        )

    def _is_users(self, frame: Any) -> bool:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        file = str(frame.f_globals.get("__file__") or frame.f_code.co_filename)
        is_compiled = frame.f_code.co_filename.endswith((".pyx", ".pxi"))
        is_foreign = is_compiled or package == "flyte_nb" or tasks.is_library(file)
        return package == self._package or not is_foreign


class _Arguments:
    """A function's arguments as pieces, and what is left of them as Literals."""

    def __init__(
        self, function: Any, inputs: Literals, allow_pickle: bool, target: settings.TargetName
    ) -> None:
        self._function, self._allow_pickle, self._target = function, allow_pickle, target
        self._bound = bind(function, inputs, None, allow_pickle)
        self._inputs = calls.as_taken_by(function, inputs)
        parameters = self._bound.signature.parameters
        self._types = {n: declared_type(parameters[n]) for n in inputs if n in parameters}
        values = self._bound.arguments | self._bound.kwargs
        self.pieces = {name: piece_of(values[name]) for name in inputs}
        self.scalars = {n: values[n] for n, piece in self.pieces.items() if type(piece) is Cuttable}

    def build(self) -> inspect.BoundArguments:
        built = {name: piece.build() for name, piece in self.pieces.items()}
        arguments = dict(self._bound.arguments)
        for name, parameter in self._bound.signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments[name] = {key: built[key] for key in arguments[name]}
            elif name in built:
                arguments[name] = built[name]
        return inspect.BoundArguments(self._bound.signature, arguments)

    def decode(self, inputs: Literals) -> inspect.BoundArguments:
        return bind(self._function, inputs, None, self._allow_pickle)

    def walk(self, widest: int) -> Iterator[tuple[Steps, Cuttable]]:
        for name, piece in self.pieces.items():
            yield from piece.walk((name,), widest)

    def fits_its_type(self, name: str) -> bool:
        """A type can declare columns, keys and lengths."""
        if isinstance(cls := self._types.get(name), type) and package_of(cls) in _FRAME_LIBRARIES:
            return True
        try:
            with _scratch():
                literal = self._literal(name)
                convert.read(literal, self._types.get(name), [name], None, self._allow_pickle)
        except FlyteNbError:
            return False
        return True

    def stored(self) -> Literals:
        inputs = self._inputs
        for name, piece in self.pieces.items():
            if not all(axis.is_whole for _, each in piece.walk(()) for axis in each.axes):
                inputs = inputs.replace(name, self._literal(name), Any)
        return inputs

    def remainders(self) -> Iterator[Remainder]:
        for path, piece in self.walk(_SHOWN_ROWS):
            for axis in piece.axes:
                with _scratch():
                    rows = piece.rows(_SHOWN_ROWS) if axis is piece.axes[0] else None
                yield Remainder(format_path(path), axis.unit, axis.size, axis.labels, rows)

    def _literal(self, name: str) -> Literal:
        chosen = dataclasses.replace(settings.current(), target=self._target)
        quiet = warnings.catch_warnings(action="ignore", category=PickleFallbackWarning)
        with settings.using(chosen), quiet:  # it was a pickle before
            return convert.write(self.pieces[name].build(), self._types.get(name), [name])


class _OutOfTime(BaseException):
    """No task's ``except Exception`` may catch it."""


class _Search:
    """Axes that are cut together are a group. Between trials they hold the best so far."""

    def __init__(self, arguments: _Arguments, trials: _Trials, deadline: float) -> None:
        self._arguments, self._trials, self._deadline = arguments, trials, deadline
        self.best = trials.first(arguments.build)
        self._time_to_confirm = max(trials.seconds / 2, 0.5)
        self._paths: dict[Axis, Steps] = {}
        self._cuts = 0  # how many have been kept
        self._tried: set[tuple[Axis, int, Sequence[int]]] = set()

    def run(self, suspects: Callable[[], Mapping[str, Sequence[int]]]) -> bool:
        """Whether nothing more can go."""
        try:
            with _time_limit(self._deadline):
                self._reduce(suspects())
        except (_OutOfTime, KeyboardInterrupt):
            return False
        return True

    def confirm(self, small: Literals) -> bool:
        """The stored inputs must fail each time. False if there is no time to find out."""
        start, stored = time.monotonic(), functools.partial(self._arguments.decode, small)
        repeats = min(max(_CALLS - self._trials.count, _REPEATS[0]), _REPEATS[1])
        try:
            with _time_limit(self._deadline):
                for repeat in range(repeats):
                    if repeat > 1 and time.monotonic() - start > self._time_to_confirm:
                        break
                    build = self._arguments.build if repeat else stored
                    if not self._is_the_same(self._trials.next(build)):
                        raise InvalidArgumentError(
                            f"{self._trials.name} fails only sometimes: on the same inputs it gave "
                            f"{self.best.text}, and then did not. Try a fixed seed"
                        )
        except (_OutOfTime, KeyboardInterrupt):
            return False
        return True

    def _reduce(self, suspects: Mapping[str, Sequence[int]]) -> None:
        # By group, how many cuts had been kept when it was last found minimal.
        settled: dict[tuple[Axis, ...], int] = dict.fromkeys(self._new_groups(_WIDEST), -1)

        def waiting(widest: int) -> list[tuple[Axis, ...]]:
            settled.update(dict.fromkeys(self._new_groups(widest), -1))
            left = {axis for _, piece in self._arguments.walk(widest) for axis in piece.axes}
            return [g for g, cuts in settled.items() if cuts < self._cuts and left.intersection(g)]

        for group in settled:
            named = (self._paths[axis] for axis in group if axis.unit == "row")
            rows = {row for path in named for row in suspects.get(format_path(path), ())}
            if likely := sorted(row for row in rows if 0 <= row < group[0].size):
                self._keep(group, likely)
        while True:
            groups = waiting(_WIDEST) or waiting(sys.maxsize)
            if not groups:
                return
            group = min(groups, key=lambda g: (settled[g], _ORDER.index(g[0].unit), -g[0].size))
            self._cut(group, is_new=settled[group] < 0)
            settled[group] = self._cuts

    def _new_groups(self, widest: int) -> list[tuple[Axis, ...]]:
        """Rows of one length are taken to belong together, as features and their labels do."""
        groups: dict[object, list[Axis]] = collections.defaultdict(list)
        for path, piece in self._arguments.walk(widest):
            for axis in piece.axes:
                if axis not in self._paths and axis.size:
                    alike = groups[(axis.unit, axis.size) if axis.names is None else axis]
                    # A square list's rows are not its columns.
                    if any(path[: len(self._paths[a])] == self._paths[a] for a in alike):
                        alike = groups[axis.unit, axis.size, len(path)]
                    alike.append(axis)
                    self._paths[axis] = path
        return [tuple(axes) for axes in groups.values()]

    def _cut(self, group: Sequence[Axis], *, is_new: bool) -> None:
        axis = group[0]
        if is_new and axis.unit != "column":
            # A file's first line may be a header, for which any other line could pass.
            self._bisect(group, axis.kept[:1] if axis.unit == "line" else range(0))
        chunk = len(axis.kept)
        while len(axis.kept) > 1:
            chunk, before = (min(chunk, len(axis.kept)) + 1) // 2, self._cuts
            self._sweep(group, chunk)
            if chunk == 1 and self._cuts == before:
                break
        if len(axis.kept) == 1 and not axis.least and self._any_would_do(group):
            self._keep(group, range(0))

    def _bisect(self, group: Sequence[Axis], head: Sequence[int]) -> None:
        """Bets on one culprit: if the start does not fail, the rest is searched untried.

        Starts are short until one fails, so that few rows are worked on twice.
        """
        window = group[0].kept[len(head) :]
        step, longest = _FIRST_STEP, max(len(window) // 8, _FIRST_STEP)
        while len(window) > 1:
            start = window[: min(step, longest, len(window) // 2)]
            window = start if self._keep(group, _joined(head, start)) else window[len(start) :]
            step *= 4
        self._keep(group, _joined(head, window))

    def _sweep(self, group: Sequence[Axis], chunk: int) -> None:
        """Tries to do without each chunk, from the end, so that a header is the last to go."""
        end = len(group[0].kept)
        while end > 0:
            kept, start = group[0].kept, max(end - chunk, 0)
            is_header = group[0].unit == "line" and start == 0 and chunk > 1
            if rest := _joined(kept[: 1 if is_header else start], kept[end:]):
                self._keep(group, rest)
            end = start

    def _any_would_do(self, group: Sequence[Axis]) -> bool:
        """No rows at all often fail as a bad row does: their mean is NaN too. The bad row stays."""
        axis = group[0]
        if axis.names is not None or axis.size == 1:
            return True
        other = (axis.kept[0] + axis.size // 2) % axis.size
        return self._is_the_same(self._try(group, range(other, other + 1)))

    def _keep(self, group: Sequence[Axis], kept: Sequence[int]) -> bool:
        """Makes a cut, if the failure survives it."""
        axis = group[0]
        if len(kept) == len(axis.kept):
            return True
        if not self._is_the_same(failure := self._try(group, kept)) or failure is None:
            return False
        if axis.names is not None and self._misses(failure, axis, kept):
            return False
        paths = [self._paths[each] for each in group]
        typed = {str(path[0]) for path in paths if path[1:] or axis.unit in ("column", "entry")}
        with _holding(group, kept):
            if not all(map(self._arguments.fits_its_type, typed)):
                return False
        for each in group:
            each.kept = kept
        self.best, self._cuts = failure, self._cuts + 1
        return True

    def _try(self, group: Sequence[Axis], kept: Sequence[int]) -> _Failure | None:
        if time.monotonic() >= self._deadline:
            raise _OutOfTime
        if len(kept) <= _WIDEST:
            if (key := (group[0], self._cuts, tuple(kept))) in self._tried:
                return None
            self._tried.add(key)
        with _holding(group, kept):
            return self._trials.next(self._arguments.build)

    def _is_the_same(self, failure: _Failure | None) -> bool:
        return failure is not None and (failure.cls, failure.line) == (
            self.best.cls,
            self.best.line,
        )

    def _misses(self, failure: _Failure, axis: Axis, kept: Sequence[int]) -> bool:
        """Whether it now fails for want of what was cut, as a `KeyError` from the same line can."""
        if failure.text == self.best.text or axis.names is None:
            return False
        cut = (str(axis.names[position]) for position in set(axis.kept).difference(kept))
        named = (re.compile(rf"(?<!\w){re.escape(n)}(?!\w)") for n in cut if n in failure.text)
        return any(name.search(failure.text) and not name.search(self.best.text) for name in named)


def _joined(a: Sequence[int], b: Sequence[int]) -> Sequence[int]:
    return [*a, *b] if a and b else a or b


@contextlib.contextmanager
def _holding(group: Sequence[Axis], kept: Sequence[int]) -> Iterator[None]:
    best = group[0].kept
    try:
        for axis in group:
            axis.kept = kept
        yield
    finally:
        for axis in group:
            axis.kept = best


@contextlib.contextmanager
def _scratch() -> Iterator[str]:
    """What is stored inside is gone afterwards."""
    folder = transfer.scratch_path("trial")
    try:
        with settings.using(dataclasses.replace(settings.current(), scratch=folder)):
            yield folder
    finally:
        transfer.remove_tree(uris.parent_of(folder))


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    disabled = logging.root.manager.disable
    logging.disable()
    try:
        with (
            open(os.devnull, "w") as nowhere,
            contextlib.redirect_stdout(nowhere),
            contextlib.redirect_stderr(nowhere),
        ):
            yield
    finally:
        logging.disable(disabled)


@contextlib.contextmanager
def _time_limit(deadline: float) -> Iterator[None]:
    """Also ends a call that hangs on smaller inputs, where the process's alarm is free for that."""
    is_main = threading.current_thread() is threading.main_thread()
    if (left := deadline - time.monotonic()) <= 0:
        raise _OutOfTime
    if not (is_main and hasattr(signal, "SIGALRM") and left < threading.TIMEOUT_MAX):
        yield
        return

    def ring(*_: object) -> None:
        raise _OutOfTime

    handler = signal.signal(signal.SIGALRM, ring)
    # It rings again, in case a bare except has swallowed it.
    delay, interval = signal.setitimer(signal.ITIMER_REAL, left, 2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        if delay:
            passed = left - (deadline - time.monotonic())
            signal.setitimer(signal.ITIMER_REAL, max(delay - passed, 0.001), interval)
