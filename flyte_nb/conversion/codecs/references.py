"""What file, directory and dataset codecs share: each is a Literal alone, a map in a record."""

import abc
from typing import Any

from flyte_nb.conversion.codec import Codec
from flyte_nb.conversion.codecs.pickles import PickleCodec, pickle_in
from flyte_nb.errors import mismatch
from flyte_nb.tree.references import Reference, reference_in
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import Body, is_record, read_body, without_hints
from flyte_nb.wire.targets import TARGETS


class ReferenceCodec(Codec):
    does_io = True
    was_pickled = False  # by an earlier release, whose Literals still open
    kind: str  # "File", "Dir" or "DataFrame"
    kinds: tuple[str, ...]  # of reference that it reads
    uri_keys: tuple[str, ...]  # under which a record may hold the URI, the usual one first

    @property
    def tags(self) -> set[str]:
        name = {"File": "file_tag", "Dir": "dir_tag", "DataFrame": "dataset_tag"}[self.kind]
        earlier = [PickleCodec.tag] if self.was_pickled else []
        return {self.tag, *(getattr(target, name) for target in TARGETS.values()), *earlier}

    @abc.abstractmethod
    def pack(self, value: Any) -> Body: ...

    @abc.abstractmethod
    def open(self, reference: Reference, hash: Any, metadata: Any) -> Any: ...

    def read(self, literal: Literal) -> Any:
        reference = reference_in(literal)
        if reference and reference.kind in self.kinds:
            return self.open(reference, literal.hash, literal.metadata)
        if self.was_pickled and pickle_in(literal):
            return PickleCodec(self.hint, self.site).read(literal)
        return self.unpack(read_body(literal)) if is_record(literal) else self.read_other(literal)

    def unpack(self, node: Body) -> Any:
        fields = without_hints(node)
        if self.was_pickled and isinstance(fields, Literal):
            return self.read(fields)
        uris = map(fields.get, self.uri_keys) if isinstance(fields, dict) else ()
        uri = next(filter(None, uris), None)
        if not (uri and isinstance(uri, str)):
            raise mismatch(f"{self.hint}, as a map with a {self.uri_keys[0]}", fields)
        stated_format = fields.get("format") or fields.get("file_format") or ""
        reference = reference_in(node) or Reference("file", uri, stated_format)
        return self.open(reference, fields.get("hash"), fields.get("metadata"))
