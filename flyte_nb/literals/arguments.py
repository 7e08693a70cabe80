"""A task's function and signature, and its inputs as that function's arguments."""

import inspect
import typing
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from flyte_nb.conversion import convert
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError, mismatch, unknown_name
from flyte_nb.values.introspection import packages_behind
from flyte_nb.wire.sdk_objects import as_literal

if TYPE_CHECKING:
    from flyte_nb.literals.literals import Literals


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
    attribute = "__name__" if _interface_of(function) is None else "name"
    return getattr(function, attribute, type(function).__name__)


def _interface_of(task: Any) -> dict[str, tuple[Any, Any]] | None:
    """The types and defaults of a task that has no function, such as a shell task."""
    sdks, empty = packages_behind(task), inspect.Parameter.empty
    if "flyte" in sdks and hasattr(task, "native_interface"):
        return dict(task.native_interface.inputs)
    if "flytekit" not in sdks or not hasattr(task, "python_interface"):
        return None
    defaults = task.python_interface.default_inputs_as_kwargs | getattr(task, "saved_inputs", {})
    return {
        name: (t, defaults.get(name, empty)) for name, t in task.python_interface.inputs.items()
    }


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """With postponed and quoted annotations resolved."""
    if (interface := _interface_of(function)) is not None:
        return inspect.Signature(
            [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=t, default=given)
                for name, (t, given) in interface.items()
            ]
        )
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


def arguments_of(inputs: "Literals", task: Any, allow_pickle: bool = False) -> dict[str, Any]:
    """By name, defaults included."""
    bound = bind(function_of(task), inputs, None, allow_pickle)
    named = {p.name: bound.arguments[p.name] for p in named_parameters(bound.signature)}
    return named | bound.kwargs


def bind(
    function: Callable[..., Any],
    inputs: "Literals",
    overrides: Mapping[str, Any] | None,
    allow_pickle: bool,
    *,
    decode: bool = True,
) -> inspect.BoundArguments:
    """Every fault in the inputs is reported at once. Without `decode`, Literals stay Literals."""
    if not isinstance(overrides, Mapping | None):
        raise mismatch("a mapping from parameters to values as overrides", overrides)
    binding = _Binding(signature_of(function), inputs, allow_pickle, decode)
    arguments = binding.run(overrides or {})
    if binding.problems:
        listed = "".join(f"\n  {problem}" for problem in binding.problems)
        raise TypeTransformerFailedError(f"cannot call {name_of(function)}:{listed}")
    return arguments


class _Binding:
    def __init__(
        self, signature: inspect.Signature, inputs: "Literals", allow_pickle: bool, decode: bool
    ) -> None:
        self.problems: list[str] = []
        self._signature = signature
        self._inputs = inputs
        self._other_reading = inputs._other_reading
        self._allow_pickle, self._decode = allow_pickle, decode
        self._parameters = {p.name: p for p in named_parameters(signature)}
        self._rest = next(
            (p.name for p in signature.parameters.values() if p.kind is p.VAR_KEYWORD), None
        )

    def run(self, overrides: Mapping[str, Any]) -> inspect.BoundArguments:
        arguments = self._signature.bind_partial()
        if self._inputs.error is not None:
            self.problems.append("this is a task's error; load its inputs.pb")
            return arguments
        given = self._whole_overrides(overrides)
        for name, parameter in self._parameters.items():
            if not (name in self._inputs or name in given) and parameter.default is parameter.empty:
                self.problems.append(f"{name}: missing from the inputs, and it has no default")
        for name in {**self._inputs, **given}:
            try:
                if name in self._parameters:
                    arguments.arguments[name] = self._value(name, given)
                elif self._rest:
                    arguments.arguments.setdefault(self._rest, {})[name] = self._value(name, given)
                else:
                    extra = f"extra {'override' if name in given else 'input'}"
                    nearest = unknown_name("parameter", name, self._parameters)
                    self.problems.append(f"{name}: {extra}; {nearest}")
            except FlyteNbError as error:
                self.problems.append(str(error))
        arguments.apply_defaults()
        return arguments

    def _whole_overrides(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """The others, such as ``config.lr``, are made in the inputs."""
        given = {}
        for key, value in overrides.items():
            if not isinstance(key, str) or key.isidentifier() or key in self._inputs:
                given[key] = value
                continue
            try:
                self._inputs = self._inputs.replace(key, value)
            except FlyteNbError as error:
                self.problems.append(str(error))
        return given

    def _value(self, name: str, given: Mapping[str, Any]) -> Any:
        if name in given:
            literal = as_literal(given[name])
            if literal is None:
                return given[name]
            readings = [literal]
        else:
            readings = [self._inputs[name], *filter(None, [self._other_reading(name)])]
        if not (self._decode or readings[1:]):
            return readings[0]
        errors = []
        for literal in readings:
            try:
                value = self._read(name, literal)
            except TypeTransformerFailedError as error:
                errors.append(error)
            else:
                return value if self._decode else literal
        raise errors[0]

    def _read(self, name: str, literal: Any) -> Any:
        parameter = self._parameters.get(name)
        declared = declared_type(parameter) if parameter else None
        # On a cluster a task gets downloads, and may treat them as its own.
        return convert.read(
            literal, declared, [name], None, self._allow_pickle, copies_local_files=True
        )
