"""Finding out what kind of run a source is, and opening it."""

from typing import Any

from flyte_nb.errors import InvalidArgumentError, MissingDataError, entry_point
from flyte_nb.runs import archives
from flyte_nb.runs.loading import name_location
from flyte_nb.runs.run import Run
from flyte_nb.runs.searching import LAYOUTS, layout_of, only_run
from flyte_nb.runs.sources import clients, saved
from flyte_nb.storage import store, uris


@entry_point
def open_run(source: Any, *, remote: Any = None) -> Run:
    """Open a whole run. Statuses are read now, and Literals when they are asked for.

    Args:
        source: The folder or URI of a Flyte 1 execution or a Flyte 2 run; a saved or recorded run;
            either SDK's run or execution object; or, with `remote`, a run's name, ``flyte://`` URI
            or console URL.
        remote: A flytekit ``FlyteRemote``, or the ``flyte`` module once it is initialised.
    """
    if isinstance(source, Run):
        return source
    if remote is not None or clients.is_for_a_client(source):
        contents = clients.read(source, remote)
        return Run(lambda: contents)
    return open_location(name_location(source))


def open_location(uri: str) -> Run:
    uri = uri.rstrip("/") or uri
    if archive := archives.zip_around(uri):
        return _open_inside(archive, uri)
    if store.info(uri).is_dir:
        return open_folder(uri, uri)
    if uris.name_of(uri) == saved.SIGN:
        return open_location(uris.parent_of(uri))
    if not archives.is_zip(uri):
        raise InvalidArgumentError(
            f"{uris.redacted(uri)} is a file, and a run is a folder or a .zip; "
            "load opens a single literal file"
        )
    return open_folder(archives.unpack(uri), uri)


def _open_inside(archive: str, uri: str) -> Run:
    inner = uri.removeprefix(archive)
    folder = archives.unpack(archive) + inner
    if ".." in inner.split("/") or not (store.exists(folder) and store.info(folder).is_dir):
        raise MissingDataError(f"{uris.redacted(archive)} has no folder {inner[1:]}")
    return open_folder(folder, uri)


def recognise(entry: store.Entry) -> Run | None:
    """The run at just this location, if it is beyond doubt that there is one."""
    uri = entry.uri
    if entry.is_dir:
        return open_location(uri) if layout_of(uri) else None
    is_run = archives.is_zip(uri) and archives.has_any(uri, [kind.SIGN for kind in LAYOUTS])
    return open_location(uri) if is_run else None


def open_folder(folder: str, named: str) -> Run:
    """`named` is what the user calls the folder: itself, or the zip that it came from."""
    found = only_run(folder, uris.redacted(named))
    contents = found.layout.read(found.folder)
    return Run(lambda: contents, found.folder if folder == named else named)
