"""Comparing datasets, and files that hold tables, by their rows."""

from flyte_nb.compare.diff_report import Change
from flyte_nb.compare.terms import Terms
from flyte_nb.errors import NotFetchedError, UnreadableDataError
from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import resolver, uris
from flyte_nb.tables import formats, warehouses
from flyte_nb.tables.query.alignment import Side
from flyte_nb.tables.query.comparison import compare_tables
from flyte_nb.tables.stored import StoredTable
from flyte_nb.tree.references import Reference
from flyte_nb.wording import counted


def compare_datasets(a: Reference, b: Reference, steps: Steps, terms: Terms) -> list[Change]:
    return _by_rows(_side(a, steps, terms), _side(b, steps, terms), steps, terms)


def _side(reference: Reference, steps: Steps, terms: Terms) -> Side:
    uri = resolver.locate(reference.uri, steps)
    if not uris.is_warehouse(uri):
        return Side(formats.open_reference(reference, uri), reference.columns)
    table = warehouses.table_at(uri)
    if not terms.fetch:
        raise NotFetchedError(f"queries cost money; fetch=True reads all of it from {table.title}")
    if not terms.key:
        terms.note(f"{table.title} keeps no order of rows; give a key to match them by.")
    return Side(StoredTable.of(table.read(reference.columns)), None)


def compare_table_files(
    a: str, b: str, stated_format: str, steps: Steps, terms: Terms
) -> list[Change] | None:
    """None unless both files can be read as tables."""
    try:
        found = [formats.recognise(uri, stated_format) for uri in (a, b)]
        if not (found[0] and found[1]):
            return None
        left, right = formats.open_table(a, found[0].name), formats.open_table(b, found[1].name)
        changes = _by_rows(Side(left, None), Side(right, None), steps, terms)
    except UnreadableDataError:
        return None
    if found[0] is not found[1]:
        changes.append(Change(format_path(steps), "changed", left.format, right.format, "format"))
    return changes


def _by_rows(a: Side, b: Side, steps: Steps, terms: Terms) -> list[Change]:
    key = terms.key_for(a.schema.names, b.schema.names, steps)
    if not (found := compare_tables(a, b, key, terms.tolerance)):
        return []
    before, after = (
        f"{counted(rows, 'row')} × {counted(side.width, 'column')}"
        for rows, side in zip(found.rows, (a, b), strict=True)
    )
    return [Change(format_path(steps), "changed", before, after, table=found)]
