"""Writing the files of a saved or recorded run, which `sources.saved` reads."""

import contextlib
import json
import shutil
import threading
import uuid
from collections.abc import Callable, Iterable

from flyte_nb import limits
from flyte_nb.errors import FlyteNbError, InvalidArgumentError, StorageError
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs.searching import layout_of
from flyte_nb.runs.sources import saved
from flyte_nb.runs.sources.saved import DATA, FILES_FOLDER, OWN_DATA, SIGN, Entry, Header, file_name
from flyte_nb.storage import resolver, store, transfer, uris
from flyte_nb.tree.contents import fetch_offloaded
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import relocate
from flyte_nb.wire import binary_form
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Literal

_OTHER_ARCHIVES = (".7z", ".bz2", ".gz", ".tar", ".tgz", ".xz", ".zst")


class RunFiles:
    """A new folder of files. Its name is random, so no earlier run in `parent` is disturbed.

    `wants` says whether the data at a URI is to be copied. Safe in any thread.
    """

    def __init__(self, parent: str, wants: Callable[[str], bool] = lambda _: True) -> None:
        self.name = f"files-{uuid.uuid4().hex[:8]}"
        self.path = uris.join(parent, self.name)
        self._wants = wants
        self._copies: dict[object, str] = {}
        self._locks: dict[object, threading.Lock] = {}

    def path_of(self, number: int, part: str) -> str:
        return uris.join(self.path, file_name(number, part))

    def put(self, number: int, part: str, document: Document) -> list[str]:
        """Store a document with its data. Returns what had to be left out, and why."""
        left_out = []

        def own(reference: Reference, path: Steps) -> str:
            try:
                return self._copy_once(resolver.locate(reference.uri, path)) or reference.uri
            except FlyteNbError as error:
                left_out.append(f"The data of {format_path(path)} was not kept: {error.message}")
                return reference.uri

        document = document.with_literals({})
        for name, literal in document.literals.items():
            _inline_offloaded(literal, limits.OFFLOAD_CHAIN)
            relocate(literal, own, (part, name))
        store.write_bytes(self.path_of(number, part), binary_form.dump(document))
        return left_out

    def _copy_once(self, source: str) -> str | None:
        if not self._wants(source):
            return None
        if uris.is_warehouse(source):
            raise StorageError(f"{uris.redacted(source)} stays in its warehouse")
        # A task may rewrite a local file that an earlier one has read.
        key = (source, *local_files(source)) if uris.is_local(source) else source
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._copies:
                self._copies[key] = self._copy(source)
        return self._copies[key]

    def _copy(self, source: str) -> str:
        folder, name = uuid.uuid4().hex, uris.name_of(source)
        name = name if name.strip(".") else "data"
        destination = uris.join(self.path, DATA, folder, name)
        if store.info(source).is_dir:
            transfer.copy_tree(source, destination, skip=self.path)
        else:
            transfer.copy_file(source, destination)
        return uris.join(OWN_DATA, folder, name)

    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def check_folder(uri: str) -> None:
    """Whether a run may be written to a folder."""
    shown = uris.redacted(uri)
    if uris.suffix_of(uri) in _OTHER_ARCHIVES or (store.exists(uri) and not store.info(uri).is_dir):
        raise InvalidArgumentError(f"{shown} is a file's name, and a run is a folder or a .zip")
    if layout_of(uri) not in (None, saved):
        raise InvalidArgumentError(
            f"{shown} holds Flyte's own files of a run, which a copy would hide"
        )


def local_files(path: str) -> list[store.Entry]:
    entry = store.info(path)
    return store.list_tree(path) if entry.is_dir else [entry]


def _inline_offloaded(literal: Literal, depth: int) -> None:
    """An offloaded Literal's own references could not follow the run when it moves."""
    if literal.HasField("offloaded_metadata"):
        with contextlib.suppress(FlyteNbError):  # then it is reported as any missing data is
            if depth:
                literal.CopyFrom(fetch_offloaded(literal))
        depth -= 1
    members = [*literal.collection.literals, *literal.map.literals.values()]
    for member in [literal.scalar.union.value] if literal.scalar.HasField("union") else members:
        if not member.scalar.HasField("primitive"):
            _inline_offloaded(member, depth)


def index_lines(lines: Iterable[Header | Entry]) -> bytes:
    return b"".join(json.dumps(line).encode() + b"\n" for line in lines)


def files_folder_in(folder: str) -> str | None:
    """Where the files are of the run that was last written to `folder`, if one was."""
    with contextlib.suppress(FlyteNbError, ValueError, TypeError, KeyError):
        index = store.read_bytes(uris.join(folder, SIGN), limits.LITERAL_FILE_BYTES)
        name = json.loads(index.partition(b"\n")[0])["files"]
        return uris.join(folder, name) if FILES_FOLDER.fullmatch(name) else None
    return None


def remove_files_folder(uri: str | None) -> None:
    if uri is None:
        return
    if uris.is_local(uri):
        shutil.rmtree(uri, ignore_errors=True)
        return
    with contextlib.suppress(FlyteNbError):
        for entry in store.list_tree(uri):
            store.remove(entry.uri)
