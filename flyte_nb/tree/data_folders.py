"""Data that travels with a literal file, in ``NAME_data/<random>/`` beside it.

The URIs are absolute, because the SDKs read no others. So wherever the file is opened, a copy of
such a folder beside it takes the place of the original.
"""

import contextlib
import functools
import os
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from flyte_nb.errors import FlyteNbError, StorageError
from flyte_nb.storage import store, uris
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import references_in, relocate
from flyte_nb.wire.pb import Literal

RUN_DATA = "run_data"  # the data folder of a saved run

_MARK = re.compile(rb"_data[/\\][0-9a-f]{32}")
_IN_DATA_FOLDER = re.compile(r"/([^/]+_data)/([0-9a-f]{32})(?=/|$)")


def data_folder_for(file: str) -> str:
    return uris.join(uris.parent_of(file), f"{PurePosixPath(uris.name_of(file)).stem}_data")


def is_in_a_saved_run(uri: str) -> bool:
    return any(found[1] == RUN_DATA for found in _IN_DATA_FOLDER.finditer(uri))


def home_of(uri: str) -> str | None:
    """The data folder that something is in."""
    found = list(_IN_DATA_FOLDER.finditer(uri))
    return uri[: found[-1].end(1)] if found else None


def data_folders_of(literals: Iterable[Literal]) -> set[str]:
    """The local data folders that these Literals refer to, by names that no stranger can guess."""
    found = set()
    for literal in literals:
        if _MARK.search(literal.SerializeToString()):
            with contextlib.suppress(FlyteNbError):  # damage is told to whoever reads that place
                found |= {reference.uri for reference, _ in references_in(literal)}
    places = (uris.real(uri) for uri in found if uris.is_local(uri) and "\0" not in uri)
    matches = (_IN_DATA_FOLDER.search(place) for place in places)
    return {m.string[: m.end(1)] for m in matches if m and os.path.isdir(m.string[: m.end()])}


def prefer_data_in(data_folder: str, literals: Iterable[Literal]) -> None:
    """Point the Literals, in place, at the copies of their data that their file has.

    Those are in its `data_folder`, or beside that in a folder that has kept its first name.
    """
    folder, own_name = uris.parent_of(data_folder), uris.name_of(data_folder)

    @functools.cache
    def copies_in(name: str) -> set[str]:
        try:
            return {entry.name for entry in store.list_folder(uris.join(folder, name))}
        except StorageError:
            return set()

    def nearest(reference: Reference, _path: object) -> str:
        uri = reference.uri.replace("\\", "/") if uris.is_local(reference.uri) else reference.uri
        for found in _IN_DATA_FOLDER.finditer(uri):
            for name in (own_name, found[1]):
                if (uri[: found.start()], found[1]) == (folder, name):
                    break
                if found[2] in copies_in(name):
                    return uris.join(folder, name) + uri[found.end(1) :]
        return reference.uri

    for literal in literals:
        if _MARK.search(literal.SerializeToString()):
            with contextlib.suppress(FlyteNbError):  # damage is told to whoever reads that place
                relocate(literal, nearest)
