"""Literals that were too large to travel, and left a stub with their URI.

The store is imported late, so that plain values convert without it.
"""

from typing import NamedTuple

from google.protobuf.message import DecodeError

from flyte_nb import limits
from flyte_nb.errors import UnreadableDataError
from flyte_nb.wire.pb import Literal, shape_of


class Trail(NamedTuple):
    """The files that led to a stub, and its share of the files that may still be followed."""

    files: tuple[str, ...] = ()
    allowance: int = limits.OFFLOADED_FILES


def follow(literal: Literal, trail: Trail | None = None) -> tuple[Literal, Trail | None]:
    """The Literal that a stub stands for, and a trail if there are further stubs inside that."""
    while literal.HasField("offloaded_metadata"):
        from flyte_nb.storage import resolver
        from flyte_nb.tree.relocation import references_in

        uri = resolver.locate(literal.offloaded_metadata.uri)
        files, allowance = trail or Trail()
        if uri in files or len(files) >= limits.OFFLOAD_CHAIN or not allowance:
            raise UnreadableDataError(
                f"offloaded Literals form a loop, a chain longer than {limits.OFFLOAD_CHAIN}, or "
                f"a tree of more than {limits.OFFLOADED_FILES:,} files"
            )
        literal = _read(uri)
        stubs = sum(reference.kind == "offloaded" for reference, _ in references_in(literal))
        trail = Trail((*files, uri), allowance // stubs) if stubs else None
    return literal, trail


def _read(uri: str) -> Literal:
    from flyte_nb.storage import store, uris
    from flyte_nb.tree import data_folders

    try:
        literal = Literal.FromString(store.read_bytes(uri, limits.LITERAL_FILE_BYTES))
    except DecodeError:
        literal = Literal()
    if not shape_of(literal):
        raise UnreadableDataError(f"{uris.redacted(uri)} is not a whole Literal")
    if home := data_folders.home_of(uri):
        data_folders.prefer_data_in(home, [literal])
    return literal


def follow_and_unwrap(literal: Literal, trail: Trail | None) -> tuple[Literal, Trail | None]:
    while True:
        literal, trail = follow(literal, trail)
        if not literal.scalar.HasField("union"):
            return literal, trail
        literal = literal.scalar.union.value
