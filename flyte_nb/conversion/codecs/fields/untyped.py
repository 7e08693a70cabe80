"""Fields whose type says nothing of what they hold."""

import enum
from collections import OrderedDict
from typing import Any

from flyte_nb import limits
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import convert_each, too_deep
from flyte_nb.conversion.codecs import plain
from flyte_nb.conversion.codecs.fields.containers import as_data, as_key, in_stable_order
from flyte_nb.conversion.codecs.fields.delegates import ReferenceForm, embedded
from flyte_nb.conversion.codecs.fields.form import Form
from flyte_nb.conversion.codecs.fields.spellings import spell
from flyte_nb.conversion.codecs.pickles import PickleCodec
from flyte_nb.conversion.codecs.scalars import comes_back_as
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch
from flyte_nb.handles.frame_handlers import is_frame_class
from flyte_nb.handles.kinds import kind_of
from flyte_nb.paths import Key
from flyte_nb.values.introspection import is_instance, package_of, record_fields
from flyte_nb.values.tagged_json import can_tag, tag
from flyte_nb.wire.records import BODY_SCALARS, Body, Hinted, with_hints


class SelfSerializingForm(Form):
    """mashumaro's ``SerializableType``."""

    def pack(self, value: Any) -> Body:
        if not isinstance(value, self.hint.origin):
            raise self.refusal(value)
        return UntypedForm(self.hint, self.style).pack(value._serialize())

    def unpack(self, node: Body) -> Any:
        return self.hint.origin._deserialize(plain.read_plain(node))


class UntypedForm(Form):
    """`Any`, and the members of a bare dict. Only `Any` may fall back to a pickle."""

    def pack(self, value: Any, depth: int = 0) -> Body:
        cls = type(value)
        if cls in BODY_SCALARS:
            return value
        if depth > limits.RECORD_DEPTH:
            raise too_deep()
        if cls in (list, tuple, set, frozenset):
            items = convert_each(lambda item: self.pack(item, depth + 1), in_stable_order(value))
            return items if cls is list else Hinted(items, {"as": cls.__name__})
        if cls in (dict, OrderedDict):
            body = self._pack_mapping(value, depth + 1)
            return body if cls is dict else with_hints(body, {"as": cls.__name__})
        if kind_of(cls) or is_frame_class(cls):
            return self._pack_reference(value)
        if can_tag(value):
            return Hinted(self._as_sdks_see(value), {"value": tag(value)})
        if self.hint.is_any:
            return embedded(PickleCodec(TypeHint.of(cls), self.style.site), value)
        return self._pack_simplified(value, depth)

    def _pack_mapping(self, value: dict[Any, Any], depth: int) -> Body:
        keys = list(value)

        def pack_entry(key: Any) -> tuple[Body, Body]:
            return as_key(key, self.pack(key, depth)), self.pack(value[key], depth)

        return as_data(dict(convert_each(pack_entry, keys, lambda index: Key(keys[index]))))

    def _pack_reference(self, value: Any) -> Body:
        body = ReferenceForm(TypeHint.of(type(value)), self.style).pack(value)
        if kind_of(type(value)):
            return body
        library = package_of(type(value))
        if plain.FRAME_LIBRARIES.get(library) != type(value).__name__:
            note_loss("it will come back as a flyte_nb DataFrame; declare its type")
            return body
        return with_hints(body, {"library": library})

    def _as_sdks_see(self, value: Any) -> Body:
        if is_instance(value, "numpy.ndarray"):
            is_plain = value.dtype.kind in "biuU" or value.dtype.name in ("float32", "float64")
            return (value if is_plain else value.astype(str)).tolist()
        if is_instance(value, "numpy.generic") and type(value.item()) in BODY_SCALARS:
            return value.item()
        return None if type(value).__name__ in ("NAType", "NaTType") else spell(value)

    def _pack_simplified(self, value: Any, depth: int) -> Body:
        """Subclasses and records become the plain data that they hold."""
        fields = record_fields(value)
        base = next((b for b in (dict, list, tuple, int, float, str) if isinstance(value, b)), None)
        if isinstance(value, enum.Enum):
            simpler = value.value
        elif base or fields is not None:
            simpler = base(value) if base else fields
        else:
            advice = "declare a dataclass, or allow pickles with dict[str, Any]"
            raise mismatch("plain data", value, advice)
        note_loss(comes_back_as(value, type(simpler)))
        return self.pack(simpler, depth + 1)

    def unpack(self, node: Body) -> Any:
        return plain.read_plain(node, pickles_declared=self.hint.is_any)
