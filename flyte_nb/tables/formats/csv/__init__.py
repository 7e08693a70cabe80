"""CSV: ours with its types beside it, the SDKs', and whatever people save."""

from collections.abc import Sequence
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from flyte_nb.storage import settings
from flyte_nb.storage.store import Entry
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.csv.write import parsed_type, write_csv
from flyte_nb.tables.formats.text import DescribedText, TextFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import LoadedPart, Part
from flyte_nb.tables.stored import StoredTable
from flyte_nb.wire.hints import Hints
from flyte_nb.wire.targets import TARGETS


class Csv(TextFormat):
    name, title = "csv", "CSV"
    suffixes = (".csv", ".tsv")
    is_flytes = True
    keeps_index = False  # as in the SDKs

    def member(self, number: str | None = None) -> str:
        return f"{number}.csv" if number else TARGETS[settings.current().target].csv_member

    def is_portable(self, files: Files, options: Options) -> bool:
        """The SDKs read only plain CSV under their own names."""
        return bool(_sdk_members(files)) and not options

    def open(self, files: Files, options: Options, *, glance: bool) -> StoredTable:
        # A folder may hold the members of both SDKs, with the same rows.
        files.data = _sdk_members(files)[:1] or files.data
        # A task without rows may leave a part without a header.
        files.data = [entry for entry in files.data if entry.size] or files.data
        return super().open(files, options, glance=glance)

    def write_rows(self, table: pa.Table, stream: IO[bytes]) -> Hints:
        return write_csv(table, stream)

    def parse(
        self, source: Any, part: DescribedText, names: Sequence[str], first: bool
    ) -> pa.Table:
        hints, schema = part.hints, part.schema
        return pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(
                column_names=schema.names,
                skip_rows_after_names=int(first),
                block_size=max(2**20, 2 * hints["widest"]),
            ),
            pyarrow.csv.ParseOptions(
                newlines_in_values=hints.get("multiline", True), ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types={name: parsed_type(schema.field(name).type) for name in names},
                include_columns=names,
                null_values=[hints.get("null") or ""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=hints.get("null") is not None,
            ),
        )

    def infer(self, files: Files, options: Options, *, glance: bool) -> Part:
        from flyte_nb.tables.formats.csv.foreign import read_foreign

        from_sdk = bool(_sdk_members(files))
        return LoadedPart(partial(read_foreign, self, files, options, from_sdk, glance))

    def end_of_rows(self, text: bytes) -> int:
        """After an odd number of quotes a line break is inside a cell."""
        end = last = max(text.rfind(b"\n"), text.rfind(b"\r") if b"\n" not in text else -1)
        quotes = text.count(b'"', 0, end)
        while quotes % 2 and end > 0:
            end, last = text.rfind(b"\n", 0, end), end
            quotes -= text.count(b'"', max(end, 0), last)
        return end + 1


def _sdk_members(files: Files) -> list[Entry]:
    names = (target.csv_member for target in TARGETS.values() if files.is_dir)
    return [files.by_name[name] for name in names if name in files.by_name]
