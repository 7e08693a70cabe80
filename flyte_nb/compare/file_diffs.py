"""Comparing files by hash and then by what they hold, and folders by entry."""

from collections.abc import Iterator

from flyte_nb.compare.diff_report import Change
from flyte_nb.compare.terms import Terms
from flyte_nb.compare.text_diffs import compare_text_files
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.paths import Key, Steps, format_path
from flyte_nb.storage import transfer
from flyte_nb.storage.store import Entry
from flyte_nb.wording import size_text


def compare_files(
    a: Entry, b: Entry, steps: Steps, terms: Terms, stated_format: str = ""
) -> list[Change]:
    lines = [f"{entry.size:,} bytes" for entry in (a, b)]
    if a.size == b.size:
        digests = concurrently(transfer.digest, [a, b])
        if digests[0] == digests[1]:
            return []
        lines = [f"{lines[0]}, sha256 {digest[:12]}" for digest in digests]
    changes = _by_content(a, b, steps, terms, stated_format)
    if changes is None:
        return [Change(format_path(steps), "changed", lines[0], lines[1])]
    if not changes:
        terms.note(f"{format_path(steps) or 'The file'} holds equal values in other bytes.")
    return changes


def _by_content(
    a: Entry, b: Entry, steps: Steps, terms: Terms, stated_format: str
) -> list[Change] | None:
    """Each way to compare answers None for files of another kind."""
    from flyte_nb.compare.array_diffs import compare_by_value
    from flyte_nb.compare.table_diffs import compare_table_files

    changes = compare_by_value(a, b, steps, terms.tolerance, stated_format)
    if changes is None:
        changes = compare_table_files(a.uri, b.uri, stated_format, steps, terms)
    return compare_text_files(a, b, steps) if changes is None else changes


def compare_folders(a: str, b: str, steps: Steps, terms: Terms) -> Iterator[Change]:
    before, after = (
        {entry.name: entry for entry in transfer.list_finished_tree(uri)} for uri in (a, b)
    )

    def compare(name: str) -> list[Change]:
        old, new, place = before.get(name), after.get(name), (*steps, Key(name))
        if old and new and old.is_dir == new.is_dir:
            return [] if old.is_dir else compare_files(old, new, place, terms)
        kind = "changed" if old and new else "removed" if old else "added"
        return [Change(format_path(place), kind, _size(old), _size(new))]

    for changes in concurrently(compare, sorted(before | after)):
        yield from changes


def _size(entry: Entry | None) -> str:
    if entry is None:
        return ""
    return "an empty folder" if entry.is_dir else size_text(entry.size)
