"""Both SDKs' file, directory and table classes, as ours and back. Neither SDK is imported."""

import os
from typing import Any

from flyte_nb.handles.blob import Blob
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.dir import Dir
from flyte_nb.handles.file import File
from flyte_nb.handles.kinds import KINDS, ancestry, declared_format
from flyte_nb.storage import uris
from flyte_nb.wire import pb

BLOB_CLASSES: dict[str, type[Blob]] = {"File": File, "Dir": Dir}


def as_ours(value: Any) -> Any:
    """An SDK's handle as ours. Anything else is returned as it is."""
    sdk, name = ancestry(type(value))
    if sdk not in ("flyte", "flytekit"):
        return value
    kind = KINDS[sdk, name]
    if kind == "DataFrame":
        return _our_dataframe(value, sdk, name)
    if sdk == "flyte":
        return BLOB_CLASSES[kind](value.path, format=value.format, hash=value.hash)
    return BLOB_CLASSES[kind](
        value.remote_source or value.path,
        remote_path=value.remote_path if kind == "File" else value.remote_directory,
        format=declared_format(type(value)),
        metadata=getattr(value, "metadata", None),
    )


def _our_dataframe(value: Any, sdk: str, name: str) -> DataFrame:
    if name == "FlyteSchema":
        has_local_parts = value.local_path and os.path.isdir(value.local_path)
        is_local = has_local_parts and os.listdir(value.local_path)
        return DataFrame(uri=value.local_path if is_local else value.remote_path)
    if sdk == "flyte":
        frame, stored, file_format = value.val, value.literal, value.format
    else:
        frame, stored, file_format = value.dataframe, value.literal, value.file_format
        stored = stored and stored.to_flyte_idl()
    if frame is None and stored:
        wrapper = DataFrame._from_dataset(
            pb.StructuredDataset.FromString(stored.SerializeToString())
        )
    else:
        uri = None if frame is not None and stored else value.uri
        wrapper = DataFrame(frame, uri, file_format=file_format or "")
    wrapper.hash = getattr(value, "hash", None)
    return wrapper


def as_declared(handle: Any, cls: Any) -> Any:
    """One of our handles as the SDK class that a signature declares."""
    sdk, name = ancestry(cls)
    if sdk == "flyte_nb":
        return handle
    if isinstance(handle, DataFrame):
        return _sdk_dataframe(handle, cls, sdk, name)
    is_local = uris.is_local(handle.uri)
    address = os.fspath(handle) if is_local else handle.uri
    if sdk == "flyte":
        return cls(path=address, format=handle.format, hash=handle.hash)
    if name == "FlyteFile":
        file = cls(address)
        file.metadata = handle.metadata or None  # no argument before flytekit 1.15
        return file
    if is_local:
        return cls(address)
    directory = cls(handle.path, handle.download)
    directory._remote_source = handle.uri
    return directory


def _sdk_dataframe(handle: DataFrame, cls: Any, sdk: str, name: str) -> Any:
    dataset = handle._described()
    file_format = dataset.metadata.structured_dataset_type.format
    if name == "FlyteSchema":
        folder = Dir.from_source(dataset.uri)
        mode = type(cls().supported_mode).READ
        return cls(folder.path, dataset.uri, mode, lambda *_: folder.download())
    if sdk == "flyte":
        wrapper = cls(uri=dataset.uri, format=file_format, hash=handle.hash)
        wrapper._literal_sd, wrapper._metadata = dataset, dataset.metadata
        return wrapper
    from flyteidl.core.literals_pb2 import StructuredDataset as Message
    from flytekit.models.literals import StructuredDataset as Model

    model = Model.from_flyte_idl(Message.FromString(dataset.SerializeToString()))
    wrapper = cls(uri=dataset.uri, metadata=model.metadata, file_format=file_format)
    wrapper._literal_sd = model
    return wrapper
