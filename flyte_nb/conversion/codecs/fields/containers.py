"""Sequences and mappings inside a record."""

import collections
import collections.abc
import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Detour, convert_each
from flyte_nb.conversion.codecs.fields.compiler import compile_form
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.schemas import Schema
from flyte_nb.conversion.codecs.scalars import comes_back_as
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.paths import EACH, Key
from flyte_nb.tree.contents import spells_tuple
from flyte_nb.tree.references import REFERENCE_KEYS, reference_in
from flyte_nb.values.tagged_json import tag, untag
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import Body, Hinted, with_hints, without_hints

SEQUENCES: dict[Any, type] = {
    list: list,
    tuple: tuple,
    set: set,
    frozenset: frozenset,
    collections.deque: collections.deque,
    collections.abc.Sequence: list,
    collections.abc.MutableSequence: list,
    collections.abc.Set: set,
    collections.abc.MutableSet: set,
}
MAPPINGS: dict[Any, type] = {
    dict: dict,
    collections.OrderedDict: collections.OrderedDict,
    collections.defaultdict: collections.defaultdict,
    collections.Counter: collections.Counter,
    collections.abc.Mapping: dict,
    collections.abc.MutableMapping: dict,
}
_BY_ROLE = {cls.__name__: cls for cls in (tuple, set, frozenset, collections.OrderedDict)}


def as_data(fields: dict[Any, Body]) -> Body:
    """Marks a user's map that would otherwise be taken for a file or a dataset."""
    looks_stored = not REFERENCE_KEYS.isdisjoint(fields) and reference_in(fields)
    return Hinted(fields, {"as": "data"}) if looks_stored else fields


def as_key(key: object, body: Body) -> Body:
    """No msgpack reader takes an array as a key, so such a key is text with a hint."""
    if not isinstance(without_hints(body), list | dict | Literal):
        return body
    exact = tag(key)
    return Hinted(json.dumps(exact), {"value": exact})


def in_stable_order(items: Any) -> list[Any]:
    """A set's order changes between processes, and with it Flyte's cache key."""
    return sorted(items, key=repr) if isinstance(items, set | frozenset) else list(items)


class _Collection(Form):
    cls: type

    def _checked(self, value: Any, body: Body) -> Body:
        if type(value) is self.cls:
            return body
        if _BY_ROLE.get(type(value).__name__) is type(value):
            return with_hints(body, {"as": type(value).__name__})
        note_loss(comes_back_as(value, self.cls))
        return body

    def _class_of(self, node: Body) -> Any:
        hinted = _BY_ROLE.get(node.hints.get("as", "")) if isinstance(node, Hinted) else None
        return hinted if hinted and issubclass(hinted, self.hint.origin) else self.cls


class SequenceForm(_Collection):
    body_classes = (list,)

    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        self.cls = SEQUENCES[hint.origin]
        self._item = compile_form(hint.args[0] if hint.args else Any, style)
        self.adopt(self._item)

    def _pass(self, items: Any) -> bool:
        passes = self._item.passes
        for item in items:  # noqa: SIM110 (faster than all() on the short lists of records)
            if type(item) is not passes:
                return False
        return True

    def pack(self, value: Any) -> Body:
        if type(value) is list is self.cls and self._pass(value):
            return value
        if not isinstance(value, self.hint.origin) or isinstance(value, str | bytes):
            raise self.refusal(value)
        if getattr(value, "maxlen", None) is not None:
            note_loss("the deque will lose its maxlen; convert it to a list")
        body = convert_each(self._item.pack, in_stable_order(value), concurrent=self.does_io)
        return self._checked(value, body)

    def unpack(self, node: Body) -> Any:
        if type(node) is list is self.cls and self._pass(node):
            return node
        items = convert_each(self._item.unpack, self.body_as(list, node), concurrent=self.does_io)
        return self._class_of(node)(items)

    def are_own_bodies(self, values: Iterable[Any]) -> bool:
        lists = list(values)
        are_lists = self.cls is list and set(map(type, lists)) <= {list}
        return are_lists and self._item.are_own_bodies(itertools.chain.from_iterable(lists))

    def schema(self) -> Schema:
        items = self._item.schema()
        unique = {"uniqueItems": True} if self.cls in (set, frozenset) else {}
        return {"type": "array", **({"items": items} if items else {}), **unique}

    def detours(self) -> Iterator[Detour]:
        return (place.under(EACH) for place in self._item.detours())


class MappingForm(_Collection):
    body_classes = (dict,)

    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        self.cls = MAPPINGS[hint.origin]
        untyped = Any if style.pydantic else Untyped
        key_type, item_type = (*hint.args, int)[:2] if hint.args else (untyped, untyped)
        self._key, self._item = compile_form(key_type, style), compile_form(item_type, style)
        self.adopt(self._item)

    def pack(self, value: Any) -> Body:
        if not isinstance(value, self.hint.origin):
            raise self.refusal(value)
        keys = list(value)
        packed = zip(
            self._each(self._pack_key, keys, keys),
            self._each(self._item.pack, list(value.values()), keys),
            strict=True,
        )
        body = dict(packed)
        if len(body) < len(keys):
            raise TypeTransformerFailedError("two keys of one dict have the same stored form")
        if getattr(value, "default_factory", None):
            note_loss("the defaultdict will lose its default_factory; convert it to a dict")
        marked = Hinted(body, {"as": "data"}) if spells_tuple(body) else as_data(body)
        return self._checked(value, marked)

    def _pack_key(self, key: Any) -> Body:
        body = self._key.pack(key)
        is_json_key = self.style.pydantic and self._key.passes is int and type(body) is int
        return str(body) if is_json_key else as_key(key, body)

    def _unpack_key(self, node: Body) -> Any:
        if isinstance(node, Hinted) and not self._key.resembles(node.plain):
            return untag(node.hints.get("value"))
        if type(node) is str and not self._key.resembles(node):
            with contextlib.suppress(ValueError):  # pydantic and the Struct have only text keys
                node = json.loads(node)
        return self._key.unpack(node)

    def unpack(self, node: Body) -> Any:
        body = self.body_as(dict, node)
        keys = self._each(self._unpack_key, list(body), list(body))
        result = self._class_of(node)()
        items = self._each(self._item.unpack, list(body.values()), keys)
        for key, item in zip(keys, items, strict=True):
            result[key] = item
        return result

    def _each(self, convert: Any, items: list[Any], keys: list[Any]) -> list[Any]:
        return convert_each(
            convert,
            items,
            lambda index: Key(without_hints(keys[index])),
            concurrent=self.does_io and items is not keys,
        )

    def schema(self) -> Schema:
        if self.style.pydantic:
            return {"type": "object", "additionalProperties": self._item.schema() or True}
        parts = {"additionalProperties": self._item.schema(), "propertyNames": self._key.schema()}
        return {"type": "object", **{name: part for name, part in parts.items() if part}}

    def detours(self) -> Iterator[Detour]:
        return (place.under(EACH) for place in self._item.detours())


class Untyped:
    """The members of a bare ``dict``: any plain data, but unlike `Any` never a pickle."""
