"""The magics that open, replay, compare and save what runs leave behind."""

import ast
import inspect
import keyword
import linecache
import re
import sys
from types import CodeType
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand
from IPython.display import display

from flyte_nb.compare import diffs
from flyte_nb.concurrency.loops import wait_for
from flyte_nb.debug import calls
from flyte_nb.literals import loading, saving
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import check_reach
from flyte_nb.notebook.magics.base import (
    Line,
    MalformedLine,
    Scope,
    parse_line,
    split_at_commas,
    split_names,
)
from flyte_nb.notebook.magics.declaring import SYNTAX, magic
from flyte_nb.notebook.magics.typos import option_meant
from flyte_nb.runs import opening
from flyte_nb.runs.recording.recorder import record
from flyte_nb.runs.run import Run

_ASSIGNED_MAGIC = re.compile(r"[^(%]*=\s*(get_ipython\(\)|%)")
_OVERRIDE = re.compile(r"(\w[^=\s]*)=(?!=)(.+)", re.DOTALL)


@magics_class
class RunMagics(Magics):
    @magic("remote", takes_paths=True)
    def flyte_run(self, line: Line, scope: Scope) -> Any:
        """Open a whole run, and show the cause of its failure first.

        Usage: %flyte_run SOURCE [--remote EXPR]

          SOURCE         A run's folder, bucket prefix or .zip, or either SDK's object for a run.
          --remote EXPR  A FlyteRemote, or the flyte module. SOURCE may then be a run's name,
                         flyte:// URI or console URL.

        Examples:
          %flyte_save example/run/n0/data/inputs.pb rate=0.1
          %flyte_save example/run/n0/data/0/outputs.pb o0=0.93
          run = %flyte_run example/run
        """
        remote = scope.evaluate(line.options["remote"]) if "remote" in line.options else None
        is_name = remote is not None and re.fullmatch(r"[\w-]+", line.text)
        source = line.text if is_name and line.text not in scope else scope.value_or_path(line.text)
        run = opening.open_run(source, remote=remote)
        if _is_being_assigned():
            display(run)
        return run

    @no_var_expand
    @cell_magic
    def flyte_record(self, line: str, cell: str) -> Any:
        """Record each task that this cell runs locally, with either SDK, and show the run.

        Usage: %%flyte_record [NAME]

          NAME  The variable that gets the run, even if the cell fails. It is `run` if left out.
                If the cell assigns that variable itself, the run is in `recording`.

        Examples:
          %%flyte_record trial
          import flytekit
          @flytekit.task
          def half(n: int) -> float:
              return n / 2
          half(n=5)
        """
        __tracebackhide__ = True
        name = parse_line(line).text or "run"
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"{name} cannot be a variable; usage: %%flyte_record [NAME]")
        return run_recorded(self.shell, cell, name)

    @magic(takes_paths=True)
    def flyte_load(self, line: Line, scope: Scope) -> Any:
        """Open a task's inputs, outputs or error, in binary, JSON, YAML or protobuf text.

        Usage: %flyte_load PATH

        Examples:
          %flyte_save "example/first try.json" rate=0.1
          inputs = %flyte_load "example/first try.json"
        """
        return loading.load(scope.value_or_path(line.text))

    @magic(flags=["copy-data", "plain", "no-hints"], takes_paths=True)
    def flyte_save(self, line: Line, scope: Scope) -> Any:
        """Write variables as a literal file. The extension picks the form.

        Usage: %flyte_save PATH NAME... [--copy-data] [--plain] [--no-hints]

          NAME         A variable, or name=EXPR. Loaded Literals contribute all of theirs.
          --copy-data  Copy the referenced data to beside the file.
          --plain      Write the JSON or YAML that pyflyte run --inputs-file takes.
          --no-hints   Leave out what Flyte's own forms cannot hold, and say what that is.

        Examples:
          epochs = 10
          inputs = %flyte_save example/inputs.pb epochs lr=0.01
          %flyte_save example/launch.yaml inputs --plain
        """
        if len(line.words) < 2:
            raise MalformedLine("a path and at least one variable are needed")
        _check_arguments("flyte_save", line, scope)
        path, *items = line.words
        destination = scope.destination(path)
        values: Any = {}
        for item in items:
            name, _, code = item.partition("=")
            if not name.isidentifier():
                raise MalformedLine(f"{item} has no name, as in name={item}")
            value = scope.evaluate(code or name)
            if isinstance(value, Literals) and not code:
                if "copy-data" in line.options and items[1:]:
                    check_reach(value)  # among other values, they would count as the user's own
                values = value if len(items) == 1 else {**values, **value}
            else:
                values[name] = value
        return saving.save(
            destination,
            values,
            copy_data="copy-data" in line.options,
            plain="plain" in line.options,
            hints="no-hints" not in line.options,
        )

    @magic("key", "tolerance", "relative", flags=["fetch"], takes_paths=True)
    def flyte_diff(self, line: Line, scope: Scope) -> Any:
        """Compare two runs, actions, literal files or values by content.

        Usage: %flyte_diff A B [--key a,b] [--tolerance X] [--relative X] [--fetch]

          --key a,b      Match the rows of tables by these columns, not by position.
          --tolerance X  Floats that are at most X apart are equal.
          --relative X   So are floats that are at most X times the larger one apart.
          --fetch        Also read tables in a warehouse, whole. Queries cost money.

        Examples:
          %flyte_save example/good.pb loss=0.25 epochs=10
          %flyte_save example/bad.pb loss=0.26 epochs=3
          %flyte_diff example/good.pb example/bad.pb --tolerance 0.05
        """
        _check_arguments("flyte_diff", line, scope)
        a, b = map(scope.value_or_path, line.exactly(2))
        return diffs.diff(
            a,
            b,
            key=split_names(line.options.get("key", "")),
            tolerance=scope.evaluate(line.options.get("tolerance", "0")),
            relative=scope.evaluate(line.options.get("relative", "0")),
            fetch="fetch" in line.options,
        )

    @magic(flags=["allow-pickle"], takes_paths=True, runs_result=True)
    def flyte_call(self, line: Line, scope: Scope) -> Any:
        """Call a function or a task on an action's inputs, here, so that %debug lands in it.

        Usage: %flyte_call FUNCTION INPUTS [name=EXPR...] [--allow-pickle]

          INPUTS     An action, a run, Literals or a literal file.
          name=EXPR  A value in place of an input, or of a part of one such as config.lr.

        Examples:
          def split(total: int, parts: int) -> float: return total / parts
          %flyte_save example/inputs.pb total=12 parts=0
          result = %flyte_call split example/inputs.pb parts=4
        """
        changes = [match for word in line.words[2:] if (match := _OVERRIDE.fullmatch(word))]
        _check_arguments("flyte_call", line, scope)
        function, inputs, *_ = line.exactly(2 + len(changes))
        if callable(scope.peek(inputs)) and not callable(scope.peek(function)):
            raise MalformedLine("the function comes first")
        return calls.prepare(
            scope.evaluate(function),
            scope.value_or_path(inputs),
            overrides={change[1]: scope.evaluate(change[2]) for change in changes},
            allow_pickle="allow-pickle" in line.options,
        )


