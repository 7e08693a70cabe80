"""The Python function behind a task, and the types of its parameters and results."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

from flyte_nb.engine.annotations import TypeHint
from flyte_nb.errors import TypeTransformerFailedError, mismatch
from flyte_nb.exact.values import packages_behind


def function_of(task: Any) -> Callable[..., Any]:
    """Both SDKs' tasks keep the user's function; calling the task itself would go through them."""
    sdks = packages_behind(task)
    names = {"flyte": ["func"], "flytekit": ["task_function", "_workflow_function"]}
    for name in (name for sdk in sdks for name in names.get(sdk, [])):
        task = getattr(task, name, task)
    if not callable(task):
        raise mismatch("a function or a task", task)
    function: Callable[..., Any] = task
    return function


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """With postponed and quoted annotations resolved."""
    try:
        signature = inspect.signature(function, eval_str=True)
        is_plain = inspect.isroutine(function)
        types = typing.get_type_hints(function, include_extras=True) if is_plain else {}
    except (NameError, ValueError) as error:
        raise TypeTransformerFailedError(
            f"the signature of {name_of(function)} cannot be read: {error}"
        ) from None
    return signature.replace(
        parameters=[
            parameter.replace(annotation=types.get(name, parameter.annotation))
            for name, parameter in signature.parameters.items()
        ],
        return_annotation=types.get("return", signature.return_annotation),
    )


def declared_type(parameter: inspect.Parameter) -> Any:
    return None if parameter.annotation is parameter.empty else parameter.annotation


def named_parameters(signature: inspect.Signature) -> list[inspect.Parameter]:
    return [
        p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def results(signature: inspect.Signature) -> dict[str, Any]:
    """To both SDKs a returned tuple is several outputs."""
    if signature.return_annotation in (signature.empty, None, type(None)):
        return {}
    hint = TypeHint.of(signature.return_annotation)
    if hint.is_named_tuple:
        return hint.field_types()
    types = hint.args if hint.is_fixed_tuple else (signature.return_annotation,)
    return {f"o{position}": annotation for position, annotation in enumerate(types)}
