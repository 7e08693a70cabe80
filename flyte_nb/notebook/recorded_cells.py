"""Running the body of ``%%flyte_record``."""

import ast
import inspect
from types import CodeType
from typing import Any

from IPython.display import display

from flyte_nb.runs.recording.recorder import record
from flyte_nb.work.loops import wait_for


def run_recorded(shell: Any, cell: str, name: str) -> Any:
    """The cell's last value. The recording gets its name and is shown even if the cell fails."""
    __tracebackhide__ = True
    steps, value = _compiled(shell, cell), None
    with record() as run:
        shell.user_ns[name] = run
        try:
            for code in steps:
                value = eval(code, shell.user_global_ns, shell.user_ns)
                value = wait_for(value) if code.co_flags & inspect.CO_COROUTINE else value
        finally:
            display(run)
    return value


def _compiled(shell: Any, cell: str) -> list[CodeType]:
    """Its statements, and then its last expression. Both SDKs read a task's source by file name."""
    __tracebackhide__ = True
    source = shell.transform_cell(cell)
    file = shell.compile.cache(source, shell.execution_count, raw_code=cell)
    tree = shell.transform_ast(shell.compile.ast_parse(source, file))
    steps: list[tuple[Any, str]] = [(tree, "exec")]
    if tree.body and isinstance(tree.body[-1], ast.Expr):
        steps.append((ast.Expression(tree.body.pop().value), "eval"))
    with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
        return [shell.compile(part, file, mode) for part, mode in steps]
