"""Text and logs by their two ends, pages, and JSON, YAML and literal files as trees."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any

import yaml

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import UnreadableDataError
from flyte_nb.literals import loading
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Step, format_path
from flyte_nb.readers.compression import plain_suffix
from flyte_nb.readers.text import decode, encoding_of, is_binary
from flyte_nb.tracebacks import without_colours
from flyte_nb.view.literals import LiteralView
from flyte_nb.view.model import Detail, Node, Passage
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.previews.objects import MemberView
from flyte_nb.view.viewable import NotSearched, Viewable, ViewProxy, add_note
from flyte_nb.wire.files import parse_document
from flyte_nb.wording import clipped, size_text

_PASSAGE_BYTES = 32 * 1024
_MORE_BYTES = 128 * 1024
_GLANCE_BYTES = 4 * 1024
_UNPACKED_AT_A_GLANCE = 2 * 2**20
_LINES = 8
_HEX_BYTES = 256
_SEARCHED_BYTES = 64 * 2**20
_SEARCHED_AT_ONCE = 2**20
_OVERLAP_BYTES = 1024  # for a match that lies across two pieces

# A widget's messages may have 10 MiB in a Jupyter server with its default settings.
_PAGE_BYTES = 8_000_000
_PAGE_START_BYTES = 256 * 1024
_WORDS_CHARACTERS = 400

# At a glance, and in the explorer.
_JSON_BYTES = (2_000_000, 64_000_000)
_YAML_BYTES = (64_000, 1_000_000)
_MERGED_KEYS = 20_000
_JSON_START = re.compile(rb'\s*(\[\s*)*\{\s*"')  # `filetype` knows no kind of text

_BYTES = (2_000_000, 128_000_000)  # at a glance, and in the explorer


class TextPreview(Preview):
    labels = ("txt", "text", "log", "out", "err", "md", "py", "sql", "sh", "toml", "ini", "cfg")

    def __init__(self, content: Content, closely: bool) -> None:
        self._content, self._closely = content, closely
        self._length = _PASSAGE_BYTES if closely else _GLANCE_BYTES
        try:
            self._span, self._head = content.span, content.span.read(0, self._length + 64)
        except UnreadableDataError:
            self._span, self._head = content.raw, content.raw.read(0, self._length + 64)
        self._start = self._boundary(self._length)
        labels = {content.format.lower(), plain_suffix(content.name)}
        self._is_binary = labels.isdisjoint(self.labels) and is_binary(self._head)

    def _boundary(self, position: int) -> int:
        """The nearest place from here on where a character starts, in any encoding."""
        position -= position % 4
        following = self._span.read(position, position + 64)
        starts = (n for n in range(0, len(following), 4) if not 0x80 <= following[n] < 0xC0)
        return position + next(starts, 0)

    @cached_property
    def _size(self) -> int | None:
        """A compressed file has to be unpacked to find its end."""
        if not self._span.is_packed:
            return self._span.size
        limit = self._span.size + 1 if self._closely else _UNPACKED_AT_A_GLANCE
        try:
            size = self._span.length(limit)
        except UnreadableDataError:
            return None
        return size if size < limit else None

    def _text(self, start: int, end: int) -> str:
        data = self._head[start:end] if end <= len(self._head) else self._span.read(start, end)
        text = data.decode(encoding_of(self._head), "replace").removeprefix("\ufeff")
        return without_colours(text).replace("\r\n", "\n").replace("\r", "\n")

    def _ends(self) -> tuple[str, tuple[int, int] | None, str]:
        """The start, the bytes that are left out, and the end."""
        size = self._size
        if size is not None and size <= 2 * self._length + 128:
            return self._text(0, size), None, ""
        if size is None:
            return self._text(0, self._start), (self._start, self._span.size), ""
        last = self._boundary(size - self._length)
        return self._text(0, self._start), (self._start, last), self._text(last, size)

    def describe(self, node: Node) -> None:
        node["type"] = "binary" if self._is_binary else ""

    def look(self, node: Node, closely: bool) -> None:
        if self._is_binary:
            return
        if self._size is None:
            add_note(node, "Its end is not shown: unpacking stopped before it.")
        if not closely:
            start, gap, end = self._ends()
            lines = start.splitlines()
            if gap or len(lines) > 2 * _LINES + 1:
                last = (end if gap else start).splitlines()[-_LINES:]
                lines = [*lines[:_LINES], "⋮", *last]
            node["text"] = "\n".join(clipped(line) for line in lines)

    def add_details(self, detail: Detail) -> None:
        if self._is_binary:
            data = self._head[:_HEX_BYTES]
            detail["text"] = "\n".join(data[n : n + 16].hex(" ") for n in range(0, len(data), 16))
            detail["remark"] = f"Binary data; its first {size_text(len(data))} in hex."
            return
        detail["text"], gap, ending = self._ends()
        if gap and self._size is not None:
            detail["gap"], detail["ending"] = gap, ending

    def passage(self, start: int, end: int, backwards: bool) -> Passage:
        if end - start > _MORE_BYTES + 64:
            if backwards:
                start = self._boundary(end - _MORE_BYTES)
            else:
                end = self._boundary(start + _MORE_BYTES)
        return Passage(text=self._text(start, end), start=start, end=end)

    def stored_texts(self) -> Iterator[str]:
        if self._is_binary:
            raise NotSearched("binary file")
        for start in range(0, _SEARCHED_BYTES, _SEARCHED_AT_ONCE):
            if not (text := self._text(start, start + _SEARCHED_AT_ONCE + _OVERLAP_BYTES)):
                return
            yield text
        raise NotSearched("long text's end")

    def loading(self, file: str) -> str:
        return f"Path({file}).read_text()"


class ReportPreview(Preview):
    labels = ("html", "htm", "xhtml", "svg")
    unsearched = "page"

    def __init__(self, content: Content, closely: bool) -> None:
        data = (
            content.whole(_PAGE_BYTES, "pages")
            if closely
            else content.span.read(0, _PAGE_START_BYTES)
        )
        self._page, self._words = decode(data), _Words()
        with suppress(AssertionError):  # how the parser refuses a declaration that it does not know
            self._words.feed(self._page[:_PAGE_START_BYTES])

    @classmethod
    def begins(cls, head: bytes, media_type: str) -> bool:
        return head.lstrip().lower().startswith((b"<!doctype html", b"<html"))

    def describe(self, node: Node) -> None:
        title = clipped(" ".join(self._words.title.split()), 80)
        node["preview"] = f"page {title!r}" if title else "page"

    def look(self, node: Node, closely: bool) -> None:
        if not closely:
            node["text"] = clipped(" ".join(self._words.body.split()), _WORDS_CHARACTERS)
            add_note(node, "The explorer shows the page itself.")

    def add_details(self, detail: Detail) -> None:
        detail["html"] = self._page


class _Words(HTMLParser):
    title = body = _inside = ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._inside = tag

    def handle_endtag(self, tag: str) -> None:
        self._inside = ""

    def handle_data(self, data: str) -> None:
        if self._inside == "title":
            self.title = self.title or data
        elif self._inside not in ("script", "style"):
            self.body += f" {data}"


class _Document(Preview, ViewProxy):
    has_members = True
    _root: Viewable

    @property
    def inner(self) -> Viewable:
        return self._root

    def describe(self, node: Node) -> None:
        self._root.describe(node)


class JsonPreview(_Document):
    labels = ("json", "ipynb", "geojson")

    def __init__(self, content: Content, closely: bool) -> None:
        text = decode(content.whole(_JSON_BYTES[closely], "JSON"))
        try:
            self._root = MemberView(json.loads(text), is_data=True)
        except (ValueError, RecursionError) as error:
            raise UnreadableDataError(f"it is not valid JSON: {error}") from None

    @classmethod
    def begins(cls, head: bytes, media_type: str) -> bool:
        return bool(_JSON_START.match(head))

    def loading(self, file: str) -> str:
        return f"json.loads(Path({file}).read_bytes())"


class _TaggedLoader(yaml.SafeLoader):
    """In Python, since libyaml's composer overflows the stack on deep nesting."""

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        if len(node.value) > _MERGED_KEYS:  # a few merges can double it again and again
            raise ValueError("a mapping has too many keys")

    def tagged(self, node: Any) -> dict[str, Any]:
        """What a program's own tag would make is not known, so it shows as a key."""
        if isinstance(node, yaml.MappingNode):
            return {node.tag: self.construct_mapping(node)}
        is_list = isinstance(node, yaml.SequenceNode)
        return {node.tag: self.construct_sequence(node) if is_list else node.value}


