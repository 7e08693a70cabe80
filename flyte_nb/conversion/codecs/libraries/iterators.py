"""Iterators: JSON lines or a collection for flytekit, a pickle for flyte."""

import collections.abc
import io
import itertools
import json
import typing
from collections.abc import Callable, Iterator
from functools import cached_property
from types import GeneratorType, GenericAlias, NoneType
from typing import IO, Any

from flyte_nb import deferred_warnings
from flyte_nb.concurrency.threads import checkpoint
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import UNBOUNDED, Codec, Detour, Site
from flyte_nb.conversion.codecs.libraries.base import LibraryCodec
from flyte_nb.conversion.codecs.packed import field_form
from flyte_nb.conversion.codecs.plain import read_plain
from flyte_nb.conversion.inference import infer_type
from flyte_nb.conversion.registry import compile_codec
from flyte_nb.errors import FlyteNbError, UnreadableDataError, mismatch
from flyte_nb.storage import store, transfer, uris
from flyte_nb.tree.contents import unwrap
from flyte_nb.values.introspection import is_stream
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.targets import JSON_LINES_FORMAT

# flytekit knows it by this very spelling.
JSON_ITERATOR: Any = typing.Iterator[
    typing.Union[typing.Dict[str, Any], typing.List[Any], bool, float, int, str]  # noqa: UP006, UP007
]
_LINES_TAG, _COLLECTION_TAG = "JSON Iterator", "Typed Iterator"
_SCALARS = frozenset({NoneType, bool, int, float, str})


class IteratorCodec(LibraryCodec):
    """Without a type for its items, an iterator's first one decides between the two forms."""

    format, file_name = JSON_LINES_FORMAT, "items.jsonl"
    depth = UNBOUNDED

    def __init__(self, hint: TypeHint, site: Site) -> None:
        self._is_typed = bool(hint.args) and hint.bare != JSON_ITERATOR
        self.flytekit_tag = _COLLECTION_TAG if self._is_typed else _LINES_TAG
        super().__init__(hint, site)

    @cached_property
    def _list(self) -> Codec:
        return compile_codec(TypeHint.of(GenericAlias(list, self.hint.args)), self.site)

    @property
    def tags(self) -> set[str]:
        return {_LINES_TAG, _COLLECTION_TAG, *super().tags}

    def accepts(self, value: object) -> bool:
        return isinstance(value, collections.abc.Iterator)

    def describe(self) -> LiteralType:
        if self.is_native and self._is_typed:
            return self._list.literal_type
        described = super().describe()
        if self.is_native:
            described.metadata.update({"format": "json iterator"})
        return described

    def detours(self) -> Iterator[Detour]:
        return self._list.detours() if self.is_native and self._is_typed else super().detours()

    def write(self, value: Any, out: Literal) -> None:
        if not self.accepts(value):
            raise mismatch(str(self.hint), value, "iter() makes one")
        if not self.is_native:
            # No pickle holds a generator, or an open file.
            is_running = isinstance(value, GeneratorType) or (
                is_stream(value) and type(value).__module__ != "builtins"
            )
            super().write(iter(list(value)) if is_running else value, out)
        elif self._is_typed:
            self._list.write(list(value), out)
        else:
            first = list(itertools.islice(value, 1))
            items = itertools.chain(first, value)
            if self.hint.args or all(item is not None and _is_json(item) for item in first):
                super().write(items, out)
            else:
                listed = list(items)
                compile_codec(TypeHint.of(infer_type(listed)), self.site).write(listed, out)

    def save(self, value: Any, stream: IO[bytes]) -> None:
        is_told = False
        for index, item in enumerate(value):
            checkpoint()
            try:
                if item is None:  # flytekit refuses to read that line
                    raise TypeError
                stream.write(f"{json.dumps(item)}\n".encode())
            except (TypeError, ValueError):
                advice = "declare the items' type, as in Iterator[int]"
                raise mismatch("JSON data", item, advice).within(index) from None
            if not (is_told or _is_json(item)):
                is_told = True
                deferred_warnings.note_loss(
                    "JSON has only lists, dicts with text keys and plain scalars, so this item "
                    "and any like it will change; declare the items' type",
                    at=[index],
                )

    def read(self, literal: Literal) -> Any:
        literal = unwrap(literal)
        if literal.HasField("collection"):
            return _Items(self._list.read(literal) if self._is_typed else read_plain(literal))
        return super().read(literal)

    def load(self, uri: str) -> Any:
        finish = field_form(self.hint.args[0]).unpack if self._is_typed else lambda item: item
        return _items_of(store.info(uri), finish)


class _Items(Iterator[Any]):
    """flytekit's iterator over a collection has a length, which a task may ask for."""

    def __init__(self, items: list[Any]) -> None:
        self._length, self._items = len(items), iter(items)

    def __len__(self) -> int:
        return self._length

    def __next__(self) -> Any:
        return next(self._items)


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return set(map(type, value)) <= {str} and all(map(_is_json, value.values()))
    return all(map(_is_json, value)) if type(value) is list else type(value) in _SCALARS


def _items_of(entry: store.Entry, finish: Callable[[Any], Any]) -> Iterator[Any]:
    for number, line in enumerate(_lines(entry), 1):
        try:
            if text := line.decode("utf-8-sig").strip():
                yield finish(json.loads(text))
        except (ValueError, RecursionError) as error:
            place = f"line {number:,} of {uris.redacted(entry.uri)}"
            if isinstance(error, FlyteNbError):
                raise type(error)(f"{place}: {error}") from None
            raise UnreadableDataError(f"{place} is not JSON in UTF-8: {error}") from None


def _lines(entry: store.Entry) -> Iterator[bytes]:
    start: list[bytes] = []  # of a line that goes on in the next chunk
    for chunk in transfer.chunks(entry):
        for part in io.BytesIO(chunk):
            start.append(part)
            if part.endswith(b"\n"):
                yield b"".join(start)
                start.clear()
    yield b"".join(start)
