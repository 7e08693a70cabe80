"""Snowflake: a table, or the result of a query that has already run."""

import contextlib
import re
import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import AccessDeniedError, InvalidArgumentError, MissingDataError, StorageError
from flyte_nb.tables.projection import Columns, check_columns
from flyte_nb.tables.warehouses.base import IfExists, WarehouseTable, widest

_LOGIN_SECONDS = 20
_CHUNK_ROWS = 1_000_000
_UNQUOTED = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_MISSING = (2003, 2043, 90105, 90106)  # "does not exist or not authorized", of each kind of object
_NO_RESULT = (709, 710)
_DENIED = (3001, 251005, 251006, 251008)  # no privilege, user, password or key
_REJECTED_LOGIN = ("08001", "08004", "28000")  # SQL states
_TYPE_NAMES = {
    pa.bool_(): "BOOLEAN",
    pa.int64(): "NUMBER(38, 0)",
    pa.float64(): "FLOAT",
    pa.string(): "TEXT",
    pa.binary(): "BINARY",
    pa.date32(): "DATE",
    pa.time64("us"): "TIME",
    pa.timestamp("us"): "TIMESTAMP_NTZ",
    pa.timestamp("us", "UTC"): "TIMESTAMP_TZ",
}
_TYPES_BY_NAME = {name: kind for kind, name in _TYPE_NAMES.items()} | {
    "REAL": pa.float64(),
    "VARIANT": pa.string(),
    "TIMESTAMP_LTZ": pa.timestamp("us", "UTC"),
}


class SnowflakeTable(WarehouseTable):
    title, extra, library = "Snowflake", "snowflake", "snowflake.connector"
    form = "snowflake://user/account/warehouse/database/schema/table, or a query's id as the last"
    # flytekit has also written a colon after the user. The account becomes part of a host's name.
    pattern = re.compile(
        r"(?P<user>[^/:]+)[/:](?P<account>[\w.-]+)/(?P<warehouse>[^/]+)/(?P<database>[^/]+)"
        r"/(?P<schema>[^/]+)/((?P<query>[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})|(?P<table>[^/]+))",
        re.ASCII | re.IGNORECASE,
    )

    def _connect(self, options: dict[str, Any]) -> Any:
        import snowflake.connector

        named = {part: self.parts[part] for part in ("user", "account", "warehouse")}
        return snowflake.connector.connect(
            **{"login_timeout": _LOGIN_SECONDS, **named, **self._saved_login(options), **options}
            | {part: self.parts[part] for part in ("database", "schema")}
            | {"arrow_number_to_decimal": True}
        )

    def _saved_login(self, options: dict[str, Any]) -> dict[str, Any]:
        """The connection in ``connections.toml`` that is named, or else one for this account."""
        from snowflake.connector.config_manager import CONFIG_MANAGER

        saved = CONFIG_MANAGER["connections"]
        account = str(options.get("account", self.parts["account"])).lower()
        fitting = [
            name
            for name in (CONFIG_MANAGER["default_connection_name"], *saved)
            if saved.get(name, {}).get("account", "").lower() == account
        ]
        has_own = options.keys() & {"password", "private_key", "private_key_file", "authenticator"}
        name = options.get("connection_name") or next(iter(() if has_own else fitting), "")
        if name not in saved:
            return {}
        login = {key: saved[name][key] for key in ("user", "account") if key in saved[name]}
        return {"connection_name": str(name)} | {key: str(part) for key, part in login.items()}

    def _batches(self, client: Any, columns: Columns, limit: int | None) -> Iterator[pa.Table]:
        cursor = client.cursor()
        if query := self.parts.get("query"):
            source = f"TABLE(RESULT_SCAN('{query}'))"
        elif not (source := self._existing_table(cursor)):
            raise MissingDataError(
                f"cannot read {self.uri}: it does not exist, or your role may not see it", self.uri
            )
        chosen = "*"
        if columns is not None:
            chosen = ", ".join(map(_quoted, check_columns(_schema_of(cursor, source), columns)))
        cursor.execute(f"SELECT {chosen} FROM {source}{f' LIMIT {limit}' if limit else ''}")
        schema = pa.schema(map(_field, cursor.description))
        batches = [batch for batch in cursor.get_result_batches() if batch.rowcount]
        if not batches:
            yield schema.empty_table()
        while batches:  # a batch keeps its rows once it has fetched them
            arrays = map(_settled, _arrays_of(batches.pop(0)), schema.types)
            yield pa.table(list(arrays), names=schema.names)

    def _qualified(self, table: str) -> str:
        names = (_resolved(self.parts["database"]), _resolved(self.parts["schema"]), table)
        return ".".join(map(_quoted, names))

    def _existing_table(self, cursor: Any) -> str:
        """flytekit takes the name as it is spelled, and people mean what SQL would make of it."""
        from snowflake.connector.errors import ProgrammingError

        for name in dict.fromkeys((self.parts["table"], _resolved(self.parts["table"]))):
            try:
                _schema_of(cursor, self._qualified(name))
            except ProgrammingError as error:
                if error.errno not in _MISSING:
                    raise
            else:
                return self._qualified(name)
        return ""

    def _narrowed(self, column: pa.Array) -> pa.Array:
        if pa.types.is_decimal(column.type):
            return _settled(column, _number(column.type.precision, column.type.scale))
        return _settled(column, widest(column.type))

    def _write(self, client: Any, table: pa.Table, if_exists: IfExists) -> None:
        """The rows go to a table that ends with the session, and from there in one statement."""
        if "query" in self.parts:
            raise InvalidArgumentError(f"{self.uri} is the result of a query; name a table")
        cursor = client.cursor()
        existing = self._existing_table(cursor)
        if existing and if_exists == "fail":
            raise self._taken()
        names = list(map(_quoted, table.column_names))
        if not existing:
            action = f"CREATE TABLE {self._qualified(_resolved(self.parts['table']))} AS"
        elif if_exists == "replace":
            action = f"CREATE OR REPLACE TABLE {existing} COPY GRANTS AS"
        else:
            _check_appendable(table.schema, _schema_of(cursor, existing))
            action = f"INSERT INTO {existing} ({', '.join(names)})"
        chosen = ", ".join(f"C{position} AS {name}" for position, name in enumerate(names))
        cursor.execute(f"{action} SELECT {chosen} FROM {_upload(client, table)}")
        client.commit()

    def _diagnose(self, error: Exception) -> tuple[type[StorageError], str]:
        from snowflake.connector.errors import ForbiddenError, OperationalError

        number, cause = getattr(error, "errno", None), getattr(error, "raw_msg", "") or str(error)
        if number in _NO_RESULT or (number in _MISSING and "query" in self.parts):
            advice = "a result lasts for 24 hours, and only for the user who ran the query"
            return MissingDataError, f"{advice} ({cause})"
        if number in _MISSING:
            return MissingDataError, cause
        if isinstance(error, OperationalError):  # the network, whatever its state says
            return StorageError, cause
        is_rejected = getattr(error, "sqlstate", "") in _REJECTED_LOGIN
        if is_rejected or number in _DENIED or isinstance(error, ForbiddenError):
            advice = "log in through connections.toml or storage_options={'snowflake': {...}}"
            return AccessDeniedError, f"access denied; {advice} ({cause})"
        return StorageError, cause


