"""Runnable Python for a node. All of the user's text goes in through `repr`."""

import ast
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from google.protobuf import text_format

from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import transfer
from flyte_nb.tree.references import Reference
from flyte_nb.view.literals import LiteralView
from flyte_nb.view.protobuf_text import as_literal
from flyte_nb.view.viewable import Viewable
from flyte_nb.wire.documents import BARE_NAME

if TYPE_CHECKING:
    from flyte_nb.view.rows import Query

_EMBEDDED_BYTES = 2048
_UNPICKLES = ("allow_pickle=True", "weights_only=False", "joblib.load(", "pickle.loads(")
# The standard library's, then the others.
_IMPORTS = (
    {
        "json": "import json",
        "pickle": "import pickle",
        "OrderedDict": "from collections import OrderedDict",
        "datetime": "from datetime import datetime",
        "timedelta": "from datetime import timedelta",
        "Path": "from pathlib import Path",
        "Annotated": "from typing import Annotated",
    },
    {
        "fnb": "import flyte_nb as fnb",
        "joblib": "import joblib",
        "np": "import numpy as np",
        "pd": "import pandas as pd",
        "safetensors": "import safetensors.torch",
        "torch": "import torch",
        "yaml": "import yaml",
    },
)


class CodeOrigin(NamedTuple):
    """Code that gives the `Literals` which a node is in, and the steps from there."""

    code: str | None
    steps: Steps
    name: str = "literals"  # for what `code` gives, when there are no steps


class Snippets:
    """`trail` leads from the root along `path`.

    `explorer_code` gives statements that bind ``flyte_explorer``, for what no other code reaches.
    """

    def __init__(
        self,
        origin_of: Callable[[Steps], CodeOrigin],
        explorer_code: Callable[[], str],
        trail: Sequence[Viewable],
        path: Steps,
    ) -> None:
        self._explorer_code = explorer_code
        # The last Literal on the way, before any file is entered.
        depth = next((n for n, t in enumerate(trail) if isinstance(t, LiteralView)), len(path))
        while depth < len(path) and _leads_to_literal(trail[depth], trail[depth + 1]):
            depth += 1
        self._path, self._trail, self._inside = path, trail[depth:], path[depth:]
        origin = origin_of(path[:depth])
        if origin.code is None and (embedded := _embedded(trail[depth])):
            origin = CodeOrigin(embedded, (BARE_NAME,))
        self._origin = origin

    def value(self) -> str:
        code, steps, name = self._origin
        first = self._trail[0]
        if code is None:
            is_pickle = isinstance(first, LiteralView) and first.is_pickle and not self._inside
            asked = f"path={format_path(self._path)!r}{', allow_pickle=True' if is_pickle else ''}"
            return _program(f"{self._explorer_code()}value = flyte_explorer.value({asked})\n")
        if not (steps or self._inside):
            return _program(f"{name} = {code}\n")
        if steps:
            is_pickle = isinstance(first, LiteralView) and first.is_pickle
            trust = ", allow_pickle=True" if is_pickle else ""
            code = f"{code}.value({format_path(steps)!r}{trust})"
        for thing, step in zip(self._trail, self._inside, strict=False):
            code = thing.reach(code, step)
        return _program(f"value = {code}\n")

    def projection(self, columns: Mapping[str, str]) -> str | None:
        """For a dataset as it is stored. `columns` are those to declare."""
        code, steps, _ = self._origin
        if not (code and steps and columns) or self._inside:
            return None
        fields = "".join(f"    {name!r}: {kind},\n" for name, kind in columns.items())
        return _program(
            "# Use this hint in a task's signature to read only these columns.\n"
            f"Columns = Annotated[pd.DataFrame, OrderedDict({{\n{fields}}})]\n"
            f"df = {code}.value({format_path(steps)!r}, Columns)\n"
        )

    def rows(self, columns: Sequence[str], query: "Query") -> str:
        """Through the explorer, since pandas sorts and compares in other ways than the grid."""
        code, steps, _ = self._origin
        path = format_path(self._path if code is None else (*steps, *self._inside))
        stated = {
            "columns": list(columns),
            "sort": [(name, "descending" if down else "ascending") for name, down in query.sorts],
            "filters": [
                rule[: 2 if rule.operator.endswith("null") else 3] for rule in query.filters
            ],
            "search": query.search,
        }
        arguments = [repr(path), *(f"{name}={value!r}" for name, value in stated.items() if value)]
        listed = (
            "\n" + "".join(f"    {text},\n" for text in arguments) if arguments[1:] else repr(path)
        )
        if code is None:
            return _program(f"{self._explorer_code()}df = flyte_explorer.rows({listed})\n")
        return _program(f"df = fnb.explore({code}).rows({listed})\n")


def _leads_to_literal(thing: Viewable, member: Viewable) -> bool:
    is_file = isinstance(thing, LiteralView) and isinstance(thing.content, Reference)
    return isinstance(member, LiteralView) and not is_file


def _program(body: str) -> str:
    if any(call in body for call in _UNPICKLES):
        body = f"# Unpickling can run any code, so trust the data first.\n{body}"
    names = {"fnb"}
    with suppress(SyntaxError):
        names |= {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    groups = ("".join(f"{line}\n" for n, line in group.items() if n in names) for group in _IMPORTS)
    return "\n".join([*filter(None, groups), body])


def _embedded(thing: Viewable) -> str | None:
    """A small Literal as code, unless its data goes when the kernel does."""
    literal = as_literal(thing.source) if isinstance(thing, LiteralView) else None
    if literal is None or literal.ByteSize() > _EMBEDDED_BYTES:
        return None
    if transfer.scratch_root().encode() in literal.SerializeToString():
        return None
    return f"fnb.load({text_format.MessageToString(literal, as_one_line=True).encode()!r})"
