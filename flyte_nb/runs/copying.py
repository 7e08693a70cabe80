"""Copying all that Literals refer to under the raw-data prefix."""

import re
from collections.abc import Mapping

from flyte_nb.errors import placed
from flyte_nb.paths import Steps
from flyte_nb.storage import resolver, settings, store, transfer, uris
from flyte_nb.tree.offloading import Trail, follow
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import references_in, relocate
from flyte_nb.wire.pb import Literal
from flyte_nb.work.notes import note_loss
from flyte_nb.work.threads import concurrently


def copy_data_of(literals: Mapping[str, Literal], trail: Trail | None = None) -> None:
    """Copies each distinct URI once, concurrently, and points the Literals at the copies."""
    found = {
        reference.uri: (reference, path)
        for name, literal in literals.items()
        for reference, path in references_in(literal, (name,))
    }
    copies = concurrently(lambda place: _copy(*place, trail), list(found.values()))
    new_uris = dict(zip(found, copies, strict=True))
    for literal in literals.values():
        relocate(literal, lambda reference, _: new_uris[reference.uri])


def _copy(reference: Reference, path: Steps, trail: Trail | None) -> str:
    with placed(*path):
        source = resolver.locate(reference.uri, path)
        if uris.is_warehouse(source):
            note_loss(f"{uris.redacted(source)} stays in its warehouse; only its name is saved")
            return source
        destination = uris.join(store.new_folder(), uris.name_of(source) or "data")
        if reference.kind == "offloaded":
            stub = Literal()
            stub.offloaded_metadata.uri = source
            literal, trail = follow(stub, trail)
            copy_data_of({"offloaded": literal}, trail)
            store.write_bytes(destination, literal.SerializeToString())
        elif _is_there_already(source):
            store.info(source)
            return source
        else:
            transfer.copy_any(source, destination)
    return destination


def _is_there_already(uri: str) -> bool:
    prefix = re.escape(settings.current().raw_data_prefix)
    return re.match(rf"{prefix}/[0-9a-f]{{32}}(/|$)", uri) is not None
