"""What files, directories and tables share, and which classes they are: ours or either SDK's."""

import abc
from typing import Any, Self

from flyte_nb.values.introspection import package_of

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


class RecordField(abc.ABC):
    """Lets pydantic models have handles as fields, without importing pydantic."""

    @abc.abstractmethod
    def _serialize(self) -> dict[str, Any]:
        """The map that stands for this handle in a record. It uploads nothing."""

    @classmethod
    @abc.abstractmethod
    def _deserialize(cls, value: Any) -> Self: ...

    @classmethod
    @abc.abstractmethod
    def _json_schema(cls) -> dict[str, Any]: ...

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_plain_validator_function(
            cls._deserialize,
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda handle: handle._serialize(), when_used="json"
            ),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, _schema: Any, handler: Any) -> dict[str, Any]:
        # The engine's own generator describes a handle as the target SDK would.
        describe = getattr(getattr(handler, "generate_json_schema", None), "handle_schema", None)
        return dict(describe(cls) if describe else cls._json_schema())


def optional_text(title: str, default: str | None) -> dict[str, Any]:
    return {"anyOf": [{"type": "string"}, {"type": "null"}], "title": title, "default": default}
