"""The dataframe handlers that users and plugins have given an SDK, where we have none."""

from collections.abc import Iterator
from typing import Any

from flyte_nb.concurrency.loops import off_loop
from flyte_nb.errors import transformer_errors
from flyte_nb.handles.frame_handlers import DataFrameDecoder, DataFrameEncoder, fallbacks
from flyte_nb.handles.sdk_engines import SDKS, Sdk
from flyte_nb.values.introspection import loaded_class, package_of
from flyte_nb.wire import pb


class SdkHandler(DataFrameEncoder, DataFrameDecoder):
    def __init__(self, sdk: Sdk, handler: Any) -> None:
        super().__init__(handler.python_type, handler.protocol, handler.supported_format)
        self._sdk, self._handler = sdk, handler

    def __str__(self) -> str:
        return f"{self._sdk.name}'s handler {type(self._handler).__name__}"

    async def encode(
        self, dataframe: Any, structured_dataset_type: pb.StructuredDatasetType
    ) -> pb.StructuredDataset:
        arguments = self._handler, dataframe.val, dataframe.uri, structured_dataset_type
        with transformer_errors(str(self)):
            return await off_loop(self._sdk.encode, *arguments)

    async def decode(
        self,
        flyte_value: pb.StructuredDataset,
        current_task_metadata: pb.StructuredDatasetMetadata,
    ) -> Any:
        with transformer_errors(str(self)):
            return await off_loop(
                self._sdk.decode, self._handler, flyte_value, current_task_metadata
            )


def find(role: str, cls: type, protocol: str, file_format: str) -> Any:
    """An ``"encoder"`` or a ``"decoder"``, by the SDK's own rules; None if neither has one."""
    for sdk, engine in _engines():
        try:
            handler = getattr(engine, f"get_{role}")(cls, protocol, file_format)
        except ValueError:
            continue
        if package_of(type(handler)) != sdk.name:
            return SdkHandler(sdk, handler)
    return None


def can_encode(cls: type) -> bool:
    return any(cls in engine.ENCODERS for _, engine in _engines())


def _engines() -> Iterator[tuple[Sdk, Any]]:
    for sdk in SDKS:
        if engine := loaded_class(sdk.frame_engine):
            yield sdk, engine


HANDLERS: list[SdkHandler] = []  # an SDK may be given more at any time, so it is asked
fallbacks.append(find)
