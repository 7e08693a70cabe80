"""The magics: thin shells over the API, whose docstrings are their help."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class, needs_local_scope, no_var_expand

from flyte_nb.analysis import audits, calls, diffs, roundtrips
from flyte_nb.api import convert
from flyte_nb.errors import FlyteNbError, unknown_name
from flyte_nb.notebook import dataset_options
from flyte_nb.notebook.lines import Line, parse_line, split_names, unquoted
from flyte_nb.notebook.scope import Scope
from flyte_nb.notebook.settings_view import SettingsReport
from flyte_nb.paths import Expression
from flyte_nb.runs import loading, saving
from flyte_nb.runs.literals import Literals
from flyte_nb.storage import mappings, settings
from flyte_nb.storage.resolver import RemoteFSPathResolver

Body = Callable[[Any, Line, Scope], Any]

_SETTINGS = ("raw_data_prefix", "storage_options", "target")


@contextmanager
def _mistakes_as_usage() -> Iterator[None]:
    try:
        yield
    except FlyteNbError as error:
        raise UsageError(str(error)) from None


def _magic(
    *valued: str, flags: Sequence[str] = (), runs_result: bool = False
) -> Callable[[Body], Any]:
    """A line magic that takes its line verbatim. With `runs_result` the body returns the user's
    own work, whose errors keep their tracebacks."""

    def decorate(body: Body) -> Any:
        @functools.wraps(body, assigned=("__name__", "__doc__"))
        def magic(self: Any, line: str, local_ns: dict[str, Any] | None = None) -> Any:
            __tracebackhide__ = True
            with _mistakes_as_usage():
                scope = Scope(self.shell.user_ns, local_ns)
                result = body(self, parse_line(line, valued, flags), scope)
            return result() if runs_result else result

        return line_magic(no_var_expand(needs_local_scope(magic)))

    return decorate


def _place(line: Line) -> Expression:
    return Expression(line.text if line.text.isidentifier() else "value")


def _exactly(count: int, line: Line, usage: str) -> list[str]:
    if len(line.words) != count:
        raise UsageError(f"usage: {usage}; put an expression with spaces in parentheses")
    return line.words


@magics_class
class FlyteMagics(Magics):
    @_magic("type", "format", "columns", "alias")
    def flyte_to_literal(self, line: Line, scope: Scope) -> Any:
        """Convert a value to a Flyte Literal.

        Usage: %flyte_to_literal EXPR [--type T] [--format csv] [--columns a,b] [--alias NAME]

          --type T       The type to write it as. Inferred if left out.
          --format F     Store a table as parquet or csv, or state a file's format.
          --columns a,b  Declare the columns that readers get. All are still stored.
          --alias NAME   Map flyte://data/NAME to the stored data.

        Examples:
          lit = %flyte_to_literal df --format csv
          lit = %flyte_to_literal [1, None] --type list[int | None]
        """
        options = line.options
        value, python_type = scope.evaluate(line.text), scope.python_type(options.get("type"))
        if "format" in options:
            python_type = dataset_options.with_format(
                value, python_type, unquoted(options["format"])
            )
        literal = convert.write(value, python_type, [_place(line)])
        if "columns" in options:
            dataset_options.declare_columns(literal, split_names(options["columns"]))
        if "alias" in options:
            dataset_options.add_alias(literal, unquoted(options["alias"]))
        return literal

    @_magic("type", "columns", flags=["allow-pickle"])
    def flyte_from_literal(self, line: Line, scope: Scope) -> Any:
        """Convert a Literal to a Python value.

        Usage: %flyte_from_literal EXPR [--type T] [--columns a,b] [--allow-pickle]

          --type T        The type to read it as. Plain data if left out.
          --columns a,b   Read only these columns of a table.
          --allow-pickle  Load pickles that others wrote. They can run any code.

        Examples:
          back = %flyte_from_literal lit --columns name,score
          cfg = %flyte_from_literal inputs["config"] --type Config
        """
        options = line.options
        return convert.read(
            convert.checked_literal(scope.evaluate(line.text)),
            scope.python_type(options.get("type")),
            [_place(line)],
            split_names(options["columns"]) if "columns" in options else None,
            "allow-pickle" in options,
        )

    @_magic("type")
    def flyte_roundtrip(self, line: Line, scope: Scope) -> Any:
        """Convert a value, read it back, and show what changed, was pickled and was stored.

        Usage: %flyte_roundtrip EXPR [--type T]

        Examples:
          %flyte_roundtrip df
          %flyte_roundtrip settings --type dict[str, int]
        """
        value, python_type = scope.evaluate(line.text), scope.python_type(line.options.get("type"))
        return roundtrips.roundtrip_named(value, python_type, _place(line))

    @_magic(flags=["fetch"])
    def flyte_explore(self, line: Line, scope: Scope) -> Any:
        """Open the explorer on a Literal, a literal file, a run folder, a dataset or any value.

        Usage: %flyte_explore EXPR_OR_PATH [--fetch]

          --fetch  Also read buckets and hosts that you have not named.

        Examples:
          %flyte_explore lit
          explorer = %flyte_explore runs/a0/outputs.pb --fetch
        """
        from flyte_nb.notebook.explorer import LiteralExplorer

        thing = scope.value_or_path(line.text)
        return LiteralExplorer(thing, fetch="fetch" in line.options, _expression=line.text)

    @_magic(flags=["prefix"])
    def flyte_resolver(self, line: Line, scope: Scope) -> Any:
        """Show the resolver map, or change it.

        Usage: %flyte_resolver [add URI PATH [--prefix] | remove URI | clear]

          --prefix  Map everything under URI too, as for a folder or bucket that has moved.

        Examples:
          %flyte_resolver
          %flyte_resolver add flyte://data/sales s3://bucket/sales
          %flyte_resolver add s3://old-bucket/runs /mnt/runs --prefix
        """
        match line.words:
            case []:
                from flyte_nb.notebook.resolver_map import ResolverMap

                return ResolverMap()
            case ["add", uri, path]:
                mappings.add(scope.path(uri), scope.path(path), is_prefix="prefix" in line.options)
            case ["remove", uri]:
                source = scope.path(uri)
                if not sum(mappings.remove(source, is_prefix=kind) for kind in (False, True)):
                    raise unknown_name("mapping of", source, RemoteFSPathResolver.mappings())
            case ["clear"]:
                RemoteFSPathResolver.clear()
            case _:
                raise UsageError(
                    "usage: %flyte_resolver [add URI PATH [--prefix] | remove URI | clear]"
                )
        return None

    @_magic()
    def flyte_load(self, line: Line, scope: Scope) -> Any:
        """Open a run's inputs, outputs or error, in binary, JSON, YAML or protobuf text.

        Usage: %flyte_load PATH

        Examples:
          outputs = %flyte_load s3://bucket/run/a0/outputs.pb
          inputs = %flyte_load "my runs/inputs.json"
        """
        return loading.load(scope.value_or_path(line.text))

    @_magic(flags=["copy-data", "no-hints"])
    def flyte_save(self, line: Line, scope: Scope) -> Any:
        """Write variables as a literal file. The extension picks the form.

        Usage: %flyte_save PATH NAME... [--copy-data] [--no-hints]

          NAME         A variable, or name=EXPR. Loaded Literals contribute all of theirs.
          --copy-data  Copy the referenced data to beside the file.
          --no-hints   Leave out what Flyte's own forms cannot hold, and say what that is.

        Examples:
          %flyte_save inputs.pb df epochs lr=0.01
          %flyte_save s3://bucket/try/inputs.pb inputs --copy-data
        """
        if len(line.words) < 2:
            raise UsageError("usage: %flyte_save PATH NAME... [--copy-data]")
        destination, *items = line.words
        values: Any = {}
        for item in items:
            name, _, code = item.partition("=")
            if not name.isidentifier():
                raise UsageError(f"{item} has no name; write name={item}")
            value = scope.evaluate(code or name)
            if isinstance(value, Literals) and not code:
                values = value if len(items) == 1 else {**values, **value}
            else:
                values[name] = value
        return saving.save(
            scope.destination(destination, line.text),
            values,
            copy_data="copy-data" in line.options,
            hints="no-hints" not in line.options,
        )

    @_magic()
    def flyte_type(self, line: Line, scope: Scope) -> Any:
        """Show the Flyte types of a type, a function or a task, and what would be pickled.

        Usage: %flyte_type EXPR

        Examples:
          %flyte_type train
          %flyte_type dict[str, list]
        """
        return audits.audit(scope.evaluate(line.text))

    @_magic("key", "tolerance")
    def flyte_diff(self, line: Line, scope: Scope) -> Any:
        """Compare two Literals, Literals or literal files by content.

        Usage: %flyte_diff A B [--key a,b] [--tolerance X]

          --key a,b      Match the rows of tables by these columns, not by position.
          --tolerance X  Floats that are at most X apart are equal.

        Examples:
          %flyte_diff good/outputs.pb bad/outputs.pb
          %flyte_diff before after --key id --tolerance 1e-9
        """
        a, b = map(scope.value_or_path, _exactly(2, line, "%flyte_diff A B"))
        tolerance = scope.evaluate(line.options.get("tolerance", "0"))
        return diffs.diff(a, b, key=split_names(line.options.get("key", "")), tolerance=tolerance)

    @_magic(flags=["allow-pickle"], runs_result=True)
    def flyte_call(self, line: Line, scope: Scope) -> Any:
        """Call a function or a task on a run's inputs, here, so that %debug lands in it.

        Usage: %flyte_call FUNCTION LITERALS [--allow-pickle]

        Examples:
          %flyte_call train runs/a0/inputs.pb
          result = %flyte_call train inputs.replace("config.lr", 0.01)
        """
        function, inputs = _exactly(2, line, "%flyte_call FUNCTION LITERALS")
        trusts = "allow-pickle" in line.options
        return calls.prepare(
            scope.evaluate(function), scope.value_or_path(inputs), allow_pickle=trusts
        )

    @_magic()
    def flyte_config(self, line: Line, scope: Scope) -> Any:
        """Show the settings and the store's size, or change settings.

        Usage: %flyte_config [raw_data_prefix=PATH] [target=flyte|flytekit] [storage_options=DICT]

        Examples:
          %flyte_config
          %flyte_config target=flytekit raw_data_prefix=s3://bucket/scratch
        """
        changes: dict[str, Any] = {}
        for word in line.words:
            key, equals, text = word.partition("=")
            if key not in _SETTINGS:
                raise unknown_name("setting", key, _SETTINGS)
            if not equals:
                raise UsageError(f"write {key}=VALUE, without spaces")
            is_code = key == "storage_options" or text == "None"
            changes[key] = scope.evaluate(text) if is_code else scope.path(text)
        settings.configure(**changes)
        return None if changes else SettingsReport()
