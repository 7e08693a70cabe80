"""View nodes for references: what the Literal says, then what a cheap look at storage adds."""

from flyte_nb.paths import Steps
from flyte_nb.storage import resolver, store, transfer, uris
from flyte_nb.storage.ranges import read_range
from flyte_nb.tree.contents import settled
from flyte_nb.tree.references import Reference
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import noting_failure as noting_failure
from flyte_nb.view.wording import clipped, counted, size_text
from flyte_nb.wire.pickle_opcodes import pickled_class

_TYPES = {"file": "File", "dir": "Dir", "dataset": "DataFrame", "array": "ndarray"}
_ENTRIES = 10
_HEAD_BYTES = 4096


def shown(uri: str) -> str:
    return clipped(uris.redacted(uri), 400)


def name_reference(node: Node, reference: Reference) -> None:
    node["kind"] = reference.kind
    node["type"] = _TYPES.get(reference.kind, reference.kind)
    if reference.format and reference.kind in ("file", "dir", "dataset"):
        node["type"] += f"[{clipped(reference.format, 40)}]"
    node["preview"] = clipped(uris.name_of(uris.redacted(reference.uri)), 100)
    facts = node.setdefault("facts", [])
    facts.append(("URI", shown(reference.uri)))
    if match := resolver.find_match(reference.uri):
        facts.append(("resolves to", shown(match.resolved)))


def look_at(node: Node, reference: Reference, steps: Steps, entries: int = _ENTRIES) -> None:
    with noting_failure(node):
        uri, kind = resolver.locate(reference.uri, steps), settled(reference).kind
        if kind == "dataset":
            from flyte_nb.tables.formats import open_reference
            from flyte_nb.view.datasets import describe_dataset

            describe_dataset(node, reference, open_reference(reference, uri, glance=True))
        elif kind == "dir":
            _look_in_folder(node, uri, entries)
        else:
            _look_at_file(node, uri, kind)


def _look_in_folder(node: Node, uri: str, limit: int) -> None:
    node["kind"], node["type"] = "dir", node["type"].replace("File", "Dir")
    entries = store.list_folder(uri)
    if any(entry.name == transfer.UNFINISHED for entry in entries):
        raise transfer.unfinished(uri)
    folders = sum(entry.is_dir for entry in entries)
    parts = [counted(len(entries) - folders, "file"), *[counted(folders, "folder")] * bool(folders)]
    node["preview"] += f", {', '.join(parts)}"
    node["text"] = "\n".join(
        f"{'' if entry.is_dir else size_text(entry.size):>9}  {clipped(entry.name, 100)}"
        + "/" * entry.is_dir
        for entry in entries[:limit]
    )
    if len(entries) > limit:
        node.setdefault("notes", []).append(f"{len(entries) - limit:,} more entries are left out.")


def _look_at_file(node: Node, uri: str, kind: str) -> None:
    entry = store.info(uri)
    size = entry.size
    if kind != "file":
        head = read_range(entry, 0, min(size, _HEAD_BYTES))
        if kind == "pickle":
            what = pickled_class(head, read_range(entry, max(size - 8, 0), size))
        else:  # an .npy header is one line of text
            what = head[10:].partition(b"\n")[0].decode("latin-1").strip()
        node["preview"] = clipped(what)
    node["preview"] += f", {size_text(size)}"
