"""The magics that convert a value or look at it."""

from typing import TYPE_CHECKING, Annotated, Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, magics_class

from flyte_nb.conversion import convert
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.inference import infer_type
from flyte_nb.debug import audits, roundtrips
from flyte_nb.handles import frame_handlers, kinds
from flyte_nb.handles.dataframe import select_columns
from flyte_nb.notebook.magics.base import Line, Scope, split_names, unquoted
from flyte_nb.notebook.magics.declaring import magic
from flyte_nb.paths import Expression
from flyte_nb.runs.locations import is_location
from flyte_nb.storage import resolver, uris
from flyte_nb.storage.resolver import RemoteFSPathResolver
from flyte_nb.tree.contents import open_node
from flyte_nb.tree.references import Reference
from flyte_nb.values.introspection import derives
from flyte_nb.wire.pb import Literal

if TYPE_CHECKING:
    from flyte_nb.tables.stored import StoredTable


def _place(line: Line) -> Expression:
    return Expression(line.text if line.text.isidentifier() else "value")


@magics_class
class ValueMagics(Magics):
    @magic("type", "format", "columns", "alias")
    def flyte_to_literal(self, line: Line, scope: Scope) -> Any:
        """Convert a value to a Flyte Literal.

        Usage: %flyte_to_literal EXPR [--type T] [--format csv] [--columns a,b] [--alias NAME]

          --type T       The type to write it as. Inferred if left out.
          --format F     A table's format (parquet, csv, arrow, jsonl), or a file's.
          --columns a,b  Declare the columns that readers get. All are still stored.
          --alias NAME   Map flyte://data/NAME to the stored data.

        Examples:
          import pandas as pd
          df = pd.DataFrame({"name": ["Ada"], "score": [9.5]})
          lit = %flyte_to_literal df --format csv
          lit = %flyte_to_literal [1, None] --type list[int | None]
        """
        options = line.options
        value, python_type = scope.evaluate(line.text), scope.python_type(options.get("type"))
        if "format" in options:
            python_type = _with_format(value, python_type, unquoted(options["format"]))
        literal = convert.write(value, python_type, [_place(line)])
        if "columns" in options:
            _declare_columns(literal, split_names(options["columns"]))
        if "alias" in options:
            _add_alias(literal, unquoted(options["alias"]))
        return literal

    @magic("type", "columns", flags=["allow-pickle"])
    def flyte_from_literal(self, line: Line, scope: Scope) -> Any:
        """Convert a Literal to a Python value.

        Usage: %flyte_from_literal EXPR [--type T] [--columns a,b] [--allow-pickle]

          --type T        The type to read it as. Plain data if left out.
          --columns a,b   Read only these columns of a table.
          --allow-pickle  Load pickles that others wrote. They can run any code.

        Examples:
          import pandas as pd
          lit = %flyte_to_literal pd.DataFrame({"name": ["Ada"], "score": [9.5]})
          back = %flyte_from_literal lit --columns score
          inputs = %flyte_save example/inputs.pb rate=1
          rate = %flyte_from_literal inputs["rate"] --type float
        """
        options, thing = line.options, scope.value_or_path(line.text)
        if is_location(thing):
            raise UsageError(
                f"{line.text} is a file, and no Literal; did you mean %flyte_load {line.text}"
            )
        literal, python_type = (
            convert.checked_literal(thing),
            scope.python_type(options.get("type")),
        )
        columns = split_names(options["columns"]) if "columns" in options else None
        if columns and (python_type is None or derives(python_type, "pandas.DataFrame")):
            columns = _stored_columns(literal, columns)
        return convert.read(
            literal, python_type, [_place(line)], columns, "allow-pickle" in options
        )

    @magic("type")
    def flyte_roundtrip(self, line: Line, scope: Scope) -> Any:
        """Convert a value, read it back, and show what changed, was pickled and was stored.

        Usage: %flyte_roundtrip EXPR [--type T]

        Examples:
          %flyte_roundtrip {"shape": (2, 3), "name": "base"}
          %flyte_roundtrip {"folds": 5} --type dict[str, int]
        """
        value, python_type = scope.evaluate(line.text), scope.python_type(line.options.get("type"))
        return roundtrips.roundtrip_named(value, python_type, _place(line))

    @magic(flags=["fetch"], takes_paths=True)
    def flyte_explore(self, line: Line, scope: Scope) -> Any:
        """Open the explorer on a run, a literal file, a dataset or any value.

        Usage: %flyte_explore EXPR_OR_PATH [--fetch]

          --fetch  Also read buckets and hosts that you have not named.

        Examples:
          %flyte_explore {"loss": [0.9, 0.5, 0.4]}
          %flyte_save example/outputs.pb score=0.9
          explorer = %flyte_explore example/outputs.pb
        """
        from flyte_nb.notebook.explorer import LiteralExplorer

        thing = scope.value_or_path(line.text)
        return LiteralExplorer(thing, fetch="fetch" in line.options, _expression=line.text)

    @magic()
    def flyte_type(self, line: Line, scope: Scope) -> Any:
        """Show the Flyte types of a type, a function or a task, and what would be pickled.

        Usage: %flyte_type EXPR

        Examples:
          def train(rate: float, folds: list[int]) -> dict: ...
          %flyte_type train
          %flyte_type dict[str, list]
        """
        return audits.audit(scope.evaluate(line.text))


def _with_format(value: Any, python_type: Any, file_format: str) -> Any:
    hint = TypeHint.of(infer_type(value) if python_type is None else python_type)
    classes = [variant.origin for variant in hint.variants()]
    if not any(kinds.kind_of(cls) or frame_handlers.is_frame_class(cls) for cls in classes):
        raise UsageError(f"--format is for a table or a file, not {hint}")
    return Annotated[hint.full, file_format]


def _declare_columns(literal: Literal, names: list[str]) -> None:
    """Puts a projection in a dataset's Literal, with each column's type as it was stored."""
    reference = open_node(literal)
    if not (isinstance(reference, Reference) and reference.kind == "dataset"):
        raise UsageError("--columns is for a table")
    if uris.is_warehouse(reference.uri):  # to ask for the types would be a query
        select_columns(reference.declared, names)
        return
    from flyte_nb.tables.column_types import declarable_type

    schema = _glance(reference).empty(_stored_columns(literal, names)).table.schema
    reference.declared.ClearField("columns")
    for field in schema:
        reference.declared.columns.add(name=field.name, literal_type=declarable_type(field.type))


def _stored_columns(literal: Literal, names: list[str]) -> list[str]:
    """A CSV keeps its index beside its columns, and pandas gets that back with any of them."""
    reference = open_node(literal)
    if not (isinstance(reference, Reference) and reference.format == "csv"):
        return names
    from flyte_nb.tables.query.shown import index_labels

    table = _glance(reference)
    apart = set(map(str, index_labels(table))) - set(table.schema.names)
    if stored := [name for name in names if name not in apart]:
        return stored
    raise UsageError("a CSV's index comes with its columns, so name one of those too")


def _glance(reference: Reference) -> "StoredTable":
    from flyte_nb.tables.formats import open_reference

    return open_reference(reference, resolver.locate(reference.uri), glance=True)


def _add_alias(literal: Literal, name: str) -> None:
    reference = open_node(literal)
    if not isinstance(reference, Reference):
        raise UsageError("--alias is for a table, a file or a directory, which have a URI")
    RemoteFSPathResolver.add_mapping(f"flyte://data/{name}", reference.uri)
