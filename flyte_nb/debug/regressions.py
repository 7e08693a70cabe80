"""Writing a failure down as a pytest file, with its inputs beside it."""

import ast
import dataclasses
import json
import keyword
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from flyte_nb.conversion import convert
from flyte_nb.debug import calls
from flyte_nb.errors import InvalidArgumentError, entry_point, mismatch, warn_caller
from flyte_nb.literals.arguments import function_of, name_of, results, signature_of
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import as_literals, check_reach, name_destination
from flyte_nb.literals.saving import save
from flyte_nb.runs import tasks
from flyte_nb.runs.runtimes import stored_locally
from flyte_nb.storage import settings, transfer, uris
from flyte_nb.storage.filesystems import storage_errors
from flyte_nb.tree.contents import is_pickle, walk

_READABLE_BYTES = 2**14  # larger Literals are kept in binary
_INLINE_CHARACTERS = 70
_OWN_NAMES = ("DATA", "Path", "fnb", "result", "expected")
_TEMPLATE = """\
from pathlib import Path

import flyte_nb as fnb

{imported}

DATA = Path(__file__).with_name({folder})


def test_{title}():
{body}
"""


@entry_point
def write_test(
    path: uris.Location,
    function: Any,
    action_or_literals: Any,
    *,
    expected: Any = None,
    include: Iterable[uris.Location] = (),
) -> Path:
    """Write a pytest file that passes once a function no longer fails on these inputs.

    The inputs and their data go into a folder beside it. Nothing is overwritten.

    Args:
        path: The new file, such as ``tests/test_quota.py``.
        function: A function, a task or a workflow, which the test must be able to import.
        action_or_literals: An action or a run, whose inputs are taken, or what `load` opens.
        expected: What it must return: a value, or an action or Literals with such outputs.
        include: Places outside the run's reach that its inputs may refer to.

    Example:
        >>> fnb.write_test("tests/test_quota.py", quota, bad, expected=360)  # doctest: +SKIP
    """
    file, folder = _checked_places(path)
    module, name = _importable_as(function)
    inputs = calls.inputs_for(function, action_or_literals, None, include)
    with calls.advising(action_or_literals):
        inputs = _without_unused_context(calls.as_taken_by(function_of(function), inputs), function)
    # pytest would take a function whose name begins with "test" for a test.
    alias = "task" if name in _OWN_NAMES or name.lower().startswith("test") else name
    with storage_errors(str(file), "write"):
        folder.mkdir(parents=True)
        try:
            # Whatever is configured here, the test will run with the default target.
            with settings.using(dataclasses.replace(settings.current(), target="flyte")):
                call = f'fnb.call({alias}, DATA / "{_saved(inputs, folder)}")'
                body = [call] if expected is None else _checks(call, expected, function, folder)
            text = _TEMPLATE.format(
                imported=f"from {module} import {name}" + (f" as {alias}" if alias != name else ""),
                folder=json.dumps(folder.name, ensure_ascii=False),
                title=name.strip("_") + ("_does_not_fail" if expected is None else "_is_right"),
                body="\n".join(f"    {line}" for line in body),
            )
            with file.open("x", encoding="utf-8") as stream:
                stream.write(text)
        except BaseException:
            transfer.remove_tree(str(folder))
            raise
    return file


def _checked_places(path: uris.Location) -> tuple[Path, Path]:
    uri = name_destination(path)
    if not (uris.is_local(uri) and uri.endswith(".py")):
        raise InvalidArgumentError(f"a test is a local .py file, and {uris.redacted(uri)} is not")
    file = Path(uri)
    folder = file.with_name(f"{file.stem}_data")
    for place in (file, folder):
        if os.path.lexists(place):
            raise InvalidArgumentError(
                f"{place} exists, and is not replaced; choose another name, or remove it first"
            )
    return file, folder


