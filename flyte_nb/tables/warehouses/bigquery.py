"""BigQuery. Rows are listed and loaded through its REST interface, so no SQL is ever made."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from flyte_nb.errors import (
    AccessDeniedError,
    MissingDataError,
    StorageError,
    TypeTransformerFailedError,
)
from flyte_nb.tables import arrow_types
from flyte_nb.tables.projection import Columns, check_columns
from flyte_nb.tables.warehouses.base import IfExists, WarehouseTable, widest

_PAGE_ROWS = 50_000
_REQUEST_SECONDS = 120
_RETRY_SECONDS = 15  # the client would try an unreachable server for ten minutes
_NUMERIC, _BIGNUMERIC = pa.decimal128(38, 9), pa.decimal256(76, 38)
_TYPE_NAMES = {
    pa.bool_(): "BOOLEAN",
    pa.int64(): "INTEGER",
    pa.float64(): "FLOAT",
    pa.string(): "STRING",
    pa.binary(): "BYTES",
    pa.date32(): "DATE",
    pa.time64("us"): "TIME",
    pa.timestamp("us"): "DATETIME",
    pa.timestamp("us", "UTC"): "TIMESTAMP",
    _NUMERIC: "NUMERIC",
    _BIGNUMERIC: "BIGNUMERIC",
}
_DISPOSITIONS = {"fail": "WRITE_EMPTY", "replace": "WRITE_TRUNCATE", "append": "WRITE_APPEND"}


class BigQueryTable(WarehouseTable):
    title, extra, library = "BigQuery", "bigquery", "google.cloud.bigquery"
    form = "bq://project:dataset.table"
    # An old project has a domain before it, and a table may have a partition after it.
    # Beyond ASCII, where names have marks, dashes and spaces, BigQuery is the judge.
    pattern = re.compile(
        r"(?P<project>([\w-]+\.[\w.-]+:)?[\w-]+)[:.](?P<dataset>\w+)"
        r"\.(?P<table>[\w \xa0-\U0010ffff-]+(\$\w+)?)"
    )

    def _connect(self, options: dict[str, Any]) -> Any:
        from google.cloud import bigquery

        return bigquery.Client(**{"project": self.parts["project"], **options})

    @property
    def _reference(self) -> Any:
        from google.cloud import bigquery

        dataset = bigquery.DatasetReference(self.parts["project"], self.parts["dataset"])
        return dataset.table(self.parts["table"])

    def _batches(self, client: Any, columns: Columns, limit: int | None) -> Iterator[pa.Table]:
        from google.cloud import bigquery

        table = client.get_table(self._reference, **_timeouts())
        fields = [field.to_api_repr() for field in table.schema]
        if columns is not None:
            roots = check_columns(pa.schema(map(_outline, fields)), columns)
            # Cells come in the table's order, whatever the order that they were asked for in.
            fields = [field for field in fields if field["name"] in roots]
        schema = [bigquery.SchemaField.from_api_repr(_readable(field)) for field in fields]
        table.schema = schema
        rows = client.list_rows(
            table, columns and schema, max_results=limit, page_size=_PAGE_ROWS, **_timeouts()
        )
        for batch in rows.to_arrow_iterable():
            # The client marks lists as never null, which no other reader of a table does.
            usual = pa.schema([(field.name, _stored_type(field.type)) for field in batch.schema])
            yield pa.Table.from_batches([batch]).cast(usual)

    def _narrowed(self, column: pa.Array) -> pa.Array:
        return _without_null_lists(column.cast(_stored_type(column.type)))

    def _write(self, client: Any, table: pa.Table, if_exists: IfExists) -> None:
        from google.cloud import bigquery

        existing = None if if_exists == "replace" else self._existing_fields(client)
        if if_exists == "fail" and existing is not None:  # the job would fill an empty table
            raise self._taken()
        load = {
            "sourceFormat": "PARQUET",
            "parquetOptions": {"enableListInference": True},
            "schema": {"fields": _described(table.column_names, table.columns, existing or ())},
            "writeDisposition": _DISPOSITIONS[if_exists],
        }
        with tempfile.TemporaryFile() as file:
            pq.write_table(table, file)
            job = client.load_table_from_file(
                file,
                self._reference,
                size=file.tell(),
                rewind=True,
                job_config=bigquery.LoadJobConfig.from_api_repr({"load": load}),
            )
        job.result()

    def _existing_fields(self, client: Any) -> list[dict[str, Any]] | None:
        from google.api_core.exceptions import NotFound

        try:
            table = client.get_table(self._reference, **_timeouts())
        except NotFound:
            return None
        return [field.to_api_repr() for field in table.schema]

    def _diagnose(self, error: Exception) -> tuple[type[StorageError], str]:
        from google.api_core import exceptions
        from google.auth.exceptions import DefaultCredentialsError, RefreshError

        if isinstance(error, exceptions.RetryError):
            error = error.cause
        details = getattr(error, "errors", None) or [{}]
        cause = details[0].get("message") or str(error)
        if isinstance(error, DefaultCredentialsError):
            return AccessDeniedError, (
                "no credentials were found; run `gcloud auth application-default login`, "
                "or give storage_options={'bq': {'credentials': ...}}"
            )
        if isinstance(error, exceptions.NotFound):
            return MissingDataError, f"it does not exist ({cause})"
        # A spent quota has the status of a denial too.
        is_forbidden = details[0].get("reason", "accessDenied") in ("accessDenied", "forbidden")
        if isinstance(error, exceptions.Unauthorized | RefreshError) or (
            isinstance(error, exceptions.Forbidden) and is_forbidden
        ):
            return AccessDeniedError, f"access denied ({cause})"
        return StorageError, cause


def _timeouts() -> dict[str, Any]:
    from google.cloud.bigquery import DEFAULT_RETRY

    return {"retry": DEFAULT_RETRY.with_timeout(_RETRY_SECONDS), "timeout": _REQUEST_SECONDS}


def _outline(field: dict[str, Any]) -> pa.Field:
    """Only the names that a projection can ask for."""
    members = field.get("fields", ()) if field.get("mode") != "REPEATED" else ()
    return pa.field(field["name"], pa.struct(map(_outline, members)))


def _readable(field: dict[str, Any]) -> dict[str, Any]:
    """These keep the text that they arrive as, which not every release of the client would."""
    if field["type"] in ("INTERVAL", "JSON"):
        return field | {"type": "STRING"}
    return field | {"fields": list(map(_readable, field["fields"]))} if "fields" in field else field


def _stored_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind) and kind.num_fields:
        return pa.struct([(member.name, _stored_type(member.type)) for member in kind])
    if arrow_types.is_list(kind) and not arrow_types.is_list(kind.value_type):
        return pa.list_(_stored_type(kind.value_type))
    if pa.types.is_decimal(kind):
        return _NUMERIC if kind.scale <= 9 and kind.precision - kind.scale <= 29 else _BIGNUMERIC
    return widest(kind)


def _without_null_lists(column: pa.Array) -> pa.Array:
    """BigQuery stores a missing list as an empty one."""
    if pa.types.is_struct(column.type):
        members = list(map(_without_null_lists, column.flatten()))
        return pa.StructArray.from_arrays(members, fields=list(column.type), mask=column.is_null())
    if not pa.types.is_list(column.type):
        return column
    if (items := column.flatten()).null_count:
        raise NotImplementedError("a list has a null in it")
    ends = pc.cumulative_sum(column.value_lengths().fill_null(0))
    offsets = pa.concat_arrays([pa.array([0], ends.type), ends])
    return pa.ListArray.from_arrays(offsets, _without_null_lists(items))


def _described(
    names: Sequence[str], columns: Sequence[pa.ChunkedArray], existing: Sequence[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Left to itself, a load job would take times without a zone for UTC."""
    by_name = {field["name"].lower(): field for field in existing}
    pairs = zip(names, columns, strict=True)
    return [_field(name, column, by_name.get(name.lower(), {})) for name, column in pairs]


def _field(name: str, column: pa.ChunkedArray, existing: dict[str, Any]) -> dict[str, Any]:
    """A job may not change the mode of a field that the table has."""
    field: dict[str, Any] = {"name": name}
    if pa.types.is_list(column.type):
        field["mode"], column = "REPEATED", pc.list_flatten(column)
    elif existing.get("mode") == "REQUIRED":
        if column.null_count:
            raise TypeTransformerFailedError(f"column {name!r} has nulls, and is REQUIRED there")
        field["mode"] = "REQUIRED"
    if not pa.types.is_struct(column.type):
        return field | {"type": _TYPE_NAMES[column.type]}
    members = _described(
        column.type.names, column.drop_null().flatten(), existing.get("fields", ())
    )
    return field | {"type": "RECORD", "fields": members}
