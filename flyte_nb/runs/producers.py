"""Which action made the data that an input refers to."""

import contextlib
import re
from collections.abc import Callable
from typing import NamedTuple

from flyte_nb.errors import FlyteNbError
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs.actions import Action, ancestors
from flyte_nb.runs.literals import Literals
from flyte_nb.runs.run import Contents
from flyte_nb.tree.relocation import references_in
from flyte_nb.wire.pb import Literal
from flyte_nb.work.threads import concurrently

# Only an action's outputs prove that it is the producer, and a run may have thousands.
_CANDIDATES = 30
# A smaller value, such as a number, may well equal an output by chance.
_TELLING_BYTES = 48

Trace = str | bytes  # a URI, or a whole Literal that refers to nothing


class Provenance(NamedTuple):
    outputs: list[str]  # such as ``n0.outputs.o0``
    is_referred_to: bool  # otherwise the input is only equal to them


def producers(run: Contents, consumer: Action) -> dict[str, Provenance]:
    """By input, where it came from, if that was found."""
    wanted = _places(lambda: consumer.inputs)
    if not wanted:
        return {}
    candidates = _candidates(run, consumer, [uri for uri in wanted if isinstance(uri, str)])
    found: dict[Trace, str] = {}

    def made_by(action: Action) -> dict[Trace, Steps]:
        made = {key: path for key, path in _places(lambda: action.outputs).items() if key in wanted}
        passed_on = _places(lambda: action.inputs) if made else {}
        return {key: path for key, path in made.items() if key not in passed_on}

    answers = zip(candidates, concurrently(made_by, candidates), strict=True)
    # A parent hands on what its child made, so the deepest has the last word.
    for action, made in sorted(answers, key=lambda answer: len(list(ancestors(answer[0])))):
        found |= {key: _name(run, action, path) for key, path in made.items()}
    by_input = {}
    for name, literal in (consumer.inputs or {}).items():
        if keys := [key for key in _traces(name, literal) if key in found]:
            outputs = list(dict.fromkeys(found[key] for key in keys))
            by_input[name] = Provenance(outputs, isinstance(keys[0], str))
    return by_input


def _places(read: Callable[[], Literals | None]) -> dict[Trace, Steps]:
    with contextlib.suppress(FlyteNbError):
        traces = (_traces(name, literal) for name, literal in (read() or {}).items())
        return {key: path for own in traces for key, path in own.items()}
    return {}


def _traces(name: str, literal: Literal) -> dict[Trace, Steps]:
    if references := references_in(literal, (name,)):
        return {reference.uri: path for reference, path in references}
    is_telling = literal.ByteSize() >= _TELLING_BYTES
    return {literal.SerializeToString(deterministic=True): (name,)} if is_telling else {}


def _candidates(run: Contents, consumer: Action, uris: list[str]) -> list[Action]:
    """Those whose names are in the URIs, as Flyte puts them there; then the nearest before it."""
    actions = list(run.by_name.values())
    words = dict.fromkeys(word for uri in uris for word in re.split("[/-]", uri))
    named = [run.by_name[word] for word in words if word in run.by_name]
    place = next((i for i, action in enumerate(actions) if action.name == consumer.name), 0)
    # A later action may make an equal value, but only the maker of a URI has it before others.
    later = actions[place + 1 :] if uris else []
    near = (action for action in (*reversed(actions[:place]), *later) if action._index is None)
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
