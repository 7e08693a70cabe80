"""numpy arrays: a pickle for flyte, an ``.npy`` blob for flytekit. Both are always read."""

from collections.abc import Iterator
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Codec, Detour, Site
from flyte_nb.conversion.codecs import npy
from flyte_nb.conversion.codecs.fallback import fallback_codec
from flyte_nb.conversion.codecs.scalars import comes_back_as
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch
from flyte_nb.tree.contents import unwrap
from flyte_nb.tree.references import reference_in
from flyte_nb.values.introspection import is_instance
from flyte_nb.wire import pb
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.targets import NUMPY_FORMAT

_NPY_TAG = "Numpy Array"


class ArrayCodec(Codec):
    does_io = True

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self._fallback = fallback_codec(hint, site)
        self._as_npy = site.target.npy_arrays
        self.tag = _NPY_TAG if self._as_npy else self._fallback.tag

    @property
    def tags(self) -> set[str]:
        return {_NPY_TAG, *self._fallback.tags}

    def describe(self) -> LiteralType:
        if self._as_npy:
            return LiteralType(blob=pb.BlobType(format=NUMPY_FORMAT))
        return self._fallback.literal_type

    def detours(self) -> Iterator[Detour]:
        return iter(()) if self._as_npy else self._fallback.detours()

    def write(self, value: Any, out: Literal) -> None:
        if not self._as_npy:
            self._fallback.write(value, out)
            return
        if not is_instance(value, "numpy.ndarray"):
            raise mismatch("ndarray", value)
        if value.dtype.hasobject and not self.hint.allows_pickle:
            advice = "convert it, or declare Annotated[np.ndarray, {'allow_pickle': True}]"
            raise mismatch("an array without Python objects", value, advice)
        if type(value).__name__ != "ndarray":
            note_loss(comes_back_as(value, type(value.__array__())))
        out.scalar.blob.uri = npy.save(value.__array__())
        out.scalar.blob.metadata.type.format = NUMPY_FORMAT

    def read(self, literal: Literal) -> Any:
        reference = reference_in(unwrap(literal))
        if reference and reference.kind == "array":
            return npy.load(reference.uri, declared=self.hint.allows_pickle)
        return self._fallback.read(literal)
