"""Finding out what kind of run a source is, and opening it."""

import contextlib
from types import ModuleType
from typing import Any

from flyte_nb.errors import FlyteNbError, InvalidArgumentError, MissingDataError, entry_point
from flyte_nb.runs import archives
from flyte_nb.runs.loading import name_location
from flyte_nb.runs.run import Run
from flyte_nb.runs.sources import clients, flyte1_bucket, flyte2_bucket, saved
from flyte_nb.runs.sources.folders import INPUTS, natural_order
from flyte_nb.storage import store, uris
from flyte_nb.work.threads import concurrently

# Each has `read(uri)`, and a `SIGN`: a file that only its kind of run has.
_LAYOUTS = (saved, flyte1_bucket, flyte2_bucket)
_SAMPLED = 3
_SEARCHED_FOLDERS = 100
_SEARCHED_LEVELS = 6
_LISTED = 20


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


def recognise(entry: store.Entry) -> Run | None:
    """The run at just this location, if it is beyond doubt that there is one."""
    uri = entry.uri
    if entry.is_dir:
        return open_location(uri) if layout_of(uri) else None
    is_run = archives.is_zip(uri) and archives.has_any(uri, [kind.SIGN for kind in _LAYOUTS])
    return open_location(uri) if is_run else None


def open_folder(folder: str, named: str) -> Run:
    """`named` is what the user calls the folder: itself, or the zip that it came from."""
    found = _only_run(folder, uris.redacted(named))
    contents = found[1].read(found[0])
    return Run(lambda: contents, found[0] if folder == named else named)


def layout_of(folder: str) -> ModuleType | None:
    """By the signs alone. Nothing is listed, for the folder may hold a million runs."""

    def has_sign(layout: ModuleType) -> bool:
        with contextlib.suppress(FlyteNbError):
            return store.exists(uris.join(folder, layout.SIGN))
        return False

    signs = map(has_sign, _LAYOUTS) if uris.is_local(folder) else concurrently(has_sign, _LAYOUTS)
    return next((layout for layout, has in zip(_LAYOUTS, signs, strict=True) if has), None)


def _only_run(folder: str, shown: str) -> tuple[str, ModuleType]:
    if layout := layout_of(folder):
        return folder, layout
    runs, is_complete = _search(folder)
    if len(runs) == 1 and is_complete:
        return runs[0]
    if runs:
        names = sorted((uri.removeprefix(f"{folder}/") for uri, _ in runs), key=natural_order)
        count = f"{'at least ' * (not is_complete)}{len(runs):,} run{'s' * (len(runs) > 1)}"
        listed = "".join(f"\n  {name}" for name in names[:_LISTED]) + "\n  …" * (
            len(runs) > _LISTED
        )
        raise InvalidArgumentError(f"{shown} holds {count}; open one of them:{listed}")
    if (base := flyte2_bucket.base_of_results(folder)) and _look(base)[0] is flyte2_bucket:
        return base, flyte2_bucket
    raise MissingDataError(
        f"{shown} holds no run. Looked{'' if is_complete else ', in its first folders,'} for a "
        f"Flyte 1 execution (<node>/data/{INPUTS}), a Flyte 2 run (<action>/{INPUTS}) and a saved "
        f"or recorded one ({saved.SIGN}){_advice(folder)}"
    )


def _advice(folder: str) -> str:
    above = folder
    for _ in range(_SEARCHED_LEVELS):
        above = uris.parent_of(above)
        if (uris.is_local(folder) or uris.is_under(above, uris.host_of(folder))) and layout_of(
            above
        ):
            return f". It lies inside the run {uris.redacted(above)}"
    return ""


def _search(top: str) -> tuple[list[tuple[str, ModuleType]], bool]:
    """The runs at or beneath a folder, and whether all of it was searched."""
    layout, level = _look(top)
    runs, budget = [(top, layout)] if layout else [], _SEARCHED_FOLDERS
    is_complete = True
    for _ in range(_SEARCHED_LEVELS):
        is_complete &= len(level) <= budget
        # Flyte 2's shards are many, and none is a run.
        level = sorted(level, key=lambda uri: len(uris.name_of(uri)) == 2)[:budget]
        budget -= len(level)
        looks = list(zip(level, concurrently(_look_if_allowed, level), strict=True))
        runs += [(uri, layout) for uri, (layout, _) in looks if layout]
        level = [uri for _, (_, beneath) in looks for uri in beneath]
    return runs, is_complete and not level


def _look_if_allowed(folder: str) -> tuple[ModuleType | None, list[str]]:
    try:
        layout = layout_of(folder)
        return (layout, []) if layout else _look(folder)
    except FlyteNbError:
        return None, []


def _look(folder: str) -> tuple[ModuleType | None, list[str]]:
    """The layout of a run that lacks its sign, as a partial copy may; or else the subfolders."""
    beneath = [e.uri for e in store.list_folder(folder) if e.is_dir and e.name[0] != "."]
    for child in sorted(beneath, key=lambda uri: uris.name_of(uri) != flyte2_bucket.ROOT)[
        :_SAMPLED
    ]:
        with contextlib.suppress(FlyteNbError):
            if store.exists(uris.join(child, "data", INPUTS)):
                return flyte1_bucket, []
            if flyte2_bucket.may_be_action(child):
                return flyte2_bucket, []
    return None, beneath
