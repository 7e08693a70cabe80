"""The fallback for types that Flyte has no form for."""

import collections.abc
import enum
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from flyte_nb import limits
from flyte_nb.concurrency.loops import off_loop
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Codec, Detour, Site
from flyte_nb.conversion.codecs import pickle_store, plain
from flyte_nb.conversion.codecs.fields.spellings import spelled_base
from flyte_nb.conversion.matching import is_kind_of
from flyte_nb.deferred_warnings import note_pickle
from flyte_nb.errors import TypeTransformerFailedError, mismatch
from flyte_nb.handles.blob import Blob
from flyte_nb.tree.contents import unwrap
from flyte_nb.tree.references import Reference, reference_in
from flyte_nb.values.introspection import derives
from flyte_nb.wire import pb
from flyte_nb.wire.inline_pickles import InlinePickle, is_inline_pickle
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.records import is_record
from flyte_nb.wire.targets import PICKLE_FORMAT


class FlytePickle:
    """As a type hint, like `typing.Any`: pickle this value, and do not warn about it.

    Example:
        >>> fnb.from_literal(fnb.to_literal({1j}, fnb.FlytePickle), fnb.FlytePickle)
        {1j}
    """

    _is_pickle_marker = True

    def __class_getitem__(cls, _item: object) -> type["FlytePickle"]:
        return cls

    @classmethod
    async def to_pickle(cls, python_val: Any) -> str:
        """Store a pickle under the raw-data prefix, named by its MD5. Returns its URI."""
        return await off_loop(lambda: pickle_store.store_pickle(pickle_store.dumps(python_val)))

    @classmethod
    async def from_pickle(cls, uri: str) -> Any:
        """Load a stored pickle, which runs whatever code it names."""
        stored = Reference("pickle", uri)
        return await off_loop(
            lambda: pickle_store.loads(pickle_store.pickle_bytes(stored), declared=True)
        )


def pickle_in(literal: Literal) -> Any:
    """The inline or stored pickle that an unwrapped Literal is, else None."""
    if is_inline_pickle(literal):
        return InlinePickle(literal.scalar.binary.value)
    reference = reference_in(literal)
    return reference if reference and reference.kind == "pickle" else None


class PickleCodec(Codec):
    tag = "FlytePickle"

    def __init__(self, hint: TypeHint, site: Site, cause: str = "", remedy: str = "") -> None:
        super().__init__(hint, site)
        self._is_asked_for = hint.asks_for_pickle
        usual_cause, usual_remedy = _diagnosis(hint)
        self._place = Detour((), cause or usual_cause, remedy or usual_remedy)
        self.does_io = not site.target.inline_pickles
        is_choice_of_data = hint.is_choice and not any(isinstance(a, enum.Enum) for a in hint.args)
        self._is_data = hint.origin is bytes or is_choice_of_data

    def describe(self) -> LiteralType:
        blob = pb.BlobType(format=PICKLE_FORMAT)
        described = LiteralType(blob=blob)
        if self.site.target.inline_pickles:
            variants = described.union_type.variants
            variants.add(blob=blob).structure.tag = self.tag
            variants.add(simple=pb.SimpleType.BINARY).structure.tag = self.tag
        described.metadata.update({"python_class_name": str(self.hint.bare)})
        return described

    def detours(self) -> Iterator[Detour]:
        yield self._place

    def write(self, value: Any, out: Literal) -> None:
        # Inside dict[str, Any] there is no way to ask for Optional, and both SDKs read it.
        if value is None and not (self.site.nesting and (self.hint.is_any or self.hint.is_choice)):
            raise TypeTransformerFailedError(f"cannot pickle None; declare {self.hint} | None")
        data = pickle_store.dumps(self._checked(value))
        if self.site.target.inline_pickles and len(data) <= limits.INLINE_PICKLE_BYTES:
            out.scalar.binary.value = data
        else:
            out.scalar.blob.uri = pickle_store.store_pickle(data)
            out.scalar.blob.metadata.type.format = PICKLE_FORMAT
        if not self._is_asked_for:
            note_pickle(f"pickled, because {self._place.cause}; {self._place.remedy}")

    def read(self, literal: Literal) -> Any:
        literal = unwrap(literal)
        if content := pickle_in(literal):
            data = pickle_store.pickle_bytes(content)
            if self._is_data:
                return self._checked(pickle_store.loads_data(data))
            return self._checked(pickle_store.loads(data, declared=True))
        if not is_record(literal) and literal.scalar.binary.value[:1] == b"\x80":
            raise self.wrong_shape(literal, "it is a pickle that was cut short")
        value = plain.read_plain(literal)
        if isinstance(value, Blob) and self.hint.derives(PurePath):  # a Path, saved without a type
            value = self.hint.origin(value)
        if not self._accepts(value):
            raise self.wrong_shape(literal)
        return value

    def _accepts(self, value: object) -> bool:
        cls = self.hint.origin
        return self._is_asked_for or not isinstance(cls, type) or is_kind_of(value, cls)

    def _checked(self, value: Any) -> Any:
        if not self._accepts(value):
            raise mismatch(str(self.hint), value)
        return value


def _diagnosis(hint: TypeHint) -> tuple[str, str]:
    """Why a type is pickled, and the change that avoids it."""
    cls = hint.origin
    if hint.asks_for_pickle:
        return f"{hint} asks for a pickle", "declare the real type"
    if cls is list:
        return "list has no element type", "name it, as in list[int]"
    if cls is tuple:
        return f"{hint} has no fixed length", "use list[int], or tuple[int, str] for a fixed one"
    cause = f"Flyte has no type for {hint}"
    if cls in (bytes, bytearray):
        return cause, "use a File, or a dataclass field"
    if hint.derives(PurePath):
        return cause, "use File or Dir for the data, or str for the name"
    if spelled_base(cls):
        return cause, "make it a field of a dataclass, or register a TypeTransformer"
    if derives(cls, "numpy.ndarray"):
        return cause, "use a list, a DataFrame or a File"
    if derives(cls, "pandas.Series"):
        return cause, "use a DataFrame, from .to_frame()"
    arguments = str(hint).partition("[")[2].removesuffix("]")
    if hint.derives(collections.abc.Mapping):
        return cause, f"use dict[{arguments or 'str, int'}]"
    is_standard = getattr(cls, "__module__", "").startswith(("builtins", "collections"))
    if is_standard and hint.derives(collections.abc.Iterable):
        return cause, f"use list[{arguments or 'int'}]"
    return cause, "make it a dataclass, or register a TypeTransformer"
