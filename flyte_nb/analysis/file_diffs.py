"""Comparing files by streamed hash, and directories by entry."""

from collections.abc import Iterator

from flyte_nb.analysis.diff_report import Change
from flyte_nb.paths import Key, Steps, format_path
from flyte_nb.storage import transfer
from flyte_nb.storage.store import Entry
from flyte_nb.view.wording import size_text
from flyte_nb.work.threads import concurrently


def compare_files(a: Entry, b: Entry, path: str) -> Iterator[Change]:
    sizes = [f"{entry.size:,} bytes" for entry in (a, b)]
    if a.size != b.size:
        yield Change(path, "changed", sizes[0], sizes[1])
        return
    digests = concurrently(transfer.digest, [a, b])
    if digests[0] != digests[1]:
        before, after = (f"{s}, sha256 {d[:12]}" for s, d in zip(sizes, digests, strict=True))
        yield Change(path, "changed", before, after)


def compare_folders(a: str, b: str, steps: Steps) -> Iterator[Change]:
    before, after = ({entry.name: entry for entry in transfer.whole_leaves(uri)} for uri in (a, b))

    def compare(name: str) -> list[Change]:
        path = format_path((*steps, Key(name)))
        if name not in after:
            return [Change(path, "removed", _size(before[name]), "")]
        if name not in before:
            return [Change(path, "added", "", _size(after[name]))]
        if before[name].is_dir or after[name].is_dir:
            is_same = before[name].is_dir == after[name].is_dir
            return (
                []
                if is_same
                else [Change(path, "changed", _size(before[name]), _size(after[name]))]
            )
        return list(compare_files(before[name], after[name], path))

    for changes in concurrently(compare, sorted(before | after)):
        yield from changes


def _size(entry: Entry) -> str:
    return "an empty folder" if entry.is_dir else size_text(entry.size)
