"""The lazy wrapper around a structured dataset."""

import copy
import dataclasses
import os
import typing
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

from flyte_nb.concurrency.loops import asynchronous, iterate_off_loop, off_loop
from flyte_nb.displayable import Displayable
from flyte_nb.errors import InvalidArgumentError, TypeTransformerFailedError, entry_point, mismatch
from flyte_nb.handles import frame_handlers
from flyte_nb.handles.frame_handlers import DataFrameDecoder
from flyte_nb.handles.kinds import RecordField, optional_text
from flyte_nb.storage import resolver, settings, store, transfer, uris
from flyte_nb.wire import pb


def flat_columns(columns: Any, parent: str = "") -> dict[str, Any]:
    """Nested mappings and dataclasses as dotted names."""
    if isinstance(columns, type) and dataclasses.is_dataclass(columns):
        columns = typing.get_type_hints(columns)
    if not isinstance(columns, Mapping):
        return {parent.removesuffix("."): columns}
    return {
        name: column_type
        for key, nested in columns.items()
        for name, column_type in flat_columns(nested, f"{parent}{key}.").items()
    }


def select_columns(declared: pb.StructuredDatasetType, names: Sequence[str]) -> None:
    """Make these the wanted columns, keeping the types of those that have one."""
    known = {column.name: copy.copy(column) for column in declared.columns}
    declared.ClearField("columns")
    for name in names:
        declared.columns.add(name=name).MergeFrom(known.get(name, declared.DatasetColumn()))


