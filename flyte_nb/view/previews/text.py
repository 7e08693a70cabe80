"""Text and logs by their start and their end, and anything unknown by its first bytes."""

from flyte_nb.errors import UnreadableDataError
from flyte_nb.inert.packing import plain_suffix
from flyte_nb.inert.texts import encoding_of, is_binary
from flyte_nb.tables.lazy import cached_property
from flyte_nb.view.leaves import without_colours
from flyte_nb.view.model import Detail, Node, Passage
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.viewable import add_note
from flyte_nb.view.wording import clipped, size_text

_PASSAGE_BYTES = 32 * 1024
_MORE_BYTES = 128 * 1024
_GLANCE_BYTES = 4 * 1024
_UNPACKED_AT_A_GLANCE = 2 * 2**20
_LINES = 8
_HEX_BYTES = 256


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

    def loading(self, file: str) -> str:
        return f"Path({file}).read_text()"
