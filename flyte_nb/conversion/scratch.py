"""Converting a value only to look at it, which must leave nothing in the user's store."""

import dataclasses
import hashlib
import os
import shutil
import warnings
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flyte_nb.conversion import convert
from flyte_nb.errors import PickleFallbackWarning
from flyte_nb.storage import settings, store, transfer, uris
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import relocate
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.sdk_objects import local_outputs


class _Lease:
    """A folder is removed when the last reference to this goes."""


@contextmanager
def scratch_store(readers: Iterable[object] = ()) -> Iterator[str]:
    """What is converted inside goes to a temporary folder, which goes when the block ends.

    If the block has put objects into `readers`, the folder lasts as long as any of them does.
    """
    folder, lease = transfer.scratch_path("look"), _Lease()
    weakref.finalize(
        lease, shutil.rmtree, uris.parent_of(folder), ignore_errors=True
    ).atexit = False
    diverted = dataclasses.replace(settings.current(), scratch=folder)
    try:
        # What is only looked at is never unpickled, so that warning would be noise.
        quiet = warnings.catch_warnings(action="ignore", category=PickleFallbackWarning)
        with settings.using(diverted), quiet:
            yield folder
    finally:
        for reader in readers:
            weakref.finalize(reader, id, lease)  # which holds the lease until the reader is gone
        del lease


def scratch_literal(value: Any) -> Literal:
    """Its data lasts until the process ends, and is kept once however often it is looked at."""
    with scratch_store() as folder:
        literal = convert.to_literal(local_outputs(value) or value)
        relocate(literal, lambda reference, _: _kept_once(reference, folder))
    return literal


def _kept_once(reference: Reference, scratch: str) -> str:
    if not uris.is_under(reference.uri, scratch):
        return reference.uri
    own = uris.join(scratch, reference.uri.removeprefix(f"{scratch}/").partition("/")[0])
    files = [
        (e.name, e.is_dir or transfer.digest(e)) for e in store.list_tree(own, empty_folders=True)
    ]
    kept = uris.join(transfer.scratch_root(), hashlib.sha256(ascii(files).encode()).hexdigest())
    with suppress(OSError):  # the same content is there already
        os.rename(own, kept)
    return (kept if os.path.exists(kept) else own) + reference.uri.removeprefix(own)
