"""What ``%flyte_to_literal`` does for ``--format``, ``--columns`` and ``--alias``."""

from typing import Annotated, Any

from IPython.core.error import UsageError

from flyte_nb.engine.annotations import TypeHint
from flyte_nb.engine.inference import infer_type
from flyte_nb.handles import frame_handlers, sdk_handles
from flyte_nb.handles.columns import select_columns
from flyte_nb.storage import resolver, uris
from flyte_nb.storage.resolver import RemoteFSPathResolver
from flyte_nb.tree.contents import open_node
from flyte_nb.tree.references import Reference
from flyte_nb.wire.pb import Literal


def with_format(value: Any, python_type: Any, file_format: str) -> Any:
    hint = TypeHint.of(infer_type(value) if python_type is None else python_type)
    classes = [variant.origin for variant in hint.variants()]
    if not any(sdk_handles.kind_of(cls) or frame_handlers.is_frame_class(cls) for cls in classes):
        raise UsageError(f"--format is for a table or a file, not {hint}")
    return Annotated[hint.full, file_format]


def declare_columns(literal: Literal, names: list[str]) -> None:
    """Puts a projection in a dataset's Literal, with each column's type as it was stored."""
    reference = open_node(literal)
    if not (isinstance(reference, Reference) and reference.kind == "dataset"):
        raise UsageError("--columns is for a table")
    if uris.is_warehouse(reference.uri):  # to ask for the types would be a query
        select_columns(reference.declared, names)
        return
    from flyte_nb.tables.column_types import declarable_type
    from flyte_nb.tables.formats import open_reference

    table = open_reference(reference, resolver.locate(reference.uri), glance=True)
    schema = table.empty(names).table.schema
    reference.declared.ClearField("columns")
    for field in schema:
        reference.declared.columns.add(name=field.name, literal_type=declarable_type(field.type))


def add_alias(literal: Literal, name: str) -> None:
    reference = open_node(literal)
    if not isinstance(reference, Reference):
        raise UsageError("--alias is for a table, a file or a directory, which have a URI")
    RemoteFSPathResolver.add_mapping(f"flyte://data/{name}", reference.uri)
