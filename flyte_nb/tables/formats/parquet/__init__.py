"""Parquet, which is Flyte's default, and how we write it."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from flyte_nb.concurrency.progress import progress
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.storage import store
from flyte_nb.storage.filesystems import storage_errors
from flyte_nb.tables.formats.base import Options, TableFormat
from flyte_nb.tables.formats.parquet.file import ParquetFile
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import BATCH_ROWS
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire import hints as hint_format
from flyte_nb.wire.hints import Hints

_SAMPLE_ROWS = 4096
_VALUES_PER_STEP = 4096


class Parquet(TableFormat):
    name, title = "parquet", "Parquet"
    suffixes = (".parquet", ".pq")
    magic = (b"PAR1",)

    def member(self, number: str | None = None) -> str:
        return number or "00000"

    def write(self, table: pa.Table, uri: str, hints: Hints) -> None:
        _write_parquet(table, uri, hints)

    def open(self, files: Files, options: Options, *, glance: bool) -> StoredTable:
        parts = {entry: ParquetFile(entry, glance) for entry in files.data}
        return self.assemble(files, parts, glance=glance)


def _write_parquet(table: pa.Table, uri: str, hints: Hints) -> None:
    _check_fixed_lists(table)
    try:
        with store.drafting(uri) as draft:
            _write(table, draft, uri, hints)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        culprit = next((f for f in table.schema if not _is_storable(table.select([f.name]))), None)
        what = f"column {culprit.name!r}: {culprit.type}" if culprit else "the table"
        raise TypeTransformerFailedError(f"{what} cannot be stored as Parquet ({error})") from None


def _check_fixed_lists(table: pa.Table) -> None:
    """Before release 26, Arrow writes a null in a fixed-size list and then cannot read it."""
    if int(pa.__version__.partition(".")[0]) >= 26:
        return
    for name in (field.name for field in table.schema if "fixed_size_list" in str(field.type)):
        try:
            pq.write_table(table.select([name]), trial := pa.BufferOutputStream())
            pq.ParquetFile(trial.getvalue()).read()
        except pa.ArrowException:
            raise TypeTransformerFailedError(
                f"column {name!r}: this pyarrow cannot store a null in a fixed-size list; "
                "cast it to a list, or install pyarrow 26 or later"
            ) from None


def _write(table: pa.Table, path: str, uri: str, hints: Hints) -> None:
    repetitive = [name for name in table.column_names if _repeats(table[name])]
    options = {"use_dictionary": repetitive, "write_batch_size": _VALUES_PER_STEP}
    hints = {**hints, "rows": len(table), "names": table.column_names}
    try:
        with (
            pa.OSFile(path, "wb") as sink,
            pq.ParquetWriter(sink, table.schema, **options) as writer,
            progress("Writing Parquet", len(table), "row") as advance,
        ):
            for start in range(0, len(table) or 1, BATCH_ROWS):
                group = table.slice(start, BATCH_ROWS)
                writer.write_table(group)
                advance(len(group))
            # Not in the schema's metadata, which Arrow would store a second time.
            writer.add_key_value_metadata({hint_format.KEY: hint_format.dump_hints(hints)})
    except OSError:
        with storage_errors(uri, "write"):
            raise


def _repeats(column: pa.ChunkedArray) -> bool:
    """A dictionary of mostly distinct values makes writing much slower and the file no smaller."""
    if pa.types.is_dictionary(column.type):
        return True
    sample = column.slice(0, _SAMPLE_ROWS)
    try:
        return bool(pc.count_distinct(sample).as_py() * 2 <= len(sample))
    except pa.ArrowNotImplementedError:
        return False


def _is_storable(table: pa.Table) -> bool:
    try:
        pq.write_table(table, pa.MockOutputStream())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return False
    return True
