"""Replaying a task in the kernel, on a run's inputs."""

import inspect
from typing import Any

from flyte_nb.analysis import signatures
from flyte_nb.api import convert
from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError, entry_point, unknown_name
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.loading import load
from flyte_nb.work.loops import wait_for


def call(function: Any, literals: Any, *, allow_pickle: bool = False) -> Any:
    """Decode inputs by a function's signature and call it here, so that ``%debug`` lands in it.

    Args:
        function: A function, ``async`` or not, or a task of either SDK.
        literals: Anything that `load` opens.
        allow_pickle: Load pickles for parameters whose types do not ask for one.
    """
    __tracebackhide__ = True
    return prepare(function, literals, allow_pickle=allow_pickle)()


@entry_point
def prepare(task: Any, source: Any, *, allow_pickle: bool) -> Any:
    """The call, ready to make. Every fault in the inputs is reported here, at once."""
    function = signatures.function_of(task)
    arguments = _bind(signatures.signature_of(function), load(source), allow_pickle)
    if isinstance(arguments, list):
        listed = "".join(f"\n  {problem}" for problem in arguments)
        raise TypeTransformerFailedError(f"cannot call {signatures.name_of(function)}:{listed}")

    def run() -> Any:
        __tracebackhide__ = True
        return wait_for(function(*arguments.args, **arguments.kwargs))

    return run


def _bind(
    signature: inspect.Signature, inputs: Literals, allow_pickle: bool
) -> inspect.BoundArguments | list[str]:
    """The arguments, or the problems."""
    if inputs.error is not None:
        return ["this is a task's error; load its inputs.pb"]

    def read(name: str, declared: Any) -> Any:
        # On a cluster a task gets downloads, and may treat them as its own.
        return convert.read(
            inputs[name], declared, [name], None, allow_pickle, copies_local_files=True
        )

    parameters = {parameter.name: parameter for parameter in signatures.named_parameters(signature)}
    rest = next((p.name for p in signature.parameters.values() if p.kind is p.VAR_KEYWORD), None)
    arguments, problems = signature.bind_partial(), []
    for name, parameter in parameters.items():
        if name not in inputs and parameter.default is parameter.empty:
            problems.append(f"{name}: missing from the inputs, and it has no default")
    for name in inputs:
        try:
            if name in parameters:
                declared = signatures.declared_type(parameters[name])
                arguments.arguments[name] = read(name, declared)
            elif rest:
                arguments.arguments.setdefault(rest, {})[name] = read(name, None)
            else:
                problems.append(
                    f"{name}: extra input; {unknown_name('parameter', name, parameters)}"
                )
        except FlyteNbError as error:
            problems.append(str(error))
    arguments.apply_defaults()
    return problems or arguments
