"""Writing literal files, with or without the data that they refer to."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from flyte_nb.api import convert
from flyte_nb.errors import (
    InvalidArgumentError,
    LossyConversionWarning,
    entry_point,
    mismatch,
    warn_caller,
)
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs import plain_inputs
from flyte_nb.runs.actions import Action
from flyte_nb.runs.copying import copy_data_of
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.loading import as_literals, name_destination
from flyte_nb.runs.run import Run
from flyte_nb.storage import settings, store, uris
from flyte_nb.tree.contents import walk
from flyte_nb.tree.data_folders import data_folder_for
from flyte_nb.tree.nesting import nested_literals
from flyte_nb.tree.relocation import references_in
from flyte_nb.wire.documents import Document
from flyte_nb.wire.files import LITERAL_SUFFIXES, dump_document
from flyte_nb.wire.hints import hints_of, set_hints
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import Hinted, is_record
from flyte_nb.wire.sdk_objects import as_literal, local_outputs


@entry_point
def save(
    destination: uris.Location,
    values: Any,
    *,
    copy_data: bool = False,
    plain: bool = False,
    hints: bool = True,
) -> Literals:
    """Write named values or Literals as a literal file, such as a task's ``inputs.pb``.

    Args:
        destination: A path or fsspec URI. Its extension picks the form: ``.json``, ``.yaml``,
            ``.txtpb``, or else binary. The file is replaced whole or not at all.
        values: A mapping from names to values or Literals, or what `load` returned.
        copy_data: Copy all referenced data to a folder beside the destination, and refer to that.
            The two can then be moved together.
        plain: Write the plain JSON or YAML that ``pyflyte run --inputs-file`` takes.
        hints: False leaves out what Flyte's own forms cannot hold, with a warning, so that the
            cache keys are those of an SDK's Literals.
    """
    uri = name_destination(destination)
    _check_is_no_table(uri)
    chosen = settings.current()
    if plain:
        plain_inputs.check_name(uris.name_of(uri))
        chosen = dataclasses.replace(chosen, target="flytekit")
    if copy_data:
        chosen = dataclasses.replace(chosen, chosen_prefix=data_folder_for(uri))
    with settings.using(chosen):
        document = _as_document(values)
        if copy_data:
            document = document.with_literals({})
            copy_data_of(document.literals)
    if plain:
        store.write_bytes(uri, plain_inputs.dump(document, uris.name_of(uri)))
        return Literals(document)
    if not hints:
        document = _without_hints(document)
    if document.keyed is None:
        document = dataclasses.replace(document, keyed=chosen.target == "flytekit")
    data = dump_document(document, uris.name_of(uri))
    if not uris.is_local(uri):
        _warn_of_local_data(document)
    store.write_bytes(uri, data)
    return Literals(document, uri)


def _check_is_no_table(uri: str) -> None:
    if uris.suffix_of(uri) in ("", *LITERAL_SUFFIXES):
        return
    from flyte_nb.tables.formats import format_of_name

    if format_of_name(uri):
        raise InvalidArgumentError(
            f"a literal file is no {uris.suffix_of(uri)} table; "
            "end its name in .pb, .json, .yaml or .txtpb"
        )


def _as_document(values: Any) -> Document:
    if isinstance(values, Run | Action):
        raise InvalidArgumentError(
            "a literal file holds a run's or an action's .inputs or .outputs; run.save keeps it all"
        )
    if (literals := as_literals(values)) is not None:
        return literals._document
    values = local_outputs(values) or values
    if not isinstance(values, Mapping):
        raise mismatch("a mapping from names to values", values)
    for name in values:
        if not (isinstance(name, str) and name):
            raise mismatch("a str as each name", name)
    return Document.of(
        (name, as_literal(value) or convert.write(value, None, [name]))
        for name, value in values.items()
    )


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
    return ", ".join(places[:5]) + f" and {len(places) - 5:,} more" * (len(places) > 5)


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
