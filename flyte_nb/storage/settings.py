"""The process-wide settings."""

import contextvars
import dataclasses
import typing
from collections.abc import Mapping
from contextlib import AbstractContextManager
from types import EllipsisType
from typing import Any

from flyte_nb.concurrency.threads import bound
from flyte_nb.errors import InvalidArgumentError
from flyte_nb.storage import uris

TargetName = typing.Literal["flyte", "flytekit"]

DEFAULT_FOLDER = "flyte_data"


@dataclasses.dataclass(frozen=True)
class Settings:
    chosen_prefix: str | None = None
    storage_options: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    target: TargetName = "flyte"
    # Where all writes go, named ones too, while a value is converted only to be looked at.
    scratch: str | None = None

    @property
    def raw_data_prefix(self) -> str:
        return self.chosen_prefix or uris.absolute(DEFAULT_FOLDER)


_current = Settings()
_override: contextvars.ContextVar[Settings | None] = contextvars.ContextVar(
    "settings", default=None
)


def current() -> Settings:
    return _override.get() or _current


def using(other: Settings) -> AbstractContextManager[object]:
    """Other settings for a block, as when a Dask worker acts for the kernel."""
    return bound(_override, other)


def configure(
    *,
    raw_data_prefix: uris.Location | EllipsisType | None = ...,
    storage_options: Mapping[str, Any] | EllipsisType | None = ...,
    target: TargetName | EllipsisType | None = ...,
) -> None:
    """Change the settings that are given. None restores a setting's default.

    Args:
        raw_data_prefix: The folder or fsspec URI under which files and datasets are stored.
        storage_options: fsspec options for object stores, or such options by protocol:
            ``{"s3": {...}, "https": {...}}``.
        target: ``"flyte"`` or ``"flytekit"``, the SDK that will read what is written.

    Example:
        >>> fnb.configure(raw_data_prefix="store", target="flytekit")
        >>> fnb.configure(target=None)
    """
    global _current
    changes: dict[str, Any] = {}
    if raw_data_prefix is not ...:
        changes["chosen_prefix"] = _checked_prefix(raw_data_prefix)
    if storage_options is not ...:
        if not isinstance(storage_options, Mapping | None):
            raise InvalidArgumentError("storage_options must be a mapping of fsspec options")
        changes["storage_options"] = dict(storage_options or {})
    if target is not ...:
        if target not in (None, *typing.get_args(TargetName)):
            raise InvalidArgumentError(f"target must be 'flyte' or 'flytekit', not {target!r}")
        changes["target"] = target or "flyte"
    _current = dataclasses.replace(_current, **changes)


def _checked_prefix(prefix: object) -> str | None:
    if prefix is None:
        return None
    if not prefix or not (isinstance(prefix, str) or hasattr(prefix, "__fspath__")):
        raise InvalidArgumentError(f"raw_data_prefix must be a folder or a URI, not {prefix!r}")
    return uris.absolute(typing.cast(uris.Location, prefix))
