"""Writes the front end's types from those in Python. A test checks that it was run."""

import json
import types
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flyte_nb.view import model, resolver_model

_FOLDER = Path(__file__).parent.parent / "labextension" / "src"
TARGETS = {model: _FOLDER / "model.ts", resolver_model: _FOLDER / "resolverModel.ts"}
_SCALARS = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null"}


def spelled(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return " | ".join(map(json.dumps, arguments))
    if origin in (types.UnionType, typing.Union):
        return " | ".join(map(spelled, arguments))
    if origin is tuple:
        return f"[{', '.join(map(spelled, arguments))}]"
    if origin is list:
        item = spelled(arguments[0])
        return f"({item})[]" if " | " in item and item[-1] != "]" else f"{item}[]"
    return _SCALARS.get(hint) or str(hint.__name__)


def interface(name: str, record: Any) -> str:
    fields = "".join(
        f"  {key}{'?' if key in record.__optional_keys__ else ''}: {spelled(hint)};\n"
        for key, hint in typing.get_type_hints(record).items()
    )
    if not fields:
        return f"export type {name} = Record<never, never>;\n"
    return f"export interface {name} {{\n{fields}}}\n"


def declarations(module: types.ModuleType) -> Iterator[str]:
    for name, thing in vars(module).items():
        if name.isupper():
            yield f"export const {name} = {json.dumps(thing)};\n"
        elif typing.is_typeddict(thing):
            yield interface(name, thing)
        elif typing.get_origin(thing):
            yield f"export type {name} = {spelled(thing)};\n"


def source(module: types.ModuleType) -> str:
    header = f"// Written by scripts/write_model.py from {module.__name__}, which explains it.\n"
    return "\n".join([header, *declarations(module)])


if __name__ == "__main__":
    for module, target in TARGETS.items():
        target.write_text(source(module))
