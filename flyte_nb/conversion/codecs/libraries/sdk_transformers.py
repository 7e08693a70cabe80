"""The transformers that users and plugins have registered with an SDK, as a codec."""

import copy
from collections.abc import Iterator
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import UNBOUNDED, Codec, Detour, Site
from flyte_nb.conversion.codecs.pickles import PickleCodec, pickle_in
from flyte_nb.errors import FlyteNbError, mismatch
from flyte_nb.handles.sdk_engines import SdkTransformer
from flyte_nb.paths import Steps
from flyte_nb.storage import settings, store, transfer, uris
from flyte_nb.tree.contents import fetch_offloaded, unwrap
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import modify_literal_uris, relocate
from flyte_nb.tree.types import type_of
from flyte_nb.wire.naming import is_pickle_type, type_name
from flyte_nb.wire.pb import Literal, LiteralType, SimpleType
from flyte_nb.wire.records import is_record


class SdkCodec(Codec):
    """If both SDKs have a transformer, the target's writes and either reads.

    Members of a container take turns, since few transformers were written with threads in mind.
    """

    depth = UNBOUNDED

    def __init__(
        self, hint: TypeHint, site: Site, found: list[SdkTransformer], as_record: Codec | None
    ) -> None:
        super().__init__(hint, site)
        self._found = sorted(
            found, key=lambda transformer: transformer.sdk.name != site.target.name
        )
        self._as_record = as_record
        self._writer = self._found[0]
        self.tag = self._writer.transformer.name

    @property
    def tags(self) -> set[str]:
        return {PickleCodec.tag, *(found.transformer.name for found in self._found)}

    def describe(self) -> LiteralType:
        return self._writer.literal_type()

    def detours(self) -> Iterator[Detour]:
        yield Detour((), transformer=str(self._writer))

    def write(self, value: Any, out: Literal) -> None:
        literal = self._writer.write(value)
        if not isinstance(literal, Literal):
            raise mismatch(f"a Literal from {self._writer}", literal)
        out.CopyFrom(literal)
        modify_literal_uris(out)
        relocate(out, _in_our_store)

    def read(self, literal: Literal) -> Any:
        is_union = self.literal_type.HasField("union_type")
        literal = copy.copy(fetch_offloaded(literal) if is_union else unwrap(literal))
        # Whoever wrote these had no transformer.
        if self._as_record and is_record(literal) and self.literal_type.simple != SimpleType.STRUCT:
            return self._as_record.read(literal)
        if not self._as_record and pickle_in(literal) and not is_pickle_type(self.literal_type):
            return PickleCodec(self.hint, self.site).read(literal)
        modify_literal_uris(literal)
        stated = type_name(type_of(literal))
        failures = []
        for reader in sorted(self._found, key=lambda t: type_name(t.literal_type()) != stated):
            try:
                return reader.read(literal)
            except FlyteNbError as error:
                failures.append(error)
        raise failures[0]


def _in_our_store(reference: Reference, _path: Steps) -> str:
    """flyte leaves a local file where it is, which is often a temporary folder."""
    uri = reference.uri
    if not uris.is_local(uri) or not store.exists(uri):
        return uri
    if uris.is_under(uris.absolute(uri), settings.current().raw_data_prefix):
        return uri
    transfer.copy_any(uri, kept := uris.join(store.new_folder(), uris.name_of(uri)))
    return kept
