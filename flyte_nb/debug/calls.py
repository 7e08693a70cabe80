"""Replaying a task in the kernel, on a run's inputs."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from flyte_nb.concurrency.loops import wait_for
from flyte_nb.errors import (
    InvalidArgumentError,
    TypeTransformerFailedError,
    entry_point,
)
from flyte_nb.handles.sdk_engines import FLYTE
from flyte_nb.literals.arguments import bind, function_of
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import check_reach, load
from flyte_nb.runs.run import Action, Run
from flyte_nb.storage import transfer, uris


def call(
    function: Any,
    literals: Any,
    *,
    overrides: Mapping[str, Any] | None = None,
    allow_pickle: bool = False,
    include: Iterable[uris.Location] = (),
) -> Any:
    """Decode inputs by a function's signature and call it here, so that ``%debug`` lands in it.

    Args:
        function: A function, ``async`` or not, or a task of either SDK.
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
) -> Any:
    """The call, ready to make. Every fault in the inputs is reported here, at once."""
    function = function_of(task)
    inputs = _inputs_of(source)
    check_reach(inputs, include, overrides if isinstance(overrides, Mapping) else ())
    try:
        arguments = bind(function, inputs, overrides, allow_pickle)
    except TypeTransformerFailedError as error:
        error.message += _advice(source)
        raise

    def run() -> Any:
        __tracebackhide__ = True
        with _flytes_storage():
            return wait_for(function(*arguments.args, **arguments.kwargs))

    return run


def _flytes_storage() -> AbstractContextManager[None]:
    """Outside a task, flyte's files and tables have nowhere to write, and some nowhere to read."""
    contexts = sys.modules.get("flyte._context")
    if contexts is None or contexts.internal_ctx().has_raw_data:
        return nullcontext()
    return FLYTE.storing_in(transfer.scratch_path("replay"))


def _inputs_of(source: Any) -> Literals:
    if not isinstance(source, Action | Run):
        return load(source)
    if (inputs := source.inputs) is None:
        notes = (source if isinstance(source, Action) else source._tree.root).notes
        raise InvalidArgumentError(
            " ".join([f"the run does not have the inputs of {source.name}.", *notes]).rstrip(".")
        )
    return inputs


def _advice(source: Any) -> str:
    children = source.children if isinstance(source, Action) else []
    if not children or source.kind != "map":
        return ""
    example = next((child for child in children if child.status == "failed"), children[0])
    return f"\n{source.name} is a map; its task takes one element, such as {example.name}"
