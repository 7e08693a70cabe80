"""Which action made the data that an input refers to."""

import contextlib
import re
from collections.abc import Callable

from flyte_nb.errors import FlyteNbError
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs.actions import Action, ancestors
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.run import Contents
from flyte_nb.tree.relocation import references_in
from flyte_nb.work.threads import concurrently

# Only an action's outputs prove that it is the producer, and a run may have thousands.
_CANDIDATES = 30


def producers(run: Contents, consumer: Action) -> dict[str, list[str]]:
    """By input, the outputs that it refers to, such as ``n0.outputs.o0``, where they were found."""
    wanted = _places(lambda: consumer.inputs)
    if not wanted:
        return {}
    candidates = _candidates(run, consumer, list(wanted))
    found: dict[str, str] = {}

    def made_by(action: Action) -> dict[str, Steps]:
        made = {uri: path for uri, path in _places(lambda: action.outputs).items() if uri in wanted}
        passed_on = _places(lambda: action.inputs) if made else {}
        return {uri: path for uri, path in made.items() if uri not in passed_on}

    answers = zip(candidates, concurrently(made_by, candidates), strict=True)
    # A parent hands on what its child made, so the deepest has the last word.
    for action, made in sorted(answers, key=lambda answer: len(list(ancestors(answer[0])))):
        found |= {uri: _name(run, action, path) for uri, path in made.items()}
    by_input: dict[str, list[str]] = {}
    for name, literal in (consumer.inputs or {}).items():
        uris = (reference.uri for reference, _ in references_in(literal))
        if outputs := list(dict.fromkeys(found[uri] for uri in uris if uri in found)):
            by_input[name] = outputs
    return by_input


def _places(read: Callable[[], Literals | None]) -> dict[str, Steps]:
    with contextlib.suppress(FlyteNbError):
        return {
            reference.uri: path
            for name, literal in (read() or {}).items()
            for reference, path in references_in(literal, (name,))
        }
    return {}


def _candidates(run: Contents, consumer: Action, uris: list[str]) -> list[Action]:
    """Those whose names are in the URIs, as Flyte puts them there; then the nearest before it."""
    actions = list(run.by_name.values())
    words = dict.fromkeys(word for uri in uris for word in re.split("[/-]", uri))
    named = [run.by_name[word] for word in words if word in run.by_name]
    place = next((i for i, action in enumerate(actions) if action.name == consumer.name), 0)
    near = (a for a in (*reversed(actions[:place]), *actions[place + 1 :]) if a._index is None)
    own = {consumer.name, *(above.name for above in ancestors(consumer))}
    possible = [
        action
        for action in dict.fromkeys([*named, *near])
        if action.status == "succeeded" and action.name not in own and action is not run.whole
    ]
    return possible[:_CANDIDATES]


def _name(run: Contents, action: Action, path: Steps) -> str:
    output, *steps = path
    if steps and (element := f"{action.name}[{steps[0]}]") in run.by_name:
        return f"{element}.outputs.{format_path([output, *steps[1:]])}"
    return f"{action.name}.outputs.{format_path(path)}"
