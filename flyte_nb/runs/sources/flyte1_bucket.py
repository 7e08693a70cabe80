"""A Flyte 1 execution, from the files that flytepropeller and flytekit leave.

<node>/data/inputs.pb
<node>/data/<attempt>/outputs.pb, error.pb, deck.html
<node>/data/<attempt>/<child>/inputs.pb, <attempt>/…     subworkflow, branch or dynamic node
<node>/data/<attempt>/<index>/<attempt>/…                map; a legacy one has no last level
"""

import dataclasses
from collections.abc import Sequence

from flyte_nb.literals.literals import Literals
from flyte_nb.runs.maps import MapInputs
from flyte_nb.runs.records import ActionRecord, Kind, Lazy, RunRecord, Status
from flyte_nb.runs.sources.folders import (
    ERROR,
    INPUTS,
    OUTPUTS,
    Folder,
    faults,
    has_true_times,
    list_tree,
    running_order,
)
from flyte_nb.storage import uris
from flyte_nb.storage.access import Reach

START, END, FAILURE_NODE = "start-node", "end-node", "fn0"
# Flyte's own limit for one map is 5,000. A few small files must not make millions of actions.
_MOST_WITHOUT_FILES = 20_000
_STOPS_SHORT = (
    "The files stop short. The run may still be going, or a pod may have been killed, which "
    "leaves no result; nor does a gate or a launch plan. A client can tell: open the run by its "
    "name with remote=FlyteRemote(…)."
)


class Flyte1Bucket:
    SIGN = f"{START}/data/0/{OUTPUTS}"

    def __init__(self, uri: str, listed: Folder | None = None) -> None:
        self.uri, self._listed = uri, listed
        self._without_files = 0
        self._has_true_times = True

    def read(self) -> RunRecord:
        top = self._listed or list_tree(self.uri)
        folders = {
            name: folder if folder.fault else folder.at("data")
            for name, folder in top.folders.items()
            if "data" in folder.folders or folder.fault
        }
        self._has_true_times = has_true_times(_times(f, f.at("0")) for f in folders.values())
        start, end = (top.at(name, "data", "0") for name in (START, END))
        nodes = self._nodes("", folders, end.status())
        root = ActionRecord(
            name=uris.name_of(self.uri),
            status=_verdict(end.status(), nodes),
            kind="workflow",
            inputs=start.literals(OUTPUTS),
            outputs=end.literals(OUTPUTS),
        )
        return RunRecord(
            name=root.name,
            root=root,
            actions=nodes,
            reach=Reach.around(self.uri).including([self.uri]),
            location=self.uri,
            likely_causes=[
                n.name for n in nodes if n.status == "failed" and n.name != FAILURE_NODE
            ],
            is_partial=bool(faults(*folders.values())),
            notes=[_STOPS_SHORT] if root.status == "unfinished" else [],
        )

    def _nodes(self, prefix: str, folders: dict[str, Folder], parent: Status) -> list[ActionRecord]:
        started = {name: folders[name].written(INPUTS) for name in folders.keys() - {START, END}}
        nodes = [self._node(prefix + name, folders[name]) for name in running_order(started)]
        # A gate leaves no result, but its workflow cannot have succeeded without it.
        return [
            dataclasses.replace(node, status=parent)
            if (parent, node.status) == ("succeeded", "unfinished")
            else node
            for node in nodes
        ]

    def _node(self, name: str, folder: Folder) -> ActionRecord:
        begun = _take_element_stubs(folder)
        return self._action(name, folder, folder.literals(INPUTS), begun, None)

    def _action(
        self,
        name: str,
        folder: Folder,
        inputs: Lazy[Literals] | None,
        begun: set[int],
        index: int | None,
    ) -> ActionRecord:
        is_legacy_element = index is not None and not folder.numbered()
        *earlier, last = [folder] if is_legacy_element else folder.attempts(0)
        action = self._attempt(name, folder, last, inputs, begun, index)
        if not earlier:
            return action
        return dataclasses.replace(
            action,
            attempt_count=len(earlier) + 1,
            earlier_attempts=Lazy(
                lambda: [self._attempt(name, folder, f, inputs, set(), index) for f in earlier]
            ),
        )

    def _attempt(
        self,
        name: str,
        node: Folder,
        folder: Folder,
        inputs: Lazy[Literals] | None,
        begun: set[int],
        index: int | None,
    ) -> ActionRecord:
        status = folder.status()
        if status == "unfinished" and END in folder.folders:  # a subworkflow without outputs
            status = folder.at(END, "0").status()
        indexes = begun | folder.numbered().keys()
        notes = faults(node, folder)
        if indexes:
            children = self._elements(name, folder, inputs, indexes, notes)
        else:
            children = self._nodes(f"{name}/", _child_folders(folder), status)
        return ActionRecord(
            name=name,
            status=_verdict(status, children),
            kind="element" if index is not None else "map" if indexes else _kind(folder, children),
            stored=_times(node, folder) if self._has_true_times else (None, None),
            index=index,
            notes=notes,
            inputs=inputs,
            outputs=folder.literals(OUTPUTS) if status == "succeeded" else None,
            error=folder.error(),
            report=folder.report(),
            children=children,
        )

    def _elements(
        self,
        name: str,
        attempt: Folder,
        inputs: Lazy[Literals] | None,
        indexes: set[int],
        notes: list[str],
    ) -> list[ActionRecord]:
        """Those that never began leave no files, so only the inputs tell of them."""
        begun, has_succeeded = max(indexes) + 1, attempt.status() == "succeeded"
        whole = MapInputs(inputs, begun, is_complete=has_succeeded)
        size = begun if has_succeeded and begun == len(indexes) else whole.size() or 0
        absent = max(0, size - len(indexes))
        if self._without_files + absent > _MOST_WITHOUT_FILES:
            notes.append(f"{absent:,} elements that left no files are not listed.")
        else:
            self._without_files += absent
            indexes = indexes.union(range(size))

        def element(index: int) -> ActionRecord:
            folder = attempt.at(str(index))
            own_inputs = folder.literals(INPUTS) or whole.element(index)
            return self._action(f"{name}[{index}]", folder, own_inputs, set(), index)

        return list(map(element, sorted(indexes)))


