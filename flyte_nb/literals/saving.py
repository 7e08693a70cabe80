"""Writing literal files, with or without the data that they refer to."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from flyte_nb import limits
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.conversion import convert
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    LossyConversionWarning,
    NotFetchedError,
    UnreadableDataError,
    entry_point,
    mismatch,
    placed,
    warn_caller,
)
from flyte_nb.literals import plain_inputs
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import as_literals, name_destination, refuse_runs
from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import access, resolver, settings, store, transfer, uris
from flyte_nb.storage.access import Reach
from flyte_nb.tree.contents import walk
from flyte_nb.tree.data_folders import data_folder_for
from flyte_nb.tree.offloading import Trail, follow
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import nested_literals, references_in, relocate
from flyte_nb.wire.documents import Document
from flyte_nb.wire.files import LITERAL_SUFFIXES, dump_document, parse_document
from flyte_nb.wire.hints import hints_of, set_hints
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import Hinted, is_record
from flyte_nb.wire.sdk_objects import as_literal, local_outputs

_RANDOM_NAME = "[0-9a-f]{32}"


@entry_point
def save(
    destination: uris.Location,
    values: Any,
    *,
    copy_data: bool = False,
    plain: bool = False,
    hints: bool = True,
    include: Iterable[uris.Location] = (),
) -> Literals:
    """Write named values or Literals as a literal file, such as a task's ``inputs.pb``.

    Args:
        destination: A path or fsspec URI. Its extension picks the form: ``.json``, ``.yaml``,
            ``.txtpb``, or else binary. Only a literal file is replaced, whole or not at all.
        values: A mapping from names to values or Literals, or what `load` returned.
        copy_data: Copy all referenced data to a folder beside the destination, and refer to that.
            The two can then be moved together.
        plain: Write the plain JSON or YAML that ``pyflyte run --inputs-file`` takes.
        hints: False leaves out what Flyte's own forms cannot hold, with a warning, so that the
            cache keys are those of an SDK's Literals.
        include: Places outside the reach of loaded Literals from which `copy_data` may copy.

    Example:
        >>> fnb.save("inputs.pb", {"rate": 0.1, "folds": [3, 5]})
        Literals(rate: float, folds: list[int])
    """
    uri = name_destination(destination)
    _check_is_no_table(uri)
    chosen = settings.current()
    if plain:
        plain_inputs.check_name(uris.name_of(uri))
        chosen = dataclasses.replace(chosen, target="flytekit")
    if copy_data:
        chosen = dataclasses.replace(chosen, chosen_prefix=data_folder_for(uri))
    values = _named(values)
    replaced = _content_to_replace(uri, values if plain else None)
    reach = values._reach if isinstance(values, Literals) else None
    reach = reach and reach.including(include)
    with settings.using(chosen):
        document = _as_document(values)
        if copy_data:
            reach = reach and reach.including([chosen.raw_data_prefix])
            document = document.with_literals({})
            _copy_data_of(document.literals, reach)
    if plain:
        data = plain_inputs.dump(document, uris.name_of(uri))
    else:
        document = document if hints else _without_hints(document)
        if document.keyed is None:
            document = dataclasses.replace(document, keyed=chosen.target == "flytekit")
        data = dump_document(document, uris.name_of(uri))
        if not uris.is_local(uri):
            _warn_of_local_data(document)
    store.write_bytes(uri, data)
    if copy_data:
        _remove_unused_data(uri, replaced)
    return Literals(document, None if plain else uri, reach)


def _check_is_no_table(uri: str) -> None:
    if uris.suffix_of(uri) in ("", *LITERAL_SUFFIXES):
        return
    from flyte_nb.tables.formats import format_of_name

    if format_of_name(uri):
        raise InvalidArgumentError(
            f"a literal file is no {uris.suffix_of(uri)} table; "
            "end its name in .pb, .json, .yaml or .txtpb"
        )


def _content_to_replace(uri: str, plain_names: Iterable[str] | None) -> bytes:
    """Raises if the file is there and is not what an earlier save could have written."""
    try:
        data = store.read_bytes(uri, limits.LITERAL_FILE_BYTES)
    except (FileNotFoundError, PermissionError):  # a bucket may allow writing alone
        return b""
    if not data or (plain_names is not None and plain_inputs.is_ours(data, plain_names)):
        return data
    with contextlib.suppress(UnreadableDataError):
        document = parse_document(data, uris.name_of(uri))
        # A script of nothing but comments is also valid protobuf text.
        if document.literals or document.error or uris.suffix_of(uri) in LITERAL_SUFFIXES:
            return data
    raise InvalidArgumentError(
        f"{uris.redacted(uri)} holds no Literals, so it is not replaced; "
        "choose another name, or remove it first"
    )


def _named(values: Any) -> Mapping[str, Any]:
    refuse_runs(values)
    literals = as_literals(values)
    named = (local_outputs(values) or values) if literals is None else literals
    if not isinstance(named, Mapping):
        raise mismatch("a mapping from names to values", values)
    for name in named:
        if not (isinstance(name, str) and name):
            raise mismatch("a str as each name", name)
    return named


def _as_document(values: Mapping[str, Any]) -> Document:
    if isinstance(values, Literals):
        return values._document
    return Document.of(
        (name, as_literal(value) or convert.write(value, None, [name]))
        for name, value in values.items()
    )


def _copy_data_of(
    literals: Mapping[str, Literal], reach: Reach | None, trail: Trail | None = None
) -> None:
    """Copies each distinct URI once, concurrently, and points the Literals at the copies."""
    found = {
        reference.uri: (reference, path)
        for name, literal in literals.items()
        for reference, path in references_in(literal, (name,))
    }
    left_out: list[str] = []

    def copy(place: tuple[Reference, Steps]) -> str:
        reference, path = place
        try:
            with placed(*path), access.restricted_to(reach):
                return _copy(reference, resolver.locate(reference.uri, path), reach, trail)
        except NotFetchedError:
            left_out.append(f"{format_path(path)} ({uris.redacted(reference.uri)})")
            return reference.uri

    new_uris = dict(zip(found, concurrently(copy, list(found.values())), strict=True))
    for literal in literals.values():
        relocate(literal, lambda reference, _: new_uris[reference.uri])
    if left_out:
        warn_caller(
            f"{_listed(sorted(left_out))}: the data is out of these Literals' reach, so it is not "
            "copied; name its place with include=",
            LossyConversionWarning,
        )


def _copy(reference: Reference, source: str, reach: Reach | None, trail: Trail | None) -> str:
    if uris.is_warehouse(source):
        note_loss(f"{uris.redacted(source)} stays in its warehouse; only its name is saved")
        return source
    data_folder = settings.current().raw_data_prefix
    destination = uris.join(store.new_folder(), uris.name_of(source) or "data")
    if reference.kind == "offloaded":
        stub = Literal()
        stub.offloaded_metadata.uri = source
        literal, trail = follow(stub, trail)
        _copy_data_of({"offloaded": literal}, reach, trail)
        store.write_bytes(destination, literal.SerializeToString())
    elif re.match(rf"{re.escape(data_folder)}/{_RANDOM_NAME}(/|$)", source):
        store.info(source)
        return source
    else:
        transfer.copy_any(source, destination)
    return destination


def _remove_unused_data(uri: str, replaced: bytes) -> None:
    """What the replaced file had copied goes, unless a literal file beside it still names it."""
    folder, pattern = data_folder_for(uri), re.compile(f"_data/({_RANDOM_NAME})".encode())
    if not (unused := set(pattern.findall(replaced))):
        return
    with contextlib.suppress(FlyteNbError):  # in doubt, it stays
        for entry in store.list_folder(uris.parent_of(uri)):
            is_literal_file = entry.uri == uri or uris.suffix_of(entry.uri) in LITERAL_SUFFIXES
            if is_literal_file and not entry.is_dir:
                unused -= set(pattern.findall(store.read_bytes(entry, limits.LITERAL_FILE_BYTES)))
        for name in unused:
            transfer.remove_tree(uris.join(folder, name.decode()))


def _without_hints(document: Document) -> Document:
    document, dropped = document.with_literals({}), []
    for name, literal in document.literals.items():
        for path, part in nested_literals(literal, (name,)):
            if hints_of(part):
                dropped += _hinted_places(part, path)
                set_hints(part, {})
    if dropped:
        warn_caller(
            f"{_listed(dropped)}: without hints this comes back as an SDK sees it; "
            "save with hints=True to keep it exact",
            LossyConversionWarning,
        )
    return document


def _hinted_places(literal: Literal, path: Steps) -> list[str]:
    fields = walk(literal, path) if is_record(literal) else ()
    hinted = [at for at, node, _ in fields if at != path and isinstance(node, Hinted | Literal)]
    return list(map(format_path, hinted or [path]))


def _listed(places: list[str]) -> str:
    return ", ".join(places[:5]) + (f" and {len(places) - 5:,} more" if places[5:] else "")


def _warn_of_local_data(document: Document) -> None:
    local = [
        format_path(path)
        for name, literal in document.literals.items()
        for reference, path in references_in(literal, (name,))
        if uris.is_local(reference.uri)
    ]
    if local:
        warn_caller(
            f"{_listed(local)}: the data is at a local path, which "
            "a cluster cannot read; save with copy_data=True (--copy-data)",
            LossyConversionWarning,
        )
