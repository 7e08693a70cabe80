"""A Flyte 2 run, from the files that the SDK and the executor leave.

<bucket>/<base>/inputs/inputs.pb                 of the root action, a0
<bucket>/<base>/<action>/inputs.pb               and a traced function's results
<bucket>/<shard>/<base>/<action>/<attempt>/outputs.pb, error.pb, report.html
"""

import contextlib
import dataclasses
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator

from flyte_nb.concurrency.progress import progress
from flyte_nb.concurrency.threads import concurrently, in_thread, result_of, stoppable
from flyte_nb.errors import FlyteNbError, MissingDataError, NotFetchedError, StorageError
from flyte_nb.runs.records import ActionRecord, Lazy, RunRecord, value_of
from flyte_nb.runs.sources.flyte2_failures import caught_by
from flyte_nb.runs.sources.folders import (
    ERROR,
    INPUTS,
    OUTPUTS,
    Folder,
    faults,
    has_true_times,
    list_tree,
)
from flyte_nb.storage import store, uris
from flyte_nb.storage.access import Reach

ROOT = "a0"
_SHARD = re.compile(r"[a-z0-9]{2}")
_KILLED_POD = re.compile(r"-(\w+)-\d+\] terminated with exit code")  # <run>-<action>-<attempt>
_BASE_LEVELS = 3  # project, domain and run
_LISTINGS_AT_ONCE = 48
_NO_PARENTS = (
    "The bucket does not say which action called which, so a failure listed as a cause may be one "
    "that another brought down."
)


class Domain:
    """A folder of runs with its counterpart under each shard, listed once for all of them."""

    def __init__(self, own: Folder) -> None:
        self.own, self.notes = own, list[str]()
        self.shards = _sharded_trees(own.uri, _BASE_LEVELS - 1, self.notes)

    def runs(self) -> dict[str, list[Folder]]:
        """Each one's folders, by its name."""
        found = {name: [run] for name, run in self.own.folders.items() if has_actions(run)}
        for shard in self.shards:
            for name, results in shard.folders.items():
                if name in found or ROOT in results.folders:
                    found.setdefault(name, []).append(results)
        return found


def has_actions(folder: Folder) -> bool:
    is_upload = uris.name_of(folder.uri) == "offloaded-inputs"
    return not is_upload and any(INPUTS in action.files for action in folder.folders.values())


class Flyte2Bucket:
    SIGN = f"inputs/{INPUTS}"

    def __init__(self, uri: str, domain: "Domain | None" = None) -> None:
        self.uri, self._domain = uri.rstrip("/"), domain

    def read(self) -> RunRecord:
        name, notes = uris.name_of(self.uri), list(self._domain.notes if self._domain else ())
        if self._domain:
            base, *shards = (tree.at(name) for tree in (self._domain.own, *self._domain.shards))
            shards = [shard for shard in shards if shard.folders]
        else:
            with stoppable():
                listing = in_thread(lambda: _tree_if_there(self.uri))
                shards, base = _sharded_trees(self.uri, _BASE_LEVELS, notes), result_of(listing)
        if not (base.folders or shards):
            raise MissingDataError(f"cannot read {uris.redacted(self.uri)}: it does not exist")
        is_partial, actions = bool(notes), _actions(base, shards)
        failures = _settle_failures(actions)
        if len(failures) > 1:
            notes.append(_NO_PARENTS)
        reach = Reach.around(self.uri).including([self.uri])
        if (results := [shard.uri for shard in shards]) and uris.is_local(self.uri):
            reach = reach.including_beneath(os.path.commonpath([self.uri, *results]), results)
        return RunRecord(
            name=name,
            root=actions[ROOT],
            actions=list(actions.values()),
            reach=reach,
            location=self.uri,
            has_hashed_names=True,
            likely_causes=failures,
            is_partial=is_partial,
            notes=notes,
        )


def _actions(base: Folder, shards: list[Folder]) -> dict[str, ActionRecord]:
    """The root, and then the others as they began."""
    attempts: dict[str, Folder] = defaultdict(lambda: Folder(base.uri))
    for tree in (base, *shards):
        for name, folder in tree.folders.items():
            attempts[name].folders |= {str(n): each for n, each in folder.numbered().items()}
    found = [
        _action(name, base.at(name), base.at(name), attempts[name])
        for name in sorted(attempts.keys() - {ROOT, "inputs"})
        if attempts[name].folders or not base.at(name).is_bare()
    ]
    found.sort(key=lambda action: [math.inf if t is None else t for t in action.stored])
    if not has_true_times(action.stored for action in found):
        found = [dataclasses.replace(action, stored=(None, None)) for action in found]
    given = base.at("inputs" if INPUTS in base.at("inputs").files else ROOT)
    root = _action(ROOT, given, base.at(ROOT), attempts[ROOT])
    return {action.name: action for action in (root, *found)}


