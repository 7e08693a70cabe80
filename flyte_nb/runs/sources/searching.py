"""Finding the run that a folder is or holds, or all the runs beneath it."""

import contextlib
import datetime as dt
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError, InvalidArgumentError, MissingDataError
from flyte_nb.limits import LITERAL_FILE_BYTES
from flyte_nb.runs import archives
from flyte_nb.runs.records import ListedRun, RunSource
from flyte_nb.runs.sources import flyte2_bucket
from flyte_nb.runs.sources.flyte1_bucket import START, Flyte1Bucket
from flyte_nb.runs.sources.flyte2_bucket import Domain, Flyte2Bucket
from flyte_nb.runs.sources.folders import INPUTS, Folder, list_tree, natural_order
from flyte_nb.runs.sources.saved import INDEX, SavedRun
from flyte_nb.storage import store, uris

# Each has a `SIGN`: a file that only its kind of run has.
Layout = type[SavedRun | Flyte1Bucket | Flyte2Bucket]
LAYOUTS: tuple[Layout, ...] = (SavedRun, Flyte1Bucket, Flyte2Bucket)
_SAMPLED = 3
_REMOTE_FOLDERS, _LOCAL_FOLDERS = 100, 2000
_LEVELS = 8
_LISTED = 20


class Found(NamedTuple):
    folder: str
    layout: Layout


def layout_of(folder: str) -> Layout | None:
    """By the signs alone. Nothing is listed, for the folder may hold a million runs."""

    def has_sign(layout: Layout) -> bool:
        with contextlib.suppress(FlyteNbError):
            return store.exists(uris.join(folder, layout.SIGN))
        return False

    signs = map(has_sign, LAYOUTS) if uris.is_local(folder) else concurrently(has_sign, LAYOUTS)
    return next((layout for layout, has in zip(LAYOUTS, signs, strict=True) if has), None)


def only_run(folder: str, shown: str) -> RunSource:
    """`shown` is what errors call the folder."""
    if layout := layout_of(folder):
        return layout(folder)
    runs, is_complete = _search(folder)
    if len(runs) == 1 and is_complete:
        return runs[0].layout(runs[0].folder)
    if runs:
        raise _several([run.folder.removeprefix(f"{folder}/") for run in runs], is_complete, shown)
    base = flyte2_bucket.base_of_results(folder)
    if base and (not store.exists(base) or _look(base)[0] is Flyte2Bucket):
        return Flyte2Bucket(base)
    raise MissingDataError(
        f"{shown} holds no run. Looked{'' if is_complete else ', in its first folders,'} for a "
        f"Flyte 1 execution (<node>/data/{INPUTS}), a Flyte 2 run (<action>/{INPUTS}) and a saved "
        f"or recorded one ({SavedRun.SIGN}){_advice(folder, shown)}"
    )


def _several(paths: list[str], is_complete: bool, shown: str) -> InvalidArgumentError:
    paths = sorted(paths, key=natural_order)
    count = f"{'' if is_complete else 'at least '}{len(paths):,} run{'s' if paths[1:] else ''}"
    how = f", as in {uris.name_of(shown)}/{paths[0]}" if archives.is_zip(shown) else ""
    listed = "".join(f"\n  {path}" for path in paths[:_LISTED] + (["…"] if paths[_LISTED:] else []))
    return InvalidArgumentError(
        f"{shown} holds {count}; list them with open_runs, or open one of them{how}:{listed}"
    )


def _advice(folder: str, shown: str) -> str:
    for _ in range(_LEVELS):
        folder, shown = uris.parent_of(folder), uris.parent_of(shown)
        is_reachable = uris.is_local(folder) or uris.is_under(folder, uris.host_of(folder))
        if is_reachable and layout_of(folder):
            return f". It lies inside the run {shown}"
    return ""


def _search(top: str) -> tuple[list[Found], bool]:
    """The runs at or beneath a folder, and whether all of it was searched."""
    layout, pending = _look(top)
    runs = [Found(top, layout)] if layout else []
    budget, is_too_deep = _LOCAL_FOLDERS if uris.is_local(top) else _REMOTE_FOLDERS, False
    while pending and budget:
        batch = _likeliest(pending)[:budget]
        budget -= len(batch)
        pending = sorted({*pending} - {*batch})
        for uri, (layout, beneath) in zip(batch, _look_at_all(batch), strict=True):
            if layout:
                runs.append(Found(uri, layout))
            elif uri.count("/") - top.count("/") < _LEVELS:
                pending += beneath
            elif beneath:
                is_too_deep = True
        bases = [run.folder for run in runs if run.layout is Flyte2Bucket]
        pending = flyte2_bucket.without_shards(pending, bases)
    return runs, not (pending or is_too_deep)


def _likeliest(folders: list[str]) -> list[str]:
    """Flyte 2's shards are many, lie at the top, and need no search once a run is found."""
    deepest = max(uri.count("/") for uri in folders)
    others = [uri for uri in folders if not flyte2_bucket.may_be_shard(uri)]
    return others or [uri for uri in folders if uri.count("/") == deepest]


