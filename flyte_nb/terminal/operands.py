"""What an argument names: a run, or else a location."""

import contextlib
import functools
import importlib
import os
from pathlib import Path
from typing import Any

from flyte_nb.errors import InvalidArgumentError, MissingDataError
from flyte_nb.literals import loading
from flyte_nb.runs import archives, opening
from flyte_nb.runs.run import Run
from flyte_nb.runs.sources import clients
from flyte_nb.runs.sources.control_plane import asking
from flyte_nb.storage import store, uris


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
