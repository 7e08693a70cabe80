"""Runnable Python for a node. All of the user's text goes in through `repr`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from google.protobuf import text_format

from flyte_nb.paths import Steps, format_path
from flyte_nb.view.literals import LiteralView
from flyte_nb.view.protobuf_text import as_literal
from flyte_nb.view.viewable import Viewable
from flyte_nb.wire.documents import BARE_NAME

_EMBEDDED_BYTES = 2048
_FROM_EXPLORER = "value = explorer.value()  # `explorer` is what fnb.explore returned\n"


class Origin(NamedTuple):
    """Code that gives the `Literals` which a node is in, and the steps from there."""

    code: str | None
    steps: Steps
    name: str = "literals"  # for what `code` gives, when there are no steps


def snippet(
    origin_of: Callable[[Steps], Origin],
    trail: Sequence[Viewable],
    path: Steps,
    columns: Mapping[str, str] | None,
) -> str:
    """`trail` leads from the root along `path`. `columns` are those to declare of a dataset."""
    literals = [depth for depth, thing in enumerate(trail) if isinstance(thing, LiteralView)]
    depth = literals[-1] if literals else len(path)
    code, steps, name = origin_of(path[:depth])
    if code is None and (embedded := _embedded(trail[depth])):
        code, steps = embedded, (BARE_NAME,)
    if code is None:
        return _FROM_EXPLORER
    if not steps:
        return f"import flyte_nb as fnb\n\n{name} = {code}\n"
    if columns and depth == len(path):
        return _projection(code, format_path(steps), columns)
    code = f"{code}.value({format_path(steps)!r})"
    for thing, step in zip(trail[depth:], path[depth:], strict=False):
        code = thing.reach(code, step)
    return f"import flyte_nb as fnb\n\nvalue = {code}\n"


def _embedded(thing: Viewable) -> str | None:
    literal = as_literal(thing.source) if isinstance(thing, LiteralView) else None
    if literal is None or literal.ByteSize() > _EMBEDDED_BYTES:
        return None
    return f"fnb.load({text_format.MessageToString(literal, as_one_line=True).encode()!r})"


def _projection(code: str, path: str, columns: Mapping[str, str]) -> str:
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
