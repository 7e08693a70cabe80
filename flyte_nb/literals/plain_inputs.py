"""Inputs as the plain JSON or YAML that ``pyflyte run --inputs-file`` takes.

That command parses the file as YAML, and turns each entry into a command-line option.
"""

import datetime as dt
import json
import re
from collections.abc import Iterable
from typing import Any

import yaml

from flyte_nb import limits
from flyte_nb.errors import (
    InvalidArgumentError,
    LossyConversionWarning,
    TypeTransformerFailedError,
    UnreadableDataError,
    placed,
    warn_caller,
)
from flyte_nb.paths import Steps, format_path
from flyte_nb.storage import resolver, uris
from flyte_nb.tree.contents import Fields, Items, fetch_offloaded, open_node, unwrap
from flyte_nb.tree.references import Reference
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import is_record, read_body, without_hints

_SUFFIXES = (".json", ".yaml", ".yml")
# To YAML, 1e-05 is text, and these characters are line breaks or are forbidden.
_STRING_OR_BARE_EXPONENT = re.compile(r'("(?:[^"\\]|\\.)*")|(?<![\d.])(\d+)(?=e)')
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")

_written: set[int] = set()


def check_name(name: str) -> None:
    if uris.suffix_of(name) not in _SUFFIXES:
        raise InvalidArgumentError(f"plain inputs are JSON or YAML; end {name} in .json or .yaml")


def is_ours(data: bytes, names: Iterable[str]) -> bool:
    """A plain file has no mark. It counts if this process wrote it, or if it has these inputs."""
    if hash(data) in _written:
        return True
    try:
        options = yaml.safe_load(data)
    except (yaml.YAMLError, RecursionError, ValueError):
        return False
    return isinstance(options, dict) and not options.keys().isdisjoint(names)


def dump(document: Document, name: str) -> bytes:
    check_name(name)
    if document.error is not None:
        raise InvalidArgumentError("this is a task's error, and only inputs can be plain")
    options: dict[str, Any] = {}
    doubtful: list[Steps] = []
    for key, literal in document.literals.items():
        options |= _options(key, literal, doubtful)
    if unset := [key for key in document.literals if key not in options]:
        warn_caller(
            f"{', '.join(unset)}: pyflyte run cannot be given None, so this is left out and the "
            "parameter's default applies",
            LossyConversionWarning,
        )
    if doubtful:
        places = ", ".join(map(format_path, doubtful[:5])) + (", …" if doubtful[5:] else "")
        warn_caller(
            f"{places}: pyflyte run will take this as text, for it converts times, tables and keys "
            "only as whole inputs or in a dataclass; launch with FlyteRemote.execute instead",
            LossyConversionWarning,
        )
    is_json = uris.suffix_of(name) == ".json"
    data = (_json(options) if is_json else yaml.safe_dump(options, sort_keys=False)).encode()
    _written.add(hash(data))
    return data


def _options(name: str, literal: Literal, doubtful: list[Steps]) -> dict[str, Any]:
    value = _plain(literal, (name,), doubtful)
    if value is None:  # it would arrive as the text "null"
        return {}
    if isinstance(value, bool) and fetch_offloaded(literal).scalar.HasField("union"):
        return {name: json.dumps(value)}  # an optional bool is no flag
    if value is False:  # it would be skipped, and a default of True would stand
        return {name: False, f"no_{name}": True}
    is_odd_float = isinstance(value, float) and value - value != 0
    return {name: repr(value) if is_odd_float else value}


def _plain(node: Any, path: Steps, doubtful: list[Steps]) -> Any:
    if len(path) > limits.WALK_DEPTH:
        raise UnreadableDataError("offloaded Literals form a loop")
    with placed(*path):
        content = open_node(node)
        is_body = is_record(literal := unwrap(node))
    if is_body:
        return _body(read_body(literal), path, doubtful)
    match content:
        case Items():
            return [_plain(item, (*path, i), doubtful) for i, item in content.members()]
        case Fields():
            return {key: _plain(item, (*path, key), doubtful) for key, item in content.members()}
        case Reference(kind="file" | "dir" | "dataset"):
            doubtful += [path] if path[1:] and content.kind == "dataset" else []
            return resolver.locate(content.uri, path)
        case dt.datetime() | dt.timedelta():
            doubtful += [path] if path[1:] else []
            return _time(content)
        case None | bool() | int() | float() | str():
            return content
    raise _inexpressible(path)


def _body(node: Any, path: Steps, doubtful: list[Steps]) -> Any:
    """A record's fields are already as its class reads them from JSON."""
    match plain := without_hints(node):
        case dict():
            keys = list(map(without_hints, plain))
            if len(path) == 1 and not all(isinstance(key, str) for key in keys):
                doubtful.append(path)
            return {
                key: _body(item, (*path, key), doubtful)
                for key, item in zip(keys, plain.values(), strict=True)
            }
        case list():
            return [_body(item, (*path, i), doubtful) for i, item in enumerate(plain)]
        case None | bool() | int() | float() | str():
            return plain
    raise _inexpressible(path)


def _time(value: dt.datetime | dt.timedelta) -> str:
    if isinstance(value, dt.datetime):
        return value.isoformat(" ")  # only with a space may it have a zone or a fraction
    seconds, fraction = divmod(abs(value) // dt.timedelta(microseconds=1), 10**6)
    sign = "-" if value.days < 0 else ""
    return f"{sign}{f'{seconds}.{fraction:06}'.removesuffix('.000000')} seconds"


def _inexpressible(path: Steps) -> TypeTransformerFailedError:
    message = "a pickle, an array or bytes cannot be plain JSON or YAML; save without plain=True"
    return TypeTransformerFailedError(message).within(*path)


def _json(options: dict[str, Any]) -> str:
    try:
        text = json.dumps(options, indent=2, ensure_ascii=False, allow_nan=False)
    except (ValueError, TypeError) as error:
        raise TypeTransformerFailedError(
            f"JSON cannot hold this ({error}); save as .yaml"
        ) from None
    text = _STRING_OR_BARE_EXPONENT.sub(lambda match: match[1] or f"{match[2]}.0", text)
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"
