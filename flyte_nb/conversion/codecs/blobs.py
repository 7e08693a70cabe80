"""Files and directories."""

import os
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Site
from flyte_nb.conversion.codecs.references import ReferenceCodec
from flyte_nb.conversion.codecs.stored_handles import blob_handle
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch
from flyte_nb.handles import kinds, sdk_handles
from flyte_nb.handles.blob import Blob
from flyte_nb.handles.file import File
from flyte_nb.storage import resolver, uris
from flyte_nb.tree.references import Reference
from flyte_nb.wire import pb
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.records import Body, Hinted


class BlobCodec(ReferenceCodec):
    uri_keys = ("path",)

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self.kind = kind = kinds.kind_of(hint.origin) or "File"
        self._is_dir = kind == "Dir"
        self._cls = hint.origin if hint.derives(Blob) else sdk_handles.BLOB_CLASSES[kind]
        annotated = (extra for extra in hint.extras if isinstance(extra, str))
        self._format = kinds.declared_format(hint.origin) or next(annotated, "")
        self.tag = site.target.dir_tag if self._is_dir else site.target.file_tag
        self.kinds = ("dir",) if self._is_dir else ("file", "pickle", "array")

    def _blob_type(self, stated_format: str) -> pb.BlobType:
        dimensionality = pb.BlobType.MULTIPART if self._is_dir else pb.BlobType.SINGLE
        return pb.BlobType(format=stated_format, dimensionality=dimensionality)

    def describe(self) -> LiteralType:
        return LiteralType(blob=self._blob_type(self._format))

    def _stored(self, value: Any) -> tuple[Blob, str]:
        handle = self._as_handle(value)
        return handle, handle._store()

    def _as_handle(self, value: Any) -> Blob:
        value = sdk_handles.as_ours(value)
        is_path = isinstance(value, str | os.PathLike) and not isinstance(value, Blob)
        if not (is_path or (isinstance(value, Blob) and value._kind == self._cls._kind)):
            raise mismatch(f"{self.hint} or a path", value)
        handle: Blob = self._cls._deserialize(value)
        return handle

    def write(self, value: Any, out: Literal) -> None:
        handle, out.scalar.blob.uri = self._stored(value)
        out.scalar.blob.metadata.type.CopyFrom(self._blob_type(self._format or handle.format))
        out.hash = handle.hash or ""
        out.metadata.update(handle.metadata)

    def pack(self, value: Any) -> Body:
        handle, uri = self._stored(value)
        fields = handle._serialize() | {"path": uri, "format": self._format or handle.format}
        return Hinted(fields, {"as": "dir"}) if self._is_dir else fields

    def open(self, reference: Reference, hash: Any, metadata: Any) -> Any:
        handle = blob_handle(self._cls, reference, hash, metadata)
        return sdk_handles.as_declared(handle, self.hint.origin)


class PathLikeCodec(BlobCodec):
    """``os.PathLike`` asks Flyte to stay out of the way: nothing is uploaded or downloaded."""

    def _stored(self, value: Any) -> tuple[Blob, str]:
        handle = self._as_handle(value)
        if kinds.kind_of(type(value)) and uris.is_local(handle.uri):
            note_loss("not uploaded, because its type is os.PathLike; declare File")
        return handle, resolver.resolve(handle.uri)

    def open(self, reference: Reference, hash: Any, metadata: Any) -> Any:
        return File._verbatim(resolver.resolve(reference.uri))
