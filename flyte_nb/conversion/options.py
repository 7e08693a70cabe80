"""What the caller of a conversion asked for, for the few codecs that care."""

import contextvars
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class ConversionOptions:
    allow_pickle: bool = False
    columns: Sequence[str] | None = None
    columns_were_used: bool = False
    type_was_inferred: bool = False
    copies_local_files: bool = False


active: contextvars.ContextVar[ConversionOptions | None] = contextvars.ContextVar(
    "options", default=None
)


def current() -> ConversionOptions:
    return active.get() or ConversionOptions()