class DataFrame(RecordField, Displayable):
    """A table in memory (`val`), in storage (`uri`), or from a Literal. Nothing is read until
    ``open(pd.DataFrame).all()``.

    Args:
        val: A dataframe to store at conversion; in the folder `uri`, if that is given too.
        uri: A file of Parquet, Arrow, CSV or JSON lines, a folder of them, or a Delta table.
        metadata: The columns to read.
        file_format: Told from what is at `uri` if left out.
        read_options: For CSV that others wrote: options of DuckDB's ``read_csv``, such as
            ``encoding``, ``decimal_separator`` or ``skip``.
        if_exists: What becomes of a table that is already at a ``bq://`` or ``snowflake://`` `uri`.

    Example:
        >>> literal = fnb.to_literal(pd.DataFrame({"kg": [3.5, 9.0]}))
        >>> fnb.from_literal(literal, fnb.DataFrame).open(pd.DataFrame).all_sync().shape
        (2, 1)
    """

    if_exists: Literal["fail", "replace", "append"] = "fail"  # also for pickles that lack it

    def __init__(
        self,
        val: Any = None,
        uri: uris.Location | None = None,
        metadata: pb.StructuredDatasetMetadata | None = None,
        file_format: str = "",
        *,
        read_options: Mapping[str, Any] | None = None,
        hash: str | None = None,
        if_exists: Literal["fail", "replace", "append"] = "fail",
    ) -> None:
        if isinstance(val, str | os.PathLike):
            raise mismatch("a dataframe", val, "for stored data write DataFrame(uri=...)")
        self._val = val
        self.uri = None if uri is None else os.fspath(uri)
        self.file_format = file_format
        self.read_options = dict(read_options or {})
        self.hash = hash
        if if_exists not in ("fail", "replace", "append"):
            raise InvalidArgumentError(f"if_exists is fail, replace or append, not {if_exists!r}")
        if if_exists != "fail" and not uris.is_warehouse(self.uri or ""):
            raise InvalidArgumentError("if_exists is for a uri in BigQuery or Snowflake")
        self.if_exists = if_exists
        self._metadata = metadata
        self._literal_sd: pb.StructuredDataset | None = None
        self._last_stored: pb.StructuredDataset | None = None
        self._dataframe_type: type | None = None

    @classmethod
    def columns(cls) -> dict[str, Any]:
        """Subclasses name their columns and types here."""
        return {}

    @classmethod
    def column_names(cls) -> list[str]:
        return list(cls.columns())

    @property
    def val(self) -> Any:
        return self._val

    @property
    def literal(self) -> pb.StructuredDataset | None:
        """The dataset that this came from, or was last stored as."""
        return self._literal_sd or self._last_stored

    @property
    def metadata(self) -> pb.StructuredDatasetMetadata | None:
        return self._metadata or (self.literal.metadata if self.literal else None)

    def open(self, dataframe_type: type) -> Self:
        """Choose the class that `all` and `iter` give."""
        self._dataframe_type = dataframe_type
        return self

    @entry_point
    def all_sync(self) -> Any:
        """The whole table."""
        decoder, dataset = self._decoder()
        return decoder._read(dataset, dataset.metadata, self.read_options)

    all = asynchronous(all_sync)

    @entry_point
    def iter_sync(self) -> Iterator[Any]:
        """The table in chunks, of which one at a time is in memory."""
        return frame_handlers.as_iterator(self._chunks())

    async def iter(self) -> AsyncIterator[Any]:
        """The table in chunks, of which one at a time is in memory."""
        chunks = await off_loop(self._chunks)
        return chunks if isinstance(chunks, AsyncIterator) else iterate_off_loop(chunks)

    def _chunks(self) -> Iterator[Any] | AsyncIterator[Any]:
        decoder, dataset = self._decoder()
        return decoder._stream(dataset, dataset.metadata, self.read_options)

    def _decoder(self) -> tuple[DataFrameDecoder, pb.StructuredDataset]:
        if self._dataframe_type is None:
            raise InvalidArgumentError(
                "No dataframe type set. Use open() to choose one, as in open(pd.DataFrame).all()"
            )
        if self.val is None:
            dataset = self._described()
        elif self._last_stored and uris.is_warehouse(self._last_stored.uri):  # reading appends none
            dataset = copy.copy(self._last_stored)
        else:
            dataset = self._store(pb.StructuredDatasetType())
        dataset.uri = resolver.locate(dataset.uri) if dataset.uri else ""
        declared = dataset.metadata.structured_dataset_type
        if not declared.columns:
            select_columns(declared, list(flat_columns(self.columns())))
        if not declared.format and frame_handlers.decoders.is_extended(self._dataframe_type):
            declared.format = _format_at(dataset.uri)
        protocol = uris.protocol_of(dataset.uri)
        decoder = frame_handlers.decoders.find(self._dataframe_type, protocol, declared.format)
        return decoder, dataset

    def _described(self) -> pb.StructuredDataset:
        """A new message for the data at `uri`, as far as this wrapper knows it."""
        if self._literal_sd is None and not self.uri:
            raise InvalidArgumentError("a DataFrame needs a val or a uri")
        dataset = copy.copy(self._literal_sd or pb.StructuredDataset(uri=self.uri))
        stored_format = dataset.metadata.structured_dataset_type.format
        if self._metadata:
            dataset.metadata.CopyFrom(self._metadata)
        declared = dataset.metadata.structured_dataset_type
        declared.format = _known_format(stored_format or self.file_format or declared.format)
        return dataset

    def _store(self, expected: pb.StructuredDatasetType) -> pb.StructuredDataset:
        """The dataset for a Literal: passed through, copied from `uri`, or encoded from `val`."""
        if self._literal_sd is not None and self.val is not None:
            raise InvalidArgumentError("a DataFrame cannot have both a literal and a val")
        dataset = self._encoded(expected) if self.val is not None else self._referenced(expected)
        declared = dataset.metadata.structured_dataset_type
        stored_format = declared.format
        if expected.columns:
            declared.ClearField("columns")
        declared.MergeFrom(expected)
        declared.format = stored_format
        if not settings.current().scratch:
            self._last_stored = copy.copy(dataset)
        return dataset

    def _referenced(self, expected: pb.StructuredDatasetType) -> pb.StructuredDataset:
        dataset = self._described()
        is_abstract, dataset.uri = resolver.is_abstract(dataset.uri), resolver.resolve(dataset.uri)
        if self._literal_sd is not None:
            return dataset
        source, declared = uris.absolute(dataset.uri), dataset.metadata.structured_dataset_type
        if uris.is_warehouse(source):
            from flyte_nb.tables.warehouses import table_at

            table_at(source)  # a malformed URI may hold a password
            return dataset
        if uris.is_local(source) and not is_abstract:
            return self._imported(source, dataset, expected)
        if uris.is_local(source):
            declared.format = declared.format or _format_at(source)
        else:
            declared.format = _format_named_by(source, declared.format)
        declared.format = declared.format or _known_format(expected.format)
        return dataset

    def _imported(
        self, source: str, dataset: pb.StructuredDataset, expected: pb.StructuredDatasetType
    ) -> pb.StructuredDataset:
        """Local data in the store: copied, or stored again if a task could not read the copy."""
        from flyte_nb.tables.importing import identify, read_to_store_again

        declared = dataset.metadata.structured_dataset_type
        wanted = _known_format(expected.format)
        declared.format, is_portable = identify(source, declared.format, wanted, self.read_options)
        if is_portable:
            dataset.uri = _copy_into_store(source)
            return dataset
        table = read_to_store_again(source, declared.format, self.read_options)
        again = DataFrame(table, metadata=self._metadata, file_format=declared.format)
        return again._encoded(expected)

    def _encoded(self, expected: pb.StructuredDatasetType) -> pb.StructuredDataset:
        cls, encoders = type(self.val), frame_handlers.encoders
        folder = resolver.destination(self.uri) if self.uri else store.new_folder()
        is_placed = self.uri or settings.current().scratch
        preferred = None if is_placed else frame_handlers.default_protocols.get(cls)
        protocol = preferred or uris.protocol_of(folder)
        wanted = _known_format(expected.format or self.file_format)
        if not (frame_handlers.is_frame_class(cls) or encoders.fallback(cls, protocol, wanted)):
            raise mismatch("a dataframe of a library that has an encoder", self.val)
        encoder = encoders.find(cls, protocol, wanted)
        declared = copy.copy(expected)
        if self._metadata and not declared.columns:
            declared.columns.extend(self._metadata.structured_dataset_type.columns)
        uri = folder if protocol == uris.protocol_of(folder) else None
        request = DataFrame(self.val, uri, file_format=wanted)
        request.if_exists = self.if_exists
        dataset = encoder._encode(request, declared)
        if not isinstance(dataset, pb.StructuredDataset):
            raise mismatch(f"a StructuredDataset from {type(encoder).__name__}.encode", dataset)
        if resolver.is_abstract(dataset.uri):
            dataset.uri = resolver.resolve(dataset.uri)
        stored = dataset.metadata.structured_dataset_type
        stored.format = encoder.supported_format or stored.format or wanted
        return dataset

    @classmethod
    def _from_dataset(cls, dataset: pb.StructuredDataset) -> Self:
        wrapper = cls(uri=dataset.uri, file_format=dataset.metadata.structured_dataset_type.format)
        wrapper._literal_sd = dataset
        return wrapper

    def _serialize(self) -> dict[str, Any]:
        dataset = self.literal or (self._described() if self.val is None else None)
        if dataset is None:
            raise TypeTransformerFailedError("this DataFrame is not stored yet; convert it first")
        return {"uri": dataset.uri, "file_format": dataset.metadata.structured_dataset_type.format}

    @classmethod
    def _deserialize(cls, value: Any) -> Any:
        if isinstance(value, DataFrame):
            return value
        if not isinstance(value, Mapping):
            if frame_handlers.is_frame_class(type(value)):
                return cls(value)
            raise mismatch("a DataFrame", value)
        if not value.get("uri"):
            raise mismatch("a map with a uri", value)
        dataset = pb.StructuredDataset(uri=value["uri"])
        stored_format = value.get("file_format") or value.get("format") or ""
        dataset.metadata.structured_dataset_type.format = stored_format
        return cls._from_dataset(dataset)

    @classmethod
    def _json_schema(cls) -> dict[str, Any]:
        properties = {
            "uri": optional_text("Uri", None),
            "format": optional_text("Format", ""),
            "hash": optional_text("Hash", None),
        }
        return {"type": "object", "title": "DataFrame", "properties": properties}

    def __repr__(self) -> str:
        if self.val is not None:
            return f"{type(self).__name__}(val=<{type(self.val).__name__}>)"
        return f"{type(self).__name__}(uri={uris.redacted(self.uri or '')!r})"


def _known_format(name: str) -> str:
    """Ours in lower case, and a user's own as it is spelled."""
    if name == name.lower():
        return name
    from flyte_nb.tables import formats

    return name.lower() if formats.named(name) else name


def _format_at(uri: str) -> str:
    from flyte_nb.tables import formats, layout

    found = None if uris.is_warehouse(uri) else formats.format_of(layout.Files(uri))
    return found.name if found else ""


def _format_named_by(uri: str, claimed: str) -> str:
    """Remote data is not looked at. Only text may be another format than its name says."""
    if not uris.suffix_of(uri):
        return claimed
    from flyte_nb.tables import formats

    found, stated = formats.format_of_name(uri), formats.named(claimed)
    is_believed = claimed and (not stated or not (stated.magic or (found and found.magic)))
    return found.name if found and not is_believed else claimed


def _copy_into_store(source: str) -> str:
    is_dir = store.info(source).is_dir
    destination = store.new_folder()
    if not is_dir:
        destination = uris.join(destination, uris.name_of(source))
    transfer.copy_any(source, destination)
    return destination
