"""The handle for a reference, with its URI resolved."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from flyte_nb.conversion import options
from flyte_nb.handles.blob import Blob
from flyte_nb.handles.dataframe import DataFrame, select_columns
from flyte_nb.storage import resolver, settings, uris
from flyte_nb.tree.data_folders import is_in_a_saved_run
from flyte_nb.tree.references import Reference
from flyte_nb.wire import hints, pb

B = TypeVar("B", bound=Blob)
D = TypeVar("D", bound=DataFrame)


def blob_handle(
    cls: type[B], reference: Reference, hash: Any, metadata: Mapping[str, str] | None
) -> B:
    uri = resolver.resolve(reference.uri)
    handle = cls._deserialize(
        {
            "path": uris.absolute(uri) if uri.startswith("file:") else uri,
            "format": reference.format,
            "hash": hash,
            "metadata": {k: v for k, v in (metadata or {}).items() if k != hints.KEY},
        }
    )
    if options.current().copies_local_files or is_in_a_saved_run(uri):
        handle._work_on_copy()
    elif uris.is_local(uri):
        handle._is_shared = uris.is_under(handle.path, settings.current().raw_data_prefix)
    return handle


def dataset_handle(
    cls: type[D], reference: Reference, columns: Sequence[Any] = (), hash: Any = None
) -> D:
    """Columns that the caller asks for win over declared ones, and those over the Literal's."""
    dataset = pb.StructuredDataset(uri=resolver.resolve(reference.uri))
    declared = dataset.metadata.structured_dataset_type
    declared.CopyFrom(reference.declared)
    declared.format = reference.format
    if columns:
        declared.ClearField("columns")
        declared.columns.extend(map(copy.copy, columns))
    if (asked := options.current()).columns is not None:
        asked.columns_were_used = True
        select_columns(declared, asked.columns)
    handle = cls._from_dataset(dataset)
    handle.read_options, handle.hash = reference.read_options, hash or None
    return handle
