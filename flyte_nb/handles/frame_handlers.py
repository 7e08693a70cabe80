"""Encoders and decoders of dataframe libraries, and the registry that picks among them."""

import abc
import importlib
import inspect
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from flyte_nb.concurrency.loops import iterate_blocking, wait_for
from flyte_nb.errors import DuplicateHandlerError, InvalidArgumentError, mismatch
from flyte_nb.handles.libraries import HANDLER_MODULES
from flyte_nb.storage import uris
from flyte_nb.storage.filesystems import is_store
from flyte_nb.wire import pb

ANY_FORMAT = ""
ANY_PROTOCOL = "fsspec"


class Handler(abc.ABC):  # noqa: B024 (its two subclasses have the abstract methods)
    _is_built_in = False

    def __init__(
        self, python_type: type, protocol: str | None = None, supported_format: str | None = None
    ) -> None:
        """
        Args:
            python_type: The dataframe class.
            protocol: A storage protocol such as ``"s3"``, or None for all that fsspec reaches.
            supported_format: The format's name. Without one, the handler takes any format.
        """
        self.python_type = python_type
        self.protocol = protocol if protocol is None else protocol.replace("://", "")
        self.supported_format = supported_format or ANY_FORMAT


class DataFrameEncoder(Handler):
    """Stores one dataframe class in one format.

    Example:
        >>> class HtmlEncoder(fnb.DataFrameEncoder):
        ...     async def encode(self, dataframe, structured_dataset_type):
        ...         async with fnb.File(f"{dataframe.uri}/table.html").open("w") as stream:
        ...             await stream.write(dataframe.val.to_html())
        ...         return StructuredDataset(uri=dataframe.uri)  # of flyteidl2.core.literals_pb2
        >>> fnb.DataFrameTransformerEngine.register(HtmlEncoder(pd.DataFrame, None, "html"))
    """

    @abc.abstractmethod
    async def encode(
        self, dataframe: Any, structured_dataset_type: pb.StructuredDatasetType
    ) -> pb.StructuredDataset:
        """Write the `DataFrame`'s ``val`` to the folder at its ``uri``, and say where it went."""

    def _encode(self, dataframe: Any, declared: pb.StructuredDatasetType) -> pb.StructuredDataset:
        dataset: pb.StructuredDataset = wait_for(self.encode(dataframe, declared))
        return dataset


class DataFrameDecoder(Handler):
    """Reads one format as one dataframe class.

    Example:
        >>> class XmlDecoder(fnb.DataFrameDecoder):
        ...     async def decode(self, flyte_value, current_task_metadata):
        ...         return pd.read_xml(fnb.File(f"{flyte_value.uri}/table.xml"))
        >>> fnb.DataFrameTransformerEngine.register(XmlDecoder(pd.DataFrame, None, "xml"))
    """

    @abc.abstractmethod
    async def decode(
        self,
        flyte_value: pb.StructuredDataset,
        current_task_metadata: pb.StructuredDatasetMetadata,
    ) -> Any:
        """One dataframe, or an async iterator of them. The metadata names the wanted columns."""

    def _read(
        self,
        dataset: pb.StructuredDataset,
        wanted: pb.StructuredDatasetMetadata,
        read_options: Mapping[str, Any],
    ) -> Any:
        result = wait_for(self.decode(dataset, wanted))
        if inspect.isasyncgen(result):
            raise InvalidArgumentError(f"{type(self).__name__} yields chunks; use iter()")
        return result

    def _stream(
        self,
        dataset: pb.StructuredDataset,
        wanted: pb.StructuredDatasetMetadata,
        read_options: Mapping[str, Any],
    ) -> Iterator[Any] | AsyncIterator[Any]:
        result = wait_for(self.decode(dataset, wanted))
        if not isinstance(result, AsyncIterator):
            raise InvalidArgumentError(
                f"{type(self).__name__} returns one dataframe, not an async iterator; use all()"
            )
        return result


H = TypeVar("H", bound=Handler)

# Asked by role, class, protocol and format when we have no handler: an imported SDK may have one.
fallbacks: list[Callable[[str, type, str, str], Any]] = []


