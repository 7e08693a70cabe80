"""What a replayed function returned, as the outputs that its task would have stored."""

import contextlib
import dataclasses
import weakref
from pathlib import Path
from typing import Any

from flyte_nb.conversion import convert
from flyte_nb.errors import FlyteNbError
from flyte_nb.literals import loading
from flyte_nb.literals.arguments import function_of, results, signature_of
from flyte_nb.literals.literals import Literals
from flyte_nb.runs import tasks
from flyte_nb.runs.run import Action
from flyte_nb.runs.runtimes import RunContext, runtime_of, stored_locally
from flyte_nb.storage import settings, transfer, uris
from flyte_nb.tree.contents import Fields
from flyte_nb.wire.documents import Document
from flyte_nb.wire.sdk_objects import as_literal, local_outputs

# A run does not keep its tasks' Python types, so `call` notes what it replayed each action with.
replayed_with = weakref.WeakKeyDictionary[Action, Any]()


def as_outputs(result: Any, action: Action) -> Fields:
    """As the action's SDK and declared type would store it, whatever the configured target.

    The types are those of the function that last replayed the action, or else of an imported task
    of its name. Without either, the recorded outputs show as much of them as they can.
    """
    is_file = isinstance(result, str | Path) and str(result).endswith(".pb")
    if literals := loading.load(result) if is_file else loading.as_literals(result):
        return Fields(dict(literals), "Literals")
    recorded = action.outputs or Literals(Document())
    if values := local_outputs(result):
        result = tuple(values.values()) if len(values) > 1 else next(iter(values.values()))
    task = replayed_with.get(action)
    if action.task and not tasks.sdk_of(task):
        task = next(iter(tasks.imported_tasks(action.task)), task)
    if action.kind == "map" and tasks.inner(task) is task:
        task = None  # it returns one element's share
    if tasks.sdk_of(task) == sdk_of(action):
        scratch = settings.current().scratch or transfer.scratch_path("outputs")
        runtime = runtime_of(task, RunContext(), uris.join(scratch, "outputs"))
        # What the SDK refuses is still compared, so that the report shows what is wrong with it.
        with contextlib.suppress(Exception):
            return Fields(runtime.encode(result).literals, "Literals")
    types = results(signature_of(function_of(task))) if task else {}
    with settings.using(dataclasses.replace(settings.current(), target=sdk_of(action))):
        named = _named(stored_locally(result), recorded).items()
        return Fields({n: _encoded(recorded, n, v, types.get(n)) for n, v in named}, "Literals")


def sdk_of(action: Action) -> settings.TargetName:
    return "flyte" if action._tree.record.has_hashed_names else "flytekit"


def _named(result: Any, recorded: Literals) -> dict[str, Any]:
    """To both SDKs a returned tuple is several outputs."""
    if (fields := getattr(result, "_fields", ())) and set(fields) == set(recorded):
        return dict(result._asdict())
    if isinstance(result, tuple) and len(recorded) > 1:
        return {f"o{position}": value for position, value in enumerate(result)}
    if result is None and not recorded:
        return {}
    return {next(iter(recorded)) if len(recorded) == 1 else "o0": result}


def _encoded(recorded: Literals, name: str, value: Any, declared: Any) -> Any:
    if declared is not None:
        with contextlib.suppress(FlyteNbError):
            return as_literal(value) or convert.write(value, declared, [name])
    with contextlib.suppress(FlyteNbError):
        return recorded.replace(name, value)[name]
    return as_literal(value) or convert.write(value, None, [name])
