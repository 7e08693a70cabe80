"""The commands, each a function of that name."""

import argparse
import contextlib
import functools
import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from flyte_nb.compare import diffs
from flyte_nb.errors import InvalidArgumentError, MissingDataError
from flyte_nb.literals import loading
from flyte_nb.runs import archives, listing, opening
from flyte_nb.runs.run import Run
from flyte_nb.runs.sources import clients
from flyte_nb.runs.sources.control_plane import asking
from flyte_nb.storage import access, store, uris
from flyte_nb.terminal import as_json
from flyte_nb.terminal.main import TROUBLE
from flyte_nb.view import outline, run_lists, sources
from flyte_nb.view.rendering import Grid, grid_lines, tree_text
from flyte_nb.view.viewable import Viewable


def opened(source: str, sdk: str | None) -> Run | Path | str:
    """A local one is a Path, because to `diff` text that names nothing would be a value."""
    is_name = sdk is not None and "/" not in source and not os.path.exists(source)
    if is_name or clients.is_for_a_client(source):
        if sdk is None:
            raise InvalidArgumentError(
                f"only its control plane knows {uris.redacted(source)}; "
                "add --remote flytekit for Flyte 1, or --remote flyte for Flyte 2"
            )
        return opening.open_run(source, remote=_remote(sdk))
    uri = loading.name_location(source)
    if uris.is_warehouse(uri):
        return uri
    if archives.zip_around(uri):
        return opening.open_location(uri)
    if not store.exists(uri):  # a Flyte 2 run of one task has no folder
        return opening.open_location(uri)
    if (run := opening.recognise(entry := store.info(uri))) is not None:
        return run
    if entry.is_dir and not loading.run_files(uri):
        with contextlib.suppress(MissingDataError):
            return opening.open_location(uri)
    return Path(uri) if uris.is_local(uri) else uri


@functools.cache
def _remote(sdk: str) -> Any:
    """From the configuration that the SDK's own command would use."""
    with asking(f"a client of {sdk}"):
        package = importlib.import_module(sdk)
        if sdk == "flyte":
            package.init_from_config()
            return package
        config = package.Config.auto()
        return importlib.import_module("flytekit.remote").FlyteRemote(config)


class Output(NamedTuple):
    text: Callable[[], str]
    data: Callable[[], Any]
    status: int = 0


def show(options: argparse.Namespace) -> Output:
    thing: Any = opened(options.source, options.remote)
    if options.action:
        thing = opening.open_run(thing)[options.action]
    root = (source := sources.open_source(thing)).root

    def within_reach(describe: Callable[[], Any]) -> Any:
        with access.restricted_to(None if options.fetch else source.policy):
            return describe()

    def data() -> Any:
        if isinstance(thing, Run):
            return as_json.run(thing)
        return as_json.action_in_full(thing) if isinstance(root, Viewable) else as_json.value(root)

    def text() -> str:
        shown = tree_text(outline.static_view(root))
        return shown.replace("explore with fetch=True", "add --fetch")

    return Output(lambda: within_reach(text), lambda: within_reach(data))


def diff(options: argparse.Namespace) -> Output:
    key = options.key.split(",") if options.key else None
    sides = [opened(source, options.remote) for source in (options.a, options.b)]
    if any(isinstance(side, Run) for side in sides):
        sides = list(map(opening.open_run, sides))
    report = diffs.diff(
        *sides, key=key, tolerance=options.tolerance, relative=options.relative, fetch=options.fetch
    )
    differ = any(change._is_known for change in report.changes)
    return Output(
        lambda: repr(report),
        lambda: as_json.diff(report),
        1 if differ else TROUBLE if report else 0,
    )


def explain(options: argparse.Namespace) -> Output:
    from flyte_nb.debug.explanation import explaining  # which imports pyarrow

    run = opening.open_run(opened(options.source, options.remote))
    baseline = options.baseline and opened(options.baseline, options.remote)
    report = explaining.explain(run[options.action] if options.action else run, baseline=baseline)
    return Output(lambda: repr(report), lambda: as_json.explanation(report))


def runs(options: argparse.Namespace) -> Output:
    if options.limit < 1:
        raise InvalidArgumentError("--limit must be 1 or more")
    listed = listing.open_runs(options.source, remote=options.remote and _remote(options.remote))
    newest = list(listed)[: options.limit]
    columns = run_lists.columns_of(listed._checked_rows(newest, options.paths), listed)

    def text() -> str:
        cells = zip(*map(run_lists.texts, columns.values()), strict=True)
        lines = grid_lines(Grid(list(columns), list(map(list, cells))))
        more = len(listed) - len(newest)
        return "\n".join([*lines, *([f"… and {more:,} older ones"] if more else [])])

    return Output(text, lambda: as_json.rows(columns))
