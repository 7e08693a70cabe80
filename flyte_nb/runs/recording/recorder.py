"""Starting and ending a recording."""

import datetime as dt
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flyte_nb.errors import FlyteNbError, InvalidArgumentError, LossyConversionWarning, warn_caller
from flyte_nb.runs import archives, writing
from flyte_nb.runs.loading import name_destination
from flyte_nb.runs.recording import flyte_hooks, flytekit_hooks, spans
from flyte_nb.runs.recording.journal import Journal
from flyte_nb.runs.recording.patches import Patches
from flyte_nb.runs.run import Run
from flyte_nb.storage import store, transfer, uris

_lock = threading.Lock()
_patches = Patches({})


@contextmanager
def record(folder: uris.Location | None = None) -> Iterator[Run]:
    """Record the local runs of either SDK that happen in this process during a ``with`` block.

    Args:
        folder: Where to keep the recording, in place of any earlier one there. By default, a new
            folder in the store.
    """
    __tracebackhide__ = True
    uri = store.new_folder() if folder is None else name_destination(folder).rstrip("/")
    if archives.is_zip(uri):
        raise InvalidArgumentError("a recording is a folder; afterwards, run.save makes a .zip")
    if folder is not None:
        writing.check_folder(uri)
    began = f"recorded {dt.datetime.now(dt.UTC):%Y-%m-%d %H:%M:%S} UTC"
    is_local = uris.is_local(uri)  # only a local index can be added to
    earlier = writing.files_folder_in(uri) if is_local else None
    journal = Journal(
        uri if is_local else transfer.scratch_path(uri), uris.name_of(uri) if folder else began
    )
    run = Run(journal.contents, uri)
    try:
        with _hooked(journal):
            yield run
    finally:
        writing.remove_files_folder(earlier)
        if not is_local:
            _upload(journal, uri)
        if journal.first_failure or _patches.failures:
            cause = journal.first_failure or _patches.failures[0]
            warn_caller(f"the recording may be incomplete: {cause}", LossyConversionWarning)


@contextmanager
def _hooked(journal: Journal) -> Iterator[None]:
    """Recordings may overlap, and share one set of hooks."""
    global _patches
    with _lock:
        if not spans.journals:
            _patches = Patches({"flyte": flyte_hooks.HOOKS, "flytekit": flytekit_hooks.HOOKS})
            _patches.apply()
        spans.journals.append(journal)
    try:
        yield
    finally:
        with _lock:
            spans.journals.remove(journal)
            if not spans.journals:
                _patches.close()


def _upload(journal: Journal, uri: str) -> None:
    """A failure here must not hide the run's own result or exception."""
    try:
        Run(journal.contents).save(uri)
    except FlyteNbError as error:
        journal.first_failure = journal.first_failure or error
