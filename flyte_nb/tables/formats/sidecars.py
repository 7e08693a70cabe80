"""Hints in a file beside the text that they describe, and replacing both as if at once.

A rewrite first leaves its hints under the digest of its text, then replaces the text, and last
moves the hints into place. So wherever it is killed, the text itself says which hints are its own.
"""

import posixpath
from collections.abc import Callable
from typing import IO

from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables.layout import Files
from flyte_nb.wire.hints import Hints, dump_hints

_NAME = "_flyte_nb.json"


def _name_for(member: str) -> str:
    """Parts have one each."""
    folder, name = posixpath.split(member)
    return posixpath.join(folder, _NAME if name in ("data.csv", ".csv") else f"_{name}.{_NAME[1:]}")


def find(files: Files) -> dict[Entry, Entry]:
    """Each data file's sidecar, or nothing unless all have one."""
    interrupted = {name.rpartition(".")[0] for name in files.by_name}
    found = {}
    for member in files.data:
        name = _name_for(member.name)
        pending = f"{name}.{transfer.digest(member)}" if name in interrupted else name
        if not (sidecar := files.by_name.get(pending) or files.by_name.get(name)):
            return {}
        found[member] = sidecar
    if uris.is_local(files.uri) and Files(files.uri).entries != files.entries:
        raise store.changed(files.data[0])  # a local listing takes long enough to mix versions
    return found


def write(uri: str, fill: Callable[[IO[bytes]], Hints]) -> None:
    """`fill` writes the text, and returns its hints."""
    folder, is_rewrite = uris.parent_of(uri), store.exists(uri)
    sidecar = uris.join(folder, _name_for(uris.name_of(uri)))
    with store.writing(uri) as stream:
        hints = dump_hints({**fill(stream), "bytes": stream.tell()}).encode()
        stream.flush()
        first = f"{sidecar}.{transfer.digest(store.info(stream.name))}" if is_rewrite else sidecar
        store.write_bytes(first, hints)
    if is_rewrite:
        store.write_bytes(sidecar, hints)
        for entry in store.list_folder(folder):
            if entry.name.startswith(f"{uris.name_of(sidecar)}."):
                store.remove(entry.uri)
