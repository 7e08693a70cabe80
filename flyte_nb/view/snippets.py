"""Runnable Python for a node. All of the user's text goes in through `repr`."""

from collections.abc import Mapping
from typing import NamedTuple

from google.protobuf import text_format

from flyte_nb.paths import Steps, format_path
from flyte_nb.tree import contents
from flyte_nb.view.details import as_literal
from flyte_nb.wire.documents import BARE_NAME

_EMBEDDED_BYTES = 2048


class Origin(NamedTuple):
    """Code that gives the `Literals` which a node is in, and the steps from there."""

    code: str | None
    steps: Steps


def snippet(origin: Origin, source: contents.Subtree, columns: Mapping[str, str] | None) -> str:
    """`columns` maps the chosen columns of a dataset to the Python types to declare."""
    code, steps = origin
    if code is None and (literal := as_literal(source)) and literal.ByteSize() <= _EMBEDDED_BYTES:
        text = text_format.MessageToString(literal, as_one_line=True)
        code, steps = f"fnb.load({text.encode()!r})", (BARE_NAME,)
    if code is None:
        return "value = explorer.value()  # `explorer` is what fnb.explore returned\n"
    if not steps:
        return f"import flyte_nb as fnb\n\nliterals = {code}\n"
    path = format_path(steps)
    if not columns:
        return f"import flyte_nb as fnb\n\nvalue = {code}.value({path!r})\n"
    times = sorted({t for t in ("datetime", "timedelta") for c in columns.values() if t in c})
    fields = "".join(f"    {name!r}: {kind},\n" for name, kind in columns.items())
    return (
        "from collections import OrderedDict\n"
        + f"from datetime import {', '.join(times)}\n" * bool(times)
        + "from typing import Annotated\n\nimport flyte_nb as fnb\nimport pandas as pd\n\n"
        "# Use this hint in a task's signature to read only these columns.\n"
        f"Columns = Annotated[pd.DataFrame, OrderedDict({{\n{fields}}})]\n"
        f"df = {code}.value({path!r}, Columns)\n"
    )
