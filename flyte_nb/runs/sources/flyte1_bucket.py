"""A Flyte 1 execution, from the files that flytepropeller and flytekit leave.

<node>/data/inputs.pb
<node>/data/<attempt>/outputs.pb, error.pb, deck.html
<node>/data/<attempt>/<child>/inputs.pb, <attempt>/…     subworkflow, branch or dynamic node
<node>/data/<attempt>/<index>/<attempt>/…                map; a legacy one has no last level
"""

from collections.abc import Iterable

from flyte_nb.runs.actions import Action, Status, last_of
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.maps import MOST_ELEMENTS, MapInputs
from flyte_nb.runs.parts import Reader, shared
from flyte_nb.runs.run import Contents
from flyte_nb.runs.sources.folders import INPUTS, OUTPUTS, Folder, faults, list_tree, running_order
from flyte_nb.storage import uris

START, END = "start-node", "end-node"
SIGN = f"{START}/data/0/{OUTPUTS}"
_MOST_ATTEMPTS = 100


def read(uri: str) -> Contents:
    root = list_tree(uri)
    nodes = _nodes(
        "",
        {
            name: folder if folder.fault else folder.at("data")
            for name, folder in root.folders.items()
            if "data" in folder.folders or folder.fault
        },
    )
    start, end = (root.at(name, "data", "0") for name in (START, END))
    name = uris.name_of(uri)
    whole = Action(
        name,
        _verdict(end.status(), nodes),
        inputs=start.literals(OUTPUTS),
        outputs=end.literals(OUTPUTS),
    )
    return Contents(whole, nodes, name)


def _nodes(prefix: str, folders: dict[str, Folder]) -> list[Action]:
    started = {name: folders[name].written(INPUTS) for name in folders.keys() - {START, END}}
    return [_node(prefix + name, folders[name]) for name in running_order(started)]


def _verdict(own: Status, children: Iterable[Action]) -> Status:
    """Only tasks write errors. A parent fails with any child, unless it has finished."""
    if own == "unfinished" and any(child.status == "failed" for child in children):
        return "failed"
    return own


def _node(name: str, folder: Folder) -> Action:
    begun = _take_element_stubs(folder)
    action = _attempts(name, folder, shared(folder.literals(INPUTS)), begun)
    action._notes += faults(folder)
    return action


def _take_element_stubs(node: Folder) -> int:
    """How many elements of a map have begun, by the files that only look like attempts.

    flytepropeller writes an empty ``<index>/<attempt>/inputs.pb`` for each, beside the attempts.
    """
    begun = 0
    for index, outer in node.numbered().items():
        for attempt, inner in outer.numbered().items():
            if INPUTS in inner.files and not inner.files[INPUTS].size:
                begun = index + 1
                del inner.files[INPUTS]
                if inner.is_bare():
                    del outer.folders[str(attempt)]
        if begun == index + 1 and outer.is_bare():
            del node.folders[str(index)]
    return begun


def _attempts(
    name: str,
    folder: Folder,
    inputs: Reader[Literals] | None,
    begun: int = 0,
    index: int | None = None,
) -> Action:
    # An attempt that was killed has no folder.
    last = max(folder.numbered(), default=0)
    return last_of(
        [
            _attempt(name, folder.at(str(number)), inputs, begun * (number == last), index)
            for number in range(max(0, last - _MOST_ATTEMPTS), last + 1)
        ]
    )


def _attempt(
    name: str, folder: Folder, inputs: Reader[Literals] | None, begun: int, index: int | None
) -> Action:
    status = folder.status()
    if status == "unfinished":  # a subworkflow without outputs leaves only its end node's
        status = folder.at(END, "0").status()
    children = _elements(name, folder, inputs, begun) or _nodes(
        f"{name}/",
        {
            child: beneath
            for child, beneath in folder.folders.items()
            if not beneath.is_bare()
            and (INPUTS in beneath.files or beneath.numbered() or beneath.fault)
        },
    )
    return Action(
        name,
        _verdict(status, children),
        inputs=inputs,
        outputs=folder.literals(OUTPUTS) if status == "succeeded" else None,
        error=folder.error(),
        report=folder.report(),
        children=children,
        notes=faults(folder),
        index=index,
    )


def _elements(
    name: str, attempt: Folder, inputs: Reader[Literals] | None, begun: int
) -> list[Action]:
    seen = max([begun, *(index + 1 for index in attempt.numbered() if index < MOST_ELEMENTS)])
    if not 0 < seen <= MOST_ELEMENTS:
        return []
    whole = MapInputs(inputs, seen)

    def element(index: int) -> Action:
        label, folder = f"{name}[{index}]", attempt.at(str(index))
        own_inputs = folder.literals(INPUTS) or whole.reader(index)
        if folder.numbered():
            return _attempts(label, folder, own_inputs, index=index)
        return _attempt(label, folder, own_inputs, 0, index)

    elements = list(map(element, range(seen)))
    if attempt.status() != "succeeded" or any(e.status != "succeeded" for e in elements):
        elements += map(element, range(seen, whole.size()))
    return elements
