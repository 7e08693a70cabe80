"""Lets pydantic models have handles as fields, without importing pydantic."""

import abc
from typing import Any, Self


class RecordField(abc.ABC):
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
