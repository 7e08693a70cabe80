"""Tables: the `DataFrame` wrapper, the SDKs' wrappers, and dataframe libraries' own classes."""

import dataclasses
import datetime as dt
from collections.abc import Mapping
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Site
from flyte_nb.conversion.codecs.references import ReferenceCodec
from flyte_nb.conversion.codecs.stored_handles import dataset_handle
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import TypeTransformerFailedError, mismatch
from flyte_nb.handles import frame_handlers, kinds, sdk_handles
from flyte_nb.handles.dataframe import DataFrame, flat_columns
from flyte_nb.handles.libraries import sdks
from flyte_nb.storage import resolver
from flyte_nb.tree.references import Reference, reference_in
from flyte_nb.values.introspection import derives, is_instance, package_of
from flyte_nb.wire import pb
from flyte_nb.wire.hints import Hints, set_hints
from flyte_nb.wire.pb import Literal, LiteralType, SimpleType
from flyte_nb.wire.records import Body, Hinted

_COLUMN_TYPES = {
    int: SimpleType.INTEGER,
    float: SimpleType.FLOAT,
    bool: SimpleType.BOOLEAN,
    str: SimpleType.STRING,
    bytes: SimpleType.BINARY,
    dt.datetime: SimpleType.DATETIME,
    dt.timedelta: SimpleType.DURATION,
}
_NUMPY_KINDS: dict[str, type] = {
    **dict.fromkeys("iu", int),
    **dict.fromkeys("UO", str),
    "f": float,
    "b": bool,
    "S": bytes,
    "M": dt.datetime,
    "m": dt.timedelta,
}


class DatasetCodec(ReferenceCodec):
    kinds = ("dataset",)
    kind = "DataFrame"
    uri_keys: tuple[str, ...] = ("uri", "remote_path")
    depth = 40

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self.tag = site.target.dataset_tag
        self._is_wrapper = kinds.kind_of(hint.origin) == "DataFrame"
        self.was_pickled = derives(hint.origin, "datasets.arrow_dataset.Dataset")
        self._declared = _declared_type(hint, self._is_wrapper)

    def describe(self) -> LiteralType:
        described = LiteralType(structured_dataset_type=self._declared)
        if self.site.target.tagged_types and not self._is_wrapper:
            cls = self.hint.origin
            described.structure.tag = f"{cls.__module__}.{cls.__qualname__}"
        return described

    def _stored(self, value: Any) -> tuple[DataFrame, pb.StructuredDataset, Hints]:
        wrapper = sdk_handles.as_ours(value)
        if not isinstance(wrapper, DataFrame):
            cls, declared = type(value), self.hint.origin
            if not (frame_handlers.is_frame_class(cls) or sdks.can_encode(cls)):
                raise mismatch(str(self.hint), value)
            has_own_form = cls is not declared and cls in frame_handlers.encoders.handlers
            if not self._is_wrapper and (has_own_form or not isinstance(value, declared)):
                libraries = map(package_of, (cls, declared))
                note_loss("a {} table will come back as {}'s".format(*libraries))
            wrapper = DataFrame(value)
        dataset = wrapper._store(self._declared)
        is_in_place = wrapper.uri and dataset.uri == resolver.resolve(wrapper.uri)
        keeps_options = wrapper.read_options and is_in_place
        return wrapper, dataset, {"read_options": wrapper.read_options} if keeps_options else {}

    def write(self, value: Any, out: Literal) -> None:
        wrapper, dataset, hints = self._stored(value)
        out.scalar.structured_dataset.CopyFrom(dataset)
        out.hash = wrapper.hash or ""
        set_hints(out, hints)

    def pack(self, value: Any) -> Body:
        wrapper, dataset, hints = self._stored(value)
        stored_format = dataset.metadata.structured_dataset_type.format
        fields = {"uri": dataset.uri, "format": stored_format, "file_format": stored_format}
        if wrapper.hash:
            fields["hash"] = wrapper.hash
        return Hinted(fields, hints) if hints else fields

    def read_other(self, literal: Literal) -> Any:
        """A File may hold a table."""
        reference = reference_in(literal)
        if not (reference and reference.kind == "file"):
            return super().read_other(literal)
        from flyte_nb.tables.formats import recognise

        if not (found := recognise(resolver.locate(reference.uri), reference.format)):
            raise self.wrong_shape(literal, "it is not Parquet, Arrow, CSV or JSON lines")
        table = dataclasses.replace(reference, kind="dataset", format=found.name)
        return self.open(table, literal.hash, {})

    def open(self, reference: Reference, hash: Any, metadata: Any) -> Any:
        cls = self.hint.origin
        ours = cls if self.hint.derives(DataFrame) else DataFrame
        handle = dataset_handle(ours, reference, self._declared.columns, hash)
        return (
            sdk_handles.as_declared(handle, cls)
            if self._is_wrapper
            else handle.open(cls).all_sync()
        )


class LegacySchemaCodec(DatasetCodec):
    """flytekit's ``FlyteSchema``, which on its own reads a structured dataset."""

    uri_keys = ("remote_path", "uri")

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self.tag = "FlyteSchema Transformer"

    def describe(self) -> LiteralType:
        described = LiteralType(schema=pb.SchemaType())
        for column in self._declared.columns:
            column_type = SimpleType.Name(column.literal_type.simple)
            described.schema.columns.add(name=column.name, type=column_type)
        return described

    def pack(self, value: Any) -> Body:
        return {"remote_path": self._stored(value)[1].uri}


def _declared_type(hint: TypeHint, is_wrapper: bool) -> pb.StructuredDatasetType:
    formats = [extra for extra in hint.extras if isinstance(extra, str)]
    schemas = [extra for extra in hint.extras if is_instance(extra, "pyarrow.Schema")]
    columns = [e for e in hint.extras if isinstance(e, Mapping) or dataclasses.is_dataclass(e)]
    for found, what in ((formats, "format"), (schemas, "Arrow schema"), (columns, "column map")):
        if len(found) > 1:
            raise TypeTransformerFailedError(f"{hint} is annotated with more than one {what}")
    if is_wrapper and not columns and hasattr(hint.origin, "columns"):
        columns = [hint.origin.columns()]
    declared = pb.StructuredDatasetType(format=formats[0] if formats else "")
    for name, annotation in flat_columns(columns[0] if columns else {}).items():
        declared.columns.add(name=name, literal_type=_column_type(name, TypeHint.of(annotation)))
    if schemas:
        declared.external_schema_type = "arrow"
        declared.external_schema_bytes = schemas[0].to_string().encode()
    return declared


def _column_type(name: str, hint: TypeHint) -> LiteralType:
    cls = hint.origin
    if cls is list and hint.args:
        return LiteralType(collection_type=_column_type(name, TypeHint.of(hint.args[0])))
    if cls is dict and hint.args:
        return LiteralType(map_value_type=_column_type(name, TypeHint.of(hint.args[1])))
    if getattr(cls, "__module__", "") == "numpy" and cls.__name__ != "ndarray":
        import numpy as np

        cls = _NUMPY_KINDS.get(np.dtype(cls).kind)
    if cls not in _COLUMN_TYPES:
        raise TypeTransformerFailedError(
            f"column {name!r}: Flyte has no column type for {hint}; use int, float, bool, str, "
            "bytes, datetime, timedelta, or a list or dict of them"
        )
    return LiteralType(simple=_COLUMN_TYPES[cls])