def _resolved(name: str) -> str:
    return name.upper() if _UNQUOTED.fullmatch(name) else name


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _schema_of(cursor: Any, source: str) -> pa.Schema:
    return pa.schema(map(_field, cursor.execute(f"SELECT * FROM {source} LIMIT 0").description))


def _field(column: Any) -> pa.Field:
    """A type that is not known here is null, to which nothing is cast."""
    from snowflake.connector.constants import FIELD_ID_TO_NAME

    name = FIELD_ID_TO_NAME[column.type_code]
    if name == "FIXED":
        return pa.field(column.name, _number(column.precision, column.scale))
    return pa.field(column.name, _TYPES_BY_NAME.get(name, pa.null()))


def _number(precision: int, scale: int) -> pa.DataType:
    return pa.decimal128(min(precision, 38), scale) if scale else pa.int64()


def _arrays_of(batch: Any) -> list[Any]:
    from snowflake.connector.errors import NotSupportedError

    try:
        return list(batch.to_arrow().columns)
    except (NotSupportedError, NotImplementedError):  # the result is not in Arrow's format
        return [pa.array(cells) for cells in zip(*batch.create_iter(), strict=True)]


def _settled(column: pa.Array, usual: pa.DataType) -> pa.Array:
    """Each batch comes in the smallest type for its own rows. It gets the column's usual one,
    unless it has nanoseconds, more than 64 bits, or a structure."""
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return column.cast(usual)
    if pa.types.is_integer(usual):
        return column.cast(pa.decimal128(38, 0))
    if pa.types.is_timestamp(usual):
        return column.cast(pa.timestamp("ns", usual.tz))
    return column


def _type_name(kind: pa.DataType) -> str:
    if pa.types.is_decimal(kind):
        return f"NUMBER({kind.precision}, {kind.scale})"
    return _TYPE_NAMES[widest(kind)]


def _check_appendable(new: pa.Schema, existing: pa.Schema) -> None:
    check_columns(existing, new.names)
    for column in new:
        theirs = _type_name(existing.field(column.name).type)
        if theirs != _type_name(column.type):
            note_loss(f"column {column.name!r} is {theirs} there, and Snowflake will convert it")


def _upload(client: Any, table: pa.Table) -> str:
    """The temporary table that now has the rows. No name of the user's is in it."""
    import pandas as pd
    from snowflake.connector import pandas_tools

    name = f"FLYTE_NB_{uuid.uuid4().hex.upper()}"
    table = table.rename_columns([f"C{position}" for position in range(table.num_columns)])
    columns = ", ".join(f"{column.name} {_type_name(column.type)}" for column in table.schema)
    client.cursor().execute(f"CREATE TEMPORARY TABLE {name} ({columns})")
    if len(table):
        # Without `overwrite` the connector loads bytes as text. With it, older ones also create a
        # table of this name, which would be permanent unless they are told otherwise.
        options: dict[str, Any] = {"overwrite": True, "table_type": "temporary"}
        options |= {"use_logical_type": True, "chunk_size": _CHUNK_ROWS}
        frame = table.to_pandas(types_mapper=pd.ArrowDtype)
        if (loaded := pandas_tools.write_pandas(client, frame, name, **options)[2]) != len(table):
            raise OSError(f"only {loaded:,} of {len(table):,} rows were loaded")
    return name
