"""A Flyte 2 run, from the files that the SDK and the executor leave.

<bucket>/<base>/inputs/inputs.pb                 of the root action, a0
<bucket>/<base>/<action>/inputs.pb               and a traced function's results
<bucket>/<shard>/<base>/<action>/<attempt>/outputs.pb, error.pb, report.html
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator

from flyte_nb.errors import FlyteNbError, MissingDataError, NotFetchedError
from flyte_nb.runs.actions import Action, last_of
from flyte_nb.runs.parts import shared
from flyte_nb.runs.run import Contents
from flyte_nb.runs.sources.folders import INPUTS, OUTPUTS, Folder, faults, list_tree
from flyte_nb.storage import store, uris
from flyte_nb.work.progress import progress
from flyte_nb.work.threads import concurrently

ROOT = "a0"
SIGN = f"inputs/{INPUTS}"
_SHARD = re.compile(r"[a-z0-9]{2}")
_BASE_LEVELS = 3  # project, domain and run
_LISTINGS_AT_ONCE = 48
_MOST_ATTEMPTS = 100
_ERRORS_COMPARED = 32


def read(uri: str) -> Contents:
    base, notes = list_tree(uri), list[str]()
    results: dict[str, dict[int, Folder]] = defaultdict(dict)
    for tree in (base, *_sharded_trees(uri.rstrip("/"), notes)):
        for name, folder in tree.folders.items():
            results[name] |= folder.numbered()
    folders = {name: base.at(name) for name in (ROOT, *results)}
    names = sorted(
        (
            name
            for name, folder in folders.items()
            if name not in (ROOT, "inputs") and (results[name] or not folder.is_bare())
        ),
        key=lambda name: (folders[name].written(INPUTS), name),
    )
    root_inputs = base.at("inputs") if INPUTS in base.at("inputs").files else folders[ROOT]
    root = _action(ROOT, root_inputs, results[ROOT] or {1: folders[ROOT]})
    others = [_action(name, folders[name], results[name] or {1: folders[name]}) for name in names]
    failed = {
        action: (results[action.name].get(len(action.attempts)) or folders[action.name]).written(
            "error.pb"
        )
        for action in others
        if action.status == "failed"
    }
    if len(failed) > 1:
        notes.append(
            "The bucket does not say which action called which, so a failure listed as a cause "
            "may be one that another brought down."
        )
    suspects = _suspects(root, sorted(failed, key=failed.__getitem__))
    return Contents(root, [root, *others], uris.name_of(uri), True, notes, suspects)


def _action(name: str, own: Folder, attempts: dict[int, Folder]) -> Action:
    inputs, last = shared(own.literals(INPUTS)), max(attempts)

    def attempt(folder: Folder) -> Action:
        status = folder.status()
        return Action(
            name,
            status,
            inputs=inputs,
            outputs=folder.literals(OUTPUTS) if status == "succeeded" else None,
            error=folder.error(),
            report=folder.report(),
            notes=list(dict.fromkeys(faults(own, folder))),
        )

    # An attempt that was killed has no folder.
    numbers = range(max(min(1, *attempts), last - _MOST_ATTEMPTS), last + 1)
    return last_of([attempt(attempts.get(number) or Folder("")) for number in numbers])


def _suspects(root: Action, failed: list[Action]) -> dict[str, int]:
    """A child fails before its parent, and a failure that nobody caught is the root's too."""

    def message(action: Action) -> str:
        with contextlib.suppress(FlyteNbError):
            return action.error.error.message if action.error else ""
        return ""

    if root.status == "failed" and len(failed) > 1:
        compared = failed[:_ERRORS_COMPARED]
        last_word, *words = concurrently(message, [root, *compared])
        echoed = [a for a, word in zip(compared, words, strict=True) if word and word in last_word]
        failed = list(dict.fromkeys([*echoed, *failed]))
    return {action.name: place for place, action in enumerate(failed)}


def _sharded_trees(base: str, notes: list[str]) -> list[Folder]:
    """The run's folder under each shard. Only a folder of just the same path is this run's."""
    refusals = []
    for bucket in _possible_buckets(base):
        try:
            shards = [e.uri for e in store.list_folder(bucket) if _is_shard(e, base)]
        except FlyteNbError as error:
            refusals += [error] * (not uris.is_local(base) or isinstance(error, NotFetchedError))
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


def _possible_buckets(base: str) -> list[str]:
    """A copy of a bucket may be any folder above the run, and likeliest a near one."""
    above = list(_ancestors(base))[_BASE_LEVELS - 1 :]
    return above if uris.is_local(base) else [uris.host_of(base), *above[:-1]]


def _ancestors(uri: str) -> Iterator[str]:
    top = "/" if uris.is_local(uri) else uris.host_of(uri)
    while uri != top and (parent := uris.parent_of(uri)) != uri:
        yield (uri := parent)


def _list_all(locations: list[str]) -> list[Folder]:
    with progress("Listing shards", len(locations), "shard") as advance:

        def listed(uri: str) -> Folder:
            try:
                is_absent = uris.is_local(uri) and not store.exists(uri)
                return Folder(uri) if is_absent else list_tree(uri)
            except MissingDataError:
                return Folder(uri)
            except FlyteNbError as error:
                return Folder(uri, fault=str(error))
            finally:
                advance(1)

        return concurrently(listed, locations, at_once=_LISTINGS_AT_ONCE)


def base_of_results(uri: str) -> str | None:
    """The run's own folder, if `uri` is where one shard keeps results of it."""
    for shard in _ancestors(uri := uri.rstrip("/")):
        if may_be_shard(shard) and shard != uris.host_of(uri):
            base = uris.parent_of(shard) + uri.removeprefix(shard)
            with contextlib.suppress(FlyteNbError):
                if store.exists(base):
                    return base
    return None


def may_be_action(uri: str) -> bool:
    """Flyte 1's nodes have inputs too, but lie in an attempt's folder or are called ``data``."""
    is_flyte_1 = uris.name_of(uri) == "data" or uris.name_of(uris.parent_of(uri)).isdecimal()
    return not is_flyte_1 and store.exists(uris.join(uri, INPUTS))