_TaggedLoader.add_multi_constructor("", lambda loader, _, node: loader.tagged(node))


class YamlPreview(_Document):
    labels = ("yaml", "yml")

    def __init__(self, content: Content, closely: bool) -> None:
        text = decode(content.whole(_YAML_BYTES[closely], "YAML"))
        try:
            documents = list(yaml.load_all(text, _TaggedLoader))
        except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
            said = " ".join(str(error).replace('in "<unicode string>",', "at").split())
            raise UnreadableDataError(f"it is not valid YAML: {said}") from None
        self._is_one = len(documents) == 1
        self._root = MemberView(documents[0] if self._is_one else documents, is_data=True)

    def loading(self, file: str) -> str:
        data = f"Path({file}).read_bytes()"
        return f"yaml.safe_load({data})" if self._is_one else f"list(yaml.safe_load_all({data}))"


class LiteralFilePreview(_Document):
    labels = ("pb",)

    def __init__(self, content: Content, closely: bool) -> None:
        if entry := content.entry:
            literals = loading.read_file(entry, _BYTES[closely], called="it")
        else:
            literals = Literals(parse_document(content.whole(_BYTES[closely], "Literals"), "it"))
        self._root = LiteralView(literals._root)

    def loading(self, file: str) -> str:
        return f"fnb.load(Path({file}))"

    def reach(self, code: str, step: Step) -> str:
        return f"{code}.value({format_path([step])!r})"
