"""Which node of a compiled workflow a local call is. flytekit's local run does not say."""

from collections.abc import Iterator
from typing import Any


class Plan:
    """Calls come in the order of the nodes, but some nodes, such as gates, make none."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._passed = 0

    def name_of(self, entity: Any) -> str | None:
        nodes = getattr(self._workflow, "_nodes", ())
        for place in range(self._passed, len(nodes)):
            if entity.name in _called_by(nodes[place]):
                self._passed = place + 1
                return str(nodes[place].id)
        return None


def _called_by(node: Any) -> Iterator[str | None]:
    entity = getattr(node, "flyte_entity", None)
    if block := getattr(entity, "_ifelse_block", None):
        cases = [block.case, *(block.other or ())]
        for branch in (*(case.then_node for case in cases), block.else_node):
            yield from _called_by(branch)
    else:  # a launch plan runs its workflow
        yield getattr(getattr(entity, "workflow", None) or entity, "name", None)
