"""The ``async`` face of the engine. Conversions run off the event loop."""

from typing import Any

from flyte_nb.concurrency.loops import off_loop
from flyte_nb.conversion import convert, guessing, registry
from flyte_nb.conversion.codecs.custom import CustomCodec
from flyte_nb.conversion.codecs.datasets import DatasetCodec
from flyte_nb.conversion.codecs.pickles import PickleCodec
from flyte_nb.conversion.codecs.records import RecordCodec
from flyte_nb.conversion.frame_engine import BuiltInTransformer, DataFrameTransformerEngine
from flyte_nb.conversion.transformers import TypeTransformer
from flyte_nb.errors import DuplicateHandlerError, PickleFallbackWarning, mismatch, warn_caller
from flyte_nb.values.introspection import is_namesake
from flyte_nb.wire.pb import Literal, LiteralType


class TypeEngine:
    """The registry of transformers, and conversions to await.

    Example:
        >>> literal = asyncio.run(fnb.TypeEngine.to_literal(3, int))
        >>> asyncio.run(fnb.TypeEngine.to_python_value(literal, int))
        3
    """

    @classmethod
    async def to_literal(
        cls, python_val: Any, python_type: Any, expected: LiteralType | None = None
    ) -> Literal:
        """`expected` is accepted for the SDKs' sake: the Python type already determines it."""
        return await off_loop(convert.to_literal, python_val, python_type)

    @classmethod
    async def to_python_value(cls, lv: Literal, expected_python_type: Any) -> Any:
        return await off_loop(convert.from_literal, lv, expected_python_type)

    @classmethod
    def to_literal_type(cls, python_type: Any) -> LiteralType:
        return convert.to_literal_type(python_type)

    @classmethod
    def guess_python_type(cls, flyte_type: LiteralType) -> Any:
        """A type that reads this LiteralType. A record gets a dataclass made from its schema."""
        return guessing.guess_python_type(flyte_type)

    @classmethod
    def get_transformer(cls, python_type: Any) -> TypeTransformer[Any]:
        """The registered transformer for a type, or one that wraps the built-in conversion."""
        codec = registry.codec_for(python_type)
        if isinstance(codec, CustomCodec):
            return codec.transformer
        if isinstance(codec, DatasetCodec):
            return DataFrameTransformerEngine()
        if isinstance(codec, PickleCodec) and not codec.hint.asks_for_pickle:
            (place,) = codec.detours()
            warn_caller(f"{codec.hint} will be pickled: {place.cause}", PickleFallbackWarning)
        return BuiltInTransformer(codec.tag, python_type)

    @classmethod
    def register(
        cls, transformer: TypeTransformer[Any], additional_types: list[type] | None = None
    ) -> None:
        """Use a transformer for its type, wherever that stands. A type has only one."""
        if not isinstance(transformer, TypeTransformer):
            raise mismatch("a TypeTransformer instance", transformer)
        types = [transformer.python_type, *(additional_types or [])]
        for python_type in types:
            if _is_taken(python_type) and not _reruns(transformer, python_type):
                raise DuplicateHandlerError(
                    f"{getattr(python_type, '__name__', python_type)} already has a transformer; "
                    "replace it with register_additional_type(..., override=True)"
                )
        for python_type in types:
            cls.register_additional_type(transformer, python_type, override=True)

    @classmethod
    def register_additional_type(
        cls, transformer: TypeTransformer[Any], additional_type: type, override: bool = False
    ) -> None:
        """Use a transformer for one more type, unless that has one and `override` is false."""
        if override or not _is_taken(additional_type):
            registry.transformers[additional_type] = transformer
            registry.forget_codecs()


def _is_taken(python_type: Any) -> bool:
    """Records and subclasses have a conversion only for want of a better one."""
    is_built_in = getattr(python_type, "__module__", "") in ("builtins", "datetime")
    if python_type in registry.transformers or not (is_built_in and isinstance(python_type, type)):
        return python_type in registry.transformers
    return not isinstance(registry.codec_for(python_type), PickleCodec | RecordCodec)


def _reruns(transformer: TypeTransformer[Any], python_type: Any) -> bool:
    """Whether this is the cell that defined the registered transformer, run again."""
    earlier = type(registry.transformers.get(python_type))
    return earlier is not type(transformer) and is_namesake(type(transformer), earlier)