def _times(node: Folder, attempt: Folder) -> tuple[float | None, float | None]:
    return node.written(INPUTS), attempt.written(OUTPUTS, ERROR)


def _child_folders(attempt: Folder) -> dict[str, Folder]:
    return {
        name: folder
        for name, folder in attempt.folders.items()
        if not folder.is_bare() and (INPUTS in folder.files or folder.numbered() or folder.fault)
    }


def _kind(attempt: Folder, children: Sequence[ActionRecord]) -> Kind | None:
    """Outputs alone may also be a launch plan's, a gate's or a recovered map's."""
    if "futures.pb" in attempt.files:
        return "dynamic"
    if START in attempt.folders:
        return "workflow"
    if children:
        return "branch" if len(children) == 1 else None
    return "task" if attempt.files.keys() - {OUTPUTS} and not attempt.is_bare() else None


def _verdict(own: Status, children: Sequence[ActionRecord]) -> Status:
    """Only tasks write errors. A parent fails with any child, unless it has finished."""
    if own == "unfinished" and any(child.status == "failed" for child in children):
        return "failed"
    return own


def _take_element_stubs(node: Folder) -> set[int]:
    """The elements of a map that have begun, by the files that only look like attempts.

    flytepropeller writes an empty ``<index>/<attempt>/inputs.pb`` for each, beside the attempts.
    """
    begun = set()
    for index, outer in node.numbered().items():
        for attempt, inner in outer.numbered().items():
            if INPUTS in inner.files and not inner.files[INPUTS].size:
                begun.add(index)
                del inner.files[INPUTS]
                if inner.is_bare():
                    del outer.folders[str(attempt)]
        if index in begun and outer.is_bare():
            del node.folders[str(index)]
    return begun
