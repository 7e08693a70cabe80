"""What every warehouse does alike: its URI, its errors, and the types that it narrows to."""

import abc
import importlib
import re
import typing
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, ClassVar

import pyarrow as pa

from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import checkpoint
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    StorageError,
    TypeTransformerFailedError,
    UnreadableDataError,
)
from flyte_nb.storage import access, uris
from flyte_nb.storage.filesystems import options_for, secrets
from flyte_nb.tables import arrow_types
from flyte_nb.tables.parts import concatenate
from flyte_nb.tables.projection import Columns, projected

IfExists = typing.Literal["fail", "replace", "append"]


class WarehouseTable(abc.ABC):
    title: ClassVar[str]
    extra: ClassVar[str]
    library: ClassVar[str]  # the module that the extra brings
    form: ClassVar[str]  # of a URI, for messages
    pattern: ClassVar[re.Pattern[str]]  # of what follows the protocol; its groups are the parts

    def __init__(self, uri: str) -> None:
        match = self.pattern.fullmatch(uri.partition("://")[2])
        if not match:
            # The URI is not repeated: one in another tool's form may have a password anywhere.
            raise InvalidArgumentError(f"a URI of {self.title} has the form {self.form}")
        self.uri = uri
        self.parts = {name: part for name, part in match.groupdict().items() if part}

    def batches(self, columns: Columns = None, limit: int | None = None) -> Iterator[pa.Table]:
        """At least one, so that a table without rows still has its columns."""
        access.check(self.uri)
        with self._reaching("read"), closing(self._connect(options_for(self.uri))) as client:
            for batch in self._batches(client, columns, limit):
                checkpoint()
                yield projected(batch, columns)

    def read(self, columns: Columns = None, limit: int | None = None) -> pa.Table:
        batches = []
        with progress(f"Reading from {self.title}", None, "row") as advance:
            for batch in self.batches(columns, limit):
                batches.append(batch)
                advance(len(batch))
        try:
            return concatenate(batches)
        except pa.ArrowException as error:
            raise UnreadableDataError(
                f"no one type holds all the values of a column of {self.uri} ({error}); use iter()"
            ) from None

    def narrowed(self, table: pa.Table) -> pa.Table:
        """A table as the warehouse will give it back. No value is rounded to get there."""
        if not table.num_columns:
            raise TypeTransformerFailedError(f"a table in {self.title} needs a column")
        columns = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            try:
                columns[name] = self._narrowed(arrow_types.plain(column))
            except (pa.ArrowException, NotImplementedError) as error:
                raise TypeTransformerFailedError(
                    f"column {name!r}: {self.title} cannot hold this {column.type}"
                    f"{f' ({error})' if str(error) else ''}; convert it"
                ) from None
        return pa.table(columns)

    def write(self, table: pa.Table, if_exists: IfExists) -> None:
        """All the rows of a `narrowed` table arrive, or none."""
        with self._reaching("write"), closing(self._connect(options_for(self.uri))) as client:
            self._write(client, table, if_exists)

    @abc.abstractmethod
    def _connect(self, options: dict[str, Any]) -> Any: ...

    @abc.abstractmethod
    def _batches(self, client: Any, columns: Columns, limit: int | None) -> Iterator[pa.Table]: ...

    @abc.abstractmethod
    def _narrowed(self, column: pa.Array) -> pa.Array:
        """Raises NotImplementedError for a type that has no counterpart."""

    @abc.abstractmethod
    def _write(self, client: Any, table: pa.Table, if_exists: IfExists) -> None: ...

    @abc.abstractmethod
    def _diagnose(self, error: Exception) -> tuple[type[StorageError], str]:
        """Which of our errors a client's is, and its cause."""

    def _taken(self) -> InvalidArgumentError:
        return InvalidArgumentError(
            f"{self.uri} exists; name a new table, or give the DataFrame "
            "if_exists='replace' or if_exists='append'"
        )

    @contextmanager
    def _reaching(self, verb: str) -> Iterator[None]:
        failure = f"cannot {verb} {uris.redacted(self.uri)}"
        try:
            importlib.import_module(self.library)
        except ImportError:
            advice = f"install flyte-nb with its {self.extra} extra, flyte-nb[{self.extra}]"
            raise StorageError(f"{failure}: {advice}") from None
        try:
            yield
        except FlyteNbError:
            raise
        except Exception as error:  # a client lets those of its transport and its keys through
            kind, cause = self._diagnose(error)
            for secret in secrets():
                cause = cause if secret in self.uri else cause.replace(secret, "…")
            raise kind(f"{failure}: {uris.redacted(' '.join(cause.split()))[:400]}") from None


def widest(kind: pa.DataType) -> pa.DataType:
    """Warehouses have one size of each scalar, and keep an instant without its zone."""
    kind = arrow_types.plain_type(kind)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    for fits, wide in _WIDEST:
        if fits(kind):
            return wide
    raise NotImplementedError


_WIDEST: Sequence[tuple[Any, pa.DataType]] = (
    (pa.types.is_boolean, pa.bool_()),
    (pa.types.is_integer, pa.int64()),
    (pa.types.is_floating, pa.float64()),
    (arrow_types.is_text, pa.string()),
    (pa.types.is_null, pa.string()),
    (pa.types.is_binary, pa.binary()),
    (pa.types.is_large_binary, pa.binary()),
    (pa.types.is_fixed_size_binary, pa.binary()),
    (pa.types.is_date, pa.date32()),
    (pa.types.is_time, pa.time64("us")),
)