def _action(name: str, given: Folder, own: Folder, attempts: Folder) -> ActionRecord:
    inputs = given.literals(INPUTS)
    *earlier, last = attempts.attempts(1) if attempts.folders else [own]

    def attempt(folder: Folder, count: int = 1) -> ActionRecord:
        status = folder.status()
        is_trace = folder is own and status != "unfinished" and name != ROOT
        return ActionRecord(
            name=name,
            status=status,
            kind="trace" if is_trace else "task" if attempts.folders else None,
            stored=(given.written(INPUTS), folder.written(OUTPUTS, ERROR)),
            notes=faults(own, folder),
            inputs=inputs,
            outputs=folder.literals(OUTPUTS) if status == "succeeded" else None,
            error=folder.error(),
            report=folder.report(),
            attempt_count=count,
            earlier_attempts=Lazy(lambda: list(map(attempt, earlier))) if count > 1 else None,
        )

    return attempt(last, len(earlier) + 1)


def _settle_failures(actions: dict[str, ActionRecord]) -> list[str]:
    """Marks those that were killed or caught. Returns the others, the likeliest cause first."""

    def message_of(name: str) -> str | None:
        error = value_of(actions[name].error)
        return error.error.message if error else None

    root = actions[ROOT]
    if root.status != "failed":
        return []
    # A child fails before its parent does.
    failed = sorted(
        (name for name, action in actions.items() if action.status == "failed" and name != ROOT),
        key=lambda name: actions[name].stored[1] or math.inf,
    )
    for name in caught_by(ROOT, failed, message_of):
        actions[name] = dataclasses.replace(actions[name], caught=True)
    with contextlib.suppress(FlyteNbError):
        for name in _KILLED_POD.findall(message_of(ROOT) or "")[:1]:
            if name in actions and actions[name].status == "unfinished":
                note = "It left no result. This is its parent's error, which names its pod."
                actions[name] = dataclasses.replace(
                    actions[name], status="failed", error=root.error, notes=[note]
                )
                failed.insert(0, name)
    return [name for name in failed if not actions[name].caught]


def _sharded_trees(base: str, levels: int, notes: list[str]) -> list[Folder]:
    """The run's folder under each shard. Only a folder of just the same path is this run's."""
    refusals = []
    for bucket in _possible_buckets(base, levels):
        try:
            shards = [e.uri for e in store.list_folder(bucket) if _is_shard(e, base)]
        except FlyteNbError as error:
            if not uris.is_local(base) or isinstance(error, NotFetchedError):
                refusals.append(error)
            continue
        rest = base.removeprefix(bucket).strip("/")
        trees = _list_all([uris.join(shard, rest) for shard in shards])
        if any(tree.folders for tree in trees) or (faults(*trees) and not uris.is_local(base)):
            if unread := faults(*trees):
                notes.append(
                    f"{len(unread):,} of {len(trees):,} shards could not be listed, so actions "
                    f"that look unfinished may have results there: {unread[0]}"
                )
            return trees
    notes.append(
        "No results were found beside this run. Flyte 2 keeps them under "
        "<bucket>/<two characters>/<the run's path>" + (f"; {refusals[0]}" if refusals else ".")
    )
    return []


def _is_shard(entry: store.Entry, base: str) -> bool:
    return entry.is_dir and may_be_shard(entry.uri) and entry.uri != base


def may_be_shard(uri: str) -> bool:
    return bool(_SHARD.fullmatch(uris.name_of(uri)))


def without_shards(folders: list[str], bases: list[str]) -> list[str]:
    """Leaves out those that can be shards of these runs."""
    buckets = {bucket for base in bases for bucket in _possible_buckets(base)}
    return [uri for uri in folders if not (may_be_shard(uri) and uris.parent_of(uri) in buckets)]


def _possible_buckets(base: str, levels: int = _BASE_LEVELS) -> list[str]:
    """A copy of a bucket may be any folder above the run, and likeliest a near one."""
    above = list(_ancestors(base))[levels - 1 :]
    return above if uris.is_local(base) else [uris.host_of(base), *above[:-1]]


def _ancestors(uri: str) -> Iterator[str]:
    top = "/" if uris.is_local(uri) else uris.host_of(uri)
    while uri != top and (parent := uris.parent_of(uri)) != uri:
        yield (uri := parent)


def _tree_if_there(uri: str) -> Folder:
    with contextlib.suppress(MissingDataError):
        if not uris.is_local(uri) or store.exists(uri):
            return list_tree(uri)
    return Folder(uri)


def _list_all(locations: list[str]) -> list[Folder]:
    with progress("Listing shards", len(locations), "shard") as advance:

        def listed(uri: str) -> Folder:
            try:
                return _tree_if_there(uri)
            except StorageError as error:
                return Folder(uri, fault=str(error))
            finally:
                advance(1)

        return concurrently(listed, locations, at_once=_LISTINGS_AT_ONCE)


def base_of_results(uri: str) -> str | None:
    """The run's own folder, if `uri` is where one shard keeps results of it.

    A run of one task has nothing there, so that folder need not exist.
    """
    for shard in _ancestors(uri := uri.rstrip("/")):
        if may_be_shard(shard) and shard != uris.host_of(uri):
            base = uris.parent_of(shard) + uri.removeprefix(shard)
            with contextlib.suppress(FlyteNbError):
                if store.exists(uris.join(uri, ROOT)) or store.exists(base):
                    return base
    return None


def may_be_action(uri: str) -> bool:
    """Flyte 1's nodes have inputs too, but lie in an attempt's folder or are called ``data``."""
    is_flyte_1 = uris.name_of(uri) == "data" or uris.name_of(uris.parent_of(uri)).isdecimal()
    return not is_flyte_1 and store.exists(uris.join(uri, INPUTS))
