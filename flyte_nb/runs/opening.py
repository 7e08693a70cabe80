"""Finding out what kind of run a source is, and opening it."""

from typing import Any

from flyte_nb.errors import FlyteNbError, InvalidArgumentError, MissingDataError, entry_point
from flyte_nb.literals.loading import name_location
from flyte_nb.runs import archives
from flyte_nb.runs.run import Run
from flyte_nb.runs.sources import clients
from flyte_nb.runs.sources.flyte2_bucket import Flyte2Bucket
from flyte_nb.runs.sources.saved import INDEX
from flyte_nb.runs.sources.searching import is_zipped_run, layout_of, only_run
from flyte_nb.storage import store, uris


@entry_point
def open_run(source: Any, *, remote: Any = None) -> Run:
    """Open a whole run. Statuses are read now, and Literals when they are asked for.

    Args:
        source: The folder or URI of a Flyte 1 execution or a Flyte 2 run; a saved or recorded run;
            either SDK's run or execution object; or, with `remote`, a run's name, ``flyte://`` URI
            or console URL.
        remote: A flytekit ``FlyteRemote``, or the ``flyte`` module once it is initialised.

    Example:
        >>> run = fnb.open_run("s3://bucket/metadata/propeller/fish-dev-a7x9")  # doctest: +SKIP
        >>> run = fnb.open_run("a7x9", remote=flyte)  # doctest: +SKIP
    """
    if isinstance(source, Run):
        return source
    if remote is not None or clients.is_for_a_client(source):
        return Run(clients.source_of(source, remote))
    return open_location(name_location(source))


def open_location(uri: str) -> Run:
    uri = uri.rstrip("/") or uri
    if archive := archives.zip_around(uri):
        return open_unpacked(archives.unpack(archive), archive, uri.removeprefix(archive))
    try:
        entry = store.info(uri)
    except MissingDataError as absence:
        return _one_task(uri, absence)
    if entry.is_dir:
        return Run(only_run(uri, uris.redacted(uri)))
    if uris.name_of(uri) == INDEX:
        return open_location(uris.parent_of(uri))
    if not archives.is_zip(uri):
        raise InvalidArgumentError(
            f"{uris.redacted(uri)} is a file, and a run is a folder or a .zip; "
            "load opens a single literal file"
        )
    return open_unpacked(archives.unpack(uri), uri)


def open_unpacked(folder: str, archive: str, inner: str = "") -> Run:
    """The run in a zip that was unpacked to `folder`; `inner` is the path to it in there."""
    place, named = folder + inner, archive + inner
    absence = MissingDataError(f"{uris.redacted(archive)} has no folder {inner[1:]}")
    if ".." in inner.split("/"):
        raise absence
    if not store.exists(place):
        return _one_task(place, absence, (folder, named))
    return Run(archives.ZippedRun(only_run(place, uris.redacted(named)), folder, named))


def _one_task(base: str, absence: MissingDataError, zipped: tuple[str, str] | None = None) -> Run:
    """A Flyte 2 run of one task has no folder of its own, only results under a shard."""
    source = Flyte2Bucket(base)
    try:
        return Run(archives.ZippedRun(source, *zipped) if zipped else source)
    except FlyteNbError:
        raise absence from None


def recognise(entry: store.Entry) -> Run | None:
    """The run at just this location, if it is beyond doubt that there is one."""
    uri = entry.uri
    if entry.is_dir:
        return open_location(uri) if layout_of(uri) else None
    return open_location(uri) if is_zipped_run(uri) else None
