"""What a replayed function returned, as the outputs that its task would have stored."""

import contextlib
from pathlib import Path
from typing import Any

from flyte_nb.conversion import convert
from flyte_nb.errors import FlyteNbError
from flyte_nb.literals import loading
from flyte_nb.literals.literals import Literals
from flyte_nb.runs.run import Action
from flyte_nb.tree.contents import Fields
from flyte_nb.wire.documents import Document
from flyte_nb.wire.sdk_objects import as_literal, local_outputs


def as_outputs(result: Any, action: Action) -> Fields:
    """To both SDKs a returned tuple is several outputs."""
    recorded = action.outputs or Literals(Document())
    is_file = isinstance(result, str | Path) and str(result).endswith(".pb")
    if literals := loading.load(result) if is_file else loading.as_literals(result):
        return Fields(dict(literals), "Literals")
    if not (values := local_outputs(result)):
        fields = getattr(result, "_fields", ())
        if fields and set(fields) == set(recorded):
            values = result._asdict()
        elif isinstance(result, tuple) and len(recorded) > 1:
            values = {f"o{position}": value for position, value in enumerate(result)}
        elif result is None and not recorded:
            values = {}
        else:
            values = {next(iter(recorded)) if len(recorded) == 1 else "o0": result}
    return Fields({name: _like(recorded, name, v) for name, v in values.items()}, "Literals")


def _like(recorded: Literals, name: str, value: Any) -> Any:
    """As the task's declared type would store it, as far as the recorded value shows that type."""
    with contextlib.suppress(FlyteNbError):
        return recorded.replace(name, value)[name]
    return as_literal(value) or convert.write(value, None, [name])
