"""Hints: versioned JSON, kept where both SDKs ignore it, for what Flyte's forms cannot hold."""

import json
from typing import Any

from flyte_nb.errors import UnreadableDataError
from flyte_nb.wire.pb import Literal

KEY = "flyte_nb"
VERSION = 1

Hints = dict[str, Any]


def dump_hints(hints: Hints) -> str:
    return json.dumps({"v": VERSION, **hints}, separators=(",", ":"), allow_nan=False)


def parse_hints(text: str | bytes) -> Hints:
    try:
        hints: Hints = json.loads(text)
        version = hints.pop("v")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UnreadableDataError(f"the {KEY} hints are damaged") from None
    if version != VERSION:
        raise UnreadableDataError(
            f"the {KEY} hints have version {version!r} and this release reads {VERSION}; "
            "upgrade flyte-nb"
        )
    return hints


def hints_of(literal: Literal) -> Hints:
    return parse_hints(literal.metadata[KEY]) if KEY in literal.metadata else {}


def set_hints(literal: Literal, hints: Hints) -> None:
    if hints:
        literal.metadata[KEY] = dump_hints(hints)
    elif KEY in literal.metadata:
        del literal.metadata[KEY]
