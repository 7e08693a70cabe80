"""The ``async`` face of the engine. Conversions run off the event loop."""

from typing import Any

from flyte_nb.api import convert, guessing
from flyte_nb.codecs.custom import CustomCodec
from flyte_nb.codecs.datasets import DatasetCodec
from flyte_nb.codecs.pickles import PickleCodec, is_asked_for
from flyte_nb.codecs.records import RecordCodec
from flyte_nb.engine import registry
from flyte_nb.engine.transformers import TypeTransformer
from flyte_nb.errors import (
    DuplicateHandlerError,
    InvalidArgumentError,
    PickleFallbackWarning,
    mismatch,
    warn_caller,
)
from flyte_nb.exact.values import is_redefinition
from flyte_nb.handles import frame_handlers
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.frame_handlers import DataFrameDecoder, DataFrameEncoder
from flyte_nb.wire import pb
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.work.loops import off_loop


class TypeEngine:
    """The registry of transformers, and conversions to await."""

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
        if isinstance(codec, PickleCodec) and not is_asked_for(codec.hint):
            (place,) = codec.pickles()
            warn_caller(f"{codec.hint} will be pickled: {place.cause}", PickleFallbackWarning)
        return _BuiltInTransformer(codec.tag, python_type)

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
    return earlier is not type(transformer) and is_redefinition(type(transformer), earlier)


class _BuiltInTransformer(TypeTransformer[Any]):
    def _type(self, asked: Any) -> Any:
        return self.python_type

    def get_literal_type(self, t: Any = None) -> LiteralType:
        return convert.to_literal_type(self._type(t))

    async def to_literal(
        self, python_val: Any, python_type: Any = None, expected: LiteralType | None = None
    ) -> Literal:
        return await TypeEngine.to_literal(python_val, self._type(python_type))

    async def to_python_value(self, lv: Literal, expected_python_type: Any = None) -> Any:
        return await TypeEngine.to_python_value(lv, self._type(expected_python_type))


class DataFrameTransformerEngine(_BuiltInTransformer):
    """The registry of dataframe encoders and decoders, and the transformer that uses them."""

    def __init__(self) -> None:
        super().__init__("DataFrame Transformer", DataFrame)

    def _type(self, asked: Any) -> Any:
        return asked or DataFrame

    @classmethod
    def register(
        cls,
        h: DataFrameEncoder | DataFrameDecoder,
        default_for_type: bool = False,
        override: bool = False,
        default_format_for_type: bool = False,
        default_storage_for_type: bool = False,
    ) -> None:
        """Add a handler, which also makes its class known to the engine.

        Args:
            h: The encoder or decoder.
            default_for_type: Make both its format and its protocol the class's defaults.
            override: Replace a handler or a default that is already there.
            default_format_for_type: Make only its format the default.
            default_storage_for_type: Make only its protocol the default.
        """
        if default_for_type and getattr(h, "protocol", "") is None:
            raise InvalidArgumentError(
                "default_for_type needs a handler with one protocol; use default_format_for_type"
            )
        frame_handlers.register(
            h,
            default_format=default_for_type or default_format_for_type,
            default_storage=default_for_type or default_storage_for_type,
            override=override,
        )
        registry.forget_codecs()

    @classmethod
    def get_encoder(cls, df_type: type, protocol: str, format: str) -> DataFrameEncoder:
        return frame_handlers.encoders.find(df_type, protocol, format)

    @classmethod
    def get_decoder(cls, df_type: type, protocol: str, format: str) -> DataFrameDecoder:
        return frame_handlers.decoders.find(df_type, protocol, format)

    async def open_as(
        self,
        sd: pb.StructuredDataset,
        df_type: type,
        updated_metadata: pb.StructuredDatasetMetadata | None = None,
    ) -> Any:
        return await _opened(sd, df_type, updated_metadata).all()

    async def iter_as(
        self,
        sd: pb.StructuredDataset,
        df_type: type,
        updated_metadata: pb.StructuredDatasetMetadata | None = None,
    ) -> Any:
        return await _opened(sd, df_type, updated_metadata).iter()


def _opened(
    dataset: pb.StructuredDataset, cls: type, metadata: pb.StructuredDatasetMetadata | None
) -> DataFrame:
    wrapper = DataFrame._from_dataset(dataset)
    wrapper._metadata = metadata
    return wrapper.open(cls)
