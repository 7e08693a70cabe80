"""The formats that tables are stored in, and telling them apart."""

from flyte_nb.errors import UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.tables.formats.arrow import Arrow
from flyte_nb.tables.formats.base import Options, TableFormat
from flyte_nb.tables.formats.csv import Csv
from flyte_nb.tables.formats.delta import Delta
from flyte_nb.tables.formats.jsonl import JsonLines
from flyte_nb.tables.formats.parquet import Parquet
from flyte_nb.tables.layout import Files
from flyte_nb.tables.stored import StoredTable
from flyte_nb.tree.references import Reference

PARQUET = Parquet()
# The first that fits wins, so a format comes before the one that its files are in.
FORMATS: list[TableFormat] = [
    Delta(),
    PARQUET,
    Arrow(),
    Csv(),
    JsonLines(),
]


def named(name: str) -> TableFormat | None:
    return next((known for known in FORMATS if known.name == name.lower()), None)


def format_of_name(uri: str) -> TableFormat | None:
    """By its suffix alone."""
    return next((known for known in FORMATS if known.is_named_by(uris.name_of(uri))), None)


def format_of(files: Files, stated: TableFormat | None = None) -> TableFormat | None:
    """The content has the first word, then whoever stated a format of text, then the names."""
    if proved := next((known for known in FORMATS if known.is_proved_by(files)), None):
        return proved
    if stated and stated.suffixes and not stated.magic:
        return stated
    by_name = {format_of_name(entry.name) for entry in files.data}
    return by_name.pop() if len(by_name) == 1 else None


def recognise(uri: str, stated: str = "") -> TableFormat | None:
    """The format of a file or folder, if it is evidently one table.

    Args:
        stated: A `File`'s format, such as ``tsv``.
    """
    files = Files(uri)
    found = format_of(files, format_of_name(f"data.{stated}"))
    if not (found and found.suffixes and files.is_dir):
        return found
    if files.has_plain_folders or len({uris.suffix_of(entry.name) for entry in files.data}) > 1:
        return None
    if not found.magic:  # people keep all sorts of text files together, so only a tool's names do
        names = (uris.name_of(entry.name) for entry in files.data)
        is_tools = all(name.startswith(("part", "0", "data.", ".")) for name in names)
        return found if is_tools or "=" in files.data[0].name else None
    if files.are_named_alike:
        return found
    try:
        parts = found.open(files, {}, glance=True).seen
        return found if len({frozenset(part.schema.names) for part in parts}) == 1 else None
    except UnreadableDataError:
        return None


def open_table(
    uri: str, file_format: str = "", read_options: Options | None = None, *, glance: bool = False
) -> StoredTable:
    """With `glance`, only the first parts, or the beginning of a file of text, are read."""
    stated = named(file_format)
    if file_format and not stated:
        raise UnreadableDataError(f"the {file_format!r} format needs its own DataFrameDecoder")
    files = Files(uri)
    found = format_of(files, stated) or stated
    (found or PARQUET).check_whole(files)
    if not found and uris.suffix_of(files.data[0].name):
        raise UnreadableDataError(
            f"{uris.redacted(files.data[0].uri)} is not Parquet or any other table that its name "
            "tells; if it is text, pass file_format='csv' or 'jsonl'"
        )
    table = (found or PARQUET).open(files, read_options or {}, glance=glance)
    if files.is_dir and (written := table.hints.get("parts", 0)) > len(table.parts):
        raise UnreadableDataError(
            f"{uris.redacted(uri)} is incomplete: it has {len(table.parts)} of {written} parts"
        )
    return table


def open_reference(reference: Reference, uri: str, *, glance: bool = False) -> StoredTable:
    return open_table(uri, reference.format, reference.read_options, glance=glance)