def _check_arguments(name: str, line: Line, scope: Scope) -> None:
    """Written as in a call, they would be taken for other values than were meant."""
    for position, word in enumerate(line.words):
        if word == "=":
            raise MalformedLine("no spaces go around =")
        if word.endswith(",") or (position and split_at_commas(word)[1:]):
            raise MalformedLine("spaces go between the arguments, and no commas")
        if position and option_meant(word, scope, SYNTAX[name]) is not None:
            raise MalformedLine(f"{word} is an option, and would be taken for a value")


def _is_being_assigned() -> bool:
    """Whether the magic's line is ``name = %magic``, whose result IPython does not show."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "run_line_magic":
        frame = frame.f_back
    caller = frame and frame.f_back
    source = linecache.getline(caller.f_code.co_filename, caller.f_lineno) if caller else ""
    return _ASSIGNED_MAGIC.match(source) is not None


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
            _keep_recording(shell.user_ns, name, run)
            display(run)
    return value


def _keep_recording(variables: dict[str, Any], name: str, run: Run) -> None:
    """If the cell has bound the name itself, that stands, and the recording gets another."""
    if variables.setdefault(name, run) is run:
        return
    spare = "recording"
    while spare == name or not isinstance(variables.get(spare, run), type(run)):
        spare += "_"
    variables[spare] = run
    print(f"The cell assigned `{name}`, so the recording is in `{spare}`.", file=sys.stderr)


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
