"""The public face of the dataframe handlers."""

from typing import Any

from flyte_nb.concurrency.loops import off_loop
from flyte_nb.conversion import convert, registry
from flyte_nb.conversion.transformers import TypeTransformer
from flyte_nb.errors import InvalidArgumentError
from flyte_nb.handles import frame_handlers
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.frame_handlers import DataFrameDecoder, DataFrameEncoder
from flyte_nb.wire import pb
from flyte_nb.wire.pb import Literal, LiteralType


class BuiltInTransformer(TypeTransformer[Any]):
    """A built-in conversion behind the interface of a transformer."""

    def _type(self, asked: Any) -> Any:
        return self.python_type

    def get_literal_type(self, t: Any = None) -> LiteralType:
        return convert.to_literal_type(self._type(t))

    async def to_literal(
        self, python_val: Any, python_type: Any = None, expected: LiteralType | None = None
    ) -> Literal:
        return await off_loop(convert.to_literal, python_val, self._type(python_type))

    async def to_python_value(self, lv: Literal, expected_python_type: Any = None) -> Any:
        return await off_loop(convert.from_literal, lv, self._type(expected_python_type))


class DataFrameTransformerEngine(BuiltInTransformer):
    """The registry of dataframe encoders and decoders, and the transformer that uses them.

    Example:
        >>> fnb.DataFrameTransformerEngine.get_encoder(pd.DataFrame, "s3", "").supported_format
        'parquet'
    """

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
