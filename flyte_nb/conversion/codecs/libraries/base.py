"""A value that flytekit stores as one file, and for which flyte has no form."""

import abc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Codec, Detour, Site
from flyte_nb.conversion.codecs.fallback import fallback_codec
from flyte_nb.conversion.codecs.pickle_store import unreadable
from flyte_nb.conversion.codecs.pickles import PickleCodec, pickle_in
from flyte_nb.conversion.matching import is_kind_of
from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError, brief, mismatch
from flyte_nb.storage import resolver, store, transfer, uris
from flyte_nb.tree.contents import unwrap
from flyte_nb.tree.references import reference_in
from flyte_nb.wire import pb
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.targets import LIBRARY_CLASSES

_REMEDY = "for a flytekit task, configure(target='flytekit'); else use a File"


class LibraryCodec(Codec):
    """Written in the target's form, and read from either."""

    does_io = True
    format: str
    file_name: str
    flytekit_tag: str
    is_flytekits_own = False  # so that only a flytekit task can ask for it

    def __init__(self, hint: TypeHint, site: Site) -> None:
        super().__init__(hint, site)
        self.fallback = fallback_codec(hint, site, f"flyte has no type for {hint}", _REMEDY)
        self.is_native = site.target.ml_types or self.is_flytekits_own
        self.tag = self.flytekit_tag if self.is_native else self.fallback.tag

    @abc.abstractmethod
    def save(self, value: Any, stream: IO[bytes]) -> None: ...

    @abc.abstractmethod
    def load(self, uri: str) -> Any: ...

    def accepts(self, value: object) -> bool:
        return is_kind_of(value, self.hint.origin)

    @property
    def tags(self) -> set[str]:
        return {self.flytekit_tag, *self.fallback.tags}

    def describe(self) -> LiteralType:
        if not self.is_native:
            return self.fallback.literal_type
        return LiteralType(blob=pb.BlobType(format=self.format))

    def detours(self) -> Iterator[Detour]:
        return iter(()) if self.is_native else self.fallback.detours()

    def write(self, value: Any, out: Literal) -> None:
        if not self.is_native:
            self.fallback.write(value, out)
            return
        uri = uris.join(store.new_folder(), self.file_name)
        self._checked(value)
        with store.writing(uri) as stream:
            try:
                self.save(value, stream)
            except (FlyteNbError, OSError):
                raise
            except Exception as error:  # an object's own __reduce__ may raise anything
                cause = f"{brief(value)} cannot be saved: {error}"
                raise TypeTransformerFailedError(cause) from error
        out.scalar.blob.uri = uri
        out.scalar.blob.metadata.type.format = self.format

    def read(self, literal: Literal) -> Any:
        literal = unwrap(literal)
        if pickle_in(literal):
            return PickleCodec(self.hint, self.site).read(literal)
        if (uri := self._file_in(literal)) is None:
            return self.fallback.read(literal)
        try:
            value = self.load(uri)
        except FlyteNbError:
            raise
        except Exception as error:  # so may whatever a pickle calls
            raise unreadable(uris.redacted(uri), error) from error
        return self._checked(value)

    def _file_in(self, literal: Literal) -> str | None:
        """The URI of a blob in this format, or of a plain file if no transformer may claim it."""
        reference = reference_in(literal)
        if not (reference and reference.kind == "file"):
            return None
        is_plain = reference.format not in LIBRARY_CLASSES
        is_unclaimed = is_plain and isinstance(self.fallback, PickleCodec)
        is_ours = reference.format == self.format or is_unclaimed
        return resolver.resolve(reference.uri) if is_ours else None

    def _checked(self, value: Any) -> Any:
        if not self.accepts(value):
            raise mismatch(str(self.hint), value)
        return value


@contextmanager
def on_disk(uri: str) -> Iterator[str]:
    """A local path, for loaders that jump about in a file which may not fit in memory twice."""
    if uris.is_local(uri):
        store.open_read(uri).close()
        yield uris.absolute(uri)
        return
    transfer.copy_file(uri, path := transfer.scratch_path(uri))
    try:
        yield path
    finally:
        store.remove(path)