def _look_at_all(folders: list[str]) -> list[tuple[Layout | None, list[str]]]:
    def look_if_allowed(folder: str) -> tuple[Layout | None, list[str]]:
        try:
            layout = layout_of(folder)
            return (layout, []) if layout else _look(folder)
        except FlyteNbError:
            return None, []

    return concurrently(look_if_allowed, folders, at_once=1 if uris.is_local(folders[0]) else 10)


def _look(folder: str) -> tuple[Layout | None, list[str]]:
    """The layout of a run that lacks its sign, as a partial copy may; or else the subfolders."""
    beneath = [e.uri for e in store.list_folder(folder) if e.is_dir and e.name[0] != "."]
    root_first = sorted(beneath, key=lambda uri: uris.name_of(uri) != flyte2_bucket.ROOT)
    for child in root_first[:_SAMPLED]:
        with contextlib.suppress(FlyteNbError):
            if store.exists(uris.join(child, "data", INPUTS)):
                return Flyte1Bucket, []
            if flyte2_bucket.may_be_action(child):
                return Flyte2Bucket, []
    return None, beneath


def runs_in(uri: str) -> list[ListedRun]:
    """All beneath a folder or in a zip, from one listing. They are named by their paths there."""
    archive = archives.zip_around(uri) or (uri if archives.is_zip(uri) else None)
    unpacked = archives.unpack(archive) if archive and not store.info(archive).is_dir else None
    top = unpacked + uri.removeprefix(archive or "") if unpacked else uri
    if ".." in top.split("/") or not store.info(top).is_dir:
        raise InvalidArgumentError(f"{uris.redacted(uri)} is not a folder or a .zip of runs")

    def listed(found: _Found) -> ListedRun:
        path = found.uri.removeprefix(top)

        def source() -> RunSource:
            inner = found.source()
            return archives.ZippedRun(inner, unpacked, uri + path) if unpacked else inner

        name = path.lstrip("/") or uris.name_of(uri)
        written = (
            None if found.written is None else dt.datetime.fromtimestamp(found.written, dt.UTC)
        )
        with contextlib.suppress(FlyteNbError):  # opening it will say what is wrong
            if index := found.read_index and found.read_index():
                root = SavedRun(found.uri, index).read().root
                return ListedRun(
                    name, source, root.started or written, root.status, root.task, root.ended
                )
        return ListedRun(name, source, written)

    if not (runs := concurrently(listed, list(_runs_beneath(list_tree(top))))):
        raise MissingDataError(f"{uris.redacted(uri)} holds no runs")
    return runs


class _Found(NamedTuple):
    uri: str
    source: Callable[[], RunSource]
    written: float | None
    # A saved run's index is cheap to read, and knows better than the files' times.
    read_index: Callable[[], bytes | None] | None = None


def _runs_beneath(folder: Folder) -> Iterator[_Found]:
    uri = folder.uri
    if layout := _layout_in(folder):
        listing = (folder,) if layout is Flyte1Bucket else ()
        source = functools.partial(layout, uri, *listing)
        index = functools.partial(store.read_bytes, uris.join(uri, INDEX), LITERAL_FILE_BYTES)
        yield _Found(uri, source, folder.first_written(), index if layout is SavedRun else None)
        return
    beneath = {name: each for name, each in folder.folders.items() if name[0] != "."}
    if any(_layout_in(each) is Flyte2Bucket for each in beneath.values()):
        domain = Domain(folder)
        for name, trees in domain.runs().items():
            if _layout_in(beneath.get(name, trees[0])) in (None, Flyte2Bucket):
                beneath.pop(name, None)
                written = min(filter(None, map(Folder.first_written, trees)), default=None)
                place = uris.join(uri, name)
                yield _Found(place, functools.partial(Flyte2Bucket, place, domain), written)
    for each in beneath.values():
        yield from _runs_beneath(each)
    for name in filter(archives.is_zip, folder.files):
        if is_zipped_run(place := uris.join(uri, name)):
            zipped = functools.partial(archives.read_member, place, INDEX)
            yield _Found(place, functools.partial(_zipped, place), folder.written(name), zipped)


def _layout_in(folder: Folder) -> Layout | None:
    if SavedRun.SIGN in folder.files:
        return SavedRun
    nodes = (node.folders["data"] for node in folder.folders.values() if "data" in node.folders)
    if START in folder.folders or any(INPUTS in data.files for data in nodes):
        return Flyte1Bucket
    return Flyte2Bucket if flyte2_bucket.has_actions(folder) else None


def is_zipped_run(uri: str) -> bool:
    return archives.is_zip(uri) and archives.has_any(uri, [layout.SIGN for layout in LAYOUTS])


def _zipped(uri: str) -> RunSource:
    folder = archives.unpack(uri)
    return archives.ZippedRun(only_run(folder, uris.redacted(uri)), folder, uri)
