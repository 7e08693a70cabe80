"""Local files on their way into the store, where a Literal must say truly what they are."""

from typing import Any

from flyte_nb.errors import UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.tables import formats
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.text import ORIGIN
from flyte_nb.tables.layout import Files


def identify(uri: str, stated: str, wanted: str, options: Options) -> tuple[str, bool]:
    """The files' format, and whether a copy of them serves a task that wants this one.

    Args:
        stated: What the user says that the files are, if anything.
        wanted: The format in the declared type, if any.
    """
    if (stated or wanted) and not formats.named(stated or wanted):
        return stated or wanted, True  # only the user's own handlers know
    files = Files(uri)
    found = formats.format_of(files, formats.named(stated))
    found = found or formats.format_of(files, formats.named(wanted))
    claimed = formats.named(stated or ("" if found else wanted))
    is_a_log = found and not found.suffixes  # whose files may well be what the user says
    if claimed and found is not claimed and not is_a_log:
        claimed.check_whole(files)
        truth = f"is {found.title}, not" if found else "is not"
        raise UnreadableDataError(f"{uris.redacted(uri)} {truth} {claimed.title}")
    if not found:
        return "", True
    found.check_whole(files)
    converts = (target := formats.named(wanted)) and target is not found and target.is_writable
    return found.name, found.is_portable(files, options) and not (converts or files.has_uncommitted)


def read_to_store_again(uri: str, file_format: str, options: Options) -> Any:
    """As a pandas frame if it was one, and else as an Arrow table that says how it was read."""
    table = formats.open_table(uri, file_format, options)
    table.warn_of_doubts()
    if "pandas" in table.hints or table.schema.pandas_metadata:
        from flyte_nb.tables.pandas.restore import read_frame

        return read_frame(table, None)
    origin = " ".join([f"Converted from {uris.name_of(uri)}.", *table.facts([]).notes])
    return table.read().replace_schema_metadata({**(table.schema.metadata or {}), ORIGIN: origin})
