"""Replaying a task in the kernel, on a run's inputs."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from flyte_nb.compare.results import replayed_with
from flyte_nb.concurrency.threads import bound
from flyte_nb.displayable import Report
from flyte_nb.errors import (
    InvalidArgumentError,
    TypeTransformerFailedError,
    entry_point,
    warn_caller,
)
from flyte_nb.literals.arguments import bind, function_of, name_of, signature_of
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import check_reach, load
from flyte_nb.runs import tasks
from flyte_nb.runs.recording.recorder import hooked
from flyte_nb.runs.recording.replays import Replay, replaying
from flyte_nb.runs.run import Action, Run
from flyte_nb.runs.runtimes import RunContext, runtime_of
from flyte_nb.storage import transfer, uris
from flyte_nb.wire.documents import Document


def call(
    function: Any,
    literals: Any,
    *,
    overrides: Mapping[str, Any] | None = None,
    allow_pickle: bool = False,
    include: Iterable[uris.Location] = (),
) -> Any:
    """Decode inputs by a function's signature and call it here, so that ``%debug`` lands in it.

    A task gets its SDK's context, and fails if the SDK could not store what it returns.

    Args:
        function: A function, ``async`` or not, or a task or a workflow of either SDK.
        literals: An action or a run, whose inputs are taken, or anything that `load` opens.
        overrides: Values in place of inputs, by name or by a path such as ``config.lr``.
        allow_pickle: Load pickles for parameters whose types do not ask for one.
        include: Places outside the run's reach that its inputs may refer to.

    Example:
        >>> def split(total: int, parts: int) -> float:
        ...     return total / parts
        >>> inputs = fnb.save("inputs.pb", {"total": 12, "parts": 0})
        >>> fnb.call(split, inputs, overrides={"parts": 4})
        3.0
    """
    __tracebackhide__ = True
    return prepare(
        function, literals, overrides=overrides, allow_pickle=allow_pickle, include=include
    )()


@entry_point
def prepare(
    task: Any,
    source: Any,
    *,
    overrides: Mapping[str, Any] | None = None,
    allow_pickle: bool,
    include: Iterable[uris.Location] = (),
) -> Callable[[], Any]:
    """The call, ready to make. Every fault in the inputs is reported here, at once."""
    inputs = inputs_for(task, source, overrides, include)
    with advising(source):
        arguments = bind(function_of(task), inputs, overrides, allow_pickle)
    if action := action_of(source):
        replayed_with[action] = task
    runtime = runtime_of(task, context_of(source, inputs), transfer.scratch_path("replay"))

    def run() -> Any:
        __tracebackhide__ = True
        with under_way(Replay()):
            runtime.check(result := runtime.execute(arguments))
        return result

    return run


def action_of(source: Any) -> Action | None:
    if isinstance(source, Run):
        return source._tree.root
    return source if isinstance(source, Action) else None


def inputs_for(
    task: Any, source: Any, overrides: Mapping[str, Any] | None, include: Iterable[uris.Location]
) -> Literals:
    """The inputs in a source, known to be within its reach or in the `include`d places."""
    function, given = function_of(task), overrides if isinstance(overrides, Mapping) else {}
    if (action := action_of(source)) is None:
        inputs = load(getattr(source, "inputs", source) if isinstance(source, Report) else source)
    elif (known := action.inputs) is not None:
        inputs = known
    elif signature_of(function).parameters.keys() <= given.keys():
        inputs = Literals(Document())
    else:  # the function's defaults need not be what it ran with
        told = " ".join([f"the run does not have the inputs of {source.name}.", *action.notes])
        raise InvalidArgumentError(f"{told} Give them all as overrides=")
    names = {tasks.short(tasks.task_name(task)), name_of(function)}
    if action and action.task and tasks.short(action.task) not in names:
        other = tasks.task_name(task)
        warn_caller(f"{source.name} ran {action.task}, and this is {other}", UserWarning)
    if inputs._reach is not None:
        inputs = inputs._within(inputs._reach.including(include))
    check_reach(inputs, (), given)
    return inputs


def as_taken_by(function: Any, inputs: Literals) -> Literals:
    """Checked by name, and with what a map's element has in doubt settled by the signature."""
    taken = bind(function, inputs, None, False, decode=False)
    literals = taken.arguments | taken.kwargs
    document = inputs._document.with_literals({name: literals[name] for name in inputs})
    return Literals(document, reach=inputs._reach)


@contextmanager
def advising(source: Any) -> Iterator[None]:
    """Adds the likely reason why inputs do not fit a function."""
    try:
        yield
    except TypeTransformerFailedError as error:
        if isinstance(source, Action) and source.kind == "map" and (children := source.children):
            one = next((child for child in children if child.status == "failed"), children[0])
            error.message += (
                f"\n{source.name} is a map; its task takes one element, such as {one.name}"
            )
        raise


def context_of(source: Any, inputs: Literals) -> RunContext:
    if (action := action_of(source)) is None:
        return RunContext(custom=inputs._context)
    record = action._tree.record
    return RunContext(
        run=record.name,
        action=action.name,
        started=record.root.started,
        attempt=(action._attempt_count or 1) - 1,
        custom=inputs._context,
        was_on_a_cluster=not record.versions,  # only a recording has those
    )


@contextmanager
def under_way(replay: Replay) -> Iterator[None]:
    """The recorder's hooks answer to `replay`, and Ctrl-C raises `KeyboardInterrupt`.

    flytekit's handler would exit, and that of a cell which awaits would wait for the loop.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGINT) if is_main else None
    if callable(handler):
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with hooked(), bound(replaying, replay):
            yield
    finally:
        if callable(handler):
            signal.signal(signal.SIGINT, handler)
