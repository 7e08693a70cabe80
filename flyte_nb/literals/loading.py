"""Opening whatever a run leaves behind."""

import contextlib
import os
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from flyte_nb import limits
from flyte_nb.conversion import convert
from flyte_nb.displayable import Displayable
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    NotFetchedError,
    UnreadableDataError,
    entry_point,
    mismatch,
)
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import access, resolver, store, transfer, uris
from flyte_nb.storage.access import Reach
from flyte_nb.storage.store import Entry
from flyte_nb.tree.data_folders import data_folder_for, data_folders_of, prefer_data_in
from flyte_nb.tree.offloading import Trail, follow
from flyte_nb.tree.relocation import references_in
from flyte_nb.wire.documents import Document
from flyte_nb.wire.files import parse_document
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.sdk_objects import as_document, as_literal, local_outputs

RUN_FILES = ("inputs.pb", "outputs.pb", "error.pb")


@entry_point
def load(source: Any) -> Literals:
    """Open named Literals or a task's error, without the classes that produced them.

    Args:
        source: The path, fsspec URI or bytes of a literal file in binary, JSON, YAML or protobuf
            text; or a message or SDK object that holds Literals. A lone Literal is named ``o0``.

    Example:
        >>> _ = fnb.save("inputs.pb", {"rate": 0.1})
        >>> fnb.load("inputs.pb").value("rate")
        0.1
    """
    if isinstance(source, str | os.PathLike):
        uri = name_location(source)
        return open_file(_only_file(uri) if store.info(uri).is_dir else uri)
    if isinstance(source, bytes):
        anywhere = Reach(has_store=True, has_buckets=True)  # bytes do not say where they were
        return Literals(parse_document(source, "the data"), reach=anywhere)
    if values := local_outputs(source):
        return Literals(Document.of((n, convert.write(v, None, [n])) for n, v in values.items()))
    refuse_runs(source)
    if (literals := as_literals(source)) is None:
        raise mismatch("a path, a URI, or an object that holds Literals", source)
    return literals


def refuse_runs(thing: object) -> None:
    if isinstance(thing, Displayable) and hasattr(type(thing), "outputs"):
        raise InvalidArgumentError(
            "a run or an action has several sets of Literals; take its .inputs or .outputs. "
            "run.save keeps it all"
        )


def check_reach(
    literals: Literals, include: Iterable[uris.Location] = (), replaced: Container[str] = ()
) -> None:
    """Raises if any data is out of their reach, but for that at the `replaced` paths."""
    outside = []

    def check(literal: Literal, trail: Trail | None, path: Steps) -> None:
        for reference, place in references_in(literal, path):
            if any(format_path(place[: n + 1]) in replaced for n in range(len(place))):
                continue
            try:
                if not uris.is_warehouse(uri := resolver.locate(reference.uri)):
                    access.check(uri)
                if uris.is_local(uri):
                    transfer.files_at(uri)  # which checks where the links in a folder lead
                if reference.kind == "offloaded":
                    check(*follow(Literal(offloaded_metadata={"uri": uri}), trail), place)
            except NotFetchedError:
                outside.append(f"\n  {format_path(place)}: {uris.redacted(reference.uri)}")
            except FlyteNbError:
                pass  # reading it will say what is wrong

    if literals._reach is None:
        return
    with access.restricted_to(literals._reach.including(include)):
        for name, literal in literals.items():
            with contextlib.suppress(FlyteNbError):
                check(literal, None, (name,))
    if outside:
        raise NotFetchedError(
            "this data is out of reach; if you trust its source, name its place with include=:"
            + "".join(outside[:10])
        )


def name_location(location: uris.Location) -> str:
    """The real URI of a location that the user has typed, whose host views may then read."""
    return _named(location, resolver.locate)


def name_destination(location: uris.Location) -> str:
    """Like `name_location`, for a place to write."""
    return _named(location, resolver.destination)


def _named(location: uris.Location, find: Callable[[str], str]) -> str:
    if not isinstance(location, str | os.PathLike) or location == "":
        raise mismatch("a path or a URI", location)
    uri = find(getattr(location, "uri", None) or os.fspath(location))
    access.note_named(uri)
    return uri


def open_file(uri: str) -> Literals:
    """A file on its own, which reaches the data that was saved with it."""
    literals = read_file(uri)
    own = data_folders_of(literals.values()) if uris.is_local(uri) else ()
    return literals._within(Reach.around(uri).including([uri, *own]))


def read_file(
    file: str | Entry, limit: int | None = None, *, called: str | None = None
) -> Literals:
    """`called` is what errors call the file, if not by its URI."""
    uri = file.uri if isinstance(file, Entry) else file
    data = store.read_bytes(file, limit or limits.LITERAL_FILE_BYTES)
    called = called or uris.redacted(uri).removesuffix("?…")
    if not data and uris.name_of(uri) == "error.pb":  # other files are empty if they hold nothing
        raise UnreadableDataError(
            f"{called} is empty, so it has no error: its task may have been killed while writing "
            "it, or it was not copied whole"
        )
    document = parse_document(data, called)
    prefer_data_in(data_folder_for(uri), document.literals.values())
    resolver.note_opened(uri)
    return Literals(document, uri)


def as_literals(thing: object) -> Literals | None:
    if isinstance(thing, Literals):
        return thing
    if document := as_document(thing):
        return Literals(document)
    if isinstance(thing, Mapping) and thing and all(map(as_literal, thing.values())):
        return Literals(Document.of((name, as_literal(item)) for name, item in thing.items()))
    return None


def run_files(folder: str) -> list[str]:
    present = {entry.name for entry in store.list_folder(folder)}
    return [name for name in RUN_FILES if name in present]


def _only_file(folder: str) -> str:
    names = run_files(folder)
    if len(names) != 1:
        none = f"it has no {', '.join(RUN_FILES)}; open_run opens a whole run"
        found = f"name one of {', '.join(names)}" if names else none
        raise InvalidArgumentError(f"{uris.redacted(folder)} is a folder; {found}")
    return uris.join(folder, names[0])
