"""Parts that differ in columns or types, in the one schema of their table."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from flyte_nb.errors import UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.tables import arrow_types
from flyte_nb.tables.layout import Files
from flyte_nb.tables.projection import repeated_name


def common_schema(uri: str, schemas: Sequence[pa.Schema], files: Files | None) -> pa.Schema:
    if (twice := repeated_name(schemas[0].names)) is not None:
        raise UnreadableDataError(f"{uris.redacted(uri)} has two columns named {twice!r}")
    if all(other.equals(schemas[0]) for other in schemas):
        return schemas[0]
    if files:
        files.check_related([schema.names for schema in schemas], may_diverge=True)
    try:
        unified = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise _misfit(uri, error) from None
    return pa.schema([column.with_nullable(True) for column in unified], unified.metadata)


def fitted(
    uri: str, rows: pa.Table, fields: Sequence[pa.Field], partition: Mapping[str, pa.Scalar]
) -> pa.Table:
    """A column that the rows lack has their partition's value, or else nulls."""

    def column(field: pa.Field) -> pa.ChunkedArray:
        if rows.schema.get_field_index(field.name) >= 0:
            return arrow_types.cast(rows[field.name], field.type)
        if field.name in partition:
            return pa.repeat(partition[field.name], len(rows))
        return pa.nulls(len(rows), field.type)

    try:
        return pa.table(list(map(column, fields)), schema=pa.schema(fields, rows.schema.metadata))
    except pa.ArrowException as error:
        raise _misfit(uri, error) from None


def _misfit(uri: str, error: Exception) -> UnreadableDataError:
    return UnreadableDataError(f"the parts of {uris.redacted(uri)} do not fit together: {error}")
