"""One Parquet file: its footer, read once, and its rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.storage.backends import reaching
from flyte_nb.storage.store import Entry
from flyte_nb.tables.arrow_types import cast, schema_from_text
from flyte_nb.tables.sources import open_for_arrow
from flyte_nb.wire import hints as hint_format
from flyte_nb.wire.hints import Hints

# Small reads that stop at the last page needed, however large the row group is.
_STREAMING = {"pre_buffer": False, "buffer_size": 64 * 1024}
_REMOTE_STREAMING = {"pre_buffer": False, "buffer_size": 256 * 1024}
_HINTS_KEY = hint_format.KEY.encode()
_SCHEMA_KEY = b"ARROW:schema"
_WHOLE_GROUP_BYTES = 48 * 2**20


class ParquetFile:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    @cached_property
    def footer(self) -> pq.FileMetaData:
        with self._source() as source:
            return pq.read_metadata(source)

    @cached_property
    def group_rows(self) -> list[int]:
        """Some writers leave the footer's own total at zero."""
        return [self.footer.row_group(i).num_rows for i in range(self.footer.num_row_groups)]

    @cached_property
    def hints(self) -> Hints:
        keys = self.footer.metadata or {}
        if _HINTS_KEY not in keys or _SCHEMA_KEY not in keys:
            return {}
        # A tool that rewrote the rows may have carried our key along, into its Arrow schema.
        written = schema_from_text(keys[_SCHEMA_KEY])
        if _HINTS_KEY in (written.metadata or {}):
            return {}
        hints = hint_format.parse_hints(keys[_HINTS_KEY])
        has_its_rows = not written.names or hints.get("rows") == sum(self.group_rows)
        return hints if has_its_rows and hints.get("names") == written.names else {}

    @cached_property
    def schema(self) -> pa.Schema:
        if self.hints:  # Parquet has no seconds, no date64 and no dictionaries but of text
            return schema_from_text(self.footer.metadata[_SCHEMA_KEY])
        with self._reader(**_STREAMING) as reader:
            schema = reader.schema_arrow
        kept = {key: value for key, value in (schema.metadata or {}).items() if key != _HINTS_KEY}
        return schema.with_metadata(kept) if kept else schema.remove_metadata()

    def is_small(self, group: int) -> bool:
        return bool(self.footer.row_group(group).total_byte_size <= _WHOLE_GROUP_BYTES)

    def read(self, names: Sequence[str], groups: Sequence[int] | None = None) -> pa.Table:
        with self._reader(pre_buffer=not uris.is_local(self.entry.uri)) as reader:
            groups = range(len(self.group_rows)) if groups is None else groups
            return self._as_written(reader.read_row_groups(groups, names), names)

    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        options = _STREAMING if uris.is_local(self.entry.uri) else _REMOTE_STREAMING
        with self._reader(**options) as reader:
            for batch in reader.iter_batches(rows, [group], names, use_threads=False):
                yield self._as_written(pa.Table.from_batches([batch]), names)

    def _as_written(self, table: pa.Table, names: Sequence[str]) -> pa.Table:
        if table.column_names != list(names):
            table = table.select(names)
        if self.hints:
            for position, name in enumerate(names):
                member = self.schema.field(name)
                if table.field(position).type != member.type:
                    table = table.set_column(position, member, cast(table[name], member.type))
        return table.replace_schema_metadata(self.schema.metadata)

    @cached_property
    def _int96_unit(self) -> str:
        """Nanoseconds wrap outside 1677 to 2262, so they are used only for data that has some."""
        leaves = self.footer.schema
        names = [leaf.path for leaf in leaves if leaf.physical_type == "INT96"]
        names = [name for name in names if "." not in name]
        if not names or not sum(self.group_rows):
            return "us"
        for fine, coarse in zip(self._probe(names, "ns"), self._probe(names, "us"), strict=True):
            rest = pc.subtract(fine, pc.multiply(coarse, 1000))
            in_range = pc.all(pc.less(pc.abs(coarse), 2**63 // 1000)).as_py()
            if in_range and pc.any(pc.not_equal(rest, 0)).as_py():
                return "ns"
        return "us"

    def _probe(self, names: list[str], unit: str) -> list[pa.Array]:
        with self._source() as source:
            reader = pq.ParquetFile(source, coerce_int96_timestamp_unit=unit, **_STREAMING)
            return [c.cast(pa.int64()) for c in next(reader.iter_batches(1024, None, names))]

    @contextmanager
    def _reader(self, **options: Any) -> Iterator[pq.ParquetFile]:
        footer, unit = self.footer, self._int96_unit
        with self._source() as source:
            yield pq.ParquetFile(
                source,
                metadata=footer,
                coerce_int96_timestamp_unit=unit,
                page_checksum_verification=True,
                **options,
            )

    @contextmanager
    def _source(self) -> Iterator[Any]:
        uri = self.entry.uri
        with open_for_arrow(self.entry) as stream, reaching(uri):
            try:
                yield stream
            except (pa.ArrowException, OSError) as error:
                if isinstance(error, FlyteNbError | PermissionError | FileNotFoundError):
                    raise
                cause = uris.redacted(str(error).partition("\n")[0])
                is_text = uri.lower().endswith((".txt", ".dat", ".tab"))
                advice = "; if it is CSV, pass file_format='csv'" if is_text else ""
                raise UnreadableDataError(
                    f"{uris.redacted(uri)} is not a whole Parquet file: {cause.rstrip('.')}{advice}"
                ) from None
