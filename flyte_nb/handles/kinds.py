"""Which classes are files, directories and tables: ours or either SDK's, told by name."""

from typing import Any

from flyte_nb.exact.values import package_of

KINDS = {
    ("flyte_nb", "File"): "File",
    ("flyte_nb", "Dir"): "Dir",
    ("flyte_nb", "DataFrame"): "DataFrame",
    ("flyte", "File"): "File",
    ("flyte", "Dir"): "Dir",
    ("flyte", "DataFrame"): "DataFrame",
    ("flytekit", "FlyteFile"): "File",
    ("flytekit", "FlyteDirectory"): "Dir",
    ("flytekit", "StructuredDataset"): "DataFrame",
    ("flytekit", "FlyteSchema"): "DataFrame",
}


def ancestry(cls: object) -> tuple[str, str]:
    """The package that a handle class comes from, and the name it has there."""
    for base in getattr(cls, "__mro__", ()):
        key = (package_of(base), base.__name__)
        if key in KINDS and ".models." not in base.__module__:
            return key
    return "", ""


def kind_of(cls: object) -> str | None:
    """``"File"``, ``"Dir"`` or ``"DataFrame"`` for a handle class of ours or of either SDK."""
    return KINDS.get(ancestry(cls))


def is_legacy_schema(cls: object) -> bool:
    return ancestry(cls) == ("flytekit", "FlyteSchema")


def declared_format(cls: Any) -> str:
    return str(cls.extension()) if hasattr(cls, "extension") else ""