class _Registry(Generic[H]):
    def __init__(self, role: str) -> None:
        self.role = role
        self.handlers: dict[type, dict[tuple[str, str], H]] = {}

    def _base_of(self, cls: type) -> type:
        load_built_in()
        return next((base for base in getattr(cls, "__mro__", ()) if base in self.handlers), cls)

    def is_extended(self, cls: type) -> bool:
        """Whether a user has added to the built-in handlers of a class."""
        return len({h._is_built_in for h in self.handlers.get(self._base_of(cls), {}).values()}) > 1

    def fallback(self, cls: type, protocol: str, file_format: str) -> H | None:
        offers = (find(self.role, cls, protocol, file_format) for find in fallbacks)
        return next(filter(None, offers), None)

    def find(self, cls: type, protocol: str, file_format: str) -> H:
        base = self._base_of(cls)
        handlers = self.handlers.get(base, {})
        if protocol in uris.WAREHOUSES and (protocol, ANY_FORMAT) in handlers:  # it has no files
            handlers = {k: h for k, h in handlers.items() if k[0] == protocol or not h._is_built_in}
        # As for `hf://repo?split=train`, which names no files. The stores stay ours to read.
        is_ours = is_store(protocol) or any(where == protocol for where, _ in handlers)
        theirs = None if is_ours else self.fallback(cls, protocol, file_format)
        if theirs and theirs.protocol == protocol:
            return theirs
        for what in (file_format or _default_formats.get(base, ANY_FORMAT), ANY_FORMAT):
            for where in (protocol, ANY_PROTOCOL):
                if (where, what) in handlers:
                    return handlers[where, what]
        for where in () if file_format else (protocol, ANY_PROTOCOL):
            if len(candidates := [h for key, h in handlers.items() if key[0] == where]) == 1:
                return candidates[0]
        if theirs := self.fallback(cls, protocol, file_format):
            return theirs
        known = ", ".join(sorted({repr(what) for _, what in handlers if what})) or "none"
        raise InvalidArgumentError(
            f"no {self.role} for {getattr(cls, '__name__', cls)} with protocol {protocol!r} and "
            f"format {file_format!r}; registered formats: {known}"
        )


encoders: _Registry[DataFrameEncoder] = _Registry("encoder")
decoders: _Registry[DataFrameDecoder] = _Registry("decoder")
_default_formats: dict[type, str] = {}
default_protocols: dict[type, str] = {}
_unloaded = dict(HANDLER_MODULES)
_lock = threading.RLock()


def register(
    handler: Handler,
    *,
    default_format: bool = False,
    default_storage: bool = False,
    override: bool = False,
) -> None:
    if not isinstance(handler, DataFrameEncoder | DataFrameDecoder):
        raise mismatch("a DataFrameEncoder or a DataFrameDecoder", handler)
    if handler.protocol == "":
        raise InvalidArgumentError("a handler for all protocols has protocol None, not ''")
    table: _Registry[Any] = encoders if isinstance(handler, DataFrameEncoder) else decoders
    cls, key = handler.python_type, (handler.protocol or ANY_PROTOCOL, handler.supported_format)
    with _lock:
        load_built_in()
        if key in table.handlers.get(cls, {}) and not override:
            raise DuplicateHandlerError(
                f"{cls.__name__} already has its {table.role} for protocol {key[0]!r} "
                f"and format {key[1]!r}; pass override=True to replace it"
            )
        table.handlers.setdefault(cls, {})[key] = handler
        if default_format and key[1] and (override or cls not in _default_formats):
            _default_formats[cls] = key[1]
        if default_storage and handler.protocol and (override or cls not in default_protocols):
            default_protocols[cls] = handler.protocol


def load_built_in() -> None:
    with _lock:
        for library in [library for library in _unloaded if library in sys.modules]:
            if module := _unloaded.pop(library, None):
                for handler in importlib.import_module(
                    f"flyte_nb.handles.libraries.{module}"
                ).HANDLERS:
                    register(handler, default_format=handler.supported_format == "parquet")


def is_frame_class(cls: object) -> bool:
    if not isinstance(cls, type) or (cls.__module__ == "builtins" and cls not in encoders.handlers):
        return False
    load_built_in()
    return any(base in encoders.handlers or base in decoders.handlers for base in cls.__mro__)


def as_iterator(chunks: Iterator[Any] | AsyncIterator[Any]) -> Iterator[Any]:
    return iterate_blocking(chunks) if isinstance(chunks, AsyncIterator) else chunks
