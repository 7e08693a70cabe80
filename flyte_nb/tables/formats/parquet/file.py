"""One Parquet file: its footer, read once, and its rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from flyte_nb.storage import ranges, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables.arrow_types import cast, plain, schema_from_text
from flyte_nb.tables.formats.parquet import footers, times
from flyte_nb.tables.lazy import cached_property
from flyte_nb.tables.parts import GROUP_BYTES, Part, TableStatistics
from flyte_nb.tables.sources import check_read, opened
from flyte_nb.wire import hints as hint_format
from flyte_nb.wire.hints import Hints

_HINTS_KEY = hint_format.KEY.encode()
_SCHEMA_KEY = b"ARROW:schema"
# Small reads stop at the last page needed, however large the row group is.
_BUFFER_BYTES = 64 * 1024
_REMOTE_BUFFER_BYTES = 4 * 2**20


@dataclass(eq=False)
class ParquetFile(Part):
    entry: Entry
    glance: bool = False

    @cached_property
    def footer(self) -> pq.FileMetaData:
        with opened(self.entry, "Parquet") as source:
            return pq.read_metadata(source)

    @property
    def is_open(self) -> bool:
        return "schema" in vars(self)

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
        with self._reader() as reader:
            schema = reader.schema_arrow
        kept = {key: value for key, value in (schema.metadata or {}).items() if key != _HINTS_KEY}
        return schema.with_metadata(kept) if kept else schema.remove_metadata()

    @cached_property
    def _julian(self) -> list[str]:
        return times.julian_columns(self.footer, self.schema)

    def facts(self, names: Sequence[str]) -> TableStatistics:
        facts = footers.facts_of(self.footer, self.schema, self._leaves_of(names))
        for name, column in facts.columns.items():
            if column.bounds and name in self._julian:
                column.bounds = times.gregorian(column.bounds)
        return facts

    def is_small(self, group: int) -> bool:
        return bool(self.footer.row_group(group).total_byte_size <= GROUP_BYTES)

    def spans(self, names: Sequence[str], group: int) -> list[tuple[int, int]]:
        chunks = self.footer.row_group(group)
        leaves = self._leaves_of(names).values()
        return [footers.span_of(chunks.column(leaf)) for some in leaves for leaf in some]

    def read(self, names: Sequence[str], groups: Sequence[int]) -> pa.Table:
        self._fetch(names, groups)
        with self._reader() as reader:
            return self._as_written(reader.read_row_groups(groups, names), names)

    def stream(self, names: Sequence[str], rows: int, group: int) -> Iterator[pa.Table]:
        size = self.footer.row_group(group).total_byte_size
        rows = max(1, min(rows, self.group_rows[group] * GROUP_BYTES // (size or 1)))
        if self.is_small(group):
            self._fetch(names, [group])
        remote_buffer = min(_REMOTE_BUFFER_BYTES, GROUP_BYTES // (len(names) or 1))
        is_local = uris.is_local(self.entry.uri)
        return self._batches(names, rows, [group], _BUFFER_BYTES if is_local else remote_buffer)

    def head(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        names = footers.cheap_to_preview(self.footer, self._leaves_of(names), self.entry.size)
        return self._batches(names, rows, range(self.group_count), _BUFFER_BYTES)

    def _batches(
        self, names: Sequence[str], rows: int, groups: Sequence[int], buffer: int
    ) -> Iterator[pa.Table]:
        with self._reader(buffer) as reader:
            for group in groups:
                for batch in reader.iter_batches(rows, [group], names, use_threads=False):
                    check_read(self.entry)
                    yield self._as_written(pa.Table.from_batches([batch]), names)

    def _fetch(self, names: Sequence[str], groups: Sequence[int]) -> None:
        """Arrow would ask a store for one column chunk after another."""
        if not uris.is_local(self.entry.uri):
            ranges.prefetch([(self.entry, *span) for g in groups for span in self.spans(names, g)])

    @cached_property
    def _leaves(self) -> footers.Leaves:
        return footers.leaves_by_column(self.schema)

    def _leaves_of(self, names: Sequence[str]) -> footers.Leaves:
        return {name: self._leaves[name] for name in names}

    def _as_written(self, table: pa.Table, names: Sequence[str]) -> pa.Table:
        if table.column_names != list(names):
            table = table.select(names)
        if self.hints:
            for position, name in enumerate(names):
                member = self.schema.field(name)
                if table.field(position).type != member.type:
                    table = table.set_column(position, member, cast(table[name], member.type))
        for name in set(self._julian).intersection(names):
            position = table.schema.get_field_index(name)
            table = table.set_column(
                position, table.field(name), times.gregorian(plain(table[name]))
            )
        return table.replace_schema_metadata(self.schema.metadata)

    @cached_property
    def _int96_unit(self) -> str:
        return times.int96_unit(self.entry, self.footer, glance=self.glance)

    @contextmanager
    def _reader(self, buffer: int = 0) -> Iterator[pq.ParquetFile]:
        # Without reading ahead, no thread of Arrow's is left to call into Python as it exits.
        options: dict[str, Any] = {"pre_buffer": False, "buffer_size": buffer}
        options |= {"metadata": self.footer, "coerce_int96_timestamp_unit": self._int96_unit}
        with opened(self.entry, "Parquet") as source:
            yield pq.ParquetFile(source, page_checksum_verification=True, **options)
