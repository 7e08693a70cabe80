"""Tasks and workflows of either SDK as objects in this process: their names, code and calls."""

import ast
import contextlib
import functools
import hashlib
import inspect
import site
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from flyte_nb.literals.arguments import function_of, name_of
from flyte_nb.storage.settings import TargetName
from flyte_nb.values.introspection import package_of

_CLASSES: dict[tuple[str, str], TargetName] = {
    ("flyte", "TaskTemplate"): "flyte",
    ("flytekit", "Task"): "flytekit",
    ("flytekit", "WorkflowBase"): "flytekit",
    ("flytekit", "LaunchPlan"): "flytekit",
}
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_NOT_USERS = ("builtins", "flyte", "flytekit", "flyte_nb")
_SEARCHED_MEMBERS = 1000


def sdk_of(thing: object) -> TargetName | None:
    """Whose task, workflow or launch plan it is. None for anything else."""
    return _sdk_behind(type(thing))  # type: ignore[arg-type]


@functools.lru_cache(64)
def _sdk_behind(cls: type) -> TargetName | None:
    bases = ((package_of(base), base.__name__) for base in cls.__mro__)
    return next((_CLASSES[base] for base in bases if base in _CLASSES), None)


def is_trace(thing: object) -> bool:
    return isinstance(thing, FunctionType) and thing.__globals__.get("__name__") == "flyte._trace"


def is_workflow(task: object) -> bool:
    return sdk_of(task) == "flytekit" and not hasattr(task, "dispatch_execute")


def inner(task: Any) -> Any:
    """A map's task, or a launch plan's workflow; anything else as it is."""
    if sdk_of(task) != "flytekit":
        return task
    return getattr(task, "_run_task", None) or getattr(task, "workflow", None) or task


def task_name(task: Any) -> str:
    """As a run has it."""
    return str(inner(task).name) if sdk_of(task) else name_of(task)


def short(name: str) -> str:
    return name.rpartition(".")[2]


def is_same_name(a: str, b: str) -> bool:
    """How much of its package a task's name has depends on where it was registered from."""
    return f".{a}".endswith(f".{b}") or f".{b}".endswith(f".{a}")


def code_of(task: Any) -> Any:
    """The user's function beneath any decorators; a task that has none stands for itself."""
    return inspect.unwrap(function_of(inner(task))) if callable(task) else task


def input_names(task: Any) -> set[str]:
    match sdk_of(task):
        case "flytekit":
            return set(task.python_interface.inputs)
        case "flyte":
            return set(task.native_interface.inputs)
    return set(inspect.signature(task).parameters)


def is_from_a_cell(task: Any) -> bool:
    return getattr(code_of(task), "__module__", None) == "__main__"


def is_library(file: str) -> bool:
    return file.startswith((*_LIBRARIES, "<frozen "))


def source_digest(task: Any) -> str | None:
    """Of its own code, whatever its decorators, comments and layout."""
    # By the code, because %autoreload gives a function new code in place.
    if code := getattr(task := code_of(task), "__code__", None):
        return _digest(task, code)
    text = getattr(task, "script", None) or getattr(task, "query_template", None)
    is_inline = isinstance(text, str) and not getattr(task, "script_file", None)
    return _hashed(str(text)) if is_inline else None


@functools.lru_cache(256)
def _digest(function: Any, _code: CodeType) -> str | None:
    try:
        definition: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError, IndexError):
        return None
    definition.decorator_list = []
    return _hashed(ast.unparse(definition))


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def imported_tasks(name: str) -> list[Any]:
    """The tasks that imported modules have under this name."""
    modules = (each for each in sys.modules.copy().values() if type(each) is ModuleType)
    found = {id(each): each for each in (vars(module).get(short(name)) for module in modules)}
    return [each for each in found.values() if sdk_of(each) and is_same_name(task_name(each), name)]


def called_by(task: Any) -> list[Any]:
    """The tasks, workflows and traces that its code names, at any depth. Nothing is run."""
    found = (inner(each) for each in _reachable(task) if sdk_of(each) or is_trace(each))
    return list({id(each): each for each in found}.values())


def texts_in(task: Any) -> set[str]:
    """The string constants in its code, and in the user's code that it calls."""
    texts = set()
    for thing in _reachable(task):
        if isinstance(thing, FunctionType):
            texts |= {each for code in _nested(thing.__code__) for each in code.co_consts}
        elif isinstance(thing, str):
            texts.add(thing)
    return {text for text in texts if isinstance(text, str)}


def _reachable(task: Any) -> Iterator[Any]:
    own_package = package_of(code_of(task))
    seen: dict[int, Any] = {}
    pending = list(_parts(task, own_package))
    while pending:
        if id(thing := pending.pop()) not in seen:
            seen[id(thing)] = thing
            yield thing
            pending += _parts(thing, own_package)


def _parts(thing: Any, own_package: str) -> list[Any]:
    def is_users(definition: Any) -> bool:
        file = getattr(sys.modules.get(definition.__module__), "__file__", None) or ""
        package = package_of(definition)
        return package not in _NOT_USERS and (package == own_package or not is_library(file))

    if sdk_of(thing):
        if (function := function_of(task := inner(thing))) is not task:
            return [function]
        return [node.flyte_entity for node in getattr(task, "nodes", ())]
    if isinstance(thing, FunctionType):
        wrapped = [thing.__wrapped__] if hasattr(thing, "__wrapped__") else []
        return wrapped + (_named_in(thing) if is_users(thing) else [])
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if type(thing) in (list, tuple, dict) and len(thing) <= _SEARCHED_MEMBERS:
        return list(thing.values() if isinstance(thing, dict) else thing)
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    cls = thing if isinstance(thing, type) else type(thing)
    return [*vars(cls).values()] if is_users(cls) else []


def _named_in(function: FunctionType) -> list[Any]:
    names = {name for code in _nested(function.__code__) for name in code.co_names}
    found = [function.__globals__[name] for name in names & function.__globals__.keys()]
    found += [sys.modules[name] for name in names if name in sys.modules]  # imported inside it
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is still empty
            found.append(cell.cell_contents)
    modules = set()
    for each in found:  # which grows
        if type(each) is ModuleType and each not in modules:
            modules.add(each)
            found += [vars(each)[name] for name in names & vars(each).keys()]
    return [*found, *(function.__defaults__ or ())]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
