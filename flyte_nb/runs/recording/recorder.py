"""Starting and ending a recording."""

import datetime as dt
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from flyte_nb.errors import FlyteNbError, InvalidArgumentError, LossyConversionWarning, warn_caller
from flyte_nb.literals.loading import name_destination
from flyte_nb.runs import archives, saving
from flyte_nb.runs.recording import flyte_hooks, flytekit_hooks, spans
from flyte_nb.runs.recording.journal import Journal
from flyte_nb.runs.recording.patches import Patches
from flyte_nb.runs.run import ActionTree, Run
from flyte_nb.storage import store, transfer, uris

_lock = threading.Lock()
_patches = Patches({})
_users = 0


class Recording(Run):
    """Is built anew whenever its journal has grown."""

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._journal, self._version = journal, journal.version

    @property
    def _tree(self) -> ActionTree:
        if self._version != (version := self._journal.version):
            self._opened, self._version = ActionTree(self._journal), version
        return self._opened


def record(folder: uris.Location | None = None) -> AbstractContextManager[Run]:
    """Record the local runs of either SDK that happen in this process during a ``with`` block.

    Args:
        folder: Where to keep the recording; by default, a new folder in the store. An earlier run
            there is replaced once this one is whole.

    Example:
        >>> with fnb.record() as run:  # doctest: +SKIP
        ...     season(day=3, rates=[0.5, 1.0])
    """
    return recording(folder)


@contextmanager
def recording(folder: uris.Location | None, name: str | None = None) -> Iterator[Recording]:
    __tracebackhide__ = True
    uri = store.new_folder() if folder is None else name_destination(folder).rstrip("/")
    if archives.is_zip(uri):
        raise InvalidArgumentError("a recording is a folder; afterwards, run.save makes a .zip")
    is_taken = folder is not None and saving.run_in_folder(uri) is not None
    began = f"recorded {dt.datetime.now(dt.UTC):%Y-%m-%d %H:%M:%S} UTC"
    own = uri if uris.is_local(uri) else transfer.scratch_path(uri)  # only a file can be added to
    journal = Journal(own, uris.name_of(uri) if folder else name or began)
    if not is_taken:
        journal.announce()
    run, has_ended = Recording(journal), False
    try:
        with hooked(journal):
            yield run
        has_ended = True
    finally:
        # An exception that no task raised, such as a typo's, has cut the block short.
        is_whole = has_ended or run.status == "failed"
        may_replace = is_whole and not (journal.is_empty or journal.first_failure)
        _finish(journal, uri, is_kept=may_replace or not is_taken)


@contextmanager
def hooked(*journals: Journal) -> Iterator[None]:
    """Recordings and replays may overlap, and share one set of hooks."""
    global _patches, _users
    with _lock:
        if not _users:
            _patches = Patches({"flyte": flyte_hooks.HOOKS, "flytekit": flytekit_hooks.HOOKS})
            _patches.apply()
            _patches.enter_context(spans.capturing_output())
        _users += 1
        spans.journals += journals
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            for journal in journals:
                spans.journals.remove(journal)
            if not _users:
                _patches.close()


def missing_hooks(sdk: str) -> list[str]:
    """What the hooks that are in place could not find in an SDK."""
    return [failure for failure in _patches.failures if f" of {sdk} has " in failure]


def _finish(journal: Journal, uri: str, *, is_kept: bool) -> None:
    """A failure here must not hide the run's own result or exception."""
    failure = journal.first_failure or next(iter(_patches.failures), None)
    try:
        if not is_kept:
            journal.withdraw()
        elif journal.folder == uri:
            journal.publish()
        else:
            saving.save_run(journal.read(), uri, logs=True, context=True)
            journal.location = uri
    except (FlyteNbError, OSError) as error:
        failure = failure or error
    if failure:
        warn_caller(f"the recording may be incomplete: {failure}", LossyConversionWarning)
    elif not (is_kept or journal.is_empty):
        warn_caller(
            f"the block was cut short, so {uris.redacted(uri)} keeps its earlier run; "
            "run.save keeps this one",
            LossyConversionWarning,
        )