def _importable_as(function: Any) -> tuple[str, str]:
    """A module, and the name that the function has in it."""
    code = tasks.code_of(function)
    title = name_of(function_of(function))
    home = str(getattr(code, "instantiated_in", None) or getattr(code, "__module__", None))
    modules = {n: m for n, m in sys.modules.copy().items() if type(m) is ModuleType}
    if home == "__main__":
        raise InvalidArgumentError(
            f"{title} is defined in a cell or a script, so a test cannot import it; "
            "move it into a module, and pass the one that you import from there"
        )
    modules = {name: each for name, each in modules.items() if _is_importable(name, each)}
    for name in sorted(modules, key=lambda name: name != home):
        for attribute, value in vars(modules[name]).copy().items():
            if value is function and _is_a_name(attribute):
                return name, attribute
    # After a reload, its module has its successor.
    if home in modules and (title := getattr(code, "__qualname__", title)) in vars(modules[home]):
        return home, title
    raise InvalidArgumentError(
        f"{title} is not at the top level of any module, so a test cannot import it"
    )


def _is_importable(name: str, module: ModuleType) -> bool:
    has_file = bool(vars(module).get("__file__"))
    return has_file and name != "__main__" and all(map(_is_a_name, name.split(".")))


def _is_a_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _without_unused_context(inputs: Literals, function: Any) -> Literals:
    """Flyte 2's custom context can hold tokens, so only what the code asks for goes along."""
    if not inputs._context:
        return inputs
    texts = tasks.texts_in(function)
    used = {key: value for key, value in inputs._context.items() if key in texts}
    if used:
        warn_caller(f"the test's inputs hold the custom context {', '.join(used)}", UserWarning)
    return Literals(inputs._document.with_context(used), reach=inputs._reach)


def _saved(literals: Literals, folder: Path) -> str:
    is_small = literals._document.message.ByteSize() <= _READABLE_BYTES
    save(folder / (name := "inputs.json" if is_small else "inputs.pb"), literals, copy_data=True)
    return name


def _checks(call: str, expected: Any, function: Any, folder: Path) -> list[str]:
    expected = _as_value(expected, function)
    if isinstance(expected, tuple):
        call, expected = f"tuple({call})", tuple(expected)
    elif _returns_an_iterator(function) and isinstance(expected, list | Iterator):
        call, expected = f"list({call})", list(expected)
    if text := _as_source(expected):
        return [f"assert {call} == {text}"]
    values = {"result": stored_locally(expected)}
    stored = save(folder / "expected.json", values, copy_data=True)
    loaded = 'fnb.load(DATA / "expected.json")'
    if any(is_pickle(content) for _, _, content in walk(stored["result"])):
        # Equal objects can pickle differently.
        return [
            f'expected = {loaded}.value("result", allow_pickle=True)',
            f"assert {call} == expected",
        ]
    return [f"result = {call}", f'assert not fnb.diff({loaded}["result"], result)']


def _as_value(expected: Any, function: Any) -> Any:
    action = calls.action_of(expected)
    if action and action.outputs is None:
        raise InvalidArgumentError(f"{expected.name} has no outputs to expect")
    if (outputs := action.outputs if action else as_literals(expected)) is None:
        return expected
    check_reach(outputs)
    types = results(signature_of(function_of(function))) or dict.fromkeys(outputs)
    if types.keys() != outputs.keys():
        raise mismatch(f"the outputs {', '.join(types)} as expected", outputs)
    values = [convert.read(outputs[name], declared, [name]) for name, declared in types.items()]
    return values[0] if len(values) == 1 else tuple(values) or None


def _returns_an_iterator(function: Any) -> bool:
    declared = signature_of(function_of(function)).return_annotation
    return getattr(declared, "__origin__", None) is Iterator


def _as_source(value: Any) -> str | None:
    """Of a short value that Python can spell."""
    try:
        is_short = len(text := repr(value)) <= _INLINE_CHARACTERS
        return text if is_short and type(ast.literal_eval(text)) is type(value) else None
    except (ValueError, SyntaxError):
        return None
