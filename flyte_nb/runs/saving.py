"""Writing literal files, with or without the data that they refer to."""

import copy
import dataclasses
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from flyte_nb import limits
from flyte_nb.api import convert
from flyte_nb.errors import (
    InvalidArgumentError,
    LossyConversionWarning,
    UnreadableDataError,
    entry_point,
    mismatch,
    placed,
    warn_caller,
)
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.loading import as_literals, name_location
from flyte_nb.storage import resolver, settings, store, transfer, uris
from flyte_nb.tree.contents import fetch_offloaded
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import references_in, relocate
from flyte_nb.wire.documents import Document
from flyte_nb.wire.files import TABLE_SUFFIXES, dump_document
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.sdk_objects import as_literal
from flyte_nb.work.threads import concurrently


@entry_point
def save(destination: uris.Location, values: Any, *, copy_data: bool = False) -> Literals:
    """Write named values or Literals as a literal file, such as a task's ``inputs.pb``.

    Args:
        destination: A path or fsspec URI. Its extension picks the form: ``.json``, ``.yaml``,
            ``.txtpb``, or else binary. The file is replaced whole or not at all.
        values: A mapping from names to values or Literals, or what `load` returned.
        copy_data: Copy all referenced data to a folder beside the destination, and refer to that.
    """
    uri = name_location(destination)
    if (suffix := uris.suffix_of(uri)) in TABLE_SUFFIXES:
        raise InvalidArgumentError(
            f"a literal file is no {suffix} table; end its name in .pb, .json, .yaml or .txtpb"
        )
    chosen = settings.current()
    if copy_data:
        beside = uris.join(uris.parent_of(uri), f"{PurePosixPath(uris.name_of(uri)).stem}_data")
        chosen = dataclasses.replace(chosen, chosen_prefix=beside)
    with settings.using(chosen):
        document = _as_document(values)
        if copy_data:
            document = _with_own_data(document)
    if document.keyed is None:
        document = dataclasses.replace(document, keyed=chosen.target == "flytekit")
    data = dump_document(document, uris.name_of(uri))
    if not uris.is_local(uri):
        _warn_of_local_data(document)
    store.write_bytes(uri, data)
    return Literals(document, uri)


def _as_document(values: Any) -> Document:
    if (literals := as_literals(values)) is not None:
        return literals._document
    if not isinstance(values, Mapping):
        raise mismatch("a mapping from names to values", values)
    for name in values:
        if not (isinstance(name, str) and name):
            raise mismatch("a str as each name", name)
    return Document.of(
        (name, as_literal(value) or convert.write(value, None, [name]))
        for name, value in values.items()
    )


def _with_own_data(document: Document) -> Document:
    document = document.with_literals({})
    _copy_data(document.literals, depth=0)
    return document


def _copy_data(literals: Mapping[str, Literal], depth: int) -> None:
    """Copies each distinct URI once, concurrently, and points the Literals at the copies."""
    if depth > limits.OFFLOAD_CHAIN:
        raise UnreadableDataError("offloaded Literals form a loop")
    found = {
        reference.uri: (reference, path)
        for name, literal in literals.items()
        for reference, path in references_in(literal, (name,))
    }
    copies = concurrently(lambda place: _copy(*place, depth), list(found.values()))
    new_uris = dict(zip(found, copies, strict=True))
    for literal in literals.values():
        relocate(literal, lambda reference, _: new_uris[reference.uri])


def _copy(reference: Reference, path: Steps, depth: int) -> str:
    with placed(*path):
        source = resolver.resolve(reference.uri, path)
        destination = uris.join(store.new_folder(), uris.name_of(source) or "data")
        if reference.kind == "offloaded":
            stub = Literal()
            stub.offloaded_metadata.uri = source
            literal = copy.copy(fetch_offloaded(stub))
            _copy_data({"offloaded": literal}, depth + 1)
            store.write_bytes(destination, literal.SerializeToString())
        elif uris.is_under(source, settings.current().raw_data_prefix):
            return source
        else:
            transfer.copy_any(source, destination)
    return destination


def _warn_of_local_data(document: Document) -> None:
    local = [
        format_path(path)
        for name, literal in document.literals.items()
        for reference, path in references_in(literal, (name,))
        if uris.is_local(reference.uri)
    ]
    if local:
        warn_caller(
            f"{', '.join(local[:5])}{', …' * (len(local) > 5)}: the data is at a local path, which "
            "a cluster cannot read; save with copy_data=True (--copy-data)",
            LossyConversionWarning,
        )
